"""The order in which to sum out the axes of a product of tables.

Summing out an axis builds a table over it and its neighbours, and makes those neighbours of each
other. Always taking the smallest such table is nearly linear in the number of axes, and is enough
for most plans. Only when running the plan would cost far more than searching do we also try the
fewest-new-neighbours rule, with seeded noise.

Any order gives the same result, and only the cost depends on it (Kjærulff 1990).
"""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Collection, Iterable

from decisionnet.budget import check
from decisionnet.tensor.factor import Axes, Sizes, size_of

Neighbours = dict[int, set[int]]
Elimination = list[tuple[int, set[int]]]

# One more search costs about as much time as this many arithmetic operations for each axis.
_SEARCH_COST_PER_AXIS = 60_000
_MOST_SEARCHES = 24
# No order rescues a plan this far beyond any machine.
_HOPELESS = 10**24
# The first two searches gain nearly all that there is to gain.
_OUT_OF_REACH = 10**13


def eliminate(scopes: Iterable[Axes], keep: Collection[int], sizes: Sizes) -> Elimination:
    """Order the axes that are not kept. Each comes with its neighbours when its turn arrives."""
    neighbours: Neighbours = {}
    for scope in scopes:
        for axis in scope:
            if axis not in keep:
                neighbours.setdefault(axis, set()).update(scope)
    for axis, others in neighbours.items():
        others.discard(axis)

    best = _smallest_first(_copy(neighbours), sizes)
    cost = _cost(best, sizes)
    for attempt in range(_MOST_SEARCHES):
        worth_searching = _SEARCH_COST_PER_AXIS * len(best) * (attempt + 1) ** 2
        if len(best) < 3 or not worth_searching < cost < (
            _OUT_OF_REACH if attempt > 1 else _HOPELESS
        ):
            break
        check()
        other = _fewest_fills_first(_copy(neighbours), sizes, attempt)
        if (other_cost := _cost(other, sizes)) < cost:
            best = other
            cost = other_cost
    return best


def _copy(neighbours: Neighbours) -> Neighbours:
    return {axis: set(others) for axis, others in neighbours.items()}


def _cost(elimination: Elimination, sizes: Sizes) -> int:
    return sum(sizes[axis] * size_of(others, sizes) for axis, others in elimination)


def _smallest_first(neighbours: Neighbours, sizes: Sizes) -> Elimination:
    # Sizes are updated in place, so that an axis with thousands of neighbours stays cheap.
    weight = {axis: size_of(others, sizes) for axis, others in neighbours.items()}
    heap = [(entries, axis) for axis, entries in weight.items()]
    heapq.heapify(heap)
    order: Elimination = []
    while neighbours:
        entries, axis = heapq.heappop(heap)
        if axis not in neighbours or entries != weight[axis]:
            continue
        check()
        clique = neighbours.pop(axis)
        order.append((axis, clique))
        for other in clique:
            if (around := neighbours.get(other)) is not None:
                around.discard(axis)
                added = clique - around
                added.discard(other)
                around |= added
                weight[other] = weight[other] // sizes[axis] * size_of(added, sizes)
                heapq.heappush(heap, (weight[other], other))
    return order


def _fewest_fills_first(neighbours: Neighbours, sizes: Sizes, seed: int) -> Elimination:
    noise = random.Random(seed)
    # Kept axes count as neighbours of each other, since they meet in the result anyway.
    present = set(neighbours).union(*neighbours.values())
    weight_of = {
        axis: sizes[axis] * (1 if axis in neighbours else 2) for axis in present
    }.__getitem__

    def score(axis: int) -> tuple[float, float]:
        around = neighbours[axis]
        if len(around) > 64:
            return math.inf, len(around)
        fills = 0
        for other in around:
            if other in neighbours:
                missing = around - neighbours[other]
                missing.discard(other)
                fills += sizes[other] * sum(map(weight_of, missing))
        return fills * (1 + noise.random() * bool(seed)), size_of(around, sizes)

    scores = {axis: score(axis) for axis in neighbours}
    heap = [(value, axis) for axis, value in scores.items()]
    heapq.heapify(heap)
    order: Elimination = []
    while neighbours:
        value, axis = heapq.heappop(heap)
        if axis not in neighbours or value != scores[axis]:
            continue
        check()
        clique = neighbours.pop(axis)
        order.append((axis, clique))
        touched = [other for other in clique if other in neighbours]
        for other in touched:
            neighbours[other] |= clique
            neighbours[other] -= {axis, other}
        for other in touched:
            scores[other] = score(other)
            heapq.heappush(heap, (scores[other], other))
    return order
