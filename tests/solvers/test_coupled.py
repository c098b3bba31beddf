"""Networks that are not soluble: the optimum, and true bounds whenever the search stops."""

import _thread
import itertools
import threading
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import decisionnet as dn
from benchmarks import families
from decisionnet.budget import Budget
from decisionnet.core.policies import NumberedRule
from decisionnet.solvers.coupled.integer_program import IntegerProgram
from decisionnet.solvers.coupled.relaxation import plan_relaxed
from decisionnet.solvers.coupled.search import independent_groups

from generators import random_findings, random_network
from judge import Judge, optimum
from support import close


@cache
def insoluble(count):
    """Seeded networks with findings, and their optima by enumeration."""
    found, seeds = [], itertools.count()
    while len(found) < count:
        seed = next(seeds)
        net = random_network(seed, "as-drawn", chance=(2, 5), decisions=(2, 4), values=(1, 3))
        given = random_findings(net, seed) if seed % 4 == 0 else {}
        if not dn.analyze(net).soluble and (best := optimum(net, given, None, 600)) is not None:
            found.append((net, given, best))
    return found


@pytest.mark.slow
@pytest.mark.parametrize("method", [None, "integer-program"])
def test_500_networks_agree_with_enumeration(method):
    for index, (net, given, expected) in enumerate(insoluble(500)):
        best = dn.solve(net, given=given, method=method)
        assert best.exact, index
        assert best.lower == best.value == best.upper == close(expected), index
        assert Judge(net, given).earns(best.policy) == close(expected), index


@pytest.mark.slow
def test_the_integer_program_finds_the_optimum_from_a_poor_start():
    for index, (net, given, expected) in enumerate(insoluble(500)[:200]):
        problem = net.problem
        if given or not all(problem.graph.parents[value] for value in problem.graph.values):
            continue
        start = {
            d: NumberedRule(seen, problem.allowed(d, seen).argmax(axis=-1))
            for d in problem.graph.decisions
            for seen in [problem.graph.parents[d]]
        }
        proof = IntegerProgram(problem).solve(start, 1e-8, Budget.start(), lambda _: None)
        assert net.sign * proof.upper == close(expected, 1e-7), index


def test_every_relaxation_is_an_upper_bound():
    above = 0
    for net, given, expected in insoluble(500):
        for depth in range(3) if not given else ():
            relaxed = plan_relaxed(net.problem, depth, Budget.start())
            relaxed.run()
            assert relaxed.value >= net.sign * expected - 1e-9
            above += relaxed.value > net.sign * expected + 1e-6
    assert above > 100


@pytest.mark.parametrize("time_limit", [0, 0.002])
def test_bounds_enclose_the_optimum_at_any_time_limit(time_limit):
    open_gaps = 0
    for net, given, expected in insoluble(500)[:250]:
        best = dn.solve(net, given=given, method="integer-program", time_limit=time_limit)
        assert best.lower - 1e-9 <= expected <= best.upper + 1e-9
        assert Judge(net, given).earns(best.policy) == close(best.value)
        assert best.exact == (best.lower == best.upper)
        open_gaps += not best.exact
    assert open_gaps > 10 or time_limit


def with_extremes(net, seed):
    """Rare events that carry large stakes, and penalties that dwarf everything else."""
    rng, nodes = np.random.default_rng(seed), []
    rare = 10.0 ** -rng.integers(6, 13)
    for name in net.chance:
        table = np.where(rng.random(net[name].table.shape) < 0.2, rare, net[name].table + rare)
        nodes.append(replace(net[name], table=table / table.sum(axis=-1, keepdims=True)))
    for name in net.values:
        stakes = -net.sign * rng.choice([1 / rare, 1e20])
        table = np.where(rng.random(net[name].table.shape) < 0.15, stakes, net[name].table)
        nodes.append(replace(net[name], table=table))
    return net.replace(*nodes)


def test_tolerances_do_not_drop_rare_events_or_blur_small_stakes():
    proven = 0
    for seed, (plain, _, _) in enumerate(insoluble(500)[:200]):
        net = with_extremes(plain, seed)
        if (expected := optimum(net, most_policies=600)) is not None:
            best = dn.solve(net, method="integer-program")
            slack = 2e-8 * max(abs(expected), 30)
            assert best.lower - slack <= expected <= best.upper + slack, seed
            proven += best.exact
    assert proven > 170


def test_plain_enumeration_of_whole_networks():
    for net, given, expected in insoluble(500)[:50]:
        if dn.solvers.coupled.enumeration.log_policies(net.problem) < 12:
            assert dn.solve(net, given=given, method="enumeration").value == close(expected)


@pytest.mark.parametrize(
    ("months", "injection", "expected"),
    [(3, 100, 726.8121), (3, 110, 720.855), (9, 100, 655.696138), (15, 100, 648.3172089)],
)
def test_pig_breeding_is_proven(months, injection, expected):
    best = dn.solve(families.pig(months, "as-drawn", injection), method="integer-program")
    assert (best.value, best.exact) == (close(expected, 1e-6), True)


def test_the_pigs_policy():
    policy = dn.solve(families.pig(3, "as-drawn")).policy
    choices = [[row.choice for row in rule.rows()] for rule in policy.values()]
    assert choices == [["no", "no"], ["yes", "no"], ["yes", "no"]]  # Lauritzen and Nilsson 2001


def test_independent_groups_are_solved_apart():
    def renamed(node, tag):
        return replace(node, name=tag + node.name, given=[tag + name for name in node.given])

    pig = families.pig(3, "as-drawn")
    net = dn.Network([renamed(n, f"{i}:") for i in range(30) for n in pig.nodes], recall="as-drawn")
    assert len(independent_groups(net.graph)) == 30
    best = dn.solve(net)
    assert (best.value, best.method) == (close(30 * 726.8121), "enumeration")


@pytest.mark.parametrize("name", ["agents", "oil-and-gas"])
def test_the_examples(name):
    net = dn.load(f"example:{name}")
    judge, best = Judge(net), dn.solve(net)
    assert judge.earns(best.policy) == close(best.value)
    if name == "agents":
        assert best.value == close(judge.optimum())
    else:
        remembering = net.replace(recall="perfect", order=net.decisions)
        assert best.value == close(Judge(remembering).fold_back())


@pytest.mark.usefixtures("_hearing_ctrl_c")
def test_ctrl_c_returns_the_best_policy_so_far():
    net, heard = families.team(10, 4), []

    def interrupt_once_the_program_runs(lower, upper):
        heard.append((lower, upper))
        if set(threading.enumerate()) - threads and not sent:
            sent.append(True)
            _thread.interrupt_main()

    threads, sent = set(threading.enumerate()), []
    best = dn.solve(net, progress=interrupt_once_the_program_runs, time_limit=100)
    assert (best.exact, best.stopped_because) == (False, "interrupt")
    assert heard[0][0] <= best.value == close(dn.evaluate(net, best.policy))
    assert best.value < best.upper <= heard[0][1]


def test_a_method_that_does_not_apply_says_so():
    for method in ("stepwise", "condensation"):
        with pytest.raises(dn.ModelError, match="depend on each other"):
            dn.solve(dn.load("example:agents"), method=method)
    with pytest.raises(dn.ModelError, match="Did you mean 'stepwise'"):
        dn.solve(dn.load("example:oil"), method="step-wise")
