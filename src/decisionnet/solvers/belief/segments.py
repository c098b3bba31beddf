"""Cuts a staged model at its decisions.

At each decision, the *state* is the joint of the nodes so far that something later still depends
on. A segment runs from one decision to the next. For each state and option it lists what can
happen: the next state, what is newly seen, and the expected rewards on the way.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from decisionnet.errors import LimitError, ModelError, listing
from decisionnet.limits import Budget
from decisionnet.model.findings import Findings
from decisionnet.model.forbidden import allowed_options, conditions_of
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.staged.counting import with_descendants
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.staged.template import RUNNING
from decisionnet.model.stages import lagged, read_reference
from decisionnet.model.tables import Frame, filled
from decisionnet.tensor import Array, Factor
from decisionnet.tensor.rows import distinct_rows, every_row, with_column
from decisionnet.tensor.sparse import nonzeros_of

MOST_STATES = 1_000_000
_JOB = "Listing what can happen in a stage"


class Space(NamedTuple):
    """The states at a decision. Its nodes are named relative to that decision's stage."""

    decision: str
    nodes: tuple[str, ...]
    known: tuple[bool, ...]
    early: int
    """Its stage, up to the one from which all are alike."""


@dataclass(eq=False)
class Segment:
    """Entry i goes from ``source[i]``, which is state * options + option, to ``target[i]``, and
    shows row ``signal[i]`` of ``signals``. The start has one state and one option."""

    before: Space | None
    after: Space | None
    later: int
    """How many stages on the next decision is."""
    allowed: Array
    sees: tuple[str, ...]
    signals: Array
    source: Array
    target: Array
    signal: Array
    chance: Array
    rewards: list[tuple[Value, Array]]
    """For each state and option, discounted to this decision's stage but not weighted."""


class Cutter:
    def __init__(self, net: StagedNetwork, findings: Findings, budget: Budget) -> None:
        self.net, self.template, self.findings, self.budget = net, net.template, findings, budget
        template, horizon = net.template, net.clock.horizon
        steady = template.stage(template.deepest)
        later = [*steady, *(template.closing(horizon) if horizon else ())]
        self.states = {
            n.name: n.states for n in (*template.start(), *later) if not isinstance(n, Value)
        }
        self._carried = {
            n.name for n in steady if isinstance(n, Chance) and any("@" in p for p in n.given)
        }
        # How far back later stages look at each node: to use it, and to see it.
        self._used, self._seen = dict.fromkeys(self.states, 0), dict.fromkeys(self.states, 0)
        for node in (*later, *net.nodes):
            for parents, reach in zip(_needs(node), (self._used, self._seen), strict=True):
                for name, lag, _ in map(read_reference, parents if node.at != "start" else ()):
                    reach[name] = max(reach[name], 1 if name in template.once else lag)
        self._events: dict[Hashable, list[Node]] = {}
        self._made: dict[Hashable, Segment] = {}
        self._signal_names: dict[Segment, list[tuple[str, ...]]] = {}

    def shape(self, space: Space | None) -> list[int]:
        return (
            [len(self.states[read_reference(name).name]) for name in space.nodes] if space else []
        )

    def margins(self, space: Space, chances: Array) -> dict[str, Array]:
        """Each node's part of a distribution over the states."""
        joint = chances.reshape(self.shape(space))
        return {
            name: np.einsum(joint, range(joint.ndim), [axis])
            for axis, name in enumerate(space.nodes)
        }

    def signal_names(self, segment: Segment) -> list[tuple[str, ...]]:
        if segment not in self._signal_names:
            states = [self.states[read_reference(name).name] for name in segment.sees]
            self._signal_names[segment] = [
                tuple(each[i] for each, i in zip(states, row, strict=True))
                for row in segment.signals.tolist()
            ]
        return self._signal_names[segment]

    def __iter__(self) -> Iterator[tuple[int, Segment]]:
        """Each segment with the stage at which it begins, to the end or for ever."""
        stage, space, horizon = 0, None, self.net.clock.horizon
        while True:
            ahead = 0 if horizon is None else max(stage + 2 - horizon, 0)
            key = (space, self.template.kind(stage), self.template.kind(stage + 1), ahead)
            if (segment := self._made.get(key)) is None:
                segment = self._made[key] = _Walk(self, space, stage).run()
            yield stage, segment
            if segment.after is None:
                return
            stage, space = stage + segment.later, segment.after

    def events(self, stage: int) -> list[Node]:
        """A stage's nodes in the order in which they happen.

        What carries over comes as early as it can, so that beliefs are about the present. Other
        chance nodes come only when needed, which keeps them out of the state.
        """
        template, closing = self.template, stage == self.net.clock.horizon
        if (key := (template.kind(stage), closing)) in self._events:
            return self._events[key]
        nodes = template.closing(stage) if closing else template.stage(stage)
        waiting = {node.name: node for node in (nodes if stage else [*template.start(), *nodes])}
        order: list[Node] = []

        def happen(name: str) -> None:
            stack = [name]
            while stack:
                if stack[-1] not in waiting:
                    stack.pop()
                elif missing := [
                    parent for parent in waiting[stack[-1]].given if parent in waiting
                ]:
                    stack += missing
                else:
                    order.append(waiting.pop(stack.pop()))
                    ready = [
                        n
                        for n in waiting.values()
                        if isinstance(n, Value) and waiting.keys().isdisjoint(n.given)
                    ]
                    order.extend(waiting.pop(value.name) for value in ready)

        for decision in [name for name in self.net.decisions if name in waiting]:
            undecided = {name for name, node in waiting.items() if isinstance(node, Decision)}
            open_choice = with_descendants(undecided, waiting.values())
            for name in [
                *[n for n in waiting if n in self._carried and n not in open_choice],
                decision,
            ]:
                happen(name)
        for name in list(waiting):
            happen(name)
        return self._events.setdefault(key, order)

    def needed_later(self, name: str, known: bool) -> bool:
        """Whether a later stage looks at this node of the present stage, or of one before."""
        base, lag, _ = read_reference(name)
        return lag < self._used[base] or (not known and lag < self._seen[base])


