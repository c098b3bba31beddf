"""A policy in a line of words."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from decisionnet.model.belief_policy import BeliefPolicy
from decisionnet.model.conditions import MISSING
from decisionnet.model.controller import Controller, Step
from decisionnet.model.intervals import as_ranges, knots_of
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Row, Rule
from decisionnet.model.words import all_called, called, is_on_offer
from decisionnet.phrases import counted, number

NEVER_ARISES = "does not arise"
_MOST_ROWS = 512
_MOST_CASES = 4
_MOST_RULES = 12
_MOST_STEPS = 12
# A strategy's words become its name, so these phrases are what marks them as abridged.
_ACCORDING_TO = "according to"
_MORE_RULE = "more rule"
_A_PLAN_OF = "a plan of"
_ABRIDGED = re.compile(f"{_ACCORDING_TO}|{_MORE_RULE}s?$|^{_A_PLAN_OF}")
_COUNT_OF_STEPS = re.compile(rf"^{_A_PLAN_OF} [\d,]+ steps")
_RUN = re.compile(r"(.*)@(\d+)(?:-(\d*))?", re.DOTALL)


def policy_in_words(policy: Policy, net: Network, most: int = _MOST_RULES) -> str:
    if isinstance(policy, BeliefPolicy):
        return "a plan that goes by a belief about each part"
    if isinstance(policy, Controller):
        if words := _steps_in_words(policy.steps, net):
            return words
        starts = [policy.steps[to] for to in policy.steps[0].then.values()]
        has_several = len({step.decision for step in policy.steps[1:]}) > 1
        first = {_move(s, net) if has_several else s.option for s in starts}
        start = f", starting with {first.pop()}" if len(first) == 1 else ""
        return f"{_A_PLAN_OF} {counted(len(policy.steps) - 1, 'step')}{start}"
    runs, more = runs_in_words(policy, net, most)
    if len(runs) == 1 and not more and "@" not in runs[0][0] and not policy[runs[0][0]].given:
        return runs[0][1]
    parts = [f"{called(net, key)}: {words}" for key, words in runs] + (
        [f"and {counted(more, _MORE_RULE)}"] if more else []
    )
    return "; ".join(parts) or "no decisions"


def _move(step: Step, net: Network) -> str:
    """Return a step's choice. A yes to something that is then looked at needs no more words."""
    is_a_test = step.option == "yes" and step.sees
    decision = called(net, str(step.decision))
    return decision if is_a_test else f"{decision}: {step.option}"


def _steps_in_words(steps: Sequence[Step], net: Network) -> str:
    """Return the steps as in "listen, then (if hum is no, fix: fuse; if ...)".

    That is only for a few steps in which no decision comes round again. Otherwise it is empty.
    """
    room = _MOST_STEPS

    def onward(step: Step, taken: set[str | None]) -> str:
        nonlocal room
        cases: dict[int, list[tuple[str, ...]]] = {}
        for seen, following in step.then.items():
            cases.setdefault(following, []).append(seen)
        parts = []
        for following, rows in cases.items():
            later = steps[following]
            room = -1 if later.decision in taken else room - 1
            if room < 0:
                return ""
            rest = onward(later, taken | {later.decision})
            words = ", then ".join(filter(None, [_move(later, net), rest]))
            parts.append(
                f"if {situations_in_words(net, list(step.sees), rows)}, {words}"
                if step.sees
                else words
            )
        return f"({'; '.join(parts)})" if parts[1:] else "".join(parts)

    words = onward(steps[0], set())
    return words if room >= 0 else ""


def each_in_words(policies: Sequence[Policy], net: Network) -> list[str]:
    """Where two would read alike, the later one is told by what it changes."""
    words = [policy_in_words(policy, net) for policy in policies]
    return [
        f"as the one before, but {_change(policies[place - 1], policies[place], net)}"
        if place and _is_no_clearer(text, words[:place])
        else text
        for place, text in enumerate(words)
    ]


