"""Sweeps of one or two parameters that solve again at each point, and the tornado of them all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decisionnet.analysis.sensitivity.switches import (
    MOST_POLICIES,
    Stretch,
    SwitchSearch,
    is_beaten,
)
from decisionnet.analysis.sensitivity.variation import Variation
from decisionnet.chunks import Counter
from decisionnet.errors import ModelError, quote
from decisionnet.limits import Budget
from decisionnet.model.cells import CellError, as_list, is_list, read_count, read_number
from decisionnet.model.findings import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.results import ByName
from decisionnet.model.shown import Drawn
from decisionnet.model.summary import each_in_words
from decisionnet.solvers.front import solve
from decisionnet.tensor import Array

DEFAULT_POINTS = 21
MOST_POINTS = 1_000_000
_POINTS_IF_CHEAP = 501
_CHEAP_CHUNK = 5000

_Span = tuple[float, float]


@dataclass(frozen=True)
class Switch:
    """Where the best policy changes: the parameter, the value there, and the policy either side."""

    at: float
    value: float
    below: str
    above: str


@dataclass(frozen=True)
class Sweep(Drawn):
    """The optimum as one parameter runs through its range.

    Attributes
    ----------
    base, points
        The parameter's base value, and those that were tried.
    values, lower, upper, exact
        At each point the best value found, and the optimum's bounds.
    swing
        The highest of ``values`` less the lowest.
    switches, complete
        Where the best policy changes, and whether the search reached the end of the range. It
        stops after 12 policies, and does not start unless every point is exact.
    policies, earned
        The policies in turn, in words, and what each earns at every point.
    """

    parameter: str
    base: float | None
    swing: float
    exact: bool
    complete: bool
    unit: str | None
    switches: tuple[Switch, ...]
    policies: tuple[str, ...]
    points: Array = field(repr=False)
    values: Array = field(repr=False)
    lower: Array = field(repr=False)
    upper: Array = field(repr=False)
    earned: Array = field(repr=False)


@dataclass(frozen=True)
class TwoWaySweep(Drawn):
    """The optimum over a grid, with an axis for each parameter.

    ``best`` holds the place in ``policies`` of the best policy, or -1 where it is not among the
    12 listed, or not proven.
    """

    parameters: tuple[str, ...]
    base: tuple[float | None, ...]
    exact: bool
    unit: str | None
    policies: tuple[str, ...]
    points: tuple[Array, ...] = field(repr=False)
    values: Array = field(repr=False)
    lower: Array = field(repr=False)
    upper: Array = field(repr=False)
    best: Array = field(repr=False)


@dataclass(frozen=True)
class Tornado(ByName[Sweep], Drawn):
    """Each parameter's sweep, widest swing first. ``skipped`` are those that have no range."""

    value: float
    unit: str | None
    skipped: tuple[str, ...]


def sensitivity(
    net: Network,
    of: str | Sequence[str] | None = None,
    *,
    points: int = DEFAULT_POINTS,
    spread: float | str | None = None,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    executor: Executor | None = None,
    progress: Counter | None = None,
) -> Tornado:
    """Sweep each parameter on its own: the tornado, and where the best policy switches.

    A parameter runs through its ``range``, or else the middle 95% of its distribution. With
    ``spread``, one that has neither runs that share either side of its value.
    """
    require_network(net)
    budget, parameters = Budget(max_memory, time_limit), net.parameters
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
    ranged, sweeps = {name: span for name, span in spans.items() if span}, []
    base = solve(net, given=given, time_limit=budget.seconds_left / 4, max_memory=max_memory)
    count, seconds = _read_points(points, 1), budget.seconds_left / len(ranged)
    for done, (name, span) in enumerate(ranged.items(), 1):
        variation = Variation(net, [name], given, Budget(max_memory, seconds), count)
        sweeps.append(_one_way(variation, name, np.linspace(*span, count), executor, None))
        if progress:
            progress(done, len(ranged))
    sweeps.sort(key=lambda each: -float(f"{each.swing:.12g}"))
    skipped = tuple(name for name in spans if name not in ranged)
    return Tornado({each.parameter: each for each in sweeps}, base.value, net.unit, skipped)


