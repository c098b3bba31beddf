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

from decisionnet.errors import LimitError
from decisionnet.graph import Nodes
from decisionnet.limits import Budget
from decisionnet.model.findings import observing
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.stepwise import Stepwise
from decisionnet.tensor import SCENARIO, Array

DEFAULT_SAMPLES = 10_000
_CHUNK = 1000
_FEW = 10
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

    Sampling stops early when the time is up, once it has one chunk.
    """
    rng = np.random.default_rng(seed)
    followed = DenseEvaluator(problem, baseline, budget).followed
    gains: list[Array] = []
    for start in range(0, samples, _CHUNK):
        if gains and not budget.seconds_left:
            break
        drawn = _draw(problem, nodes, min(_CHUNK, samples - start), rng)
        gains.append(_optima(problem, drawn, budget) - _optima(followed, drawn, budget))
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
    try:
        known = observing(
            replace(problem, sizes=[*problem.sizes[:SCENARIO], count]), states, [], room
        )
        assert known is not None
        stepwise = Stepwise(known, room)
        soluble = stepwise.plan_all()
        if soluble:
            stepwise.run()
            return np.broadcast_to(stepwise.value, count)
    except LimitError:
        if count == 1:
            raise
        halves = (slice(count // 2), slice(count // 2, None))
        parts = [{node: each[half] for node, each in drawn.items()} for half in halves]
        return np.concatenate([_optima(problem, part, budget) for part in parts])
    raise LimitError("Sampling needs a model whose decisions can be solved one at a time.")
