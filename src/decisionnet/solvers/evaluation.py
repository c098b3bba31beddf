"""What a given policy earns, and where: totals, shares, probabilities and the figures of rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, quote
from decisionnet.graph import CHANCE, VALUE
from decisionnet.limits import Budget
from decisionnet.model.findings import Given, certain_states, conditioned, read_findings
from decisionnet.model.inference import parent_probabilities, plan_in_groups
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy, name_policy, number_policy
from decisionnet.model.problem import NO_CHOICE, Choices, Problem
from decisionnet.model.rule import Figures
from decisionnet.model.tables import Frame
from decisionnet.solvers.stepwise import expected_total
from decisionnet.solvers.ties import tie_threshold
from decisionnet.tensor import Array, Plan, plan_reverse, size_of

# A row that the policy never meets is valued as if each decision slipped this rarely.
_SLIP = 1e-20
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
        Findings, as for ``solve``. A decision already taken needs no rule.
    """
    budget = Budget(max_memory)
    findings = read_findings(net, given)
    problem = conditioned(net, findings, budget)
    rules = number_policy(net, Policy(policy, net), findings)
    for node, state in certain_states(net, findings).items():
        if node in problem.graph.turn:
            rules[node] = Choices((), np.array(state))
    outcome = Outcome(net, problem, rules, budget)
    outcome.check_rules()
    evaluation = Evaluation(net.sign * outcome.total() + 0.0)
    evaluation._outcome = outcome
    return evaluation


class Outcome:
    """A problem together with a rule for every decision."""

    def __init__(
        self, net: Network, problem: Problem, rules: dict[int, Choices], budget: Budget
    ) -> None:
        self.net, self.problem, self.rules, self.budget = net, problem, rules, budget

    def policy(self) -> Policy:
        return name_policy(self.net, self.rules, self)

    def total(self) -> float:
        return float(expected_total(self._followed, self.budget))

    def check_rules(self) -> None:
        """Refuse a policy that can meet a row with no choice, or with a forbidden one."""
        faulty = {}
        for decision, rule in self.rules.items():
            rule = self.rules[decision] = self._seeing_conditions(decision, rule)
            chosen = np.maximum(rule.options, 0)[..., None]
            allowed = np.take_along_axis(self._allowed(decision), chosen, axis=-1)[..., 0]
            if (bad := (rule.options == NO_CHOICE) | ~allowed).any():
                faulty[decision] = bad
        for decision, joint in parent_probabilities(self._followed, [*faulty], self.budget).items():
            for row in np.argwhere(faulty[decision] & (joint.array > 0))[:1]:
                raise self._bad_row(decision, row, int(self.rules[decision].options[tuple(row)]))

    def _bad_row(self, decision: int, row: Array, chosen: int) -> ModelError:
        net, observed = self.net, self.rules[decision].observed[::-1]
        frame = Frame("", [net.names[n] for n in observed], [net.states[n] for n in observed])
        message = "this row can occur, but the policy has no choice for it."
        if chosen != NO_CHOICE:
            message = f"the policy takes {quote(net.states[decision][chosen])}, which is forbidden."
        return ModelError(Fault(message, net.names[decision], row=frame.label(row[::-1].tolist())))

    def _seeing_conditions(self, decision: int, rule: Choices) -> Choices:
        """The same rule, with a row for each situation that forbids something."""
        conditions = self.problem.graph.conditions.get(decision, ())
        observed = (*[node for node in conditions if node not in rule.observed], *rule.observed)
        shape = [self.problem.sizes[node] for node in observed]
        return Choices(observed, np.broadcast_to(rule.options, shape))

    @cached_property
    def shares(self) -> dict[str, float]:
        values = [self.net.numbers[name] for name in self.net.values]
        joints = parent_probabilities(self._followed, values, self.budget)
        return {
            self.net.names[value]: self.net.sign
            * float((joints[value].array * self.problem.tables[value].array).sum())
            + 0.0
            for value in values
        }

    @cached_property
    def probabilities(self) -> dict[str, dict[str, float]]:
        followed, net = self._followed, self.net
        nodes = [node for node, kind in enumerate(followed.graph.kinds) if kind != VALUE]
        joints = parent_probabilities(followed, nodes, self.budget)
        found = {}
        for node in nodes:
            table = followed.tables[node].array
            margin = np.tensordot(joints[node].array, table, axes=table.ndim - 1)
            found[net.names[node]] = dict(zip(net.states[node], margin.tolist(), strict=True))
        return found

    def figures(self, decision: str) -> Figures:
        return self._figures[self.net.numbers[decision]]

    @cached_property
    def _followed(self) -> Problem:
        problem = self.problem
        entries = sum(size_of((*rule.observed, d), problem.sizes) for d, rule in self.rules.items())
        self.budget.require(entries, "Evaluating the policy")
        return problem.with_chances({d: problem.rule_table(d, r) for d, r in self.rules.items()})

    def _allowed(self, decision: int) -> Array:
        return self.problem.allowed(decision, self.rules[decision].observed)

    @cached_property
    def _figures(self) -> dict[int, Figures]:
        sweep = _RowSweep(self._followed, list(self.rules), self.budget)
        met = anyhow = slipping = sweep.run({})
        if not all(probability.all() for probability, _ in met.values()):
            even = {d: (a := self._allowed(d)) / a.sum(axis=-1, keepdims=True) for d in self.rules}
            anyhow = sweep.run(even)
            if any((met[d][0] == 0).sum() > (anyhow[d][0] == 0).sum() for d in self.rules):
                tables = self._followed.tables
                slipping = sweep.run({d: tables[d].array + _SLIP * even[d] for d in self.rules})

        figures = {}
        for decision, rule in self.rules.items():
            allowed = _by_row(self._allowed(decision))
            probability, weighted = met[decision]
            rare, rarely_weighted = slipping[decision]
            weight = np.where(probability > 0, probability, rare)[:, None]
            weighted = np.where(probability[:, None] > 0, weighted, rarely_weighted)
            usable = allowed & (weight > _LEAST_USABLE_PROBABILITY)
            values = np.divide(weighted, weight, out=np.full(allowed.shape, np.nan), where=usable)
            chosen = np.take_along_axis(values, rule.options.T.reshape(-1, 1), axis=1)
            margin = 100 * (chosen - tie_threshold(chosen, self.problem.scale))
            tied = np.abs(values - chosen) <= margin
            possible = (probability > 0) | (anyhow[decision][0] > 0)
            values = self.net.sign * values + 0.0
            figures[decision] = Figures(probability, possible, values, allowed, tied)
        return figures


