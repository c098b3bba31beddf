"""Try every policy (Zhang 1994, 3.4). Each decision's possible rules are one kept axis.

Once the other rules are fixed, a decision's best rule takes the best option in each of its rows.
So the decision with the most rules needs no axis for them. The arithmetic only adds and multiplies,
which makes it as accurate for a rare event as for a common one.

It is exact, and its cost is the number of the other decisions' policies times one contraction.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.core.certain_equivalent import EquivalentPlan, equivalent_along, plan_equivalents
from decisionnet.core.optimum import Method, Optimum
from decisionnet.core.policies import NumberedRule, Rules
from decisionnet.core.problem import Problem
from decisionnet.core.ties import first_best
from decisionnet.core.utility import Exponential
from decisionnet.graph import VALUE, Nodes, reachable
from decisionnet.tensor import Array, Factor, Plan, size_of
from decisionnet.tensor.plan import cached_contraction

_JOB = "Trying every policy"
# The memory to allow when enumeration is only a check on another method, or a way out for it.
_MEMORY_IN_RESERVE = 400_000_000
_TABLES_HELD = 4


def _log_rules(problem: Problem, decision: int) -> float:
    rows = size_of(problem.graph.parents[decision], problem.sizes)
    return min(rows, 10**100) * math.log(problem.sizes[decision])


def log_policies(problem: Problem) -> float:
    """Return the natural logarithm of the number of policies, at most. Arcs must be written out."""
    return sum(_log_rules(problem, decision) for decision in problem.graph.decisions)


def _replying(problem: Problem) -> int:
    """Return the decision that has the most rules, and of several the last."""
    return max(reversed(problem.graph.decisions), key=lambda d: _log_rules(problem, d))


def log_policies_tried(problem: Problem) -> float:
    """Return the same for all the decisions but the one that replies to the others."""
    return log_policies(problem) - _log_rules(problem, _replying(problem))


def in_reserve(budget: Budget) -> Budget:
    """Return the part of a budget that enumeration may use when it is not the chosen method."""
    return budget.share(max_memory=_MEMORY_IN_RESERVE)


class EveryRule:
    """A problem's tables, in which some decisions have an axis that runs through all their rules.

    Attributes
    ----------
    axes, shape
        Those axes, in the order of the decisions, and their lengths.
    """

    def __init__(self, problem: Problem, decisions: Collection[int], budget: Budget) -> None:
        logs = sum(_log_rules(problem, decision) for decision in decisions)
        budget.require(_TABLES_HELD * math.ceil(math.exp(min(logs, 700))), _JOB)
        self.problem = problem
        self.budget = budget
        self.sizes = list(problem.sizes)
        graph = problem.graph
        self._allowed = {d: problem.allowed(d, graph.parents[d]) for d in decisions}
        self._scopes = {n: table.axes for n, table in problem.tables.items() if n not in graph.turn}
        for decision, allowed in self._allowed.items():
            count = math.prod(allowed.sum(axis=-1).ravel().tolist())
            budget.require(2 * count * allowed.size, _JOB)
            self._scopes[decision] = (len(self.sizes), *graph.parents[decision], decision)
            self.sizes.append(count)
        self.axes = tuple(range(len(problem.sizes), len(self.sizes)))
        self.shape = self.sizes[len(problem.sizes) :]

    @cached_property
    def _rules(self) -> dict[int, Array]:
        return {decision: _every_rule(allowed) for decision, allowed in self._allowed.items()}

    @cached_property
    def _tables(self) -> dict[int, Array]:
        tables = {node: table.array for node, table in self.problem.tables.items()}
        for decision, rules in self._rules.items():
            tables[decision] = (rules[..., None] == np.arange(self.sizes[decision])).astype(float)
        return tables

    def _chances(self, nodes: Nodes) -> list[int]:
        """Return those of these nodes and their ancestors that have a table or a rule."""
        above = self.problem.ancestors([node for node in nodes if node not in self.axes])
        kinds = self.problem.graph.kinds
        return [node for node in above if kinds[node] != VALUE and node in self._scopes]

    def plan_weighted(self, keep: Nodes, value: int | None = None) -> tuple[Plan, list[int]]:
        """Return the plan for ``weighted`` and the nodes whose tables it takes, if it fits."""
        values = () if value is None else (value,)
        nodes = [*values, *self._chances((*keep, *values))]
        plan = cached_contraction([(), *[self._scopes[node] for node in nodes]], keep, self.sizes)
        self.budget.require(plan.peak + _TABLES_HELD * size_of(keep, self.sizes), _JOB)
        return plan, nodes

    def weighted(self, keep: Nodes, value: int | None = None) -> Array:
        """Return the probability of each row of ``keep``, times a value node's expected amount."""
        plan, nodes = self.plan_weighted(keep, value)
        return plan.run([np.ones(()), *[self._tables[node] for node in nodes]])[0].aligned(keep)

    def plan_equivalents(self, keep: Nodes) -> tuple[EquivalentPlan, list[int]]:
        """Return the same for ``equivalents``."""
        values = self.problem.graph.values
        nodes = [*values, *self._chances((*keep, *values))]
        scopes = [self._scopes[node] for node in nodes]
        return plan_equivalents(scopes, len(values), keep, self.sizes, self.budget), nodes

    def equivalents(self, keep: Nodes, tolerance: float) -> Array:
        """Return the certain equivalent of the total, given each row of ``keep``."""
        plan, nodes = self.plan_equivalents(keep)
        return plan.run([self._tables[node] for node in nodes], tolerance)

    def rules_at(self, place: int) -> Rules:
        """Return the rules at this place among all the combinations of them."""
        numbers = np.unravel_index(place, self.shape)
        return {
            decision: NumberedRule(self.problem.graph.parents[decision], rules[number])
            for (decision, rules), number in zip(self._rules.items(), numbers, strict=True)
        }


