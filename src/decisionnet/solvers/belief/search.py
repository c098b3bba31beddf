"""The anytime search: true bounds, narrowed by whichever kind of work is gaining most.

It starts from the obvious policies and the cheap upper bounds. Then several kinds of trial take
turns, each with a share of the time that follows what it has lately gained for each second. No kind
is ever dropped, so the bounds meet in the limit. Both hold whenever the search is stopped.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.optimum import Progress
from decisionnet.solvers.belief.alpha_vectors import best_of
from decisionnet.solvers.belief.informed import Informed, told_late
from decisionnet.solvers.belief.pomdp import Pomdp
from decisionnet.solvers.belief.pool import Pool
from decisionnet.solvers.belief.routines import obvious_plans
from decisionnet.solvers.belief.sawtooth import Sawtooth
from decisionnet.solvers.belief.trials import Climbers, Guide, Path, climb, wander, without_repeats
from decisionnet.solvers.belief.turns import Turns, Work
from decisionnet.stopping import Stop
from decisionnet.tensor import Array

_AIM = 0.3
_MOST_IDLE_TURNS = 40
_ROUNDING = 1e-9
_MOST_STAGES_WALKED = 500
_MOST_STAGES_TRACED = 100
_LONGEST_SHORT_WALK = 8
_WITNESSES_FOR_A_WALKER = 32


class BeliefSearch:
    """``lower`` and ``upper`` are true bounds at every moment, and ``below`` earns the first.

    With ``everywhere`` it also narrows the bounds at each cell's corners and centre.
    """

    def __init__(self, pomdp: Pomdp, budget: Budget, *, everywhere: bool = False) -> None:
        self.pomdp = pomdp
        self.budget = budget
        self._rng = np.random.default_rng(0)
        self._informed = Informed(pomdp).tables(
            [told_late], budget.share(1 / 3), 1e-6, late_share=1 / 4
        )
        self.above = Sawtooth(pomdp, self._informed)
        self.below = Pool(obvious_plans(pomdp, budget.share(1 / 30)))
        self._roots: dict[int, dict[int, Array]] = {0: {0: np.zeros(1, dtype=int)}}
        for index, cells in enumerate(self.above.points if everywhere else ()):
            for place, points in enumerate(cells):
                size = points.beliefs.rows.shape[1]
                roots = np.concatenate([points.beliefs.rows, np.full((1, size), 1 / size)])
                self._roots.setdefault(index, {})[place] = points.add(roots)
        self._gap = self._widest_gap()
        self._goal = 0.0

    @property
    def lower(self) -> float:
        return self.below.value

    @property
    def upper(self) -> float:
        return self.above.value

    def _widest_gap(self) -> float:
        gaps = []
        for index, cells in self._roots.items():
            for place, rows in cells.items():
                points = self.above.points[index][place]
                vectors = self.below.leading.by_layer[index][place].vectors
                lower = best_of(points.beliefs.rows[rows], vectors)[1]
                gaps.append((points.upper[rows] - lower).max())
        return float(max(gaps))

    def _narrowing(self) -> float:
        """Return how much the gap has narrowed since this was last asked."""
        before = self._gap
        self._gap = self._widest_gap()
        return max(before - self._gap, 0.0)

    @property
    def _tolerance(self) -> float:
        return max(self._gap / 1000, self._goal / 20)

    def run(self, gap: float, progress: Progress | None = None) -> Stop:
        """Narrow the bounds to within ``gap`` of the value if that can be, and say why it ended."""
        kinds: list[Work] = [
            partial(self._follow, self._as_if_seen),
            partial(self._follow, self._by_the_plans),
            self._climb_from_the_roots,
            self._climb_where_loose,
            self._iterate,
        ]
        turns = Turns(kinds, self._narrowing, self.budget)
        idle = 0
        while True:
            size = max(min(abs(self.lower), abs(self.upper)), 1e-6 * self.pomdp.scale)
            self._goal = gap * size if gap else 0.0
            if self._gap <= self._goal:
                return Stop.GAP
            if progress:
                progress(self.lower, self.upper)
            if self.budget.should_stop():
                return Stop.TIME_LIMIT
            if not self.budget.fits(self.above.entries + self.below.entries):
                return Stop.MAX_MEMORY
            if idle > _MOST_IDLE_TURNS:
                return Stop.PRECISION
            has_gained = turns.take() > 0
            is_rounding = self._gap < _ROUNDING * max(size, self.pomdp.scale)
            idle = idle + 1 if is_rounding and not has_gained else 0

    def _as_if_seen(self, index: int, place: int, beliefs: Array, states: Array) -> Array:
        return self._informed[index][place][:, states].argmax(axis=0)  # type: ignore[no-any-return]

    def _by_the_plans(self, index: int, place: int, beliefs: Array, states: Array) -> Array:
        plans = self.below.leading.by_layer[index][place]
        return plans.options[best_of(beliefs, plans.vectors)[0]]

    def _steps_in(self, lifetimes: float, most_stages: int) -> int:
        """Return the steps to the end, or in this many of the discount's mean lifetimes."""
        pomdp = self.pomdp
        if pomdp.cycle is None:
            return len(pomdp.layers)
        stages = min(math.ceil(lifetimes / (1 - pomdp.modulus)), most_stages)
        return len(pomdp.layers) + stages * len(pomdp.repeating())

    def _length_of_a_walk(self) -> int:
        return self._steps_in(self._rng.uniform(1, 2.5), _MOST_STAGES_WALKED)

    def _follow(self, guide: Guide, walkers: int, budget: Budget) -> None:
        steps = self._length_of_a_walk()
        path = wander(self.pomdp, guide, walkers, steps, self._rng, self.budget.share(1 / 4))
        self._back_up(without_repeats(path))

    def _back_up(self, path: Path) -> None:
        tolerance = self._tolerance * (1 - self.pomdp.modulus) / 10
        for index, place, beliefs in reversed(path):
            if not self.budget.should_stop():
                self.below.back_up(index, place, beliefs, tolerance)
        if not self.budget.should_stop():
            self.below.prune()

    def _iterate(self, walkers: int, budget: Budget) -> None:
        most = _WITNESSES_FOR_A_WALKER * walkers
        self.below.iterate(most, self._tolerance, budget)

    def _climb_from_the_roots(self, walkers: int, budget: Budget) -> None:
        aim = max(_AIM * self._gap, self._goal / 2)
        steps = self._length_of_a_walk()
        starts = {
            index: {
                place: Climbers.at(rows.repeat(1 if index else walkers), aim, steps)
                for place, rows in cells.items()
            }
            for index, cells in self._roots.items()
        }
        allowed = budget if self.pomdp.cycle is not None else self.budget.share(1 / 3)
        path = climb(self.above, self.below.leading, starts, self._rng, allowed)
        self._settle(budget)
        self._back_up(path)

    def _settle(self, budget: Budget) -> None:
        self.above.settle(
            self._tolerance, self.budget.share(seconds=budget.seconds_left / 4 + 0.005)
        )

    def _climb_where_loose(self, walkers: int, budget: Budget) -> None:
        """Walk a little way from the beliefs whose interpolation costs the start most."""
        loosest = self.above.loosest(
            walkers, self._steps_in(2, _MOST_STAGES_TRACED), self._gap, self._rng
        )
        count = sum(len(rows) for cells in loosest.values() for rows in cells.values())
        steps = min(max(walkers // (4 * count or 1), 1), _LONGEST_SHORT_WALK)
        starts = {
            index: {place: Climbers.at(rows, 0.0, steps) for place, rows in cells.items()}
            for index, cells in loosest.items()
        }
        climb(self.above, self.below.leading, starts, self._rng, budget)
        self._settle(budget)
