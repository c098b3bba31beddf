"""Cost against effect, by strategy: ``cost_effectiveness``."""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, pairwise
from threading import Event

from decisionnet.budget import Budget, Limits
from decisionnet.core.utility import refuse_attitude
from decisionnet.errors import LimitError, ModelError, TimeLimitError
from decisionnet.graph import Peeling
from decisionnet.model.cohort.folding import folded
from decisionnet.model.compile.constants import only_at_stake
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.pricing import Pair, read_pair, reweighted
from decisionnet.model.shown import Drawn, Shown
from decisionnet.model.summary import policy_in_words
from decisionnet.phrases import number
from decisionnet.questions.batches import Batches
from decisionnet.questions.evaluation import evaluated
from decisionnet.questions.named_optimum import solved
from decisionnet.questions.outcomes.plain import Outcome
from decisionnet.questions.strategies import every_policy

MOST_STRATEGIES = 64
MOST_EFFICIENT = 500
EFFICIENT = "efficient"
DOMINATED = "dominated"
EXTENDED = "extendedly dominated"
EQUAL = "equal"
_MOST_STAGES_DECIDED = 12
_TIE = 1e-11


@dataclass(frozen=True)
class Strategy(Shown):
    """One way to act, with its cost, its effect and how it compares with the others.

    Attributes
    ----------
    name, cost, effect
        The policy in words, and its expected cost and effect.
    status, against
        ``"efficient"``, with the cheaper one that its ICER is against; ``"dominated"`` by, or
        ``"equal"`` to, another; or ``"extendedly dominated"``, by a mixture of two.
    icer, best_until
        It is the best for a willingness to pay from the first to the second. The cheapest has no
        ICER, and the most effective no upper end.
    policy
        The policy itself.

    Examples
    --------
    >>> import decisionnet as dn
    >>> strategy = dn.cost_effectiveness(dn.load("example:hiv")).strategies[-1]
    >>> strategy.status, round(strategy.icer, 4)
    ('efficient', 6275.9556)
    """

    name: str
    cost: float
    effect: float
    status: str = EFFICIENT
    against: tuple[str, ...] = ()
    icer: float | None = None
    best_until: float | None = None
    policy: Policy = field(default_factory=lambda: Policy({}), repr=False)

    def verdict(self, labels: Mapping[str, str]) -> str:
        """Its status in words, with the strategies called by these labels."""
        others = " and ".join(labels[name] for name in self.against)
        if self.status != EFFICIENT:
            return f"{self.status} {'to' if self.status == EQUAL else 'by'} {others}"
        if self.best_until is None:
            return "best at any price" if self.icer is None else f"best from {number(self.icer)} up"
        if not _above(self.best_until, self.icer or 0):
            return f"ties for best at {number(self.best_until)}"
        return f"best from {number(self.icer or 0)} to {number(self.best_until)}"


@dataclass(frozen=True)
class CostEffectiveness(Drawn):
    """The strategies, cheapest first.

    Attributes
    ----------
    strategies
        Each ``Strategy``.
    cost, effect, cost_unit, effect_unit
        The two criteria. Several with one role are joined by plus signs.
    willingness_to_pay
        What their weights in the model come to, if they say.
    exhaustive, exact
        Whether every strategy is listed, and whether no efficient one can be missing.
    recall
        What the decisions were taken to remember.
    stopped_because
        None if nothing cut the answer short. Otherwise ``"time_limit"``, ``"max_memory"``,
        ``"cancel"``, ``"interrupt"``, ``"gap"`` or ``"precision"``.

    Examples
    --------
    >>> import decisionnet as dn
    >>> table = dn.cost_effectiveness(dn.load("example:hiv"))
    >>> table.best_at(5000) == table.strategies[0]
    True
    """

    strategies: tuple[Strategy, ...]
    cost: str
    effect: str
    cost_unit: str | None
    effect_unit: str | None
    willingness_to_pay: float | None
    exhaustive: bool
    exact: bool
    recall: str
    stopped_because: str | None = None
    _solve_at: Callable[[float], Strategy] | None = field(default=None, repr=False, compare=False)

    @property
    def frontier(self) -> list[Strategy]:
        return [strategy for strategy in self.strategies if strategy.status == EFFICIENT]

    @property
    def how_sure(self) -> str:
        """In a sentence."""
        if self.exhaustive:
            return "Exact, and every strategy is listed."
        if self.exact:
            return "Exact. The strategies are many, so only the efficient ones are listed."
        return "Each strategy's figures are exact, but the search may have missed better ones."

    def foremost(self, count: int) -> list[Strategy]:
        """Return that many in order, preferring efficient ones and those near the model's price."""
        centre = self.strategies.index(self._best_listed(self.willingness_to_pay or 0))
        ranked = sorted(
            enumerate(self.strategies), key=lambda p: (p[1].status != EFFICIENT, abs(p[0] - centre))
        )
        return [strategy for _, strategy in sorted(ranked[:count], key=lambda pair: pair[0])]

    def best_at(self, willingness_to_pay: float) -> Strategy:
        """Return the strategy with the highest net benefit at this price for a unit of effect.

        If the frontier is not complete, the model is solved at that price. A strategy that this
        adds to those listed has no ICER.
        """
        listed = self._best_listed(willingness_to_pay)
        if self._solve_at is None or willingness_to_pay == self.willingness_to_pay:
            return listed
        found = self._solve_at(willingness_to_pay)
        return found if _is_better(found, listed, willingness_to_pay) else listed

    def _best_listed(self, willingness_to_pay: float) -> Strategy:
        return next(
            s for s in self.frontier if s.best_until is None or willingness_to_pay <= s.best_until
        )


