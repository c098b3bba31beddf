"""When a row of probabilities is near enough to summing to 1, so that it can be rescaled.

Any row may be off by ``ROW_SUM_TOLERANCE``. A row written to three or more decimals may also be off
by as much as rounding its entries can explain, as six times 0.167 is. The decimals are read from
the numbers and not from their text, because spreadsheets and arrays keep no trailing zeros.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from decisionnet.model.cells import ROW_SUM_TOLERANCE
from decisionnet.tensor import Array

SLIGHTLY_NEGATIVE = 1e-6
"""A probability this little below 0 is 0. Tools that subtract in single precision write such."""

_FEWEST_DECIMALS = 3
_MOST_DECIMALS = 9
# A zero may be a rounded small number, but a long run of zeros must not excuse a missing entry.
_MOST_ROUNDED_ZEROS = 2
_FLOAT_ERROR = 1e-12
_SMALL_REMAINDER = 1e-4
_LEAST_REMAINDER = 1e-15


def without_slight_negatives(probabilities: Array) -> Array:
    """Return the probabilities, with those that are barely negative made 0."""
    return np.where((probabilities < 0) & (probabilities >= -SLIGHTLY_NEGATIVE), 0.0, probabilities)


def sums_to_one(table: Array) -> Array:
    """Return, for each row along the last axis, whether it sums to 1 but for rounding."""
    rows = table.reshape(-1, table.shape[-1])
    accepted = np.abs(rows.sum(axis=1) - 1) <= ROW_SUM_TOLERANCE
    doubtful = rows[~accepted]
    row_numbers, columns = np.nonzero(doubtful)
    entries = doubtful[row_numbers, columns]
    accepted[~accepted] = sparse_rows_sum_to_one(entries, row_numbers, doubtful.shape)
    return np.reshape(accepted, table.shape[:-1])


def sparse_rows_sum_to_one(entries: Array, rows: Array, shape: tuple[int, ...]) -> Array:
    """Return the same for a matrix that is given as its nonzero entries and the row of each."""
    count, width = shape
    excess = np.bincount(rows, entries, count) - 1
    accepted = np.abs(excess) <= ROW_SUM_TOLERANCE + _FLOAT_ERROR
    doubtful = ~accepted[rows]
    rows = rows[doubtful]
    decimals = _decimals(entries[doubtful])
    finest = np.zeros(count, dtype=int)
    np.maximum.at(finest, rows, decimals)

    # Beside 0.1667, the entry 0.25 stands for 0.2500.
    decimals = np.where(decimals < _FEWEST_DECIMALS, finest[rows], decimals)
    most_over = np.bincount(rows, 0.5 * 10.0**-decimals, count)
    zeros = np.minimum(width - np.bincount(rows, minlength=count), _MOST_ROUNDED_ZEROS)
    most_under = most_over + zeros * 0.5 * 10.0**-finest
    # A half is rounded up, so a row can reach the upper limit and not the lower one.
    explained = (excess <= most_over + _FLOAT_ERROR) & (-excess < most_under - _FLOAT_ERROR)
    return np.asarray(accepted | (explained & (finest >= _FEWEST_DECIMALS)))


def _decimals(entries: Array) -> Array:
    """Return how many decimals each number needs, up to ``_MOST_DECIMALS``."""
    needed = np.full(len(entries), _MOST_DECIMALS)
    for count in reversed(range(_MOST_DECIMALS)):
        needed[np.abs(entries - entries.round(count)) <= 1e-15] = count
    return needed


def what_is_left(cells: Sequence[float]) -> float:
    """Return 1 less these probabilities, or 0 if only rounding is left.

    A small remainder is worked out in decimals, since a float near 1 holds few of its digits.

    >>> what_is_left([0.999999999999999]), what_is_left([1 / 3, 2 / 3])
    (1e-15, 0.0)
    """
    left = 1 - math.fsum(cells)
    if left < _SMALL_REMAINDER:
        left = float(1 - sum(Decimal(repr(cell)) for cell in cells))
    return left if left >= _LEAST_REMAINDER else 0.0
