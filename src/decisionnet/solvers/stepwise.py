"""The exact solver: one decision at a time, last first (Zhang 1994, EVALUATE1 with pruning).

For each tail, Q gives the expected value of each option in each row of requisite observations.
The rule takes the best option, and the best value becomes a value node for the earlier decisions.
Every tail is planned before any is run, so the peak memory is known before anything is allocated.
"""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionnet.errors import LimitError, TimeLimitError
from decisionnet.graph import ABSENT, Graph, Peeling, Tail
from decisionnet.limits import (
    GRACE,
    OPERATIONS_PER_SECOND,
    UNCERTAINTY,
    Budget,
    attempt_within,
)
from decisionnet.model.attitude import refuse_attitude
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.sliced_tail import SlicedTail
from decisionnet.solvers.tail_plan import TailPlan
from decisionnet.solvers.ties import rule_entries
from decisionnet.tensor import SCENARIO, Array, Axes, Factor, size_of

_JOB = "Solving one decision at a time"
BEYOND_CACHE = 2**21
"""A larger Q is quicker in slices, unless they repeat much work."""
PlanCache = dict[Hashable, TailPlan | SlicedTail]


class Step(NamedTuple):
    tail: Tail
    axes: Axes
    """Q's axes: the decision, the scenarios if there are any, and the observations."""
    plan: TailPlan | SlicedTail


