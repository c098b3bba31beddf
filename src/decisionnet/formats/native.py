"""decisionnet's own model and policy files, as the documents that YAML and JSON hold."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, Path, listing, quote, suggestion
from decisionnet.formats.belief_policy import parts_document, read_parts
from decisionnet.formats.controller import read_steps, steps_document
from decisionnet.formats.document import Lines, plain_number
from decisionnet.formats.from_sheets import (
    STAGE_COLUMN,
    TABLE_FROM,
    Sheets,
    look_up_table_from,
    parameter_from,
    with_cases,
    with_sheet_tables,
)
from decisionnet.formats.source import Locator, Source
from decisionnet.model.belief_policy import BeliefPolicy
from decisionnet.model.cells import describe, is_list
from decisionnet.model.compile.combined import taken_apart
from decisionnet.model.compile.counters import as_stated
from decisionnet.model.compile.events import moves_in
from decisionnet.model.compile.offers import tests_as_written, without_tests
from decisionnet.model.conditions import (
    alternatives,
    nodes_named,
    places_of,
    rows_that_exist,
    with_missing,
)
from decisionnet.model.controller import Controller
from decisionnet.model.forbidden import stated_situations
from decisionnet.model.network import SETTINGS, Network
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.numeric import holds_a_number, is_numeric
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.parameters.formula_table import FIXED, REST
from decisionnet.model.parameters.staging import as_written
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Rule
from decisionnet.model.stages import read_reference, read_stages
from decisionnet.tensor import Array

FORMAT = 1
_CONTROLLER = "controller"
_BELIEFS = "beliefs"
_SECTIONS: dict[str, type[Node]] = {"chance": Chance, "decisions": Decision, "values": Value}
_BECOME_NODES = ("learn_from", "prior", "tests")


def read_model(document: Any, text: str, sheets: Sheets) -> Source:
    _check_top(document, "a model")
    if "policy" in document:
        raise ModelError("this file holds a policy, not a model.")
    faults = _unknown_keys(document, ["format", *SETTINGS, *_BECOME_NODES, *_SECTIONS], None)
    if faults and not any(get_close_matches(str(key), _SECTIONS, cutoff=0.75) for key in document):
        message = (
            "this is not a decisionnet model: it has no 'chance', 'decisions' or 'values'. Its "
            f"keys are {listing(document)}."
        )
        raise ModelError(Fault(message, line=1))
    nodes: list[Node] = []
    section_of = {}
    for section, entries in document.items():
        if section not in _SECTIONS or not entries:
            continue
        if not isinstance(entries, dict):
            message = f"{quote(section)} maps names to nodes, but it is {describe(entries)}."
            faults.append(Fault(message, path=(section,)))
            continue
        for name, entry in entries.items():
            if not name:
                faults.append(Fault("a node has no name. Give it one.", path=(section, name)))
                continue
            section_of[name] = section
            nodes.append(_read_node(_SECTIONS[section], name, entry, faults))
    states = {
        node.name: with_missing(each, getattr(node, "only_if", None))
        for node in nodes
        if isinstance(each := getattr(node, "states", None), list)
        and each
        and all(isinstance(state, str) for state in each)
    }
    for place, node in enumerate(nodes):
        entry = document[section_of[node.name]].get(node.name)
        if isinstance(entry, dict) and not isinstance(node, Decision):
            try:
                nodes[place] = with_sheet_tables(node, entry, states, sheets)
            except ModelError as error:
                key = TABLE_FROM if TABLE_FROM in entry else "by_stage"
                faults += [replace(f, node=node.name, path=f.path or (key,)) for f in error.faults]
                nodes[place] = replace(node, by_stage=None)
    settings = {key: document[key] for key in (*SETTINGS, *_BECOME_NODES) if document.get(key)}
    if "learn_from" in settings:
        settings |= with_cases(settings["learn_from"], None, sheets)
    nodes = [
        replace(node, **with_cases(node.learn_from, node.name, sheets))
        if isinstance(node, Chance) and node.learn_from is not None
        else node
        for node in nodes
    ]
    for key, read in (("tables", look_up_table_from), ("parameters", parameter_from)):
        if isinstance(written := settings.get(key), dict):
            settings[key] = {name: read(name, entry, sheets) for name, entry in written.items()}
    return Source(nodes, settings, locator(text, section_of), faults)


def _read_node(kind: type[Node], name: str, entry: Any, faults: list[Fault]) -> Node:
    keys = [field.name for field in fields(kind)][1:]
    if entry and not isinstance(entry, dict):
        faults.append(Fault(f"expected {', '.join(keys)} here, found {describe(entry)}.", name))
    entry = entry if isinstance(entry, dict) else {}
    from_sheets = [] if kind is Decision else [TABLE_FROM, STAGE_COLUMN]
    faults.extend(_unknown_keys(entry, keys + from_sheets, name))
    written: Any = {key: None if entry.get(key) == "" else entry.get(key) for key in keys}
    return kind(name, **written)


def _unknown_keys(entry: dict[str, Any], keys: Sequence[str], node: str | None) -> list[Fault]:
    return [
        Fault(f"unknown key {quote(key)}. {suggestion(key, keys)}", node, (key,))
        for key in entry
        if key not in keys
    ]


def _check_top(document: Any, what: str) -> None:
    if not document:
        raise ModelError(Fault("the file is empty.", line=1))
    if not isinstance(document, dict):
        message = f"{what} is a mapping of keys to values, but this is {describe(document)}."
        raise ModelError(Fault(message, line=1))
    version = document.get("format", str(FORMAT))
    if not isinstance(version, str) or not re.fullmatch(r"[1-9]\d*(\.0+)?", version):
        message = f"'format' is a version number, such as {FORMAT}, not {describe(version)}."
        raise ModelError(Fault(message, path=("format",)))
    if float(version) > FORMAT:
        message = (
            f"the file has format {version[:20]}, and this version of decisionnet reads up to "
            f"{FORMAT}. Upgrade decisionnet."
        )
        raise ModelError(Fault(message, path=("format",)))


def locator(text: str, section_of: Mapping[str, str], default: str = "policy") -> Locator:
    def locate(faults: Sequence[Fault]) -> list[int | None]:
        paths: list[Path] = [
            f.path if f.node is None else (section_of.get(f.node, default), f.node, *f.path)
            for f in faults
        ]
        lines = Lines(text, paths)
        return [lines.find(path) for path in paths]

    return locate


def model_document(net: Network) -> dict[str, Any]:
    document: dict[str, Any] = {"format": FORMAT}
    for key, setting in net.settings.items():
        if setting and (key, setting) != ("goal", "maximize"):
            document[key] = _setting(net, key, setting)
    if net.order:
        document["order"] = net.stated_order
    nodes = taken_apart(without_tests(as_stated(net.nodes)), net.combinations)
    for node in net.sources.folded(nodes):
        section = next(key for key, kind in _SECTIONS.items() if isinstance(node, kind))
        is_combined = isinstance(node, Value) and node.formula is not None
        is_stated = is_combined or node.name in net.sources.stated
        entry = _as_stated(net, node) if is_stated else _node_entry(net, node)
        document.setdefault(section, {})[node.name] = entry
    # Sections regroup the nodes, which must not change the sequence of unordered decisions.
    if len(listed := document.get("decisions", {})) > 1:
        names = [net.sources.of.get(name, name) for name in net.decisions]
        document["decisions"] = {name: listed[name] for name in names if name in listed}
    if net.tests:
        document["tests"] = _setting(net, "", tests_as_written(net.nodes))
    return document


def _as_stated(net: Network, node: Node) -> dict[str, Any]:
    """Return the entry of a group's node or a combined one, which was never read as it is."""
    written = {key: each for key, each in list(vars(node).items())[1:] if each is not None}
    return {
        key: _setting(net, "", each)
        for key, each in sorted(written.items(), key=lambda pair: pair[0] != "each")
        if not is_list(each) or len(each)
    }


