"""A staged model's tables, with an expression in each cell that has a formula."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import check
from decisionnet.model.cells import ROW_SUM_TOLERANCE
from decisionnet.model.cohort.expressions import (
    BY_STAGE,
    BY_TIME_IN_STATE,
    CONSTANT,
    Expression,
    Graph,
)
from decisionnet.model.nodes import Chance, Value
from decisionnet.model.parameters.computed import formulas_of, numbers_of
from decisionnet.model.parameters.formula import counted_by
from decisionnet.model.parameters.formula_table import FIXED, REST, STAGE, BoundFormulas
from decisionnet.model.parameters.staging import as_written
from decisionnet.model.stages import read_reference

_MOST_CELLS = 2_000_000


class NotACohort(Exception):
    """The model cannot be followed as a cohort, or its tables suit contraction better."""


class Check(NamedTuple):
    """An expression that must not be negative, and the table that is wrong if it is."""

    expression: Expression
    node: str
    formulas: BoundFormulas


class Row(NamedTuple):
    """The states that can follow, each with its probability."""

    outcomes: list[tuple[int, Expression]]
    checks: list[Check]


class CohortTables:
    """Turns tables into expressions, and notes what those need.

    Attributes
    ----------
    stage, time_before, time_now
        The leaves for ``t``, and for the time in state one stage back and in this one.
    inputs
        The parameters that the expressions read.
    counted, timed_states
        The node whose time in state they read, and the states in which they do.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.stage = graph.leaf(STAGE, BY_STAGE)
        self.time_before = graph.leaf("time before", BY_TIME_IN_STATE)
        self.time_now = graph.leaf("time now", BY_TIME_IN_STATE)
        self.inputs: dict[str, None] = {}
        self.counted: str | None = None
        self.timed_states: set[int] = set()
        self._sources: dict[int, BoundFormulas] = {}
        self._rows: dict[tuple[int, tuple[int, ...]], Row] = {}

    def of_node(self, node: Chance | Value) -> Chance | Value:
        by_stage = as_written(node.by_stage) or {}
        return replace(
            node,
            table=self._of_table(node.table),
            first=None if node.first is None else self._of_table(node.first),
            by_stage={key: self._of_table(table) for key, table in by_stage.items()} or None,
        )

    def _of_table(self, table: Any) -> Any:
        formulas = formulas_of(table)
        if formulas is None or formulas.names <= formulas.parents.keys():
            return numbers_of(table)
        constants, cells, _, picks_state = formulas.formula_table
        if cells.size > _MOST_CELLS:
            raise NotACohort
        result = constants.astype(object)
        used = [place for place, name in enumerate(formulas.parents) if name in formulas.names]
        parents = list(formulas.parents.items())
        known: dict[tuple[int, ...], dict[Any, Expression]] = {}
        for index in np.argwhere(cells >= 0).tolist():
            if (row := tuple([index[place] for place in used])) not in known:
                check()
                states = {parents[place][0]: parents[place][1][index[place]] for place in used}
                known[row] = {name: self.graph.of(state) for name, state in states.items()}
            cell = self._of_formula(formulas, int(cells[tuple(index)]), known[row])
            if picks_state:
                cell = self.graph.apply("==", cell, self.graph.of(formulas.own[index[-1]]))
            result[tuple(index)] = self.graph.as_number(cell)
            if cell.varies & BY_TIME_IN_STATE:
                self._note_timed_states(formulas, index)
        self._sources[id(result)] = formulas
        return result

    def _of_formula(
        self, formulas: BoundFormulas, number: int, known: dict[Any, Expression]
    ) -> Expression:
        def meaning(name: str) -> Expression:
            if name not in known:
                known[name] = self._of_name(name, formulas, meaning)
            return known[name]

        if number not in known:
            known[number] = self.graph.from_term(formulas.terms[number], meaning)
        return known[number]

    def _of_name(self, name: str, formulas: BoundFormulas, meaning: Any) -> Expression:
        if name in formulas.counters:
            node, lag, _ = read_reference(str(counted_by(name)))
            if lag > 1 or self.counted not in (None, node):
                raise NotACohort
            self.counted = node
            return self.time_before if lag else self.time_now
        if name not in formulas.parameters:
            return self.stage
        if formulas.parameters[name].value is None:
            return self.graph.from_term(formulas.derived[name], meaning)
        self.inputs[name] = None
        return self.graph.parameter(name)

    def _note_timed_states(self, formulas: BoundFormulas, index: list[int]) -> None:
        row: Mapping[Any, int] = dict(zip(formulas.parents, index, strict=False))
        self.timed_states |= {row[counted_by(counter)] for counter in formulas.counters}

    def row(self, node: Chance, index: tuple[int, ...]) -> Row:
        """Return one row of a chance node's table."""
        key = (id(node.table), index)
        if key not in self._rows:
            self._rows[key] = self._row(node, index)
        return self._rows[key]

    def _row(self, node: Chance, index: tuple[int, ...]) -> Row:
        graph = self.graph
        entries = np.asarray(node.table[index]).tolist()
        cells = {state: graph.of(cell) for state, cell in enumerate(entries) if cell != 0}
        formulas = self._sources.get(id(node.table))
        if formulas is None or (formulas.formula_table.cells[index] == FIXED).all():
            return Row(list(cells.items()), [])
        kinds = formulas.formula_table.cells[index]
        if REST in kinds:
            left = graph.one
            # The simplest go first, since the others often have what is then left as a factor.
            for cell in sorted(cells.values(), key=lambda each: (each.varies, each.kind == "*")):
                left = graph.difference(left, cell)
            cells[kinds.tolist().index(REST)] = left
            checked = list(cells.values())
        else:
            total = graph.sum(cells.values())
            error = graph.apply("abs", graph.apply("-", total, graph.one))
            checked = [*cells.values(), graph.apply("-", graph.of(ROW_SUM_TOLERANCE), error)]
            cells = {state: graph.apply("/", cell, total) for state, cell in cells.items()}
        return Row(
            [(state, cell) for state, cell in cells.items() if cell is not graph.zero],
            [
                Check(each, node.name, formulas)
                for each in checked
                if each.kind != CONSTANT or not each.content >= 0
            ],
        )
