"""Which states a reward is taken on when it is counted at the end of its stage.

It sees the chance nodes one stage on, but the choices of its own stage and whatever they caused
within it. So a parent such as ``health@-1`` exists by the time that the first reward is counted.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection

from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.stages import read_reference

_EARLY_SHARES = {"start": 1.0, "end": 0.0, "half-cycle": 0.5}
_ONE_THIRD_RULE = (1 / 3, 2 / 3)
_THREE_EIGHTHS_RULE = (3 / 8, 1 / 2, 5 / 8)


class Followed(Chance):
    """A decision that follows a strategy. Like a decision, it belongs to its own stage's reward."""


def share_at_start(counting: str, stage: int, horizon: int | None) -> float:
    """Return how much of a stage's reward counts at its start. The rest counts at its end.

    Simpson's rule takes the stages in pairs, and any odd three at the end by the 3/8 rule.

    >>> [round(3 * share_at_start("simpson", stage, 4)) for stage in range(4)]
    [1, 2, 1, 2]
    """
    if counting in _EARLY_SHARES:
        return _EARLY_SHARES[counting]
    assert horizon is not None
    if horizon == 1:
        return 0.5
    in_pairs = horizon - 3 * (horizon % 2)
    return _ONE_THIRD_RULE[stage % 2] if stage < in_pairs else _THREE_EIGHTHS_RULE[stage - in_pairs]


def lasts_to_the_close(node: Node) -> bool:
    """Return whether a node can have a table for the stage after the last."""
    return isinstance(node, Chance) or (isinstance(node, Value) and bool(node.on))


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
    decisions = {node.name for node in each_stage if isinstance(node, Decision | Followed)}
    return with_descendants(decisions, each_stage)


def counting_of(node: Node, default: str) -> str:
    """Return when a node counts. Only a value that recurs at every stage can count late."""
    if not isinstance(node, Value) or node.at is not None or node.on:
        return "start"
    return node.counting or default


def first_whole_stage(node: Node, chosen: Collection[str]) -> int:
    """Return the first stage at whose end all of a value node's parents exist."""
    references = map(read_reference, node.given)
    return max([0, *[lag - (name not in chosen) for name, lag, _ in references]])
