"""Results as JSON, under their attributes' names."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np

from decisionnet.budget import if_quick, while_time_allows
from decisionnet.formats.controller import steps_document
from decisionnet.model.belief_policy import BeliefPolicy
from decisionnet.model.controller import Controller
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Rule, with_quick_figures
from decisionnet.questions.information.results import Information
from decisionnet.questions.results import Solution
from decisionnet.questions.sensitivity.results import Tornado
from decisionnet.views.page import stop_in_words
from decisionnet.views.status_line import make_way

MOST_ROWS = 10_000
_MOST_ROWS_IN_A_POLICY = 100_000
_FEWEST_ROWS = 100
# Indenting is done in Python, which is too slow for more entries than this.
_MOST_ENTRIES_INDENTED = 100_000


def print_json(result: Any, *, everything: bool = False, **more: Any) -> None:
    """Print the result, with any ``more`` keys. ``everything`` lists every row of a policy."""
    writer = _Writer(everything=everything)
    shown = writer.plain(result)
    if more:
        shown |= writer.plain(more)
    if isinstance(result, Solution):
        shown["totals"] = if_quick(lambda: result.totals, patient=True)
    if isinstance(result, Information):
        for name in ("chance_of_change", "reports", "policy"):
            shown[name] = None
            if result.has_policy and result.exact:
                shown[name] = writer.plain(
                    if_quick(partial(getattr, result, name), patient=everything)
                )
    indent = 2 if writer.entries <= _MOST_ENTRIES_INDENTED else None
    text = json.dumps(shown, indent=indent, allow_nan=False)
    make_way()
    print(text)

    # The keys of a table are its nodes, which leaves no place for this.
    reason = stop_in_words(getattr(result, "stopped_because", None))
    if reason and isinstance(result, Mapping | list):
        warnings.warn(reason, stacklevel=1)


def public_fields(result: Any) -> dict[str, Any]:
    names = [field.name for field in fields(result) if not field.name.startswith("_")]
    return {name: getattr(result, name) for name in names}


class _Writer:
    """Turns results into lists and dicts, and counts their entries."""

    def __init__(self, *, everything: bool) -> None:
        self.everything = everything
        self.most = None if everything else MOST_ROWS
        self.entries = 0

    def plain(self, item: Any) -> Any:
        self.entries += 1
        if item is None or isinstance(item, str | int | float):
            return item
        if isinstance(item, BeliefPolicy):
            habits = item.habits and if_quick(item.habits, patient=True)
            return {"habits": habits and [self.plain(each._asdict()) for each in habits]}
        if isinstance(item, Controller):
            return self._controller(item)
        if isinstance(item, Policy):
            rules = with_quick_figures(list(item.values()), patient=self.everything)
            most = None if self.everything else _rows_for_each(rules)
            return {key: self._rule(rule, most) for key, rule in zip(item, rules, strict=True)}
        if isinstance(item, Tornado):
            return self.plain(public_fields(item))
        if isinstance(item, Mapping):
            return {key: self.plain(part) for key, part in item.items()}
        if is_dataclass(item):
            public = list(public_fields(item))
            if isinstance(item, Information):
                public += ["dependence_range", "range_is_tight"]
            return {name: self.plain(getattr(item, name)) for name in public}
        if isinstance(item, np.ndarray):
            self.entries += item.size
            if item.dtype.kind == "f" and np.isnan(item).any():
                item = np.where(np.isnan(item), np.array(None), item)
            return item.tolist()
        return [self.plain(part) for part in item] if isinstance(item, list | tuple) else item

    def _controller(self, controller: Controller) -> dict[str, Any] | None:
        steps = if_quick(lambda: controller.steps, patient=True)
        if steps is None:
            return None
        shown = steps[: self.most]
        self.entries += sum(4 + len(step.then) for step in shown)
        return {"steps": steps_document(shown), "steps_omitted": len(steps) - len(shown)}

    def _rule(self, rule: Rule, most: int | None) -> dict[str, Any]:
        rows = [vars(row) for row in while_time_allows(rule.rows(self.everything, most))]
        self.entries += len(rows) * (len(rule.given) + len(rule.options) + 6)
        omitted = rule.count_rows(self.everything) - len(rows)
        return {"options": rule.options, "given": rule.given, "rows": rows, "rows_omitted": omitted}


def _rows_for_each(rules: Sequence[Rule]) -> int:
    """Return the most rows to list of any rule, so that the whole policy stays within its own."""
    counts = sorted(rule.count_rows(impossible=False) for rule in rules)
    room = _MOST_ROWS_IN_A_POLICY
    for done, count in enumerate(counts):
        even_share = room // (len(counts) - done)
        if count > even_share:
            return min(max(even_share, _FEWEST_ROWS), MOST_ROWS)
        room -= count
    return MOST_ROWS
