"""Where each strategy's amounts arise, by value node, by state and by year: ``breakdown``."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.errors import Fault, ModelError, suggestion
from decisionnet.model.cohort.cohort import Cohort
from decisionnet.model.cohort.folding import cohort_in, folded
from decisionnet.model.compile.strategies import with_strategies_as_options
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.nodes import Chance
from decisionnet.model.policy import Policy
from decisionnet.model.pricing import read_pair, with_a_total
from decisionnet.model.shown import Drawn, naming_its_model
from decisionnet.model.stages import read_reference
from decisionnet.model.summary import policy_in_words
from decisionnet.questions.economics.base_case import base_case_table
from decisionnet.questions.economics.contest import contest_in
from decisionnet.questions.economics.frontier import place_of_strategy
from decisionnet.questions.named_optimum import solved
from decisionnet.questions.outcomes.cohort import CohortOutcome
from decisionnet.questions.outcomes.plain import follow
from decisionnet.questions.uncertainty.asking import positive
from decisionnet.tensor import Array

TOTAL = "total"
NO_STATE = "(start or end)"
_MOST_STRATEGIES = 16
_DIGITS_OF_A_YEAR = 9


@dataclass(frozen=True)
class Amount:
    """What one strategy gets of one criterion, in one ``part``: a value node, a state or a year."""

    strategy: str
    criterion: str
    part: str | int
    undiscounted: float
    discounted: float


@dataclass(frozen=True)
class Breakdown(Drawn):
    """Expected amounts in the base case, in their own units and signs, with no weights.

    Attributes
    ----------
    strategies, units
        The strategies' names, and the unit of each criterion.
    totals, by_node, by_state, by_year
        Each lists amounts that have a ``strategy``, a ``criterion``, a ``part``, and what they come
        to ``undiscounted`` and ``discounted``. Years count from 1.
    states_of
        The node whose states those are.
    against, population
        The strategy whose amounts have been taken off the others', and what all are multiplied by.

    Examples
    --------
    >>> import decisionnet as dn
    >>> first_year = dn.breakdown(dn.load("example:hiv"), against="single").by_year[0]
    >>> first_year.strategy, first_year.criterion, round(first_year.undiscounted)
    ('combination', 'cost', 1866)
    """

    strategies: tuple[str, ...]
    units: dict[str, str | None]
    states_of: str | None
    against: str | None
    population: float
    totals: tuple[Amount, ...] = field(repr=False)
    by_node: tuple[Amount, ...] = field(repr=False)
    by_state: tuple[Amount, ...] = field(repr=False)
    by_year: tuple[Amount, ...] = field(repr=False)


class _Piece(NamedTuple):
    node: str
    state: str
    year: int
    undiscounted: float
    discounted: float


@naming_its_model
def breakdown(
    net: Network,
    *,
    states_of: str | None = None,
    against: str | None = None,
    population: float = 1,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
) -> Breakdown:
    """Split each strategy's totals by value node, by state and by year, in the base case.

    The strategies are those that the model names, or that ``cost_effectiveness`` lists. In a model
    with neither, it is the best policy.

    Parameters
    ----------
    net
        The model.
    states_of
        A chance node of every stage. The default is the one that most value nodes are given.
    against
        A strategy whose amounts are taken off the others'. By year, that is the budget impact.
    population
        The size of the cohort, by which every amount is multiplied.
    given
        Findings about nodes at the start, as for ``solve``.
    time_limit
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.

    Returns
    -------
    Breakdown
        The amounts, both undiscounted and discounted.

    Raises
    ------
    ModelError
        If the input is wrong, or the model cannot be followed as a cohort.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> total = dn.breakdown(dn.load("example:hiv")).totals[0]
    >>> total.strategy, total.criterion, round(total.discounted, 2)
    ('single', 'cost', 44663.45)
    """
    require_network(net)
    net.require_fixed_order("a breakdown")
    size = positive(population, "population")
    states_of = _node_for_states(net, states_of)
    units = {name: entry.get("unit") for name, entry in net.criteria.items()} or {TOTAL: net.unit}
    net = with_a_total(net)
    with Budget.start(max_memory=max_memory, time_limit=time_limit, cancel=cancel) as budget:
        choice = _as_one_choice(net, given, budget)
        names = list(choice[choice.decisions[0]].options)
        comparator = None if against is None else names[place_of_strategy(against, names)]
        pieces = dict(_pieces_by_strategy(choice, states_of, given, budget))

    def added_up(by: str | None, order: list[str | int]) -> tuple[Amount, ...]:
        sums: dict[tuple[str, str | int], dict[str, np.ndarray]] = defaultdict(
            lambda: {name: np.zeros(2) for name in names}
        )
        for name, own in pieces.items():
            for piece in own:
                part = getattr(piece, by) if by else TOTAL
                sums[net[piece.node].criterion or TOTAL, part][name] += piece[-2:]
        return tuple(
            Amount(
                name,
                criterion,
                part,
                *(size * (each[name] - each.get(comparator or "", 0))).tolist(),
            )
            for criterion in units
            for part in order
            if (each := sums.get((criterion, part)))
            for name in names
            if name != comparator
        )

    years = sorted({piece.year for own in pieces.values() for piece in own})
    return Breakdown(
        strategies=tuple(name for name in names if name != comparator),
        units=units,
        states_of=states_of,
        against=comparator,
        population=size,
        totals=added_up(None, [TOTAL]),
        by_node=added_up("node", [*net.values]),
        by_state=added_up("state", [*net[states_of].states, NO_STATE]) if states_of else (),
        by_year=added_up("year", [*years]) if net.stages else (),
    )


def _node_for_states(net: Network, named: str | None) -> str | None:
    recurring = [n.name for n in net if net.stages and isinstance(n, Chance) and n.at is None]
    recurring = [name for name in recurring if not net[name].helper]
    if named is not None and named not in recurring:
        hint = suggestion(named, recurring)
        message = f"the states must be those of a chance node in every stage. {hint}"
        raise ModelError(Fault(message, named))
    uses = Counter(read_reference(parent).name for name in net.values for parent in net[name].given)
    return named or max(recurring, key=uses.__getitem__, default=None)


def _as_one_choice(net: Network, given: Given | None, budget: Budget) -> Network:
    """Return the network whose only decision is which of the strategies to follow."""
    contest = contest_in(net, given, budget)
    if contest.named:
        return contest.net
    pair = None
    with suppress(ModelError):
        pair = read_pair(net)
    policies: Mapping[str, Policy]
    if pair:
        table = base_case_table(net, pair, given, budget.share(1 / 2))
        policies = {each.name: each.policy for each in table.foremost(_MOST_STRATEGIES)}
    else:
        best = solved(net, given, budget.share(1 / 2)).policy
        policies = {policy_in_words(best, net): best}
    return with_strategies_as_options(net, policies)


def _pieces_by_strategy(
    net: Network, states_of: str | None, given: Given | None, budget: Budget
) -> Iterator[tuple[str, list[_Piece]]]:
    findings = read_findings(net, given)
    summed = folded(net, findings, by=states_of)
    if summed.stages:
        raise ModelError(
            "a breakdown follows a cohort. That needs an end, stages of one length, nodes that "
            "have states, tables that are small or mostly zeros, and findings only at the start."
        )
    cohort = cohort_in(summed)
    [choice] = net.decisions
    for name in checked(net[choice].options):
        outcome = follow(summed, Policy({choice: name}, summed), findings, budget)
        pieces = [
            _Piece(node, NO_STATE, 1, amount, amount)
            for node, amount in outcome.amounts.items()
            if not cohort or node not in cohort.values
        ]
        if cohort:
            pieces += _over_the_stages(CohortOutcome(cohort.net, outcome), cohort, budget)
        yield name, pieces


def _over_the_stages(outcome: CohortOutcome, cohort: Cohort, budget: Budget) -> Iterator[_Piece]:
    net = cohort.net
    for account, amounts in outcome.course(cohort, budget).items():
        if not amounts.any():
            continue
        node = net[account.node]
        state = NO_STATE if account.state is None else net[str(cohort.by)].states[account.state]
        discounted = amounts * net.template.factor(node) ** np.arange(len(amounts))
        # A move happens in the stage that it leaves, and what is at the end in the last one.
        is_late = bool(account.is_late or node.on or node.at == "end")
        sums = [
            _by_year(each[1:] if is_late else each[:-1], net.clock.stage_length, at=node.at)
            for each in (amounts, discounted)
        ]
        for year, (own, own_discounted) in enumerate(zip(*sums, strict=True), 1):
            yield _Piece(account.node, state, year, own, own_discounted)


def _by_year(amounts: Array, stage_length: float, *, at: str | None) -> list[float]:
    """Return each year's sum. An amount is spread over its stage, unless it is a one-off."""
    edges = np.round(np.arange(len(amounts) + 1) * stage_length, _DIGITS_OF_A_YEAR)
    years = math.ceil(edges[-1])
    cuts = np.union1d(edges, np.arange(float(years)))
    stages = np.searchsorted(edges, cuts[:-1], side="right") - 1
    shares: Array
    if at is None:
        shares = np.diff(cuts) / np.diff(edges)[stages]
    else:
        shares = 1.0 * np.isin(cuts[1:] if at == "end" else cuts[:-1], edges)
    return list(np.bincount(cuts[:-1].astype(int), amounts[stages] * shares, years).tolist())
