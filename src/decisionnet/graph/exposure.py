"""Whether telling some decisions about some nodes could change anything, from the graph alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from decisionnet.graph.dag import Graph, Nodes
from decisionnet.graph.separation import reach_below
from decisionnet.graph.tails import Peeling, Tail


class Exposure:
    """Where each node first matters, as the decisions are solved backwards.

    A *level* is a place in ``tails``. Decisions that cannot be peeled off are at level
    ``len(tails)``. No arcs are pruned, since new information can make them matter again.
    The graph has perfect recall, or its arcs are written out.
    """

    def __init__(self, graph: Graph, inspect: Callable[[Tail], None] | None = None) -> None:
        peeling = Peeling(graph)
        self.tails: list[Tail] = []
        self._first_reached: dict[int, int] = {}
        for level, tail in enumerate(peeling.without_pruning()):
            if inspect:
                inspect(tail)
            self.tails.append(tail._replace(connected=()))
            assert tail.decision is not None
            # A decision that is watched may signal, so it can no longer be solved on its own.
            for node in (tail.decision, *tail.connected, *tail.below):
                self._first_reached.setdefault(node, level)
        self._levels = {tail.decision: level for level, tail in enumerate(self.tails)}
        self._stuck = peeling.remainder() if peeling.undecided else None
        self._stuck_reach: dict[int, set[int]] = {}

    def start(self, nodes: Iterable[int]) -> int:
        """Return the first level whose tail would change if these nodes were told to someone."""
        end = len(self.tails)
        return min([self._first_reached.get(node, end) for node in nodes], default=end)

    def finish(self, told: Iterable[int]) -> int:
        """Return the level of the last of these decisions to be solved."""
        return max([self._levels.get(decision, len(self.tails)) for decision in told])

    def could_matter(self, nodes: Nodes, told: Nodes) -> bool:
        """Return whether telling ``told`` about ``nodes`` might change the optimum."""
        start = self.start(nodes)
        if not nodes or start > self.finish(told):
            return False
        if start < len(self.tails) or (graph := self._stuck) is None:
            return True
        decision, *others = [each for each in told if each in graph.turn]
        if others:
            return not all(node in graph.parents[d] for d in (decision, *others) for node in nodes)
        if decision not in self._stuck_reach:
            reach = reach_below(graph.kinds, graph.parents, graph.children, decision)
            self._stuck_reach[decision] = reach.connected
        return not self._stuck_reach[decision].isdisjoint(nodes)
