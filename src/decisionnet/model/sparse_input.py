"""Tables that are given as scipy's sparse matrices: one matrix, or one for each parent state."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from decisionnet.errors import listing, quote
from decisionnet.model.cells import describe, is_list
from decisionnet.model.rounding import sparse_rows_sum_to_one, without_slight_negatives
from decisionnet.tensor.sparse import Nonzeros, SparseTable

if TYPE_CHECKING:
    from decisionnet.model.tables import Frame, Row

_MOST_ROWS_NAMED = 6


def is_sparse_matrix(item: Any) -> bool:
    return hasattr(item, "tocsr")


def holds_sparse_matrices(table: Any) -> bool:
    """Return whether the table is a sparse matrix, or lists or mappings that begin with one."""
    if isinstance(table, np.ndarray) and table.dtype != object:
        return False
    while isinstance(table, Mapping) or is_list(table):
        if not len(table):
            return False
        table = next(iter(table.values() if isinstance(table, Mapping) else table))
    return is_sparse_matrix(table)


def read_sparse(written: Any, shape: Row, frame: Frame) -> SparseTable | None:
    """Return the probabilities with each row rescaled, or None after adding faults to ``frame``."""
    from scipy import sparse

    blocks = _blocks(written, shape, frame, ())
    if frame.faults:
        return None
    matrix = sparse.vstack(blocks, format="csr").astype(float)
    matrix.sum_duplicates()
    matrix.data = without_slight_negatives(matrix.data)
    matrix.eliminate_zeros()
    if not (matrix.data > 0).all():
        frame.complain("a probability is negative, or not a number.")
        return None
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    sums = np.bincount(rows, matrix.data, matrix.shape[0])
    wrong = np.flatnonzero(~sparse_rows_sum_to_one(matrix.data, rows, matrix.shape))
    for row in wrong[:_MOST_ROWS_NAMED]:
        states = [int(state) for state in np.unravel_index(row, shape[:-1])]
        frame.complain(f"the probabilities sum to {sums[row]:.6g}, not 1.", states)
    if frame.faults:
        return None
    return SparseTable(shape, Nonzeros(matrix.data / sums[rows], matrix.indices, matrix.indptr))


def _blocks(written: Any, shape: Row, frame: Frame, row: Row) -> list[Any]:
    """Return the matrices that cover the table's rows under these states of its first parents."""
    from scipy import sparse

    depth = len(row)
    is_dense_matrix = isinstance(written, np.ndarray) and written.dtype.kind in "biuf"
    if is_sparse_matrix(written) or is_dense_matrix:
        wanted = (math.prod(shape[depth:-1]), shape[-1])
        if written.shape == wanted:
            return [sparse.csr_array(written)]
        frame.complain(f"expected a sparse matrix of shape {wanted}, found {written.shape}.", row)
        return []
    if depth == len(frame.given):
        frame.complain(f"expected a sparse matrix, found {describe(written)}.", row)
        return []
    states = frame.states[depth]
    if isinstance(written, Mapping):
        by_state = {str(state): part for state, part in written.items()}
        if by_state.keys() == set(states):
            written = [by_state[state] for state in states]
    if not is_list(written) or len(written) != len(states):
        parent = quote(frame.given[depth])
        frame.complain(f"expected a matrix for each state of {parent}: {listing(states)}.", row)
        return []
    return [
        block
        for state, part in enumerate(written)
        for block in _blocks(part, shape, frame, (*row, state))
    ]
