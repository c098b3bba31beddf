"""What a controller earns, and how the state moves under it."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

import numpy as np

from decisionnet.model.controller import Controller
from decisionnet.solvers.belief.plans import Pool
from decisionnet.solvers.belief.process import Process
from decisionnet.solvers.belief.steps import plans_of
from decisionnet.solvers.staged.outcome import StagedOutcome
from decisionnet.tensor import Array


class ControllerOutcome(StagedOutcome):
    _policy: Controller

    @cached_property
    def _pool(self) -> Pool:
        return plans_of(self._policy.steps, Process(self.net, self.findings, self.budget))

    @cached_property
    def _amounts(self) -> dict[str, float]:
        return {name: self._amount(name) for name in self.net.values}

    def _amount(self, name: str) -> float:
        process = self._pool.process
        pool = Pool(
            process.counting(lambda value: float(self.net.template.origin[value.name] == name))
        )
        pool.plans = self._pool.plans
        pool.value_exactly()
        return pool.value

    def _margins(self, count: int) -> dict[str, list[Array]]:
        """Of the decisions, and of the chance nodes that are part of the state at one."""
        pool, cutter = self._pool, self._pool.process.cutter
        found: dict[str, dict[int, Array]] = defaultdict(dict)
        index: int | None = 0
        stage, masses = 0, list[Array]([np.ones((1, 1))])
        while index is not None and stage < count:
            layer, plans = pool.layers[index], pool.plans[index]
            if space := layer.segment.before:
                states, options = (np.zeros(size) for size in layer.segment.allowed.shape)
                for cell, each, mass in zip(layer.cells, plans, masses, strict=True):
                    states[cell.states] += mass.sum(axis=0)
                    options += np.bincount(each.options, mass.sum(axis=1), len(options))
                # A random stage length takes away what is discounted.
                for name, chances in {
                    **cutter.margins(space, states),
                    space.decision: options,
                }.items():
                    if "@" not in name:
                        found[name].setdefault(
                            0 if name in self.net.template.once else stage, chances / states.sum()
                        )
            index, stage = layer.following, stage + layer.segment.later
            onward = [np.zeros(each.vectors.shape) for each in pool.plans[index or 0]]
            for cell, each, mass in zip(layer.cells, plans, masses, strict=True):
                for fan in cell.fans:
                    rows = (each.options == fan.option) & mass.any(axis=1)
                    np.add.at(
                        onward[fan.target], each.links[rows, fan.edges], fan.onward(mass[rows])
                    )
            masses = onward
        return {
            name: [*rows.values()] for name, rows in found.items() if [*rows] == [*range(len(rows))]
        }
