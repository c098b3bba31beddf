"""One tail in slices, for when its table of options by observations is too large to hold.

Sums over hidden nodes are sliced inside each contraction, so they are complete before any maximum.
Here the options and observations are sliced, and only the best so far in each row is kept.

The result is the same as without slices. Work that the blocks share is repeated for each.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.chunks import slices_in_order
from decisionnet.core.tail_plan import BestOption, Chooser, Operands, TailPlan
from decisionnet.core.ties import rule_entries, tie_threshold
from decisionnet.tensor import Array, Axes, Sizes, size_of
from decisionnet.tensor.slicing import Block, Slicing, part_of

# Larger blocks fall out of the processor's cache, and are slower.
_LARGEST_BLOCK = 2**20
_TABLES_PER_BLOCK = 8


class SlicedTail(TailPlan):
    """Axis 0 is the decision, and ``inner`` plans each block. Q is never held whole."""

    def __init__(
        self,
        scopes: Sequence[Axes],
        values: int,
        kept: int,
        sizes: Sizes,
        budget: Budget,
        *,
        room: float,
        inner: type[TailPlan],
    ) -> None:
        self.scopes = scopes
        self.keep = tuple(range(kept))
        self.slicing = Slicing(sizes)
        self.entries = size_of(self.keep, sizes)
        rows = size_of(self.keep[1:], sizes)
        results = rows + rule_entries(rows, sizes[0])
        block = min(max(room - results, 0) / _TABLES_PER_BLOCK, _LARGEST_BLOCK)
        # The nodes that most of the tables have come first, since slicing those repeats least work.
        shared = sorted(
            self.keep, key=lambda axis: -sum(size_of(s, sizes) for s in scopes if axis in s)
        )
        self.slicing.shrink([self.keep], shared, block)
        while True:
            # A slice of an input is copied when it is reshaped.
            cuts = self.slicing.cuts.keys()
            part = self.slicing.sizes
            beside = results + max([size_of(s, part) for s in scopes if cuts & set(s)], default=0)
            self.inner = inner(scopes, values, kept, list(part), budget, room=room - beside)
            self.peak = beside + self.inner.peak
            smaller = size_of(self.keep, part) / 2
            if not (
                results < room < self.peak and self.slicing.shrink([self.keep], shared, smaller)
            ):
                break
        count = self.slicing.count
        self.operations = count * self.inner.operations
        self.effort = count * self.inner.effort

    def run(self, operands: Operands, unit: float) -> Array:
        raise AssertionError("a sliced tail gives only the best option in each row")

    def choose(
        self, decision: int, operands: Operands, unit: float, allowed: Array | None, choose: Chooser
    ) -> tuple[Array, Array]:
        assert isinstance(choose, BestOption)
        whole = self.slicing.whole
        best = np.empty(whole[1 : len(self.keep)])
        chosen = np.empty(best.shape, dtype=np.min_scalar_type(-whole[0]))
        if allowed is not None:
            allowed = np.broadcast_to(allowed, whole[: len(self.keep)])
        every = range(self.slicing.count)

        def task(block: Block) -> tuple[Any, ...]:
            parts = [part_of(operands[i], axes, block) for i, axes in enumerate(self.scopes)]
            here = None if allowed is None else part_of(allowed, self.keep, block)
            return decision, parts, unit, here, choose

        tasks = map(task, self.slicing.blocks(every))
        if len(every) > 1:
            found = slices_in_order(self.inner.choose, tasks)
        else:
            found = iter([self.inner.choose(*next(tasks))])
        for block, (values, options) in zip(self.slicing.blocks(every), found, strict=True):
            so_far, taken = (part_of(result, self.keep[1:], block) for result in (best, chosen))
            # The options are the first axis, so the blocks of one row come in their order.
            if first := block.get(0, slice(0, 0)).start:
                better = so_far < tie_threshold(values, choose.residue)
                np.copyto(taken, options.astype(taken.dtype) + first, where=better)
                np.maximum(so_far, values, out=so_far)
            else:
                so_far[...] = values
                taken[...] = options
        return best, chosen
