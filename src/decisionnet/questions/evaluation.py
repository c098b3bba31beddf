"""What any policy earns: ``evaluate``."""

from __future__ import annotations

from collections.abc import Mapping
from threading import Event
from typing import Any

from decisionnet.budget import Budget
from decisionnet.model.controller import as_policy
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Drawn
from decisionnet.questions.completion import (
    added_nodes,
    completed,
    open_decisions,
    without_chance,
)
from decisionnet.questions.outcomes.of_policy import outcome_of
from decisionnet.questions.outcomes.parts import PartsOutcome
from decisionnet.questions.results import AnyOutcome
from decisionnet.questions.sampled.answers import valued, why_inexact
from decisionnet.questions.sampled.estimates import CONFIDENCE
from decisionnet.questions.sampled.model import (
    SampledModel,
    is_base_case,
    sampled_model,
    within_valid_tails,
)
from decisionnet.tensor import Array


class Evaluation(float, Drawn):
    """A policy's expected total, or under an attitude to risk its certain equivalent.

    It is a float, and works out the rest when asked.

    Attributes
    ----------
    value
        The same number as a plain float.
    exact, lower, upper, confidence, standard_error, stopped_because, base_case
        How sure it is, as for a ``Solution``. It is sampled where distributions must be drawn.
    shares, totals
        What each value node adds, and each criterion's total.
    probabilities
        For each node, the probability of each state.
    policy
        The policy, with the figures of its rows.
    solved
        The decisions that it was given no rule for, and that were solved around the others.

    Examples
    --------
    >>> import decisionnet as dn
    >>> result = dn.evaluate(dn.load("example:oil"), {"test": "no", "drill": "yes"})
    >>> result.probabilities["drill"]
    {'yes': 1.0, 'no': 0.0}
    """

    _outcome: AnyOutcome
    _margin = 0.0
    confidence = 1.0
    standard_error: float | None = None
    stopped_because: str | None = None
    base_case = False
    solved: tuple[str, ...] = ()
    _random_policy: Policy | None = None
    _added: frozenset[str] = frozenset()

    def __str__(self) -> str:
        # It is a number, and is put into sentences as one.
        return repr(self)

    @property
    def exact(self) -> bool:
        return self.confidence == 1

    @property
    def lower(self) -> float:
        return float(self) - self._margin

    @property
    def upper(self) -> float:
        return float(self) + self._margin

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
        probabilities = self._outcome.probabilities
        return {name: each for name, each in probabilities.items() if name not in self._added}

    @property
    def policy(self) -> Policy:
        """The policy, with the probability of each row and the value of each option."""
        return self._outcome.policy() if self._random_policy is None else self._random_policy


def evaluate(
    net: Network,
    policy: Policy | Mapping[str, Any],
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    base_case: bool = False,
) -> Evaluation:
    """Return what any policy earns, and where.

    Parameters
    ----------
    net
        The model.
    policy
        A ``Policy``, or the mapping from which one would be made. Any decision that it has no rule
        for gets the best one, given the others. A rule may choose at random.
    given
        Findings, as for ``solve``. A decision already taken needs no rule. The default is the
        findings that the policy was made for.
    time_limit
        Seconds for the whole question, after which it is refused. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    base_case
        Fix each uncertain parameter at its base value. By default its distribution counts.

    Returns
    -------
    Evaluation
        The expected total, with each value node's share and each node's probabilities.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> oil = dn.load("example:oil")
    >>> round(dn.evaluate(oil, {"test": "no", "drill": "yes"}), 6)
    20.0
    """
    require_network(net)
    advice = "Or estimate the total with simulate."
    with Budget.start(
        max_memory=max_memory, time_limit=time_limit, cancel=cancel, advice=advice
    ) as budget:
        policy = as_policy(policy, net)
        given = policy.given if given is None else given
        left = open_decisions(net, policy, given)
        whole = completed(net, policy, left, given, budget, base_case=base_case)
        plain = without_chance(*whole, given)
        at_means, model = sampled_model(plain.net, given, base_case=base_case)
        if model:
            evaluation = _sampled(model, plain.policy, budget)
        else:
            evaluation = evaluated(at_means, plain.policy, given, budget)
        evaluation.solved = left
        evaluation._added = added_nodes(net, plain.net)
        if plain.net is not whole.net:
            evaluation._random_policy = whole.policy
        evaluation.base_case = is_base_case(net, base_case=base_case)
        return evaluation


def _sampled(model: SampledModel, policy: Policy, budget: Budget) -> Evaluation:
    found = within_valid_tails(model, lambda each: valued(each, policy, budget))
    mean = found.earnings.mean
    evaluation = Evaluation(model.stated.as_written(mean.value))
    evaluation._outcome = found.outcome
    evaluation._margin = mean.margin + found.earnings.bias
    evaluation.confidence = CONFIDENCE
    evaluation.standard_error = mean.standard_error if found.earnings.draws else None
    evaluation.stopped_because = why_inexact(budget)
    return evaluation


def evaluated(net: Network, policy: Policy, given: Given | None, budget: Budget) -> Evaluation:
    """Return what a policy earns in a discrete model, at its base values."""
    findings = read_findings(net, policy.given if given is None else given)
    outcome = outcome_of(net, policy, findings, budget)
    if isinstance(outcome, PartsOutcome):
        sample = outcome.sample(budget)
        evaluation = Evaluation(net.as_written(sample.mean))
        evaluation._margin = max(abs(end - sample.mean) for end in sample.interval)
        evaluation.confidence = CONFIDENCE
        evaluation.standard_error = sample.error
        evaluation.stopped_because = why_inexact(budget)
    else:
        evaluation = Evaluation(outcome.total(budget))
    evaluation._outcome = outcome
    return evaluation
