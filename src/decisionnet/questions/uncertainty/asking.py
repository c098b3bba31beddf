"""What is asked of the draws, read and checked before any of them is solved."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decisionnet.errors import ModelError, listing, quote
from decisionnet.model.cells import CellError, as_list, read_count, read_number
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.families import BOUNDED
from decisionnet.questions.economics.results import CostEffectiveness
from decisionnet.questions.uncertainty.results import Estimate, Population, Study
from decisionnet.tensor import Array

DEFAULT_DRAWS = 10_000
FEWEST_DRAWS = 10
PRICES_ON_A_CURVE = 41
_DRAWS_TO_CHECK = 1000
_LARGEST_STUDY = 10**18

Group = tuple[str, ...]


class PlannedStudy(NamedTuple):
    """A checked ``Study``. ``arms`` has each one's parameter or row, with any sd of a reading."""

    name: str
    arms: dict[str, float | None]
    sizes: list[int]
    costs: tuple[float, float] | None
    """To set it up, and for each participant."""


class Asked(NamedTuple):
    """The values of information that are wanted, and for how many decisions."""

    groups: dict[str, Group]
    studies: list[PlannedStudy]
    population: Population | None
    seed: int

    def scaled(self, figure: Estimate) -> Estimate:
        """Return a figure for one decision, with that for the population beside it."""
        if self.population is None:
            return figure
        return replace(
            figure,
            population_value=self.population.decisions * figure.value,
            population_error=self.population.decisions * figure.standard_error,
        )


def read_asked(
    parameters: Parameters,
    *,
    of: Any,
    groups: Any,
    studies: Any,
    population: Population | None,
    seed: int,
) -> Asked:
    planned = [_read_study(parameters, study) for study in as_list(studies)]
    if len({each.name for each in planned}) < len(planned):
        raise ModelError("'studies' lists one Study for each parameter, with all of its sizes.")
    if population is None and any(each.costs for each in planned):
        raise ModelError(
            "a study's costs are set against its worth to all who gain from it. Give the "
            "population too (--population)."
        )
    return Asked(
        _read_groups(parameters, of, groups), planned, population, read_count(seed, "seed", 0)
    )


def read_draws(parameters: Parameters, draws: Any) -> int:
    listed = [len(each.draws) for each in parameters.values() if each.draws is not None]
    count = max(max(listed, default=DEFAULT_DRAWS), FEWEST_DRAWS) if draws is None else draws
    return read_count(count, "draws", FEWEST_DRAWS)


def _read_groups(parameters: Parameters, of: Any, groups: Any) -> dict[str, Group]:
    fits = {name: parts for name, parts in parameters.fits.items() if name not in parameters}
    if of is None:
        fit_of = {part: name for name, parts in fits.items() for part in parts}
        of = [fit_of.get(name, name) for name in parameters.sources]
    asked = {name: [name] for name in as_list(of)}
    if not isinstance(groups, Mapping):
        groups = {", ".join(map(str, as_list(group))): group for group in as_list(groups)}
    for name, group in groups.items():
        if not as_list(group) or asked.get(name, as_list(group)) != as_list(group):
            raise ModelError(f"the group {quote(name)} is empty, or has a parameter's name.")
        asked[name] = as_list(group)
    read = {
        name: tuple(dict.fromkeys(part for each in group for part in fits.get(each, [each])))
        for name, group in asked.items()
    }
    for name in {name: None for group in read.values() for name in group}:
        parameters.require_uncertain(name)
    return read


def _read_study(parameters: Parameters, study: Any) -> PlannedStudy:
    if not isinstance(study, Study):
        raise ModelError("'studies' lists one Study for each parameter, with all of its sizes.")
    names = [str(name) for name in as_list(study.of)]
    if not 0 < len(set(names)) == len(names):
        raise ModelError("a study has one arm for each of some different parameters.")
    spreads = study.sd if isinstance(study.sd, Mapping) else dict.fromkeys(names, study.sd)
    if strangers := [name for name in spreads if name not in names]:
        raise ModelError(f"the study of {listing(names)} has no arm {listing(strangers)}.")
    arms = {}
    for name in names:
        parameters.require_uncertain(name)
        spread = spreads.get(name)
        arms[name] = None if spread is None else positive(spread, "a study's sd")
        _require_measurable(parameters, name, arms[name])
    sizes = [read_count(size, "a study's size", 1) for size in as_list(study.sizes)]
    costs = None
    if (study.setup_cost, study.cost_per_participant) != (None, None):
        costs = (
            positive(study.setup_cost or 0, "a study's setup cost", zero=True),
            positive(study.cost_per_participant or 0, "the cost per participant", zero=True),
        )
    sizes = sorted({min(size, _LARGEST_STUDY) for size in sizes})
    return PlannedStudy(", ".join(names), arms, sizes, costs)


def _require_measurable(parameters: Parameters, name: str, spread: float | None) -> None:
    if name in parameters.rows:
        if spread is not None:
            raise ModelError(f"a study of the row {quote(name)} counts cases, and takes no sd.")
        return
    if spread is None:
        own = parameters[name].distribution
        if own and own.family not in ("beta", *BOUNDED) and not own.is_truncated:
            raise not_a_probability(name)
        require_probability(name, parameters.value_of(name, parameters.draw(_DRAWS_TO_CHECK, 0)))


def require_probability(name: str, values: Array) -> None:
    if not 0 <= values.min() <= values.max() <= 1:
        raise not_a_probability(name)


def not_a_probability(name: str) -> ModelError:
    return ModelError(
        f"a study of {quote(name)} needs the sd of one reading, since it is not a probability."
    )


def positive(written: Any, name: str, *, zero: bool = False) -> float:
    with suppress(CellError):
        if (number := read_number(written)) > 0 or (zero and number == 0):
            return number
    raise ModelError(
        f"{name} must be a number {'from 0 up' if zero else 'above 0'}, not {written!r}."
    )


def read_population(population: Any, years: Any, discount: Any) -> Population | None:
    years = read_count(years, "years", 1)
    rate = positive(discount, "population_discount", zero=True)
    if population is None:
        if years != 1 or rate:
            raise ModelError("years and population_discount go with population.")
        return None
    if rate >= 1:
        raise ModelError(f"population_discount is a yearly rate such as 3% or 0.03, not {rate:g}.")
    span = -math.expm1(-years * math.log1p(rate)) * (1 + rate) / rate if rate else years
    each_year = positive(population, "population")
    return Population(each_year * span, each_year, years, rate)


def read_prices(stated: Any) -> list[float]:
    if stated is None:
        return []
    return [positive(each, "a willingness to pay", zero=True) for each in as_list(stated)]


def prices_for(table: CostEffectiveness) -> Array:
    """Return the prices along the curves, up to twice the model's own or else its highest ICER."""
    return prices_up_to_twice(table.willingness_to_pay, [s.icer or 0 for s in table.frontier])


def prices_up_to_twice(price: float | None, icers: Sequence[float]) -> Array:
    return np.linspace(0, 2 * (price or float(f"{max(icers):.2g}") or 1), PRICES_ON_A_CURVE)
