"""The one value of information: the best value with it, less the best value as the model stands.

However the two optima were found, they are compared here. Both are bounds on what is at stake, so
the gain has bounds too, and is exact when both are. A gain that is only rounding counts as 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from decisionnet.budget import Budget, Limits, deferred
from decisionnet.core.optimum import Method
from decisionnet.core.problem import Problem
from decisionnet.core.stages import AnyProblem, StagedProblem
from decisionnet.core.ties import TIE
from decisionnet.core.utility import Curve
from decisionnet.errors import LimitError
from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.questions.information.price import break_even
from decisionnet.questions.information.results import Details, Information
from decisionnet.solvers.planner import PLANNER, Planner, optimise
from decisionnet.solvers.shared_pass import Bounds
from decisionnet.solvers.stakes import amounts_met

# A total over many stages has more rounding in it than a single contraction has.
_TIE_OVER_STAGES = 10 * TIE


class Gain(NamedTuple):
    value: float
    lower: float
    upper: float


@dataclass(eq=False)
class Baseline:
    """The model as it stands.

    ``problem`` and ``bounds`` are without what every policy gets. ``value`` is with that, and in
    the user's sign.
    """

    net: Network
    findings: Findings
    problem: AnyProblem
    bounds: Bounds
    value: float
    limits: Limits

    def __post_init__(self) -> None:
        self.loosest = Bounds(self.bounds.lower, self.problem.ceiling(), Method.BOUNDS)
        """What holds under any information."""

    @property
    def is_exact(self) -> bool:
        return self.bounds.lower == self.bounds.upper

    def gain(self, optimum: Bounds) -> Gain:
        """Return the value of reaching ``optimum``, and its bounds."""
        if optimum.method is Method.GRAPH:
            return Gain(0.0, 0.0, 0.0)
        return Gain(
            value=self._beyond_rounding(optimum.lower, self.bounds.lower),
            lower=self._beyond_rounding(optimum.lower, self.bounds.upper),
            upper=self._beyond_rounding(optimum.upper, self.bounds.lower),
        )

    def most_gained(self, ceiling: float) -> float:
        """Return the largest gain that stays within this bound on the informed optimum."""
        return self._beyond_rounding(ceiling, self.bounds.lower)

    def _beyond_rounding(self, total: float, other: float) -> float:
        """Return how far one total is above another, or 0 if they are tied."""
        problem = self.problem
        gain = total - other
        if isinstance(problem, StagedProblem):
            return gain if gain > _TIE_OVER_STAGES * max(abs(total), abs(other)) else 0.0
        if not gain > TIE * abs(total) + problem.residue:
            return 0.0
        # A total that is near zero may be what is left of large amounts, with their rounding.
        if gain <= TIE * problem.scale and gain <= TIE * self._amounts_met:
            return 0.0
        return gain

    @deferred
    def _amounts_met(self, budget: Budget) -> float:
        problem = self.problem
        assert isinstance(problem, Problem)
        if problem.free:
            return problem.scale
        brief = budget.share(1 / 10)

        def work() -> float:
            return amounts_met(problem, optimise(problem, brief).rules, brief, whole=True)

        with suppress(LimitError):
            return brief.attempt(work, overtime=True) or 0.0
        return 0.0

    def information(
        self,
        optimum: Bounds,
        detail: Details,
        budget: Budget,
        *,
        of: Sequence[str],
        before: Sequence[str],
        dependence: str | None,
        lag: int | None = None,
        cost: float = 0.0,
    ) -> Information:
        """Return the answer for information that leads to this optimum."""
        value, lower, upper = self.gain(optimum)
        stopped = optimum.stopped or self.bounds.stopped
        return Information(
            value=value,
            lower=lower,
            upper=upper,
            exact=lower == upper,
            method=optimum.method.value,
            recall=self.net.recall_used,
            stopped_because=None if lower == upper else budget.stopped_because(stopped),
            of=tuple(of),
            before=tuple(before),
            given=self.findings,
            unit=self.net.unit,
            baseline=self.value,
            baseline_is_exact=self.is_exact,
            dependence=dependence,
            lag=lag,
            cost=cost,
            net_value=value - cost,
            standard_error=None,
            samples=None,
            _detail=detail,
        )


def informed_optimum(
    problem: AnyProblem, base: Bounds, budget: Budget, planner: Planner = PLANNER
) -> Bounds:
    """Return the optimum with the information. On a utility curve, that is baseline plus price."""
    if isinstance(problem.utility, Curve):
        return break_even(problem, base, budget)
    return at_least(Bounds.of(planner.optimise(problem, budget)), base)


def at_least(informed: Bounds, base: Bounds) -> Bounds:
    """Return bounds that are no lower than the baseline, since information can be ignored."""
    return informed._replace(
        lower=max(informed.lower, base.lower), upper=max(informed.upper, base.lower)
    )
