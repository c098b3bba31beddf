"""From plans to a controller's named steps, and back."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from decisionnet.errors import Fault, ModelError, listing, quote
from decisionnet.model.controller import Step
from decisionnet.solvers.belief.plans import Plans, Pool
from decisionnet.solvers.belief.process import Process
from decisionnet.solvers.belief.segments import Cutter, Segment


def steps_of(pool: Pool) -> list[Step]:
    """The best plan at the start and all that it leads to, nearest first."""
    cutter = pool.process.cutter
    found = [(0, 0, int(pool.plans[0][0].vectors.argmax()))]
    numbers, steps = {found[0]: 0}, []
    for index, place, row in found:
        layer, plans = pool.layers[index], pool.plans[index][place]
        option, then = int(plans.options[row]), {}
        signals = cutter.signal_names(layer.segment)
        for fan in layer.cells[place].fans:
            if fan.option == option:
                for signal, link in zip(
                    fan.signals.tolist(), plans.links[row, fan.edges].tolist(), strict=True
                ):
                    if (key := (layer.following or 0, fan.target, link)) not in numbers:
                        numbers[key] = len(found)
                        found.append(key)
                    then[signals[signal]] = numbers[key]
        decision = layer.segment.before.decision if layer.segment.before else None
        steps.append(
            Step(decision, decision and cutter.states[decision][option], layer.segment.sees, then)
        )
    return steps


def next_step(
    steps: Sequence[Step], number: int, cutter: Cutter, segment: Segment, signal: int
) -> int:
    """The step that follows this signal, checked against the model."""
    assert segment.after
    step, decision = steps[number], segment.after.decision
    seen = cutter.signal_names(segment)[signal]
    if step.sees != segment.sees:
        found = {} if number else cutter.findings
        known = {name: found.get(cutter.net.copy_name(name, segment.later)) for name in step.sees}
        known |= zip(segment.sees, seen, strict=True)
        if unseen := [name for name in step.sees if not isinstance(known[name], str)]:
            message = f"the policy waits to see {listing(unseen)}, which is not newly seen here."
            raise ModelError(Fault(message, decision))
        seen = tuple(str(known[name]) for name in step.sees)
    if (following := step.then.get(seen)) is None:
        what = ", ".join(f"{name} = {state}" for name, state in zip(step.sees, seen, strict=True))
        message = f"the policy does not say what follows step {number}{what and f' when {what}'}."
        raise ModelError(
            Fault(f"{message} Was it made for fewer stages, or other findings?", decision)
        )
    chosen = steps[following]
    if chosen.decision != decision or chosen.option not in cutter.states[decision]:
        message = (
            f"step {following} chooses {quote(chosen.option)} for {quote(chosen.decision)}, which "
            "does not fit here."
        )
        raise ModelError(Fault(message, decision))
    return following


def plans_of(steps: Sequence[Step], process: Process) -> Pool:
    """A plan for each step in each cell where it can be met. They are not yet valued."""
    cutter, layers = process.cutter, process.layers
    rows: list[list[dict[int, int]]] = [[{} for _ in layer.cells] for layer in layers]
    made: list[list[list[list[int]]]] = [[[] for _ in layer.cells] for layer in layers]
    rows[0][0][0] = 0
    found = [(0, 0, 0)]
    for index, place, number in found:
        layer, step = layers[index], steps[number]
        cell, onward = layer.cells[place], layer.following or 0
        option = cutter.states[step.decision].index(step.option or "") if step.decision else 0
        if not cell.allowed[option]:
            message = f"step {number} chooses {quote(step.option)} where that is forbidden."
            raise ModelError(Fault(message, step.decision))
        links = [0] * cell.edge_count
        for fan in cell.fans:
            known = rows[onward][fan.target]
            for edge, signal in (
                enumerate(fan.signals.tolist(), fan.edges.start) if fan.option == option else ()
            ):
                if (
                    following := next_step(steps, number, cutter, layer.segment, signal)
                ) not in known:
                    known[following] = len(known)
                    found.append((onward, fan.target, following))
                links[edge] = known[following]
        made[index][place].append([option, *links])
    pool = Pool(process)
    for plans, layer, cells in zip(pool.plans, layers, made, strict=True):
        for cell, listed in zip(layer.cells, cells, strict=True):
            table = np.array(listed, dtype=np.int32).reshape(len(listed), 1 + cell.edge_count)
            plans.append(Plans(np.zeros((len(table), len(cell.states))), table[:, 0], table[:, 1:]))
    return pool
