"""Try every policy (Zhang 1994, 3.4). Each decision's possible rules are one kept axis."""

from __future__ import annotations

import itertools
import math

import numpy as np

from decisionnet.graph import VALUE
from decisionnet.limits import Budget
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.ties import first_best
from decisionnet.tensor import Array, Factor, plan_contraction, size_of


def log_policies(problem: Problem) -> float:
    """The natural logarithm of the number of policies, at most. Arcs must be written out."""
    graph, sizes = problem.graph, problem.sizes
    return sum(
        min(size_of(graph.parents[decision], sizes), 10**100) * math.log(sizes[decision])
        for decision in graph.decisions
    )


def enumerate_policies(problem: Problem, budget: Budget) -> tuple[float, dict[int, Choices]]:
    """The best value and rules of a problem whose arcs are written out."""
    graph, job = problem.graph, "Trying every policy"
    budget.require(3 * math.ceil(math.exp(min(log_policies(problem), 700))), job)
    sizes, tables = list(problem.sizes), dict(problem.tables)
    candidates: dict[int, Array] = {}
    keep = []
    for decision in graph.decisions:
        candidates[decision] = _every_rule(problem, decision, budget)
        keep.append(len(sizes))
        sizes.append(len(candidates[decision]))
        chosen = candidates[decision][..., None] == np.arange(sizes[decision])
        axes = (keep[-1], *graph.parents[decision], decision)
        tables[decision] = Factor(axes, chosen.astype(float))

    totals = np.zeros([sizes[axis] for axis in keep])
    for value in graph.values:
        above = [node for node in problem.ancestors([value]) if graph.kinds[node] != VALUE]
        factors = [tables[node] for node in (value, *above)]
        plan = plan_contraction([factor.axes for factor in factors], tuple(keep), sizes)
        budget.require(plan.peak + totals.size, job)
        totals += plan.run([factor.array for factor in factors])[0].aligned(tuple(keep))
    best, place = first_best(totals.reshape(-1), problem.scale)
    numbers = np.unravel_index(place, totals.shape)
    rules = {
        decision: Choices(graph.parents[decision], candidates[decision][number])
        for decision, number in zip(graph.decisions, numbers, strict=True)
    }
    return float(best), rules


def _every_rule(problem: Problem, decision: int, budget: Budget) -> Array:
    allowed = problem.allowed(decision, problem.graph.parents[decision])
    rows = [np.flatnonzero(row).tolist() for row in allowed.reshape(-1, allowed.shape[-1])]
    budget.require(2 * math.prod(map(len, rows)) * allowed.size, "Trying every policy")
    return np.array(list(itertools.product(*rows))).reshape(-1, *allowed.shape[:-1])
