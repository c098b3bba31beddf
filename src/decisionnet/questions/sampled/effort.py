"""How many draws and how fine a grid a model gets. With time enough, it follows the cost alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import BYTES_PER_ENTRY, Budget
from decisionnet.core.optimum import Method
from decisionnet.core.utility import Curve
from decisionnet.model.cohort.folding import cohort_in
from decisionnet.model.compile.pipeline import compile_model
from decisionnet.model.conditions import MISSING
from decisionnet.model.continuous.discretise import Discretised, Resolution
from decisionnet.model.continuous.draws import Sources
from decisionnet.model.continuous.grids import points_among, resampled
from decisionnet.model.continuous.ranges import values_reached
from decisionnet.model.network import Network
from decisionnet.model.nodes import Decision, tables_of
from decisionnet.model.parameters.families import COUNTS
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.outcomes.staged import stages_that_count
from decisionnet.solvers.planner import PLANNER, Planner
from decisionnet.tensor import Array

FEWEST_DRAWS = 16
TRIAL_DRAWS = 32
FINE_GRID = 300
"""A grid with fewer points than this is made again, finer where the policy goes."""
_MOST_DRAWS = 2**16
_SECONDS_FOR_THE_USUAL_DRAWS = 1.0
_MOST_MEMORY = 300_000_000
# These are in the planner's operations, of which about a billion take a second.
_WORK_FOR_AN_ENTRY = 40
_WORK_FOR_A_STAGE = 10
_WORK_FOR_A_SCORE = 100
_WORK_FOR_AN_INVERSE = 1500
_INVERTED_NUMERICALLY = ("beta", "gamma", "pert", "student_t")
_WORK_ON_A_GRID = 2e9
_ENTRIES_ON_A_GRID = 2_500_000
_MOST_POINTS = 1200
_MOST_POINTS_OF_NOISE = 150
_FEWEST_POINTS = 8
QUICK_METHODS = (
    Method.STEPWISE,
    Method.SLICED,
    Method.STAGED,
    Method.POLICY_ITERATION,
    Method.EVERY_ORDER,
)


class Cost(NamedTuple):
    """What one more draw takes. ``is_quick`` is False if the method searches, or lists totals."""

    work: float
    memory: float
    is_quick: bool

    def draws_for(self, work: float, budget: Budget, most: int = _MOST_DRAWS) -> int:
        """Return the power of 2 that about this much work pays for."""
        memory = min(_MOST_MEMORY, budget.max_memory / 4)
        count = min(work / self.work, memory / self.memory, most)
        return max(2 ** math.floor(math.log2(max(count, 1))), FEWEST_DRAWS)


def is_late(budget: Budget) -> bool:
    """Return whether work has been cut short already, and the usual draws may not fit either."""
    return budget.was_cut_short and budget.seconds_left < _SECONDS_FOR_THE_USUAL_DRAWS


def cost_of(
    discrete: Discretised, net: Network, sources: Sources, planner: Planner, budget: Budget
) -> Cost:
    """Return the cost for each draw, from a network that has a few."""
    forecast = planner.forecast(compile_model(net, discrete.findings, budget).problem, budget)
    entries = _entries_in(discrete)
    count = discrete.draws.size
    work = (_WORK_FOR_AN_ENTRY * entries + (forecast.operations or 0)) / count
    memory = (4 * BYTES_PER_ENTRY * entries + (forecast.memory or 0)) / count
    is_quick = forecast.method in QUICK_METHODS and not isinstance(net.attitude, Curve)
    return Cost(work + _work_to_draw(sources), memory, is_quick and not planner.risk_limits)


def cost_of_following(discrete: Discretised, sources: Sources) -> Cost:
    """Return the cost for each draw of valuing a policy, which is mostly that of its tables."""
    entries = _entries_in(discrete) / discrete.draws.size
    net = discrete.net
    work = _WORK_FOR_AN_ENTRY * entries
    if isinstance(net, StagedNetwork):
        largest = max(np.size(node.table) for node in net if not isinstance(node, Decision))
        stages = net.clock.horizon or stages_that_count(net, {})
        work += _WORK_FOR_A_STAGE * stages * largest / discrete.draws.size
    return Cost(work + _work_to_draw(sources), 8 * BYTES_PER_ENTRY * entries, is_quick=True)


def _entries_in(discrete: Discretised) -> int:
    entries = sum(np.size(table) for node in discrete.nodes for table in tables_of(node))
    return entries + sum(each.array.size for each in discrete.numbers.values())


def _work_to_draw(sources: Sources) -> float:
    net = sources.net
    parameters = net.parameters
    inverses = sum(
        "distribution" in parameters.written[name]
        and parameters.distribution_of(name).family in COUNTS
        for name in sources.parameters
    )
    varying = {part for name in sources.parameters for part in parameters.sources[name]}
    for name in sources.nodes:
        formulas = net[name].table.formulas
        # A spline serves only a distribution that is the same in every row and draw.
        is_fixed = not net[name].given and not formulas.names & varying
        if formulas.families & {*COUNTS, *([] if is_fixed else _INVERTED_NUMERICALLY)}:
            inverses += formulas.formula_table.cells.size
    cohort = cohort_in(net)
    drawing = _WORK_FOR_A_SCORE * len(sources.dimensions) + _WORK_FOR_AN_INVERSE * inverses
    return drawing + (cohort.work if cohort else 0.0)


class Grids:
    """The points of the nodes that exist in every stage, at any fineness."""

    def __init__(self, start: Discretised, reach: float) -> None:
        self._roles = start.roles
        self._findings = start.stated
        self._reached = values_reached(start, reach)
        self._met: dict[str, Array] = {}

    def focus(self, grids: Mapping[str, Array], chances: Mapping[str, Array]) -> None:
        """Put most points where a policy goes. ``chances`` are its own on these grids, by stage."""
        for name, points in grids.items():
            if name in chances and not isinstance(self._roles.nodes[name], Decision):
                own = chances[name][:, : len(points)].sum(axis=0)
                self._met[name] = resampled(self._reached[name], points, own)

    def with_points(self, count: int, coarsening: float = 1) -> dict[str, Array]:
        return {name: self._points(name, count, coarsening) for name in self._reached}

    def error(self, finest: Resolution, count: int, change: Callable[[Resolution], Any]) -> Any:
        """Return how far the grids with this many points may have moved some figures.

        ``change`` gives how much they differ at another resolution. A step in an amount falls
        anywhere between two points, so one coarser grid often agrees by luck. With twice the
        largest change for each unit of coarsening, five all do so about once in 200 times.
        """
        error = 0.0
        for coarsening in _coarsenings_of(count) if self._reached else ():
            grids = self.with_points(count, coarsening)
            coarser = replace(finest, grids=grids, coarsening=coarsening)
            error = np.maximum(error, 2 * np.abs(change(coarser)) / coarsening)
        return error

    def _points(self, name: str, count: int, coarsening: float) -> Array:
        node = self._roles.nodes[name]
        if isinstance(node, Decision):
            ends: Any = node.range
            taken = [v for n, v in self._findings.items() if self._roles.base_name(n) == name]
            count = min(count, _MOST_POINTS_OF_NOISE)
            # Round amounts would be on the coarser grids too, and so would hide their error.
            even = np.linspace(ends[0], ends[1], round(count / coarsening))
            steps = even if coarsening > 1 else _round_steps(ends, count)
            return np.unique([*steps, *[float(v) for v in taken if v != MISSING]])  # type: ignore[arg-type]
        is_noise = name not in self._roles.seen and not any(
            parent in self._roles.net for parent in node.given
        )
        if is_noise and len(self._reached) > 1:
            count = min(count, _MOST_POINTS_OF_NOISE)
        if len(distinct := np.unique(self._reached[name])) <= count:
            return distinct
        count = round(count / coarsening)
        if name not in self._met:
            return points_among(self._reached[name], count)
        # A quarter of the points still cover where any other policy could go.
        kept = max(count // 4, 3)
        met = points_among(self._met[name], max(count - kept, 3))
        return np.union1d(points_among(self._reached[name], kept), met)

    def finest(self, build: Callable[[dict[str, Array]], Discretised], budget: Budget) -> int:
        """Return the most points that the work and the memory allow."""
        if not self._reached:
            return 0
        count = 2 * _FEWEST_POINTS
        coarse = _size_of(build(self.with_points(_FEWEST_POINTS)), budget)
        while count < _MOST_POINTS:
            size = _size_of(build(self.with_points(count)), budget)
            # The cost is a power of the points, which the last doubling shows.
            powers = np.log2(np.maximum(size / coarse, 1.01))
            factor = float(2 ** (-np.log2(size) / powers).min().clip(max=10))
            if factor < 2:
                return max(int(count * factor), _FEWEST_POINTS)
            if count * factor > _MOST_POINTS and count >= 64:
                break
            coarse = size
            count *= 2
        return _MOST_POINTS


def _coarsenings_of(count: int) -> list[float]:
    """Return five factors. Large ones are quick, but leave too little of a grid of few points."""
    most = min(max(count / 100, 2), 6)
    return list(np.linspace(max(most / 3, 1.4), most, 5).tolist())


def _size_of(discrete: Discretised, budget: Budget) -> Array:
    """Return the work, the memory and the largest table, as shares of what is allowed."""
    problem = compile_model(discrete.net, None, budget).problem
    forecast = PLANNER.forecast(problem, budget)
    entries = max(np.size(table) for node in discrete.nodes for table in tables_of(node))
    work = forecast.operations or 1000 * entries
    memory = min(_MOST_MEMORY, budget.max_memory / 4)
    shares = [work / _WORK_ON_A_GRID, (forecast.memory or 1) / memory, entries / _ENTRIES_ON_A_GRID]
    return np.array(shares)


def _round_steps(ends: tuple[float, float], count: int) -> Array:
    """Return the ends, and at most about this many round numbers between them."""
    low, high = ends
    least = (high - low) / count
    power = 10.0 ** math.floor(math.log10(least))
    step = next(each * power for each in (1, 2, 2.5, 5, 10) if each * power >= least)
    inner = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
    return np.unique(
        [low, high, *np.round(inner, 2 - math.floor(math.log10(step))).clip(low, high)]
    )
