"""Plans: a contraction as a list of steps, made from the axes and their sizes alone.

A plan knows its operations and peak memory before anything is allocated, and can be run on any
tables of the same shapes. The reverse pass is the same steps taken backwards, added to the same
list, so it is costed and run in the same way.
"""

from __future__ import annotations

import copy
import heapq
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from decisionnet.budget import check, checked, in_background
from decisionnet.cache import cached
from decisionnet.tensor.factor import Array, Axes, Factor, Sizes, size_of
from decisionnet.tensor.kernels import (
    LARGE,
    TINY,
    Broadcast,
    Einsum,
    Kernel,
    MatrixProduct,
    MiddleProduct,
    Sum,
)
from decisionnet.tensor.order import eliminate

# Starting any step takes as long as about this many arithmetic operations.
STEP_OVERHEAD = 10_000
_MOST_EINSUM_OPERANDS = 16
_MOST_EINSUM_AXES = 52
_PARTNERS_TRIED = 6
# A step of more operations than this can outlast the overrun that a time limit allows.
_LONG_STEP = 30_000_000


class Plan:
    """Steps over numbered slots: first the inputs, then the result of each step.

    Attributes
    ----------
    operations
        Multiply-adds in one run.
    peak
        The most table entries held at once, not counting the inputs.
    """

    __slots__ = ("_released", "axes", "entries", "operations", "outputs", "peak", "steps")

    def __init__(self, scopes: Sequence[Axes], sizes: Sizes) -> None:
        self.axes = list(scopes)
        self.entries = [size_of(scope, sizes) for scope in scopes]
        self.steps: list[tuple[Kernel, Sequence[int]]] = []
        self.outputs: list[int] = []
        self._released: list[list[int]] = []
        self.operations = self.peak = 0

    @property
    def effort(self) -> int:
        """Running time, in operations, with the fixed price of each step counted in."""
        return self.operations + STEP_OVERHEAD * len(self.steps)

    @property
    def result_axes(self) -> Axes:
        return self.axes[self.outputs[0]]

    def run(self, tables: Sequence[Array]) -> list[Factor]:
        """Every output, for these input tables."""
        slots = self._execute(tables)
        return [Factor(self.axes[slot], slots[slot]) for slot in self.outputs]

    def result(self, tables: Sequence[Array]) -> Array:
        """Return the first output alone, over ``result_axes``."""
        return self._execute(tables)[self.outputs[0]]

    def is_nonzero(self, supports: Sequence[Array]) -> Factor:
        """Return where the first output is above 0, for tables of 0 and 1.

        Each step's result is capped at 1, since the ways through a long network can overflow.
        """
        return Factor(
            self.result_axes, self._execute(supports, is_capped=True)[self.outputs[0]] > 0
        )

    def _execute(self, tables: Sequence[Array], *, is_capped: bool = False) -> list[Array]:
        slots = list(tables)
        for (kernel, operands), released in zip(self.steps, self._released, strict=True):
            check()
            inputs = [slots[slot] for slot in operands]
            is_long = kernel.operations > _LONG_STEP
            slots.append(in_background(kernel, *inputs) if is_long else kernel(*inputs))
            if is_capped:
                slots[-1] = np.minimum(slots[-1], 1.0)
            del inputs
            for slot in released:
                slots[slot] = _RELEASED
        return slots

    def using_sparse(self, fixed: Mapping[int, Array]) -> Plan:
        """Return the plan for when these inputs are always these tables.

        Any that is large and mostly zeros is multiplied as a sparse matrix.
        """
        plan = copy.copy(self)
        plan.steps = list(self.steps)
        for index, (kernel, operands) in enumerate(self.steps):
            if operands[0] in fixed and isinstance(kernel, MatrixProduct):
                plan.steps[index] = (kernel.for_sparse(fixed[operands[0]]), operands)
        return plan

    def add(self, kernel: Kernel, operands: Sequence[int], sizes: Sizes) -> int:
        self.steps.append((kernel, operands))
        self.axes.append(kernel.axes)
        self.entries.append(size_of(kernel.axes, sizes))
        self.operations += kernel.operations
        return len(self.axes) - 1

    def finish(self, outputs: list[int]) -> Plan:
        """Settle when each table can be released, and so the peak."""
        self.outputs = outputs
        inputs = len(self.axes) - len(self.steps)
        needed = set(outputs)
        for _, operands in reversed(self.steps):
            self._released.append([s for s in operands if s >= inputs and s not in needed])
            needed.update(operands)
        self._released.reverse()
        held = 0
        for index, (kernel, _) in enumerate(self.steps):
            held += self.entries[inputs + index]
            self.peak = max(self.peak, held + kernel.scratch)
            for slot in self._released[index]:
                held -= self.entries[slot]
        return self


