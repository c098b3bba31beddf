"""Dominance, ICERs and increments, from each strategy's cost and effect."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from decisionnet.errors import ModelError, quote, suggestion
from decisionnet.phrases import short_labels
from decisionnet.questions.economics.results import (
    COSTS_LESS,
    COSTS_MORE,
    DOMINANT,
    DOMINATED,
    EFFICIENT,
    EQUAL,
    EXTENDED,
    CostEffectiveness,
    Increment,
    Strategy,
    is_above,
)


def icer_between(cheap: Strategy, dear: Strategy) -> float:
    return (dear.cost - cheap.cost) / (dear.effect - cheap.effect)


def compare(strategies: Sequence[Strategy]) -> list[Strategy]:
    """Cheapest first, each with its status. Of equals, the first listed stands for them."""

    def as_good(first: Strategy, second: Strategy) -> bool:
        return not is_above(first.cost, second.cost) and not is_above(second.effect, first.effect)

    ranked = sorted(strategies, key=lambda s: (float(f"{s.cost:.11g}"), -float(f"{s.effect:.11g}")))
    judged = {}
    frontier = list[int]()
    for place, each in enumerate(ranked):
        better = [other for other in ranked if as_good(other, each) and not as_good(each, other)]
        if rivals := better or [other for other in ranked[:place] if as_good(other, each)]:
            judged[place] = replace(
                each, status=DOMINATED if better else EQUAL, against=(rivals[0].name,)
            )
            continue
        while frontier[1:] and is_above(
            icer_between(ranked[frontier[-2]], ranked[frontier[-1]]),
            icer_between(ranked[frontier[-1]], each),
        ):
            frontier.pop()
        frontier.append(place)
    icers = [icer_between(ranked[cheap], ranked[dear]) for cheap, dear in pairwise(frontier)]
    for turn, place in enumerate(frontier):
        judged[place] = replace(
            ranked[place],
            against=((ranked[frontier[turn - 1]].name,) if turn else ()),
            icer=icers[turn - 1] if turn else None,
            best_until=icers[turn] if turn < len(icers) else None,
        )
    for cheap, dear in pairwise(frontier):
        for place in set(range(cheap + 1, dear)) - judged.keys():
            judged[place] = replace(
                ranked[place], status=EXTENDED, against=(ranked[cheap].name, ranked[dear].name)
            )
    return [judged[place] for place in range(len(ranked))]


def priced(table: CostEffectiveness, against: str | None) -> CostEffectiveness:
    """Return the table with its net benefits, and its increments over this strategy.

    With none named, each is measured against the efficient one that is next cheapest.
    """
    price = table.willingness_to_pay
    strategies = [
        replace(each, net_benefit=None if price is None else price * each.effect - each.cost)
        for each in table.strategies
    ]
    comparator = strategies[0] if against is None else strategy_named(against, strategies)
    increments = []
    for each in strategies:
        if each is not comparator:
            increments.append(increment(each, comparator, price))
        if against is None and each.status == EFFICIENT:
            comparator = each
    return replace(
        table,
        strategies=tuple(strategies),
        against=against and comparator.name,
        increments=tuple(increments),
    )


def strategy_named(name: str, strategies: Sequence[Strategy]) -> Strategy:
    return strategies[place_of_strategy(name, [each.name for each in strategies])]


def place_of_strategy(name: str, names: list[str]) -> int:
    """Return a strategy's place, by its name or by the short label that tables give it."""
    labels = list(short_labels(names).values())
    for known in (names, labels):
        if str(name) in known:
            return known.index(str(name))
    raise ModelError(f"there is no strategy {quote(name)}. {suggestion(str(name), labels)}")


def increment(own: Strategy, other: Strategy, price: float | None) -> Increment:
    dearer = is_above(own.cost, other.cost) - is_above(other.cost, own.cost)
    better = is_above(own.effect, other.effect) - is_above(other.effect, own.effect)
    cost = own.cost - other.cost if dearer else 0.0
    effect = own.effect - other.effect if better else 0.0
    if dearer == better:
        verdict = {1: COSTS_MORE, 0: EQUAL, -1: COSTS_LESS}[dearer]
    else:
        verdict = DOMINANT if better > dearer else DOMINATED
    return Increment(
        strategy=own.name,
        against=other.name,
        cost=cost,
        effect=effect,
        icer=cost / effect if dearer == better != 0 else None,
        net_benefit=None if price is None else price * effect - cost,
        verdict=verdict,
    )
