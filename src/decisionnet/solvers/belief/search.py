"""The anytime search: true bounds, narrowed where the gap is (Smith and Simmons 2004).

In each round a batch of trials goes down from the start. Each takes the option with the best upper
bound, and draws a signal in proportion to its chance times its excess gap. The beliefs that they
meet are stored. Then both bounds are brought up to date at all the stored beliefs at once.

Both bounds hold whenever the search is stopped, and they meet in the limit. A round's cost grows
with the beliefs and plans that are stored.
"""

from __future__ import annotations

import time
from collections import defaultdict
from functools import partial

import numpy as np

from decisionnet.budget import Budget, Stop, checked
from decisionnet.core.optimum import Progress
from decisionnet.solvers.belief.alpha_vectors import PlanSet, best_of
from decisionnet.solvers.belief.informed import informed_values, told_late
from decisionnet.solvers.belief.pomdp import Pomdp
from decisionnet.solvers.belief.sawtooth import Sawtooth, share_of
from decisionnet.tensor import Array

_AIM = 0.3
_MOST_TRIALS = 2000
_MOST_IDLE_ROUNDS = 10
_MOST_QUICK_PASSES = 3


class BeliefSearch:
    """``lower`` and ``upper`` are true bounds at every moment, and ``plan_set`` earns the first.

    With ``everywhere`` it also narrows the bounds at each cell's corners and centre.
    """

    def __init__(self, pomdp: Pomdp, budget: Budget, everywhere: bool = False) -> None:
        self.pomdp = pomdp
        self.budget = budget
        self.rng = np.random.default_rng(0)
        brief = budget.share(1 / 6)
        self.plan_set = PlanSet(pomdp)
        self.plan_set.start_blind(brief.share(1 / 2))
        self.above = Sawtooth(pomdp, informed_values(pomdp, [told_late], brief, 1e-6))
        self.upper = self.above.value
        self._trials = 8
        self._depth = 8
        self._valuing_is_slow = False
        self._roots: dict[int, dict[int, Array]] = {}
        for index, cells in enumerate(self.above.points if everywhere else ()):
            for place, points in enumerate(cells):
                size = points.beliefs.shape[1]
                roots = np.concatenate([points.beliefs, np.full((1, size), 1 / size)])
                self._roots.setdefault(index, {})[place] = self.above.add(index, place, roots)

    def _spread(self) -> float:
        spreads = [self.upper - self.lower]
        for index, cells in self._roots.items():
            for place, rows in cells.items():
                points = self.above.points[index][place]
                vectors = self.plan_set.by_layer[index][place].vectors
                spreads.append(
                    (points.upper[rows] - best_of(points.beliefs[rows], vectors)[1]).max()
                )
        return max(spreads)

    @property
    def lower(self) -> float:
        return self.plan_set.value

    def run(self, gap: float, progress: Progress | None = None) -> Stop:
        """Narrow the bounds to within ``gap`` of the value if that can be, and say why it ended."""
        started = time.monotonic()
        idle = 0
        upkeep: float | None = 0.0
        while self._spread() > self._goal(gap):
            if progress:
                progress(self.lower, self.upper)
            # A round is begun only if there is time to bring the bounds up to date afterwards.
            if upkeep is None or self.budget.seconds_left <= upkeep:
                return Stop.TIME_LIMIT
            if idle > _MOST_IDLE_ROUNDS:
                return Stop.PRECISION if self._has_room() else Stop.MAX_MEMORY
            spread = self._spread()
            stored = self._stored()
            seconds = min(max((time.monotonic() - started) / 6, 0.05), self.budget.seconds_left / 4)
            round_ = partial(self._round, spread, self._goal(gap), seconds)
            upkeep = self.budget.attempt(round_, overtime=True)
            idle = idle + 1 if self._stored() == stored and self._spread() >= spread else 0
        return Stop.GAP

    def _round(self, spread: float, goal: float, seconds: float) -> float:
        """Explore, then update both bounds. Return how long the update took."""
        if self._has_room():
            self._run_trials(max(_AIM * spread, goal / 2), seconds)
        explored = time.monotonic()
        tolerance = max(spread / 100, goal / 20)
        beliefs = [[points.beliefs for points in cells] for cells in self.above.points]
        self._raise_lower(beliefs, tolerance, seconds)
        self.above.settle(tolerance, self.budget.share(seconds=seconds))
        self.upper = min(self.upper, self.above.value)
        return time.monotonic() - explored

    def _raise_lower(self, beliefs: list[list[Array]], tolerance: float, seconds: float) -> None:
        """Where valuing the new plans in full is slow, quick passes first spread them."""
        quick = self.budget.share(seconds=seconds / 3)
        for _ in range(_MOST_QUICK_PASSES if self._valuing_is_slow else 0):
            if not quick.should_stop():
                self.plan_set.improve(beliefs, tolerance, self.budget.share(0))
        self.plan_set.improve(beliefs, tolerance, full := self.budget.share(seconds=seconds))
        self._valuing_is_slow = self.pomdp.cycle is not None and full.should_stop()

    def _run_trials(self, aim: float, seconds: float) -> None:
        """Run a batch of trials, and size the next one to fill the time that it is given."""
        brief = self.budget.share(seconds=seconds)
        trials = self._trials
        depth = self._depth
        deepest = self._explore(trials, depth, aim, brief)
        if brief.should_stop():
            self._trials = max(trials // 2, 2)
        elif brief.seconds_left > seconds / 2:
            if deepest < depth or trials < depth or self.pomdp.cycle is None:
                self._trials = min(2 * trials, _MOST_TRIALS)
            if deepest == depth:
                self._depth += depth // 2

    def _goal(self, gap: float) -> float:
        return (
            gap * max(min(abs(self.lower), abs(self.upper)), 1e-6 * self.pomdp.scale)
            if gap
            else 0.0
        )

    def _stored(self) -> int:
        return sum(
            points.beliefs.size + points.share.size
            for cells in self.above.points
            for points in cells
        )

    def _has_room(self) -> bool:
        return self.budget.fits(12 * self._stored())

    def _explore(self, trials: int, depth: int, aim: float, budget: Budget) -> int:
        """Send trials down from the start, and return how deep they went.

        With an end, they may go all the way.
        """
        index = 0
        level = 0
        walkers = {0: np.zeros(trials, dtype=int)}
        endless = self.pomdp.cycle is not None
        while (
            (walkers or (level == index and index in self._roots))
            and (not endless or (level < depth and not budget.should_stop()))
            and not self.budget.should_stop()
        ):
            layer = self.pomdp.layers[index]
            aim /= layer.discount * (
                self.pomdp.modulus if self.pomdp.problem.has_random_lengths else 1
            )
            onward: dict[int, list[Array]] = defaultdict(list)
            for place, rows in self._roots.get(index, {}).items() if level == index else ():
                walkers[place] = np.concatenate([walkers.get(place, rows[:0]), rows])
            for place, rows in checked(walkers.items()):
                for target, numbers in self._step(index, place, rows, aim):
                    onward[target].append(numbers)
            walkers = {target: np.concatenate(parts) for target, parts in onward.items()}
            index = layer.following or 0
            level = level + 1
        return level

    def _step(self, index: int, place: int, walkers: Array, aim: float) -> list[tuple[int, Array]]:
        above = self.above
        layer = self.pomdp.layers[index]
        points = above.points[index][place]
        cell = layer.cells[place]
        following = layer.following or 0
        if not cell.transitions:
            return []
        rows, walkers = np.unique(walkers, return_inverse=True)
        # Only the leading option is refreshed, until one is still ahead afterwards.
        fresh = np.zeros((len(rows), len(cell.allowed)), dtype=bool)
        while True:
            worth, edges = above.bounds(index, place, rows)
            options = worth.argmax(axis=1)
            if not len(stale := np.flatnonzero(~fresh[np.arange(len(rows)), options])):
                break
            above.refresh(index, place, rows[stale], options[stale])
            fresh[stale, options[stale]] = True
        points.upper[rows] = np.minimum(points.upper[rows], worth.max(axis=1))

        excess = np.zeros(edges.shape)
        for transition in cell.transitions:
            if len(some := np.flatnonzero(options == transition.option)):
                scaled = transition.onward(points.beliefs[rows[some]])
                lower = best_of(
                    scaled.reshape(-1, scaled.shape[2]),
                    self.plan_set.candidates(following, transition.target)[1],
                )[1]
                chances = scaled.sum(axis=2)
                gaps = edges[some, transition.edges] - lower.reshape(chances.shape) - aim * chances
                excess[some, transition.edges] = np.maximum(gaps, 0) * (chances > 1e-200)
        cumulative = excess.cumsum(axis=1)[walkers]
        drawn = (self.rng.random((len(walkers), 1)) * cumulative[:, -1:] >= cumulative).sum(axis=1)
        moved = []
        for transition in cell.transitions:
            if len(
                some := np.flatnonzero(
                    (drawn >= transition.edges.start) & (drawn < transition.edges.stop)
                )
            ):
                local = walkers[some]
                edge = drawn[some]
                scaled = transition.onward(points.beliefs[rows[local]])[
                    np.arange(len(some)), edge - transition.edges.start
                ]
                chances = scaled.sum(axis=1)
                numbers = above.add(
                    following,
                    transition.target,
                    scaled / chances[:, None],
                    edges[local, edge] / chances,
                )
                points.nearest[rows[local], edge] = numbers
                points.share[rows[local], edge] = share_of(
                    above.points[following][transition.target].beliefs[numbers], scaled
                )
                moved.append((transition.target, numbers))
        return moved
