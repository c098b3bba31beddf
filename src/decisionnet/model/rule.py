"""One decision's rule: what to choose for each row of the observations that matter."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from decisionnet.budget import if_quick
from decisionnet.core.policies import NO_CHOICE
from decisionnet.errors import Fault, ModelError, listing, quote, suggestion
from decisionnet.model.cells import CellError, read_number
from decisionnet.model.conditions import MISSING
from decisionnet.model.intervals import (
    NOWHERE,
    corners,
    entries_at,
    intervals_of,
    knots_of,
    place_in,
    written,
)
from decisionnet.model.numeric import index_in
from decisionnet.model.parameters.formula import Term
from decisionnet.model.shown import Shown
from decisionnet.model.stages import read_reference
from decisionnet.tensor import Array

_ROWS_AT_ONCE = 500


@dataclass(frozen=True)
class Row(Shown):
    """One situation in a rule. The figures are None in a policy that has not been evaluated.

    Attributes
    ----------
    observed, choice
        The situation, and the option that is taken there.
    ties
        The other options that are just as good.
    values
        For each option that is allowed, the expected total, earlier gains and costs included.
    probability, possible
        The chance of meeting the row under the policy, and whether any policy could.
    chances
        In a rule that chooses at random, the probability of each option that it can take.

    Examples
    --------
    >>> import decisionnet as dn
    >>> [row] = dn.solve(dn.load("example:oil")).policy["test"].rows()
    >>> row.choice, round(row.values["no"], 6)
    ('yes', 20.0)
    """

    observed: dict[str, str]
    choice: str | None
    ties: tuple[str, ...] = ()
    """The other options that are just as good."""
    values: dict[str, float | None] | None = None
    """For each option that is allowed, the expected total, earlier gains and costs included."""
    probability: float | None = None
    """Of meeting this row when the policy is followed."""
    possible: bool = True
    """False if no policy at all could meet this row."""
    chances: dict[str, float] | None = None


class Figures(NamedTuple):
    """A rule's numbers. Rows run along the first axis, in the order of the rule's choices."""

    probability: Array
    possible: Array
    values: Array
    allowed: Array
    tied: Array


class FigureSource(Protocol):
    def figures(self, decision: str) -> Figures: ...


class Rule(Shown):
    """What one decision chooses.

    Attributes
    ----------
    decision, options
        Its name, and what it can choose.
    given, states
        The observations that the choice depends on, and the states of each. Those of a number are
        intervals such as ``"below 10"``, or the knots of a curve such as ``"at 10"``. An
        observation in brackets, such as ``"(price * volume)"``, is a formula of several numbers.
    choices, situations
        The numbers of the chosen options, with one axis for each of ``given``. A rule that lists
        only the rows that can occur has one entry for each row of ``situations`` instead.
    chances
        For a rule that chooses at random, the probability of each option, on one more axis than
        ``choices``, which then has the likeliest. Otherwise it is None.
    range
        For a decision that chooses a number, its lowest and highest. ``options`` then lists the
        amounts in the rule, and ``choose`` returns a float. Otherwise it is None.
    stage
        In a staged model, the stage that it is for. ``given`` is counted from there, as in
        ``market@-1``, and ``choose`` also takes names such as ``market@2``.

    Examples
    --------
    >>> import decisionnet as dn
    >>> rule = dn.solve(dn.load("example:oil")).policy["drill"]
    >>> rule.choose({"test": "yes", "result": "no structure"})
    'no'
    """

    __slots__ = (
        "_source",
        "chances",
        "choices",
        "decision",
        "given",
        "options",
        "range",
        "situations",
        "stage",
        "states",
    )

    def __init__(
        self,
        decision: str,
        options: Sequence[str],
        given: Sequence[str],
        states: Sequence[Sequence[str]],
        choices: Array,
        *,
        situations: Array | None = None,
        source: FigureSource | None = None,
        stage: int | None = None,
        range: tuple[float, float] | None = None,
        chances: Array | None = None,
    ) -> None:
        self.chances = chances
        self.range = range
        self.stage = stage
        self.decision = decision
        self.options = options
        self.given = given
        self.states = states
        self.choices = choices
        self.situations = situations
        self._source = source

    def __repr__(self) -> str:
        if self.chances is not None:
            return f"<Rule for {self.decision!r}, which chooses at random>"
        if not self.given:
            return f"<Rule for {self.decision!r}: {self.choose()!r}>"
        return f"<Rule for {self.decision!r}, given {listing(self.given)}>"

    def placed(self, name: str) -> str:
        """Return an observation's name in the unrolled network, if it is in every stage."""
        reference = read_reference(name)
        return name if self.stage is None else f"{reference.name}@{reference.at(self.stage)}"

    def at_stage(self, stage: int, source: FigureSource | None = None) -> Rule:
        """Return the same rule, as one stage's."""
        name = f"{self.decision.rpartition('@')[0] or self.decision}@{stage}"
        return self._copy(name, source or self._source, stage)

    def renamed(self, labels: Mapping[str, str]) -> Rule:
        """Return the same rule, with these other names for some of its observations."""
        rule = self._copy(self.decision, self._source, self.stage)
        rule.given = tuple(labels.get(name, name) for name in self.given)
        return rule

    def _copy(self, name: str, source: FigureSource | None, stage: int | None) -> Rule:
        return Rule(
            name,
            self.options,
            self.given,
            self.states,
            self.choices,
            situations=self.situations,
            source=source,
            stage=stage,
            range=self.range,
            chances=self.chances,
        )

    def choose(self, observed: Mapping[str, Any] | None = None) -> Any:
        """Return the option or the amount to take. Observations that do not matter are ignored.

        What is seen of a numeric node is given as a number.
        """
        observed = dict(observed or {})
        for name in self.given:
            if name not in observed and self.placed(name) in observed:
                observed[name] = observed[self.placed(name)]
            if name not in observed and (formula := index_in(name)):
                observed |= _worked_out(name, formula, observed)
        if self.range and all(name in observed for name in self.given):
            return self._amount_for(observed)
        index = [
            _place_of(observed[name], name, states) if name in observed else slice(None)
            for name, states in zip(self.given, self.states, strict=True)
        ]
        if self.chances is not None and ((self.chances[(*index, ...)] > 0).sum(axis=-1) > 1).any():
            raise ModelError(Fault("the rule chooses at random here. See its rows.", self.decision))
        if self.situations is None:
            found = self.choices[(*index, ...)]
        else:
            stated = [column for column, i in enumerate(index) if isinstance(i, int)]
            wanted = [index[column] for column in stated]
            found = self.choices[(self.situations[:, stated] == wanted).all(axis=1)]
        chosen = np.unique(found[found != NO_CHOICE])
        if len(chosen) == 1:
            option = self.options[int(chosen[0])]
            return float(option) if self.range else option
        message = "the policy has no choice for these observations."
        if len(chosen):
            unstated = listing(name for name in self.given if name not in observed)
            message = f"the choice also depends on {unstated}. Say what was observed."
        raise ModelError(Fault(message, self.decision))

    def _amount_for(self, observed: Mapping[str, Any]) -> float:
        places = [
            corners(states, _as_number(observed[name], name))
            if knots_of(states) is not None
            else [(np.array(_place_of(observed[name], name, states)), 1.0)]
            for name, states in zip(self.given, self.states, strict=True)
        ]
        if math.isnan(amount := float(self.amounts_at(places))):
            raise ModelError(
                Fault("the policy has no choice for these observations.", self.decision)
            )
        return amount

    @property
    def amounts(self) -> Array:
        """For a decision that chooses a number: ``choices`` as numbers, with NaN for none."""
        return np.asarray(np.array([*map(float, self.options), np.nan])[self.choices])

    def amounts_at(self, places: Sequence[Sequence[tuple[Array, Any]]]) -> Array:
        """Return the amounts, given for each observation its places and their weights."""
        assert self.range is not None
        amounts = self.amounts
        total: Any = 0.0
        for corner in itertools.product(*places):
            there = entries_at(amounts, [place for place, _ in corner], np.nan)
            total = total + there * math.prod(weight for _, weight in corner)
        return np.asarray(np.clip(total, *self.range))

    @property
    def probabilities(self) -> Array:
        """The chance of each option in each row of a dense rule, whether or not it is random."""
        if self.chances is not None:
            return self.chances
        return np.asarray(1.0 * (self.choices[..., None] == np.arange(len(self.options))))

    @property
    def has_figures(self) -> bool:
        """Whether its rows come with values and probabilities."""
        return self._source is not None

    @property
    def size(self) -> int:
        """The number of combinations of the observations, possible or not."""
        return math.prod(map(len, self.states))

    def count_rows(self, impossible: bool = False) -> int:
        """How many rows ``rows`` gives."""
        return len(self._listed(impossible))

    def rows(self, impossible: bool = False, most: int | None = None) -> Iterator[Row]:
        """Each situation with its choice. Those that cannot occur come only when asked for.

        With ``most``, only that many of the likeliest are given, still in order.
        """
        figures = self._source.figures(self.decision) if self._source else None
        listed = self._listed(impossible)
        if figures is not None and most is not None:
            listed = np.sort(listed[np.argsort(-figures.probability[listed], kind="stable")[:most]])
        listed = listed[:most]
        for start in range(0, len(listed), _ROWS_AT_ONCE):
            yield from self._rows_at(listed[start : start + _ROWS_AT_ONCE], figures)

    def _rows_at(self, places: Array, figures: Figures | None) -> Iterator[Row]:
        if self.situations is not None:
            columns: Any = self.situations[places].T
        else:
            columns = np.unravel_index(places, self.choices.shape) if self.given else ()
        named = [
            [states[state] for state in column.tolist()]
            for states, column in zip(self.states, columns, strict=True)
        ]
        situations = zip(*named, strict=True) if named else [()] * len(places)
        choices = self.choices.flat[places].tolist()
        for place, states, chosen in zip(places.tolist(), situations, choices, strict=True):
            observed = dict(zip(self.given, states, strict=True))
            choice = None if chosen == NO_CHOICE else self.options[chosen]
            if self.chances is not None:
                shares = zip(
                    self.options, self.chances.reshape(-1, len(self.options))[place], strict=True
                )
                yield Row(observed, choice, chances={o: float(p) for o, p in shares if p})
                continue
            if figures is None:
                yield Row(observed, choice)
                continue
            tied = itertools.compress(self.options, figures.tied[place].tolist())
            totals = zip(self.options, figures.values[place].tolist(), strict=True)
            allowed = itertools.compress(totals, figures.allowed[place].tolist())
            yield Row(
                observed,
                choice,
                ties=tuple(option for option in tied if option != choice),
                values={option: None if math.isnan(total) else total for option, total in allowed},
                probability=float(figures.probability[place]),
                possible=bool(figures.possible[place]),
            )

    def figures(self) -> Figures:
        """Return the numbers of all its rows. It must have them."""
        assert self._source is not None
        return self._source.figures(self.decision)

    def tied(self) -> Array:
        """For each entry of ``choices``, which options are as good as the one chosen."""
        return self.figures().tied.reshape(*self.choices.shape, -1)

    def without_figures(self) -> Rule:
        """Return the choices alone, which can be listed without any computation."""
        return self._copy(self.decision, None, self.stage)

    def with_figures_if_possible(self) -> Rule:
        """Return the rule itself, or its choices alone if their figures are too costly."""
        return with_quick_figures([self])[0]

    def _listed(self, impossible: bool) -> Array:
        if impossible:
            return np.arange(self.choices.size)
        if self._source is None:
            return np.flatnonzero(self.choices != NO_CHOICE)
        return np.flatnonzero(self._source.figures(self.decision).possible)


