"""Answers, and how sure they are."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from decisionnet.model.findings import Findings
from decisionnet.model.policy import Policy


class HasTotals(Protocol):
    @property
    def totals(self) -> dict[str, float]: ...


@dataclass(frozen=True)
class Answer:
    """A number with its bounds.

    Attributes
    ----------
    value, lower, upper
        The true figure lies in ``[lower, upper]``.
    exact
        True only when that is proven, and then the three numbers agree.
    method
        How it was found.
    recall
        What the decisions were taken to remember.
    """

    value: float
    lower: float
    upper: float
    exact: bool
    method: str
    recall: str


@dataclass(frozen=True)
class Solution(Answer):
    """The best policy that was found. ``value`` is what it earns, or costs when minimising."""

    goal: str
    unit: str | None
    given: Findings
    stages: int | str | None
    counting: str | None
    """When each stage's reward is counted, in a staged model."""
    notes: tuple[str, ...] = field(repr=False)
    """What the model's file says, and this answer does not apply."""
    policy: Policy = field(repr=False)
    _outcome: HasTotals = field(repr=False, compare=False)

    @property
    def totals(self) -> dict[str, float]:
        """Each criterion's expected total under the policy, discounted but not weighted."""
        return self._outcome.totals
