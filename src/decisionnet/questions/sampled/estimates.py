"""Means of independent replicates, and how far they may be from the truth."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from decisionnet.model.parameters.families import special

CONFIDENCE = 0.99
# The errors of scrambled points have longer tails than a normal, so the margins are set wider.
_NOMINAL_TAIL = 0.002
# This share of a mean is allowed for the tails that no draw reaches.
_BEYOND_THE_DRAWS = 1e-7


class Mean(NamedTuple):
    """The truth is within ``margin`` of ``value`` at least as often as ``CONFIDENCE``."""

    value: float
    standard_error: float
    margin: float


def mean_of(replicates: Sequence[float]) -> Mean:
    """Return the mean. A single replicate is one that had nothing to draw."""
    first = replicates[0]
    offsets = np.array(replicates) - first
    if len(offsets) == 1:
        return Mean(first, 0.0, 0.0)
    error = float(offsets.std(ddof=1)) / math.sqrt(len(offsets))
    width = float(special().stdtrit(len(offsets) - 1, 1 - _NOMINAL_TAIL))
    value = first + float(offsets.mean())
    return Mean(value, error, width * error + _BEYOND_THE_DRAWS * abs(value))


class Earnings(NamedTuple):
    """What a policy earns, in the solvers' sign.

    Attributes
    ----------
    replicates
        Its total on each independent set of draws, none of which helped to choose it.
    bias
        How far the grids, and the tails beyond the draws, may have moved that.
    shortfall
        How much more the best policy may earn.
    draws
        How many there were in all.
    """

    replicates: Sequence[float]
    bias: float = 0.0
    shortfall: float = 0.0
    draws: int = 0

    @property
    def mean(self) -> Mean:
        return mean_of(self.replicates)

    @property
    def bounds(self) -> tuple[float, float]:
        value, _, margin = self.mean
        margin += self.bias
        return value - margin, value + margin + self.shortfall
