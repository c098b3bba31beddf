"""A policy: a rule for each decision, from a solver or written by hand."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from decisionnet.core.policies import NO_CHOICE
from decisionnet.core.stages import ENDLESS
from decisionnet.errors import Fault, ModelError, NoSuchKey, listing, quote, suggestion
from decisionnet.model.cells import CellError, as_list, as_text, describe, is_list, read_number
from decisionnet.model.checks import read_names
from decisionnet.model.conditions import MISSING, alternatives, nodes_named
from decisionnet.model.given import Given
from decisionnet.model.intervals import knots_of
from decisionnet.model.intervals import written as written_number
from decisionnet.model.network import Network, require_network
from decisionnet.model.nodes import Decision
from decisionnet.model.numeric import ANY_NUMBER, index_in, is_numeric
from decisionnet.model.numeric_rules import with_numbers_listed
from decisionnet.model.rule import FigureSource, Rule
from decisionnet.model.shown import Shown
from decisionnet.model.stages import Schedule, named_twice, read_reference, read_stages
from decisionnet.model.tables import MOST_PARENTS, Frame, NestedTable, Row, read_probabilities
from decisionnet.tensor import Array

MOST_DENSE_ROWS = 2**24
_RULE_KEYS = ("options", "range", "given", "table")


class Policy(Mapping[str, Rule], Shown):
    """A rule for each decision, by name.

    Parameters
    ----------
    rules
        For each decision an option to take always, or ``{"given": [...], "table": ...}`` with a
        nested table of options. Rows that will not be met can be left out. A numeric node's keys
        are intervals, as in ``"below 10"``. For a decision with a range they can be numbers too,
        and the amount is then interpolated. In place of an option, a mapping such as
        ``{"yes": 0.2, "no": 0.8}`` chooses at random.
    net
        Supplies the states and options. Without it each rule must list its ``options``, and its
        ``given`` must map each name to its states, as in a saved policy.
    given
        The findings that it was made for. Its rules take them for granted.
    by_stage
        Where a solver's rules get their figures from. Leave it out.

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
    _by_stage: FigureSource | None
    _rules: dict[str, Rule]

    def __init__(
        self,
        rules: Mapping[str, Any],
        net: Network | None = None,
        given: Given | None = None,
        by_stage: FigureSource | None = None,
    ) -> None:
        self._by_stage = rules._by_stage if isinstance(rules, Policy) and net is None else by_stage
        if net is not None:
            require_network(net)
        self.given = dict(
            rules.given if given is None and isinstance(rules, Policy) else given or {}
        )
        if not isinstance(rules, Mapping):
            raise ModelError(f"a policy maps each decision to its rule, not {describe(rules)}.")
        self._rules = {}
        faults: list[Fault] = []
        written = rules._rules if isinstance(rules, Policy) else rules
        for name, rule in (written if net is None else _for_each_copy(written, net)).items():
            try:
                read = rule if isinstance(rule, Rule) else _read_rule(str(name), rule, net)
                self._rules[str(name)] = read if net is None else _where_it_arises(read, net)
            except ModelError as error:
                faults.extend(error.faults)
        for name, (keys, _) in self._schedules.items() if net is not None and net.stages else ():
            if (
                twice := named_twice([read_stages(key.rpartition("@")[2]) for key in keys])
            ) is not None:
                faults.append(Fault(f"the policy has two rules for stage {twice}.", name))
        if faults:
            raise ModelError(*faults)

    def __getitem__(self, decision: str) -> Rule:
        """Return a rule by its key, or one stage's as in ``"treat@2"``.

        A bare name gives the rule that a decision settles on in a model with no end.
        """
        name, _, stage = read_reference(str(decision))
        if (key := self._find(str(decision))) is None:
            runs = [key for key in self._rules if key.rpartition("@")[0] == decision]
            hint = suggestion(str(decision), list(self._rules))
            if runs:
                hint = (
                    f"It differs by stage: ask for one, as in '{name}@0', or for {listing(runs)}."
                )
            elif stage is not None and any(key.partition("@")[0] == name for key in self._rules):
                hint = f"A rule under the bare name {quote(name)} would cover all other stages."
            raise NoSuchKey(f"the policy has no rule for {quote(decision)}. {hint}")
        rule = self._rules[key]
        return rule if stage is None else rule.at_stage(stage, self._by_stage)

    def __contains__(self, decision: object) -> bool:
        return self._find(str(decision)) is not None

    def _find(self, decision: str) -> str | None:
        if decision in self._rules:
            return decision
        name, _, stage = read_reference(decision)
        return self.key_for(name, ENDLESS - 1 if stage is None else stage)

    @property
    def has_figures(self) -> bool:
        """Whether any of its rules, at any stage, come with values and probabilities."""
        return self._by_stage is not None or any(r.has_figures for r in self._rules.values())

    def without_figures(self) -> Policy:
        """Return the choices alone, which are light enough to send to another process."""
        return Policy(
            {key: rule.without_figures() for key, rule in self._rules.items()}, None, self.given
        )

    def key_for(self, decision: str, stage: int) -> str | None:
        """Return the key of the rule that holds at a stage.

        A bare name covers what no other key does.
        """
        keys, schedule = self._schedules.get(decision, ([], None))
        if schedule and (found := schedule.find(stage)) is not None:
            return keys[found]
        return decision if decision in self._rules else None

    @property
    def last_change(self) -> int:
        """The stage after which no rule changes."""
        return max(
            (ENDLESS if s.skips else s.last_named + 1 for _, s in self._schedules.values()),
            default=0,
        )

    @cached_property
    def _schedules(self) -> dict[str, tuple[list[str], Schedule]]:
        keys: dict[str, list[str]] = {}
        for key in self._rules:
            with suppress(CellError):
                name, _, stages = key.rpartition("@")
                read_stages(stages)
                keys.setdefault(name, []).append(key)
        return {
            n: (each, Schedule([key.rpartition("@")[2] for key in each]))
            for n, each in keys.items()
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self._rules)

    def __len__(self) -> int:
        return len(self._rules)

    def __repr__(self) -> str:
        return f"<Policy for {listing(self._rules) or 'no decisions'}>"


