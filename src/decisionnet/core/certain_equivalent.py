"""The arithmetic of one tail under exponential utility, where values multiply (Xu 2003, 4.4).

Hidden nodes are removed one at a time. Each leaves a table of weights, and a table of certain
equivalents given its neighbours. Tables never hold utilities, so nothing overflows however small
the tolerance is, and nothing is lost to rounding however large. The result is exact, and the cost
is the sum of the sizes of those tables. A table that is too large is done in slices, whose
certain equivalents are then mixed by their weights.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from decisionnet.budget import (
    ESTIMATE_ERROR,
    GRACE,
    OPERATIONS_PER_SECOND,
    Budget,
    checked,
    in_background,
)
from decisionnet.chunks import slices_in_order
from decisionnet.core.tail_plan import Operands, TailPlan
from decisionnet.tensor import Array, Axes, Factor, Sizes, eliminate, size_of
from decisionnet.tensor.plan import STEP_OVERHEAD
from decisionnet.tensor.slicing import Block, Slicing, part_of

_TABLES_PER_STEP = 6
# A step over more entries than this can outlast the overrun that a time limit allows.
_LONG_STEP = 2**20
_FEW_DIGITS_LEFT = 1e-2
_LARGEST_EXPONENT = 700


# An exponential and a logarithm for each entry take about as long as this many multiplications.
_OPERATIONS_PER_ENTRY = 40


class EquivalentPlan(TailPlan):
    """The plan for a certain equivalent. It runs with the risk tolerance as its unit."""

    def __init__(
        self,
        scopes: Sequence[Axes],
        values: int,
        kept: int,
        sizes: Sizes,
        budget: Budget,
        *,
        room: float = math.inf,
    ) -> None:
        self.scopes = scopes
        self.values = values
        self.keep = tuple(range(kept))
        self.shape = tuple(sizes[:kept])
        self.entries = size_of(self.keep, sizes)
        self.order = eliminate(scopes, self.keep, sizes)
        self.slicing = Slicing(sizes)
        tables = [(axis, *others) for axis, others in self.order]
        if room < math.inf:
            widest = max(room / _TABLES_PER_STEP - 2 * self.entries, self.entries)
            self.slicing.shrink(tables, [axis for axis, _ in self.order], widest)

        count = self.slicing.count
        steps = [self.entries, *[size_of(table, self.slicing.sizes) for table in tables]]
        mixing = 2 * self.entries if count > 1 else 0
        self.peak = _TABLES_PER_STEP * (max(steps) + mixing)
        self.operations = count * _OPERATIONS_PER_ENTRY * sum(steps)
        self.effort = self.operations + count * 10 * STEP_OVERHEAD * len(steps)

    def run(self, operands: Operands, unit: float) -> Array:
        tables = [operands[place] for place in range(len(self.scopes))]
        if self.slicing.count == 1:
            return self._slice(tables, {}, unit).worth
        tasks = ((tables, numbers, unit) for numbers in self.slicing.tasks())
        return reduce(partial(_mixed, tolerance=unit), slices_in_order(self._slices, tasks)).worth

    def _slices(self, tables: Sequence[Array], numbers: range, tolerance: float) -> _Weighted:
        parts = (self._slice(tables, block, tolerance) for block in self.slicing.blocks(numbers))
        return reduce(partial(_mixed, tolerance=tolerance), parts)

    def _slice(self, tables: Sequence[Array], block: Block, tolerance: float) -> _Weighted:
        turn = {axis: place for place, (axis, _) in enumerate(self.order)}
        weights: list[list[Factor]] = [[] for _ in range(len(turn) + 1)]
        amounts: list[list[Factor]] = [[] for _ in weights]

        def bucket(axes: Axes) -> int:
            return min([turn.get(axis, len(turn)) for axis in axes], default=len(turn))

        for place, (axes, table) in enumerate(zip(self.scopes, tables, strict=True)):
            buckets = amounts if place < self.values else weights
            buckets[bucket(axes)].append(Factor(axes, part_of(table, axes, block)))

        scales = []
        for place, (axis, others) in enumerate(checked(self.order)):
            axes = (axis, *sorted(others))
            step = partial(_removed, axes, weights[place], amounts[place], tolerance)
            is_long = size_of(axes, self.slicing.sizes) > _LONG_STEP
            margin, worth = in_background(step) if is_long else step()
            weights[place] = amounts[place] = []
            scales.append(float(margin.array.max()) or 1.0)
            weights[bucket(margin.axes)].append(
                Factor(margin.axes, np.asarray(margin.array / scales[-1]))
            )
            if worth is not None:
                amounts[bucket(worth.axes)].append(worth)

        total = sum([table.aligned(self.keep) for table in amounts[-1]], np.zeros(self.shape))
        log_weight = np.zeros(())
        if block:
            with np.errstate(divide="ignore"):
                logs = [np.log(table.aligned(self.keep)) for table in weights[-1]]
            log_weight = sum(logs, np.full(self.shape, math.fsum(map(math.log, scales))))
        return _Weighted(log_weight, np.asarray(total))


class _Weighted(NamedTuple):
    """For each row, the logarithm of some slices' probability, and their certain equivalent."""

    log_weight: Array
    worth: Array


def _mixed(first: _Weighted, second: _Weighted, tolerance: float) -> _Weighted:
    both = np.logaddexp(first.log_weight, second.log_weight)
    logs = np.stack([first.log_weight, second.log_weight]) - np.where(np.isfinite(both), both, 0)
    worth = equivalent_along(np.exp(logs), np.stack([first.worth, second.worth]), tolerance)
    return _Weighted(np.asarray(both), worth)


def _removed(
    axes: Axes, weights: Sequence[Factor], amounts: Sequence[Factor], tolerance: float
) -> tuple[Factor, Factor | None]:
    """Return the weights and any certain equivalents that are left without the first axis."""
    weighing = (axes[0], *sorted({axis for table in weights for axis in table.axes} - {axes[0]}))
    weight = math.prod([table.aligned(weighing) for table in weights], start=np.ones(()))
    margin = Factor(weighing[1:], np.asarray(weight.sum(axis=0)))
    if not amounts:
        return margin, None
    shares = Factor(weighing, weight / np.where(margin.array > 0, margin.array, 1)).aligned(axes)
    worth = equivalent_along(shares, sum(table.aligned(axes) for table in amounts), tolerance)
    return margin, Factor(axes[1:], worth)


def plan_equivalents(
    scopes: Sequence[Axes], values: int, keep: Axes, sizes: Sizes, budget: Budget
) -> EquivalentPlan:
    """Plan the certain equivalent given each row of ``keep``, in slices if it needs them.

    The first ``values`` of the scopes are those of value tables.
    """
    local = {axis: number for number, axis in enumerate(keep)}
    renumbered = [tuple([local.setdefault(axis, len(local)) for axis in each]) for each in scopes]
    own_sizes = [sizes[axis] for axis in local]
    plan = EquivalentPlan(renumbered, values, len(keep), own_sizes, budget, room=budget.entries)
    budget.require(plan.peak, "Weighing the risk")
    if plan.effort > OPERATIONS_PER_SECOND * GRACE:
        budget.require_time(plan.effort / ESTIMATE_ERROR, "Weighing the risk")
    return plan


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
