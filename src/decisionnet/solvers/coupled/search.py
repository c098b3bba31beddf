"""The anytime search over what is left when no more decisions can be peeled off.

The rest is split into groups that affect no value node in common. Every group first gets a policy
and a bound, so that stopping at any moment after that leaves an answer. Then each in turn is
improved from more starts, bounded more tightly, and closed by the integer program. Where numbers
lie too far apart for that to be trusted, every policy is tried if that is within reach.

The bounds are true whenever it stops. The cost is that of the methods in this package, which name
their sources.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from decisionnet.budget import OPERATIONS_PER_SECOND, Budget, checked
from decisionnet.core.optimum import Method, Optimum, Progress
from decisionnet.core.policies import Rules
from decisionnet.core.problem import Problem
from decisionnet.core.ties import TIE
from decisionnet.errors import LimitError
from decisionnet.graph import VALUE, Graph, reachable
from decisionnet.solvers.bounded.buckets import MiniBuckets, table_sizes
from decisionnet.solvers.coupled.enumeration import (
    Enumeration,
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
from decisionnet.solvers.routine_rules import best_routine
from decisionnet.solvers.stakes import AIM, PROVEN, amounts_met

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


def has_few_policies(group: Problem) -> bool:
    """Return whether trying every policy is quicker than the integer program."""
    if log_policies(group) <= math.log(_FEW_POLICIES) + 1e-9:
        return True
    tried = math.exp(min(log_policies_tried(group), 700) - 1e-9)
    if tried > _MOST_POLICIES_TRIED:
        return False
    return tried * cluster_entries(group.graph, group.sizes) <= _MOST_OPERATIONS_TRIED


class GroupPlan(NamedTuple):
    """One group's nodes in the whole problem, the group on its own, and its method."""

    nodes: list[int]
    problem: Problem
    method: Method
    enumeration: Enumeration | None = None


def weakest(methods: Collection[Method]) -> Method:
    """Return the method that names the search, when the groups have these."""
    order = (Method.LOCAL_SEARCH, Method.INTEGER_PROGRAM, Method.ENUMERATION)
    return next(method for method in order if method in methods)


def program_fits(entries: int, budget: Budget) -> bool:
    return entries <= _MOST_CLUSTER_ENTRIES and budget.fits(entries * ENTRIES_PER_CLUSTER_ENTRY)


def search(
    plans: Sequence[GroupPlan], budget: Budget, progress: Progress | None, *, forced: bool
) -> Optimum[Rules]:
    """Return the best policy that can be found in the time. A ``forced`` method goes first."""
    groups = [_Group(plan, budget, forced=forced) for plan in checked(plans)]

    def totals() -> tuple[float, float]:
        lower = math.fsum(group.best.value for group in groups)
        upper = math.fsum(g.upper if g.open_gap else g.best.value for g in groups)
        if any(group.open_gap for group in groups):
            upper = max(upper, math.nextafter(lower, math.inf))
        return lower, max(lower, upper)

    def report() -> None:
        if progress:
            progress(*totals())

    # A group that needs more than its share of the time gets what the others leave.
    for _ in range(2 if len(groups) > 1 else 1):
        waiting = [group for group in groups if group.gap]
        for done, group in enumerate(reversed(waiting)):
            improve = partial(group.improve, budget.share(1 / (len(waiting) - done)), report)
            budget.attempt(improve, overtime=True)
    rules = {decision: rule for group in groups for decision, rule in group.rules(budget).items()}
    name = weakest({group.method for group in groups})
    slack = math.fsum(max(group.upper - group.best.value - group.open_gap, 0) for group in groups)
    return Optimum(*totals(), name, rules, slack=slack)


class _Group:
    """One group's best policy so far, its bound, and the amounts that the policy meets."""

    best: Candidate

    def __init__(self, plan: GroupPlan, budget: Budget, *, forced: bool) -> None:
        self.nodes = plan.nodes
        self.problem = plan.problem
        self.method = plan.method
        self.budget = budget
        self.forced = forced
        self.amounts = 0.0
        if plan.enumeration:
            self._settle(plan.enumeration.run())
            return
        self._adopt(self.local.climb(0, budget.share(0)))
        self.upper = self.problem.ceiling()
        self.depth = 0
        budget.attempt(partial(self._relax, budget), overtime=True)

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

    def rules(self, budget: Budget) -> Rules:
        rules = self.best.rules
        if not self.problem.least_chance and not budget.should_stop():
            with suppress(LimitError):
                rules = (
                    budget.attempt(lambda: self.local.with_rare_rows_mended(rules, budget)) or rules
                )
        return {self.nodes[d]: rule.renumbered(self.nodes) for d, rule in rules.items()}

    def _settle(self, best: Optimum[Rules]) -> None:
        self.best = Candidate(best.lower, best.rules)
        self.upper = best.upper

    def _enumerate(self, budget: Budget) -> bool:
        """Settle the group by trying every policy, unless there are too many."""
        try:
            self._settle(Enumeration(self.problem, budget).run())
        except LimitError:
            return False
        self.method = Method.ENUMERATION
        return True

    def improve(self, budget: Budget, report: Callable[[], None]) -> None:
        report()
        self._consider(self.local.improve(self.best.rules, budget))
        brief = budget.share(1 / 5)
        if self.gap:
            observed = self.problem.graph.parents.__getitem__
            _, rules = best_routine(self.problem, observed, self.local.worth, brief.share(1 / 4))
            self._consider(self.local.improve(rules, brief))
        for seed in range(1, _STARTS):
            if self.gap and not brief.should_stop():
                self._consider(self.local.climb(seed, brief))
                report()
        brief = budget.share(1 / 5)
        # Going deeper costs more each time, so it stops once it gains little.
        while (gap := self.gap) and self._relax(brief.share(1 / 5)):
            report()
            if self.gap > 0.9 * gap and self.depth > 2:
                break
        if self.method != Method.LOCAL_SEARCH:
            if self.gap and not budget.should_stop():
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
                    self.upper = min(self.upper, float(relaxed.value))
                    self.depth = self.depth + 1
                    return True
        return False

    def _narrow(self, budget: Budget, report: Callable[[], None]) -> None:
        """With no room for the integer program, spend the time on bounds, and on more starts."""
        for largest in table_sizes(budget):
            with suppress(LimitError):
                buckets = partial(MiniBuckets, self.problem, largest, budget)
                if not self.gap or not (found := budget.share(1 / 4).attempt(buckets)):
                    break
                self.upper = min(self.upper, found.upper)
                report()
        while self.gap and self._relax(budget.share(1 / 2)):
            report()
        for seed in range(_STARTS, 25 * _STARTS):
            if self.gap and not budget.should_stop():
                self._consider(self.local.climb(seed, budget))
                report()

    def _prove(self, budget: Budget, report: Callable[[], None]) -> None:
        program = IntegerProgram(self.problem)
        doubtful = not program.is_well_scaled(AIM * self.amounts)
        if doubtful and not self.forced and self._enumerate(in_reserve(budget)):
            return
        self._run_program(program, budget, report)
        if (
            (self.gap or doubtful)
            and not budget.should_stop()
            and self._enumerate(in_reserve(budget))
        ):
            return
        # A policy that meets next to nothing is proven only by showing that all others earn less.
        for _ in range(_MOST_EXCLUSIONS):
            if self.open_gap and not budget.should_stop():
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
