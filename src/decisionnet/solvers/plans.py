"""The plans for a problem with no stages. Each says what it will cost, and can then be run.

``planner`` chooses among them. A plan that leads to a smaller problem hands that back to it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Generic, NamedTuple, Protocol, TypeVar

from decisionnet.budget import BYTES_PER_ENTRY, Budget
from decisionnet.core.optimum import Method, Optimum, Progress, shifted_progress
from decisionnet.core.policies import Rules
from decisionnet.core.problem import Problem
from decisionnet.core.utility import Exponential
from decisionnet.errors import LimitError, TimeLimitError
from decisionnet.solvers.bounded.search import bound
from decisionnet.solvers.coupled.enumeration import Enumeration
from decisionnet.solvers.coupled.in_turn import LastGroup, last_group, solve_group, without
from decisionnet.solvers.coupled.integer_program import ENTRIES_PER_CLUSTER_ENTRY, cluster_entries
from decisionnet.solvers.coupled.local_search import LocalSearch
from decisionnet.solvers.coupled.search import GroupPlan, search, weakest
from decisionnet.solvers.risk.constrained import optimise_within
from decisionnet.solvers.risk.limits import RiskLimits
from decisionnet.solvers.risk.over_totals import OverTotals
from decisionnet.solvers.risk.product import SurvivalChain, bound_product, optimise_product
from decisionnet.solvers.risk.totals import TotalAsNode
from decisionnet.solvers.risk.utilities import require_finite, utilities_for
from decisionnet.solvers.sections import all_tails, condense_tails, solve_sections
from decisionnet.solvers.stakes import Stakes, at_stake_and_common, separate
from decisionnet.solvers.stepwise import StepwisePlan, expected_total, plan_stepwise
from decisionnet.stopping import Stop

P = TypeVar("P", covariant=True)
_PAST_COUNTING = 1e24


class Forecast(NamedTuple):
    """What a plan will take, with its memory in bytes. None means that it cannot be foreseen."""

    method: Method
    operations: int | None = None
    memory: int | None = None
    fits: bool = True
    fallbacks: tuple[Method, ...] = ()
    """The other methods that the run may end with, according to the numbers and the time."""


class MethodPlan(ABC, Generic[P]):
    """One way to solve one problem. Both methods raise ``LimitError`` if it will not do."""

    is_a_gamble: ClassVar[bool] = False
    """True if only the numbers can show whether it will do, so that its refusal is no news."""

    @abstractmethod
    def forecast(self) -> Forecast: ...

    @abstractmethod
    def run(self, progress: Progress | None) -> Optimum[P]: ...


class Planning(Protocol):
    """What a plan needs of the planner, for the problems that it leads to."""

    def forecast(self, problem: Problem, budget: Budget) -> Forecast: ...

    def optimise_plain(
        self, problem: Problem, budget: Budget, progress: Progress | None = None
    ) -> Optimum[Rules]: ...


@dataclass
class OneAtATime(MethodPlan[Rules]):
    """Backward induction, and then the plan that ``for_rest`` makes for any coupled decisions."""

    problem: Problem
    steps: StepwisePlan
    for_rest: Callable[[Problem], MethodPlan[Rules]]

    @property
    def _method(self) -> Method:
        return Method.SLICED if self.steps.sliced else Method.STEPWISE

    def forecast(self) -> Forecast:
        own = Forecast(self._method, self.steps.operations, self.steps.peak * BYTES_PER_ENTRY)
        outline = self.steps.outline_of_rest(self.problem)
        if outline is None:
            return own
        rest = self.for_rest(outline).forecast()
        return rest._replace(
            operations=None if rest.operations is None else self.steps.operations + rest.operations,
            memory=None if rest.memory is None else self.steps.peak * BYTES_PER_ENTRY + rest.memory,
        )

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        rules, value, rest = self.steps.run(self.problem)
        if rest is None:
            assert value is not None
            return Optimum(float(value), float(value), self._method, rules)
        best = self.for_rest(rest).run(progress)
        return best._replace(rules=rules | best.rules)


@dataclass
class Condensing(MethodPlan[Rules]):
    """Backward induction over only the states that can occur."""

    problem: Problem
    budget: Budget

    def forecast(self) -> Forecast:
        return Forecast(Method.CONDENSATION)

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        tails = all_tails(self.problem)
        sections = condense_tails(
            self.problem, tails, self.budget, side_by_side=not self.is_a_gamble
        )
        value, rules = solve_sections(self.problem, sections)
        return Optimum(value, value, Method.CONDENSATION, rules)


class CondensingIfItHelps(Condensing):
    """The same, tried within a share of the time and memory before the dense tables are."""

    is_a_gamble = True

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        best = self.budget.attempt(partial(Condensing.run, self, progress), overtime=True)
        if best is None:
            raise TimeLimitError("Condensing the network would take too long.")
        return best


@dataclass
class EveryPolicy(MethodPlan[Rules]):
    """Enumeration of the whole problem."""

    problem: Problem
    budget: Budget

    def forecast(self) -> Forecast:
        plan = Enumeration(separate(self.problem).at_stake, self.budget)
        return Forecast(Method.ENUMERATION, plan.operations, plan.peak * BYTES_PER_ENTRY)

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        if not self.problem.graph.decisions:
            value = float(expected_total(self.problem, self.budget))
            return Optimum(value, value, Method.ENUMERATION, {})
        at_stake, common = at_stake_and_common(self.problem, self.budget)
        return Enumeration(at_stake, self.budget).run().plus(common)


@dataclass
class CoupledSearch(MethodPlan[Rules]):
    """A search in each group of decisions that depend on each other."""

    stakes: Stakes
    groups: list[GroupPlan]
    budget: Budget
    forced: bool

    def forecast(self) -> Forecast:
        operations = peak = 0
        for group in self.groups:
            if group.enumeration:
                operations += group.enumeration.operations
                peak = max(peak, group.enumeration.peak)
                continue
            # Every other method starts from a local search, which this refuses if it is too large.
            LocalSearch(group.problem, self.budget)
            entries = cluster_entries(group.problem.graph, group.problem.sizes)
            peak = max(peak, entries * ENTRIES_PER_CLUSTER_ENTRY)
        method = weakest({group.method for group in self.groups})
        return Forecast(
            method,
            operations=operations if method == Method.ENUMERATION else None,
            memory=None if method == Method.LOCAL_SEARCH else peak * BYTES_PER_ENTRY,
            # The program hands over to enumeration where the numbers lie too far apart for it.
            fallbacks=(Method.ENUMERATION,) if method == Method.INTEGER_PROGRAM else (),
        )

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        common = self.stakes.common(self.budget)
        progress = shifted_progress(progress, common)
        return search(self.groups, self.budget, progress, forced=self.forced).plus(common)


@dataclass
class GroupsInTurn(MethodPlan[Rules]):
    """Each last group in turn, from ``group`` on, and then the planner's choice for the rest."""

    problem: Problem
    group: LastGroup
    budget: Budget
    planner: Planning

    def forecast(self) -> Forecast:
        return Forecast(Method.GROUPS_IN_TURN)

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        problem = self.problem
        group: LastGroup | None = self.group
        rules: Rules = {}
        gap = 0.0
        slack = 0.0
        while group:
            share = self.budget.share(len(group.decisions) / len(problem.graph.decisions))
            solved = solve_group(problem, group, self.planner.optimise_plain, share)
            rules |= solved.rules
            gap += solved.gap
            slack += solved.slack
            problem = without(problem, group, solved.amounts)
            group = last_group(problem)
        best = self.planner.optimise_plain(problem, self.budget)
        return best.widened(gap)._replace(
            method=Method.GROUPS_IN_TURN, rules=rules | best.rules, slack=best.slack + slack
        )


