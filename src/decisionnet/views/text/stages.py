"""What is particular to staged models in the terminal."""

from __future__ import annotations

import math
from collections.abc import Mapping

from decisionnet.budget import while_time_allows
from decisionnet.model.network import Network
from decisionnet.model.staged.clock import is_a_time
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference
from decisionnet.model.words import (
    calendar_of,
    called,
    has_a_stage_length,
    span_of_time,
    total_noun,
)
from decisionnet.phrases import counted, number, percent, rounded
from decisionnet.questions.evaluation import Evaluation
from decisionnet.questions.simulation import Simulation
from decisionnet.views.page import amount, footnote, heading, not_shown, say, show_stop, table

_MOST_STAGES = 24
_DIGITS_IF_SAMPLED = 4
_MOST_COLUMNS = 10
_COUNTED = {
    "start": "counted at the start of each stage",
    "end": "counted at the end of each stage",
    "half-cycle": "counted half at the start of each stage and half at its end",
    "simpson": "counted by Simpson's rule",
}


def show_clock(net: Network) -> None:
    if not isinstance(net, StagedNetwork):
        return
    clock = net.clock
    discount = _discount_in_words(net)
    length = counted(clock.horizon, "stage") if clock.horizon else "No end"
    if has_a_stage_length(net):
        length += (
            f"{' of' if clock.horizon else ', and stages of'} {span_of_time(clock.stage_length)}"
        )
    if net.duration and is_a_time(net.horizon):
        length = f"{net.horizon}, in stages of random length"
    say(f"{length}. Amounts are {_COUNTED[clock.counting]}, and {discount}.", "dim")


def _discount_in_words(net: StagedNetwork) -> str:
    """Return the discount as the model has it: as a yearly rate, or as a factor for a stage."""
    unit = "unit of duration" if net.duration else "stage"
    words = {}
    for name, factor in net.clock.factors.items():
        own = net.criteria[name] if name else {}
        rate = own.get("discount_rate")
        if rate is None and own.get("discount") is None:
            rate = net.discount_rate
        if factor < 1 and rate is not None:
            words[name] = f"{number(100 * rate)}% a year"
        elif factor < 1:
            words[name] = f"{number(factor, _digits(factor))} per {unit}"
    if not words:
        return "not discounted"
    if len(words) == len(net.clock.factors) and len(set(words.values())) == 1:
        return f"discounted by {words.popitem()[1]}"
    return "discounted by " + ", ".join(f"{each} for {name}" for name, each in words.items())


def _digits(factor: float) -> int:
    """Enough to tell a discount from 1."""
    return max(6, 2 - math.floor(math.log10(1 - factor)))


def show_totals(net: Network, totals: Mapping[str, float], *, is_sampled: bool) -> None:
    heading("By criterion, estimated" if is_sampled else "By criterion")
    if is_sampled:
        totals = {name: rounded(total, _DIGITS_IF_SAMPLED) for name, total in totals.items()}
    rows = [
        (name, amount(total, net.criteria[name].get("unit")), number(net.criteria[name]["weight"]))
        for name, total in totals.items()
    ]
    table(["criterion", "expected total", "weight"], rows, right=[1, 2])


def show_course(net: Network, result: Evaluation, everything: bool = False) -> None:
    """Each node's probabilities, stage by stage."""
    for name, rows in result.by_stage(None if everything else _MOST_STAGES + 1).items():
        if name in net.chance and net[name].helper:
            continue
        calendar = calendar_of(net)
        heading(called(net, name) + (f", by {calendar.unit}" if len(rows) > 1 else ""))
        likeliest = sorted(
            rows.max(axis=0).argsort()[::-1][: None if everything else _MOST_COLUMNS]
        )
        shown = rows if everything else rows[:_MOST_STAGES]
        cells = [
            [str(stage * calendar.per_stage), *[percent(row[i]) for i in likeliest]]
            for stage, row in enumerate(shown)
        ]
        table(
            [calendar.unit, *[net[name].states[i] for i in likeliest]],
            cells,
            right=range(len(likeliest) + 1),
        )
        if len(shown) < len(rows) or len(likeliest) < rows.shape[1]:
            not_shown("later stages or rarer states")


def show_simulation(net: Network, result: Simulation, count: int) -> None:
    error = (
        ""
        if result.standard_error is None
        else f", standard error {number(result.standard_error, 2)}"
    )
    mean = amount(result.mean, net.unit)
    calendar = calendar_of(net)
    say(f"Mean {total_noun(net)} of {counted(result.runs, 'run')}: {mean}{error}", "answer")
    footnote(f"Seed: {result.seed}.", recall=result.recall)
    show_stop(result.stopped_because)
    for run in while_time_allows(range(min(count, result.runs))):
        heading(f"Run {run + 1}: {total_noun(net)} {number(result.totals[run])}")
        by_stage: dict[int | None, dict[str, str]] = {}
        for node, state in result.history(run).items():
            name, _, stage = read_reference(node) if net.stages else (node, 0, None)
            if not (name in net.chance and net[name].helper):
                by_stage.setdefault(stage, {})[name] = state
        if once := by_stage.pop(None, {}):
            say(", ".join(f"{called(net, name)} = {state}" for name, state in once.items()))
        if by_stage:
            columns = list(by_stage[0])
            rows = [
                [str((stage or 0) * calendar.per_stage), *[row.get(name, "") for name in columns]]
                for stage, row in by_stage.items()
            ]
            table([calendar.unit, *[called(net, name) for name in columns]], rows, right=[0])
