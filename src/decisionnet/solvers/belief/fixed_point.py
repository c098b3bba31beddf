"""One side of a monotone contraction's fixed point, found quickly and then made certain.

Anderson's method extrapolates from the last few steps, which copes with a discount near 1. It is
not trusted: if one more step raises nothing by over r, the fixed point is at most r / (1 - modulus)
above, and the same holds downwards. Each entry also allows for its own rounding, so that a ruinous
value in one state does not loosen the bounds in the others.

The cost is a few dozen steps where plain iteration would take thousands (Anderson 1965).
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from decisionnet.budget import Budget, check
from decisionnet.solvers.recurrence import ROUNDING
from decisionnet.tensor import Array

_MEMORY = 12
_FEWEST_STEPS = 3
# An error that has grown this many times over is on its way to overflow.
_DIVERGED = 1e30


def bound_fixed_point(
    step: Callable[[Array], Array],
    start: Array,
    modulus: float,
    side: int,
    tolerance: float,
    budget: Budget,
) -> Array:
    """Values above the fixed point if ``side`` is 1, and below it if -1.

    It stops within ``tolerance`` of it, or when the time is up.
    """
    if not start.size:
        return start
    ahead = modulus / (1 - modulus)
    residuals, images = np.zeros((2, _MEMORY, start.size))
    point = start
    best = start
    least = np.inf
    before: tuple[Array, Array] | None = None
    held = stale = done = 0
    while True:
        check()
        image = step(point)
        done += 1
        stale += 1
        rounding = ROUNDING * np.abs(image)
        residual = image - point
        residual[np.abs(residual) <= rounding] = 0
        error = ahead * float(np.abs(residual).max())
        if error < least:
            best = image + side * ahead * (max(float((side * residual).max()), 0) + 2 * rounding)
            least = error
            stale = 0
            anchor = image
        if least <= tolerance or (done >= _FEWEST_STEPS and budget.should_stop()):
            return best
        if stale > 2 * _MEMORY or not error < _DIVERGED * least:
            if stale > 20 * _MEMORY:
                return best
            # A plain step from the best point always improves on it.
            stale = stale if point is anchor else _MEMORY
            held = 0
            before = None
            point = anchor
            continue
        if before is not None:
            residuals[held % _MEMORY] = residual - before[0]
            images[held % _MEMORY] = image - before[1]
            held += 1
        before = (residual, image)
        point = image
        used = min(held, _MEMORY)
        if used:
            gram = residuals[:used] @ residuals[:used].T
            gram += np.diag(gram.diagonal() * 1e-10 + 1e-300)
            point = image - np.linalg.solve(gram, residuals[:used] @ residual) @ images[:used]
