"""A policy of steps, as the paths that can be taken through it.

The order of the decisions differs from path to path, so no rule tables can stand for the policy.
Instead one more node picks a path, and the decisions follow from that. Taking in the finding that
the world agrees with the path gives a Bayesian network, in which everything is exactly as likely
as it is under the policy. Its cost is that of the network, times the number of paths.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.core.evidence import observing
from decisionnet.core.free_order import PlainStep
from decisionnet.core.problem import Problem
from decisionnet.graph import Nodes, topological_order
from decisionnet.tensor import Array, Factor, size_of
from decisionnet.tensor.rows import STATE

UNSET = -1
_JOB = "Following the policy"


@dataclass(frozen=True, eq=False)
class Paths:
    """Every path through some ``steps``.

    ``rows`` has the option or state that the path gives each of ``columns``, or ``UNSET``.
    """

    steps: Sequence[PlainStep]
    columns: Nodes
    rows: Array

    def column(self, node: int) -> Array:
        return self.rows[:, self.columns.index(node)]

    def followed(self, problem: Problem, budget: Budget) -> Problem:
        """Return the problem with no decisions left. Its last node is the path that is taken."""
        assert problem.free is not None
        count = len(self.rows)
        path = len(problem.graph.kinds)
        budget.require(count * sum(problem.sizes[node] for node in self.columns), _JOB)
        chosen = {
            decision: problem.any_allowed_option(decision) for decision in problem.graph.decisions
        }
        agreements = [Factor((path,), np.ones(count))]
        for node in self.columns:
            listed = self.column(node)[:, None]
            if node in chosen:
                listed = np.where(listed == UNSET, problem.free.idle.get(node, 0), listed)
            agrees = (listed == np.arange(problem.sizes[node])) | (listed == UNSET)
            table = Factor((path, node), agrees.astype(float))
            if node in chosen:
                chosen[node] = table
            else:
                agreements.append(table)
        any_path = problem.with_hidden([Factor((path,), np.full(count, 1 / count))], [count])
        followed = observing(any_path.with_chances(chosen), {}, agreements, budget, root=path)
        assert followed is not None
        return followed


def in_turn(steps: Sequence[PlainStep]) -> list[int]:
    """Return the steps, each after all that lead to it. Any that a loop holds up are left out."""
    leading: list[set[int]] = [set() for _ in steps]
    for number, step in enumerate(steps):
        for following in step.then.values():
            leading[following].add(number)
    return topological_order([sorted(each) for each in leading])


def paths_through(steps: Sequence[PlainStep], problem: Problem, budget: Budget) -> Paths:
    """Return the paths through some steps that have no loop."""
    assert problem.free is not None
    watched = {node: None for step in steps for node in step.sees}
    columns = (*problem.free.decisions, *watched)
    place = {node: index for index, node in enumerate(columns)}
    arriving: dict[int, list[Array]] = defaultdict(list)
    arriving[0].append(np.full((1, len(columns)), UNSET, dtype=STATE))
    ended: list[Array] = []
    count = 1
    for number in checked(in_turn(steps)):
        if number not in arriving:
            continue
        decision, option, sees, then = steps[number]
        rows = np.concatenate(arriving.pop(number))
        count += len(rows) * (size_of(sees, problem.sizes) - 1)
        budget.require(2 * count * len(columns), _JOB)
        if decision is not None:
            rows[:, place[decision]] = option
        looked_at = [place[node] for node in sees]
        earlier = rows[:, looked_at]
        for states in itertools.product(*[range(problem.sizes[node]) for node in sees]):
            onward = rows[((earlier == UNSET) | (earlier == states)).all(axis=1)]
            onward[:, looked_at] = states
            if states in then:
                arriving[then[states]].append(onward)
            else:
                ended.append(onward)
    return Paths(steps, columns, np.concatenate(ended))
