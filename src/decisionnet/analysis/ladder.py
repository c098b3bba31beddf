"""Xu's ladder (2003, chapter 5): simpler problems whose values bound one with a hidden state."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement
from typing import Any

import numpy as np

from decisionnet.errors import LimitError, ModelError, quote, suggestion
from decisionnet.limits import Budget
from decisionnet.model.cells import as_list
from decisionnet.model.forbidden import conditions_of
from decisionnet.model.network import Network
from decisionnet.model.nodes import Decision
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Shown
from decisionnet.model.staged.checks import MOST_LAG
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import lagged, read_reference
from decisionnet.solvers.belief.informed import Backup, informed_values, told_at_once, told_late
from decisionnet.solvers.belief.process import Process
from decisionnet.solvers.belief.sawtooth import Sawtooth
from decisionnet.solvers.front import evaluate, solve
from decisionnet.solvers.staged.route import require_memory_and_stages
from decisionnet.tensor import Array

RUNGS = (
    "no-observations",
    "last-1",
    "last-2",
    "best",
    "grid",
    "fast-informed",
    "even-odd",
    "qmdp",
    "fully-observed",
)
_TURNS: dict[str, list[Backup]] = {
    "fast-informed": [told_late],
    "even-odd": [told_late, told_at_once],
    "qmdp": [told_at_once],
}
_MOST_GRID_POINTS = 300
_GRID_ROUNDS = 4
_SECONDS_PER_ENTRY, _SECONDS_PER_STAGE = 1e-8, 1e-3
_STAGES_BEFORE_STEADY = 6


@dataclass(frozen=True)
class Rung(Shown):
    """
    Attributes
    ----------
    bound
        ``"lower"`` or ``"upper"``: on which side of the optimum ``value`` is.
    value
        None if the limits left no figure.
    most_lost
        For a rung that a policy earns: at most how much worse it is than the optimum. In a
        ``last-k`` row, this bounds what forgetting loses (Zhang 1994, 10.2.1).
    """

    method: str
    bound: str
    value: float | None
    most_lost: float | None


class Ladder(list[Rung], Shown):
    """The rungs, in order of value."""


def ladder(
    net: Network,
    methods: str | Sequence[str] = RUNGS,
    *,
    time_limit: float | None = None,
    max_memory: float | None = None,
) -> Ladder:
    """Bounds on the optimum of a staged model with perfect recall, by each of these methods.

    They are ``no-observations``, ``last-k`` for any k, ``best`` (both bounds from ``solve``),
    ``grid``, ``fast-informed``, ``even-odd``, ``qmdp`` and ``fully-observed``.
    """
    staged, budget = require_memory_and_stages(net), Budget(max_memory, time_limit)
    names = list(dict.fromkeys(map(str, as_list(methods))))
    windows = {name: int(name[5:]) for name in names if re.fullmatch(r"last-[1-9]\d?", name)}
    for name in names:
        if name not in RUNGS and name not in windows:
            raise ModelError(f"there is no method {quote(name)}. {suggestion(name, RUNGS)}")
    process = Process(staged, {}, budget)
    # The fast informed bound is cheap, and gives the rest something to be measured against.
    above = {
        "fast-informed": _informed(process, "fast-informed", budget.within(budget.seconds_left / 8))
    }
    below: dict[str, float | None] = {}
    for done, name in enumerate(names):
        part = budget.within(
            budget.seconds_left / (len(names) - done) * (2 if name == "best" else 1)
        )
        if name == "best":
            best = solve(staged, time_limit=part.seconds_left, max_memory=part.max_memory)
            below[name], above[name] = sorted((net.sign * best.lower, net.sign * best.upper))
        elif name in windows or name == "no-observations":
            below[name] = _forgetful(staged, windows.get(name, 0), part)
        elif name not in above:
            above[name] = _grid(process, part) if name == "grid" else _informed(process, name, part)
    # Whoever sees more can ignore it. This keeps the order when time cuts a method short.
    for looser, tighter in combinations(reversed(RUNGS[RUNGS.index("best") :]), 2):
        if {looser, tighter} <= above.keys() and (tighter != "grid" or looser in RUNGS[-2:]):
            above[tighter] = min(above[tighter], above[looser])
    floor = None
    for name in ("no-observations", *sorted(windows, key=windows.__getitem__), "best"):
        if name in below:
            floor = below[name] = max(
                (v for v in (floor, below[name]) if v is not None), default=None
            )

    sides, ceiling = ("lower", "upper")[:: net.sign], min(above.values())
    rungs = Ladder()
    for name in names:
        if name in below and (earned := below[name]) is not None:
            rungs.append(Rung(name, sides[0], net.sign * earned + 0.0, max(ceiling - earned, 0.0)))
        elif name in below:
            rungs.append(Rung(name, sides[0], None, None))
        if name in above:
            rungs.append(Rung(name, sides[1], net.sign * above[name] + 0.0, None))
    return rungs


def _informed(process: Process, name: str, budget: Budget) -> float:
    tables = informed_values(process, _TURNS.get(name, [told_at_once]), budget)
    start, first = process.layers[0], (told_at_once if name == "fully-observed" else told_late)
    onward = sum(float(first(fan, tables[1][fan.target])[0]) for fan in start.cells[0].fans)
    return float(start.rewards[0][0, 0]) + start.discount * onward


def _grid(process: Process, budget: Budget) -> float:
    above = Sawtooth(
        process, informed_values(process, [told_at_once], budget.within(budget.seconds_left / 3))
    )
    places = [
        (index, place)
        for index, layer in enumerate(process.layers)
        for place in range(len(layer.cells))
    ]
    most = min(_MOST_GRID_POINTS, 100 * _MOST_GRID_POINTS // len(places))
    for index, place in places:
        above.add(index, place, _regular_grid(len(process.layers[index].cells[place].states), most))
    for _ in range(_GRID_ROUNDS if process.cycle is not None else 1):
        for index, place in reversed(places):
            if budget.seconds_left:
                above.refresh(index, place, np.arange(len(above.points[index][place].beliefs)))
                above.tighten(index, place)
        above.settle(1e-9 * process.scale, budget.within(budget.seconds_left / 2))
    return above.value


def _regular_grid(size: int, most: int) -> Array:
    """The finest that has at most this many points, or else only the centre."""
    parts = 1
    while parts < most and math.comb(parts + size, parts + 1) <= most:
        parts += 1
    if parts == 1 or size == 1:
        return np.full((1, size), 1 / size)
    picks = combinations_with_replacement(range(size), parts)
    return np.array([np.bincount(pick, minlength=size) for pick in picks]) / parts


def _forgetful(net: StagedNetwork, window: int, budget: Budget) -> float | None:
    """What the best policy found earns, keeping only the last ``window`` stages' observations."""
    once, changed = net.template.once, []
    seen: list[str] = []
    each_stage = [
        p
        for d in net.decisions
        if d not in once
        for p in net[d].given
        if read_reference(p).name in net.chance
    ]
    for name in net.decisions:
        needed = conditions_of(net[name].forbidden or {})
        seen += [parent for parent in net[name].given if read_reference(parent).name in net.chance]
        earlier = [
            lagged(base, lag + back)
            for base, lag, _ in map(read_reference, each_stage if net[name].at != "start" else ())
            for back in range(1, window)
            if base not in once and lag + back <= MOST_LAG
        ]
        now = net[name].given if name in once else seen
        kept = (
            [parent for parent in now if read_reference(parent).name in net.chance] + earlier
            if window
            else []
        )
        changed.append(replace(net[name], given=tuple(dict.fromkeys([*needed, *kept]))))
    if window and _seconds_to_begin(net, changed, window) > budget.seconds_left:
        return None
    limits: dict[str, Any] = {"time_limit": budget.seconds_left, "max_memory": budget.max_memory}
    try:
        if not window:
            return (
                net.sign
                * solve(
                    net.replace(*changed, order=net.decisions, recall="perfect"), **limits
                ).value
            )
        forgetting = net.replace(*changed, recall="as-drawn", order=())
        if net.clock.horizon:
            return net.sign * solve(forgetting, **limits).value
        return net.sign * evaluate(
            forgetting, _kept_up(forgetting, window, budget), max_memory=budget.max_memory
        )
    except LimitError:
        return None


def _seconds_to_begin(net: StagedNetwork, decisions: list[Decision], window: int) -> float:
    """About how long one pass over the stages takes. No search for rules can stop sooner."""
    situations = max(
        math.prod(len(net[parent].states) for parent in each.given) for each in decisions
    )
    largest = max((net[name].table.size for name in net.chance), default=1)
    stages = net.clock.horizon or 4 * (window + _STAGES_BEFORE_STEADY)
    return float(stages * (situations * largest * _SECONDS_PER_ENTRY + _SECONDS_PER_STAGE))


def _kept_up(net: Network, window: int, budget: Budget) -> Policy:
    """For no end: the best first stages of a long model, with the last of them repeated."""
    assert isinstance(net, StagedNetwork)
    steady = max(net.template.settles, window) + _STAGES_BEFORE_STEADY
    short = solve(
        net.replace(stages=4 * steady),
        time_limit=budget.seconds_left / 2,
        max_memory=budget.max_memory,
    ).policy
    rules = {name: short[name] for name in net.decisions if name in net.template.once}
    for name in net.decisions:
        for stage in range(steady + 1) if name not in rules else ():
            rules[f"{name}@{stage}{'-' * (stage == steady)}"] = short[f"{name}@{stage}"]
    return Policy(rules)
