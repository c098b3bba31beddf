"""Policies and information tables as flat rows, for spreadsheets and data frames."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from decisionnet.errors import LimitError, ModelError
from decisionnet.formats.extras import require_extra
from decisionnet.formats.sheets import MOST_CELLS
from decisionnet.information.results import Information
from decisionnet.model.controller import Controller
from decisionnet.model.policy import Policy

_FIGURES = (
    "value",
    "lower",
    "upper",
    "exact",
    "standard_error",
    "cost",
    "net_value",
    "unit",
    "method",
)


def to_frame(subject: Any) -> Any:
    """A pandas ``DataFrame`` of a policy, or of the value of information in any of its tables."""
    header, *rows = rows_of(subject)
    return require_extra("pandas", "frames").DataFrame(rows, columns=header)


def rows_of(subject: Any) -> list[list[Any]]:
    """The header, and then the rows. An empty cell is None."""
    if isinstance(subject, Controller):
        rows: list[list[Any]] = [["step", "decision", "choose", "sees", "seen", "next step"]]
        for number, step in enumerate(subject.steps):
            onward = [[", ".join(seen), to] for seen, to in step.then.items()]
            rows += [
                [number, step.decision, step.option, ", ".join(step.sees), *each]
                for each in onward or [[None, None]]
            ]
        return rows
    if isinstance(subject, Policy):
        return _policy_rows(subject)
    return [["of", "before", "lag", *_FIGURES]] + [
        [
            ", ".join(entry.of),
            ", ".join(entry.before),
            entry.lag,
            *[getattr(entry, name) for name in _FIGURES],
        ]
        for entry in _entries(subject)
    ]


def _policy_rows(policy: Policy) -> list[list[Any]]:
    seen = list(dict.fromkeys(name for rule in policy.values() for name in rule.given))
    if sum(rule.count_rows() for rule in policy.values()) * (len(seen) + 4) > MOST_CELLS:
        raise LimitError(f"This policy has over {MOST_CELLS:,} cells as a table. Save it as YAML.")
    return [
        ["decision", *[f"given {name}" for name in seen], "choose", "expected total", "probability"]
    ] + [
        [
            key,
            *map(row.observed.get, seen),
            row.choice,
            row.values and row.values.get(row.choice or ""),
            row.probability,
        ]
        for key, rule in policy.items()
        for row in rule.rows()
    ]


def _entries(subject: Any) -> list[Information]:
    if isinstance(subject, Information):
        return [subject]
    if not isinstance(subject, Mapping):
        raise ModelError(
            "only a policy or the value of information makes a table, not "
            f"{type(subject).__name__}."
        )
    return [entry for part in subject.values() for entry in _entries(part)]
