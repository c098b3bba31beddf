"""A node's table from the rows of a spreadsheet, matched by labels and never by position.

The header names a column for each parent and for the node itself. At most one of those can instead
be spread out, with a column for each of its states.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import product, zip_longest
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from decisionnet.errors import Fault, ModelError, listing, quote, suggestion
from decisionnet.formats.drafts import require_room
from decisionnet.formats.sheets import Rows
from decisionnet.model.cells import CellError, read_number
from decisionnet.model.tables import Frame
from decisionnet.tensor import Array

# As accountants write a negative number.
_IN_BRACKETS = re.compile(r"\A\((\d.*)\)\Z")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}%?")


class _Labels:
    """Finds a label as typed, or else in another letter case if that leaves no doubt."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self.exact: dict[str, list[int]] = {}
        self.loose: dict[str, list[int]] = {}
        for place, label in enumerate(map(_text, labels)):
            self.exact.setdefault(label, []).append(place)
            self.loose.setdefault(_loose(label), []).append(place)

    def places(self, label: Any) -> list[int]:
        return self.exact.get(_text(label)) or self.loose.get(_loose(_text(label)), [])


_MOST_TITLE_ROWS = 20


def _text(cell: Any) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def _loose(label: str) -> str:
    return " ".join(normalize("NFKC", label).removeprefix("'").casefold().split())


class _Layout(NamedTuple):
    labels: dict[int, int]
    """The column of each axis, but the one that is spread out."""
    spread: int | None
    numbers: list[int]


def table_from(readings: Iterable[tuple[str, Rows]], frame: Frame) -> Array:
    """``frame`` has every axis of the table, with a chance node's own last."""
    require_room(int(np.prod(frame.shape, dtype=float)), frame.node)
    for separator, rows in readings:
        for start, (line, header) in enumerate(rows):
            if (layout := _layout(header, frame, line, len(rows) - start - 1)) is not None:
                return _filled(rows[start + 1 :], layout, frame, separator, header)
    wanted = listing(frame.given) or "its value"
    raise ModelError(
        Fault(
            f"no row is a header with a column for {wanted}. One of these can instead have a "
            "column for each of its states.",
            frame.node,
        )
    )


def column_from(readings: Iterable[tuple[str, Rows]], heading: str) -> Array:
    """The numbers under one heading."""
    # The separator that finds the heading among the most columns is the file's own.
    found = [
        (len(header), separator, places, rows[start + 1 :], line)
        for separator, rows in readings
        for start, (line, header) in enumerate(rows[:_MOST_TITLE_ROWS])
        if (places := _Labels(header).places(heading))
    ]
    if not found:
        raise ModelError(f"no column is headed {quote(heading)}.")
    width, separator, places, rows, line = max(found, key=lambda each: each[0])
    if len(places) > 1:
        raise ModelError(Fault(f"two columns are headed {quote(heading)}.", line=line))
    cells = [row[places[0]] if places[0] < len(row) else "" for _, row in rows]
    mark, numbers = _decimal_mark(cells, separator), []
    for (line, row), cell in zip(rows, cells, strict=True):
        try:
            if any(cell != "" for cell in row[width:]):
                raise CellError("this row has more cells than the header has.")
            numbers.append(_number(cell, mark))
        except CellError as error:
            raise ModelError(Fault(f"column {quote(heading)}: {error}", line=line)) from None
    return np.array(numbers)


def _layout(header: list[Any], frame: Frame, line: int, rows_below: int) -> _Layout | None:
    headings = _Labels(header)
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
    table, labels = np.full(frame.shape, np.nan), [_Labels(states) for states in frame.states]
    width = len(header)
    rows = [(line, row + [""] * (width - len(row))) for line, row in rows]
    for (_, row), column in product(rows, layout.numbers):
        if isinstance(row[column], str):
            row[column] = _IN_BRACKETS.sub(r"-\1", row[column])
    mark = _decimal_mark([row[column] for _, row in rows for column in layout.numbers], separator)
    for line, row in rows:
        index: list[Any] = [slice(None)] * len(frame.given)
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
                if len(places := labels[axis].places(row[column])) != 1:
                    hint = (
                        suggestion(_text(row[column]), frame.states[axis])
                        if row[column] != ""
                        else "Label every row."
                    )
                    raise CellError(
                        f"{quote(row[column])} is not one state of {quote(frame.given[axis])}. "
                        f"{hint}"
                    )
                index[axis] = places[0]
            if not np.isnan(table[tuple(index)]).all():
                raise CellError("an earlier row has the same labels. Keep one.")
            cells = [_number(row[column], mark) for column in layout.numbers]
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


def _decimal_mark(cells: Sequence[Any], separator: str) -> str | None:
    """As shown by the numbers that can be read only one way."""
    clear = [cell for cell in cells if isinstance(cell, str) and not _EITHER_WAY.fullmatch(cell)]
    marks = {
        found[1]
        for cell in clear
        if (
            found := re.fullmatch(
                r"[^.,]*(?:(?:,\d{3})*(?=\.)|(?:\.\d{3})*(?=,))([.,])[^.,]*", cell
            )
        )
    }
    if not marks and separator == "," and not any("," in str(cell) for cell in cells):
        return "."
    return marks.pop() if len(marks) == 1 else None


def _number(cell: Any, mark: str | None) -> float:
    if not isinstance(cell, str):
        return read_number(cell)
    if mark is None and _EITHER_WAY.fullmatch(cell):
        raise CellError(
            f"in {quote(cell)} the mark could be for decimals or for thousands. Write it without a "
            "thousands separator, or with another number of decimals."
        )
    group = {".": ",", ",": "."}.get(mark or "", "," if cell.count(",") > 1 else ".")
    if re.fullmatch(
        rf"[+-]?[1-9]\d{{0,2}}(?:[{group}\s'\u2019]\d{{3}})+(?:[^\d{group}]\d*)?", cell
    ):
        cell = re.sub(rf"[{group}\s'\u2019]", "", cell)
    return read_number(cell.replace(",", ".") if cell.count(",") == 1 and "." not in cell else cell)
