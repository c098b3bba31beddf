"""A network under many values of its parameters at once, on the engine's batch axis."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import checked
from decisionnet.core.problem import Problem
from decisionnet.errors import Fault, ModelError
from decisionnet.model.compile.constraints import restricting_formulas
from decisionnet.model.compile.template import Template
from decisionnet.model.criteria import weight_of
from decisionnet.model.forbidden import has_a_dead_end
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Node, Value, tables_of
from decisionnet.model.parameters.collection import Values
from decisionnet.model.parameters.computed import Computed, formulas_of, support_of
from decisionnet.model.parameters.formula import parse
from decisionnet.model.parameters.formula_table import BadCell
from decisionnet.model.parameters.settings import setting_value
from decisionnet.model.parameters.staging import as_written, with_each_table
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.tables import Frame, is_complete
from decisionnet.tensor import SCENARIO, Array, Factor

# A share this small has lost its digits to the discount, and adds nothing.
_LEAST_SHARE = 1e-300


def with_tables(node: Any, change: Any) -> Any:
    """Return the node with ``change`` applied to each of its tables."""
    if isinstance(node, Decision):
        return node
    return replace(
        node,
        table=change(node.table),
        first=None if node.first is None else change(node.first),
        by_stage=with_each_table(node.by_stage, change),
    )


def unrolled_tables(net: Network, stages: int | None, change: Any) -> dict[str, Any]:
    """Return the tables of the stages written out, had each of the user's been changed first."""
    nodes = {node.name: with_tables(node, change) for node in net.nodes}
    if isinstance(net, StagedNetwork):
        count = min(stages or net.clock.horizon or 0, net.clock.horizon or stages or 0)
        template = Template(nodes, net.clock, net.template.duration)
        nodes = {n.name: n for n in net.placed(template, count, closing=count == net.clock.horizon)}
    return {name: node.table for name, node in nodes.items() if not isinstance(node, Decision)}


class Origin(NamedTuple):
    """The user's node and table, of which a node that is written out has this ``share``."""

    node: Chance | Value
    table: Computed
    share: float


def origins_of_formulas(net: Network, stages: int | None) -> dict[str, Origin]:
    """Return the origin of each table of the stages written out that comes from formulas."""
    written = [
        (node, table)
        for node in net.nodes
        if isinstance(node, Chance | Value)
        for table in tables_of(node)
        if formulas_of(table)
    ]
    marks = {id(table): complex(1, place) for place, (_, table) in enumerate(written, 1)}

    def marked(table: Any) -> Array:
        return np.broadcast_to(marks.get(id(table), 0j), np.shape(table))

    # Unrolling only scales a table, so a marked one shows both its share and where it came from.
    # A table that unrolling adds, such as that of the stages' lengths, has no imaginary part.
    origins = {}
    for name, table in checked(unrolled_tables(net, stages, marked).items()):
        mark = complex(table.flat[0])
        if mark.imag and mark.real > _LEAST_SHARE:
            origins[name] = Origin(*written[round(mark.imag / mark.real) - 1], mark.real)
    return origins


def settings_that_use(net: Network, names: Collection[str]) -> list[str]:
    """Return the keys, other than weights, whose formulas need one of these parameters."""
    uses = {
        str(path[-1]): net.parameters.behind(net.parameters.parse(text).term.names)
        for path, text in net.setting_formulas.items()
        if path[-1] != "weight"
    }
    if isinstance(net.utility, str):
        uses["utility"] = net.parameters.behind(parse(net.utility).term.names)
    if net.duration and (formulas := formulas_of(net.duration["table"])):
        uses["duration"] = list(formulas.names)
    for key, text in restricting_formulas(net):
        uses[key] = [
            *uses.get(key, ()),
            *net.parameters.behind(net.parameters.parse(text).term.names),
        ]
    return [key for key, used in uses.items() if not set(names).isdisjoint(used)]


def require_filled_rows(net: Network, names: Collection[str]) -> None:
    """Refuse a row of zeros, or with no option, that could occur once these parameters move."""
    chances = [node for node in net.nodes if isinstance(node, Chance)]
    tables = [t for node in chances for t in tables_of(node) if t is not None]
    decisions = [node for node in net.nodes if isinstance(node, Decision)]
    dead_ends = any(has_a_dead_end(node, lambda name: net[name].states) for node in decisions)
    if not dead_ends and all(is_complete(table) or table.any(axis=-1).all() for table in tables):
        return

    def possible(table: Any) -> Any:
        if (formulas := formulas_of(table)) is None or formulas.names.isdisjoint(names):
            return table
        support = support_of(table)
        return support / np.maximum(support.sum(axis=-1, keepdims=True), 1)

    try:
        net.replace(
            *[with_tables(replace(n, by_stage=as_written(n.by_stage)), possible) for n in chances]
        )
    except ModelError as error:
        raise ModelError(
            *[replace(f, message=f"once the parameters vary, {f.message}") for f in error.faults]
        ) from None


