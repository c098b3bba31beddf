"""What a policy earns in a network whose order is free, by name."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from decisionnet.budget import Budget, Limits, check, checked, deferred
from decisionnet.core.free_order import PlainStep
from decisionnet.core.paths import UNSET, Paths, paths_through
from decisionnet.core.policies import NO_CHOICE
from decisionnet.core.problem import Problem
from decisionnet.errors import Fault, ModelError, NotAllowed, listing, quote
from decisionnet.model.branch import Branch
from decisionnet.model.compile.pipeline import conditioned
from decisionnet.model.compile.policies import number_policy
from decisionnet.model.compile.steps import RulesAsSteps, name_plain_steps, number_plain_steps
from decisionnet.model.conditions import MISSING
from decisionnet.model.controller import Controller, Step
from decisionnet.model.criteria import totals_by_criterion
from decisionnet.model.findings import certain_states
from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.questions.outcomes.plain import (
    Outcome,
    breach_error,
    follow,
    require_constraints_kept,
)
from decisionnet.solvers.evaluation.dense import split
from decisionnet.tensor import Array


def follow_in_any_order(
    net: Network, policy: Policy, findings: Findings, budget: Budget
) -> Outcome | StepOutcome:
    """Return a user's policy, checked against any network that has no stages."""
    if not goes_by_steps(net, policy, findings):
        return follow(net, policy, findings, budget)
    problem = conditioned(net, findings, budget)
    steps = steps_of(net, policy, findings, problem)
    outcome = StepOutcome(net, findings, problem, partial(list, steps), budget.limits)
    outcome.require_sound(budget)
    return outcome


def goes_by_steps(net: Network, policy: Policy, findings: Findings) -> bool:
    """Return False if the policy is rules that can be followed in the network's one line."""
    if net.has_fixed_order:
        return False
    if isinstance(policy, Controller):
        return True
    return any(
        seen in net
        and seen not in findings
        and not net.graph.knows(net.numbers[name])(net.numbers[seen])
        for name in net.decisions
        if name in policy
        for seen in policy[name].given
    )


def steps_of(net: Network, policy: Policy, findings: Findings, problem: Problem) -> list[PlainStep]:
    """Return a controller's steps in numbers, or the steps that some rules come to."""
    assert problem.free is not None
    known = certain_states(net, findings)
    if isinstance(policy, Controller):
        policy.require_start(net, findings)
        return number_plain_steps(net, policy.steps, problem.free, known)
    rules = number_policy(net, policy, findings, in_any_order=True)
    return RulesAsSteps(problem, rules, known).steps


def require_allowed_runs(net: Network, problem: Problem, states: Mapping[int, Array]) -> None:
    """Refuse a policy that, in one of these runs, has no choice or one that is ruled out."""
    for decision in checked(problem.graph.decisions):
        if (states[decision] == NO_CHOICE).any():
            raise no_choice_error(net, decision, {})
        if decision in problem.tables and not problem.tables[decision].sliced(states).array.all():
            message = "the policy takes an option that is forbidden. evaluate shows where."
            raise ModelError(Fault(message, net.names[decision]))
    for name, kept in zip(net.constraints, problem.constraints, strict=True):
        if not kept.sliced(states).array.all():
            raise breach_error(name)


def no_choice_error(net: Network, decision: int, seen: dict[int, int]) -> ModelError:
    row = ", ".join(f"{net.names[node]}={net.states[node][state]}" for node, state in seen.items())
    message = (
        "this can occur, but the policy has no choice here. It can go only by what is known by "
        "then."
    )
    return NotAllowed(Fault(message, net.names[decision], row=row))