def told_apart(policy: Policy, other: Policy, net: Network) -> str:
    """Return the policy in words, with where it differs from another that would read alike."""
    words = policy_in_words(policy, net)
    if _is_no_clearer(words, [policy_in_words(other, net)]):
        return f"{words}, with {_change(other, policy, net).removeprefix('with ')}"
    return words


def is_abridged(words: str) -> bool:
    """Return whether a policy's words leave part of it out."""
    return bool(_ABRIDGED.search(words))


def _is_no_clearer(text: str, earlier: Sequence[str]) -> bool:
    starts = [_COUNT_OF_STEPS.sub("", each) for each in (*earlier, text)]
    return starts[-1] in starts[:-1] and is_abridged(text)


def _first_difference(before: Controller, after: Controller, net: Network) -> str:
    """Return the second policy's move where the two first part, and what has been seen by then."""
    waiting: deque[tuple[int, int, dict[str, str]]] = deque([(0, 0, {})])
    met = set()
    while waiting:
        old, new, seen = waiting.popleft()
        first, second = before.steps[old], after.steps[new]
        if (first.decision, first.option) != (second.decision, second.option):
            where = (
                f" if {situations_in_words(net, list(seen), [tuple(seen.values())])}"
                if seen
                else ""
            )
            return f"{_move(second, net)}{where}"
        for row, following in second.then.items() if first.sees == second.sees else ():
            if row in first.then and (pair := (first.then[row], following)) not in met:
                met.add(pair)
                waiting.append((*pair, seen | dict(zip(second.sees, row, strict=True))))
    return "with other steps"


def _change(before: Policy, after: Policy, net: Network) -> str:
    if isinstance(before, Controller) and isinstance(after, Controller):
        return _first_difference(before, after, net)
    for key in (
        key for key in after if key in list(before) and before[key].given == after[key].given
    ):
        old = before[key]
        new = after[key]
        if old.situations is None and new.situations is None:
            for row in np.argwhere(old.choices != new.choices)[:1].tolist():
                seen = tuple(states[state] for states, state in zip(new.states, row, strict=True))
                where = f" if {situations_in_words(net, list(new.given), [seen])}" if seen else ""
                more = ", and so on" if np.count_nonzero(old.choices != new.choices) > 1 else ""
                return f"{called(net, key)}: {new.options[new.choices[tuple(row)]]}{where}{more}"
    return "with other rules"


def runs_in_words(
    policy: Policy, net: Network, most: int, without: Collection[str] = ()
) -> tuple[list[tuple[str, str]], int]:
    """Return the first open rules with their keys, and how many are left.

    Like stages are joined.
    """
    keys = [key for key in policy if key not in policy.given and key not in without]
    keys = [key for key in keys if is_on_offer(net, key)]
    runs = list[tuple[str, str]]()
    for done, key in enumerate(keys):
        words = rule_in_words(policy[key], net)
        if runs and runs[-1][1] == words and _continues(runs[-1][0], key):
            name, _, stages = runs[-1][0].rpartition("@")
            runs[-1] = (f"{name}@{stages.partition('-')[0]}-{re.split('[@-]', key)[-1]}", words)
        elif len(runs) < most:
            runs.append((key, words))
        else:
            return runs, len(keys) - done
    return runs, 0


def _continues(key: str, following: str) -> bool:
    first = _RUN.fullmatch(key)
    second = _RUN.fullmatch(following)
    return bool(
        first
        and second
        and first[1] == second[1]
        and int(first[3] or first[2]) + 1 == int(second[2])
    )


