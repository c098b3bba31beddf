"""Solves at every point of a sweep's grid, and finds where the best policy changes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from decisionnet.budget import Budget
from decisionnet.chunks import Counter
from decisionnet.errors import TimeLimitError, short_of_time
from decisionnet.model.cohort.folding import folded
from decisionnet.model.given import Given
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.summary import each_in_words, told_apart
from decisionnet.questions.named_optimum import solved
from decisionnet.questions.sensitivity.gauges import Gauged
from decisionnet.questions.sensitivity.results import Sweep, Switch, Tornado, TwoWaySweep
from decisionnet.questions.sensitivity.switches import (
    MOST_POLICIES,
    SwitchSearch,
    is_beaten,
)
from decisionnet.questions.sensitivity.variation import Variation
from decisionnet.stopping import Stop
from decisionnet.tensor import Array

_POINTS_IF_CHEAP = 501
_CHEAP_CHUNK = 5000

_TOO_FEW_POINTS = "Too few points were solved in time."


def tornado_of(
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
            bar = one_way(variation, name, grid, budget, None)
            bars.append((variation, bar, gauge.along(variation, bar) if gauge else bar))
            if progress:
                progress(len(bars), 2 * len(grids))

    with suppress(TimeLimitError):
        budget.attempt(find_bars, overtime=True)
    if not bars:
        raise short_of_time(_TOO_FEW_POINTS)
    bars.sort(key=lambda bar: (not bar[2].changes_quadrant, -float(f"{bar[2].swing:.12g}")))
    sweeps = {}
    shown = {}
    for variation, bar, measured in bars:
        sweeps[bar.parameter] = whole = with_switches(variation, bar, budget)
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
        raise short_of_time(_TOO_FEW_POINTS)
    by_line = bounds[:, : lines * width].reshape(2, lines, width)[:, np.argsort(order[:lines])]
    return {**grids, name: grid[np.sort(order[:lines])]}, by_line.reshape(2, -1)


def one_way(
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


def with_switches(variation: Variation, sweep: Sweep, budget: Budget) -> Sweep:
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
    if not complete and sweep.base is not None and found[-1].start <= sweep.base < tried[-1]:
        # The switches nearest the base value are the ones that matter.
        near = slice(max(int(np.searchsorted(tried, sweep.base)) - 1, 0), None)
        found, _ = SwitchSearch(compared, name, tried[near], best[near], executor).run()

    policies = [each.policy for each in found]
    words = each_in_words(policies, net)
    starts = [each.start for each in found]
    earned = net.as_written(variation.earns(policies, {name: np.append(starts, grid)}))
    earned[np.isinf(earned)] = np.nan
    # Where what is allowed changes, only one of the two policies may hold at the switch itself.
    at_starts = [earned[max(place - 1, 0) : place + 1, place] for place in range(len(found))]
    better = np.fmax if net.sign > 0 else np.fmin
    switches = [
        Switch(
            starts[place],
            float(better(*at_starts[place])),
            told_apart(below, above, net),
            told_apart(above, below, net),
        )
        for place, (below, above) in enumerate(pairwise(policies), 1)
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


def two_way(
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
        return best, each_in_words(policies, net)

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
