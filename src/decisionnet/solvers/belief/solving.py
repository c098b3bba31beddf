"""Solves a problem over beliefs: exactly if that is within reach, and otherwise between bounds."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial

from decisionnet.budget import GRACE, Budget, Stop
from decisionnet.core.optimum import Method, Optimum, Progress, shifted_progress
from decisionnet.errors import LimitError
from decisionnet.solvers.belief.alpha_vectors import Pool
from decisionnet.solvers.belief.exact import Exact, solve_exactly
from decisionnet.solvers.belief.pomdp import Process
from decisionnet.solvers.belief.pruning import FINE
from decisionnet.solvers.belief.search import Search

_ROUNDING = 1e-9
_SHARE_FOR_EXACT = 1 / 3


def _optimise(
    process: Process, budget: Budget, method: Method | None, gap: float, progress: Progress | None
) -> Optimum[Pool]:
    if method in (Method.REACHABLE_BELIEFS, Method.INCREMENTAL_PRUNING):
        if process.cycle is not None:
            raise LimitError(
                f"{method} needs a number of stages (--stages), and this model has no end."
            )
        exact: Exact | None = solve_exactly(process, budget, method)
    else:
        exact = _exactly(process, budget, gap) if process.cycle is None and not method else None
    if exact:
        value = exact.pool.value
        return Optimum(value, value + exact.lost, exact.method, exact.pool, stopped=Stop.GAP)
    search = Search(process, budget)
    stopped = search.run(gap, progress)
    return Optimum(search.lower, search.upper, Method.BELIEF_SEARCH, search.pool, stopped=stopped)


def _exactly(process: Process, budget: Budget, gap: float) -> Exact | None:
    """Return the optimum if that is within reach, or else plans that lose no more than ``gap``."""

    def attempt(way: Method | None, tolerance: float, seconds: float = math.inf) -> Exact | None:
        with suppress(LimitError):
            allowed = budget.share(_SHARE_FOR_EXACT, seconds=seconds)
            return allowed.attempt(partial(solve_exactly, process, allowed, way, tolerance))
        return None

    found = attempt(None, FINE)
    if found and found.lost > _ROUNDING * abs(found.pool.value):
        # Pruning is coarse beside a ruinous amount. Listing the beliefs loses nothing.
        found = attempt(Method.REACHABLE_BELIEFS, FINE, GRACE) or found
    elif found is None and gap / 100 > FINE:
        # Nearly equal vectors can swamp fine pruning. Coarser pruning says what it may have lost.
        found = attempt(None, gap / 100)
    close_enough = found and found.lost <= max(gap, _ROUNDING) * abs(found.pool.value)
    return found if close_enough else None


def _common_bounds(common: Process | None, budget: Budget) -> tuple[float, float]:
    """Return bounds on what every policy gets. They meet unless the discount is slight."""
    if common is None:
        return 0.0, 0.0
    pool = Pool(common)
    pool.start_blind(budget.share(0))
    bounds = []
    for side in (-1, 1) if common.cycle is not None else ():
        pool.value_all(0, budget.share(1 / 10), side)
        bounds.append(pool.value)
    lower, upper = bounds or (pool.value, pool.value)
    if upper - lower <= _ROUNDING * abs(lower):
        lower = upper = (lower + upper) / 2
    return lower, upper


def solve_over_beliefs(
    process: Process, budget: Budget, method: Method | None, gap: float, progress: Progress | None
) -> Optimum[Pool]:
    """Return the plans that earn the lower bound, and a bound that no policy passes."""
    process, common = process.separated()
    least, most = _common_bounds(common, budget)
    best = _optimise(process, budget, method, gap, shifted_progress(progress, least))
    best = best._replace(upper=best.upper + (most - least))
    return best.proven_within(_ROUNDING * abs(best.lower)).plus(least)
