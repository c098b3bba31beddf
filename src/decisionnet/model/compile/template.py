"""What each stage holds, as plain nodes whose parents are named relative to it.

Counting and random stage lengths are turned into nodes here, so that nothing else needs to know
about them. A reward counted at the end of a stage becomes a value node of the next. Random
lengths become a node, *running*, that survives each stage with probability equal to that stage's
discount, and without which nothing counts. Stage ``horizon`` is the closing stage: it holds what
is at the end, and the chance nodes which that needs.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from decisionnet.budget import checked
from decisionnet.errors import Fault, ModelError, quote
from decisionnet.model.cells import fresh_name
from decisionnet.model.conditions import MISSING, Implied
from decisionnet.model.frozen import read_only
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.numeric import as_ordinary
from decisionnet.model.parameters.computed import numbers_of
from decisionnet.model.staged.clock import SIMPSON, Clock
from decisionnet.model.staged.counting import (
    chosen_within_a_stage,
    counting_of,
    first_whole_stage,
    share_at_start,
)
from decisionnet.model.staged.timing import ONCE, lag_of
from decisionnet.model.stages import Schedule, lagged, read_reference

_AT_END = " (at its end)"


class Template:
    """The nodes of one stage, from which any stage's copies are made.

    Attributes
    ----------
    deepest
        The most stages back that anything reaches. From that stage on, all have the same arcs.
    settles, skips
        From this stage on all have the same tables too, unless some are skipped in a pattern.
    origin
        For each node of a stage, the user's node that it stands for.
    """

    def __init__(self, nodes: Mapping[str, Node], clock: Clock, duration: Value | None) -> None:
        self.nodes = nodes
        self.clock = clock
        self.duration = duration
        self.once = {name for name, node in nodes.items() if node.at in ONCE}
        self.each = [node for node in nodes.values() if node.at not in ONCE]
        self._late_names = {name: fresh_name(name + _AT_END, nodes) for name in nodes}
        self.origin = {late: name for name, late in self._late_names.items()}
        self.origin |= {name: name for name in nodes}
        varying = {
            n.name: n.by_stage for n in self.each if not isinstance(n, Decision) and n.by_stage
        }
        self._tables = {name: Schedule([*tables]) for name, tables in varying.items()}
        self._variants = {name: [*tables.values()] for name, tables in varying.items()}
        self._present = {
            node.name: Schedule([node.at]) for node in self.each if node.at is not None
        }
        self._schedules = [*self._tables.values(), *self._present.values()]
        self._has_simpson = any(self._counting(node) == SIMPSON for node in self.each)
        self.skips = self._has_simpson or any(schedule.skips for schedule in self._schedules)
        factors = sorted(set(clock.factors.values()) - {1.0}) if duration else []
        self.running = {
            factor: fresh_name(f"(running {place})" if factors[1:] else "(running)", nodes)
            for place, factor in enumerate(factors, 1)
        }
        self._chosen = chosen_within_a_stage(self.each)

        self._late = [n for n in self.each if isinstance(n, Value) and self._counting(n) != "start"]
        lags = [lag_of(p) + (node in self._late) for node in self.each for p in _parents(node)]
        lags += [lag_of(p) for node in nodes.values() if node.at == "end" for p in _parents(node)]
        self.deepest = max([1, *lags])
        self.settles = max(
            [self.deepest, *[s.last_named + 1 + bool(self._late) for s in self._schedules]]
        )
        self._made: dict[Hashable, list[Node]] = {}
        changes = [stage for schedule in self._schedules for stage in schedule.changes]
        late = [stage + 1 for stage in changes] if self._late else []
        self._changes = sorted({*range(self.deepest + 1), *changes, *late})

    def kind(self, stage: int) -> Hashable:
        """Stages of the same kind hold the same nodes and tables."""
        if not self._schedules and not self._has_simpson:
            return min(stage, self.deepest)
        stages = (stage, stage - 1) if self._late else (stage,)
        tables = [schedule.find(each) for schedule in self._schedules for each in stages]
        horizon = self.clock.horizon
        weighed = [each for each in stages if self._has_simpson and 0 <= each < (horizon or 0)]
        shares = [share_at_start(SIMPSON, each, horizon) for each in weighed]
        return (min(stage, self.deepest), *tables, *shares)

    def same_since(self, stage: int) -> int:
        """Return a stage from which all up to this one are of one kind."""
        if self.skips:
            return stage
        return self._changes[bisect_right(self._changes, stage) - 1]

    def groups(self, count: int, *, closing: bool) -> list[tuple[int, list[Node]]]:
        """Return the start, the first stages and perhaps the closing one, each with its number."""
        groups = [
            (0, self.start()),
            *[(stage, self.stage(stage)) for stage in checked(range(count))],
        ]
        return [*groups, (count, self.closing(count))] if closing else groups

    def start(self) -> list[Node]:
        return [_plain(node) for node in self.nodes.values() if node.at == "start"]

    def stage(self, stage: int) -> list[Node]:
        if (kind := self.kind(stage)) not in self._made:
            nodes = [*self._running(stage), *self._own(stage), *self._carried(stage)]
            self._made.setdefault(kind, nodes)
        return self._made[kind]

    def closing(self, stage: int) -> list[Node]:
        """Return what follows the last stage, when that is the one before ``stage``."""
        ends = [self._discounted(_plain(node)) for node in self.nodes.values() if node.at == "end"]
        nodes = [
            self._sighted(self._existing(n, stage)) if isinstance(n, Decision) else n for n in ends
        ]
        nodes += self.owed(stage)
        following = {n.name: n for n in (*self._running(stage), *self._own(stage, closing=True))}
        needed = [(node, parent) for node in nodes for parent in node.given]
        while needed:
            user, parent = needed.pop()
            if isinstance(node := following.pop(parent, None), Decision):
                message = (
                    f"after the last stage there is no {quote(parent)}, which it needs. The last "
                    f"choice is {quote(lagged(parent, 1))}."
                )
                raise ModelError(Fault(message, self.origin.get(user.name), ("given",)))
            if node is not None:
                nodes.append(node)
                needed += [(user, above) for above in node.given]
        for node in nodes:
            if absent := [parent for parent in node.given if lag_of(parent) > stage]:
                raise ModelError(
                    Fault(
                        f"there are too few stages for {quote(absent[0])}.", node.name, ("given",)
                    )
                )
        return nodes

    def owed(self, stage: int) -> list[Node]:
        """Return what counts in this stage and was earned in the one before, such as its moves."""
        events = [node for node in self.each if isinstance(node, Value) and node.on]
        return [*self._carried(stage), *self._rewards(events, stage)]

    def factor(self, node: Value) -> float:
        """Return what is left of a value node's weight after each stage, *running* apart."""
        return 1.0 if self.duration else self.clock.factors[node.criterion]

    def is_running(self, node: Value) -> bool:
        """Whether a stage's value node has gained *running* as its first parent."""
        return any(read_reference(p).name in self.running.values() for p in node.given[:1])

    def _counting(self, node: Node) -> str:
        return counting_of(node, self.clock.counting)

    def _own(self, stage: int, *, closing: bool = False) -> Iterator[Node]:
        for node in self.each:
            if isinstance(node, Decision):
                yield self._sighted(self._existing(node, stage))
            elif isinstance(node, Chance):
                yield self._tabled(node, stage)
            elif not closing:
                yield from self._rewards([node], stage)

    def _rewards(self, values: Iterable[Value], stage: int) -> Iterator[Node]:
        """Yield the part of each of these that counts at the start of the stage."""
        for node in values:
            if share := share_at_start(self._counting(node), stage, self.clock.horizon):
                share *= self.clock.periods_in_a_stage(node.per)
                yield self._discounted(_scaled(self._tabled(node, stage), share))

    def _carried(self, stage: int) -> Iterator[Node]:
        """Yield the last stage's rewards that count now, on the states that it has led to."""
        for node in self._late if stage else ():
            share = 1 - share_at_start(self._counting(node), stage - 1, self.clock.horizon)
            share *= self.clock.periods_in_a_stage(node.per)
            earned = _scaled(self._tabled(node, stage - 1, late=True), share)
            given = tuple(self._from_the_next(parent) for parent in earned.given)
            yield self._discounted(replace(earned, name=self._late_names[node.name], given=given))

    def _from_the_next(self, parent: str) -> str:
        """Return a parent of a reward that is counted at the end, as the next stage names it."""
        name, lag, _ = read_reference(parent)
        return lagged(name, lag + (name in self._chosen and name not in self.once))

    def _tabled(self, node: Any, stage: int, *, late: bool = False) -> Any:
        """Return the node with this stage's table, as it is at the stage's end if ``late``."""
        given = tuple(parent for parent in node.given if lag_of(parent) <= stage)
        table = node.table
        variant = self._tables[node.name].find(stage) if node.name in self._tables else None
        whole = late and stage >= first_whole_stage(node, self._chosen)
        if variant is not None and stage != getattr(node.by_stage, "only_when_late", None):
            table = self._variants[node.name][variant]
        elif whole:
            given = node.given
            table = table if variant is None else self._variants[node.name][variant]
        elif len(given) < len(node.given):
            given = tuple(parent for parent in given if not lag_of(parent))
            table = node.first
        if node.name in self._present and self._present[node.name].find(stage) is None:
            shape = [len(self.nodes[read_reference(parent).name].states) for parent in given]  # type: ignore[union-attr]
            table = None if node.table is None else np.zeros(shape)
        return replace(_plain(node), given=given, table=numbers_of(table))

    def _existing(self, node: Decision, stage: int) -> Decision:
        forbidden: Any = {
            option: [*_situations_so_far(option, cases, stage)]
            for option, cases in (node.forbidden or {}).items()
        }
        if node.name in self._present and self._present[node.name].find(stage) is None:
            # The empty lists never match. They keep the same nodes in the rule at every stage.
            never = [
                dict.fromkeys(case, ()) for cases in forbidden.values() for case in cases if case
            ]
            forbidden = {o: never if o == node.otherwise else [{}] for o in node.options}
        given = tuple(parent for parent in node.given if lag_of(parent) <= stage)
        return Decision(node.name, as_ordinary(node.options), given, forbidden or None)

    def _running(self, stage: int) -> Iterator[Node]:
        for factor, name in self.running.items():
            assert self.duration is not None
            if not stage:
                yield Chance(
                    name,
                    ("yes", "no"),
                    (),
                    None if self.duration.table is None else read_only(np.array([1.0, 0.0])),
                    helper=True,
                )
                continue
            given = [p if p in self.once else lagged(p, 1) for p in (name, *self.duration.given)]
            table = None
            if self.duration.table is not None:
                goes_on = np.stack(
                    [factor**self.duration.table, np.zeros(self.duration.table.shape)]
                )
                table = np.stack([goes_on, 1 - goes_on], axis=-1)
            yield Chance(name, ("yes", "no"), tuple(given), read_only(table), helper=True)

    def _sighted(self, node: Decision) -> Decision:
        """With one rate, seeing *running* changes no choice, and keeps the past out of the rule."""
        if len(self.running) != 1 or len(set(self.clock.factors.values())) != 1:
            return node
        return replace(node, given=(*node.given, *self.running.values()))

    def _discounted(self, node: Node) -> Node:
        if not isinstance(node, Value) or not (
            name := self.running.get(self.clock.factors[node.criterion])
        ):
            return node
        table = None if node.table is None else np.stack([node.table, np.zeros(node.table.shape)])
        return replace(node, given=(name, *node.given), table=table)


def _parents(node: Node) -> list[str]:
    cases = [case for each in (getattr(node, "forbidden", None) or {}).values() for case in each]
    return [*node.given, *[name for case in cases for name in case]]


def _plain(node: Any) -> Any:
    """Return the node without what says when it is."""
    if isinstance(node, Value):
        return Value(node.name, node.given, numbers_of(node.table), criterion=node.criterion)
    if isinstance(node, Chance):
        states = as_ordinary(node.states)
        return Chance(node.name, states, node.given, numbers_of(node.table), helper=node.helper)
    return Decision(node.name, as_ordinary(node.options), node.given, node.forbidden)


def _scaled(node: Value, share: float) -> Value:
    return (
        node
        if node.table is None or share == 1
        else replace(node, table=np.asarray(node.table * share))
    )


def _situations_so_far(option: str, cases: Any, stage: int) -> Iterator[Any]:
    """Yield the forbidden situations of a stage before which some of their nodes do not exist."""
    for case in cases:
        existing = {name: states for name, states in case.items() if lag_of(name) <= stage}
        # A condition on a node that does not exist fails, so the decision does not arise.
        if len(existing) == len(case) or (isinstance(case, Implied) and option != MISSING):
            yield existing
