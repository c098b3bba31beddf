"""What questions about information return."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Drawn
from decisionnet.questions.results import Answer, ByName


@dataclass(frozen=True)
class Report:
    """One thing that the information could say (Xu 2003, 2-2).

    Attributes
    ----------
    observed, probability
        What it says, and the chance of that.
    value
        The expected total after it, less the baseline.
    choice
        What the first decision that is told then takes, if the report alone settles that.

    Examples
    --------
    >>> import decisionnet as dn
    >>> report = dn.voi(dn.load("example:oil"), "oil").reports[0]
    >>> report.observed, round(report.probability, 6)
    ({'oil': 'dry'}, 0.5)
    """

    observed: dict[str, str]
    probability: float
    value: float
    """The expected total after it, less the baseline. Bad news makes it negative."""
    choice: str | None
    """What the first decision that is told then takes, if the report alone settles that."""


class DependenceRange(NamedTuple):
    """Bounds on a value under any dependence, and whether some dependence attains each."""

    lowest: float
    highest: float
    tight: bool


class Details(Protocol):
    @property
    def has_policy(self) -> bool: ...
    @property
    def network(self) -> Network: ...
    @property
    def policy(self) -> Policy: ...
    @property
    def dependence_range(self) -> DependenceRange: ...
    @property
    def chance_of_change(self) -> float | None: ...
    @property
    def reports(self) -> Sequence[Report]: ...


@dataclass(frozen=True)
class Information(Answer):
    """What it is worth to know ``of`` before taking the decisions in ``before``.

    When minimising, it is the cost saved. The properties are worked out when first asked for.

    Attributes
    ----------
    value
        The best total with the information less the best without. Under a risk attitude it is the
        break-even price.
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
    of
        What is found out.
    before
        The decisions that are told.
    given
        The findings that were taken as known.
    unit
        The unit of the model's values.
    baseline, baseline_is_exact
        The best expected total found without the information, and whether it is proven best.
    dependence
        None, unless a decision influences what is asked about. Then what is revealed is its outcome
        under each option, and this says whether those outcomes were taken as ``"independent"`` or
        their joint was ``"stated"``.
    lag
        For a standing observation in a staged model, how many stages late it comes. Such a result
        has no ``reports`` or ``chance_of_change``.
    cost, net_value
        What the information costs, and the value less that.
    standard_error, samples
        Of a sampled value, and otherwise None.

    Examples
    --------
    >>> import decisionnet as dn
    >>> entry = dn.voi(dn.load("example:oil"), "oil")
    >>> round(entry.value, 6), entry.baseline
    (32.5, 22.5)
    """

    of: tuple[str, ...]
    before: tuple[str, ...]
    given: Findings
    unit: str | None
    baseline: float
    baseline_is_exact: bool
    dependence: str | None
    lag: int | None
    cost: float
    net_value: float
    standard_error: float | None
    samples: int | None
    _detail: Details = field(repr=False, compare=False)
    _is_simulated_gain: bool = field(default=False, repr=False)
    """Whether the value is what one policy gains over another on common random numbers."""

    @property
    def dependence_range(self) -> tuple[float, float]:
        """Bounds on the value that hold however the outcomes depend on each other."""
        return self._detail.dependence_range[:2]

    @property
    def range_is_tight(self) -> bool:
        """Whether some dependence attains each end of ``dependence_range``."""
        return self._detail.dependence_range.tight

    @property
    def has_policy(self) -> bool:
        """False if the informed model was too large to solve, so that what follows will be too."""
        return self._detail.has_policy

    @property
    def network(self) -> Network:
        """The model with the information in it."""
        return self._detail.network

    @property
    def policy(self) -> Policy:
        """The best policy in ``network``."""
        return self._detail.policy

    @property
    def chance_of_change(self) -> float | None:
        """The probability that some decision that comes to know does better to change."""
        return self._detail.chance_of_change

    @property
    def reports(self) -> Sequence[Report]:
        """Each report that can occur.

        The mean of their values is ``value``, unless there is an attitude to risk: each then has a
        certain equivalent, before any price.
        """
        return self._detail.reports


def why_stopped(entries: Iterable[Information]) -> str | None:
    """Return why the first entry that is not exact is not."""
    return next((entry.stopped_because for entry in entries if entry.stopped_because), None)


def with_cost(entry: Information, cost: float) -> Information:
    return replace(entry, cost=cost, net_value=entry.value - cost)


@dataclass(frozen=True)
class InformationTable(ByName[Information], Drawn):
    """Each chance node's value of information, best first.

    Where distributions count, the table also has the uncertain parameters.

    Attributes
    ----------
    entries
        The same mapping as a plain dict.
    before
        The decisions that are told.
    skipped
        How many nodes a search for the top few did not have to evaluate.
    left_out
        What did not fit the limits. Under a utility curve, or before one stage's decision, also
        the parameters.
    unknowable
        The nodes beside numbers that have not turned out by then, or that the decision influences.
    in_each_stage
        The nodes that turn out anew in each stage after the decision. Where distributions are
        drawn, ``voi`` prices one stage's copy at a time, and the table does not list them all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> next(iter(dn.voi_table(dn.load("example:oil"))))
    'oil'
    """

    before: tuple[str, ...]
    skipped: int = 0
    left_out: tuple[str, ...] = ()
    unknowable: tuple[str, ...] = ()
    in_each_stage: tuple[str, ...] = ()

    @property
    def stopped_because(self) -> str | None:
        return why_stopped(self.values())


@dataclass(frozen=True)
class TimingTable(ByName[dict[str, Information]], Drawn):
    """For each node, its value before each decision: ``table[node][decision]``.

    Attributes
    ----------
    entries
        The same mapping as a plain dict.
    decisions
        The columns, earliest first.
    unfinished
        The nodes that there was no time for.
    stopped_because
        None if nothing cut the answer short. Otherwise ``"time_limit"``, ``"max_memory"``,
        ``"cancel"``, ``"interrupt"``, ``"gap"`` or ``"precision"``.

    Examples
    --------
    >>> import decisionnet as dn
    >>> dn.voi_timing(dn.load("example:oil")).decisions
    ('test', 'drill')
    """

    decisions: tuple[str, ...]
    unfinished: tuple[str, ...] = ()
    stopped_because: str | None = None
    _remembering: frozenset[str] = field(default=frozenset(), repr=False)
    """The decisions that come to know whatever the first is told."""

    def cost_of_delay(self, node: str) -> dict[str, tuple[float, float]]:
        """Bounds on what is lost by learning ``node`` only before each decision, not the first.

        It can be negative only for a decision that does not remember what the first one knew.
        """
        first = self[node][self.decisions[0]]
        losses = {}
        for decision, entry in self[node].items():
            least = 0.0 if decision in self._remembering else -math.inf
            lower = max(first.lower - entry.upper, least)
            upper = max(first.upper - entry.lower, least)
            are_alike = first.exact and entry.exact and math.isclose(first.value, entry.value)
            losses[decision] = (0.0, 0.0) if entry is first or are_alike else (lower, upper)
        return losses


def earliest_first(entries: Mapping[int, Information]) -> dict[int, Information]:
    """Narrow the bounds of entries that each come later than the last, and so are worth no more."""
    lowers = np.maximum.accumulate([entry.lower for entry in entries.values()][::-1])[::-1]
    uppers = np.minimum.accumulate([entry.upper for entry in entries.values()])
    narrowed = dict(entries)
    for (point, entry), lower, upper in zip(
        entries.items(), lowers.tolist(), uppers.tolist(), strict=True
    ):
        if not entry.exact:
            upper = max(lower, upper)
            value = min(max(entry.value, lower), upper)
            entry = replace(entry, value=value, lower=lower, upper=upper)
            if lower == upper:
                entry = replace(entry, exact=True, stopped_because=None)
            narrowed[point] = with_cost(entry, entry.cost)
    return narrowed


class InformationCurve(dict[int, Information], Drawn):
    """The value at each point. ``by`` says whether those are stages or delays.

    Attributes
    ----------
    by
        ``"stage"`` or ``"delay"``.

    Examples
    --------
    >>> import decisionnet as dn
    >>> dn.voi_curve(dn.load("example:toymaker"), "market", points=2).by
    'stage'
    """

    def __init__(self, entries: Mapping[int, Information], by: str) -> None:
        super().__init__(entries)
        self.by = by

    @property
    def stopped_because(self) -> str | None:
        return why_stopped(self.values())
