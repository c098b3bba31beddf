"""Sweeps of one or two parameters that solve again at each point, and the tornado of them all."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

import numpy as np

from decisionnet.budget import Budget, Stop
from decisionnet.chunks import Counter
from decisionnet.errors import ModelError, TimeLimitError, quote
from decisionnet.model.cells import CellError, as_list, is_list, read_count, read_number
from decisionnet.model.cohort.folding import folded
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.summary import each_in_words
from decisionnet.questions.named_optimum import solved
from decisionnet.questions.sensitivity.gauges import Gauged, gauged
from decisionnet.questions.sensitivity.results import Sweep, Switch, Tornado, TwoWaySweep
from decisionnet.questions.sensitivity.switches import (
    MOST_POLICIES,
    SwitchSearch,
    is_beaten,
)
from decisionnet.questions.sensitivity.variation import Variation
from decisionnet.tensor import Array

DEFAULT_POINTS = 21
MOST_POINTS = 1_000_000
_POINTS_IF_CHEAP = 501
_CHEAP_CHUNK = 5000

_TOO_FEW_POINTS = "Too few points were solved in time. Raise time_limit (--time-limit)."

_Span = tuple[float, float]


def sensitivity(
    net: Network,
    of: str | Sequence[str] | None = None,
    *,
    points: int = DEFAULT_POINTS,
    spread: float | str | None = None,
    compare: Sequence[str] | None = None,
    outcome: str | None = None,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    executor: Executor | None = None,
    progress: Counter | None = None,
) -> Tornado:
    """Sweep each parameter on its own: the tornado, and where the best policy switches.

    A parameter runs through its ``range``, or else the middle 95% of its distribution. With
    ``spread``, one that has neither runs that share either side of its value.

    Parameters
    ----------
    net
        The model.
    of
        The parameters to vary. The default is all that have a range.
    points
        How many values to try along each range.
    spread
        A share such as ``"20%"``, for parameters that have no range.
    compare, outcome
        Two strategies, and what to show of the first less the second: ``"icer"``, which is the
        default, ``"net-benefit"``, ``"cost"`` or ``"effect"``.
    given
        Findings, as for ``solve``.
    time_limit
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    executor
        A ``concurrent.futures.Executor`` that shares out the work. The numbers do not depend on it.
    progress
        Called with how much is done, and of how much.

    Returns
    -------
    Tornado
        A ``Sweep`` for each parameter that there was time for.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> bet = dn.Network(
    ...     [dn.Decision("bet", ["yes", "no"]), dn.Value("gain", ["bet"], ["p - 2 * q", 0])],
    ...     parameters={"p": {"value": 1, "range": [0, 4]}, "q": {"value": 1, "range": [0, 1]}},
    ... )
    >>> {name: each.swing for name, each in dn.sensitivity(bet).items()}
    {'p': 2.0, 'q': 1.0}
    """
    require_network(net)
    parameters = net.parameters
    asked = (
        [n for n, p in parameters.items() if not p.formula or p.range]
        if of is None
        else as_list(of)
    )
    asked = [part for name in asked for part in parameters.rows.get(name, [name])]
    spans = {
        name: parameters[name].range or _around(parameters[name].value, spread) for name in asked
    }
    if of is not None or not any(spans.values()):
        if not asked:
            raise ModelError("the model has no parameters to vary. `derivatives` needs none.")
        spans = {name: span or _span(net, name, None) for name, span in spans.items()}
    count = _read_points(points, 1)
    grids = {name: np.linspace(*span, count) for name, span in spans.items() if span}
    skipped = tuple(name for name in spans if name not in grids)
    with Budget.start(
        max_memory=max_memory, time_limit=time_limit, cancel=cancel, executor=executor
    ) as budget:
        model = gauged(net, compare, outcome, given, budget, with_lead=True)
        return _tornado(model, grids, given, skipped, budget, budget.listener(progress))


def _tornado(
    model: Gauged,
    grids: Mapping[str, Array],
    given: Given | None,
    skipped: tuple[str, ...],
    budget: Budget,
    progress: Counter | None,
) -> Tornado:
    """Find every bar before any switch point, since the bars cost less and say more."""
    net, gauge = model
    base = solved(folded(net, given), given, budget.share(1 / 4))
    seconds = budget.seconds_left / sum(map(len, grids.values()))
    bars: list[tuple[Variation, Sweep, Sweep]] = []

    def find_bars() -> None:
        for name, grid in grids.items():
            if bars and budget.should_stop():
                return
            variation = Variation(net, [name], given, seconds)
            bar = _one_way(variation, name, grid, budget, None)
            bars.append((variation, bar, gauge.along(variation, bar) if gauge else bar))
            if progress:
                progress(len(bars), 2 * len(grids))

    with suppress(TimeLimitError):
        budget.attempt(find_bars, overtime=True)
    if not bars:
        raise TimeLimitError(_TOO_FEW_POINTS)
    bars.sort(key=lambda bar: (not bar[2].changes_quadrant, -float(f"{bar[2].swing:.12g}")))
    sweeps = {}
    shown = {}
    for variation, bar, measured in bars:
        sweeps[bar.parameter] = whole = _with_switches(variation, bar, budget)
        shown[bar.parameter] = gauge.with_switches(variation, measured, whole) if gauge else whole
        if progress:
            progress(len(grids) + len(sweeps), 2 * len(grids))

    unfinished = tuple(name for name in grids if name not in sweeps)
    is_partial = unfinished or any(each.stopped_because for each in sweeps.values())
    stopped_because = budget.stopped_because() if is_partial else None
    tornado = Tornado(sweeps, base.value, net.unit, skipped, unfinished, stopped_because)
    if gauge is None:
        return tornado
    own = replace(tornado, entries=shown, value=gauge.base, unit=gauge.unit, outcome=gauge.title)
    return replace(tornado, lead=own) if gauge.is_a_lead else own


def sweep(
    net: Network,
    of: str | Sequence[str] | Mapping[str, Sequence[float] | None],
    *,
    points: int = DEFAULT_POINTS,
    compare: Sequence[str] | None = None,
    outcome: str | None = None,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    executor: Executor | None = None,
    progress: Counter | None = None,
) -> Any:
    """Solve again as one parameter varies, or as two do.

    ``of`` names them, or maps each to its lowest and highest value.

    Parameters
    ----------
    net
        The model.
    of
        One or two parameters, or a mapping from each to its lowest and highest value.
    points
        How many values to try along each range. If the time runs out there are fewer.
    compare, outcome
        Two strategies, and what to show of the first less the second: ``"icer"``, which is the
        default, ``"net-benefit"``, ``"cost"`` or ``"effect"``.
    given
        Findings, as for ``solve``.
    time_limit
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    executor
        A ``concurrent.futures.Executor`` that shares out the work. The numbers do not depend on it.
    progress
        Called with how much is done, and of how much.

    Returns
    -------
    Sweep or TwoWaySweep
        For one parameter or for two.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> bet = dn.Network(
    ...     [dn.Decision("bet", ["yes", "no"]), dn.Value("gain", ["bet"], ["p - 2 * q", 0])],
    ...     parameters={"p": {"value": 1, "range": [0, 4]}, "q": {"value": 1, "range": [0, 1]}},
    ... )
    >>> dn.sweep(bet, "p", points=5).values.tolist()
    [0.0, 0.0, 0.0, 1.0, 2.0]
    """
    require_network(net)
    asked = of if isinstance(of, Mapping) else dict.fromkeys(as_list(of))
    if len(asked) not in (1, 2):
        raise ModelError(f"a sweep is over one parameter or two, not {len(asked)}.")
    count = _read_points(points, len(asked))
    grids = {name: np.linspace(*_span(net, name, span), count) for name, span in asked.items()}
    with Budget.start(
        max_memory=max_memory, time_limit=time_limit, cancel=cancel, executor=executor
    ) as budget:
        progress = budget.listener(progress)
        net, gauge = gauged(net, compare, outcome, given, budget, with_lead=False)
        variation = Variation(net, grids, given, budget.seconds_left / count ** len(grids))
        if len(grids) == 2:
            plane = _two_way(variation, grids, budget, progress)
            return gauge.over(variation, plane) if gauge else plane
        name, grid = grids.popitem()
        bar = _one_way(variation, name, grid, budget, progress)
        if gauge is None:
            return _with_switches(variation, bar, budget)
        measured = gauge.along(variation, bar)
        return gauge.with_switches(variation, measured, _with_switches(variation, bar, budget))


def _read_points(points: Any, ways: int) -> int:
    if read_count(points, "points", 2) ** ways > MOST_POINTS:
        raise ModelError(f"a sweep can have at most {MOST_POINTS:,} points in all.")
    return int(points)


def _around(value: float | None, spread: Any) -> _Span | None:
    if spread is None or not value:
        return None
    try:
        step = abs(value * read_number(spread))
    except CellError as error:
        raise ModelError(f"spread: {error}") from None
    return value - step, value + step


def _span(net: Network, name: str, stated: Any) -> _Span:
    own = net.parameters[name].range
    try:
        if stated is None and own is None:
            raise CellError("it has no range. Give it one in the model or here, or give a spread.")
        if stated is not None and (not is_list(stated) or len(stated) != 2):
            raise CellError("a range is its lowest and highest value.")
        low, high = sorted(map(read_number, own or () if stated is None else stated))
    except CellError as error:
        raise ModelError(f"parameter {quote(name)}: {error}") from None
    return low, high


def _in_user_sign(net: Network, bounds: Array) -> list[Array]:
    """Return the value, and its lower and upper bound."""
    return [net.as_written(bounds[0]), *np.sort(net.as_written(bounds), axis=0)]


def _further_points(variation: Variation, name: str, grid: Array) -> Array:
    """Return more points at which to look for a policy that is best only over a short stretch."""
    base = variation.net.parameters[name].value
    points = [base] if base is not None and grid[0] < base < grid[-1] else []
    if variation.chunk >= _CHEAP_CHUNK and len(grid) < _POINTS_IF_CHEAP:
        points += np.linspace(grid[0], grid[-1], _POINTS_IF_CHEAP).tolist()
    return np.array(points)


def _coarse_first(count: int) -> Array:
    """Return the places along a range, ends first, so that the first few always span all of it."""
    places = np.arange(count)
    spacing = places & -places
    spacing[[0, -1]] = count
    return np.argsort(-spacing, kind="stable")


def _lines_in_time(
    variation: Variation, grids: Mapping[str, Array], budget: Budget, progress: Counter | None
) -> tuple[dict[str, Array], Array]:
    """Return the grids and the optimum's bounds on them. If time is short, the first is coarser."""
    name, grid = next(iter(grids.items()))
    order = _coarse_first(len(grid))
    mesh = np.meshgrid(*{**grids, name: grid[order]}.values(), indexing="ij")
    points = {each: values.ravel() for each, values in zip(grids, mesh, strict=True)}
    chunks = budget.collect(variation.in_chunks(points, budget.executor, progress))
    bounds = np.hstack([np.zeros((2, 0)), *chunks])
    width = mesh[0][0].size
    lines = bounds.shape[1] // width
    if lines < 2:
        raise TimeLimitError(_TOO_FEW_POINTS)
    by_line = bounds[:, : lines * width].reshape(2, lines, width)[:, np.argsort(order[:lines])]
    return {**grids, name: grid[np.sort(order[:lines])]}, by_line.reshape(2, -1)


