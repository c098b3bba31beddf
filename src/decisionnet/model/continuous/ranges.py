"""Where the numbers that exist in every stage can go, under any policy.

Many histories are run forwards. In each, the discrete nodes and the decisions are picked blindly,
and in half of them they stay as they are from stage to stage, which finds the extremes. The noise
is exaggerated, so that the values also cover the tails.
"""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from decisionnet.budget import checked
from decisionnet.model.continuous.discretise import Discretised
from decisionnet.model.continuous.grids import FARTHEST_POINT
from decisionnet.model.continuous.varying import Spread, Varying
from decisionnet.model.nodes import Decision
from decisionnet.model.parameters.collection import stream
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference, read_stages
from decisionnet.tensor import Array

_HISTORY = "\0history"
_MOST_STAGES = 1000
_VALUES = 120_000
_FEWEST_HISTORIES = 400
# With no end, the stages that matter are those before the discount has fallen to this.
_NEGLIGIBLE = 1e-3


def values_reached(start: Discretised, reach: float) -> dict[str, Array]:
    """Return values of each node on a grid, out to this normal score.

    ``start`` has the numbers that exist only once.
    """
    return _Histories(start, reach).run() if start.roles.gridded else {}


class _Histories:
    def __init__(self, start: Discretised, reach: float) -> None:
        model = start.model
        assert isinstance(model, StagedNetwork)
        self.start = start
        self.model = model
        self.reach = reach
        slowest = min(max(model.clock.factors.values()), 1 - 1e-9)
        lasting = model.clock.horizon or int(np.log(_NEGLIGIBLE) / np.log(slowest)) + 1
        self.stages = min(lasting + 1, _MOST_STAGES)
        self.count = max(_VALUES // self.stages, _FEWEST_HISTORIES)
        self.rng = stream(0, "ranges")
        self._habits: dict[str, Array] = {}
        self._picks: dict[str, Array] = {}

    def run(self) -> dict[str, Array]:
        start = self.start
        roles = start.roles
        once = {name: self._one_each(each) for name, each in start.numbers.items()}
        past: deque[dict[str, Array]] = deque(maxlen=self.model.template.deepest + 1)
        reached: dict[str, list[Array]] = {name: [] for name in roles.gridded}
        for stage in checked(range(self.stages)):
            self._picks.clear()
            past.appendleft(now := dict(once))
            for name, node in roles.nodes.items():
                if not roles.exists_once(node):
                    now[name] = self._values(node, stage, past)
            for name, values in reached.items():
                values.append(now[name][~np.isnan(now[name])])
        pooled = {name: np.concatenate(values) for name, values in reached.items()}
        return {name: values if len(values) else np.zeros(1) for name, values in pooled.items()}

    def _share(self, name: str) -> Array:
        """Return a number from 0 to 1 for each history, which in half of them never changes."""
        if name not in self._picks:
            habit = self._habits.setdefault(name, self.rng.random(self.count))
            is_steady = np.arange(self.count) % 2 == 0
            self._picks[name] = np.where(is_steady, habit, self.rng.random(self.count))
        return self._picks[name]

    def _one_each(self, quantity: Varying) -> Array:
        index = [
            np.arange(size) if axis == _HISTORY else (self._share(axis) * size).astype(int)
            for axis, size in zip(quantity.axes, quantity.array.shape, strict=True)
        ]
        return np.broadcast_to(quantity.array[tuple(index)], self.count)

    def _values(self, node: Any, stage: int, past: deque[dict[str, Array]]) -> Array:
        if isinstance(node, Decision):
            ends: Any = node.range
            low, high = ends
            # A fifth of the histories are at an end of the range.
            share = np.clip(1.25 * self._share(node.name) - 0.125, 0, 1)
            return np.asarray(low + (high - low) * share)
        table = self._table_at(node, stage)
        inputs = {name: past[0][name] for name in self.start.draws.parameters}
        for parent in table.formulas.numbers:
            name, lag, _ = read_reference(parent)
            inputs[parent] = past[min(lag, len(past) - 1)][name]
        scores = self.reach / FARTHEST_POINT * self.rng.standard_normal(self.count)
        score = Varying((_HISTORY,), np.clip(scores, -self.reach, self.reach))
        by_history = {name: Varying((_HISTORY,), values) for name, values in inputs.items()}
        return self._one_each(Spread(node, table, by_history, [score]).numbers(score))

    def _table_at(self, node: Any, stage: int) -> Any:
        for stages, table in (node.by_stage or {}).items():
            if read_stages(stages).has(stage):
                return table
        is_early = any(read_reference(parent).lag > stage for parent in node.given)
        return node.first if is_early and node.first is not None else node.table