def has_a_pair(net: Network) -> bool:
    with suppress(ModelError):
        return read_pair(net).willingness_to_pay is not None
    return False


def cost_effectiveness(
    net: Network,
    cost: str | None = None,
    effect: str | None = None,
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
) -> CostEffectiveness:
    """Each strategy's cost and effect, what dominates what, and the ICERs.

    ``cost`` and ``effect`` name two criteria, where their roles, names and weights do not tell.
    Up to 64 strategies are all listed. Of more, up to 500 efficient ones are found by solving at
    each ICER.

    Parameters
    ----------
    net
        The model.
    cost, effect
        The names of the two criteria.
    given
        Findings, as for ``solve``.
    time_limit
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.

    Returns
    -------
    CostEffectiveness
        The strategies, cheapest first.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> round(dn.cost_effectiveness(dn.load("example:hiv")).frontier[-1].icer, 4)
    6275.9556
    """
    require_network(net)
    refuse_attitude(net.attitude, "Cost-effectiveness")
    pair = read_pair(net, cost, effect)
    if not net.has_total:
        # A strategy's cost and effect are the same at every price, so any will do.
        net = reweighted(net, pair, per_cost=1.0, per_effect=1.0)
    folded(net, given).require_tables()
    with Budget.start(max_memory=max_memory, time_limit=time_limit, cancel=cancel) as budget:
        return _compared(net, pair, given, budget)


def _compared(net: Network, pair: Pair, given: Given | None, budget: Budget) -> CostEffectiveness:
    # A large amount that every strategy gets would make them all look alike.
    smaller = only_at_stake(net)
    listed = None
    is_repeated = net.stages and any(net[name].at is None for name in net.decisions)
    if not is_repeated or (isinstance(net.stages, int) and net.stages <= _MOST_STAGES_DECIDED):
        with suppress(LimitError):
            every = partial(_every_strategy, smaller, pair, given, budget)
            listed = budget.share(1 / 2).attempt(every, overtime=True)
    if listed:
        strategies = listed
        exact = True
    else:
        search = budget if smaller is net else budget.share(1 / 2)
        strategies, exact = _efficient_strategies(smaller, pair, given, search)
    strategies = compare(_named_apart(strategies))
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
        strategies.append(_strategy(pair, policy, totals))
    return strategies


def _strategy(pair: Pair, policy: Policy, totals: Mapping[str, float]) -> Strategy:
    return Strategy(
        policy_in_words(policy),
        pair.cost_of(totals),
        pair.effect_of(totals),
        policy=policy,
    )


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
        return _best_for_weights(net, pair, given, budget, 1, price)[0]


def _is_better(first: Strategy, second: Strategy, price: float) -> bool:
    return _above(price * first.effect + second.cost, price * second.effect + first.cost)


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
            if _above(dear.cost, cheap.cost) and _above(dear.effect, cheap.effect):
                price = _icer(cheap, dear)
                between = best(1, price)
                if _is_better(between, cheap, price):
                    yield between
                    gaps += [(cheap, between), (between, dear)]
        finished.append(True)

    finished: list[bool] = []
    found = budget.share(0.95).collect(islice(frontier(), MOST_EFFICIENT))
    if not found:
        raise TimeLimitError("No strategy was found in time. Raise time_limit (--time-limit).")
    if pair.willingness_to_pay:
        # Of equal strategies the first stands for all, and that is to be the cheapest one's.
        found[:2] = found[1::-1]
    return [s for s in compare(found) if s.status == EFFICIENT], all(proofs) and any(finished)


def _named_apart(strategies: list[Strategy]) -> list[Strategy]:
    times = Counter(each.name for each in strategies)
    seen = Counter[str]()
    named = []
    for each in strategies:
        seen[each.name] += 1
        named.append(
            replace(each, name=f"{each.name} ({seen[each.name]})") if times[each.name] > 1 else each
        )
    return named


def _above(first: float, second: float) -> bool:
    return first > second and not math.isclose(first, second, rel_tol=_TIE)


def _icer(cheap: Strategy, dear: Strategy) -> float:
    return (dear.cost - cheap.cost) / (dear.effect - cheap.effect)


def compare(strategies: Sequence[Strategy]) -> list[Strategy]:
    """Cheapest first, each with its status. Of equals, the first listed stands for them."""

    def as_good(first: Strategy, second: Strategy) -> bool:
        return not _above(first.cost, second.cost) and not _above(second.effect, first.effect)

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
        while frontier[1:] and _above(
            _icer(ranked[frontier[-2]], ranked[frontier[-1]]), _icer(ranked[frontier[-1]], each)
        ):
            frontier.pop()
        frontier.append(place)
    icers = [_icer(ranked[cheap], ranked[dear]) for cheap, dear in pairwise(frontier)]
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
