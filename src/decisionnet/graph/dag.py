"""An acyclic graph of numbered chance, decision and value nodes, and what each decision knows."""

from __future__ import annotations

import copy
import heapq
from collections.abc import Callable, Container, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from decisionnet.budget import checked

CHANCE, DECISION, VALUE, ABSENT = range(4)

Nodes = tuple[int, ...]
Arcs = Sequence[Sequence[int]]
Knows = Callable[[int], bool]


def invert(parents: Arcs) -> list[list[int]]:
    """Each node's children."""
    children: list[list[int]] = [[] for _ in parents]
    for node, sources in enumerate(parents):
        for parent in sources:
            children[parent].append(node)
    return children


def reachable(arcs: Arcs, starts: Iterable[int], stops: Container[int] = ()) -> set[int]:
    """Return ``starts`` and all that ``arcs`` lead to from them.

    A path may end at a stop, not pass it.
    """
    found = set(starts)
    stack = list(found)
    while stack:
        for node in arcs[stack.pop()]:
            if node not in found:
                found.add(node)
                if node not in stops:
                    stack.append(node)
    return found


def topological_order(parents: Arcs, children: Arcs | None = None) -> list[int]:
    """Parents before children, and otherwise by number. What a cycle holds up is left out."""
    children = children or invert(parents)
    waiting = [len(sources) for sources in parents]
    ready = [node for node, count in enumerate(waiting) if not count]
    order = []
    while ready:
        node = heapq.heappop(ready)
        order.append(node)
        for child in children[node]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, child)
    return order


def find_cycle(parents: Arcs) -> list[int]:
    """Return the nodes of one cycle, if there is any, with the first again at the end."""
    stuck = set(range(len(parents))).difference(topological_order(parents))
    if not stuck:
        return []
    path: dict[int, int] = {}
    node = min(stuck)
    while node not in path:
        path[node] = len(path)
        node = next(parent for parent in parents[node] if parent in stuck)
    return [node, *reversed(list(path)[path[node] :])]


