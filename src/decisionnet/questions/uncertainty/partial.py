"""The value of learning some of the parameters, or of a study of them, by regression."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

import numpy as np

from decisionnet.budget import Budget
from decisionnet.model.parameters.collection import Parameters, stream
from decisionnet.model.parameters.distributions import CENTRAL_SHARE
from decisionnet.questions.economics.results import Interval
from decisionnet.questions.uncertainty.asking import Asked, Group, PlannedStudy, require_probability
from decisionnet.questions.uncertainty.columns import Choices
from decisionnet.questions.uncertainty.regression import best_fit
from decisionnet.questions.uncertainty.results import Estimate, Trial
from decisionnet.tensor import Array

MOST_REGRESSED = 100_000
_LARGEST_WITH_ALL_SUBSETS = 4


def estimate(samples: Array) -> Estimate:
    """Return the mean. Taking the first sample out makes that of a constant exact."""
    count = len(samples)
    offsets = samples - samples[0]
    mean = float(offsets.sum()) / count
    offsets -= mean
    squares = float(np.einsum("i,i->", offsets, offsets))
    return Estimate(float(samples[0]) + mean, math.sqrt(squares / (count - 1) / count))


def central_interval(samples: Array) -> Interval:
    """Return the interval that holds the middle 95% of the samples."""
    low, high = np.quantile(samples, [(1 - CENTRAL_SHARE) / 2, (1 + CENTRAL_SHARE) / 2])
    return float(low), float(high)


def _parts(group: Group) -> list[Group]:
    """Each member, each beginning, and every subset of the first few."""
    first = group[:_LARGEST_WITH_ALL_SUBSETS]
    return [
        *[group[:end] for end in range(len(group), 1, -1)],
        *[part for size in range(2, len(first)) for part in combinations(first, size)],
        *[(name,) for name in group],
    ]


class PartialValues:
    """``rows`` has the columns of the first draws, and ``baseline`` the best policy's weights."""

    def __init__(
        self,
        columns: Choices,
        rows: Array,
        baseline: Array,
        parameters: Parameters,
        drawn: Mapping[str, Array],
        evpi: Estimate,
    ) -> None:
        self.columns = columns
        listed = [len(each.draws) for each in parameters.values() if each.draws is not None]
        # A listed draw that came again would stand on both sides of a fit.
        self.rows = rows[: min([MOST_REGRESSED, *listed])]
        self.baseline = baseline
        self.parameters = parameters
        self.evpi = evpi
        self.drawn = {name: each[: len(self.rows)] for name, each in drawn.items()}
        self._fits: dict[frozenset[str], Estimate] = {}

    def of_all(
        self, asked: Asked, budget: Budget
    ) -> tuple[dict[str, Estimate], dict[str, dict[int, Estimate]], dict[str, Trial]]:
        """Return each EVPPI, largest first, each EVSI and each trial, as far as the time allows."""
        groups = asked.groups
        evppi = budget.share(0.9).collect(
            (name, asked.scaled(self._of_group(group, groups.values())))
            for name, group in groups.items()
        )
        studied = budget.collect((each, self._of_study(each, asked.seed)) for each in asked.studies)
        evsi = {s.name: {size: asked.scaled(e) for size, e in by.items()} for s, by in studied}
        trials = {s.name: _trial(s, evsi[s.name]) for s, _ in studied if s.costs}
        return dict(sorted(evppi, key=lambda pair: -pair[1].value)), evsi, trials

    def _of_group(self, group: Group, asked: Collection[Group]) -> Estimate:
        """Knowing more is never worth less, so a group is worth at least any part of it."""
        within = [group, *[other for other in asked if set(other) < set(group)]]
        parts = [part for each in within for part in _parts(each)]
        return max(map(self._fit, parts), key=lambda each: each.value)

    def _fit(self, group: Group) -> Estimate:
        names = frozenset(part for name in group for part in self.parameters.rows.get(name, [name]))
        if names >= self.drawn.keys():
            return self.evpi
        if names not in self._fits:
            self._fits[names] = self._gain(
                [self._values(name) for name in sorted(names)], self.evpi
            )
        return self._fits[names]

    def _values(self, name: str) -> Array:
        return np.broadcast_to(self.parameters.value_of(name, self.drawn), len(self.rows))

    def _of_study(self, study: PlannedStudy, seed: int) -> dict[int, Estimate]:
        """Return the EVSI of a study at each size, which is that of each arm.

        Each draw gets a result of the study, and the regression is on that (Strong and others
        2015). A larger study is worth no less, and none more than the parameters themselves.
        """
        most = self._of_group(tuple(study.arms), ())
        found = {}
        least = Estimate(0.0, 0.0)
        for size in study.sizes:
            results = [
                result
                for name, spread in study.arms.items()
                for result in self._results(name, spread, size, stream(seed, "study", name))
            ]
            found[size] = least = max(self._gain(results, most), least, key=lambda e: e.value)
        return found

    def _results(
        self, name: str, spread: float | None, size: int, rng: np.random.Generator
    ) -> list[Array]:
        """Return what one arm could show: the shares of its cases, or the mean of its readings."""
        if parts := self.parameters.rows.get(name):
            chances = np.stack([self._values(part) for part in parts], axis=1)
            return list(rng.multinomial(size, chances).T[:-1] / size)
        truth = self._values(name)
        if spread is not None:
            return [truth + rng.standard_normal(len(truth)) * spread / math.sqrt(size)]
        require_probability(name, truth)
        return [rng.binomial(size, truth) / size]

    def _gain(self, inputs: Sequence[Array], most: Estimate) -> Estimate:
        """Return the value of knowing these inputs.

        A rule is fitted to the draws, and is then paid what it really earns in each. On its own
        draws that flatters it. Fitted to one half and paid on the other, it earns too little: to
        first order by twice as much, but by nothing where there is nothing to learn. The estimate
        lies between the two accordingly, and its error covers the gap.
        """
        if not self.evpi.value:
            return self.evpi
        columns = self.columns
        rows = self.rows
        fit = best_fit(inputs, rows)
        own = ((columns.best_weights(fit.fitted) - self.baseline) * rows).sum(axis=1)

        crossed = np.zeros((2, len(rows)))
        is_even = np.arange(len(rows)) % 2 == 0
        for half in (is_even, ~is_even):
            chosen = columns.best_weights(fit.from_only(half)[~half])
            # Near a tie the baseline is a matter of luck too, so it is chosen in both ways.
            by_half = columns.best_weights(rows[half].mean(axis=0, keepdims=True))
            for place, baseline in enumerate((self.baseline, by_half)):
                crossed[place, ~half] = ((chosen - baseline) * rows[~half]).sum(axis=1)
        least = max(float(crossed.mean(axis=1).min()), 0.0)
        gap = max(float(own.mean()) - least, 0.0)
        value = least + 2 / 3 * gap * least / (least + gap or 1.0)
        spread = max(estimate(gains).standard_error for gains in (own, *crossed))
        error = math.hypot(spread, gap / 3)
        if value > most.value:
            return Estimate(most.value, max(error, most.standard_error))
        return Estimate(value, error)


def _trial(study: PlannedStudy, evsi: Mapping[int, Estimate]) -> Trial:
    assert study.costs is not None
    setup, each = study.costs
    costs = {size: setup + each * size * len(study.arms) for size in evsi}
    gains = {
        size: Estimate((worth.population_value or 0.0) - costs[size], worth.population_error or 0.0)
        for size, worth in evsi.items()
    }
    best = max(gains, key=lambda size: gains[size].value)
    return Trial(len(study.arms), costs, gains, best if gains[best].value > 0 else 0)
