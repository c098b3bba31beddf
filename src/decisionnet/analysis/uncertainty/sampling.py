"""Runs the draws through the batch axis, a chunk at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from decisionnet.analysis.batches import Batches, over_chunks
from decisionnet.analysis.uncertainty.columns import Columns, Histories, Shortlist
from decisionnet.chunks import Counter
from decisionnet.errors import LimitError
from decisionnet.limits import Budget
from decisionnet.model.controller import Controller
from decisionnet.model.policy import Policy
from decisionnet.model.pricing import Pair
from decisionnet.solvers.front import solve
from decisionnet.tensor import Array

SHORTLISTED_DRAWS = 24
_MOST_KEPT = 20_000_000
_ENTRIES_PER_COLUMN = 12


class _Chunk(NamedTuple):
    best: Array
    rows: Array
    costs: Array
    effects: Array


class Sample(NamedTuple):
    """For each draw the optimum, the baseline's total, and each strategy's cost and effect.
    ``rows`` has the columns of as many of the first draws as fit. ``mean`` is over all."""

    best: Array
    earned: Array
    costs: Array
    effects: Array
    rows: Array
    mean: Array
    baseline: Array


class Sampler:
    """In the solvers' sign. It is all that a worker needs."""

    def __init__(
        self,
        batches: Batches,
        drawn: Mapping[str, Array],
        pair: Pair | None,
        strategies: Sequence[Policy],
        budget: Budget,
    ) -> None:
        self.batches, self.pair = batches, pair
        probe = batches.problem(batches.scenarios(batches.probe))
        rules = [batches.rules(_as_rules(policy)) for policy in strategies]
        self.solving = False
        if histories := Histories.if_few(batches, batches.problem(batches.scenarios({}))):
            self.columns: Columns = histories
            entries = batches.plan_entries(probe.at_random())
            entries = (entries or 0) * min(histories.count, 16)
        else:
            self.solving = (entries := batches.plan_entries(probe)) is not None
            self.columns = Shortlist(
                batches, [*map(batches.rules, _best_for_some(batches, drawn, budget)), *rules]
            )
        self.strategies = (
            np.array([self.columns.weights(each) for each in rules])
            .reshape(-1, self.columns.count)
            .T
        )
        self.chunk = batches.chunk_size((entries or 0) + _ENTRIES_PER_COLUMN * self.columns.count)

    def work(self, drawn: Mapping[str, Array]) -> _Chunk:
        batches, pair, sign = self.batches, self.pair, self.batches.model.net.sign
        scenarios = batches.scenarios(drawn)
        if pair:
            each = {
                name: self.columns.of(batches.problem(scenarios, name))
                for name in scenarios.weights
            }
            rows: Any = sign * sum(
                np.reshape(w, (-1, 1)) * each[name] for name, w in scenarios.weights.items()
            )
            costs = pair.cost_of(each) @ self.strategies
            effects = pair.effect_of(each) @ self.strategies
        else:
            rows = self.columns.of(batches.problem(scenarios))
            costs = effects = np.zeros((len(rows), 0))
        best = (self.columns.best_weights(rows) * rows).sum(axis=1)
        if self.solving:
            best = np.maximum(best, batches.optimum(batches.problem(scenarios)))
        return _Chunk(best, rows, costs, effects)

    def _earned(self, weights: Array, drawn: Mapping[str, Array]) -> Array:
        return np.asarray((self.work(drawn).rows * weights).sum(axis=1))

    def run(
        self, drawn: Mapping[str, Array], executor: Executor | None, progress: Counter | None
    ) -> Sample:
        room = min(_MOST_KEPT, self.batches.budget.entries / _ENTRIES_PER_COLUMN)
        chunks, kept, total = list[_Chunk](), list[Array](), np.zeros(self.columns.count)
        for chunk in over_chunks(self.work, drawn, self.chunk, executor, progress):
            total += chunk.rows.sum(axis=0)
            if len(kept) * self.chunk * self.columns.count <= room:
                kept.append(chunk.rows)
            chunks.append(chunk._replace(rows=total))
        best, _, costs, effects = (np.concatenate(each) for each in zip(*chunks, strict=True))
        rows, mean = np.concatenate(kept), total / len(best)
        baseline = self.columns.best_weights(mean[None])[0]
        earned = [(rows * baseline).sum(axis=1)]
        if len(rows) < len(best):
            rest = {name: each[len(rows) :] for name, each in drawn.items()}
            earned += over_chunks(
                partial(self._earned, baseline), rest, self.chunk, executor, progress
            )
        return Sample(best, np.concatenate(earned), costs, effects, rows, mean, baseline)


def _best_for_some(batches: Batches, drawn: Mapping[str, Array], budget: Budget) -> list[Policy]:
    model, count = batches.model, min(SHORTLISTED_DRAWS, len(next(iter(drawn.values()))))
    points = [
        {},
        *[{name: float(each[draw]) for name, each in drawn.items()} for draw in range(count)],
    ]
    seconds = budget.seconds_left / len(points)
    return [
        _as_rules(
            solve(
                model.net.with_parameters(point),
                given=model.findings,
                time_limit=seconds,
                max_memory=budget.max_memory,
            ).policy
        )
        for point in points
    ]


def _as_rules(policy: Policy) -> Policy:
    if isinstance(policy, Controller):
        raise LimitError(
            "This model is solved over beliefs, which cannot be done for each draw. Use fewer "
            "stages (--stages), or sweep one parameter at a time."
        )
    return policy
