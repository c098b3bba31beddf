"""What a policy earns in a staged model, and how the states move under it."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import cached_property
from itertools import islice

import numpy as np

from decisionnet.limits import Budget
from decisionnet.model.cells import read_count
from decisionnet.model.criteria import totals_by_criterion, weight_of
from decisionnet.model.findings import Findings, Given, read_findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference
from decisionnet.solvers.evaluation.outcome import Outcome, follow
from decisionnet.solvers.staged.forward import Forward
from decisionnet.solvers.staged.recursion import longest_discount, stages_until
from decisionnet.tensor import Array

STAGES_SHOWN = 20
"""Of a model with no end, unless more are asked for."""
NEGLIGIBLE = 1e-15
_STAGES_BEFORE_SOLVING = 1000


def stages_that_count(net: StagedNetwork, given: Given, negligible: float = NEGLIGIBLE) -> int:
    """With no end: after this many stages, at most that share of one stage's worth is left."""
    named = max((read_reference(name).stage or 0 for name in given), default=0)
    return named + stages_until(negligible, longest_discount(net), net)


class StagedOutcome:
    def __init__(
        self, net: StagedNetwork, policy: Policy, findings: Findings, budget: Budget
    ) -> None:
        self.net, self.findings, self.budget, self._policy = net, findings, budget, policy

    def policy(self) -> Policy:
        return self._policy

    def total(self) -> float:
        return self.unrolled.total() if self.net.attitude else math.fsum(self.shares.values())

    @cached_property
    def _forward(self) -> Forward | None:
        forward = Forward(self.net, self._policy, self.budget)
        return forward if forward.applies and not self.findings else None

    @cached_property
    def _enough(self) -> int:
        return self.net.clock.horizon or stages_that_count(self.net, self.findings)

    @cached_property
    def unrolled(self) -> Outcome:
        plain: Network = self.net.unroll(self._enough)
        return follow(plain, self._policy, read_findings(plain, self.findings), self.budget)

    @cached_property
    def _amounts(self) -> dict[str, float]:
        """Each value node's discounted sum over the stages, before its criterion's weight."""
        template, amounts = self.net.template, dict.fromkeys(self.net.values, 0.0)
        if self._forward is None:
            for name, amount in self.unrolled.amounts.items():
                amounts[template.origin[read_reference(name).name]] += amount
            return amounts
        horizon = self.net.clock.horizon
        steady = max(template.settles, self._policy.last_change)

        for stage, passed in enumerate(self._forward):
            # Plain stages are quicker than solving for the rest, if few of them count.
            slow = stage > steady + _STAGES_BEFORE_SOLVING or passed.settled
            for_ever = horizon is None and stage > steady and passed.repeats and slow
            rewards = self._forward.for_ever(passed) if for_ever else passed.rewards
            for node, expected in rewards:
                amounts[template.origin[node.name]] += expected * template.factor(node) ** stage
            if for_ever or (horizon is None and stage >= self._enough):
                break

        return amounts

    @property
    def shares(self) -> dict[str, float]:
        criteria = self.net.criteria
        return {
            name: weight_of(self.net[name], criteria) * a + 0.0 for name, a in self._amounts.items()
        }

    @property
    def totals(self) -> dict[str, float]:
        return (
            totals_by_criterion(self.net.criteria, self.net.nodes, self._amounts)
            if self.net.criteria
            else {}
        )

    def by_stage(self, stages: int | None = None) -> dict[str, Array]:
        """For each node that is in every stage, a row of probabilities for each stage."""
        net = self.net
        count = (
            (net.clock.horizon + 1 if net.clock.horizon else STAGES_SHOWN)
            if stages is None
            else read_count(stages, "stages", 1)
        )
        rows = self._margins(count)
        return {n.name: np.array(rows[n.name][:count]) for n in net.nodes if rows.get(n.name)}

    def _margins(self, count: int) -> dict[str, list[Array]]:
        rows: dict[str, list[Array]] = defaultdict(list)
        if self._forward is None:
            for name, margin in self.unrolled.probabilities.items():
                rows[read_reference(name).name].append(np.array([*margin.values()]))
        else:
            for passed in islice(self._forward, count):
                for name, chances in passed.margins.items():
                    rows[name].append(chances)
        return rows

    @cached_property
    def probabilities(self) -> dict[str, dict[str, float]]:
        return {
            self.net.copy_name(name, stage): dict(zip(self.net[name].states, row, strict=True))
            for name, rows in self.by_stage().items()
            for stage, row in enumerate(rows.tolist())
        }
