"""A risk tolerance for the methods that need a sum of value nodes.

Exponential utilities multiply. So a chain of added nodes survives each value node with a chance
that is proportional to its utility, and only the last of them has a value. That can lose digits, or
underflow beside a ruinous amount. The rules that are found are therefore valued afresh as a certain
equivalent, and are proven only if the bound comes close enough to that.

The chain adds one binary node for each value node, in the manner of Cooper's transformation (1988).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.constants import nearest_zero, size_beyond
from decisionnet.core.inference import equivalent_of_values, parent_probabilities
from decisionnet.core.optimum import Method, Optimum
from decisionnet.core.policies import NumberedRule, Rules
from decisionnet.core.problem import Problem
from decisionnet.core.ties import TIE
from decisionnet.errors import LimitError
from decisionnet.solvers.bounded.search import bound
from decisionnet.solvers.coupled.enumeration import Enumeration, in_reserve
from decisionnet.solvers.stakes import PROVEN, amounts_met
from decisionnet.tensor import Factor

Optimiser = Callable[[Problem], Optimum[Rules]]
_UNDERFLOW = 1e-280
# A softened penalty lies this far below all that a good policy meets: so many times those
# amounts, or so many risk tolerances if that is less.
_DEPTH = 20


def optimise_product(
    problem: Problem, tolerance: float, budget: Budget, neutral: Optimiser
) -> Optimum[Rules]:
    """Return the optimum as a certain equivalent. ``neutral`` maximises an expected total."""
    if not problem.graph.values:
        return neutral(problem.neutral)
    search = _ProductSearch(problem, tolerance, budget)
    best = search.by_survival(problem, neutral)
    if best.lower == best.upper or budget.should_stop():
        return best
    if problem.graph.decisions:
        with suppress(LimitError):
            return budget.attempt(Enumeration(problem, in_reserve(budget)).run) or best

    def with_milder_penalties() -> Optimum[Rules]:
        # A policy that is best on average shows which of the penalties good policies avoid.
        better = search.better(best, neutral(problem.neutral).rules, best.upper)
        softened = search.by_survival(search.softened(better.rules), neutral)
        return search.better(better, softened.rules, softened.upper)

    with suppress(LimitError):
        return budget.attempt(with_milder_penalties, overtime=True) or best
    return best


def bound_product(problem: Problem, tolerance: float, budget: Budget) -> Optimum[Rules]:
    """Return good rules and bounds on the certain equivalent, for a problem that is too large.

    The chain's own bounds are loose where its utilities are tiny. But no certain equivalent lies
    outside the totals, and by Jensen's inequality it lies on one side of the expected total.
    """
    if not problem.graph.values:
        return bound(problem.neutral, budget)
    on_average = bound(problem.neutral, budget.share(1 / 3))
    chain = SurvivalChain(problem, tolerance)
    surviving = bound(chain.problem, budget.share(2 / 3))
    upper = min(chain.upper_bound(surviving), problem.ceiling())
    candidates = [(max(chain.lower_bound(surviving), problem.floor()), surviving.rules)]
    if tolerance > 0:
        upper = min(upper, on_average.upper)
    else:
        candidates.append((on_average.lower, on_average.rules))
    search = _ProductSearch(problem, tolerance, budget)
    for rules in (surviving.rules, on_average.rules):
        with suppress(LimitError):
            worth = budget.share(1 / 2).attempt(partial(search.worth, rules), overtime=True)
            if worth is not None:
                candidates.append((worth, rules))
    lower, rules = max(candidates, key=lambda candidate: candidate[0])
    return Optimum(lower, max(lower, upper), Method.LIMITED_MEMORY, rules)


class _ProductSearch:
    def __init__(self, problem: Problem, tolerance: float, budget: Budget) -> None:
        self.problem = problem
        self.tolerance = tolerance
        self.budget = budget

    def worth(self, rules: Mapping[int, NumberedRule]) -> float:
        followed = self.problem.following(rules)
        return float(equivalent_of_values(followed, self.tolerance, self.budget))

    def _judged(self, best: Optimum[Rules]) -> Optimum[Rules]:
        problem = self.problem
        shared = sum(nearest_zero(problem.tables[value].array) for value in problem.graph.values)
        worth = float(size_beyond(best.lower, shared))
        amounts = max(amounts_met(problem, best.rules, self.budget), worth)
        return best.proven_within(PROVEN / 2 * amounts)

    def better(self, best: Optimum[Rules], rules: Rules, upper: float) -> Optimum[Rules]:
        """Return the better of two policies, with the tighter of two bounds."""
        worth = self.worth(rules)
        if worth > best.lower:
            best = best._replace(lower=worth, rules=rules)
        return self._judged(best._replace(upper=min(best.upper, upper)))

    def softened(self, rules: Mapping[int, NumberedRule]) -> Problem:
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

    def by_survival(self, variant: Problem, neutral: Optimiser) -> Optimum[Rules]:
        """Solve a variant that is no worse for any policy, and value its rules in the problem."""
        chain = SurvivalChain(variant, self.tolerance)
        best = neutral(chain.problem)
        upper = min(chain.upper_bound(best), self.problem.ceiling())
        lower = self.worth(best.rules)
        return self._judged(Optimum(lower, upper, best.method, best.rules))


class SurvivalChain:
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

    def upper_bound(self, best: Optimum[Rules]) -> float:
        """Return a certain equivalent that no policy passes, from the optimum of ``problem``."""
        utility = best.upper + best.slack + TIE * abs(best.upper) + _UNDERFLOW
        return self._equivalent(utility) + TIE * abs(self.origin)

    def lower_bound(self, best: Optimum[Rules]) -> float:
        """Return a certain equivalent that the rules are sure to reach."""
        utility = best.lower - PROVEN * abs(best.lower) - _UNDERFLOW
        return self._equivalent(utility) - TIE * abs(self.origin)

    def _equivalent(self, utility: float) -> float:
        with np.errstate(divide="ignore"):
            if self.by_failure:
                logs = np.log1p(-min(self.side * utility, 1))
            else:
                logs = np.log(max(-self.side * utility, 0))
        return self.origin - self.tolerance * float(logs)
