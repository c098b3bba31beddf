"""Tables whose cells are formulas. One evaluation serves the base case and any batch."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from decisionnet.errors import listing, quote, suggestion
from decisionnet.model.cells import LARGEST_NUMBER, ROW_SUM_TOLERANCE, CellError
from decisionnet.model.numeric import is_numeric
from decisionnet.model.parameters.collection import Parameters, Values, missing_row
from decisionnet.model.parameters.formula import (
    DISTRIBUTION,
    NONLINEAR,
    TIME_IN,
    Formula,
    Term,
    as_numbers,
    counted_by,
    equal,
    state_number,
)
from decisionnet.model.parameters.lookups import LookUp
from decisionnet.tensor import Array

STAGE = "t"
FIXED = -1
REST = -2
ROUNDING = 1e-12
_NOT_A_NUMBER = "expected a number, found {}, which is not a parameter or one of its parents."


class FormulaTable(NamedTuple):
    """``cells`` has the number of each entry's formula, or says that it is fixed or the rest."""

    constants: Array
    cells: Array
    formulas: tuple[Formula, ...]
    picks_state: bool = False
    """Whether the one formula gives a chance node's state, and not its probabilities."""


class Case(NamedTuple):
    """One formula of a table. ``absent`` says where a numeric parent of it does not exist."""

    term: Term
    places: Array
    known: Values
    absent: Any


class BadCell(CellError):
    """``row`` holds the parents' states, and ``used`` the names that its formulas need."""

    def __init__(self, message: str, row: Sequence[int], scenario: int, used: Collection[str]):
        super().__init__(message)
        self.row = row
        self.scenario = scenario
        self.used = used


