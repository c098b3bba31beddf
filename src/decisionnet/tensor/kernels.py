"""One step of a plan: multiply tables and sum out the axes that are no longer needed."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from string import ascii_letters
from typing import Any

import numpy as np

from decisionnet.tensor.factor import Alignment, Array, Axes, Sizes, size_of
from decisionnet.tensor.sparse import sparse_rows

TINY = 400
"""A step that visits no more entries than this is fastest as a single ``einsum``."""
LARGE = 2**18
"""A table of this many entries costs as much to copy as to multiply."""

# BLAS is called once for each matrix of a stack, which does not pay for matrices this small.
_SMALL_MATRICES = 128
_LONG_ROW = 256


class Kernel:
    """A step whose layout is settled. ``scratch`` counts the entries of its temporary copies."""

    __slots__ = ("axes", "operations", "scratch")
    axes: Axes
    operations: int
    scratch: int

    def __call__(self, *operands: Array) -> Array:
        raise NotImplementedError


class Einsum(Kernel):
    """Any number of small tables in one call."""

    __slots__ = ("formula",)

    def __init__(self, scopes: Sequence[Axes], axes: Axes, operations: int) -> None:
        letters: dict[int, str] = {}
        words = []
        for scope in scopes:
            word = ""
            for axis in scope:
                if axis not in letters:
                    letters[axis] = ascii_letters[len(letters)]
                word += letters[axis]
            words.append(word)
        self.formula = ",".join(words) + "->" + "".join([letters[axis] for axis in axes])
        self.axes = axes
        self.operations = operations
        self.scratch = 0

    def __call__(self, *operands: Array) -> Array:
        result: Array = np.einsum(self.formula, *operands)
        return result


class Sum(Kernel):
    """The sum over some axes of one table."""

    __slots__ = ("summed",)

    def __init__(self, scope: Axes, axes: Axes, entries: int) -> None:
        self.summed = tuple([place for place, axis in enumerate(scope) if axis not in axes])
        self.axes = axes
        self.operations = entries
        self.scratch = 0

    def __call__(self, *operands: Array) -> Array:
        result: Array = operands[0].sum(self.summed)
        return result


class Broadcast(Kernel):
    """A product in which nothing is summed. The larger table keeps its layout."""

    __slots__ = ("align",)

    def __init__(self, large: Axes, small: Axes, sizes: Sizes) -> None:
        self.axes = (*[axis for axis in small if axis not in large], *large)
        self.align = Alignment(small, self.axes)
        self.operations = size_of(self.axes, sizes)
        self.scratch = 0

    def __call__(self, *operands: Array) -> Array:
        large, small = operands
        result: Array = np.multiply(large, self.align(small), order="C")
        return result


class MatrixProduct(Kernel):
    """Two tables, each reshaped to a stack of matrices, multiplied by BLAS."""

    __slots__ = ("layouts", "shape", "stack_last", "swap")

    def __init__(
        self, large: Axes, small: Axes, keep: Collection[int], sizes: Sizes, rank: Mapping[int, int]
    ) -> None:
        stack = [axis for axis in large if axis in small and axis in keep]
        summed = [axis for axis in large if axis not in keep]
        columns = [axis for axis in large if axis not in small]
        rows = sorted([axis for axis in small if axis not in large], key=rank.__getitem__)
        b = size_of(stack, sizes)
        k = size_of(summed, sizes)
        m = size_of(columns, sizes)
        n = size_of(rows, sizes)
        self.stack_last = m * n * k <= _SMALL_MATRICES and b >= 4 * max(m, n, k)

        as_stored = [[*summed, *columns, *stack]]
        if not self.stack_last:
            as_stored = [[*stack, *summed, *columns], [*stack, *columns, *summed]]
        # A table that must be copied anyway, or is small beside the result, is put in the order
        # that later steps want.
        if copied := list(large) not in as_stored or n >= 4 * k:
            for group in (stack, summed, columns):
                group.sort(key=rank.__getitem__)
        self.swap = bool(rows and columns) and rank[columns[0]] < rank[rows[0]] and n >= 16
        free = columns + rows if self.swap else rows + columns

        if self.stack_last:
            self.axes = (*free, *stack)
            grouped = [(summed + columns + stack, (k, m, b)), (summed + rows + stack, (k, n, b))]
        else:
            self.axes = (*stack, *free)
            grouped = [(stack + summed + columns, (b, k, m)), (stack + rows + summed, (b, n, k))]
        self.layouts = [
            ([scope.index(axis) for axis in order], shape)
            for scope, (order, shape) in zip((large, small), grouped, strict=True)
        ]
        self.shape = [sizes[axis] for axis in self.axes]
        self.operations = b * k * m * n
        self.scratch = b * k * (m * copied + n)

    def for_sparse(self, large: Array) -> Kernel:
        """Return the step for this table: sparse, if it is and only its last axis is summed."""
        (order, (count, summed, _)), _ = self.layouts
        by_rows = order == [large.ndim - 1, *range(large.ndim - 1)] and summed == large.shape[-1]
        if self.stack_last or count > 1 or not by_rows or (matrix := sparse_rows(large)) is None:
            return self
        return _SparseProduct(self, matrix)

    def __call__(self, *operands: Array) -> Array:
        (large_order, large_shape), (small_order, small_shape) = self.layouts
        large = operands[0].transpose(large_order).reshape(large_shape)
        small = operands[1].transpose(small_order).reshape(small_shape)
        result: Array
        if self.stack_last:
            formula = "kmb,knb->mnb" if self.swap else "kmb,knb->nmb"
            result = np.einsum(formula, large, small, order="C")
        elif self.swap:
            result = large.mT @ small.mT
        else:
            result = small @ large
        return result.reshape(self.shape)


class MiddleProduct(Kernel):
    """A matrix product over neighbouring axes inside a large table, with no copy of it."""

    __slots__ = ("align", "shapes")

    def __init__(self, large: Axes, small: Axes, summed: slice, sizes: Sizes) -> None:
        before = large[: summed.start]
        after = large[summed.stop :]
        rows = [axis for axis in small if axis not in large]
        self.axes = (*before, *rows, *after)
        self.align = Alignment(small, (*before, *rows, *large[summed]))
        n = size_of(rows, sizes)
        k = size_of(large[summed], sizes)
        self.shapes = (
            [*[sizes[axis] for axis in before], k, size_of(after, sizes)],
            [*[sizes[axis] if axis in small else 1 for axis in before], n, k],
            [sizes[axis] for axis in self.axes],
        )
        self.operations = size_of(self.axes, sizes) * k
        self.scratch = size_of(small, sizes)

    @staticmethod
    def suits(large: Axes, small: Axes, keep: Collection[int], sizes: Sizes) -> slice | None:
        """Return the places of the summed axes, if they are neighbours and long rows follow."""
        summed = [place for place, axis in enumerate(large) if axis not in keep]
        after = large[summed[-1] + 1 :]
        together = len(summed) == summed[-1] + 1 - summed[0] and set(after).isdisjoint(small)
        long = size_of(after, sizes) >= _LONG_ROW
        return slice(summed[0], summed[-1] + 1) if together and long and summed[0] else None

    def __call__(self, *operands: Array) -> Array:
        large, small, shape = self.shapes
        result: Array = self.align(operands[1]).reshape(small) @ operands[0].reshape(large)
        return result.reshape(shape)


class _SparseProduct(Kernel):
    __slots__ = ("dense", "matrix")

    def __init__(self, dense: MatrixProduct, matrix: Any) -> None:
        self.dense = dense
        self.matrix = matrix
        self.axes = dense.axes
        self.operations = matrix.nnz
        self.scratch = dense.scratch

    def __call__(self, *operands: Array) -> Array:
        order, (_, rows, summed) = self.dense.layouts[1]
        result: Array = self.matrix @ operands[1].transpose(order).reshape(rows, summed).T
        return (result if self.dense.swap else result.T).reshape(self.dense.shape)
