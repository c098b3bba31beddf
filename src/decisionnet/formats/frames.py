"""Policies and results as flat rows, for spreadsheets and data frames."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

import numpy as np

from decisionnet.errors import LimitError, ModelError
from decisionnet.formats.economics import breakdown_rows, strategy_rows, uncertainty_rows
from decisionnet.formats.extras import require_extra
from decisionnet.formats.sheets import MOST_CELLS, csv_readings
from decisionnet.formats.storage import read_bytes, read_text
from decisionnet.formats.workbooks import workbook_rows
from decisionnet.model.controller import Controller
from decisionnet.model.nodes import Value
from decisionnet.model.policy import Policy
from decisionnet.questions.calibration.calibrate import Calibration
from decisionnet.questions.economics.breakdown import Breakdown
from decisionnet.questions.economics.results import CostEffectiveness
from decisionnet.questions.information.results import Information
from decisionnet.questions.risk_profile import RiskProfile
from decisionnet.questions.sensitivity.derivatives import Derivatives, Entry
from decisionnet.questions.sensitivity.results import Sweep, Tornado, TwoWaySweep
from decisionnet.questions.uncertainty.results import (
    Acceptability,
    Draws,
    Uncertainty,
)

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
_CONTROLLER_HEADER = ["step", "decision", "choose", "sees", "seen", "next step"]
_DRAWS_AT_ONCE = 10_000
_RULE_COLUMNS = ["choose", "expected total", "probability"]


def to_frame(subject: Any) -> Any:
    """Return a pandas ``DataFrame`` of a policy, or of the result of an analysis.

    Parameters
    ----------
    subject
        A policy or a result.

    Returns
    -------
    pandas.DataFrame
        One row for each of its entries.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.

    Examples
    --------
    >>> import decisionnet as dn
    >>> list(dn.to_frame(dn.voi_table(dn.load("example:oil")))["of"])
    ['oil', 'result']
    """
    header, *rows = rows_of(subject)
    return require_extra("pandas", "frames").DataFrame(rows, columns=header)


def each_row(subject: Any) -> Iterator[list[Any]]:
    """Yield the same as ``rows_of``, without holding all the rows of very many draws."""
    draws = subject.columns if isinstance(subject, Calibration) else subject
    if not isinstance(draws, Draws):
        yield from rows_of(subject)
        return
    yield list(draws)
    for first in range(0, max(map(len, draws.values()), default=0), _DRAWS_AT_ONCE):
        rows = slice(first, first + _DRAWS_AT_ONCE)
        yield from np.column_stack([column[rows] for column in draws.values()]).tolist()


def rows_of(subject: Any) -> list[list[Any]]:
    """Return the header, and then the rows. An empty cell is None."""
    if isinstance(subject, Controller):
        rows: list[list[Any]] = [list(_CONTROLLER_HEADER)]
        for number, step in enumerate(subject.steps):
            onward = [[", ".join(seen), to] for seen, to in step.then.items()]
            rows += [
                [number, step.decision, step.option, ", ".join(step.sees), *each]
                for each in onward or [[None, None]]
            ]
        return rows
    if isinstance(subject, Policy):
        return _policy_rows(subject)
    if (rows_for := _TABLES.get(type(subject))) is not None:
        return rows_for(subject)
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
    return [["decision", *[f"given {name}" for name in seen], *_RULE_COLUMNS]] + [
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


def holds_policy_table(path: Path) -> bool:
    """Return whether the file is a policy as ``save`` writes one in CSV or a workbook."""
    try:
        if path.suffix.lower() == ".csv":
            _, rows = next(csv_readings(read_text(path)))
        else:
            rows = workbook_rows(read_bytes(path), "")
    except (ModelError, OSError):
        return False
    header = rows[0][1] if rows else []
    has_rules = header[:1] == ["decision"] and header[-len(_RULE_COLUMNS) :] == _RULE_COLUMNS
    return has_rules or header == _CONTROLLER_HEADER


def _entries(subject: Any) -> list[Information]:
    if isinstance(subject, Information):
        return [subject]
    if not isinstance(subject, Mapping):
        raise ModelError(
            "only a policy or the result of an analysis makes a table, not "
            f"{type(subject).__name__}."
        )
    return [entry for part in subject.values() for entry in _entries(part)]


def _profile_rows(profile: RiskProfile) -> list[list[Any]]:
    return [
        ["total", "probability"],
        *np.stack([profile.totals, profile.probabilities], 1).tolist(),
    ]


def _with_blanks(figures: Any) -> Any:
    return [[None if math.isnan(cell) else cell for cell in row] for row in figures.tolist()]


def _sweep_rows(*sweeps: Sweep) -> list[list[Any]]:
    def policy(sweep: Sweep, at: float) -> str | None:
        passed = sum(switch.at < at for switch in sweep.switches)
        return sweep.policies[passed] if sweep.complete or passed < len(sweep.switches) else None

    header = ["parameter", "at", "value", "lower", "upper", "policy"]
    if any(each.verdicts for each in sweeps):
        header.append("verdict")
    rows: list[list[Any]] = [header]
    for each in sweeps:
        figures = _with_blanks(np.stack([each.points, each.values, each.lower, each.upper], 1))
        for place, row in enumerate(figures):
            verdict = each.verdicts[place : place + 1]
            rows.append([each.parameter, *row, policy(each, row[0]), *verdict])
    return rows


def _grid_rows(grid: TwoWaySweep) -> list[list[Any]]:
    columns = (*np.meshgrid(*grid.points, indexing="ij"), grid.values, grid.lower, grid.upper)
    figures = np.stack(columns, -1).reshape(-1, len(columns))
    policies = [*grid.policies, None]
    return [[*grid.parameters, "value", "lower", "upper", "policy"]] + [
        [*row, policies[best]]
        for row, best in zip(_with_blanks(figures), grid.best.flat, strict=True)
    ]


def _derivative_rows(slopes: Derivatives) -> list[list[Any]]:
    every = sum(each.size for each in slopes.values())
    entries = [*slopes.largest(every), *slopes.largest(every, Value)]
    return [[field.name for field in fields(Entry)], *[list(astuple(each)) for each in entries]]


def _curve_rows(curves: Acceptability) -> list[list[Any]]:
    figures = np.column_stack([curves.willingness_to_pay, curves.probabilities])
    return [["willingness to pay", *curves.strategies], *figures.tolist()]


_TABLES: dict[type, Callable[[Any], list[list[Any]]]] = {
    RiskProfile: _profile_rows,
    Sweep: _sweep_rows,
    Tornado: lambda tornado: _sweep_rows(*tornado.values()),
    TwoWaySweep: _grid_rows,
    CostEffectiveness: strategy_rows,
    Uncertainty: uncertainty_rows,
    Breakdown: breakdown_rows,
    Draws: lambda draws: list(each_row(draws)),
    Calibration: lambda result: list(each_row(result)),
    Derivatives: _derivative_rows,
    Acceptability: _curve_rows,
}
