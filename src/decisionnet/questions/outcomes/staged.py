"""What a policy earns in a staged model, and how the states move under it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from decisionnet.budget import Budget, Limits, checked, deferred
from decisionnet.errors import LimitError
from decisionnet.model.cells import read_count
from decisionnet.model.compile.constants import with_constants_apart
from decisionnet.model.compile.pipeline import conditioned, staged_problem
from decisionnet.model.compile.policies import PolicyByStage, number_policy
from decisionnet.model.criteria import totals_by_criterion, weight_of
from decisionnet.model.given import Findings, Given
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Figures
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference
from decisionnet.questions.outcomes.plain import Outcome, follow
from decisionnet.solvers.staged.forward import ForwardPass
from decisionnet.solvers.staged.recursion import Shortened
from decisionnet.solvers.staged.shortened import around_a_rule
from decisionnet.tensor import Array

STAGES_SHOWN = 20
"""Of a model with no end, unless more are asked for."""
NEGLIGIBLE = 1e-15


def stages_that_count(net: StagedNetwork, given: Given, negligible: float = NEGLIGIBLE) -> int:
    """Return after how many stages of an endless model that share of a stage's worth is left."""
    named = max((read_reference(name).stage or 0 for name in given), default=0)
    return named + net.staged.stages_until(negligible, net.staged.longest_discount)


def stages_to_list(net: StagedNetwork, stages: int | None) -> int:
    """Return how many stages a listing covers: as asked, or else all, or some if they never end."""
    if stages is not None:
        return read_count(stages, "stages", 1)
    return net.clock.horizon + 1 if net.clock.horizon else STAGES_SHOWN


def forward_pass(
    net: StagedNetwork, policy: Policy, findings: Findings, budget: Budget
) -> ForwardPass | None:
    """Return the pass that follows a policy of rules a stage at a time, if that can be done."""
    forward = ForwardPass(staged_problem(net, findings), PolicyByStage(net, policy), budget)
    return forward if forward.applies else None


@dataclass(eq=False)
class StagedOutcome:
    """A policy of rules is followed a stage at a time where it can be, or else written out."""

    net: StagedNetwork
    findings: Findings
    followed: Policy
    limits: Limits

    def policy(self) -> Policy:
        return self.followed

    def total(self, budget: Budget) -> float:
        if self.net.attitude:
            return self._unrolled.total(budget)
        return math.fsum(self.shares.values())

    def _forward(self, budget: Budget) -> ForwardPass | None:
        return forward_pass(self.net, self.followed, self.findings, budget)

    @property
    def _enough(self) -> int:
        return self.net.clock.horizon or stages_that_count(self.net, self.findings)

    @deferred
    def _unrolled(self, budget: Budget) -> Outcome:
        return follow(self.net.written_out(self._enough), self.followed, self.findings, budget)

    @deferred
    def _amounts(self, budget: Budget) -> dict[str, float]:
        """Each value node's discounted sum over the stages, before its criterion's weight."""
        return self._add_up(budget)

    def _add_up(self, budget: Budget) -> dict[str, float]:
        if forward := self._forward(budget):
            names = self.net.numbered.names
            is_undiscounted = self.net.staged.is_undiscounted_for_ever
            sums = (
                forward.amounts_with_no_discount()
                if is_undiscounted
                else forward.amounts(self._enough)
            )
            parts = [(names[node], part) for node, part in sums.items()]
        else:
            copies = self._unrolled.amounts.items()
            parts = [(read_reference(name).name, part) for name, part in copies]
        amounts = dict.fromkeys(self.net.values, 0.0)
        for name, part in parts:
            amounts[self.net.template.origin[name]] += part
        return amounts

    @property
    def shares(self) -> dict[str, float]:
        return {
            name: weight_of(self.net[name], self.net.criteria) * amount + 0.0
            for name, amount in self._amounts.items()
        }

    @property
    def totals(self) -> dict[str, float]:
        if not self.net.criteria:
            return {}
        return totals_by_criterion(self.net.criteria, self.net.nodes, self._amounts)

    def by_stage(self, stages: int | None = None) -> dict[str, Array]:
        """Return, for each node, a row of probabilities for each stage in which it exists."""
        count = stages_to_list(self.net, stages)
        with self.limits.start() as budget:
            rows = self._margins(count, budget)
        return {n.name: np.array(rows[n.name][:count]) for n in self.net if rows.get(n.name)}

    def _margins(self, count: int, budget: Budget) -> dict[str, list[Array]]:
        rows: dict[str, list[Array]] = defaultdict(list)
        if forward := self._forward(budget):
            for passed in islice(forward, count):
                for node, chances in passed.margins.items():
                    rows[self.net.numbered.names[node]].append(chances)
        else:
            for name, margin in self._unrolled.probabilities.items():
                rows[read_reference(name).name].append(np.array([*margin.values()]))
        return rows

    @deferred
    def probabilities(self, budget: Budget) -> dict[str, dict[str, float]]:
        return named_probabilities(self.net, self.by_stage())


def named_probabilities(
    net: StagedNetwork, by_stage: Mapping[str, Array]
) -> dict[str, dict[str, float]]:
    """Return the same figures under the name of each stage's copy, and of each state."""
    return {
        net.copy_name(name, stage): dict(zip(net[name].states, row, strict=True))
        for name, rows in by_stage.items()
        for stage, row in enumerate(checked(rows.tolist()))
    }


class StageFigures:
    """The figures of any one stage's rule, from as few first stages as reach that stage."""

    policy: Policy

    def __init__(
        self,
        net: StagedNetwork,
        findings: Findings,
        short: Shortened,
        limits: Limits,
        refusal: str | None,
    ) -> None:
        self.net = net
        self.findings = findings
        self.short = short._replace(runs={})
        self.limits = limits
        self.refusal = refusal
        self._latest: Outcome | None = None

    def figures(self, decision: str) -> Figures:
        if self.refusal:
            raise LimitError(self.refusal)
        outcome = self._latest
        if outcome is None or decision not in outcome.net:
            with self.limits.start() as budget:
                outcome = self._latest = self._reaching(decision, budget)
        return outcome.figures(decision)

    def _reaching(self, decision: str, budget: Budget) -> Outcome:
        net = with_constants_apart(self.net)
        short = self.short
        plain = net.written_out(short.stages)
        if decision not in plain:
            net.stage_of(decision)
            problem = staged_problem(net, self.findings)
            short = around_a_rule(
                problem, [net.numbered.copy_named(decision), *problem.findings], budget
            )
            plain = net.written_out(short.stages)
        policy = Policy({name: self.policy[name] for name in checked(plain.decisions)})
        given = conditioned(plain, self.findings, budget, added=short.later)
        return Outcome(plain, self.findings, given, number_policy(plain, policy, ()), self.limits)
