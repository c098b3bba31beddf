"""The rest of one answer: the informed policy, each report, and the range over dependences."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from decisionnet.budget import Budget, Limits, checked, deferred
from decisionnet.core.optimum import Method, Optimum
from decisionnet.core.policies import Rules
from decisionnet.core.ties import TIE
from decisionnet.errors import LimitError
from decisionnet.model.compile.pipeline import compile_model, conditioned
from decisionnet.model.compile.policies import number_policy
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.questions.information.baseline import Baseline
from decisionnet.questions.information.ceiling import ceiling
from decisionnet.questions.information.dependence import UNBOUNDED, extremes, has_freedom
from decisionnet.questions.information.results import DependenceRange, Report
from decisionnet.questions.information.setting import InformationProblem, Informed
from decisionnet.questions.named_optimum import solution
from decisionnet.questions.results import Solution
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.planner import PLANNER, optimise
from decisionnet.solvers.risk.worth import worth_of_rules
from decisionnet.solvers.shared_pass import Bounds, Question
from decisionnet.solvers.staged.shortened import while_running
from decisionnet.solvers.stakes import without_constants
from decisionnet.tensor import Factor, plan_contraction, size_of

_DETAILS = "Going through the reports"
_MOST_MEMORY = 1_000_000_000
_ENTRIES_PER_REPORT = 1000


@dataclass(eq=False)
class Detail:
    """Each figure is worked out when it is first read, under the question's limits."""

    setting: InformationProblem
    baseline: Baseline
    question: Question
    joint: Mapping[str, Any]
    optimum: Bounds

    @property
    def limits(self) -> Limits:
        return self.setting.limits

    @property
    def has_policy(self) -> bool:
        return self.optimum.method is not Method.BOUNDS

    @property
    def network(self) -> Network:
        return self.informed.net

    @property
    def policy(self) -> Policy:
        return self.solution.policy

    @cached_property
    def informed(self) -> Informed:
        return self.setting.informed(self.question, self.joint)

    @deferred
    def _best(self, budget: Budget) -> Optimum[Rules]:
        net = self.informed.net
        best = optimise(self.setting.problem_of(net, budget), budget)
        return best._replace(rules=_without_clocks(net, best.rules))

    @deferred
    def solution(self, budget: Budget) -> Solution:
        compiled = compile_model(self.informed.net, self.setting.findings, budget)
        if not self.informed.net.has_fixed_order:
            return solution(compiled, PLANNER.optimise(compiled.problem, budget), budget)
        return solution(compiled, self._best.plus(self.setting.constant), budget)

    def baseline_rules(self) -> Rules:
        """Return the best policy without the information, numbered for the informed network."""
        net = self.informed.net
        return _without_clocks(
            net, number_policy(net, self.setting.best_policy, self.setting.findings)
        )

    @deferred
    def chance_of_change(self, whole: Budget) -> float | None:
        """One less the chance that every informed decision would do as well to keep its choice."""
        net = self.informed.net
        if not net.has_fixed_order:
            return None
        budget = self._small_budget(whole)
        problem = self.setting.problem_of(net, budget)
        old = self.baseline_rules()
        followed = DenseEvaluator(problem, self._best.rules, budget).followed
        told = self.setting.names(self.setting.remembering(self.question.told))
        keeping = []
        for name in told:
            rule = self._best.rules[net.numbers[name]]
            before = old[net.numbers[name]]
            axes = tuple(dict.fromkeys((*rule.observed, *before.observed)))
            budget.require(size_of((*axes, net.numbers[name]), problem.sizes), _DETAILS)
            was = Factor(before.observed, before.tabulated(problem.sizes).options).aligned(axes)
            keeps = np.zeros([problem.sizes[node] for node in axes])
            for option, tied in enumerate(self.policy[name].tied().T):
                good = rule._replace(options=tied.astype(int)).tabulated(problem.sizes).options
                keeps += (was == option) & (Factor(rule.observed, good).aligned(axes) == 1)
            keeping.append(Factor(axes, keeps))
        above = followed.ancestors([axis for factor in keeping for axis in factor.axes])
        factors = keeping + [followed.tables[node] for node in above]
        plan = plan_contraction([factor.axes for factor in factors], (), problem.sizes)
        budget.require(plan.peak, _DETAILS)
        changed = 1 - float(plan.result([factor.array for factor in factors]))
        return changed if changed > 1e-14 else 0.0

    def _small_budget(self, whole: Budget) -> Budget:
        """Refuses at once where the reports alone are too many to go through."""
        net, report, _ = self.informed
        budget = whole.share(max_memory=_MOST_MEMORY)
        budget.require(
            _ENTRIES_PER_REPORT * size_of([net.numbers[n] for n in report], net.problem.sizes),
            _DETAILS,
        )
        return budget

    @deferred
    def reports(self, whole: Budget) -> list[Report]:
        (net, report, _) = self.informed
        if not net.has_fixed_order:
            return []
        budget = self._small_budget(whole)
        problem = conditioned(net, self.setting.findings, budget)
        problem = without_constants(problem, problem.constants)
        first = min(net.numbers[name] for name in self.setting.names(self.question.told))
        keep = (*[net.numbers[name] for name in report], first)
        chances, weighted = DenseEvaluator(problem, self._best.rules, budget).split(keep)
        informed = float(weighted.sum())
        if not problem.utility.is_neutral:
            rules = problem.rule_tables(self._best.rules)
            informed = float(worth_of_rules(problem, rules, budget))
            weighted = chances * worth_of_rules(problem, rules, budget, keep[:-1])[..., None]
        baseline = informed - (self._best.lower - self.baseline.bounds.lower)
        reports = []
        for row in map(tuple, checked(np.argwhere(chances.sum(axis=-1) > 0).tolist())):
            chance = float(chances[row].sum())
            chosen = np.flatnonzero(chances[row])
            reports.append(
                Report(
                    {
                        name: net[name].states[state]
                        for name, state in zip(report, row, strict=True)
                    },
                    chance,
                    _change(baseline, float(weighted[row].sum()) / chance),
                    net.states[first][chosen[0]] if len(chosen) == 1 else None,
                )
            )
        return reports

    @deferred
    def dependence_range(self, budget: Budget) -> DependenceRange:
        _, lower, upper = self.baseline.gain(self.optimum)
        if not self.setting.is_influenced(self.question):
            return DependenceRange(lower, upper, tight=lower == upper)
        if not self.has_policy:
            return DependenceRange(lower, upper, tight=False)
        # A table has one of these for each entry, so none may take all the time.
        brief = budget.share(1 / 10, max_memory=_MOST_MEMORY)
        work = partial(self._range, lower, upper, brief)
        if not budget.should_stop() and (found := brief.attempt(work, overtime=True)):
            return found
        return DependenceRange(
            0.0, self.baseline.most_gained(self.baseline.loosest.upper), tight=False
        )

    def _range(self, lower: float, upper: float, budget: Budget) -> DependenceRange:
        setting = self.setting
        baseline = self.baseline
        found = UNBOUNDED
        with suppress(LimitError):
            independent = setting.informed(self.question, {}) if self.joint else self.informed
            if not has_freedom(independent):
                return DependenceRange(lower, upper, tight=lower == upper)
            if not setting.net.attitude and setting.net.has_fixed_order:
                found = extremes(setting, independent, budget)
        highest = found.highest
        if not found.tight:
            highest = min(highest, ceiling(setting.problem, self.question, budget))
        gain = baseline.gain(
            Bounds(max(found.lowest, baseline.bounds.lower), highest, Method.BOUNDS)
        )
        is_tight = found.tight and baseline.is_exact
        return DependenceRange(min(gain.lower, upper), max(gain.upper, lower), tight=is_tight)


def _without_clocks(net: Network, rules: Rules) -> Rules:
    """Return rules that act as if time never ran out, where stages have random lengths."""
    clocks = {net.numbers[name] for name in net.clocks}
    return {decision: while_running(rule, clocks) for decision, rule in rules.items()}


def _change(before: float, after: float) -> float:
    return 0.0 if math.isclose(before, after, rel_tol=TIE) else after - before