@dataclass
class AsAProduct(MethodPlan[Rules]):
    """A risk tolerance, turned into a neutral problem for the methods that need a sum."""

    problem: Problem
    tolerance: float
    budget: Budget
    planner: Planning

    def forecast(self) -> Forecast:
        at_stake = separate(self.problem).at_stake
        if at_stake.graph.values:
            at_stake = SurvivalChain(at_stake, self.tolerance).problem
        return _or_enumeration(self.planner.forecast(at_stake.neutral, self.budget))

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        at_stake, common = at_stake_and_common(self.problem, self.budget)
        neutral = partial(self.planner.optimise_plain, budget=self.budget)
        return optimise_product(at_stake, self.tolerance, self.budget, neutral).plus(common)


@dataclass
class OnACurve(MethodPlan[Rules]):
    """A utility curve, turned into a neutral problem over the listed totals."""

    problem: Problem
    budget: Budget
    planner: Planning
    has_tables: bool

    def forecast(self) -> Forecast:
        if not self.has_tables:
            peeling = self.problem.utility.peeling(self.problem.graph)
            is_soluble = len(list(peeling)) == len(self.problem.graph.decisions)
            return Forecast(Method.STEPWISE if is_soluble else Method.INTEGER_PROGRAM)
        total_node = TotalAsNode(self.problem, self.budget)
        return _or_enumeration(
            self.planner.forecast(total_node.valuing(total_node.totals), self.budget)
        )

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        total_node = TotalAsNode(self.problem, self.budget)
        neutral = partial(self.planner.optimise_plain, budget=self.budget)
        over = OverTotals(total_node, self.budget, neutral)
        utilities = utilities_for(total_node, self.problem.utility)
        best = over.best(utilities)
        require_finite(best.lower, self.problem.utility)
        return over.blurred(best, utilities).plus(total_node.constant)


