"""The tie rule: options that differ only by rounding are equal, and the first listed wins."""

from __future__ import annotations

import numpy as np

from decisionnet.tensor import Array

_RELATIVE = 1e-13
_MANY_ROWS = 2048


def tie_threshold(best: Array, scale: float) -> Array:
    """The least value that still ties with ``best``, when utilities are as large as ``scale``."""
    # The absolute part covers sums that cancel to zero. It is capped, so that one huge penalty
    # cannot make real differences elsewhere look like rounding.
    threshold: Array = np.abs(best) * -_RELATIVE
    threshold -= min(1e-12, 1e-15 * scale)
    threshold += best
    return threshold


def rule_entries(rows: int, options: int) -> int:
    """The memory that ``first_best`` takes for its choices, in table entries."""
    return rows if rows < _MANY_ROWS else -(-rows * np.min_scalar_type(-options).itemsize // 8)


def first_best(expected: Array, scale: float) -> tuple[Array, Array]:
    """The best value along the first axis, and the first option that attains it."""
    best = np.maximum.reduce(expected)
    good = expected >= tie_threshold(best, scale)
    if best.size < _MANY_ROWS:
        return best, good.argmax(axis=0)
    # argmax would transpose the table, and then make one call for each row.
    chosen = np.zeros_like(best, dtype=np.min_scalar_type(-len(expected)))
    searching = ~good[0]
    for option in good[1:]:
        chosen += searching
        searching &= ~option
    return best, chosen
