"""The best policy of a sampled model, and what any policy earns in one."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from decisionnet.budget import Budget
from decisionnet.core.optimum import Method
from decisionnet.errors import LimitError, ModelError
from decisionnet.model.attitude import describe_attitude
from decisionnet.model.controller import Controller, is_over_beliefs
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.questions.results import AnyOutcome, Solution
from decisionnet.questions.sampled.draw_by_draw import DrawByDraw, MixedOutcome
from decisionnet.questions.sampled.estimates import CONFIDENCE, Earnings
from decisionnet.questions.sampled.indices import numbers_to_combine, with_fitted_indices
from decisionnet.questions.sampled.model import SampledModel, within_valid_tails
from decisionnet.questions.sampled.search import PolicySearch
from decisionnet.questions.sampled.shortfall import highest_total, shortfall_of
from decisionnet.questions.sampled.valuing import PolicyValuation, SampledOutcome
from decisionnet.solvers.planner import Planner
from decisionnet.stopping import Stop

_SHARE_TO_CHOOSE = 0.4
_SHARE_TO_VALUE = 0.5
_MOST_NUMBERS_ON_A_GRID = 3


class Valued(NamedTuple):
    """A policy's earnings, with the source of its other figures."""

    earnings: Earnings
    outcome: AnyOutcome

    @property
    def method(self) -> Method:
        return Method.SAMPLING if self.earnings.draws else Method.GRID


def valued(model: SampledModel, policy: Policy, budget: Budget) -> Valued:
    """Return what the policy earns."""
    model = replace(model, may_fold=not isinstance(policy, Controller))
    if is_over_beliefs(policy, model.stated) or model.needs_a_model_for_each_draw(budget):
        model.net.require_discrete()
        method = DrawByDraw(model)
        return Valued(method.earnings(policy, budget), MixedOutcome(method, policy, budget.limits))
    valuation = PolicyValuation(model, policy, budget)
    return Valued(valuation.earnings(budget), SampledOutcome(valuation, budget.limits))


def optimised(
    model: SampledModel, planner: Planner, budget: Budget, needed: Collection[str] = ()
) -> Valued:
    """Return the best policy found, with how far it may fall short."""
    model = replace(model, may_fold=not planner.risk_limits)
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

    is_of_rules = model.net.has_fixed_order and not planner.risk_limits
    combined = numbers_to_combine(model) if is_of_rules else {}
    if not combined:
        return _bounded(PolicySearch(model, planner, choosing), budget, needed)
    if max(map(len, model.numbers_known().values())) > _MOST_NUMBERS_ON_A_GRID:
        return _bounded(_with_indices(model, combined, planner, choosing), budget, needed)

    gridding = budget.share(2 / 3)
    search = PolicySearch(model, planner, gridding.share(_SHARE_TO_CHOOSE))
    on_a_grid = _bounded(search, gridding, needed)

    def by_index() -> Valued:
        share = budget.share(_SHARE_TO_CHOOSE)
        indexed = _with_indices(model, combined, planner, share, on_a_grid.outcome.policy())
        return _valued(indexed, indexed.best_policy(), budget, needed)

    with suppress(LimitError):
        if found := budget.attempt(by_index):
            return _better(on_a_grid, found)
    return on_a_grid


def _valued(
    search: PolicySearch, policy: Policy, budget: Budget, needed: Collection[str]
) -> Valued:
    valuation = PolicyValuation(search.model, policy, budget, search.points, needed)
    earnings = valuation.earnings(budget.share(_SHARE_TO_VALUE))
    return Valued(earnings, SampledOutcome(valuation, budget.limits))


def _bounded(search: PolicySearch, budget: Budget, needed: Collection[str]) -> Valued:
    policy = search.best_policy()
    earnings, outcome = _valued(search, policy, budget, needed)
    search.budget = budget
    shortfall = shortfall_of(policy, search, earned=earnings.mean.value)
    return Valued(earnings._replace(shortfall=shortfall), outcome)


def _with_indices(
    model: SampledModel,
    combined: Mapping[str, Sequence[str]],
    planner: Planner,
    budget: Budget,
    policy: Policy | None = None,
) -> PolicySearch:
    """Return a search in which these decisions look at indices, fitted under the policy.

    With none, the first fit is under the best policy that ignores their numbers.
    """
    known_to_the_rest = [
        each for name, each in model.numbers_known().items() if name not in combined
    ]
    ignored = {name for numbers in combined.values() for name in numbers}.difference(
        *known_to_the_rest
    )
    if policy is None:
        policy = PolicySearch(model, planner, budget.share(1 / 4), ignored).best_policy()
        if len(combined) > 1:
            # What is worth looking at early depends on what the later decisions will look at.
            first = with_fitted_indices(model, policy, combined, budget)
            policy = PolicySearch(first, planner, budget.share(1 / 3), ignored).best_policy()
    indexed = with_fitted_indices(model, policy, combined, budget)
    return PolicySearch(indexed, planner, budget, ignored)


def _better(on_a_grid: Valued, by_index: Valued) -> Valued:
    """Return the policy with indices, which is the shorter, unless it clearly earns less."""
    usual = on_a_grid.earnings.mean
    own = by_index.earnings.mean
    if own.value < usual.value - 2 * math.hypot(own.standard_error, usual.standard_error):
        return on_a_grid
    shortfall = max(on_a_grid.earnings.bounds[1] - by_index.earnings.bounds[1], 0.0)
    return by_index._replace(earnings=by_index.earnings._replace(shortfall=shortfall))


def sampled_solution(model: SampledModel, planner: Planner, budget: Budget) -> Solution:
    found = within_valid_tails(model, lambda each: optimised(each, planner, budget))
    net = model.stated
    mean = found.earnings.mean
    least, most = found.earnings.bounds
    lower, upper = net.bounds_as_written(least, max(min(most, highest_total(net)), mean.value))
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
