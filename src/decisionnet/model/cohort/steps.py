"""What one stage does to a cohort, as expressions.

The cohort is split into *compartments*, one for each combination of the states that later stages
look back at. Only those that can be reached exist, and only the moves that can happen. Compartments
whose masses come from the same calculation share one *slot*, so strategies that differ only in
their rewards are followed once. Time in state is an axis of only those compartments that need it.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import check, checked
from decisionnet.graph import topological_order
from decisionnet.model.cohort.expressions import (
    BY_MASS,
    BY_TIME_IN_STATE,
    Expression,
    Graph,
    in_order,
)
from decisionnet.model.cohort.tables import Check, CohortTables, NotACohort
from decisionnet.model.compile.counters import Counting, as_stated
from decisionnet.model.compile.template import Template
from decisionnet.model.nodes import Chance, Node, Value
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.parameters.formula_table import FIXED
from decisionnet.model.parameters.staging import as_written
from decisionnet.model.staged.counting import chosen_within_a_stage, counting_of
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference

_MOST_PATHS = 60_000
_MOST_MOVES = 2_000_000
# Contraction is quicker for a table that is larger and fuller than this.
_MOST_DENSE_ENTRIES = 2000
_DENSE_SHARE = 0.25

Lagged = tuple[str, int]
Compartment = tuple[int, tuple[int | None, ...]]
"""The place of the states of the nodes at the start, and the states that are carried on."""
Layout = tuple[tuple[Compartment, int, int | None], ...]
"""Each compartment with the slot of its mass, and of that by time in state if it has one."""


class Account(NamedTuple):
    """What is added up: a value node's amounts, or a chance node's probabilities.

    ``is_late`` says that they belong to the stage before the one in which they count.
    """

    node: str
    state: int | None = None
    is_late: bool = False


class Tally(NamedTuple):
    """In each stage, an account gains the product of a mass and three factors.

    Those vary with the stage alone, with the stage and the draw, and with the draw alone.
    """

    account: Account
    start: int
    mass: Expression
    by_stage: Expression
    by_both: Expression
    steady: Expression


class Step(NamedTuple):
    """One kind of stage. It reads the ``slots``, and then fills them with ``masses``."""

    slots: list[Expression]
    masses: list[Expression]
    tallies: list[Tally]
    checks: list[Check]


class _Path(NamedTuple):
    """One way in which a stage can turn out for a compartment."""

    target: Compartment
    stays: bool
    probability: Expression
    amounts: dict[Account, Expression]


class Steps:
    """The steps of a model, and which of them each stage takes.

    With ``by``, the amounts are kept apart by that node's state. With ``with_probabilities``, every
    node's probabilities are added up too.

    Attributes
    ----------
    starts
        The nodes at the start that the stages depend on.
    """

    def __init__(
        self, net: StagedNetwork, by: str | None = None, *, with_probabilities: bool = False
    ) -> None:
        self.graph = Graph()
        self.tables = CohortTables(self.graph)
        self._by = by
        self._with_probabilities = with_probabilities
        nodes: list[Any] = as_stated(net.nodes)
        later = [node for node in nodes if node.at != "start"]
        _require_suitable(later, net)
        stated = {n.name: n if n.at == "start" else self.tables.of_node(n) for n in nodes}
        self._require_plain_counting(later, net)
        self._template = template = Template(stated, net.clock, None)
        self._horizon = net.clock.horizon or 0
        self._closing = template.closing(self._horizon)

        named = {parent for node in later for parent in node.given}
        self.starts = [n.name for n in nodes if n.at == "start" and n.name in named]
        self._looked_at = {by, self.tables.counted, *[_lagged(parent)[0] for parent in named]}
        sizes = [len(net[name].states) for name in self.starts]
        if math.prod(sizes) > _MOST_PATHS or any(name in net.numeric for name in self.starts):
            raise NotACohort
        self._start_states = list(itertools.product(*map(range, sizes)))
        self._carried = self._what_is_carried()
        self._paths: dict[Hashable, tuple[list[_Path], list[Check]]] = {}
        self._factors: dict[Expression, list[Expression]] = {}
        self._room = {"paths": _MOST_PATHS, "moves": _MOST_MOVES}

        self.steps: list[Step] = []
        self.by_stage: list[int] = []
        made: dict[Hashable, tuple[int, Layout]] = {}
        nothing = (None,) * len(self._carried)
        layout: Layout = tuple(((start, nothing), 0, None) for start in range(math.prod(sizes)))
        for stage in checked(range(self._horizon + 1)):
            kind = None if stage == self._horizon else template.kind(stage)
            if (kind, layout) not in made:
                step, following = self._step(stage, kind, layout)
                made[kind, layout] = (len(self.steps), following)
                self.steps.append(step)
            number, layout = made[kind, layout]
            self.by_stage.append(number)
        self._drop_idle_masses()

    def _drop_idle_masses(self) -> None:
        """Leave out the masses that no amount depends on, such as that of the dead."""
        following = set(zip(self.by_stage, self.by_stage[1:], strict=False))
        needed: list[set[int]] = [set() for _ in self.steps]
        waiting = set(range(len(self.steps)))
        while waiting:
            check()
            waiting.remove(number := max(waiting))
            step = self.steps[number]
            wanted = [
                *[each.mass for each in step.tallies],
                *[step.masses[s] for s in needed[number]],
            ]
            used = set(in_order(wanted))
            read = {slot for slot, leaf in enumerate(step.slots) if leaf in used}
            for earlier in (first for first, second in following if second == number):
                if not read <= needed[earlier]:
                    needed[earlier] |= read
                    waiting.add(earlier)
        for step, slots in zip(self.steps, needed, strict=True):
            step.masses[:] = [
                m if s in slots else self.graph.zero for s, m in enumerate(step.masses)
            ]

    def _require_plain_counting(self, nodes: Sequence[Node], net: StagedNetwork) -> None:
        """Refuse to count a node that a reward at a stage's end would see a stage further back."""
        is_late = any(counting_of(node, net.clock.counting) != "start" for node in nodes)
        if is_late and self.tables.counted in chosen_within_a_stage(nodes):
            raise NotACohort

    def _what_is_carried(self) -> list[Lagged]:
        template = self._template
        reach: dict[str, int] = defaultdict(int)
        if self.tables.counted:
            reach[self.tables.counted] = 1
        for node in (*template.stage(template.deepest), *self._closing):
            for name, lag, _ in map(read_reference, node.given):
                reach[name] = max(reach[name], lag)
        return [(name, lag) for name, most in reach.items() for lag in range(1, most + 1)]

    def _use(self, room: str, count: int) -> None:
        self._room[room] -= count
        if self._room[room] < 0:
            raise NotACohort

    def _step(self, stage: int, kind: Hashable, layout: Layout) -> tuple[Step, Layout]:
        graph = self.graph
        slots: dict[int, Expression] = {}
        arriving: dict[Compartment, list[tuple[_Source, _Path]]] = defaultdict(list)
        checks: dict[Expression, Check] = {}
        for compartment, slot, timed_slot in layout:
            check()
            total = slots[slot] = graph.leaf(slot, BY_MASS)
            by_time = None
            if timed_slot is not None:
                by_time = slots[timed_slot] = graph.leaf((timed_slot,), BY_MASS | BY_TIME_IN_STATE)
            if (kind, compartment) not in self._paths:
                self._paths[kind, compartment] = self._paths_from(compartment, stage)
            paths, own_checks = self._paths[kind, compartment]
            self._use("moves", len(paths))
            checks |= {each.expression: each for each in own_checks}
            source = _Source(compartment, total, by_time, len(paths))
            for path in paths:
                arriving[path.target].append((source, path))

        masses: dict[Expression, int] = {}
        following = []
        tallies: list[Tally] = []
        for target in sorted(arriving, key=repr):
            total, by_time = self._masses_in(target, arriving[target])
            tallies += self._tallies_in(target, total, arriving[target])
            if kind is not None:
                slot = masses.setdefault(total, len(masses))
                timed_slot = None if by_time is None else masses.setdefault(by_time, len(masses))
                following.append((target, slot, timed_slot))
        step = Step([slots[slot] for slot in sorted(slots)], [*masses], tallies, [*checks.values()])
        return step, tuple(following)

    def _masses_in(
        self, target: Compartment, arrivals: list[tuple[_Source, _Path]]
    ) -> tuple[Expression, Expression | None]:
        """Return a compartment's new mass, and the same by time in state if that is needed."""
        graph = self.graph
        is_timed = self._is_timed(target)
        chances: dict[tuple[_Source, bool], list[Expression]] = defaultdict(list)
        for source, path in arrivals:
            chances[source, is_timed and path.stays].append(path.probability)
        entering: list[Expression] = []
        staying: list[Expression] = []
        stayed: list[Expression] = []
        for (source, stays), each in chances.items():
            probability = graph.one if len(each) == source.paths else graph.sum(each)
            if stays:
                assert source.by_time is not None
                staying += [source.by_time, *graph.linear(probability)]
            (stayed if stays else entering).append(self._flow(source, probability))
        total = graph.sum([graph.sum(entering), *stayed])
        return total, graph.shift(graph.sum(entering), *staying) if is_timed else None

    def _flow(self, source: _Source, share: Expression) -> Expression:
        graph = self.graph
        level, slope, timed = graph.linear(share)
        if slope is graph.zero:
            return source.total * level
        assert source.by_time is not None
        return graph.apply("+", source.total * level, slope * graph.dot(source.by_time, timed))

    def _is_timed(self, compartment: Compartment) -> bool:
        if (counted := self.tables.counted) is None:
            return False
        return compartment[1][self._carried.index((counted, 1))] in self.tables.timed_states

    def _tallies_in(
        self, target: Compartment, mass: Expression, arrivals: list[tuple[_Source, _Path]]
    ) -> Iterator[Tally]:
        """Yield what is earned on the way into a compartment whose new mass is this."""
        for account in dict.fromkeys(each for _, path in arrivals for each in path.amounts):
            amounts = [path.amounts.get(account) for _, path in arrivals]
            if (
                (same := amounts[0])
                and len(set(amounts)) == 1
                and not same.varies & BY_TIME_IN_STATE
            ):
                yield self._tally(account, target[0], mass, same)
                continue
            for (source, path), amount in zip(arrivals, amounts, strict=True):
                if amount is not None:
                    yield self._tally_of_a_path(account, source, path.probability * amount)

    def _tally_of_a_path(self, account: Account, source: _Source, amount: Expression) -> Tally:
        start = source.compartment[0]
        if not amount.varies & BY_TIME_IN_STATE:
            return self._tally(account, start, source.total, amount)
        timed = [each for each in amount.factors() if each.varies & BY_TIME_IN_STATE]
        others = self.graph.product(each for each in amount.factors() if each not in timed)
        return self._tally(account, start, self._flow(source, self.graph.product(timed)), others)

    def _tally(self, account: Account, start: int, mass: Expression, amount: Expression) -> Tally:
        if amount not in self._factors:
            parts: tuple[list[Expression], ...] = ([], [], [])
            for each in amount.factors():
                parts[each.needs_draws if each.varies else 2].append(each)
            self._factors[amount] = [self.graph.product(each) for each in parts]
        return Tally(account, start, mass, *self._factors[amount])

    def _paths_from(self, compartment: Compartment, stage: int) -> tuple[list[_Path], list[Check]]:
        """Return the ways in which a stage can turn out, and what must hold for its rows."""
        nodes = self._closing if stage == self._horizon else self._template.stage(stage)
        start, carried = compartment
        known: dict[Lagged, Any] = dict(zip(self._carried, carried, strict=True))
        known |= {(n, 0): s for n, s in zip(self.starts, self._start_states[start], strict=True)}
        branches = [(known, self.graph.one)]
        checks: list[Check] = []
        for node in _parents_first([node for node in nodes if isinstance(node, Chance)]):
            longer = []
            for states, probability in branches:
                outcomes, own_checks = self.tables.row(node, _row_in(node, states))
                checks += [each for own in own_checks for each in self._at_its_worst(own, states)]
                if node.name not in self._looked_at and not self._with_probabilities:
                    longer.append((states, probability))
                    continue
                longer += [
                    (states | {(node.name, 0): state}, probability * self._timed(chance, states))
                    for state, chance in outcomes
                ]
            self._use("paths", len(longer) - len(branches))
            branches = longer
        self._use("paths", 1)
        paths = [
            _Path(
                target=(start, tuple([states.get((name, lag - 1)) for name, lag in self._carried])),
                stays=self._stays(states),
                probability=probability,
                amounts=dict(self._amounts(nodes, states)),
            )
            for states, probability in branches
        ]
        return paths, checks

    def _at_its_worst(self, own: Check, states: dict[Lagged, Any]) -> list[Check]:
        """Return a check for only the times in a state at which it could first fail."""
        graph = self.graph
        whole = self._timed(own.expression, states)
        level, slope, timed = graph.linear(whole)
        if timed.varies != BY_TIME_IN_STATE:
            return [own._replace(expression=whole)]
        ends = graph.extremes(timed, self.tables.stage)
        return [own._replace(expression=graph.apply("+", level, slope * end)) for end in ends]

    def _stays(self, states: dict[Lagged, Any]) -> bool:
        counted = self.tables.counted or ""
        return (counted, 0) in states and states[counted, 0] == states[counted, 1]

    def _timed(self, cell: Expression, states: dict[Lagged, Any]) -> Expression:
        """Return a cell with this stage's time in state put in terms of the last one's."""
        if not cell.varies & BY_TIME_IN_STATE:
            return cell
        graph = self.graph
        before = self.tables.time_before
        now = graph.apply("+", before, graph.one) if self._stays(states) else graph.one
        return graph.substituted(cell, self.tables.time_now, now)

    def _amounts(
        self, nodes: Sequence[Node], states: dict[Lagged, Any]
    ) -> Iterator[tuple[Account, Expression]]:
        graph = self.graph
        stage = self.tables.stage
        for node in nodes:
            if not isinstance(node, Value):
                if self._with_probabilities:
                    yield Account(node.name, states[node.name, 0]), graph.one
                continue
            origin = self._template.origin[node.name]
            amount = self._timed(graph.of(node.table[_row_in(node, states)]), states)
            if is_late := origin != node.name:
                amount = graph.substituted(amount, stage, graph.apply("-", stage, graph.one))
            if amount is not graph.zero:
                yield Account(origin, states.get((self._by or "", 0)), is_late), amount


