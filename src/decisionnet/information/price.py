"""The price at which information breaks even under a utility curve (Xu 2003, 2.1.1.2).

Under exponential utility it is the difference of two certain equivalents. On any other curve the
price changes the attitude to what is left, so it has to be searched for.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from decisionnet.information.lanes import Bounds
from decisionnet.limits import Budget
from decisionnet.model.attitude import Curve
from decisionnet.model.problem import Problem
from decisionnet.solvers.dispatch import optimise
from decisionnet.solvers.optimum import Optimum

_ROUNDING = 1e-12


def break_even(informed: Problem, base: Bounds, budget: Budget) -> Bounds:
    """Return the baseline plus that price, which stands in for the informed optimum."""
    curve = informed.attitude
    assert isinstance(curve, Curve)
    most = informed.ceiling() - base.lower
    rounding = _ROUNDING * abs(base.lower) + informed.dust

    @cache
    def paying(price: float) -> Optimum:
        return optimise(replace(informed, attitude=curve._replace(price=price)), budget)

    def surely_gained(price: float) -> float:
        return max(paying(price).lower - price - base.upper, -most)

    def perhaps_gained(price: float) -> float:
        return max(paying(price).upper - price - base.lower, -most)

    # The two searches are the same, and share their solves, wherever those are exact.
    lowest = _price_with_no_gain(surely_gained, most, rounding)
    highest = _price_with_no_gain(perhaps_gained, most, rounding)
    lower = base.upper + lowest if lowest else base.lower
    return Bounds(lower, max(lower, base.lower + highest), "break-even")


def _price_with_no_gain(gain: Callable[[float], float], most: float, rounding: float) -> float:
    from scipy.optimize import brentq

    if most <= 0 or (free := gain(0.0)) <= rounding:
        return 0.0
    # The search starts from the gain itself, since a rare prize may put the ceiling far above.
    high = min(2 * free, most)
    while (left := gain(high)) >= 0 and high < most:
        high = min(4 * high, most)
    return high if left >= 0 else float(brentq(gain, 0.0, high, xtol=1e-13 * high, disp=False))
