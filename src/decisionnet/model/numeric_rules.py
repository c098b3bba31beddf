"""Rules that users write by hand over numeric nodes, whose states are whatever the keys name."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from decisionnet.errors import quote
from decisionnet.model.cells import CellError
from decisionnet.model.conditions import MISSING
from decisionnet.model.intervals import (
    interval_labels,
    knot_labels,
    read_interval,
    read_knot,
)
from decisionnet.model.numeric import is_numeric

_OTHERS = ("else", MISSING)


def with_numbers_listed(table: Any, states: Sequence[Any]) -> tuple[Any, list[Sequence[str]]]:
    """Return the table over a list of intervals or knots for each numeric node, and all states."""
    listed = list(states)
    for depth, each in enumerate(states):
        if is_numeric(each):
            keys = dict.fromkeys(_keys_at(table, depth))
            listed[depth], covered = _states_for([key for key in keys if key not in _OTHERS])
            table = _rekeyed(table, depth, covered)
    return table, listed


def _keys_at(table: Any, depth: int) -> Iterator[str]:
    if isinstance(table, Mapping):
        for key, part in table.items():
            yield from _keys_at(part, depth - 1) if depth else [str(key)]


def _states_for(keys: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Return the states that the keys make, and those that each key covers."""
    knots = {key: knot for key in keys if (knot := read_knot(key)) is not None}
    if keys and len(knots) == len(keys):
        states = knot_labels(sorted(set(knots.values())))
        return [*states, MISSING], {key: knot_labels([knot]) for key, knot in knots.items()}

    intervals = {}
    for key in keys:
        if (interval := read_interval(key)) is None or interval[0] >= interval[1]:
            raise CellError(
                f"{quote(key)} is not an interval. Write one like 'below 10', '10 to 20' or "
                "'20 or more'."
            )
        intervals[key] = interval
    cuts = np.unique([end for ends in intervals.values() for end in ends if math.isfinite(end)])
    states = interval_labels(cuts)
    starts = [-math.inf, *cuts]
    covered = {
        key: [state for state, start in zip(states, starts, strict=True) if low <= start < high]
        for key, (low, high) in intervals.items()
    }
    return [*states, MISSING], covered


def _rekeyed(table: Any, depth: int, covered: Mapping[str, Sequence[str]]) -> Any:
    if not isinstance(table, Mapping):
        return table
    if depth:
        return {key: _rekeyed(part, depth - 1, covered) for key, part in table.items()}
    rekeyed = {}
    for key, part in table.items():
        for state in covered.get(str(key), [str(key)]):
            if state in rekeyed:
                raise CellError(f"{quote(str(key))} overlaps another interval.")
            rekeyed[state] = part
    return rekeyed
