"""A policy in many discrete networks, for the questions that follow it history by history."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from decisionnet.budget import Budget
from decisionnet.model.continuous.discretise import Discretised
from decisionnet.model.controller import is_over_beliefs
from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.questions.sampled.draw_by_draw import DrawByDraw
from decisionnet.questions.sampled.model import SampledModel
from decisionnet.questions.sampled.rules import on_states
from decisionnet.questions.sampled.valuing import PolicyValuation

_DRAWS_FOR_EACH_MODEL = 16


class Instance(NamedTuple):
    """A discrete network, with its share of a replicate, and the policy and findings in it."""

    weight: float
    net: Network
    policy: Policy
    findings: Findings
    discrete: Discretised | None = None


class Replicate(NamedTuple):
    """Some instances whose weights sum to 1, and the draws in them, if there are any."""

    instances: list[Instance]
    draws: int


def replicates_of(
    model: SampledModel, policy: Policy, budget: Budget, *, for_histories: bool = False
) -> Callable[[int, int], Replicate]:
    """Return what makes a replicate, from its number and the most draws that it should have.

    For histories, the draws are equally likely and have the value of every numeric node.
    """
    if is_over_beliefs(policy, model.stated) or model.needs_a_model_for_each_draw(budget):
        model.net.require_discrete()
        method = DrawByDraw(model)

        def models(number: int, _: int) -> Replicate:
            nets, weights = method.replicate(number, _DRAWS_FOR_EACH_MODEL, budget)
            pairs = zip(weights.tolist(), nets, strict=True)
            instances = [Instance(weight, net, policy, model.findings) for weight, net in pairs]
            return Replicate(instances, _DRAWS_FOR_EACH_MODEL)

        return models

    needed = model.roles.drawn if for_histories else ()
    valuation = PolicyValuation(model, policy, budget, needed=needed)
    if for_histories:
        valuation.sources = replace(valuation.sources, is_widened=False)

    def drawn(number: int, most: int) -> Replicate:
        count = min(valuation.count, most) if valuation.sources.dimensions else 0
        draws = valuation.draws(number, count)
        discrete = valuation.model.at(draws, valuation.resolution, budget)
        followed = on_states(policy, discrete)
        return Replicate(
            [Instance(1.0, discrete.net, followed, discrete.findings, discrete)], count
        )

    return drawn
