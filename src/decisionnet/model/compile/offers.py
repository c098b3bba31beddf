"""The pass that turns ``tests`` into nodes: a decision to do each one, and what that costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from decisionnet.errors import Fault, listing, quote, suggestion
from decisionnet.model.cells import (
    CellError,
    as_text,
    describe,
    fresh_name,
    is_list,
    may_be_formula,
    read_number,
)
from decisionnet.model.criteria import COST, Criteria
from decisionnet.model.nodes import NAME_IS_TAKEN, Chance, Decision, Node, Value
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.parameters.formula import read_constant

DECLINED = "no"
DONE = "yes"
STOP = "stop"
_KEYS = ("reveals", "cost", "before", "title", "position")
_EXAMPLE = "as in {listen: {reveals: hum, cost: 2, before: fix}}"


@dataclass(frozen=True, eq=False)
class Offer(Decision):
    """Whether to do a test. ``label`` is its name in ``tests``, which a node may have too."""

    _: KW_ONLY
    label: str
    reveals: str
    before: str | None

    @property
    def title_or_label(self) -> str:
        """What the test is called in a sentence, table or picture."""
        return self.title or self.label


@dataclass(frozen=True, eq=False)
class Price(Value):
    """What a test adds to one criterion, with the cost as it was ``written``."""

    _: KW_ONLY
    test: str
    written: float | str


def offer_fault(label: str, message: str, *keys: str) -> Fault:
    return Fault(f"test {quote(label)}: {message}", path=("tests", label, *keys))


class Offers:
    """Reads ``tests``. ``sign`` is -1 if the goal is to minimise."""

    def __init__(
        self, nodes: Sequence[Node], criteria: Criteria, parameters: Parameters, sign: int
    ) -> None:
        self.nodes = {str(getattr(node, "name", "")): node for node in nodes}
        uses = Counter(str(getattr(node, "name", "")) for node in nodes)
        self._repeated = [name for name, count in uses.items() if count > 1]
        self.criteria = criteria
        self.parameters = parameters
        self.sign = sign

    def with_tests(self, written: Any, faults: list[Fault]) -> list[Node]:
        """Return the nodes with those of these tests added, each in place of any namesake."""
        if not isinstance(written, Mapping):
            message = f"'tests' maps each name to a test, {_EXAMPLE}, not {describe(written)}."
            faults.append(Fault(message, path=("tests",)))
            return list(self.nodes.values())
        faults += [Fault(NAME_IS_TAKEN, name) for name in self._repeated]
        self.nodes = {node.name: node for node in without_tests(self.nodes.values(), written)}
        for label, entry in written.items():
            self.nodes |= {node.name: node for node in self._read(str(label), entry, faults)}
        return list(self.nodes.values())

    def _read(self, label: str, entry: Any, faults: list[Fault]) -> list[Node]:
        if not isinstance(entry, Mapping):
            faults.append(offer_fault(label, f"it says what it reveals, {_EXAMPLE}."))
            return []
        key = ""
        try:
            if label == STOP:
                raise CellError(f"{quote(STOP)} is the advice to do no more tests. Rename it.")
            for key in entry:
                if key not in _KEYS:
                    raise CellError(f"unknown key {quote(key)}. {suggestion(str(key), _KEYS)}")
            reveals = self._named(entry.get(key := "reveals"), Chance, "a chance node")
            before = entry.get(key := "before")
            before = None if before is None else self._named(before, Decision, "a decision")
            is_taken = label in self.nodes or label in self.parameters
            name = fresh_name(f"test {label}", self.nodes) if is_taken else label
            prices = list(self._prices(name, entry.get(key := "cost")))
        except CellError as error:
            faults.append(offer_fault(label, str(error), *filter(None, [str(key)])))
            return []
        details: Any = {"label": label, "reveals": reveals, "before": before}
        if title := entry.get("title"):
            prices = [
                replace(each, title=f"{each.criterion or 'cost'} of {title}") for each in prices
            ]
        details["position"] = entry.get("position")
        return [Offer(name, (DECLINED, DONE), title=title, **details), *prices]

    def _named(self, written: Any, kind: type[Node], what: str) -> str:
        known = [n for n, node in self.nodes.items() if isinstance(node, kind)]
        known = [name for name in known if not isinstance(self.nodes[name], Offer)]
        if written is None:
            raise CellError(f"it must say which node it reveals, {_EXAMPLE}.")
        if is_list(written):
            raise CellError(
                f"name {what}, and not a list. For several, add a node that joins them."
            )
        if (name := as_text(written) or "") not in known:
            raise CellError(f"{describe(written)} is not {what}. {suggestion(name, known)}")
        return name

    def _prices(self, test: str, cost: Any) -> Iterator[Price]:
        if cost is None:
            raise CellError("it needs a 'cost', which may be 0.")
        if not isinstance(cost, Mapping):
            yield self._price(test, f"cost of {test}", cost, self._usual_criterion())
            return
        for criterion, amount in cost.items():
            if criterion not in self.criteria:
                hint = suggestion(str(criterion), list(self.criteria))
                raise CellError(f"there is no criterion {quote(criterion)}. {hint}")
            yield self._price(test, f"{criterion} of {test}", amount, criterion)

    def _counts_against(self, criterion: str | None) -> bool:
        entry = self.criteria[criterion] if criterion else {"weight": 1}
        return bool(entry["role"] == COST if "role" in entry else self.sign * entry["weight"] < 0)

    def _usual_criterion(self) -> str | None:
        costs = [name for name in self.criteria if self._counts_against(name)] or [*self.criteria]
        if len(costs) > 1:
            raise CellError(
                f"say which of {listing(costs)} its cost counts under, as in {{{costs[0]}: 10}}."
            )
        return costs[0] if costs else None

    def _price(self, test: str, name: str, cost: Any, criterion: str | None) -> Price:
        given: list[str] = []
        if may_be_formula(cost):
            names = self.parameters.parse(cost).term.names
            given = [each for each in names if each in self.nodes]
        amount = 0.0 if given else read_constant(cost, self._base_value)
        is_a_loss = self._counts_against(criterion)
        if amount < 0 and (is_a_loss or criterion is None):
            raise CellError("a cost cannot be negative. It counts against the total by itself.")
        # On a criterion that is a gain, a cost is taken off whichever sign it is written with.
        is_negated = not is_a_loss and amount >= 0
        name = fresh_name(name, self.nodes, self.parameters)
        details: Any = {"criterion": criterion, "test": test}
        if not may_be_formula(cost):
            table = [0.0, 0.0 - amount if is_negated else amount]
            return Price(name, [test], table, written=read_number(cost), **details)
        formula = f"-({cost.strip().removeprefix('=')})" if is_negated else cost
        return Price(name, given, formula=formula, only_if={test: DONE}, written=cost, **details)

    def _base_value(self, name: str) -> float:
        if name not in self.parameters:
            hint = suggestion(name, [*self.parameters, *self.nodes])
            raise CellError(f"{quote(name)} in its cost is not a parameter or a node. {hint}")
        return self.parameters[name].value or 0.0


def without_tests(nodes: Iterable[Node], labels: Iterable[str] | None = None) -> list[Node]:
    """Return the nodes without those that stand for these tests, or for any."""
    nodes = list(nodes)
    offers = {node.label: node.name for node in nodes if isinstance(node, Offer)}
    gone = {offers.get(label) for label in (offers if labels is None else labels)} - {None}
    return [node for node in nodes if getattr(node, "test", node.name) not in gone]


def tests_as_written(nodes: Sequence[Node]) -> dict[str, dict[str, Any]]:
    """Return the ``tests`` that give these nodes' offers and prices."""
    costs: dict[str, dict[str | None, Any]] = {}
    for node in nodes:
        if isinstance(node, Price):
            has_lost_its_formula = isinstance(node.written, str) and not formulas_of(node.table)
            amount = float(abs(node.table).max()) if has_lost_its_formula else node.written
            costs.setdefault(node.test, {})[node.criterion] = amount
    tests = {}
    for node in nodes:
        if isinstance(node, Offer):
            cost = costs.get(node.name, {None: 0.0})
            entry = (node.reveals, cost.get(None, cost), node.before, node.title, node.position)
            tests[node.label] = {k: v for k, v in zip(_KEYS, entry, strict=True) if v is not None}
    return tests
