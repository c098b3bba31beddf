"""Tightens the bounds on a model that is too large, for as long as there is time.

A first pass in small tables always gives a policy and both bounds. Then the two sides take turns:
larger tables and less relaxed information from above, and rules that look at more from below.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.graph import ABSENT, VALUE
from decisionnet.limits import Budget, attempt_within, check_cut_off
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.bounded.buckets import Buckets, surely_earned, table_sizes
from decisionnet.solvers.bounded.memory import improved, widened
from decisionnet.solvers.coupled.relaxation import plan_relaxed
from decisionnet.solvers.optimum import Optimum, Progress, shifted_progress
from decisionnet.solvers.stakes import at_stake_and_common
from decisionnet.tensor import Array

METHOD = "limited-memory"
_LARGEST_RULE = 2**12
_MOST_DECISIONS_RELAXED = 300
_DEEPEST_RELAXATION = 6
_SAMPLED_STATES = 20_000_000
# The rest is for sampling.
_SHARE_FOR_SEARCH = 0.96


def bound(problem: Problem, budget: Budget, progress: Progress | None = None) -> Optimum:
    """Return the best rules that can be found in the time, with bounds on the optimum."""
    at_stake, common = at_stake_and_common(problem, budget)
    return _bound(at_stake, budget, shifted_progress(progress, common)).plus(common)


def _bound(problem: Problem, whole: Budget, progress: Progress | None) -> Optimum:
    budget = whole.within(whole.seconds_left * _SHARE_FOR_SEARCH)
    search = _Search(problem, budget)
    sides = [search.from_buckets(), search.from_below(), search.from_relaxing()]
    try:
        while sides and budget.seconds_left and search.upper > search.lower:
            for side in list(sides):
                if progress:
                    progress(search.lower, search.upper)
                # A step that overruns is dropped, and so is its side.
                share = budget.seconds_left * (1 if len(sides) == 1 else 0.4)
                if not attempt_within(share, lambda side=side: next(side, False)):  # type: ignore[misc]
                    sides.remove(side)
    except KeyboardInterrupt:
        budget.stop()
    best = Optimum(search.lower, max(search.lower, search.upper), METHOD, search.rules)
    if best.upper - best.lower <= 1e-12 * abs(best.lower):
        return best._replace(upper=best.lower)
    return best if search.evaluated else best._replace(sampled=_sampled(problem, best.rules, whole))


class _Search:
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.problem, self.budget = problem, budget
        self.sizes = table_sizes(budget)
        first = Buckets(problem, self.sizes[0], budget)
        self.upper, self.rules = min(first.upper, problem.ceiling()), first.rules
        self.lower = surely_earned(problem, self.rules, self.sizes[0], budget)
        self.evaluated = False
        """Whether ``lower`` is just what the rules earn."""

    def _consider(self, rules: dict[int, Choices]) -> dict[int, Choices] | None:
        """The rules after local search, or None if that is out of reach."""
        with suppress(LimitError):
            part = self.budget.within(self.budget.seconds_left / 6)
            if not (
                found := attempt_within(
                    2 * part.seconds_left, lambda: improved(self.problem, rules, part)
                )
            ):
                return None
            value, better = found
            if value >= self.lower - 1e-12 * abs(value):
                self.lower, self.rules, self.evaluated = value, better, True
            return better
        return None

    def from_below(self) -> Iterator[bool]:
        rules = self._consider(self.rules)
        while rules:
            yield True
            part = self.budget.within(self.budget.seconds_left / 5)
            wider = widened(self.problem, rules, min(self.sizes[-1], _LARGEST_RULE), part)
            grew = any(wider[decision].observed != rules[decision].observed for decision in rules)
            rules = self._consider(wider) if grew else None

    def from_buckets(self) -> Iterator[bool]:
        searching = True
        for largest in self.sizes:
            with suppress(LimitError):
                buckets = Buckets(
                    self.problem, largest, self.budget, min(largest // 64 + 1, _LARGEST_RULE)
                )
                self.upper = min(self.upper, buckets.upper)
                # Larger rules are dearer still to evaluate, so one failure ends the attempts.
                if not (searching := searching and bool(self._consider(buckets.rules))):
                    earned = surely_earned(self.problem, buckets.rules, largest, self.budget)
                    if earned > self.lower:
                        self.lower, self.rules, self.evaluated = earned, buckets.rules, False
            yield True

    def from_relaxing(self) -> Iterator[bool]:
        if len(self.problem.graph.decisions) > _MOST_DECISIONS_RELAXED:
            return
        drawn = replace(self.problem, graph=self.problem.graph.written_out())
        for depth in range(_DEEPEST_RELAXATION + 1):
            try:
                relaxed = plan_relaxed(drawn, depth, self.budget)
                self.budget.require_time(3 * relaxed.effort, "Relaxing the model")
                relaxed.run()
                self.upper = min(self.upper, float(relaxed.value))
            except LimitError:
                return
            yield True


def _sampled(problem: Problem, rules: dict[int, Choices], budget: Budget) -> tuple[float, float]:
    """What the rules earn, and its standard error."""
    nodes = [node for node, kind in enumerate(problem.graph.kinds) if kind != ABSENT]
    states = min(_SAMPLED_STATES, budget.entries) * np.clip(budget.seconds_left, 0.1, 1)
    runs = int(np.clip(states / (len(nodes) + max(problem.sizes)), 30, 100_000))
    followed, rng, drawn, totals = (
        problem.following(rules),
        np.random.default_rng(0),
        dict[int, Array](),
        np.zeros(runs),
    )
    for node in followed.in_order(nodes):
        check_cut_off()
        if problem.graph.kinds[node] == VALUE:
            totals += problem.tables[node].sliced(drawn).array
        else:
            drawn[node] = followed.draw(node, drawn, runs, rng)
    return float(totals.mean()), float(totals.std(ddof=1)) / math.sqrt(runs)
