"""Evaluation by contraction, with each rule as a table of probabilities.

With its rules as tables, a network is a Bayesian network (Zhang 1994, chapter 3). Its total is one
contraction, and the figures of every row are one reverse pass. Both are exact.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from decisionnet.budget import GRACE, OPERATIONS_PER_SECOND, Budget, checked
from decisionnet.core.expectation import tagged
from decisionnet.core.inference import margins_of, parent_probabilities
from decisionnet.core.policies import NO_CHOICE, NumberedRule
from decisionnet.core.problem import Problem, smallest_size
from decisionnet.graph import CHANCE, VALUE, Nodes
from decisionnet.solvers.stepwise import expected_total
from decisionnet.tensor import (
    SCENARIO,
    Array,
    Factor,
    Plan,
    size_of,
)
from decisionnet.tensor.groups import plan_in_groups
from decisionnet.tensor.plan import cached_contraction, cached_reverse

_SLIP = 1e-20
_UNNOTICED = 1e-14


def slip(problem: Problem) -> float:
    """Return how rarely each decision is taken to slip, to value a row that is never met.

    Slipping into a ruinous option must not show beside the smallest amount in the model.
    """
    tables = [problem.tables[value].array for value in problem.graph.values]
    smallest = min(map(smallest_size, tables), default=math.inf)
    return max(min(_SLIP, _UNNOTICED * smallest / (problem.scale or 1.0)), 1e-200)


class RowWeights(NamedTuple):
    """A rule's rows, as ``Rule`` lists them, when the policy is followed or slips."""

    probability: Array
    weighted: Array
    """The probability times each option's expected total."""


class RowSums(NamedTuple):
    followed: RowWeights
    slipping: RowWeights
    possible: Array
    allowed: Array


class BadRow(NamedTuple):
    """A row that is met, and has no choice or a forbidden one."""

    decision: int
    observed: dict[int, int]
    option: int


class DenseEvaluator:
    def __init__(self, problem: Problem, rules: Mapping[int, NumberedRule], budget: Budget) -> None:
        entries = sum(size_of((*rule.observed, d), problem.sizes) for d, rule in rules.items())
        budget.require(entries, "Evaluating the policy")
        rules = {decision: rule.tabulated(problem.sizes) for decision, rule in rules.items()}
        self.problem = problem
        self.rules = rules
        self.budget = budget
        self.followed = problem.following(rules)

    def total(self) -> float:
        return float(expected_total(self.followed, self.budget))

    def bad_row(self) -> BadRow | None:
        faulty = {}
        for decision, rule in checked(self.rules.items()):
            allowed = self.problem.allowed(decision, rule.observed)
            permitted = np.take_along_axis(allowed, rule.options[..., None], axis=-1)[..., 0]
            if (bad := (rule.options == NO_CHOICE) | ~permitted).any():
                faulty[decision] = bad
        joints = parent_probabilities(self.followed, sorted(faulty), self.budget)
        for decision, joint in joints.items():
            for row in np.argwhere(faulty[decision] & (joint.array > 0))[:1].tolist():
                observed, options, _ = self.rules[decision]
                return BadRow(decision, dict(zip(observed, row, strict=True)), options[tuple(row)])
        return None

    def shares(self) -> dict[int, float]:
        joints = parent_probabilities(self.followed, self.problem.graph.values, self.budget)
        tables = self.problem.tables
        return {v: float((joint.array * tables[v].array).sum()) for v, joint in joints.items()}

    def margins(self) -> dict[int, Array]:
        nodes = [node for node, kind in enumerate(self.followed.graph.kinds) if kind != VALUE]
        return margins_of(self.followed, nodes, self.budget)

    def split(self, keep: Nodes, untabled: Collection[int] = ()) -> tuple[Array, Array]:
        return split(self.followed, keep, untabled, self.budget)

    def rows(self) -> dict[int, RowSums]:
        allowed = {d: self.problem.allowed(d, rule.observed) for d, rule in self.rules.items()}
        gradients = RuleGradients(self.followed, list(self.rules), self.budget)
        if gradients.effort > OPERATIONS_PER_SECOND * GRACE:
            self.budget.require_time(gradients.effort, "Valuing each row")
        met = anyhow = slipping = gradients.run({})
        if not all(rows.probability.all() for rows in met.values()):
            even = {d: each / each.sum(axis=-1, keepdims=True) for d, each in allowed.items()}
            anyhow = gradients.run(even)
            if any(((met[d].probability == 0) & (anyhow[d].probability > 0)).any() for d in met):
                tables = self.followed.tables
                rarely = slip(self.problem)
                slipping = gradients.run({d: tables[d].array + rarely * even[d] for d in met})
        return {
            d: RowSums(met[d], slipping[d], anyhow[d].probability > 0, by_row(allowed[d]))
            for d in met
        }