class Enumeration:
    """The plan for trying every policy of a problem that has a decision.

    Making it raises ``LimitError`` if it would not fit the memory.
    """

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.problem = problem = replace(problem, graph=problem.graph.written_out())
        graph = problem.graph
        self.last = _replying(problem)
        self.others = EveryRule(problem, [d for d in graph.decisions if d != self.last], budget)
        self.observed = graph.parents[self.last]
        self.keep = (self.last, *self.observed, *self.others.axes)
        held = _TABLES_HELD * size_of(self.keep, self.others.sizes)
        budget.require(held, _JOB)

        below = reachable(graph.children, [self.last])
        self._kept = {v: self.keep if v in below else self.others.axes for v in graph.values}
        plans: list[Plan | EquivalentPlan]
        if problem.utility.is_neutral:
            plans = [self.others.plan_weighted(keep, v)[0] for v, keep in self._kept.items()]
        else:
            plans = [self.others.plan_weighted(self.keep[1:])[0]]
            plans.append(self.others.plan_equivalents(self.keep)[0])
        self.operations = held + sum(plan.operations for plan in plans)
        self.peak = held + max([plan.peak for plan in plans], default=0)

    def run(self) -> Optimum[Rules]:
        """Return the optimum, which under a risk tolerance is a certain equivalent."""
        problem = self.problem
        others = self.others
        shape = [others.sizes[axis] for axis in self.keep]
        if isinstance(problem.utility, Exponential):
            tolerance = problem.utility.tolerance
            by_row, chosen = self._reply(others.equivalents(self.keep, tolerance))
            shares = np.broadcast_to(others.weighted(self.keep[1:]), shape[1:])
            totals = equivalent_along(shares.reshape(by_row.shape), by_row, tolerance)
        else:
            weighted = np.zeros(shape)
            elsewhere = np.zeros(others.shape)
            for value, keep in self._kept.items():
                total = weighted if keep == self.keep else elsewhere
                total += others.weighted(keep, value)
            by_row, chosen = self._reply(weighted)
            totals = by_row.sum(axis=0) + elsewhere.ravel()

        best, place = first_best(totals, problem.residue)
        replies = chosen.reshape(*shape[1 : 1 + len(self.observed)], -1)[..., int(place)]
        rules = others.rules_at(int(place)) | {self.last: NumberedRule(self.observed, replies)}
        return Optimum(float(best), float(best), Method.ENUMERATION, rules)

    def _reply(self, options: Array) -> tuple[Array, Array]:
        """Return each row's best value, with a column for each combination of the other rules."""
        allowed = self.problem.allowed(self.last, self.observed)
        aligned = Factor((*self.observed, self.last), allowed).aligned(self.keep)
        best, chosen = first_best(np.where(aligned, options, -np.inf), self.problem.residue)
        return best.reshape(-1, math.prod(self.others.shape)), chosen


def _every_rule(allowed: Array) -> Array:
    rows = [np.flatnonzero(row).tolist() for row in allowed.reshape(-1, allowed.shape[-1])]
    return np.array(list(checked(itertools.product(*rows)))).reshape(-1, *allowed.shape[:-1])
