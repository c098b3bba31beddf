"""The price at which information breaks even under a utility curve (Xu 2003, 2.1.1.2).

Under exponential utility it is the difference of two certain equivalents. On any other curve the
price changes the attitude to what is left, so it has to be searched for.
"""

from __future__ import annotations

from dataclasses import replace

from decisionnet.errors import LimitError
from decisionnet.information.lanes import Bounds
from decisionnet.limits import Budget
from decisionnet.model.attitude import Curve
from decisionnet.model.problem import Problem
from decisionnet.solvers.dispatch import optimise

_ROUNDING = 1e-12


def break_even(informed: Problem, base: Bounds, budget: Budget) -> Bounds:
    """The baseline plus that price, which stands in for the informed optimum."""
    from scipy.optimize import brentq

    curve, most = informed.attitude, informed.ceiling() - base.lower
    assert isinstance(curve, Curve)

    def gain(price: float) -> float:
        best = optimise(replace(informed, attitude=curve._replace(price=price)), budget)
        if best.lower != best.upper or base.lower != base.upper:
            raise LimitError("A break-even price needs the model solved exactly.")
        return max(best.lower - price - base.lower, -most)

    price = 0.0
    if most > 0 and (free := gain(0.0)) > _ROUNDING * abs(base.lower) + informed.dust:
        # The search starts from the gain itself, since a rare prize may put the ceiling far above.
        high = min(2 * free, most)
        while (left := gain(high)) >= 0 and high < most:
            high = min(4 * high, most)
        price = high if left >= 0 else brentq(gain, 0.0, high, xtol=1e-13 * high)
    return Bounds(base.lower + price, base.lower + price, "break-even")
