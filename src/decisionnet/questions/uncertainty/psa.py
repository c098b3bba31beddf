"""Probabilistic sensitivity analysis: ``psa``."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.chunks import Counter
from decisionnet.core.policies import Rules
from decisionnet.core.problem import Problem
from decisionnet.core.ties import first_best, tie_threshold
from decisionnet.core.utility import refuse_attitude
from decisionnet.errors import BadDraw, Fault, LimitError, ModelError, listing, quote
from decisionnet.model.cells import CellError, as_list, fresh_name, read_count, read_number
from decisionnet.model.compile.constants import only_at_stake
from decisionnet.model.continuous.draws import NEAR
from decisionnet.model.continuous.linearity import uses_in_weights
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.parameters.scenarios import settings_that_use
from decisionnet.model.policy import Policy
from decisionnet.model.pricing import Pair, read_pair
from decisionnet.model.summary import each_in_words, policy_in_words
from decisionnet.questions.batches import Batches
from decisionnet.questions.cost_effectiveness import (
    CostEffectiveness,
    cost_effectiveness,
    has_a_pair,
)
from decisionnet.questions.information.of_numbers import Comparison
from decisionnet.questions.outcomes.plain import Outcome, follow
from decisionnet.questions.sampled.model import require_uncertain, sampled_model
from decisionnet.questions.sampled.valuing import PolicyValuation, SampledOutcome
from decisionnet.questions.uncertainty.columns import Shortlist
from decisionnet.questions.uncertainty.partial import Group, PartialValues, estimate
from decisionnet.questions.uncertainty.results import Acceptability, Estimate, Study, Uncertainty
from decisionnet.questions.uncertainty.sampling import FEWEST_DRAWS, Sample, Sampler
from decisionnet.tensor import Array

DEFAULT_DRAWS = 10_000
_PRICES = 41
_MOST_PARAMETERS_WITH_RARE_EVENTS = 6
_STANDARD_ERRORS = 5
_PRICES_FOR_RIVALS = 12
# The rest of the time is for the regressions.
_SHARE_FOR_DRAWS = 0.75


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
    willingness_to_pay: Sequence[float | str] | None = None,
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
    cost, effect, willingness_to_pay
        The criteria and prices for the acceptability curves, where the model has such criteria.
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
    listed = [len(each.draws) for each in parameters.values() if each.draws is not None]
    count = read_count(
        max(listed, default=DEFAULT_DRAWS) if draws is None else draws, "draws", FEWEST_DRAWS
    )
    asked = _read_groups(net, of, groups)
    sizes = _read_studies(net, as_list(studies))
    people = _read_population(population, years, population_discount)
    seed = read_count(seed, "seed", 0)
    has_curves = cost or effect or willingness_to_pay is not None or has_a_pair(net)

    with Budget.start(
        max_memory=max_memory, time_limit=time_limit, cancel=cancel, executor=executor
    ) as budget:
        batches = _batches(net, given)
        table = None
        if has_curves:
            seconds = budget.seconds_left / 4
            table = cost_effectiveness(
                net, cost, effect, given=given, time_limit=seconds, max_memory=max_memory
            )
        pair = read_pair(net, cost, effect) if table else None
        prices = _read_prices(table, willingness_to_pay) if table else np.zeros(0)
        sampled = _Draws(
            batches, table, pair, prices, count, seed, budget, budget.listener(progress)
        )
        evppi, evsi = sampled.partial_values(asked, sizes, seed, budget)

        notes = [*_notes(count, listed, sampled.sampler)]
        if sampled.count < count:
            notes.append(f"There was time for only {sampled.count:,} of the {count:,} draws.")
        missing = [name for name in asked if name not in evppi]
        missing += [f"the study of {each.of}" for each, _ in sizes if each.of not in evsi]
        if missing:
            notes.append(f"There was no time for the value of {listing(missing)}.")
        is_partial = sampled.count < count or missing or sampled.sampler.is_cut_short
        stopped_because = (
            budget.stopped_because() if is_partial else table and table.stopped_because
        )
        result = Uncertainty(
            baseline=estimate(sampled.totals),
            strategy=policy_in_words(sampled.policy),
            differs_from_base=sampled.differs_from_base,
            chance_of_error=estimate(1.0 * (sampled.regret > 0)),
            evpi=_scaled(sampled.evpi, people),
            evppi={name: _scaled(each, people) for name, each in evppi.items()},
            evsi={of: {n: _scaled(e, people) for n, e in by.items()} for of, by in evsi.items()},
            draws=sampled.count,
            seed=seed,
            shortlist=sampled.sampler.columns.count
            if isinstance(sampled.sampler.columns, Shortlist)
            else None,
            population=people,
            unit=net.unit,
            recall=net.recall_used,
            given=batches.model.findings,
            notes=tuple(notes),
            stopped_because=stopped_because or None,
            acceptability=_acceptability(table, sampled, prices) if table else None,
            policy=sampled.policy,
            _samples=sampled.drawn,
            _totals=sampled.totals,
        )
        if is_partial or net.stages:
            return result
        is_shortlisted = result.shortlist is not None
        corrected = partial(
            _by_solving,
            net,
            result,
            sampled.whole.best,
            asked,
            budget,
            is_shortlisted=is_shortlisted,
        )
        with suppress(LimitError, BadDraw):
            return budget.attempt(corrected) or result
        return result


def _by_solving(
    net: Network,
    result: Uncertainty,
    optima: Array,
    asked: Mapping[str, Group],
    budget: Budget,
    *,
    is_shortlisted: bool,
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
    is_missed = False
    if model and len(model.parts) <= _MOST_PARAMETERS_WITH_RARE_EVENTS and not is_shortlisted:
        best = comparison.baseline
        gap = max(best.lower - result.baseline.value, result.baseline.value - best.upper)
        error = math.hypot(result.baseline.standard_error, result.evpi.standard_error)
        is_missed = gap > _STANDARD_ERRORS * error + 1e-9 * abs(best.value)
    if not (is_missed or is_shortlisted):
        return result

    def scaled(value: float, error: float) -> Estimate:
        return _scaled(Estimate(value, error), result.population)

    evppi = dict(result.evppi)
    for done, (name, group) in enumerate(asked.items()):
        with suppress(LimitError):
            share = budget.share(1 / (len(asked) - done))
            entry = comparison.worth(group, share, effort=min(3 / len(asked), 1))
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
            "strategy": policy_in_words(best.policy),
            "evpi": scaled(evpi, math.hypot(perfect.standard_error, error)),
        }
    return replace(result, notes=tuple(notes), **changes)


def _scaled(figure: Estimate, people: float | None) -> Estimate:
    if people is None:
        return figure
    return replace(
        figure,
        population_value=people * figure.value,
        population_error=people * figure.standard_error,
    )


class _Draws:
    """The draws that there was time for, and the best single policy across them.

    ``whole`` has every amount in it. ``sample`` is without the large ones that all policies get,
    and is the one in which they are compared.
    """

    def __init__(
        self,
        batches: Batches,
        table: CostEffectiveness | None,
        pair: Pair | None,
        prices: Array,
        count: int,
        seed: int,
        budget: Budget,
        progress: Counter | None,
    ) -> None:
        model = batches.model
        self.net = net = model.net
        strategies = [each.policy for each in table.strategies] if table else []
        budget.require(
            count * (2 * len(batches.probe) + 6 * len(strategies) + 8), "Holding the draws"
        )
        drawn = net.parameters.draw(count, seed, net.correlations)
        has_large_amounts = only_at_stake(net) is not net
        drawing = budget.share(_SHARE_FOR_DRAWS)
        some_prices = prices[:: len(prices) // _PRICES_FOR_RIVALS + 1]
        self.sampler = Sampler(batches, drawn, pair, strategies, some_prices, drawing)
        whole = sample = self.sampler.run(
            drawn, drawing.share(1 / 2 if has_large_amounts else 1), progress
        )
        if has_large_amounts:
            drawn = {name: each[: len(whole.best)] for name, each in drawn.items()}
            smaller = _batches(only_at_stake(net, varying=True), model.findings)
            strategies = [*strategies, *map(self.named, rivals := self.sampler.rivals)]
            self.sampler = Sampler(smaller, drawn, pair, strategies, some_prices[:0], drawing)
            self.sampler.rivals = rivals
            sample = self.sampler.run(drawn, drawing, progress)

        self.count = len(sample.best)
        self.sample = sample
        self.whole = whole.first(self.count)
        self.drawn = {name: each[: self.count] for name, each in drawn.items()}
        self.totals = net.as_written(self.whole.earned)
        self.regret = sample.best - sample.earned
        self.regret[self.regret <= 1e-12 * np.abs(sample.best)] = 0
        self.evpi = estimate(self.regret)

        compared = self.sampler.batches
        base = compared.problem(compared.scenarios({}))
        rules = self.sampler.columns.best_rules(sample.mean)
        self.policy = Outcome(
            compared.model.plain, model.findings, base, rules, budget.limits
        ).policy()
        if has_large_amounts:
            self.policy = follow(model.plain, self.policy, model.findings, budget).policy()
        self.differs_from_base = _beaten(self.sampler, base, sample)
        self.policy = self._over_the_draws(self.policy, budget)

    def named(self, rules: Rules) -> Policy:
        batches = self.sampler.batches
        base = batches.problem(batches.scenarios({}))
        return Outcome(
            batches.model.plain, batches.model.findings, base, rules, batches.budget.limits
        ).policy()

    def _over_the_draws(self, policy: Policy, budget: Budget) -> Policy:
        """Return the policy with the figures of its rows over the draws, where they differ."""
        net = self.net
        if net.stages or not any(rule.given for rule in policy.values()):
            return policy
        model = sampled_model(net, policy.given, base_case=False)[1]
        if model is None or uses_in_weights(net, model.parts):
            return policy
        valuation = PolicyValuation(replace(model, reach=NEAR), policy.without_figures(), budget)
        return SampledOutcome(valuation, budget.limits).policy()

    def partial_values(
        self,
        asked: Mapping[str, Group],
        studies: Sequence[tuple[Study, list[int]]],
        seed: int,
        budget: Budget,
    ) -> tuple[dict[str, Estimate], dict[str, dict[int, Estimate]]]:
        """Return each EVPPI, largest first, and each EVSI, as far as the time allows."""
        sample = self.sample
        regression = PartialValues(
            self.sampler.columns,
            sample.rows,
            sample.baseline,
            self.net.parameters,
            self.drawn,
            self.evpi,
        )
        evppi = budget.share(0.9).collect(
            (name, regression.of_group(group, asked.values())) for name, group in asked.items()
        )
        evsi = budget.collect(
            (each.of, regression.of_study(each, sizes, seed)) for each, sizes in studies
        )
        return dict(sorted(evppi, key=lambda pair: -pair[1].value)), dict(evsi)


def _beaten(sampler: Sampler, base: Problem, sample: Sample) -> bool:
    """Whether the policy that is best at the base values does worse across the draws."""
    usual = sampler.columns.best_weights(sampler.columns.of(base))[0] @ sample.mean
    return bool(
        usual < tie_threshold(sample.baseline @ sample.mean, base.residue) - 1e-10 * abs(usual)
    )


def _notes(count: int, listed: list[int], sampler: Sampler) -> Iterator[str]:
    if min(listed, default=count) < count:
        yield (
            f"The {min(listed):,} listed draws are reused, so the errors do not cover how few they "
            "are."
        )
    if isinstance(sampler.columns, Shortlist):
        among = f"the {sampler.columns.count} that were best for some of the draws"
        if sampler.solving:
            yield (
                "The policies are too many to try, so the baseline and the partial values choose "
                f"among {among}. The true EVPI is at most this one."
            )
        else:
            yield (
                f"The policies are too many to try, so every figure is for a choice among {among}."
            )


def _batches(net: Network, given: Given | None) -> Batches:
    varied = [part for parts in net.parameters.sources.values() for part in parts]
    if keys := settings_that_use(net, varied):
        raise ModelError(
            f"{listing(keys)} cannot depend on an uncertain parameter. Fix it with --set, or sweep "
            "it."
        )
    batches = Batches(net, given, varied)
    plain = batches.model.plain
    uncertain = batches.scenarios(batches.probe).tables
    for name in batches.model.findings:
        above = plain.problem.ancestors([plain.numbers[name]])
        if name in plain.chance and any(plain.names[node] in uncertain for node in above):
            message = (
                "this finding is itself evidence about the uncertain parameters, which psa does "
                "not take in. Update their distributions instead."
            )
            raise ModelError(Fault(message, name))
    return batches


def _read_groups(net: Network, of: Any, groups: Any) -> dict[str, Group]:
    asked = {name: [name] for name in (net.parameters.sources if of is None else as_list(of))}
    if not isinstance(groups, Mapping):
        groups = {", ".join(map(str, as_list(group))): group for group in as_list(groups)}
    for name, group in groups.items():
        if not as_list(group) or asked.get(name, as_list(group)) != as_list(group):
            raise ModelError(f"the group {quote(name)} is empty, or has a parameter's name.")
        asked[name] = as_list(group)
    return {
        name: tuple(dict.fromkeys(require_uncertain(net, each) for each in group))
        for name, group in asked.items()
    }


def _read_studies(net: Network, studies: list[Any]) -> list[tuple[Study, list[int]]]:
    read = []
    for study in studies:
        if (
            not isinstance(study, Study)
            or [each.of for each in studies if isinstance(each, Study)].count(study.of) > 1
        ):
            raise ModelError("'studies' lists one Study for each parameter, with all of its sizes.")
        if study.of in net.parameters.rows:
            raise ModelError(
                f"a study is of one part of a row: {listing(net.parameters.rows[study.of])}."
            )
        require_uncertain(net, study.of)
        sd = None if study.sd is None else _positive(study.sd, "a study's sd")
        sizes = [read_count(size, "a study's size", 1) for size in as_list(study.sizes)]
        read.append((replace(study, sd=sd), [min(size, 10**18) for size in sizes]))
    return read


def _positive(written: Any, name: str, *, zero: bool = False) -> float:
    with suppress(CellError):
        if (number := read_number(written)) > 0 or (zero and number == 0):
            return number
    raise ModelError(
        f"{name} must be a number {'from 0 up' if zero else 'above 0'}, not {written!r}."
    )


def _read_population(population: Any, years: Any, discount: Any) -> float | None:
    years = read_count(years, "years", 1)
    rate = _positive(discount, "population_discount", zero=True)
    if population is None:
        if years != 1 or rate:
            raise ModelError("years and population_discount go with population.")
        return None
    if rate >= 1:
        raise ModelError(f"population_discount is a yearly rate such as 3% or 0.03, not {rate:g}.")
    span = -math.expm1(-years * math.log1p(rate)) * (1 + rate) / rate if rate else years
    return _positive(population, "population") * span


def _read_prices(table: CostEffectiveness, stated: Any) -> Array:
    if stated is None:
        usual = table.willingness_to_pay or max([each.icer or 0 for each in table.frontier]) or 1
        return np.linspace(0, float(f"{2 * usual:.2g}"), _PRICES)
    return np.array(
        [_positive(each, "a willingness to pay", zero=True) for each in as_list(stated)]
    )


def _acceptability(table: CostEffectiveness, sampled: _Draws, prices: Array) -> Acceptability:
    """Return the curves of the base case's strategies, and of any others that are ever the best."""
    sample = sampled.sample
    whole = sampled.whole
    names = tuple(each.name for each in table.strategies)
    for words in each_in_words([sampled.named(rules) for rules in sampled.sampler.rivals]):
        names += (fresh_name(words, names),)
    chances = []
    best = []
    evpi = []
    costs = sample.costs.T.copy()
    effects = sample.effects.T.copy()
    for price in prices:
        benefits = price * effects - costs
        highest, winners = first_best(benefits, 0)
        chances.append(np.bincount(winners, minlength=len(names)) / len(winners))
        best.append(int(first_best(benefits.mean(axis=1), 0)[1]))
        evpi.append(estimate(highest - benefits[best[-1]]))
    shares = np.array(chances).reshape(-1, len(names))
    return Acceptability(
        names,
        tuple(map(estimate, whole.costs.T)),
        tuple(map(estimate, whole.effects.T)),
        table.cost_unit,
        table.effect_unit,
        prices,
        shares,
        np.sqrt(shares * (1 - shares) / len(sample.costs)),
        tuple(names[place] for place in best),
        tuple(evpi),
        whole.costs,
        whole.effects,
    )
