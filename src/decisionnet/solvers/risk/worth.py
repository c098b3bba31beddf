"""The optimum under an attitude to risk, and what any rules are worth under it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

import numpy as np

from decisionnet.graph import VALUE, Nodes
from decisionnet.limits import Budget
from decisionnet.model.attitude import Exponential
from decisionnet.model.problem import Problem
from decisionnet.solvers.evaluation.dense import split
from decisionnet.solvers.optimum import Optimum
from decisionnet.solvers.risk.exponential import RiskStepwise, certain_equivalents, optimise_product
from decisionnet.solvers.risk.totals import Totalled
from decisionnet.tensor import Array, Factor


def optimise_with_attitude(
    problem: Problem, budget: Budget, method: str | None, neutral: Callable[[Problem], Optimum]
) -> Optimum:
    """In certain equivalents. ``neutral`` maximises an expected total."""
    if not isinstance(problem.attitude, Exponential):
        totalled = Totalled(problem, budget)
        best = neutral(totalled.problem)
        lower, upper = totalled.equivalent(np.array([best.lower, best.upper])).tolist()
        return best._replace(lower=lower, upper=upper)
    tolerance = problem.attitude.tolerance
    if method in ("enumeration", "condensation"):
        return optimise_product(problem, tolerance, neutral)
    stepwise = RiskStepwise(problem, tolerance, budget)
    if stepwise.value is not None:
        return Optimum(float(stepwise.value), float(stepwise.value), "stepwise", stepwise.rules)
    rest = optimise_product(stepwise.remainder(), tolerance, neutral)
    return rest._replace(rules=stepwise.rules | rest.rules)


def worth_of_rules(
    problem: Problem,
    rules: Mapping[int, Factor],
    budget: Budget,
    keep: Nodes = (),
    untabled: Collection[int] = (),
) -> Array:
    """The certain equivalent of the total given each row of ``keep``, with each rule as a table of
    probabilities. The kept nodes in ``untabled`` are set, and not seen."""
    if not isinstance(problem.attitude, Exponential):
        totalled = Totalled(problem, budget)
        chances, weighted = split(totalled.problem.with_chances(rules), keep, untabled, budget)
        return totalled.equivalent(weighted / np.where(chances > 0, chances, 1))
    followed = problem.with_chances(rules)
    graph, tables = followed.graph, followed.tables
    above = followed.ancestors([*[node for node in keep if node >= 0], *graph.values])
    return certain_equivalents(
        [tables[node] for node in above if graph.kinds[node] != VALUE and node not in untabled],
        [tables[value] for value in graph.values],
        *(keep, problem.sizes, problem.attitude.tolerance, budget),
    )
