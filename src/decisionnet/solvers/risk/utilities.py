"""An attitude to risk, applied to a list of totals.

Utilities are measured from that of some total, the origin. Near it they keep their digits, however
far away the other totals lie. The totals here are without the constant that every policy gets.
"""

from __future__ import annotations

import math
from typing import Protocol

import numpy as np

from decisionnet.core.certain_equivalent import equivalent_along
from decisionnet.core.constants import nearest_zero
from decisionnet.core.utility import Additive, Curve, Utility
from decisionnet.errors import Fault, ModelError
from decisionnet.solvers.risk.totals import TotalAsNode
from decisionnet.solvers.stakes import AIM
from decisionnet.tensor import Array

# In spans of the utilities: what a total is worth where a price takes it outside the curve, and
# where its utility is infinitely bad.
_PRICED_OUT = -1e9
_RUIN = -1e120
# A utility of e to this power stands for any that is larger still.
_LARGEST_EXPONENT = 200
_BISECTIONS = 200
_STEP = 1e-3


class Utilities(Protocol):
    totals: Array
    has_origin: bool
    """Whether the origin makes any difference to the table."""

    def table(self, origin: float | None = None) -> Array:
        """Return each total's utility, less that of ``origin``."""

    def equivalent(self, utility: Array | float, origin: float | None = None) -> Array:
        """Return the least sure total that has this much utility, measured in the same way."""

    def slope(self, origin: float, amounts: float) -> float:
        """Return how fast the utility rises at the origin, on the scale of these amounts."""

    def blur(self, total: float) -> float:
        """Return how far rounding in the utilities themselves can move a certain equivalent."""

    def worth(self, chances: Array) -> Array:
        """Return the certain equivalent of each distribution over the totals, on the last axis."""

    def rank(self, chances: Array, origin: float | None) -> Array:
        """Return numbers that are in the same order as those, and may be quicker to find."""


def utilities_for(total_node: TotalAsNode, attitude: Utility) -> Utilities:
    if isinstance(attitude, Additive):
        return Linear(total_node.totals)
    if isinstance(attitude, Curve):
        return _OnCurve(total_node, attitude)
    return _Exponential(total_node.totals, attitude.tolerance)


class Linear:
    """The mean of any amounts that go with the totals."""

    has_origin = False

    def __init__(self, totals: Array) -> None:
        self.totals = totals

    def table(self, origin: float | None = None) -> Array:
        return self.totals

    def equivalent(self, utility: Array | float, origin: float | None = None) -> Array:
        return np.asarray(utility)

    def slope(self, origin: float, amounts: float) -> float:
        return 1.0

    def blur(self, total: float) -> float:
        return 0.0

    def worth(self, chances: Array) -> Array:
        return np.asarray(chances @ self.totals)

    def rank(self, chances: Array, origin: float | None) -> Array:
        return self.worth(chances)


class _Exponential:
    has_origin = True

    def __init__(self, totals: Array, tolerance: float) -> None:
        self.totals = totals
        self.tolerance = tolerance

    def table(self, origin: float | None = None) -> Array:
        exponents = ((origin or 0.0) - self.totals) / self.tolerance
        return np.asarray(-self.tolerance * np.expm1(np.minimum(exponents, _LARGEST_EXPONENT)))

    def equivalent(self, utility: Array | float, origin: float | None = None) -> Array:
        origin = origin or 0.0
        # A prize that had to be cut down leaves nothing known about what lies above.
        if self.tolerance < 0 and origin - self.totals[-1] < _LARGEST_EXPONENT * self.tolerance:
            return np.full(np.shape(utility), math.inf)
        with np.errstate(divide="ignore"):
            logs = np.log1p(np.maximum(-np.asarray(utility) / self.tolerance, -1))
        return np.asarray(origin - self.tolerance * logs)

    def worth(self, chances: Array) -> Array:
        totals = self.totals.reshape(-1, *[1] * (chances.ndim - 1))
        return equivalent_along(np.moveaxis(chances, -1, 0), totals, self.tolerance)

    def slope(self, origin: float, amounts: float) -> float:
        return 1.0

    def blur(self, total: float) -> float:
        return 0.0

    def rank(self, chances: Array, origin: float | None) -> Array:
        return self.worth(chances)


