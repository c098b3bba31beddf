"""Sweeps of one or two parameters that solve again at each point, and the tornado of them all."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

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
MOST_POLICIES = 12
_TIE = 1e-11
_PROBES = 64
_PRECISION = 1e-10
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


class _Best(NamedTuple):
    """A policy that is best from ``start`` on, and at ``at`` for certain."""

    start: float
    at: float
    policy: Policy


def _one_way(
    variation: Variation,
    name: str,
    grid: Array,
    executor: Executor | None,
    progress: Counter | None,
) -> Sweep:
    net, bounds = variation.net, variation.optimum({name: grid}, executor, progress)
    exact = bool((bounds[0] == bounds[1]).all())
    tried, best, base = grid, bounds[0], net.parameters[name].value
    if exact and base is not None and grid[0] < base < grid[-1]:
        place, there = np.searchsorted(grid, base), variation.optimum({name: np.array([base])})[0]
        tried, best = np.insert(grid, place, base), np.insert(best, place, there)
    search = _Switching(variation, name, tried, best, executor)
    found, complete = search.run() if exact else ([], False)
    words = each_in_words([each.policy for each in found])
    switches = [
        Switch(
            each.start,
            net.sign * search.earns(each.policy, each.start)[0].item() + 0.0,
            below,
            above,
        )
        for each, below, above in zip(found[1:], words, words[1:], strict=False)
    ]
    earned = np.array([search.earns(each.policy, grid) for each in found]).reshape(-1, len(grid))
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


class _Switching:
    """Follows each policy for as long as it earns the optimum, and closes in on where it stops."""

    def __init__(
        self, variation: Variation, name: str, grid: Array, best: Array, executor: Executor | None
    ) -> None:
        self.variation, self.name, self.grid, self.best = variation, name, grid, best
        self.executor, self.noise = executor, 1e-3 * _TIE * float(np.abs(best).max())
        self.width = _PRECISION * float(grid[-1] - grid[0]) + 4 * float(
            np.spacing(np.abs(grid).max())
        )

    def earns(self, policy: Policy, at: Array | float) -> Array:
        return self.variation.earns(
            policy, {self.name: np.atleast_1d(at)}, self.executor if np.size(at) > _PROBES else None
        )

    def beaten(self, earned: Array, other: Array) -> Array:
        return np.asarray(earned < other - _TIE * np.abs(other) - self.noise)

    def solved(self, at: float) -> _Best:
        return _Best(at, at, self.variation.solve({self.name: at}).policy)

    def run(self) -> tuple[list[_Best], bool]:
        found = [self.solved(float(self.grid[0]))]
        while len(found) <= MOST_POLICIES:
            last = found[-1]
            beaten = self.beaten(self.earns(last.policy, self.grid), self.best)
            if not (later := np.flatnonzero(beaten & (self.grid > last.at))).size:
                break
            low, following = (
                max(self.grid[later[0] - 1], last.at),
                self.solved(float(self.grid[later[0]])),
            )
            for _ in range(4 * MOST_POLICIES):
                start = self._crossing(last.policy, following.policy, low, following.at)
                either = np.maximum(*[self.earns(each.policy, start) for each in (last, following)])
                optimum = self.variation.optimum({self.name: np.array([start])})[0]
                if not self.beaten(either, optimum).any():
                    break
                following = self.solved(start)
            # A policy that only ties, at one point, was never the one to follow.
            if start - last.start <= 1e3 * self.width:
                start = found.pop().start
            found.append(following._replace(start=self._rounded(start) if found else start))
        return found[:MOST_POLICIES], len(found) <= MOST_POLICIES

    def _rounded(self, at: float) -> float:
        return round(float(at), -math.ceil(math.log10(10 * self.width))) + 0.0

    def _crossing(self, first: Policy, second: Policy, low: float, high: float) -> float:
        while high - low > self.width:
            tried = np.linspace(low, high, _PROBES + 2 if self.variation.batches else 3)
            passed = self.beaten(*[self.earns(policy, tried[1:-1]) for policy in (first, second)])
            place = int(np.argmax(np.append(passed, True)))
            low, high = tried[place], tried[place + 1]
        return float(low + high) / 2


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
    proven, tie = bounds[0] == bounds[1], _TIE * (np.abs(bounds[0]) + 1e-3 * np.abs(bounds).max())
    best, policies = np.full(len(proven), -1), list[Policy]()
    while len(policies) < MOST_POLICIES and (left := np.flatnonzero(proven & (best < 0))).size:
        # A point in the midst of what is left is the least likely to lie on a tie.
        chosen = left[len(left) // 2]
        policy = variation.solve(
            {name: float(each[chosen]) for name, each in points.items()}
        ).policy
        earned = variation.earns(
            policy, {name: each[left] for name, each in points.items()}, executor
        )
        best[[chosen, *left[earned >= (bounds[0] - tie)[left]]]] = len(policies)
        policies.append(policy)
    return TwoWaySweep(
        tuple(grids),
        tuple(net.parameters[name].value for name in grids),
        bool(proven.all()),
        net.unit,
        tuple(each_in_words(policies)),
        tuple(grids.values()),
        *[each.reshape(shape) for each in (*_in_user_sign(net, bounds), best)],
    )
