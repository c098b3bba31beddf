"""The value of a set too large to tabulate, from samples of its states.

For each sample the model is solved as if that were known, and the best policy without it is
evaluated there too. The difference is never negative and is often 0, so its mean has a far smaller
error than the two means would. All the samples of a chunk go through the engine's batch axis.

The estimate is unbiased, or under a risk tolerance consistent, and it carries its standard error.
Each sample costs two small solves.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionnet.budget import GRACE, OPERATIONS_PER_SECOND, Budget
from decisionnet.core.certain_equivalent import equivalent_along
from decisionnet.core.evidence import observing
from decisionnet.core.policies import Rules, RuleTables
from decisionnet.core.problem import Problem
from decisionnet.core.utility import Exponential
from decisionnet.errors import LimitError, short_of_time
from decisionnet.graph import Nodes
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.simulator import simulate_runs
from decisionnet.solvers.stepwise import plan_stepwise
from decisionnet.tensor import SCENARIO, Array

DEFAULT_SAMPLES = 10_000
_CHUNK = 1000
_FEW = 10
_FEWEST = 30
_TOO_LONG = "Sampling would take too long."
_CHUNK_MEMORY = 400_000_000


class SampledValue(NamedTuple):
    mean: float
    standard_error: float
    samples: int


def sampled_gain(
    problem: Problem,
    nodes: Nodes,
    baseline: Rules,
    samples: int,
    seed: int,
    budget: Budget,
) -> SampledValue:
    """Estimate what knowing ``nodes``, which no decision influences, gains over ``baseline``.

    Sampling stops early when the time is up, and is refused if it then has too few.
    """
    followed = DenseEvaluator(problem, baseline, budget).followed
    chunks = budget.collect(_chunks(problem, followed, nodes, baseline, samples, seed, budget))
    informed, uninformed = np.hstack([np.zeros((2, 0)), *chunks])
    count = len(informed)
    if count < min(samples, _FEWEST):
        raise short_of_time(_TOO_LONG)

    informed = np.maximum(informed, uninformed)
    mean = float((informed - uninformed).mean())
    pulls = informed - uninformed
    if isinstance(problem.utility, Exponential):
        tolerance = problem.utility.tolerance
        worth, own_pulls = _equivalent(informed, tolerance)
        base, base_pulls = _equivalent(uninformed, tolerance)
        mean = max(worth - base, 0.0)
        pulls = own_pulls - base_pulls
    error = float(pulls.std(ddof=1)) / math.sqrt(count)
    if np.count_nonzero(informed > uninformed) < _FEW:
        # Gains this rare may have been missed altogether, so allow for one of the largest size.
        error = math.hypot(error, (problem.ceiling() - problem.floor()) / count)
    return SampledValue(mean, error, count)


def _equivalent(amounts: Array, tolerance: float) -> tuple[float, Array]:
    """Return the certain equivalent of equally likely amounts, and each one's pull on that."""
    worth = float(equivalent_along(np.full(len(amounts), 1 / len(amounts)), amounts, tolerance))
    return worth, -tolerance * np.expm1((worth - amounts) / tolerance)


def _chunks(
    problem: Problem,
    followed: Problem,
    nodes: Nodes,
    baseline: Rules,
    samples: int,
    seed: int,
    budget: Budget,
) -> Iterator[Array]:
    """Yield two rows for each chunk of samples: their optima, and what the baseline earns there."""
    rng = np.random.default_rng(seed)
    above = problem.ancestors(nodes)
    size = _CHUNK
    for start in range(0, samples, _CHUNK):
        count = min(_CHUNK, samples - start)
        drawn = simulate_runs(problem, RuleTables(baseline), count, rng, nodes=above).states
        done = 0
        while done < count:
            some = {node: drawn[node][done : done + size] for node in nodes}
            try:
                chunk = np.stack([_optima(problem, some, budget), _optima(followed, some, budget)])
            except LimitError:
                if (start or done) and budget.should_stop():
                    return
                size //= 2
                if not size:
                    raise
            else:
                done += size
                yield chunk


def _optima(problem: Problem, drawn: dict[int, Array], budget: Budget) -> Array:
    count = len(next(iter(drawn.values())))
    room = budget if count == 1 else budget.share(max_memory=_CHUNK_MEMORY)
    states = {node: int(each[0]) if count == 1 else each for node, each in drawn.items()}
    known = observing(replace(problem, sizes=[*problem.sizes[:SCENARIO], count]), states, [], room)
    assert known is not None
    plan = plan_stepwise(known, room, slicing=False)
    if plan.rest is not None:
        raise LimitError("Sampling needs a model whose decisions can be solved one at a time.")
    seconds = (budget.seconds_left + GRACE / 2) * min(count / _FEWEST, 1)
    if plan.effort > OPERATIONS_PER_SECOND * seconds:
        raise short_of_time(_TOO_LONG)
    return np.broadcast_to(np.asarray(plan.run(known).value), count)
