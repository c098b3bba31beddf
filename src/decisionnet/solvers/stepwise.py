"""Plans the exact solution, one decision at a time and last first (Zhang 1994, chapters 5 to 7).

Each decision that can go first is cut off with its tail, and the arithmetic of that tail is
planned. Every tail is planned before any is run, so the peak memory is known before anything is
allocated. The cost is the sum of the tails' costs, and tails of one shape share a plan. A plan
depends only on the problem's structure and the memory limit, so it is cached under those.
"""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from decisionnet.budget import ESTIMATE_ERROR, GRACE, OPERATIONS_PER_SECOND, Budget, checked
from decisionnet.cache import cached
from decisionnet.core.free_order import needs_a_fixed_order
from decisionnet.core.policies import Rules
from decisionnet.core.problem import Problem
from decisionnet.core.tail_plan import BestOption, TailPlan
from decisionnet.core.ties import rule_entries
from decisionnet.core.utility import Curve
from decisionnet.errors import LimitError, TimeLimitError
from decisionnet.graph import ABSENT, Graph, Tail
from decisionnet.solvers.induction import Step, backward_induction
from decisionnet.solvers.sliced_tail import SlicedTail
from decisionnet.tensor import SCENARIO, Array, Axes, Factor, size_of

_JOB = "Solving one decision at a time"
BEYOND_CACHE = 2**21
"""A larger Q is quicker in slices, unless they repeat much work."""
PlanCache = dict[Hashable, TailPlan]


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
        *,
        plans: PlanCache | None = None,
        slicing: bool = False,
    ) -> None:
        if problem.free:
            raise needs_a_fixed_order("this")
        self.slicing = slicing
        self.problem = problem
        self.sizes = problem.sizes
        self.budget = budget
        assert not isinstance(problem.utility, Curve)
        self.utility = problem.utility
        self.peeling = self.utility.peeling(problem.graph)
        self.tables = dict(problem.tables)
        self.rules: Rules = {}
        self.steps: list[Step[TailPlan]] = []
        self.value: Array = np.zeros(())
        """Once the last tail has run: the optimum, for each scenario if there are any."""
        self.operations = self.effort = self.peak = 0
        self.sliced = False
        self.plans = {} if plans is None else plans
        self.solved_axes: dict[int, Axes] = {}
        """The solved decisions that stand as value nodes, and their axes."""
        self._held = 0

    def plan_all(self) -> bool:
        """Plan every decision that can be solved. True if that is all of them."""
        self.plan(self.peeling)
        if self.peeling.undecided:
            return False
        self.plan([self.peeling.last_tail()])
        return True

    def plan(self, tails: Iterable[Tail]) -> None:
        for tail in checked(tails):
            self.add(self.plan_step(tail))

    def add(self, step: Step[TailPlan]) -> None:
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
        """Return a copy, after ``run``, that goes on in ``graph``.

        It has none of the rules so far.
        """
        fork = copy.copy(self)
        fork.peeling = self.peeling.fork(graph)
        fork.tables = self.tables.copy()
        fork.solved_axes = self.solved_axes.copy()
        fork.rules = {}
        fork.steps = []
        return fork

    def set_solved(self, tables: dict[int, Factor], scenarios: int) -> None:
        """Put these in place of the values of solved decisions."""
        self.sizes = [*self.sizes[:SCENARIO], scenarios]
        self.tables.update(tables)
        self.solved_axes.update({node: table.axes for node, table in tables.items()})

    def plan_step(self, tail: Tail) -> Step[TailPlan]:
        sizes = self.sizes
        tables = self.tables
        solved = self.solved_axes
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
            plan = self.plans[key] = self.utility.tail_plan(*key, self.budget)
        room = self.budget.entries - self._held
        quicker = plan.entries > BEYOND_CACHE and tail.decision is not None
        if self.slicing and (plan.peak > room or quicker):
            self.sliced |= plan.peak > room
            # Steps of one shape share a sliced plan for as long as it fits.
            sliced = self.plans.get((key, "sliced"))
            if sliced is None or sliced.peak > room:
                inner = self.utility.tail_plan
                if tail.decision is None:
                    sliced = inner(*key, self.budget, room=room)
                else:
                    sliced = SlicedTail(*key, self.budget, room=room, inner=inner)
                self.plans[key, "sliced"] = sliced
            if plan.peak > room or (sliced.effort < 1.25 * plan.effort and sliced.peak < plan.peak):
                plan = sliced
            self.budget.require(self._held + plan.peak, _JOB)
        return Step(tail, axes, plan)

    def run(self) -> None:
        """Run what has been planned."""
        self.budget.require(self.peak, _JOB)
        unit = self.utility.unit(self.problem.scale)
        totals, rules = backward_induction(
            self.steps, self.tables, unit, BestOption(self.problem.residue)
        )
        self.rules.update(rules)
        if totals:
            self.value = totals[-1]
        self.steps = []

    def remainder(self) -> Problem:
        """Return the problem that is left after ``run``."""
        return _remainder(self.problem, self.peeling.remainder(), self.tables)


