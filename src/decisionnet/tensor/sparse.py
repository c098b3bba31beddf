"""A large table that is mostly zeros keeps its nonzeros beside it, for as long as it lives."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from decisionnet.tensor.factor import Array

_SMALLEST = 100_000
_DENSEST = 0.1

_NONZEROS: dict[int, tuple[Array, Array, Array]] = {}


def note_if_sparse(table: Array) -> None:
    """The table must never change afterwards."""
    if table.size >= _SMALLEST and np.count_nonzero(table) <= _DENSEST * table.size:
        places = np.flatnonzero(table)
        rows, columns = np.divmod(places, table.shape[-1])
        starts = np.searchsorted(rows, np.arange(table.size // table.shape[-1] + 1))
        _NONZEROS[id(table)] = (
            table.flat[places],
            columns.astype(np.int32),
            starts.astype(np.int32),
        )
        weakref.finalize(table, _NONZEROS.pop, id(table))


def sparse_rows(table: Array) -> Any:
    """A noted table as a sparse matrix with its last axis for columns, and otherwise None."""
    if (nonzeros := _NONZEROS.get(id(table))) is None:
        return None
    from scipy.sparse import csr_array

    return csr_array(nonzeros, shape=(table.size // table.shape[-1], table.shape[-1]))
