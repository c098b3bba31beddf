"""The anytime search over what is left when no more decisions can be peeled off.

The rest is split into groups that affect no value node in common. Every group first gets a policy
and a bound, so that stopping at any moment after that leaves an answer. Then each in turn is
improved from more starts, bounded more tightly, and closed by the integer program. Where numbers
lie too far apart for that to be trusted, every policy is tried if that is within reach.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial

from decisionnet.errors import LimitError
from decisionnet.graph import VALUE, Graph, reachable
from decisionnet.limits import OPERATIONS_PER_SECOND, Budget, attempt_within
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.bounded.buckets import Buckets, table_sizes
from decisionnet.solvers.coupled.enumeration import (
    enumerate_policies,
    in_reserve,
    log_policies,
    log_policies_tried,
)
from decisionnet.solvers.coupled.integer_program import (
    ENTRIES_PER_CLUSTER_ENTRY,
    IntegerProgram,
    cluster_entries,
)
from decisionnet.solvers.coupled.local_search import Candidate, LocalSearch
from decisionnet.solvers.coupled.relaxation import plan_relaxed
from decisionnet.solvers.optimum import Optimum, Progress, shifted
from decisionnet.solvers.stakes import AIM, PROVEN, amounts_met, separate
from decisionnet.solvers.ties import TIE

_FEW_POLICIES = 2**12
# More policies than those are tried if each takes little work.
_MOST_POLICIES_TRIED = 2**15
_MOST_OPERATIONS_TRIED = 2 * 10**9
_MOST_EXCLUSIONS = 3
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
    tried = math.exp(min(log_policies_tried(group), 700) - 1e-9)
    few = log_policies(group) <= math.log(_FEW_POLICIES) + 1e-9
    quick = (
        tried <= _MOST_POLICIES_TRIED
        and tried * cluster_entries(group.graph, group.sizes) <= _MOST_OPERATIONS_TRIED
    )
    return "enumeration" if few or quick else "integer-program"


def program_fits(entries: int, budget: Budget) -> bool:
    return entries <= _MOST_CLUSTER_ENTRIES and budget.fits(entries * ENTRIES_PER_CLUSTER_ENTRY)


def search(
    problem: Problem, budget: Budget, method: str | None = None, progress: Progress | None = None
) -> Optimum:
    """The best policy that can be found in the time. The problem's arcs are written out."""
    stakes = separate(problem)
    problem = stakes.at_stake
    constant = stakes.common(budget)
    members = independent_groups(problem.graph)
    groups = [_Group(problem, problem.ancestors(each), budget, method) for each in members]

    def totals() -> tuple[float, float]:
        lower = math.fsum(group.best.value for group in groups)
        upper = math.fsum(g.upper if g.open_gap else g.best.value for g in groups)
        if any(group.open_gap for group in groups):
            upper = max(upper, math.nextafter(lower, math.inf))
        return shifted(lower, upper, constant)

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

    rules = {decision: rule for group in groups for decision, rule in group.rules(budget).items()}
    methods = {group.method for group in groups}
    name = next(m for m in ("local-search", "integer-program", "enumeration") if m in methods)
    slack = math.fsum(max(group.upper - group.best.value - group.open_gap, 0) for group in groups)
    return Optimum(*totals(), name, rules, slack=slack)


class _Group:
    """One group's best policy so far, its bound, and the amounts that the policy meets."""

    best: Candidate

    def __init__(
        self, whole: Problem, nodes: list[int], budget: Budget, method: str | None
    ) -> None:
        self.nodes = nodes
        self.problem = whole.part(nodes)
        self.budget = budget
        self.asked = method
        self.amounts = 0.0
        if (method or method_for(self.problem)) == "enumeration" and self._enumerate(budget):
            self.method = "enumeration"
            return
        self.method = "local-search"
        self._adopt(self.local.climb(0, budget.within(0)))
        self.upper = self.problem.ceiling()
        self.depth = 0
        self._relax(budget)

    @cached_property
    def local(self) -> LocalSearch:
        return LocalSearch(self.problem, self.budget)

    @property
    def gap(self) -> float:
        """The gap, if it is still worth narrowing."""
        return self._gap_beyond(AIM)

    @property
    def open_gap(self) -> float:
        """The gap, unless it is narrow enough for a proof."""
        return self._gap_beyond(PROVEN / 2)

    def _gap_beyond(self, share: float) -> float:
        gap = self.upper - self.best.value
        return gap if gap > share * self.amounts else 0.0

    def rules(self, budget: Budget) -> dict[int, Choices]:
        rules = self.best.rules
        if not self.problem.least_chance and budget.seconds_left:
            with suppress(LimitError):
                rules = self.local.with_rare_rows_mended(rules, budget)
        return {self.nodes[d]: rule.renumbered(self.nodes) for d, rule in rules.items()}

    def _enumerate(self, budget: Budget) -> bool:
        """Settle the group by trying every policy, unless there are too many."""
        try:
            self.best = Candidate(*enumerate_policies(self.problem, budget))
        except LimitError:
            return False
        self.upper = self.best.value
        return True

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
        self.amounts = amounts_met(self.problem, candidate.rules, self.budget)
        self.best = candidate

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
        program = IntegerProgram(self.problem)
        doubtful = not program.is_well_scaled(AIM * self.amounts)
        if doubtful and not self.asked and self._enumerate(in_reserve(budget)):
            self.method = "enumeration"
            return
        self.method = "integer-program"
        self._run_program(program, budget, report)
        if (self.gap or doubtful) and budget.seconds_left and self._enumerate(in_reserve(budget)):
            return
        # A policy that meets next to nothing is proven only by showing that all others earn less.
        for _ in range(_MOST_EXCLUSIONS):
            if self.open_gap and budget.seconds_left:
                program.exclude(self.best.rules, budget)
                self._run_program(program, budget, report, excluded=self.best.value)

    def _run_program(
        self,
        program: IntegerProgram,
        budget: Budget,
        report: Callable[[], None],
        *,
        excluded: float = -math.inf,
    ) -> None:
        """Take what the program offers. ``excluded`` is the most that it has been kept from."""
        before = self.upper

        def hear(claim: float) -> None:
            # A claim that a known policy beats shows that the solver's arithmetic broke down.
            bound = max(claim, excluded)
            credible = bound >= self.best.value - TIE * self.amounts
            self.upper = min(before, bound) if credible else before

        def watch(claim: float) -> None:
            hear(claim)
            report()

        proof = program.solve(self.best.rules, AIM * self.amounts, budget, watch)
        for rules in proof.offers:
            self._consider(self.local.improve(rules, budget))
        hear(proof.upper)
        if proof.interrupted:
            raise KeyboardInterrupt
