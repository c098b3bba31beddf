"""Nodes whose shares come straight from curves, as in a partitioned survival model.

Such a table says how many are in each state at each stage, and not who moved where. Expected totals
need no more. Anything that follows one person would take the stages as independent, so that the
dead could die again, and is refused.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from decisionnet.errors import Fault, quote
from decisionnet.model.compile.counters import Counting
from decisionnet.model.nodes import Chance, Node, tables_of
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.parameters.formula_table import BoundFormulas
from decisionnet.model.stages import read_reference


def no_moves(name: str) -> str:
    return (
        f"the table of {quote(name)} gives each stage's shares, and not who moves between its "
        "states"
    )


def _formulas_for_shares(node: Node, nodes: Mapping[str, Node]) -> list[BoundFormulas]:
    """Return the formulas that use the stage, in a node that depends on nothing that moves."""
    if not isinstance(node, Chance) or node.at is not None:
        return []
    for name, lag, _ in map(read_reference, node.given):
        if lag or (isinstance(nodes[name], Chance) and nodes[name].at is None):
            return []
    distinct = dict.fromkeys(map(formulas_of, tables_of(node)))
    return [each for each in distinct if each and each.varies_by_stage]


def from_survival_curves(nodes: Mapping[str, Node]) -> list[str]:
    return [
        name
        for name, node in nodes.items()
        if any(map(_has_a_curve, _formulas_for_shares(node, nodes)))
    ]


def _has_a_curve(formulas: BoundFormulas) -> bool:
    """Return whether they have a survival curve itself, and not just a cycle's probability."""
    terms = [term for each in (*formulas.terms, *formulas.derived.values()) for term in each.walk()]
    return any(
        inner.kind.endswith("_cumhaz")
        for term in terms
        if term.kind == "exp"
        for inner in term.walk()
    )


def faults_of_following(nodes: Mapping[str, Node]) -> Iterator[Fault]:
    """Yield a fault for each node that needs the moves of one that has only shares."""
    curves = from_survival_curves(nodes)
    for node in nodes.values():
        for name, lag, _ in map(read_reference, node.given):
            is_event = name in (getattr(node, "on", None) or ())
            if not lag or not _formulas_for_shares(nodes[name], nodes):
                continue
            if isinstance(node, Counting):
                yield Fault(f"{no_moves(name)}, so it has no time_in. {_advice(name)}", name)
            elif is_event or name in curves:
                message = (
                    f"{no_moves(name)}. For an amount at death, multiply it by the fall in overall "
                    f"survival. {_advice(name)}"
                )
                yield Fault(message, node.name, ("on" if is_event else "given",))


def _advice(name: str) -> str:
    return f"To state the moves, give it {name}@-1 as a parent."
