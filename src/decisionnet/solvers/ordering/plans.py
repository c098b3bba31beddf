"""The plans for a problem whose order is part of the policy. ``planner`` chooses among them."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from decisionnet.budget import BYTES_PER_ENTRY, OPERATIONS_PER_SECOND, Budget
from decisionnet.core.constraints import restricted
from decisionnet.core.optimum import Method, Optimum, Progress
from decisionnet.core.policies import Rules
from decisionnet.core.problem import Problem
from decisionnet.core.ties import TIE
from decisionnet.errors import Fault, LimitError, ModelError, short_of_time
from decisionnet.solvers.ordering.lattice import best_plan, cost_of
from decisionnet.solvers.ordering.layout import Layout
from decisionnet.solvers.ordering.lookahead import Lookahead
from decisionnet.solvers.ordering.steps import StepPlan
from decisionnet.solvers.ordering.worth import JOB
from decisionnet.solvers.plans import Forecast, MethodPlan, Planning
from decisionnet.stopping import Stop

# An exact plan is begun only if it should take no more than this share of the time.
_SHARE_FOR_A_PROOF = 0.7
_SHARE_FOR_THE_BOUND = 0.2


@dataclass
class EveryOrder(MethodPlan[StepPlan]):
    """The backward pass over all the situations."""

    problem: Problem
    budget: Budget

    def forecast(self) -> Forecast:
        return self._forecast(Layout(self.problem))

    def _forecast(self, layout: Layout) -> Forecast:
        operations, entries = cost_of(layout, self.budget)
        if operations > OPERATIONS_PER_SECOND / 4:
            self.budget.share(_SHARE_FOR_A_PROOF).require_time(operations, JOB)
        return Forecast(Method.EVERY_ORDER, operations, entries * BYTES_PER_ENTRY)

    def run(self, progress: Progress | None) -> Optimum[StepPlan]:
        layout = Layout(self.problem)
        self._forecast(layout)
        share = self.budget.share(0.9)
        found = share.attempt(partial(best_plan, layout, share), overtime=True)
        if found is None:
            raise short_of_time(f"{JOB} would take too long.")
        value, plan = found
        if value == -math.inf:
            message = "no policy can keep the constraints, in any order."
            raise ModelError(Fault(message, path=("constraints",)))
        return Optimum(value, value, Method.EVERY_ORDER, plan)


@dataclass
class LookingAhead(MethodPlan[StepPlan]):
    """A tree of tests that is grown for ``share`` of the time limit."""

    problem: Problem
    budget: Budget
    planner: Planning
    share: float
    compares: bool

    def forecast(self) -> Forecast:
        self._search()
        return Forecast(Method.LOOKAHEAD, fits=False)

    def _search(self) -> Lookahead:
        layout = Layout(self.problem, with_tests=False)
        return Lookahead(layout, self.budget, compares=self.compares)

    def run(self, progress: Progress | None) -> Optimum[StepPlan]:
        search = self._search()
        # The work is counted and not timed, so that the same question gets the same answer.
        work = self.share * self.budget.limits.time_limit * OPERATIONS_PER_SECOND
        search.search(work, self.budget.share(0.7), progress)
        lower, upper = search.bounds
        if lower == -math.inf:
            raise LimitError("No policy that keeps the constraints was found in time.")
        if upper > lower:
            most = _with_all_for_nothing(self.problem, self.planner, self.budget, work)
            if search.oracle.is_now_or_never:
                most -= float(search.oracle.prices.min())
            upper = max(min(upper, most), lower)
        best = Optimum(lower, upper, Method.LOOKAHEAD, search, stopped=Stop.TIME_LIMIT)
        return best.proven_within(TIE * abs(lower))


@dataclass
class InOneOrder(MethodPlan[Rules]):
    """The best policy that keeps to the graph's own order, and so is told nothing by a test."""

    problem: Problem
    budget: Budget
    planner: Planning

    def _fixed(self) -> Problem:
        fixed = self.problem.in_one_line
        if (kept := restricted(fixed, self.budget) if fixed.constraints else fixed) is None:
            raise LimitError("No policy that keeps the constraints was found in time.")
        return kept

    def forecast(self) -> Forecast:
        return Forecast(Method.ONE_ORDER, fits=False)

    def run(self, progress: Progress | None) -> Optimum[Rules]:
        best = self.planner.optimise_plain(self._fixed(), self.budget.share(0.7))
        work = self.budget.limits.time_limit * OPERATIONS_PER_SECOND
        upper = _with_all_for_nothing(self.problem, self.planner, self.budget, work)
        return best._replace(
            upper=max(upper, best.lower), method=Method.ONE_ORDER, stopped=Stop.MAX_MEMORY
        )


def _with_all_for_nothing(
    problem: Problem, planner: Planning, budget: Budget, work: float
) -> float:
    """Return a bound: the optimum if every test's result were seen without the test.

    That needs the other decisions in one line. Otherwise the bound is every value at its best.
    """
    free = problem.free
    assert free is not None
    graph = problem.graph
    line = [decision for decision in free.decisions if decision not in free.tests]
    has_results = any(test.silence is not None for test in free.tests.values())
    if has_results or any(a not in free.after[b] for a, b in pairwise(line)):
        return problem.ceiling()

    waits = {node: free.after[node] for node in free.seen}
    for test, each in free.tests.items():
        waits[each.reveals] = free.after[test]
    for node, earlier in waits.items():
        turn = max((graph.turn[each] + 1 for each in earlier), default=0)
        graph = graph.telling((node,), graph.decisions[turn : turn + 1])
    told = replace(problem, graph=graph, free=None, constraints=())
    brief = budget.share(1 / 2)
    with suppress(LimitError):
        forecast = planner.forecast(told, brief)
        if forecast.fits and (forecast.operations or 0) <= _SHARE_FOR_THE_BOUND * work:
            best = brief.attempt(partial(planner.optimise_plain, told, brief), overtime=True)
            return best.upper if best else problem.ceiling()
    return problem.ceiling()
