"""Conditions that are written as formulas, worked out for every combination of their nodes.

In arithmetic a state that is named by a number counts as that number. Besides, yes and true count
as 1, and no, false and n/a as 0, so that ``4 * a + 3 * b <= 6`` is a budget.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from decisionnet.errors import listing, quote
from decisionnet.model.cells import CellError
from decisionnet.model.conditions import MISSING
from decisionnet.model.numeric import require_states
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.formula import CALL, Term, as_numbers, state_number
from decisionnet.model.parameters.formula_table import BoundFormulas, FormulaTable
from decisionnet.tensor import Array

MOST_COMBINATIONS = 2**22
_AMOUNTS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0, MISSING: 0.0}
_AS_A_NUMBER = "\0number"


class Truth(NamedTuple):
    """Where a formula ``holds``, with an axis for each node that it is ``given``."""

    given: tuple[str, ...]
    holds: Array


def truth_of(text: str, states: Mapping[str, Sequence[str]], parameters: Parameters) -> Truth:
    """Return where a formula over these nodes holds, at the parameters' base values."""
    table = FormulaTable(np.zeros(()), np.zeros((), dtype=int), (parameters.parse(text),))
    unknown = "{} is not a parameter or a node."
    bound = BoundFormulas(table, states, (), parameters, staged=False, unknown=unknown)
    given = tuple(name for name in states if name in bound.names)
    for name in given:
        require_states(name, states[name])
    shape = [len(states[name]) for name in given]
    if math.prod(shape) > MOST_COMBINATIONS:
        raise CellError(
            f"its nodes have over {MOST_COMBINATIONS:,} combinations of states, which is the "
            "limit. Sum some of them up in a node of their own."
        )

    values: dict[str, Any] = parameters.inputs({})
    for name, places in zip(given, np.indices(shape, sparse=True), strict=True):
        amounts = [_AMOUNTS.get(state.lower(), state_number(state)) for state in states[name]]
        values[name] = np.array(states[name])[places]
        values[name + _AS_A_NUMBER] = np.array(amounts)[places]
    for name in parameters.behind(bound.derived):
        if name in bound.derived:
            values[name] = _forgiving(bound.derived[name], given)(values)
    holds = np.broadcast_to(as_numbers(_forgiving(bound.terms[0], given)(values)), shape)

    for row in np.argwhere(np.isnan(holds[..., None]))[:1].tolist():
        where = listing(
            f"{name} = {states[name][at]}" for name, at in zip(given, row, strict=False)
        )
        raise CellError(
            f"{quote(text)} has no value where {where}. To use a state in a sum, compare it, as "
            "in 4 * (size == large)."
        )
    if not np.isin(holds, (0, 1)).all():
        raise CellError(f"{quote(text)} is an amount, and not a condition such as a + b <= 6.")
    return Truth(given, np.asarray(holds == 1))


def _forgiving(term: Term, nodes: Sequence[str]) -> Term:
    """Return the term with states read as numbers in sums, and with rounding allowed for."""
    if term.kind == "name" and term.parts[0] in nodes:
        return Term("name", (term.parts[0] + _AS_A_NUMBER,))
    if not term.arguments:
        return term
    takes_states = term.kind in ("==", CALL)
    parts = tuple(
        part if takes_states and not part.arguments else _forgiving(part, nodes)
        for part in term.parts
    )
    if term.kind in ("<=", ">="):
        return Term("or", (Term(term.kind, parts), Term("==", parts)))
    if term.kind in ("<", ">"):
        return Term("and", (Term(term.kind, parts), Term("not", (Term("==", parts),))))
    return Term(term.kind, parts)
