"""Options that a decision may not take in some situations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from decisionnet.errors import Fault, quote, suggestion
from decisionnet.model.cells import CellError, as_text, describe, is_list
from decisionnet.model.conditions import Implied
from decisionnet.model.frozen import FrozenDict
from decisionnet.model.nodes import Decision
from decisionnet.model.numeric import require_states
from decisionnet.model.tables import Frame
from decisionnet.tensor import Array

Forbidden = dict[str, tuple[dict[str, tuple[str, ...]], ...]]


def read_forbidden(
    decision: Decision, states: Mapping[str, Sequence[str]], faults: list[Fault]
) -> Forbidden:
    """For each option, its situations, each as the listed states of some nodes."""

    def complain(message: str, *path: str) -> None:
        faults.append(Fault(message, decision.name, ("forbidden", *path)))

    def situation(option: str, written: Mapping[Any, Any]) -> dict[str, tuple[str, ...]]:
        read = {}
        for key, listed in written.items():
            node = str(key)
            if node not in states or node == decision.name:
                others = [name for name in states if name != decision.name]
                complain(f"{quote(node)} is not a node that it can see. {suggestion(node, others)}",
                         option, node)  # fmt: skip
                continue
            try:
                require_states(node, states[node])
            except CellError as error:
                complain(str(error), option, node)
                continue
            items = listed if is_list(listed) else [listed]
            read[node] = tuple(as_text(item) or "" for item in items)
            for item, state in zip(items, read[node], strict=True):
                if state not in states[node]:
                    hint = suggestion(state, states[node])
                    message = f"{describe(item)} is not a state of {quote(node)}. {hint}"
                    complain(message, option, node)
        return FrozenDict(read)

    example = "as in forbidden: {option: {node: state}}"
    if not isinstance(decision.forbidden, Mapping):
        complain(f"'forbidden' maps an option to a situation, {example}.")
        return {}
    forbidden = {}
    for key, written in decision.forbidden.items():
        option = str(key)
        situations: Any = written if is_list(written) else [written]
        if situations and all(isinstance(each, Implied) for each in situations):
            continue
        situations = [each for each in situations if not isinstance(each, Implied)]
        if option not in decision.options:
            hint = suggestion(option, decision.options)
            complain(f"{quote(option)} is not one of its options. {hint}", option)
        elif not all(isinstance(each, Mapping) for each in situations):
            complain(f"a situation maps nodes to states, {example}.", option)
        else:
            forbidden[option] = tuple(situation(option, each) for each in situations)
    return forbidden


def conditions_of(forbidden: Mapping[str, Any]) -> list[str]:
    """Return the nodes that the situations name."""
    return list({node: None for each in forbidden.values() for case in each for node in case})


def stated_options(forbidden: Mapping[str, Any], options: Sequence[str], frame: Frame) -> Array:
    """Return where each option may be taken, over the frame's nodes and then the options."""
    allowed = np.ones((*frame.shape, len(options)), dtype=bool)
    for option, situations in forbidden.items():
        for situation in situations:
            places = [
                np.array([states.index(state) for state in situation.get(node, states)], dtype=int)
                for node, states in zip(frame.given, frame.states, strict=True)
            ]
            allowed[np.ix_(*places, np.array([options.index(option)]))] = False
    return allowed


def with_a_way_out(allowed: Array) -> Array:
    """Allow the first option in the rows that have none, which are proven never to occur."""
    allowed = allowed.copy()
    allowed[..., 0] |= ~allowed.any(axis=-1)
    return allowed


def allowed_options(forbidden: Mapping[str, Any], options: Sequence[str], frame: Frame) -> Array:
    """Return the options that the solvers may take, of which every row has at least one."""
    return with_a_way_out(stated_options(forbidden, options, frame))


def has_a_dead_end(decision: Decision, states: Callable[[str], Sequence[str]]) -> bool:
    """Return whether some situation forbids every option."""
    if not decision.forbidden or len(decision.forbidden) < len(decision.options):
        return False
    conditions = conditions_of(decision.forbidden)
    frame = Frame(decision.name, conditions, [states(name) for name in conditions])
    return not stated_options(decision.forbidden, decision.options, frame).any(axis=-1).all()