def _setting(net: Network, key: str, setting: Any) -> Any:
    if key == "duration":
        return _node_entry(net, Value(key, **setting))
    if key == "tables":
        return {name: _setting(net, "", table.written) for name, table in setting.items()}
    if isinstance(setting, Policy):
        return policy_document(setting)["policy"]
    if key == "parameters":
        return {
            name: _setting(
                net,
                "",
                next(iter(entry.values())) if [*entry] in (["value"], ["distribution"]) else entry,
            )
            for name, entry in setting.written.items()
        }
    if isinstance(setting, np.ndarray | np.generic):
        return _setting(net, "", setting.tolist())
    if callable(setting):
        raise ModelError(
            "a utility that is a Python function cannot be saved. Write it as a formula."
        )
    if isinstance(setting, dict):
        return {name: _setting(net, "", part) for name, part in setting.items() if part is not None}
    if isinstance(setting, str):
        return str(setting)
    if isinstance(setting, float):
        return plain_number(float(setting))
    return [_setting(net, "", each) for each in setting] if is_list(setting) else setting


def _cells(table: Array) -> Array:
    """Return the table, with each formula's text in its cells."""
    if (formulas := formulas_of(table)) is None:
        return table
    constants, cells, parsed, _ = formulas.formula_table
    texts = np.array([*[formula.text for formula in parsed], None, None], dtype=object)
    texts[REST] = "rest"
    return np.where(
        cells == FIXED, constants.astype(object), np.asarray(texts[cells], dtype=object)
    )


