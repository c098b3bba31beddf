"""Quantile functions that have no closed form, read from a spline where that is as good.

Inverting a distribution function numerically takes microseconds for each draw. Against the normal
score a quantile is smooth, so a cubic spline gives the same draws much faster.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any

import numpy as np

from decisionnet.budget import import_slowly
from decisionnet.tensor import Array

_REACH = 5.0
_PIECES = 1024
_FEWEST_SCORES = 256
# A spline is used only if it moves no draw by more than this, as a normal score.
_TOLERANCE = 1e-7


def tabulated(exact: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function of scores and shapes that is quick for many scores of one distribution."""

    @lru_cache(maxsize=256)
    def spline_for(*shapes: float) -> Any:
        scores, step = np.linspace(-_REACH, _REACH, 2 * _PIECES + 1, retstep=True)
        values = exact(scores, *shapes)
        if not np.isfinite(values).all():
            return None
        spline = import_slowly("scipy.interpolate").CubicSpline(scores[::2], values[::2])
        slopes = np.diff(values[::2]) / (2 * step)
        errors = np.abs(spline(scores[1::2]) - values[1::2])
        return spline if (errors < _TOLERANCE * slopes).all() else None

    @wraps(exact)
    def quantile(score: Array, *shapes: Any) -> Any:
        if np.size(score) < _FEWEST_SCORES or any(np.size(shape) > 1 for shape in shapes):
            return exact(score, *shapes)
        single = [np.asarray(shape, dtype=float).item() for shape in shapes]
        if (spline := spline_for(*single)) is None:
            return exact(score, *shapes)
        values = spline(score)
        is_far = np.abs(score) > _REACH
        values[is_far] = exact(score[is_far], *single)
        return values.reshape(np.broadcast(score, *shapes).shape)

    return quantile