def decision_of(net: Network, key: str) -> Decision:
    """In a staged model, a key may say in which stages its rule holds."""
    name, _, stages = key.partition("@") if net.stages else (key, "", "")
    if name not in net or not isinstance(net[name], Decision):
        raise ModelError(
            Fault(f"the model has no such decision. {suggestion(name, net.decisions)}", key)
        )
    try:
        if stages and isinstance(net.stages, int) and read_stages(stages).last_named >= net.stages:
            raise CellError(f"the stages are 0 to {net.stages - 1:,}.")
        if stages:
            read_stages(stages)
    except CellError as error:
        raise ModelError(Fault(str(error), key)) from None
    return net[name]  # type: ignore[no-any-return]


def _read_rule(name: str, written: Any, net: Network | None) -> Rule:
    decision = net and decision_of(net, name)
    if (always := as_text(written)) is not None:
        written = {"given": [], "table": always} | ({} if net else {"options": [always]})
    if isinstance(written, Mapping) and written and written.keys().isdisjoint(_RULE_KEYS):
        options = decision.options if decision else [str(option) for option in written]
        if set(map(str, written)) <= set(options):
            written = {"given": [], "table": written, "options": options}
    if not isinstance(written, Mapping) or "table" not in written:
        message = "a rule is an option to take always, or a mapping with 'given' and 'table'."
        raise ModelError(Fault(message, name))
    faults = [
        Fault(f"unknown key {quote(key)}. {suggestion(str(key), _RULE_KEYS)}", name, (str(key),))
        for key in written
        if key not in _RULE_KEYS
    ]
    always = as_text(written["table"])
    given = written.get("given", decision.given if decision and always is None else ())
    options = written.get("options", decision.options if decision else None)
    table = written["table"]
    limits = written.get("range", decision.range if decision else None)
    if limits is not None:
        limits = _read_range(limits, name)
        options = _amounts_in(table, name)
    if not isinstance(given, Mapping):
        given = dict.fromkeys(read_names(given, "given", name, faults) or ())
        for node in given:
            if net is not None and node not in net and index_in(node):
                given[node] = ANY_NUMBER
            elif net is not None and node not in net:
                hint = suggestion(node, [each.name for each in net.nodes])
                faults.append(Fault(f"{quote(node)} is not a node. {hint}", name, ("given",)))
            elif net is not None:
                given[node] = getattr(net[node], "states", ())
        if not faults and any(map(is_numeric, given.values())):
            try:
                table, listed = with_numbers_listed(table, list(given.values()))
                given = dict(zip(given, listed, strict=True))
            except CellError as error:
                faults.append(Fault(str(error), name, ("table",)))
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
    reader = _ChoiceTable(frame, options)
    reader.walk(table)
    if frame.faults:
        raise ModelError(*frame.faults)
    choices, situations = reader.result()
    if limits is not None:
        options = [written_number(read_number(option)) for option in options]
    elif any(
        knots_of(each) is not None
        for node, each in given.items()
        if net and (node in net.numeric or node not in net)
    ):
        message = "a choice among options goes by intervals, as in {below 10: stop, else: go}."
        raise ModelError(Fault(message, name, ("table",)))
    return Rule(
        name,
        options,
        frame.given,
        states,
        choices,
        situations=situations,
        range=limits,
        chances=reader.chances(),
    )


