"""pyAgrum's JSON files (.jgum). A decision knows only what it is given."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

from decisionnet.errors import Fault, ModelError, quote
from decisionnet.formats.drafts import Draft, Drafts
from decisionnet.formats.source import Source
from decisionnet.formats.tokens import MOST_STATES
from decisionnet.model.nodes import Chance, Decision, Node, Value

_SECTIONS: dict[str, type[Node]] = {
    "nodes": Chance,
    "chance": Chance,
    "decision": Decision,
    "utility": Value,
}
_VARIABLE = re.compile(r"([^{]+?)(?:\{(.*)\}|\+?\[([^\[\]]*)\])?", re.DOTALL)
_WHOLE = re.compile(r"-?[0-9]{1,9}")


def read_jgum(document: Any) -> Source:
    if not isinstance(document, dict) or document.get("type") not in ("ID", "BN"):
        raise ModelError(Fault("expected pyAgrum's JSON, with the 'type' ID or BN.", line=1))
    drafts = Drafts()
    room = MOST_STATES
    for section, kind in _SECTIONS.items():
        for written in _part(document, section, list):
            name, states = _variable(written, section, room)
            drafts.declare(name, Draft(kind, () if kind is Value else states, None))
            room -= len(states)
    parents = _part(document, "parents", dict)
    tables = {**_part(document, "cpt", dict), **_part(document, "reward", dict)}
    for section in ("parents", "cpt", "reward"):
        for name in _part(document, section, dict).keys() - drafts.keys():
            raise ModelError(
                Fault(f"{quote(name)} is not a declared variable.", path=(section, name))
            )
    for name in {**parents, **tables}:
        if not all(isinstance(parent, str) for parent in _part(parents, name, list)):
            raise ModelError(Fault("its parents must be names.", name, line=1))
        # The first parent varies fastest.
        drafts.define(
            name, _part(parents, name, list)[::-1], _part(tables, name, list) or None, None
        )
    return drafts.source(name=_part(document, "properties", dict).get("name"), recall="as-drawn")


def _part(holder: dict[str, Any], key: str, kind: type) -> Any:
    if not isinstance(found := holder.get(key, kind()), kind):
        raise ModelError(
            Fault(f"{quote(key)} must be a {'list' if kind is list else 'mapping'}.", path=(key,))
        )
    return found


def _variable(written: Any, section: str, room: int) -> tuple[str, list[str]]:
    """From pyAgrum's short syntax: ``a[3]``, ``a[2,5]``, ``a{x|y}`` or ``a[0,1.5,4]``."""
    if not isinstance(written, str) or not (match := _VARIABLE.fullmatch(written)):
        raise ModelError(
            Fault(f"{quote(written)} is not a variable, such as a[2] or a{{x|y}}.", path=(section,))
        )
    name, labels, numbers = match.groups()
    if labels is not None and ":" not in labels:
        return name, labels.split("|")
    ends = (numbers or "2").split(",")
    if labels is None and len(ends) <= 2 and all(map(_WHOLE.fullmatch, ends)):
        span = range(int(ends[0])) if len(ends) == 1 else range(int(ends[0]), int(ends[1]) + 1)
        if len(span) <= room:
            return name, [str(state) for state in span]
    elif labels is None and len(ends) > 1:
        return name, [f"{low} to {high}" for low, high in pairwise(ends)]
    elif labels is not None and "|" in labels:
        return name, labels.split("|")
    raise ModelError(
        Fault(f"its states cannot be read, or are over {MOST_STATES:,}. List them.", name, line=1)
    )
