"""What ``cost_effectiveness`` returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from decisionnet.model.policy import Policy
from decisionnet.model.shown import Drawn, Shown
from decisionnet.phrases import number

EFFICIENT = "efficient"
DOMINATED = "dominated"
EXTENDED = "extendedly dominated"
EQUAL = "equal"
DOMINANT = "dominant"
COSTS_MORE = "costs more, does more"
COSTS_LESS = "costs less, does less"
_TIE = 1e-11

Interval = tuple[float, float]


def is_above(first: float, second: float) -> bool:
    return first > second and not math.isclose(first, second, rel_tol=_TIE)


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
    net_benefit
        The effect at the model's willingness to pay, less the cost. None if it has no such price.
    cost_error, effect_error, cost_interval, effect_interval, net_benefit_interval, chance_best
        Where the figures are means: their standard errors, the intervals that hold 95% of the
        draws, and the share of the draws in which it has the highest net benefit.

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
    net_benefit: float | None = field(default=None, repr=False)
    cost_error: float | None = field(default=None, repr=False)
    effect_error: float | None = field(default=None, repr=False)
    cost_interval: Interval | None = field(default=None, repr=False)
    effect_interval: Interval | None = field(default=None, repr=False)
    net_benefit_interval: Interval | None = field(default=None, repr=False)
    chance_best: float | None = field(default=None, repr=False)

    def verdict(self, labels: Mapping[str, str], digits: int = 6) -> str:
        """Its status in words, with the strategies called by these labels."""
        others = " and ".join(labels[name] for name in self.against)
        if self.status != EFFICIENT:
            return f"{self.status} {'to' if self.status == EQUAL else 'by'} {others}"
        least = number(self.icer or 0, digits)
        if self.best_until is None:
            return "best at any price" if self.icer is None else f"best from {least} up"
        if not is_above(self.best_until, self.icer or 0):
            return f"ties for best at {number(self.best_until, digits)}"
        return f"best from {least} to {number(self.best_until, digits)}"


@dataclass(frozen=True)
class Increment(Shown):
    """One strategy less another.

    Attributes
    ----------
    strategy, against
        Their names.
    cost, effect, net_benefit
        What the first adds.
    icer, verdict
        The added cost for each unit of effect, and how the two compare in words. There is no ICER
        if one is ``"dominant"``, ``"dominated"`` or ``"equal"``.
    icer_error, cost_interval, effect_interval, net_benefit_interval, chance_better
        Where the figures are means: the ICER's standard error, the intervals that hold 95% of the
        draws, and the share of the draws in which the first has the higher net benefit.

    Examples
    --------
    >>> import decisionnet as dn
    >>> [step] = dn.cost_effectiveness(dn.load("example:hiv"), against="single").increments
    >>> step.strategy, round(step.cost, 2), step.verdict
    ('combination', 5938.2, 'costs more, does more')
    """

    strategy: str
    against: str
    cost: float
    effect: float
    icer: float | None
    net_benefit: float | None
    verdict: str
    icer_error: float | None = field(default=None, repr=False)
    cost_interval: Interval | None = field(default=None, repr=False)
    effect_interval: Interval | None = field(default=None, repr=False)
    net_benefit_interval: Interval | None = field(default=None, repr=False)
    chance_better: float | None = field(default=None, repr=False)


@dataclass(frozen=True)
class CostEffectiveness(Drawn):
    """The strategies, cheapest first.

    Attributes
    ----------
    strategies
        Each ``Strategy``, in the base case.
    increments, against
        An ``Increment`` for each but one, and the strategy that they are all measured against. If
        that is None, each is against the efficient one that is next cheapest.
    probabilistic
        The same table of the means over the uncertain parameters, if there are any.
    draws, seed
        In that table, how the means were found.
    by, subgroups, share
        A node, and the table for each of its states. Such a table has its share of the whole.
    notes
        What else a reader must know about these figures.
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
    increments: tuple[Increment, ...] = field(default=(), repr=False)
    against: str | None = None
    probabilistic: CostEffectiveness | None = field(default=None, repr=False)
    draws: int | None = None
    seed: int | None = None
    by: str | None = None
    subgroups: dict[str, CostEffectiveness] = field(default_factory=dict, repr=False)
    share: float = 1.0
    notes: tuple[str, ...] = ()
    _solve_at: Callable[[float], Strategy] | None = field(default=None, repr=False, compare=False)

    @property
    def frontier(self) -> list[Strategy]:
        return [strategy for strategy in self.strategies if strategy.status == EFFICIENT]

    @property
    def how_sure(self) -> str:
        """In a sentence."""
        if self.draws:
            return f"Means of {self.draws:,} draws, seed {self.seed}."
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
        return found if is_better(found, listed, willingness_to_pay) else listed

    def _best_listed(self, willingness_to_pay: float) -> Strategy:
        return next(
            s for s in self.frontier if s.best_until is None or willingness_to_pay <= s.best_until
        )


def is_better(first: Strategy, second: Strategy, price: float) -> bool:
    return is_above(price * first.effect + second.cost, price * second.effect + first.cost)
