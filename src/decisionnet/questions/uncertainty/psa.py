"""Probabilistic sensitivity analysis: ``psa``."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.chunks import Counter
from decisionnet.core.utility import refuse_attitude
from decisionnet.errors import BadDraw, LimitError, ModelError
from decisionnet.model.continuous.linearity import uses_in_weights
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.pricing import Pair, has_a_pair, read_pair, reweighted
from decisionnet.model.shown import naming_its_model
from decisionnet.model.summary import policy_in_words
from decisionnet.questions.economics.base_case import base_case_table
from decisionnet.questions.economics.contest import Contest, contest_in, subgroups_of
from decisionnet.questions.information.of_numbers import Comparison
from decisionnet.questions.many_parts import BY_HAND, refuse_many_parts
from decisionnet.questions.sampled.model import sampled_model
from decisionnet.questions.uncertainty.among import curves_of, figures_at, notes_on
from decisionnet.questions.uncertainty.asking import (
    Asked,
    prices_for,
    read_asked,
    read_draws,
    read_population,
    read_prices,
)
from decisionnet.questions.uncertainty.drawing import Drawing, ModelDraws
from decisionnet.questions.uncertainty.partial import estimate
from decisionnet.questions.uncertainty.results import AtPrice, Estimate, Study, Uncertainty
from decisionnet.tensor import Array

_MOST_PARAMETERS_WITH_RARE_EVENTS = 6
_STANDARD_ERRORS = 5
# The rest of the time is for the regressions.
_SHARE_FOR_DRAWS = 0.75


@naming_its_model
def psa(
    net: Network,
    draws: int | None = None,
    *,
    seed: int = 0,
    of: str | Sequence[str] | None = None,
    groups: Mapping[str, Sequence[str]] | Sequence[Sequence[str]] = (),
    studies: Study | Sequence[Study] = (),
    population: float | None = None,
    years: int = 1,
    population_discount: float | str = 0.0,
    cost: str | None = None,
    effect: str | None = None,
    willingness_to_pay: float | Sequence[float | str] | None = None,
    by: str | None = None,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    executor: Executor | None = None,
    progress: Counter | None = None,
) -> Uncertainty:
    """Draw the uncertain parameters, and find what it is worth to know them.

    Parameters
    ----------
    net
        The model.
    draws, seed
        By default 10,000, or as many as a file of joint draws has. The numbers depend on these
        alone, and not on the executor.
    of, groups, studies
        The parameters that get an EVPPI, by default all; sets of them that get one together; and
        the studies that get an EVSI.
    population, years, population_discount
        How many such decisions are taken each year, for how long, and a yearly discount rate.
    cost, effect
        The two criteria, where their roles, names and weights do not tell.
    willingness_to_pay
        One price takes the place of the model's own. With several, ``by_price`` has the figures at
        each. The acceptability curves are at these prices, and by default run to twice the model's.
    by
        A chance node, each of whose states is a subgroup with a result of its own.
    given
        Findings, as for ``solve``.
    time_limit
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    executor
        A ``concurrent.futures.Executor`` that shares out the work. The numbers do not depend on it.
    progress
        Called with how much is done, and of how much.

    Returns
    -------
    Uncertainty
        The best policy across the draws, and the values of information. If the time runs out, it
        has fewer draws and wider errors.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> evpi = dn.psa(dn.load("example:two-unknowns"), 100_000, of=[]).evpi
    >>> abs(evpi.value - 0.4798107) < 3 * evpi.standard_error
    True
    """
    require_network(net)
    refuse_attitude(net.attitude, "psa")
    parameters = net.parameters
    if not parameters.sources:
        raise ModelError(
            "no parameter is uncertain. Give one a 'distribution', under 'parameters'."
        )
    parameters.require_rows_matched()
    count = read_draws(parameters, draws)
    people = read_population(population, years, population_discount)
    asked = read_asked(
        parameters, of=of, groups=groups, studies=studies, population=people, seed=seed
    )
    stated = read_prices(willingness_to_pay)
    pair = read_pair(net, cost, effect) if cost or effect or stated or has_a_pair(net) else None
    if pair and (len(stated) == 1 or (stated and not net.has_total)):
        # A price that only gives the model its total leaves the curves their usual range.
        only_gives_a_total = not net.has_total and len(stated) == 1
        net = reweighted(net, pair, per_cost=1.0, per_effect=stated[0])
        pair = pair._replace(willingness_to_pay=stated[0])
        stated = [] if only_gives_a_total else stated
    net.require_total()

    with Budget.start(
        max_memory=max_memory, time_limit=time_limit, cancel=cancel, executor=executor
    ) as budget:
        refuse_many_parts(net, "psa", BY_HAND)
        contest = contest_in(net, given, budget)
        shares = {} if by is None else subgroups_of(contest.net, by, given, budget)
        drawing = Drawing(count, asked.seed, by, budget.listener(progress))
        analysis = _Analysis(contest, pair, stated, drawing)
        whole = analysis.of(given, asked, budget.share(1 / (len(shares) + 1)))
        subgroups = {}
        for done, (state, share) in enumerate(shares.items()):
            own = asked._replace(population=people and people.share(share))
            part = budget.share(1 / (len(shares) - done))
            found = analysis.of({**(given or {}), str(by): state}, own, part)
            subgroups[state] = replace(found, share=share)
        return replace(whole, by=by, subgroups=subgroups)


class _Analysis(NamedTuple):
    contest: Contest
    pair: Pair | None
    stated_prices: list[float]
    drawing: Drawing

    def of(self, given: Given | None, asked: Asked, budget: Budget) -> Uncertainty:
        net = self.contest.net
        table = self.pair and base_case_table(net, self.pair, given, budget.share(1 / 4))
        usual = prices_for(table) if table else np.zeros(0)
        rivals_at = np.array(self.stated_prices) if self.stated_prices[1:] else usual
        drawing = budget.share(_SHARE_FOR_DRAWS if asked.groups or asked.studies else 0.95)
        sampled = ModelDraws(net, given, table, self.pair, rivals_at, self.drawing, drawing)
        policy = sampled.best_policy(budget)
        others = self.stated_prices if self.stated_prices[1:] else []
        evppi, evsi, trials = sampled.regression.of_all(asked, budget.share(1 / (len(others) + 1)))
        own = AtPrice(
            willingness_to_pay=self.pair and self.pair.willingness_to_pay,
            strategy=policy_in_words(policy, net),
            chance_of_error=estimate(1.0 * (sampled.regret > 0)),
            evpi=asked.scaled(sampled.evpi),
            evppi=evppi,
            evsi=evsi,
            trials=trials,
        )

        curves = None
        by_price = []
        if table:
            at_stake = sampled.outcomes(at_stake=True)
            units = (table.cost_unit, table.effect_unit)
            whole = sampled.outcomes(at_stake=False)
            curves = curves_of(whole, at_stake, self.stated_prices, usual, units)
            curves = replace(curves, _effect_name=table.effect)
            for done, price in enumerate(others):
                part = budget.share(1 / (len(others) - done))
                by_price.append(
                    figures_at(price, at_stake, net.parameters, sampled.drawn, asked, part)
                )

        late = notes_on([own, *by_price], asked)
        is_partial = sampled.is_partial or late
        unlisted_because = table.stopped_because if table else None
        result = Uncertainty(
            **vars(own),
            baseline=estimate(sampled.totals),
            differs_from_base=sampled.differs_from_base,
            by_price=tuple(by_price),
            draws=sampled.count,
            seed=asked.seed,
            shortlist=sampled.shortlist,
            population=asked.population.decisions if asked.population else None,
            population_basis=asked.population,
            unit=net.unit,
            recall=self.contest.recall,
            given=sampled.findings,
            notes=(*sampled.notes(), *late),
            stopped_because=budget.stopped_because() if is_partial else unlisted_because,
            acceptability=curves,
            policy=policy,
            _samples=sampled.drawn,
            _totals=sampled.totals,
        )
        if not is_partial and not net.stages and self.drawing.by not in result.given:
            corrected = partial(_by_solving, net, result, sampled.whole.best, asked, budget)
            with suppress(LimitError, BadDraw):
                result = budget.attempt(corrected) or result
        return replace(result, policy=self.contest.as_stated(result.strategy, result.policy))


def _by_solving(
    net: Network,
    result: Uncertainty,
    optima: Array,
    asked: Asked,
    budget: Budget,
) -> Uncertainty:
    """Return the result, with ``voi``'s figures where plain draws and regression fall short.

    That is so if the draws missed a rare event that moves the mean, or if the policies were too
    many for the regression to choose among them all.
    """
    model = sampled_model(net, result.given, base_case=False)[1]
    if not net.decisions or (model and uses_in_weights(net, model.parts)):
        return result
    if set(net.decisions) <= result.given.keys():
        return result
    comparison = Comparison(net, None, result.given, budget, base_case=False, seed=result.seed)
    comparison.told = comparison.open
    notes = list(result.notes)
    is_shortlisted = result.shortlist is not None
    is_missed = False
    if model and len(model.parts) <= _MOST_PARAMETERS_WITH_RARE_EVENTS and not is_shortlisted:
        best = comparison.baseline
        gap = max(best.lower - result.baseline.value, result.baseline.value - best.upper)
        error = math.hypot(result.baseline.standard_error, result.evpi.standard_error)
        is_missed = gap > _STANDARD_ERRORS * error + 1e-9 * abs(best.value)
    if not (is_missed or is_shortlisted):
        return result

    def scaled(value: float, error: float) -> Estimate:
        return asked.scaled(Estimate(value, error))

    evppi = dict(result.evppi)
    for done, (name, group) in enumerate(asked.groups.items()):
        with suppress(LimitError):
            share = budget.share(1 / (len(asked.groups) - done))
            entry = comparison.worth(group, share, effort=min(3 / len(asked.groups), 1))
            if is_missed or entry.value > evppi[name].value:
                evppi[name] = scaled(entry.value, entry.standard_error or 0.0)
    changes: dict[str, Any] = {
        "evppi": dict(sorted(evppi.items(), key=lambda pair: -pair[1].value))
    }
    if is_missed:
        best = comparison.baseline
        error = best.standard_error or 0.0
        perfect = estimate(optima)
        evpi = max(perfect.value - net.sign * best.value, 0.0)
        notes.append(
            "The draws are too few for some rare outcomes that move the mean. The baseline, the "
            "EVPI and the EVPPIs allow for those, and the other figures do not."
        )
        changes |= {
            "baseline": Estimate(best.value, error),
            "policy": best.policy,
            "strategy": policy_in_words(best.policy, net),
            "evpi": scaled(evpi, math.hypot(perfect.standard_error, error)),
        }
    # The EVPI is the noisier estimate, and it is truly at least each of the others.
    whole = changes.get("evpi", result.evpi)
    most = max([whole.value, *[each.value for each in evppi.values()]])
    changes["evpi"] = scaled(most, whole.standard_error)
    return replace(result, notes=tuple(notes), **changes)
