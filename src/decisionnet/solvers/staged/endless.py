"""The value of going on for ever, by modified policy iteration.

If one more stage changes the carried value by between ``low`` and ``high`` everywhere, all the
further stages change it by at most that over 1 - discount (MacQueen 1966). This bounds the optimum
from above and the greedy rules from below, however the carried value was reached. Where plain
iteration closes the gap slowly, the rules are evaluated by a Krylov method. It needs only the same
stage step, so transitions stay factored or sparse.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from decisionnet.limits import Budget
from decisionnet.solvers.staged.step import StageStep
from decisionnet.tensor import Array

_TARGET = 1e-12
_ROUNDING = 8 * 2.0**-52
_SLOW = 0.5
_MOST_EVALUATIONS = 200
_MOST_KRYLOV_STEPS = 300


class Stationary(NamedTuple):
    """The true value of all that follows is the carried one plus from ``below`` to ``above``."""

    carried: list[Array]
    choices: list[Array]
    below: float
    above: float
    converged: bool


def solve_endless(
    step: StageStep, stage: int, carried: list[Array], discount: float, steady: bool, budget: Budget
) -> Stationary:
    """A stage leaves at most ``discount`` of what follows it; if ``steady``, just that."""
    ahead = discount / (1 - discount)
    gap, evaluations = np.inf, 0
    while True:
        following, choices = step.run(stage, carried, rewards=1)
        changes = [new - old for new, old in zip(following, carried, strict=True)]
        low = ahead * float(sum([change.min() for change in changes]))
        high = ahead * float(sum([change.max() for change in changes]))
        if not steady:
            low, high = min(low, 0), max(high, 0)
        size = sum(float(np.abs(table).max()) for table in following)
        rounding = _ROUNDING * ahead * size
        converged = high - low <= max(_TARGET * (size + abs(low)), rounding)
        if converged or not budget.seconds_left:
            if steady and following:
                following[0], low, high = following[0] + low, 0.0, high - low
            return Stationary(following, choices, low, high, bool(converged))
        try:
            if high - low > _SLOW * gap and evaluations < _MOST_EVALUATIONS:
                evaluations += 1
                following = _evaluated(step, stage, carried, changes, choices) or following
        except KeyboardInterrupt:
            budget.stop()
        carried, gap = following, high - low


def _evaluated(
    step: StageStep, stage: int, carried: list[Array], changes: list[Array], rules: Sequence[Array]
) -> list[Array] | None:
    """The value of following the rules for ever, or None if the method did not get closer to it."""
    from scipy.sparse.linalg import LinearOperator, bicgstab

    ends = np.cumsum([table.size for table in carried])

    def tables(vector: Array) -> list[Array]:
        return [
            part.reshape(t.shape)
            for part, t in zip(np.split(vector, ends[:-1]), carried, strict=True)
        ]

    def joined(parts: Sequence[Array]) -> Array:
        return np.concatenate([np.ravel(part) for part in parts])

    def less_its_future(vector: Array) -> Any:
        return vector - joined(step.run(stage, tables(vector), rewards=0, rules=rules)[0])

    residual = joined(changes)
    norm = np.linalg.norm(residual)
    operator = LinearOperator((len(residual),) * 2, less_its_future, dtype=float)
    with np.errstate(all="ignore"):
        correction = (
            norm * bicgstab(operator, residual / norm, rtol=1e-7, maxiter=_MOST_KRYLOV_STEPS)[0]
        )
        if not np.linalg.norm(residual - less_its_future(correction)) < _SLOW * norm:
            return None
    return [table + part for table, part in zip(carried, tables(correction), strict=True)]
