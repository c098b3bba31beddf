"""Exponential utility, under which the value nodes multiply (Xu 2003, 4.4).

Tables hold certain equivalents, never utilities. So nothing overflows however small the tolerance
is, and nothing is lost to rounding however large.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.graph import ABSENT
from decisionnet.graph.tails import JointPeeling
from decisionnet.limits import Budget
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.optimum import Optimum
from decisionnet.solvers.ties import first_best
from decisionnet.tensor import SCENARIO, Array, Axes, Factor, Sizes, eliminate, size_of

_JOB = "Weighing the risk"
_TABLES_PER_STEP = 6
_LEAST_UTILITY = 1e-250


def certain_equivalents(
    chances: Sequence[Factor],
    values: Sequence[Factor],
    keep: Axes,
    sizes: Sizes,
    tolerance: float,
    budget: Budget,
) -> Array:
    """Of the sum of ``values``, given each row of ``keep``."""
    order = eliminate([table.axes for table in (*chances, *values)], keep, sizes)
    widest = max([size_of((axis, *others), sizes) for axis, others in order], default=0)
    budget.require(_TABLES_PER_STEP * max(widest, size_of(keep, sizes)), _JOB)
    turn = {axis: place for place, (axis, _) in enumerate(order)}
    buckets = [(list[Factor](), list[Factor]()) for _ in range(len(order) + 1)]

    def file(table: Factor, is_value: bool) -> None:
        first = min([turn.get(axis, len(order)) for axis in table.axes], default=len(order))
        buckets[first][is_value].append(table)

    for table in chances:
        file(table, False)
    for table in values:
        file(table, True)
    for (axis, others), (weights, amounts) in zip(order, buckets, strict=False):
        weighing = (axis, *sorted({a for table in weights for a in table.axes} - {axis}))
        weight = math.prod([table.aligned(weighing) for table in weights], start=np.ones(()))
        margin = weight.sum(axis=0)
        file(Factor(weighing[1:], np.asarray(margin / (margin.max() or 1))), False)
        if amounts:
            axes = (axis, *sorted(others))
            shares = Factor(weighing, weight / np.where(margin > 0, margin, 1)).aligned(axes)
            worth = _equivalent(shares, sum(t.aligned(axes) for t in amounts), tolerance)
            file(Factor(axes[1:], worth), True)
        weights.clear()
        amounts.clear()
    start = np.zeros([sizes[axis] for axis in keep])
    return np.asarray(sum([table.aligned(keep) for table in buckets[-1][True]], start))


def _equivalent(shares: Array, amounts: Array | int, tolerance: float) -> Array:
    """Along the first axis. Amounts are measured from the one whose utility is largest in size."""
    side = math.copysign(1, tolerance)
    extreme = np.where(shares > 0, side * amounts, np.inf).min(axis=0)
    extreme = side * np.where(np.isfinite(extreme), extreme, 0)
    exponents = np.minimum((extreme - amounts) / tolerance, 0)
    near = (shares * np.expm1(exponents)).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.where(
            near > -0.5, np.log1p(near), np.log((shares * np.exp(exponents)).sum(axis=0))
        )
    return np.asarray(extreme - tolerance * logs)


class RiskStepwise:
    """Solves every decision that can go first. ``value`` is None if some are left."""

    def __init__(self, problem: Problem, tolerance: float, budget: Budget) -> None:
        self.problem, self.peeling = problem, JointPeeling(problem.graph)
        self.tables, self.rules = dict(problem.tables), dict[int, Choices]()
        self.value: Array | None = None
        tables, batch = self.tables, (SCENARIO,) * (problem.sizes[SCENARIO] > 1)

        def worth(chances: list[int], values: list[int], keep: Axes) -> Array:
            weights, amounts = [tables[n] for n in chances], [tables.pop(n) for n in values]
            return certain_equivalents(weights, amounts, keep, problem.sizes, tolerance, budget)

        for decision, observed, values, chances, *_ in self.peeling:
            assert decision is not None
            axes = (decision, *batch, *observed)
            options = worth(chances, values, axes)
            if decision in tables:
                options = np.where(tables[decision].aligned(axes), options, -np.inf)
            best, chosen = first_best(options, problem.scale)
            self.rules[decision], tables[decision] = (
                Choices(axes[1:], chosen),
                Factor(axes[1:], best),
            )
        if not self.peeling.undecided:
            last = self.peeling.last_tail()
            self.value = worth(last.tables, last.values, batch)

    def remainder(self) -> Problem:
        graph = self.peeling.remainder()
        tables = {node: t for node, t in self.tables.items() if graph.kinds[node] != ABSENT}
        return replace(self.problem, graph=graph, tables=tables)


def optimise_product(
    problem: Problem, tolerance: float, neutral: Callable[[Problem], Optimum]
) -> Optimum:
    """For the methods that need a sum: a chain of nodes survives each value node with a chance
    that is proportional to its utility, and only the last one has a value."""
    graph, side = problem.graph, math.copysign(1, tolerance)
    chain: list[Factor] = []
    origin = spread = 0.0
    for value in sorted(graph.values, key=lambda v: max(graph.parents[v], default=-1)):
        axes, amounts = problem.tables[value]
        extreme = side * float((side * amounts).min())
        exponents = (extreme - amounts) / tolerance
        origin, spread = origin + extreme, spread - float(exponents.min())
        table = np.stack([np.exp(exponents), -np.expm1(exponents)], axis=-1)
        own = len(graph.kinds) + len(chain)
        if chain:
            axes, table = (own - 1, *axes), np.stack([table, 0 * table + [0, 1]])
        chain.append(Factor((*axes, own), table))
    if not chain:
        return neutral(problem.neutral)
    # Whichever of the two chances is the smaller keeps its digits.
    by_failure = spread < 0.5
    prize = Factor((chain[-1].axes[-1],), np.array([0, side] if by_failure else [-side, 0.0]))
    summed = problem.neutral.with_hidden(chain, [2] * len(chain)).with_values([prize], graph.values)
    best = neutral(replace(summed, scale=0.0, scales={}))

    def equivalent(utility: float) -> float:
        with np.errstate(divide="ignore"):
            logs = (
                np.log1p(-min(side * utility, 1)) if by_failure else np.log(max(-side * utility, 0))
            )
        return origin - tolerance * float(logs)

    if not by_failure and abs(best.lower) < _LEAST_UTILITY:
        raise LimitError(
            "These decisions must be solved together, and for that the risk tolerance is too small "
            "beside the values. Rule out ruinous options with 'forbidden', or raise the tolerance."
        )
    lower = equivalent(best.lower)
    upper = lower if best.upper == best.lower else min(equivalent(best.upper), problem.ceiling())
    return best._replace(lower=lower, upper=max(lower, upper))
