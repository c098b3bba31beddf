"""The optimum under an attitude to risk, and what any rules are worth under it."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from decisionnet.graph import Nodes
from decisionnet.limits import Budget
from decisionnet.model.attitude import Exponential
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.evaluation.dense import split
from decisionnet.solvers.optimum import Optimum
from decisionnet.solvers.risk.exponential import RiskStepwise, equivalent_of_values
from decisionnet.solvers.risk.over_totals import OverTotals
from decisionnet.solvers.risk.product import Optimiser, optimise_product
from decisionnet.solvers.risk.totals import Totalled
from decisionnet.solvers.risk.utilities import require_finite, utilities_for
from decisionnet.solvers.stakes import at_stake_and_common
from decisionnet.tensor import Array, Factor


def optimise_with_attitude(
    problem: Problem, budget: Budget, method: str | None, neutral: Optimiser
) -> Optimum:
    """Return the best rules and bounds on their certain equivalent.

    ``neutral`` maximises an expected total.
    """
    if not isinstance(problem.attitude, Exponential):
        totalled = Totalled(problem, budget)
        search = OverTotals(totalled, budget, neutral)
        utilities = utilities_for(totalled, problem.attitude)
        best = search.best(utilities)
        require_finite(best.lower, problem.attitude)
        return search.blurred(best, utilities).plus(totalled.constant)
    tolerance = problem.attitude.tolerance
    solved: dict[int, Choices] = {}
    if method not in ("enumeration", "condensation"):
        stepwise = RiskStepwise(problem, tolerance, budget)
        if stepwise.value is not None:
            return Optimum(float(stepwise.value), float(stepwise.value), "stepwise", stepwise.rules)
        solved = stepwise.rules
        problem = stepwise.remainder()
    at_stake, common = at_stake_and_common(problem, budget)
    rest = optimise_product(at_stake, tolerance, budget, method, neutral).plus(common)
    return rest._replace(rules=solved | rest.rules)


def worth_of_rules(
    problem: Problem,
    rules: Mapping[int, Factor],
    budget: Budget,
    keep: Nodes = (),
    untabled: Collection[int] = (),
) -> Array:
    """Return the certain equivalent of the total, given each row of ``keep``.

    Each rule is a table of probabilities. The kept nodes in ``untabled`` are set, and not seen.
    """
    if isinstance(problem.attitude, Exponential):
        followed = problem.with_chances(rules)
        return equivalent_of_values(followed, problem.attitude.tolerance, budget, keep, untabled)
    totalled = Totalled(problem, budget)
    utilities = utilities_for(totalled, problem.attitude)
    followed = totalled.valuing(utilities.table()).with_chances(rules)
    chances, weighted = split(followed, keep, untabled, budget)
    return totalled.constant + utilities.equivalent(weighted / np.where(chances > 0, chances, 1))