def _needs(node: Node) -> tuple[list[str], list[str]]:
    """The nodes whose states it uses, and those that it only sees."""
    if isinstance(node, Decision):
        return conditions_of(node.forbidden or {}), list(node.given)
    return list(node.given), []


class _Walk:
    """Extends rows node by node, from every state and option to the next decision."""

    def __init__(self, cutter: Cutter, space: Space | None, stage: int) -> None:
        self.cutter, self.space, self.stage, self.first_stage = cutter, space, stage, stage
        self.columns: list[str] = list(space.nodes) if space else []
        self.known = {
            name
            for name, known in zip(self.columns, space.known if space else (), strict=True)
            if known
        }
        self.pending = cutter.events(stage)
        shape = cutter.shape(space)
        if math.prod(shape) > MOST_STATES:
            raise LimitError(
                f"The state at a decision is the joint of {listing(self.columns)}, which has over "
                f"{MOST_STATES:,} values. That is the limit for solving over beliefs."
            )
        self.rows, self.allowed = every_row(shape), np.ones((1, 1), dtype=bool)
        self.source: Array = np.zeros(1, dtype=int)
        if space:
            place = [node.name for node in self.pending].index(space.decision)
            decision, self.pending = self.pending[place], self.pending[place + 1 :]
            self.allowed = self._allowed(decision)
            self.source = np.flatnonzero(self.allowed)
            state, option = np.divmod(self.source, self.allowed.shape[1])
            self.rows = with_column(self.rows[state], option)
            self.columns.append(space.decision)
            self.known.add(space.decision)
        self.chance: Array = np.ones(len(self.rows))
        self.gathered: dict[str, tuple[Value, Array]] = {}
        self.banked: list[tuple[Value, Array]] = []
        self.unused = set(cutter.findings) if space is None else set()

    def run(self) -> Segment:
        cutter = self.cutter
        for self.stage in count(self.stage):  # noqa: B020
            while self.pending:
                node = self.pending[0]
                name = cutter.net.copy_name(node.name, self.stage)
                finding = None if self.space else cutter.findings.get(name)
                if isinstance(node, Decision) and finding is None:
                    self._take_readings()
                    return self._finish(node)
                self.pending = self.pending[1:]
                self.unused.discard(name)
                self._take(node, finding)
                self._forget()
            if self.stage == cutter.net.clock.horizon:
                break
            once = cutter.template.once
            older = {n: n if n in once else lagged(*_one_more(n)) for n in self.columns}
            self.columns, self.known = (
                [*older.values()],
                {older[n] for n in self.known if n in older},
            )
            self.pending = cutter.events(self.stage + 1)
        return self._finish(None)

    def _take_readings(self) -> None:
        """Findings on nodes that nothing depends on, which would otherwise come too late."""
        net = self.cutter.net
        for node in self.pending if self.unused else ():
            name = net.copy_name(node.name, self.stage)
            idle = not any(
                read_reference(p).name == node.name for each in net.nodes for p in each.given
            )
            if (
                name in self.unused
                and idle
                and isinstance(node, Chance)
                and set(node.given) <= set(self.columns)
            ):
                self.unused.remove(name)
                self._take(node, self.cutter.findings[name])
                self._forget()

    def _lookup(self, names: Any) -> tuple[Array, ...]:
        return tuple(self.rows[:, self.columns.index(name)] for name in names)

    def _allowed(self, node: Any) -> Array:
        conditions, states = conditions_of(node.forbidden or {}), self.cutter.states
        frame = Frame(
            node.name, conditions, [states[read_reference(name).name] for name in conditions]
        )
        table = allowed_options(node.forbidden or {}, node.options, frame)
        axes = (*[self.columns.index(name) for name in conditions], -1)
        return Factor(axes, table).gathered(tuple(range(len(self.columns))), self.rows)

    def _take(self, node: Node, finding: Any) -> None:
        if isinstance(node, Value):
            weight = self.cutter.template.factor(node) ** (self.stage - self.first_stage)
            earlier = self.gathered.get(node.name, (node, 0.0))[1]
            amounts = weight * self.chance * node.table[self._lookup(node.given)]
            self.gathered[node.name] = (node, earlier + amounts)
            return
        if isinstance(node, Decision):
            origin, state = (
                np.arange(len(self.rows)),
                np.full(len(self.rows), node.options.index(finding)),
            )
            self.known.update(
                n for n in node.given if n in self.columns and not np.ptp(self._lookup([n]))
            )
            if unseen := [
                self.cutter.net.copy_name(n, self.stage) for n in node.given if n not in self.known
            ]:
                raise LimitError(f"{_FINDINGS} Give {listing(unseen)} too.")
            if not self._allowed(node)[origin, state].all():
                raise LimitError(_FINDINGS)
            odds: Array = np.ones(len(origin))
        else:
            table = filled(node.table)
            rows = (
                np.ravel_multi_index(self._lookup(node.given), table.shape[:-1]) + 0 * self.source
            )
            nonzeros = nonzeros_of(table)
            entries = int((nonzeros.starts[rows + 1] - nonzeros.starts[rows]).sum())
            self.cutter.budget.require(
                entries * (len(self.columns) + len(self.gathered) + 10), _JOB
            )
            origin, state, odds = nonzeros.of_rows(rows)
            if finding is not None:
                weights = [
                    s == finding if isinstance(finding, str) else finding[s] for s in node.states
                ]
                odds = odds * np.array(weights, dtype=float)[state]
            elif (
                node.name.startswith(RUNNING)
                and self.space
                and len(self.cutter.template.running) == 1
            ):
                # What is lost here is the discount.
                odds = odds * (state == 0)
        if isinstance(finding, str) or isinstance(node, Decision):
            self.known.add(node.name)
        if self.space and not odds.all():
            self._bank()
        kept = odds > 0
        origin, odds = origin[kept], odds[kept]
        self.rows, self.source = with_column(self.rows[origin], state[kept]), self.source[origin]
        self.columns.append(node.name)
        self.chance = self.chance[origin] * odds
        # Findings are normalised as they come, so that many cannot underflow.
        if finding is not None and not (total := self.chance.sum()):
            raise ModelError(
                f"these findings cannot occur together: {listing(self.cutter.findings)}."
            )
        scale = 1.0 if finding is None else 1 / total
        self.chance *= scale
        self.gathered = {
            name: (v, scale * odds * each[origin]) for name, (v, each) in self.gathered.items()
        }

    def _bank(self) -> None:
        """Rewards so far are kept whatever happens next."""
        self.banked += [
            (v, np.bincount(self.source, each, self.allowed.size))
            for v, each in self.gathered.values()
        ]
        self.gathered = {}

    def _wanted(self) -> list[str]:
        used = {name for node in self.pending for name in _needs(node)[0]}
        seen = {name for node in self.pending for name in _needs(node)[1]}
        closing = self.stage == self.cutter.net.clock.horizon
        return [
            name
            for name in self.columns
            if name in used
            or (name in seen and name not in self.known)
            or (not closing and self.cutter.needed_later(name, name in self.known))
        ]

    def _forget(self) -> None:
        if (wanted := self._wanted()) == self.columns:
            return
        merged, places = distinct_rows(np.stack([self.source, *self._lookup(wanted)], axis=1))
        self.source, self.rows, self.columns = merged[:, 0], merged[:, 1:], wanted
        self.chance = np.bincount(places, self.chance)
        self.gathered = {
            name: (v, np.bincount(places, each)) for name, (v, each) in self.gathered.items()
        }

    def _finish(self, decision: Decision | None) -> Segment:
        cutter, after, sees = self.cutter, None, list[str]()
        if self.unused:
            raise LimitError(_FINDINGS)
        target = np.zeros(len(self.rows), dtype=int)
        if decision:
            sees = [
                n
                for n in decision.given
                if n in self.columns and n not in self.known and not n.startswith(RUNNING)
            ]
            self.known.update(sees)
            nodes = tuple(sorted(self._wanted()))
            early = (
                min(self.stage, cutter.template.deepest)
                if self.stage != cutter.net.clock.horizon
                else -1
            )
            after = Space(decision.name, nodes, tuple(name in self.known for name in nodes), early)
            if math.prod(cutter.shape(after)) <= MOST_STATES:
                target = target + np.ravel_multi_index(self._lookup(nodes), cutter.shape(after))
        signals, signal = distinct_rows(self.rows[:, [self.columns.index(name) for name in sees]])
        self._bank()
        rewards = [(value, amounts.reshape(self.allowed.shape)) for value, amounts in self.banked]
        return Segment(
            *(self.space, after, self.stage - self.first_stage, self.allowed, tuple(sees), signals),
            *(self.source, target, signal, self.chance, rewards),
        )


_FINDINGS = (
    "Solving over beliefs takes findings only as the story so far: every decision up to some "
    "point, with all that it saw."
)


def _one_more(name: str) -> tuple[str, int]:
    reference = read_reference(name)
    return reference.name, reference.lag + 1
