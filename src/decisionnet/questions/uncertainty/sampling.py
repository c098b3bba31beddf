"""Runs the draws through the batch axis, a chunk at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.chunks import Counter
from decisionnet.errors import LimitError, too_few_draws
from decisionnet.model.controller import is_over_beliefs
from decisionnet.model.policy import Policy
from decisionnet.model.pricing import Pair
from decisionnet.questions.batches import Batches, Followable, over_chunks
from decisionnet.questions.named_optimum import solved
from decisionnet.questions.solving import solved_in_full
from decisionnet.questions.uncertainty.asking import FEWEST_DRAWS
from decisionnet.questions.uncertainty.columns import Columns, Histories, Shortlist
from decisionnet.tensor import Array

SHORTLISTED_DRAWS = 24
_DRAWS_FOR_RIVALS = 200
_MOST_RIVALS = 40
# If not even one chunk of draws is done in half the time, the rest goes on this many at a time.
_DRAWS_IN_A_HURRY = 50
_MOST_KEPT = 20_000_000
_ENTRIES_PER_COLUMN = 12


class _Chunk(NamedTuple):
    best: Array
    rows: Array
    costs: Array
    effects: Array


class Sample(NamedTuple):
    """For each draw the optimum, the baseline's total, and each strategy's cost and effect.

    ``rows`` has the columns of as many of the first draws as fit. ``mean`` is over all.
    """

    best: Array
    earned: Array
    costs: Array
    effects: Array
    rows: Array
    mean: Array
    baseline: Array

    def first(self, count: int) -> Sample:
        """Return the sample of only the first draws, with the same baseline."""
        return self._replace(
            best=self.best[:count],
            earned=self.earned[:count],
            costs=self.costs[:count],
            effects=self.effects[:count],
            rows=self.rows[:count],
        )


class Sampler:
    """In the solvers' sign. It is all that a worker needs."""

    def __init__(
        self,
        batches: Batches,
        drawn: Mapping[str, Array],
        pair: Pair | None,
        strategies: Sequence[Policy],
        prices: Array,
        budget: Budget,
    ) -> None:
        self.batches = batches
        self.pair = pair
        probe = batches.probe_problem
        rules = [_followable(policy, batches) for policy in strategies]
        self.solving = False
        self.is_cut_short = False
        if histories := Histories.if_few(batches, batches.base_problem):
            self.columns: Columns = histories
            entries = batches.plan_entries(probe.at_random())
            entries = (entries or 0) * min(histories.count, 16)
        else:
            self.solving = (entries := batches.plan_entries(probe)) is not None
            count = min(SHORTLISTED_DRAWS, len(next(iter(drawn.values()))))
            listed = _best_for_some(batches, drawn, count, budget.share(1 / 3))
            self.is_cut_short = len(listed) <= count
            if not batches.model.net.has_fixed_order:
                listed.append(_best_on_the_whole(batches, budget.share(1 / 3)))
            self.columns = Shortlist(batches, [*listed, *rules])
        self.rivals: list[Followable] = []
        """Policies that are none of the strategies, and are the best for some draws."""
        self.chunk = batches.chunk_size((entries or 0) + _ENTRIES_PER_COLUMN * self.columns.count)
        is_one_choice = histories is not None and len(histories.axes) == 1
        if pair and len(prices) and not (is_one_choice and len(rules) == self.columns.count):
            first = {
                name: each[: min(self.chunk, _DRAWS_FOR_RIVALS)] for name, each in drawn.items()
            }
            rivals = partial(self._rivals, first, pair, prices, rules)
            self.rivals = budget.share(1 / 4).attempt(rivals) or []
        self.strategies = (
            np.array([self.columns.weights(each) for each in (*rules, *self.rivals)])
            .reshape(-1, self.columns.count)
            .T
        )

    def _rivals(
        self, drawn: Mapping[str, Array], pair: Pair, prices: Array, known: Sequence[Followable]
    ) -> list[Followable]:
        """Return the other policies that beat all the known ones most often, at any price."""
        columns = self.columns
        scenarios = self.batches.scenarios(drawn)
        each = {
            name: columns.of(self.batches.problem(scenarios, name)) for name in scenarios.weights
        }
        rows = np.concatenate(
            [price * pair.effect_of(each) - pair.cost_of(each) for price in prices]
        )
        weights = columns.best_weights(rows)
        best = (weights * rows).sum(axis=1)
        usual = (rows @ np.array([columns.weights(rules) for rules in known]).T).max(axis=1)
        is_beaten = best - usual > 1e-9 * np.abs(rows * weights).sum(axis=1)
        _, firsts, times = np.unique(
            weights[is_beaten], axis=0, return_index=True, return_counts=True
        )
        commonest = firsts[np.argsort(-times, kind="stable")[:_MOST_RIVALS]]
        return [columns.best_rules(row) for row in rows[is_beaten][commonest]]

    def work(self, drawn: Mapping[str, Array]) -> _Chunk:
        batches = self.batches
        pair = self.pair
        sign = self.batches.model.net.sign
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

    def run(self, drawn: Mapping[str, Array], budget: Budget, progress: Counter | None) -> Sample:
        """Return the sample of all the draws, or of as many as there is time for."""
        room = min(_MOST_KEPT, budget.entries / _ENTRIES_PER_COLUMN)
        kept: list[Array] = []

        def chunks(size: int) -> Iterator[_Chunk]:
            """Yield each chunk with the sum of its rows, which are kept while there is room."""
            for chunk in over_chunks(self.work, drawn, size, budget.executor, progress):
                if len(kept) * size * self.columns.count <= room:
                    kept.append(chunk.rows)
                yield chunk._replace(rows=chunk.rows.sum(axis=0, keepdims=True))

        whole_chunks = chunks(self.chunk)
        done = budget.share(1 / 2).collect(islice(whole_chunks, 1))
        if not done:
            done = budget.collect(chunks(min(self.chunk, _DRAWS_IN_A_HURRY)))
        elif not budget.should_stop():
            # Rows that were not kept are worked out again, which takes as long once more.
            is_kept = len(next(iter(drawn.values()))) * self.columns.count <= room
            done += budget.share(1 if is_kept else 1 / 2).collect(whole_chunks)
        if sum(len(chunk.best) for chunk in done) < FEWEST_DRAWS:
            raise too_few_draws()

        best, sums, costs, effects = (np.concatenate(each) for each in zip(*done, strict=True))
        rows = np.concatenate(kept)
        mean = sums.sum(axis=0) / len(best)
        baseline = self.columns.best_weights(mean[None])[0]
        earned = [(rows * baseline).sum(axis=1)]
        if len(rows) < len(best):
            rest = {name: each[len(rows) : len(best)] for name, each in drawn.items()}
            work = partial(self._earned, baseline)
            earned += budget.collect(over_chunks(work, rest, self.chunk, budget.executor, progress))
        sample = Sample(best, np.concatenate(earned), costs, effects, rows, mean, baseline)
        return sample.first(len(sample.earned))


def _best_for_some(
    batches: Batches, drawn: Mapping[str, Array], count: int, budget: Budget
) -> list[Followable]:
    """Return the best rules at the base values, and for the first draws while time allows."""
    model = batches.model
    points = [{name: float(each[draw]) for name, each in drawn.items()} for draw in range(count)]
    seconds = budget.seconds_left / (count + 1)

    def best_at(point: Mapping[str, float]) -> Followable:
        best = solved(
            model.net.with_parameters(point), model.findings, budget.share(seconds=seconds)
        )
        return _followable(best.policy, batches)

    return [best_at({}), *budget.collect(map(best_at, points))]


def _best_on_the_whole(batches: Batches, budget: Budget) -> Followable:
    """Return the best policy with every distribution counted, which no one draw need favour."""
    return batches.rules(solved_in_full(batches.model.net, batches.model.findings, budget).policy)


def _followable(policy: Policy, batches: Batches) -> Followable:
    if is_over_beliefs(policy, batches.model.net):
        raise LimitError(
            "This model is solved over beliefs, which cannot be done for each draw. Use fewer "
            "stages (--stages), or sweep one parameter at a time."
        )
    return batches.rules(policy)
