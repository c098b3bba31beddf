"""The anytime search over what is left when no more decisions can be peeled off.

The rest is split into groups that affect no value node in common. Every group first gets a policy
and a bound, so that stopping at any moment after that leaves an answer. Then each in turn is
improved from more starts, bounded more tightly, and closed by the integer program.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.graph import VALUE, Graph, reachable
from decisionnet.limits import OPERATIONS_PER_SECOND, Budget, attempt_within
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.bounded.buckets import Buckets, table_sizes
from decisionnet.solvers.coupled.enumeration import enumerate_policies, log_policies
from decisionnet.solvers.coupled.integer_program import (
    ENTRIES_PER_CLUSTER_ENTRY,
    IntegerProgram,
    cluster_entries,
)
from decisionnet.solvers.coupled.local_search import Candidate, LocalSearch
from decisionnet.solvers.coupled.relaxation import plan_relaxed
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.optimum import Optimum, Progress
from decisionnet.solvers.stepwise import expected_total
from decisionnet.tensor import Factor

PROOF_TOLERANCE = 1e-8
"""A group is proven when its gap is at most this share of its value nodes' expected size."""

_MOST_POLICIES_TRIED = 4096
_MOST_CLUSTER_ENTRIES = 1_000_000
_STARTS = 4
_DEEPEST_RELAXATION = 8


def independent_groups(graph: Graph) -> list[list[int]]:
    """Decisions and value nodes, in groups that no decision's influence crosses."""
    influenced = reachable(graph.children, graph.decisions)
    influenced &= reachable(graph.parents, [*graph.values, *graph.decisions])
    links = [
        [other for other in (*parents, *children) if other in influenced]
        for parents, children in zip(graph.parents, graph.children, strict=True)
    ]
    groups = []
    for decision in graph.decisions:
        if decision in influenced:
            group = reachable(links, [decision])
            influenced -= group
            groups.append(sorted(n for n in group if n in graph.turn or graph.kinds[n] == VALUE))
    return groups


def method_for(group: Problem) -> str:
    few = log_policies(group) <= math.log(_MOST_POLICIES_TRIED) + 1e-9
    return "enumeration" if few else "integer-program"


def program_fits(entries: int, budget: Budget) -> bool:
    return entries <= _MOST_CLUSTER_ENTRIES and budget.fits(entries * ENTRIES_PER_CLUSTER_ENTRY)


def search(
    problem: Problem, budget: Budget, method: str | None = None, progress: Progress | None = None
) -> Optimum:
    """The best policy that can be found in the time. The problem's arcs are written out."""
    members = independent_groups(problem.graph)
    steady = set(problem.graph.values).difference(*members)
    constant = float(expected_total(problem.part(problem.ancestors(list(steady))), budget))
    groups = [_Group(problem, problem.ancestors(each), budget, method) for each in members]

    def totals() -> tuple[float, float]:
        lower = constant + math.fsum(group.best.value for group in groups)
        return lower, lower + math.fsum(group.gap for group in groups)

    def report() -> None:
        if progress:
            progress(*totals())

    try:
        # A group that needs more than its share of the time gets what the others leave.
        for _ in range(2 if len(groups) > 1 else 1):
            waiting = [group for group in groups if group.gap]
            for left, group in enumerate(reversed(waiting)):
                group.improve(budget.within(budget.seconds_left / (len(waiting) - left)), report)
    except KeyboardInterrupt:
        budget.stop()

    rules = {decision: rule for group in groups for decision, rule in group.rules().items()}
    methods = {group.method for group in groups}
    name = next(m for m in ("local-search", "integer-program", "enumeration") if m in methods)
    return Optimum(*totals(), name, rules)