_RELEASED: Array = np.empty(0)


def plan_contraction(scopes: Sequence[Axes], keep: Axes, sizes: Sizes) -> Plan:
    """Plan the product of one or more tables, summed over every axis but ``keep``.

    The result has those of ``keep`` that some table has. It is laid out in the order of ``keep``
    where that costs nothing.

    >>> plan = plan_contraction([(0,), (0, 1)], keep=(1,), sizes=[2, 2])
    >>> plan.result([np.array([0.5, 0.5]), np.array([[1.0, 0.0], [0.5, 0.5]])])
    array([0.75, 0.25])
    """
    present = set().union(*scopes)
    few = len(scopes) <= _MOST_EINSUM_OPERANDS and len(present) <= _MOST_EINSUM_AXES
    if few and (visits := size_of(present, sizes)) <= TINY:
        plan = Plan(scopes, sizes)
        kernel = Einsum(scopes, tuple([axis for axis in keep if axis in present]), visits)
        return plan.finish([plan.add(kernel, range(len(scopes)), sizes)])
    builder = _Builder(scopes, keep, sizes)
    return builder.plan.finish([builder.result])


def plan_reverse(
    scopes: Sequence[Axes],
    keep: Axes,
    sizes: Sizes,
    joints: Sequence[int] = (),
    gradients: Sequence[int] = (),
) -> Plan:
    """Plan a contraction and its reverse pass.

    The outputs are the contraction; then, for each axis in ``joints``, the contraction with that
    axis kept as well; then, for each table numbered in ``gradients``, the derivative of the
    contraction by its entries. A derivative omits any axis along which it is constant.
    The plan takes one more table than ``scopes``, last: the scalar 1.
    """
    builder = _Builder([*scopes, ()], keep, sizes, contracted=len(scopes))
    plan = builder.plan
    kept = set(keep)

    smallest: dict[int, int] = {}
    for slot in sorted([*builder.used_by, builder.root], key=plan.entries.__getitem__):
        for axis in plan.axes[slot]:
            smallest.setdefault(axis, slot)

    derivatives = {builder.root: len(scopes)}

    def derivative(slot: int) -> int:
        path = []
        while slot not in derivatives:
            path.append(slot)
            slot = builder.used_by[slot][0]
        for slot in checked(reversed(path)):
            product, sibling = builder.used_by[slot]
            wanted = kept.union(plan.axes[slot])
            derivatives[slot] = builder.multiply(derivatives[product], sibling, wanted)
        return derivatives[slot]

    outputs = [builder.result]
    for axis in joints:
        slot = smallest[axis]
        outputs.append(builder.multiply(slot, derivative(slot), kept | {axis}))
    outputs.extend(derivative(table) for table in gradients)
    return plan.finish(outputs)


