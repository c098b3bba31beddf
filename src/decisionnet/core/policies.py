"""Policies in numbers: rule tables, rules by stage, and the steps of a controller."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from decisionnet.core.references import Lagged
from decisionnet.errors import Fault, ModelError, quote
from decisionnet.graph import Nodes
from decisionnet.tensor import Array, Sizes
from decisionnet.tensor.rows import find_rows

NO_CHOICE = -1


class NumberedRule(NamedTuple):
    """A decision's rule in numbers.

    ``options`` has an axis for each observed node. In a sparse rule it is a list instead, with
    one entry for each row of ``situations``, whose columns are the observed nodes.
    """

    observed: Nodes
    options: Array
    situations: Array | None = None

    def places(self, columns: Nodes, rows: Array) -> Array:
        """Where the rule lists each of ``rows``, or -1. Dense rules count as ``Rule`` does."""
        seen = rows[:, [columns.index(node) for node in self.observed]]
        if self.situations is not None:
            return find_rows(self.situations, seen)
        places: Array = seen @ np.cumprod([1, *self.options.shape])[:-1]
        return places

    def tabulated(self, sizes: Sizes) -> NumberedRule:
        """Return the same rule, dense."""
        if self.situations is None:
            return self
        options = np.full([sizes[node] for node in self.observed], NO_CHOICE)
        options[tuple(self.situations.T)] = self.options
        return NumberedRule(self.observed, options)

    def renumbered(self, nodes: Sequence[int]) -> NumberedRule:
        """Return a rule of ``problem.part(nodes)``, for the whole problem."""
        return self._replace(observed=tuple([nodes[node] for node in self.observed]))

    def at(self, places: Array) -> Array:
        """Return the options chosen at these places."""
        return np.append(self.options.T, NO_CHOICE)[places]


Rules = dict[int, NumberedRule]
"""A rule for each decision of a problem with no stages."""


class Run(NamedTuple):
    """One decision's rule from stage ``first`` to just before ``stop``."""

    first: int
    stop: int
    given: tuple[Lagged, ...]
    choices: Array
    situations: Array | None = None


class NumberedStep(NamedTuple):
    """One step of a controller. The start has no decision, and its option is 0.

    The states of the nodes in ``sees`` pick the next step from ``then``.
    """

    decision: int | None
    option: int
    sees: tuple[Lagged, ...]
    then: dict[tuple[int, ...], int]


class NumberedPolicy(Protocol):
    """Any policy, as the simulator follows it through many runs at once."""

    def waits_for(self, decision: int) -> Nodes:
        """Return the nodes that must have turned out before the decision can be taken."""

    def start(self, runs: int) -> Array:
        """Return what the policy remembers in each run, before anything has happened."""

    def act(self, decision: int, drawn: Mapping[int, Array], memory: Array) -> tuple[Array, Array]:
        """Return the option that is taken in each run, and what is remembered afterwards."""


class RuleTables(NamedTuple):
    """A policy of rules, which needs no memory of its own."""

    rules: Mapping[int, NumberedRule]

    def waits_for(self, decision: int) -> Nodes:
        return self.rules[decision].observed

    def start(self, runs: int) -> Array:
        return np.zeros(runs, dtype=np.int8)

    def act(self, decision: int, drawn: Mapping[int, Array], memory: Array) -> tuple[Array, Array]:
        rule = self.rules[decision]
        seen = np.array([drawn[node] for node in rule.observed], dtype=int)
        rows = seen.reshape(-1, len(memory)).T
        return rule.at(rule.places(rule.observed, rows)).astype(np.int32), memory


class StagePolicy(Protocol):
    """A policy of rules, as a pass through the stages reads it."""

    @property
    def looks_at(self) -> Collection[Lagged] | None:
        """All that its rules depend on, or None if it cannot be followed a stage at a time."""

    @property
    def last_change(self) -> int:
        """The stage after which no rule changes."""

    def kind(self, stage: int) -> Hashable:
        """Return what stages with the same rules have in common."""

    def rule(self, decision: int, stage: int) -> tuple[tuple[Lagged, ...], Array]:
        """Return what a rule depends on, and its options with an axis for each of those."""


def misfit(step: int, decision: object, option: object, *, expected: str | None) -> ModelError:
    """Return the refusal of a controller's step that does not suit the model."""
    message = f"step {step} chooses {quote(option)} for {quote(decision)}, which does not fit here."
    return ModelError(Fault(message, expected))
