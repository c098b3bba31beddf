"""The results of cost-effectiveness and of the draws, as flat rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import astuple, fields
from typing import Any

from decisionnet.questions.economics.breakdown import Amount, Breakdown
from decisionnet.questions.economics.results import CostEffectiveness, Strategy
from decisionnet.questions.uncertainty.results import Acceptability, AtPrice, Estimate, Uncertainty

Rows = list[list[Any]]
POOLED = "pooled"


def _by_subgroup(result: Any, rows_for: Callable[[Any], Rows]) -> Rows:
    header, *rows = rows_for(result)
    if not result.subgroups:
        return [header, *rows]
    groups = [*result.subgroups.items(), (POOLED, result)]
    return [[result.by, "share", *header]] + [
        [state, own.share, *row, *[None] * (len(header) - len(row))]
        for state, own in groups
        for row in rows_for(own)[1:]
    ]


def strategy_rows(table: CostEffectiveness) -> Rows:
    return _by_subgroup(table, _strategy_rows)


def _strategy_rows(table: CostEffectiveness) -> Rows:
    """Return a row for each strategy, with its means beside its base case."""
    means = table.probabilistic
    sampled = {each.name: each for each in means.strategies} if means else {}
    rows = []
    for each in table.strategies:
        cells = _cells_of(each, table)
        if means:
            cells += [
                (f"mean: {name}", cell) for name, cell in _cells_of(sampled[each.name], means)
            ]
        rows.append([each.name, *[cell for _, cell in cells]])
    return [["strategy", *[name for name, _ in cells]], *rows]


def _cells_of(own: Strategy, table: CostEffectiveness) -> list[tuple[str, Any]]:
    step = next((each for each in table.increments if each.strategy == own.name), None)
    cells = [
        (table.cost, own.cost),
        (table.effect, own.effect),
        ("status", own.status),
        ("against", " and ".join(own.against)),
        ("icer", own.icer),
        ("net benefit", own.net_benefit),
        ("added over", step and step.against),
        ("added cost", step and step.cost),
        ("added effect", step and step.effect),
        ("added cost per effect", step and step.icer),
        ("added net benefit", step and step.net_benefit),
    ]
    if not table.draws:
        return cells
    intervals = [
        (table.cost, own.cost_interval),
        (table.effect, own.effect_interval),
        ("net benefit", own.net_benefit_interval),
        ("added cost", step and step.cost_interval),
        ("added effect", step and step.effect_interval),
        ("added net benefit", step and step.net_benefit_interval),
    ]
    for name, ends in intervals:
        cells += zip((f"{name} 2.5%", f"{name} 97.5%"), ends or (None, None), strict=True)
    return [*cells, ("chance best", own.chance_best)]


def uncertainty_rows(result: Uncertainty) -> Rows:
    return _by_subgroup(result, _uncertainty_rows)


def _uncertainty_rows(result: Uncertainty) -> Rows:
    """``at`` is a study's size, or a willingness to pay along a curve."""
    header = [
        "measure",
        "of",
        "at",
        *[each.name for each in fields(Estimate)],
        "willingness_to_pay",
    ]
    others: list[Any] = [
        each for each in result.by_price if each.willingness_to_pay != result.willingness_to_pay
    ]
    rows = [
        [*row, each.willingness_to_pay] for each in (result, *others) for row in _values_at(each)
    ]
    return [header, *rows, *(_curves(result.acceptability) if result.acceptability else ())]


def _values_at(figures: Uncertainty | AtPrice) -> Iterator[list[Any]]:
    yield ["EVPI", None, None, *astuple(figures.evpi)]
    for name, each in figures.evppi.items():
        yield ["EVPPI", name, None, *astuple(each)]
    for name, by_size in figures.evsi.items():
        yield from (["EVSI", name, size, *astuple(each)] for size, each in by_size.items())
    for name, trial in figures.trials.items():
        for size, gain in trial.net_gain.items():
            yield ["net gain", name, size, None, None, gain.value, gain.standard_error]


def _curves(curves: Acceptability) -> Iterator[list[Any]]:
    prices = curves.willingness_to_pay.tolist()
    for place, name in enumerate(curves.strategies):
        yield ["cost", name, None, *astuple(curves.cost[place]), None]
        yield ["effect", name, None, *astuple(curves.effect[place]), None]
        for row, price in enumerate(prices):
            chance = [
                curves.probabilities.item(row, place),
                curves.standard_errors.item(row, place),
            ]
            yield ["acceptability", name, price, *chance, None, None, price]
        for price, loss in zip(prices, curves.expected_loss[:, place].tolist(), strict=True):
            yield ["expected loss", name, price, loss, None, None, None, price]
    for price, best, chance in zip(prices, curves.best, curves.frontier.tolist(), strict=True):
        yield ["frontier", best, price, chance, None, None, None, price]


def breakdown_rows(result: Breakdown) -> Rows:
    parts = {"total": result.totals, "node": result.by_node, "state": result.by_state}
    return [["by", *[each.name for each in fields(Amount)]]] + [
        [by, *vars(each).values()]
        for by, amounts in (parts | {"year": result.by_year}).items()
        for each in amounts
    ]
