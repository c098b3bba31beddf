"""Probabilities of many nodes at once, in a problem that has no decisions left."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.certain_equivalent import plan_equivalents
from decisionnet.core.problem import Problem
from decisionnet.graph import CHANCE, VALUE
from decisionnet.tensor import SCENARIO, Array, Axes, Factor, Plan, plan_reverse
from decisionnet.tensor.groups import plan_in_groups


def parent_probabilities(
    problem: Problem, nodes: Sequence[int], budget: Budget
) -> dict[int, Factor]:
    """Return the joint distribution of each node's parents, over its parents in order."""
    if not nodes:
        return {}
    graph = problem.graph
    tables = problem.tables

    def above(group: Sequence[int]) -> list[int]:
        parents = [parent for node in group for parent in graph.parents[node]]
        return [node for node in problem.ancestors(parents) if graph.kinds[node] == CHANCE]

    def plan_for(group: Sequence[int]) -> Plan:
        # The derivative by a table of ones over some nodes is their joint distribution.
        scopes = [graph.parents[node] for node in group] + [tables[n].axes for n in above(group)]
        return plan_reverse(scopes, (), problem.sizes, gradients=range(len(group)))

    found = {}
    for group, plan in plan_in_groups(nodes, plan_for, budget, job="Finding the probabilities"):
        ones = [np.ones([problem.sizes[p] for p in graph.parents[node]]) for node in group]
        outputs = plan.run([*ones, *[tables[node].array for node in above(group)], np.ones(())])
        for node, joint in zip(group, outputs[1:], strict=True):
            found[node] = Factor(graph.parents[node], joint.aligned(graph.parents[node]))
    return found


def margins_of(problem: Problem, nodes: Sequence[int], budget: Budget) -> dict[int, Array]:
    """Return the probability of each state of these nodes."""
    return {
        node: np.tensordot(joint.array, problem.tables[node].array, len(joint.axes))
        for node, joint in parent_probabilities(problem, nodes, budget).items()
    }


def equivalent_of_values(
    problem: Problem,
    tolerance: float,
    budget: Budget,
    keep: Axes = (),
    untabled: Collection[int] = (),
) -> Array:
    """Return the certain equivalent of the total, in a problem that has no decisions left.

    There is one for each row of ``keep``. The kept nodes in ``untabled`` are set, and not seen.
    """
    graph = problem.graph
    above = problem.ancestors([*[node for node in keep if node != SCENARIO], *graph.values])
    chances = [node for node in above if graph.kinds[node] != VALUE and node not in untabled]
    tables = [problem.tables[node] for node in (*graph.values, *chances)]
    scopes = [table.axes for table in tables]
    plan = plan_equivalents(scopes, len(graph.values), keep, problem.sizes, budget)
    return plan.run([table.array for table in tables], tolerance)
