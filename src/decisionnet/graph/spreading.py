"""Spreading variables (Xu 2003, definition 4.5), found in a staged network written out."""

from __future__ import annotations

from collections.abc import Sequence

from decisionnet.budget import checked
from decisionnet.graph.dag import CHANCE, VALUE, Graph, reachable
from decisionnet.graph.separation import bayes_ball


def spreading_nodes(
    graph: Graph, stages: Sequence[int | None], middle: int, deepest: int
) -> set[int]:
    """Return the hidden nodes that link the decisions of stage ``middle`` to the first stages.

    ``stages`` has each node's stage, or None if it exists once. No arc spans over ``deepest``.
    """
    found = set()
    for decision in checked(graph.decisions):
        if stages[decision] != middle:
            continue
        below = reachable(graph.children, graph.remembering([decision]))
        targets = [p for node in below if graph.kinds[node] == VALUE for p in graph.parents[node]]
        known = graph.knows(decision)
        tables = bayes_ball(graph.kinds, graph.parents, graph.children, targets, known).tables
        early = {node for node in tables if (stage := stages[node]) is not None and stage < deepest}
        for node in tables if early else ():
            carried = any(
                child in tables and stages[child] != stages[node] for child in graph.children[node]
            )
            if (
                graph.kinds[node] == CHANCE
                and not known(node)
                and carried
                and (node in early or stages[node] is None)
            ):
                found.add(node)
    return found
