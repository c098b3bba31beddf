"""Probabilities of many nodes at once, in a problem that has no decisions left."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from decisionnet.graph import CHANCE
from decisionnet.limits import Budget
from decisionnet.model.problem import Problem
from decisionnet.tensor import Factor, Plan, plan_reverse
from decisionnet.tensor.slicing import SlicedPlan

T = TypeVar("T")
P = TypeVar("P", bound=Plan | SlicedPlan)

# A shared plan that costs more than this for each question is compared with two half plans.
_CHEAP_PER_QUESTION = 2_000_000


def plan_in_groups(
    questions: Sequence[T],
    plan_for: Callable[[Sequence[T]], P],
    budget: Budget,
    width: int = 1,
    job: str | None = None,
) -> list[tuple[Sequence[T], P]]:
    """Answer the questions with one plan if that is cheap, and otherwise with several.

    Asking together saves repeating a long network for each question. Asking apart lets each
    leave out more of a wide one. ``width`` is 2 where the tables are complex. If the ``job``
    is named, it is refused as soon as one question is found that does not fit.
    """
    plan = plan_for(questions)
    fits = budget.fits(width * plan.peak)
    if job and len(questions) < 2:
        budget.require(width * plan.peak, job)
    if len(questions) < 2 or (fits and plan.operations <= _CHEAP_PER_QUESTION * len(questions)):
        return [(questions, plan)]
    middle = len(questions) // 2
    # Later questions have more above them, so those are the likelier to be refused.
    later = plan_in_groups(questions[middle:], plan_for, budget, width, job)
    halves = [*plan_in_groups(questions[:middle], plan_for, budget, width, job), *later]
    if fits and plan.effort <= sum(half.effort for _, half in halves):
        return [(questions, plan)]
    return halves


def parent_probabilities(
    problem: Problem, nodes: Sequence[int], budget: Budget
) -> dict[int, Factor]:
    """The joint distribution of each node's parents, over its parents in order."""
    if not nodes:
        return {}
    graph, tables = problem.graph, problem.tables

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
