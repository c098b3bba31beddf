"""Draws from a posterior by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

The points start as draws from the prior, on the scale of normal scores. The likelihood comes in by
steps that each keep half of the effective draws. After each step the points are resampled, and
moved until they have forgotten where they were. All of them move at once, on the batch axis.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from decisionnet.budget import check
from decisionnet.chunks import Counter
from decisionnet.errors import ModelError
from decisionnet.tensor import Array

_KEPT_SHARE = 0.5
_MEMORY_BETWEEN_STEPS = 0.3
_MEMORY_AT_THE_END = 0.05
_MOST_MOVES = 30
_MOST_MOVES_AT_THE_END = 150
_MOST_STEPS = 200
_ACCEPTED_SHARE = 0.35
_FEWEST_POSSIBLE = 20
_MOST_PARTS = 16
_POINTS_PER_DIMENSION = 10
_WIDENING = 1.3


class Posterior(NamedTuple):
    """``memory`` is how far the last moves left the points correlated with their resampled ones."""

    scores: Array
    memory: float


class _Normal(NamedTuple):
    centre: Array
    shape: Array
    inverse: Array

    @classmethod
    def fitted(cls, points: Array, *, widening: float = 1.0) -> _Normal:
        covariance = np.atleast_2d(np.cov(points))
        # Resampling can leave the points with next to no spread in some direction.
        covariance += 1e-10 * np.diag(np.diag(covariance) + 1e-10)
        shape = widening * np.linalg.cholesky(covariance)
        return cls(points.mean(axis=1, keepdims=True), shape, np.linalg.inv(shape))

    def at(self, whitened: Array) -> Array:
        return np.asarray(self.centre + self.shape @ whitened)

    def whitened(self, points: Array) -> Array:
        return np.asarray(self.inverse @ (points - self.centre))

    def log_density(self, points: Array) -> Array:
        size = np.log(np.diag(self.shape)).sum()
        return np.asarray(-np.square(self.whitened(points)).sum(axis=0) / 2 - size)


class Tempering:
    """``log_likelihood`` takes a row of scores for each dimension, with a column for each point."""

    def __init__(
        self,
        log_likelihood: Callable[[Array], Array],
        shape: tuple[int, int],
        rng: np.random.Generator,
    ) -> None:
        self._log_likelihood = log_likelihood
        self._rng = rng
        self._scores = rng.standard_normal(shape)
        self._logs = log_likelihood(self._scores)
        self._power = 0.0
        self._stride = 1.0

    def run(self, progress: Counter | None) -> Posterior:
        if np.isfinite(self._logs).sum() < _FEWEST_POSSIBLE:
            raise ModelError(
                "next to no draw from the priors could give these targets. Check that each outcome "
                "can occur at its stage, and that the priors are wide enough."
            )
        for step in range(_MOST_STEPS):
            self._resample()
            if self._power == 1:
                memory = self._move(_MEMORY_AT_THE_END, _MOST_MOVES_AT_THE_END)
                return Posterior(self._scores[:, self._rng.permutation(len(self._logs))], memory)
            self._move(_MEMORY_BETWEEN_STEPS, _MOST_MOVES)
            if progress:
                progress(step + 1, step + 2 + round(-2 * np.log10(self._power)))
        raise ModelError("the targets lie too far outside what the priors allow. Check both.")

    def _weights(self, rise: float) -> Array:
        weights = np.exp(rise * (self._logs - self._logs.max()))
        return np.asarray(weights / weights.sum())

    def _resample(self) -> None:
        """Raise the likelihood's power as far as the weights allow, and draw by them."""
        wanted = _KEPT_SHARE * np.isfinite(self._logs).sum()
        rise = left = 1 - self._power
        while 1 / np.square(self._weights(rise)).sum() < wanted:
            rise *= 0.8
        count = len(self._logs)
        marks = (self._rng.random() + np.arange(count)) / count
        chosen = np.minimum(np.searchsorted(self._weights(rise).cumsum(), marks), count - 1)
        self._scores = self._scores[:, chosen]
        self._logs = self._logs[chosen]
        self._power = 1.0 if rise == left else self._power + rise

    def _move(self, wanted: float, most: int) -> float:
        """Make Metropolis moves until the points' memory is this low, and return it.

        Steps that keep one normal follow a straight ridge, in any number of dimensions. Jumps drawn
        from a mixture of normals follow a curved one, and reach other peaks. The two take turns.
        """
        whole = _Normal.fitted(self._scores)
        start = whole.whitened(self._scores)
        parts = _parts_of(self._scores, start, self._rng)
        for move in range(most):
            check()
            noise = self._rng.standard_normal(start.shape)
            if move % 2 and parts:
                picked = self._rng.integers(len(parts), size=len(self._logs))
                proposed = np.empty(start.shape)
                for number, part in enumerate(parts):
                    proposed[:, picked == number] = part.at(noise[:, picked == number])
                self._consider(proposed, parts)
            else:
                kept = np.sqrt(1 - self._stride**2) * whole.whitened(self._scores)
                accepted = self._consider(whole.at(kept + self._stride * noise), [whole])
                self._stride = min(self._stride * np.exp(accepted - _ACCEPTED_SHARE), 1.0)
            memory = float((start * whole.whitened(self._scores)).mean(axis=1).max())
            if memory <= wanted:
                break
        return max(memory, 0.0)

    def _consider(self, proposed: Array, kept: Sequence[_Normal]) -> float:
        """Take or leave proposals that keep an even mixture, and return the share that is taken."""

        def excess(scores: Array, logs: Array) -> Array:
            mixture = np.logaddexp.reduce([part.log_density(scores) for part in kept])
            return np.asarray(self._power * logs - np.square(scores).sum(axis=0) / 2 - mixture)

        logs = self._log_likelihood(proposed)
        loss = excess(self._scores, self._logs) - excess(proposed, logs)
        is_taken = self._rng.standard_exponential(len(logs)) > loss
        self._scores = np.where(is_taken, proposed, self._scores)
        self._logs = np.where(is_taken, logs, self._logs)
        return float(is_taken.mean())


def _parts_of(scores: Array, whitened: Array, rng: np.random.Generator) -> list[_Normal]:
    """Return a wide normal for the points that are nearest to each of a few of them."""
    dimensions, count = scores.shape
    anchors = whitened[:, rng.choice(count, _MOST_PARTS, replace=False)]
    nearest = (np.square(anchors).sum(axis=0)[:, None] - 2 * anchors.T @ whitened).argmin(axis=0)
    groups = [scores[:, nearest == number] for number in range(_MOST_PARTS)]
    enough = _POINTS_PER_DIMENSION * dimensions
    return [_Normal.fitted(each, widening=_WIDENING) for each in groups if each.shape[1] >= enough]
