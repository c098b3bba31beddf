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
from typing import NamedTuple

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.graph import Graph, Nodes, Peeling, reachable
from decisionnet.information.canonical import Outcomes
from decisionnet.information.setting import Informed, Setting
from decisionnet.limits import Budget
from decisionnet.model.problem import Problem
from decisionnet.solvers.dispatch import optimise
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.linear import Program
from decisionnet.tensor import Array, size_of

_LARGEST_JOINT = 100_000


class Extremes(NamedTuple):
    """Bounds on the informed optimum over all joints."""

    lowest: float
    highest: float
    tight: bool


UNBOUNDED = Extremes(-math.inf, math.inf, False)


def has_freedom(informed: Informed) -> bool:
    """Whether the tables leave any dependence open."""
    return any(len(outcomes.free) > 1 for outcomes in informed.mapped.values())


def extremes(setting: Setting, informed: Informed, budget: Budget) -> Extremes:
    """For an informed network whose mapping variables are independent."""
    outcomes, *others = [each for each in informed.mapped.values() if len(each.free) > 1]
    net, problem = informed.net, setting.problem_of(informed.net)
    parents = tuple(net.numbers[name] for name in outcomes.others)
    free = tuple(net.numbers[name] for name in outcomes.free)
    if others or size_of(parents + free, problem.sizes) > _LARGEST_JOINT:
        return UNBOUNDED

    def weights(variant: Problem) -> Array:
        rules = optimise(variant, budget).rules
        return DenseEvaluator(variant, rules, budget).split(parents + free, untabled=free)[1]

    found = UNBOUNDED
    with suppress(LimitError):
        totals = weights(problem)
        found = Extremes(-_most(-totals, outcomes), math.inf, False)
        if _one_policy_serves(problem.graph, free):
            return Extremes(found.lowest, _most(totals, outcomes), True)
        generous = replace(problem, graph=_telling_all(problem.graph, parents + free))
        if _one_policy_serves(generous.graph, free):
            return found._replace(highest=_most(weights(generous), outcomes))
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


def _most(totals: Array, outcomes: Outcomes) -> float:
    """The largest sum of ``totals`` times a joint that has the mapping variables' margins."""
    program, first = Program(), len(outcomes.others)
    margins = list(outcomes.free.values())
    joint = program.variables(np.ones(margins[0].shape[:-1] + margins[0].shape[-1:] * len(margins)))
    for k, margin in enumerate(margins):
        others = [first + other for other in range(len(margins)) if other != k]
        program.add(np.expand_dims(program.constraints(margin, margin), others), joint)
    program.reward(joint, totals)
    return program.maximise(unit=float(np.abs(totals).max()) / 1e3 or 1.0).bound
