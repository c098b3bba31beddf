"""Histories under a policy of steps, whose decisions come in a different order in each run.

The world is drawn with every decision at some option. Each run then takes its next step, and
whatever that changes is drawn again with the same random numbers. What has been seen cannot
change, since nothing is seen before the decisions above it have been taken.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from decisionnet.budget import check
from decisionnet.core.free_order import PlainStep
from decisionnet.core.problem import Problem
from decisionnet.graph import Nodes, reachable
from decisionnet.solvers.simulator import SimulatedRuns, simulate_runs
from decisionnet.tensor import Array


class _Chosen(NamedTuple):
    """A policy that has been told the option of each decision in each run."""

    options: Mapping[int, Array]

    def waits_for(self, decision: int) -> Nodes:
        return ()

    def start(self, runs: int) -> Array:
        return np.zeros(runs, dtype=np.int8)

    def act(self, decision: int, drawn: Mapping[int, Array], memory: Array) -> tuple[Array, Array]:
        return self.options[decision].copy(), memory


def simulate_steps(
    problem: Problem, steps: Sequence[PlainStep], runs: int, rng: np.random.Generator
) -> tuple[SimulatedRuns, dict[int, Array]]:
    """Follow the steps this many times. Also return the runs that left out each decision."""
    free = problem.free
    assert free is not None
    graph = problem.graph
    options = {}
    for decision in graph.decisions:
        is_open = decision in free.decisions
        first = free.idle.get(decision, 0) if is_open else problem.tables[decision].array.argmax()
        options[decision] = np.full(runs, first, dtype=np.int32)
    left_out = {decision: np.ones(runs, dtype=bool) for decision in free.decisions}
    seed = rng.integers(2**62)

    def draw() -> SimulatedRuns:
        return simulate_runs(problem, _Chosen(options), runs, np.random.default_rng(seed))

    influenced = reachable(graph.children, free.decisions)
    world = draw()
    arrived = {0: [np.arange(runs)]}
    while arrived:
        at_each = {number: np.concatenate(each) for number, each in arrived.items()}
        arrived = {}
        for number, here in at_each.items():
            if (taken := steps[number].decision) is not None:
                options[taken][here] = steps[number].option
                left_out[taken][here] = False
        if any(not influenced.isdisjoint(steps[number].sees) for number in at_each):
            world = draw()
        for number, here in at_each.items():
            check()
            _, _, sees, then = steps[number]
            seen = np.array([world.states[node][here] for node in sees]).reshape(-1, len(here)).T
            for row, following in then.items():
                if (onward := here[(seen == row).all(axis=1)]).size:
                    arrived.setdefault(following, []).append(onward)
    return draw(), left_out
