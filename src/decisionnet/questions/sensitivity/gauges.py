"""What a sweep can show in place of the optimum: how one strategy compares with the others."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.utility import refuse_attitude
from decisionnet.errors import LimitError, ModelError, quote, suggestion
from decisionnet.model.cells import is_list
from decisionnet.model.compile.strategies import with_strategies_as_options
from decisionnet.model.given import Given
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.pricing import Pair, has_a_pair, price_under, read_pair, with_a_total
from decisionnet.phrases import short_labels
from decisionnet.questions.economics.base_case import MOST_STRATEGIES, base_case_table
from decisionnet.questions.economics.contest import contest_in
from decisionnet.questions.economics.frontier import increment, strategy_named
from decisionnet.questions.economics.results import Strategy
from decisionnet.questions.sensitivity.results import Sweep, TwoWaySweep
from decisionnet.questions.sensitivity.variation import Points, Variation
from decisionnet.tensor import Array

ICER = "icer"
NET_BENEFIT = "net-benefit"
OUTCOMES = (ICER, NET_BENEFIT, "cost", "effect")
_TITLES = {ICER: "ICER", NET_BENEFIT: "added net benefit"}
# A difference of two totals keeps fewer digits than they have.
_ROUNDING = 1e-10
_SECONDS_FOR_RIVALS = 3.0


class _Reading(NamedTuple):
    values: Array
    verdicts: tuple[str, ...] = ()
    changes_quadrant: bool = False


@dataclass(frozen=True)
class Gauge:
    """An outcome of the first policy, less that of the best of the others.

    ``base`` is its reading at the base values. It ``is_a_lead`` if the user did not ask for it.
    """

    policies: Sequence[Policy]
    pair: Pair
    outcome: str
    title: str
    unit: str | None
    base: float
    is_a_lead: bool = False

    def _read(self, variation: Variation, points: Points) -> _Reading:
        totals = variation.totals(self.policies, points)
        costs = self.pair.cost_of(totals)
        effects = self.pair.effect_of(totals)
        if self.outcome == NET_BENEFIT:
            benefits = price_under(variation.net, self.pair, points) * effects - costs
            return _Reading(benefits[0] - benefits[1:].max(axis=0))
        if self.outcome != ICER:
            amounts = costs if self.outcome == "cost" else effects
            return _Reading(amounts[0] - amounts[1])
        steps = [
            increment(Strategy("", cost[0], effect[0]), Strategy("", cost[1], effect[1]), None)
            for cost, effect in zip(costs.T.tolist(), effects.T.tolist(), strict=True)
        ]
        return _Reading(
            values=np.array([s.cost / s.effect if s.effect else np.nan for s in steps]),
            verdicts=tuple(step.verdict for step in steps),
            changes_quadrant=len({np.sign(step.effect) for step in steps}) > 1,
        )

    def along(self, variation: Variation, sweep: Sweep) -> Sweep:
        """Return the sweep with this outcome in the place of the optimum."""
        values, verdicts, changes_quadrant = self._read(variation, {sweep.parameter: sweep.points})
        finite = values[np.isfinite(values)]
        swing = float(np.ptp(finite)) if finite.size else 0.0
        return replace(
            sweep,
            values=values,
            lower=values,
            upper=values,
            swing=swing if swing > _ROUNDING * abs(self.base) else 0.0,
            unit=self.unit,
            outcome=self.title,
            verdicts=verdicts,
            changes_quadrant=changes_quadrant,
        )

    def with_switches(self, variation: Variation, own: Sweep, usual: Sweep) -> Sweep:
        """Return a sweep of this outcome, with the switches that the optimum's sweep has."""
        switches = usual.switches if self.pair.willingness_to_pay is not None else ()
        if switches:
            points = {usual.parameter: np.array([each.at for each in switches])}
            values = np.nan_to_num(self._read(variation, points).values).tolist()
            switches = tuple(replace(s, value=v) for s, v in zip(switches, values, strict=True))
        return replace(
            own,
            switches=switches,
            policies=usual.policies if self.pair.willingness_to_pay is not None else (),
            complete=usual.complete and self.pair.willingness_to_pay is not None,
            stopped_because=usual.stopped_because,
        )

    def over(self, variation: Variation, plane: TwoWaySweep) -> TwoWaySweep:
        mesh = np.meshgrid(*plane.points, indexing="ij")
        points = {name: each.ravel() for name, each in zip(plane.parameters, mesh, strict=True)}
        values = self._read(variation, points).values.reshape(mesh[0].shape)
        if self.pair.willingness_to_pay is None:
            plane = replace(plane, policies=(), best=np.full(values.shape, -1))
        return replace(
            plane, values=values, lower=values, upper=values, unit=self.unit, outcome=self.title
        )


