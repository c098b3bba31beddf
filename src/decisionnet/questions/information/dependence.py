"""How far the value of information can move with the dependence between a node's outcomes.

For a fixed policy the total is linear in the joint of one node's mapping variables, so its
extremes over all joints with the given margins are linear programs. When no decision needs the
mapping variables' tables, because it is told them all and learns nothing else from them, one
policy is best for every joint and those extremes are the exact range. Otherwise that policy's
worst case is a lower bound, and telling the decisions more gives an upper one.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.problem import Problem
from decisionnet.errors import LimitError
from decisionnet.graph import Graph, Nodes, Peeling, reachable
from decisionnet.questions.information.canonical import Outcomes
from decisionnet.questions.information.setting import InformationProblem, Informed
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.linear import Program
from decisionnet.solvers.planner import optimise
from decisionnet.solvers.stakes import PROVEN
from decisionnet.tensor import Array, size_of

_LARGEST_JOINT = 100_000


class Extremes(NamedTuple):
    """Bounds on the informed optimum over all joints."""

    lowest: float
    highest: float
    tight: bool


UNBOUNDED = Extremes(-math.inf, math.inf, tight=False)


def has_freedom(informed: Informed) -> bool:
    """Whether the tables leave any dependence open."""
    return any(len(outcomes.free) > 1 for outcomes in informed.mapped.values())


def extremes(setting: InformationProblem, informed: Informed, budget: Budget) -> Extremes:
    """For an informed network whose mapping variables are independent."""
    outcomes, *others = [each for each in informed.mapped.values() if len(each.free) > 1]
    net = informed.net
    problem = setting.problem_of(informed.net, budget)
    parents = tuple(net.numbers[name] for name in outcomes.others)
    free = tuple(net.numbers[name] for name in outcomes.free)
    if others or size_of(parents + free, problem.sizes) > _LARGEST_JOINT:
        return UNBOUNDED

    def weights(variant: Problem) -> tuple[Array, bool]:
        """Return a policy's totals by outcome, and whether that policy is proven best."""
        best = optimise(variant, budget)
        evaluator = DenseEvaluator(variant, best.rules, budget)
        return evaluator.split(parents + free, untabled=free)[1], best.lower == best.upper

    found = UNBOUNDED
    with suppress(LimitError):
        totals, is_best = weights(problem)
        lowest = _most(-totals, outcomes, budget)
        found = Extremes(-lowest.bound, math.inf, tight=False)
        # Any policy gives a lower bound, but only the best gives an upper one.
        if is_best and _one_policy_serves(problem.graph, free):
            highest = _most(totals, outcomes, budget)
            return Extremes(found.lowest, highest.bound, lowest.attained and highest.attained)
        generous = replace(problem, graph=_telling_all(problem.graph, parents + free))
        if _one_policy_serves(generous.graph, free):
            totals, is_best = weights(generous)
            if is_best:
                return found._replace(highest=_most(totals, outcomes, budget).bound)
    return found


def _one_policy_serves(graph: Graph, free: Nodes) -> bool:
    peeling = Peeling(graph)
    return (
        not any(set(free).intersection(tail.tables) for tail in peeling) and not peeling.undecided
    )


def _telling_all(graph: Graph, nodes: Nodes) -> Graph:
    graph = graph.written_out()
    above = reachable(graph.parents, nodes)
    return graph.telling(nodes, [decision for decision in graph.decisions if decision not in above])


class _Most(NamedTuple):
    bound: float
    attained: bool


def _most(totals: Array, outcomes: Outcomes, budget: Budget) -> _Most:
    """Bound the sum of ``totals`` times a joint that has the mapping variables' margins.

    Each entry of the joint is measured against the most that it can be, and each margin against
    itself, so that a rare outcome is as large in the program as a common one.
    """
    first = len(outcomes.others)
    count = len(outcomes.free)
    margins = [
        np.expand_dims(margin, [first + other for other in range(count) if other != own])
        for own, margin in enumerate(outcomes.free.values())
    ]
    most = reduce(np.minimum, margins)
    program = Program()
    joint = program.variables(most > 0)
    for margin in margins:
        whole = 1.0 * (margin > 0)
        program.add(
            program.constraints(whole, whole), joint, most / np.where(margin > 0, margin, 1)
        )
    rewards = most * totals
    program.reward(joint, rewards)
    outcome = program.maximise(budget=budget, unit=float(np.abs(rewards).max()) / 1e3 or 1.0)
    if outcome.solution is None:
        return _Most(math.inf, attained=False)
    earned = outcome.solution[joint] * rewards
    return _Most(
        outcome.bound, bool(abs(outcome.bound - earned.sum()) <= PROVEN * np.abs(earned).sum())
    )