def _node_entry(net: Network, node: Node) -> dict[str, Any]:
    condition: Any = getattr(node, "only_if", None)
    is_a_number = holds_a_number(node)
    own = []
    if isinstance(node, Chance) and not is_a_number:
        own = list(node.states[: -1 if condition else None])

    def cell(content: Any) -> Any:
        return content if isinstance(content, str) else plain_number(float(content))

    def leaf(row: Any) -> Any:
        if not own:
            return cell(row[()] if isinstance(row, np.ndarray) else row)
        if np.count_nonzero(row) == 1 and 1 in (cells := row.tolist()):
            return own[cells.index(1)]
        return [cell(each) for each in row.tolist()]

    def table(array: Array, stage: float) -> Any:
        given = [p for p in node.given if not net.stages or read_reference(p).lag <= stage]
        array = _cells(array)
        states = [net[name].states for name in given]
        if condition:
            above = [getattr(net[p], "only_if", None) if net[p].name == p else None for p in given]
            whole = states
            states = list(map(partial(rows_that_exist, condition), given, states, above))
            array = array[places_of(states, whole)][(..., slice(len(own))) if own else ...]
        discrete = [each for each in states if not is_numeric(each)]
        numeric = tuple(place for place, each in enumerate(states) if is_numeric(each))
        if is_a_number and condition:
            array = np.where(array == array, array, 0.0)
        return _nested(array.squeeze(numeric), discrete, leaf)

    entry: dict[str, Any] = {}
    for key, content in list(vars(node).items())[1:]:
        content = as_written(content)
        if content is None or (key in ("given", "by_stage") and not content):
            continue
        if key == "first" and any(read_reference(name).lag for name in nodes_named(condition)):
            continue
        if is_a_number and key in ("states", "options", "table"):
            continue
        if (
            key == "table"
            and (formulas := formulas_of(content))
            and formulas.formula_table.picks_state
        ):
            entry["formula"] = formulas.formula_table.formulas[0].text
        elif key == "states":
            entry[key] = own
        elif key == "options":
            entry[key] = list(content[: -1 if condition else None])
        elif key == "distribution":
            entry[key] = table(node.table, math.inf)  # type: ignore[union-attr]
        elif key == "range":
            entry[key] = [plain_number(end) for end in content]
        elif key == "only_if":
            moves = getattr(node, "on", None)
            if moves and list(alternatives(content)) == moves_in(moves, net.nodes):
                continue
            listed = [_situation(each) for each in alternatives(content)]
            entry[key] = listed if len(listed) > 1 else listed[0]
        elif key == "on":
            entry[key] = {name: _situation(ends) for name, ends in content.items()}
        elif key in ("table", "first"):
            entry[key] = table(content, 0 if key == "first" else math.inf)
        elif key == "by_stage":
            earliest = {
                stages: min(s.start for s in read_stages(stages).spans) for stages in content
            }
            entry[key] = {stages: table(content[stages], earliest[stages]) for stages in content}
        elif key == "forbidden":
            stated = {
                option: [
                    c if isinstance(c, str) else _situation(c) for c in stated_situations(cases)
                ]
                for option, cases in content.items()
            }
            if stated := {
                option: cases for option, cases in stated.items() if cases or not condition
            }:
                entry[key] = stated
        else:
            entry[key] = list(content) if isinstance(content, tuple) else content
    return entry