class _Source(NamedTuple):
    """A compartment as a stage begins, with its masses and the number of paths out of it."""

    compartment: Compartment
    total: Expression
    by_time: Expression | None
    paths: int


def _row_in(node: Node, states: dict[Lagged, Any]) -> tuple[int, ...]:
    return tuple([states[_lagged(parent)] for parent in node.given])


@lru_cache(maxsize=1024)
def _lagged(parent: str) -> Lagged:
    name, lag, _ = read_reference(parent)
    return name, lag


def _parents_first(nodes: list[Chance]) -> list[Chance]:
    place = {node.name: index for index, node in enumerate(nodes)}
    parents = [[place[parent] for parent in node.given if parent in place] for node in nodes]
    return [nodes[index] for index in topological_order(parents)]


def _require_suitable(nodes: Sequence[Node], net: StagedNetwork) -> None:
    counters = {node.name for node in net.nodes if isinstance(node, Counting)}
    for node in nodes:
        if not isinstance(node, Chance | Value) or node.name in net.numeric:
            raise NotACohort
        if any(_lagged(parent)[0] in counters for parent in node.given):
            raise NotACohort
        if isinstance(node, Chance) and not net.has_short_counters:
            written = (node.table, *(as_written(node.by_stage) or {}).values())
            if any(map(_is_dense, written)):
                raise NotACohort


def _is_dense(table: Any) -> bool:
    if not isinstance(table, np.ndarray):
        return True
    if formulas := formulas_of(table):
        table = (formulas.formula_table.cells != FIXED) | (formulas.formula_table.constants != 0)
    return bool(np.count_nonzero(table) > max(_MOST_DENSE_ENTRIES, _DENSE_SHARE * table.size))
