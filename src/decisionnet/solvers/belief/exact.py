"""The exact optimum of a model with an end, from both directions.

Forwards, every reachable belief is listed, with equal ones merged. Backwards, each layer's
whole value function is built as value vectors, by incremental pruning (Cassandra, Littman and Zhang
1997). Each grows exponentially on some models and not on others. So whichever has cost less so far
takes the next step, until they meet.

The result is the optimum, less at most what pruning reports that it may have lost.
"""

from __future__ import annotations

import math
import time
from functools import cache
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, check, checked
from decisionnet.core.optimum import Method
from decisionnet.errors import LimitError, short_of_time
from decisionnet.solvers.belief.alpha_vectors import AlphaVectors, PlanSet
from decisionnet.solvers.belief.cells import belief_keys
from decisionnet.solvers.belief.pomdp import Pomdp
from decisionnet.solvers.belief.pruning import FINE, Pruner
from decisionnet.tensor import Array

_JOB = "Solving exactly over beliefs"
# About how long it takes to list one entry of a belief, and later to back it up.
_SECONDS_PER_ENTRY = 1e-7
_SECONDS_BEFORE_JUDGING = 0.5
# Work is counted and not timed, so a model takes the same way unless a step runs out of time.
_SECONDS_PER_OPERATION = 1e-4
_CHUNK_ENTRIES = 2**22


class Exact(NamedTuple):
    """With the most that pruning can have lost: at the start, and at any belief of any layer."""

    plan_set: PlanSet
    method: Method
    lost: float
    lost_anywhere: float


def solve_exactly(
    pomdp: Pomdp, budget: Budget, method: Method | None = None, tolerance: float = FINE
) -> Exact:
    """Return the optimum, or raise ``LimitError`` if no allowed direction gets there."""
    meeting = _Meeting(
        pomdp,
        budget,
        [method] if method else [Method.REACHABLE_BELIEFS, Method.INCREMENTAL_PRUNING],
        tolerance,
    )
    while meeting.to_go:
        check()
        if not meeting.ways or (not method and meeting.is_hopeless()):
            raise LimitError(f"{_JOB} is out of reach within the limits.")
        meeting.step()
    plan_set = meeting.plan_set
    solved = meeting.solved
    lost = meeting.lost
    for index in reversed(range(solved)):
        plan_set.by_layer[index] = [
            _at_beliefs(plan_set, index, place, points, budget)
            for place, points in enumerate(meeting.reached[index])
        ]
        lost *= pomdp.layers[index].discount
    return Exact(
        plan_set,
        Method.REACHABLE_BELIEFS
        if 2 * solved > len(pomdp.layers) + 1
        else Method.INCREMENTAL_PRUNING,
        lost,
        meeting.most_lost,
    )


class _Meeting:
    """The first layers have their beliefs ``reached``. From ``solved`` on they have every plan."""

    def __init__(self, pomdp: Pomdp, budget: Budget, ways: list[Method], tolerance: float) -> None:
        self.pomdp = pomdp
        self.budget = budget
        self.ways = ways
        self.plan_set = PlanSet(pomdp)
        self.reached: list[list[Array]] = [[np.ones((1, 1))]]
        self.solved = len(pomdp.layers)
        self.lost = 0.0
        self.most_lost = 0.0
        self._pruner = cache(lambda size: Pruner(size, tolerance))
        self._spent = {Method.REACHABLE_BELIEFS: 0.0, Method.INCREMENTAL_PRUNING: 0.0}
        self._layers_in_reach = {
            Method.REACHABLE_BELIEFS: math.inf,
            Method.INCREMENTAL_PRUNING: math.inf,
        }
        self._judged_from = time.monotonic() + _SECONDS_BEFORE_JUDGING
        self._held = self._last_entries = 0

    @property
    def to_go(self) -> int:
        return self.solved - len(self.reached)

    def is_hopeless(self) -> bool:
        in_reach = sum(self._layers_in_reach[way] for way in self.ways)
        return time.monotonic() > self._judged_from and in_reach < self.to_go

    def step(self) -> None:
        cells = self.pomdp.layers[len(self.reached) - 1].cells
        entries = sum(
            len(points) * transition.matrix.shape[1]
            for points, cell in zip(self.reached[-1], cells, strict=True)
            for transition in cell.transitions
        )
        seconds = entries * _SECONDS_PER_ENTRY
        started = time.monotonic()
        forwards = self._spent[Method.REACHABLE_BELIEFS] + seconds
        if Method.REACHABLE_BELIEFS in self.ways and not (
            self.budget.fits(self._held + 4 * entries) and seconds < self.budget.seconds_left
        ):
            self.ways.remove(Method.REACHABLE_BELIEFS)
        elif self.ways == [Method.INCREMENTAL_PRUNING] or (
            Method.INCREMENTAL_PRUNING in self.ways
            and self._spent[Method.INCREMENTAL_PRUNING] < forwards
        ):
            # A step that runs long is put off, in case the other direction gets there first.
            self._back(
                self.budget.share(seconds=max(4 * forwards, 0.5) if self.ways[1:] else math.inf)
            )
            took = time.monotonic() - started
            self._layers_in_reach[Method.INCREMENTAL_PRUNING] = self.budget.seconds_left / max(
                took, 1e-6
            )
        else:
            self.reached.append(_next_beliefs(self.pomdp, len(self.reached) - 1, self.reached[-1]))
            self._held += sum(points.size for points in self.reached[-1])
            self._spent[Method.REACHABLE_BELIEFS] += seconds + _SECONDS_PER_OPERATION * len(cells)
            growth = entries / (self._last_entries or math.inf)
            self._last_entries = entries
            affordable = max(self.budget.seconds_left / (seconds or 1), 1)
            self._layers_in_reach[Method.REACHABLE_BELIEFS] = (
                math.log(affordable, growth) if growth > 1 else math.inf
            )

    def _back(self, budget: Budget) -> None:
        index = self.solved - 1
        plans = []
        losses = [0.0]
        allowed = budget.seconds_left
        try:
            for place, cell in enumerate(self.pomdp.layers[index].cells):
                pruner = self._pruner(len(cell.states))
                pruner.lost = 0.0
                pruner.operations = 0
                try:
                    plans.append(_every_plan(self.plan_set, index, place, pruner, budget))
                finally:
                    self._spent[Method.INCREMENTAL_PRUNING] += (
                        _SECONDS_PER_OPERATION * pruner.operations
                    )
                losses.append(pruner.lost)
        except LimitError:
            self._spent[Method.INCREMENTAL_PRUNING] += allowed
            if not budget.should_stop() or self.budget.should_stop():
                self.ways.remove(Method.INCREMENTAL_PRUNING)
            return
        self.plan_set.by_layer[index] = plans
        self.solved = index
        self.lost = self.lost * self.pomdp.layers[index].discount + max(losses)
        self.most_lost = max(self.most_lost, self.lost)