def sweep(
    net: Network,
    of: str | Sequence[str] | Mapping[str, Sequence[float] | None],
    *,
    points: int = DEFAULT_POINTS,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    executor: Executor | None = None,
    progress: Counter | None = None,
) -> Any:
    """Solve again as one parameter varies, giving a ``Sweep``, or as two do: a ``TwoWaySweep``.

    ``of`` names them, or maps each to its lowest and highest value.
    """
    require_network(net)
    asked = of if isinstance(of, Mapping) else dict.fromkeys(as_list(of))
    if len(asked) not in (1, 2):
        raise ModelError(f"a sweep is over one parameter or two, not {len(asked)}.")
    count = _read_points(points, len(asked))
    grids = {name: np.linspace(*_span(net, name, span), count) for name, span in asked.items()}
    variation = Variation(net, grids, given, Budget(max_memory, time_limit), count ** len(grids))
    if len(grids) == 1:
        return _one_way(variation, *grids.popitem(), executor, progress)
    return _two_way(variation, grids, executor, progress)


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
    """The value, and its lower and upper bound."""
    return [net.sign * bounds[0] + 0.0, *np.sort(net.sign * bounds + 0.0, axis=0)]


def _further_points(variation: Variation, name: str, grid: Array) -> Array:
    """Return more points at which to look for a policy that is best only over a short stretch."""
    base = variation.net.parameters[name].value
    points = [base] if base is not None and grid[0] < base < grid[-1] else []
    if variation.chunk >= _CHEAP_CHUNK and len(grid) < _POINTS_IF_CHEAP:
        points += np.linspace(grid[0], grid[-1], _POINTS_IF_CHEAP).tolist()
    return np.array(points)


def _one_way(
    variation: Variation,
    name: str,
    grid: Array,
    executor: Executor | None,
    progress: Counter | None,
) -> Sweep:
    net, bounds = variation.net, variation.optimum({name: grid}, executor, progress)
    exact = bool((bounds[0] == bounds[1]).all())
    found: list[Stretch] = []
    complete = False
    if exact:
        compared = variation.at_stake
        tried = grid
        best = bounds[0] if compared is variation else compared.optimum({name: grid}, executor)[0]
        if (more := _further_points(compared, name, grid)).size:
            tried = np.concatenate([grid, more])
            best = np.concatenate([best, compared.optimum({name: more}, executor)[0]])
            tried, places = np.unique(tried, return_index=True)
            best = best[places]
        found, complete = SwitchSearch(compared, name, tried, best, executor).run()
    words = each_in_words([each.policy for each in found])
    switches = []
    earned = np.zeros((0, len(grid)))
    if found:
        starts = [each.start for each in found]
        earned = variation.earns([each.policy for each in found], {name: np.append(starts, grid)})
        for place in range(1, len(found)):
            there = net.sign * float(earned[place, place]) + 0.0
            switches.append(Switch(starts[place], there, words[place - 1], words[place]))
        earned = earned[:, len(found) :]
    values, lower, upper = _in_user_sign(net, bounds)
    return Sweep(
        name,
        net.parameters[name].value,
        float(np.ptp(values)),
        exact,
        complete,
        net.unit,
        tuple(switches),
        tuple(words),
        grid,
        values,
        lower,
        upper,
        net.sign * earned + 0.0,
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
    variation: Variation,
    grids: dict[str, Array],
    executor: Executor | None,
    progress: Counter | None,
) -> TwoWaySweep:
    net, shape = variation.net, [len(grid) for grid in grids.values()]
    mesh = np.meshgrid(*grids.values(), indexing="ij")
    points = {name: each.ravel() for name, each in zip(grids, mesh, strict=True)}
    bounds = variation.optimum(points, executor, progress)
    proven = bounds[0] == bounds[1]
    compared = variation.at_stake
    optimum = bounds[0] if compared is variation else compared.optimum(points, executor)[0]
    best, policies = _best_policies(compared, points, np.where(proven, optimum, np.nan), executor)
    return TwoWaySweep(
        tuple(grids),
        tuple(net.parameters[name].value for name in grids),
        bool(proven.all()),
        net.unit,
        tuple(each_in_words(policies)),
        tuple(grids.values()),
        *[each.reshape(shape) for each in (*_in_user_sign(net, bounds), best)],
    )
