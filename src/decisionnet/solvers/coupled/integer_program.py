"""The optimum as a mixed-integer program (Parmentier, Cohen, Leclère, Obozinski and Salmon 2020).

A rooted junction tree has one cluster for each node. The variables are the clusters' marginals,
and one 0/1 for each entry of each rule. Neighbouring clusters agree, a chance node follows its
table, and a decision's mass is at most its 0/1.

Each marginal is measured against the most that it can be under any policy. A rare event is then
as large in the program as a common one, and the solver's tolerances do not drop it.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from decisionnet.graph import CHANCE, VALUE, Graph, Nodes
from decisionnet.limits import Budget
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.linear import Program
from decisionnet.tensor import Array, Factor, Sizes, size_of

# Measured: HiGHS and the arrays that feed it hold about this many floats for each cluster entry.
ENTRIES_PER_CLUSTER_ENTRY = 400
_WIDEST_RANGE = 1e9


class Proof(NamedTuple):
    rules: dict[int, Choices] | None
    upper: float
    interrupted: bool


class _Cluster(NamedTuple):
    """Its marginal is ``most`` times the variables, which broadcast over the same axes."""

    axes: Nodes
    variables: Array
    most: Array


def separators(graph: Graph, sizes: Sizes) -> dict[int, Nodes]:
    """What each node's cluster shares with the one above it, with the nodes in an order that
    puts parents first. The cluster above is that of the last node listed."""
    shared = {node: set(graph.parents[node]) for node in range(len(graph.kinds))}
    waiting = [len(children) for children in graph.children]
    pending: dict[int, set[int]] = {node: set() for node in shared}
    ready = [(1, -node) for node, count in enumerate(waiting) if not count]
    heapq.heapify(ready)
    order: dict[int, set[int]] = {}
    while ready:
        node = -heapq.heappop(ready)[1]
        if node in order:
            continue
        order[node] = members = (shared[node] | pending[node]) - order.keys() - {node}
        for member in members:
            pending[member] |= members
        for parent in graph.parents[node]:
            waiting[parent] -= 1
        for member in members:
            if not waiting[member]:
                cluster = (shared[member] | pending[member]) - order.keys()
                heapq.heappush(ready, (size_of(cluster, sizes), -member))
    turn = {node: place for place, node in enumerate(reversed(order))}
    return {node: tuple(sorted(order[node], key=turn.__getitem__)) for node in turn}


def cluster_entries(graph: Graph, sizes: Sizes) -> int:
    return sum(size_of((node, *shared), sizes) for node, shared in separators(graph, sizes).items())


class IntegerProgram:
    """For a problem whose arcs are written out, and whose value nodes all have parents."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.program = problem, Program()
        self.rules: dict[int, Array] = {}
        self.rewards: list[tuple[Array, Array]] = []
        self.clusters = clusters = dict[int, _Cluster]()
        for node, shared in separators(problem.graph, problem.sizes).items():
            above = clusters[shared[-1]] if shared else None
            if problem.graph.kinds[node] != VALUE:
                clusters[node] = self._cluster(node, shared, above)
            elif above:
                utility = problem.tables[node].aligned(above.axes)
                self.rewards.append((above.variables, above.most * utility))

    def _cluster(self, node: int, shared: Nodes, above: _Cluster | None) -> _Cluster:
        problem, program, axes = self.problem, self.program, (*shared, node)
        most = self._most(shared, above) if above else np.ones(())
        agree = program.constraints(float(above is None), np.full(most.shape, float(above is None)))
        if above:
            scale = Factor(shared, np.where(most > 0, most, 1.0)).aligned(above.axes)
            program.add(
                Factor(shared, agree).aligned(above.axes), above.variables, -above.most / scale
            )

        if problem.graph.kinds[node] == CHANCE:
            variables = program.variables(most > 0)
            program.add(agree, variables)
            table = problem.tables[node].aligned(axes)
            return _Cluster(axes, variables[..., None], most[..., None] * table)

        observed = problem.graph.parents[node]
        self.rules[node] = rule = program.variables(problem.allowed(node, observed), whole=True)
        program.add(program.constraints(1.0, np.ones(rule.shape[:-1]))[..., None], rule)
        most = most[..., None] * problem.allowed(node, shared)
        variables = program.variables(most > 0)
        program.add(agree[..., None], variables)
        follows = program.constraints(-np.inf, np.zeros(most.shape))
        program.add(follows, variables)
        program.add(follows, Factor((*observed, node), rule).aligned(axes), -1.0)
        return _Cluster(axes, variables, most)

    def _most(self, shared: Nodes, above: _Cluster) -> Array:
        """A bound on the probability of each row of ``shared``. It holds the own node of the
        cluster above, so only earlier nodes are summed out."""
        summed = tuple(place for place, axis in enumerate(above.axes) if axis not in shared)
        return np.asarray(np.minimum(above.most.sum(axis=summed), 1.0))

    def solve(
        self,
        start: dict[int, Choices],
        tolerance: float,
        budget: Budget,
        watch: Callable[[float], None],
    ) -> Proof:
        """Search until the bound is within ``tolerance`` of the best policy, or time runs out."""
        numbers = np.concatenate([rule.ravel() for rule in self.rules.values()])
        chosen = [self.problem.rule_table(d, start[d]).array.ravel() for d in self.rules]
        # HiGHS cannot weigh numbers that are too far apart. Softening a huge penalty only raises
        # the bound. A huge prize must set the unit, and then the margin keeps the bound true.
        unit = max(1e4 * tolerance, *[float(r.max()) / _WIDEST_RANGE for _, r in self.rewards])
        for variables, reward in self.rewards:
            self.program.reward(variables, np.maximum(reward, -_WIDEST_RANGE * unit))
        margin = 1e-5 * unit
        outcome = self.program.maximise(
            budget.seconds_left,
            unit,
            tolerance / 10,
            (numbers, np.concatenate(chosen)),
            lambda bound: watch(bound + margin),
        )
        rules = None if outcome.solution is None else self.chosen(outcome.solution)
        return Proof(rules, outcome.bound + margin, outcome.interrupted)

    def chosen(self, solution: Array) -> dict[int, Choices]:
        parents = self.problem.graph.parents
        return {
            d: Choices(parents[d], solution[rule].argmax(axis=-1)) for d, rule in self.rules.items()
        }
