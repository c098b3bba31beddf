"""The best policy of a sampled model, and what any policy earns in one."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from decisionnet.budget import Budget, Stop
from decisionnet.core.optimum import Method
from decisionnet.errors import ModelError
from decisionnet.model.attitude import describe_attitude
from decisionnet.model.controller import Controller
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.questions.results import AnyOutcome, Solution
from decisionnet.questions.sampled.draw_by_draw import DrawByDraw, MixedOutcome
from decisionnet.questions.sampled.estimates import CONFIDENCE, Earnings
from decisionnet.questions.sampled.model import SampledModel, within_valid_tails
from decisionnet.questions.sampled.search import PolicySearch
from decisionnet.questions.sampled.valuing import PolicyValuation, SampledOutcome
from decisionnet.solvers.planner import Planner

_SHARE_TO_CHOOSE = 0.4
_SHARE_TO_VALUE = 0.5


class Valued(NamedTuple):
    """A policy's earnings, with the source of its other figures."""

    earnings: Earnings
    outcome: AnyOutcome

    @property
    def method(self) -> Method:
        return Method.SAMPLING if self.earnings.draws else Method.GRID


def valued(model: SampledModel, policy: Policy, budget: Budget) -> Valued:
    """Return what the policy earns."""
    if isinstance(policy, Controller) or model.needs_a_model_for_each_draw(budget):
        model.net.require_discrete()
        method = DrawByDraw(model)
        return Valued(method.earnings(policy, budget), MixedOutcome(method, policy, budget.limits))
    valuation = PolicyValuation(model, policy, budget)
    return Valued(valuation.earnings(budget), SampledOutcome(valuation, budget.limits))


def optimised(
    model: SampledModel, planner: Planner, budget: Budget, needed: Collection[str] = ()
) -> Valued:
    """Return the best policy found, with how far it may fall short."""
    choosing = budget.share(_SHARE_TO_CHOOSE)
    if model.needs_a_model_for_each_draw(budget):
        if planner.risk_limits:
            raise ModelError(
                "limits on risk do not go with an uncertain discount or weight, or with uncertain "
                "parameters beside a hidden state. Use --base-case."
            )
        method = DrawByDraw(model)
        policy = method.best_policy(planner, choosing)
        earnings, outcome = valued(model, policy, budget.share(_SHARE_TO_VALUE))
        return Valued(
            earnings._replace(shortfall=method.shortfall(policy, planner, budget)), outcome
        )

    search = PolicySearch(model, planner, choosing)
    policy = search.best_policy()
    valuation = PolicyValuation(model, policy, budget, search.points, needed)
    earnings = valuation.earnings(budget.share(_SHARE_TO_VALUE))
    search.budget = budget
    earnings = earnings._replace(shortfall=search.shortfall(policy, earnings.mean.value))
    return Valued(earnings, SampledOutcome(valuation, budget.limits))


def sampled_solution(model: SampledModel, planner: Planner, budget: Budget) -> Solution:
    found = within_valid_tails(model, lambda each: optimised(each, planner, budget))
    net = model.stated
    mean = found.earnings.mean
    lower, upper = net.bounds_as_written(*found.earnings.bounds)
    return Solution(
        value=net.as_written(mean.value),
        lower=lower,
        upper=upper,
        exact=False,
        confidence=CONFIDENCE,
        method=found.method.value,
        recall=net.recall_used,
        stopped_because=why_inexact(budget),
        sampled_value=None,
        standard_error=mean.standard_error if found.earnings.draws else None,
        goal=net.goal,
        unit=net.unit,
        given=model.findings,
        stages=net.stages,
        counting=(net.counting or "start") if net.stages else None,
        attitude=describe_attitude(net.attitude),
        limits=(),
        notes=net.not_applied(model.findings),
        policy=found.outcome.policy(),
        _outcome=found.outcome,
        _net=net,
    )


def why_inexact(budget: Budget) -> str:
    """Return why a sampled answer is no closer. Its own brief searches do not count as a limit."""
    return budget.stopped_because(Stop.TIME_LIMIT if budget.ran_out else Stop.PRECISION)


def in_states(outcome: AnyOutcome) -> tuple[Network, Policy]:
    """Return a discrete network and a policy of it, which stand for those of this outcome."""
    if isinstance(outcome, SampledOutcome) and not outcome.valuation.model.roles.gridded:
        return outcome.discrete.net, outcome.discrete.policy()
    policy = outcome.policy()
    if isinstance(outcome, SampledOutcome | MixedOutcome) and not isinstance(policy, Controller):
        raise ModelError("its paths are too many to list.")
    return outcome.net, policy
