"""Nodes that exist only in some situations, such as a result only if there was a test.

Such a chance node gains the state ``n/a`` and a value node is worth 0 elsewhere, so no solver needs
to know. The user's table covers only the rows in which the node exists.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from decisionnet.errors import quote, suggestion
from decisionnet.model.cells import CellError, as_list, as_text, describe
from decisionnet.tensor import Array

MISSING = "n/a"
Condition = dict[str, tuple[str, ...]]


def read_condition(written: Any) -> Condition:
    if not isinstance(written, Mapping) or not written:
        raise CellError(f"it maps nodes to states, as in {{test: yes}}, not {describe(written)}.")
    return {
        str(node): tuple(as_text(state) or "" for state in as_list(listed))
        for node, listed in written.items()
    }


def check_condition(condition: Condition, states: Mapping[str, Sequence[str]]) -> None:
    for node, listed in condition.items():
        for state in listed or [""]:
            if state not in states[node]:
                hint = suggestion(state, states[node])
                raise CellError(f"{describe(state)} is not a state of {quote(node)}. {hint}")


def rows_that_exist(
    condition: Condition | None, parent: str, states: Sequence[str], parents_own: Condition | None
) -> Sequence[str]:
    """Return the states of ``parent`` that the node's table must cover."""
    if not condition:
        return states
    if parent in condition:
        return [state for state in states if state in condition[parent]]
    implied = parents_own and all(
        node in condition and set(condition[node]) <= set(listed)
        for node, listed in parents_own.items()
    )
    return states[:-1] if implied else states


def places_of(part: Sequence[Sequence[str]], whole: Sequence[Sequence[str]]) -> tuple[Array, ...]:
    """Return the index that picks these states out of a table over all of them."""
    numbers = [{state: place for place, state in enumerate(states)} for states in whole]
    return np.ix_(*[[at[state] for state in some] for some, at in zip(part, numbers, strict=True)])


def embedded(table: Array, places: tuple[Array, ...], shape: Sequence[int], fill: Any) -> Array:
    """Return the whole table.

    ``fill`` is a number, or a row that holds wherever the node is missing.
    """
    whole = np.empty(shape, dtype=table.dtype)
    whole[...] = fill
    if np.ndim(fill):
        whole[..., -1][places[:-1]] = np.asarray(fill)[0]
    whole[places] = table
    return whole