def rule_in_words(rule: Rule, net: Network) -> str:
    """Such as "no if result is dry, else yes". It covers the rows that the policy meets."""
    if rule.chances is not None:
        return "at random"
    if rule.choices.min() == rule.choices.max() >= 0:
        option = rule.options[int(rule.choices.min())]
        return NEVER_ARISES if option == MISSING else option
    if rule.range:
        return _amounts_in_words(rule, net)
    rows = [
        row
        for row in rule.with_figures_if_possible().rows(most=_MOST_ROWS + 1)
        if row.probability != 0
    ]
    if rule.options[-1] == MISSING and len(rows) <= _MOST_ROWS:
        rows = [row for row in rows if row.choice != MISSING]
        if not rows:
            return NEVER_ARISES
    if len(rows) > _MOST_ROWS:
        return f"{_ACCORDING_TO} {all_called(net, rule.given, 4)}"
    given = list(rule.given)
    for name in rule.given:
        if _cases(rows, fewer := [each for each in given if each != name]):
            given = fewer
    return choices_in_words(net, given, _cases(rows, given))


def choices_in_words(
    net: Network, given: Sequence[str], cases: Mapping[tuple[str, ...], str]
) -> str:
    """Return the choice in each situation, with the commonest last."""
    by_choice: dict[str, list[tuple[str, ...]]] = {}
    for seen, choice in cases.items():
        by_choice.setdefault(choice, []).append(seen)
    *rare, usual = sorted(by_choice, key=lambda choice: len(by_choice[choice])) or ["never met"]
    if _count_of_cases(net, given, [by_choice[choice] for choice in rare]) > _MOST_CASES * (
        1 + (len(given) == 1)
    ):
        return f"{_ACCORDING_TO} {all_called(net, given, 4)}"
    parts = [f"{choice} if {situations_in_words(net, given, by_choice[choice])}" for choice in rare]
    return ", ".join([*parts, f"else {usual}"]) if parts else usual


def _count_of_cases(
    net: Network, given: Sequence[str], groups: Sequence[Sequence[tuple[str, ...]]]
) -> int:
    """Return how many cases there are to name. A range of numbers is one."""
    if len(given) != 1 or given[0] not in net:
        return sum(map(len, groups))
    return sum(len(as_ranges([seen for (seen,) in each], net[given[0]].states)) for each in groups)


def _amounts_in_words(rule: Rule, net: Network) -> str:
    """Such as "56 when forecast is 40, and 139 when it is 160, along a straight line"."""
    knots = knots_of(rule.states[0]) if len(rule.given) == 1 else None
    if knots is None:
        return f"an amount {_ACCORDING_TO} {all_called(net, rule.given, 4)}"
    first, last = (number(rule.amounts[place], 4) for place in (0, len(knots) - 1))
    shape = "a straight line" if len(knots) == 2 else "a curve"
    return (
        f"{first} when {called(net, rule.given[0])} is {number(knots[0])} and {last} when it is "
        f"{number(knots[-1])}, along {shape}"
    )


def _cases(rows: list[Row], given: list[str]) -> dict[tuple[str, ...], str]:
    """Return the choice in each situation, or nothing if these observations do not settle it."""
    cases: dict[tuple[str, ...], str] = {}
    for row in rows:
        seen = tuple(row.observed[name] for name in given)
        choice = row.choice or ""
        if cases.setdefault(seen, choice) != choice:
            return {}
    return cases


def situations_in_words(
    net: Network, given: Sequence[str], cases: Sequence[tuple[str, ...]]
) -> str:
    known = [getattr(net[name], "states", ()) if name in net else () for name in given]
    given = [
        f"the last {called(net, name[:-3])}" if name.endswith("@-1") else called(net, name)
        for name in given
    ]
    states = [list(dict.fromkeys(column)) for column in zip(*cases, strict=True)]
    if math.prod(map(len, states)) == len(cases):
        return " and ".join(
            f"{name} is {' or '.join(as_ranges(each, whole))}"
            for name, each, whole in zip(given, states, known, strict=True)
        )
    return " or if ".join(
        " and ".join(f"{name} is {state}" for name, state in zip(given, case, strict=True))
        for case in cases
    )
