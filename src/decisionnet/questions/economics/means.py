"""The table of strategies by their means over the draws, with intervals."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from decisionnet.questions.economics.frontier import compare, priced
from decisionnet.questions.economics.results import (
    CostEffectiveness,
    Increment,
    Strategy,
)
from decisionnet.questions.uncertainty.among import Outcomes, shares_of_the_best
from decisionnet.questions.uncertainty.drawing import ModelDraws
from decisionnet.questions.uncertainty.partial import central_interval, estimate


def table_of_means(base: CostEffectiveness, sampled: ModelDraws, seed: int) -> CostEffectiveness:
    """Return the same strategies, and any others that some draws favour, judged by their means."""
    outcomes = sampled.outcomes(at_stake=False)
    at_stake = sampled.outcomes(at_stake=True)
    price = base.willingness_to_pay
    chances = (
        None if price is None else shares_of_the_best(at_stake.benefits(price))[1].mean(axis=1)
    )
    strategies = []
    for place, (name, policy) in enumerate(sampled.strategies.items()):
        cost = estimate(outcomes.costs[place])
        effect = estimate(outcomes.effects[place])
        strategies.append(
            Strategy(
                name,
                cost.value,
                effect.value,
                policy=policy,
                cost_error=cost.standard_error,
                effect_error=effect.standard_error,
                cost_interval=central_interval(outcomes.costs[place]),
                effect_interval=central_interval(outcomes.effects[place]),
                net_benefit_interval=None
                if price is None
                else central_interval(price * outcomes.effects[place] - outcomes.costs[place]),
                chance_best=None if chances is None else float(chances[place]),
            )
        )
    table = replace(
        base,
        strategies=tuple(compare(strategies)),
        exact=False,
        draws=sampled.count,
        seed=seed,
        _solve_at=None,
    )
    table = priced(table, base.against)
    increments = [_with_intervals(each, at_stake, price) for each in table.increments]
    return replace(table, increments=tuple(increments))


def _with_intervals(increment: Increment, outcomes: Outcomes, price: float | None) -> Increment:
    own = outcomes.names.index(increment.strategy)
    other = outcomes.names.index(increment.against)
    costs = outcomes.costs[own] - outcomes.costs[other]
    effects = outcomes.effects[own] - outcomes.effects[other]
    increment = replace(
        increment, cost_interval=central_interval(costs), effect_interval=central_interval(effects)
    )
    if increment.icer is not None:
        # This is the delta method, for a ratio of two means.
        spread = float(np.std(costs - increment.icer * effects, ddof=1))
        increment = replace(
            increment, icer_error=spread / math.sqrt(len(costs)) / abs(increment.effect)
        )
    if price is None:
        return increment
    wins = shares_of_the_best(outcomes.benefits(price)[[own, other]])[1][0]
    return replace(
        increment,
        net_benefit_interval=central_interval(price * effects - costs),
        chance_better=float(wins.mean()),
    )