def _situation(situation: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    return {name: list(states) for name, states in situation.items()}


def _nested(table: Array, states: Sequence[Sequence[str]], leaf: Callable[[Array], Any]) -> Any:
    if not states:
        return leaf(table)
    # A state's name or a number holds for all the remaining parents.
    first = table[(0,) * len(states)]
    if (table == first).all() and not isinstance(same := leaf(first), list):
        return same
    return {state: _nested(table[i], states[1:], leaf) for i, state in enumerate(states[0])}


def read_policy(document: Any, net: Network | None) -> Policy:
    _check_top(document, "a policy file")
    if "policy" not in document:
        raise ModelError(Fault("a policy file lists its rules under the key 'policy'.", line=1))
    has_steps = document["policy"] == _CONTROLLER
    has_parts = document["policy"] == _BELIEFS
    keys = ["parts", "period"] if has_parts else ["given", "steps"] if has_steps else ["given"]
    if faults := _unknown_keys(document, ["format", "policy", *keys], None):
        raise ModelError(*faults)
    if not isinstance(given := document.get("given") or {}, dict):
        raise ModelError(Fault("'given' maps nodes to their findings.", path=("given",)))
    if has_parts:
        return read_parts(document)
    if has_steps:
        steps = read_steps(document.get("steps"))
        return Controller(partial(list, steps), given)
    return Policy(document["policy"] or {}, net, given)


def policy_document(policy: Policy) -> dict[str, Any]:
    top = {"format": FORMAT} | ({"given": policy.given} if policy.given else {})
    if isinstance(policy, BeliefPolicy):
        return top | {"policy": _BELIEFS} | parts_document(policy)
    if isinstance(policy, Controller):
        return top | {"policy": _CONTROLLER, "steps": steps_document(policy.steps)}
    return top | {"policy": {name: _rule_entry(rule) for name, rule in policy.items()}}


def _rule_entry(rule: Rule) -> dict[str, Any]:
    def choice(place: Any) -> Any:
        option = rule.options[int(place)]
        return plain_number(float(option)) if rule.range else option

    entry: dict[str, Any] = {"options": list(rule.options)}
    if rule.range:
        entry = {"range": [plain_number(end) for end in rule.range]}
    if rule.given:
        entry["given"] = {n: list(s) for n, s in zip(rule.given, rule.states, strict=True)}
    if rule.situations is None and rule.choices.min() >= 0 and rule.chances is None:
        entry["table"] = _nested(rule.choices, rule.states, choice)
        return entry
    entry["table"] = {}
    for row in rule.without_figures().rows():
        level = entry
        key = "table"
        for state in row.observed.values():
            level = level.setdefault(key, {})
            key = state
        level[key] = row.chances if len(row.chances or ()) > 1 else row.choice
    return entry
