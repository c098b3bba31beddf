"""The cells of one sheet of a workbook, as its author sees them."""

from __future__ import annotations

import datetime
import io
import warnings
import zipfile
from typing import Any

from defusedxml import ElementTree

from decisionnet.errors import ModelError, listing, quote
from decisionnet.formats.extras import require_extra
from decisionnet.formats.sheets import MOST_CELLS, Rows, Uncalculated

_MOST_UNPACKED_BYTES = 200_000_000


def workbook_rows(data: bytes, sheet_name: str) -> Rows:
    """Return the rows of the named sheet, or with no name those of the only visible one.

    A formula gives the value that was last saved with it. A cell that is merged over several rows
    stands in each of them.
    """
    openpyxl = require_extra("openpyxl", "sheets")
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(part.file_size for part in archive.infolist()) > _MOST_UNPACKED_BYTES:
            limit = _MOST_UNPACKED_BYTES // 10**6
            raise ModelError(f"unpacked, it is over the limit of {limit} MB.")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheet = _chosen_sheet(book, sheet_name)
            grid = _values(sheet)
        _apply_formulas_and_merges(grid, sheet, archive)
    except ModelError:
        raise
    except Exception as error:  # A damaged workbook can fail anywhere inside the library.
        raise ModelError(f"this cannot be opened as a workbook: {error}") from None
    return [(line, row) for line, row in enumerate(grid, 1) if any(cell != "" for cell in row)]


def _chosen_sheet(book: Any, name: str) -> Any:
    if name:
        sheets = [s for s in book.worksheets if s.title.strip().casefold() == name.casefold()]
        problem = f"it has no sheet {quote(name)}"
    else:
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        problem = "say which sheet, as in book.xlsx#Costs"
    if len(sheets) != 1:
        raise ModelError(f"{problem}. It has {listing(book.sheetnames)}.")
    return sheets[0]


def _values(sheet: Any) -> list[list[Any]]:
    sheet.reset_dimensions()
    grid = []
    cells = 0
    for row in sheet.iter_rows(values_only=True):
        cells += len(row) + 1
        _require_room(cells)
        grid.append([_number_or_text(value) for value in row])
    return grid


def _require_room(cells: int) -> None:
    if cells > MOST_CELLS:
        raise ModelError(f"the sheet has over {MOST_CELLS:,} cells, which is the limit.")


def _number_or_text(value: Any) -> Any:
    if type(value) in (int, float):
        return value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else str(value).strip()


def _apply_formulas_and_merges(grid: list[list[Any]], sheet: Any, archive: zipfile.ZipFile) -> None:
    """Add to the grid what openpyxl leaves out when it reads a row at a time."""
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    # A library that cannot calculate leaves the value out, or writes 0 and asks for a calculation.
    missing = ("", "0") if _awaits_calculation(archive) else ("",)
    copied = 0
    for _, element in ElementTree.iterparse(archive.open(sheet._worksheet_path)):
        tag = element.tag.rpartition("}")[2]
        if tag == "c" and element.find("{*}f") is not None:
            is_text = element.get("t") == "str"
            if not is_text and element.findtext("{*}v", "") in missing:
                line, column = coordinate_to_tuple(element.attrib["r"])
                _put(grid[line - 1], column, Uncalculated(f"={element.findtext('{*}f')}"))
        elif tag == "mergeCell":
            column, first, _, last = range_boundaries(element.attrib["ref"])
            rows = grid[first - 1 : last]
            copied += len(rows) * column
            _require_room(copied)
            if rows and column <= len(rows[0]):
                for row in rows[1:]:
                    _put(row, column, rows[0][column - 1])
        elif tag == "row":
            element.clear()


def _awaits_calculation(archive: zipfile.ZipFile) -> bool:
    if "xl/workbook.xml" not in archive.namelist():
        return False
    settings = ElementTree.fromstring(archive.read("xl/workbook.xml")).find("{*}calcPr")
    return settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")


def _put(row: list[Any], column: int, content: Any) -> None:
    row.extend([""] * (column - len(row)))
    row[column - 1] = content
