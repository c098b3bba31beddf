"""Criteria: kinds of value, such as cost and benefit, each with its weight in the total.

A criterion with a role has no default weight. Its weight is then None, and the model has no total.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from decisionnet.errors import Fault, quote, suggestion
from decisionnet.model.cells import CellError, describe, read_number
from decisionnet.model.frozen import FrozenDict, frozen
from decisionnet.model.nodes import Node, Value

Criteria = dict[str, dict[str, Any]]

COST = "cost"
EFFECT = "effect"
_ROLES = (COST, EFFECT)
_KEYS = ("weight", "unit", "role")
_KEYS_OVER_TIME = (*_KEYS, "discount", "discount_rate")


def read_criteria(
    written: Any, nodes: Iterable[Node], faults: list[Fault], *, staged: bool
) -> Criteria:
    """Without any declared, those that the value nodes name have weight 1."""
    values = [node for node in nodes if isinstance(node, Value)]
    if not written:
        written = {node.criterion: {} for node in values if node.criterion is not None}
    if not isinstance(written, Mapping):
        message = f"'criteria' maps each name to its weight, but it is {describe(written)}."
        faults.append(Fault(message, path=("criteria",)))
        return FrozenDict()
    keys = _KEYS_OVER_TIME if staged else _KEYS
    criteria = {
        str(name): _read_criterion(name, entry, keys, faults) for name, entry in written.items()
    }
    roles = {entry["role"] for entry in criteria.values() if "role" in entry}
    if len(roles) == 1:
        message = "one criterion needs the role 'cost', and another the role 'effect'."
        faults.append(Fault(message, path=("criteria",)))
    for node in values if criteria else ():
        if node.criterion not in criteria:
            named = (
                "it names no criterion"
                if node.criterion is None
                else f"there is no criterion {quote(node.criterion)}"
            )
            message = f"{named}. {suggestion(node.criterion or '', list(criteria))}"
            faults.append(Fault(message, node.name, ("criterion",)))
    return cast(Criteria, frozen(criteria))


def _read_criterion(
    name: Any, entry: Any, keys: Sequence[str], faults: list[Fault]
) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        entry = {} if entry in (None, "") else {"weight": entry}
    criterion: dict[str, Any] = {"weight": None if "role" in entry else 1.0}
    for key, cell in entry.items():
        try:
            if key not in keys:
                raise CellError(f"unknown key {quote(key)}. {suggestion(str(key), keys)}")
            if key == "role" and cell not in _ROLES:
                raise CellError(f"its role is 'cost' or 'effect', not {describe(cell)}.")
            if key in ("unit", "role"):
                criterion[key] = str(cell)
            elif (key, cell) != ("weight", None) or "role" not in entry:
                criterion[key] = read_factor(cell) if key == "discount" else read_number(cell)
        except CellError as error:
            faults.append(Fault(f"criterion {quote(name)}: {error}", path=("criteria", name, key)))
    return criterion


def read_factor(written: Any) -> float:
    # 3% as a factor would be a rate mistaken for one, and silently wrong.
    if isinstance(written, str) and written.strip().endswith("%") and read_number(written) < 0.5:
        raise CellError("this is a factor for each stage. For a yearly rate, write discount_rate.")
    return read_number(written)


def weight_of(node: Value, criteria: Criteria) -> float:
    """Return the node's weight in the total.

    A model with no total can still be planned, and any weight serves for that. Its numbers are
    never used, because ``Network.require_tables`` refuses it.
    """
    weight = None if node.criterion is None else criteria[node.criterion]["weight"]
    return 1.0 if weight is None else float(weight)


def totals_by_criterion(
    criteria: Criteria, nodes: Iterable[Node], amounts: Mapping[str, float]
) -> dict[str, float]:
    totals = dict.fromkeys(criteria, 0.0)
    for node in nodes:
        if isinstance(node, Value) and node.criterion is not None:
            totals[node.criterion] += amounts[node.name]
    return totals
