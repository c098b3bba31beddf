"""The best policy among those that keep the risk within limits.

Whether any policy keeps them is settled first, by ordinary solves, which are as accurate for a rare
event as for a common one. The least chance of a loss is one such solve. The best mean of the worst
share takes one for each total at which that share might end, and bounds rule most totals out. So
"no policy can" never rests on the integer program, and that always starts from a policy that can.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.optimum import Optimum
from decisionnet.core.policies import Rules
from decisionnet.core.problem import Problem
from decisionnet.core.ties import TIE
from decisionnet.errors import LimitError, ModelError, short_of_time
from decisionnet.solvers.risk.limits import (
    ROUNDING,
    Both,
    Floor,
    LossChance,
    RiskLimits,
    worst_mean,
)
from decisionnet.solvers.risk.over_totals import Constraint, OverTotals
from decisionnet.solvers.risk.totals import TotalAsNode
from decisionnet.solvers.risk.utilities import Linear, require_finite, utilities_for
from decisionnet.solvers.stakes import AIM
from decisionnet.tensor import Array


def optimise_within(
    problem: Problem,
    limits: RiskLimits,
    budget: Budget,
    unlimited: Callable[[Problem], Optimum[Rules]],
    neutral: Callable[[Problem], Optimum[Rules]],
) -> Optimum[Rules]:
    """Return the best rules that keep the limits.

    ``unlimited`` solves the problem without them, and ``neutral`` any problem made from it.
    """
    total_node = TotalAsNode(problem, budget)
    free = unlimited(problem)
    search = _Feasibility(OverTotals(total_node, budget, neutral), limits, free.rules)
    kept = search.limits
    if kept.kept(total_node.chances(free.rules)):
        return free
    ceiling = free.upper + free.slack - total_node.constant
    ceiling += TIE * (abs(free.upper) + abs(total_node.constant))
    utilities = utilities_for(total_node, problem.utility)
    best = search.over.best_within(utilities, kept, search.rules, ceiling)
    require_finite(best.lower, problem.utility)
    return search.over.blurred(best, utilities).plus(total_node.constant)


class _Feasibility:
    """Finds ``rules`` that keep the ``limits``, with a floor put in if none was stated."""

    limits: Constraint

    def __init__(self, over: OverTotals, stated: RiskLimits, start: Rules) -> None:
        self.over = over
        self.total_node = over.total_node
        self.rules = start
        self.wanted = " and ".join(stated.describe())
        self.loss: LossChance | None = None
        if stated.max_loss_chance is not None:
            is_loss = self.total_node.totals < self.total_node.less_constant(stated.loss_level)
            self.limits = self.loss = LossChance(1.0 * is_loss, stated.max_loss_chance)
            self._keep_loss_chance(self.loss)
        if stated.worst_share is not None:
            floor = None if stated.floor is None else self.total_node.less_constant(stated.floor)
            self._keep_floor(stated.worst_share, floor)

    def _kept(self) -> bool:
        return bool(self.limits.kept(self.total_node.chances(self.rules)))

    def _keep_loss_chance(self, loss: LossChance) -> None:
        if self._kept():
            return
        safest = self.over.best(Linear(-loss.is_loss))
        self.rules = safest.rules
        if not self._kept():
            self._settle(impossible=-(safest.upper + safest.slack) > loss.most * (1 + ROUNDING))

    def _keep_floor(self, share: float, floor: float | None) -> None:
        totals = self.total_node.totals
        bounds = _TailBounds(totals[self.total_node.possible], share)
        reached = worst_mean(totals, self.total_node.chances(self.rules), share)
        while not self.over.budget.should_stop() and (floor is None or reached < floor):
            threshold = bounds.most_promising(reached if floor is None else floor)
            if threshold is None:
                break
            least = self._least_shortfall(threshold)
            bounds.learn(threshold, least)
            mean = worst_mean(totals, self.total_node.chances(least.rules), share)
            if mean > reached:
                reached = mean
                self.rules = least.rules
        if floor is None and not bounds.proves(reached):
            self._undecided()
        floor = reached if floor is None else floor
        limit = Floor(totals, share, floor, bounds.that_may_reach(floor))
        self.limits = limit if self.loss is None else Both(self.loss, limit)
        if not self._kept():
            self._settle(impossible=bounds.rules_out(floor))

    def _least_shortfall(self, threshold: float) -> Optimum[Rules]:
        shortfall = Linear(np.minimum(self.total_node.totals - threshold, 0))
        best = self.over.best(shortfall)
        if self.loss is None or self.loss.kept(self.total_node.chances(best.rules)):
            return best
        return self.over.best_within(shortfall, self.loss, self.rules, best.upper + best.slack)

    def _settle(self, *, impossible: bool) -> None:
        """No policy that was found keeps the limits. Try them all, unless none can."""
        if not impossible:
            try:
                found = self.over.enumerated(Linear(self.total_node.totals), self.limits)
            except LimitError:
                self._undecided()
            if found:
                self.rules = found.rules
                return
        raise ModelError(f"under no policy is it true that {self.wanted}.")

    def _undecided(self) -> NoReturn:
        if self.over.budget.should_stop():
            raise short_of_time("No policy that keeps these limits was found in time.")
        raise LimitError(
            f"It could not be settled under which policies {self.wanted}. Give a floor or a "
            "chance that leaves a little more room."
        )


class _TailBounds:
    """For each threshold, a bound on the mean of a worst share that ends there.

    The expected shortfall below a threshold rises with it, and no faster than it does.
    """

    def __init__(self, thresholds: Array, share: float) -> None:
        self.thresholds = thresholds
        self.share = share
        self._shortfall = np.zeros(len(thresholds))
        self._tried = np.zeros(len(thresholds), dtype=bool)
        self._proven = np.zeros(len(thresholds), dtype=bool)

    @property
    def upper(self) -> Array:
        """The bounds, with room for a policy that misses a floor by no more than rounding."""
        return self._upper(4 * ROUNDING)

    def _upper(self, rounding: float) -> Array:
        drop = self._shortfall / self.share
        return np.asarray(self.thresholds - drop + rounding * (np.abs(self.thresholds) + drop))

    def rules_out(self, floor: float) -> bool:
        return bool(self._upper(TIE).max() < floor)

    def learn(self, threshold: float, least: Optimum[Rules]) -> None:
        shortfall = -(least.upper + least.slack)
        below = np.maximum(threshold - self.thresholds, 0)
        self._shortfall = np.maximum(self._shortfall, shortfall - below * (1 + TIE))
        here = self.thresholds == threshold
        self._tried |= here
        self._proven |= here & (least.lower == least.upper)

    def most_promising(self, level: float) -> float | None:
        """Return the untried threshold with the highest bound, if that reaches the level."""
        upper = np.where(self._tried, -np.inf, self.upper)
        return float(self.thresholds[upper.argmax()]) if upper.max() >= level else None

    def proves(self, mean: float) -> bool:
        return bool((self._proven | (self.upper <= mean + AIM * abs(mean))).all())

    def that_may_reach(self, floor: float) -> Array:
        return np.asarray(self.thresholds[self.upper >= floor])
