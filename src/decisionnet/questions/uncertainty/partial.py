"""The value of learning some of the parameters, or of a study of one, by regression."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

import numpy as np

from decisionnet.errors import ModelError, quote
from decisionnet.model.parameters.collection import Parameters, stream
from decisionnet.model.parameters.families import BOUNDED
from decisionnet.questions.uncertainty.columns import Columns
from decisionnet.questions.uncertainty.regression import best_fit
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
        listed = [len(each.draws) for each in parameters.values() if each.draws is not None]
        # A listed draw that came again would stand on both sides of a fit.
        self.rows = rows[: min([MOST_REGRESSED, *listed])]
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
        unbounded = own and own.family not in ("beta", *BOUNDED) and not own.is_truncated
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
