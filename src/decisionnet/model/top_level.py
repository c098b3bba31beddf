"""Reads the settings that a network has as a whole, such as its order and strategies."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from decisionnet.errors import Fault, ModelError, quote, suggestion
from decisionnet.model.cells import as_text, describe
from decisionnet.model.checks import read_names
from decisionnet.model.compile.free_order import FREE
from decisionnet.model.compile.offers import Offer
from decisionnet.model.frozen import FrozenDict, frozen
from decisionnet.model.nodes import Decision, Node
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.lookups import read_tables


def read_parameters(written: Any, tables: Any, faults: list[Fault]) -> Parameters:
    """Return the parameters with their look-up tables, or raise all the faults so far."""
    known = len(faults)
    lookups = read_tables(tables, faults)
    if isinstance(written, Parameters):
        if tables is None or lookups == written.tables:
            return written
        written = written.written
    parameters = Parameters(written, faults if len(faults) == known else [], lookups)
    if len(faults) > known:
        raise ModelError(*faults)
    return parameters


def refuse_with_stages(**settings: Any) -> None:
    advice = {
        "tests": "'tests' are for a model with no stages. Write a test as a decision of the stage.",
        "order": "'order: free' is for a model with no stages.",
        "constraints": "'constraints' are for a model with no stages. Use formulas in 'forbidden'.",
    }
    if faults := [Fault(advice[key], path=(key,)) for key, each in settings.items() if each]:
        raise ModelError(*faults)


def read_strategies(written: Any, faults: list[Fault]) -> Mapping[str, Any]:
    """Return the named policies. Their rules are checked against the network when they are used."""
    if written is None:
        return FrozenDict()
    if not isinstance(written, Mapping) or not all(
        isinstance(p, Mapping) for p in written.values()
    ):
        message = "'strategies' maps each name to a policy, as in {watch: {treat: no}}."
        faults.append(Fault(message, path=("strategies",)))
        return FrozenDict()
    return FrozenDict(
        {str(name): frozen(each) if type(each) is dict else each for name, each in written.items()}
    )


def read_text(written: object, key: str, faults: list[Fault]) -> str | None:
    if written is not None and as_text(written) is None:
        faults.append(Fault(f"{quote(key)} must be text, not {describe(written)}.", path=(key,)))
    return as_text(written) or None


def read_choice(
    written: object, key: str, choices: Sequence[str], faults: list[Fault]
) -> str | None:
    if (text := as_text(written) or "") in choices:
        return text
    message = f"{quote(key)} cannot be {describe(written)}. {suggestion(text, choices)}"
    faults.append(Fault(message, path=(key,)))
    return None


def read_order(written: object, nodes: dict[str, Node], faults: list[Fault]) -> tuple[str, ...]:
    if isinstance(written, str):
        message = f"'order' is {quote(FREE)}, or a list of decisions as in [a, b]."
        faults.append(Fault(message, path=("order",)))
        return ()
    order = read_names(() if written is None else written, "order", None, faults) or ()
    wrong = [name for name in order if not isinstance(nodes.get(name), Decision)]
    for name in wrong[:10]:
        hint = suggestion(name, [n for n, node in nodes.items() if isinstance(node, Decision)])
        message = f"'order' lists {quote(name)}, which is not a decision. {hint}"
        faults.append(Fault(message, path=("order", order.index(name))))
    return () if wrong else tuple(name for name in order if not isinstance(nodes[name], Offer))