def with_quick_figures(rules: Sequence[Rule], *, patient: bool = False) -> list[Rule]:
    """Return the rules for showing. From the first whose figures are slow, they go without."""
    ready = []

    def work_out() -> None:
        for rule in rules:
            if rule.has_figures:
                rule.count_rows()
            ready.append(rule)

    if_quick(work_out, patient=patient)
    return ready + [rule.without_figures() for rule in rules[len(ready) :]]


def _place_of(seen: Any, name: str, states: Sequence[str]) -> int:
    """Return the place of an observed state, or of the interval that holds an observed number."""
    if str(seen) in states:
        return states.index(str(seen))
    if intervals_of(states) is None:
        message = f"it has no state {quote(str(seen))}. {suggestion(str(seen), states)}"
        raise ModelError(Fault(message, name))
    if (place := int(place_in(states, _as_number(seen, name)))) == NOWHERE:
        raise ModelError(Fault(f"the rule has no row for {seen}.", name))
    return place


def _worked_out(name: str, formula: Term, observed: Mapping[str, Any]) -> dict[str, Any]:
    """Return an index with its value, or nothing if a number in it was not observed."""
    if not observed.keys() >= set(formula.names):
        return {}
    value = float(formula({each: _as_number(observed[each], each) for each in formula.names}))
    return {name: MISSING if math.isnan(value) else value}


def _as_number(seen: Any, name: str) -> Array:
    try:
        return np.array(np.nan if str(seen) == MISSING else read_number(seen))
    except CellError as error:
        raise ModelError(Fault(str(error), name)) from None


def amount_rule(
    decision: str,
    limits: tuple[float, float],
    given: Sequence[str],
    states: Sequence[Sequence[str]],
    amounts: Array,
    stage: int | None = None,
) -> Rule:
    """Return the rule that chooses these amounts, which have an axis for each of ``given``."""
    distinct, choices = np.unique(amounts, return_inverse=True)
    options = [written(amount) for amount in distinct]
    return Rule(
        decision, options, given, states, choices.reshape(amounts.shape), stage=stage, range=limits
    )
