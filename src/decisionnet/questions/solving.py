"""What to do: ``solve``."""

from __future__ import annotations

import math
import time
import warnings
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event

import numpy as np

from decisionnet.budget import Budget, Limits, Stop
from decisionnet.core.optimum import BELIEF_METHODS, DEFAULT_GAP, Method, Optimum, Progress
from decisionnet.core.problem import Problem
from decisionnet.errors import ModelError, quote, suggestion
from decisionnet.model.attitude import TOTAL, describe_attitude
from decisionnet.model.cells import CellError, read_number
from decisionnet.model.compile.pipeline import Compiled, compile_model
from decisionnet.model.compile.policies import name_runs, name_steps
from decisionnet.model.controller import Controller, Step
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.phrases import optimum_between
from decisionnet.questions.outcomes.controller import ControllerOutcome
from decisionnet.questions.outcomes.plain import Outcome
from decisionnet.questions.outcomes.staged import StagedOutcome, StageFigures
from decisionnet.questions.results import AnyOutcome, Solution
from decisionnet.questions.risk_limits import read_limits
from decisionnet.solvers.belief.alpha_vectors import PlanSet
from decisionnet.solvers.belief.steps import steps_of
from decisionnet.solvers.planner import PLAIN_METHODS, PLANNER, AnyRules, Planner
from decisionnet.solvers.staged.shortened import RulesByStage

METHODS = tuple(method.value for method in (*PLAIN_METHODS, *BELIEF_METHODS))
_ROWS_TOO_COSTLY = (
    "This policy's rows are too costly to value. Use evaluate with higher limits, or simulate."
)


def solve(
    net: Network,
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    method: str | None = None,
    gap: float | str = DEFAULT_GAP,
    executor: Executor | None = None,
    progress: Progress | None = None,
    worst_share: float | str | None = None,
    floor: float | None = None,
    max_loss_chance: float | str | None = None,
    loss_level: float | None = None,
) -> Solution:
    """Return the best policy and what it is worth.

    Parameters
    ----------
    net
        The model.
    given
        Findings: a state for a chance node, an option for a decision already taken, or a likelihood
        for each state of a chance node.
    time_limit
        Seconds for the whole question. The default is 60. At the limit, the best policy so far is
        returned with true bounds.
    max_memory
        Bytes. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    method
        ``"stepwise"``, ``"condensation"``, ``"enumeration"`` or ``"integer-program"``. For a hidden
        state also ``"reachable-beliefs"``, ``"incremental-pruning"`` or ``"belief-search"``. By
        default it is chosen to suit the network.
    gap
        The search over beliefs stops once its bounds are within this share of the value.
    executor
        Runs the slices of a plan that is over ``max_memory``, or the sections of condensation.
    progress
        Called with the lower and upper bound as a search goes on.
    worst_share, floor
        Keep the mean of this worst share of the outcomes at ``floor`` or better. With no floor,
        make it as good as it can be, and only then look at the rest.
    max_loss_chance, loss_level
        Keep the chance of a total worse than ``loss_level``, by default 0, at most this.

    Returns
    -------
    Solution
        The policy, its value, and bounds on the optimum.

    Raises
    ------
    ModelError
        If a finding is wrong or impossible.
    LimitError
        If no answer fits the limits.

    Examples
    --------
    >>> import decisionnet as dn
    >>> oil = dn.load("example:oil")
    >>> best = dn.solve(oil)
    >>> best.value, best.exact
    (22.5, True)
    >>> best.policy["drill"].choose({"test": "yes", "result": "closed"})
    'yes'
    """
    require_network(net)
    risk_limits = read_limits(
        net.sign,
        worst_share=worst_share,
        floor=floor,
        max_loss_chance=max_loss_chance,
        loss_level=loss_level,
    )
    planner = Planner(method=_read_method(method), gap=_read_gap(gap), risk_limits=risk_limits)
    if risk_limits and method:
        raise ModelError("limits on risk have their own method. Leave 'method' out.")

    with Budget.start(
        max_memory=max_memory, time_limit=time_limit, cancel=cancel, executor=executor
    ) as budget:
        if risk_limits:
            # Any of the past can now matter, and this refuses a model that is unfit for that.
            net.replace(risk_tolerance=None, utility=TOTAL)
        trace = _Trace(net, budget.listener(progress))
        compiled = compile_model(net, given, budget)
        best = solution(compiled, planner.optimise(compiled.problem, budget, trace), budget)
    if risk_limits:
        best = replace(best, limits=tuple(risk_limits.describe()))
    if trace.points:
        best = replace(best, _trace=(*trace.points, (trace.seconds, best.lower, best.upper)))
    return best


