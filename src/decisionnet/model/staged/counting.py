"""Which states a reward is taken on when it is counted at the end of its stage.

It sees the chance nodes one stage on, but the choices of its own stage and whatever they caused
within it. So a parent such as ``health@-1`` exists by the time that the first reward is counted.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection

from decisionnet.model.nodes import Decision, Node, Value
from decisionnet.model.stages import read_reference


def with_descendants(names: set[str], nodes: Collection[Node]) -> set[str]:
    """Return these names, and what they influence among ``nodes`` within one stage."""
    while more := {node.name for node in nodes if names.intersection(node.given)} - names:
        names = names | more
    return names


def influenced_nodes(nodes: Collection[Node], name_in: Callable[[str], str]) -> set[str]:
    """Return the decisions and all that they bear on. ``name_in`` gives a parent's own name."""
    children = defaultdict(list)
    for node in nodes:
        for parent in node.given:
            children[name_in(parent)].append(node.name)
    found = {node.name for node in nodes if isinstance(node, Decision)}
    waiting = list(found)
    while waiting:
        new = set(children[waiting.pop()]) - found
        found |= new
        waiting += new
    return found


def chosen_within_a_stage(each_stage: Collection[Node]) -> set[str]:
    """Return a stage's decisions, and all that they influence within that stage."""
    decisions = {node.name for node in each_stage if isinstance(node, Decision)}
    return with_descendants(decisions, each_stage)


def counting_of(node: Node, default: str) -> str:
    """Return when a node counts. Only a value that recurs at every stage can count late."""
    if not isinstance(node, Value) or node.at is not None:
        return "start"
    return node.counting or default


def first_whole_stage(node: Node, chosen: Collection[str]) -> int:
    """Return the first stage at whose end all of a value node's parents exist."""
    references = map(read_reference, node.given)
    return max([0, *[lag - (name not in chosen) for name, lag, _ in references]])
