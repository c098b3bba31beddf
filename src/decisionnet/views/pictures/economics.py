"""The cost-effectiveness plane and the acceptability curves."""

from __future__ import annotations

import numpy as np

from decisionnet.phrases import in_unit, number, short_labels
from decisionnet.questions.cost_effectiveness import EFFICIENT, CostEffectiveness
from decisionnet.questions.uncertainty.results import Acceptability
from decisionnet.views.pictures.chart import Chart, as_percent, chart, first_of
from decisionnet.views.pictures.style import GREY, INK, LINE_STYLES, MARKERS, colour

_MOST_NAMED = 7
_MOST_DOTS = 600


@chart
def plane(on: Chart, table: CostEffectiveness) -> None:
    axes = on.axes(
        "Cost against effect, by strategy",
        in_unit(table.effect, table.effect_unit),
        in_unit(table.cost, table.cost_unit),
        3,
    )
    labels = short_labels([s.name for s in table.strategies])
    named = table.foremost(_MOST_NAMED)
    frontier = np.array([(s.effect, s.cost) for s in table.frontier]).T
    drawn = (
        [(axes.plot(*frontier, color=INK, linewidth=1)[0], "efficient frontier")]
        if frontier.size > 2
        else []
    )
    if others := [(s.effect, s.cost) for s in table.strategies if s not in named]:
        drawn.append(
            (axes.plot(*np.array(others).T, ".", color=GREY, markersize=4)[0], "other strategies")
        )
    for place, each in enumerate(named):
        fill = colour(place) if each.status == EFFICIENT else "white"
        (mark,) = axes.plot(
            each.effect,
            each.cost,
            MARKERS[place],
            color=colour(place),
            markerfacecolor=fill,
            markersize=8,
        )
        note = (
            f"ICER {number(each.icer)}"
            if each.icer
            else "cheapest"
            if each.status == EFFICIENT
            else each.status
        )
        drawn.append((mark, f"{labels[each.name]} ({note})"))
    axes.margins(0.1)
    on.legend(*zip(*drawn, strict=True))


def _likeliest(curves: Acceptability) -> list[int]:
    return sorted(
        np.argsort(-curves.probabilities.max(axis=0), kind="stable")[:_MOST_NAMED].tolist()
    )


@chart
def cloud(on: Chart, curves: Acceptability) -> None:
    labels = list(short_labels(curves.strategies).values())
    (costs, effects) = curves.samples
    title = f"Each strategy against {labels[0]}, in each draw" + first_of(_MOST_DOTS, len(costs))
    axes = on.axes(
        title,
        in_unit("added effect", curves.effect_unit),
        in_unit("added cost", curves.cost_unit),
        3,
    )
    drawn = []
    for place, strategy in enumerate(_likeliest(curves)):
        added = [each[:_MOST_DOTS, strategy] - each[:_MOST_DOTS, 0] for each in (effects, costs)]
        if strategy:
            dots = axes.plot(
                *added,
                MARKERS[place],
                color=colour(place),
                markersize=3,
                alpha=0.45,
                markeredgewidth=0,
            )
            drawn.append((dots[0], labels[strategy]))
    axes.axhline(0, color=INK, linewidth=0.6)
    axes.axvline(0, color=INK, linewidth=0.6)
    on.legend([dots for dots, _ in drawn], [label for _, label in drawn])


@chart
def acceptability_curves(on: Chart, curves: Acceptability) -> None:
    labels = list(short_labels(curves.strategies).values())
    prices = curves.willingness_to_pay
    unit = curves.cost_unit and f"{curves.cost_unit} for each unit of effect"
    axes = on.axes(
        "The chance that each strategy is the best", in_unit("willingness to pay", unit), "chance"
    )
    order = np.argsort(prices)
    drawn = [
        (
            axes.plot(
                prices[order],
                curves.probabilities[order, strategy],
                color=colour(place),
                linestyle=LINE_STYLES[place % 4],
            )[0],
            labels[strategy],
        )
        for place, strategy in enumerate(_likeliest(curves))
    ]
    chosen = [
        chances[curves.strategies.index(best)]
        for chances, best in zip(curves.probabilities, curves.best, strict=True)
    ]
    drawn.append(
        (
            axes.plot(
                prices,
                chosen,
                "o",
                color=INK,
                markerfacecolor="none",
                markersize=4,
                markeredgewidth=0.7,
            )[0],
            "the one to choose",
        )
    )
    axes.set_ylim(-0.02, 1.02)
    as_percent(axes.yaxis)
    on.legend(*zip(*drawn, strict=True))
