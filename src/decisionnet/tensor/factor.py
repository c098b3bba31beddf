"""A table whose axes have integer names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Axes = tuple[int, ...]
Sizes = Sequence[int]

SCENARIO = -1
"""The batch axis, which any table may carry first. Its size is the last of the sizes."""


def size_of(axes: Iterable[int], sizes: Sizes) -> int:
    """Return the number of entries in a table over ``axes``."""
    entries = 1
    for axis in axes:
        entries *= sizes[axis]
    return entries


class Factor(NamedTuple):
    axes: Axes
    array: Array

    def aligned(self, target: Axes) -> Array:
        """Return a view that broadcasts against a table over ``target``."""
        if self.axes == target:
            return self.array
        return Alignment(self.axes, target)(self.array)

    def sliced(self, states: Mapping[int, int | Array]) -> Factor:
        """Return the part where each axis in ``states`` has that state, without those axes.

        An array has a state for each scenario, and gives the result the batch axis.
        """
        listed = [place for place, axis in enumerate(self.axes) if axis in states]
        others = [place for place, axis in enumerate(self.axes) if axis not in states]
        part = self.array.transpose(listed + others)[(*[states[self.axes[p]] for p in listed], ...)]
        axes = tuple([self.axes[place] for place in others])
        return Factor((SCENARIO, *axes) if part.ndim > len(axes) else axes, part)

    @property
    def given(self) -> Axes:
        """The parents' axes in a table whose own axis is last."""
        return tuple([axis for axis in self.axes[:-1] if axis != SCENARIO])

    def gathered(self, columns: Axes, rows: Array) -> Array:
        """Return the slice for each of ``rows``, which hold states of the axes in ``columns``.

        The rows run along the first axis, and this table's other axes follow in order.
        """
        listed = [place for place, axis in enumerate(self.axes) if axis in columns]
        if not listed:
            return np.broadcast_to(self.array, (len(rows), *self.array.shape))
        index = tuple(rows[:, columns.index(self.axes[place])] for place in listed)
        slices: Array = np.moveaxis(self.array, listed, range(len(listed)))[index]
        return slices


class Alignment:
    """Turns a table over some axes into a view that broadcasts over more of them."""

    __slots__ = ("index", "order")

    def __init__(self, axes: Axes, target: Axes) -> None:
        self.order = [axes.index(axis) for axis in target if axis in axes]
        self.index = (*[slice(None) if axis in axes else None for axis in target], ...)

    def __call__(self, array: Array) -> Array:
        return array.transpose(self.order)[self.index]
