"""A policy as a tree of what can happen, with the branches merged that lead to the same choices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, check
from decisionnet.errors import LimitError
from decisionnet.model.branch import Branch
from decisionnet.model.controller import Controller
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.questions.written_out import first_decisions
from decisionnet.solvers.evaluation.dense import split
from decisionnet.tensor import Array, Factor, size_of

_MOST_HISTORIES = 100_000
_MOST_DECISIONS = 12
_MOST_LEAVES = 24
_RARE = (0.0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0)


class _Histories(NamedTuple):
    """Over the nodes still to be seen.

    ``chosen`` has a last axis for the decisions, which is -1 where the history up to one cannot
    occur, and ends with an entry for the whole history.
    """

    chances: Array
    weighted: Array
    chosen: Array

    def part(self, states: Sequence[int]) -> _Histories:
        some = list(states)
        return _Histories(
            self.chances[some].sum(0), self.weighted[some].sum(0), self.chosen[some].max(0)
        )


def policy_tree(
    net: Network,
    policy: Policy,
    *,
    merge: bool = True,
    depth: int = 3,
    max_memory: float | None = None,
) -> Branch:
    """Return the tree to ``depth`` observations. A large one is cut at its rarest branches."""
    with Budget.start(max_memory=max_memory) as budget:
        if isinstance(policy, Controller):
            assert policy.tree is not None
            return policy.tree(min(2 ** (depth + 1), _MOST_LEAVES) if depth <= 3 else 2**depth)
        grower = _Grower(net, policy, budget, merge=merge)
        trees = (grower.grow(grower.whole, (), 1.0, 0, 0, depth, rare) for rare in _RARE)
        return next(tree for tree in trees if tree.leaves <= _MOST_LEAVES)


class _Grower:
    def __init__(self, net: Network, policy: Policy, budget: Budget, *, merge: bool) -> None:
        model, outcome = first_decisions(net, policy, _MOST_DECISIONS, budget)
        self.plain = model.plain
        self.merge = merge
        problem = outcome.problem.neutral
        self.seen = list[int]()
        waiting = [d for d in problem.graph.decisions if self.plain.names[d] not in model.findings]
        self.due: dict[int, int] = {}
        """For each decision, how many of ``seen`` come before it."""
        for decision in waiting[:_MOST_DECISIONS]:
            new = [
                n
                for n in sorted(outcome.rules[decision].observed)
                if n not in (*self.seen, *problem.graph.turn)
            ]
            if (
                size_of((*self.seen, *new), problem.sizes) > _MOST_HISTORIES
                or len(self.seen + new) > 30
            ):
                break
            self.seen += new
            self.due[decision] = len(self.seen)
        if waiting and not self.due:
            raise LimitError("The first decision sees too much for a tree.")
        self.cut_short = len(self.due) < len(waiting)
        axes = tuple(self.seen)
        chances, weighted = split(problem.following(outcome.rules), axes, (), budget)
        states = {n: Factor((n,), np.arange(problem.sizes[n])).aligned(axes) for n in axes}
        states |= {
            d: outcome.rules[d].options.max() for d in set(problem.graph.turn).difference(waiting)
        }
        for decision in self.due:
            observed, options, _ = outcome.rules[decision].tabulated(problem.sizes)
            states[decision] = options[tuple(states[node] for node in observed)]
        # A choice stands for every way that the history could go on after it.
        chosen = [
            np.where(
                chances.any(axis=tuple(range(needs, len(axes))), keepdims=True),
                states[decision],
                -1,
            )
            + np.zeros(chances.shape, dtype=int)
            for decision, needs in self.due.items()
        ]
        self.whole = _Histories(
            chances, weighted, np.stack([*chosen, np.where(chances > 0, 0, -1)], -1)
        )

    def grow(
        self,
        here: _Histories,
        states: tuple[str, ...],
        above: float,
        axis: int,
        turn: int,
        depth: int,
        rare: float,
    ) -> Branch:
        check()
        plain = self.plain
        chance = float(here.chances.sum())
        branch = Branch(
            states, chance / above, plain.sign * float(here.weighted.sum()) / chance + 0.0
        )
        due = list(self.due.items())
        while turn < len(due):
            decision, needs = due[turn]
            if needs <= axis:
                branch.choices.append(
                    (plain.names[decision], plain.states[decision][here.chosen[..., turn].max()])
                )
                turn += 1
                continue
            node = self.seen[axis]
            groups = self._groups(here)
            if len(groups) == 1:
                here = here.part(groups[0])
                axis = axis + 1
                continue
            if chance <= rare or (depth <= 0 and branch.choices):
                break
            branch.sees = plain.names[node]
            branch.branches = [
                self.grow(
                    here.part(group),
                    tuple(plain.states[node][s] for s in group),
                    chance,
                    axis + 1,
                    turn,
                    depth - 1,
                    rare,
                )
                for group in groups
            ]
            return branch
        branch.goes_on = turn < len(due) or self.cut_short
        return branch

    def _groups(self, here: _Histories) -> list[list[int]]:
        """Return the states that can occur, together where no later choice tells them apart."""
        groups: list[tuple[list[int], Array]] = []
        for state, chosen in enumerate(here.chosen):
            if chosen[..., -1].max() < 0:
                continue
            for members, shared in groups[:_MOST_LEAVES] if self.merge else ():
                if ((shared == chosen) | (shared < 0) | (chosen < 0)).all():
                    members.append(state)
                    np.maximum(shared, chosen, out=shared)
                    break
            else:
                groups.append(([state], chosen.copy()))
        return [members for members, _ in groups]
