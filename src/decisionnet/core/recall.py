"""What each decision knows under each setting of ``recall``."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise

from decisionnet.budget import check
from decisionnet.core.references import Labels, Renumbered
from decisionnet.core.utility import Utility
from decisionnet.errors import Fault, ModelError, quote
from decisionnet.graph import DECISION, Graph, Nodes, Peeling, topological_order
from decisionnet.graph.dag import first_unordered_pair, nearest_upstream_decisions

RECALLS = ("perfect", "as-drawn")


def numbered_graph(
    labels: Labels,
    kinds: Sequence[int],
    parents: Sequence[Nodes],
    conditions: Mapping[int, Nodes],
    order: Sequence[int],
    recall: str | None,
    utility: Utility,
) -> tuple[list[int], Graph]:
    """Renumber acyclic nodes so that parents come first, and give them their memory.

    Return the old number of each node, and the graph. ``order`` lists decisions that are taken one
    after another. The other arguments, too, go by the old numbers.
    """
    precedes = [list(sources) for sources in parents]
    for earlier, later in pairwise(order):
        precedes[later].append(earlier)
    sequence = topological_order(precedes)
    number = {old: new for new, old in enumerate(sequence)}

    def renumbered(nodes: Sequence[int]) -> Nodes:
        check()
        return tuple([number[node] for node in nodes])

    graph = _graph_with_memory(
        Renumbered(labels, sequence),
        [kinds[old] for old in sequence],
        [renumbered(parents[old]) for old in sequence],
        [renumbered(precedes[old]) for old in sequence],
        {number[old]: renumbered(conditions[old]) for old in sequence if old in conditions},
        recall,
        utility,
    )
    return sequence, graph


def _graph_with_memory(
    labels: Labels,
    kinds: Sequence[int],
    parents: Sequence[Nodes],
    precedes: Sequence[Nodes],
    conditions: Mapping[int, Nodes],
    recall: str | None,
    utility: Utility,
) -> Graph:
    """Return the graph with its memory.

    Nodes are numbered in an order that agrees with ``precedes``, which holds each node's parents
    and, for a decision, the one before it in ``order``.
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
            raise ModelError(unordered_fault(*(labels.node(node) for node in unordered)))
    graph = Graph(kinds, parents, decisions, remembers, conditions)

    faults = [
        Fault(
            f"an option is forbidden depending on {quote(labels.node(node))}, which this "
            "decision does not know. Add it to 'given'.",
            labels.node(decision),
            ("forbidden",),
        )
        for decision, nodes in conditions.items()
        for node in nodes
        if not graph.knows(decision)(node)
    ]
    if faults:
        raise ModelError(*faults)
    if recall is None and remembers and (arc := _gained_by_remembering(utility.peeling(graph))):
        source, decision = (quote(labels.node(node)) for node in arc)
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
        raise ModelError(Fault(message, labels.node(arc[1]), ("given",), foreign_message=foreign))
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
    """Return a requisite arc that only memory supplies."""
    graph = peeling.graph
    for decision, requisite in peeling.requisite():
        if missing := set(requisite).difference(graph.parents[decision]):
            return max(missing), decision
    return None
