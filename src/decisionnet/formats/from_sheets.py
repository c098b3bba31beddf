"""The keys of a model file that name a spreadsheet, replaced by what it holds.

The readers are imported where they are used, since most models name no spreadsheet.
"""

from __future__ import annotations

import math
import posixpath
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Protocol

from decisionnet.errors import Fault, ModelError, quote
from decisionnet.model.cells import CellError
from decisionnet.model.checks import read_names
from decisionnet.model.nodes import Chance, Value
from decisionnet.model.parameters.collection import SameFile, parameter_fault
from decisionnet.model.stages import read_reference, read_stages
from decisionnet.model.tables import MOST_PARENTS, Frame

TABLE_FROM = "table_from"
STAGE_COLUMN = "stage_column"
_DRAWS = "draws_from"
_COVARIANCE = "covariance_from"


class Sheets(Protocol):
    def opened(self, named: str) -> AbstractContextManager[list[Any]]:
        """Return the readings of a spreadsheet that the model names."""


def with_sheet_tables(
    node: Chance | Value, entry: Mapping[str, Any], states: Mapping[str, list[str]], sheets: Sheets
) -> Chance | Value:
    """Return the node with the tables that it takes from spreadsheets."""

    def read(named: Any, earliest: float, column: str | None = None) -> Any:
        from decisionnet.formats.sheet_lists import Columns
        from decisionnet.formats.sheet_tables import table_from

        if not isinstance(named, str) or not named:
            raise ModelError(
                f"{quote(TABLE_FROM)} names a file, as in costs.csv or book.xlsx#Costs."
            )
        frame = _frame_of(node, states, earliest)
        with sheets.opened(named) as readings:
            if column is None:
                return table_from(readings, frame)
            stages = list(dict.fromkeys(Columns(readings, [column]).labels(column)))
            frame = Frame(node.name, [column, *frame.given], [stages, *frame.states])
            return dict(zip(stages, table_from(readings, frame), strict=True))

    if isinstance(node.by_stage, dict):
        by_stage = {
            key: read(table[TABLE_FROM], _first_stage(key))
            if _names_a_sheet(table, states)
            else table
            for key, table in node.by_stage.items()
        }
        node = replace(node, by_stage=by_stage)
    if STAGE_COLUMN in entry:
        if TABLE_FROM not in entry or node.by_stage:
            message = f"{quote(STAGE_COLUMN)} goes with {quote(TABLE_FROM)}, and not 'by_stage'."
            raise ModelError(Fault(message, path=(STAGE_COLUMN,)))
        return replace(node, by_stage=read(entry[TABLE_FROM], math.inf, str(entry[STAGE_COLUMN])))
    if TABLE_FROM not in entry:
        return node
    if node.table is not None:
        raise ModelError(f"{quote(TABLE_FROM)} names a file, and stands in place of 'table'.")
    return replace(node, table=read(entry[TABLE_FROM], math.inf))


def _names_a_sheet(table: Any, states: Mapping[str, list[str]]) -> bool:
    is_a_state = any(TABLE_FROM in each for each in states.values())
    return isinstance(table, dict) and [*table] == [TABLE_FROM] and not is_a_state


def _first_stage(key: str) -> int:
    try:
        return min(span.start for span in read_stages(key).spans)
    except CellError as error:
        raise ModelError(Fault(str(error), path=("by_stage", key))) from None


def _frame_of(node: Chance | Value, states: Mapping[str, list[str]], earliest: float) -> Frame:
    """Return the axes of a table, whose parents are those that exist in its earliest stage."""
    given = read_names(node.given, "given", node.name, []) or ()
    axes = [parent for parent in given if read_reference(parent).lag <= earliest]
    axes += [node.name] if isinstance(node, Chance) else []
    listed = [states.get(name) or states.get(read_reference(name).name) or [] for name in axes]
    if isinstance(node, Chance) and node.only_if:
        listed[-1] = listed[-1][:-1]
    if not all(listed) or len(axes) > MOST_PARENTS:
        raise ModelError("its table cannot be looked up until its states and parents are right.")
    return Frame(node.name, axes, listed)


def with_cases(written: Any, node: str | None, sheets: Sheets) -> dict[str, Any]:
    """Return the columns that ``learn_from`` names, and its prior if that is given with it."""
    from decisionnet.formats.sheet_lists import cases_from

    entry = written if isinstance(written, dict) else {"file": written}
    try:
        if not isinstance(entry.get("file"), str) or entry.keys() - {"file", "prior"}:
            raise ModelError("'learn_from' names a file, as in cases.csv or book.xlsx#Cases.")
        prior = {"prior": entry["prior"]} if "prior" in entry else {}
        with sheets.opened(entry["file"]) as readings:
            return {"learn_from": cases_from(readings), **prior}
    except ModelError as error:
        raise ModelError(
            *[replace(f, node=node, path=("learn_from",)) for f in error.faults]
        ) from None


def parameter_from(name: str, entry: Any, sheets: Sheets) -> Any:
    """Return a parameter's entry, with its draws or its covariance read."""
    if not isinstance(entry, dict) or entry.keys().isdisjoint((_DRAWS, _COVARIANCE)):
        return entry
    from decisionnet.formats.sheet_lists import Columns, matrix_from

    entry = dict(entry)
    try:
        if _COVARIANCE in entry and isinstance(entry.get("mean"), dict) and entry["mean"]:
            with sheets.opened(str(entry.pop(_COVARIANCE))) as readings:
                entry["covariance"] = matrix_from(readings, list(entry["mean"]))
        elif _COVARIANCE in entry:
            entry["covariance"] = entry.pop(_COVARIANCE)
        if _DRAWS in entry:
            named = str(entry.pop(_DRAWS))
            heading = str(entry.pop("column", name))
            entry.setdefault("joint", SameFile(posixpath.normpath(named).casefold()))
            with sheets.opened(named) as readings:
                entry["draws"] = Columns(readings, [heading]).numbers(heading)
    except ModelError as error:
        raise ModelError(
            *[f if f.file else parameter_fault(name, f.message) for f in error.faults]
        ) from None
    return entry


def look_up_table_from(name: str, entry: Any, sheets: Sheets) -> Any:
    """Return a look-up table, if its rows are in a spreadsheet, and otherwise its entry."""
    if not isinstance(entry, dict) or "from" not in entry:
        return entry
    from decisionnet.formats.sheet_lists import lookup_from

    try:
        with sheets.opened(str(entry["from"])) as readings:
            return lookup_from(readings, name, entry)
    except CellError as error:
        faults: Any = [Fault(str(error))]
    except ModelError as error:
        faults = error.faults
    raise ModelError(
        *[
            f if f.file else Fault(f"table {quote(name)}: {f.message}", path=("tables", name))
            for f in faults
        ]
    )