class BoundFormulas:
    """A formula table with its names resolved, for one node.

    ``own`` has a discrete chance node's states, and is otherwise empty. ``numbers`` lists the
    numeric parents that the formulas use, and ``counters`` the names that ``time_in`` gave. Once
    those have been made parents, ``stated`` is the table as it was before. ``unknown`` is the
    complaint about a name that means nothing.
    """

    stated: BoundFormulas | None = None

    def __init__(
        self,
        formula_table: FormulaTable,
        parents: Mapping[str, Sequence[str]],
        own: Sequence[str],
        parameters: Parameters,
        *,
        staged: bool,
        gives_a_number: bool = False,
        unknown: str = _NOT_A_NUMBER,
    ) -> None:
        self._unknown = unknown
        self.formula_table = formula_table
        self.parents = parents
        self.own = own
        self.parameters = parameters
        self.gives_a_number = gives_a_number
        self._staged = staged
        self.counters: list[str] = []
        self._derived: dict[str, Term] = {}
        self._terms: list[Term] = []
        self._needs: list[list[str]] = []
        for number, formula in enumerate(formula_table.formulas):
            try:
                self._resolve(formula)
            except CellError as error:
                cell = np.argwhere(formula_table.cells == number)[:1].ravel().tolist()
                raise BadCell(str(error), cell[: len(parents)], 0, ()) from None
        self.names = {name for needs in self._needs for name in needs}
        self.varies_by_stage = staged and STAGE in self.names
        self.numbers = [
            n for n, states in parents.items() if is_numeric(states) and n in self.names
        ]

    def _resolve(self, formula: Formula) -> None:
        term = self._resolved(formula.term)
        needs = dict.fromkeys(term.names)
        for name in self.parameters.behind(term.names):
            if inner := self.parameters[name].formula:
                try:
                    if name not in self._derived:
                        self._derived[name] = self._resolved(inner.term)
                except CellError as error:
                    raise CellError(f"in the parameter {quote(name)}, {error}") from None
                needs.update(dict.fromkeys(self._derived[name].names))
        inputs = [name for name in needs if name not in self.parameters]
        self._terms.append(term)
        self._needs.append([*inputs, *self.parameters.behind(needs)])

    def _resolved(self, term: Term) -> Term:
        """Return the term with the names of states turned into text, and other names checked."""
        if term.kind == "name":
            return self._name(term)
        if term.kind == "function" and isinstance(table := term.parts[0], LookUp):
            # The formula may have been read for a network that had other tables.
            own = self.parameters.tables.get(table.name)
            if own is None or len(own.by) != len(table.by):
                raise CellError(f"there is no table {quote(table.name)} by {listing(table.by)}.")
            return Term("function", (own,))
        if term.kind == "==":
            for node, other in (term.parts, term.parts[::-1]):
                states = self.parents.get(node.parts[0]) if node.kind == "name" else None
                if states and not is_numeric(states) and not other.arguments:
                    return Term("==", (self._name(node), self._state(node.parts[0], other)))
        return Term(term.kind, tuple(map(self._resolved, term.parts))) if term.arguments else term

    def _state(self, parent: str, term: Term) -> Term:
        states = self.parents[parent]
        content = term.parts[0]
        if term.kind == "number" and content in map(state_number, states):
            return term
        if term.kind != "number" and content in states:
            return Term("text", (content,))
        if term.kind == "name" and self._meanings(content):
            return self._name(term)
        text = f"{content:g}" if term.kind == "number" else content
        raise CellError(
            f"{quote(text)} is not a state of {quote(parent)}. {suggestion(text, states)}"
        )

    def _meanings(self, name: str) -> int:
        return (name in self.parents) + (name in self.parameters) + (self._staged and name == STAGE)

    def _name(self, term: Term) -> Term:
        name = term.parts[0]
        if (meanings := self._meanings(name)) == 1:
            return term
        if meanings:
            raise CellError(
                f"{quote(name)} could mean more than one of a parent, a parameter and the stage. "
                "Rename one."
            )
        if self.formula_table.picks_state and name in self.own:
            return Term("text", (name,))
        if parent := counted_by(name):
            return self._counter(term, parent)
        if name in self.parameters.rows:
            hint = f"It is a whole row. Its parts are {listing(self.parameters.rows[name])}."
        elif name == STAGE:
            hint = "It is the stage, in a model with 'stages'."
        elif known := [
            *self.parameters,
            *self.parents,
            *(self.own if self.formula_table.picks_state else ()),
        ]:
            hint = suggestion(name, known)
        else:
            hint = "Write a number like 0.25, 1/4 or 25%, or add it to 'given' or 'parameters'."
        raise CellError(f"{self._unknown.format(quote(name))} {hint}")

    def _counter(self, term: Term, parent: str) -> Term:
        if not self._staged:
            raise CellError(f"{TIME_IN} is for a model over time. Add 'stages' to the model.")
        if parent not in self.parents or is_numeric(self.parents[parent]):
            raise CellError(
                f"{TIME_IN} needs a parent that has states, and {quote(parent)} is not one here. "
                f"{suggestion(parent, list(self.parents))}"
            )
        if term.parts[0] not in self.counters:
            self.counters.append(term.parts[0])
        return term

    def with_counters(
        self, counters: Mapping[str, Sequence[str]], longest: Mapping[str, Term]
    ) -> BoundFormulas:
        """Return the same table with these counters as its last parents.

        No formula sees one that is above its ``longest``, since such rows cannot occur.
        """

        def spread(table: Array) -> Array:
            rows = table.shape[: len(self.parents)]
            own = table.shape[len(rows) :]
            shape = (*rows, *map(len, counters.values()), *own)
            return np.broadcast_to(table.reshape(*rows, *[1] * len(counters), *own), shape)

        def held(term: Term) -> Term:
            if term.kind == "name" and term.parts[0] in self.counters:
                return Term("min", (term, longest[term.parts[0]]))
            return Term(term.kind, tuple(map(held, term.parts))) if term.arguments else term

        constants, cells, *rest = self.formula_table
        wider = BoundFormulas(
            FormulaTable(spread(constants), spread(cells), *rest),  # type: ignore[arg-type]
            {**self.parents, **counters},
            self.own,
            self.parameters,
            staged=True,
            gives_a_number=self.gives_a_number,
        )
        wider.stated = self
        wider._terms = [held(term) for term in wider._terms]
        wider._derived = {name: held(term) for name, term in wider._derived.items()}
        return wider

    @property
    def terms(self) -> Sequence[Term]:
        """Each formula, with its names resolved."""
        return self._terms

    @property
    def derived(self) -> Mapping[str, Term]:
        """The same for each parameter that they use, and that is a formula."""
        return self._derived

    @cached_property
    def _places(self) -> list[Array]:
        """The flat places of each formula's cells."""
        cells = self.formula_table.cells.ravel()
        order = np.argsort(cells, kind="stable")
        ends = np.searchsorted(cells[order], np.arange(len(self._terms) + 1))
        return [order[ends[k] : ends[k + 1]] for k in range(len(self._terms))]

    def stage_signatures(self, stages: Array) -> Array:
        """Return a row for each stage. Equal rows mean equal tables, whatever the parameters."""

        def only_of_stage(term: Term) -> Iterator[Array]:
            if term.names == (STAGE,):
                yield as_numbers(term({STAGE: stages.astype(float)}))
            else:
                for argument in term.arguments:
                    yield from only_of_stage(argument)

        terms = (*self._terms, *self._derived.values())
        return np.stack([column for term in terms for column in only_of_stage(term)], axis=1)

    @property
    def families(self) -> set[str]:
        """Those of the cells that are distributions."""
        return {term.parts[0].parts[0] for term in self._terms if term.kind == DISTRIBUTION}

    @property
    def is_random(self) -> bool:
        return bool(self.families)

    def degree_in(self, names: Collection[str]) -> int:
        """Return 0 if no cell uses these parameters, 1 if all are linear in them, and else 2."""
        if self.names.isdisjoint(names):
            return 0
        if self.formula_table.picks_state or self.gives_a_number:
            return NONLINEAR
        degrees = dict.fromkeys(names, 1)
        for name in self.parameters.behind(self._derived):
            if name in self._derived:
                degrees[name] = self._derived[name].degree(degrees)
        return max(term.degree(degrees) for term in self._terms)

    def term_at(self, formula: int, known: Mapping[str, str | float]) -> Term:
        """Return one formula with these states and this stage put in, also inside parameters."""

        def put_in(term: Term) -> Term:
            if term.kind != "name":
                return Term(term.kind, tuple(map(put_in, term.parts))) if term.arguments else term
            name = term.parts[0]
            if name in known:
                return Term("text" if isinstance(known[name], str) else "number", (known[name],))
            return put_in(self._derived[name]) if self.parameters[name].value is None else term

        return put_in(self._terms[formula])

    def stand_in(self) -> Array:
        """Return a valid table of the right shape, for where the true one cannot be had."""
        shape = self.formula_table.cells.shape
        if self.gives_a_number:
            return np.ones((*shape, 1))
        if not self.own:
            return np.zeros(shape)
        is_fixed = (self.formula_table.cells == FIXED).all(axis=-1, keepdims=True)
        return np.where(is_fixed, self.formula_table.constants, 1 / len(self.own))

    @property
    def base_inputs(self) -> dict[str, Any]:
        """The base value of each parameter that it needs, and that is not a formula."""
        needed = [self.parameters[name] for name in self.names if name in self.parameters]
        return {each.name: each.value for each in needed if not each.formula}

    def at_base_values(self, count: int, stage: Any = None) -> Array:
        """Return ``work_out`` at the parameters' base values, or stand-ins beside numeric nodes."""
        if self.gives_a_number or self.numbers:
            return np.repeat(self.stand_in()[..., None], count, axis=-1)
        return self.work_out(self.base_inputs, count, stage)

    def states_of(self, parent: str) -> Array:
        """Return what a formula reads for each state of a discrete parent."""
        states = self.parents[parent]
        is_counter = self.stated is not None and parent not in self.stated.parents
        return np.arange(1.0, len(states) + 1) if is_counter else np.array(states)

    def cases(self, values: Values, stage: Any = None) -> Iterator[Case]:
        """Yield each formula with its cells, and the values of its names there.

        A numeric parent's value has an axis for each parent, and a last one for the scenarios.
        """
        shape = self.formula_table.cells.shape
        rows = shape[: len(self.parents)]
        shared = dict(values)
        if self._staged:
            shared[STAGE] = np.asarray(stage, dtype=float)
        for term, needs, places in zip(self._terms, self._needs, self._places, strict=True):
            if not len(places):
                continue
            index = np.unravel_index(places, shape) if shape else ()
            of_parents = {}
            for (name, states), column in zip(self.parents.items(), index, strict=False):
                if name not in needs:
                    continue
                if not is_numeric(states):
                    of_parents[name] = self.states_of(name)[column, None]
                elif values[name][..., 0].size == 1:
                    of_parents[name] = values[name].reshape(1, -1)
                else:
                    spread = np.broadcast_to(values[name], (*rows, values[name].shape[-1]))
                    of_parents[name] = spread[index[: len(rows)]]
            known = shared | of_parents if of_parents else shared
            for name in needs:
                if name not in known:
                    known[name] = self._derived[name](known)
            absent: list[Any] = [np.isnan(known[name]) for name in self.numbers if name in needs]
            yield Case(term, places, known, reduce(np.logical_or, absent, np.False_))

    def work_out(self, values: Values, count: int, stage: Any = None) -> Array:
        """Return the table, with a last axis for ``count`` scenarios.

        A bad row raises ``BadCell``. One that needs a number which does not exist gets a stand-in.
        """
        constants = self.formula_table.constants
        shape = self.formula_table.cells.shape
        table = np.empty((constants.size, count))
        table[:] = constants.reshape(-1, 1)
        has_absent_numbers = False
        for term, places, known, absent in self.cases(values, stage):
            if self.formula_table.picks_state:
                states = np.array(self.own)[places % len(self.own), None]
                result = self.is_state(term(known), states)
            else:
                result = as_numbers(term(known))
            table[places] = result
            has_absent_numbers = has_absent_numbers or bool(absent.any())
        table = table.reshape(*shape, count)
        if has_absent_numbers and self.own:
            is_lacking = self.lacking(values, count, stage)[..., None, :]
            is_rest = (self.formula_table.cells == REST)[..., None]
            table = np.where(is_lacking, np.where(is_rest, 0.0, 1 / len(self.own)), table)
        elif has_absent_numbers:
            table = np.where(self.lacking(values, count, stage), 0.0, table)
        self._require_usable(~(np.abs(table) <= LARGEST_NUMBER), values, stage)
        return self._as_probabilities(table) if self.own else table

    def lacking(self, values: Values, count: int, stage: Any = None) -> Array:
        """Return, by row and scenario, whether a formula needs a number that does not exist."""
        shape = self.formula_table.cells.shape
        flags = np.zeros((math.prod(shape), count), dtype=bool)
        for term, places, known, absent in self.cases(values, stage):
            if absent.any():
                flags[places] = absent & _is_undefined(term, known)
        flags = flags.reshape(*shape, count)
        return np.asarray(flags.any(axis=-2)) if self.own else flags

    def _require_usable(self, is_unusable: Array, values: Values, stage: Any) -> None:
        """Refuse the first flagged entry of a table that has been worked out."""
        if not is_unusable.any():
            return
        # The earliest scenario comes first, since stages are scenarios too.
        scenario, *cell = np.argwhere(np.moveaxis(is_unusable, -1, 0))[0].tolist()
        number = self.formula_table.cells[tuple(cell)]
        known = self._known_at(cell, scenario, values, stage)
        used = [self._derived[name] for name in self._needs[number] if name in self._derived]
        complaint = None if self.numbers else missing_row([*used, self._terms[number]], known)
        text = self.formula_table.formulas[number].text
        raise self.bad(complaint or f"{quote(text)} gives no usable number.", [*cell, scenario])

    def _known_at(self, cell: Sequence[int], scenario: int, values: Values, stage: Any) -> Values:
        """Return what one cell's formula knows in one scenario, unless it has numeric parents."""
        known = {**values, STAGE: stage} if self._staged else dict(values)
        known = {n: np.ravel(each)[scenario % np.size(each)] for n, each in known.items()}
        for (name, states), place in zip(self.parents.items(), cell, strict=False):
            known.setdefault(name, states[place])
        for name in self._needs[self.formula_table.cells[tuple(cell)]]:
            if name not in known:
                known[name] = self._derived[name](known)
        return known

    def is_state(self, result: Array, states: Array) -> Array:
        """Return 1 where a formula that picks a state gives that one of ``states``, or else 0."""
        same = equal(result, states)
        if result.dtype.kind == "U" and not np.isin(result, self.own).all():
            return np.where(
                np.isin(result, self.own), same, as_numbers(result) == as_numbers(states)
            )
        return same

    def _as_probabilities(self, table: Array) -> Array:
        cells = self.formula_table.cells
        sums = table.sum(axis=-2)
        rest = cells == REST
        has_rest = rest.any(axis=-1)
        table[rest] = 1 - sums[has_rest]
        sums[has_rest] = 1
        if (lowest := table.min()) < -ROUNDING:
            scenario, *cell = np.argwhere(np.moveaxis(table < -ROUNDING, -1, 0))[0].tolist()
            crossing = self._crossing(cell)
            cell.append(scenario)
            row = table[(*cell[:-2], slice(None), cell[-1])]
            message = f"the probability of {quote(self.own[cell[-2]])} comes to {row[cell[-2]]:.6g}"
            if row.max() > 1:
                message += f", and that of {quote(self.own[int(row.argmax())])} to {row.max():.6g}"
            raise self.bad(f"{message}.{crossing}", cell)
        if lowest < 0:
            np.maximum(table, 0, out=table)
        # A row with no formula may be all zero, if it cannot occur.
        sums[(cells == FIXED).all(axis=-1) & ~self.formula_table.constants.any(axis=-1)] = 1
        if (worst := np.abs(sums - 1).max()) > ROW_SUM_TOLERANCE * (1 + 1e-9):
            cell = np.argwhere(np.abs(sums - 1) > ROW_SUM_TOLERANCE)[0].tolist()
            message = (
                f"the probabilities sum to {sums[tuple(cell)]:.6g}, not 1. Correct an entry, or "
                "write one of them as 'rest'."
            )
            if self.formula_table.picks_state:
                message = f"its formula must give just one of its states, {listing(self.own)}."
            raise self.bad(message, cell)
        return table / sums[..., None, :] if worst > 1e-15 else table

    def _crossing(self, cell: Sequence[int]) -> str:
        """Return a further sentence, if a negative share is the gap between two curves."""
        number = self.formula_table.cells[tuple(cell)]
        if number < 0 or not self.varies_by_stage or self._terms[number].kind != "-":
            return ""
        curves = [term.parts[0] for term in self._terms[number].parts if term.kind == "name"]
        if len(curves) < 2:
            return ""
        return (
            f" The curves cross: {quote(curves[0])} falls below {quote(curves[1])}. Check their "
            "fits, or cap the second with min."
        )

    def bad(self, message: str, cell: list[int]) -> BadCell:
        row = cell[: len(self.parents)]
        formulas = [k for k in np.unique(self.formula_table.cells[tuple(row)]) if k >= 0]
        return BadCell(message, row, cell[-1], {n: None for k in formulas for n in self._needs[k]})

    def circumstances(self, error: BadCell, values: Values, stage: Any = None) -> str:
        """Such as "with p = 1.2, at stage 3, ", to go before the error's message."""

        def there(value: Any) -> float:
            if np.ndim(value) > 1:
                row = [place % size for place, size in zip(error.row, value.shape, strict=False)]
                value = value[tuple(row)]
            if np.size(value) == 1:
                return float(np.ravel(value)[0])
            return float(value[error.scenario])

        shown = [f"{name} = {there(values[name]):.6g}" for name in error.used if name in values]
        staged = self._staged and STAGE in error.used
        return (f"with {', '.join(shown[:12])}, " if shown else "") + (
            f"at stage {there(stage):.0f}, " if staged else ""
        )


def _is_undefined(term: Term, known: Values) -> Array:
    parts = term.parts[2:] if term.kind == DISTRIBUTION else [term]
    results = [part(known) for part in parts]
    flags = [each == "" if each.dtype.kind == "U" else np.isnan(each) for each in results]
    return np.asarray(reduce(np.logical_or, flags))
