"""Sparse tables as lists of rows, with one column of states for each axis."""

from __future__ import annotations

import numpy as np

from decisionnet.budget import in_background
from decisionnet.tensor.factor import Array

STATE = np.int32
# Sorting more entries than this can outlast the overrun that a time limit allows.
_LONG_SORT = 2**21


def _keys(rows: Array) -> Array:
    """One integer for each row, in the rows' lexical order, however many columns there are."""
    keys = np.zeros(len(rows), dtype=np.int64)
    bound = 1
    for column in rows.T:
        size = int(column.max(initial=0)) + 1
        if bound * size >= 2**62:
            keys = np.unique(keys, return_inverse=True)[1]
            bound = len(rows)
        keys = keys * size + column
        bound = bound * size
    return keys


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """Return the different rows in order, and the place of each original row among them."""
    return in_background(_distinct_rows, rows) if rows.size > _LONG_SORT else _distinct_rows(rows)


def _distinct_rows(rows: Array) -> tuple[Array, Array]:
    _, first, places = np.unique(_keys(rows), return_index=True, return_inverse=True)
    return rows[first], places


def find_rows(table: Array, rows: Array) -> Array:
    """Return the place in ``table`` of each of ``rows``, or -1."""
    distinct, places = distinct_rows(np.concatenate([table, rows]))
    found = np.full(len(distinct), -1)
    found[places[: len(table)]] = np.arange(len(table))
    return found[places[len(table) :]]


def every_row(shape: list[int]) -> Array:
    return np.argwhere(np.ones(shape, dtype=bool)).astype(STATE)


def with_column(rows: Array, column: Array) -> Array:
    return np.concatenate([rows, column[:, None]], axis=1, dtype=STATE)
