"""The value of going on for ever, by modified policy iteration.

If one more stage changes the carried value by between ``low`` and ``high`` everywhere, all the
further stages change it by at most that over 1 - discount (MacQueen 1966). This bounds the optimum
from above and the greedy rules from below, however the carried value was reached. Where plain
iteration closes the gap slowly, the rules are evaluated by a Krylov method. It needs only the same
stage step, so transitions stay factored or sparse.

Those bounds are equally wide in every state, and no narrower than the rounding of the largest
value. That is too wide where a ruinous state lies beside ordinary ones, so then each state gets its
own. Values that one more stage lowers everywhere are above the optimum, and values that the rules
raise everywhere are below what they earn. With a discount very near 1, values are held as their
difference from the best state's, which is far smaller than they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.ties import TIE
from decisionnet.solvers.recurrence import ROUNDING, corrected, correction, joined, split_like
from decisionnet.solvers.staged.step import StageStep
from decisionnet.solvers.stakes import AIM
from decisionnet.tensor import Array

_TARGET = 1e-12
_SLOW = 0.5
_MOST_EVALUATIONS = 200
_MOST_CORRECTIONS = 60


class CarriedValue(NamedTuple):
    """The value of all that follows a stage: the sum of the tables and of their offsets."""

    tables: list[Array]
    offsets: list[float]


class Stationary(NamedTuple):
    """Rules for every stage. They earn at least ``lower``, and no policy passes ``upper``."""

    lower: CarriedValue
    upper: CarriedValue
    choices: list[Array]
    tolerance: float = AIM
    """The gap that counts as a proof, as a share of the value."""

    def gaps(self) -> list[Array]:
        """Return each table's gap as a share of its own value, entry by entry."""
        shares = []
        for low, below, high, above in zip(*self.lower, *self.upper, strict=True):
            gap = np.asarray(np.abs((high - low) + (above - below)))
            size = np.abs(low + below)
            shares.append(np.divide(gap, size, out=np.where(gap > 0, np.inf, 0), where=size > 0))
        return shares

    def tight(self) -> list[bool]:
        """Return which tables are proven in every state."""
        return [bool(gap.max() <= self.tolerance) for gap in self.gaps()]

    def gap_at_best(self) -> float:
        """Return the widest of those shares in a table's best entry."""
        pairs = zip(self.gaps(), self.lower.tables, strict=True)
        return max(float(gap.flat[table.argmax()]) for gap, table in pairs)


