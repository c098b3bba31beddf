"""Solves a problem over beliefs: exactly if that is within reach, and otherwise between bounds."""

from __future__ import annotations

import math
from contextlib import suppress
from functools import partial

from decisionnet.budget import GRACE, Budget
from decisionnet.core.optimum import Method, Optimum, Progress, shifted_progress
from decisionnet.errors import LimitError
from decisionnet.solvers.belief.alpha_vectors import LinkedPlans
from decisionnet.solvers.belief.exact import Exact, solve_exactly
from decisionnet.solvers.belief.pomdp import Pomdp
from decisionnet.solvers.belief.pruning import FINE
from decisionnet.solvers.belief.routines import Routine, values_of
from decisionnet.solvers.belief.search import BeliefSearch
from decisionnet.stopping import Stop

_ROUNDING = 1e-9
_SHARE_FOR_EXACT = 1 / 3


def _optimise(
    pomdp: Pomdp, budget: Budget, method: Method | None, gap: float, progress: Progress | None
) -> Optimum[LinkedPlans]:
    if method in (Method.REACHABLE_BELIEFS, Method.INCREMENTAL_PRUNING):
        if pomdp.cycle is not None:
            raise LimitError(
                f"{method} needs a number of stages (--stages), and this model has no end."
            )
        exact: Exact | None = solve_exactly(pomdp, budget, method)
    else:
        exact = _exactly(pomdp, budget, gap) if pomdp.cycle is None and not method else None
    if exact:
        value = exact.plan_set.value
        plans = exact.plan_set.linked()
        return Optimum(value, value + exact.lost, exact.method, plans, stopped=Stop.GAP)
    search = BeliefSearch(pomdp, budget)
    stopped = search.run(gap, progress)
    return Optimum(
        search.lower, search.upper, Method.BELIEF_SEARCH, search.below.linked(), stopped=stopped
    )


def _exactly(pomdp: Pomdp, budget: Budget, gap: float) -> Exact | None:
    """Return the optimum if that is within reach, or else plans that lose no more than ``gap``."""

    def attempt(way: Method | None, tolerance: float, seconds: float = math.inf) -> Exact | None:
        with suppress(LimitError):
            allowed = budget.share(_SHARE_FOR_EXACT, seconds=seconds)
            return allowed.attempt(partial(solve_exactly, pomdp, allowed, way, tolerance))
        return None

    found = attempt(None, FINE)
    if found and found.lost > _ROUNDING * abs(found.plan_set.value):
        # Pruning is coarse beside a ruinous amount. Listing the beliefs loses nothing.
        found = attempt(Method.REACHABLE_BELIEFS, FINE, GRACE) or found
    elif found is None and gap / 100 > FINE:
        # Nearly equal vectors can swamp fine pruning. Coarser pruning says what it may have lost.
        found = attempt(None, gap / 100)
    close_enough = found and found.lost <= max(gap, _ROUNDING) * abs(found.plan_set.value)
    return found if close_enough else None


def _common_bounds(common: Pomdp | None, budget: Budget) -> tuple[float, float]:
    """Return bounds on what every policy gets. They meet unless the discount is slight."""
    if common is None:
        return 0.0, 0.0
    lower, upper = (
        float(values_of(common, Routine(0, 0), 0, budget.share(1 / 10), side)[0][0, 0])
        for side in (-1, 1)
    )
    if upper - lower <= _ROUNDING * abs(lower):
        lower = upper = (lower + upper) / 2
    return lower, upper


def solve_over_beliefs(
    pomdp: Pomdp, budget: Budget, method: Method | None, gap: float, progress: Progress | None
) -> Optimum[LinkedPlans]:
    """Return the plans that earn the lower bound, and a bound that no policy passes."""
    pomdp, common = pomdp.separated()
    least, most = _common_bounds(common, budget)
    best = _optimise(pomdp, budget, method, gap, shifted_progress(progress, least))
    best = best._replace(upper=best.upper + (most - least))
    return best.proven_within(_ROUNDING * abs(best.lower)).plus(least)
