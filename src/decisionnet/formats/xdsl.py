"""GeNIe and SMILE files (.xdsl). Decisions have perfect recall."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, quote, suggestion
from decisionnet.formats.source import Source
from decisionnet.formats.xml_tree import line_locator, not_understood, read_cells
from decisionnet.graph import topological_order
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.tables import MOST_ENTRIES, MOST_PARENTS, Frame, read_probabilities
from decisionnet.tensor import Array

_TABLE_TAG = {
    "cpt": "probabilities",
    "deterministic": "resultingstates",
    "noisymax": "parameters",
    "decision": "",
    "utility": "utilities",
    "mau": "weights",
}
_WHY_NOT = {
    "maux": "it combines utilities by an expression",
    "equation": "it is continuous",
    "noisyadder": "noisy adders are not supported",
}
_HARMLESS_AT_TOP = ("nodes", "extensions", "properties", "observationcost", "cases")


def read_xdsl(root: Any) -> Source:
    for part in root:
        says_something = len(part) or (part.text or "").strip() or part.tag == "dynamic"
        if says_something and part.tag not in _HARMLESS_AT_TOP:
            what = "it is a dynamic model, which" if part.tag == "dynamic" else f"<{part.tag}>"
            raise ModelError(Fault(f"{what} cannot be read by this version.", line=part.line))
    reader = _Reader([element for nodes in root.findall("nodes") for element in nodes])
    title = root.find("extensions/genie")
    settings = {"name": (root if title is None else title).get("name"), "recall": "perfect"}
    return Source(reader.read(), settings, line_locator(reader.lines), reader.faults)


class _Reader:
    def __init__(self, elements: list[Any]) -> None:
        self.elements = elements
        self.faults: list[Fault] = []
        self.entries = 0
        self.states = {
            element.get("id", ""): [state.get("id", "") for state in element.findall("state")]
            for element in elements
        }
        self.lines: dict[str, dict[str | int, int]] = {
            element.get("id", ""): {
                "": element.line,
                "given": element.line_of("parents"),
                "table": element.line_of(_TABLE_TAG.get(element.tag) or "parents"),
            }
            for element in elements
        }

    def read(self) -> list[Node]:
        nodes: list[Node] = []
        for element in self.elements:
            name, given = element.get("id", ""), element.words("parents")
            table = None
            try:
                self._check_understood(element, name)
                if element.tag not in ("decision", "mau") and all(map(self.states.get, given)):
                    table = self._table(
                        element, Frame(name, given, [self.states[p] for p in given])
                    )
            except ModelError as error:
                self.faults.extend(error.faults)
            if element.tag == "decision":
                nodes.append(Decision(name, self.states[name], given))
            elif element.tag == "utility":
                nodes.append(Value(name, given, table))
            elif self.states[name] or element.tag == "cpt":
                nodes.append(Chance(name, self.states[name], given, table))
        try:
            return nodes if self.faults else self._weighted(nodes)
        except ModelError as error:
            self.faults.extend(error.faults)
            return nodes

    def _check_understood(self, element: Any, name: str) -> None:
        if element.tag not in _TABLE_TAG:
            reason = _WHY_NOT.get(element.tag, "this kind of node is not known")
            raise ModelError(Fault(f"<{element.tag}> cannot be read: {reason}.", name))
        if element.get("dynamic", "normal") != "normal":
            raise ModelError(Fault("it is dynamic, which this version cannot read.", name))
        once = ("parents", "strengths", _TABLE_TAG[element.tag])
        if faults := not_understood(element, name, once, ("state", "property")):
            raise ModelError(*faults)

    def _table(self, element: Any, frame: Frame) -> Array | None:
        states = self.states[frame.node]
        if not (words := element.words(_TABLE_TAG[element.tag])):
            return None
        if element.tag == "utility":
            return read_cells(words, frame)
        if element.tag == "cpt":
            return read_cells(words, frame, len(states))
        self._reserve(frame, len(states))
        if element.tag == "noisymax":
            return _noisy_max(words, element.words("strengths"), frame, states)
        if len(words) != math.prod(frame.shape):
            frame.complain(f"expected {math.prod(frame.shape):,} states, found {len(words):,}.")
        elif wrong := sorted(set(words).difference(states)):
            frame.complain(f"it has no state {quote(wrong[0])}. {suggestion(wrong[0], states)}")
        if frame.faults:
            raise ModelError(*frame.faults)
        place = {state: index for index, state in enumerate(states)}
        results = np.array([place[word] for word in words]).reshape(*frame.shape, 1)
        return np.asarray(results == np.arange(len(states)), dtype=float)

    def _reserve(self, frame: Frame, own: int) -> None:
        self.entries += math.prod(frame.shape) * own
        if self.entries > MOST_ENTRIES or len(frame.given) > MOST_PARENTS:
            message = f"written out, its table takes the model past {MOST_ENTRIES:,} entries."
            raise ModelError(Fault(message, frame.node))

    def _weighted(self, nodes: list[Node]) -> list[Node]:
        """Fold the weights of the <mau> nodes into the utilities that they add up."""
        sums = {element.get("id", ""): element for element in self.elements if element.tag == "mau"}
        names = [*[node.name for node in nodes if isinstance(node, Value)], *sums]
        number = {name: index for index, name in enumerate(names)}
        feeds: list[list[int]] = [[] for _ in names]
        weights: list[list[float]] = [[] for _ in names]
        for name, element in sums.items():
            parents = element.words("parents")
            for parent in parents:
                if parent not in number:
                    message = f"it is given {quote(parent)}, and a <mau> can only add up utilities."
                    raise ModelError(Fault(message, name, ("given",)))
            cells = read_cells(element.words("weights"), Frame(name, (), ()), len(parents))
            for parent, weight in zip(parents, cells.tolist(), strict=True):
                feeds[number[parent]].append(number[name])
                weights[number[parent]].append(weight)
        if len(order := topological_order(feeds)) < len(names):
            stuck = max(set(range(len(names))).difference(order))
            raise ModelError(Fault("the <mau> nodes form a cycle.", names[stuck]))
        totals = [1.0] * len(names)
        for index in order:
            if feeds[index]:
                pairs = zip(feeds[index], weights[index], strict=True)
                totals[index] = sum(totals[above] * weight for above, weight in pairs)
        return [
            replace(node, table=np.asarray(node.table * totals[number[node.name]]))
            if isinstance(node, Value) and node.table is not None
            else node
            for node in nodes
        ]


def _noisy_max(
    words: Sequence[str], strengths: Sequence[str], frame: Frame, states: Sequence[str]
) -> Array:
    """The full table. The node's last state means "off", and the strongest cause wins."""
    shape = frame.shape
    causes = [
        f"{n}#{i + 1}" for n, size in zip(frame.given, shape, strict=True) for i in range(size)
    ]
    by_cause = Frame(frame.node, ["cause"], [[*causes, "leak"]])
    rows = read_probabilities(read_cells(words, by_cause, len(states)), by_cause, states)
    if not rows.any(axis=1).all():
        by_cause.complain("a row of its parameters is all zero.")
    if by_cause.faults:
        raise ModelError(*by_cause.faults)
    at_least = np.cumsum(rows[:, ::-1], axis=1)[:, ::-1]
    product, start = at_least[-1], 0
    for parent, size in zip(frame.given, shape, strict=True):
        expected = [str(state) for state in range(size)]
        listed = list(strengths[start : start + size]) if strengths else expected
        if sorted(listed) != sorted(expected):
            message = f"<strengths> must number each state of {quote(parent)} once."
            raise ModelError(Fault(message, frame.node))
        own = at_least[[start + listed.index(state) for state in expected]]
        product, start = product[..., None, :] * own, start + size
    table: Array = np.maximum(-np.diff(product, axis=-1, append=0), 0)
    return table
