"""Where the best policy changes along one parameter.

Each policy is followed for as long as it earns the optimum. Where it stops doing so, the policy
that is best there is found, and the search closes in on the point at which the two earn the same.
Only what is at stake is compared, and a switch is placed to about nine digits of its own size.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from decisionnet.core.ties import TIE
from decisionnet.model.policy import Policy
from decisionnet.questions.sensitivity.variation import Variation
from decisionnet.tensor import Array

MOST_POLICIES = 12
_PROBES = 64
_PRECISION = 1e-10
_FINEST = 1e-24
_LAST_DIGITS = 1e-15


def is_beaten(earned: Array, other: Array, tie: float = 10 * TIE) -> Array:
    """Return where one total is below another by more than rounding."""
    return np.asarray(earned < other - tie * np.abs(other))


class Stretch(NamedTuple):
    """A policy that is best from ``start`` on, and at ``at`` for certain."""

    start: float
    at: float
    policy: Policy


class SwitchSearch:
    """``best`` has the optimum of ``variation`` at each point of ``grid``."""

    def __init__(
        self, variation: Variation, name: str, grid: Array, best: Array, executor: Executor | None
    ) -> None:
        self.variation = variation
        self.name = name
        self.grid = grid
        self.best = best
        self.executor = executor
        self.lowest = float(grid[0])
        self.highest = float(grid[-1])
        self._prepared: dict[int, tuple[Policy, Any]] = {}

    def run(self) -> tuple[list[Stretch], bool]:
        """Return the policies in turn, and whether they reach the end of the range."""
        found = [self._solved(self.lowest)]
        while len(found) <= MOST_POLICIES:
            last = found[-1]
            if (following := self._successor(last)) is None:
                break
            start = following.start
            # A policy that only ties, at one point, was never the one to follow.
            inside = np.array([last.start, (last.start + start) / 2])
            if not self._beats(last.policy, following.policy, inside).any():
                start = found.pop().start
            found.append(following._replace(start=start))
        return found[:MOST_POLICIES], len(found) <= MOST_POLICIES

    def _earns(self, policies: list[Policy], at: Array | float) -> Array:
        executor = self.executor if np.size(at) > _PROBES else None
        for policy in policies:
            if id(policy) not in self._prepared:
                self._prepared[id(policy)] = (policy, self.variation.prepared(policy))
        prepared = [self._prepared[id(policy)][1] for policy in policies]
        return self.variation.earned_by(prepared, {self.name: np.atleast_1d(at)}, executor)

    def _beats(self, first: Policy, second: Policy, at: Array | float, tie: float = TIE) -> Array:
        earned, other = self._earns([second, first], at)
        return is_beaten(earned, other, tie)

    def _solved(self, at: float) -> Stretch:
        return Stretch(at, at, self.variation.solve({self.name: at}).policy)

    def _better_at(self, at: float, *policies: Policy) -> Stretch | None:
        """Return the best policy at this point, if it really beats these.

        A total that cancels to nearly zero can seem to miss the optimum by rounding alone.
        """
        best = self._solved(at)
        earned = self._earns([best.policy, *policies], at)
        return best if is_beaten(earned[1:], earned[0], TIE).all() else None

    def _successor(self, last: Stretch) -> Stretch | None:
        """Return the policy that takes over from this one, starting where it does so."""
        for place in self._where_beaten(last):
            if following := self._better_at(float(self.grid[place]), last.policy):
                return self._nearest(last, following, max(float(self.grid[place - 1]), last.at))
        return None

    def _where_beaten(self, last: Stretch) -> Iterator[int]:
        """Yield the later points at which a policy misses the optimum. Often a near one will do."""
        later = np.flatnonzero(self.grid > last.at)
        for places in np.split(later, [_PROBES]):
            if places.size:
                earned = self._earns([last.policy], self.grid[places])[0]
                yield from places[is_beaten(earned, self.best[places])].tolist()

    def _nearest(self, last: Stretch, following: Stretch, low: float) -> Stretch:
        """Where the two policies cross, a third may be better than both."""
        for _ in range(4 * MOST_POLICIES):
            start = self._crossing(last.policy, following.policy, low, following.at)
            sides = np.array([-1, 1] if self.variation.can_jump else [0])
            beside = np.clip(start + sides * self._width(start), low, following.at)
            either = self._earns([last.policy, following.policy], beside).max(axis=0)
            beaten = beside[is_beaten(either, self.variation.optimum({self.name: beside})[0])]
            if not beaten.size:
                break
            between = self._better_at(float(beaten[0]), last.policy, following.policy)
            if between is None:
                break
            following = between
        return following._replace(start=self._rounded(start))

    def _width(self, at: float) -> float:
        """Return how finely to place a switch. It is finer near zero, and near the range's ends."""
        size = min(abs(at), at - self.lowest, self.highest - at)
        finest = _FINEST * (self.highest - self.lowest) + 4 * math.ulp(at)
        return max(_PRECISION * size, finest)

    def _rounded(self, at: float) -> float:
        # Where the range runs through zero, rounding can move a switch that is at zero this far.
        if self.lowest < 0 < self.highest and abs(at) < 10 * _LAST_DIGITS * (
            self.highest - self.lowest
        ):
            return 0.0
        return round(at, -math.ceil(math.log10(10 * self._width(at)))) + 0.0

    def _crossing(self, first: Policy, second: Policy, low: float, high: float) -> float:
        """Return the point between these at which the second policy starts to do better."""
        # A switch right at the low end would otherwise be closed in on digit by digit.
        ends = np.array([low, low + _PRECISION * (high - low), high])
        ones, others = self._earns([first, second], ends)
        if not is_beaten(others[0], ones[0], TIE) and is_beaten(ones[1], others[1], TIE):
            return low
        if self.variation.can_jump:
            return self._jump(first, second, low, high)
        leads = (ones - others)[::2]
        while high - low > self._width((low + high) / 2):
            inside = self._probes(low, high, leads)
            ones, others = self._earns([first, second], inside)
            place = int(np.argmax(np.append(is_beaten(ones, others, _LAST_DIGITS), True)))
            low, high = np.r_[low, inside, high][place : place + 2].tolist()
            leads = np.r_[leads[0], ones - others, leads[1]][place : place + 2]
        return (low + high) / 2

    def _probes(self, low: float, high: float, leads: Array) -> Array:
        """Return even steps between two points, and a close pair where a straight line crosses.

        ``leads`` are by how much the first policy does better at the two. They are often linear.
        """
        probes = np.linspace(low, high, _PROBES if self.variation.batches else 3)[1:-1]
        if leads[0] > leads[1]:
            guess = low + (high - low) * leads[0] / (leads[0] - leads[1])
            pair = guess + np.array([-0.4, 0.4]) * self._width(guess)
            probes = np.union1d(probes, pair[(low < pair) & (pair < high)])
        return probes

    def _jump(self, first: Policy, second: Policy, low: float, high: float) -> float:
        """Return the same by trying the roundest numbers first, since limits are usually round."""
        while high - low > self._width(middle := (low + high) / 2):
            fewest = -math.ceil(math.log10(high - low)) - 1
            rounded = (round(middle, digits) + 0.0 for digits in itertools.count(fewest))
            at = next(each for each in rounded if low <= each <= high)
            below, above = at - self._width(at) / 2, at + self._width(at) / 2
            if below > low and self._beats(second, first, below, _LAST_DIGITS)[0]:
                high = below
            elif above < high and not self._beats(second, first, above, _LAST_DIGITS)[0]:
                low = above
            else:
                return at
        return middle