@dataclass(eq=False)
class StepOutcome:
    """A problem together with a policy of steps, which are listed when they are first needed."""

    net: Network
    findings: Findings
    problem: Problem
    list_steps: Callable[[], Sequence[PlainStep]]
    limits: Limits

    @deferred
    def steps(self, budget: Budget) -> Sequence[PlainStep]:
        return self.list_steps()

    @deferred
    def paths(self, budget: Budget) -> Paths:
        return paths_through(self.steps, self.problem, budget)

    @deferred
    def followed(self, budget: Budget) -> Outcome:
        """Return the outcome of the problem that has the policy built in."""
        problem = self.paths.followed(self.problem, budget)
        return Outcome(self.net, self.findings, problem, {}, self.limits)

    @deferred
    def by_path(self, budget: Budget) -> tuple[Array, Array]:
        """Return each path's chance, and that times its expected total."""
        problem = self.followed.problem
        return split(problem.neutral, (len(problem.graph.kinds) - 1,), (), budget)

    def require_sound(self, budget: Budget) -> None:
        """Refuse a policy that can leave a decision open, or take an option that is ruled out."""
        net = self.net
        free = self.problem.free
        assert free is not None
        paths = self.paths
        for decision in (each for each in free.decisions if each not in free.idle):
            is_open = paths.column(decision) == UNSET
            if is_open.any() and (met := np.flatnonzero(is_open & (self.by_path[0] > 0))).size:
                row = zip(paths.columns, paths.rows[met[0]].tolist(), strict=True)
                raise no_choice_error(net, decision, {n: s for n, s in row if s != UNSET})
        followed = self.followed.problem
        for decision in (each for each in free.decisions if each in self.problem.tables):
            axes, allowed = self.problem.tables[decision]
            breaches = np.argwhere((split(followed.neutral, axes, (), budget)[0] > 0) & ~allowed)
            for *states, option in breaches[:1].tolist():
                chosen = net.states[decision][option]
                seen = dict(zip(axes, states, strict=False))
                if chosen == MISSING:
                    raise no_choice_error(net, decision, seen)
                where = listing(f"{net.names[n]}={net.states[n][s]}" for n, s in seen.items())
                message = f"the policy takes {quote(chosen)}, which is forbidden"
                message += f" where {where}." if where else "."
                raise NotAllowed(Fault(message, net.names[decision]))
        require_constraints_kept(self.followed, budget)

    def policy(self) -> Controller:
        return Controller(self._named_steps, self.findings, tree=self.tree)

    def _named_steps(self) -> list[Step]:
        return name_plain_steps(self.net, self.steps)

    def total(self, budget: Budget) -> float:
        return self.followed.total(budget)

    @property
    def shares(self) -> dict[str, float]:
        return self.followed.shares

    @deferred
    def totals(self, budget: Budget) -> dict[str, float]:
        if not self.net.criteria:
            return {}
        unweighted = self.net.replace(criteria=None)
        problem = conditioned(unweighted, self.findings, budget)
        amounts = replace(self, net=unweighted, problem=problem).shares
        return totals_by_criterion(self.net.criteria, self.net.nodes, amounts)

    @property
    def probabilities(self) -> dict[str, dict[str, float]]:
        return self.followed.probabilities

    def by_stage(self, stages: int | None = None) -> dict[str, Array]:
        return self.followed.by_stage(stages)

    def tree(self, most_leaves: int) -> Branch:
        """Return the policy's tree, with its likeliest branches opened first."""
        chances, weighted = self.by_path
        met = np.flatnonzero(chances > 0)
        waiting: list[tuple[float, int, Branch, int, Array]] = []
        turns = itertools.count()

        def branch(
            states: tuple[str, ...], above: float, number: int | None, rows: Array
        ) -> Branch:
            chance = float(chances[rows].sum())
            total = self.net.as_written(float(weighted[rows].sum()) / chance)
            made = Branch(states, chance / above, total)
            while number is not None:
                decision, option, sees, then = self.steps[number]
                if decision is not None and self.net.states[decision][option] != MISSING:
                    made.choices.append(
                        (self.net.names[decision], self.net.states[decision][option])
                    )
                if sees:
                    made.goes_on = True
                    heapq.heappush(waiting, (-chance, next(turns), made, number, rows))
                    break
                number = then.get(())
            return made

        root = branch((), 1.0, 0, met)
        leaves = 1
        while waiting:
            check()
            negative, _, opened, number, rows = heapq.heappop(waiting)
            groups = self._groups(self.steps[number], rows)
            if leaves + len(groups) - 1 <= most_leaves or opened is root:
                leaves += len(groups) - 1
                opened.goes_on = False
                opened.sees = ", ".join(self.net.names[node] for node in self.steps[number].sees)
                opened.branches = [
                    branch(tuple(states), -negative, following, np.concatenate(own))
                    for following, (states, own) in groups.items()
                ]
        return root

    def _groups(
        self, step: PlainStep, rows: Array
    ) -> dict[int | None, tuple[list[str], list[Array]]]:
        """Return, for each step that can follow, the states that lead there and their paths."""
        seen = np.stack([self.paths.column(node)[rows] for node in step.sees], axis=1)
        groups: dict[int | None, tuple[list[str], list[Array]]] = {}
        for row in np.unique(seen, axis=0).tolist():
            states, own = groups.setdefault(step.then.get(tuple(row)), ([], []))
            named = [self.net.states[n][state] for n, state in zip(step.sees, row, strict=True)]
            states.append(", ".join(named))
            own.append(rows[(seen == row).all(axis=1)])
        return groups
