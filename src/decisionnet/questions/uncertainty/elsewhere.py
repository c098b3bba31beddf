"""The analyses of ``psa``, on draws that were made by another program: ``psa_of_draws``."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from threading import Event
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.errors import Fault, ModelError, quote, suggestion
from decisionnet.model.cells import CellError, as_list, loosely, read_numbers
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.policy import Policy
from decisionnet.phrases import number
from decisionnet.questions.economics.frontier import compare
from decisionnet.questions.economics.results import Strategy
from decisionnet.questions.uncertainty.among import Outcomes, curves_of, figures_at, notes_on
from decisionnet.questions.uncertainty.asking import (
    FEWEST_DRAWS,
    prices_up_to_twice,
    read_asked,
    read_population,
    read_prices,
)
from decisionnet.questions.uncertainty.partial import estimate
from decisionnet.questions.uncertainty.results import Study, Uncertainty
from decisionnet.tensor import Array

_SEPARATOR = r"[ _.:-]+"


def psa_of_draws(
    draws: Mapping[str, Any],
    costs: Sequence[str],
    effects: Sequence[str],
    *,
    willingness_to_pay: float | Sequence[float | str] | None = None,
    of: str | Sequence[str] | None = None,
    groups: Mapping[str, Sequence[str]] | Sequence[Sequence[str]] = (),
    studies: Study | Sequence[Study] = (),
    population: float | None = None,
    years: int = 1,
    population_discount: float | str = 0.0,
    seed: int = 0,
    time_limit: float | None = None,
    cancel: Event | None = None,
) -> Uncertainty:
    """Find what to choose, and what research is worth, from draws that were made elsewhere.

    Parameters
    ----------
    draws
        A data frame, or a mapping of columns such as ``load_draws`` gives. Each row is one draw.
    costs, effects
        The columns that hold each strategy's cost and effect, in the same order. The other columns
        are the parameters, unless they never vary or only number the rows.
    willingness_to_pay
        One price or several. The figures at the top are for the first. The default is the highest
        ICER, at which the choice is closest.
    of, groups, studies, population, years, population_discount
        As for ``psa``.
    seed
        For the results of the studies, which are simulated.
    time_limit
        Seconds for the whole question. The default is 60.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.

    Returns
    -------
    Uncertainty
        As from ``psa``, with net benefits for totals, and no policy.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.

    Examples
    --------
    >>> import decisionnet as dn
    >>> draws = {"c0": [0] * 10, "c1": [5] * 10, "e0": [0] * 10, "e1": [0, 2] * 5}
    >>> dn.psa_of_draws(draws, ["c0", "c1"], ["e0", "e1"], willingness_to_pay=10).evpi.value
    2.5
    """
    columns = _read_columns(draws)
    outcomes = _take_outcomes(columns, as_list(costs), as_list(effects))
    drawn = {name: each for name, each in columns.items() if _is_a_parameter(each)}
    faults: list[Fault] = []
    parameters = Parameters({name: {"draws": each} for name, each in drawn.items()}, faults)
    if faults:
        raise ModelError(*faults)
    people = read_population(population, years, population_discount)
    asked = read_asked(
        parameters, of=of, groups=groups, studies=studies, population=people, seed=seed
    )
    stated = read_prices(willingness_to_pay)

    means = zip(
        outcomes.names, outcomes.costs.mean(axis=1), outcomes.effects.mean(axis=1), strict=True
    )
    icers = [each.icer or 0.0 for each in compare([Strategy(*mean) for mean in means])]
    prices = stated or [float(max(icers)) or 1.0]
    with Budget.start(time_limit=time_limit, cancel=cancel) as budget:
        usual = prices_up_to_twice(max(stated, default=None), icers)
        curves = curves_of(outcomes, outcomes, stated, usual, (None, None))
        figures = [
            figures_at(
                price, outcomes, parameters, drawn, asked, budget.share(1 / (len(prices) - done))
            )
            for done, price in enumerate(prices)
        ]
        notes = notes_on(figures, asked)
        stopped_because = budget.stopped_because() if notes else None
    if not stated:
        notes.append(f"No willingness to pay was given, so it is taken as {number(prices[0])}.")
    totals = outcomes.benefits(prices[0])[outcomes.names.index(figures[0].strategy)]
    return Uncertainty(
        **vars(figures[0]),
        baseline=estimate(totals),
        differs_from_base=False,
        by_price=tuple(figures) if figures[1:] else (),
        draws=len(totals),
        seed=asked.seed,
        shortlist=None,
        population=people.decisions if people else None,
        population_basis=people,
        unit=None,
        recall="not stated",
        given={},
        notes=tuple(notes),
        stopped_because=stopped_because,
        acceptability=curves,
        policy=Policy({}),
        _samples=drawn,
        _totals=totals,
    )


def _read_columns(draws: Any) -> dict[str, Array]:
    if not hasattr(draws, "keys"):
        raise ModelError(
            "the draws are a data frame or a mapping of columns. Open a file with load_draws."
        )
    columns = {}
    for name in draws.keys():  # noqa: SIM118
        try:
            columns[str(name)] = read_numbers(draws[name])
        except (CellError, TypeError) as error:
            raise ModelError(f"column {quote(name)}: {error}") from None
    lengths = {len(each) for each in columns.values()}
    if len(lengths) != 1 or min(lengths) < FEWEST_DRAWS:
        raise ModelError(f"every column needs the same number of draws, {FEWEST_DRAWS} or more.")
    return columns


def _take_outcomes(columns: dict[str, Array], costs: list[str], effects: list[str]) -> Outcomes:
    """Return the strategies' outcomes, and leave only the other columns."""
    if not 2 <= len(costs) == len(effects):
        raise ModelError(
            "name a column of costs and one of effects for each of two or more strategies."
        )
    if _names_in(costs) != _names_in(effects) and {*_names_in(costs)} == {*_names_in(effects)}:
        raise ModelError("list the strategies in the same order for costs and for effects.")
    headings = {loosely(name): name for name in columns} | {name: name for name in columns}
    taken = []
    for name in map(str, (*costs, *effects)):
        if (heading := headings.get(name) or headings.get(loosely(name))) is None:
            raise ModelError(
                f"no column is headed {quote(name)}. {suggestion(name, list(columns))}"
            )
        if heading not in columns:
            raise ModelError(f"the column {quote(name)} is named twice.")
        taken.append(columns.pop(heading))
    return Outcomes(_names_in(costs), np.array(taken[: len(costs)]), np.array(taken[len(costs) :]))


def _names_in(headings: list[str]) -> tuple[str, ...]:
    """Return the headings without a first word that they share.

    >>> _names_in(["cost_usual", "cost_new"]), _names_in(["c1", "c2"])
    (('usual', 'new'), ('c1', 'c2'))
    """
    words = [re.split(_SEPARATOR, heading, maxsplit=1) for heading in headings]
    names = tuple(each[-1].strip() for each in words)
    is_shared = len({each[0] for each in words}) == 1 and all(names)
    return names if is_shared and len(set(names)) == len(names) else tuple(headings)


def _is_a_parameter(column: Array) -> bool:
    steps = np.diff(column)
    return bool(steps.any() and not (steps == 1).all())
