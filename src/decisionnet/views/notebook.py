"""Any model or result as HTML tables, for Jupyter."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

from decisionnet.errors import DecisionNetError
from decisionnet.formats.frames import rows_of
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Rule
from decisionnet.phrases import counted, names, number
from decisionnet.questions.evaluation import Evaluation
from decisionnet.questions.ladder import Ladder
from decisionnet.questions.next.result import NextStep
from decisionnet.questions.results import Solution
from decisionnet.questions.structure import Analysis
from decisionnet.views.markup import written
from decisionnet.views.page import not_shown, table
from decisionnet.views.text.next_step import show_next_step
from decisionnet.views.text.policy import show_evaluation, show_solution
from decisionnet.views.text.structure import show_analysis

_MOST_ROWS = 60


def as_tables(subject: Any) -> str:
    return written(_show, subject)


def _show(subject: Any) -> None:
    if isinstance(subject, Solution):
        show_solution(subject.network, subject)
    elif isinstance(subject, Evaluation):
        show_evaluation(subject.network, subject)
    elif isinstance(subject, NextStep):
        show_next_step(subject)
    elif isinstance(subject, Analysis):
        show_analysis(subject._net, subject)
    else:
        header, *rows = _rows(subject)
        table(header, [[_cell(cell) for cell in row] for row in rows[:_MOST_ROWS]])
        if rows[_MOST_ROWS:]:
            not_shown(counted(len(rows) - _MOST_ROWS, "more row"))


def _rows(subject: Any) -> list[list[Any]]:
    with suppress(DecisionNetError):
        return rows_of(
            Policy({subject.decision: subject}) if isinstance(subject, Rule) else subject
        )
    if isinstance(subject, Network):
        nodes = [
            [n.name, type(n).__name__.lower(), getattr(n, "states", ()), n.given] for n in subject
        ]
        return [["node", "kind", "states", "given"], *nodes]
    if is_dataclass(subject):
        shown = [field.name for field in fields(subject) if field.repr]
        return [
            ["", type(subject).__name__],
            *[[name.replace("_", " "), getattr(subject, name)] for name in shown],
        ]
    if isinstance(subject, Ladder | Mapping) and subject:
        entries = [*(subject.values() if isinstance(subject, Mapping) else subject)]
        if is_dataclass(entries[0]):
            shown = [field.name for field in fields(entries[0]) if field.repr]
            return [shown, *[[getattr(entry, name) for name in shown] for entry in entries]]
    return [[type(subject).__name__], [repr(subject)]]


def _cell(content: Any) -> str:
    if isinstance(content, Mapping):
        return names([f"{key}: {_cell(each)}" for key, each in content.items()])
    if isinstance(content, tuple | list):
        return names([_cell(each) for each in content])
    return (
        "" if content is None else number(content) if isinstance(content, float) else str(content)
    )
