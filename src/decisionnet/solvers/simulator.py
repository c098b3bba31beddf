"""The one simulator: many histories at once, under any policy.

Nodes turn out in an order that puts causes first, each for all the runs together. The mean of the
totals is an unbiased estimate of what the policy earns. The cost is the runs times the nodes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Container, Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.chunks import SLICES_AHEAD, in_order
from decisionnet.core.policies import NumberedPolicy
from decisionnet.core.problem import Problem
from decisionnet.graph import ABSENT, DECISION, VALUE
from decisionnet.tensor import Array

T = TypeVar("T")
FIRST_BATCH = 1000
"""Runs go in growing batches, so that a short time limit still leaves some."""
_FEW_STATES = 12
_DRAWS_AT_ONCE = 4_000_000
# In a long model each node's own overhead outweighs the cache, so batches are larger there.
_WORTHWHILE_BATCH = 16_000
_MOST_DRAWS_AT_ONCE = 32_000_000


class SimulatedRuns(NamedTuple):
    """Each run's total, and each node's state in each run."""

    totals: Array
    states: dict[int, Array]


def simulate_runs(
    problem: Problem,
    policy: NumberedPolicy,
    runs: int,
    luck: np.random.Generator | Callable[[int], Array],
    *,
    nodes: Collection[int] | None = None,
    clocks: Container[int] = (),
    rows_by_run: Mapping[int, Callable[[Mapping[int, Array]], Array]] | None = None,
) -> SimulatedRuns:
    """Follow the policy this many times.

    ``luck`` is one stream for all the nodes, or gives each node its own uniform numbers.
    ``nodes`` limits the work to those, which must include their parents. One of the ``clocks``,
    which stand for random stage lengths, never stops a history. It weighs what follows instead.
    A node in ``rows_by_run`` has a table of its own in each run, and gives the row that is met.
    """
    graph = problem.graph
    if nodes is None:
        nodes = [node for node, kind in enumerate(graph.kinds) if kind != ABSENT]
    drawn: dict[int, Array] = {}
    weights: dict[int, Array] = {}
    totals = np.zeros(runs)
    memory = policy.start(runs)
    # Stages share their tables, so one table's running sums serve many nodes.
    samplers: dict[int, _Sampler] = {}

    def weight(node: int) -> Any:
        return math.prod(weights[parent] for parent in graph.parents[node] if parent in weights)

    def uniforms(node: int) -> Array:
        return luck.random(runs) if isinstance(luck, np.random.Generator) else luck(node)

    for node in checked(problem.in_order(nodes, policy.waits_for)):
        if graph.kinds[node] == DECISION:
            drawn[node], memory = policy.act(node, drawn, memory)
            continue
        factor = problem.tables[node]
        if rows_by_run and node in rows_by_run:
            rows = rows_by_run[node](drawn)
            if graph.kinds[node] == VALUE:
                totals += rows[:, 0]
            else:
                drawn[node] = _from_own_rows(rows, uniforms(node))
        elif graph.kinds[node] == VALUE:
            totals += weight(node) * factor.sliced(drawn).array
        elif node in clocks:
            weights[node] = weight(node) * factor.sliced(drawn).array[..., 0]
            drawn[node] = np.zeros(runs, dtype=np.int32)
        else:
            if id(factor.array) not in samplers:
                samplers[id(factor.array)] = _Sampler(factor.array, runs)
            sampler = samplers[id(factor.array)]
            is_unneeded = sampler.is_certain and not isinstance(luck, np.random.Generator)
            shares = totals if is_unneeded else uniforms(node)
            drawn[node] = sampler.draw([drawn[parent] for parent in factor.axes[:-1]], shares)
    return SimulatedRuns(
        totals, {node: drawn[node] for node in sorted(drawn) if node not in weights}
    )


def in_batches(
    simulate: Callable[[int, np.random.Generator], T],
    problem: Problem,
    runs: int,
    seed: int,
    budget: Budget,
) -> Iterator[T]:
    """Yield what ``simulate`` gives for batches of fixed sizes, which add up to ``runs``."""
    width = len(problem.graph.kinds) + max(problem.sizes)
    worthwhile = min(_WORTHWHILE_BATCH, _MOST_DRAWS_AT_ONCE // width)
    largest = max(_DRAWS_AT_ONCE // width, worthwhile, FIRST_BATCH)

    def batches(left: int) -> Iterator[tuple[int, np.random.Generator]]:
        # Each has a stream of its own, so that it does not matter who runs it, or when.
        first = rng = np.random.default_rng(seed)
        size = FIRST_BATCH
        while left > 0:
            yield min(size, left), rng
            [rng] = first.spawn(1)
            left -= size
            size = min(4 * size, largest)

    return in_order(simulate, batches(runs), budget.executor, SLICES_AHEAD)


class _Sampler:
    """Draws from the rows of one table. If each is certain, any numbers will do for the shares."""

    def __init__(self, table: Array, runs: int) -> None:
        self._table = table
        # Summing a table that has more rows than there are runs would be wasted.
        self._is_summed = table.size <= 4 * runs * table.shape[-1]
        self.is_certain = False
        if self._is_summed:
            rows = np.reshape(table, (-1, table.shape[-1]))
            self._sums = rows.cumsum(axis=1)
            self._likeliest = rows.argmax(axis=1).astype(np.int32)
            self.is_certain = bool((np.count_nonzero(rows, axis=1) <= 1).all())

    def draw(self, parents: list[Array], shares: Array) -> Array:
        """Return, for each run, the first state whose running sum in its row passes that share."""
        if not self._is_summed:
            return _by_bisection(
                self._table[tuple(parents)].cumsum(axis=1), np.arange(len(shares)), shares
            )
        rows = np.zeros(len(shares), dtype=np.intp)
        for states, size in zip(parents, self._table.shape, strict=False):
            rows *= size
            rows += states
        if self.is_certain:
            return np.asarray(self._likeliest.take(rows))
        if self._sums.shape[1] > _FEW_STATES:
            return _by_bisection(self._sums, rows, shares)
        targets = shares * self._sums[:, -1].take(rows)
        states = np.zeros(len(shares), dtype=np.int32)
        for sums in self._sums.T[:-1]:
            states += targets >= sums.take(rows)
        return states


def _from_own_rows(rows: Array, shares: Array) -> Array:
    """Return, for each run, the first state whose running sum in its own row passes that share."""
    sums = list(accumulate(rows.T))
    targets = shares * sums[-1]
    states = np.zeros(len(shares), dtype=np.int32)
    for each in sums[:-1]:
        states += targets >= each
    return states


def _by_bisection(sums: Array, rows: Array, shares: Array) -> Array:
    targets = shares * sums[rows, -1]
    low = np.zeros(len(shares), dtype=np.int32)
    high = np.full(len(shares), sums.shape[-1] - 1, dtype=np.int32)
    for _ in range(sums.shape[-1].bit_length()):
        middle = (low + high) // 2
        is_past = targets >= sums[rows, middle]
        low = np.where(is_past, np.minimum(middle + 1, high), low)
        high = np.where(is_past, high, middle)
    return low
