"""The derivative of a policy's value by every table entry, from one reverse pass."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.core.expectation import tagged
from decisionnet.core.utility import Curve
from decisionnet.errors import LimitError, ModelError
from decisionnet.graph import VALUE
from decisionnet.model.controller import Controller, as_policy
from decisionnet.model.criteria import weight_of
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.nodes import Chance, Decision, Value
from decisionnet.model.parameters.scenarios import unrolled_tables
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Shown
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference
from decisionnet.model.tables import Frame
from decisionnet.questions.outcomes.plain import follow
from decisionnet.questions.results import ByName
from decisionnet.questions.solving import best_policy
from decisionnet.questions.written_out import WrittenOut, backward_pass
from decisionnet.solvers.staged.backward import BackwardPass
from decisionnet.solvers.stakes import without_constants
from decisionnet.tensor import Array, Factor, plan_reverse

_ROUNDING = 1e-13


@dataclass(frozen=True)
class Entry:
    """One entry of a table. ``state`` is None in a value node."""

    node: str
    row: str | None
    state: str | None
    entry: float
    derivative: float


@dataclass(frozen=True)
class Derivatives(ByName[Array], Shown):
    """For each chance and value node, an array shaped like its table.

    As one probability rises, the rest of its row fall in proportion. In a staged model the entry
    changes at every stage in which the node has all its parents.

    Attributes
    ----------
    entries
        The same mapping as a plain dict.
    unit
        The unit of the model's values.

    Examples
    --------
    >>> import decisionnet as dn
    >>> bet = dn.Network(
    ...     [dn.Decision("bet", ["yes", "no"]), dn.Value("gain", ["bet"], ["p - 2 * q", 0])],
    ...     parameters={"p": {"value": 1, "range": [0, 4]}, "q": {"value": 1, "range": [0, 1]}},
    ... )
    >>> dn.derivatives(bet).largest(1, dn.Value)[0].row
    'bet=no'
    """

    unit: str | None
    _net: Network = field(repr=False)

    def largest(self, count: int = 10, kind: type = Chance) -> list[Entry]:
        """Return the entries of that kind of node with the steepest slopes.

        Probabilities of 0 and 1 are taken to be meant, and left out.
        """
        net = self._net
        found = []
        for node in (net[name] for name in self if isinstance(net[name], kind)):
            slopes = self[node.name]
            if kind is Chance:
                slopes = slopes * (node.table > 0) * (node.table < 1)
            frame = Frame(node.name, node.given, [net[parent].states for parent in node.given])
            for place in np.argsort(-np.abs(slopes), axis=None, kind="stable")[:count]:
                cell = tuple(map(int, np.unravel_index(place, slopes.shape)))
                state = node.states[cell[-1]] if kind is Chance else None
                entry = Entry(
                    node.name,
                    frame.label(cell),
                    state,
                    float(node.table[cell]),
                    float(slopes[cell]),
                )
                if entry.derivative:
                    found.append(entry)
        return sorted(found, key=lambda entry: -float(f"{abs(entry.derivative):.10g}"))[:count]


def derivatives(
    net: Network,
    policy: Policy | Mapping[str, Any] | None = None,
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
) -> Derivatives:
    """How fast the value changes with each table entry, under a policy that is held fixed.

    The default is the best policy, and then these are the optimum's too, except at a switch point.

    Parameters
    ----------
    net
        The model.
    policy
        The policy. The default is the best one.
    given
        Findings, as for ``solve``.
    time_limit
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.

    Returns
    -------
    Derivatives
        An array of slopes for each chance and value node.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> bet = dn.Network(
    ...     [dn.Decision("bet", ["yes", "no"]), dn.Value("gain", ["bet"], ["p - 2 * q", 0])],
    ...     parameters={"p": {"value": 1, "range": [0, 4]}, "q": {"value": 1, "range": [0, 1]}},
    ... )
    >>> dn.derivatives(bet)["gain"].tolist()
    [0.0, 1.0]
    """
    require_network(net)
    net.require_fixed_order("derivatives")
    net.require_outcomes("sensitivity")
    if isinstance(net.attitude, Curve):
        raise ModelError(
            "derivatives are not available under 'utility'. Sweep a parameter instead."
        )
    with Budget.start(max_memory=max_memory, time_limit=time_limit, cancel=cancel) as budget:
        if policy is None:
            policy = best_policy(net, given, budget, base_case=True)
        if isinstance(policy := as_policy(policy, net), Controller):
            raise ModelError(
                "derivatives need a policy of rules, and this one is over beliefs. Sweep a "
                "parameter instead."
            )
        given = policy.given if given is None else given
        if backward := backward_pass(net, policy, given, budget, without_constants=True):
            model = WrittenOut(net, given, stages=backward.stages)
            slopes = _by_copy(net, backward)
        else:
            model = WrittenOut(net, given)
            slopes = _reverse_pass(model, policy, budget)
        found = {n.name: np.zeros(n.table.shape) for n in net.nodes if not isinstance(n, Decision)}
        # Unrolling tables of ones shows how much of each entry counts in each stage.
        shares = unrolled_tables(net, model.stages, lambda table: np.ones(table.shape))
        # The slopes of all the stages that share a table of probabilities are added up first.
        shared: dict[tuple[str, int], tuple[str, Array]] = {}
        for name, slope in checked(slopes.items()):
            node = model.plain[name]
            origin = name
            if isinstance(net, StagedNetwork):
                origin = net.template.origin.get(read_reference(name).name, "")
            if isinstance(node, Value):
                slope = slope * shares[name] * weight_of(node, net.criteria)
                if isinstance(net, StagedNetwork) and net.template.is_running(node):
                    slope = slope.sum(axis=0)
            if origin not in found or slope.shape != found[origin].shape:
                continue
            if isinstance(node, Value):
                found[origin] += slope
            else:
                _, earlier = shared.get((origin, id(node.table)), (name, 0.0))
                shared[origin, id(node.table)] = (name, earlier + slope)
        for (origin, _), (name, slope) in shared.items():
            found[origin] += net.sign * _keeping_the_sum(slope, model.plain.filled_table(name))
        return Derivatives(found, net.unit, net)


def _keeping_the_sum(slopes: Array, table: Array) -> Array:
    """Where one entry has all of the probability, the others share what it gives up evenly."""
    count = table.shape[-1]
    table = np.asarray(table)

    # The other entries are summed, since 1 less a probability near 1 has few digits left.
    rest = _sum_of_others(table)
    evenly = _sum_of_others(slopes) / max(count - 1, 1)
    given_up = np.divide(_sum_of_others(slopes * table), rest, out=evenly, where=rest > 0)
    return _difference(slopes, given_up if count > 1 else slopes)


def _sum_of_others(table: Array) -> Array:
    """Return, for each entry, the sum of the rest of its row."""
    sums = np.zeros(table.shape)
    sums[..., 1:] += np.cumsum(table[..., :-1], axis=-1)
    sums[..., :-1] += np.cumsum(table[..., :0:-1], axis=-1)[..., ::-1]
    return sums


def _difference(first: Array, second: Array) -> Array:
    """Return one less the other, or 0 where that is only rounding."""
    difference = first - second
    return np.where(np.abs(difference) > _ROUNDING * np.abs(first), difference, 0.0)


def _by_copy(net: Network, backward: BackwardPass) -> dict[str, Array]:
    """Return what ``_reverse_pass`` would, from a pass that takes one stage at a time."""
    assert isinstance(net, StagedNetwork)
    return {
        net.copy_name(net.numbered.names[node], passed.stage): slope
        for passed in backward
        for node, slope in passed.slopes.items()
    }


def _reverse_pass(model: WrittenOut, policy: Policy, budget: Budget) -> dict[str, Array]:
    """By each entry on its own, in the solvers' sign.

    Findings are factors here, since their probability changes with the entries too.
    """
    plain = model.plain
    findings = model.findings
    rules = follow(plain, policy, findings, budget).rules
    problem = without_constants(plain.problem, plain.problem.constants).following(rules)
    tolerance = plain.risk_tolerance
    tag = problem.tag
    nodes = list(problem.tables)
    factors = []
    for node, (axes, table) in problem.tables.items():
        if problem.graph.kinds[node] == VALUE and tolerance:
            table = np.exp(((table.min() if tolerance > 0 else table.max()) - table) / tolerance)
        elif problem.graph.kinds[node] == VALUE:
            table = tagged(table, tag)
        factors.append(Factor(axes, np.asarray(table)))
    for name, finding in findings.items():
        likelihood = (
            [*finding.values()]
            if isinstance(finding, dict)
            else [s == finding for s in plain[name].states]
        )
        factors.append(Factor((plain.numbers[name],), np.array(likelihood, dtype=float)))
    plan = plan_reverse(
        [each.axes for each in factors], (), problem.sizes, gradients=range(len(nodes))
    )
    budget.require(2 * plan.peak, "Finding the derivatives")

    def run(tables: list[Array]) -> tuple[Array, list[Array]]:
        total, *gradients = plan.run([*tables, np.ones(())])
        if abs(total.array) < 1e-250:
            raise LimitError(
                "The findings are too unlikely, or the risk tolerance too small, for derivatives."
            )
        return total.array, [
            g.aligned(f.axes) + np.zeros(f.array.shape)
            for g, f in zip(gradients, factors, strict=False)
        ]

    is_value = [problem.graph.kinds[node] == VALUE for node in nodes] + [False] * len(findings)
    total, gradients = run([factor.array for factor in factors])
    if tolerance:
        chance, plain_gradients = run(
            [
                np.ones(f.array.shape) if v else f.array
                for f, v in zip(factors, is_value, strict=True)
            ]
        )
        slopes = [
            g * f.array / total if v else tolerance * _difference(p / chance, g / total)
            for g, p, f, v in zip(gradients, plain_gradients, factors, is_value, strict=False)
        ]
    else:
        mean = total.imag / total.real
        slopes = [
            (g.real if v else _difference(g.imag, mean * g.real) / tag) / total.real
            for g, v in zip(gradients, is_value, strict=False)
        ]
    return {
        plain.names[node]: np.reshape(slope, plain[plain.names[node]].table.shape)
        for node, slope in zip(nodes, slopes, strict=True)
        if node not in rules and len(plain.states[node]) != 1
    }
