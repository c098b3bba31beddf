"""How a cohort's states move, under a policy of the network in which its stages are summed out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from decisionnet.budget import Budget, Limits, deferred
from decisionnet.model.cohort.cohort import Cohort
from decisionnet.model.cohort.steps import Account
from decisionnet.model.given import Findings
from decisionnet.model.policy import Policy
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.outcomes.plain import Outcome
from decisionnet.questions.outcomes.staged import named_probabilities, stages_to_list
from decisionnet.tensor import Array


@dataclass(eq=False)
class CohortOutcome:
    """``folded`` is the outcome in the network with no stages.

    Where that has the parameters as a node, ``draw`` is its name and ``drawn`` has their values.
    """

    net: StagedNetwork
    folded: Outcome
    draw: str | None = None
    drawn: Mapping[str, Array] | None = None

    @property
    def limits(self) -> Limits:
        return self.folded.limits

    @property
    def findings(self) -> Findings:
        return self.folded.findings

    @property
    def shares(self) -> dict[str, float]:
        return self.folded.shares

    @property
    def totals(self) -> dict[str, float]:
        return self.folded.totals

    def policy(self) -> Policy:
        return self.folded.policy()

    def total(self, budget: Budget) -> float:
        return self.folded.total(budget)

    def course(self, cohort: Cohort, budget: Budget) -> dict[Account, Array]:
        """Return the probabilities and amounts that this cohort keeps apart, in each stage."""
        names = [*cohort.starts, *([self.draw] if self.draw else [])]
        return cohort.course(self.drawn or {}, self.folded.joint(names, budget))

    @deferred
    def _margins(self, budget: Budget) -> dict[str, Array]:
        net = self.net
        margins = {
            name: np.array([[*row.values()]])
            for name, row in self.folded.probabilities.items()
            if name in net and name not in net.numeric
        }
        cohort = Cohort(net, with_probabilities=True)
        for account, chances in self.course(cohort, budget).items():
            if account.node in net.chance:
                shape = (len(chances), len(net[account.node].states))
                margins.setdefault(account.node, np.zeros(shape))[:, account.state] = chances
        # A node has no row for a stage in which it does not exist.
        return {name: rows[rows.any(axis=1)] for name, rows in margins.items()}

    def by_stage(self, stages: int | None = None) -> dict[str, Array]:
        count = stages_to_list(self.net, stages)
        return {name: rows[:count] for name, rows in self._margins.items()}

    @property
    def probabilities(self) -> dict[str, dict[str, float]]:
        return named_probabilities(self.net, self.by_stage())
