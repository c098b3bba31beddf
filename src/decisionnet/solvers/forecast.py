"""Which method ``solve`` will use and what it will cost, without solving."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from decisionnet.errors import LimitError
from decisionnet.limits import BYTES_PER_ENTRY, Budget
from decisionnet.model.attitude import peeling_for
from decisionnet.model.problem import Problem
from decisionnet.solvers.bounded.search import METHOD as BOUNDS
from decisionnet.solvers.coupled.enumeration import log_policies_tried
from decisionnet.solvers.coupled.integer_program import ENTRIES_PER_CLUSTER_ENTRY, cluster_entries
from decisionnet.solvers.coupled.search import independent_groups, method_for, program_fits
from decisionnet.solvers.dispatch import Route
from decisionnet.solvers.stepwise import Stepwise
from decisionnet.tensor import Factor

_PAST_COUNTING = 1e24


class Forecast(NamedTuple):
    method: str
    operations: int | None
    memory: int | None
    fits: bool


def forecast(problem: Problem, has_tables: bool, budget: Budget) -> Forecast:
    if problem.attitude:
        peeling = peeling_for(problem.graph, problem.attitude)
        soluble = len(list(peeling)) == len(problem.graph.decisions)
        return Forecast("stepwise" if soluble else "integer-program", None, None, True)
    route = Route(problem, budget, has_tables, True)
    if route.condensing:
        return Forecast("condensation", None, None, True)
    if (stepwise := route.stepwise) is None:
        return _over_the_limit(problem)
    if not stepwise.peeling.undecided:
        return Forecast(stepwise.method, stepwise.operations, stepwise.peak * BYTES_PER_ENTRY, True)
    solved = {node: Factor(axes, stepwise.value) for node, axes in stepwise.solved_axes.items()}
    rest = replace(problem, graph=stepwise.peeling.remainder(), tables={**problem.tables, **solved})
    operations, peak, methods = stepwise.operations, 0, set()
    for members in independent_groups(rest.graph):
        group = rest.part(rest.ancestors(members))
        method, entries = method_for(group), cluster_entries(group.graph, group.sizes)
        if method == "enumeration":
            policies = round(math.exp(log_policies_tried(group)))
            operations, peak = operations + policies * entries, max(peak, policies * entries)
        elif program_fits(entries, budget):
            peak = max(peak, entries * ENTRIES_PER_CLUSTER_ENTRY)
        else:
            return Forecast("local-search", None, None, True)
        methods.add(method)
    memory = (stepwise.peak + peak) * BYTES_PER_ENTRY
    if "integer-program" in methods:
        return Forecast("integer-program", None, memory, True)
    return Forecast("enumeration", operations, memory, True)


def _over_the_limit(problem: Problem) -> Forecast:
    """With what the exact plan would take."""
    unlimited = Stepwise(problem, Budget(_PAST_COUNTING))
    try:
        unlimited.plan_all()
    except LimitError:
        return Forecast(BOUNDS, None, None, False)
    return Forecast(BOUNDS, unlimited.operations, unlimited.peak * BYTES_PER_ENTRY, False)
