"""Solves a model over beliefs: exactly if that is within reach, and otherwise between bounds."""

from __future__ import annotations

from contextlib import suppress

from decisionnet.errors import LimitError
from decisionnet.limits import Budget
from decisionnet.model.controller import Controller
from decisionnet.model.results import Solution
from decisionnet.solvers.belief.exact import REACHABLE, VECTORS, solve_exactly
from decisionnet.solvers.belief.outcome import ControllerOutcome
from decisionnet.solvers.belief.plans import Pool
from decisionnet.solvers.belief.process import Process
from decisionnet.solvers.belief.pruning import FINE
from decisionnet.solvers.belief.search import Search
from decisionnet.solvers.belief.steps import steps_of
from decisionnet.solvers.dispatch import answer
from decisionnet.solvers.optimum import Optimum, Progress

SEARCH = "belief-search"
BELIEF_METHODS = (REACHABLE, VECTORS, SEARCH)
DEFAULT_GAP = 1e-3

_ROUNDING = 1e-9
_SHARE_FOR_EXACT = 1 / 3


def _optimise(
    process: Process, budget: Budget, method: str | None, gap: float, progress: Progress | None
) -> tuple[Pool, float, str]:
    """The plans, how far the optimum can be above them, and the method's name."""
    if method in (REACHABLE, VECTORS):
        if process.cycle is not None:
            raise LimitError(
                f"{method} needs a number of stages (--stages), and this model has no end."
            )
        pool, name, lost, _ = solve_exactly(process, budget, method)
        return pool, lost, name
    # Nearly equal vectors can swamp fine pruning. Coarser pruning says how much it may have lost.
    tolerances = (FINE, gap / 100) if gap / 100 > FINE else (FINE,)
    try:
        for tolerance in tolerances if process.cycle is None and not method else ():
            with suppress(LimitError):
                allowed = budget.within(budget.seconds_left * _SHARE_FOR_EXACT)
                pool, name, lost, _ = solve_exactly(process, allowed, None, tolerance)
                if tolerance == FINE or lost <= gap * abs(pool.value):
                    return pool, lost, name
    except KeyboardInterrupt:
        budget.stop()
    search = Search(process, budget)
    search.run(gap, progress)
    return search.pool, search.upper - search.lower, SEARCH


def solve_over_beliefs(
    process: Process, budget: Budget, method: str | None, gap: float, progress: Progress | None
) -> Solution:
    pool, spread, name = _optimise(process, budget, method, gap, progress)
    upper = pool.value + (spread if spread > _ROUNDING * abs(pool.value) else 0)
    net, findings = process.net, process.cutter.findings
    policy = Controller(lambda: steps_of(pool), findings)
    outcome = ControllerOutcome(net, policy, findings, budget)
    return answer(net, findings, Optimum(pool.value, upper, name, {}), policy, outcome)