def _by_row(table: Array) -> Array:
    """A table over the observations, latest first, and the options, as a ``Rule`` lists it."""
    return np.moveaxis(table.T, 0, -1).reshape(-1, table.shape[-1])


class _RowSweep:
    """Every row's probability and weighted totals, as derivatives by the rules' own tables."""

    def __init__(self, followed: Problem, decisions: list[int], budget: Budget) -> None:
        self.problem, self.decisions = followed, decisions
        self.groups = plan_in_groups(followed.graph.values, self._plan, budget, width=2)
        for _, plan in self.groups:
            budget.require(2 * plan.peak, "Working out the probability and value of each row")

    def _nodes(self, values: Sequence[int]) -> list[int]:
        graph, rules = self.problem.graph, set(self.decisions)
        above = self.problem.ancestors([*self.decisions, *values])
        chances = [node for node in above if graph.kinds[node] == CHANCE and node not in rules]
        return [*self.decisions, *chances]

    def _plan(self, values: Sequence[int]) -> Plan:
        scopes = [self.problem.tables[node].axes for node in (*self._nodes(values), *values)]
        return plan_reverse(scopes, (), self.problem.sizes, gradients=range(len(self.decisions)))

    def run(self, rules: Mapping[int, Array]) -> dict[int, tuple[Array, Array]]:
        """With ``rules`` in place of those decisions' tables."""
        tables, tag = self.problem.tables, self.problem.tag
        found: dict[int, tuple[Array, Array]] = {}
        for values, plan in self.groups:
            inputs = [rules.get(node, tables[node].array) for node in self._nodes(values)]
            inputs.extend(np.asarray(1 + 1j * tag * tables[value].array) for value in values)
            gradients = plan.run([*inputs, np.ones(())])[1:]
            for decision, gradient in zip(self.decisions, gradients, strict=True):
                axes, table = tables[decision]
                rows = _by_row(np.broadcast_to(gradient.aligned(axes), table.shape))
                earlier = found[decision][1] if decision in found else 0
                found[decision] = (rows[:, 0].real.copy(), earlier + rows.imag / tag)
        return found