def _next_beliefs(pomdp: Pomdp, index: int, reached: list[Array]) -> list[Array]:
    found = [[np.zeros((0, len(cell.states)))] for cell in pomdp.layers[index + 1].cells]
    for beliefs, cell in zip(reached, pomdp.layers[index].cells, strict=True):
        for transition in checked(cell.transitions):
            scaled = transition.onward(beliefs).reshape(-1, transition.width)
            chances = scaled.sum(axis=1, keepdims=True)
            found[transition.target].append(
                (scaled / np.where(chances > 0, chances, 1))[chances[:, 0] > 0]
            )
    beliefs_by_cell = [np.concatenate(parts) for parts in found]
    return [each[np.unique(belief_keys(each), return_index=True)[1]] for each in beliefs_by_cell]


def _at_beliefs(
    plan_set: PlanSet, index: int, place: int, beliefs: Array, budget: Budget
) -> AlphaVectors:
    cell = plan_set.layers[index].cells[place]
    # A cell that cannot be reached still needs some plan, for others to name.
    beliefs = beliefs if len(beliefs) else np.ones((1, len(cell.states)))
    step = max(
        _CHUNK_ENTRIES
        // max([transition.matrix.shape[1] for transition in cell.transitions], default=1),
        1,
    )
    parts = []
    for start in range(0, len(beliefs), step):
        if budget.should_stop():
            raise short_of_time(f"{_JOB} ran out of time.")
        parts.append(plan_set.backed_up(index, place, beliefs[start : start + step])[0])
    plans = parts[0].plus(*parts[1:])
    return plans.taking(np.unique(belief_keys(plans.vectors), return_index=True)[1])


def _every_plan(
    plan_set: PlanSet, index: int, place: int, pruner: Pruner, budget: Budget
) -> AlphaVectors:
    layer = plan_set.layers[index]
    cell = layer.cells[place]
    size = len(cell.states)
    by_option = []
    for option in np.flatnonzero(cell.allowed):
        vectors = layer.rewards[place][[option]]
        links = np.zeros((1, cell.edge_count), dtype=np.int32)
        for transition in (
            transition for transition in cell.transitions if transition.option == option
        ):
            onward = plan_set.by_layer[layer.following or 0][transition.target].vectors
            for k in range(len(transition.signals)):
                projected = layer.discount * onward @ transition.on_signal(k).T
                useful = pruner.useful(projected, budget)
                budget.require(4 * len(vectors) * len(useful) * size, _JOB)
                sums = (vectors[:, None] + projected[useful]).reshape(-1, size)
                simple = len(vectors) == 1 or len(useful) == 1
                kept = np.arange(len(sums)) if simple else pruner.useful(sums, budget)
                vectors = sums[kept]
                links = links[kept // len(useful)]
                links[:, transition.edges.start + k] = useful[kept % len(useful)]
        by_option.append(AlphaVectors(vectors, np.full(len(vectors), option), links))
    plans = by_option[0].plus(*by_option[1:])
    return plans.taking(pruner.useful(plans.vectors, budget))
