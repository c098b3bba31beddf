"""The pass that turns uncertain parameters and numeric nodes into an ordinary discrete network.

Parameters and continuous nodes are one mechanism (Zhang 1994, 10.2.3; Xu 2003, 2.1.1.2). A helper
node, the *draw*, has one state for each draw of them all, and no decision sees it. A table whose
formulas use them gains that node as a parent. A number that a decision sees becomes a node whose
states are intervals, and one that exists in every stage becomes a node over a grid of points.

Every method then works on the result as on any network. Its answer is exact for the draws and the
grid. The cost is that of the discrete model, times the number of draws.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from decisionnet.budget import checked
from decisionnet.errors import Fault, LimitError, ModelError
from decisionnet.model.building import TIMING
from decisionnet.model.cells import fresh_name
from decisionnet.model.checks import repeated_states
from decisionnet.model.conditions import MISSING, nodes_named, where_it_holds
from decisionnet.model.continuous.draws import FAR, NO_DRAWS, Draws
from decisionnet.model.continuous.grids import onto_grid
from decisionnet.model.continuous.roles import Roles
from decisionnet.model.continuous.varying import Spread, Varying, certain, sizes_of
from decisionnet.model.given import Findings
from decisionnet.model.intervals import between, corners, interval_labels, written
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.numeric import is_numeric
from decisionnet.model.parameters.computed import formulas_of, numbers_of
from decisionnet.model.parameters.staging import stages_of_tables
from decisionnet.model.rule import Rule
from decisionnet.model.staged.clock import is_a_time
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference
from decisionnet.tensor import Array

_BY_ITS_RULE = "by its rule"
_ELSE = "another number"
# A finding's likelihood is the probability of this small a share either side of it.
_HALF_WIDTH = 1e-6

Tabulate = Callable[[Any, Sequence[str]], Varying]


@dataclass(frozen=True)
class Resolution:
    """How finely the numeric nodes are made discrete.

    Attributes
    ----------
    cuts
        The thresholds between the intervals of each drawn node that a decision sees.
    grids
        The points of each node that exists in every stage.
    curves, offsets
        The rule of each numeric decision that is taken once, and its options as additions to that,
        of which the first is 0.
    coarsening
        How many times fewer points the grids have than the finest.
    reach
        How far into their tails the distributions on the grids go, as a normal score.
    """

    cuts: Mapping[str, Array] = field(default_factory=dict)
    grids: Mapping[str, Array] = field(default_factory=dict)
    curves: Mapping[str, Rule] = field(default_factory=dict)
    offsets: Mapping[str, Array] = field(default_factory=dict)
    coarsening: float = 1
    reach: float = FAR


class Discretised:
    """A model at some draws and some resolution.

    Attributes
    ----------
    draw
        The name of the helper node.
    numbers
        The value of each parameter that is drawn, and of each numeric node that is needed.
    """

    def __init__(
        self,
        roles: Roles,
        findings: Findings,
        draws: Draws,
        resolution: Resolution,
        most_entries: float = math.inf,
    ) -> None:
        self.roles = roles
        self.model = model = roles.net
        model.require_whole_counters()
        self.stated = findings
        self.draws = draws
        self.resolution = resolution
        self.most_entries = most_entries
        self.draw = fresh_name("(draw)", model)
        self.numbers = {n: Varying((self.draw,), each) for n, each in draws.parameters.items()}
        self._parameters = dict(self.numbers)
        self._nodes: dict[str, Varying] = {}
        for name, node in roles.nodes.items():
            if (value := self._value_of(node)) is not None:
                self._nodes[name] = self.numbers[name] = value

    def _value_of(self, node: Any) -> Varying | None:
        name = node.name
        if name in self.resolution.grids:
            return Varying((name,), self.points(name))
        if name in self.stated:
            return certain(np.nan if self.stated[name] == MISSING else float(self.stated[name]))  # type: ignore[arg-type]
        if isinstance(node, Decision):
            return self._amounts(node) if name in self.resolution.curves else None
        if name in self.draws.scores:
            score = Varying((self.draw,), self.draws.scores[name])
        elif self.roles.is_random(name) or name in self.roles.gridded:
            return None
        else:
            score = certain(0.0)
        if any(parent not in self._nodes for parent in node.table.formulas.numbers):
            return None
        return self.spread(node, node.table, [score]).numbers(score)

    def points(self, name: str) -> Array:
        """Return the number that each state of a node on a grid stands for."""
        points = self.resolution.grids[name]
        return np.append(points, np.nan) if self.roles.can_be_missing(name) else points

    def standing_for(self, name: str) -> Array:
        """Return a number in each state of a numeric node."""
        count = len(self.net[name].states)
        if name in self.resolution.grids:
            return self.points(name)
        if name in self.stated or name in self.roles.curved:
            return np.full(count, self.numbers[name].array.item())
        cuts = self.resolution.cuts.get(name, np.zeros(0))
        return np.array([-np.finfo(float).max, *cuts, np.nan][:count])

    def _amounts(self, node: Decision) -> Varying:
        rule = self.resolution.curves[node.name]
        inputs = [
            self._observed(n, states) for n, states in zip(rule.given, rule.states, strict=True)
        ]
        conditions = nodes_named(node.only_if)
        axes = tuple(dict.fromkeys([*conditions, *sizes_of(inputs), node.name]))
        places = [
            corners(states, each.over(axes)) if name in self.roles.nodes else [(each.over(axes), 1)]
            for name, states, each in zip(rule.given, rule.states, inputs, strict=True)
        ]
        offsets = Varying((node.name,), self.resolution.offsets.get(node.name, np.zeros(1)))
        ends: Any = node.range
        amounts = np.clip(rule.amounts_at(places) + offsets.over(axes), *ends)
        if conditions:
            holds = where_it_holds(
                node.only_if, conditions, [self.model[n].states for n in conditions]
            )
            amounts = np.where(Varying(tuple(conditions), holds).over(axes), amounts, np.nan)
        return Varying(axes, amounts)

    def _observed(self, name: str, states: Sequence[str]) -> Varying:
        """Return a numeric node's value, or the place in ``states`` of a discrete node's state."""
        if name in self.roles.nodes:
            return self._nodes[name]
        places = [states.index(s) if s in states else -1 for s in self.model[name].states]
        return Varying((name,), np.array(places))

    def spread(self, node: Any, table: Any, beside: Sequence[Varying] = ()) -> Spread:
        """Return one of a node's tables, ready to be worked out."""
        inputs = dict(self._parameters)
        for parent in table.formulas.numbers:
            name = self.roles.base_name(parent)
            is_gridded = name in self.resolution.grids
            inputs[parent] = (
                Varying((parent,), self.points(name)) if is_gridded else self._nodes[name]
            )
        used = [each for name, each in inputs.items() if name in table.formulas.names]
        self._require_room(node, table.formulas.formula_table.cells.size, [*used, *beside])
        return Spread(node, table, inputs, beside)

    def _require_room(self, node: Node, cells: int, inputs: Sequence[Varying]) -> None:
        sizes = [n for axis, n in sizes_of(inputs).items() if self._is_new_axis(node, axis)]
        if cells * math.prod(sizes) > self.most_entries:
            raise LimitError(
                f"The table of {node.name!r} depends on too many numbers at once. Split it with "
                "calculated nodes, or raise max_memory (--max-memory)."
            )

    def _is_new_axis(self, node: Node, axis: str) -> bool:
        return axis not in node.given or is_numeric(self.model[axis].states)

    @cached_property
    def nodes(self) -> list[Node]:
        """The discrete nodes, with the draw first if there is one."""
        nodes = [each for node in checked(self.model.nodes) if (each := self._discrete(node))]
        if self.draws is NO_DRAWS:
            return nodes
        states = repeated_states("a draw", self.draws.size)
        at = "start" if self.model.stages else None
        return [Chance(self.draw, states, table=self.draws.weights, helper=True, at=at), *nodes]

    @cached_property
    def net(self) -> Network:
        return self.network_of(self.nodes)

    def network_of(self, nodes: Sequence[Node], averaging: Array | None = None) -> Network:
        """Return a network of these nodes, with the model's settings as numbers.

        If the draw is not among them, ``averaging`` has its weights.
        """
        model = self.model
        settings = {key: getattr(model, key) for key in ("name", "unit", "goal", *TIMING)}
        if is_a_time(model.horizon):
            settings["stages"] = None
        if model.duration:
            lengths = Value(fresh_name("duration", model), **model.duration)
            lengths = self._tabled(lengths, partial(self._table, lengths))
            settings["duration"] = {"given": lengths.given, "table": lengths.table}
            if averaging is not None and self.draw in lengths.given:
                settings["duration"] = {
                    "given": lengths.given[:-1],
                    "table": lengths.table @ averaging,
                }
        return Network(
            nodes,
            recall=model.recall,
            criteria=model.criteria,
            **settings,
            **model.settings_in_numbers,
        )

    def _discrete(self, node: Any) -> Any:
        name = node.name
        if isinstance(node, Decision):
            return self._decision(node)
        if name not in self.roles.nodes:
            return self._tabled(node, partial(self._table, node))
        if name in self.resolution.grids:
            states = self._labels(name, [written(point) for point in self.resolution.grids[name]])
            return self._tabled(replace(node, states=states), partial(self._on_grid, node))
        if name in self.stated:
            states = [str(self.stated[name]), _ELSE]
            return self._tabled(replace(node, states=states), partial(self._likelihood, node))
        if name in self.roles.seen:
            states = self._labels(name, interval_labels(self.resolution.cuts.get(name, ())))
            return self._tabled(replace(node, states=states), partial(self._intervals, node))
        return None

    def _labels(self, name: str, labels: list[str]) -> list[str]:
        return [*labels, MISSING] if self.roles.can_be_missing(name) else labels

    def _decision(self, node: Decision) -> Decision:
        if node.name in self.resolution.grids:
            options = [written(point) for point in self.resolution.grids[node.name]]
            return replace(node, options=options, range=None)
        if node.name in self.roles.nodes:
            offsets = self.resolution.offsets.get(node.name, np.zeros(1))
            options = [self.own_option(node.name), *[written(each) for each in offsets[1:]]]
            return replace(node, options=options, range=None, only_if=None)
        return node

    def own_option(self, name: str) -> str:
        """Return the option with which a numeric decision keeps to its curve."""
        curve = self.resolution.curves[name]
        is_one_amount = not curve.given and name not in self.resolution.offsets
        return curve.options[0] if is_one_amount else _BY_ITS_RULE

    def _tabled(self, node: Any, tabulate: Tabulate) -> Any:
        """Return the node with each of its tables made anew, and all that they vary with given."""
        is_staged = isinstance(self.model, StagedNetwork) and node.name in self.model
        wanted: list[tuple[Any, Any, float]] = [("table", node.table, math.inf)]
        if is_staged:
            wanted += [("first", node.first, 0)] if node.first is not None else []
            wanted += [((k,), table, first) for k, table, first in self._by_stage(node)]
        tables = {
            key: tabulate(table, self._existing(node.given, stage)) for key, table, stage in wanted
        }

        sizes = sizes_of(tables.values())
        own = (node.name,) if isinstance(node, Chance) else ()
        given = sorted((axis for axis in sizes if axis not in own), key=self.draw.__eq__)
        made = {}
        for key, _, stage in wanted:
            axes = [*self._existing(given, stage), *own]
            made[key] = np.broadcast_to(tables[key].over(axes), [sizes[axis] for axis in axes])
        has_lags = given != self._existing(given, 0)
        changes = {"distribution": None} if own else {}
        return replace(
            node,
            given=given,
            table=made.pop("table"),
            first=made.pop("first", None) if has_lags else None,
            by_stage=self._stage_tables(made, has_lags=has_lags, node=node),
            formula=None,
            only_if=None,
            **changes,
        )

    def _stage_tables(self, made: dict[Any, Array], *, has_lags: bool, node: Node) -> Any:
        by_stage = {key[0]: table for key, table in made.items() if key != "first"}
        if "first" in made and not has_lags:
            # Its parents from earlier stages were numbers that it does not use.
            deepest = max(read_reference(parent).lag for parent in node.given)
            by_stage[f"0-{deepest - 1}"] = made["first"]
        return by_stage or None

    def _existing(self, given: Sequence[str], stage: float) -> list[str]:
        if not self.model.stages:
            return list(given)
        return [parent for parent in given if read_reference(parent).lag <= stage]

    def _by_stage(self, node: Any) -> Iterator[tuple[str, Any, int]]:
        model = self.model
        assert isinstance(model, StagedNetwork)
        horizon = model.clock.horizon
        is_closing = horizon and node.name in model.closing_names
        return stages_of_tables(node.by_stage, without=None if is_closing else horizon)

    def _table(self, node: Any, table: Any, given: Sequence[str]) -> Varying:
        formulas = formulas_of(table)
        varies = formulas and (formulas.numbers or formulas.names & self._parameters.keys())
        if varies and table.stage != -1:
            return self.spread(node, table).table()
        axes = list(formulas.parents if formulas else given)
        numeric = [place for place, axis in enumerate(axes) if is_numeric(self.model[axis].states)]
        discrete = [axis for place, axis in enumerate(axes) if place not in numeric]
        own = [node.name] if isinstance(node, Chance) else []
        return Varying((*discrete, *own), np.asarray(numbers_of(table)).squeeze(tuple(numeric)))

    def _intervals(self, node: Chance, table: Any, _: Sequence[str]) -> Varying:
        cuts = np.append(self.resolution.cuts.get(node.name, ()), np.inf)
        if (value := self._nodes.get(node.name)) is not None:
            self._require_room(node, len(cuts), [value])
            places = np.searchsorted(cuts, value.array, side="right")
            count = len(cuts) + self.roles.can_be_missing(node.name)
            return Varying((*value.axes, node.name), np.eye(count)[places])
        spread = self.spread(node, table)
        self._require_room(node, len(cuts) * spread.count * table.size, [])
        axes, below = spread.below(cuts, node.name)
        is_missing = np.isnan(below[..., :1])
        below[..., -1] = 1
        chances = np.where(is_missing, 0.0, np.maximum(np.diff(below, prepend=0.0), 0))
        if self.roles.can_be_missing(node.name):
            chances = np.concatenate([chances, is_missing], axis=-1)
        return Varying(axes, chances)

    def _likelihood(self, node: Chance, table: Any, _: Sequence[str]) -> Varying:
        found = float(self._nodes[node.name].array)
        half_width = _HALF_WIDTH * (abs(found) or 1)
        ends = np.zeros(2) if math.isnan(found) else found + np.array([-half_width, half_width])
        spread = self.spread(node, table)
        if spread.count > 1 and not table.formulas.is_random and not math.isnan(found):
            message = (
                "it is calculated from uncertain numbers, so no exact value of it can be a "
                "finding. Give those numbers, or add a noisy reading of it."
            )
            raise ModelError(Fault(message, node.name))
        axes, below = spread.below(ends, node.name)
        chance = np.isnan(below[..., 0]) * 1.0
        if not math.isnan(found):
            chance = np.nan_to_num(np.maximum(below[..., 1] - below[..., 0], 0))
        return Varying(axes, np.stack([chance, 1 - chance], axis=-1))

    def _on_grid(self, node: Chance, table: Any, _: Sequence[str]) -> Varying:
        points = self.resolution.grids[node.name]
        room = Varying((node.name,), points)
        spread = partial(self.spread, node, table)
        self._require_room(node, len(points) * spread().count * table.size, [])
        return onto_grid(
            spread,
            room,
            can_be_missing=self.roles.can_be_missing(node.name),
            coarsening=self.resolution.coarsening,
            reach=self.resolution.reach,
        )

    @cached_property
    def findings(self) -> Findings:
        """The findings, in the states of the discrete network."""
        findings = dict(self.stated)
        for name, finding in self.stated.items():
            base = self.roles.base_name(name)
            if base in self.roles.curved:
                findings[name] = self.own_option(base)
            elif base in self.resolution.grids and finding != MISSING:
                findings[name] = self._on_points(base, float(finding))  # type: ignore[arg-type]
        return findings

    def _on_points(self, name: str, found: float) -> str | dict[str, float]:
        points = self.resolution.grids[name]
        if found in points:
            return written(found)
        lower, upper, weight = between(points, np.array(found))
        likelihood = np.zeros(len(self.points(name)))
        if 0 <= weight <= 1:
            likelihood[[lower, upper]] = 1 - weight, weight
        if not likelihood.any():
            raise ModelError(Fault(f"the model gives {found:g} next to no chance.", name))
        return dict(zip(self.net[name].states, likelihood.tolist(), strict=True))
