"""The one place that picks a method."""

from __future__ import annotations

from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from decisionnet.errors import LimitError, TimeLimitError
from decisionnet.graph import Peeling
from decisionnet.limits import BYTES_PER_ENTRY, Budget
from decisionnet.model.attitude import describe_attitude
from decisionnet.model.findings import Findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.problem import Problem
from decisionnet.model.results import HasTotals, Solution
from decisionnet.solvers.condensation import all_tails, not_soluble
from decisionnet.solvers.coupled.enumeration import enumerate_policies
from decisionnet.solvers.coupled.search import search
from decisionnet.solvers.evaluation.outcome import Outcome
from decisionnet.solvers.optimum import Optimum, Progress
from decisionnet.solvers.risk.worth import optimise_with_attitude
from decisionnet.solvers.sections import condense_tails, fewest_states, solve_sections
from decisionnet.solvers.stepwise import Stepwise

PLAIN_METHODS = ("stepwise", "condensation", "enumeration", "integer-program")

# Dense tables up to this size are quick enough, however much of them cannot occur.
_WORTH_CONDENSING = 50_000_000
# A listed state costs about as much memory as this many entries of a dense table.
_ENTRIES_PER_STATE = 40


def solution(
    net: Network, findings: Findings, problem: Problem, optimum: Optimum, budget: Budget
) -> Solution:
    outcome = Outcome(net, findings, problem, optimum.rules, budget)
    return answer(net, findings, optimum, outcome.policy(), outcome)


def answer(
    net: Network, findings: Findings, optimum: Optimum, policy: Policy, totals: HasTotals
) -> Solution:
    """An optimum in the user's sign."""
    earned, bound = net.sign * optimum.lower + 0.0, net.sign * optimum.upper + 0.0
    return Solution(
        *(
            earned,
            min(earned, bound),
            max(earned, bound),
            earned == bound,
            optimum.method,
            net.recall_used,
        ),
        goal=net.goal,
        unit=net.unit,
        given=findings,
        stages=net.stages,
        counting=(net.counting or "start") if net.stages else None,
        attitude=describe_attitude(net.attitude),
        limits=(),
        notes=net.not_applied(findings),
        policy=policy,
        _outcome=totals,
        _net=net,
    )


def optimise(
    problem: Problem,
    budget: Budget,
    method: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    condensing: bool = True,
) -> Optimum:
    """With ``condensing`` false, a plan that is too large is refused without trying that."""
    if problem.attitude:
        neutral = partial(
            optimise, budget=budget, method=method, executor=executor, condensing=condensing
        )
        return optimise_with_attitude(problem, budget, method, neutral)
    condensing = condensing and method is None
    if method == "enumeration":
        value, rules = enumerate_policies(
            replace(problem, graph=problem.graph.written_out()), budget
        )
        return Optimum(value, value, method, rules)
    if method == "condensation":
        return _condensed(problem, budget, executor)

    stepwise = Stepwise(problem, budget)
    try:
        soluble = stepwise.plan_all()
        budget.require(stepwise.peak, "Solving one decision at a time")
    except LimitError:
        if condensing and may_condense(problem, budget):
            try:
                return _condensed(problem, budget)
            except TimeLimitError:
                raise
            except LimitError:
                pass
        raise
    if condensing and (spare := condensing_budget(stepwise)) and may_condense(problem, spare):
        with suppress(LimitError):
            return _condensed(problem, spare)
    if method == "stepwise" and not soluble:
        raise not_soluble("be solved one decision at a time")

    stepwise.run()
    if soluble:
        return Optimum(float(stepwise.value), float(stepwise.value), "stepwise", stepwise.rules)
    rest = search(stepwise.remainder(), budget, method, progress)
    return rest._replace(rules=stepwise.rules | rest.rules)


def condensing_budget(planned: Stepwise) -> Budget | None:
    """For a plan that fits but is large: the memory within which condensing would be far better."""
    if planned.peak < _WORTH_CONDENSING:
        return None
    return planned.budget.within(max_memory=planned.peak * BYTES_PER_ENTRY / 20)


def may_condense(problem: Problem, budget: Budget) -> bool:
    """False when the network is not soluble, or too many of its states are sure to occur."""
    peeling = Peeling(problem.graph)
    for tail in peeling:
        if not budget.fits(_ENTRIES_PER_STATE * fewest_states(problem, tail.observed)):
            return False
    return not peeling.undecided


def _condensed(problem: Problem, budget: Budget, executor: Executor | None = None) -> Optimum:
    sections = condense_tails(problem, all_tails(problem), budget, executor)
    value, rules = solve_sections(problem, sections)
    return Optimum(value, value, "condensation", rules)
