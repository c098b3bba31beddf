"""How the value nodes combine into what is maximised.

A utility supplies the two things that differ in backward induction: which nodes can matter to a
decision, and the arithmetic of its tail. All of them work on the solvers' totals, which are
negated when minimising.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from decisionnet.core.certain_equivalent import EquivalentPlan
from decisionnet.core.expectation import ExpectationPlan, tag_for
from decisionnet.core.tail_plan import TailPlan
from decisionnet.errors import ModelError, quote
from decisionnet.graph import Graph, Peeling
from decisionnet.graph.tails import JointPeeling
from decisionnet.tensor import Array


@dataclass(frozen=True)
class Additive:
    """The expected sum of the value nodes, with no regard for risk."""

    is_neutral: ClassVar[bool] = True
    tail_plan: ClassVar[type[TailPlan]] = ExpectationPlan

    def peeling(self, graph: Graph) -> Peeling:
        return Peeling(graph)

    def unit(self, scale: float) -> float:
        """Return the number that a tail plan runs with, for utilities up to this size."""
        return tag_for(scale)


@dataclass(frozen=True)
class Exponential:
    """The utility is -exp(-total / tolerance). A negative tolerance seeks risk."""

    tolerance: float
    is_neutral: ClassVar[bool] = False
    tail_plan: ClassVar[type[TailPlan]] = EquivalentPlan

    def peeling(self, graph: Graph) -> Peeling:
        return JointPeeling(graph)

    def unit(self, scale: float) -> float:
        return self.tolerance


@dataclass(frozen=True)
class Curve:
    """Any utility of the total. It has no tail plan, since the total must become a node first.

    ``function`` takes the totals in the user's sign. ``price`` comes off the total before that.
    ``constant`` was taken out of the tables, and is put back.
    """

    function: Callable[[Array], Array]
    sign: int
    price: float = 0.0
    constant: float = 0.0
    is_neutral: ClassVar[bool] = False

    def peeling(self, graph: Graph) -> Peeling:
        return Peeling(graph.with_one_value())

    def __call__(self, totals: Array) -> Array:
        with np.errstate(all="ignore"):
            utilities = self.function(self.sign * (totals - self.price + self.constant))
        return np.asarray(utilities, dtype=float)


Attitude = Exponential | Curve
Utility = Additive | Exponential | Curve
NEUTRAL = Additive()


def refuse_curve(attitude: Utility | None, job: str) -> None:
    """For what subtracts one certain equivalent from another, which gives no price on a curve."""
    if isinstance(attitude, Curve):
        raise ModelError(f"{job} cannot be priced under 'utility'. It can under 'risk_tolerance'.")


def refuse_attitude(attitude: Utility | None, job: str) -> None:
    if attitude is not None and not attitude.is_neutral:
        key = "risk_tolerance" if isinstance(attitude, Exponential) else "utility"
        raise ModelError(
            f"{job} is for a decision maker who is neutral to risk, and the model has "
            f"{quote(key)}. Take that out, or use --risk-tolerance neutral."
        )