def _one_way(
    variation: Variation, name: str, grid: Array, budget: Budget, progress: Counter | None
) -> Sweep:
    """Return the sweep's values, with no policies yet."""
    net = variation.net
    solved_at, bounds = _lines_in_time(variation, {name: grid}, budget, progress)
    points = solved_at[name]
    values, lower, upper = _in_user_sign(net, bounds)
    exact = bool((lower == upper).all())
    return Sweep(
        parameter=name,
        base=net.parameters[name].value,
        swing=float(np.ptp(values)),
        exact=exact,
        complete=False,
        unit=net.unit,
        switches=(),
        policies=(),
        points=points,
        values=values,
        lower=lower,
        upper=upper,
        earned=np.zeros((0, len(points))),
        stopped_because=None if exact and len(points) == len(grid) else budget.stopped_because(),
    )


def _with_switches(variation: Variation, sweep: Sweep, budget: Budget) -> Sweep:
    """Return the sweep with its policies and switch points, if there is time to find them."""
    if sweep.stopped_because:
        return sweep
    with suppress(TimeLimitError):
        search = partial(_find_switches, variation, sweep, budget.executor)
        if not budget.should_stop() and (found := budget.attempt(search, overtime=True)):
            return found
    return replace(sweep, stopped_because=budget.stopped_because(Stop.TIME_LIMIT))


