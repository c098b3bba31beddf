"""The tie rule: options that differ only by rounding are equal, and the first listed wins."""

from __future__ import annotations

import numpy as np

from decisionnet.tensor import Array

TIE = 1e-13
"""Values that differ by at most this share of their size are tied."""
_MANY_ROWS = 2048


def tie_threshold(best: Array, residue: float = 0.0, tie: float = TIE) -> Array:
    """Return the least value that still ties with ``best``.

    ``residue`` is what rounding may leave of a sum that cancels to zero: see ``Problem.residue``.
    """
    threshold: Array = np.abs(best) * -tie
    if residue:
        threshold -= residue
    threshold += best
    return threshold


def rule_entries(rows: int, options: int) -> int:
    """Return the memory that ``first_best`` takes for its choices, in table entries."""
    return rows if rows < _MANY_ROWS else -(-rows * np.min_scalar_type(-options).itemsize // 8)


def first_best(expected: Array, residue: float = 0.0, tie: float = TIE) -> tuple[Array, Array]:
    """Return the best value along the first axis, and the first option that ties with it."""
    best = np.maximum.reduce(expected)
    good = expected >= tie_threshold(best, residue, tie)
    if best.size < _MANY_ROWS:
        return best, good.argmax(axis=0)
    # argmax would transpose the table, and then make one call for each row.
    chosen = np.zeros_like(best, dtype=np.min_scalar_type(-len(expected)))
    searching = ~good[0]
    for option in good[1:]:
        chosen += searching
        searching &= ~option
    return best, chosen
