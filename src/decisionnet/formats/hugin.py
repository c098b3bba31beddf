"""Hugin .net files. The format has had both kinds of recall, so it counts as not stated."""

from __future__ import annotations

from itertools import pairwise

from decisionnet.errors import quote
from decisionnet.formats.drafts import Draft, Drafts
from decisionnet.formats.source import Source
from decisionnet.formats.tokens import STRING, Tokens, unquoted
from decisionnet.model.nodes import Chance, Decision, Node, Value

RECALL = "decisionnet_recall"
"""An attribute of the net that Hugin keeps and ignores."""

_KINDS: dict[str, type[Node]] = {"node": Chance, "decision": Decision, "utility": Value}
_WHY_NOT = {
    "continuous": "it is continuous",
    "function": "it is a function node",
    "temporal": "it is a temporal clone",
    "class": "it is a class of an object-oriented network",
    "instance": "it is an instance of another network",
}


def read_hugin(text: str) -> Source:
    tokens = Tokens(text, r"%[^\n]*", rf'{STRING}|[^\s(){{}}=;|,%"]+')
    drafts = Drafts()
    top: dict[str, list[str]] = {}
    potentials = []
    while tokens.peek():
        tokens.skip("discrete")
        word = (
            tokens.take()
            if tokens.peek() in _WHY_NOT
            else tokens.expect("net", "potential", *_KINDS)
        )
        line = tokens.line
        if word in _WHY_NOT:
            tokens.skip("node")
            raise tokens.fault(f"this cannot be read: {_WHY_NOT[word]}.", tokens.name())
        if word == "net":
            top = _attributes(tokens)
        elif word == "potential":
            tokens.expect("(")
            name = tokens.name()
            scope = list(tokens.until(")"))
            if scope[:1] not in ([], ["|"]):
                raise tokens.fault(
                    f"expected '|' before its parents, found {quote(scope[0])}.", name
                )
            if "model_data" in (keys := _attributes(tokens)) and "data" not in keys:
                raise tokens.fault(
                    "its table is an expression. Generate the table in Hugin, and save again.", name
                )
            potentials.append((name, scope[1:], keys.get("data"), line))
        else:
            name = tokens.name()
            keys = _attributes(tokens)
            states = [] if word == "utility" else _states(keys)
            title = " ".join(keys.get("label", ()))
            drafts.declare(
                name, Draft(_KINDS[word], states, line, title=title, position=keys.get("position"))
            )
    for potential in potentials:
        drafts.define(*potential)
    source = drafts.source(
        name=" ".join(top.get("name", ())) or None, recall=" ".join(top.get(RECALL, ())) or None
    )
    # Hugin gives every decision an even table unless a policy was saved.
    source.stored_policies = [
        n for n, d in drafts.items() if d.kind is Decision and len(set(d.words or ())) > 1
    ]
    return source


def _attributes(tokens: Tokens) -> dict[str, list[str]]:
    """Each one's values, with the brackets around and among them left out."""
    found: dict[str, list[str]] = {}
    tokens.expect("{")
    while not tokens.skip("}"):
        key = tokens.name("an attribute or '}'")
        if key in found:
            raise tokens.fault(f"{quote(key)} appears twice. Keep one.")
        tokens.expect("=")
        found[key] = []
        for word in tokens.until(";"):
            if word in "{}=" and not key.startswith("model_"):
                raise tokens.fault(f"expected ';' after the value of {quote(key)}.")
            if word not in "(),":
                found[key].append(unquoted(word))
    return found


def _states(keys: dict[str, list[str]]) -> list[str]:
    """Numbered and interval nodes leave their labels empty."""
    labels = keys.get("states", [])
    values = keys.get("state_values", [])
    if keys.get("subtype") == ["interval"]:
        values = [f"{low} to {high}" for low, high in pairwise(values)]
    stand_ins = values if len(values) == len(labels) else [str(i) for i in range(len(labels))]
    return [label or stand_in for label, stand_in in zip(labels, stand_ins, strict=True)]
