"""Checks each node, on its own and against its parents, and gives it a standard form."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from decisionnet.budget import checked
from decisionnet.errors import Fault, Path, listing, quote, suggestion
from decisionnet.model.cells import CellError, as_text, describe, is_list, read_number
from decisionnet.model.conditions import (
    MISSING,
    check_condition,
    embedded,
    implied_situations,
    nodes_named,
    places_of,
    read_condition,
    rows_that_exist,
    where_it_holds,
)
from decisionnet.model.forbidden import Situations, conditions_of, read_forbidden, stated_options
from decisionnet.model.frozen import FrozenDict, frozen, read_only
from decisionnet.model.nodes import NAME_IS_TAKEN, Chance, Decision, Node, Value
from decisionnet.model.numeric import ANY_NUMBER, holds_a_number, is_numeric
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.computed import Computed, formulas_of
from decisionnet.model.parameters.distributions import parse_distribution
from decisionnet.model.parameters.formula import Formula, parse, read_constant
from decisionnet.model.parameters.formula_table import FIXED, BadCell, BoundFormulas, FormulaTable
from decisionnet.model.sparse_input import holds_sparse_matrices
from decisionnet.model.tables import (
    MOST_ENTRIES,
    MOST_PARENTS,
    Frame,
    read_probabilities,
    read_values,
)
from decisionnet.tensor import Array

NO_TABLE = "it has no table. Give it one."
_MOST_SUGGESTIONS = 50
_TIMING = ("first", "by_stage", "at", "otherwise", "counting", "on", "per")


class _Checked(tuple[str, ...]):
    """Names that need not be checked again when their node goes into another network."""

    __slots__ = ()


def read_names(
    written: Any, key: str, node: str | None, faults: list[Fault]
) -> tuple[str, ...] | None:
    """Return a list of distinct names. One name may stand alone under ``given``."""

    def complain(message: str) -> None:
        faults.append(Fault(message, node, (key,)))

    if type(written) is _Checked and (written or key == "given"):
        return written
    if key == "given" and (written is None or isinstance(written, str)):
        return (written,) if written else ()
    if not is_list(written):
        complain(f"{quote(key)} must be a list in brackets, as in [a, b], not {describe(written)}.")
        return None
    names = tuple([as_text(item) or "" for item in written])
    if not all(names):
        complain(f"{quote(key)} must hold names, found {describe(written[names.index('')])}.")
    elif len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        complain(f"{quote(key)} lists {listing(repeated)} more than once.")
    elif not names and key in ("states", "options"):
        complain(f"{quote(key)} is empty. List at least one.")
    else:
        return _Checked(names)
    return None


class NodeChecker:
    """Collects every fault in a list of nodes. ``nodes`` holds them in standard form.

    A node whose own names or parents are faulty is not checked further, and neither are the
    tables that depend on its states, so that one mistake gives one message.
    """

    staged = False

    def __init__(
        self, written: Iterable[Node], parameters: Parameters, faults: list[Fault]
    ) -> None:
        self.faults = faults
        self.parameters = parameters
        self._added: dict[str, int] = {}
        """How many of a node's first parents come from its condition, and not from its table."""
        self.nodes: dict[str, Node] = {}
        self.states: dict[str, Sequence[str]] = {}
        self.allowed: dict[str, Array] = {}
        self._unsound: set[str] = set()
        self._entries = 0
        for node in checked(written):
            self._read_names(node)
        for name, node in checked(self.nodes.items()):
            self.nodes[name] = self._check_timing(node)
            self._check_parents(self.nodes[name])

    def read_tables(self) -> None:
        tabled = [node for node in self.nodes.values() if not isinstance(node, Decision)]
        if any(each is not None for n in tabled for each in (n.table, n.first, n.by_stage)):
            self.faults.extend(
                missing_table(n) for n in tabled if n.table is None and n.name not in self._unsound
            )
        for name, node in checked(self.nodes.items()):
            if name in self._unsound:
                continue
            if isinstance(node, Decision):
                self.nodes[name] = self._with_forbidden(node)
            elif node.table is not None:
                self.nodes[name] = self._with_table(node)

    def _read_names(self, node: Node) -> None:
        if not isinstance(node, Chance | Decision | Value):
            self.faults.append(
                Fault(f"expected a Chance, Decision or Value, not {describe(node)}.")
            )
            return
        if not (name := as_text(node.name)):
            self.faults.append(Fault(f"a node's name must be text, not {describe(node.name)}."))
            return
        if name in self.nodes:
            self.faults.append(Fault(NAME_IS_TAKEN, name))
            return
        given = read_names(node.given, "given", name, self.faults)
        fields: dict[str, Any] = {"name": name, "given": given or ()}
        if given is None:
            self._unsound.add(name)
        if node.title is not None or node.position is not None:
            fields |= self._read_look(node, name)
        if isinstance(node, Value) and node.criterion is not None:
            fields["criterion"] = str(node.criterion)
        for key in ("seen", "helper"):
            if getattr(node, key, None) is not None:
                fields[key] = self._read_flag(getattr(node, key), key, name)
        if not isinstance(node, Value):
            self._read_states(node, fields)
        if node.only_if is not None or _law_of(node) is not None:
            self._read_condition_and_formula(node, fields)
        self.nodes[name] = replace(node, **fields)

    def _read_states(self, node: Chance | Decision, fields: dict[str, Any]) -> None:
        name = fields["name"]
        key = "states" if isinstance(node, Chance) else "options"
        numeric_key = "distribution" if isinstance(node, Chance) else "range"
        is_listed = node.states is not None and not is_numeric(node.states)
        is_listed = is_listed and (not is_list(node.states) or len(node.states) > 0)
        is_stated = getattr(node, numeric_key) is not None
        if is_listed and is_stated:
            message = f"give it {quote(key)} or a {quote(numeric_key)}, not both."
            self.faults.append(Fault(message, name, (numeric_key,)))
            fields[key] = ()
        elif is_stated or is_numeric(node.states) or (not is_listed and _law_of(node) is not None):
            fields[key] = ANY_NUMBER
            if isinstance(node, Decision):
                fields["range"] = self._read_range(node, name)
        else:
            fields[key] = read_names(node.states, key, name, self.faults) or ()
        if fields[key]:
            self.states[name] = fields[key]
        else:
            self._unsound.add(name)

    def _read_range(self, node: Decision, name: str) -> tuple[float, ...] | None:
        try:
            ends: Any = node.range if is_list(node.range) else ()
            numbers = tuple(read_constant(end, self.parameters.constant) for end in ends)
            if len(numbers) != 2 or numbers[0] >= numbers[1]:
                raise CellError("it is the lowest and the highest number, as in [0, 250].")
            if node.forbidden or node.otherwise is not None:
                raise CellError("a decision with a range has no options to forbid or to name.")
        except CellError as error:
            self.faults.append(Fault(f"'range': {error}", name, ("range",)))
            self._unsound.add(name)
            return None
        return numbers

    def _read_flag(self, flag: Any, key: str, name: str) -> bool | None:
        written = str(flag).lower()
        if written not in ("true", "false"):
            message = f"{quote(key)} is true or false, not {describe(flag)}."
            self.faults.append(Fault(message, name, (key,)))
        return True if written == "true" else None

    def _read_condition_and_formula(self, node: Node, fields: dict[str, Any]) -> None:
        name = fields["name"]
        own = "options" if isinstance(node, Decision) else "states"
        states = fields.get(own, ())
        key = "formula"
        try:
            fields |= _formula_fields(node, self.parameters, is_numeric=is_numeric(states))
            if node.only_if is None:
                return
            key = "only_if"
            fields[key] = read_condition(node.only_if)
            if MISSING in states[:-1] or states == (MISSING,):
                raise CellError(f"{quote(MISSING)} is its state where it does not exist.")
        except CellError as error:
            self.faults.append(Fault(f"{quote(key)}: {error}", name, (key,)))
            self._unsound.add(name)
            return
        added = [parent for parent in nodes_named(fields[key]) if parent not in fields["given"]]
        self._added[name] = len(added)
        fields["given"] = (*added, *fields["given"])
        if states and states[-1] != MISSING and not is_numeric(states):
            self.states[name] = fields[own] = _Checked((*states, MISSING))

    def _read_look(self, node: Node, name: str) -> dict[str, Any]:
        position = None
        if node.title is not None and as_text(node.title) is None:
            self.faults.append(
                Fault(f"'title' must be text, not {describe(node.title)}.", name, ("title",))
            )
        if node.position is not None:
            with suppress(CellError):
                position = (
                    tuple(map(read_number, node.position)) if is_list(node.position) else None
                )
            if position is None or len(position) != 2:
                self.faults.append(
                    Fault("'position' is two numbers, as in [120, 40].", name, ("position",))
                )
        return {"title": as_text(node.title), "position": position}

    def _check_timing(self, node: Node) -> Node:
        for key in _TIMING:
            if getattr(node, key, None) is not None:
                message = f"{quote(key)} is for a model over time. Add 'stages' to the model."
                self.faults.append(Fault(message, node.name, (key,)))
        return node

    def _check_parents(self, node: Node) -> None:
        for place, parent in enumerate(node.given):
            if parent in self.states:
                continue
            self._unsound.add(node.name)
            if parent not in self.nodes:
                message = f"it is given {quote(parent)}, which is not a node."
                if len(self.faults) < _MOST_SUGGESTIONS:
                    message += " " + suggestion(parent, [n for n in self.states if n != node.name])
            elif isinstance(self.nodes[parent], Value):
                message = (
                    f"it is given {quote(parent)}, which is a value node. Value nodes add up by "
                    "themselves, and only another value node's 'formula' can use them."
                )
            else:
                continue
            place -= self._added.get(node.name, 0)
            self.faults.append(
                Fault(message, node.name, ("only_if", parent) if place < 0 else ("given", place))
            )
        if (condition := getattr(node, "only_if", None)) and node.name not in self._unsound:
            try:
                check_condition(condition, self.states)
            except CellError as error:
                self.faults.append(Fault(f"'only_if': {error}", node.name, ("only_if",)))
                self._unsound.add(node.name)

    def _frame(self, node: Node, given: Sequence[str], key: Path, built: bool) -> Frame | None:
        """Return the axes of a table, unless it is too large to build."""
        frame = Frame(node.name, given, [self.states[name] for name in given], key=key)
        entries = math.prod(frame.shape) * len(self.states.get(node.name, "1"))
        if len(given) > MOST_PARENTS:
            message = f"its table depends on {len(given)} nodes, and the limit is {MOST_PARENTS}."
        elif not built and self._entries + entries > MOST_ENTRIES:
            message = (
                f"its table has {entries:,} entries, which takes the model past the limit of "
                f"{MOST_ENTRIES:,}. Split it with intermediate nodes."
            )
        else:
            self._entries += 0 if built else entries
            return frame
        self.faults.append(Fault(message, node.name, key))
        return None

    def _with_table(self, node: Chance | Value) -> Node:
        return replace(node, table=self._read_table(node, node.table, node.given, table_key(node)))

    def _read_table(
        self, node: Chance | Value, written: Any, given: Sequence[str], key: Path
    ) -> Any:
        stays_sparse = isinstance(node, Chance) and holds_sparse_matrices(written)
        frame = self._frame(node, given, key, built=stays_sparse or hasattr(written, "shape"))
        if frame is None:
            return written
        is_a_number = holds_a_number(node)
        own = () if is_a_number else tuple(getattr(node, "states", ()))
        if node.only_if:
            table = self._read_where_it_exists(node, written, frame, own)
        else:
            table = self._read_cells(node, written, frame, own)
        if frame.formula_table and not frame.faults:
            parents = dict(zip(given, frame.states, strict=True))
            try:
                formulas = BoundFormulas(
                    frame.formula_table,
                    parents,
                    own,
                    self.parameters,
                    staged=self.staged,
                    gives_a_number=is_a_number,
                )
                table = self._worked_out(formulas, frame)
            except BadCell as error:
                frame.complain(str(error), error.row)
        self.faults.extend(frame.faults)
        return read_only(table)

    def _read_cells(self, node: Node, written: Any, frame: Frame, own: Sequence[str]) -> Array:
        shape = (*frame.shape, len(own)) if own else frame.shape
        frame.parameters = self.parameters
        if isinstance(written, Formula):
            frame.key = ("formula",)
            frame.formula_table = FormulaTable(
                np.zeros(shape), np.zeros(shape, np.int32), (written,), bool(own)
            )
            return frame.formula_table.constants
        formulas = formulas_of(written)
        if formulas and formulas.formula_table.cells.shape == shape:
            frame.formula_table = formulas.formula_table
            return formulas.formula_table.constants
        if holds_a_number(node) or any(map(is_numeric, frame.states)):
            return _read_beside_numbers(node, written, frame, own)
        return read_probabilities(written, frame, own) if own else read_values(written, frame)

    def _read_where_it_exists(
        self, node: Chance | Value, written: Any, whole: Frame, own: Sequence[str]
    ) -> Array:
        shape = (*whole.shape, len(own)) if own else whole.shape
        fill: Any = np.eye(len(own))[-1] if own else 0.0
        if holds_a_number(node):
            fill = np.nan
        if not set(nodes_named(node.only_if)) <= set(whole.given):
            table = np.broadcast_to(fill, shape).copy()
            if holds_a_number(node):
                whole.formula_table = FormulaTable(table, np.full(shape, FIXED), ())
            return table
        part = [
            rows_that_exist(
                node.only_if, parent, states, getattr(self.nodes.get(parent), "only_if", None)
            )
            for parent, states in zip(whole.given, whole.states, strict=True)
        ]
        places = places_of([*part, own[:-1]][: len(shape)], [*whole.states, own][: len(shape)])
        added = self._added[node.name]
        formulas = formulas_of(written)
        has_every_row = bool(formulas and formulas.formula_table.cells.shape == shape)
        if has_every_row:
            added = 0
        elif getattr(written, "shape", None) == shape:
            added = 0
            written = np.asarray(written)[places]
        frame = Frame(node.name, whole.given[added:], part[added:], whole.faults, whole.key)
        if formulas and has_every_row:
            table = formulas.formula_table.constants[places]
            formula_table = formulas.formula_table
            frame.formula_table = formula_table._replace(cells=formula_table.cells[places])
        else:
            table = self._read_cells(node, written, frame, own[:-1])
        if frame.faults:
            return table
        elsewhere = ~where_it_holds(node.only_if, whole.given, whole.states)
        table = embedded(table, places, shape, fill)
        table[elsewhere] = fill
        whole.key = frame.key
        if frame.formula_table:
            cells = embedded(frame.formula_table.cells, places, shape, FIXED)
            cells[elsewhere] = FIXED
            whole.formula_table = frame.formula_table._replace(constants=table, cells=cells)
        return table

    def _worked_out(self, formulas: BoundFormulas, frame: Frame) -> Any:
        return self._at_base_values(formulas, frame)

    def _at_base_values(
        self, formulas: BoundFormulas, frame: Frame, stage: int | None = None
    ) -> Any:
        values = formulas.base_inputs
        try:
            return Computed.of(formulas.at_base_values(1, stage)[..., 0].copy(), formulas, stage)
        except BadCell as error:
            frame.complain(f"{formulas.circumstances(error, values, stage)}{error}", error.row)
            return formulas.formula_table.constants

    def _with_forbidden(self, node: Decision) -> Decision:
        before = len(self.faults)
        forbidden = {}
        if node.forbidden is not None:
            forbidden = read_forbidden(node, self.states, self.parameters, self.faults)
        if node.only_if and not holds_a_number(node):
            try:
                implied = implied_situations(node.only_if, node.options, self.states)
                forbidden = {
                    o: forbidden.get(o, Situations()).plus(implied[o]) for o in node.options
                }
            except CellError as error:
                self.faults.append(Fault(f"'only_if': {error}", node.name, ("only_if",)))
        if len(self.faults) > before or not forbidden:
            return replace(node, forbidden=None)
        if frame := self._frame(node, conditions_of(forbidden), ("forbidden",), built=False):
            self.allowed[node.name] = stated_options(forbidden, node.options, frame)
            self.faults.extend(frame.faults)
        return replace(node, forbidden=FrozenDict(forbidden))


