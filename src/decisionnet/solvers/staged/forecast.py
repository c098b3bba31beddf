"""Which method a staged model will get, and what it will cost."""

from __future__ import annotations

from decisionnet.errors import LimitError
from decisionnet.limits import BYTES_PER_ENTRY, Budget
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.solvers.forecast import Forecast, forecast
from decisionnet.solvers.staged.recursion import Recursion
from decisionnet.solvers.staged.route import needs_beliefs


def forecast_staged(net: StagedNetwork, budget: Budget) -> Forecast:
    if needs_beliefs(net, budget):
        return Forecast("beliefs", None, None, True)
    horizon = net.clock.horizon
    method = "staged" if horizon else "policy-iteration"
    try:
        recursion = Recursion.plan(net, budget)
    except LimitError:
        recursion = None
    if recursion and horizon and not budget.fits(recursion.peak):
        recursion = None
    if recursion and recursion.earliest < (horizon or recursion.earliest + 1):
        operations = horizon and horizon * recursion.steady.operations
        return Forecast(
            method, operations, recursion.peak * BYTES_PER_ENTRY, budget.fits(recursion.peak)
        )
    try:
        if horizon:
            return forecast(net.unroll().skeleton, net.has_tables, budget)
    except LimitError:
        pass
    return Forecast("stepwise", None, None, False)
