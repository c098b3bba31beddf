"""A controller's steps in a policy file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from decisionnet.errors import Fault, ModelError, quote, suggestion
from decisionnet.model.cells import as_text, describe
from decisionnet.model.checks import read_names
from decisionnet.model.controller import Step

_START = "start"
_KEYS = ("decision", "choose", "sees", "then")


def steps_document(steps: Sequence[Step]) -> dict[str, Any]:
    document = {}
    for number, (decision, option, sees, then) in enumerate(steps):
        entry: dict[str, Any] = {"decision": decision, "choose": option} if number else {}
        if sees:
            entry["sees"] = list(sees)
        for seen, following in then.items():
            level = entry
            key = "then"
            for state in seen:
                level = level.setdefault(key, {})
                key = state
            level[key] = following
        document[str(number) if number else _START] = entry
    return document


def read_steps(written: Any) -> list[Step]:
    if not isinstance(written, dict) or _START not in written:
        message = f"a controller's 'steps' map names to steps, and one is named {quote(_START)}."
        raise ModelError(Fault(message, path=("steps",)))
    numbers = {name: number for number, name in enumerate(dict.fromkeys([_START, *written]))}
    faults: list[Fault] = []
    steps = [_read_step(name, written[name], numbers, faults) for name in numbers]
    if faults:
        raise ModelError(*faults)
    return steps


def _read_step(name: str, entry: Any, numbers: dict[str, int], faults: list[Fault]) -> Step:
    def complain(message: str, *path: str) -> None:
        faults.append(Fault(f"step {quote(name)}: {message}", path=("steps", name, *path)))

    if not isinstance(entry, dict):
        complain(f"expected a mapping, found {describe(entry)}.")
        return Step(None, None, (), {})
    keys = _KEYS[2:] if name == _START else _KEYS
    for key in entry:
        if key not in keys:
            complain(f"unknown key {quote(key)}. {suggestion(key, keys)}", key)
    decision = as_text(entry.get("decision"))
    option = as_text(entry.get("choose"))
    if name != _START and not (decision and option):
        complain("it needs a 'decision', and the option to 'choose'.")
    problems: list[Fault] = []
    sees = (
        tuple(read_names(entry["sees"], "sees", name, problems) or ()) if entry.get("sees") else ()
    )
    for problem in problems:
        complain(problem.message, "sees")
    then = {}
    waiting: list[tuple[tuple[str, ...], Any]] = [((), entry["then"])] if "then" in entry else []
    for seen, item in waiting:
        if len(seen) < len(sees) and isinstance(item, dict):
            waiting += [((*seen, state), part) for state, part in item.items()]
        elif len(seen) < len(sees):
            complain(f"expected a step for each state of {quote(sees[len(seen)])}.", "then", *seen)
        elif following := numbers.get(as_text(item) or ""):
            then[seen] = following
        else:
            complain(f"{describe(item)} is not a step that can come next.", "then", *seen)
    return Step(decision, option, sees, then)
