"""The choice among some strategies, from each one's cost and effect in every draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.core.ties import first_best, tie_threshold
from decisionnet.errors import listing
from decisionnet.model.parameters.collection import Parameters
from decisionnet.questions.uncertainty.asking import Asked
from decisionnet.questions.uncertainty.columns import OneEach
from decisionnet.questions.uncertainty.partial import PartialValues, estimate
from decisionnet.questions.uncertainty.results import Acceptability, AtPrice
from decisionnet.tensor import Array

# Net benefits are differences of totals, each of which has its own rounding.
_TIE = 1e-12
_FEWEST_PRICES_DRAWN = 8


class Outcomes(NamedTuple):
    """The arrays have a row for each strategy, and a column for each draw."""

    names: tuple[str, ...]
    costs: Array
    effects: Array

    def benefits(self, price: float) -> Array:
        benefits: Array = price * self.effects
        benefits -= self.costs
        return benefits


def shares_of_the_best(benefits: Array) -> tuple[Array, Array]:
    """Return each draw's highest benefit, and each strategy's share in it. Those that tie share."""
    highest = benefits.max(axis=0)
    is_best = benefits >= tie_threshold(highest, tie=_TIE)
    if np.count_nonzero(is_best) == len(highest):
        return highest, is_best
    return highest, is_best / is_best.sum(axis=0)


def curves_of(
    whole: Outcomes,
    at_stake: Outcomes,
    stated: Sequence[float],
    usual: Array,
    units: tuple[str | None, str | None],
) -> Acceptability:
    """Return the curves at the stated prices, or else at the usual ones, which pictures prefer."""
    if len(stated) >= _FEWEST_PRICES_DRAWN:
        return _acceptability(whole, at_stake, np.array(stated), units)
    if not stated:
        return _acceptability(whole, at_stake, usual, units)
    wider = np.linspace(0, max(usual[-1], *stated), len(usual))
    curves = _acceptability(whole, at_stake, np.array(stated), units)
    return replace(curves, _finer=_acceptability(whole, at_stake, wider, units))


def _acceptability(
    whole: Outcomes, at_stake: Outcomes, prices: Array, units: tuple[str | None, str | None]
) -> Acceptability:
    """Return the curves. ``at_stake`` leaves out any large amount that every strategy gets."""
    count = at_stake.costs.shape[1]
    means = Outcomes(whole.names, at_stake.costs.mean(axis=1), at_stake.effects.mean(axis=1))
    chances = np.zeros((len(prices), len(whole.names)))
    losses = np.zeros(chances.shape)
    best = []
    evpi = []
    for place, price in enumerate(checked(prices)):
        benefits = at_stake.benefits(price)
        highest, shares = shares_of_the_best(benefits)
        add_up = np.count_nonzero if shares.dtype == bool else np.sum
        chances[place] = [add_up(row) / count for row in shares]
        expected = means.benefits(price)
        best.append(int(first_best(expected, tie=_TIE)[1]))
        evpi.append(estimate(highest - benefits[best[-1]]))
        losses[place] = evpi[-1].value + np.maximum(expected[best[-1]] - expected, 0)
    return Acceptability(
        strategies=whole.names,
        cost=tuple(map(estimate, whole.costs)),
        effect=tuple(map(estimate, whole.effects)),
        cost_unit=units[0],
        effect_unit=units[1],
        willingness_to_pay=prices,
        probabilities=chances,
        standard_errors=np.sqrt(np.maximum(chances * (1 - chances), 0) / count),
        best=tuple(whole.names[place] for place in best),
        evpi=tuple(evpi),
        frontier=chances[np.arange(len(prices)), best],
        expected_loss=losses,
        _costs=whole.costs.T,
        _effects=whole.effects.T,
    )


def figures_at(
    price: float,
    outcomes: Outcomes,
    parameters: Parameters,
    drawn: Mapping[str, Array],
    asked: Asked,
    budget: Budget,
) -> AtPrice:
    """Return what to choose at one price, and what it is worth to know more first."""
    benefits = outcomes.benefits(price)
    highest, shares = shares_of_the_best(benefits)
    best = int(first_best(benefits.mean(axis=1), tie=_TIE)[1])
    evpi = estimate(np.where(shares[best] > 0, 0.0, highest - benefits[best]))
    baseline = np.eye(len(benefits))[best]
    regression = PartialValues(
        OneEach(len(benefits)), benefits.T, baseline, parameters, drawn, evpi
    )
    evppi, evsi, trials = regression.of_all(asked, budget)
    return AtPrice(
        willingness_to_pay=price,
        strategy=outcomes.names[best],
        chance_of_error=estimate(1.0 * (shares[best] == 0)),
        evpi=asked.scaled(evpi),
        evppi=evppi,
        evsi=evsi,
        trials=trials,
    )


def notes_on(figures: Sequence[AtPrice], asked: Asked) -> list[str]:
    """Return a note on the values that there was no time for, if there are any."""
    missing = [name for name in asked.groups if any(name not in each.evppi for each in figures)]
    missing += [
        f"the study of {study.name}"
        for study in asked.studies
        if any(study.name not in each.evsi for each in figures)
    ]
    return [f"There was no time for the value of {listing(missing)}."] if missing else []
