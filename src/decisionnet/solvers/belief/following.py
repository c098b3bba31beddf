"""What a controller earns, and how the state moves under it.

Each step becomes a plan in every cell where it can be met. Valuing those plans is then exact, and
costs one pass over them, or with no end one linear system.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial

import numpy as np

from decisionnet.budget import check
from decisionnet.core.references import Lagged
from decisionnet.core.stages import StageNode
from decisionnet.solvers.belief.alpha_vectors import PlanSet
from decisionnet.tensor import Array


def controller_amounts(plan_set: PlanSet, groups: Iterable[Collection[int]]) -> list[float]:
    """Return the discounted sum of each group of value nodes, before their weights."""
    amounts = []
    for group in groups:
        counted = PlanSet(plan_set.pomdp.counting(partial(_one_if_among, group)))
        counted.by_layer = plan_set.by_layer
        counted.value_exactly()
        amounts.append(counted.value)
    return amounts


def _one_if_among(group: Collection[int], value: StageNode) -> float:
    return float(value.node in group)


def controller_margins(plan_set: PlanSet, count: int) -> dict[int, list[Array]]:
    """Return the probabilities by stage of the decisions, and of the nodes in the state at one."""
    builder = plan_set.pomdp.builder
    found: dict[int, dict[int, Array]] = defaultdict(dict)
    index: int | None = 0
    stage = 0
    masses: list[Array] = [np.ones((1, 1))]
    while index is not None and stage < count:
        check()
        layer = plan_set.layers[index]
        cells = list(zip(layer.cells, plan_set.by_layer[index], masses, strict=True))
        if space := layer.segment.before:
            states = np.zeros(layer.segment.allowed.shape[0])
            options = np.zeros(layer.segment.allowed.shape[1])
            for cell, plans, mass in cells:
                states[cell.states] += mass.sum(axis=0)
                options += np.bincount(plans.options, mass.sum(axis=1), len(options))
            margins = builder.margins(space, states) | {Lagged(space.decision): options}
            for (node, lag), chances in margins.items():
                if not lag:
                    own_stage = 0 if node in builder.structure.once else stage
                    # A random stage length takes away what is discounted.
                    found[node].setdefault(own_stage, chances / states.sum())

        index = layer.following
        stage += layer.segment.later
        masses = [np.zeros(plans.vectors.shape) for plans in plan_set.by_layer[index or 0]]
        for cell, plans, mass in cells:
            for transition in cell.transitions:
                rows = (plans.options == transition.option) & mass.any(axis=1)
                np.add.at(
                    masses[transition.target],
                    plans.links[rows, transition.edges],
                    transition.onward(mass[rows]),
                )
    return {
        node: [*rows.values()] for node, rows in found.items() if [*rows] == [*range(len(rows))]
    }
