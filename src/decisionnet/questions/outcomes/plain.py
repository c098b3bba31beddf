"""A policy's total, shares, probabilities and the figures of its rows, by name."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from decisionnet.budget import Budget, Limits, deferred
from decisionnet.core.policies import NO_CHOICE, NumberedRule, Rules
from decisionnet.core.problem import Problem
from decisionnet.core.ties import TIE
from decisionnet.errors import Fault, LimitError, ModelError, NotAllowed, TimeLimitError, quote
from decisionnet.model.compile.pipeline import conditioned
from decisionnet.model.compile.policies import name_policy, number_policy
from decisionnet.model.criteria import totals_by_criterion
from decisionnet.model.findings import certain_states
from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Figures
from decisionnet.solvers.evaluation.dense import (
    BadRow,
    DenseEvaluator,
    RowSums,
    by_row,
    slip,
    split,
)
from decisionnet.solvers.evaluation.sparse import SparseEvaluator
from decisionnet.solvers.risk.utilities import require_finite
from decisionnet.solvers.risk.worth import worth_of_rules
from decisionnet.solvers.stakes import separate
from decisionnet.tensor import Array, Factor

_LEAST_USABLE_PROBABILITY = 1e-280


def follow(
    net: Network, policy: Policy, findings: Findings, budget: Budget, later: Sequence[Factor] = ()
) -> Outcome:
    """Return a user's policy, checked against the network. ``later`` adds value tables."""
    problem = conditioned(net, findings, budget, added=later)
    rules = number_policy(net, policy, findings)
    for node, state in certain_states(net, findings).items():
        if node in problem.graph.turn:
            rules[node] = NumberedRule((), np.array(state))
    rules = {
        decision: problem.seeing_conditions(decision, rule) for decision, rule in rules.items()
    }
    outcome = Outcome(net, findings, problem.in_one_line, rules, budget.limits)
    bad = outcome.evaluator(budget).bad_row()
    if bad is None or bad.option != NO_CHOICE:
        require_constraints_kept(outcome, budget)
    if bad:
        raise bad_row_error(net, bad)
    return outcome


def require_constraints_kept(outcome: Outcome, budget: Budget) -> None:
    problem = outcome.problem
    if not problem.constraints:
        return
    breaches = [Factor(axes, np.asarray(1.0 * ~kept)) for axes, kept in problem.constraints]
    # An evaluator takes a ruled-out option for a slip of the pen, so none is ruled out here.
    tables = {
        node: Factor(axes, np.ones_like(table) if node in problem.graph.turn else table)
        for node, (axes, table) in problem.tables.items()
    }
    counting = replace(problem, tables=tables).with_values(breaches, without=problem.graph.values)
    chances = replace(outcome, problem=counting).evaluator(budget).shares()
    for name, value in zip(outcome.net.constraints, counting.graph.values, strict=True):
        if chances[value] > 0:
            raise breach_error(name)


def breach_error(constraint: str) -> ModelError:
    return NotAllowed(f"the policy can break the constraint {quote(constraint)}.")


def bad_row_error(net: Network, bad: BadRow) -> ModelError:
    seen = sorted(bad.observed.items())
    row = ", ".join(f"{net.names[node]}={net.states[node][state]}" for node, state in seen)
    message = "this row can occur, but the policy has no choice for it."
    if bad.option != NO_CHOICE:
        option = quote(net.states[bad.decision][bad.option])
        message = f"the policy takes {option}, which is forbidden."
    return NotAllowed(Fault(message, net.names[bad.decision], row=row))