def _remainder(problem: Problem, graph: Graph, tables: Mapping[int, Factor]) -> Problem:
    kept = {node: table for node, table in tables.items() if graph.kinds[node] != ABSENT}
    return replace(problem, graph=graph, tables=kept)


class Induced(NamedTuple):
    """The rules of the decisions that could be solved, and either the optimum or what is left."""

    rules: Rules
    value: Array | None
    rest: Problem | None


class StepwisePlan(NamedTuple):
    """Every step that can be planned. It serves any problem of the same structure.

    ``rest`` is the graph that is left if some decisions depend on each other.
    """

    steps: tuple[Step[TailPlan], ...]
    rest: Graph | None
    operations: int
    effort: int
    peak: int
    sliced: bool

    def run(self, problem: Problem) -> Induced:
        assert not isinstance(problem.utility, Curve)
        tables = dict(problem.tables)
        unit = problem.utility.unit(problem.scale)
        totals, rules = backward_induction(self.steps, tables, unit, BestOption(problem.residue))
        if self.rest is None:
            return Induced(rules, totals[-1], None)
        return Induced(rules, None, _remainder(problem, self.rest, tables))

    def outline_of_rest(self, problem: Problem) -> Problem | None:
        """Return what will be left, with zeros for its values. That is enough to plan on."""
        if self.rest is None:
            return None
        tables = dict(problem.tables)
        for value in self.rest.values:
            axes = self.rest.parents[value]
            tables[value] = Factor(axes, np.broadcast_to(0.0, [problem.sizes[a] for a in axes]))
        return _remainder(problem, self.rest, tables)


def plan_stepwise(problem: Problem, budget: Budget, *, slicing: bool) -> StepwisePlan:
    """Return the plan for every tail that can be cut, or refuse if it does not fit the memory."""

    def make() -> StepwisePlan:
        stepwise = Stepwise(problem, budget, slicing=slicing)
        is_soluble = stepwise.plan_all()
        return StepwisePlan(
            steps=tuple(stepwise.steps),
            rest=None if is_soluble else stepwise.peeling.remainder(),
            operations=stepwise.operations,
            effort=stepwise.effort,
            peak=stepwise.peak,
            sliced=stepwise.sliced,
        )

    key = ("stepwise", problem.structure, budget.max_memory, slicing)
    plan = cached(key, make, nodes=len(problem.sizes))
    budget.require(plan.peak, _JOB)
    return plan


def expected_total(problem: Problem, budget: Budget) -> Array:
    """Return the optimum of a soluble problem, which may have no decisions at all."""
    plan = None
    with suppress(LimitError):
        plan = plan_stepwise(problem, budget, slicing=False)
    if plan is None:
        sliced = partial(plan_stepwise, problem, budget, slicing=True)
        plan = budget.share(1 / 10).attempt(sliced, overtime=True)
    seconds = budget.seconds_left + GRACE
    found = None
    if plan and plan.effort <= OPERATIONS_PER_SECOND * ESTIMATE_ERROR * seconds:
        run = partial(plan.run, problem)
        found = budget.attempt(run, overtime=True) if plan.sliced else run()
    if found is None:
        raise TimeLimitError(
            "Working out the total would take too long. Raise time_limit (--time-limit), or "
            "estimate it with simulate."
        )
    assert found.value is not None
    return found.value
