"""The structure of a network, with no numbers: who knows what, and what can matter to whom."""

from decisionnet.graph.dag import (
    ABSENT,
    CHANCE,
    DECISION,
    VALUE,
    Graph,
    Nodes,
    find_cycle,
    reachable,
    topological_order,
)
from decisionnet.graph.separation import Reach, bayes_ball
from decisionnet.graph.tails import Peeling, Tail

__all__ = [
    "ABSENT",
    "CHANCE",
    "DECISION",
    "VALUE",
    "Graph",
    "Nodes",
    "Peeling",
    "Reach",
    "Tail",
    "bayes_ball",
    "find_cycle",
    "reachable",
    "topological_order",
]
