"""Simulates policies for many parts on common random numbers.

Each node draws from a stream that follows from its name and stage. So two policies, or two models
that differ by a sensor, meet the same luck in the run with the same number.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.core.stages import StagedProblem
from decisionnet.errors import short_of_time
from decisionnet.graph import CHANCE
from decisionnet.solvers.parts.figures import Figures, figures_of
from decisionnet.solvers.parts.runs import FollowedParts, PartRules, Plant, Watcher
from decisionnet.solvers.simulator import SimulatedRuns, simulate_runs
from decisionnet.tensor import Array

CONFIDENCE = 0.99
CHOOSING, VALUING = 0, 1
"""The seeds of the runs that choose a policy, and of the fresh ones that value it."""
_ERRORS_IN_A_MARGIN = 2.7
_ENTRIES_IN_A_BATCH = 40_000_000
_LARGEST_BATCH = 8192
_FIRST_BATCH = 256
_FEWEST_RUNS = 4000
_MOST_RUNS = 60_000
_ERROR_WANTED = 1e-3
# Streams that lay a power of two apart would share the low bits of the generator's state.
_RUNS_IN_A_STREAM = 3**60
# With no end, runs go on until this share of one stage's worth is left.
_NEGLIGIBLE = 1e-3


class Sample(NamedTuple):
    """Each run's total. What follows the last stage that was run adds between the two ``rest``."""

    totals: Array
    rest: tuple[float, float] = (0.0, 0.0)

    @property
    def mean(self) -> float:
        return float(self.totals.mean())

    @property
    def error(self) -> float:
        return float(self.totals.std(ddof=1)) / math.sqrt(len(self.totals))

    @property
    def interval(self) -> tuple[float, float]:
        """Where the expected total lies, at least as often as ``CONFIDENCE``."""
        margin = _ERRORS_IN_A_MARGIN * self.error
        return self.mean - margin + self.rest[0], self.mean + margin + self.rest[1]

    def less(self, other: Sample) -> Sample:
        """Return the difference in the runs that both have."""
        count = min(len(self.totals), len(other.totals))
        rest = (self.rest[0] - other.rest[1], self.rest[1] - other.rest[0])
        return Sample(self.totals[:count] - other.totals[:count], rest)


def stages_to_run(problem: StagedProblem) -> int:
    return problem.horizon or problem.stages_until(_NEGLIGIBLE, problem.discount)


class Track:
    """The first ``count`` stages, written out."""

    def __init__(self, plant: Plant, count: int, budget: Budget) -> None:
        self.plant = plant
        self.count = count
        closing = count == plant.problem.horizon
        layout = plant.problem.layout(count, closing=closing)
        self.numbers = layout.numbers
        self.problem = plant.problem.with_layout(layout, count, closing=closing)
        names = map(plant.problem.labels.copy, checked(layout.copies))
        self._streams = [zlib.crc32(name.encode(errors="replace")) for name in names]
        states = [
            max(steps.at(turn).size for turn in plant.turns(part, 1))
            for part, steps in enumerate(checked(plant.steps))
        ]
        each_run = len(self._streams) // 2 + 4 * sum(states)
        room = min(_ENTRIES_IN_A_BATCH, budget.entries / 2)
        budget.require(2 * _FIRST_BATCH * each_run, "Simulating the parts")
        self.largest_batch = int(min(max(room // each_run, _FIRST_BATCH), _LARGEST_BATCH))

    @property
    def rest(self) -> tuple[float, float]:
        """The least and the most that all later stages can add."""
        problem = self.plant.problem
        if self.count == problem.horizon:
            return 0.0, 0.0
        negated = replace(problem, weights=tuple([-weight for weight in problem.weights]))
        left = problem.discount**self.count
        return -left * negated.ceiling(), left * problem.ceiling()

    def run(
        self, rules: PartRules, runs: range, seed: int, watcher: Watcher | None = None
    ) -> SimulatedRuns:
        """Return the runs with these numbers."""
        bits = np.random.PCG64(seed)
        start = bits.state
        rng = np.random.Generator(bits)

        def uniforms(node: int) -> Array:
            bits.state = start
            bits.advance(self._streams[node] * _RUNS_IN_A_STREAM + runs.start)
            return rng.random(len(runs))

        followed = FollowedParts(self.plant, rules, self.numbers, watcher)
        return simulate_runs(self.problem, followed, len(runs), uniforms)

    def batches(self, rules: PartRules, most: int) -> Iterator[SimulatedRuns]:
        """Yield fresh runs in growing batches, so that a short time limit still leaves some."""
        done = 0
        size = _FIRST_BATCH
        while done < most:
            size = min(size, self.largest_batch, most - done)
            yield self.run(rules, range(done, done + size), VALUING)
            done += size
            size *= 4

    def sample(
        self, rules: PartRules, budget: Budget, worth: Sequence[Array] = (), upper: float = math.inf
    ) -> tuple[Sample, Figures]:
        """Return fresh runs and their figures, once their mean is precise enough or the time is up.

        The nearer that it is to ``upper``, the more precise it is made.

        ``worth`` has a guess at the worth of each node's states. How much better than expected the
        nodes turned out has a mean of 0, and is taken out of the totals as far as it explains them.
        """

        def growing() -> Iterator[tuple[Sample, Figures]]:
            figures = None
            both = np.zeros((2, 0))
            for totals, states in self.batches(rules, _MOST_RUNS):
                luck = np.zeros(len(totals)) + self._luck(states, worth)
                both = np.concatenate([both, [totals, luck]], axis=1)
                spreads = np.cov(both)
                slope = spreads[0, 1] / spreads[1, 1] if spreads[1, 1] else 0.0
                sample = Sample(both[0] - slope * both[1], self.rest)
                new = figures_of(self.plant, self.numbers, self.count, states)
                figures = new if figures is None else figures.plus(new)
                yield sample, figures
                wanted = _ERROR_WANTED * min(abs(sample.mean), 3 * (upper - sample.mean))
                if len(sample.totals) >= _FEWEST_RUNS and sample.error <= max(wanted, 0):
                    return

        if not (samples := budget.collect(growing())):
            raise short_of_time("No run was finished in time.")
        return samples[-1]

    def _luck(self, states: dict[int, Array], worth: Sequence[Array]) -> Array | float:
        luck: Array | float = 0.0
        for node, amounts in enumerate(checked(worth)):
            if self.problem.graph.kinds[node] == CHANCE and len(amounts) > 1 and np.ptp(amounts):
                axes, table = self.problem.tables[node]
                expected = (np.asarray(table) @ amounts)[tuple([states[p] for p in axes[:-1]])]
                luck = luck + (amounts[states[node]] - expected)
        return luck