class _Group:
    """One group's best policy so far, and its bound."""

    best: Candidate
    tolerance: float

    def __init__(
        self, whole: Problem, nodes: list[int], budget: Budget, method: str | None
    ) -> None:
        self.nodes, self.problem = nodes, whole.part(nodes)
        self.method = method or method_for(self.problem)
        if self.method == "enumeration":
            with suppress(LimitError):
                self.best = Candidate(*enumerate_policies(self.problem, budget))
                self.upper, self.tolerance = self.best.value, 0.0
                return
        self.method = "local-search"
        self.local = LocalSearch(self.problem, budget)
        self.budget = budget
        self._adopt(self.local.climb(0, budget.within(0)))
        self.upper = self.problem.ceiling()
        self.depth = 0
        self._relax(budget)

    @property
    def gap(self) -> float:
        gap = self.upper - self.best.value
        return gap if gap > self.tolerance else 0.0

    def rules(self) -> dict[int, Choices]:
        return {self.nodes[d]: rule.renumbered(self.nodes) for d, rule in self.best.rules.items()}

    def improve(self, budget: Budget, report: Callable[[], None]) -> None:
        report()
        self._consider(self.local.improve(self.best.rules, budget))
        brief = budget.within(budget.seconds_left / 5)
        for seed in range(1, _STARTS):
            if self.gap and brief.seconds_left:
                self._consider(self.local.climb(seed, brief))
                report()
        brief = budget.within(budget.seconds_left / 5)
        # Going deeper costs more each time, so it stops once it gains little.
        while (gap := self.gap) and self._relax(brief.within(brief.seconds_left / 5)):
            report()
            if self.gap > 0.9 * gap and self.depth > 2:
                break
        if program_fits(cluster_entries(self.problem.graph, self.problem.sizes), budget):
            if self.gap and budget.seconds_left:
                self._prove(budget, report)
        else:
            self._narrow(budget, report)
        report()

    def _consider(self, candidate: Candidate) -> None:
        if candidate.value > self.best.value:
            self._adopt(candidate)

    def _adopt(self, candidate: Candidate) -> None:
        # The size of the largest utility would not do: it may be a penalty that is never met.
        problem = self.problem
        sizes = {
            v: Factor(problem.tables[v].axes, np.asarray(abs(problem.tables[v].array)))
            for v in problem.graph.values
        }
        absolute = replace(problem, tables={**problem.tables, **sizes})
        size = DenseEvaluator(absolute, candidate.rules, self.budget).total()
        smallest = min(t.array.min(where=t.array > 0, initial=1.0) for t in sizes.values())
        self.best, self.tolerance = candidate, PROOF_TOLERANCE * (size or float(smallest))

    def _relax(self, budget: Budget) -> bool:
        """Tighten the bound by one more step, unless that would not fit the memory or the time."""
        seconds = budget.seconds_left if self.depth else max(budget.seconds_left, 1)
        with suppress(LimitError):
            if seconds and self.depth <= _DEEPEST_RELAXATION:
                relaxed = plan_relaxed(self.problem, self.depth, budget)
                if 10 * relaxed.operations <= OPERATIONS_PER_SECOND * seconds:
                    relaxed.run()
                    self.upper, self.depth = min(self.upper, float(relaxed.value)), self.depth + 1
                    return True
        return False

    def _narrow(self, budget: Budget, report: Callable[[], None]) -> None:
        """With no room for the integer program, spend the time on bounds, and on more starts."""
        for largest in table_sizes(budget):
            with suppress(LimitError):
                buckets = partial(Buckets, self.problem, largest, budget)
                if not self.gap or not (found := attempt_within(budget.seconds_left / 4, buckets)):
                    break
                self.upper = min(self.upper, found.upper)
                report()
        while self.gap and self._relax(budget.within(budget.seconds_left / 2)):
            report()
        for seed in range(_STARTS, 25 * _STARTS):
            if self.gap and budget.seconds_left:
                self._consider(self.local.climb(seed, budget))
                report()

    def _prove(self, budget: Budget, report: Callable[[], None]) -> None:
        before = self.upper

        def watch(bound: float) -> None:
            self.upper = min(before, bound)
            report()

        self.method = "integer-program"
        proof = IntegerProgram(self.problem).solve(self.best.rules, self.tolerance, budget, watch)
        # The solver's own objective has its tolerances in it, so its policy is evaluated afresh.
        if proof.rules is not None:
            self._consider(self.local.improve(proof.rules, budget))
        # A bound below a policy that has been evaluated means that its arithmetic broke down.
        credible = proof.upper >= self.best.value - self.tolerance
        self.upper = min(before, proof.upper) if credible else before
        if proof.interrupted:
            raise KeyboardInterrupt
