"""The one place that picks a method."""

from __future__ import annotations

import math
from concurrent.futures import Executor
from contextlib import suppress
from functools import cached_property, partial

from decisionnet.chunks import SLICES_AHEAD, slices_through
from decisionnet.errors import LimitError, WorkerError
from decisionnet.graph import Peeling
from decisionnet.limits import (
    BYTES_PER_ENTRY,
    GRACE,
    OPERATIONS_PER_SECOND,
    UNCERTAINTY,
    Budget,
    attempt_within,
)
from decisionnet.model.attitude import describe_attitude
from decisionnet.model.findings import Findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.problem import Problem
from decisionnet.model.results import HasTotals, Solution
from decisionnet.solvers.bounded.search import bound
from decisionnet.solvers.condensation import all_tails, not_soluble
from decisionnet.solvers.coupled.enumeration import enumerate_policies
from decisionnet.solvers.coupled.search import search
from decisionnet.solvers.evaluation.outcome import Outcome
from decisionnet.solvers.optimum import Optimum, Progress, shifted_progress
from decisionnet.solvers.risk.worth import optimise_with_attitude
from decisionnet.solvers.sections import condense_tails, fewest_states, solve_sections
from decisionnet.solvers.stakes import at_stake_and_common, without_constants
from decisionnet.solvers.stepwise import BEYOND_CACHE, Stepwise, expected_total, planned

PLAIN_METHODS = ("stepwise", "condensation", "enumeration", "integer-program")

# Dense tables up to this size are quick enough, however much of them cannot occur.
_WORTH_CONDENSING = 50_000_000
# A listed state costs about as much memory as this many entries of a dense table.
_ENTRIES_PER_STATE = 40


def solution(
    net: Network, findings: Findings, problem: Problem, optimum: Optimum, budget: Budget
) -> Solution:
    outcome = Outcome(net, findings, problem, optimum.rules, budget)
    outcome.refusal = refusal_of_figures(optimum)
    return answer(net, findings, optimum, outcome.policy(), outcome)


def refusal_of_figures(optimum: Optimum) -> LimitError | None:
    """If the policy's total was too costly, so are its rows."""
    reason = (
        "This policy's rows are too costly to value. Use evaluate with higher limits, or simulate."
    )
    return LimitError(reason) if optimum.sampled else None


def answer(
    net: Network, findings: Findings, optimum: Optimum, policy: Policy, totals: HasTotals
) -> Solution:
    """An optimum in the user's sign."""
    earned, limit = net.sign * optimum.lower + 0.0, net.sign * optimum.upper + 0.0
    return Solution(
        *(
            earned,
            min(earned, limit),
            max(earned, limit),
            earned == limit,
            optimum.method,
            net.recall_used,
        ),
        sampled_value=optimum.sampled and net.sign * optimum.sampled[0],
        standard_error=optimum.sampled and optimum.sampled[1],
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
    stretching: bool = True,
) -> Optimum:
    """Return the best rules that can be found, and bounds on the optimum.

    A plan that is too large is condensed, or else sliced, or else given bounds. ``condensing``
    allows the first of those, and ``stretching`` the others.
    """
    common = math.fsum(problem.constants.values())
    problem = without_constants(problem, problem.constants)
    progress = shifted_progress(progress, common)
    best = _optimise(
        problem, budget, method, executor, progress, condensing=condensing, stretching=stretching
    )
    return best.plus(common)


