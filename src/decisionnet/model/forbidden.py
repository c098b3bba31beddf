"""Options that a decision may not take in some situations."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np

from decisionnet.errors import Fault, quote, suggestion
from decisionnet.model.cells import CellError, as_text, describe, is_list
from decisionnet.model.conditions import Implied
from decisionnet.model.frozen import FrozenDict
from decisionnet.model.nodes import Decision
from decisionnet.model.numeric import require_states
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.tables import Frame
from decisionnet.model.truth import Truth, truth_of
from decisionnet.tensor import Array

_MOST_SITUATIONS = 20_000

Situation = Mapping[str, tuple[str, ...]]


class Situations(tuple[Situation, ...]):
    """Where an option is forbidden. In ``written`` a formula stands for all that it gives."""

    written: tuple[Situation | str, ...] = ()

    @classmethod
    def of(cls, situations: Iterable[Situation], written: Iterable[Situation | str]) -> Situations:
        made = cls(situations)
        made.written = tuple(written)
        return made

    def plus(self, implied: Iterable[Implied]) -> Situations:
        return Situations.of((*self, *implied), self.written)


def stated_situations(written: Any) -> list[Any]:
    """Return one option's situations and formulas, without those that follow from ``only_if``."""
    listed = getattr(written, "written", written if is_list(written) else [written])
    return [each for each in listed if not isinstance(each, Implied)]


def read_forbidden(
    decision: Decision,
    states: Mapping[str, Sequence[str]],
    parameters: Parameters,
    faults: list[Fault],
) -> dict[str, Situations]:
    """For each option, its situations, each as the listed states of some nodes."""

    def complain(message: str, *path: str) -> None:
        faults.append(Fault(message, decision.name, ("forbidden", *path)))

    def situation(option: str, written: Mapping[Any, Any]) -> Situation:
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

    def listed(option: str, case: Situation | str) -> list[Situation]:
        if not isinstance(case, str):
            return [case]
        others = {name: each for name, each in states.items() if name != decision.name}
        try:
            return _where_it_holds(truth_of(case, others, parameters), states)
        except CellError as error:
            complain(str(error), option)
            return []

    example = "as in forbidden: {option: {node: state}}"
    if not isinstance(decision.forbidden, Mapping):
        complain(f"'forbidden' maps an option to a situation, {example}.")
        return {}
    forbidden = {}
    for key, written in decision.forbidden.items():
        option = str(key)
        stated = stated_situations(written)
        if not stated and len(written):
            continue
        if option not in decision.options:
            hint = suggestion(option, decision.options)
            complain(f"{quote(option)} is not one of its options. {hint}", option)
        elif not all(isinstance(each, Mapping | str) for each in stated):
            complain(f"a situation is a formula, or maps nodes to states, {example}.", option)
        else:
            cases = [each if isinstance(each, str) else situation(option, each) for each in stated]
            situations = [each for case in cases for each in listed(option, case)]
            forbidden[option] = Situations.of(situations, cases)
    return forbidden


def _where_it_holds(truth: Truth, states: Mapping[str, Sequence[str]]) -> list[Situation]:
    """Return a situation for each row of all but the last node."""
    if not truth.given:
        return [FrozenDict()] if truth.holds else []
    *others, last = truth.given
    rows = np.argwhere(truth.holds.any(axis=-1)).tolist()
    if len(rows) > _MOST_SITUATIONS:
        raise CellError(f"it holds in over {_MOST_SITUATIONS:,} situations. Use 'constraints'.")
    situations: list[Situation] = []
    for row in rows:
        named: dict[str, tuple[str, ...]] = {
            name: (states[name][at],) for name, at in zip(others, row, strict=True)
        }
        named[last] = tuple(compress(states[last], truth.holds[tuple(row)]))
        situations.append(FrozenDict(named))
    return situations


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
