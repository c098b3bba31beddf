"""What is at stake in a problem, apart from what every policy gets.

An answer is proven when no policy is better by more than 1e-7 of the absolute amounts that its
policy expects to meet. Those amounts leave out the value nodes that no decision influences, and
the constant in each table. Neither a ruinous entry that is never met nor a large constant can
then hide a real difference.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.core.constants import less_constant, nearest_zero, size_beyond
from decisionnet.core.policies import NumberedRule
from decisionnet.core.problem import Problem
from decisionnet.core.utility import Curve
from decisionnet.errors import LimitError
from decisionnet.graph import reachable
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.stepwise import expected_total
from decisionnet.tensor import SCENARIO, Factor

PROVEN = 1e-7
"""A gap of at most this share of the amounts at stake counts as a proof."""
AIM = PROVEN / 10
"""Searches close their gap this far, which leaves room for what is worked out from them."""


class Stakes(NamedTuple):
    """A problem in two parts, whose values add up for every policy.

    Attributes
    ----------
    at_stake
        The problem without its steady value nodes, and without the constants in the others.
    whole
        The problem as it was.
    steady
        The value nodes that were left out.
    constants
        What was taken out of each other value node.
    """

    at_stake: Problem
    whole: Problem
    steady: list[int]
    constants: Mapping[int, float]

    def taken_from(self, other: Problem, number: Callable[[int], int]) -> Problem:
        """Return another problem with the same taken out. ``number`` finds a value node in it."""
        constants = {number(value): amount for value, amount in self.constants.items()}
        return without_constants(other.with_values(without=[*map(number, self.steady)]), constants)

    def common(self, budget: Budget) -> float:
        """Return what every policy gets."""
        constant = math.fsum(self.constants.values())
        if not self.steady:
            return constant
        part = self.whole.part(self.whole.ancestors(self.steady))

        return constant + float(expected_total(part, budget))


def separate(problem: Problem) -> Stakes:
    """Set apart what every policy gets."""
    if not problem.graph.decisions:
        return Stakes(problem, problem, [], {})
    steady = _steady_values(problem)
    constants = {v: amount for v, amount in problem.constants.items() if v not in steady}
    at_stake = without_constants(problem.with_values(without=steady), constants)
    return Stakes(at_stake, problem, sorted(steady), constants)


def at_stake_and_common(problem: Problem, budget: Budget) -> tuple[Problem, float]:
    """Return the problem that is left to solve, and what must be added to its value.

    Steady value nodes that are too costly to total stay in, so that they can be bounded.
    """
    stakes = separate(problem)
    try:
        return stakes.at_stake, stakes.common(budget.share(1 / 4))
    except LimitError:
        return without_constants(problem, stakes.constants), math.fsum(stakes.constants.values())


def without_constants(problem: Problem, constants: Mapping[int, float]) -> Problem:
    """Return the problem with these amounts taken out of these value nodes."""
    if not constants:
        return problem
    tables = dict(problem.tables)
    for value, constant in checked(constants.items()):
        axes, amounts = tables[value]
        tables[value] = Factor(axes, less_constant(amounts, constant))
    attitude = problem.utility
    if isinstance(attitude, Curve):
        attitude = replace(attitude, constant=math.fsum([attitude.constant, *constants.values()]))
    return replace(problem, tables=tables, utility=attitude)


def centred_by_scenario(problem: Problem) -> Problem:
    """Return the problem with each value table measured from its entry nearest zero.

    That entry is found for each scenario, so a scenario's values do not depend on the others.
    """
    tables = dict(problem.tables)
    for value in problem.graph.values:
        axes, amounts = tables[value]
        rows = amounts.reshape(len(amounts) if SCENARIO in axes else 1, -1)
        nearest = np.take_along_axis(rows, np.abs(rows).argmin(axis=1)[:, None], axis=1)
        tables[value] = Factor(axes, (rows - nearest).reshape(amounts.shape))
    return replace(problem, tables=tables)


def _steady_values(problem: Problem) -> set[int]:
    """Return the value nodes that have no bearing on which policy is best.

    Under a risk tolerance, one that no decision influences can still hedge one that some
    decision does, unless no chain of arcs links the two. On a utility curve they all bear on it.
    """
    if isinstance(problem.utility, Curve):
        return set()
    graph = problem.graph
    arcs = graph.children
    if not problem.utility.is_neutral:
        arcs = [[*up, *down] for up, down in zip(graph.parents, graph.children, strict=True)]
    return set(graph.values) - reachable(arcs, graph.decisions)


def amounts_met(
    problem: Problem, rules: Mapping[int, NumberedRule], budget: Budget, *, whole: bool = False
) -> float:
    """Return the sum of the absolute amounts that these rules expect to meet.

    Every policy gets a table's entry nearest zero, so that is left out unless ``whole`` is set.
    """
    tables = dict(problem.tables)
    for value in problem.graph.values:
        axes, amounts = tables[value]
        shared = 0.0 if whole else nearest_zero(amounts)
        tables[value] = Factor(axes, size_beyond(amounts, shared))
    return DenseEvaluator(replace(problem.neutral, tables=tables), rules, budget).total()