def _find_switches(variation: Variation, sweep: Sweep, executor: Executor | None) -> Sweep:
    net = variation.net
    name = sweep.parameter
    grid = tried = sweep.points
    compared = variation.at_stake
    if compared is variation:
        best = net.sign * sweep.values
    else:
        best = compared.optimum({name: grid}, executor)[0]
    if (more := _further_points(compared, name, grid)).size:
        best = np.concatenate([best, compared.optimum({name: more}, executor)[0]])
        tried, places = np.unique(np.concatenate([grid, more]), return_index=True)
        best = best[places]
    found, complete = SwitchSearch(compared, name, tried, best, executor).run()

    policies = [each.policy for each in found]
    words = each_in_words(policies)
    starts = [each.start for each in found]
    earned = net.as_written(variation.earns(policies, {name: np.append(starts, grid)}))
    switches = [
        Switch(starts[place], float(earned[place, place]), words[place - 1], words[place])
        for place in range(1, len(found))
    ]
    return replace(
        sweep,
        complete=complete,
        switches=tuple(switches),
        policies=tuple(words),
        earned=earned[:, len(found) :],
    )


def _best_policies(
    variation: Variation, points: dict[str, Array], optimum: Array, executor: Executor | None
) -> tuple[Array, list[Policy]]:
    """Return the best policy's place at each point whose optimum is known, and the policies."""
    best = np.full(len(optimum), -1)
    policies: list[Policy] = []
    earnings = np.zeros((0, len(optimum)))
    while len(policies) < MOST_POLICIES:
        left = np.flatnonzero(~np.isnan(optimum) & (best < 0))
        if not left.size:
            break
        # A point in the midst of what is left is the least likely to lie on a tie.
        chosen = left[len(left) // 2]
        policy = variation.solve(
            {name: float(each[chosen]) for name, each in points.items()}
        ).policy
        earned = np.full(len(optimum), -np.inf)
        unsettled = {name: each[left] for name, each in points.items()}
        earned[left] = variation.earns([policy], unsettled, executor)[0]
        # A total that cancels to nearly zero can seem to miss the optimum by rounding alone.
        if (as_good := np.flatnonzero(~is_beaten(earnings[:, chosen], earned[chosen]))).size:
            best[chosen] = as_good[0]
            continue
        best[[chosen, *left[~is_beaten(earned[left], optimum[left])]]] = len(policies)
        policies.append(policy)
        earnings = np.vstack([earnings, earned])
    return best, policies


def _two_way(
    variation: Variation, asked: dict[str, Array], budget: Budget, progress: Counter | None
) -> TwoWaySweep:
    net = variation.net
    grids, bounds = _lines_in_time(variation, asked, budget, progress)
    mesh = np.meshgrid(*grids.values(), indexing="ij")
    points = {name: each.ravel() for name, each in zip(grids, mesh, strict=True)}
    proven = bounds[0] == bounds[1]

    def regions() -> tuple[Array, list[str]]:
        compared = variation.at_stake
        optimum = (
            bounds[0] if compared is variation else compared.optimum(points, budget.executor)[0]
        )
        known = np.where(proven, optimum, np.nan)
        best, policies = _best_policies(compared, points, known, budget.executor)
        return best, each_in_words(policies)

    found = None
    with suppress(TimeLimitError):
        found = budget.attempt(regions, overtime=True)
    best, policies = found or (np.full(len(proven), -1), [])
    is_whole = found and proven.all() and len(proven) == math.prod(map(len, asked.values()))
    values, lower, upper = (each.reshape(mesh[0].shape) for each in _in_user_sign(net, bounds))
    return TwoWaySweep(
        parameters=tuple(grids),
        base=tuple(net.parameters[name].value for name in grids),
        exact=bool(proven.all()),
        unit=net.unit,
        policies=tuple(policies),
        points=tuple(grids.values()),
        values=values,
        lower=lower,
        upper=upper,
        best=best.reshape(values.shape),
        stopped_because=None if is_whole else budget.stopped_because(),
    )
