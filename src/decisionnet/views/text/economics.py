"""Cost-effectiveness and uncertain parameters in the terminal."""

from __future__ import annotations

from decisionnet.model.network import Network
from decisionnet.phrases import (
    about,
    counted,
    digits_to_tell_apart,
    in_unit,
    number,
    percent,
    short_labels,
)
from decisionnet.questions.cost_effectiveness import EFFICIENT, CostEffectiveness
from decisionnet.questions.uncertainty.results import Acceptability, Estimate, Uncertainty
from decisionnet.views.page import amount, heading, not_shown, recall_note, say, show_stop, table
from decisionnet.views.text.policy import total_name
from decisionnet.views.text.stages import show_clock

_MOST_ROWS = 30
_MOST_STRATEGIES = 16
_PRICES_SHOWN = 10


def show_strategies(net: Network, result: CostEffectiveness, everything: bool = False) -> None:
    labels = short_labels([each.name for each in result.strategies])
    if (price := result.willingness_to_pay) is not None:
        say(
            f"At a willingness to pay of {amount(price, result.cost_unit)}, the best is: "
            f"{result.best_at(price).name}",
            "answer",
        )
    say(f"{result.how_sure} {recall_note(result.recall)}", "dim")
    show_stop(result.stopped_because)
    show_clock(net)
    heading("Strategies, cheapest first")
    shown = result.strategies if everything else result.foremost(_MOST_STRATEGIES)
    efficient = [each for each in shown if each.status == EFFICIENT]
    cost_digits = digits_to_tell_apart([each.cost for each in efficient], 8)
    effect_digits = digits_to_tell_apart([each.effect for each in efficient], 8)
    rows = [
        [
            labels[s.name],
            number(s.cost, cost_digits),
            number(s.effect, effect_digits),
            "" if s.icer is None else number(s.icer, 8),
            s.verdict(labels),
        ]
        for s in shown
    ]
    columns = [
        "strategy",
        in_unit(result.cost, result.cost_unit),
        in_unit(result.effect, result.effect_unit),
        "ICER",
        "verdict",
    ]
    table(columns, rows, right=[1, 2, 3])
    if more := len(labels) - len(shown):
        not_shown(f"{more} more")
    _show_key({each.name: labels[each.name] for each in shown})


def _show_key(labels: dict[str, str]) -> None:
    for name, label in labels.items():
        if label != name:
            say(f"{label}: {name}")


def show_uncertainty(net: Network, result: Uncertainty, everything: bool = False) -> None:
    def cells(each: Estimate) -> list[str]:
        scaled = (
            []
            if each.population_value is None
            else [about(each.population_value, each.population_error or 0)]
        )
        return [about(each.value, each.standard_error), *scaled]

    unit = f" {net.unit}" if net.unit else ""
    crowd = ["population"] if result.population else []
    say(f"Knowing every parameter is worth {cells(result.evpi)[0]}{unit} (EVPI)", "answer")
    say(
        f"From {result.draws:,} draws, seed {result.seed}. ± is one standard error. Recall: "
        f"{result.recall}.",
        "dim",
    )
    if result.population:
        say(f"For {number(result.population)} decisions, that is {cells(result.evpi)[1]}{unit}.")
    say(f"The best policy across the draws: {result.strategy}")
    wrong = percent(result.chance_of_error.value)
    say(
        f"Its {total_name(net)} is {cells(result.baseline)[0]}{unit}. Another is better in {wrong} "
        "of the draws."
    )
    show_stop(result.stopped_because)
    for note in result.notes:
        say(f"Note: {note}")
    if rows := [[name, *cells(each)] for name, each in result.evppi.items()]:
        heading("Knowing some of them (EVPPI)")
        table(
            ["parameter", in_unit("value", net.unit), *crowd],
            rows[: None if everything else _MOST_ROWS],
            right=[1, 2],
        )
        if not everything and rows[_MOST_ROWS:]:
            not_shown(counted(len(rows) - _MOST_ROWS, "more parameter"))
    if rows := [
        [name, f"{n:,}", *cells(e)] for name, by in result.evsi.items() for n, e in by.items()
    ]:
        heading("Studies (EVSI)")
        table(["of", "size", in_unit("value", net.unit), *crowd], rows, right=[1, 2, 3])
    if result.acceptability:
        _show_acceptability(result.acceptability, everything)


def _show_acceptability(curves: Acceptability, everything: bool) -> None:
    labels = short_labels(curves.strategies)
    heading("Cost and effect")
    rows = [
        [label, *[about(each.value, each.standard_error) for each in pair]]
        for label, *pair in zip(labels.values(), curves.cost, curves.effect, strict=True)
    ]
    table(
        ["strategy", in_unit("cost", curves.cost_unit), in_unit("effect", curves.effect_unit)],
        rows,
        right=[1, 2],
    )
    _show_key(labels)
    heading("The chance of being the best, by willingness to pay")
    ever = [place for place, name in enumerate(labels) if curves.probabilities[:, place].any()]
    rows = [
        [
            number(price),
            *[percent(chance) for chance in chances[ever]],
            about(evpi.value, evpi.standard_error),
            labels[best],
        ]
        for price, chances, evpi, best in zip(
            curves.willingness_to_pay, curves.probabilities, curves.evpi, curves.best, strict=True
        )
    ]
    columns = [
        in_unit("price", curves.cost_unit),
        *[labels[curves.strategies[place]] for place in ever],
        "EVPI",
        "choose",
    ]
    table(
        columns,
        rows[:: 1 if everything else max(len(rows) // _PRICES_SHOWN, 1)],
        right=range(len(columns) - 1),
    )
    worst = number(float(f"{100 * curves.standard_errors.max():.1g}"))
    say(
        f"Each chance has a standard error of at most {worst} points.",
        "dim",
    )
