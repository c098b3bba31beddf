"""Which observations and tables can matter to a question: Shachter's Bayes-ball (1998)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from decisionnet.graph.dag import CHANCE, DECISION, Arcs, Knows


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
) -> Reach:
    """Find what the distribution of ``targets`` depends on, in time linear in what it visits.

    With ``stop_at_rule`` the search ends at the first decision whose rule is needed.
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
                    if kinds[child] in (CHANCE, DECISION):
                        downward.append(child)
        if needs_table and node not in tables:
            tables[node] = None
            upward.extend(parents[node])
            if kinds[node] == DECISION:
                needs_rule = True
                if stop_at_rule:
                    break
    return Reach(observed, tables, connected, needs_rule)
