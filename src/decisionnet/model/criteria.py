"""Criteria: kinds of value, such as cost and benefit, each with its weight in the total."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from decisionnet.errors import Fault, quote, suggestion
from decisionnet.model.cells import CellError, describe, read_number
from decisionnet.model.nodes import Node, Value

Criteria = dict[str, dict[str, Any]]

_KEYS = ("weight", "unit")
_KEYS_OVER_TIME = (*_KEYS, "discount", "discount_rate")


def read_criteria(
    written: Any, nodes: Iterable[Node], staged: bool, faults: list[Fault]
) -> Criteria:
    """Without any declared, those that the value nodes name have weight 1."""
    values = [node for node in nodes if isinstance(node, Value)]
    if not written:
        written = {node.criterion: {} for node in values if node.criterion is not None}
    if not isinstance(written, Mapping):
        message = f"'criteria' maps each name to its weight, but it is {describe(written)}."
        faults.append(Fault(message, path=("criteria",)))
        return {}
    keys, criteria = _KEYS_OVER_TIME if staged else _KEYS, {}
    for name, entry in written.items():
        criteria[str(name)] = criterion = dict[str, Any](weight=1.0)
        for key, cell in (
            entry
            if isinstance(entry, Mapping)
            else {"weight": entry}
            if entry not in (None, "")
            else {}
        ).items():
            try:
                if key not in keys:
                    raise CellError(f"unknown key {quote(key)}. {suggestion(str(key), keys)}")
                criterion[key] = str(cell) if key == "unit" else read_number(cell)
            except CellError as error:
                faults.append(
                    Fault(f"criterion {quote(name)}: {error}", path=("criteria", name, key))
                )
    for node in values if criteria else ():
        if node.criterion not in criteria:
            named = (
                "it names no criterion"
                if node.criterion is None
                else f"there is no criterion {quote(node.criterion)}"
            )
            message = f"{named}. {suggestion(node.criterion or '', list(criteria))}"
            faults.append(Fault(message, node.name, ("criterion",)))
    return criteria


def weight_of(node: Value, criteria: Criteria) -> float:
    return 1.0 if node.criterion is None else float(criteria[node.criterion]["weight"])


def totals_by_criterion(
    criteria: Criteria, nodes: Iterable[Node], amounts: Mapping[str, float]
) -> dict[str, float]:
    totals = dict.fromkeys(criteria, 0.0)
    for node in nodes:
        if isinstance(node, Value) and node.criterion is not None:
            totals[node.criterion] += amounts[node.name]
    return totals
