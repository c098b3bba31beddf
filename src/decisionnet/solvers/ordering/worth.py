"""The chance and the worth of many situations at once, under either attitude to risk.

With no regard for risk, a worth is held times its chance, so that alternatives simply add up.
Under a risk tolerance it is held as a certain equivalent. One that breaks a constraint is -inf.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.certain_equivalent import equivalent_along, plan_equivalents
from decisionnet.core.expectation import tagged
from decisionnet.core.problem import Problem
from decisionnet.core.utility import Exponential
from decisionnet.tensor import Array, Axes, Factor, Sizes
from decisionnet.tensor.plan import cached_contraction

JOB = "Trying every order"


class Situations(NamedTuple):
    """Two arrays over the same axes."""

    axes: Axes
    chances: Array
    worth: Array

    def at(self, states: dict[int, int]) -> Situations:
        index = (*[states.get(axis, slice(None)) for axis in self.axes], ...)
        axes = tuple(axis for axis in self.axes if axis not in states)
        return Situations(axes, self.chances[index], self.worth[index])


class Weighing:
    """The arithmetic that depends on the problem's attitude to risk."""

    def __init__(self, problem: Problem) -> None:
        utility = problem.utility
        self.tolerance = utility.tolerance if isinstance(utility, Exponential) else None
        self._tag = problem.tag

    def mixed(self, chances: Sequence[Array], worths: Sequence[Array]) -> Array:
        """Return the worth of being in one of these situations, which exclude each other."""
        if self.tolerance is None:
            return np.asarray(sum(worths[1:], worths[0]))
        return self.expected(np.asarray(chances), np.asarray(worths))

    def without(self, situations: Situations, axis: int) -> Situations:
        """Return the situations before this node is seen."""
        place = situations.axes.index(axis)
        chances, worth = (np.moveaxis(array, place, 0) for array in situations[1:])
        axes = tuple(other for other in situations.axes if other != axis)
        return Situations(axes, np.asarray(chances.sum(axis=0)), self.mixed(chances, worth))  # type: ignore[arg-type]

    def expected(self, chances: Array, amounts: Array) -> Array:
        """Return the mean or the certain equivalent of plain amounts, along the first axis."""
        total = chances.sum(axis=0)
        shares = chances / np.where(total > 0, total, 1)
        is_ruled_out = np.isneginf(amounts)
        amounts = np.where(is_ruled_out, 0.0, amounts)
        if self.tolerance is None:
            mean = (shares * amounts).sum(axis=0)
        else:
            mean = equivalent_along(shares, amounts, self.tolerance)
        return np.where((is_ruled_out & (chances > 0)).any(axis=0), -np.inf, mean)

    def amounts(self, chances: Array, worth: Array) -> Array:
        """Return a worth as a plain amount, given that the situation has come about."""
        return worth / np.where(chances > 0, chances, 1) if self.tolerance is None else worth

    def contracted(
        self,
        values: Sequence[Factor],
        weights: Sequence[Factor],
        keep: Axes,
        sizes: Sizes,
        budget: Budget,
    ) -> Situations:
        """Return the situations that are the rows of ``keep``, where nothing is left to decide."""
        shape = [sizes[axis] for axis in keep]

        def product(tables: Sequence[Factor], width: int = 1) -> Array:
            plan = cached_contraction([(), *[table.axes for table in tables]], keep, sizes)
            budget.require(width * plan.peak, JOB)
            result = plan.run([np.ones(()), *[table.array for table in tables]])[0]
            return np.broadcast_to(result.aligned(keep), shape)

        chances = product(weights)
        if self.tolerance is not None:
            scopes = [table.axes for table in (*values, *weights)]
            plan = plan_equivalents(scopes, len(values), keep, sizes, budget)
            worth = plan.run([table.array for table in (*values, *weights)], self.tolerance)
        elif len(values) == 1:
            worth = np.array(product([*values, *weights]), order="C")
        else:
            summands = [Factor(axes, tagged(each, self._tag)) for axes, each in values]
            worth = np.empty(shape)
            np.divide(product([*summands, *weights], width=2).imag, self._tag, out=worth)
        return Situations(keep, chances, worth)


def rule_out(situations: Situations, tables: Sequence[Factor], known: dict[int, Factor]) -> None:
    """Mark the situations that can occur, and in which one of these tables does not hold.

    ``known`` has the state of each node in those tables that is not itself an axis.
    """
    axes, chances, worth = situations
    for table in tables:
        states = [
            known.get(node, Factor((node,), np.arange(size))).aligned(axes)
            for node, size in zip(table.axes, table.array.shape, strict=True)
        ]
        np.copyto(worth, -np.inf, where=~table.array[tuple(states)] & (chances > 0))
