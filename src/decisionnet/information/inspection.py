"""The most that one look at the hidden state can be worth, stage by stage (Xu 2003, 3.1.4)."""

from __future__ import annotations

from contextlib import suppress

from decisionnet.errors import LimitError
from decisionnet.limits import Budget
from decisionnet.model.cells import read_count
from decisionnet.model.common import with_constants_apart
from decisionnet.model.network import Network
from decisionnet.solvers.belief.exact import VECTORS, solve_exactly
from decisionnet.solvers.belief.plans import Pool
from decisionnet.solvers.belief.process import Process
from decisionnet.solvers.belief.pruning import Pruner
from decisionnet.solvers.belief.search import Search
from decisionnet.solvers.belief.solving import DEFAULT_GAP
from decisionnet.solvers.staged.outcome import STAGES_SHOWN
from decisionnet.solvers.staged.route import require_memory_and_stages
from decisionnet.tensor import Array

_PRUNING = 1e-6


def inspection_bounds(
    net: Network,
    stages: int | None = None,
    *,
    time_limit: float | None = None,
    max_memory: float | None = None,
) -> dict[str, float]:
    """For each decision, the most that it could be worth to see the whole hidden state just before.

    Each holds whatever is believed by then, and is in today's value. A dearer inspection, however
    good, cannot pay. ``stages`` is how many are listed: by default all, or 20 if there is no end.
    """
    staged, budget = require_memory_and_stages(net), Budget(max_memory, time_limit)
    horizon = staged.clock.horizon
    count = (
        (horizon + 1 if horizon else STAGES_SHOWN)
        if stages is None
        else read_count(stages, "stages", 1)
    )
    process, _ = Process(with_constants_apart(staged), {}, budget).separated()
    pool, corners = _plans_and_corners(process, budget)
    bounds, regrets = {}, dict[int, float]()
    index, stage, weight = (
        process.layers[0].following,
        process.layers[0].segment.later,
        process.layers[0].discount,
    )
    while index is not None and stage < count:
        layer = process.layers[index]
        assert layer.segment.before
        if index not in regrets:
            regrets[index] = max(
                _most_regret(plans.vectors - known, budget)
                for plans, known in zip(pool.plans[index], corners[index], strict=True)
            )
        bounds[staged.copy_name(layer.segment.before.decision, stage)] = weight * regrets[index]
        index, stage, weight = layer.following, stage + layer.segment.later, weight * layer.discount
    return bounds


def _plans_and_corners(process: Process, budget: Budget) -> tuple[Pool, list[list[Array]]]:
    """Plans, and for each cell an upper bound on the value of knowing each hidden state."""
    with suppress(LimitError):
        if process.cycle is None:
            pool, _, _, lost = solve_exactly(
                process, budget.within(budget.seconds_left / 10), VECTORS, _PRUNING
            )
            return pool, [
                [plans.vectors.max(axis=0) + lost for plans in cells] for cells in pool.plans
            ]
    search = Search(process, budget.within(budget.seconds_left / 2), everywhere=True)
    search.run(DEFAULT_GAP)
    return search.pool, [[points.corners() for points in cells] for cells in search.above.points]


def _most_regret(shortfalls: Array, budget: Budget) -> float:
    """Xu's program 3-14, by its dual: the worst state for the best mixture of plans."""
    regret = -shortfalls.min(axis=1).max()
    if regret > 0 and budget.seconds_left:
        mixture = Pruner(shortfalls.shape[1]).best_mixture(shortfalls / regret)
        regret = min(regret, -(mixture @ shortfalls).min())
    return max(float(regret), 0.0)
