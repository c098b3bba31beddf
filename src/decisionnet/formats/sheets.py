"""Rows of cells: read from CSV, and written as CSV or as a workbook."""

from __future__ import annotations

import csv
import errno
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from decisionnet.errors import Fault, ModelError, quote
from decisionnet.formats.extras import require_extra
from decisionnet.model.cells import CellError

Rows = list[tuple[int, list[Any]]]
"""Each row that is not empty, with its line. A cell is text, or from a workbook also a number."""

MOST_CELLS = 10_000_000
_LARGEST_SHEET = (1_048_576, 16_384)
_STARTS_A_FORMULA = re.compile(r"(?![+-]?[\d.]+\Z)[=+\-@\t\r]")


class Uncalculated(str):
    """The text of a workbook's formula that has no saved value."""


def require_calculated(cell: Any) -> None:
    if isinstance(cell, Uncalculated):
        raise CellError(
            f"the formula {quote(cell)} has never been calculated. Open the workbook in a "
            "spreadsheet program, and save it."
        )


def csv_readings(text: str) -> Iterator[tuple[str, Rows]]:
    """Yield the file as split by each usual separator. The labels will show which is meant."""
    for separator in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise ModelError(Fault(f"this is not CSV: {error}.", line=reader.line_num)) from None
        yield separator, [(line, row) for line, row in rows if any(row)]


def write_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    out = io.BytesIO()
    text = io.TextIOWrapper(out, encoding="utf-8-sig", newline="")
    csv.writer(text).writerows(
        [
            f"'{cell}" if isinstance(cell, str) and _STARTS_A_FORMULA.match(cell) else cell
            for cell in row
        ]
        for row in rows
    )
    text.flush()
    return out.getvalue()


def write_workbook(rows: Sequence[Sequence[Any]]) -> bytes:
    openpyxl = require_extra("openpyxl", "sheets")
    out = io.BytesIO()
    if len(rows) > _LARGEST_SHEET[0] or len(rows[0]) > _LARGEST_SHEET[1]:
        raise ModelError("this is too large for one sheet. Save it as CSV.")
    book = openpyxl.Workbook()
    for line, row in enumerate(rows, 1):
        for column, content in enumerate(row, 1):
            if isinstance(content, str) and re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", content):
                raise ModelError(
                    f"a workbook cannot hold the control character in {quote(content)}."
                )
            cell = book.active.cell(line, column, content)
            if isinstance(content, str):
                cell.data_type = "s"
    book.active.freeze_panes = "A2"
    try:
        # openpyxl writes each sheet to a temporary file first.
        tempfile.gettempdir()
    except FileNotFoundError:
        raise OSError(errno.ENOSPC, "No temporary folder has room") from None
    book.save(out)
    return out.getvalue()
