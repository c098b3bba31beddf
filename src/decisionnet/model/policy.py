"""A policy: a rule for each decision, from a solver or written by hand."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, listing, quote, suggestion
from decisionnet.model.cells import as_text, describe
from decisionnet.model.checks import read_names
from decisionnet.model.findings import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.problem import NO_CHOICE, Choices
from decisionnet.model.rule import FigureSource, Rule
from decisionnet.model.tables import MOST_PARENTS, Frame, NestedTable, Row
from decisionnet.tensor import Array

MOST_DENSE_ROWS = 2**24
_RULE_KEYS = ("options", "given", "table")


class Policy(Mapping[str, Rule]):
    """A rule for each decision, by name.

    Parameters
    ----------
    rules
        For each decision an option to take always, or ``{"given": [...], "table": ...}`` with a
        nested table of options. Rows that will not be met can be left out.
    net
        Supplies the states and options. Without it each rule must list its ``options``, and its
        ``given`` must map each name to its states, as in a saved policy.
    given
        The findings that it was made for. Its rules take them for granted.

    Examples
    --------
    >>> policy = Policy({"umbrella": {
    ...     "options": ["take", "leave"],
    ...     "given": {"forecast": ["sun", "cloud", "rain"]},
    ...     "table": {"rain": "take", "else": "leave"},
    ... }})
    >>> policy["umbrella"].choose({"forecast": "cloud"})
    'leave'
    """

    given: dict[str, Any]

    def __init__(
        self, rules: Mapping[str, Any], net: Network | None = None, given: Given | None = None
    ) -> None:
        if net is not None:
            require_network(net)
        self.given = dict(
            rules.given if given is None and isinstance(rules, Policy) else given or {}
        )
        if not isinstance(rules, Mapping):
            raise ModelError(f"a policy maps each decision to its rule, not {describe(rules)}.")
        self._rules: dict[str, Rule] = {}
        faults: list[Fault] = []
        for name, rule in rules.items():
            try:
                self._rules[name] = rule if isinstance(rule, Rule) else _read_rule(name, rule, net)
            except ModelError as error:
                faults.extend(error.faults)
        if faults:
            raise ModelError(*faults)

    def __getitem__(self, decision: str) -> Rule:
        if decision not in self._rules:
            hint = suggestion(str(decision), list(self._rules))
            raise NoSuchKey(f"the policy has no rule for {quote(decision)}. {hint}")
        return self._rules[decision]

    def __contains__(self, decision: object) -> bool:
        return decision in self._rules

    def __iter__(self) -> Iterator[str]:
        return iter(self._rules)

    def __len__(self) -> int:
        return len(self._rules)

    def __repr__(self) -> str:
        return f"<Policy for {listing(self._rules) or 'no decisions'}>"


class NoSuchKey(ModelError, KeyError):
    """A wrong name in a mapping of results."""


def name_policy(
    net: Network, rules: Mapping[int, Choices], source: FigureSource, given: Given
) -> Policy:
    """The solver's rules with names, observations earliest first."""
    named = {}
    names, states = net.names, net.states
    for decision in net.graph.decisions:
        observed, options, situations = rules[decision]
        observed = observed[::-1]
        named[names[decision]] = Rule(
            names[decision],
            states[decision],
            tuple([names[node] for node in observed]),
            [states[node] for node in observed],
            options.T,
            None if situations is None else situations[:, ::-1],
            source,
        )
    return Policy(named, given=given)


def number_policy(net: Network, policy: Policy, settled: Iterable[str]) -> dict[int, Choices]:
    """A policy's rules by number, checked against the network and matched to it by name.

    Nodes in ``settled`` are findings: every decision knows them, and they need no rule.
    """
    settled = set(settled)
    faults = [
        Fault("the policy has no rule for this decision.", name)
        for name in net.decisions
        if name not in policy and name not in settled
    ]
    rules = {}
    for name, rule in policy.items():
        try:
            if name not in settled:
                rules[_decision_number(net, name)] = number_rule(net, name, rule, settled)
        except ModelError as error:
            faults.extend(error.faults)
    if faults:
        raise ModelError(*faults)
    return rules


def _decision_number(net: Network, name: str) -> int:
    if net.numbers.get(name) not in net.graph.turn:
        hint = suggestion(str(name), net.decisions)
        raise ModelError(Fault(f"the model has no such decision. {hint}", str(name)))
    return net.numbers[name]


