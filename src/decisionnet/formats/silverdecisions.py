"""SilverDecisions' JSON files: decision trees, whose payoffs add up along each path.

Each fork becomes a node that exists only on its own branch, with a value node for its payoffs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from decisionnet.errors import Fault, ModelError, Path, quote
from decisionnet.formats.document import Lines
from decisionnet.formats.silverdecisions_code import Code, Scope
from decisionnet.formats.source import Source
from decisionnet.model.cells import CellError, describe, fresh_name, may_be_formula, read_number
from decisionnet.model.conditions import MISSING
from decisionnet.model.nodes import Chance, Decision, Node, Value

_REST = "#"
_SIGNS = {"max": 1, "min": -1}
_BY_EXPECTATION = {
    "expected-value-maximization": "maximize",
    "expected-value-minimization": "minimize",
}
_BY_EXTREMES = {
    "maxi-min": "maximize",
    "maxi-max": "maximize",
    "mini-min": "minimize",
    "mini-max": "minimize",
}


class _Fork(NamedTuple):
    """A fork of the file's tree. ``seen`` has the chance forks since the last decision."""

    name: str
    is_a_decision: bool
    branches: list[str]
    chances: list[str]
    payoffs: list[list[str]]
    only_if: dict[str, str] | None
    seen: tuple[str, ...]
    path: Path


@contextmanager
def _at(path: Path) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        raise ModelError(Fault(str(error), path=path)) from None


def _entry(parent: Any, key: str, kind: type[Any], path: Path) -> Any:
    """Return an entry of a mapping, or an empty one of its kind if there is none."""
    if not isinstance(parent, dict):
        raise ModelError(Fault(f"expected a mapping, found {describe(parent)}.", path=path))
    if not isinstance(found := parent.get(key) or kind(), kind):
        raise ModelError(Fault(f"{quote(key)} cannot be {describe(found)}.", path=(*path, key)))
    return found


def read_silverdecisions(document: dict[str, Any], text: str, which: int | None) -> Source:
    """Return one of the file's trees, counted from 1. By default it is the first."""
    top: Path = ("data",) if "data" in document else ()
    data = _entry(document, "data", dict, ()) if top else document
    trees = _entry(data, "trees", list, top)
    if not 1 <= (which or 1) <= len(trees) or which == 0:
        message = f"there is no tree {which}: it has {len(trees)}." if trees else "it has no tree."
        raise ModelError(Fault(message, path=(*top, "trees")))
    reader = _Reader()
    with _at((*top, "code")):
        scope = reader.code.run(_entry(data, "code", str, top), {}, None)
    place = (which or 1) - 1
    reader.read(trees[place], scope, None, (), (*top, "trees", place))

    notes = []
    if trees[1:] and which is None:
        notes.append(
            f"This is the first of {len(trees)} trees. Add #2 to the file's name for the second."
        )
    rule = _entry(document, "rule", str, ()) or "expected-value-maximization"
    if rule in _BY_EXTREMES:
        notes.append(
            f"The file's rule, {rule}, ignores probabilities. It is not applied: this goes by the "
            "expected total."
        )
    with _at(("rule",)):
        weights = _weights(rule, document, data, scope, reader.code)
    criteria = _criteria(weights, _entry(data, "payoffNames", list, top), reader.forks)
    settings: dict[str, Any] = {
        "name": " ".join(_entry(document, "title", str, ()).split()),
        "goal": (_BY_EXPECTATION | _BY_EXTREMES).get(rule, "maximize"),
        "recall": "perfect",
        "criteria": dict(criteria.values()) if len(criteria) > 1 else None,
        "parameters": reader.code.parameters,
    }
    named = {place: name if len(criteria) > 1 else None for place, (name, _) in criteria.items()}
    nodes, paths = reader.nodes(named)
    settings["order"] = [node.name for node in nodes if isinstance(node, Decision)]

    def locate(faults: Sequence[Fault]) -> list[int | None]:
        wanted = [paths.get(fault.node or "", (*top, "code")) for fault in faults]
        lines = Lines(text, wanted)
        return [lines.find(path) for path in wanted]

    return Source(nodes, settings, locate, notes=notes)


def _weights(rule: str, document: Any, data: Any, scope: Scope, code: Code) -> list[Any]:
    """Return the weight of each payoff in the total."""
    if rule in _BY_EXPECTATION or rule in _BY_EXTREMES:
        return [0, 1] if document.get("viewMode") == "criterion2" else [1, 0]
    first, _, second = rule.partition("-")
    if first not in _SIGNS or second not in _SIGNS:
        raise CellError(f"the rule {quote(rule)} is not known.")
    written = _entry(data, "defaultCriterion1Weight", str, ()) or "1"
    if written == "Infinity":
        return [_SIGNS[first], 0]
    weight = code.formula(written, scope)
    if may_be_formula(weight):
        return [weight if _SIGNS[first] > 0 else f"-({weight})", _SIGNS[second]]
    return [_SIGNS[first] * read_number(weight), _SIGNS[second]]


