"""Values of information in the terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from decisionnet.budget import if_quick
from decisionnet.model.network import Network
from decisionnet.model.shown import model_of
from decisionnet.model.words import (
    all_called,
    best_total_name,
    calendar_of,
    called,
)
from decisionnet.phrases import (
    between,
    counted,
    in_unit,
    interval_ends,
    names,
    number,
    percent,
    quantity,
    with_unit,
)
from decisionnet.questions.information.control import Control
from decisionnet.questions.information.mutual import MutualInformation
from decisionnet.questions.information.order import InformationOrder
from decisionnet.questions.information.prior import MostWorth
from decisionnet.questions.information.purchase import Purchase
from decisionnet.questions.information.results import (
    Information,
    InformationCurve,
    InformationTable,
    TimingTable,
    why_stopped,
)
from decisionnet.questions.results import Answer
from decisionnet.views.page import (
    amount,
    footnote,
    heading,
    is_for_the_terminal,
    not_shown,
    on_the_command_line,
    say,
    show_stop,
    table,
)
from decisionnet.views.text.next_step import show_mutual_information
from decisionnet.views.text.policy import estimated, how_close, show_policy

_MOST_ROWS = 60
_MOST_REPORTS = 16
_MOST_COLUMNS = 8
_DEEPEST_INDENT = 12
_REVEALED = "what is revealed is how it would turn out under each option"


def _worth(answer: Answer, unit: str | None) -> str:
    if answer.exact:
        return amount(answer.value, unit)
    return with_unit(between(answer.lower, answer.upper), unit)


def _footing(answer: Answer) -> None:
    sure = "Exact." if answer.exact else "The true figure lies in this range."
    if answer.confidence < 1:
        sure = f"The true figure lies in this range with {answer.confidence:.0%} confidence."
    footnote(sure, method=answer.method, recall=answer.recall)


def _more(count: int, noun: str) -> None:
    if count > 0:
        not_shown(counted(count, f"more {noun}"))


def show_information(net: Network, entry: Information, everything: bool = False) -> None:
    before = f"{all_called(net, entry.before)}{_when(net, entry)}"
    asked = f"Knowing {all_called(net, entry.of)} before {before} is worth"
    asked += "" if entry.lag is None else ", in all,"
    if entry._is_simulated_gain:
        say(f"{asked} about {estimated(entry, net.unit)}", "answer")
        footnote(
            "That is what the best policy found with it gains over the best found without, in "
            f"{entry.samples:,} runs on common random numbers. "
            f"{how_close(entry, 'the gain between the two optima')}",
            recall=entry.recall,
        )
    elif entry.confidence < 1:
        least = "at least about " if _is_lopsided(entry) else ""
        say(f"{asked} {least}{estimated(entry, net.unit)}", "answer")
        footnote(how_close(entry, "it"), recall=entry.recall)
    elif entry.standard_error is None:
        say(f"{asked} {_worth(entry, net.unit)}", "answer")
        _footing(entry)
    else:
        say(f"{asked} about {quantity(entry.value, net.unit, 4)}", "answer")
        footnote(
            f"Standard error {number(entry.standard_error, 2)}, from {entry.samples:,} samples. It "
            f"is surely within {between(entry.lower, entry.upper)}.",
            recall=entry.recall,
        )
    show_stop(entry.stopped_because)
    say(_without(net, entry))
    if entry.cost:
        say(
            f"It costs {amount(entry.cost, net.unit)}, so its net value is "
            f"{amount(entry.net_value, net.unit)}."
        )
    if entry.dependence:
        _show_dependence(entry)
    if entry.has_policy and entry.exact:
        details = if_quick(lambda: (entry.chance_of_change, entry.reports), patient=everything)
        if details is None:
            say("There is too much that could happen to list each report.", "dim")
        else:
            if details[0] is not None:
                say(f"The chance that it changes a choice is {percent(details[0])}.")
            _show_reports(net, entry, everything)
    if entry.has_policy and everything and (policy := if_quick(lambda: entry.policy, patient=True)):
        show_policy(entry.network, policy, everything, taken=entry.given)


def _is_lopsided(entry: Information) -> bool:
    """Return whether a policy that uses the information better could make it worth much more."""
    above = entry.upper - entry.value
    return above > max(2 * (entry.value - entry.lower), entry.value / 2) and entry.value > 0


def _without(net: Network, entry: Information) -> str:
    found = "" if entry.baseline_is_exact else " found"
    total = amount(entry.baseline, net.unit)
    if (entry.confidence < 1 or net.numeric) and not entry.baseline_is_exact:
        total = f"about {quantity(entry.baseline, net.unit, 5)}"
    return f"Without it, the {best_total_name(net)}{found} is {total}."


def _when(net: Network, entry: Information) -> str:
    if entry.lag is None:
        return ""
    calendar = calendar_of(net)
    timing = f", {calendar.length(abs(entry.lag))} {'ahead' if entry.lag < 0 else 'late'}"
    return f" {calendar.every}{timing if entry.lag else ''}"


def _show_dependence(entry: Information) -> None:
    say()
    assumed = "taken as independent" if entry.dependence == "independent" else "as you stated"
    foresight = f"The decision influences this, so it is foresight: {_REVEALED}."
    lowest, highest = entry.dependence_range
    if lowest == highest:
        say(foresight)
        return
    say(f"{foresight} Those outcomes are {assumed}.")
    if entry.range_is_tight:
        say(f"Depending on how they go together, it is worth {between(lowest, highest)}.")
    else:
        bounds = between(lowest, highest)
        say(f"However they go together, it is within {bounds}. These bounds may not be tight.")


def _show_reports(net: Network, entry: Information, everything: bool) -> None:
    reports = entry.reports
    if len(reports) < 2:
        return
    if not everything and len(reports) > _MOST_REPORTS:
        reports = sorted(reports, key=lambda report: -report.probability)[:_MOST_REPORTS]
    heading("What it could say")
    rows = [
        (*r.observed.values(), r.choice or "(depends)", percent(r.probability), number(r.value))
        for r in reports
    ]
    said = len(reports[0].observed)
    columns = [
        *[called(net, name) for name in (*reports[0].observed, entry.before[0])],
        "chance",
        "change in outlook",
    ]
    table(columns, rows, right=[said + 1, said + 2], bold=[said])
    _more(len(entry.reports) - len(reports), "report")


def show_table(net: Network, ranked: InformationTable, everything: bool = False) -> None:
    entries = list(ranked.values())
    when = _when(net, entries[0]) if entries else ""
    say(
        f"What it is worth to know each of these before {all_called(net, ranked.before)}{when}",
        "bold",
    )
    shown = entries if everything else entries[:_MOST_ROWS]
    columns = ["what", in_unit("value", net.unit)]
    rows = [[called(net, entry.of[0]), between(entry.lower, entry.upper)] for entry in shown]
    if any(entry.confidence < 1 for entry in shown):
        columns.append("99% interval")
        rows = [[called(net, entry.of[0]), *_with_interval(entry)] for entry in shown]
    influenced = [entry.of[0] for entry in shown if entry.dependence]
    # How the outcomes under each option go together matters only where it leaves a range.
    if has_ranges := any(e.dependence and len(set(e.dependence_range)) > 1 for e in shown):
        columns.append("could be")
        for entry, row in zip(shown, rows, strict=True):
            loose = "" if entry.range_is_tight else "within "
            row.append(loose + between(*entry.dependence_range) if entry.dependence else "")
    table(columns, rows, right=[1, 2, 3])
    _more(len(entries) - len(shown), "node")
    if ranked.left_out:
        cause = "did not fit the limits, or cannot be priced for this question"
        say(f"Left out, since they {cause}: {all_called(net, ranked.left_out)}.", "dim")
    if ranked.unknowable:
        say(f"These cannot be known by then: {all_called(net, ranked.unknowable)}.", "dim")
    if ranked.in_each_stage and is_for_the_terminal():
        say(
            f"To price {names(ranked.in_each_stage)} in one stage, name it, as in --of "
            f"{ranked.in_each_stage[0]}@1. With --base-case, the table has every stage.",
            "dim",
        )
    if ranked.skipped:
        say(f"The graph ruled out {counted(ranked.skipped, 'node')} without arithmetic.", "dim")
    _table_footing(net, entries, "node")
    show_stop(why_stopped(entries))
    if influenced:
        spread = " Its value takes those as unrelated, and otherwise it could be as shown."
        say(
            f"The decision influences {all_called(net, influenced, 6)}, so that is foresight: "
            f"{_REVEALED}.{spread if has_ranges else ''}",
            "dim",
        )


def _with_interval(entry: Information) -> list[str]:
    if entry.confidence == 1:
        return [between(entry.lower, entry.upper), ""]
    ends = interval_ends(entry.lower, entry.value, entry.upper)
    return [estimated(entry, None), " to ".join(ends)]


def _table_footing(net: Network, entries: Sequence[Information], noun: str) -> None:
    sure = "Exact."
    if inexact := sum(not entry.exact for entry in entries):
        sure = (
            f"Exact for {len(entries) - inexact:,} of {counted(len(entries), noun)}. For the "
            "rest the true value lies between the figures shown."
        )
    if entries and inexact == len(entries):
        sure = "Each true figure lies in its range."
    if any(entry.confidence < 1 for entry in entries):
        sure = "The values that have an interval are estimates."
    footnote(f"{sure} {_without(net, entries[0])}" if entries else sure, recall=net.recall_used)


def show_curve(net: Network, curve: Mapping[int, Information], by: str) -> None:
    calendar = calendar_of(net)
    title = calendar.unit if by == "stage" else f"{by} in {calendar.unit}s"
    say(f"What it is worth, by {title}", "bold")
    columns = [title, "knowing", "before", in_unit("value", net.unit)]
    rows = [
        [
            str(point * calendar.per_stage),
            all_called(net, e.of) + _when(net, e),
            all_called(net, e.before),
            between(e.lower, e.upper) + ("*" if e.dependence else ""),
        ]
        for point, e in curve.items()
    ]
    if any(entry.cost for entry in curve.values()):
        columns.append("net of costs")
        for row, entry in zip(rows, curve.values(), strict=True):
            row.append(between(entry.lower - entry.cost, entry.upper - entry.cost))
    table(columns, rows, right=[0, 3, 4])
    if by == "stage" and (net.stages == "infinite" or len(curve) < int(net.stages or 0) - 1):
        say(f"Later {calendar.unit}s are not shown{on_the_command_line(' (--points)')}.", "dim")
    _table_footing(net, list(curve.values()), "value")
    show_stop(why_stopped(curve.values()))
    _star_note(curve.values())


def _star_note(entries: Iterable[Information]) -> None:
    if any(entry.dependence for entry in entries):
        say(f"* The decision influences it: {_REVEALED}, taken as independent.", "dim")


def show_timing(net: Network, timing: TimingTable, everything: bool = False) -> None:
    say(in_unit("What it is worth to know each of these before each decision", net.unit), "bold")
    decisions = timing.decisions if everything else timing.decisions[:_MOST_COLUMNS]
    rows = [
        [
            name,
            *[
                between(cells[d].lower, cells[d].upper) + ("*" if cells[d].dependence else "")
                for d in decisions
            ],
        ]
        for name, cells in list(timing.items())[: None if everything else _MOST_ROWS]
    ]
    columns = ["what", *[called(net, name) for name in decisions]]
    if len(decisions) > 1:
        columns.append(f"lost by waiting for {called(net, decisions[-1])}")
        for row in rows:
            row.append(between(*timing.cost_of_delay(row[0])[decisions[-1]]))
    table(
        columns,
        [[called(net, name), *cells] for name, *cells in rows],
        right=range(1, len(columns)),
    )
    _more(len(timing) - len(rows), "node")
    _more(len(timing.decisions) - len(decisions), "decision")
    if timing.unfinished:
        left_out = counted(len(timing.unfinished), "node")
        say(f"There was no time for {left_out}: {names(timing.unfinished, 4)}.")
    entries = [entry for cells in timing.values() for entry in cells.values()]
    _table_footing(net, entries, "value")
    show_stop(timing.stopped_because)
    _star_note(entries)


def show_order(order: InformationOrder, everything: bool = False) -> None:
    net = model_of(order)
    say(f"Before {all_called(net, order.before)}, whatever the numbers", "bold")
    below: dict[str, list[str]] = {}
    for higher, lower in order.pairs:
        below.setdefault(higher, []).append(lower)
    lines = []
    seen = set()
    stack = [(name, 0) for name in reversed(order.top)]
    while stack:
        name, depth = stack.pop()
        marker = f"({depth}) " if depth > _DEEPEST_INDENT else ""
        lines.append("| " * min(depth, _DEEPEST_INDENT) + marker + called(net, name))
        if name not in seen:
            seen.add(name)
            stack += [(lower, depth + 1) for lower in reversed(below.get(name, []))]
    most = len(lines) + len(order.zero) + len(order.influenced) if everything else _MOST_ROWS
    if lines:
        table(
            ["each is worth at least as much as those indented under it"],
            [[line] for line in lines[:most]],
        )
        _more(len(lines) - most, "node")
    if order.zero:
        say(f"Worth nothing: {all_called(net, order.zero, most)}.")
    if order.influenced:
        say(
            "Influenced by the decision, so not ordered: "
            f"{all_called(net, order.influenced, most)}."
        )
    footnote("", recall=order.recall)


def show_control(net: Network, control: Control, everything: bool = False) -> None:
    when = f" just before {called(net, control.before)}" if control.before else ""
    say(f"Choosing {called(net, control.of)}{when} is worth {_worth(control, net.unit)}", "answer")
    _footing(control)
    found = "" if control.exact else " found"
    baseline = amount(control.baseline, net.unit)
    say(f"Left to chance, the {best_total_name(net)}{found} is {baseline}.")
    show_policy(control.network, control.policy, everything, taken=control.given)


def show_most(net: Network, most: MostWorth) -> None:
    asked = (
        f"Under any prior, knowing {all_called(net, most.of)} before {all_called(net, most.before)}"
    )
    say(f"{asked} is worth at most {amount(most.upper, net.unit)}", "answer")
    sure = "Exact." if most.exact else "That is a bound, and no prior was shown to reach it."
    footnote(sure, method=most.method, recall=most.recall)
    if not most.value:
        return
    least = "" if most.exact else "at least "
    heading(f"It is worth {least}{amount(most.value, net.unit)} under this prior")
    rows = [(state, percent(chance)) for state, chance in most.prior.items() if chance > 1e-12]
    table([all_called(net, most.of), "probability"], rows, right=[1])


def show_purchase(net: Network, purchase: Purchase) -> None:
    say(
        f"Before {all_called(net, purchase.before)}, buy "
        f"{all_called(net, purchase.buy, 50) or 'nothing'}",
        "answer",
    )
    if purchase.buy:
        gross = amount(purchase.gross_value, net.unit)
        worth = f"It is worth {gross} and costs {number(purchase.cost)}"
        net_of_costs = purchase.value != purchase.gross_value
        say(f"{worth}, which nets {number(purchase.net_value)}." if net_of_costs else f"{worth}.")
    sure = "No other set is better."
    if not purchase.exact:
        sure = f"Not proven best: another set could reach {number(purchase.upper)}."
    footnote(f"{sure} {counted(purchase.evaluated, 'set')} valued.", recall=purchase.recall)
    show_stop(purchase.stopped_because)
    if purchase.information.dependence:
        _show_dependence(purchase.information)


SHOWS: dict[type, Callable[[Network, Any, bool], None]] = {
    Information: show_information,
    InformationTable: show_table,
    TimingTable: show_timing,
    InformationCurve: lambda net, curve, _: show_curve(net, curve, curve.by),
    InformationOrder: lambda _, order, everything: show_order(order, everything),
    Control: show_control,
    MostWorth: lambda net, most, _: show_most(net, most),
    Purchase: lambda net, purchase, _: show_purchase(net, purchase),
    MutualInformation: show_mutual_information,
}
