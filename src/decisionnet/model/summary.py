"""A policy in a line of words."""

from __future__ import annotations

import re

from decisionnet.errors import LimitError
from decisionnet.model.controller import Controller
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Row, Rule
from decisionnet.phrases import counted, names

_MOST_ROWS = 512
_MOST_CASES = 4
_RUN = re.compile(r"(.*)@(\d+)(?:-(\d*))?", re.DOTALL)


def policy_in_words(policy: Policy, most: int = 6) -> str:
    if isinstance(policy, Controller):
        first = {policy.steps[to].option for to in policy.steps[0].then.values()}
        start = f", starting with {first.pop()}" if len(first) == 1 else ""
        return f"a plan of {counted(len(policy.steps) - 1, 'step')}{start}"
    keys = [key for key in policy if key not in policy.given]
    if len(keys) == 1 and not policy[keys[0]].given:
        return rule_in_words(policy[keys[0]])
    runs: list[tuple[list[str], str]] = []
    for done, key in enumerate(keys):
        words = rule_in_words(policy[key])
        if runs and runs[-1][1] == words and _continues(runs[-1][0][-1], key):
            runs[-1][0].append(key)
        elif len(runs) < most:
            runs.append(([key], words))
        else:
            return f"{_joined(runs)}; and {counted(len(keys) - done, 'more rule')}"
    return _joined(runs) or "no decisions"


def _continues(key: str, following: str) -> bool:
    first, second = _RUN.fullmatch(key), _RUN.fullmatch(following)
    return bool(
        first
        and second
        and first[1] == second[1]
        and int(first[3] or first[2]) + 1 == int(second[2])
    )


def _joined(runs: list[tuple[list[str], str]]) -> str:
    def title(keys: list[str]) -> str:
        if len(keys) == 1:
            return keys[0]
        name, _, stages = keys[0].rpartition("@")
        return f"{name}@{stages.partition('-')[0]}-{re.split('[@-]', keys[-1])[-1]}"

    return "; ".join(f"{title(keys)}: {words}" for keys, words in runs)


def rule_in_words(rule: Rule) -> str:
    """Such as "no if result is dry, else yes". It covers the rows that the policy meets."""
    if rule.choices.min() == rule.choices.max() >= 0:
        return rule.options[int(rule.choices.min())]
    try:
        rows = [row for row in rule.rows(most=_MOST_ROWS + 1) if row.probability != 0]
    except LimitError:
        rows = list(rule.without_figures().rows(most=_MOST_ROWS + 1))
    if len(rows) > _MOST_ROWS:
        return f"depends on {names(rule.given, 4)}"
    given = list(rule.given)
    for name in rule.given:
        if _cases(rows, fewer := [each for each in given if each != name]):
            given = fewer
    by_choice: dict[str, list[tuple[str, ...]]] = {}
    for seen, choice in _cases(rows, given).items():
        by_choice.setdefault(choice, []).append(seen)
    *rare, usual = sorted(by_choice, key=lambda choice: len(by_choice[choice])) or ["never met"]
    if sum(len(by_choice[choice]) for choice in rare) > _MOST_CASES * (1 + (len(given) == 1)):
        return f"depends on {names(given, 4)}"
    parts = [f"{choice} if {_situations(given, by_choice[choice])}" for choice in rare]
    return ", ".join([*parts, f"else {usual}"]) if parts else usual


def _cases(rows: list[Row], given: list[str]) -> dict[tuple[str, ...], str]:
    """The choice in each situation, or nothing if these observations do not settle it."""
    cases: dict[tuple[str, ...], str] = {}
    for row in rows:
        seen, choice = tuple(row.observed[name] for name in given), row.choice or ""
        if cases.setdefault(seen, choice) != choice:
            return {}
    return cases


def _situations(given: list[str], cases: list[tuple[str, ...]]) -> str:
    if len(given) == 1:
        return f"{given[0]} is {' or '.join(case[0] for case in cases)}"
    return " or ".join(
        " and ".join(f"{name} is {state}" for name, state in zip(given, case, strict=True))
        for case in cases
    )
