"""The value of learning some of the parameters, or of a study of one, by regression."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

import numpy as np

from decisionnet.errors import ModelError, quote
from decisionnet.model.parameters.collection import Parameters, stream
from decisionnet.questions.uncertainty.columns import Columns
from decisionnet.questions.uncertainty.regression import Smoother
from decisionnet.questions.uncertainty.results import Estimate, Study
from decisionnet.tensor import Array

MOST_REGRESSED = 100_000
_LARGEST_WITH_ALL_SUBSETS = 4
Group = tuple[str, ...]


def estimate(samples: Array) -> Estimate:
    usual = float(samples[0])
    return Estimate(
        usual + float((samples - usual).mean()),
        float(np.std(samples - usual, ddof=1)) / math.sqrt(len(samples)),
    )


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
        columns: Columns,
        rows: Array,
        baseline: Array,
        parameters: Parameters,
        drawn: Mapping[str, Array],
        evpi: Estimate,
    ) -> None:
        self.columns = columns
        self.rows = rows[:MOST_REGRESSED]
        self.baseline = baseline
        self.parameters = parameters
        self.evpi = evpi
        self.drawn = {name: each[: len(self.rows)] for name, each in drawn.items()}
        self._fits: dict[frozenset[str], Estimate] = {}

    def of_group(self, group: Group, asked: Collection[Group]) -> Estimate:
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

    def of_study(self, study: Study, sizes: Sequence[int], seed: int) -> dict[int, Estimate]:
        """Return the EVSI of a study at each size.

        Each draw gets a result of the study, and the regression is on that (Strong and others
        2015). A larger study is worth no less, and none more than the parameter itself.
        """
        truth = self._values(study.of)
        most = self._fit((study.of,))
        own = self.parameters[study.of].distribution
        unbounded = own and own.family in ("normal", "lognormal", "gamma")
        if study.sd is None and (unbounded or not 0 <= truth.min() <= truth.max() <= 1):
            raise ModelError(
                f"a study of {quote(study.of)} needs the sd of one reading, since it is not a "
                "probability."
            )
        found = {}
        least = Estimate(0.0, 0.0)
        for size in sorted(sizes):
            rng = stream(seed, "study", study.of)
            if study.sd is None:
                result: Array = rng.binomial(size, truth) / size
            else:
                result = truth + rng.standard_normal(len(truth)) * study.sd / math.sqrt(size)
            found[size] = least = max(self._gain([result], most), least, key=lambda e: e.value)
        return found

    def _gain(self, inputs: Sequence[Array], most: Estimate) -> Estimate:
        """Return the value of knowing these inputs.

        A draw moves the estimate by its own fitted gain, and by what its residual does to the fit.
        The spread of the two together gives the standard error.
        """
        if not self.evpi.value:
            return self.evpi
        smoother = Smoother(inputs, self.rows)
        change = self.columns.best_weights(smoother.fitted) - self.baseline
        gains = (change * smoother.fitted).sum(axis=1)
        pulls = (smoother.smooth(change) * (self.rows - smoother.fitted)).sum(axis=1)
        value = max(float(gains.mean()), 0.0)
        return (
            most if value > most.value else Estimate(value, estimate(gains + pulls).standard_error)
        )
