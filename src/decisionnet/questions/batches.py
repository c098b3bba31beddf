"""One model under many values of some parameters, in chunks that fit the memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor
from functools import cache, cached_property, partial
from typing import Any, TypeVar

import numpy as np

from decisionnet.budget import BYTES_PER_ENTRY, Budget, running_budget
from decisionnet.chunks import Counter, in_order
from decisionnet.core.paths import Paths
from decisionnet.core.policies import Rules
from decisionnet.core.problem import Problem
from decisionnet.graph import DECISION
from decisionnet.model.cohort.folding import cohort_in, folded
from decisionnet.model.compile.pipeline import conditioned
from decisionnet.model.given import Given
from decisionnet.model.network import Network
from decisionnet.model.parameters.collection import Values
from decisionnet.model.parameters.scenarios import (
    Scenarios,
    origins_of_formulas,
    require_filled_rows,
)
from decisionnet.model.policy import Policy
from decisionnet.questions.outcomes.plain import Outcome
from decisionnet.questions.outcomes.steps import StepOutcome, follow_in_any_order
from decisionnet.questions.written_out import WrittenOut
from decisionnet.solvers.ordering.lattice import optima
from decisionnet.solvers.planner import PLANNER
from decisionnet.solvers.risk.worth import worth_of_rules
from decisionnet.solvers.stepwise import expected_total, plan_stepwise
from decisionnet.tensor import SCENARIO, Array

T = TypeVar("T")
Followable = Rules | Paths
_ENTRIES_PER_CHUNK = 16_000_000
_LARGEST_CHUNK = 10_000
_WORK_PER_CHUNK = 2e9


class Batches:
    """It goes to the workers with each chunk, so it holds no clock and no executor.

    A cohort's stages are summed out, and any other model's are written out.
    """

    def __init__(self, net: Network, given: Given | None, varied: Collection[str]) -> None:
        self.model = WrittenOut(folded(net, given, varied), given)
        self._origins = origins_of_formulas(self.model.net, self.model.stages)
        parameters = net.parameters
        require_filled_rows(net, parameters.moved_by(varied))
        self.probe = {name: np.full(2, parameters[name].value or 0.0) for name in varied}
        """Two scenarios at the base values, which show what any number of them will take."""

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self.model, "probe": self.probe, "_origins": self._origins}

    @cached_property
    def base_problem(self) -> Problem:
        return self.problem(self.scenarios({}))

    @cached_property
    def probe_problem(self) -> Problem:
        return self.problem(self.scenarios(self.probe))

    @property
    def budget(self) -> Budget:
        return running_budget()

    def scenarios(self, changes: Values) -> Scenarios:
        count = max(map(np.size, changes.values()), default=1)
        return Scenarios(self.model.net, self.model.plain, self._origins, changes, count)

    def problem(self, scenarios: Scenarios, only: str | None = None) -> Problem:
        plain = self.model.plain
        findings = self.model.findings
        return conditioned(plain, findings, self.budget, problem=scenarios.problem(only))

    def rules(self, policy: Policy) -> Followable:
        """Return a policy in the form that ``earned`` takes, once it has been checked."""
        outcome = follow_in_any_order(self.model.plain, policy, self.model.findings, self.budget)
        return outcome.rules if isinstance(outcome, Outcome) else outcome.paths

    def named(self, rules: Followable) -> Policy:
        """Return such a policy with its names, and its figures at the base values."""
        plain = self.model.plain
        findings = self.model.findings
        limits = self.budget.limits
        if isinstance(rules, Paths):
            listed: Callable[[], list[Any]] = partial(list, rules.steps)
            return StepOutcome(plain, findings, self.base_problem, listed, limits).policy()
        return Outcome(plain, findings, self.base_problem.in_one_line, rules, limits).policy()

    def optimum(self, problem: Problem) -> Array:
        """For a problem that ``plan_entries`` has a figure for."""
        best = (
            optima(problem, self.budget) if problem.free else expected_total(problem, self.budget)
        )
        return np.broadcast_to(best, problem.sizes[SCENARIO])

    def earned(self, problem: Problem, rules: Followable) -> Array:
        if isinstance(rules, Paths):
            problem = rules.followed(problem, self.budget)
            rules = {}
        if not problem.utility.is_neutral:
            return worth_of_rules(problem, problem.rule_tables(rules), self.budget, (SCENARIO,))
        return self.optimum(problem.following(rules))

    def plan_entries(self, problem: Problem) -> int | None:
        """Return what solving holds at its peak, or None if that takes a search."""
        if problem.free:
            forecast = PLANNER.forecast(problem, self.budget)
            return (forecast.memory or 0) // BYTES_PER_ENTRY if forecast.fits else None
        plan = plan_stepwise(problem, self.budget, slicing=False)
        return plan.peak if plan.rest is None else None

    def chunk_size(self, working: int) -> int:
        """For work that holds this many entries for the probe, besides the tables."""
        problem = self.probe_problem
        tables = [t for n, t in problem.tables.items() if problem.graph.kinds[n] != DECISION]
        each = working + 2 * sum(t.array.size for t in tables if SCENARIO in t.axes) + 20
        room = min(_ENTRIES_PER_CHUNK, self.budget.entries / 2)
        cohort = cohort_in(self.model.net)
        in_time = _WORK_PER_CHUNK / cohort.work if cohort else math.inf
        return int(max(min(room / each, in_time, _LARGEST_CHUNK), 1))


def over_chunks(
    work: Callable[[Any], T],
    changes: Mapping[str, Array],
    size: int,
    executor: Executor | None,
    progress: Counter | None,
) -> Iterator[T]:
    """``work`` on each run of ``size`` scenarios, in order."""
    count = len(next(iter(changes.values())))
    starts = range(0, count, size)
    chunks = (({name: each[at : at + size] for name, each in changes.items()},) for at in starts)
    with _blas().limit(limits=1):
        results = in_order(partial(_on_one_thread, work), chunks, executor)
        for start, result in zip(starts, results, strict=True):
            if progress:
                progress(min(start + size, count), count)
            yield result


def _on_one_thread(work: Callable[[Any], T], changes: Mapping[str, Array]) -> T:
    """BLAS rounds differently on more threads, and workers differ in how many they have."""
    with _blas().limit(limits=1):
        return work(changes)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
