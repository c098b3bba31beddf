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
    if most > 0 and gain(0.0) > 1e-11 * most:
        price = most if gain(most) >= 0 else brentq(gain, 0.0, most, xtol=1e-13 * most)
    return Bounds(base.lower + price, base.lower + price, "break-even")