class Graph:
    """The arcs of a network, and the memory that adds to them.

    Parameters
    ----------
    kinds, parents
        For each node. A decision's parents are what it observes directly.
    decisions
        In an order that agrees with the arcs and with ``remembers``.
    remembers
        For each decision, the decisions whose knowledge and choice it inherits, and so on
        backwards. These arcs are never written out, since there would be quadratically many.
    conditions
        For a decision with forbidden options, the nodes that say when they are forbidden.
    """

    def __init__(
        self,
        kinds: Sequence[int],
        parents: Sequence[Nodes],
        decisions: Sequence[int],
        remembers: Mapping[int, Nodes] | None = None,
        conditions: Mapping[int, Nodes] | None = None,
    ) -> None:
        self.kinds = kinds
        self.parents = parents
        self.decisions = decisions
        self.remembers = remembers or {}
        self.conditions = conditions or {}
        self.children = invert(parents)
        self.values = [node for node, kind in enumerate(kinds) if kind == VALUE]
        self.turn = {decision: turn for turn, decision in enumerate(decisions)}
        self.perfect_recall = all(
            earlier in self.remembers.get(later, ()) for earlier, later in pairwise(decisions)
        )
        # In one line of decisions, a node needs only the turn at which it is first known.
        # Otherwise sets of decisions are held as the bits of an integer.
        self._first_known = [len(decisions)] * len(kinds)
        self._seen_by: dict[int, int] = {}
        self._inherited: dict[int, int] = {}
        if self.perfect_recall:
            for decision in reversed(decisions):
                for node in (decision, *parents[decision]):
                    self._first_known[node] = self.turn[decision]
        elif self.remembers:
            for decision, turn in self.turn.items():
                self._inherited[decision] = bit = 1 << turn
                for earlier in self.remembers.get(decision, ()):
                    self._inherited[decision] |= self._inherited[earlier]
                for node in (decision, *parents[decision]):
                    self._seen_by[node] = self._seen_by.get(node, 0) | bit

    @cached_property
    def key(self) -> Hashable:
        """Equal for graphs that have the same nodes, arcs and memory."""
        return (
            tuple(self.kinds),
            tuple(self.parents),
            tuple(self.decisions),
            tuple(self.remembers.items()),
            tuple(self.conditions.items()),
        )

    def knows(self, decision: int) -> Knows:
        """Whether a node is known when ``decision`` is taken. The decision itself counts."""
        if self.perfect_recall:
            first_known = self._first_known
            turn = self.turn[decision]
            return lambda node: first_known[node] <= turn
        if self.remembers:
            seen_by = self._seen_by
            inherited = self._inherited[decision]
            return lambda node: bool(seen_by.get(node, 0) & inherited)
        return {decision, *self.parents[decision]}.__contains__

    def remembering(self, decisions: Iterable[int]) -> list[int]:
        """Return these decisions and all that inherit their knowledge, in order."""
        found = set(decisions)
        for decision in self.decisions:
            if not found.isdisjoint(self.remembers.get(decision, ())):
                found.add(decision)
        return [decision for decision in self.decisions if decision in found]

    def known(self, decision: int) -> Nodes:
        """Everything that ``decision`` knows, written out: its parents, then what it remembers."""
        found = dict.fromkeys(self.parents[decision])
        stack = [decision]
        visited = {decision}
        while stack:
            for earlier in self.remembers.get(stack.pop(), ()):
                if earlier not in visited:
                    visited.add(earlier)
                    stack.append(earlier)
                    found.update(dict.fromkeys((earlier, *self.parents[earlier])))
        return tuple(found)

    def written_out(self) -> Graph:
        """Return the same network with every remembered arc drawn."""
        if not self.remembers:
            return self
        parents = list(self.parents)
        for decision in checked(self.decisions):
            parents[decision] = self.known(decision)
        return Graph(self.kinds, parents, self.decisions, None, self.conditions)

    def in_one_line(self) -> Graph:
        """Return the same arcs under perfect recall, with the decisions in their present order."""
        remembers = {later: (earlier,) for earlier, later in pairwise(self.decisions)}
        return Graph(self.kinds, self.parents, self.decisions, remembers, self.conditions)

    def with_one_value(self) -> Graph:
        """Return the graph in which the first value node stands for any function of them all."""
        kinds = list(self.kinds)
        parents = list(self.parents)
        for value in self.values[1:]:
            kinds[value] = ABSENT
            parents[value] = ()
        for value in self.values[:1]:
            parents[value] = tuple({p: None for each in self.values for p in self.parents[each]})
        return Graph(kinds, parents, self.decisions, self.remembers, self.conditions)

    def telling(self, nodes: Nodes, told: Iterable[int]) -> Graph:
        """Return the graph in which these decisions also observe these nodes."""
        changed = {d: tuple(dict.fromkeys((*self.parents[d], *nodes))) for d in told}
        if not (self.perfect_recall and self.remembers):
            return self.with_parents(changed)
        # The order stays, so a long network need not be gone through again for each question.
        informed = copy.copy(self)
        vars(informed).pop("key", None)
        informed.parents = parents = list(self.parents)
        informed.children = self.children.copy()
        informed._first_known = self._first_known.copy()
        for decision, sources in changed.items():
            parents[decision] = sources
            for node in nodes:
                informed.children[node] = sorted({*informed.children[node], decision})
                informed._first_known[node] = min(informed._first_known[node], self.turn[decision])
        return informed

    def with_parents(self, changed: Mapping[int, Nodes]) -> Graph:
        """Return the same network and memory, with new parents for some nodes."""
        parents = list(self.parents)
        for node, sources in changed.items():
            parents[node] = sources
        decisions = self.decisions
        if not self.remembers:
            decisions = [node for node in topological_order(parents) if node in self.turn]
        return Graph(self.kinds, parents, decisions, self.remembers, self.conditions)


def nearest_upstream_decisions(kinds: Sequence[int], parents: Arcs) -> dict[int, Nodes]:
    """For each decision, those with a directed path to it through chance nodes alone."""
    order = topological_order(parents)
    decisions = [node for node in order if kinds[node] == DECISION]
    place = {node: index for index, node in enumerate(order)}
    bit = {decision: 1 << turn for turn, decision in enumerate(decisions)}
    # A decision that is upstream of another in the same set is dropped, which keeps the sets
    # small along a chain.
    nearest: dict[int, Nodes] = {}
    upstream: dict[int, int] = {}
    for node in order:
        if kinds[node] == VALUE:
            continue
        found: set[int] = set()
        for parent in parents[node]:
            found.update((parent,) if kinds[parent] == DECISION else nearest[parent])
        covered = 0
        kept = []
        for decision in sorted(found, key=place.__getitem__, reverse=True):
            if not covered & bit[decision]:
                kept.append(decision)
                covered |= upstream[decision]
        nearest[node] = tuple(kept)
        if kinds[node] == DECISION:
            upstream[node] = covered | bit[node]
    return {decision: nearest[decision] for decision in decisions}


def first_unordered_pair(kinds: Sequence[int], parents: Arcs) -> tuple[int, int] | None:
    """Two decisions with no directed path between them, if there are any."""
    decisions: list[int] = []
    latest = [-1] * len(kinds)
    for node in topological_order(parents):
        latest[node] = max([latest[parent] for parent in parents[node]], default=-1)
        if kinds[node] == DECISION:
            if latest[node] < len(decisions) - 1:
                return decisions[-1], node
            latest[node] = len(decisions)
            decisions.append(node)
    return None