def _read_method(method: str | None) -> Method | None:
    if method is None:
        return None
    if method in (Method.SLICED, Method.LIMITED_MEMORY, Method.LOCAL_SEARCH):
        raise ModelError(
            f"{quote(method)} is chosen when the limits call for it. Leave 'method' out."
        )
    if method not in METHODS:
        raise ModelError(f"there is no method {quote(method)}. {suggestion(str(method), METHODS)}")
    return Method(method)


def _read_gap(gap: float | str) -> float:
    if isinstance(gap, str):
        with suppress(CellError):
            gap = read_number(gap)
    if not isinstance(gap, int | float | np.number) or not gap >= 0:
        raise ModelError(f"gap is a share of the value, 0 or more, not {gap!r}.")
    return float(gap)


class _Trace:
    """Notes the bounds as a search goes on, and passes them to the user in the user's sign."""

    def __init__(self, net: Network, progress: Progress | None) -> None:
        self.net = net
        self.progress = progress
        self.started = time.monotonic()
        self.points: list[tuple[float, float, float]] = []

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def __call__(self, lower: float, upper: float) -> None:
        bounds = self.net.bounds_as_written(min(lower, upper), max(lower, upper))
        has_moved = not self.points or self.points[-1][1:] != bounds
        if has_moved and math.isfinite(upper - lower):
            self.points.append((self.seconds, *bounds))
        if self.progress:
            self.progress(*bounds)


def solved(net: Network, given: Given | None, budget: Budget) -> Solution:
    """Return the solution by the default method, as a part of another question."""
    compiled = compile_model(net, given, budget)
    return solution(compiled, PLANNER.optimise(compiled.problem, budget), budget)


def best_policy(net: Network, given: Given | None, budget: Budget) -> Policy:
    """Return the policy for a question that names none. It warns if that is not proven best.

    The search gets half of the time, which leaves the other half for the question itself.
    """
    best = solved(net, given, budget.share(1 / 2))
    if not best.exact:
        bounds = optimum_between(best.lower, best.upper, 7)
        was_stopped = best.stopped_because in (Stop.CANCEL, Stop.INTERRUPT)
        when = " before the search was stopped" if was_stopped else ""
        warnings.warn(f"This is for the best policy found{when}. The {bounds}.", stacklevel=3)
    return best.policy


def solution(compiled: Compiled, optimum: Optimum[AnyRules], budget: Budget) -> Solution:
    """Return an optimum with the user's names and sign."""
    net, findings, _ = compiled
    outcome = _outcome(compiled, optimum, budget.limits)
    lower, upper = net.bounds_as_written(optimum.lower, max(optimum.lower, optimum.upper))
    exact = lower == upper
    sampled_value, standard_error = optimum.sampled or (None, None)
    return Solution(
        value=net.as_written(optimum.lower),
        lower=lower,
        upper=upper,
        exact=exact,
        method=optimum.method.value,
        recall=net.recall_used,
        stopped_because=None if exact else budget.stopped_because(optimum.stopped),
        sampled_value=None if sampled_value is None else net.as_written(sampled_value),
        standard_error=standard_error,
        goal=net.goal,
        unit=net.unit,
        given=findings,
        stages=net.stages,
        counting=(net.counting or "start") if net.stages else None,
        attitude=describe_attitude(net.attitude),
        limits=(),
        notes=net.not_applied(findings),
        policy=outcome.policy(),
        _outcome=outcome,
        _net=net,
    )


def _outcome(compiled: Compiled, optimum: Optimum[AnyRules], limits: Limits) -> AnyOutcome:
    net, findings, problem = compiled
    rules = optimum.rules
    # If the policy's total could only be sampled, its rows are out of reach too.
    refusal = _ROWS_TOO_COSTLY if optimum.sampled else None
    if isinstance(rules, dict):
        assert isinstance(problem, Problem)
        return Outcome(net, findings, problem, rules, limits, refusal)
    assert isinstance(net, StagedNetwork)
    if isinstance(rules, RulesByStage):
        figures = StageFigures(net, findings, rules.shortened, limits, refusal)
        figures.policy = name_runs(net, rules.runs, figures, findings)
        return StagedOutcome(net, findings, figures.policy, limits)
    return ControllerOutcome(net, findings, Controller(partial(_steps, rules), findings), limits)


def _steps(plan_set: PlanSet) -> list[Step]:
    return name_steps(plan_set.pomdp.problem.labels, steps_of(plan_set))