class _OnCurve:
    """With no origin, utilities are measured from the one that is nearest zero."""

    has_origin = True

    def __init__(self, total_node: TotalAsNode, curve: Curve) -> None:
        self.curve = curve
        self.constant = total_node.constant
        self.totals = total_node.totals
        self.direction = 1.0
        possible = self.totals[total_node.possible]
        raw = self._raw(possible)
        defined = _require_a_curve(curve, possible + self.constant, raw)

        self.listed = possible[defined] if defined.any() else possible
        raw = raw[defined] if defined.any() else np.zeros(1)
        self.direction = -1.0 if raw[-1] < raw[0] else 1.0
        self.nearest_zero = self.direction * nearest_zero(raw)
        self.span = float(abs(raw[-1] - raw[0])) or 1.0
        self.ruin = (_PRICED_OUT if curve.price else _RUIN) * self.span

    def _raw(self, totals: Array) -> Array:
        return self.direction * self.curve(totals + self.constant)

    def _utility(self, totals: Array, origin: float | None) -> Array:
        zero = self.nearest_zero
        if origin is not None and math.isfinite(origin):
            zero = float(self._raw(np.array(origin)))
        raw = self._raw(totals)
        return np.where(np.isfinite(raw), raw - zero, self.ruin)

    def table(self, origin: float | None = None) -> Array:
        return self._utility(self.totals, origin)

    def equivalent(self, utility: Array | float, origin: float | None = None) -> Array:
        own = self._utility(self.listed, origin)
        place = np.minimum(np.searchsorted(own, utility), len(own) - 1)
        high = self.listed[place]
        low = self.listed[np.maximum(place - 1, 0)]
        # A sure total is its own equivalent, with no rounding.
        is_low = np.abs(own[np.maximum(place - 1, 0)] - utility) <= 4e-16 * np.abs(utility)
        is_high = np.abs(own[place] - utility) <= 4e-16 * np.abs(utility)
        high = np.where(is_low, low, high)
        low = np.where(is_high, high, low)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            if ((middle == low) | (middle == high)).all():
                break
            enough = self._utility(middle, origin) >= utility
            low = np.where(enough, low, middle)
            high = np.where(enough, middle, high)
        return np.where(np.less(utility, own[0] - 1e-12 * self.span), -np.inf, high)

    def worth(self, chances: Array) -> Array:
        return self.equivalent(self.rank(chances, None))

    def slope(self, origin: float, amounts: float) -> float:
        ends = origin + _STEP * amounts * np.array([-1, 1])
        ends = np.clip(ends, self.listed[0], self.listed[-1])
        return float(np.ptp(self._raw(ends)) / np.ptp(ends)) if np.ptp(ends) else 0.0

    def blur(self, total: float) -> float:
        place = int(np.searchsorted(self.listed, total))
        near = self.listed[max(place - 1, 0) : place + 2]
        raw = self._raw(near)
        if not math.isfinite(total) or not np.ptp(raw):
            return 0.0
        own = float(self._raw(np.array(total)))
        as_written = total + self.constant + self.curve.constant
        blur = 2 * (math.ulp(own) * float(np.ptp(near) / np.ptp(raw)) + math.ulp(as_written))
        # That is no doubt at all beside the steps between the totals.
        return blur if blur > AIM * np.diff(near).min() else 0.0

    def rank(self, chances: Array, origin: float | None) -> Array:
        return np.asarray(chances @ self.table(origin))


def require_finite(equivalent: float, curve: Utility) -> None:
    """Refuse a policy that can meet a total whose utility is infinitely bad."""
    if isinstance(curve, Curve) and not curve.price and equivalent == -math.inf:
        message = "'utility': it gives no number for the worst total, which the policy can meet."
        raise ModelError(Fault(message, path=("utility",)))


def _require_a_curve(curve: Curve, totals: Array, utilities: Array) -> Array:
    """Return which totals have a utility.

    Only a price may leave any without, apart from the worst, whose utility may be infinitely bad.
    """
    defined = np.isfinite(utilities)
    steps = np.diff(utilities[defined])
    ruinous = np.isinf(utilities) & (np.cumsum(defined) == 0) & defined.any()
    if not curve.price and not (defined | ruinous).all():
        total = curve.sign * (totals[~(defined | ruinous)][0] + curve.constant)
        message = f"it gives no number for a total of {total:g}, which can occur."
    elif (steps < 0).any() and (curve.sign > 0 or (steps > 0).any()):
        message = "it must rise with the total, or for a cost either rise or fall all the way."
    else:
        return defined
    raise ModelError(Fault(f"'utility': {message}", path=("utility",)))
