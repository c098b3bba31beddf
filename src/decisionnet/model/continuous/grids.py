"""A grid of points for a number that exists in every stage, and its transitions between them.

A value between two points is shared between them in the proportion that keeps its mean. So the
error falls with the square of the spacing, or with the spacing itself where an amount has a step.
Coarser grids show how large it is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from decisionnet.model.continuous.draws import FAR
from decisionnet.model.continuous.varying import Spread, Varying
from decisionnet.model.intervals import between
from decisionnet.model.parameters.families import COUNTS, share_of
from decisionnet.tensor import Array

_SCORE = "\0score"
_FEWEST_SCORES = 15
_USUAL_SCORES = 200
_MOST_SCORES_FOR_A_POINT = 8
_CHEAP_ENTRIES = 100_000
FARTHEST_POINT = 3.6
"""The points among some values go this far into their tails, as a normal score."""
# The spacing in the middle is this share of what even spacing would be.
_CROWDING = 0.6


def rounded(points: Array) -> Array:
    """Return the different numbers, each with no more digits than tell it from its neighbours."""
    points = np.unique(points)
    if len(points) < 2:
        return points
    gaps = np.diff(points)
    nearest = np.minimum(np.append(gaps, gaps[-1]), np.insert(gaps, 0, gaps[0]))
    decimals = 1 - np.floor(np.log10(nearest)).astype(int)
    return np.unique([round(p, d) for p, d in zip(points.tolist(), decimals.tolist(), strict=True)])


def points_among(values: Array, count: int) -> Array:
    """Return up to ``count`` points, which are closest where the values are most common."""
    distinct = np.unique(values)
    if len(distinct) <= count:
        return distinct
    even = np.linspace(-1, 1, count - 2)
    shares = share_of(FARTHEST_POINT * (_CROWDING * even + (1 - _CROWDING) * even**3))
    return np.unique([distinct[0], *np.quantile(values, shares, method="nearest"), distinct[-1]])


def resampled(values: Array, points: Array, chances: Array) -> Array:
    """Return the values, repeated or thinned so that those near each point have its chance."""
    values = np.sort(values)
    nearest = np.searchsorted((points[1:] + points[:-1]) / 2, values)
    weights = chances[nearest] / np.bincount(nearest)[nearest]
    shares = np.cumsum(weights)
    return np.asarray(values[np.searchsorted(shares, np.linspace(0, shares[-1], len(values)))])


def onto_grid(
    spread_with: Callable[[Sequence[Varying]], Spread],
    grid: Varying,
    *,
    can_be_missing: bool,
    coarsening: float,
    reach: float,
) -> Varying:
    """Return the chance of each point of a node's grid, and last of ``n/a`` if it can be that.

    The distribution is held within ``reach``, as a normal score.
    """
    [name], points = grid
    spread = spread_with([])
    families = spread.formulas.families
    if families and families <= set(COUNTS):
        axes, below = spread.below(np.append((points[1:] + points[:-1]) / 2, np.inf), name)
        is_missing = np.isnan(below[..., :1])
        below[below < share_of(np.array(-reach))] = 0
        below[below > share_of(np.array(reach))] = 1
        below[..., -1] = 1
        chances = np.where(is_missing, 0.0, np.maximum(np.diff(below, prepend=0.0), 0))
        table = np.concatenate([chances, is_missing], axis=-1)
        return Varying(axes, table if can_be_missing else chances)

    scores = np.zeros(1)
    if families:
        size = spread.count * spread.formulas.formula_table.cells.size
        scores = np.linspace(-FAR, FAR, _scores_for(len(points), size, coarsening))
    weights = np.exp(-(scores**2) / 2)
    score = Varying((_SCORE,), np.clip(scores, -reach, reach))
    values = spread_with([score]).numbers(score)
    rows = tuple(axis for axis in values.axes if axis != _SCORE)
    table = _shared_out(values.over((*rows, _SCORE)), weights / weights.sum(), points)
    return Varying((*rows, name), table if can_be_missing else table[..., :-1])


def _scores_for(points: int, rows: int, coarsening: float) -> int:
    """Return how many scores stand for a distribution. A coarser grid has fewer in proportion."""
    finest = points * coarsening
    cheap = min(_CHEAP_ENTRIES // rows, _MOST_SCORES_FOR_A_POINT * finest)
    count = round(max(cheap, min(finest, _USUAL_SCORES)) / coarsening)
    return max(count, _FEWEST_SCORES) | 1


def _shared_out(values: Array, weights: Array, points: Array) -> Array:
    """Return the weights along the last axis, moved to the points. The last entry has NaN's."""
    width = len(points) + 1
    is_missing = np.isnan(values)
    lower, upper, share = between(points, np.where(is_missing, points[0], values))
    share = np.clip(share, 0, 1)
    lower = np.where(is_missing, len(points), lower)
    rows = values.size // len(weights)
    starts = (width * np.arange(rows)).reshape(*values.shape[:-1], 1)
    table = np.bincount((starts + lower).ravel(), (weights * (1 - share)).ravel(), rows * width)
    table += np.bincount((starts + upper).ravel(), (weights * share).ravel(), rows * width)
    return table.reshape(*values.shape[:-1], width)