def split(
    problem: Problem, keep: Nodes, untabled: Collection[int], budget: Budget
) -> tuple[Array, Array]:
    """Return the probability of each row of ``keep``, and that times the expected total.

    The tables of the kept nodes in ``untabled`` are left out of the product.
    """
    tag = problem.tag
    above = problem.ancestors([*[node for node in keep if node != SCENARIO], *problem.graph.values])
    factors = [Factor((node,), np.ones(problem.sizes[node])) for node in untabled]
    for node in checked(above):
        axes, table = problem.tables[node]
        if problem.graph.kinds[node] == VALUE:
            factors.append(Factor(axes, tagged(table, tag)))
        elif node not in untabled:
            factors.append(Factor(axes, table))
    plan = cached_contraction([(), *[factor.axes for factor in factors]], keep, problem.sizes)
    budget.require(2 * plan.peak, "Evaluating the policy")
    result = plan.run([np.ones(()), *[factor.array for factor in factors]])[0].aligned(keep)
    return result.real, result.imag / tag


def by_row(table: Array) -> Array:
    """From axes for the observations and the options, to the rows that a ``Rule`` lists."""
    return np.moveaxis(table.T, 0, -1).reshape(-1, table.shape[-1])


class RuleGradients:
    """Every row's probability and weighted totals, as derivatives by the rules' own tables."""

    def __init__(self, followed: Problem, decisions: list[int], budget: Budget) -> None:
        self.problem = followed
        self.decisions = decisions
        job = "Working out the probability and value of each row"
        groups = plan_in_groups(followed.graph.values, self._plan, budget, 2, job)
        self.effort = sum(4 * plan.effort for _, plan in groups)
        self.groups = [(self._nodes(values), values, plan) for values, plan in groups]

    def _nodes(self, values: Sequence[int]) -> list[int]:
        graph = self.problem.graph
        rules = set(self.decisions)
        above = self.problem.ancestors([*self.decisions, *values])
        chances = [node for node in above if graph.kinds[node] == CHANCE and node not in rules]
        return [*self.decisions, *chances]

    def _plan(self, values: Sequence[int]) -> Plan:
        scopes = [self.problem.tables[node].axes for node in (*self._nodes(values), *values)]
        return cached_reverse(scopes, self.problem.sizes, (), range(len(self.decisions)))

    def run(self, rules: Mapping[int, Array]) -> dict[int, RowWeights]:
        """With ``rules`` in place of those decisions' tables."""
        tables = self.problem.tables
        tag = self.problem.tag
        found: dict[int, RowWeights] = {}
        for nodes, values, plan in self.groups:
            inputs = [rules.get(node, tables[node].array) for node in nodes]
            inputs.extend(tagged(tables[value].array, tag) for value in values)
            gradients = plan.run([*inputs, np.ones(())])[1:]
            for decision, gradient in zip(checked(self.decisions), gradients, strict=True):
                axes, table = tables[decision]
                rows = by_row(np.broadcast_to(gradient.aligned(axes), table.shape))
                earlier = found[decision].weighted if decision in found else 0
                found[decision] = RowWeights(rows[:, 0].real.copy(), earlier + rows.imag / tag)
        return found
