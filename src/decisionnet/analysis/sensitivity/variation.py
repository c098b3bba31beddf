"""The optimum, and what a policy earns, at any values of some parameters."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from decisionnet.analysis.batches import Batches, over_chunks
from decisionnet.analysis.horizon import WrittenOut
from decisionnet.chunks import Counter
from decisionnet.errors import LimitError
from decisionnet.limits import Budget
from decisionnet.model.attitude import Curve, peeling_for
from decisionnet.model.common import only_at_stake
from decisionnet.model.findings import Given
from decisionnet.model.network import Network
from decisionnet.model.parameters.scenarios import settings_that_use
from decisionnet.model.policy import Policy
from decisionnet.model.problem import Problem
from decisionnet.model.results import Solution
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.solvers.front import evaluate, solve
from decisionnet.solvers.staged.route import needs_beliefs
from decisionnet.solvers.stakes import centred_by_scenario
from decisionnet.tensor import Array

Points = Mapping[str, Array]
# A longer model is quicker solved a stage at a time, point by point, than written out.
_MOST_STAGES = 300
_LARGEST_BATCHED = 2_000_000
_POINTS_APART = 4
_LEAST_SECONDS = 0.2


class Variation:
    """All values are in the solvers' sign. Points go along the batch axis wherever they can.

    If it is ``centred``, each table's constant at each point is left out of the values.
    """

    def __init__(
        self,
        net: Network,
        varied: Collection[str],
        given: Given | None,
        budget: Budget,
        solves: int,
        *,
        centred: bool = False,
    ) -> None:
        self.net = net
        self.given = given
        self.max_memory = budget.max_memory
        self.centred = centred
        self._varied = list(varied)
        self.seconds = max(budget.seconds_left / solves, _LEAST_SECONDS)
        self.batches: Batches | None = None
        self.chunk = _POINTS_APART
        with suppress(LimitError):
            if _suits_a_batch(net, varied, budget):
                batches = Batches(WrittenOut(net, given), varied, budget.max_memory)
                problem = batches.problem(batches.scenarios(batches.probe))
                soluble = len([*peeling_for(problem.graph, net.attitude)]) == len(
                    problem.graph.decisions
                )
                entries = batches.plan_entries(problem)
                if soluble and entries is not None and entries <= _LARGEST_BATCHED:
                    self.batches = batches
                    self.chunk = batches.chunk_size(entries * (8 if net.attitude else 1))

    @property
    def at_stake(self) -> Variation:
        """The same without what every policy gets, for comparing one policy with another."""
        smaller = only_at_stake(self.net, varying=True)
        centred = only_at_stake(smaller) is not smaller
        if smaller is self.net and not centred:
            return self
        budget = Budget(self.max_memory, self.seconds)
        return Variation(smaller, self._varied, self.given, budget, 1, centred=centred)

    def _at(self, point: Mapping[str, float]) -> Network:
        net = self.net.with_parameters(point)
        return only_at_stake(net) if self.centred else net

    def _problem(self, batches: Batches, points: Points) -> Problem:
        problem = batches.problem(batches.scenarios(points))
        return centred_by_scenario(problem) if self.centred else problem

    def solve(self, point: Mapping[str, float]) -> Solution:
        net = self._at(point)
        return solve(net, given=self.given, time_limit=self.seconds, max_memory=self.max_memory)

    def optimum(
        self, points: Points, executor: Executor | None = None, progress: Counter | None = None
    ) -> Array:
        """Its lower and its upper bound, as two rows."""
        return np.hstack([*over_chunks(self._optimum, points, self.chunk, executor, progress)])

    def earns(
        self, policies: Sequence[Policy], points: Points, executor: Executor | None = None
    ) -> Array:
        """Return a row for each policy, with what it earns at each point."""
        prepare = self.batches.rules if self.batches else Policy.without_figures
        work = partial(self._earns, [prepare(policy) for policy in policies])
        return np.hstack([*over_chunks(work, points, self.chunk, executor, None)])

    def _optimum(self, points: Points) -> Array:
        if batches := self.batches:
            return np.tile(batches.optimum(self._problem(batches, points)), (2, 1))
        found = [self.solve(point) for point in _one_by_one(points)]
        return np.sort(self.net.sign * np.array([[s.lower, s.upper] for s in found]).T, axis=0)

    def _earns(self, policies: list[Any], points: Points) -> Array:
        if batches := self.batches:
            problem = self._problem(batches, points)
            return np.array([batches.earned(problem, rules) for rules in policies])
        nets = [self._at(point) for point in _one_by_one(points)]
        totals = [
            [evaluate(net, policy, max_memory=self.max_memory) for net in nets]
            for policy in policies
        ]
        return np.asarray(self.net.sign * np.array(totals))


def _suits_a_batch(net: Network, varied: Collection[str], budget: Budget) -> bool:
    if isinstance(net.attitude, Curve) or settings_that_use(net, net.parameters.moved_by(varied)):
        return False
    if any(net.parameters[name].value is None or name in net.parameters.shaping for name in varied):
        return False
    if not isinstance(net, StagedNetwork):
        return True
    return (net.clock.horizon or _MOST_STAGES + 1) <= _MOST_STAGES and not needs_beliefs(
        net, budget
    )


def _one_by_one(points: Points) -> list[dict[str, float]]:
    rows = zip(*[each.tolist() for each in points.values()], strict=True)
    return [dict(zip(points, row, strict=True)) for row in rows]
