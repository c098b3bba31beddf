"""BIFXML (XMLBIF 0.3) as pyAgrum writes it. A decision knows only what it is given."""

from __future__ import annotations

import re
from typing import Any

from decisionnet.errors import Fault, ModelError, quote, suggestion
from decisionnet.formats.drafts import Draft, Drafts
from decisionnet.formats.source import Source
from decisionnet.formats.xml_tree import not_understood
from decisionnet.model.nodes import Chance, Decision, Node, Value

_TYPES: dict[str, type[Node]] = {"nature": Chance, "decision": Decision, "utility": Value}
_POSITION = re.compile(r"\s*position\s*=\s*\(([^,]*),([^)]*)\)\s*")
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
    definitions = _definitions(network, [name for name, _ in variables], faults)
    drafts = Drafts()
    for name, variable in variables:
        faults += not_understood(variable, name, *_VARIABLE)
        kind = variable.get("TYPE", variable.get("type", "nature")).lower()
        if kind not in _TYPES:
            message = f"its TYPE {quote(kind)} is not known. {suggestion(kind, list(_TYPES))}"
            faults.append(Fault(message, name))
        states = [] if kind == "utility" else _outcomes(variable)
        points = [
            m.groups()
            for each in variable.findall("PROPERTY")
            if (m := _POSITION.fullmatch(_text(each)))
        ]
        drafts.declare(
            name,
            Draft(
                _TYPES.get(kind, Chance), states, variable.line, position=next(iter(points), None)
            ),
        )
        if (definition := definitions.get(name)) is not None:
            drafts.define(name, *_content(definition), definition.line_of("TABLE"))
            drafts[name].given_line = definition.line
    source = drafts.source(name=_text(network.find("NAME")), recall="as-drawn")
    source.faults[:0] = faults
    return source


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
