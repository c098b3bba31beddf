"""Solves x = b + M x, where M is a discounted step that is given only as a function.

A Krylov method is accurate only beside the largest entry. So it is used for corrections, each aimed
at the entries whose error is still more than their own rounding. After a few of those, a state that
earns 10 is as accurate as one that loses 1e15.

The corrections use BiCGSTAB or GMRES (Saad 2003), and each costs some tens of steps. If they do not
converge, the total is refused.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from decisionnet.budget import import_slowly
from decisionnet.errors import LimitError
from decisionnet.tensor import Array

ROUNDING = 16 * 2.0**-52
"""What one step's sums may be off by, as a share of the size of their terms."""
_PROGRESS = 0.5
_MOST_KRYLOV_STEPS = 300
_MOST_CORRECTIONS = 100
_LARGEST_BASIS = 20_000_000
_CANCELLED = 1e-6
_UNDERFLOW = 1e-290

LinearStep = Callable[[Array], Array]


def joined(parts: Sequence[Array]) -> Array:
    return np.concatenate([np.zeros(0), *[np.ravel(part) for part in parts]])


def split_like(vector: Array, parts: Sequence[Array]) -> list[Array]:
    pieces = []
    start = 0
    for part in parts:
        pieces.append(vector[start : start + part.size].reshape(part.shape))
        start += part.size
    return pieces


def correction(step: LinearStep, residual: Array) -> Array | None:
    """Return a rough solution of x = residual + step(x), or None if none was found."""
    linalg = import_slowly("scipy.sparse.linalg")
    size = len(residual)
    largest = np.abs(residual).max()
    if not largest:
        return residual
    target = residual / largest
    operator = linalg.LinearOperator(
        (size, size), lambda vector: vector - step(vector), dtype=float
    )
    basis = max(min(size, _MOST_KRYLOV_STEPS, _LARGEST_BASIS // size), 1)
    # The first is quicker, and the second does not break down on chains that go round in cycles.
    methods = (
        partial(linalg.bicgstab, maxiter=min(_MOST_KRYLOV_STEPS, 5 * size)),
        partial(linalg.gmres, restart=basis, maxiter=2),
    )
    for method in methods:
        with np.errstate(all="ignore"):
            found = method(operator, target, rtol=1e-7)[0]
            if np.linalg.norm(target - operator(found)) < _PROGRESS * np.linalg.norm(target):
                return np.asarray(largest * found)
    return None


def corrected(values: Array, step: LinearStep, residual: Array, rounding: Array) -> Array:
    """Return values that are nearer the solution, where they miss it by more than rounding."""
    residual = np.where(np.abs(residual) > rounding / 4, residual, 0)
    change = correction(step, residual)
    better = values + (residual if change is None else change)
    # An entry that should be 0 would otherwise only ever come closer to it.
    return np.where(np.abs(better) < _CANCELLED * np.abs(values), 0, better)


def solve_recurrence(step: LinearStep, constant: Array) -> Array:
    """Return the solution of x = constant + step(x), with each entry right to its own rounding."""
    values = np.zeros(len(constant))
    for _ in range(_MOST_CORRECTIONS):
        residual = constant + step(values) - values
        rounding = ROUNDING * (np.abs(constant) + step(np.abs(values)) + np.abs(values))
        if (np.abs(residual) <= rounding + _UNDERFLOW).all():
            return values
        values = corrected(values, step, residual, rounding)
    raise LimitError(
        "The total over endless stages could not be worked out, since the discount is too slight. "
        "Give a number of stages (--stages)."
    )