def _read_range(written: Any, name: str) -> tuple[float, float]:
    with suppress(CellError):
        if is_list(written) and len(written) == 2:
            return read_number(written[0]), read_number(written[1])
    raise ModelError(Fault("'range' is two numbers, as in [0, 250].", name, ("range",)))


def _amounts_in(table: Any, name: str) -> list[str]:
    """Return the different amounts in a nested table, as they are written."""
    if isinstance(table, Mapping) or is_list(table):
        parts = table.values() if isinstance(table, Mapping) else table
        return list(dict.fromkeys(amount for part in parts for amount in _amounts_in(part, name)))
    try:
        read_number(table)
    except CellError as error:
        raise ModelError(Fault(str(error), name, ("table",))) from None
    return [str(table)]


def _where_it_arises(rule: Rule, net: Network) -> Rule:
    """Return the rule with ``n/a`` filled in, if it was written only for where it arises."""
    name = rule.decision.partition("@")[0] if net.stages else rule.decision
    only_if = net[name].only_if if name in net else None
    if not only_if or rule.range or rule.situations is not None:
        return rule
    if MISSING in rule.options and (rule.choices == rule.options.index(MISSING)).any():
        return rule
    options = list(dict.fromkeys([*rule.options, MISSING]))
    added = [node for node in nodes_named(only_if) if node not in rule.given]
    given = [*added, *rule.given]
    states = [*[net[node].states for node in added], *rule.states]
    # A rule may leave out states that its conditions name, and is refused later if they are met.
    arises = np.zeros([len(each) for each in states], dtype=bool)
    for condition in alternatives(only_if):
        holds = [
            np.isin(each, condition.get(n, each)) for n, each in zip(given, states, strict=True)
        ]
        arises[np.ix_(*holds)] = True
    choices = np.where(arises, rule.choices, options.index(MISSING))
    chances = None
    if rule.chances is not None:
        own = np.pad(
            rule.chances, [*[(0, 0)] * len(rule.given), (0, len(options) - len(rule.options))]
        )
        chances = np.where(arises[..., None], own, np.array(options) == MISSING)
    return Rule(rule.decision, options, given, states, choices, stage=rule.stage, chances=chances)