class _Builder:
    """Follows an elimination order, multiplying two tables at a time."""

    def __init__(
        self, scopes: Sequence[Axes], keep: Axes, sizes: Sizes, contracted: int | None = None
    ) -> None:
        self.plan = Plan(scopes, sizes)
        self.sizes = sizes
        self.kept = set(keep)
        self.scalar_one = contracted
        scopes = scopes[:contracted]
        order = [axis for axis, _ in eliminate(scopes, self.kept, sizes)]
        self.rank = {axis: place for place, axis in enumerate([*order, *keep])}
        self.used_by: dict[int, tuple[int, int]] = {}
        self.holders: dict[int, set[int]] = {axis: set() for axis in self.rank}
        for slot, scope in enumerate(scopes):
            for axis in scope:
                self.holders[axis].add(slot)

        self.live = set(range(len(scopes)))
        for axis in checked(order):
            if len(self.holders[axis]) > 1:
                self._merge(self.holders[axis])
        self.root = self._merge(self.live)
        self.result = self._summed(self.root, self.kept)

    def _merge(self, slots: Iterable[int]) -> int:
        """Multiply these tables, each time the smallest with the partner that adds the least."""
        axes = self.plan.axes
        entries = self.plan.entries
        heap = sorted([(entries[slot], slot) for slot in slots])
        while len(heap) > 1:
            check()
            first = heapq.heappop(heap)[1]
            if len(heap) == 1:
                partner = heap.pop()
            else:
                tried = [heapq.heappop(heap) for _ in range(min(len(heap), _PARTNERS_TRIED))]
                partner = min(tried, key=lambda t: size_of({*axes[first], *axes[t[1]]}, self.sizes))
                for other in tried:
                    if other is not partner:
                        heapq.heappush(heap, other)
            product = self._replace(first, partner[1])
            heapq.heappush(heap, (entries[product], product))
        return heap[0][1]

    def _replace(self, first: int, second: int) -> int:
        wanted = set()
        for slot in (first, second):
            self.live.remove(slot)
            for axis in self.plan.axes[slot]:
                self.holders[axis].remove(slot)
        for axis in self.plan.axes[first] + self.plan.axes[second]:
            if self.holders[axis] or axis in self.kept:
                wanted.add(axis)
        product = self.multiply(first, second, wanted)
        self.used_by[first] = (product, second)
        self.used_by[second] = (product, first)
        self.live.add(product)
        for axis in wanted:
            self.holders[axis].add(product)
        return product

    def multiply(self, first: int, second: int, wanted: set[int]) -> int:
        """Add the product of two slots, summed over the axes that are not wanted."""
        if self.scalar_one in (first, second):
            return self._summed(second if first == self.scalar_one else first, wanted)
        plan = self.plan
        sizes = self.sizes
        present = {*plan.axes[first], *plan.axes[second]}
        if (visits := size_of(present, sizes)) <= TINY and len(present) <= _MOST_EINSUM_AXES:
            scopes = (plan.axes[first], plan.axes[second])
            result = tuple(sorted(present & wanted, key=self.rank.__getitem__))
            return plan.add(Einsum(scopes, result, visits), (first, second), sizes)

        first = self._summed(first, wanted.union(plan.axes[second]))
        second = self._summed(second, wanted.union(plan.axes[first]))
        if plan.entries[first] < plan.entries[second]:
            first, second = second, first
        large = plan.axes[first]
        small = plan.axes[second]
        kernel: Kernel
        if wanted.issuperset(large):
            kernel = Broadcast(large, small, sizes)
        elif plan.entries[first] >= LARGE and (
            summed := MiddleProduct.suits(large, small, wanted, sizes)
        ):
            kernel = MiddleProduct(large, small, summed, sizes)
        else:
            kernel = MatrixProduct(large, small, wanted, sizes, self.rank)
        return plan.add(kernel, (first, second), sizes)

    def _summed(self, slot: int, wanted: Collection[int]) -> int:
        scope = self.plan.axes[slot]
        result = tuple([axis for axis in scope if axis in wanted])
        if len(result) == len(scope):
            return slot
        kernel = Sum(scope, result, self.plan.entries[slot])
        return self.plan.add(kernel, (slot,), self.sizes)


def cached_contraction(scopes: Sequence[Axes], keep: Axes, sizes: Sizes) -> Plan:
    """Return ``plan_contraction`` from the cache, for work that is repeated with new numbers."""
    key = ("contraction", tuple(scopes), keep, tuple(sizes))
    return cached(key, partial(plan_contraction, scopes, keep, sizes), nodes=len(sizes))


def cached_reverse(
    scopes: Sequence[Axes], sizes: Sizes, joints: Sequence[int], gradients: Sequence[int]
) -> Plan:
    """Return ``plan_reverse`` from the cache, with no axis kept."""
    key = ("reverse", tuple(scopes), tuple(sizes), tuple(joints), tuple(gradients))
    return cached(
        key, partial(plan_reverse, scopes, (), sizes, joints, gradients), nodes=len(sizes)
    )
