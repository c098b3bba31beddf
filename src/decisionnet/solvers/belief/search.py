"""The anytime search: true bounds, narrowed where the gap is (Smith and Simmons 2004).

In each round a batch of trials goes down from the start. Each takes the option with the best upper
bound, and draws a signal in proportion to its chance times its excess gap. The beliefs that they
meet are stored. Then both bounds are brought up to date at all the stored beliefs at once.
"""

from __future__ import annotations

import time
from collections import defaultdict

import numpy as np

from decisionnet.limits import Budget
from decisionnet.solvers.belief.informed import informed_values, told_late
from decisionnet.solvers.belief.plans import Pool, best_of
from decisionnet.solvers.belief.process import Process
from decisionnet.solvers.belief.sawtooth import Sawtooth, share_of
from decisionnet.solvers.optimum import Progress
from decisionnet.tensor import Array

_AIM = 0.3
_MOST_TRIALS = 2000
_MOST_IDLE_ROUNDS = 10
_MOST_QUICK_PASSES = 3


class Search:
    """``lower`` and ``upper`` are true bounds at every moment, and ``pool`` earns the first.

    With ``everywhere`` it also narrows the bounds at each cell's corners and centre.
    """

    def __init__(self, process: Process, budget: Budget, everywhere: bool = False) -> None:
        self.process, self.budget, self.rng = process, budget, np.random.default_rng(0)
        # Even with no time at all, the first bounds get a moment.
        brief = Budget(budget.max_memory, max(budget.seconds_left / 6, 0.05))
        self.pool = Pool(process)
        self.pool.start_blind(brief.within(brief.seconds_left / 2))
        self.above = Sawtooth(process, informed_values(process, [told_late], brief, 1e-6))
        self.upper, self._trials, self._depth = self.above.value, 8, 8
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
                points, vectors = (
                    self.above.points[index][place],
                    self.pool.plans[index][place].vectors,
                )
                spreads.append(
                    (points.upper[rows] - best_of(points.beliefs[rows], vectors)[1]).max()
                )
        return max(spreads)

    @property
    def lower(self) -> float:
        return self.pool.value

    def run(self, gap: float, progress: Progress | None = None) -> None:
        """Until the bounds are within ``gap`` of the value, the time is up, or Ctrl-C."""
        started, idle, upkeep = time.monotonic(), 0, 0.0
        try:
            # A round is begun only if there is time to bring the bounds up to date afterwards.
            while (
                self._spread() > self._goal(gap)
                and self.budget.seconds_left > upkeep
                and idle <= _MOST_IDLE_ROUNDS
            ):
                if progress:
                    progress(self.lower, self.upper)
                spread, goal, before = self._spread(), self._goal(gap), self._stored()
                share = min(
                    max((time.monotonic() - started) / 6, 0.05), self.budget.seconds_left / 4
                )
                if self._has_room():
                    self._run_trials(max(_AIM * spread, goal / 2), share)
                explored, tolerance = time.monotonic(), max(spread / 100, goal / 20)
                beliefs = [[points.beliefs for points in cells] for cells in self.above.points]
                self._raise_lower(beliefs, tolerance, share)
                self.above.settle(tolerance, self.budget.within(share))
                self.upper, upkeep = min(self.upper, self.above.value), time.monotonic() - explored
                idle = (idle + 1) * (self._stored() == before and self._spread() >= spread)
        except KeyboardInterrupt:
            self.budget.stop()

    def _raise_lower(self, beliefs: list[list[Array]], tolerance: float, seconds: float) -> None:
        """Where valuing the new plans in full is slow, quick passes first spread them."""
        quick = self.budget.within(seconds / 3)
        for _ in range(_MOST_QUICK_PASSES if self._valuing_is_slow else 0):
            if quick.seconds_left:
                self.pool.improve(beliefs, tolerance, self.budget.within(0))
        self.pool.improve(beliefs, tolerance, full := self.budget.within(seconds))
        self._valuing_is_slow = self.process.cycle is not None and not full.seconds_left

    def _run_trials(self, aim: float, seconds: float) -> None:
        """The next batch is made larger or smaller, to fill the time that it is given."""
        brief, trials, depth = self.budget.within(seconds), self._trials, self._depth
        deepest = self._explore(trials, depth, aim, brief)
        if not brief.seconds_left:
            self._trials = max(trials // 2, 2)
        elif brief.seconds_left > seconds / 2:
            if deepest < depth or trials < depth or self.process.cycle is None:
                self._trials = min(2 * trials, _MOST_TRIALS)
            if deepest == depth:
                self._depth += depth // 2

    def _goal(self, gap: float) -> float:
        return (
            gap * max(min(abs(self.lower), abs(self.upper)), 1e-6 * self.process.scale)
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
        """Returns how deep the trials went. With an end, they may go all the way."""
        index, level, walkers = 0, 0, {0: np.zeros(trials, dtype=int)}
        endless = self.process.cycle is not None
        while (
            (walkers or (level == index and index in self._roots))
            and (not endless or (level < depth and budget.seconds_left))
            and self.budget.seconds_left
        ):
            layer = self.process.layers[index]
            aim /= layer.discount * (self.process.modulus if self.process.net.duration else 1)
            onward: dict[int, list[Array]] = defaultdict(list)
            for place, rows in self._roots.get(index, {}).items() if level == index else ():
                walkers[place] = np.concatenate([walkers.get(place, rows[:0]), rows])
            for place, rows in walkers.items():
                for target, numbers in self._step(index, place, rows, aim):
                    onward[target].append(numbers)
            walkers = {target: np.concatenate(parts) for target, parts in onward.items()}
            index, level = layer.following or 0, level + 1
        return level

    def _step(self, index: int, place: int, walkers: Array, aim: float) -> list[tuple[int, Array]]:
        above, layer = self.above, self.process.layers[index]
        points, cell, following = (
            above.points[index][place],
            layer.cells[place],
            layer.following or 0,
        )
        if not cell.fans:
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
        for fan in cell.fans:
            if len(some := np.flatnonzero(options == fan.option)):
                scaled = fan.onward(points.beliefs[rows[some]])
                lower = best_of(
                    scaled.reshape(-1, scaled.shape[2]),
                    self.pool.candidates(following, fan.target)[1],
                )[1]
                chances = scaled.sum(axis=2)
                gaps = edges[some, fan.edges] - lower.reshape(chances.shape) - aim * chances
                excess[some, fan.edges] = np.maximum(gaps, 0) * (chances > 1e-200)
        cumulative = excess.cumsum(axis=1)[walkers]
        drawn = (self.rng.random((len(walkers), 1)) * cumulative[:, -1:] >= cumulative).sum(axis=1)
        moved = []
        for fan in cell.fans:
            if len(some := np.flatnonzero((drawn >= fan.edges.start) & (drawn < fan.edges.stop))):
                local, edge = walkers[some], drawn[some]
                scaled = fan.onward(points.beliefs[rows[local]])[
                    np.arange(len(some)), edge - fan.edges.start
                ]
                chances = scaled.sum(axis=1)
                numbers = above.add(
                    following, fan.target, scaled / chances[:, None], edges[local, edge] / chances
                )
                points.nearest[rows[local], edge] = numbers
                points.share[rows[local], edge] = share_of(
                    above.points[following][fan.target].beliefs[numbers], scaled
                )
                moved.append((fan.target, numbers))
        return moved
