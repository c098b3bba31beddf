"""Random networks with awkward scales: rare events, ruinous options, constants and near ties."""

from dataclasses import replace
from typing import NamedTuple
from unittest import mock

import numpy as np

import decisionnet as dn

from generators import random_probabilities


class Awkward(NamedTuple):
    net: dn.Network
    constants: dict
    """For each value node, the constant that was added to all of its entries."""


def as_if_large():
    """Keep enumeration from checking another method, or from stepping in when it falls short."""
    reserve = "decisionnet.solvers.coupled.enumeration._MEMORY_IN_RESERVE"
    return mock.patch(reserve, 0, create=True)


def huge(rng):
    return 10.0 ** rng.integers(4, 16)


def with_rare_events(rng, table):
    """Return probabilities of which about a quarter are from 1e-15 to 1e-6."""
    alike = rng.random() < 0.5
    rare = 10.0 ** -rng.uniform(6, 15, () if alike else table.shape)
    table = np.where(rng.random(table.shape) < 0.25, rare, table)
    return table / table.sum(axis=-1, keepdims=True)


def with_extremes(rng, table, amount):
    return np.where(rng.random(np.shape(table)) < 0.15, table + amount, table)


def with_twin_options(rng, net):
    """Return the network in which a decision's first two options differ by next to nothing."""
    choices = [name for name in net.decisions if len(net[name].options) > 1]
    if not choices:
        return net
    decision = str(rng.choice(choices))
    nodes = []
    for node in (net[name] for name in (*net.chance, *net.values)):
        if decision in node.given:
            table = np.array(node.table)
            by_option = np.moveaxis(table, node.given.index(decision), 0)
            by_option[1] = by_option[0]
            if isinstance(node, dn.Value):
                table += 10.0 ** -rng.uniform(4, 13) * rng.normal(size=table.shape)
            nodes.append(replace(node, table=table))
    return net.replace(*nodes)


def made_awkward(net, seed, *, constants=True):
    """Return the network with some of the awkward scales, or now and then with none."""
    rng = np.random.default_rng([seed, 14])
    if rng.random() < 0.25:
        net = with_twin_options(rng, net)
    rare, ruinous, prizes, tiny = rng.random(4) < [0.6, 0.4, 0.15, 0.1]
    nodes = []
    added = {}
    for name in net.chance if rare else ():
        nodes.append(replace(net[name], table=with_rare_events(rng, net[name].table)))
    for name in net.values:
        table = np.array(net[name].table)
        if tiny:
            table = table * 1e-12
        if ruinous:
            table = with_extremes(rng, table, -net.sign * huge(rng))
        if prizes:
            table = with_extremes(rng, table, net.sign * huge(rng))
        if constants and not tiny and rng.random() < 0.15:
            added[name] = rng.choice([-1, 1]) * huge(rng)
            # Whole numbers are still told apart beside the largest constant.
            table = np.round(table) + added[name]
        nodes.append(replace(net[name], table=np.asarray(table)))
    if constants and rng.random() < 0.3:
        nodes.append(dn.Value("constant", table=rng.choice([-1, 1]) * huge(rng)))
    roots = [name for name in net.chance if not net[name].given]
    if constants and roots and rng.random() < 0.1:
        windfall = huge(rng) * rng.random(len(net[roots[0]].states))
        nodes.append(dn.Value("windfall", roots[:1], windfall))
    return Awkward(net.replace(*nodes), added)


def chain_of_agents(seed, agents, options=3):
    """Return agents who each see a reading of one hidden node, which the last choice disturbs."""
    rng = np.random.default_rng([seed, 3])
    states = ["a", "b", "c"][:options]
    nodes = [dn.Chance("h", states, table=random_probabilities(rng, [options]))]
    decisions = []
    for agent in range(agents):
        given = ["h", *decisions[-1:]]
        table = random_probabilities(rng, [options] * (len(given) + 1))
        nodes.append(dn.Chance(f"o{agent}", states, given, table))
        nodes.append(dn.Decision(f"d{agent}", states, [f"o{agent}"]))
        decisions.append(f"d{agent}")
    table = np.round(rng.normal(0, 10, [options] * (agents + 1)))
    nodes.append(dn.Value("v", ["h", *decisions], table))
    return dn.Network(nodes, recall="as-drawn")
