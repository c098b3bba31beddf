"""Try every policy (Zhang 1994, 3.4). Each decision's possible rules are one kept axis.

Once the other rules are fixed, a decision's best rule takes the best option in each of its rows.
So the decision with the most rules needs no axis for them. The arithmetic only adds and multiplies,
which makes it as accurate for a rare event as for a common one.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from decisionnet.graph import VALUE, Nodes, reachable
from decisionnet.limits import Budget
from decisionnet.model.attitude import Exponential
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.risk.exponential import certain_equivalents, equivalent_along
from decisionnet.solvers.ties import first_best
from decisionnet.tensor import Array, Factor, plan_contraction, size_of

_JOB = "Trying every policy"
# The memory to allow when enumeration is only a check on another method, or a way out for it.
_MEMORY_IN_RESERVE = 400_000_000
_TABLES_HELD = 4


def _log_rules(problem: Problem, decision: int) -> float:
    rows = size_of(problem.graph.parents[decision], problem.sizes)
    return min(rows, 10**100) * math.log(problem.sizes[decision])


def log_policies(problem: Problem) -> float:
    """The natural logarithm of the number of policies, at most. Arcs must be written out."""
    return sum(_log_rules(problem, decision) for decision in problem.graph.decisions)


def _replying(problem: Problem) -> int:
    """Return the decision that has the most rules, and of several the last."""
    return max(reversed(problem.graph.decisions), key=lambda d: _log_rules(problem, d))


def log_policies_tried(problem: Problem) -> float:
    """The same for all the decisions but the one that replies to the others."""
    return log_policies(problem) - _log_rules(problem, _replying(problem))


def in_reserve(budget: Budget) -> Budget:
    """Return the part of a budget that enumeration may use when it is not the chosen method."""
    return budget.within(max_memory=_MEMORY_IN_RESERVE)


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
        self._rules = {decision: _every_rule(problem, decision, budget) for decision in decisions}
        graph = problem.graph
        self._tables = {n: table for n, table in problem.tables.items() if n not in graph.turn}
        for decision, rules in self._rules.items():
            chosen = rules[..., None] == np.arange(self.sizes[decision])
            axes = (len(self.sizes), *graph.parents[decision], decision)
            self._tables[decision] = Factor(axes, chosen.astype(float))
            self.sizes.append(len(rules))
        self.axes = tuple(range(len(problem.sizes), len(self.sizes)))
        self.shape = self.sizes[len(problem.sizes) :]

    def chances(self, nodes: Nodes) -> list[Factor]:
        """Return the probability tables and rules that these nodes depend on, with their own."""
        above = self.problem.ancestors([node for node in nodes if node not in self.axes])
        kinds = self.problem.graph.kinds
        return [self._tables[n] for n in above if kinds[n] != VALUE and n in self._tables]

    def weighted(self, keep: Nodes, value: int | None = None) -> Array:
        """Return the probability of each row of ``keep``, times a value node's expected amount."""
        values = () if value is None else (value,)
        factors = [*[self._tables[v] for v in values], *self.chances((*keep, *values))]
        plan = plan_contraction([(), *[factor.axes for factor in factors]], keep, self.sizes)
        self.budget.require(plan.peak + _TABLES_HELD * size_of(keep, self.sizes), _JOB)
        return plan.run([np.ones(()), *[factor.array for factor in factors]])[0].aligned(keep)

    def rules_at(self, place: int) -> dict[int, Choices]:
        """Return the rules at this place among all the combinations of them."""
        numbers = np.unravel_index(place, self.shape)
        return {
            decision: Choices(self.problem.graph.parents[decision], rules[number])
            for (decision, rules), number in zip(self._rules.items(), numbers, strict=True)
        }


def enumerate_policies(problem: Problem, budget: Budget) -> tuple[float, dict[int, Choices]]:
    """Return the best value and rules of a problem that has a decision.

    Under a risk tolerance the value is a certain equivalent.
    """
    problem = replace(problem, graph=problem.graph.written_out())
    graph = problem.graph
    last = _replying(problem)
    others = EveryRule(problem, [d for d in graph.decisions if d != last], budget)
    observed = graph.parents[last]
    keep = (last, *observed, *others.axes)
    budget.require(_TABLES_HELD * size_of(keep, others.sizes), _JOB)
    shape = [others.sizes[axis] for axis in keep]
    allowed = Factor((*observed, last), problem.allowed(last, observed)).aligned(keep)

    def reply(options: Array) -> tuple[Array, Array]:
        """Return each row's best value, with a column for each combination of the other rules."""
        best, chosen = first_best(np.where(allowed, options, -np.inf), problem.dust)
        return best.reshape(-1, math.prod(others.shape)), chosen

    if isinstance(problem.attitude, Exponential):
        tolerance = problem.attitude.tolerance
        chances = others.chances((*keep, *graph.values))
        values = [problem.tables[value] for value in graph.values]
        worth = certain_equivalents(chances, values, keep, others.sizes, tolerance, budget)
        by_row, chosen = reply(worth)
        shares = np.broadcast_to(others.weighted(keep[1:]), shape[1:]).reshape(by_row.shape)
        totals = equivalent_along(shares, by_row, tolerance)
    else:
        below = reachable(graph.children, [last])
        weighted = np.zeros(shape)
        elsewhere = np.zeros(others.shape)
        for value in graph.values:
            if value in below:
                weighted += others.weighted(keep, value)
            else:
                elsewhere += others.weighted(others.axes, value)
        by_row, chosen = reply(weighted)
        totals = by_row.sum(axis=0) + elsewhere.ravel()
    best, place = first_best(totals, problem.dust)
    replies = chosen.reshape(*shape[1 : 1 + len(observed)], -1)[..., int(place)]
    return float(best), others.rules_at(int(place)) | {last: Choices(observed, replies)}


def _every_rule(problem: Problem, decision: int, budget: Budget) -> Array:
    allowed = problem.allowed(decision, problem.graph.parents[decision])
    rows = [np.flatnonzero(row).tolist() for row in allowed.reshape(-1, allowed.shape[-1])]
    budget.require(2 * math.prod(map(len, rows)) * allowed.size, _JOB)
    return np.array(list(itertools.product(*rows))).reshape(-1, *allowed.shape[:-1])
