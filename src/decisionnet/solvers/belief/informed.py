"""Upper bounds from telling the decisions the hidden state, at once or late (Xu 2003, 5.1.2).

Each gives, for every cell, a value for each option and hidden state. Fully observed and QMDP tell
the state from the next decision on. The fast informed bound tells it one decision late. Even-odd
tells it at every other decision.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.solvers.belief.fixed_point import bound_fixed_point
from decisionnet.solvers.belief.pomdp import Fan, Process
from decisionnet.solvers.recurrence import joined, split_like
from decisionnet.tensor import Array

Tables = list[list[Array]]
"""By layer and cell: a row of values for each allowed option."""

Backup = Callable[[Fan, Array], Array]

_TOLERANCE = 1e-10


def told_at_once(fan: Fan, values: Array) -> Array:
    onward: Array = fan.matrix.sum(axis=1) @ values.max(axis=0)
    return onward


def told_late(fan: Fan, values: Array) -> Array:
    onward: Array = (fan.matrix.reshape(-1, values.shape[1]) @ values.T).max(axis=1)
    return onward.reshape(len(fan.matrix), -1).sum(axis=1)  # type: ignore[no-any-return]


def informed_values(
    process: Process, backups: list[Backup], budget: Budget, tolerance: float = _TOLERANCE
) -> Tables:
    """The backups take turns from one decision to the next. The tables are the first one's."""
    layers, turns = process.layers, len(backups)
    tables = [
        [np.zeros((turns, cell.allowed.sum(), len(cell.states))) for cell in layer.cells]
        for layer in checked(layers)
    ]

    def sweep(indices: range) -> None:
        for index in checked(indices):
            layer, new = layers[index], []
            for cell, rewards in zip(layer.cells, layer.rewards, strict=True):
                values = np.array([rewards] * turns)
                for fan in cell.fans:
                    for turn, backup in enumerate(backups):
                        onward = tables[layer.following or 0][fan.target][(turn + 1) % turns]
                        values[turn, fan.option] += layer.discount * backup(fan, onward)
                new.append(values[:, cell.allowed])
            tables[index] = new

    if (cycle := process.cycle) is not None:

        def step(vector: Array) -> Array:
            tables[cycle] = split_like(vector, tables[cycle])
            sweep(process.repeating())
            return joined(tables[cycle])

        step(
            bound_fixed_point(
                step, joined(tables[cycle]), process.modulus, 1, tolerance * process.scale, budget
            )
        )
    sweep(process.once_through())
    return [[each[0] for each in cells] for cells in tables]