class PolicyIteration:
    """One stage, repeated for ever.

    A stage leaves at most ``discount`` of what follows it, and if ``steady`` just that.
    """

    def __init__(
        self, step: StageStep, stage: int, discount: float, budget: Budget, *, steady: bool
    ) -> None:
        self.step = step
        self.stage = stage
        self.discount = discount
        self.budget = budget
        self.steady = steady
        self.ahead = discount / (1 - discount)

    def solve(self, zeros: list[Array]) -> Stationary:
        """Return the best rules that can be found in the time, with their bounds."""
        best = self._iterate(zeros)
        if not all(best.tight()):
            best = self._narrowed(best, relative=False)
        if self.steady and not all(best.tight()) and best.gap_at_best() > AIM / 10:
            best = min(best, self._narrowed(best, relative=True), key=Stationary.gap_at_best)
        return best

    def _narrowed(self, best: Stationary, *, relative: bool) -> Stationary:
        """Return bounds for each state on its own, or the same ones if the time runs out."""
        return self.budget.attempt(partial(self._by_state, best, relative=relative)) or best

    def _iterate(self, carried: list[Array]) -> Stationary:
        gaps = np.full(len(carried), np.inf)
        evaluations = 0
        while True:
            following, choices = self.step.run(self.stage, carried, rewards=1)
            changes = [new - old for new, old in zip(following, carried, strict=True)]
            lows, highs = self._extremes(changes)
            sizes = [float(np.abs(table).max()) for table in following]
            # The rules may give up a tie's worth at every stage.
            rounding = [(TIE + ROUNDING) * self.ahead * size for size in sizes]
            converged = all(
                high - low <= max(_TARGET * (size + abs(low)), error)
                for low, high, size, error in zip(lows, highs, sizes, rounding, strict=True)
            )
            if converged or self.budget.should_stop():
                lows = [low - error for low, error in zip(lows, rounding, strict=True)]
                highs = [high + error for high, error in zip(highs, rounding, strict=True)]
                # Bounds that more time would have narrowed are given as bounds.
                tolerance = AIM if converged else _TARGET
                lower = CarriedValue(following, lows)
                return Stationary(lower, CarriedValue(following, highs), choices, tolerance)
            before = gaps
            gaps = np.subtract(highs, lows)
            if (gaps > _SLOW * before).any() and evaluations < _MOST_EVALUATIONS:
                evaluations += 1
                onward = partial(self._onward, carried, choices)
                change = self.budget.attempt(partial(correction, onward, joined(changes)))
                if change is not None:
                    following = split_like(joined(carried) + change, carried)
            carried = following

    def _extremes(self, changes: Sequence[Array]) -> tuple[list[float], list[float]]:
        """Return the least and the most that all further stages can add to each table."""
        lows = [self.ahead * float(change.min()) for change in changes]
        highs = [self.ahead * float(change.max()) for change in changes]
        if self.steady:
            return lows, highs
        return [min(low, 0) for low in lows], [max(high, 0) for high in highs]

    def _onward(self, like: Sequence[Array], rules: Sequence[Array], vector: Array) -> Array:
        """Return what these values are worth one stage earlier, under the rules."""
        return joined(self.step.run(self.stage, split_like(vector, like), 0, rules)[0])

    def _by_state(self, start: Stationary, *, relative: bool) -> Stationary:
        tables = start.upper.tables
        # With random lengths, the states in which time has stopped must keep their value of 0.
        if self.steady and not relative:
            pairs = zip(tables, start.lower.offsets, start.upper.offsets, strict=True)
            tables = [table + (below + above) / 2 for table, below, above in pairs]
        anchors = [int(table.argmax()) for table in tables] if relative else None
        upper = self._bound(tables, 1, None, anchors)
        # A tie is given up at every stage, so with a slight discount it must be a closer one.
        tie = TIE if relative else min(TIE, AIM / 10 / self.ahead)
        choices = self.step.run(self.stage, upper.tables, rewards=1, tie=tie)[1]
        return Stationary(self._bound(upper.tables, -1, choices, anchors), upper, choices)

    def _bound(
        self, like: list[Array], side: int, rules: list[Array] | None, anchors: list[int] | None
    ) -> CarriedValue:
        """Return values above the optimum if ``side`` is 1, or if -1 below what the rules earn.

        With ``anchors``, each table is measured from its entry at that place.
        """

        def at_anchors(vector: Array) -> list[float]:
            if anchors is None:
                return [0.0] * len(like)
            return [
                float(t.flat[at]) for t, at in zip(split_like(vector, like), anchors, strict=True)
            ]

        def less(vector: Array, amounts: list[float]) -> Array:
            return np.asarray(vector - np.repeat(amounts, [table.size for table in like]))

        values = joined(like)
        for attempt in range(1, _MOST_CORRECTIONS + 1):
            values = less(values, at_anchors(values))
            tables = split_like(values, like)
            following, choices = self.step.run(self.stage, tables, 1, rules or (), tie=0)
            onward = partial(self._onward, like, choices)
            image = joined(following)
            rounding = ROUNDING * (onward(np.abs(values)) + np.abs(values) + np.abs(image))
            # Aiming past the solution leaves the values on the right side of it, despite rounding.
            change = image - values + 2 * side * rounding
            gains = at_anchors(change)
            residual = less(change, gains)
            if (np.abs(residual) <= rounding).all() or attempt == _MOST_CORRECTIONS:
                break
            values = corrected(values, onward, residual, rounding)
        missed = [
            max(float(part.max()), 0) for part in split_like(side * residual - rounding, like)
        ]
        offsets = [
            (gain + side * miss) / (1 - self.discount)
            for gain, miss in zip(gains, missed, strict=True)
        ]
        return CarriedValue(tables, offsets)