def number_rule(net: Network, name: str, rule: Rule, settled: Container[str] = ()) -> Choices:
    def places(node: int, listed: Sequence[str]) -> Array:
        """Where each of the rule's states is in the network."""
        place = {state: index for index, state in enumerate(net.states[node])}
        if unknown := [state for state in listed if state not in place]:
            message = f"the rule names {listing(unknown)}, which {quote(net.names[node])} lacks."
            raise ModelError(Fault(message, name))
        return np.array([place[state] for state in listed], dtype=int)

    decision = _decision_number(net, name)
    knows = net.graph.knows(decision)
    for given in rule.given:
        if given == name or given not in net or not (knows(net.numbers[given]) or given in settled):
            message = f"the rule depends on {quote(given)}, which this decision does not know."
            raise ModelError(Fault(message, name, ("given",)))
    observed = tuple(net.numbers[given] for given in rule.given)
    moves = [places(node, states) for node, states in zip(observed, rule.states, strict=True)]
    # NO_CHOICE is -1, so it picks the entry that is appended here.
    options = np.append(places(decision, rule.options), NO_CHOICE)[rule.choices]
    if rule.situations is not None:
        columns = [move[column] for move, column in zip(moves, rule.situations.T, strict=True)]
        return Choices(observed[::-1], options, np.stack(columns[::-1], axis=1))
    table = np.full([len(net.states[node]) for node in observed], NO_CHOICE)
    table[np.ix_(*moves)] = options
    return Choices(observed[::-1], table.T)


def _read_rule(name: str, written: Any, net: Network | None) -> Rule:
    if net is not None:
        _decision_number(net, name)
    if (always := as_text(written)) is not None:
        written = {"given": [], "table": always} | ({} if net else {"options": [always]})
    if not isinstance(written, Mapping) or "table" not in written:
        message = "a rule is an option to take always, or a mapping with 'given' and 'table'."
        raise ModelError(Fault(message, name))
    faults = [
        Fault(f"unknown key {quote(key)}. {suggestion(str(key), _RULE_KEYS)}", name, (str(key),))
        for key in written
        if key not in _RULE_KEYS
    ]
    given = written.get("given", net[name].given if net else ())
    options = written.get("options", net[name].options if net else None)
    if not isinstance(given, Mapping):
        given = dict.fromkeys(read_names(given, "given", name, faults) or ())
        for node in given:
            if net is not None and node not in net:
                hint = suggestion(node, net.names)
                faults.append(Fault(f"{quote(node)} is not a node. {hint}", name, ("given",)))
            elif net is not None:
                given[node] = net.states[net.numbers[node]]
    if not faults and (options is None or None in given.values()):
        message = "this rule does not list its options and states, so it needs the model too."
        faults.append(Fault(message, name))
    if faults:
        raise ModelError(*faults)
    options = read_names(options, "options", name, faults) or ()
    states = [read_names(each, "states", name, faults) or () for each in given.values()]
    if len(given) > MOST_PARENTS:
        faults.append(Fault(f"a rule can depend on at most {MOST_PARENTS} nodes.", name))
    if faults:
        raise ModelError(*faults)

    frame = Frame(name, tuple(map(str, given)), states)
    table = _ChoiceTable(frame, options)
    table.walk(written["table"])
    if frame.faults:
        raise ModelError(*frame.faults)
    return Rule(name, options, frame.given, states, *table.result())


class _ChoiceTable(NestedTable):
    """Reads options. A rule too large to tabulate must list its rows one by one."""

    def __init__(self, frame: Frame, options: Sequence[str]) -> None:
        super().__init__(frame)
        self.options = options
        self.listed: dict[Row, int] = {}
        self.dense: Array | None = None
        if math.prod(frame.shape) <= MOST_DENSE_ROWS:
            self.dense = np.full(frame.shape, NO_CHOICE, dtype=np.min_scalar_type(-len(options)))

    def missing(self, row: Row, states: list[int]) -> None:
        """A row may be left out. Evaluating the policy complains if it is met."""

    def put(self, item: Any, row: Row) -> None:
        if (option := as_text(item) or "") not in self.options:
            hint = suggestion(option, self.options)
            self.frame.complain(f"expected an option, found {describe(item)}. {hint}", row)
        elif self.dense is not None:
            self.dense[row] = self.options.index(option)
        elif len(row) == len(self.frame.given):
            self.listed[row] = self.options.index(option)
        else:
            self._too_large(row)

    def copy(self, source: Row, row: Row, states: list[int]) -> None:
        if self.dense is not None:
            self.dense[row][states] = self.dense[source]
        elif states:
            self._too_large(row)

    def _too_large(self, row: Row) -> None:
        message = f"a rule of over {MOST_DENSE_ROWS:,} rows must spell out each row that it covers."
        self.frame.complain(message, row)

    def result(self) -> tuple[Array, Array | None]:
        if self.dense is not None:
            return self.dense, None
        situations = np.array(list(self.listed), dtype=int).reshape(-1, len(self.frame.given))
        return np.array(list(self.listed.values()), dtype=int), situations
