"""Exponential utility, under which the value nodes multiply (Xu 2003, 4.4).

Tables hold certain equivalents, never utilities. So nothing overflows however small the tolerance
is, and nothing is lost to rounding however large.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from decisionnet.graph import ABSENT, VALUE
from decisionnet.graph.tails import JointPeeling
from decisionnet.limits import Budget
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.ties import first_best
from decisionnet.tensor import SCENARIO, Array, Axes, Factor, Sizes, eliminate, size_of

_JOB = "Weighing the risk"
_TABLES_PER_STEP = 6
_FEW_DIGITS_LEFT = 1e-2
_LARGEST_EXPONENT = 700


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
            worth = equivalent_along(shares, sum(t.aligned(axes) for t in amounts), tolerance)
            file(Factor(axes[1:], worth), True)
        weights.clear()
        amounts.clear()
    start = np.zeros([sizes[axis] for axis in keep])
    return np.asarray(sum([table.aligned(keep) for table in buckets[-1][True]], start))


def equivalent_of_values(
    problem: Problem,
    tolerance: float,
    budget: Budget,
    keep: Axes = (),
    untabled: Collection[int] = (),
) -> Array:
    """Return the certain equivalent of the total, in a problem that has no decisions left.

    There is one for each row of ``keep``. The kept nodes in ``untabled`` are set, and not seen.
    """
    graph = problem.graph
    above = problem.ancestors([*[node for node in keep if node != SCENARIO], *graph.values])
    chances = [node for node in above if graph.kinds[node] != VALUE and node not in untabled]
    return certain_equivalents(
        [problem.tables[node] for node in chances],
        [problem.tables[value] for value in graph.values],
        keep,
        problem.sizes,
        tolerance,
        budget,
    )


def equivalent_along(shares: Array, amounts: Array | int, tolerance: float) -> Array:
    """Return the certain equivalent of amounts that have these probabilities, along the first axis.

    They are measured from the amount whose utility is largest in size.
    """
    side = math.copysign(1, tolerance)
    extreme = np.where(shares > 0, side * amounts, np.inf).min(axis=0)
    extreme = side * np.where(np.isfinite(extreme), extreme, 0)
    exponents = np.minimum((extreme - amounts) / tolerance, 0)
    near = (shares * np.expm1(exponents)).sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.where(
            near > -0.5, np.log1p(near), np.log((shares * np.exp(exponents)).sum(axis=0))
        )
    rough = np.asarray(extreme - tolerance * logs)
    # Where that amount is rare and far from the result, the subtraction has left few digits.
    cancelled = np.abs(rough) < _FEW_DIGITS_LEFT * np.abs(extreme)
    if not cancelled.any():
        return rough
    exponents = np.minimum((rough - amounts) / tolerance, _LARGEST_EXPONENT)
    missed = np.where(cancelled, (shares * np.expm1(exponents)).sum(axis=0), 0)
    return np.asarray(rough - tolerance * np.log1p(missed))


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
            best, chosen = first_best(options, problem.dust)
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
