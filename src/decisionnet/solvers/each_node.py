"""What one decision would be worth if it knew each of many nodes, from one reverse pass.

Contracting the tail forwards and then backwards gives, for every node X at once,

    J(x, option, observed) = P(x, observed) E[values | x, option, observed]

and the informed decision is worth the sum over x of the best option's J, divided by P(observed).

This is exact. It costs about three contractions of the tail, however many nodes there are (Darwiche
2003).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from decisionnet.budget import checked
from decisionnet.core.expectation import tagged
from decisionnet.graph import Tail
from decisionnet.solvers.stepwise import Stepwise
from decisionnet.tensor import (
    SCENARIO,
    Array,
    Axes,
    Factor,
    Plan,
    plan_contraction,
    plan_reverse,
    size_of,
)
from decisionnet.tensor.groups import plan_in_groups

_LARGEST_SUMMED_UTILITY = 200_000


class _Layout(NamedTuple):
    observed: Axes
    tables: list[Factor]
    outside: Axes | None
    """The utility's hidden axes, when they are kept and it is applied after the pass."""


class ReversePass:
    """For a stepwise solution that has reached ``tail``."""

    def __init__(self, state: Stepwise, tail: Tail) -> None:
        assert tail.decision is not None
        self.state = state
        self.tail = tail
        self.decision = tail.decision
        self.known = state.peeling.graph.knows(tail.decision)
        self.layouts: dict[Plan, _Layout] = {}
        self._shared: dict[tuple[Axes, Axes, int], Plan] = {}
        values = [state.tables[value] for value in tail.values]
        axes = tuple({axis: None for value in values for axis in value.axes})
        self.tagged = len(values) > 1 and size_of(axes, state.sizes) > _LARGEST_SUMMED_UTILITY
        if self.tagged:
            tag = state.problem.tag
            self.utilities = [Factor(v.axes, tagged(v.array, tag)) for v in values]
        else:
            self.utilities = [Factor(axes, np.asarray(sum(v.aligned(axes) for v in values)))]

    def covers(self, nodes: Sequence[int]) -> list[int]:
        """Those of ``nodes`` whose meaning does not depend on another decision's rule."""
        reach = self.state.peeling.reach
        if not reach([], self.known, nodes).needs_rule:
            return list(nodes)
        return [node for node in nodes if not reach([], self.known, [node]).needs_rule]

    def run(self, nodes: Sequence[int]) -> Iterator[tuple[Sequence[int], Factor | None]]:
        """Yield groups of nodes with their worth in each row, or with None if that is too large."""
        budget = self.state.budget
        width = 1 + self.tagged
        for group, plan in plan_in_groups(nodes, self._plan, budget, width):
            affordable = budget.fits(width * plan.peak)
            yield group, self._worth(group, plan) if affordable else None

    def _plan(self, nodes: Sequence[int]) -> Plan:
        state = self.state
        sizes = self.state.sizes
        reach = state.peeling.reach(self.tail.values, self.known, nodes)
        seen = reach.observed.union(self.tail.observed) - {self.decision}
        observed = tuple(sorted(seen, reverse=True))
        tables = [state.tables[node] for node in reach.tables]
        hidden = tuple([axis for axis in self.utilities[0].axes if not self.known(axis)])
        # Every step of the pass carries the kept axes, so keep whichever is smaller.
        outside = not self.tagged and size_of(hidden, sizes) <= sizes[self.decision]
        keep = (self.decision, *hidden, *observed) if outside else (self.decision, *observed)
        scopes = [table.axes for table in (tables if outside else tables + self.utilities)]
        plan = plan_reverse(scopes, keep, sizes, joints=nodes)
        self.layouts[plan] = _Layout(observed, tables, hidden if outside else None)
        return plan

    def _worth(self, nodes: Sequence[int], plan: Plan) -> Factor:
        observed, tables, outside = self.layouts[plan]
        state = self.state
        decision = self.decision
        sizes = self.state.sizes
        inputs = tables if outside is not None else tables + self.utilities
        joints = plan.run([*[table.array for table in inputs], np.ones(())])[1:]
        worth = np.empty([len(nodes), *[sizes[axis] for axis in observed]])
        for place, (node, joint) in enumerate(zip(checked(nodes), joints, strict=True)):
            axes = (decision, node, *observed)
            if outside is not None:
                joint = self._with_utility(joint, node, axes)
            weighted = joint.aligned(axes)
            if self.tagged:
                weighted = weighted.imag / state.problem.tag
            if decision in state.tables:
                weighted = np.where(state.tables[decision].aligned(axes), weighted, -np.inf)
            worth[place] = weighted.max(axis=0).sum(axis=0)
        if any(table.axes[-1] in observed for table in tables):
            axes = (decision, *observed)
            chance: Array = _contracted(tables, axes, state).aligned(axes)[0]
            worth /= np.where(chance > 0, chance, 1.0)
        return Factor((SCENARIO, *observed), worth)

    def _with_utility(self, joint: Factor, node: int, axes: Axes) -> Factor:
        """Nodes of the same size share a plan, made with a stand-in for the node's axis."""
        utility = self.utilities[0]
        sizes = self.state.sizes
        if node in utility.axes:
            return _contracted([joint, utility], axes, self.state)
        stand_in = len(sizes)
        scope, keep = (
            tuple([stand_in if a == node else a for a in each]) for each in (joint.axes, axes)
        )
        if (plan := self._shared.get(key := (scope, keep, sizes[node]))) is None:
            plan = plan_contraction([scope, utility.axes], keep, [*sizes, sizes[node]])
            self.state.budget.require(plan.peak, "Ranking the information")
            self._shared[key] = plan
        result = tuple([node if axis == stand_in else axis for axis in plan.result_axes])
        return Factor(result, plan.result([joint.array, utility.array]))


def _contracted(tables: list[Factor], keep: Axes, state: Stepwise) -> Factor:
    plan = plan_contraction([table.axes for table in tables], keep, state.sizes)
    state.budget.require(plan.peak, "Ranking the information")
    return Factor(plan.result_axes, plan.result([table.array for table in tables]))
