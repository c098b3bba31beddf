"""What to do: ``solve``."""

from __future__ import annotations

import math
import time
import warnings
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from threading import Event

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.optimum import BELIEF_METHODS, DEFAULT_GAP, Method, Progress
from decisionnet.errors import ModelError, quote, suggestion
from decisionnet.model.attitude import TOTAL
from decisionnet.model.cells import CellError, read_number
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.shown import naming_its_model
from decisionnet.phrases import optimum_between
from decisionnet.questions.named_optimum import solved
from decisionnet.questions.results import Solution
from decisionnet.questions.risk_limits import read_limits
from decisionnet.questions.sampled.answers import sampled_solution
from decisionnet.questions.sampled.model import is_base_case, sampled_model
from decisionnet.solvers.planner import PLAIN_METHODS, PLANNER, Planner
from decisionnet.stopping import Stop

METHODS = tuple(method.value for method in (*PLAIN_METHODS, *BELIEF_METHODS, Method.PARTS))
# A sampled optimum whose bounds are within this share of it needs no warning.


@naming_its_model
def solve(
    net: Network,
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    method: str | None = None,
    gap: float | str = DEFAULT_GAP,
    executor: Executor | None = None,
    progress: Progress | None = None,
    worst_share: float | str | None = None,
    floor: float | None = None,
    max_loss_chance: float | str | None = None,
    loss_level: float | None = None,
    base_case: bool = False,
) -> Solution:
    """Return the best policy and what it is worth.

    Parameters
    ----------
    net
        The model.
    given
        Findings: a state for a chance node, an option for a decision already taken, or a likelihood
        for each state of a chance node.
    time_limit
        Seconds for the whole question. The default is 60. At the limit, the best policy so far is
        returned with true bounds.
    max_memory
        Bytes. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    method
        ``"stepwise"``, ``"condensation"``, ``"enumeration"`` or ``"integer-program"``. For a hidden
        state also ``"reachable-beliefs"``, ``"incremental-pruning"`` or ``"belief-search"``, and
        for many parts ``"parts"``. By default it is chosen to suit the network.
    gap
        The search over beliefs stops once its bounds are within this share of the value.
    executor
        Runs the slices of a plan that is over ``max_memory``, or the sections of condensation.
    progress
        Called with the lower and upper bound as a search goes on.
    worst_share, floor
        Keep the mean of this worst share of the outcomes at ``floor`` or better. With no floor,
        make it as good as it can be, and only then look at the rest.
    max_loss_chance, loss_level
        Keep the chance of a total worse than ``loss_level``, by default 0, at most this.
    base_case
        Fix each uncertain parameter at its base value. By default its distribution counts.

    Returns
    -------
    Solution
        The policy, its value, and bounds on the optimum.

    Raises
    ------
    ModelError
        If a finding is wrong or impossible.
    LimitError
        If no answer fits the limits.

    Examples
    --------
    >>> import decisionnet as dn
    >>> oil = dn.load("example:oil")
    >>> best = dn.solve(oil)
    >>> best.value, best.exact
    (22.5, True)
    >>> best.policy["drill"].choose({"test": "yes", "result": "closed"})
    'yes'
    """
    require_network(net)
    risk_limits = read_limits(
        net.sign,
        worst_share=worst_share,
        floor=floor,
        max_loss_chance=max_loss_chance,
        loss_level=loss_level,
    )
    planner = Planner(method=_read_method(method), gap=_read_gap(gap), risk_limits=risk_limits)
    if risk_limits and method:
        raise ModelError("limits on risk have their own method. Leave 'method' out.")

    with Budget.start(
        max_memory=max_memory, time_limit=time_limit, cancel=cancel, executor=executor
    ) as budget:
        if risk_limits:
            # Any of the past can now matter, and this refuses a model that is unfit for that.
            net.replace(risk_tolerance=None, utility=TOTAL)
        trace = _Trace(net, budget.listener(progress))
        best = solved_in_full(net, given, budget, planner, trace, base_case=base_case)
    if risk_limits:
        best = replace(best, limits=tuple(risk_limits.describe()))
    if trace.points:
        best = replace(best, _trace=(*trace.points, (trace.seconds, best.lower, best.upper)))
    return best


def _read_method(method: str | None) -> Method | None:
    if method is None:
        return None
    if method in (Method.SLICED, Method.LIMITED_MEMORY, Method.LOCAL_SEARCH):
        raise ModelError(
            f"{quote(method)} is chosen when the limits call for it. Leave 'method' out."
        )
    if method not in METHODS:
        raise ModelError(f"there is no method {quote(method)}. {suggestion(str(method), METHODS)}")
    return Method(method)


def _read_gap(gap: float | str) -> float:
    if isinstance(gap, str):
        with suppress(CellError):
            gap = read_number(gap)
    if not isinstance(gap, int | float | np.number) or not gap >= 0:
        raise ModelError(f"gap is a share of the value, 0 or more, not {gap!r}.")
    return float(gap)


class _Trace:
    """Notes the bounds as a search goes on, and passes them to the user in the user's sign."""

    def __init__(self, net: Network, progress: Progress | None) -> None:
        self.net = net
        self.progress = progress
        self.started = time.monotonic()
        self.points: list[tuple[float, float, float]] = []

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def __call__(self, lower: float, upper: float) -> None:
        bounds = self.net.bounds_as_written(min(lower, upper), max(lower, upper))
        has_moved = not self.points or self.points[-1][1:] != bounds
        if has_moved and math.isfinite(upper - lower):
            self.points.append((self.seconds, *bounds))
        if self.progress:
            self.progress(*bounds)


def solved_in_full(
    net: Network,
    given: Given | None,
    budget: Budget,
    planner: Planner = PLANNER,
    progress: Progress | None = None,
    *,
    base_case: bool = False,
) -> Solution:
    """Return the solution in which every distribution counts, unless ``base_case``."""
    is_neutral = not planner.risk_limits
    at_means, model = sampled_model(net, given, base_case=base_case, mean_is_enough=is_neutral)
    if model:
        best = sampled_solution(model, planner, budget)
    else:
        best = solved(at_means, given, budget, planner, progress)
    return replace(best, base_case=True) if is_base_case(net, base_case=base_case) else best


def best_policy(
    net: Network, given: Given | None, budget: Budget, *, base_case: bool, subject: str = "This"
) -> Policy:
    """Return the policy for a question that names none. It warns if that is not proven best.

    The search gets half of the time, which leaves the other half for the question itself.
    """
    best = solved_in_full(net, given, budget.share(1 / 2), base_case=base_case)
    if not best.exact and (best.confidence == 1 or best._is_rough):
        bounds = optimum_between(best.lower, best.upper, 7)
        was_stopped = best.stopped_because in (Stop.CANCEL, Stop.INTERRUPT)
        when = " before the search was stopped" if was_stopped else ""
        warnings.warn(f"{subject} is for the best policy found{when}. The {bounds}.", stacklevel=3)
    return best.policy
