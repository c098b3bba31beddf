"""The total as a chance node, so that any function of it is an ordinary value node.

A chain of running sums lists every total that the value nodes can add up to. This is exact, but the
totals can be exponentially many, so there is a limit on their number.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import reduce

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.constants import SWAMPING, as_meant, is_typed
from decisionnet.core.inference import parent_probabilities
from decisionnet.core.policies import Rules
from decisionnet.core.problem import Problem
from decisionnet.errors import LimitError
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.stakes import AIM, without_constants
from decisionnet.tensor import Array, Factor, size_of

MOST_TOTALS = 2000
_MOST_ENTRIES = 50_000_000
_LARGEST_SINGLE_TABLE = 1024
_DIGITS = 13


def tidy_sum(first: Array, second: Array) -> Array:
    """Return a rounded sum, so that the same amounts add up alike in any order, or cancel to 0.

    A large sum keeps its units and its thousandths, which a limit on risk may turn on.
    """
    size = np.maximum(np.maximum(np.abs(first), np.abs(second)), 1e-250)
    unit = 10.0 ** (_DIGITS - np.ceil(np.log10(size)))
    total = first + second
    return np.asarray(np.where(unit < 1000, total, np.round(total * unit) / unit) + 0.0)


class TotalAsNode:
    """A problem with a chain of running sums that ends in ``node``, and no value nodes.

    Attributes
    ----------
    totals, possible
        What each of that node's states stands for, in rising order, and whether it can occur.
    constant
        What every policy gets on top of ``totals``.
    """

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.budget = budget
        self._constants = list(problem.constants.values())
        self.constant = math.fsum(self._constants)
        problem = without_constants(problem, problem.constants)
        graph = problem.graph
        chain: list[Factor] = []
        sizes: list[int] = []
        totals = np.zeros(())
        entries = 0
        for axes, amounts in _addends(problem):
            if totals.size * amounts.size <= _MOST_ENTRIES:
                sums = tidy_sum(totals.reshape(totals.shape + (1,) * amounts.ndim), amounts)
                totals = np.unique(sums)
            entries += totals.size * (sizes[-1] if sizes else 1) * amounts.size
            if totals.size > MOST_TOTALS or entries > _MOST_ENTRIES:
                raise LimitError(
                    f"This needs every total listed, and there are too many: the limit is "
                    f"{MOST_TOTALS:,}, or fewer with large value tables. Round the values, or use "
                    "risk_tolerance, which has no such limit."
                )
            budget.require(entries, "Listing the totals")
            self.node = len(graph.kinds) + len(chain)
            before = (self.node - 1,) if chain else ()
            chain.append(Factor((*before, *axes, self.node), 1.0 * (sums[..., None] == totals)))
            sizes.append(len(totals))
        self.totals = totals
        summed = problem.neutral.with_hidden(chain, sizes).with_values(without=graph.values)
        self._summed = replace(summed, scale=0.0)
        self._problem = self._summed.with_values([Factor((self.node,), totals)])
        value = self.node + 1
        anyhow = parent_probabilities(self._problem.at_random(), [value], budget)
        self.possible = anyhow[value].array > 0

    def less_constant(self, total: float) -> float:
        """Return a total as ``totals`` would list it."""
        tidy = float(as_meant(total) - sum(map(as_meant, self._constants)))
        exact = math.fsum([total, *(-constant for constant in self._constants)])
        if math.isclose(tidy, exact, rel_tol=AIM):
            return tidy
        # Beside a large constant, a number's last digit may be all that is at stake.
        if not is_typed(total):
            return exact
        smallest = np.abs(self.totals[self.totals != 0]).min(initial=math.inf)
        is_only_rounding = SWAMPING * abs(tidy - exact) < smallest
        return tidy if is_only_rounding or all(map(is_typed, self._constants)) else exact

    def valuing(self, amounts: Array) -> Problem:
        """Return the problem whose one value node gives these amounts to the possible totals."""
        return self._summed.with_values([Factor((self.node,), np.where(self.possible, amounts, 0))])

    def chances(self, rules: Rules) -> Array:
        """Return the probability of each total under these rules."""
        return DenseEvaluator(self._problem, rules, self.budget).split((self.node,))[0]


def _addends(problem: Problem) -> list[Factor]:
    """Few parents make one table. A chain would list sums that cannot go together."""
    graph = problem.graph
    values = sorted(graph.values, key=lambda v: max(graph.parents[v], default=-1))
    tables = [problem.tables[value] for value in values]
    axes = tuple({axis: None for table in tables for axis in table.axes})
    if size_of(axes, problem.sizes) > _LARGEST_SINGLE_TABLE:
        return tables
    return [Factor(axes, reduce(tidy_sum, [table.aligned(axes) for table in tables], np.zeros(())))]
