"""The next step in a network with uncertain parameters or numbers.

It is the mean of the steps on independent sets of draws, with what the tests reveal cut into
intervals.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.optimum import Method
from decisionnet.core.ties import first_best
from decisionnet.errors import ModelError, too_few_draws
from decisionnet.model.continuous.discretise import Resolution
from decisionnet.questions.next.discrete import at_base_values
from decisionnet.questions.next.result import NextStep
from decisionnet.questions.sampled.answers import why_inexact
from decisionnet.questions.sampled.estimates import CONFIDENCE, mean_of
from decisionnet.questions.sampled.model import (
    SampledModel,
)
from decisionnet.questions.sampled.rules import resolution_for
from decisionnet.questions.sampled.search import PolicySearch
from decisionnet.questions.sampled.shortfall import shortfall_of
from decisionnet.solvers.planner import FIRST_MOVE
from decisionnet.tensor import Array

_REPLICATES = 8
_WORK_FOR_A_REPLICATE = 4e7


class _Replicates:
    """The steps on each set of draws, with what the intervals and the grids may hide."""

    def __init__(self, model: SampledModel, budget: Budget) -> None:
        self.model = model
        self.budget = budget
        self.search = search = PolicySearch(model, FIRST_MOVE, budget.share(1 / 2))
        self.thresholds: Mapping[str, Array] = {}
        self.shortfall = 0.0
        if search.watched:
            policy = search.best_policy()
            self.thresholds = resolution_for(model, policy).cuts
            self.shortfall = shortfall_of(policy, search, earned=0.0)
        search.budget = budget
        self.is_drawn = bool(search.sources.dimensions)
        finest = self._with_cuts(slice(None))
        self.count = search.draws_for(finest, _WORK_FOR_A_REPLICATE)
        numbers = range(_REPLICATES if self.is_drawn else 1)
        self.steps = budget.collect(self._step(number, finest) for number in numbers)
        if len(self.steps) < min(len(numbers), 2):
            raise too_few_draws()
        # One way of keeping every third cut loses more than any finer cuts could add.
        thinned = [self._with_cuts(slice(first, None, 3)) for first in range(3) if search.watched]
        self.finer = self._changes_at(thinned)
        errors = search.grids.error(
            finest, search.points, lambda coarser: list(self._changes_at([coarser]).values())
        )
        moves = self.steps[0].values
        self.grid_error = dict(
            zip(moves, np.broadcast_to(errors, len(moves)).tolist(), strict=True)
        )

    def _with_cuts(self, part: slice) -> Resolution:
        cuts = {
            name: np.union1d(each[part], self.thresholds.get(name, ()))
            for name, each in self.search.resolution.cuts.items()
        }
        return replace(self.search.resolution, cuts=cuts)

    def _step(self, number: int, resolution: Resolution) -> NextStep:
        draws = self.model.for_valuing(self.search.sources, self.count, number, _REPLICATES)
        discrete = self.search.at(draws, resolution)
        return at_base_values(discrete.net, discrete.findings, self.budget)

    def _changes_at(self, resolutions: Sequence[Resolution]) -> dict[str, float]:
        """Return the most that each move's total changes at these resolutions."""
        others = [self._step(0, resolution).values for resolution in resolutions]
        return {
            move: max((abs(total - each.get(move, total)) for each in others), default=0.0)
            for move, total in self.steps[0].values.items()
        }

    def widened(self, ends: Sequence[tuple[float, float]], move: str) -> tuple[float, float]:
        """Return the bounds of a move, from its bounds on each set of draws."""
        lower, upper = (mean_of(each) for each in zip(*ends, strict=True))
        worse = self.grid_error[move]
        better = worse + self.finer[move] + self.shortfall
        below, above = (worse, better) if self.model.net.sign > 0 else (better, worse)
        return lower.value - lower.margin - below, upper.value + upper.margin + above


def over_the_draws(model: SampledModel, budget: Budget) -> NextStep:
    if model.needs_a_model_for_each_draw(budget):
        raise ModelError("next cannot allow for an uncertain weight. Use --base-case, or --set.")
    net = model.stated
    replicates = _Replicates(model, budget)
    steps = replicates.steps
    values = _means([step.values for step in steps])
    choice = list(values)[int(first_best(net.sign * np.array([*values.values()]))[1])]
    bounds = {
        move: replicates.widened([step.bounds[move] for step in steps], move) for move in values
    }
    whole = replicates.widened([(step.lower, step.upper) for step in steps], choice)
    # A move that looks worse may turn out the best.
    lower, upper = map(max if net.sign > 0 else min, whole, *bounds.values())
    options = _means([step.options for step in steps])
    # The replicate that agrees best with the means gives the decisions on stopping.
    favoured = {d: max(own, key=lambda o: net.sign * own[o]) for d, own in options.items()}
    typical = max(steps, key=lambda step: len(step.on_stopping.items() & favoured.items()))
    total = mean_of([step.value for step in steps])
    beliefs = _means([step.beliefs for step in steps])
    return replace(
        typical,
        value=total.value,
        lower=lower,
        upper=upper,
        exact=False,
        confidence=CONFIDENCE,
        standard_error=total.standard_error if replicates.is_drawn else None,
        method=(Method.SAMPLING if replicates.is_drawn else Method.GRID).value,
        stopped_because=why_inexact(budget),
        choice=choice,
        values=values,
        bounds=bounds,
        options=options,
        beliefs={name: margin for name, margin in beliefs.items() if name not in net.numeric},
        given=model.findings,
    )


def _means(tables: Sequence[Any]) -> Any:
    """Return the mean of some numbers, or of mappings of them, for the keys that all have."""
    if not isinstance(tables[0], dict):
        return math.fsum(tables) / len(tables)
    shared = [key for key in tables[0] if all(key in each for each in tables)]
    return {key: _means([each[key] for each in tables]) for key in shared}
