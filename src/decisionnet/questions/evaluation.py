"""What any policy earns: ``evaluate``."""

from __future__ import annotations

from collections.abc import Mapping
from threading import Event
from typing import Any

from decisionnet.budget import Budget
from decisionnet.model.controller import Controller, as_policy
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Drawn
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.outcomes.controller import ControllerOutcome, with_beliefs
from decisionnet.questions.outcomes.plain import follow
from decisionnet.questions.outcomes.staged import StagedOutcome
from decisionnet.questions.results import AnyOutcome
from decisionnet.tensor import Array


class Evaluation(float, Drawn):
    """A policy's expected total, or under an attitude to risk its certain equivalent. It is a
    float, and works out the rest when asked."""

    _outcome: AnyOutcome

    @property
    def value(self) -> float:
        return float(self)

    @property
    def network(self) -> Network:
        return self._outcome.net

    @property
    def recall(self) -> str:
        return self._outcome.net.recall_used

    @property
    def given(self) -> Findings:
        return self._outcome.findings

    @property
    def shares(self) -> dict[str, float]:
        """What each value node adds to the expected total."""
        return self._outcome.shares

    @property
    def totals(self) -> dict[str, float]:
        """Each criterion's expected total, discounted but not weighted."""
        return self._outcome.totals

    def by_stage(self, stages: int | None = None) -> dict[str, Array]:
        """For each node of a staged model, an array of its states' probabilities by stage."""

        return self._outcome.by_stage(stages)

    @property
    def probabilities(self) -> dict[str, dict[str, float]]:
        """For each chance node and decision, the probability of each state under the policy."""
        return self._outcome.probabilities

    @property
    def policy(self) -> Policy:
        """The policy, with the probability of each row and the value of each option."""
        return self._outcome.policy()


def evaluate(
    net: Network,
    policy: Policy | Mapping[str, Any],
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
) -> Evaluation:
    """The expected total of any policy, with each value node's share and each node's probabilities.

    Parameters
    ----------
    policy
        A ``Policy``, or the mapping from which one would be made.
    given
        Findings, as for ``solve``. A decision already taken needs no rule. The default is the
        findings that the policy was made for.
    time_limit
        Seconds for a total that needs slices, after which it is refused. The default is 60.
    """
    require_network(net)
    advice = "Or estimate the total with simulate."
    with Budget.start(
        max_memory=max_memory, time_limit=time_limit, cancel=cancel, advice=advice
    ) as budget:
        return evaluated(net, as_policy(policy, net), given, budget)


def evaluated(net: Network, policy: Policy, given: Given | None, budget: Budget) -> Evaluation:
    """Do the same as a part of another question."""
    findings = read_findings(net, policy.given if given is None else given)
    outcome: AnyOutcome
    if isinstance(policy, Controller):
        staged = with_beliefs(net)
        policy.require_start(staged, findings)
        outcome = ControllerOutcome(staged, findings, policy, budget.limits)
    elif isinstance(net, StagedNetwork):
        net.require_tables()
        outcome = StagedOutcome(net, findings, policy, budget.limits)
    else:
        outcome = follow(net, policy, findings, budget)
    evaluation = Evaluation(outcome.total(budget))
    evaluation._outcome = outcome
    return evaluation