def missing_table(node: Node) -> Fault:
    return Fault(NO_TABLE, node.name)


def _law_of(node: Node) -> Any:
    """Return the node's distribution or formula as it was written, if it has either."""
    distribution = getattr(node, "distribution", None)
    return getattr(node, "formula", None) if distribution is None else distribution


def _formula_fields(node: Node, parameters: Parameters, *, is_numeric: bool) -> dict[str, Any]:
    """Return the fields that put a node's formula or distribution in the place of its table."""
    if isinstance(node, Decision) or _law_of(node) is None:
        return {}
    has_table = node.table is not None and not (is_numeric and formulas_of(node.table))
    if isinstance(node, Chance) and node.distribution is not None:
        if has_table or node.formula is not None:
            raise CellError("a node with a 'distribution' has no formula or table of its own.")
        if isinstance(node.distribution, FrozenDict | tuple) and formulas_of(node.table):
            # It has been read before, and its parents have since gained those of its condition.
            return {}
        return {"distribution": frozen(node.distribution), "table": node.distribution}
    if has_table or (text := as_text(node.formula)) is None:
        raise CellError("it is one formula, in place of 'table'.")
    return {"formula": text if is_numeric else None, "table": parameters.parse(text)}


def table_key(node: Chance | Value) -> Path:
    """Return the key under which the user wrote the node's table."""
    return ("table",) if getattr(node, "distribution", None) is None else ("distribution",)


def _read_beside_numbers(node: Node, written: Any, frame: Frame, own: Sequence[str]) -> Array:
    """Read a table that the user wrote over the discrete parents alone."""
    shape = (*frame.shape, len(own)) if own else frame.shape
    discrete = [place for place, states in enumerate(frame.states) if not is_numeric(states)]
    inner = replace(
        frame,
        given=[frame.given[place] for place in discrete],
        states=[frame.states[place] for place in discrete],
        parse=parse_distribution if holds_a_number(node) else parse,
    )
    if getattr(written, "shape", None) == shape:
        written = np.reshape(written, (*inner.shape, len(own)) if own else inner.shape)
    table = read_probabilities(written, inner, own) if own else read_values(written, inner)
    if frame.faults:
        return table
    table = table.reshape(shape)
    if formula_table := inner.formula_table:
        cells = formula_table.cells.reshape(shape)
        frame.formula_table = formula_table._replace(constants=table, cells=cells)
    elif holds_a_number(node):
        frame.formula_table = FormulaTable(table, np.full(shape, FIXED), ())
    return table


def repeated_states(label: str, count: int) -> Sequence[str]:
    """Return the states of a helper node that has very many, none of which is ever named."""
    return _Checked((label,) * count)
