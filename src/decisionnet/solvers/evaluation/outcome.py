"""A policy's total, shares, probabilities and the figures of its rows, by name."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, quote
from decisionnet.limits import Budget
from decisionnet.model.findings import Findings, Given, certain_states, conditioned, read_findings
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy, name_policy, number_policy
from decisionnet.model.problem import NO_CHOICE, Choices, Problem
from decisionnet.model.rule import Figures
from decisionnet.solvers.evaluation.dense import BadRow, DenseEvaluator
from decisionnet.solvers.evaluation.sparse import SparseEvaluator
from decisionnet.solvers.ties import tie_threshold

_LEAST_USABLE_PROBABILITY = 1e-280


class Evaluation(float):
    """A policy's expected total. It is a float, and works out the rest when asked."""

    _outcome: Outcome

    @property
    def value(self) -> float:
        return float(self)

    @property
    def recall(self) -> str:
        return self._outcome.net.recall_used

    @property
    def given(self) -> Findings:
        return self._outcome.findings

    @property
    def shares(self) -> dict[str, float]:
        """What each value node adds to the total."""
        return self._outcome.shares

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
    max_memory: float | None = None,
) -> Evaluation:
    """The expected total of any policy, with each value node's share and each node's probabilities.

    Parameters
    ----------
    policy
        A ``Policy``, or the mapping from which one would be made.
    given
        Findings, as for ``solve``. A decision already taken needs no rule. The default is the
        findings that the policy was made for.
    """
    budget = Budget(max_memory)
    require_network(net)
    policy = Policy(policy, net)
    findings = read_findings(net, policy.given if given is None else given)
    problem = conditioned(net, findings, budget)
    rules = number_policy(net, policy, findings)
    for node, state in certain_states(net, findings).items():
        if node in problem.graph.turn:
            rules[node] = Choices((), np.array(state))
    rules = {
        decision: problem.seeing_conditions(decision, rule) for decision, rule in rules.items()
    }
    outcome = Outcome(net, findings, problem, rules, budget)
    if bad := outcome.evaluator.bad_row():
        raise bad_row_error(net, bad)
    evaluation = Evaluation(net.sign * outcome.evaluator.total() + 0.0)
    evaluation._outcome = outcome
    return evaluation


def bad_row_error(net: Network, bad: BadRow) -> ModelError:
    seen = sorted(bad.observed.items())
    row = ", ".join(f"{net.names[node]}={net.states[node][state]}" for node, state in seen)
    message = "this row can occur, but the policy has no choice for it."
    if bad.option != NO_CHOICE:
        option = quote(net.states[bad.decision][bad.option])
        message = f"the policy takes {option}, which is forbidden."
    return ModelError(Fault(message, net.names[bad.decision], row=row))


class Outcome:
    """A problem together with a rule for every decision."""

    def __init__(
        self,
        net: Network,
        findings: Findings,
        problem: Problem,
        rules: dict[int, Choices],
        budget: Budget,
    ) -> None:
        self.net, self.problem, self.rules, self.budget = net, problem, rules, budget
        self.findings = findings

    def policy(self) -> Policy:
        return name_policy(self.net, self.rules, self, self.findings)

    @cached_property
    def evaluator(self) -> DenseEvaluator | SparseEvaluator:
        sparse = any(rule.situations is not None for rule in self.rules.values())
        return (SparseEvaluator if sparse else DenseEvaluator)(
            self.problem, self.rules, self.budget
        )

    @cached_property
    def shares(self) -> dict[str, float]:
        net, shares = self.net, self.evaluator.shares()
        return {name: net.sign * shares[net.numbers[name]] + 0.0 for name in net.values}

    @cached_property
    def probabilities(self) -> dict[str, dict[str, float]]:
        return {
            self.net.names[node]: dict(zip(self.net.states[node], margin.tolist(), strict=True))
            for node, margin in sorted(self.evaluator.margins().items())
        }

    def figures(self, decision: str) -> Figures:
        return self._figures[self.net.numbers[decision]]

    @cached_property
    def _figures(self) -> dict[int, Figures]:
        figures = {}
        for decision, (followed, slipping, possible, allowed) in self.evaluator.rows().items():
            met = followed.probability > 0
            weight = np.where(met, followed.probability, slipping.probability)[:, None]
            weighted = np.where(met[:, None], followed.weighted, slipping.weighted)
            usable = allowed & (weight > _LEAST_USABLE_PROBABILITY)
            values = np.divide(weighted, weight, out=np.full(allowed.shape, np.nan), where=usable)
            chosen = np.take_along_axis(values, self.rules[decision].options.T.reshape(-1, 1), 1)
            margin = 100 * (chosen - tie_threshold(chosen, self.problem.scale))
            tied = np.abs(values - chosen) <= margin
            values = self.net.sign * values + 0.0
            figures[decision] = Figures(followed.probability, met | possible, values, allowed, tied)
        return figures
