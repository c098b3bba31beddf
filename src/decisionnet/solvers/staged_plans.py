"""The plans for a problem over time. ``planner`` chooses among them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from decisionnet.budget import BYTES_PER_ENTRY, Budget
from decisionnet.core.optimum import BELIEF_METHODS, Method, Optimum, Progress
from decisionnet.core.problem import Problem
from decisionnet.core.stages import NEEDS_AN_END, StagedProblem
from decisionnet.errors import LimitError, ModelError, TimeLimitError, short_of_time
from decisionnet.solvers.belief.alpha_vectors import LinkedPlans
from decisionnet.solvers.belief.pomdp import Pomdp
from decisionnet.solvers.belief.solving import solve_over_beliefs
from decisionnet.solvers.parts.runs import Plant
from decisionnet.solvers.parts.solving import PartPolicy, solve_by_parts
from decisionnet.solvers.plans import Forecast, MethodPlan, Planning
from decisionnet.solvers.staged.chains import no_limit, too_far_apart
from decisionnet.solvers.staged.recursion import Recursion, Shortened
from decisionnet.solvers.staged.shortened import (
    RulesByStage,
    Shortening,
    plan_shortening,
    rules_by_stage,
    unproven_gap,
)
from decisionnet.solvers.staged.spreading import why_written_out
from decisionnet.solvers.stepwise import expected_total
from decisionnet.tensor import Factor

P = TypeVar("P")
_ROUNDING = 1e-11


@dataclass
class StageByStage(MethodPlan[RulesByStage]):
    """One plan for every later stage, and then the planner's for the first few."""

    problem: StagedProblem
    shortening: Shortening
    budget: Budget
    planner: Planning

    def _method(self, first_stages: Method) -> Method:
        if first_stages != Method.STEPWISE:
            return first_stages
        return Method.STAGED if self.problem.horizon else Method.POLICY_ITERATION

    def forecast(self) -> Forecast:
        problem = self.problem
        recursion, count = self.shortening
        self.budget.require(recursion.peak, "Solving one stage")
        numbers = problem.layout(count).numbers
        later = []
        for scope in recursion.steady.passes_on:
            axes = tuple([numbers[problem.structure.copy(each, count - 1)] for each in scope])
            shape = [problem.structure.sizes[each.node] for each in scope]
            later.append(Factor(axes, np.broadcast_to(0.0, shape)))
        first = self.planner.forecast(problem.first_stages(count, later, self.budget), self.budget)
        return Forecast(
            self._method(first.method),
            operations=problem.horizon and problem.horizon * recursion.steady.operations,
            memory=recursion.peak * BYTES_PER_ENTRY,
            fits=first.fits,
            fallbacks=tuple(map(self._method, first.fallbacks)),
        )

    def run(self, progress: Progress | None) -> Optimum[RulesByStage]:
        problem = self.problem
        short = self.shortening.run(problem, self.budget)
        first = problem.first_stages(short.stages, short.later, self.budget)
        best = self.planner.optimise_plain(first, self.budget, progress)
        best = best.widened(unproven_gap(problem, short, self.budget, self.planner.optimise_plain))
        best = best._replace(method=self._method(best.method))
        return best.with_rules(rules_by_stage(problem, short, best.rules))


