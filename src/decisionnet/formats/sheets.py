"""The cells of CSV files and workbooks, in and out."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from decisionnet.errors import Fault, ModelError, listing, quote
from decisionnet.formats.extras import require_extra

Rows = list[tuple[int, list[Any]]]
"""Each row that is not empty, with its line. A cell is text, or from a workbook also a number."""

MOST_CELLS = 10_000_000
_MOST_UNPACKED_BYTES = 200_000_000
_LARGEST_SHEET = (1_048_576, 16_384)
_STARTS_A_FORMULA = re.compile(r"(?![+-]?[\d.]+\Z)[=+\-@\t\r]")


def csv_readings(text: str) -> Iterator[tuple[str, Rows]]:
    """The file as split by each usual separator. The labels will show which is meant."""
    for separator in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise ModelError(Fault(f"this is not CSV: {error}.", line=reader.line_num)) from None
        yield separator, [(line, row) for line, row in rows if any(row)]


def workbook_rows(data: bytes, sheet: str) -> Rows:
    """A formula gives the value that was last saved with it."""
    import zipfile

    openpyxl, rows, cells = require_extra("openpyxl", "sheets"), [], 0
    try:
        if (
            sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            > _MOST_UNPACKED_BYTES
        ):
            raise ModelError(
                f"unpacked, it is over the limit of {_MOST_UNPACKED_BYTES // 10**6} MB."
            )
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            named = [
                each
                for each in book.worksheets
                if sheet.casefold() in ("", each.title.strip().casefold())
            ]
            if len(named) != 1:
                which = (
                    f"it has no sheet {quote(sheet)}"
                    if sheet
                    else "say which sheet, as in book.xlsx#Costs"
                )
                raise ModelError(f"{which}. It has {listing(book.sheetnames)}.")
            named[0].reset_dimensions()
            for line, row in enumerate(named[0].iter_rows(values_only=True), 1):
                if (cells := cells + len(row) + 1) > MOST_CELLS:
                    raise ModelError(
                        f"the sheet has over {MOST_CELLS:,} cells, which is the limit."
                    )
                if any(cell not in (None, "") for cell in row):
                    rows.append((line, [_cell(cell) for cell in row]))
    except ModelError:
        raise
    except Exception as error:  # A damaged workbook can fail anywhere inside the library.
        raise ModelError(f"this cannot be opened as a workbook: {error}") from None
    return rows


def _cell(cell: Any) -> Any:
    return cell if type(cell) in (int, float) else "" if cell is None else str(cell).strip()


def write_csv(rows: Sequence[Sequence[Any]]) -> bytes:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    out = io.StringIO()
    csv.writer(out).writerows(
        [
            f"'{cell}" if isinstance(cell, str) and _STARTS_A_FORMULA.match(cell) else cell
            for cell in row
        ]
        for row in rows
    )
    return out.getvalue().encode("utf-8-sig")


def write_workbook(rows: Sequence[Sequence[Any]]) -> bytes:
    openpyxl, out = require_extra("openpyxl", "sheets"), io.BytesIO()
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
    book.save(out)
    return out.getvalue()
