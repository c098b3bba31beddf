"""Slices: a job that is too large, done for one block of some axes' states at a time."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from decisionnet.chunks import slices_in_order
from decisionnet.tensor.factor import Array, Axes, Sizes, size_of
from decisionnet.tensor.plan import Plan, plan_contraction

MOST_SLICES = 2**40
_MOST_TASKS = 256
Block = dict[int, slice]


class Slicing:
    """``sizes`` are those of one slice. Blocks divide their axes evenly, so one plan fits all."""

    def __init__(self, sizes: Sizes) -> None:
        self.whole = sizes
        self.sizes = list(sizes)

    @property
    def cuts(self) -> dict[int, int]:
        """Each sliced axis with its number of blocks."""
        pairs = enumerate(zip(self.whole, self.sizes, strict=True))
        return {axis: whole // part for axis, (whole, part) in pairs if part < whole}

    @property
    def count(self) -> int:
        return math.prod(self.cuts.values())

    def shrink(self, tables: Iterable[Axes], axes: Collection[int], room: float) -> bool:
        """Slice ``axes`` until each of ``tables`` is within ``room``. False if nothing could be."""
        large = [each for each in tables if size_of(each, self.sizes) > room]
        before = self.count
        while large and self.count < MOST_SLICES:
            weights = dict.fromkeys([axis for axis in axes if self.sizes[axis] > 1], 0)
            for table in large:
                entries = size_of(table, self.sizes)
                weights.update({axis: weights[axis] + entries for axis in table if axis in weights})
            if not any(weights.values()):
                break
            axis = max(weights, key=weights.__getitem__)
            size = self.sizes[axis]
            self.sizes[axis] = next(size // by for by in range(2, size + 1) if not size % by)
            large = [each for each in large if size_of(each, self.sizes) > room]
        return self.count > before

    def blocks(self, numbers: range) -> Iterator[Block]:
        cuts = self.cuts
        for number in numbers:
            block = {}
            for axis, count in cuts.items():
                number, place = divmod(number, count)
                block[axis] = slice(place * self.sizes[axis], (place + 1) * self.sizes[axis])
            yield block

    def tasks(self) -> list[range]:
        """Return the slices in runs, which depend on nothing but their number."""
        step = -(-self.count // _MOST_TASKS)
        return [range(start, min(start + step, self.count)) for start in range(0, self.count, step)]


def part_of(table: Array, axes: Axes, block: Mapping[int, slice]) -> Array:
    index: Any = (*[block.get(axis, slice(None)) for axis in axes], ...)
    part: Array = table[index]
    return part


class SlicedPlan:
    """A contraction as the sum of its slices along axes that are summed out."""

    def __init__(self, scopes: Sequence[Axes], slicing: Slicing, inner: Plan) -> None:
        self.scopes = scopes
        self.slicing = slicing
        self.inner = inner
        self.result_axes = inner.result_axes
        self.axes = inner.axes
        self.operations, self.effort = (
            slicing.count * each for each in (inner.operations, inner.effort)
        )
        # A slice of an input is copied when it is reshaped, and two sums are kept.
        cut = [size_of(each, slicing.sizes) for each in scopes if slicing.cuts.keys() & set(each)]
        self.peak = inner.peak + max(cut, default=0) + 2 * inner.entries[inner.outputs[0]]

    def result(self, tables: Sequence[Array]) -> Array:
        tasks = ((tables, numbers) for numbers in self.slicing.tasks())
        return _added(slices_in_order(self._run, tasks))

    def _run(self, tables: Sequence[Array], numbers: range) -> Array:
        return _added(
            self.inner.result(
                [part_of(t, axes, block) for t, axes in zip(tables, self.scopes, strict=True)]
            )
            for block in self.slicing.blocks(numbers)
        )


def _added(parts: Iterator[Array]) -> Array:
    total = np.array(next(parts))
    for part in parts:
        total += part
        del part
    return total


def plan_within(scopes: Sequence[Axes], keep: Axes, sizes: Sizes, room: float) -> Plan | SlicedPlan:
    """Return the contraction, sliced if it would hold over ``room`` entries.

    It may still not fit.
    """
    inner = plan_contraction(scopes, keep, sizes)
    plan: Plan | SlicedPlan = inner
    slicing = Slicing(sizes)
    summed = set().union(*scopes).difference(keep)
    while plan.peak > room:
        widest = max(inner.entries[len(scopes) :], default=1)
        target = widest * min(room / plan.peak, 0.5)
        if not (
            slicing.shrink(inner.axes[len(scopes) :], summed, target)
            or slicing.shrink(inner.axes, summed, target)
        ):
            break
        inner = plan_contraction(scopes, keep, slicing.sizes)
        plan = SlicedPlan(scopes, slicing, inner)
    return plan
