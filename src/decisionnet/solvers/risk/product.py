"""A risk tolerance for the methods that need a sum of value nodes.

Exponential utilities multiply. So a chain of added nodes survives each value node with a chance
that is proportional to its utility, and only the last of them has a value. That can lose digits, or
underflow beside a ruinous amount. The rules that are found are therefore valued afresh as a certain
equivalent, and are proven only if the bound comes close enough to that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.limits import Budget
from decisionnet.model.constants import nearest_zero, size_beyond
from decisionnet.model.inference import parent_probabilities
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.coupled.enumeration import enumerate_policies, in_reserve
from decisionnet.solvers.coupled.search import method_for
from decisionnet.solvers.optimum import Optimum
from decisionnet.solvers.risk.exponential import equivalent_of_values
from decisionnet.solvers.stakes import PROVEN, amounts_met
from decisionnet.solvers.ties import TIE
from decisionnet.tensor import Factor

Optimiser = Callable[[Problem], Optimum]
_UNDERFLOW = 1e-280
# A softened penalty lies this far below all that a good policy meets: so many times those
# amounts, or so many risk tolerances if that is less.
_DEPTH = 20


def optimise_product(
    problem: Problem, tolerance: float, budget: Budget, method: str | None, neutral: Optimiser
) -> Optimum:
    """Return the optimum as a certain equivalent. ``neutral`` maximises an expected total."""
    if not problem.graph.values:
        return neutral(problem.neutral)
    search = _Search(problem, tolerance, budget)
    if problem.graph.decisions and (method or method_for(problem)) == "enumeration":
        try:
            return search.enumerated(budget)
        except LimitError:
            if method:
                raise
    best = search.by_survival(problem, neutral)
    if best.lower == best.upper:
        return best
    if problem.graph.decisions and budget.seconds_left:
        with suppress(LimitError):
            return search.enumerated(in_reserve(budget))
    if not budget.seconds_left:
        return best
    # A policy that is best on average shows which of the penalties good policies avoid.
    best = search.better(best, neutral(problem.neutral).rules, best.upper)
    softened = search.by_survival(search.softened(best.rules), neutral)
    return search.better(best, softened.rules, softened.upper)


class _Search:
    def __init__(self, problem: Problem, tolerance: float, budget: Budget) -> None:
        self.problem = problem
        self.tolerance = tolerance
        self.budget = budget

    def enumerated(self, budget: Budget) -> Optimum:
        value, rules = enumerate_policies(self.problem, budget)
        return Optimum(value, value, "enumeration", rules)

    def _worth(self, rules: Mapping[int, Choices]) -> float:
        followed = self.problem.following(rules)
        return float(equivalent_of_values(followed, self.tolerance, self.budget))

    def _judged(self, best: Optimum) -> Optimum:
        problem = self.problem
        shared = sum(nearest_zero(problem.tables[value].array) for value in problem.graph.values)
        worth = float(size_beyond(best.lower, shared))
        amounts = max(amounts_met(problem, best.rules, self.budget), worth)
        return best.proven_within(PROVEN / 2 * amounts)

    def better(self, best: Optimum, rules: dict[int, Choices], upper: float) -> Optimum:
        """Return the better of two policies, with the tighter of two bounds."""
        worth = self._worth(rules)
        if worth > best.lower:
            best = best._replace(lower=worth, rules=rules)
        return self._judged(best._replace(upper=min(best.upper, upper)))

    def softened(self, rules: Mapping[int, Choices]) -> Problem:
        """Return the problem with the penalties that these rules avoid made milder.

        No policy is worse off in it, so its optimum is a bound.
        """
        problem = self.problem
        amounts = amounts_met(problem, rules, self.budget)
        depth = _DEPTH * min(amounts or math.inf, abs(self.tolerance))
        met = parent_probabilities(problem.following(rules), problem.graph.values, self.budget)
        tables = dict(problem.tables)
        for value, chances in met.items():
            axes, table = tables[value]
            lowest = table.min(where=chances.array > 0, initial=math.inf)
            tables[value] = Factor(axes, np.asarray(np.maximum(table, lowest - depth)))
        return replace(problem, tables=tables)

    def by_survival(self, variant: Problem, neutral: Optimiser) -> Optimum:
        """Solve a variant that is no worse for any policy, and value its rules in the problem."""
        chain = _Chain(variant, self.tolerance)
        best = neutral(chain.problem)
        utility = best.upper + best.slack + TIE * abs(best.upper) + _UNDERFLOW
        upper = min(chain.equivalent(utility), self.problem.ceiling())
        lower = self._worth(best.rules)
        return self._judged(Optimum(lower, upper, best.method, best.rules))


class _Chain:
    """``problem`` has the same best rules under a neutral attitude."""

    def __init__(self, problem: Problem, tolerance: float) -> None:
        graph = problem.graph
        self.tolerance = tolerance
        self.side = math.copysign(1, tolerance)
        self.origin = 0.0
        spread = 0.0
        chain: list[Factor] = []
        for value in sorted(graph.values, key=lambda v: max(graph.parents[v], default=-1)):
            axes, amounts = problem.tables[value]
            extreme = self.side * float((self.side * amounts).min())
            exponents = (extreme - amounts) / tolerance
            self.origin += extreme
            spread -= float(exponents.min())
            table = np.stack([np.exp(exponents), -np.expm1(exponents)], axis=-1)
            own = len(graph.kinds) + len(chain)
            if chain:
                axes = (own - 1, *axes)
                table = np.stack([table, np.broadcast_to([0.0, 1.0], table.shape)])
            chain.append(Factor((*axes, own), table))
        # Whichever of the two chances is the smaller keeps its digits.
        self.by_failure = spread < 0.5
        prizes = [0.0, self.side] if self.by_failure else [-self.side, 0.0]
        prize = Factor((chain[-1].axes[-1],), np.array(prizes))
        longer = problem.neutral.with_hidden(chain, [2] * len(chain))
        self.problem = replace(longer.with_values([prize], graph.values), scale=1.0)

    def equivalent(self, utility: float) -> float:
        with np.errstate(divide="ignore"):
            if self.by_failure:
                logs = np.log1p(-min(self.side * utility, 1))
            else:
                logs = np.log(max(-self.side * utility, 0))
        return self.origin - self.tolerance * float(logs) + TIE * abs(self.origin)
