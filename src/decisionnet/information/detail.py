"""The rest of one answer: the informed policy, each report, and the range over dependences."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.information.ceiling import ceiling
from decisionnet.information.dependence import UNBOUNDED, extremes, has_freedom
from decisionnet.information.lanes import Bounds, Question
from decisionnet.information.results import Report
from decisionnet.information.setting import Informed
from decisionnet.limits import Budget
from decisionnet.model.findings import conditioned
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy, number_policy
from decisionnet.model.problem import Choices
from decisionnet.model.results import Solution
from decisionnet.solvers.dispatch import optimise, solution
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.optimum import Optimum
from decisionnet.solvers.risk.worth import worth_of_rules
from decisionnet.solvers.staged.solving import without_clocks
from decisionnet.solvers.stakes import without_constants
from decisionnet.tensor import Factor, plan_contraction, size_of

if TYPE_CHECKING:
    from decisionnet.information.inquiry import Inquiry

_DETAILS = "Going through the reports"
_MOST_MEMORY = 1_000_000_000
_ENTRIES_PER_REPORT = 1000


class Detail:
    def __init__(
        self, inquiry: Inquiry, question: Question, joint: Mapping[str, Any], optimum: Bounds
    ) -> None:
        self.inquiry, self.setting, self.question = inquiry, inquiry.setting, question
        self.joint, self.optimum = joint, optimum

    def _budget(self) -> Budget:
        """These are asked for later, so each starts the clock again."""
        return Budget(self.setting.budget.max_memory, self.inquiry.time_limit)

    @property
    def has_policy(self) -> bool:
        return self.optimum.method != self.inquiry.TOO_COSTLY

    @property
    def network(self) -> Network:
        return self.informed.net

    @property
    def policy(self) -> Policy:
        return self.solution.policy

    @cached_property
    def informed(self) -> Informed:
        return self.setting.informed(self.question, self.joint)

    @cached_property
    def _best(self) -> Optimum:
        best = optimise(self.setting.problem_of(self.informed.net), self._budget())
        return best._replace(rules=without_clocks(self.informed.net, best.rules))

    @cached_property
    def solution(self) -> Solution:
        net, setting, best = self.informed.net, self.setting, self._best
        whole = conditioned(net, setting.findings, setting.budget)
        return solution(net, setting.findings, whole, best.plus(setting.constant), setting.budget)

    def baseline_rules(self) -> dict[int, Choices]:
        """The best policy without the information, numbered for the informed network."""
        net = self.informed.net
        return without_clocks(
            net, number_policy(net, self.inquiry.baseline_policy, self.setting.findings)
        )

    @cached_property
    def chance_of_change(self) -> float:
        """One less the chance that every informed decision would do as well to keep its choice."""
        net, budget = self.informed.net, self._small_budget()
        problem, old = self.setting.problem_of(net), self.baseline_rules()
        followed = DenseEvaluator(problem, self._best.rules, budget).followed
        told = self.setting.names(self.setting.remembering(self.question.told))
        keeping = []
        for name in told:
            rule, before = self._best.rules[net.numbers[name]], old[net.numbers[name]]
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

    def _small_budget(self) -> Budget:
        """Refuses at once where the reports alone are too many to go through."""
        net, report, _ = self.informed
        budget = self._budget().within(max_memory=_MOST_MEMORY)
        budget.require(
            _ENTRIES_PER_REPORT * size_of([net.numbers[n] for n in report], net.problem.sizes),
            _DETAILS,
        )
        return budget

    @cached_property
    def reports(self) -> list[Report]:
        (net, report, _), budget = self.informed, self._small_budget()
        problem = conditioned(net, self.setting.findings, budget)
        problem = without_constants(problem, problem.constants)
        first = min(net.numbers[name] for name in self.setting.names(self.question.told))
        keep = (*[net.numbers[name] for name in report], first)
        chances, weighted = DenseEvaluator(problem, self._best.rules, budget).split(keep)
        informed = float(weighted.sum())
        if problem.attitude:
            rules = problem.rule_tables(self._best.rules)
            informed = float(worth_of_rules(problem, rules, budget))
            weighted = chances * worth_of_rules(problem, rules, budget, keep[:-1])[..., None]
        baseline = informed - (self._best.lower - self.inquiry.base.lower)
        reports = []
        for row in map(tuple, np.argwhere(chances.sum(axis=-1) > 0).tolist()):
            chance, chosen = float(chances[row].sum()), np.flatnonzero(chances[row])
            reports.append(
                Report(
                    {
                        name: net[name].states[state]
                        for name, state in zip(report, row, strict=True)
                    },
                    chance,
                    float(weighted[row].sum()) / chance - baseline,
                    net.states[first][chosen[0]] if len(chosen) == 1 else None,
                )
            )
        return reports

    @cached_property
    def dependence_range(self) -> tuple[float, float, bool]:
        _, lower, upper = self.inquiry.gain(self.optimum)
        if not self.setting.is_influenced(self.question):
            return lower, upper, lower == upper
        if self.optimum.method == self.inquiry.TOO_COSTLY:
            return lower, upper, False
        if found := self.inquiry.with_spare_time(lambda: self._range(lower, upper)):
            return found
        return 0.0, self.inquiry.gain(self.inquiry.loosest)[2], False

    def _range(self, lower: float, upper: float) -> tuple[float, float, bool]:
        setting, gain = self.setting, self.inquiry.gain
        budget = self._budget().within(max_memory=_MOST_MEMORY)
        found = UNBOUNDED
        with suppress(LimitError):
            independent = setting.informed(self.question, {}) if self.joint else self.informed
            if not has_freedom(independent):
                return lower, upper, lower == upper
            if not setting.net.attitude:
                found = extremes(setting, independent, budget)
        highest = found.highest
        if not found.tight:
            highest = min(highest, ceiling(setting.problem, self.question, budget))
        _, lowest, highest = gain(Bounds(max(found.lowest, self.inquiry.base.lower), highest, ""))
        exact = self.inquiry.base.lower == self.inquiry.base.upper
        return min(lowest, upper), max(highest, lower), found.tight and exact