@dataclass
class WithinRiskLimits(MethodPlan[Rules]):
    """The best policy that keeps some limits on risk. ``planner`` is one without them."""

    problem: Problem
    limits: RiskLimits
    budget: Budget
    planner: Planning

    def forecast(self) -> Forecast:
        return Forecast(Method.INTEGER_PROGRAM)

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        neutral = partial(self.planner.optimise_plain, budget=self.budget)
        unlimited = partial(neutral, progress=progress)
        return optimise_within(self.problem, self.limits, self.budget, unlimited, neutral)


@dataclass
class BetweenBounds(MethodPlan[Rules]):
    """A policy that remembers little, with bounds. ``exact`` is a plan that would take too long."""

    problem: Problem
    budget: Budget
    exact: StepwisePlan | None = None

    def forecast(self) -> Forecast:
        """Return what the exact plan would take."""
        plan = self.exact
        if plan is None:
            with suppress(LimitError), Budget.start(max_memory=_PAST_COUNTING) as unlimited:
                plan = plan_stepwise(self.problem, unlimited, slicing=False)
        if plan is None:
            return Forecast(Method.LIMITED_MEMORY, fits=False)
        memory = plan.peak * BYTES_PER_ENTRY
        return Forecast(Method.LIMITED_MEMORY, plan.operations, memory, fits=False)

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        if isinstance(self.problem.utility, Exponential):
            at_stake, common = at_stake_and_common(self.problem, self.budget)
            best = bound_product(at_stake, self.problem.utility.tolerance, self.budget).plus(common)
        else:
            best = bound(self.problem, self.budget, progress)
        return best._replace(stopped=Stop.TIME_LIMIT if self.exact else Stop.MAX_MEMORY)


@dataclass
class BoundsFirst(MethodPlan[Rules]):
    """An exact plan that might overrun, with bounds found beforehand to fall back on."""

    exact: OneAtATime
    budget: Budget

    def forecast(self) -> Forecast:
        exact = self.exact.forecast()
        return exact._replace(fallbacks=(*exact.fallbacks, Method.LIMITED_MEMORY))

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        brief = self.budget.share(1 / 8)
        bounds = BetweenBounds(self.exact.problem, brief, self.exact.steps).run(progress)
        if bounds.lower == bounds.upper:
            return bounds
        # A search after the steps stops by itself, and needs a moment to gather its answer.
        searches = self.exact.steps.rest is not None
        return self.budget.attempt(partial(self.exact.run, progress), overtime=searches) or bounds


def _or_enumeration(forecast: Forecast) -> Forecast:
    """Allow for trying every policy, which follows where rounding leaves a utility unproven."""
    return forecast._replace(fallbacks=(*forecast.fallbacks, Method.ENUMERATION))