class _ChoiceTable(NestedTable):
    """Reads options. A rule too large to tabulate must list its rows one by one."""

    def __init__(self, frame: Frame, options: Sequence[str]) -> None:
        super().__init__(frame)
        self.options = options
        self.listed: dict[Row, int] = {}
        self.dense: Array | None = None
        self._random: dict[int, Array] = {}
        """The random choices, by the numbers that ``dense`` has for them, after the options'."""
        if math.prod(frame.shape) <= MOST_DENSE_ROWS:
            self.dense = np.full(frame.shape, NO_CHOICE, dtype=np.min_scalar_type(-len(options)))

    def missing(self, row: Row, states: list[int]) -> None:
        """Allow a row to be left out. Evaluating the policy complains if it is met."""

    def is_row(self, item: Any, row: Row) -> bool:
        if isinstance(item, Mapping) and item and set(map(str, item)) <= set(self.options):
            return set(self.frame.states[len(row)]).isdisjoint(map(str, item))
        return super().is_row(item, row)

    def _put_chances(self, item: Any, row: Row) -> None:
        frame = Frame(self.frame.node, (), [])
        if isinstance(item, Mapping):
            item = dict.fromkeys(self.options, 0) | {str(o): each for o, each in item.items()}
        chances = read_probabilities(item, frame, self.options)
        for fault in frame.faults:
            self.frame.complain(fault.message, row)
        if not frame.faults and (frame.formula_table or not chances.any()):
            self.frame.complain("a random choice needs plain probabilities that add up to 1.", row)
        if self.dense is None:
            self._too_large(row)
        elif not self.frame.faults:
            self.dense = self.dense.astype(np.int32, copy=False)
            self.dense[row] = number = len(self.options) + len(self._random)
            self._random[number] = chances

    def chances(self) -> Array | None:
        """Return each option's probability in each row, if any row chooses at random."""
        if not any(np.count_nonzero(each) > 1 for each in self._random.values()):
            return None
        count = len(self.options)
        return np.vstack([np.eye(count), *self._random.values(), np.zeros(count)])[self.dense]

    def put(self, item: Any, row: Row) -> None:
        if isinstance(item, Mapping) or is_list(item):
            self._put_chances(item, row)
        elif (option := as_text(item) or "") not in self.options:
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
        if self.dense is not None and self._random:
            likeliest = [each.argmax() for each in self._random.values()]
            choices = np.array([*range(len(self.options)), *likeliest, NO_CHOICE])[self.dense]
            return np.asarray(choices), None
        if self.dense is not None:
            return self.dense, None
        situations = np.array(list(self.listed), dtype=int).reshape(-1, len(self.frame.given))
        return np.array(list(self.listed.values()), dtype=int), situations


def _for_each_copy(rules: Mapping[str, Any], net: Network) -> Mapping[str, Any]:
    """Return the rules with one for each copy, in the place of one for a group's decision."""
    if not net.groups:
        return rules
    family_of = {copy: name for name, copies in net.families.items() for copy in copies}
    for_groups = {}
    for_one = {}
    for key, rule in rules.items():
        name, at, stages = str(key).partition("@")
        for copy in net.families.get(name, ()):
            for_groups[f"{copy}{at}{stages}"] = _of_member(rule, name, copy, net)
        if name in family_of and _needs_given(rule) and family_of[name] in net.sources.stated:
            for_one[key] = _of_member(rule, family_of[name], name, net)
        elif name not in net.families:
            for_one[key] = rule
    return for_groups | for_one


def _needs_given(rule: Any) -> bool:
    has_a_table = isinstance(rule, Mapping) and "table" in rule and as_text(rule["table"]) is None
    return has_a_table and "given" not in rule


def _of_member(rule: Any, family: str, copy: str, net: Network) -> Any:
    """Return a rule in which a node of the group stands for this member's copy of it.

    A copy also knows what the other members saw, so its own ``given`` is no default.
    """
    if _needs_given(rule):
        if family not in net.sources.stated:
            raise ModelError(Fault("a rule for every member must say what it is 'given'.", family))
        rule = {**rule, "given": net.sources.stated[family].given}
    if not isinstance(rule, Mapping) or "given" not in rule:
        return rule
    member = copy.removeprefix(family)
    given = []
    for parent in as_list(rule["given"]):
        name, at, stage = str(parent).partition("@")
        given.append(f"{name}{member}{at}{stage}" if name in net.families else parent)
    return {**rule, "given": given}
