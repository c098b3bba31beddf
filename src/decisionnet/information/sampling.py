"""The value of a set too large to tabulate, from samples of its states.

For each sample the model is solved as if that were known, and the best policy without it is
evaluated there too. The difference is never negative and is often 0, so its mean has a far smaller
error than the two means would. All the samples of a chunk go through the engine's batch axis.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionnet.errors import LimitError, TimeLimitError
from decisionnet.graph import Nodes
from decisionnet.limits import GRACE, OPERATIONS_PER_SECOND, Budget, attempt_within
from decisionnet.model.findings import observing
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.stepwise import Stepwise
from decisionnet.tensor import SCENARIO, Array

DEFAULT_SAMPLES = 10_000
_CHUNK = 1000
_FEW, _FEWEST = 10, 30
_TOO_LONG = "Sampling would take too long. Raise time_limit (--time-limit)."
_CHUNK_MEMORY = 400_000_000


class SampledValue(NamedTuple):
    mean: float
    standard_error: float
    samples: int


def sampled_gain(
    problem: Problem,
    nodes: Nodes,
    baseline: dict[int, Choices],
    samples: int,
    seed: int,
    budget: Budget,
) -> SampledValue:
    """What every decision gains over ``baseline`` by knowing ``nodes``, which none influences.

    Sampling stops early when the time is up, and is refused if it then has too few.
    """
    rng = np.random.default_rng(seed)
    followed = DenseEvaluator(problem, baseline, budget).followed
    gains: list[Array] = []

    def sample() -> None:
        size = _CHUNK
        for start in range(0, samples, _CHUNK):
            drawn, done = _draw(problem, nodes, count := min(_CHUNK, samples - start), rng), 0
            while done < count:
                if start and not budget.seconds_left:
                    return
                some = {node: each[done : done + size] for node, each in drawn.items()}
                try:
                    gains.append(_optima(problem, some, budget) - _optima(followed, some, budget))
                    done += size
                except LimitError:
                    if start and not budget.seconds_left:
                        return
                    if not (size := size // 2):
                        raise

    attempt_within(budget.seconds_left + GRACE, sample)
    if sum(map(len, gains)) < min(samples, _FEWEST):
        raise TimeLimitError(_TOO_LONG)
    every = np.maximum(np.concatenate(gains), 0)
    error = float(every.std(ddof=1)) / math.sqrt(len(every))
    if np.count_nonzero(every) < _FEW:
        # Gains this rare may have been missed altogether, so allow for one of the largest size.
        widest = sum(float(np.ptp(problem.tables[value].array)) for value in problem.graph.values)
        error = math.hypot(error, widest / len(every))
    return SampledValue(float(every.mean()), error, len(every))


def _draw(problem: Problem, nodes: Nodes, count: int, rng: np.random.Generator) -> dict[int, Array]:
    states: dict[int, Array] = {}
    for node in problem.in_order(problem.ancestors(nodes)):
        states[node] = problem.draw(node, states, count, rng)
    return {node: states[node] for node in nodes}


def _optima(problem: Problem, drawn: dict[int, Array], budget: Budget) -> Array:
    count = len(next(iter(drawn.values())))
    room = budget if count == 1 else budget.within(max_memory=_CHUNK_MEMORY)
    states = {node: int(each[0]) if count == 1 else each for node, each in drawn.items()}
    known = observing(replace(problem, sizes=[*problem.sizes[:SCENARIO], count]), states, [], room)
    assert known is not None
    stepwise = Stepwise(known, room)
    if not stepwise.plan_all():
        raise LimitError("Sampling needs a model whose decisions can be solved one at a time.")
    if stepwise.effort > OPERATIONS_PER_SECOND * (budget.seconds_left + GRACE) * min(
        count / _FEWEST, 1
    ):
        raise TimeLimitError(_TOO_LONG)
    stepwise.run()
    return np.broadcast_to(stepwise.value, count)