def _criteria(
    weights: list[Any], names: list[Any], forks: list[_Fork]
) -> dict[int, tuple[str, Any]]:
    """Return the name and weight of each payoff that counts or has any amounts, by its place."""
    criteria: dict[int, tuple[str, Any]] = {}
    for place, weight in enumerate(weights):
        if weight or any(payoff[place] != "0" for fork in forks for payoff in fork.payoffs):
            name = _tidy(names[place] if names[place:] else None) or f"payoff {place + 1}"
            criteria[place] = (fresh_name(name, dict(criteria.values())), weight)
    if len(criteria) == 1 and next(iter(criteria.values()))[1] != 1:
        criteria[1] = (fresh_name("payoff 2", dict(criteria.values())), 0)
    return criteria


def _tidy(name: Any) -> str:
    return " ".join(name.split()) if isinstance(name, str) else ""


def _numbered(name: str, taken: Any) -> str:
    """Return the name, with a number after it if it is taken."""
    count = 1
    numbered = name
    while numbered in taken:
        count += 1
        numbered = f"{name} ({count})"
    return numbered


class _Reader:
    def __init__(self) -> None:
        self.code = Code()
        self.forks: list[_Fork] = []
        self._names: dict[str, int] = {}

    def read(
        self,
        node: Any,
        scope: Scope,
        only_if: dict[str, str] | None,
        seen: tuple[str, ...],
        path: Path,
    ) -> None:
        """Add a fork and all that follow it."""
        kind = _entry(node, "type", str, path)
        edges = _entry(node, "childEdges", list, path)
        if kind == "terminal":
            return
        if kind not in ("decision", "chance") or not edges:
            message = "a node is terminal, or else a decision or a chance with some branches."
            raise ModelError(Fault(message, path=path))
        name = self._name(_tidy(node.get("name")) or kind)
        with _at((*path, "code")):
            scope = self.code.run(_entry(node, "code", str, path), scope, name)

        fork = _Fork(name, kind == "decision", [], [], [], only_if, seen, path)
        self.forks.append(fork)
        taken = {MISSING, "else"}
        for place, edge in enumerate(edges):
            here = (*path, "childEdges", place)
            label = _tidy(_entry(edge, "name", str, here)) or str(place + 1)
            fork.branches.append(_numbered(label, taken))
            taken.add(fork.branches[-1])
            with _at(here):
                fork.payoffs.append(self._payoffs(edge.get("payoff"), scope))
                if not fork.is_a_decision:
                    chance = _entry(edge, "probability", str, here).strip()
                    fork.chances.append(
                        chance if chance == _REST else self.code.formula(chance, scope)
                    )
        later = () if fork.is_a_decision else (*seen, name)
        for place, (edge, branch) in enumerate(zip(edges, fork.branches, strict=True)):
            here = (*path, "childEdges", place, "childNode")
            if "childNode" not in edge:
                raise ModelError(Fault("this branch has no 'childNode'.", path=here[:-1]))
            self.read(edge["childNode"], scope, {name: branch}, later, here)

    def _name(self, name: str) -> str:
        self._names[name] = self._names.get(name, 0) + 1
        if self._names[name] == 1 and name not in self.code.parameters:
            return name
        return self._name(f"{name} ({self._names[name]})")

    def _payoffs(self, written: Any, scope: Scope) -> list[str]:
        listed = written if isinstance(written, list) else [written]
        if not all(each is None or isinstance(each, str) for each in listed):
            raise CellError(f"a payoff is a number or an expression, not {describe(written)}.")
        return [self.code.formula(each or "0", scope) or "0" for each in [*listed, "0", "0"][:2]]

    def nodes(self, criteria: dict[int, str | None]) -> tuple[list[Node], dict[str, Path]]:
        """Return the nodes, with the place of each in the file."""
        nodes: list[Node] = []
        paths: dict[str, Path] = {}
        for fork in self.forks:
            own: list[Node] = []
            if fork.is_a_decision:
                own.append(Decision(fork.name, fork.branches, fork.seen, only_if=fork.only_if))
            else:
                table = _shared_out(fork.chances)
                own.append(Chance(fork.name, fork.branches, table=table, only_if=fork.only_if))
            for place, criterion in criteria.items():
                amounts = [payoff[place] for payoff in fork.payoffs]
                if set(amounts) != {"0"}:
                    name = self._name(f"{criterion or 'payoff'} at {fork.name}")
                    amounts += ["0"] if fork.only_if else []
                    own.append(Value(name, [fork.name], amounts, criterion=criterion))
            nodes += own
            paths |= {node.name: fork.path for node in own}
        return nodes, paths


def _shared_out(chances: list[str]) -> list[Any]:
    """Return the probabilities, with an equal share of what is left for each ``#``."""
    count = chances.count(_REST)
    stated = " - ".join(["1", *[f"({each})" for each in chances if each != _REST]])
    share = "rest" if count == 1 else f"({stated}) / {count}"
    return [share if each == _REST else each for each in chances]
