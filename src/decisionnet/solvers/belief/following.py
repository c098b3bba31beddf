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
from decisionnet.solvers.belief.alpha_vectors import Pool
from decisionnet.tensor import Array


def controller_amounts(pool: Pool, groups: Iterable[Collection[int]]) -> list[float]:
    """Return the discounted sum of each group of value nodes, before their weights."""
    amounts = []
    for group in groups:
        counted = Pool(pool.process.counting(partial(_one_if_among, group)))
        counted.plans = pool.plans
        counted.value_exactly()
        amounts.append(counted.value)
    return amounts


def _one_if_among(group: Collection[int], value: StageNode) -> float:
    return float(value.node in group)


def controller_margins(pool: Pool, count: int) -> dict[int, list[Array]]:
    """Return the probabilities by stage of the decisions, and of the nodes in the state at one."""
    cutter = pool.process.cutter
    found: dict[int, dict[int, Array]] = defaultdict(dict)
    index: int | None = 0
    stage = 0
    masses: list[Array] = [np.ones((1, 1))]
    while index is not None and stage < count:
        check()
        layer = pool.layers[index]
        cells = list(zip(layer.cells, pool.plans[index], masses, strict=True))
        if space := layer.segment.before:
            states = np.zeros(layer.segment.allowed.shape[0])
            options = np.zeros(layer.segment.allowed.shape[1])
            for cell, plans, mass in cells:
                states[cell.states] += mass.sum(axis=0)
                options += np.bincount(plans.options, mass.sum(axis=1), len(options))
            margins = cutter.margins(space, states) | {Lagged(space.decision): options}
            for (node, lag), chances in margins.items():
                if not lag:
                    own_stage = 0 if node in cutter.structure.once else stage
                    # A random stage length takes away what is discounted.
                    found[node].setdefault(own_stage, chances / states.sum())

        index = layer.following
        stage += layer.segment.later
        masses = [np.zeros(plans.vectors.shape) for plans in pool.plans[index or 0]]
        for cell, plans, mass in cells:
            for fan in cell.fans:
                rows = (plans.options == fan.option) & mass.any(axis=1)
                np.add.at(masses[fan.target], plans.links[rows, fan.edges], fan.onward(mass[rows]))
    return {
        node: [*rows.values()] for node, rows in found.items() if [*rows] == [*range(len(rows))]
    }
