"""Why a network is not soluble, and which arcs would make it so."""

from __future__ import annotations

from decisionnet.budget import checked
from decisionnet.graph.dag import Graph, Nodes, reachable
from decisionnet.graph.separation import reach_below
from decisionnet.graph.tails import Peeling

# Dropping arcs one by one repeats the whole test, so it is done only up to this much work.
_MOST_WORK_TO_THIN = 400_000


def is_soluble(graph: Graph) -> bool:
    peeling = Peeling(graph)
    return sum(1 for _ in peeling) == len(graph.decisions)


def mutually_dependent(graph: Graph) -> list[Nodes]:
    """Return the groups of decisions whose best rules all depend, in the end, on each other.

    The graph is what peeling has left.
    """
    needs: list[list[int]] = [[] for _ in graph.kinds]
    needed_by: list[list[int]] = [[] for _ in graph.kinds]
    for decision in checked(graph.decisions):
        for node in reach_below(graph.kinds, graph.parents, graph.children, decision).tables:
            if node in graph.turn:
                needs[decision].append(node)
                needed_by[node].append(decision)
    groups: list[Nodes] = []
    placed: set[int] = set()
    for decision in checked(graph.decisions):
        if decision not in placed:
            group = reachable(needs, [decision]) & reachable(needed_by, [decision])
            placed |= group
            groups.append(tuple(sorted(group, key=graph.turn.__getitem__)))
    return [group for group in groups if len(group) > 1]


def untangling_arcs(graph: Graph) -> list[tuple[int, int]]:
    """Arcs that together make the network soluble: those that perfect recall would use."""
    arcs = []
    for decision, requisite in Peeling(graph.in_one_line()).requisite():
        known = graph.knows(decision)
        arcs += [(node, decision) for node in requisite if not known(node)]
    if len(arcs) * len(graph.kinds) * len(graph.decisions) <= _MOST_WORK_TO_THIN:
        drawn = graph.written_out()
        for arc in arcs[::-1]:
            fewer = [other for other in arcs if other != arc]
            added = {d: (*drawn.parents[d], *[n for n, e in fewer if e == d]) for _, d in fewer}
            if is_soluble(drawn.with_parents(added)):
                arcs = fewer
    return arcs[::-1]
