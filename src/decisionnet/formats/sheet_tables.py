"""A node's table from the rows of a spreadsheet, matched by labels and never by position.

The header names a column for each parent and for the node itself. At most one of those can instead
be spread out, with a column for each of its states. A label that is left empty repeats the one
above it, which is how merged cells and pivot tables are saved as CSV.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from decisionnet.errors import Fault, ModelError, listing, quote, suggestion
from decisionnet.formats.drafts import require_room
from decisionnet.formats.sheet_numbers import NumberReader
from decisionnet.formats.sheets import Rows, require_calculated
from decisionnet.model.cells import CellError, loosely
from decisionnet.model.tables import Frame
from decisionnet.tensor import Array

MOST_TITLE_ROWS = 20
_SUMMARIES = {
    "total",
    "totals",
    "grand total",
    "sum",
    "mean",
    "average",
    "median",
    "sd",
    "min",
    "max",
}


class Labels:
    """Finds a label as typed, or else in another letter case, or else as the same number."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self.exact: dict[str, list[int]] = {}
        self.loose: dict[str, list[int]] = {}
        for place, label in enumerate(map(cell_text, labels)):
            self.exact.setdefault(label, []).append(place)
            self.loose.setdefault(loosely(label), []).append(place)

    @cached_property
    def numeric(self) -> dict[str, list[int]]:
        numeric: dict[str, list[int]] = {}
        for label, places in self.exact.items():
            if number := _as_number(label):
                numeric.setdefault(number, []).extend(places)
        return numeric

    def places(self, label: Any) -> list[int]:
        text = cell_text(label)
        if found := self.exact.get(text) or self.loose.get(loosely(text)):
            return found
        number = _as_number(text)
        return self.numeric.get(number, []) if number else []


@lru_cache(maxsize=4096)
def _as_number(label: str) -> str | None:
    """Return one spelling for all labels of a number: a workbook holds 5% as 0.05."""
    try:
        return cell_text(NumberReader([label], ",").read(label))
    except CellError:
        return None


def cell_text(cell: Any) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


class _Layout(NamedTuple):
    labels: dict[int, int]
    """The column of each axis, but the one that is spread out."""
    spread: int | None
    numbers: list[int]


def table_from(readings: list[tuple[str, Rows]], frame: Frame) -> Array:
    """``frame`` has every axis of the table, with a chance node's own last."""
    require_room(int(np.prod(frame.shape, dtype=float)), frame.node)
    for separator, rows in readings:
        for start, (line, header) in enumerate(rows):
            if (layout := _layout(header, frame, line, len(rows) - start - 1)) is not None:
                states = [state for states in frame.states for state in states]
                body = without_summaries(rows[start + 1 :], states)
                return _filled(body, layout, frame, separator, header)
    for _, rows in readings:
        for line, row in rows[:MOST_TITLE_ROWS]:
            try:
                for cell in row:
                    require_calculated(cell)
            except CellError as error:
                raise ModelError(Fault(str(error), frame.node, line=line)) from None
    wanted = listing(frame.given) or "its value"
    raise ModelError(
        Fault(
            f"no row is a header with a column for {wanted}. One of these can instead have a "
            "column for each of its states.",
            frame.node,
        )
    )


def without_summaries(rows: Rows, states: Iterable[str]) -> Rows:
    """Return the rows, less any at the foot that begin with a word such as "Total"."""
    summaries = _SUMMARIES - {loosely(state) for state in states}
    end = len(rows)
    while end:
        first = next(cell for cell in rows[end - 1][1] if cell != "")
        if loosely(cell_text(first)).rstrip(":") not in summaries:
            break
        end -= 1
    return rows[:end]


def _layout(header: list[Any], frame: Frame, line: int, rows_below: int) -> _Layout | None:
    headings = Labels(header)
    found = {
        axis: places for axis, name in enumerate(frame.given) if (places := headings.places(name))
    }
    missing = [axis for axis in range(len(frame.given)) if axis not in found]
    if len(missing) > 1 or not rows_below:
        return None
    if missing:
        columns = [headings.places(state) for state in frame.states[missing[0]]]
    else:
        taken = {place for places in found.values() for place in places}
        others = [place for place, cell in enumerate(header) if cell != "" and place not in taken]
        is_chance = frame.node in frame.given
        wanted = (frame.node, "value", "probability" if is_chance else "utility")
        named = [place for name in wanted for place in headings.places(name) if place in others]
        columns = [list(dict.fromkeys(named)) or (others if found else [])]
    if not all(columns):
        return None
    every = [*found.values(), *columns]
    for places in every:
        if places[1:] or every.count(places) > 1:
            message = (
                "it is unclear which column is meant: "
                f"{listing([header[place] for place in places])}. Head each once, and a single "
                "column of numbers 'value'."
            )
            raise ModelError(Fault(message, frame.node, line=line))
    return _Layout(
        {axis: places[0] for axis, places in found.items()},
        next(iter(missing), None),
        [places[0] for places in columns],
    )


def _filled(rows: Rows, layout: _Layout, frame: Frame, separator: str, header: list[Any]) -> Array:
    table = np.full(frame.shape, np.nan)
    labels = [Labels(states) for states in frame.states]
    width = len(header)
    rows = [(line, row + [""] * (width - len(row))) for line, row in rows]
    reader = NumberReader([row[column] for _, row in rows for column in layout.numbers], separator)
    # It is kept from row to row, so an empty label means the state of the row above.
    index: list[Any] = [slice(None)] * len(frame.given)
    for line, row in rows:
        try:
            if any(
                cell != "" and heading == ""
                for cell, heading in zip_longest(row, header, fillvalue="")
            ):
                raise CellError(
                    "this row has a cell under no heading. Head its column, or quote a number "
                    "that has a comma in it."
                )
            if all(row[column] == "" for column in (*layout.labels.values(), *layout.numbers)):
                continue
            for axis, column in layout.labels.items():
                if row[column] != "" or isinstance(index[axis], slice):
                    index[axis] = _state_of(row[column], labels[axis], frame, axis)
            if not np.isnan(table[tuple(index)]).all():
                raise CellError("an earlier row has the same labels. Keep one.")
            cells = [reader.read(row[column]) for column in layout.numbers]
            table[tuple(index)] = cells[0] if layout.spread is None else cells
        except CellError as error:
            raise ModelError(Fault(str(error), frame.node, line=line)) from None
    if np.isnan(table).any():
        cell = np.unravel_index(np.isnan(table).argmax(), table.shape)
        absent = ", ".join(
            f"{frame.given[axis]}={frame.states[axis][cell[axis]]}" for axis in layout.labels
        )
        raise ModelError(Fault(f"there is no row for {absent or 'its numbers'}.", frame.node))
    return table


def _state_of(cell: Any, labels: Labels, frame: Frame, axis: int) -> int:
    require_calculated(cell)
    places = labels.places(cell)
    if len(places) != 1:
        hint = "Label this row." if cell == "" else suggestion(cell_text(cell), frame.states[axis])
        raise CellError(f"{quote(cell)} is not one state of {quote(frame.given[axis])}. {hint}")
    return places[0]