@dataclass
class ForEverWithNoDiscount(MethodPlan[RulesByStage]):
    """The long run of the stage that repeats, and then the planner's choice for the first few."""

    problem: StagedProblem
    budget: Budget
    planner: Planning

    def _shortening(self) -> Shortening:
        if self.problem.has_random_lengths and min(self.problem.discounts) < 1:
            raise LimitError("With a 'duration' and no end, discount all of the criteria or none.")
        try:
            shortening = plan_shortening(self.problem, self.problem.findings, self.budget)
        except LimitError as error:
            raise LimitError(f"{error} A discount may also do.") from None
        assert shortening is not None
        return shortening

    def forecast(self) -> Forecast:
        self._shortening()
        return Forecast(Method.POLICY_ITERATION)

    def run(self, progress: Progress | None) -> Optimum[RulesByStage]:
        problem = self.problem
        plan, count = self._shortening()
        short, gains, going_on = Recursion(problem, plan, self.budget).close_undiscounted(count)
        first = problem.first_stages(count, short.later, self.budget)
        best = self.planner.optimise_plain(first, self.budget)

        def only(tables: list[Factor]) -> Problem:
            whole = problem.first_stages(count, tables, self.budget)
            return whole.with_values(without=whole.graph.values[: -len(tables)])

        def expected(tables: list[Factor]) -> float:
            return float(expected_total(only(tables).following(best.rules), self.budget))

        if problem.is_average:
            most = self.planner.optimise_plain(only(gains), self.budget).upper
            best = Optimum(expected(gains), most, best.method, best.rules)
            best = best.proven_within(_ROUNDING * abs(most))
        elif expected(going_on) > 0:
            most = self.planner.optimise_plain(only(gains), self.budget).upper
            if expected(gains) < most == 0:
                raise too_far_apart()
            raise no_limit("the best policy" if most >= 0 else "every policy")
        method = Method.POLICY_ITERATION if best.method == Method.STEPWISE else best.method
        return best._replace(method=method).with_rules(rules_by_stage(problem, short, best.rules))


@dataclass
class WrittenOutInFull(MethodPlan[RulesByStage]):
    """Every stage written out, and then the planner's choice for that."""

    problem: StagedProblem
    budget: Budget
    planner: Planning

    def _whole(self) -> Problem:
        if self.problem.horizon is None:
            raise ModelError(NEEDS_AN_END)
        return self.problem.first_stages(self.problem.horizon, (), self.budget)

    def forecast(self) -> Forecast:
        return self.planner.forecast(self._whole(), self.budget)

    def run(self, progress: Progress | None) -> Optimum[RulesByStage]:
        whole = self._whole()
        try:
            best = self.planner.optimise_plain(whole, self.budget, progress)
        except LimitError as error:
            raise type(error)(f"{error}{why_written_out(self.problem)}") from None
        short = Shortened(self.problem.horizon or 0)
        return best.with_rules(rules_by_stage(self.problem, short, best.rules))


@dataclass
class OverBeliefs(MethodPlan[LinkedPlans]):
    """A hidden state, solved over beliefs about it."""

    problem: StagedProblem
    budget: Budget
    method: Method | None
    gap: float

    def _pomdp(self) -> Pomdp:
        """List what can happen, in half the time if the stages can be written out instead."""
        has_another_way = self.method is None and self.problem.horizon is not None
        part = self.budget.share(1 / 2 if has_another_way else 1)
        pomdp = part.attempt(partial(Pomdp, self.problem, self.budget), overtime=True)
        if pomdp is None:
            raise short_of_time("Listing what can happen in a stage would take too long.")
        return pomdp

    def forecast(self) -> Forecast:
        if self.problem.has_tables:
            self._pomdp()
        if self.method:
            return Forecast(self.method)
        return Forecast(Method.BELIEFS, fallbacks=BELIEF_METHODS)

    def run(self, progress: Progress | None) -> Optimum[LinkedPlans]:
        return solve_over_beliefs(self._pomdp(), self.budget, self.method, self.gap, progress)


@dataclass
class ByParts(MethodPlan[PartPolicy]):
    """Many parts, each with a belief of its own."""

    plant: Plant
    budget: Budget

    def forecast(self) -> Forecast:
        return Forecast(Method.PARTS)

    def run(self, progress: Progress | None) -> Optimum[PartPolicy]:
        return solve_by_parts(self.plant, self.budget, progress)


@dataclass
class IfSoonProven(MethodPlan[P]):
    """A plan that is worth a little time, in case it proves an optimum."""

    plan: MethodPlan[P]
    budget: Budget
    is_a_gamble = True

    def forecast(self) -> Forecast:
        return self.plan.forecast()

    def run(self, progress: Progress | None) -> Optimum[P]:
        best = self.budget.attempt(partial(self.plan.run, None))
        if best is None or best.lower < best.upper:
            raise TimeLimitError("Solving the model whole would take too long.")
        return best