def _optimise(
    problem: Problem,
    budget: Budget,
    method: str | None,
    executor: Executor | None,
    progress: Progress | None,
    *,
    condensing: bool,
    stretching: bool,
) -> Optimum:
    if problem.attitude:
        neutral = partial(
            optimise,
            budget=budget,
            method=method,
            executor=executor,
            condensing=condensing,
            stretching=stretching,
        )
        return optimise_with_attitude(problem, budget, method, neutral)
    if method == "enumeration" and not problem.graph.decisions:
        value = float(expected_total(problem, budget))
        return Optimum(value, value, method, {})
    if method == "enumeration":
        at_stake, common = at_stake_and_common(problem, budget)
        value, rules = enumerate_policies(at_stake, budget)
        return Optimum(value, value, method, rules).plus(common)
    if method == "condensation":
        return _condensed(problem, budget, executor)
    route = Route(problem, budget, condensing and not method, stretching)
    if route.condensing:
        with suppress(LimitError):
            return _condensed(problem, route.condensing)
    stepwise, bounding = route.stepwise, stretching and not method
    try:
        if stepwise is None:
            raise route.refusal
        if bounding and route.is_slow():
            return _exact_if_in_time(stepwise, route.is_hopeless(executor), executor, progress)
        return _run(stepwise, method, executor, progress)
    except LimitError as error:
        if not bounding or isinstance(error, WorkerError):
            raise
    return bound(problem, budget, progress)


class Route:
    """What can be tried, from the structure and sizes alone. ``check`` reads this too."""

    refusal: LimitError

    def __init__(self, problem: Problem, budget: Budget, condensing: bool, slicing: bool) -> None:
        self.problem, self.budget, self._slicing = problem, budget, slicing
        self._unsliced, room = self._planned(False), None
        if condensing and self._unsliced is None:
            room = budget.within(budget.seconds_left / 2) if slicing else budget
        elif condensing and self._unsliced and self._unsliced.peak >= _WORTH_CONDENSING:
            room = budget.within(max_memory=self._unsliced.peak * BYTES_PER_ENTRY / 20)
        self.condensing = room if room and _may_condense(problem, room) else None
        """The budget within which condensing should be tried first, if it should."""

    @cached_property
    def stepwise(self) -> Stepwise | None:
        """Planned, and sliced if need be. None if even that does not fit."""
        if not self._slicing or (self._unsliced and self._unsliced.peak <= 3 * BEYOND_CACHE):
            return self._unsliced
        seconds = max(self.budget.seconds_left / 5, GRACE)
        return attempt_within(seconds, lambda: self._planned(True)) or self._unsliced

    def _planned(self, slicing: bool) -> Stepwise | None:
        try:
            return planned(self.problem, self.budget, slicing)
        except LimitError as error:
            self.refusal = error
            return None

    @property
    def _seconds(self) -> float:
        return self.stepwise.effort / OPERATIONS_PER_SECOND if self.stepwise else math.inf

    def is_slow(self) -> bool:
        """Whether it might overrun, so that bounds should be had first."""
        return self._seconds > max(GRACE, self.budget.seconds_left / UNCERTAINTY)

    def is_hopeless(self, executor: Executor | None = None) -> bool:
        workers = SLICES_AHEAD if executor else 1
        return self._seconds > max(GRACE, self.budget.seconds_left * UNCERTAINTY * workers)


def _run(
    stepwise: Stepwise, method: str | None, executor: Executor | None, progress: Progress | None
) -> Optimum:
    if method == "stepwise" and stepwise.peeling.undecided:
        raise not_soluble("be solved one decision at a time")
    with slices_through(executor):
        stepwise.run()
    if not stepwise.peeling.undecided:
        value = float(stepwise.value)
        return Optimum(value, value, stepwise.method, stepwise.rules)
    rest = search(stepwise.remainder(), stepwise.budget, method, progress)
    return rest._replace(rules=stepwise.rules | rest.rules)


def _exact_if_in_time(
    stepwise: Stepwise, hopeless: bool, executor: Executor | None, progress: Progress | None
) -> Optimum:
    problem, budget = stepwise.problem, stepwise.budget
    bounds = bound(
        problem, budget if hopeless else budget.within(budget.seconds_left / 8), progress
    )
    if hopeless or bounds.lower == bounds.upper:
        return bounds
    try:
        # A search after the plan stops by itself, and needs a moment to gather its answer.
        seconds = budget.seconds_left + GRACE * bool(stepwise.peeling.undecided)
        return attempt_within(seconds, lambda: _run(stepwise, None, executor, progress)) or bounds
    except KeyboardInterrupt:
        budget.stop()
        return bounds


def _may_condense(problem: Problem, budget: Budget) -> bool:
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
