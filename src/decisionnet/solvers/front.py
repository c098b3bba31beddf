"""``solve`` and ``evaluate``, for plain and staged networks alike."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from decisionnet.errors import LimitError, ModelError, quote, suggestion
from decisionnet.limits import Budget
from decisionnet.model.attitude import TOTAL
from decisionnet.model.cells import CellError, read_number
from decisionnet.model.common import with_constants_apart
from decisionnet.model.controller import Controller, as_policy
from decisionnet.model.findings import Findings, Given, conditioned, read_findings
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.problem import Problem
from decisionnet.model.results import Solution
from decisionnet.model.shown import Drawn
from decisionnet.model.staged.findings import read_staged_findings, stage_findings
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.phrases import optimum_between
from decisionnet.solvers.belief.outcome import ControllerOutcome
from decisionnet.solvers.belief.process import Process
from decisionnet.solvers.belief.solving import BELIEF_METHODS, DEFAULT_GAP, solve_over_beliefs
from decisionnet.solvers.dispatch import PLAIN_METHODS, optimise, solution
from decisionnet.solvers.evaluation.outcome import Outcome, follow
from decisionnet.solvers.optimum import Optimum, Progress
from decisionnet.solvers.risk.constrained import optimise_within
from decisionnet.solvers.risk.limits import RiskLimits, read_limits
from decisionnet.solvers.staged.outcome import StagedOutcome
from decisionnet.solvers.staged.route import needs_beliefs, require_memory_and_stages
from decisionnet.solvers.staged.solving import solve_staged
from decisionnet.tensor import Array

METHODS = (*PLAIN_METHODS, *BELIEF_METHODS)


def solve(
    net: Network,
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    method: str | None = None,
    gap: float | str = DEFAULT_GAP,
    executor: Executor | None = None,
    progress: Progress | None = None,
    worst_share: float | str | None = None,
    floor: float | None = None,
    max_loss_chance: float | str | None = None,
    loss_level: float | None = None,
) -> Solution:
    """Find the best policy and what it is worth.

    Parameters
    ----------
    given
        Findings: a state for a chance node, an option for a decision already taken, or a
        likelihood for each state of a chance node.
    time_limit
        Seconds. The default is 60. At the limit, or on Ctrl-C, the
        best policy so far is returned with true bounds.
    max_memory
        Bytes. The default is half of this machine's memory.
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

    Raises
    ------
    ModelError
        If a finding is wrong or impossible.
    LimitError
        If no answer fits the limits.
    """
    if method in ("sliced", "limited-memory", "local-search"):
        raise ModelError(
            f"{quote(method)} is chosen when the limits call for it. Leave 'method' out."
        )
    if method is not None and method not in METHODS:
        raise ModelError(f"there is no method {quote(method)}. {suggestion(str(method), METHODS)}")
    with suppress(CellError):
        gap = read_number(gap)
    if not isinstance(gap, int | float) or not gap >= 0:
        raise ModelError(f"gap is a share of the value, 0 or more, not {gap!r}.")
    budget = Budget(max_memory, time_limit)
    require_network(net)

    started, trace = time.monotonic(), list[tuple[float, float, float]]()

    def report(lower: float, upper: float) -> None:
        lower, upper = sorted((net.sign * lower, net.sign * upper))
        if math.isfinite(upper - lower) and (not trace or trace[-1][1:] != (lower, upper)):
            trace.append((time.monotonic() - started, lower, upper))
        if progress:
            progress(lower, upper)

    limits = read_limits(
        net.sign,
        worst_share=worst_share,
        floor=floor,
        max_loss_chance=max_loss_chance,
        loss_level=loss_level,
    )
    best = _route(net, given, budget, method, gap, executor, report, limits)
    if not trace:
        return best
    return replace(best, _trace=(*trace, (time.monotonic() - started, best.lower, best.upper)))


def best_policy(
    net: Network, given: Given | None, time_limit: float | None, max_memory: float | None
) -> Policy:
    """For questions about a policy when none is given. It warns if that is not proven best."""
    best = solve(net, given=given, time_limit=time_limit, max_memory=max_memory)
    if not best.exact:
        warnings.warn(
            f"This is for the best policy found. The {optimum_between(best.lower, best.upper, 7)}.",
            stacklevel=3,
        )
    return best.policy


def _route(
    net: Network,
    given: Given | None,
    budget: Budget,
    method: str | None,
    gap: float,
    executor: Executor | None,
    report: Progress,
    limits: RiskLimits | None,
) -> Solution:
    optimiser: Callable[[Problem], Optimum] = partial(
        optimise, budget=budget, method=method, executor=executor, progress=report
    )
    if limits:
        if method:
            raise ModelError("limits on risk have their own method. Leave 'method' out.")
        # Any of the past can now matter, and this refuses a model that is unfit for that.
        net.replace(risk_tolerance=None, utility=TOTAL)
        optimiser = partial(
            optimise_within,
            limits=limits,
            sign=net.sign,
            budget=budget,
            unlimited=optimiser,
            neutral=partial(optimise, budget=budget),
        )
        return replace(
            _solve(net, given, budget, optimiser, True), limits=tuple(limits.describe(net.sign))
        )
    if method in BELIEF_METHODS or (
        not method and isinstance(net, StagedNetwork) and needs_beliefs(net, budget)
    ):
        staged = require_memory_and_stages(net)
        try:
            findings = read_staged_findings(staged, given)
            process = Process(with_constants_apart(staged), findings, budget)
        except LimitError as refusal:
            # Written out, a short model may still fit, and takes any findings.
            with suppress(LimitError):
                if not method and isinstance(net, StagedNetwork) and net.clock.horizon:
                    return solve_staged(net, given, budget, optimiser)
            raise refusal from None
        return solve_over_beliefs(staged, process, budget, method, gap, report)
    return _solve(net, given, budget, optimiser, bool(method))


def _solve(
    net: Network,
    given: Given | None,
    budget: Budget,
    optimiser: Callable[[Problem], Optimum],
    whole: bool,
) -> Solution:
    if isinstance(net, StagedNetwork):
        return solve_staged(net, given, budget, optimiser, whole)
    findings = read_findings(net, given)
    problem = conditioned(net, findings, budget)
    return solution(net, findings, problem, optimiser(problem), budget)


class Evaluation(float, Drawn):
    """A policy's expected total, or under an attitude to risk its certain equivalent. It is a
    float, and works out the rest when asked."""

    _outcome: Outcome | StagedOutcome

    @property
    def value(self) -> float:
        return float(self)

    @property
    def network(self) -> Network:
        return self._outcome.net

    @property
    def recall(self) -> str:
        return self._outcome.net.recall_used

    @property
    def given(self) -> Findings:
        return self._outcome.findings

    @property
    def shares(self) -> dict[str, float]:
        """What each value node adds to the expected total."""
        return self._outcome.shares

    @property
    def totals(self) -> dict[str, float]:
        """Each criterion's expected total, discounted but not weighted."""
        return self._outcome.totals

    def by_stage(self, stages: int | None = None) -> dict[str, Array]:
        """For each node of a staged model, an array of its states' probabilities by stage."""
        if not isinstance(self._outcome, StagedOutcome):
            raise ModelError("the model has no stages. Use 'probabilities'.")
        return self._outcome.by_stage(stages)

    @property
    def probabilities(self) -> dict[str, dict[str, float]]:
        """For each chance node and decision, the probability of each state under the policy."""
        return self._outcome.probabilities

    @property
    def policy(self) -> Policy:
        """The policy, with the probability of each row and the value of each option."""
        return self._outcome.policy()


def evaluate(
    net: Network,
    policy: Policy | Mapping[str, Any],
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
) -> Evaluation:
    """The expected total of any policy, with each value node's share and each node's probabilities.

    Parameters
    ----------
    policy
        A ``Policy``, or the mapping from which one would be made.
    given
        Findings, as for ``solve``. A decision already taken needs no rule. The default is the
        findings that the policy was made for.
    time_limit
        Seconds for a total that needs slices, after which it is refused. The default is 60.
    """
    budget = Budget(max_memory, time_limit)
    require_network(net)
    policy = as_policy(policy, net)
    given = policy.given if given is None else given
    outcome: Outcome | StagedOutcome
    if isinstance(policy, Controller):
        staged = require_memory_and_stages(net)
        policy.require_start(staged, findings := read_staged_findings(staged, given))
        outcome = ControllerOutcome(staged, policy, findings, budget)
    elif isinstance(net, StagedNetwork):
        net.require_tables()
        outcome = StagedOutcome(net, policy, dict(stage_findings(net, given)), budget)
    else:
        outcome = follow(net, policy, read_findings(net, given), budget)
    evaluation = Evaluation(outcome.total())
    evaluation._outcome = outcome
    return evaluation
