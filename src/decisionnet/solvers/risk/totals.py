"""The total as a chance node, so that any function of it is an ordinary value node."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import numpy as np

from decisionnet.errors import Fault, LimitError, ModelError
from decisionnet.limits import Budget
from decisionnet.model.attitude import Attitude, Curve, Exponential
from decisionnet.model.inference import parent_probabilities
from decisionnet.model.problem import Problem
from decisionnet.tensor import Array, Factor, size_of

MOST_TOTALS = 2000
_MOST_ENTRIES = 50_000_000
_LARGEST_SINGLE_TABLE = 1024
_DIGITS = 13
# What a total is worth where a price takes it outside the curve, on a scale that spans 1.
_RUIN = -1e9


def tidy_sum(first: Array, second: Array) -> Array:
    """Rounded, so that sums of the same amounts are equal in any order, and can cancel to 0."""
    size = np.maximum(np.maximum(np.abs(first), np.abs(second)), 1e-250)
    unit = 10.0 ** (_DIGITS - np.ceil(np.log10(size)))
    return np.asarray(np.round((first + second) * unit) / unit + 0.0)


class Totalled:
    """``problem`` has a chain of running sums that ends in ``node``, and one value node on that.

    Attributes
    ----------
    totals, possible
        What each of that node's states stands for, in rising order, and whether it can occur.
    utilities
        The value node's table: it spans 1 over the possible totals, from 0 at one end.
    """

    def __init__(self, problem: Problem, budget: Budget) -> None:
        graph, chain, sizes = problem.graph, list[Factor](), list[int]()
        totals, entries = np.zeros(()), 0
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
        self.totals, self.attitude = totals, problem.attitude
        summed = problem.neutral.with_hidden(chain, sizes)
        summed = summed.with_values([Factor((self.node,), totals)], graph.values)
        value = self.node + 1
        self.possible = parent_probabilities(summed.at_random(), [value], budget)[value].array > 0
        self._choose_scale(totals[self.possible])
        self.utilities = np.where(self.possible, np.nan_to_num(self._utility(totals), nan=_RUIN), 0)
        tables = {**summed.tables, value: Factor((self.node,), self.utilities)}
        self.problem = replace(summed, tables=tables, scale=0.0, scales={})

    def _choose_scale(self, totals: Array) -> None:
        self._ends, self._zero, self._unit = (totals[0], totals[-1]), 0.0, 1.0
        raw = self._utility(totals)
        if isinstance(self.attitude, Curve):
            defined = _require_a_curve(self.attitude, totals, raw)
            totals, raw = totals[defined], raw[defined]
        if len(totals):
            # Utilities are measured from the end where the curve is flatter, which keeps the
            # small differences there from drowning in the large ones.
            slopes = np.abs(np.diff(raw)) / np.diff(totals)
            convex = len(slopes) > 1 and slopes[-1] > 2 * slopes[0]
            self._ends, self._zero = (totals[0], totals[-1]), raw[0 if convex else -1]
            self._unit = raw[-1] - raw[0] or 1.0

    def _utility(self, totals: Array) -> Array:
        with np.errstate(all="ignore"):
            raw = _raw_utility(self.attitude, totals, self._ends)
            return np.where(np.isfinite(raw), (raw - self._zero) / self._unit, np.nan)

    def equivalent(self, utility: Array | float) -> Array:
        """The least sure total that has this utility."""
        low, high = (np.full(np.shape(utility), end) for end in self._ends)
        for _ in range(200):
            middle = (low + high) / 2
            if ((middle == low) | (middle == high)).all():
                break
            enough = self._utility(middle) >= utility
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        # A sure total is its own equivalent, with no rounding.
        for total, own in zip(
            self.totals[self.possible][::-1], self.utilities[self.possible][::-1], strict=True
        ):
            high = np.where(np.abs(own - utility) <= 4e-16 * abs(own), total, high)
        return np.where(
            np.less(utility, self._utility(np.array(self._ends[0])) - 1e-12), -np.inf, high
        )


def _addends(problem: Problem) -> list[Factor]:
    """Few parents make one table. A chain would list sums that cannot go together."""
    graph = problem.graph
    values = sorted(graph.values, key=lambda v: max(graph.parents[v], default=-1))
    tables = [problem.tables[value] for value in values]
    axes = tuple({axis: None for table in tables for axis in table.axes})
    if size_of(axes, problem.sizes) > _LARGEST_SINGLE_TABLE:
        return tables
    return [Factor(axes, reduce(tidy_sum, [table.aligned(axes) for table in tables], np.zeros(())))]


def _raw_utility(attitude: Attitude | None, totals: Array, ends: tuple[float, float]) -> Array:
    if isinstance(attitude, Exponential):
        tolerance = attitude.tolerance
        gentle = ends[1] - ends[0] < abs(tolerance)
        return np.asarray(
            -tolerance
            * (np.expm1 if gentle else np.exp)((ends[tolerance < 0] - totals) / tolerance)
        )
    return attitude(totals) if attitude else totals


def _require_a_curve(curve: Curve, totals: Array, utilities: Array) -> Array:
    """Which totals have a utility. Only a price may leave any without."""
    defined = np.isfinite(utilities)
    steps, message = np.diff(utilities[defined]), None
    if not curve.price and not defined.all():
        message = (
            f"it gives no number for a total of {curve.sign * totals[~defined][0]:g}, which can "
            "occur."
        )
    elif (steps < 0).any() and (curve.sign > 0 or (steps > 0).any()):
        message = "it must rise with the total, or for a cost either rise or fall all the way."
    if message:
        raise ModelError(Fault(f"'utility': {message}", path=("utility",)))
    return defined
