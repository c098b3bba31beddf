"""What every solver returns."""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar, cast

from decisionnet.stopping import Stop

Progress = Callable[[float, float], None]
"""Hears the lower and upper bound whenever a search may have moved them."""


class Method(StrEnum):
    """The methods, under the names that answers give them."""

    STEPWISE = "stepwise"
    SLICED = "sliced"
    CONDENSATION = "condensation"
    ENUMERATION = "enumeration"
    INTEGER_PROGRAM = "integer-program"
    GROUPS_IN_TURN = "groups-in-turn"
    LOCAL_SEARCH = "local-search"
    LIMITED_MEMORY = "limited-memory"
    EVERY_ORDER = "every-order"
    LOOKAHEAD = "lookahead"
    ONE_ORDER = "one-order"
    STAGED = "staged"
    POLICY_ITERATION = "policy-iteration"
    BELIEFS = "beliefs"
    """One of the next three, according to how the search goes."""
    REACHABLE_BELIEFS = "reachable-beliefs"
    INCREMENTAL_PRUNING = "incremental-pruning"
    BELIEF_SEARCH = "belief-search"
    PARTS = "parts"
    GRAPH = "graph"
    REVERSE_PASS = "reverse pass"
    BREAK_EVEN = "break-even"
    SAMPLING = "sampling"
    GRID = "grid"
    REGRESSION = "regression"
    BOUNDS = "bounds"


P = TypeVar("P", covariant=True)
Q = TypeVar("Q")


class Optimum(NamedTuple, Generic[P]):
    """Rules that earn at least ``lower``, and a bound that no policy passes. Always maximising.

    The optimum is proven when the two are equal.
    """

    lower: float
    upper: float
    method: Method
    rules: P
    sampled: tuple[float, float] | None = None
    """What the rules earn, with its standard error, where ``lower`` is only a guarantee."""
    slack: float = 0.0
    """The gap that was small enough to count as a proof, and so is not in ``upper``."""
    stopped: Stop | None = None
    """Why a gap is left, if the method has a reason of its own."""
    confidence: float = 1.0
    """How often ``lower`` holds. If that is not always, it is the low end of ``sampled``."""

    @property
    def earned(self) -> float:
        """The figure that is given for the rules: a guarantee, or else the mean of some runs."""
        return self.sampled[0] if self.sampled and self.confidence < 1 else self.lower

    def with_rules(self, rules: Q) -> Optimum[Q]:
        """Return the same bounds with the rules in another form."""
        return cast("Optimum[Q]", self._replace(rules=rules))  # type: ignore[arg-type]

    def widened(self, gap: float) -> Optimum[P]:
        """Return it with room for a policy that earns this much more, however little that is."""
        if not gap:
            return self
        return self._replace(upper=max(self.upper + gap, math.nextafter(self.lower, math.inf)))

    def plus(self, constant: float) -> Optimum[P]:
        """Return the optimum when every policy gets this much more."""
        if not constant:
            return self
        lower, upper = shifted(self.lower, self.upper, constant)
        sampled = None if self.sampled is None else (self.sampled[0] + constant, self.sampled[1])
        return self._replace(lower=lower, upper=upper, sampled=sampled)

    def proven_within(self, tolerance: float) -> Optimum[P]:
        """Return the optimum with its gap closed, if that is no wider than ``tolerance``."""
        gap = self.upper - self.lower
        if gap > tolerance:
            return self
        return self._replace(upper=self.lower, slack=self.slack + max(gap, 0.0))


def shifted(lower: float, upper: float, constant: float) -> tuple[float, float]:
    """Return two bounds with a constant added. Rounding never closes a gap between them.

    >>> lower, upper = shifted(0.0, 0.01, 1e15)
    >>> lower < upper
    True
    """
    if upper <= lower:
        return lower + constant, lower + constant
    return lower + constant, max(upper + constant, math.nextafter(lower + constant, math.inf))


def shifted_progress(progress: Progress | None, constant: float) -> Progress | None:
    """Return a listener that passes the bounds on with a constant added."""
    if progress is None or not constant:
        return progress
    return lambda lower, upper: progress(*shifted(lower, upper, constant))


DEFAULT_GAP = 1e-3
"""A search over beliefs stops once its bounds are within this share of the value."""
BELIEF_METHODS = (Method.REACHABLE_BELIEFS, Method.INCREMENTAL_PRUNING, Method.BELIEF_SEARCH)