@dataclass(eq=False)
class Outcome:
    """A problem together with a rule for every decision.

    ``refusal`` says why the rows have no figures. It is kept, since finding that out can take long.
    """

    net: Network
    findings: Findings
    problem: Problem
    rules: Rules
    limits: Limits
    refusal: str | None = None
    _figures: dict[int, Figures] = field(default_factory=dict, init=False)

    def policy(self) -> Policy:
        return name_policy(self.net, self.rules, self, self.findings)

    def evaluator(self, budget: Budget) -> DenseEvaluator | SparseEvaluator:
        if any(rule.situations is not None for rule in self.rules.values()):
            return SparseEvaluator(self.problem.neutral, self.rules, budget)
        return DenseEvaluator(self.problem.neutral, self.rules, budget)

    def joint(self, names: Sequence[str], budget: Budget) -> Array:
        """Return the probability of each combination of these nodes' states."""
        nodes = tuple(self.net.numbers[name] for name in names)
        chances = split(self.problem.following(self.rules), nodes, (), budget)[0]
        weights = np.broadcast_to(chances, [self.problem.sizes[node] for node in nodes])
        return np.asarray(weights / weights.sum())

    def total(self, budget: Budget) -> float:
        problem = self.problem
        if problem.utility.is_neutral:
            return self.net.as_written(self.evaluator(budget).total())
        worth = float(worth_of_rules(problem, problem.rule_tables(self.rules), budget))
        require_finite(worth, problem.utility)
        return self.net.as_written(worth)

    @deferred
    def shares(self, budget: Budget) -> dict[str, float]:
        net = self.net
        shares = self.evaluator(budget).shares()
        return {name: net.as_written(shares[net.numbers[name]]) for name in net.values}

    @deferred
    def amounts(self, budget: Budget) -> dict[str, float]:
        """Return the shares before the criteria's weights, which may be 0."""
        if not self.net.criteria:
            return self.shares
        unweighted = self.net.replace(criteria=None)
        problem = conditioned(unweighted, self.findings, budget)
        return Outcome(unweighted, self.findings, problem, self.rules, self.limits).shares

    @property
    def totals(self) -> dict[str, float]:
        if not self.net.criteria:
            return {}
        return totals_by_criterion(self.net.criteria, self.net.nodes, self.amounts)

    @deferred
    def probabilities(self, budget: Budget) -> dict[str, dict[str, float]]:
        return {
            self.net.names[node]: dict(zip(self.net.states[node], margin.tolist(), strict=True))
            for node, margin in sorted(self.evaluator(budget).margins().items())
            if node < len(self.net.names)
        }

    def by_stage(self, stages: int | None = None) -> dict[str, Array]:
        raise ModelError("the model has no stages. Use 'probabilities'.")

    def figures(self, decision: str) -> Figures:
        number = self.net.numbers[decision]
        if number not in self._figures:
            with self.limits.start() as budget:
                self._figures[number] = self._work_out(number, budget)
        return self._figures[number]

    @deferred
    def _sums(self, budget: Budget) -> dict[int, RowSums]:
        if self.refusal:
            raise LimitError(self.refusal)
        try:
            return self.evaluator(budget).rows()
        except LimitError as error:
            # More time may be had on another try, but no more memory.
            if not isinstance(error, TimeLimitError):
                self.refusal = str(error)
            raise

    def _work_out(self, decision: int, budget: Budget) -> Figures:
        followed, _, possible, allowed = self._sums[decision]
        values = self._values(decision, budget)
        tied = self._ties(decision, values)
        # A large amount that every policy gets makes all the options look alike.
        if (tied.sum(axis=1) > 1).any() and (at_stake := self._at_stake):
            tied &= at_stake._ties(decision, at_stake._values(decision, budget))
        possible = possible | (followed.probability > 0)
        return Figures(followed.probability, possible, self.net.as_written(values), allowed, tied)

    @cached_property
    def _at_stake(self) -> Outcome | None:
        problem = separate(self.problem).at_stake
        return None if problem is self.problem else replace(self, problem=problem)

    def _values(self, decision: int, budget: Budget) -> Array:
        """Return each option's total in each row, or NaN where there is none."""
        followed, slipping, possible, allowed = self._sums[decision]
        met = followed.probability > 0
        weight = np.where(met, followed.probability, slipping.probability)[:, None]
        usable = allowed & (weight > _LEAST_USABLE_PROBABILITY)
        if self.problem.utility.is_neutral:
            weighted = np.where(met[:, None], followed.weighted, slipping.weighted)
            return np.where(usable, weighted / np.where(usable, weight, 1.0), np.nan)
        worth = self._equivalents(decision, 0, budget)
        if (possible & ~met).any():
            after_a_slip = self._equivalents(decision, slip(self.problem), budget)
            worth = np.where(met[:, None], worth, after_a_slip)
        return np.where(usable & np.isfinite(worth), worth, np.nan)

    def _ties(self, decision: int, values: Array) -> Array:
        chosen = np.take_along_axis(values, self.rules[decision].options.T.reshape(-1, 1), 1)
        # These values come from longer sums than the solver's, and so have more rounding in them.
        margin = 4 * TIE * np.abs(chosen) + 10 * self.problem.residue
        return np.asarray(np.abs(values - chosen) <= margin)

    def _equivalents(self, decision: int, slipping: float, budget: Budget) -> Array:
        """Return each option's worth in each row, if the decisions leading there slip so often."""
        problem = self.problem
        observed, _, situations = self.rules[decision]
        tables = problem.rule_tables(self.rules)
        for other in set(problem.with_chances(tables).ancestors(observed)) & tables.keys():
            axes, table = tables[other]
            tables[other] = Factor(axes, table + slipping * problem.allowed(other, axes[:-1]))
        worth = worth_of_rules(problem, tables, budget, (*observed, decision), [decision])
        worth = np.broadcast_to(worth, tables[decision].array.shape)
        return by_row(worth) if situations is None else worth[tuple(situations.T)]