class Scenarios:
    """``net`` under ``count`` sets of changes. ``plain`` is that written out."""

    def __init__(
        self,
        net: Network,
        plain: Network,
        origins: Mapping[str, Origin],
        changes: Values,
        count: int,
    ) -> None:
        self.net = net
        self.plain = plain
        self.changes = changes
        self.count = count
        self._values = net.parameters.inputs(changes)
        self.tables: dict[str, Array] = {}
        """Those that vary, with the scenarios on the last axis."""
        moved = net.parameters.moved_by(changes)
        made: dict[int, Array] = {}
        for name, (node, table, share) in checked(origins.items()):
            assert table.formulas is not None
            if moved.isdisjoint(table.formulas.names):
                continue
            if id(table) not in made:
                made[id(table)] = self._work_out(node, table)
            varied = made[id(table)] if share == 1 else share * made[id(table)]
            if plain[name].table.ndim > table.ndim:
                # With stages of random length, an amount counts only while time is running.
                varied = np.stack([varied, np.zeros(varied.shape)])
            self.tables[name] = varied

    def _work_out(self, node: Node, table: Any) -> Array:
        formulas = table.formulas
        try:
            varied: Array = formulas.work_out(self._values, self.count, table.stage)
        except BadCell as error:
            row = Frame(node.name, [*formulas.parents], [*formulas.parents.values()]).label(
                error.row
            )
            message = f"{formulas.circumstances(error, self._values, table.stage)}{error}"
            raise ModelError(Fault(message, node.name, ("table",), row)) from None
        if formulas.own:
            varied[~table.any(axis=-1)] = 1 / len(formulas.own)
        return varied

    @property
    def weights(self) -> dict[str, Any]:
        """Each criterion's weight, which is an array if it varies."""
        formulas = self.net.setting_formulas
        parameters = self.net.parameters
        return {
            name: setting_value(formulas[path], parameters, self.changes)
            if (path := ("criteria", name, "weight")) in formulas
            else entry["weight"]
            for name, entry in self.net.criteria.items()
        }

    def problem(self, only: str | None = None) -> Problem:
        """With ``only``, the total is that criterion's own, neither weighted nor negated."""
        plain = self.plain
        weights = self.weights
        base = plain.problem
        tables = dict[int, Factor]()
        others = set()
        are_reweighted = only is not None or any(
            np.ndim(weight) or weight != plain.criteria[name]["weight"]
            for name, weight in weights.items()
        )
        for name in checked(
            {**self.tables, **dict.fromkeys(plain.values if are_reweighted else ())}
        ):
            node = plain[name]
            number = plain.numbers[name]
            table = self.tables.get(name, node.table[..., None])
            if isinstance(node, Value):
                if only not in (None, node.criterion):
                    others.add(number)
                    continue
                weight = weights[node.criterion] if node.criterion else weight_of(node, {})
                table = table if only else table * (plain.sign * weight)
            elif len(node.states) == 1:
                continue
            tables[number] = self._factor(node, table)
        tables = {**base.tables, **tables}
        scales = [
            float(np.abs(tables[v].array).max()) for v in base.graph.values if v not in others
        ]
        return replace(
            base,
            sizes=[*base.sizes[:SCENARIO], self.count],
            tables=tables,
            scale=max(scales, default=0.0),
        ).with_values(without=others)

    def _factor(self, node: Chance | Value, table: Array) -> Factor:
        numbers = self.plain.numbers
        sizes = self.plain.problem.sizes
        parents = [numbers[parent] for parent in node.given]
        axes = (SCENARIO, *parents, *([numbers[node.name]] if isinstance(node, Chance) else []))
        single: Mapping[int, int] = {parent: 0 for parent in parents if sizes[parent] == 1}
        if table.shape[-1] == 1:
            single = {**single, SCENARIO: 0}
        return Factor(axes, np.moveaxis(table, -1, 0)).sliced(single)
