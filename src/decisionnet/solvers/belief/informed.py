"""Upper bounds from telling the decisions the hidden state, at once or late (Xu 2003, 5.1.2).

Each gives, for every cell, a value for each option and hidden state. Fully observed and QMDP tell
the state from the next decision on. The fast informed bound tells it one decision late. Even-odd
tells it at every other decision.

More information never lowers the optimum, so each is a true upper bound. One sweep costs the size
of the transitions times the options (Hauskrecht 2000).
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.solvers.belief.fixed_point import bound_fixed_point
from decisionnet.solvers.belief.pomdp import Pomdp, Transition
from decisionnet.solvers.recurrence import joined, split_like
from decisionnet.tensor import Array

Tables = list[list[Array]]
"""By layer and cell: a row of values for each allowed option."""

Backup = Callable[[Transition, Array], Array]

_TOLERANCE = 1e-10


def told_at_once(transition: Transition, values: Array) -> Array:
    onward: Array = transition.matrix.sum(axis=1) @ values.max(axis=0)
    return onward


def told_late(transition: Transition, values: Array) -> Array:
    onward: Array = (transition.matrix.reshape(-1, values.shape[1]) @ values.T).max(axis=1)
    return onward.reshape(len(transition.matrix), -1).sum(axis=1)  # type: ignore[no-any-return]


def informed_values(
    pomdp: Pomdp, backups: list[Backup], budget: Budget, tolerance: float = _TOLERANCE
) -> Tables:
    """Return upper bounds on the options' values, from decisions that are told more than is seen.

    The backups take turns from one decision to the next, and the tables are the first one's.
    """
    layers = pomdp.layers
    turns = len(backups)
    tables = [
        [np.zeros((turns, cell.allowed.sum(), len(cell.states))) for cell in layer.cells]
        for layer in checked(layers)
    ]

    def sweep(indices: range) -> None:
        for index in checked(indices):
            layer = layers[index]
            new = []
            for cell, rewards in zip(layer.cells, layer.rewards, strict=True):
                values = np.array([rewards] * turns)
                for transition in cell.transitions:
                    for turn, backup in enumerate(backups):
                        onward = tables[layer.following or 0][transition.target][(turn + 1) % turns]
                        values[turn, transition.option] += layer.discount * backup(
                            transition, onward
                        )
                new.append(values[:, cell.allowed])
            tables[index] = new

    if (cycle := pomdp.cycle) is not None:

        def step(vector: Array) -> Array:
            tables[cycle] = split_like(vector, tables[cycle])
            sweep(pomdp.repeating())
            return joined(tables[cycle])

        step(
            bound_fixed_point(
                step, joined(tables[cycle]), pomdp.modulus, 1, tolerance * pomdp.scale, budget
            )
        )
    sweep(pomdp.once_through())
    return [[each[0] for each in cells] for cells in tables]
