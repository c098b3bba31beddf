"""The three kinds of node. They are checked when a ``Network`` is built from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Situation = Mapping[str, Any]
"""A state, or a list of states, for each of some nodes."""


@dataclass(frozen=True, eq=False)
class Chance:
    """Something uncertain.

    Parameters
    ----------
    name, states
        Text, kept exactly as typed.
    given
        The nodes that its probabilities depend on.
    table
        An array or nested lists with one axis for each of ``given`` and its own states last,
        or a nested mapping as in the model file.
    """

    name: str
    states: Sequence[str]
    given: Sequence[str] = ()
    table: Any = None


@dataclass(frozen=True, eq=False)
class Decision:
    """A choice.

    Parameters
    ----------
    name, options
        Text, kept exactly as typed. Of equally good options, the first listed is chosen.
    given
        The nodes that are seen before choosing.
    forbidden
        For an option, the situation in which it may not be chosen, or a list of situations:
        ``{"drill": {"permit": "refused"}}``.
    """

    name: str
    options: Sequence[str]
    given: Sequence[str] = ()
    forbidden: Mapping[str, Situation | Sequence[Situation]] | None = None

    @property
    def states(self) -> Sequence[str]:
        return self.options


@dataclass(frozen=True, eq=False)
class Value:
    """One part of the total that is maximised or minimised.

    ``table`` has one axis for each of ``given``, or is a nested mapping as in the model file.
    """

    name: str
    given: Sequence[str] = ()
    table: Any = None


Node = Chance | Decision | Value
