"""A policy's total, shares, probabilities and the figures of its rows, by name."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from decisionnet.errors import Fault, LimitError, ModelError, quote
from decisionnet.limits import Budget
from decisionnet.model.criteria import totals_by_criterion
from decisionnet.model.findings import Findings, certain_states, conditioned
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy, name_policy, number_policy
from decisionnet.model.problem import NO_CHOICE, Choices, Problem
from decisionnet.model.rule import Figures
from decisionnet.solvers.evaluation.dense import BadRow, DenseEvaluator, RowSums, by_row, slip
from decisionnet.solvers.evaluation.sparse import SparseEvaluator
from decisionnet.solvers.risk.utilities import require_finite
from decisionnet.solvers.risk.worth import worth_of_rules
from decisionnet.solvers.stakes import separate
from decisionnet.solvers.ties import TIE
from decisionnet.tensor import Array, Factor

_LEAST_USABLE_PROBABILITY = 1e-280


def follow(net: Network, policy: Policy, findings: Findings, budget: Budget) -> Outcome:
    """A user's policy, checked against the network."""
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
    return outcome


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
        self.findings, self._figures = findings, dict[int, Figures]()
        self.refusal: LimitError | None = None
        """Why the rows have no figures. It is kept, since finding that out can take long."""

    def policy(self) -> Policy:
        return name_policy(self.net, self.rules, self, self.findings)

    @cached_property
    def evaluator(self) -> DenseEvaluator | SparseEvaluator:
        sparse = any(rule.situations is not None for rule in self.rules.values())
        return (SparseEvaluator if sparse else DenseEvaluator)(
            self.problem.neutral, self.rules, self.budget
        )

    @cached_property
    def shares(self) -> dict[str, float]:
        net, shares = self.net, self.evaluator.shares()
        return {name: net.sign * shares[net.numbers[name]] + 0.0 for name in net.values}

    def total(self) -> float:
        problem = self.problem
        if problem.attitude:
            total = float(worth_of_rules(problem, problem.rule_tables(self.rules), self.budget))
            require_finite(total, problem.attitude)
        else:
            total = self.evaluator.total()
        return self.net.sign * total + 0.0

    @cached_property
    def amounts(self) -> dict[str, float]:
        """The shares before the criteria's weights, which may be 0."""
        if not self.net.criteria:
            return self.shares
        unweighted = self.net.replace(criteria=None)
        problem = conditioned(unweighted, self.findings, self.budget)
        return Outcome(unweighted, self.findings, problem, self.rules, self.budget).shares

    @property
    def totals(self) -> dict[str, float]:
        return (
            totals_by_criterion(self.net.criteria, self.net.nodes, self.amounts)
            if self.net.criteria
            else {}
        )

    @cached_property
    def probabilities(self) -> dict[str, dict[str, float]]:
        return {
            self.net.names[node]: dict(zip(self.net.states[node], margin.tolist(), strict=True))
            for node, margin in sorted(self.evaluator.margins().items())
        }

    def figures(self, decision: str) -> Figures:
        if (number := self.net.numbers[decision]) not in self._figures:
            self._figures[number] = self._work_out(number)
        return self._figures[number]

    @cached_property
    def _sums(self) -> dict[int, RowSums]:
        if self.refusal:
            raise self.refusal
        try:
            return self.evaluator.rows()
        except LimitError as refusal:
            self.refusal = refusal
            raise

    def _work_out(self, decision: int) -> Figures:
        followed, _, possible, allowed = self._sums[decision]
        values = self._values(decision)
        tied = self._ties(decision, values)
        # A large amount that every policy gets makes all the options look alike.
        if (tied.sum(axis=1) > 1).any() and (at_stake := self._at_stake) is not self:
            tied &= at_stake._ties(decision, at_stake._values(decision))
        possible = possible | (followed.probability > 0)
        return Figures(followed.probability, possible, self.net.sign * values + 0.0, allowed, tied)

    @cached_property
    def _at_stake(self) -> Outcome:
        problem = separate(self.problem).at_stake
        if problem is self.problem:
            return self
        return Outcome(self.net, self.findings, problem, self.rules, self.budget)

    def _values(self, decision: int) -> Array:
        """Return each option's total in each row, or NaN where there is none."""
        followed, slipping, possible, allowed = self._sums[decision]
        met = followed.probability > 0
        weight = np.where(met, followed.probability, slipping.probability)[:, None]
        usable = allowed & (weight > _LEAST_USABLE_PROBABILITY)
        if not self.problem.attitude:
            weighted = np.where(met[:, None], followed.weighted, slipping.weighted)
            return np.where(usable, weighted / np.where(usable, weight, 1.0), np.nan)
        worth = self._equivalents(decision, 0)
        if (possible & ~met).any():
            worth = np.where(met[:, None], worth, self._equivalents(decision, slip(self.problem)))
        return np.where(usable & np.isfinite(worth), worth, np.nan)

    def _ties(self, decision: int, values: Array) -> Array:
        chosen = np.take_along_axis(values, self.rules[decision].options.T.reshape(-1, 1), 1)
        # These values come from longer sums than the solver's, and so have more rounding in them.
        margin = 4 * TIE * np.abs(chosen) + 10 * self.problem.dust
        return np.asarray(np.abs(values - chosen) <= margin)

    def _equivalents(self, decision: int, slipping: float) -> Array:
        """Of each option in each row, if the decisions that lead there slip this often."""
        problem, (observed, _, situations) = self.problem, self.rules[decision]
        tables = problem.rule_tables(self.rules)
        for other in set(problem.with_chances(tables).ancestors(observed)) & tables.keys():
            axes, table = tables[other]
            tables[other] = Factor(axes, table + slipping * problem.allowed(other, axes[:-1]))
        worth = worth_of_rules(problem, tables, self.budget, (*observed, decision), [decision])
        worth = np.broadcast_to(worth, tables[decision].array.shape)
        return by_row(worth) if situations is None else worth[tuple(situations.T)]
