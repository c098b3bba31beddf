"""The order in which decisions can be solved one at a time, found from the graph alone.

A decision can go first when the expected total of the value nodes below it, given what it knows,
needs no other decision's rule. Those value nodes and the tables they need are its *tail*. Cutting
the tail turns the decision into a value node over its requisite observations, and what is left is
again a network (Zhang 1994, chapters 5 to 7; Lauritzen and Nilsson 2001).

Each cut visits only its own tail, so a chain of decisions takes linear time.
"""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from decisionnet.budget import checked
from decisionnet.graph.dag import (
    ABSENT,
    CHANCE,
    DECISION,
    VALUE,
    Graph,
    Knows,
    Nodes,
    invert,
    reachable,
)
from decisionnet.graph.separation import Reach, bayes_ball, reach_below


class Tail(NamedTuple):
    """All that is needed to solve one decision, or with no decision, to total what is left."""

    decision: int | None
    observed: Nodes
    """The requisite observations, highest number first."""
    values: list[int]
    """Value nodes, and solved decisions that now stand for the value of their tails."""
    tables: list[int]
    below: list[int]
    """The decision's descendants, which go when the tail is cut."""
    connected: Collection[int] = ()
    """The unknown nodes that would tell the decision something about these values."""


class Peeling:
    """A network from which tails are being cut. Iterating cuts as many as can be cut."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.kinds = list(graph.kinds)
        self.parents = list(graph.parents)
        self.undecided = dict.fromkeys(reversed(graph.decisions))
        # Arcs into solved decisions, which `graph.children` does not have.
        self._solved_children: dict[int, Nodes] = {}
        self._remembered_by = dict.fromkeys(graph.decisions, 0)
        for earlier in graph.remembers.values():
            for decision in earlier:
                self._remembered_by[decision] += 1

    def __iter__(self) -> Iterator[Tail]:
        yield from self.without_pruning()
        while self.undecided and self._drop_removable_arcs():
            yield from self.without_pruning()

    def without_pruning(self) -> Iterator[Tail]:
        """Cut the tails that can be cut with every arc into an undecided decision in place."""
        before = None
        while 0 < len(self.undecided) != before:
            before = len(self.undecided)
            for decision in checked(list(self.undecided)):
                if (tail := self.tail(decision)) is not None:
                    self.cut(tail)
                    yield tail

    def requisite(self, *, pruning: bool = True) -> Iterator[tuple[int, Nodes]]:
        """Each decision with those of its observations that can matter, in any network.

        Without ``pruning``, a decision whose tail cannot be cut keeps all that it knows.
        """
        for tail in self if pruning else self.without_pruning():
            assert tail.decision is not None
            yield tail.decision, tail.observed
        for decision in self.undecided:
            yield decision, self.graph.known(decision)

    def fork(self, graph: Graph) -> Peeling:
        """Return a copy that goes on in ``graph``, where the decisions may observe other nodes."""
        fork = copy.copy(self)
        fork.graph = graph
        fork.kinds = self.kinds.copy()
        fork.parents = self.parents.copy()
        fork.undecided = self.undecided.copy()
        if graph.decisions is not self.graph.decisions:
            fork.undecided = {d: None for d in reversed(graph.decisions) if d in self.undecided}
        fork._remembered_by = self._remembered_by.copy()
        fork._solved_children = self._solved_children.copy()
        for decision in self.undecided:
            fork.parents[decision] = graph.parents[decision]
        return fork

    def tail(self, decision: int) -> Tail | None:
        """Return the tail of ``decision``, or None if it cannot be solved yet."""
        if self._remembered_by[decision] or (below := self.descendants(decision)) is None:
            return None
        return self.tail_knowing(decision, below, self.graph.knows(decision))

    def tail_knowing(self, decision: int, below: list[int], known: Knows) -> Tail | None:
        """Return the tail of a decision with these descendants, if it knew this."""
        values = [node for node in below if self.kinds[node] == VALUE]
        reach = self.reach(values, known)
        if reach.needs_rule:
            return None
        observed = reach.observed
        observed.update(self.graph.conditions.get(decision, ()))
        observed.discard(decision)
        requisite = tuple(sorted(observed, reverse=True))
        return Tail(decision, requisite, values, list(reach.tables), below, reach.connected)

    def reach(self, values: list[int], known: Knows, others: Collection[int] = ()) -> Reach:
        """Return what these values and ``others`` depend on, up to the first rule they need."""
        parents = self.parents
        targets = [parent for value in values for parent in parents[value]]
        targets.extend(others)
        return bayes_ball(
            self.kinds, parents, self.graph.children, targets, known, stop_at_rule=True
        )

    def cut(self, tail: Tail) -> None:
        decision = tail.decision
        assert decision is not None
        for node in tail.below:
            self.kinds[node] = ABSENT
            self._solved_children.pop(node, None)
        self.kinds[decision] = VALUE if tail.values else ABSENT
        self.parents[decision] = tail.observed
        if tail.values:
            for node in tail.observed:
                self._solved_children[node] = (*self._solved_children.get(node, ()), decision)
        del self.undecided[decision]
        for earlier in self.graph.remembers.get(decision, ()):
            self._remembered_by[earlier] -= 1

    def last_tail(self) -> Tail:
        """Return the value nodes that are left once every decision is solved."""
        values = [node for node, kind in enumerate(self.kinds) if kind == VALUE]
        above = reachable(self.parents, values)
        tables = [node for node in sorted(above) if self.kinds[node] == CHANCE]
        return Tail(None, (), values, tables, [])

    def remainder(self) -> Graph:
        """Return what is left, as a graph with the same numbering and every arc written out."""
        parents = [
            () if kind == ABSENT else sources
            for kind, sources in zip(self.kinds, self.parents, strict=True)
        ]
        for decision in self.undecided:
            parents[decision] = self.graph.known(decision)
        conditions = {d: c for d, c in self.graph.conditions.items() if d in self.undecided}
        return Graph(list(self.kinds), parents, list(reversed(self.undecided)), None, conditions)

    def descendants(self, decision: int) -> list[int] | None:
        """None if there is an undecided decision among them."""
        kinds = self.kinds
        children = self.graph.children
        turn = self.graph.turn
        below = [decision]
        seen = {decision}
        for node in below:
            for child in children[node]:
                if child in turn:
                    if kinds[child] == DECISION:
                        return None
                elif kinds[child] != ABSENT and child not in seen:
                    seen.add(child)
                    below.append(child)
        for node in below[:]:
            for child in self._solved_children.get(node, ()):
                if kinds[child] == VALUE and child not in seen:
                    seen.add(child)
                    below.append(child)
        return below[1:]

    def _drop_removable_arcs(self) -> bool:
        """Remove the arcs that cannot matter to the undecided decisions. True if any went."""
        whole = self.remainder()
        pruned = without_removable_arcs(whole)
        Peeling.__init__(self, pruned)
        return pruned is not whole


class JointPeeling(Peeling):
    """For value nodes that multiply, as under exponential utility.

    A value node that a decision does not influence then acts on it like evidence: it shifts the
    weight of whatever hidden nodes it shares with those that the decision does influence.
    """

    def __iter__(self) -> Iterator[Tail]:
        return self.without_pruning()

    def tail_knowing(self, decision: int, below: list[int], known: Knows) -> Tail | None:
        kinds = self.kinds
        values = [node for node in below if self.kinds[node] == VALUE]
        reach = bayes_ball(
            kinds,
            self.parents,
            _Children(self.graph.children, self._solved_children, self.graph.turn, kinds),  # type: ignore[arg-type]
            [parent for value in values for parent in self.parents[value]],
            lambda node: kinds[node] == VALUE or known(node),
            stop_at_rule=True,
            entering=(CHANCE, DECISION, VALUE),
        )
        if reach.needs_rule:
            return None
        linked = [node for node in reach.tables if kinds[node] == VALUE and node not in values]
        observed = {n for n in reach.observed if kinds[n] != VALUE} - {decision}
        observed.update(self.graph.conditions.get(decision, ()))
        return Tail(
            decision,
            tuple(sorted(observed, reverse=True)),
            values + linked,
            [node for node in reach.tables if kinds[node] != VALUE],
            below + linked,
        )


@dataclass
class _Children:
    """Each node's children, where a solved decision hangs from its requisite observations."""

    drawn: Sequence[Sequence[int]]
    solved: dict[int, Nodes]
    decisions: Collection[int]
    kinds: Sequence[int]

    def __getitem__(self, node: Any) -> Any:
        drawn = [
            c for c in self.drawn[node] if c not in self.decisions or self.kinds[c] == DECISION
        ]
        return [*drawn, *self.solved.get(node, ())]


def without_removable_arcs(graph: Graph) -> Graph:
    """Return the minimal reduction of a graph with its arcs written out (Lauritzen and Nilsson).

    An arc into a decision goes when its source says nothing about the value nodes below, given
    the decision's other parents. This holds in any network, and one removal can allow another.
    """
    kinds = graph.kinds
    parents = list(graph.parents)
    children = invert(graph.parents)
    changed: dict[int, Nodes] = {}
    settled = False
    while not settled:
        settled = True
        for decision in checked(reversed(graph.decisions)):
            if not parents[decision]:
                continue
            requisite = reach_below(kinds, parents, children, decision).observed
            requisite.update(graph.conditions.get(decision, ()))
            for parent in parents[decision]:
                if parent not in requisite:
                    children[parent].remove(decision)
                    settled = False
            kept = tuple(parent for parent in parents[decision] if parent in requisite)
            if kept != parents[decision]:
                parents[decision] = changed[decision] = kept
    return graph.with_parents(changed) if changed else graph
