"""Which observations make others useless, from the graph alone (Xu 2003, chapter 6).

Knowing a is worth at least as much as knowing b if, once both are told, b matters to no decision.

With one decision, this says that a blocks every path from the value nodes to b. Among the
ancestors of the values and the observations, those a are the cut vertices of the moral graph, which
one depth-first search finds. Other nodes, such as symptoms, hang below them along the arcs. Knowing
one of those can open a path through a cause that it shares, so there the claim is checked.
With more decisions, each node is told in turn and the network is peeled again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from decisionnet.budget import checked
from decisionnet.graph.dag import CHANCE, VALUE, Graph, Nodes, reachable, topological_order
from decisionnet.graph.exposure import Exposure
from decisionnet.graph.separation import bayes_ball

_TOP = -1
_DONE = -2


class Dominance(NamedTuple):
    above: dict[int, list[int]]
    """For each node that may be worth something, the nearest that are worth at least as much."""
    zero: list[int]


def find_dominance(graph: Graph, told: Nodes, candidates: Sequence[int]) -> Dominance:
    """``told`` includes the decisions that remember. None of them influences a candidate."""
    if len(graph.decisions) == 1:
        return _OneDecision(graph).dominance(candidates)
    graph = graph if graph.perfect_recall else graph.written_out()
    exposure = Exposure(graph)
    useful = [node for node in candidates if exposure.could_matter((node,), told)]
    beaten: dict[int, int] = {}
    for node in checked(useful):
        exposure = Exposure(graph.telling((node,), told[:1] if graph.perfect_recall else told))
        beaten[node] = sum(
            1 << b for b in useful if b != node and not exposure.could_matter((b,), told)
        )
    above: dict[int, list[int]] = {node: [] for node in useful}
    for node, below in checked(beaten.items()):
        for other in useful:
            if beaten[node] >> other & 1:
                below &= ~beaten[other]
        for other in useful:
            if below >> other & 1:
                above[other].append(node)
    return Dominance(above, [node for node in candidates if node not in above])


class _OneDecision:
    def __init__(self, graph: Graph) -> None:
        (decision,) = graph.decisions
        self.graph = graph
        self.known = {decision, *graph.parents[decision]}
        values = [n for n in reachable(graph.children, [decision]) if graph.kinds[n] == VALUE]
        self.targets = {parent: None for value in values for parent in graph.parents[value]}
        self.inside = reachable(graph.parents, [*self.targets, *self.known])
        self.tree = _Tree()
        self._cut_vertices()
        self.shared_cause: set[int] = set()
        self._hang_the_rest()
        self._opened: dict[int, Collection[int]] = {}

    def dominance(self, candidates: Sequence[int]) -> Dominance:
        tree = self.tree
        wanted = set(candidates)
        nearest = {_TOP: _TOP}
        for node, parent in tree.parent.items():
            nearest[node] = parent if parent in wanted else nearest[parent]
        above = {}
        for node in filter(tree.parent.__contains__, candidates):
            best = nearest[node]
            while best in self.shared_cause and node in self._connected_given(best):
                best = nearest[best]
            above[node] = [] if best == _TOP else [best]
        return Dominance(above, [node for node in candidates if node not in above])

    def _connected_given(self, node: int) -> Collection[int]:
        if node not in self._opened:
            graph = self.graph
            known = (self.known | {node}).__contains__
            reach = bayes_ball(graph.kinds, graph.parents, graph.children, self.targets, known)
            self._opened[node] = reach.connected
        return self._opened[node]

    def _neighbours(self, vertex: int) -> Sequence[int]:
        """Each family is one extra vertex, so that marrying parents adds no quadratic edges."""
        graph = self.graph
        count = len(self.graph.kinds)
        if vertex == _TOP or vertex >= count:
            family = (
                self.targets if vertex == _TOP else (vertex - count, *graph.parents[vertex - count])
            )
            return tuple([member for member in family if member not in self.known])
        heads = [count + node for node in (vertex, *graph.children[vertex]) if node in self.inside]
        return (*heads, _TOP) if vertex in self.targets else tuple(heads)

    def _cut_vertices(self) -> None:
        # The stack holds plain numbers: thousands of live lists would keep the collector busy.
        found = {_TOP: 0}
        lowest = {_TOP: 0}
        came_from = dict[int, int]()
        path = [_TOP]
        pending = [_DONE, *self._neighbours(_TOP)]
        while path:
            vertex = path[-1]
            other = pending.pop()
            if other == _DONE:
                path.pop()
                if path:
                    lowest[path[-1]] = min(lowest[path[-1]], lowest[vertex])
            elif other in found:
                lowest[vertex] = min(lowest[vertex], found[other])
            else:
                found[other] = lowest[other] = len(found)
                came_from[other] = vertex
                path.append(other)
                pending += (_DONE, *self._neighbours(other))
        for vertex, source in came_from.items():
            cuts = lowest[vertex] >= found[source]
            self.tree.add(vertex, source if cuts else self.tree.parent[source])

    def _hang_the_rest(self) -> None:
        graph = self.graph
        tree = self.tree
        outside = [
            node
            for node in topological_order(graph.parents, graph.children)
            if node not in self.inside and graph.kinds[node] == CHANCE
        ]
        for node in outside:
            if sources := [parent for parent in graph.parents[node] if parent in tree.parent]:
                tree.add(node, tree.common_ancestor(sources))

        # Unlinked causes that feed two linked nodes can open a path between them.
        links: Any = defaultdict(list)
        for node in set(outside).union(self.inside).difference(tree.parent):
            family = [n for n in (node, *graph.parents[node]) if n not in self.known]
            for member in family:
                links[member].append(family[0])
                links[family[0]].append(member)
        cause_of: dict[int, int] = {}
        fed: dict[int, set[int]] = {}
        hanging = [node for node in outside if node in tree.parent]
        for node in hanging:
            for parent in graph.parents[node]:
                if parent not in tree.parent and parent not in self.known:
                    if parent not in cause_of:
                        cause_of.update(dict.fromkeys(reachable(links, [parent]), parent))
                    fed.setdefault(cause_of[parent], set()).add(node)
        self.shared_cause.update(*[nodes for nodes in fed.values() if len(nodes) > 1])
        for node in hanging:
            if not self.shared_cause.isdisjoint(graph.parents[node]):
                self.shared_cause.add(node)


class _Tree:
    """A growing tree. Jump pointers find a common ancestor in logarithmic time."""

    def __init__(self) -> None:
        self.parent: dict[int, int] = {}
        self._depth = {_TOP: 0}
        self._jump = {_TOP: _TOP}

    def add(self, node: int, parent: int) -> None:
        depth = self._depth
        jump = self._jump
        far = jump[parent]
        even = depth[parent] - depth[far] == depth[far] - depth[jump[far]]
        self.parent[node] = parent
        depth[node] = depth[parent] + 1
        jump[node] = jump[far] if even else parent

    def common_ancestor(self, nodes: list[int]) -> int:
        depth = self._depth
        jump = self._jump
        parent = self.parent
        first = nodes[0]
        for second in nodes[1:]:
            first, second = sorted((first, second), key=depth.__getitem__)
            while depth[second] > depth[first]:
                second = jump[second] if depth[jump[second]] >= depth[first] else parent[second]
            while first != second:
                step = parent if jump[first] == jump[second] else jump
                first = step[first]
                second = step[second]
        return first
