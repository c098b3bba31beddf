"""Solves a model over beliefs: exactly if that is within reach, and otherwise between bounds."""

from __future__ import annotations

import math
from contextlib import suppress

from decisionnet.errors import LimitError
from decisionnet.limits import GRACE, Budget
from decisionnet.model.controller import Controller
from decisionnet.model.results import Solution
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.solvers.belief.exact import REACHABLE, VECTORS, Exact, solve_exactly
from decisionnet.solvers.belief.outcome import ControllerOutcome
from decisionnet.solvers.belief.plans import Pool
from decisionnet.solvers.belief.process import Process
from decisionnet.solvers.belief.pruning import FINE
from decisionnet.solvers.belief.search import Search
from decisionnet.solvers.belief.steps import steps_of
from decisionnet.solvers.dispatch import answer
from decisionnet.solvers.optimum import Optimum, Progress, shifted_progress

SEARCH = "belief-search"
BELIEF_METHODS = (REACHABLE, VECTORS, SEARCH)
DEFAULT_GAP = 1e-3


_ROUNDING = 1e-9
_SHARE_FOR_EXACT = 1 / 3


def _optimise(
    process: Process, budget: Budget, method: str | None, gap: float, progress: Progress | None
) -> tuple[Pool, float, str]:
    """Return the plans, a bound that no policy passes, and the method's name."""
    if method in (REACHABLE, VECTORS):
        if process.cycle is not None:
            raise LimitError(
                f"{method} needs a number of stages (--stages), and this model has no end."
            )
        pool, name, lost, _ = solve_exactly(process, budget, method)
        return pool, pool.value + lost, name
    try:
        if process.cycle is None and not method and (best := _exactly(process, budget, gap)):
            return best.pool, best.pool.value + best.lost, best.method
    except KeyboardInterrupt:
        budget.stop()
    search = Search(process, budget)
    search.run(gap, progress)
    return search.pool, search.upper, SEARCH


def _exactly(process: Process, budget: Budget, gap: float) -> Exact | None:
    """Return the optimum if that is within reach, or else plans that lose no more than ``gap``."""

    def attempt(way: str | None, tolerance: float, seconds: float = math.inf) -> Exact | None:
        with suppress(LimitError):
            allowed = budget.within(min(seconds, budget.seconds_left * _SHARE_FOR_EXACT))
            return solve_exactly(process, allowed, way, tolerance)
        return None

    found = attempt(None, FINE)
    if found and found.lost > _ROUNDING * abs(found.pool.value):
        # Pruning is coarse beside a ruinous amount. Listing the beliefs loses nothing.
        found = attempt(REACHABLE, FINE, GRACE) or found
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
    pool.start_blind(budget.within(0))
    bounds = []
    for side in (-1, 1) if common.cycle is not None else ():
        pool.value_all(0, Budget(budget.max_memory, max(budget.seconds_left / 10, GRACE)), side)
        bounds.append(pool.value)
    lower, upper = bounds or (pool.value, pool.value)
    if upper - lower <= _ROUNDING * abs(lower):
        lower = upper = (lower + upper) / 2
    return lower, upper


def solve_over_beliefs(
    net: StagedNetwork,
    process: Process,
    budget: Budget,
    method: str | None,
    gap: float,
    progress: Progress | None,
) -> Solution:
    """``process`` is that of ``net``, or of an equivalent network."""
    process, common = process.separated()
    least, most = _common_bounds(common, budget)
    pool, upper, name = _optimise(process, budget, method, gap, shifted_progress(progress, least))
    best = Optimum(pool.value, upper + (most - least), name, {})
    best = best.proven_within(_ROUNDING * abs(pool.value)).plus(least)
    findings = process.cutter.findings
    policy = Controller(lambda: steps_of(pool), findings)
    outcome = ControllerOutcome(net, policy, findings, budget)
    return answer(net, findings, best, policy, outcome)
