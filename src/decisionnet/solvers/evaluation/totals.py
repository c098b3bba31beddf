"""Every total that a policy can lead to, with its probability.

A walk forwards holds, for each situation that still matters, every total gathered so far. When
those are too many, neighbours are merged at their mean, and how far any has moved is kept.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.policies import Rules
from decisionnet.core.problem import Problem
from decisionnet.solvers.evaluation.sparse import Move, SparseEvaluator
from decisionnet.solvers.risk.totals import tidy_sum
from decisionnet.solvers.stakes import without_constants
from decisionnet.tensor import Array
from decisionnet.tensor.sparse import Nonzeros

MOST_POINTS = 200_000
_POINTS_IN_ALL = 20_000_000


class Points(NamedTuple):
    """Totals with their chances, each in one situation, and how far each may have been moved."""

    rows: Array
    totals: Array
    chances: Array
    errors: Array

    def after(self, move: Move) -> Points:
        starts = np.searchsorted(move.origin, np.arange(len(move.rows) + 1))
        branches = Nonzeros(move.odds[:, 0], np.arange(len(move.origin)), starts)
        point, branch, odds = branches.of_rows(self.rows)
        totals = self.totals[point]
        if move.reward.any():
            totals = tidy_sum(totals, move.reward[branch])
        return Points(move.target[branch], totals, self.chances[point] * odds, self.errors[point])

    def merged(self, width: float = 0.0) -> Points:
        """With one point for each row and total, or for each row and bin of this width."""
        keys = np.floor(self.totals / width) if width else self.totals
        order = np.lexsort((keys, self.rows))
        order = order[self.chances[order] > 0]
        rows, totals, chances, errors = (each[order] for each in self)
        fresh = np.concatenate([[True], (np.diff(rows) != 0) | (np.diff(keys[order]) != 0)])
        starts = np.flatnonzero(fresh)
        sums = np.add.reduceat(chances, starts)
        centres = totals[starts]
        if width:
            group = np.cumsum(fresh) - 1
            centres = centres + np.add.reduceat(chances * (totals - centres[group]), starts) / sums
            errors = errors + np.abs(totals - centres[group])
        return Points(rows[starts], centres, sums, np.maximum.reduceat(errors, starts))


def walk_totals(problem: Problem, rules: Rules, coarsest: float, budget: Budget) -> Points | None:
    """Return None if the bins grow coarser than this share of the standard deviation."""
    most = min(MOST_POINTS, max(_POINTS_IN_ALL // len(problem.graph.kinds), 1000))
    points = Points(np.zeros(1, dtype=int), np.zeros(1), np.ones(1), np.zeros(1))
    # The constants are added last, so that they do not take up the digits that the totals need.
    constants = problem.constants
    problem = without_constants(problem.neutral, constants)
    for move in SparseEvaluator(problem, rules, budget).moves():
        budget.require(12 * int(np.bincount(move.origin)[points.rows].sum()), "The profile")
        points = points.after(move).merged()
        if len(points.rows) > most:
            bins = max(most // 2 // (int(points.rows[-1]) + 1), 1)
            points = points.merged(float(np.ptp(points.totals)) / bins)
            if points.errors.max() / coarsest > deviation_of(points.totals, points.chances):
                return None
    if not constants:
        return points
    return points._replace(totals=points.totals + math.fsum(constants.values())).merged()


def average_of(totals: Array, chances: Array) -> float:
    usual = totals[chances.argmax()]
    return float(usual + chances @ (totals - usual))


def deviation_of(totals: Array, chances: Array) -> float:
    return math.sqrt(chances @ (totals - average_of(totals, chances)) ** 2)