class Stepwise:
    """A problem being solved backwards: ``plan`` some tails, then ``run`` them.

    Attributes
    ----------
    operations, effort, peak
        Of all that has been planned. The peak counts table entries, rules included.
    slicing, sliced
        Whether a step may be sliced, and whether any must be in order to fit.
    """

    def __init__(
        self,
        problem: Problem,
        budget: Budget,
        plans: PlanCache | None = None,
        slicing: bool = False,
    ) -> None:
        self.slicing = slicing
        self.problem, self.sizes, self.budget = problem, problem.sizes, budget
        self.peeling = Peeling(problem.graph)
        self.tables = dict(problem.tables)
        self.rules: dict[int, Choices] = {}
        self.steps: list[Step] = []
        self.value: Array = np.zeros(())
        """Once the last tail has run: the optimum, for each scenario if there are any."""
        self.operations = self.effort = self.peak = 0
        self.sliced = False
        self.plans = {} if plans is None else plans
        self.solved_axes: dict[int, Axes] = {}
        """The solved decisions that stand as value nodes, and their axes."""
        self._held = 0

    @property
    def method(self) -> str:
        return "sliced" if self.sliced else "stepwise"

    def plan_all(self) -> bool:
        """Plan every decision that can be solved. True if that is all of them."""
        self.plan(self.peeling)
        if self.peeling.undecided:
            return False
        self.plan([self.peeling.last_tail()])
        return True

    def plan(self, tails: Iterable[Tail]) -> None:
        for tail in tails:
            self.add(self.plan_step(tail))

    def add(self, step: Step) -> None:
        """Queue the step for a tail that has just been cut."""
        tail, axes, plan = step
        self.steps.append(step)
        self.operations += plan.operations
        self.effort += plan.effort
        self.peak = max(self.peak, self._held + plan.peak)
        for value in tail.values:
            if value in self.solved_axes:
                self._held -= size_of(self.solved_axes.pop(value), self.sizes)
        if tail.decision is not None:
            rows = plan.entries // self.sizes[tail.decision]
            self._held += rule_entries(rows, self.sizes[tail.decision])
            if tail.values:
                self.solved_axes[tail.decision] = axes[1:]
                self._held += rows

    def fork(self, graph: Graph) -> Stepwise:
        """A copy, after ``run``, that goes on in ``graph``. It has none of the rules so far."""
        fork = copy.copy(self)
        fork.peeling, fork.tables = self.peeling.fork(graph), self.tables.copy()
        fork.solved_axes, fork.rules, fork.steps = self.solved_axes.copy(), {}, []
        return fork

    def set_solved(self, tables: dict[int, Factor], scenarios: int) -> None:
        """Put these in place of the values of solved decisions."""
        self.sizes = [*self.sizes[:SCENARIO], scenarios]
        self.tables.update(tables)
        self.solved_axes.update({node: table.axes for node, table in tables.items()})

    def plan_step(self, tail: Tail) -> Step:
        sizes, tables, solved = self.sizes, self.tables, self.solved_axes
        scopes = [solved[v] if v in solved else tables[v].axes for v in tail.values]
        for node in tail.tables:
            scopes.append(tables[node].axes)
        axes = tail.observed
        if sizes[SCENARIO] > 1:
            allowed = [] if tail.decision not in tables else [tables[tail.decision].axes]
            if any(SCENARIO in scope for scope in scopes + allowed):
                axes = (SCENARIO, *axes)
        if tail.decision is not None:
            axes = (tail.decision, *axes)

        # Axes are renumbered from 0, so that tails of the same shape share a plan.
        local = {axis: number for number, axis in enumerate(axes)}
        number = local.setdefault
        renumbered = tuple([tuple([number(axis, len(local)) for axis in each]) for each in scopes])
        key = (renumbered, len(tail.values), len(axes), tuple([sizes[axis] for axis in local]))
        if (plan := self.plans.get(key)) is None:
            # A table that can never fit is refused before any time goes into planning it.
            kept = axes[1:] if self.slicing and tail.decision is not None else axes
            self.budget.require(size_of(kept, sizes), _JOB)
            plan = self.plans[key] = TailPlan(*key, self.budget)
        room = self.budget.entries - self._held
        quicker = plan.entries > BEYOND_CACHE and tail.decision is not None
        if self.slicing and (plan.peak > room or quicker):
            self.sliced |= plan.peak > room
            # Steps of one shape share a sliced plan for as long as it fits.
            if (sliced := self.plans.get((key, "sliced"))) is None or sliced.peak > room:
                sliced = self.plans[key, "sliced"] = (
                    TailPlan(*key, self.budget, room=room)
                    if tail.decision is None
                    else SlicedTail(*key, self.budget, room)
                )
            if plan.peak > room or (sliced.effort < 1.25 * plan.effort and sliced.peak < plan.peak):
                plan = sliced
            self.budget.require(self._held + plan.peak, _JOB)
        return Step(tail, axes, plan)

    def run(self) -> None:
        """Run what has been planned."""
        refuse_attitude(self.problem.attitude, "This")
        self.budget.require(self.peak, _JOB)
        tables = self.tables
        tag = self.problem.tag
        for tail, axes, plan in self.steps:
            operands = [tables.pop(value).array for value in tail.values]
            for node in tail.tables:
                operands.append(tables[node].array)
            if (decision := tail.decision) is None:
                assert isinstance(plan, TailPlan)
                self.value = plan.run(operands, tag)
                continue
            allowed = tables[decision].aligned(axes) if decision in tables else None
            best, chosen = plan.choose(operands, tag, allowed, self.problem.dust)
            self.rules[decision] = Choices(axes[1:], chosen)
            tables[decision] = Factor(axes[1:], best)
            del best
        self.steps = []

    def remainder(self) -> Problem:
        """The problem that is left after ``run``."""
        graph = self.peeling.remainder()
        tables = {node: t for node, t in self.tables.items() if graph.kinds[node] != ABSENT}
        return replace(self.problem, graph=graph, tables=tables)


def planned(
    problem: Problem, budget: Budget, slicing: bool, plans: PlanCache | None = None
) -> Stepwise:
    """With every tail planned that can be, or refused if that does not fit the memory."""
    stepwise = Stepwise(problem, budget, plans, slicing)
    stepwise.plan_all()
    budget.require(stepwise.peak, _JOB)
    return stepwise


def expected_total(problem: Problem, budget: Budget, plans: PlanCache | None = None) -> Array:
    """The optimum of a soluble problem, which may have no decisions at all."""

    def total(stepwise: Stepwise) -> Array:
        assert not stepwise.peeling.undecided
        stepwise.run()
        return stepwise.value

    with suppress(LimitError):
        return total(planned(problem, budget, False, plans))
    seconds, found = budget.seconds_left + GRACE, None
    sliced = attempt_within(max(seconds / 10, GRACE), lambda: planned(problem, budget, True, plans))
    if sliced and sliced.effort <= OPERATIONS_PER_SECOND * UNCERTAINTY * seconds:
        found = attempt_within(seconds, lambda: total(sliced))
    if found is None:
        raise TimeLimitError(
            "Working out the total would take too long. Raise time_limit (--time-limit), or "
            "estimate it with simulate."
        )
    return found
