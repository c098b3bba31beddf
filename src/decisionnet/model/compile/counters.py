"""Time in a state: ``time_in(node)`` in a formula becomes a parent that counts the stages.

Two helper nodes do the counting. One says whether the node stayed put, and the counter then goes up
or back to 1. They are made afresh whenever a network is built, from its tables as they were stated.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from decisionnet.model.frozen import read_only
from decisionnet.model.nodes import Chance, Node, Value
from decisionnet.model.parameters.computed import Computed, formulas_of
from decisionnet.model.parameters.formula import counter_name
from decisionnet.model.parameters.staging import as_written
from decisionnet.model.stages import lagged


class Counting(Chance):
    """One of the two helpers."""


def counter_states(count: int) -> tuple[str, ...]:
    return tuple(str(stages) for stages in range(1, count + 1))


def counting_nodes(name: str, states: int, count: int, stayed: str) -> list[Counting]:
    """Return the helpers that count a node's stages up to ``count``, where they stop."""
    same = np.eye(states)
    staying = Counting(
        stayed,
        ("no", "yes"),
        (lagged(name, 1), name),
        read_only(np.stack([1 - same, same], axis=-1)),
        first=read_only(np.tile([1.0, 0.0], (states, 1))),
        helper=True,
    )
    steps = np.zeros((count, 2, count))
    steps[:, 0, 0] = 1
    steps[np.arange(count), 1, np.minimum(np.arange(count) + 1, count - 1)] = 1
    counter = Counting(
        counter_name(name),
        counter_states(count),
        (lagged(counter_name(name), 1), stayed),
        read_only(steps),
        first=read_only(np.stack([steps[0, 0], steps[0, 0]])),
        helper=True,
    )
    return [staying, counter]


def as_stated(nodes: Iterable[Node]) -> list[Node]:
    """Return the nodes without the helpers, and without the counters that their formulas gained."""
    return [_without_counters(node) for node in nodes if not isinstance(node, Counting)]


def _without_counters(node: Node) -> Node:
    if not isinstance(node, Chance | Value) or not (gained := _counters_gained(node)):
        return node
    by_stage = as_written(node.by_stage)
    return replace(
        node,
        given=tuple(parent for parent in node.given if parent not in gained),
        table=_stated(node.table),
        first=_stated(node.first),
        by_stage=by_stage and {key: _stated(table) for key, table in by_stage.items()},
    )


def _counters_gained(node: Chance | Value) -> Sequence[str]:
    formulas = formulas_of(node.table)
    if formulas is None or formulas.stated is None:
        return ()
    return [parent for parent in formulas.parents if parent not in formulas.stated.parents]


def _stated(table: Any) -> Any:
    if (formulas := formulas_of(table)) is None or formulas.stated is None:
        return table
    if not formulas.stated.formula_table.formulas:
        return formulas.stated.formula_table.constants
    return Computed.of(formulas.stated.stand_in(), formulas.stated, table.stage)
