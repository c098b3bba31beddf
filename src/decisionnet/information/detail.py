"""The rest of one answer: the informed policy, each report, and the range over dependences."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.information.ceiling import ceiling
from decisionnet.information.dependence import UNBOUNDED, extremes, has_freedom
from decisionnet.information.lanes import Bounds, Question
from decisionnet.information.setting import Informed
from decisionnet.limits import Budget
from decisionnet.model.findings import conditioned
from decisionnet.model.policy import number_policy
from decisionnet.model.problem import Choices
from decisionnet.model.results import Solution
from decisionnet.solvers.dispatch import optimise, solution
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.optimum import Optimum
from decisionnet.tensor import Factor, size_of

if TYPE_CHECKING:
    from decisionnet.information.inquiry import Inquiry


@dataclass(frozen=True)
class Report:
    """One thing that the information could say (Xu 2003, 2-2)."""

    observed: dict[str, str]
    probability: float
    value: float
    """The expected total after it, less the baseline. Bad news makes it negative."""
    choice: str | None
    """What the first decision that is told then takes, if the report alone settles that."""


class Detail:
    def __init__(
        self, inquiry: Inquiry, question: Question, joint: Mapping[str, Any], optimum: Bounds
    ) -> None:
        self.inquiry, self.setting, self.question = inquiry, inquiry.setting, question
        self.joint, self.optimum = joint, optimum

    def _budget(self) -> Budget:
        """These are asked for later, so each starts the clock again."""
        return Budget(self.setting.budget.max_memory, self.inquiry.time_limit)

    @cached_property
    def informed(self) -> Informed:
        return self.setting.informed(self.question, self.joint)

    @cached_property
    def _best(self) -> Optimum:
        return optimise(self.setting.problem_of(self.informed.net), self._budget())

    @cached_property
    def solution(self) -> Solution:
        net, setting, best = self.informed.net, self.setting, self._best
        whole = conditioned(net, setting.findings, setting.budget)
        best = best._replace(
            lower=best.lower + setting.constant, upper=best.upper + setting.constant
        )
        return solution(net, setting.findings, whole, best, setting.budget)

    def baseline_rules(self) -> dict[int, Choices]:
        """The best policy without the information, numbered for the informed network."""
        return number_policy(self.informed.net, self.inquiry.baseline_policy, self.setting.findings)

    @cached_property
    def chance_of_change(self) -> float:
        net, budget = self.informed.net, self._budget()
        problem = self.setting.problem_of(net)
        old, new = self.baseline_rules(), self._best.rules
        told = [net.numbers[name] for name in self.setting.names(self.question.told)]
        keep = tuple({node: None for d in told for node in (*new[d].observed, *old[d].observed)})
        budget.require(4 * size_of(keep, problem.sizes), "Finding the chance of a change")
        changed = np.zeros([problem.sizes[node] for node in keep], dtype=bool)
        for decision in told:
            rule, before = new[decision], old[decision].tabulated(problem.sizes)
            # Keeping the old choice is no change where it is still as good as any.
            tied = self.solution.policy[net.names[decision]].tied()
            was = Factor(before.observed, before.options).aligned(keep)
            for option in range(problem.sizes[decision]):
                stays = rule._replace(options=tied[..., option].T.astype(int)).tabulated(
                    problem.sizes
                )
                changed |= (was == option) & (
                    Factor(rule.observed, stays.options).aligned(keep) == 0
                )
        chances = DenseEvaluator(problem, new, budget).split(keep)[0]
        return min(float((chances * changed).sum()), 1.0)

    @cached_property
    def reports(self) -> list[Report]:
        (net, report, _), budget = self.informed, self._budget()
        problem = conditioned(net, self.setting.findings, budget)
        first = min(net.numbers[name] for name in self.setting.names(self.question.told))
        keep = (*[net.numbers[name] for name in report], first)
        budget.require(40 * size_of(keep, problem.sizes), "Listing the reports")
        chances, weighted = DenseEvaluator(problem, self._best.rules, budget).split(keep)
        baseline = self.inquiry.base.lower + self.setting.constant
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
        setting, gain, budget = self.setting, self.inquiry.gain, self._budget()
        _, lower, upper = gain(self.optimum)
        found = UNBOUNDED
        if not setting.is_influenced(self.question):
            return lower, upper, lower == upper
        if self.optimum.method == self.inquiry.TOO_COSTLY:
            return lower, upper, False
        with suppress(LimitError):
            independent = setting.informed(self.question, {}) if self.joint else self.informed
            if not has_freedom(independent):
                return lower, upper, lower == upper
            found = extremes(setting, independent, budget)
        highest = found.highest
        if not found.tight:
            highest = min(highest, ceiling(setting.problem, self.question, budget))
        _, lowest, highest = gain(Bounds(max(found.lowest, self.inquiry.base.lower), highest, ""))
        exact = self.inquiry.base.lower == self.inquiry.base.upper
        return min(lowest, upper), max(highest, lower), found.tight and exact