class Gauged(NamedTuple):
    """The network to sweep, and what to show of it besides its optimum, if anything."""

    net: Network
    gauge: Gauge | None


def gauged(
    net: Network,
    compare: Sequence[str] | None,
    outcome: str | None,
    given: Given | None,
    budget: Budget,
    *,
    for_a_tornado: bool,
) -> Gauged:
    if compare is not None:
        return _between(net, compare, outcome, given, budget, for_a_tornado=for_a_tornado)
    if outcome is not None:
        raise ModelError(
            "an outcome is of one strategy less another. Name the two (--compare B,A)."
        )
    if for_a_tornado and has_a_pair(net) and not net.attitude and not net.numeric:
        with suppress(LimitError):
            share = budget.share(1 / 8, seconds=_SECONDS_FOR_RIVALS)
            return Gauged(net, share.attempt(partial(_lead_in, net, given, share), overtime=True))
    return Gauged(net, None)


def _between(
    net: Network,
    compare: Sequence[str],
    outcome: str | None,
    given: Given | None,
    budget: Budget,
    *,
    for_a_tornado: bool,
) -> Gauged:
    if not is_list(compare) or len(compare) != 2:
        raise ModelError("'compare' names two strategies: the new one, and then its comparator.")
    if outcome is not None and outcome not in OUTCOMES:
        raise ModelError(f"there is no outcome {quote(outcome)}. {suggestion(outcome, OUTCOMES)}")
    refuse_attitude(net.attitude, "Cost-effectiveness")
    pair = read_pair(net)
    if outcome == NET_BENEFIT and pair.willingness_to_pay is None:
        raise ModelError("a net benefit needs a willingness to pay. Add --wtp AMOUNT.")
    net = contest_in(with_a_total(net, pair), given, budget).net
    table = base_case_table(net, pair, given, budget.share(1 / 4))
    own, other = (strategy_named(name, table.strategies) for name in compare)
    step = increment(own, other, pair.willingness_to_pay)
    if own is other:
        raise ModelError(f"{quote(own.name)} cannot be compared with itself.")
    # A sweep may start from dominance, but a tornado is measured from its base case.
    has_no_icer = step.icer is None if for_a_tornado else not step.effect
    if outcome is None:
        outcome = NET_BENEFIT if has_no_icer and pair.willingness_to_pay is not None else ICER
    if outcome == ICER and has_no_icer:
        raise ModelError(
            f"beside {quote(other.name)}, {quote(own.name)} is {step.verdict} in the base case, so "
            "there is no ICER. Ask for another outcome (--outcome net-benefit)."
        )

    two = net
    policies = [own.policy, other.policy]
    if net.has_fixed_order:
        two = with_strategies_as_options(net, {each.name: each.policy for each in (other, own)})
        policies = [Policy({two.decisions[0]: each.name}, two, given) for each in (own, other)]
    figures = {NET_BENEFIT: step.net_benefit, "cost": step.cost, "effect": step.effect}
    labels = short_labels([each.name for each in table.strategies])
    added = f"added {table.effect if outcome == 'effect' else table.cost}"
    gauge = Gauge(
        policies=policies,
        pair=pair,
        outcome=outcome,
        title=f"{_TITLES.get(outcome, added)} of {labels[own.name]} over {labels[other.name]}",
        unit=table.effect_unit if outcome == "effect" else table.cost_unit,
        base=step.cost / step.effect if outcome == ICER else figures[outcome] or 0.0,
    )
    return Gauged(two, gauge)


def _lead_in(net: Network, given: Given | None, budget: Budget) -> Gauge | None:
    """Return the lead of the best strategy over the next best, where there are two or more."""
    pair = read_pair(net)
    price = pair.willingness_to_pay or 0.0
    table = base_case_table(net, pair, given, budget)
    listed = table.foremost(MOST_STRATEGIES)
    best, *others = sorted(listed, key=lambda each: each.cost - price * each.effect)
    # A lead over some of the rivals would not show when the strategy loses to another.
    if not others or not table.exhaustive:
        return None
    name = best.name if short_labels([best.name])[best.name] == best.name else "the best strategy"
    return Gauge(
        policies=[each.policy for each in (best, *others)],
        pair=pair,
        outcome=NET_BENEFIT,
        title=f"lead of {name} in net benefit",
        unit=table.cost_unit,
        base=increment(best, others[0], price).net_benefit or 0.0,
        is_a_lead=True,
    )
