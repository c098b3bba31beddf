"""Which observations and tables can matter to a question: Shachter's Bayes-ball (1998)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from decisionnet.graph.dag import CHANCE, DECISION, VALUE, Arcs, Knows, reachable


class Reach(NamedTuple):
    """What the distribution of some nodes depends on, given those that are known."""

    observed: set[int]
    """The known nodes that can change it."""
    tables: dict[int, None]
    """The nodes whose tables or rules it needs, in the order found."""
    connected: set[int]
    """The unknown nodes that would change it if they became known."""
    needs_rule: bool


def bayes_ball(
    kinds: Sequence[int],
    parents: Arcs,
    children: Arcs,
    targets: Iterable[int],
    known: Knows,
    stop_at_rule: bool = False,
    entering: tuple[int, ...] = (CHANCE, DECISION),
) -> Reach:
    """Find what the distribution of ``targets`` depends on, in time linear in what it visits.

    With ``stop_at_rule`` the search ends at the first decision whose rule is needed. It goes
    down only into the kinds of node in ``entering``.
    """
    observed: set[int] = set()
    tables: dict[int, None] = {}
    connected: set[int] = set()
    needs_rule = False
    upward = list(targets)
    downward: list[int] = []
    while upward or downward:
        from_child = bool(upward)
        node = upward.pop() if from_child else downward.pop()
        if known(node):
            observed.add(node)
            needs_table = not from_child
        else:
            needs_table = from_child
            if node not in connected:
                connected.add(node)
                for child in children[node]:
                    if kinds[child] in entering:
                        downward.append(child)
        if needs_table and node not in tables:
            tables[node] = None
            upward.extend(parents[node])
            if kinds[node] == DECISION:
                needs_rule = True
                if stop_at_rule:
                    break
    return Reach(observed, tables, connected, needs_rule)


def reach_below(kinds: Sequence[int], parents: Arcs, children: Arcs, decision: int) -> Reach:
    """Return what the value nodes below a decision depend on, given it and its parents."""
    below = reachable(children, [decision])
    targets = [parent for node in below if kinds[node] == VALUE for parent in parents[node]]
    known = {decision, *parents[decision]}.__contains__
    return bayes_ball(kinds, parents, children, targets, known)
