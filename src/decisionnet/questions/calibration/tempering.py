"""Draws from a posterior by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

The points start as draws from the prior, on the scale of normal scores. The likelihood comes in by
steps that each keep half of the effective draws. After each step the points are resampled, and
moved until they have forgotten where they were. All of them move at once, on the batch axis.
"""

from __future__ import annotations

from collections.abc import Callable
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


class Posterior(NamedTuple):
    """``memory`` is how far the last moves left the points correlated with their resampled ones."""

    scores: Array
    memory: float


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

        The proposals keep a normal that is fitted to the points, so they follow a straight ridge.
        """
        before = self._scores
        centre = before.mean(axis=1, keepdims=True)
        covariance = np.atleast_2d(np.cov(before))
        shape = np.linalg.cholesky(covariance + 1e-10 * np.diag(np.diag(covariance) + 1e-10))
        start = whitened = np.linalg.solve(shape, before - centre)
        for _ in range(most):
            check()
            noise = self._rng.standard_normal(before.shape)
            proposed = np.sqrt(1 - self._stride**2) * whitened + self._stride * noise
            scores = centre + shape @ proposed
            logs = self._log_likelihood(scores)
            gain = self._power * (logs - self._logs)
            gain += (_squared(self._scores) - _squared(scores)) / 2
            gain += (_squared(proposed) - _squared(whitened)) / 2
            is_accepted = self._rng.standard_exponential(len(logs)) > -gain
            self._scores = np.where(is_accepted, scores, self._scores)
            self._logs = np.where(is_accepted, logs, self._logs)
            whitened = np.where(is_accepted, proposed, whitened)
            self._stride = min(self._stride * np.exp(is_accepted.mean() - _ACCEPTED_SHARE), 1.0)
            if (memory := float((start * whitened).mean(axis=1).max())) <= wanted:
                break
        return max(memory, 0.0)


def _squared(points: Array) -> Array:
    return np.asarray(np.square(points).sum(axis=0))
