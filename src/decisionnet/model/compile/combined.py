"""A value node that is a formula over other value nodes, outcome by outcome (Xu 2.2.1).

It becomes one table over all their parents, and they no longer count alone.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, quote, suggestion
from decisionnet.graph import find_cycle, reachable, topological_order
from decisionnet.model.cells import CellError, as_list, as_text
from decisionnet.model.checks import NodeChecker, missing_table
from decisionnet.model.frozen import FrozenDict, frozen
from decisionnet.model.nodes import Node, Value
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.computed import Computed, formulas_of
from decisionnet.model.parameters.formula import as_numbers, counted_by
from decisionnet.model.parameters.formula_table import FIXED, STAGE, BoundFormulas
from decisionnet.model.parameters.symbolic import Symbolic, put_into
from decisionnet.model.stages import lagged, read_reference
from decisionnet.model.tables import MOST_PARENTS, Frame
from decisionnet.tensor import Array, Factor

Combinations = Mapping[str, Sequence[Value]]
"""For each such node, all those that go into it, and last itself as it was written."""

MOST_COMBINED_ENTRIES = 10_000_000
MOST_COMBINED_FORMULAS = 100_000
_TIMING = ("first", "by_stage", "at", "counting", "on", "per")


def with_values_combined(
    nodes: list[Node], parameters: Parameters, *, staged: bool
) -> tuple[list[Node], Combinations]:
    """Return the nodes with each such formula as a plain value node, and what those came from."""
    values = {as_text(node.name): node for node in nodes if isinstance(node, Value)}
    operands = {
        str(name): listed
        for name, node in values.items()
        if node.formula is not None
        and (listed := [p for p in map(as_text, as_list(node.given)) if p and p in values])
    }
    if not operands:
        return nodes, FrozenDict()
    used = {each for own in operands.values() for each in own}
    names = [str(name) for name in values if name in used or name in operands]
    number = {name: place for place, name in enumerate(names)}
    arcs = [[number[each] for each in operands.get(name, ())] for name in names]
    if cycle := find_cycle(arcs):
        route = " -> ".join(quote(names[each]) for each in cycle[:20])
        raise ModelError(Fault(f"it depends on itself: {route}.", names[cycle[0]], ("given",)))
    for name in filter(used.__contains__, names):
        for key in (key for key in _TIMING if getattr(values[name], key) is not None):
            message = (
                f"it does not count alone, so it cannot have {quote(key)}. Put that on the node "
                "that uses it, or use the stage 't' in a formula."
            )
            raise ModelError(Fault(message, name, (key,)))

    checker = _Checker(nodes, parameters, operands, used, staged=staged)
    written = {
        name: replace(values[name], **frozen(deepcopy(vars(values[name])))) for name in operands
    }
    combined = {}
    for name in (names[each] for each in topological_order(arcs)):
        node = checker.combined(written[name]) if name in operands else None
        if name in used:
            checker.read(name, node)
        elif node:
            combined[name] = node
    combinations = {}
    for name in combined:
        below = [names[each] for each in sorted(reachable(arcs, [number[name]]) - {number[name]})]
        parts: list[Any] = [written.get(each) or checker.nodes[each] for each in below]
        combinations[name] = (*parts, written[name])
    kept = [node for node in nodes if not isinstance(node, Value) or as_text(node.name) not in used]
    return [combined.get(as_text(node.name) or "", node) for node in kept], FrozenDict(combinations)


def taken_apart(nodes: Iterable[Node], combinations: Combinations) -> list[Node]:
    """Return the nodes with each combined one as those from which it was made."""
    listed = [part for node in nodes for part in combinations.get(node.name, [node])]
    return list({part.name: part for part in listed}.values())


def still_combined(
    combinations: Combinations, new: Iterable[Node], removed: Collection[str]
) -> Combinations:
    """Return the combinations whose parts are still needed once some nodes have been changed."""
    given = {node.name: node.given for node in new} if combinations else {}
    return {
        name: parts
        for name, parts in combinations.items()
        if name not in removed
        and (name not in given or any(part.name in as_list(given[name]) for part in parts))
    }


class _Checker(NodeChecker):
    """Reads the states of all the nodes, and the tables of only those that are combined."""

    def __init__(
        self,
        nodes: Iterable[Node],
        parameters: Parameters,
        operands: Mapping[str, Sequence[str]],
        used: Collection[str],
        *,
        staged: bool,
    ) -> None:
        self.staged = staged
        self._operands = operands
        self._used = used
        super().__init__(nodes, parameters, [])
        self._stop_at_faults()

    def _stop_at_faults(self) -> None:
        if self.faults:
            raise ModelError(*self.faults)

    def _check_timing(self, node: Node) -> Node:
        return node

    def _check_parents(self, node: Node) -> None:
        if node.name not in self._used and node.name not in self._operands:
            return
        for parent in node.given if self.staged else ():
            if (name := read_reference(parent).name) in self.states:
                self.states[parent] = self.states[name]
            elif name != parent and name in self.nodes:
                message = f"it is given {quote(parent)}, and only a value of its own stage can be."
                self.faults.append(Fault(message, node.name, ("given",)))
                return
        operands = self._operands.get(node.name, ())
        super()._check_parents(replace(node, given=[p for p in node.given if p not in operands]))

    def _worked_out(self, formulas: BoundFormulas, frame: Frame) -> Any:
        """Only the formulas' texts are needed. They are worked out once they are combined."""
        return Computed.of(formulas.stand_in(), formulas, None)

    def read(self, name: str, combined: Value | None) -> None:
        """Read the table of a node that goes into another. It may be ``combined`` itself."""
        node: Any = self.nodes[name]
        if combined:
            table = self.parameters.parse(combined.formula) if combined.formula else combined.table
            node = replace(node, given=combined.given, table=table)
        elif node.table is None:
            raise ModelError(missing_table(node))
        self.nodes[name] = self._with_table(node)
        self._stop_at_faults()

    def combined(self, written: Value) -> Value:
        name = str(as_text(written.name))
        operands: list[Any] = [self.nodes[each] for each in self._operands[name]]
        own = [parent for parent in self.nodes[name].given if parent not in self._operands[name]]
        # The table must have an axis for each node that says where this one counts.
        for moving in written.on if isinstance(written.on, Mapping) and self.staged else ():
            if moving in self.states:
                self.states[lagged(moving, 1)] = self.states[moving]
                own += [lagged(moving, 1), moving]
        given = list(dict.fromkeys([*own, *[parent for each in operands for parent in each.given]]))
        shape = [len(self.states[parent]) for parent in given]
        formula = self.parameters.parse(str(as_text(written.formula)))
        try:
            self._require_known(formula.term.names, given, self._operands[name])
            _require_room(len(given), math.prod(shape), MOST_COMBINED_ENTRIES)
            inputs = {
                each.name: _spread(_cells(each.table), each.given, given) for each in operands
            }
            table = None
            if inputs.keys() >= set(formula.term.names) and not any(
                each.dtype == object for each in inputs.values()
            ):
                table = as_numbers(formula.term(inputs))
            # A number that is not usable is left to the formula, whose message names the row.
            if table is None or not np.isfinite(table).all():
                _require_room(len(given), math.prod(shape), MOST_COMBINED_FORMULAS)
                table = np.asarray(np.frompyfunc(str, 1, 1)(put_into(formula.text, inputs)), object)
        except CellError as error:
            raise ModelError(Fault(str(error), name, ("formula",))) from None
        except ModelError:
            message = "with the formulas of its value nodes in it, its own is too long."
            raise ModelError(Fault(message, name, ("formula",))) from None
        if table.dtype == object and len(texts := set(table.flat)) == 1:
            return replace(written, given=given, formula=texts.pop())
        return replace(written, given=given, table=np.broadcast_to(table, shape), formula=None)

    def _require_known(
        self, names: Iterable[str], given: Sequence[str], operands: Sequence[str]
    ) -> None:
        known = {
            *operands,
            *given,
            *[state for each in given for state in self.states[each]],
            STAGE,
        }
        for name in names:
            if name not in known and name not in self.parameters and not counted_by(name):
                hint = suggestion(name, [*operands, *given, *self.parameters])
                raise CellError(f"{quote(name)} is not a parameter or one of its parents. {hint}")


def _require_room(parents: int, entries: int, most: int) -> None:
    if parents > MOST_PARENTS or entries > most:
        raise CellError(
            f"over the parents of all its value nodes, its table has {entries:,} entries, and the "
            f"limit is {most:,}. Value nodes that only add up need no formula."
        )


def _cells(table: Array) -> Array:
    """Return a table with a ``Symbolic`` in each cell that has a formula."""
    if (formulas := formulas_of(table)) is None:
        return np.asarray(table)
    constants, cells, parsed, _ = formulas.formula_table
    texts = [Symbolic(f"({each.text.strip().removeprefix('=')})") for each in parsed]
    listed = np.array([*texts, None], dtype=object)
    return np.where(cells == FIXED, constants.astype(object), np.asarray(listed[cells], object))


def _spread(table: Array, axes: Sequence[str], target: Sequence[str]) -> Array:
    return Factor(tuple(map(target.index, axes)), table).aligned(tuple(range(len(target))))
