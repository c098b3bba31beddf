"""Results as JSON, under their attributes' names."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.formats.controller import steps_document
from decisionnet.information.results import Information
from decisionnet.model.controller import Controller
from decisionnet.model.results import Solution
from decisionnet.model.rule import Rule

MOST_ROWS = 10_000


def print_json(result: Any, everything: bool = False, **more: Any) -> None:
    shown = _plain(result, everything)
    if more:
        shown |= _plain(more, everything)
    if isinstance(result, Solution):
        shown["totals"] = result.totals
    if isinstance(result, Information):
        for name in ("chance_of_change", "reports", "policy"):
            shown[name] = None
            with suppress(LimitError):
                shown[name] = (
                    _plain(getattr(result, name), everything)
                    if result.has_policy and result.exact
                    else None
                )
    json.dump(shown, sys.stdout, indent=2, allow_nan=False)
    print()


def _plain(item: Any, everything: bool) -> Any:
    if isinstance(item, Rule):
        return _rule(item, everything)
    if isinstance(item, Controller):
        shown = item.steps[: None if everything else MOST_ROWS]
        return {"steps": steps_document(shown), "steps_omitted": len(item.steps) - len(shown)}
    if isinstance(item, Mapping):
        return {key: _plain(part, everything) for key, part in item.items()}
    if is_dataclass(item):
        public = [field.name for field in fields(item) if not field.name.startswith("_")]
        if isinstance(item, Information):
            public += ["dependence_range", "range_is_tight"]
        return {name: _plain(getattr(item, name), everything) for name in public}
    if isinstance(item, np.ndarray):
        return item.tolist()
    if isinstance(item, list | tuple):
        return [_plain(part, everything) for part in item]
    return item


def _rule(rule: Rule, everything: bool) -> dict[str, Any]:
    rule = rule.with_figures_if_possible()
    rows = [vars(row) for row in rule.rows(everything, None if everything else MOST_ROWS)]
    omitted = rule.count_rows(everything) - len(rows)
    return {"options": rule.options, "given": rule.given, "rows": rows, "rows_omitted": omitted}
