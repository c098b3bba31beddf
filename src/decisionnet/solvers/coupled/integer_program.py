"""The optimum as a mixed-integer program (Parmentier, Cohen, Leclère, Obozinski and Salmon 2020).

A rooted junction tree has one cluster for each node. The variables are the clusters' marginals,
and one 0/1 for each entry of each rule. Neighbouring clusters agree, a chance node follows its
table, and a decision's mass is at most its 0/1.

Each marginal is measured against the most that it can be under any policy. A rare event is then
as large in the program as a common one. What is still too small for the solver is left out in a way
that can only raise the bound, and a margin covers its tolerances. Its policy is evaluated afresh.
HiGHS can still slip when numbers lie far apart. Such a program is solved twice, under different
settings, and only the weaker of the two claims is kept. A third run leaves out every small weight.
Its bound is loose, but its policy shows up a slip that the other two share.

The program's size is the sum of the clusters' sizes, and solving it can take exponential time.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, check, checked
from decisionnet.core.inference import parent_probabilities
from decisionnet.core.policies import NumberedRule, Rules
from decisionnet.core.problem import Problem
from decisionnet.graph import CHANCE, VALUE, Graph, Nodes
from decisionnet.solvers.linear import COARSE, FINER, USUAL, Program, Settings
from decisionnet.tensor import Array, Factor, Sizes, size_of

# Measured: HiGHS and the arrays that feed it hold about this many floats for each cluster entry.
ENTRIES_PER_CLUSTER_ENTRY = 400
# The objective is measured in a unit that is this many times the gap that must be closed.
_UNIT = 1e4
# HiGHS cannot weigh a penalty of more units than this against the other amounts.
_WORST_PENALTY = 1e9
# Past this many units, the objective is too uneven for one run to be trusted.
_LARGEST_EVEN_REWARD = 1e7
_MARGIN = 1e-5


class Proof(NamedTuple):
    """The rules that HiGHS offers, and its claim that no policy in the program passes ``upper``."""

    offers: list[Rules]
    upper: float


class _Cluster(NamedTuple):
    """Its marginal is ``most`` times the variables, which broadcast over the same axes."""

    axes: Nodes
    variables: Array
    most: Array


def separators(graph: Graph, sizes: Sizes) -> dict[int, Nodes]:
    """Return what each node's cluster shares with the one above it, parents first.

    The cluster above is that of the last node listed.
    """
    shared = {node: set(graph.parents[node]) for node in range(len(graph.kinds))}
    waiting = [len(children) for children in graph.children]
    pending: dict[int, set[int]] = {node: set() for node in shared}
    ready = [(1, -node) for node, count in enumerate(waiting) if not count]
    heapq.heapify(ready)
    order: dict[int, set[int]] = {}
    while ready:
        check()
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
        self.problem = problem
        self.program = Program()
        self.rules: dict[int, Array] = {}
        self.rewards: list[tuple[Array, Array]] = []
        self.clusters = clusters = dict[int, _Cluster]()
        for node, shared in checked(separators(problem.graph, problem.sizes).items()):
            above = clusters[shared[-1]] if shared else None
            if problem.graph.kinds[node] != VALUE:
                clusters[node] = self._cluster(node, shared, above)
            elif above:
                utility = problem.tables[node].aligned(above.axes)
                self.rewards.append((above.variables, above.most * utility))

    def _cluster(self, node: int, shared: Nodes, above: _Cluster | None) -> _Cluster:
        problem = self.problem
        program = self.program
        axes = (*shared, node)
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
        """Return a bound on the probability of each row of ``shared``.

        It holds the own node of the cluster above, so only earlier nodes are summed out.
        """
        summed = tuple(place for place, axis in enumerate(above.axes) if axis not in shared)
        return np.asarray(np.minimum(above.most.sum(axis=summed), 1.0))

    def probabilities(self, node: int) -> tuple[Array, Array]:
        """Return new variables for a node's states, and what turns each into its probability."""
        _, variables, most = self.clusters[node]
        own = np.minimum(most.reshape(-1, most.shape[-1]).sum(axis=0), 1.0)
        shares = self.program.variables(own > 0)
        links = self.program.constraints(0.0, np.zeros(len(own)))
        self.program.add(links, variables, most / np.where(own > 0, own, 1.0))
        self.program.add(links, shares, -1.0)
        return shares, own

    def is_well_scaled(self, tolerance: float) -> bool:
        """Whether one run can be trusted to close a gap this narrow."""
        largest = max(float(np.abs(reward).max()) for _, reward in self.rewards)
        return self.program.is_well_scaled and largest <= _LARGEST_EVEN_REWARD * _UNIT * tolerance

    def solve(
        self,
        start: Mapping[int, NumberedRule],
        tolerance: float,
        budget: Budget,
        watch: Callable[[float], None] = lambda bound: None,
    ) -> Proof:
        """Search until the bound is within ``tolerance`` of the best policy, or time runs out.

        ``watch`` hears each bound that can be trusted as it comes.
        """
        if self.is_well_scaled(tolerance):
            return self._run(USUAL, start, tolerance, budget, watch)
        offers: list[Rules] = []
        claims = {}
        runs = (COARSE, USUAL, FINER)
        for done, settings in enumerate(runs):
            if done and budget.should_stop():
                return Proof(offers, math.inf)
            share = budget.share(1 / (len(runs) - done))
            proof = self._run(settings, start, tolerance, share, lambda _: watch(math.inf))
            offers += proof.offers
            claims[settings] = proof.upper
        return Proof(offers, max(claims[USUAL], claims[FINER]))

    def _run(
        self,
        settings: Settings,
        start: Mapping[int, NumberedRule],
        tolerance: float,
        budget: Budget,
        watch: Callable[[float], None],
    ) -> Proof:
        numbers = np.concatenate([rule.ravel() for rule in self.rules.values()])
        chosen = [self.problem.rule_table(d, start[d]).array.ravel() for d in self.rules]
        # Softening a huge penalty only raises the bound. A huge prize must be weighed in full, so
        # the margin covers what a variable can add to it by straying within the tolerance.
        prize = max(float(reward.max()) for _, reward in self.rewards)
        unit = max(_UNIT * tolerance, prize * FINER.tolerance / _MARGIN) or 1.0
        margin = _MARGIN * unit
        self.program.forget_rewards()
        for variables, reward in self.rewards:
            self.program.reward(variables, np.maximum(reward, -_WORST_PENALTY * unit))
        outcome = self.program.maximise(
            settings=settings,
            budget=budget,
            unit=unit,
            gap=margin,
            start=(numbers, np.concatenate(chosen)),
            watch=lambda bound: watch(bound + margin),
        )
        offers = [] if outcome.solution is None else [self._chosen(outcome.solution)]
        upper = -math.inf if outcome.infeasible else outcome.bound + margin
        return Proof(offers, upper)

    def exclude(self, rules: Mapping[int, NumberedRule], budget: Budget) -> None:
        """Rule out every policy that makes the same choices in the rows that this one meets."""
        met = parent_probabilities(self.problem.following(rules), list(rules), budget)
        variables = [np.zeros(0, dtype=int)]
        for decision, rule in rules.items():
            chosen = self.problem.rule_table(decision, rule).array > 0
            variables.append(self.rules[decision][chosen & (met[decision].array > 0)[..., None]])
        choices = np.concatenate(variables)
        all_but_one = self.program.constraints(-math.inf, np.array(len(choices) - 1.0))
        self.program.add(all_but_one, choices)

    def _chosen(self, solution: Array) -> Rules:
        parents = self.problem.graph.parents
        return {
            d: NumberedRule(parents[d], solution[rule].argmax(axis=-1))
            for d, rule in self.rules.items()
        }
