"""The strategies that are worth listing, with their cost and effect at the base values."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise

from decisionnet.budget import Budget, Limits
from decisionnet.errors import LimitError, short_of_time
from decisionnet.graph import Peeling
from decisionnet.model.cohort.folding import folded
from decisionnet.model.compile.constants import only_at_stake
from decisionnet.model.controller import Controller
from decisionnet.model.given import Given
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.pricing import Pair, reweighted
from decisionnet.model.summary import policy_in_words, told_apart
from decisionnet.questions.batches import Batches
from decisionnet.questions.economics.frontier import compare, icer_between
from decisionnet.questions.economics.results import (
    EFFICIENT,
    CostEffectiveness,
    Strategy,
    is_above,
    is_better,
)
from decisionnet.questions.evaluation import evaluated
from decisionnet.questions.named_optimum import solved
from decisionnet.questions.outcomes.plain import Outcome
from decisionnet.questions.strategies import every_policy

MOST_STRATEGIES = 64
MOST_EFFICIENT = 500
_MOST_STAGES_DECIDED = 12


def base_case_table(
    net: Network, pair: Pair, given: Given | None, budget: Budget
) -> CostEffectiveness:
    folded(net, given).require_tables()
    # A large amount that every strategy gets would make them all look alike.
    smaller = only_at_stake(net)
    listed = None
    is_repeated = net.stages and any(net[name].at is None for name in net.decisions)
    is_short = isinstance(net.stages, int) and net.stages <= _MOST_STAGES_DECIDED
    if net.has_fixed_order and (is_short or not is_repeated):
        with suppress(LimitError):
            every = partial(_every_strategy, smaller, pair, given, budget)
            listed = budget.share(1 / 2).attempt(every, overtime=True)
    if listed:
        strategies = listed
        exact = True
    else:
        search = budget if smaller is net else budget.share(1 / 2)
        strategies, exact = _efficient_strategies(smaller, pair, given, search)
    strategies = compare(_named_apart(net, strategies))
    if smaller is not net:
        strategies = [_in_full(each, net, pair, budget) for each in strategies]
    return CostEffectiveness(
        strategies=tuple(strategies),
        cost=" + ".join(pair.costs),
        effect=" + ".join(pair.effects),
        cost_unit=net.criteria[pair.costs[0]].get("unit", net.unit),
        effect_unit=net.criteria[pair.effects[0]].get("unit"),
        willingness_to_pay=pair.willingness_to_pay,
        exhaustive=bool(listed),
        exact=exact,
        recall=net.recall_used,
        stopped_because=None if exact else budget.stopped_because(),
        _solve_at=None if exact else partial(_best_at_price, net, pair, given, budget.limits),
    )


def _in_full(strategy: Strategy, net: Network, pair: Pair, budget: Budget) -> Strategy:
    """Return a strategy with what every strategy gets put back into its figures."""
    followed = evaluated(net, strategy.policy, None, budget)
    return replace(
        strategy,
        cost=pair.cost_of(followed.totals),
        effect=pair.effect_of(followed.totals),
        policy=followed.policy,
    )


def _every_strategy(
    net: Network, pair: Pair, given: Given | None, budget: Budget
) -> list[Strategy] | None:
    batches = Batches(net, given, ())
    model = batches.model
    base = batches.scenarios({})
    whole = batches.problem(base)
    parts = {name: batches.problem(base, name) for name in (*pair.costs, *pair.effects)}
    observed = dict(Peeling(whole.graph).requisite())
    strategies = []
    for rules in every_policy(whole, observed, MOST_STRATEGIES, budget, reduced=True) or ():
        policy = Outcome(model.plain, model.findings, whole, rules, budget.limits).policy()
        totals = {name: batches.earned(part, rules).item() for name, part in parts.items()}
        strategies.append(_named(_strategy(pair, policy, totals), net))
    return strategies


def _strategy(pair: Pair, policy: Policy, totals: Mapping[str, float]) -> Strategy:
    """Return a strategy with no name yet, since finding the words takes a while."""
    return Strategy("", pair.cost_of(totals), pair.effect_of(totals), policy=policy)


def _named(strategy: Strategy, net: Network) -> Strategy:
    return replace(strategy, name=policy_in_words(strategy.policy, net))


def _best_for_weights(
    net: Network,
    pair: Pair,
    given: Given | None,
    budget: Budget,
    per_cost: float,
    per_effect: float,
) -> tuple[Strategy, bool]:
    """Return the best strategy when cost and effect weigh this much, and whether it is proven."""
    found = solved(reweighted(net, pair, per_cost=per_cost, per_effect=per_effect), given, budget)
    return _strategy(pair, found.policy, found.totals), found.exact


def _best_at_price(
    net: Network, pair: Pair, given: Given | None, limits: Limits, price: float
) -> Strategy:
    with limits.start() as budget:
        return _named(_best_for_weights(net, pair, given, budget, 1, price)[0], net)


def _efficient_strategies(
    net: Network, pair: Pair, given: Given | None, budget: Budget
) -> tuple[list[Strategy], bool]:
    """Between two on the frontier, any other is the best at the price that makes those equal."""
    proofs = []

    def best(per_cost: float, per_effect: float) -> Strategy:
        part = budget.share(1 / 8)
        strategy, proven = _best_for_weights(net, pair, given, part, per_cost, per_effect)
        proofs.append(proven)
        return strategy

    def frontier() -> Iterator[Strategy]:
        # The model's own price comes first, so that its answer is there however soon this ends.
        own = [best(1, pair.willingness_to_pay)] if pair.willingness_to_pay else []
        yield from own
        yield (cheapest := best(1, 0))
        yield (strongest := best(0, 1))
        gaps = deque(pairwise([cheapest, *own, strongest]))
        while gaps:
            cheap, dear = gaps.popleft()
            if is_above(dear.cost, cheap.cost) and is_above(dear.effect, cheap.effect):
                price = icer_between(cheap, dear)
                between = best(1, price)
                if is_better(between, cheap, price):
                    yield between
                    gaps += [(cheap, between), (between, dear)]
        finished.append(True)

    finished: list[bool] = []
    named = (_named(each, net) for each in islice(frontier(), MOST_EFFICIENT))
    found = budget.share(0.95).collect(named)
    if not found:
        raise short_of_time("No strategy was found in time.")
    if pair.willingness_to_pay:
        # Of equal strategies the first stands for all, and that is to be the cheapest one's.
        found[:2] = found[1::-1]
    return [s for s in compare(found) if s.status == EFFICIENT], all(proofs) and any(finished)


def _beside_its_namesake(net: Network, own: Strategy, strategies: list[Strategy]) -> Strategy:
    """Return a plan of steps with a name that says how it differs from one that reads alike."""
    namesakes = (each for each in strategies if each.name == own.name and each is not own)
    if isinstance(own.policy, Controller) and (other := next(namesakes, None)):
        return replace(own, name=told_apart(own.policy, other.policy, net))
    return own


def _named_apart(net: Network, strategies: list[Strategy]) -> list[Strategy]:
    strategies = [_beside_its_namesake(net, each, strategies) for each in strategies]
    times = Counter(each.name for each in strategies)
    seen = Counter[str]()
    named = []
    for each in strategies:
        seen[each.name] += 1
        named.append(
            replace(each, name=f"{each.name} ({seen[each.name]})") if times[each.name] > 1 else each
        )
    return named
