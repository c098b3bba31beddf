"""Zhang's properties of a skeleton, by his definitions (1994, sections 4.1, 5.1, 5.3 and 8.1).

A decision's *downstream set* is all that the moral graph still links to it once what it knows is
taken out. The network is *smooth* if no arc leads from a downstream set back to what is known, and
*normal* if each decision has a directed path to every value node in its downstream set. It is
*stepwise-decomposable* if the decisions can be taken away one by one, each with a downstream set
that holds no other decision and no parent of one.

A downstream set that has been taken away is not visited again, so a chain takes linear time.
"""

from __future__ import annotations

from decisionnet.budget import check
from decisionnet.graph.dag import DECISION, Graph, invert, topological_order


class Decomposition:
    """``downstream`` has each decision that could be taken away, in that order, with its set."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph = graph if graph.perfect_recall else graph.written_out()
        # Under perfect recall, the decision before stands for all that is remembered.
        self._parents = [
            (*each, *graph.remembers.get(n, ())) for n, each in enumerate(graph.parents)
        ]
        self._children = invert(self._parents)
        self._upstream = [0] * len(graph.kinds)
        for node in topological_order(self._parents):
            self._upstream[node] = 1 << graph.turn[node] if node in graph.turn else 0
            for parent in self._parents[node]:
                self._upstream[node] |= self._upstream[parent]
        self._gone: set[int] = set()
        self._has_value: set[int] = set(graph.values)
        self.downstream: dict[int, set[int]] = {}
        self.smooth = self.normal = True

        waiting = list(reversed(graph.decisions))
        while len(stuck := [d for d in waiting if not self._take_away(d)]) < len(waiting):
            waiting = stuck
        self.stepwise_decomposable = not waiting
        for decision in waiting:
            if self.smooth or self.normal:
                self._judge(decision, self._downstream(decision, alone=False) or set())

    def _take_away(self, decision: int) -> bool:
        if (found := self._downstream(decision, alone=True)) is None:
            return False
        self._judge(decision, found)
        self.downstream[decision] = found
        # The decision stays behind as the value node of its tail.
        self._gone |= found - {decision}
        if not self._has_value.isdisjoint(found):
            self._has_value.add(decision)
        return True

    def _downstream(self, decision: int, alone: bool) -> set[int] | None:
        """With ``alone``, None as soon as another decision or a parent of one is met."""
        check()
        known = self.graph.knows(decision)
        kinds = self.graph.kinds
        found = {decision}
        stack = [decision]
        while stack:
            node = stack.pop()
            for head in (node, *self._children[node]):
                if head in self._gone:
                    continue
                undecided = kinds[head] == DECISION and head not in self.downstream
                if alone and undecided and head != decision:
                    return None
                for member in (head, *self._parents[head]):
                    if member not in found and member not in self._gone and not known(member):
                        found.add(member)
                        stack.append(member)
        return found

    def _judge(self, decision: int, found: set[int]) -> None:
        known = self.graph.knows(decision)
        bit = 1 << self.graph.turn[decision]
        for node in found:
            if any(known(child) for child in self._children[node]):
                self.smooth = False
            if node in self._has_value and not self._upstream[node] & bit:
                self.normal = False
