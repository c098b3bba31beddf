"""What each decision knows under each setting of ``recall``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

from decisionnet.errors import Fault, ModelError, quote
from decisionnet.graph import DECISION, Graph, Nodes, Peeling
from decisionnet.graph.dag import first_unordered_pair, nearest_upstream_decisions
from decisionnet.model.attitude import Attitude, peeling_for

RECALLS = ("perfect", "as-drawn")


def build_graph(
    names: Sequence[str],
    kinds: Sequence[int],
    parents: Sequence[Nodes],
    precedes: Sequence[Nodes],
    conditions: Mapping[int, Nodes],
    recall: str | None,
    attitude: Attitude | None,
) -> Graph:
    """The graph with its memory. Nodes are numbered in an order that agrees with ``precedes``,
    which holds each node's parents and, for a decision, the one before it in ``order``.
    """
    decisions = [node for node, kind in enumerate(kinds) if kind == DECISION]
    remembers: dict[int, Nodes] = {}
    if recall != "as-drawn":
        if (unordered := first_unordered_pair(kinds, precedes)) is None:
            remembers = {later: (earlier,) for earlier, later in pairwise(decisions)}
        elif recall is None:
            nearest = nearest_upstream_decisions(kinds, precedes)
            remembers = {decision: above for decision, above in nearest.items() if above}
        else:
            raise ModelError(unordered_fault(*(names[node] for node in unordered)))
    graph = Graph(kinds, parents, decisions, remembers, conditions)

    faults = [
        Fault(
            f"an option is forbidden depending on {quote(names[node])}, which this decision does "
            "not know. Add it to 'given'.",
            names[decision],
            ("forbidden",),
        )
        for decision, nodes in conditions.items()
        for node in nodes
        if not graph.knows(decision)(node)
    ]
    if faults:
        raise ModelError(*faults)
    if (
        recall is None
        and remembers
        and (arc := _gained_by_remembering(peeling_for(graph, attitude)))
    ):
        source, decision = (quote(names[node]) for node in arc)
        problem = (
            f"it could do better by remembering {source}, but the arc {source} -> {decision} is "
            "not drawn and the model does not say whether decisions remember."
        )
        message = (
            f"{problem} Write 'recall: perfect' if they do, or 'recall: as-drawn' if each knows "
            "only what it is given (or use --recall)."
        )
        foreign = (
            f"{problem} Give --recall perfect if they do, or --recall as-drawn if each knows only "
            "its parents (in Python, recall=)."
        )
        raise ModelError(Fault(message, names[arc[1]], ("given",), foreign_message=foreign))
    return graph


def unordered_fault(first: str, second: str) -> Fault:
    problem = (
        "under perfect recall the decisions need an order, and nothing says whether "
        f"{quote(first)} or {quote(second)} comes first."
    )
    return Fault(
        f"{problem} List them under 'order:' (or --order).",
        path=("recall",),
        foreign_message=f"{problem} Give --order for each, earliest first (in Python, order=).",
    )


def _gained_by_remembering(peeling: Peeling) -> tuple[int, int] | None:
    """A requisite arc that only memory supplies."""
    graph = peeling.graph
    for decision, requisite in peeling.requisite():
        if missing := set(requisite).difference(graph.parents[decision]):
            return max(missing), decision
    return None
