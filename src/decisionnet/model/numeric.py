"""Nodes that hold a number and not a state.

Such a node has one stand-in state, so it has its place in the graph and in every table's axes. Its
numbers come in when the model is discretised.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from decisionnet.errors import quote
from decisionnet.model.cells import CellError
from decisionnet.model.parameters.formula import Term, parse


class _AnyNumber(tuple[str, ...]):
    __slots__ = ()


ANY_NUMBER = _AnyNumber(("a number",))
"""The states of a continuous or calculated node, and the options of a numeric decision."""


def is_numeric(states: Sequence[str] | None) -> bool:
    return type(states) is _AnyNumber


def holds_a_number(node: Any) -> bool:
    return is_numeric(getattr(node, "states", None))


def index_in(observation: str) -> Term | None:
    """Return the formula that a rule looks at, if it is written in brackets as ``(a + 2*b)``."""
    if observation.startswith("(") and observation.endswith(")"):
        with suppress(CellError):
            return parse(observation).term
    return None


def as_ordinary(states: Sequence[str]) -> Sequence[str]:
    """Return the states, with a numeric node's stand-in as a state like any other."""
    return tuple(states) if is_numeric(states) else states


def require_states(node: str, states: Sequence[str]) -> None:
    if is_numeric(states):
        raise CellError(
            f"{quote(node)} is a number, and has no states. Add a node that says which range it is "
            f"in, with the formula: yes if {node} > 10 else no."
        )
