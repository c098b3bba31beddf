"""The price at which information breaks even under a utility curve (Xu 2003, 2.1.1.2).

Under exponential utility it is the difference of two certain equivalents. On any other curve the
price changes the attitude to what is left, so it has to be searched for.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from decisionnet.budget import Budget, import_slowly
from decisionnet.core.optimum import Method, Optimum
from decisionnet.core.problem import Problem
from decisionnet.core.stages import AnyProblem
from decisionnet.core.utility import Curve
from decisionnet.solvers.planner import PLANNER, AnyRules
from decisionnet.solvers.shared_pass import Bounds

_ROUNDING = 1e-12


def break_even(changed: AnyProblem, base: Bounds, budget: Budget, *, least: float = 0.0) -> Bounds:
    """Return the baseline plus that price, which stands in for the changed problem's optimum.

    The price is no lower than ``least``, which is negative for a change that may do harm.
    """
    curve = changed.utility
    assert isinstance(curve, Curve)
    most = changed.ceiling() - base.lower
    rounding = _ROUNDING * abs(base.lower) + (
        changed.residue if isinstance(changed, Problem) else 0
    )

    @cache
    def paying(price: float) -> Optimum[AnyRules]:
        return PLANNER.optimise(replace(changed, utility=replace(curve, price=price)), budget)

    def surely_gained(price: float) -> float:
        return max(paying(price).lower - price - base.upper, least - most)

    def perhaps_gained(price: float) -> float:
        return max(paying(price).upper - price - base.lower, least - most)

    # The two searches are the same, and share their solves, wherever those are exact.
    lowest = _price_with_no_gain(surely_gained, least, most, rounding)
    highest = _price_with_no_gain(perhaps_gained, least, most, rounding)
    lower = base.upper + lowest if lowest > 0 else base.lower + lowest
    return Bounds(lower, max(lower, base.lower + highest), Method.BREAK_EVEN)


def _price_with_no_gain(
    gain: Callable[[float], float], least: float, most: float, rounding: float
) -> float:
    optimize = import_slowly("scipy.optimize")
    free = gain(0.0)
    end = most if free > 0 else least
    if abs(free) <= rounding or end * free <= 0:
        return 0.0
    # The search starts from the gain itself, since a rare prize may put the ceiling far away.
    side = math.copysign(1, free)
    size = min(2 * abs(free), abs(end))
    while (left := side * gain(side * size)) >= 0 and size < abs(end):
        size = min(4 * size, abs(end))
    if left >= 0:
        return side * size
    return float(optimize.brentq(gain, 0.0, side * size, xtol=1e-13 * size, disp=False))
