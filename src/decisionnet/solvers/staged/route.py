"""Which way a staged model is solved (Xu 2003, table 7-1)."""

from __future__ import annotations

from contextlib import suppress

from decisionnet.errors import LimitError, ModelError
from decisionnet.graph.spreading import spreading_nodes
from decisionnet.limits import Budget
from decisionnet.model.attitude import refuse_attitude
from decisionnet.model.network import Network, require_network
from decisionnet.model.nodes import Chance, Decision
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference
from decisionnet.solvers.stepwise import Stepwise

# Within both of these, whole histories are tabulated: each row then has its figures.
_FEW_STAGES = 12
_FEW_ENTRIES = 50_000


def spreading_variables(net: StagedNetwork) -> tuple[str, ...]:
    """The hidden nodes through which what a decision needs to know reaches back for ever."""
    deepest = net.template.deepest
    count = deepest * (len(net.chance) + 3)
    window = net.first_stages(2 * count)
    stages = [read_reference(name).stage for name in window.names]
    found = spreading_nodes(window.graph, stages, count, deepest)
    names = {read_reference(window.names[node]).name for node in found}
    return tuple(name for name in (*net.chance, *net.template.running.values()) if name in names)


def remembers_all(net: StagedNetwork) -> bool:
    return net.recall != "as-drawn" and bool(net.decisions) and net.in_line


def require_memory_and_stages(net: Network) -> StagedNetwork:
    require_network(net)
    if not isinstance(net, StagedNetwork) or not remembers_all(net):
        raise ModelError(
            "this is for a model with stages, and decisions with perfect recall (--recall perfect)."
        )
    refuse_attitude(net.attitude, "Working over beliefs")
    net.require_tables()
    return net


def _sees_all_that_lasts(net: StagedNetwork) -> bool:
    """Then nothing can spread, which spares the usual model the search for what does."""
    each = net.template.each
    lasting = {
        read_reference(p).name for n in each if isinstance(n, Chance) for p in n.given if "@" in p
    }
    seen = {read_reference(p).name for n in each if isinstance(n, Decision) for p in n.given}
    return not net.duration and seen.issuperset(
        (lasting | net.template.once).intersection(net.chance)
    )


def needs_beliefs(net: StagedNetwork, budget: Budget) -> bool:
    """Whether each decision needs the whole history, and there are too many to tabulate."""
    if (
        net.attitude
        or not remembers_all(net)
        or _sees_all_that_lasts(net)
        or not spreading_variables(net)
    ):
        return False
    if (net.clock.horizon or _FEW_STAGES + 1) <= _FEW_STAGES:
        with suppress(LimitError):
            stepwise = Stepwise(net.unroll().skeleton, budget)
            stepwise.plan_all()
            return stepwise.peak > _FEW_ENTRIES or not budget.fits(stepwise.peak)
    return True
