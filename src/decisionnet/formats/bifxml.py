"""BIFXML (XMLBIF 0.3) as pyAgrum writes it. A decision knows only what it is given."""

from __future__ import annotations

from typing import Any

from decisionnet.errors import Fault, ModelError, quote, suggestion
from decisionnet.formats.source import Source
from decisionnet.formats.xml_tree import line_locator, not_understood, read_cells
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.tables import Frame

_TYPES = ("nature", "decision", "utility")
# For each element, the children that it has at most once, and those that it may repeat.
_NETWORK = ("NAME",), ("PROPERTY", "VARIABLE", "DEFINITION", "PROBABILITY")
_VARIABLE = ("NAME",), ("PROPERTY", "OUTCOME", "VALUE")
_DEFINITION = ("FOR", "TABLE"), ("GIVEN", "PROPERTY")


def read_bifxml(root: Any) -> Source:
    networks = root.findall("NETWORK")
    if len(networks) != 1:
        raise ModelError(Fault(f"expected one <NETWORK>, found {len(networks)}.", line=root.line))
    network = networks[0]
    faults = not_understood(network, None, *_NETWORK)
    variables = [(_text(each.find("NAME")), each) for each in network.findall("VARIABLE")]
    states = {name: _outcomes(variable) for name, variable in variables}
    definitions = _definitions(network, list(states), faults)

    nodes: list[Node] = []
    lines: dict[str, dict[str | int, int]] = {}
    for name, variable in variables:
        faults += not_understood(variable, name, *_VARIABLE)
        lines[name] = {"": variable.line}
        given: list[str] = []
        words = None
        if (definition := definitions.get(name)) is not None:
            lines[name].update(given=definition.line, table=definition.line_of("TABLE"))
            given, words = _content(definition)
        kind = variable.get("TYPE", variable.get("type", "nature")).lower()
        if kind not in _TYPES:
            message = f"its TYPE {quote(kind)} is not known. {suggestion(kind, _TYPES)}"
            faults.append(Fault(message, name))
        if kind == "decision":
            nodes.append(Decision(name, states[name], given))
            continue
        table = None
        if words is not None and all(parent in states for parent in given):
            frame = Frame(name, given, [states[parent] for parent in given])
            try:
                table = read_cells(words, frame, None if kind == "utility" else len(states[name]))
            except ModelError as error:
                faults.extend(error.faults)
        node = Value(name, given, table) if kind == "utility" else None
        nodes.append(node or Chance(name, states[name], given, table))
    settings = {"name": _text(network.find("NAME")), "recall": "as-drawn"}
    return Source(nodes, settings, line_locator(lines), faults)


def _text(element: Any) -> str:
    return "" if element is None else (element.text or "").strip()


def _outcomes(variable: Any) -> list[str]:
    return [_text(each) for each in variable if each.tag in ("OUTCOME", "VALUE")]


def _content(definition: Any) -> tuple[list[str], list[str] | None]:
    given = [_text(each) for each in definition.findall("GIVEN")]
    return given, definition.words("TABLE") or None


def _definitions(network: Any, names: list[str], faults: list[Fault]) -> dict[str, Any]:
    definitions: dict[str, Any] = {}
    known = set(names)
    for definition in network:
        if definition.tag not in ("DEFINITION", "PROBABILITY"):
            continue
        name = _text(definition.find("FOR"))
        faults += not_understood(definition, name, *_DEFINITION)
        if name not in known:
            message = f"it has a <DEFINITION> but no <VARIABLE>. {suggestion(name, names)}"
            faults.append(Fault(message, name, line=definition.line))
        elif _content(definitions.setdefault(name, definition)) != _content(definition):
            message = f"it is defined differently on line {definitions[name].line}. Keep one."
            faults.append(Fault(message, name, line=definition.line))
    return definitions
