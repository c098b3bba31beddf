"""Arithmetic on formulas, with which a table that is changed keeps its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from decisionnet.errors import ModelError
from decisionnet.model.parameters.computed import formulas_of, numbers_of
from decisionnet.model.parameters.formula import (
    CALL,
    FUNCTIONS,
    LONGEST_FORMULA,
    Term,
    parse,
    with_names_changed,
)
from decisionnet.model.parameters.formula_table import REST, STAGE
from decisionnet.tensor import Array

IN_NUMBERS = "To work on the base values alone, use net.in_numbers(), or --base-case."


class Symbolic:
    """A formula over parameters, which numpy can hold in an array of objects beside numbers."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        if len(text) > LONGEST_FORMULA:
            raise ModelError(
                f"the formulas would grow too long to keep the parameters. {IN_NUMBERS}"
            )
        self.text = text

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbolic) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __add__(self, other: Any) -> Any:
        return self if other == 0 else Symbolic(f"({self} + {_text(other)})")

    def __mul__(self, other: Any) -> Any:
        if other == 0:
            return 0.0
        return self if other == 1 else Symbolic(f"({self} * {_text(other)})")

    __radd__ = __add__
    __rmul__ = __mul__


def _text(cell: Any) -> str:
    return (
        str(cell)
        if isinstance(cell, Symbolic)
        else f"({float(cell)!r})"
        if cell < 0
        else repr(float(cell))
    )


def applied(formula: str, inputs: Mapping[str, Array]) -> Array:
    """Return the formula at these arrays, cell by cell.

    A cell is ``Symbolic`` if one of its inputs is, or if the formula has other names too.

    >>> cells = np.array([2.0, Symbolic("price")], dtype=object)
    >>> [str(cell) for cell in applied("x ^ 2", {"x": cells})]
    ['4.0', '(price ^ 2)']
    """
    term = parse(formula).term
    is_closed = inputs.keys() >= set(term.names)
    if is_closed and all(each.dtype != object for each in inputs.values()):
        return term(inputs)
    return _cell_by_cell(formula, inputs, term if is_closed else None)


def put_into(formula: str, inputs: Mapping[str, Array]) -> Array:
    """Return the formula with each cell of these arrays written into it, and nothing worked out."""
    return _cell_by_cell(formula, inputs, None)


def _cell_by_cell(formula: str, inputs: Mapping[str, Array], term: Term | None) -> Array:
    @cache
    def one_cell(*cells: Any) -> Any:
        values = dict(zip(inputs, cells, strict=True))
        if term and not any(isinstance(values[name], Symbolic) for name in term.names):
            return float(term(values))
        texts = {name: _text(cell) for name, cell in values.items()}
        return Symbolic(f"({with_names_changed(formula, texts.get)})")

    if not inputs:
        return np.asarray(one_cell(), dtype=object)
    return np.asarray(np.frompyfunc(one_cell, len(inputs), 1)(*inputs.values()), dtype=object)


def share_or(part: Any, whole: Any, otherwise: float) -> Any:
    """Return the one divided by the other, or ``otherwise`` where the whole is 0."""
    if isinstance(whole, Symbolic):
        return Symbolic(f"if({whole} > 0, {_text(part)} / {whole}, {otherwise!r})")
    return part * (1 / whole) if whole else otherwise


def uses_parameters(table: Any) -> bool:
    formulas = formulas_of(table)
    return bool(formulas and any(name in formulas.parameters for name in formulas.names))


def with_formulas_kept(table: Any) -> Any:
    """Return the table with a ``Symbolic`` in each cell that uses a parameter.

    The parents' states and the stage are put into the formulas, so the cells can go anywhere.
    """
    if not uses_parameters(table):
        return numbers_of(table)
    formulas = table.formulas
    _, cells, _, picks_state = formulas.formula_table
    kept = table.numbers.astype(object)
    for index in np.argwhere(cells >= 0).tolist():
        known: dict[str, Any] = {
            n: s[i] for (n, s), i in zip(formulas.parents.items(), index, strict=False)
        }
        if formulas.varies_by_stage:
            known[STAGE] = float(table.stage)
        term = formulas.term_at(int(cells[tuple(index)]), known)
        if picks_state:
            term = Term("==", (term, Term("text", (formulas.own[index[-1]],))))
        if term.names:
            kept[tuple(index)] = Symbolic(_written(term))
    for *row, place in np.argwhere(cells == REST).tolist():
        others = sum(np.delete(kept[tuple(row)], place), 0.0)
        kept[(*row, place)] = 1 + others * -1
    return kept


def as_cells(table: Array) -> Any:
    """Return such a table as a user would write it."""
    if table.dtype != object:
        return table
    written = np.frompyfunc(
        lambda cell: str(cell) if isinstance(cell, Symbolic) else float(cell), 1, 1
    )
    return np.asarray(written(table), dtype=object).tolist()


def _written(term: Term) -> str:
    if not term.names and term.arguments:
        value = term({}).item()
        term = Term("text" if isinstance(value, str) else "number", (value,))
    if term.kind == "number":
        return _text(term.parts[0])
    if term.kind == "name":
        return f"`{term.parts[0]}`"
    if term.kind == "text":
        return f"'{term.parts[0]}'" if '"' in term.parts[0] else f'"{term.parts[0]}"'
    if term.kind == "function":
        return f"`{term.parts[0].name}`"
    parts = [_written(part) for part in term.parts]
    if term.kind == CALL:
        return f"{parts[0]}({', '.join(parts[1:])})"
    if term.kind in FUNCTIONS:
        return f"{term.kind}({', '.join(parts)})"
    return f"(not {parts[0]})" if term.kind == "not" else f"({parts[0]} {term.kind} {parts[1]})"
