"""A few numbers for each draw, in which the value of every policy is linear.

Averaging or regressing those numbers then gives every policy's expected value at once, and the best
of them is found afterwards. That is what makes the baseline the best single policy over all draws.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from decisionnet.core.paths import Paths
from decisionnet.core.policies import NumberedRule, Rules
from decisionnet.core.problem import Problem
from decisionnet.core.ties import first_best
from decisionnet.questions.batches import Batches, Followable
from decisionnet.questions.strategies import every_policy
from decisionnet.solvers.evaluation.dense import split
from decisionnet.tensor import SCENARIO, Array, Factor, size_of

MOST_HISTORIES = 4096
MOST_POLICIES = 4096
_BLOCK = 4_000_000


class Choices(Protocol):
    def best_weights(self, rows: Array) -> Array:
        """Return the weights of the best policy for each row."""


class Columns(Choices, Protocol):
    count: int

    def of(self, problem: Problem) -> Array:
        """Return a row for each scenario."""

    def weights(self, rules: Followable) -> Array:
        """Return what turns a row into this policy's value."""

    def best_rules(self, row: Array) -> Followable: ...


class Histories:
    """A column for each history of observations and choices.

    It holds the history's probability, had those choices been made, times the expected total.
    ``policies`` lists them all if decisions forget.
    """

    def __init__(self, batches: Batches, problem: Problem, policies: Sequence[Rules] = ()) -> None:
        graph = problem.graph
        self.batches = batches
        self.problem = problem
        self.axes = tuple({node: None for d in graph.decisions for node in (*graph.parents[d], d)})
        self.shape = [problem.sizes[node] for node in self.axes]
        self.count = size_of(self.axes, problem.sizes)
        self.policies = policies
        self._listed = np.array([self.weights(rules) for rules in policies])

    @classmethod
    def if_few(cls, batches: Batches, problem: Problem) -> Histories | None:
        graph = problem.graph
        if problem.free:
            return None
        histories = cls(batches, problem)
        if histories.count > MOST_HISTORIES or len(histories.axes) > 30:
            return None
        if graph.perfect_recall:
            return histories
        known = {decision: graph.known(decision) for decision in graph.decisions}
        policies = every_policy(problem, known, MOST_POLICIES, batches.budget, reduced=False)
        return cls(batches, problem, policies) if policies else None

    def of(self, problem: Problem) -> Array:
        free = {d: Factor((d,), np.ones(problem.sizes[d])) for d in problem.graph.decisions}
        keep = (SCENARIO, *self.axes)
        count = problem.sizes[SCENARIO]
        weighted = split(problem.with_chances(free), keep, (), self.batches.budget)[1]
        return np.broadcast_to(weighted, [count, *self.shape]).reshape(count, -1)

    def weights(self, rules: Followable) -> Array:
        assert isinstance(rules, dict)
        followed = np.ones(self.shape)
        for table in self.problem.rule_tables(rules).values():
            followed *= table.aligned(self.axes)
        return followed.ravel()

    def best_weights(self, rows: Array) -> Array:
        if self.policies:
            blocks = np.array_split(rows, len(rows) * len(self.policies) // _BLOCK + 1)
            return np.concatenate([self._listed[self._best_listed(block)] for block in blocks])
        followed = np.ones([len(rows), *self.shape])
        for decision, chosen in self._fold(rows).items():
            taken = chosen[..., None] == np.arange(self.problem.sizes[decision])
            followed *= taken.reshape(taken.shape + (1,) * (followed.ndim - taken.ndim))
        return followed.reshape(len(rows), -1)

    def best_rules(self, row: Array) -> Rules:
        if self.policies:
            return self.policies[int(self._best_listed(row[None])[0])]
        return {
            decision: NumberedRule(
                self.axes[: self.axes.index(decision)][::-1], np.asarray(chosen[0]).T
            )
            for decision, chosen in self._fold(row[None]).items()
        }

    def _best_listed(self, rows: Array) -> Array:
        return first_best(self._listed @ rows.T, self.problem.residue)[1]

    def _fold(self, rows: Array) -> dict[int, Array]:
        """Each decision's best option, for each row and all that comes before it."""
        values = rows.reshape(len(rows), *self.shape)
        chosen = {}
        for place, node in reversed(list(enumerate(self.axes))):
            if node not in self.problem.graph.turn:
                values = values.sum(axis=-1)
                continue
            options = np.where(self.problem.allowed(node, self.axes[:place]), values, -np.inf)
            values, chosen[node] = first_best(np.moveaxis(options, -1, 0), self.problem.residue)
        return chosen


class OneEach:
    """A column for each of some strategies."""

    def __init__(self, count: int) -> None:
        self.count = count

    def best_weights(self, rows: Array) -> Array:
        return np.eye(self.count)[first_best(rows.T, 0)[1]]


class Shortlist(OneEach):
    """A column for each of some policies, where the histories are too many."""

    def __init__(self, batches: Batches, policies: Sequence[Followable]) -> None:
        self.batches = batches
        self.policies = list({_key(rules): rules for rules in policies}.values())
        super().__init__(len(self.policies))

    def of(self, problem: Problem) -> Array:
        return np.stack([self.batches.earned(problem, rules) for rules in self.policies], axis=1)

    def weights(self, rules: Followable) -> Array:
        return np.array([_key(each) == _key(rules) for each in self.policies], dtype=float)

    def best_rules(self, row: Array) -> Followable:
        return self.policies[int(first_best(row, 0)[1])]


def _key(rules: Followable) -> tuple[object, ...]:
    if isinstance(rules, Paths):
        return tuple((*step[:-1], *step.then.items()) for step in rules.steps)
    return tuple(
        (d, rules[d].observed, rules[d].options.astype(int).tobytes()) for d in sorted(rules)
    )
