"""Answers, and how sure they are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from decisionnet.budget import Budget
from decisionnet.errors import NoSuchKey, quote, suggestion
from decisionnet.model.controller import Controller
from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Drawn, Shown
from decisionnet.tensor import Array

Entry = TypeVar("Entry")

_NEARLY_BEST = 0.05


class AnyOutcome(Protocol):
    """What a policy earns. Each figure is worked out when it is first read."""

    @property
    def net(self) -> Network: ...

    @property
    def findings(self) -> Findings: ...

    @property
    def shares(self) -> dict[str, float]: ...

    @property
    def totals(self) -> dict[str, float]: ...

    @property
    def probabilities(self) -> dict[str, dict[str, float]]: ...

    def policy(self) -> Policy: ...

    def total(self, budget: Budget) -> float: ...

    def by_stage(self, stages: int | None = None) -> dict[str, Array]: ...


@dataclass(frozen=True)
class Answer(Shown):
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
    stopped_because: str | None = field(default=None, kw_only=True)
    confidence: float = field(default=1.0, kw_only=True)
    base_case: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class Solution(Answer, Drawn):
    """The best policy that was found. ``value`` is what it earns, or costs when minimising.

    Attributes
    ----------
    value
        What the policy earns, or is guaranteed to earn. Under a risk attitude it is a certain
        equivalent.
    lower
        The true figure is at least this.
    upper
        The true figure is at most this.
    exact
        Whether the answer is proven.
    confidence
        How often the bounds hold: 1, or 0.99 for an answer that is sampled or on a grid.
    base_case
        Whether uncertain parameters were fixed at their base values.
    method
        How the answer was found.
    recall
        What the decisions were taken to remember.
    stopped_because
        None if nothing cut the answer short. Otherwise ``"time_limit"``, ``"max_memory"``,
        ``"cancel"``, ``"interrupt"``, ``"gap"`` or ``"precision"``.
    sampled_value, standard_error
        An estimate of what the policy earns, where ``value`` is only a guarantee. If ``value`` is
        itself sampled, there is only its standard error.
    goal
        ``"maximize"`` or ``"minimize"``.
    unit
        The unit of the model's values.
    given
        The findings that were taken as known.
    stages, counting
        Those of a staged model, and otherwise None.
    attitude, limits
        The attitude to risk and the limits on risk, in words.
    notes
        What the model's file says, and this answer does not apply.
    policy
        The policy itself.

    Examples
    --------
    >>> import decisionnet as dn
    >>> best = dn.solve(dn.load("example:oil"))
    >>> best.lower, best.upper, best.method
    (22.5, 22.5, 'stepwise')
    """

    sampled_value: float | None
    standard_error: float | None
    """Where the policy's own value is out of reach, ``value`` is what it is sure to earn, and these
    estimate what it does earn."""
    goal: str
    unit: str | None
    given: Findings
    stages: int | str | None
    counting: str | None
    """When each stage's reward is counted, in a staged model."""
    attitude: str
    """To risk. Unless it is "neutral", the values are certain equivalents."""
    limits: tuple[str, ...]
    """The limits on risk that the policy keeps, in words."""
    notes: tuple[str, ...] = field(repr=False)
    """What the model's file says, and this answer does not apply."""
    policy: Policy = field(repr=False)
    _outcome: AnyOutcome = field(repr=False, compare=False)
    _net: Network = field(repr=False, compare=False)
    _trace: tuple[tuple[float, float, float], ...] = field(default=(), repr=False, compare=False)

    @property
    def network(self) -> Network:
        return self._net

    @property
    def trace(self) -> tuple[tuple[float, float, float], ...]:
        """The seconds gone, and the lower and upper bound then, as the search went on."""
        return self._trace or ((0.0, self.lower, self.upper),)

    @property
    def _is_rough(self) -> bool:
        """Whether the optimum's interval is too wide to call the policy nearly the best."""
        return self.upper - self.lower > _NEARLY_BEST * abs(self.value)

    @property
    def totals(self) -> dict[str, float]:
        """Each criterion's expected total under the policy, discounted but not weighted."""
        return self._outcome.totals

    def by_stage(self, stages: int | None = None) -> dict[str, Array]:
        """Return, for each node of a staged model, its states' probabilities in each stage."""
        return self._outcome.by_stage(stages)


@dataclass(frozen=True)
class ByName(Mapping[str, Entry]):
    entries: dict[str, Entry]

    def __getitem__(self, name: str) -> Entry:
        if name not in self.entries:
            raise NoSuchKey(f"{quote(name)} is not in the table. {suggestion(name, [*self])}")
        return self.entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def has_a_chart_of_rules(answer: Any) -> bool:
    """Return whether a policy is better drawn as curves and thresholds than as a tree."""
    net = answer.network
    if not net.numeric:
        return False
    is_gridded = any(net.stages and net[name].at != "start" for name in net.numeric)
    seen = [name for rule in answer.policy.values() if rule.range for name in rule.given]
    return is_gridded or any(name not in net or net[name].name in net.numeric for name in seen)


def has_a_tree(answer: Any) -> bool:
    """Return whether a policy is drawn as a tree of what can happen."""
    if isinstance(answer.policy, Controller):
        return answer.policy.tree is not None
    return not has_a_chart_of_rules(answer)
