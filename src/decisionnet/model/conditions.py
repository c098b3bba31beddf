"""Nodes that exist only in some situations, such as a result only if there was a test.

Such a chance node or decision gains the state ``n/a``, and a value node is worth 0 elsewhere, so no
solver needs to know. The user's table covers only the rows in which the node exists. A condition
holds if all of its nodes are in a listed state, and a list of conditions holds if any of them does.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from decisionnet.errors import quote, suggestion
from decisionnet.model.cells import CellError, as_list, as_text, describe, is_list
from decisionnet.model.frozen import FrozenDict
from decisionnet.model.numeric import is_numeric, require_states
from decisionnet.tensor import Array

MISSING = "n/a"
Condition = Mapping[str, tuple[str, ...]]
_MOST_SITUATIONS = 1000


class Implied(FrozenDict[str, tuple[str, ...]]):
    """A forbidden situation that follows from a decision's ``only_if``, and is not saved."""


def read_condition(written: Any) -> Condition | tuple[Condition, ...]:
    """Return one condition, or several of which any will do."""
    listed = list(written) if is_list(written) else [written]
    for each in listed or [written]:
        if not isinstance(each, Mapping) or not each:
            raise CellError(f"it maps nodes to states, as in {{test: yes}}, not {describe(each)}.")
    read = [
        {str(node): tuple(as_text(s) or "" for s in as_list(some)) for node, some in each.items()}
        for each in listed
    ]
    return _as_one(read)


def _as_one(conditions: Sequence[Condition]) -> Condition | tuple[Condition, ...]:
    kept = tuple(FrozenDict(each) for each in conditions)
    return kept if len(kept) > 1 else kept[0]


def with_missing(states: Iterable[Any], only_if: Any) -> list[str]:
    """Return a node's states as they are written, and "n/a" if it exists only sometimes."""
    listed = [str(state) for state in states]
    return [*listed, MISSING] if listed and only_if and MISSING not in listed else listed


def alternatives(only_if: Any) -> tuple[Condition, ...]:
    """Return a checked node's conditions. It exists where any of them holds."""
    if not only_if:
        return ()
    return only_if if isinstance(only_if, tuple) else (only_if,)


def nodes_named(only_if: Any) -> list[str]:
    return list(dict.fromkeys(node for each in alternatives(only_if) for node in each))


def renamed(only_if: Any, names: Mapping[str, str]) -> Condition | tuple[Condition, ...]:
    return _as_one([{names[n]: s for n, s in each.items()} for each in alternatives(only_if)])


def in_words(only_if: Any, called: Callable[[str], str] = str) -> str:
    """Return the condition as a clause.

    >>> in_words(({"reply": ("refuses",)}, {"second": ("refuse",)}))
    'reply is refuses, or second is refuse'
    """
    return ", or ".join(
        " and ".join(f"{called(node)} is {' or '.join(states)}" for node, states in each.items())
        for each in alternatives(only_if)
    )


def check_condition(only_if: Any, states: Mapping[str, Sequence[str]]) -> None:
    for condition in alternatives(only_if):
        for node, listed in condition.items():
            require_states(node, states[node])
            for state in listed or [""]:
                if state not in states[node]:
                    hint = suggestion(state, states[node])
                    raise CellError(f"{describe(state)} is not a state of {quote(node)}. {hint}")


def rows_that_exist(
    only_if: Any, parent: str, states: Sequence[str], parents_own: Any
) -> Sequence[str]:
    """Return the states of ``parent`` that the node's table must cover."""
    if not only_if or is_numeric(states):
        return states

    def covered(condition: Condition) -> Sequence[str]:
        if parent in condition:
            return condition[parent]
        has_parent = any(_implies(condition, each) for each in alternatives(parents_own))
        return states[:-1] if has_parent else states

    needed = {state for condition in alternatives(only_if) for state in covered(condition)}
    return [state for state in states if state in needed]


def _implies(first: Condition, second: Condition) -> bool:
    return all(node in first and set(first[node]) <= set(some) for node, some in second.items())


def where_it_holds(only_if: Any, given: Sequence[str], states: Sequence[Sequence[str]]) -> Array:
    """Return whether the node exists, for each combination of these nodes' states."""
    holds = np.zeros([len(each) for each in states], dtype=bool)
    for condition in alternatives(only_if):
        part = [condition.get(node, each) for node, each in zip(given, states, strict=True)]
        holds[places_of(part, states)] = True
    return holds


def implied_situations(
    only_if: Any, options: Sequence[str], states: Mapping[str, Sequence[str]]
) -> dict[str, list[Implied]]:
    """Return where each option of a decision is ruled out by its ``only_if``."""
    conditions = alternatives(only_if)
    if math.prod(map(len, conditions)) > _MOST_SITUATIONS:
        raise CellError("its conditions are too many. Sum them up in a node of their own.")
    elsewhere = []
    # It does not arise where one node of every condition is in another state.
    for failing in itertools.product(*[condition.items() for condition in conditions]):
        others: dict[str, tuple[str, ...]] = {}
        for node, listed in failing:
            others[node] = tuple(s for s in others.get(node, states[node]) if s not in listed)
        elsewhere.append(Implied(others))
    situations = dict.fromkeys(options[:-1], elsewhere)
    return situations | {MISSING: [Implied(condition) for condition in conditions]}


def places_of(part: Sequence[Sequence[str]], whole: Sequence[Sequence[str]]) -> tuple[Array, ...]:
    """Return the index that picks these states out of a table over all of them."""
    return np.ix_(*[_places(some, states) for some, states in zip(part, whole, strict=True)])


def _places(some: Sequence[str], states: Sequence[str]) -> Sequence[int]:
    # A whole axis is not looked up, since the states of a draw all have one name.
    if tuple(some) == tuple(states):
        return range(len(states))
    numbers = {state: place for place, state in enumerate(states)}
    return [numbers[state] for state in some]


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
