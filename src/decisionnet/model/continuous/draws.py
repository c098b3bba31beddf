"""Weighted draws of a model's uncertain parameters, and of its continuous nodes' normal scores.

The points are a scrambled Sobol sequence (Owen 1997), so a smooth mean converges much faster than
with random draws, and independent scramblings give its standard error. In few dimensions the scores
are spread wider than a normal and weighted back. That reaches rare events, and tames long tails.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from decisionnet.budget import check, import_slowly
from decisionnet.model.network import Network
from decisionnet.model.parameters.collection import stream
from decisionnet.model.parameters.correlations import correlated_names, mixing
from decisionnet.model.parameters.distributions import Distribution
from decisionnet.model.parameters.families import share_of, special
from decisionnet.tensor import Array

FAR = 7.0
NEAR = 4.2
"""Scores are held within one of these. A model must be valid out to the nearer."""
# By dimension. Each raises the variance of a plain random mean by at most a half.
_WIDENING = {1: 2.0, 2: 1.55, 3: 1.4, 4: 1.32, 5: 1.27, 6: 1.2}


class Draws(NamedTuple):
    """For each draw its weight, the parameters' values, and the continuous nodes' scores."""

    weights: Array
    parameters: Mapping[str, Array]
    scores: Mapping[str, Array]

    @property
    def size(self) -> int:
        return len(self.weights)


NO_DRAWS = Draws(np.ones(1), {}, {})


def joined(samples: Sequence[Draws]) -> Draws:
    """Return the samples as one, in which each has an equal share of the weight."""
    first = samples[0]
    return Draws(
        np.concatenate([each.weights for each in samples]) / len(samples),
        {n: np.concatenate([each.parameters[n] for each in samples]) for n in first.parameters},
        {n: np.concatenate([each.scores[n] for each in samples]) for n in first.scores},
    )


@dataclass(frozen=True)
class Sources:
    """What is drawn in a model.

    Attributes
    ----------
    parameters, nodes
        The uncertain parameters and rows, and the continuous nodes.
    known
        The scores of correlated nodes whose values were found.
    reach
        No score is further than this from 0.
    is_widened
        Whether the tails are drawn more often, and weighted down.
    """

    net: Network
    parameters: Sequence[str]
    nodes: Sequence[str]
    known: Mapping[str, float] = field(default_factory=dict)
    reach: float = FAR
    is_widened: bool = True

    @property
    def dimensions(self) -> list[tuple[str, int]]:
        """Each source with the number of its part. Joint draws share one."""
        listed = []
        for name in self.parameters:
            parts = range(len(self.net.parameters.sources[name]))
            listed += [(self._key(name), part) for part in parts]
        return list(dict.fromkeys([*listed, *[(name, 0) for name in self.nodes]]))

    @property
    def draws_the_far_tails(self) -> bool:
        """Whether a set of draws can be expected to have some near its full reach."""
        return self.is_widened and 0 < len(self.dimensions) <= 2

    def _key(self, name: str) -> str:
        entry = self.net.parameters.written[name]
        return f"\0{entry.get('joint')}" if "draws" in entry else name

    def draw(self, count: int, seed: int, label: str, rows: slice = slice(None)) -> Draws:
        """Return ``count`` draws, a power of 2. Listed draws are taken from these ``rows``."""
        dimensions = self.dimensions
        if not dimensions:
            return NO_DRAWS
        engine = import_slowly("scipy.stats").qmc.Sobol(len(dimensions), seed=stream(seed, label))
        widening = _WIDENING.get(len(dimensions), 1.0) if self.is_widened else 1.0
        # Half of the engine's last digit keeps a point from being 0.
        independent = widening * special().ndtri(engine.random(count).T + 2.0**-31)
        weights = np.exp(-(1 - widening**-2) / 2 * np.square(independent).sum(axis=0))
        return self.at(independent, rows)._replace(weights=weights / weights.sum())

    def at(self, independent: Array, rows: slice = slice(None)) -> Draws:
        """Return equally likely draws, from a row of independent scores for each dimension."""
        scores = self._correlated(dict(zip(self.dimensions, independent, strict=True)))
        scores = {key: np.clip(score, -self.reach, self.reach) for key, score in scores.items()}

        values: dict[str, Array] = {}
        for name in self.parameters:
            check()
            parts = self.net.parameters.sources[name]
            own = [scores[self._key(name), part] for part in range(len(parts))]
            values.update(zip(parts, self._values(name, own, rows), strict=True))
        count = independent.shape[1]
        return Draws(np.full(count, 1 / count), values, {n: scores[n, 0] for n in self.nodes})

    def _correlated(self, scores: dict[tuple[str, int], Array]) -> dict[tuple[str, int], Array]:
        linked = [name for name in correlated_names(self.net.correlations) if (name, 0) in scores]
        if not linked:
            return scores
        # With the known scores first, fixing their own shocks conditions all the others on them.
        mixer = mixing(self.net.correlations, [*self.known, *linked])
        count = len(self.known)
        shocks = np.linalg.solve(mixer[:count, :count], np.array([*self.known.values()]))
        mixed = mixer[count:, count:] @ np.array([scores[name, 0] for name in linked])
        mixed += (mixer[count:, :count] @ shocks)[:, None]
        return scores | {(name, 0): row for name, row in zip(linked, mixed, strict=True)}

    def _values(self, name: str, scores: Sequence[Array], rows: slice) -> Sequence[Array]:
        parameters = self.net.parameters
        if "draws" in parameters.written[name]:
            listed = parameters.written[name]["draws"]
            listed = listed[rows] if len(listed[rows]) else listed
            places = np.minimum(share_of(scores[0]) * len(listed), len(listed) - 1)
            return [listed[places.astype(int)]]
        distribution = parameters.distribution_of(name)
        if name not in parameters.rows:
            return [distribution.quantile(scores[0])]
        gammas = [
            np.maximum(Distribution("gamma", (count, 1.0)).quantile(score), math.ulp(0.0))
            if count
            else np.zeros(len(score))
            for count, score in zip(distribution.arguments, scores, strict=True)
        ]
        total = sum(gammas)
        return [each / total for each in gammas]
