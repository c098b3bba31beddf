"""Linear and mixed-integer programs, built from arrays and maximised by HiGHS.

HiGHS works to tolerances, and can prove a wrong optimum when weights are near them. So weights
below its resolution are left out, and each row's limits are widened by all that they could have
added. The program that it sees is then a relaxation of the one that was built, and its bound holds.
A linear program's bound is worked out afresh from the duals, which is valid however rough they are.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import GRACE, POLL_SECONDS, Budget, in_background
from decisionnet.tensor import Array


class Settings(NamedTuple):
    """How HiGHS is run. Its rare slips under one of these are seldom repeated under another."""

    resolution: float
    """A weight below this is left out of its row."""
    tolerance: float
    """How far a variable or a row may stray."""
    presolve: bool

    def options(self) -> dict[str, Any]:
        return {
            "output_flag": False,
            "mip_rel_gap": 0.0,
            "mip_feasibility_tolerance": self.tolerance,
            "primal_feasibility_tolerance": self.tolerance,
            "dual_feasibility_tolerance": self.tolerance,
            "presolve": "on" if self.presolve else "off",
        }


USUAL = Settings(resolution=1e-7, tolerance=1e-8, presolve=True)
FINER = Settings(resolution=1e-8, tolerance=1e-9, presolve=False)
_WIDEST_SCALE = 1e5
COARSE = Settings(resolution=1 / _WIDEST_SCALE, tolerance=1e-8, presolve=False)
_SECONDS_TO_STOP = 0.15
_SECONDS_FOR_AN_ENTRY = 4e-9
_MOST_ROUGH_STEPS = 4000


class Maximum(NamedTuple):
    solution: Array | None
    bound: float
    """No solution is better than this. It is infinite if HiGHS failed."""
    optimal: bool
    infeasible: bool = False
    """True only if HiGHS showed that there is no solution, and never for an error."""
    duals: Array | None = None
    """In a linear program, what each row's limit is worth, in the objective's unit."""


class _Arrays(NamedTuple):
    """A program as HiGHS is given it. Every variable is at least 0."""

    matrix: Any
    rewards: Array
    upper: Array
    row_lower: Array
    row_upper: Array

    def bound(self, duals: Array) -> float:
        """Return the bound that any prices on the rows give, by weak duality."""
        limits = np.where(duals > 0, self.row_upper, self.row_lower)
        usable = np.isfinite(limits)
        duals = np.where(usable, duals, 0.0)
        gains = np.maximum(self.rewards - self.matrix.T @ duals, 0)
        return math.fsum(duals[usable] * limits[usable]) + math.fsum(gains * self.upper)


class Program:
    """Variables are numbered in arrays of any shape, which broadcast against their weights."""

    def __init__(self) -> None:
        self._upper: list[Array] = []
        self._whole: list[Array] = []
        self._limits: list[Array] = []
        self._entries: list[tuple[Array, Array, Array]] = []
        self._costs: list[tuple[Array, Array]] = []
        self.variable_count = self._row_count = 0

    def variables(self, upper: Array, whole: bool = False) -> Array:
        """Return new variables from 0 to ``upper``, which is finite."""
        self._upper.append(np.ravel(upper).astype(float))
        self._whole.append(np.full(np.size(upper), whole))
        self.variable_count += np.size(upper)
        return np.arange(self.variable_count - np.size(upper), self.variable_count).reshape(
            np.shape(upper)
        )

    def constraints(self, lower: Array | float, upper: Array) -> Array:
        """Return new rows, each of which must come to between ``lower`` and ``upper``."""
        self._limits.append(np.stack([np.broadcast_to(lower, upper.shape).ravel(), upper.ravel()]))
        self._row_count += upper.size
        return np.arange(self._row_count - upper.size, self._row_count).reshape(upper.shape)

    def add(self, rows: Array, variables: Array, weights: Array | float = 1.0) -> None:
        rows, variables, weights = (
            a.ravel() for a in np.broadcast_arrays(rows, variables, weights)
        )
        used = weights != 0
        self._entries.append((rows[used], variables[used], weights[used]))

    def reward(self, variables: Array, weights: Array | float) -> None:
        variables, weights = np.broadcast_arrays(variables, weights)
        self._costs.append((variables.ravel(), weights.ravel()))

    @property
    def is_well_scaled(self) -> bool:
        """Whether every weight in the rows is far from HiGHS's tolerances."""
        sizes = np.abs(np.concatenate([weights for _, _, weights in self._entries]))
        return bool(sizes.min() >= 1 / _WIDEST_SCALE and sizes.max() <= _WIDEST_SCALE)

    def forget_rewards(self) -> None:
        self._costs = []

    def maximise(
        self,
        *,
        budget: Budget,
        settings: Settings = FINER,
        unit: float = 1.0,
        gap: float = 0.0,
        start: tuple[Array, Array] | None = None,
        watch: Callable[[float], None] | None = None,
    ) -> Maximum:
        """Solve, measuring the objective in ``unit`` so that tolerances suit it.

        An integer program stops within ``gap`` of its bound. ``start`` gives some variables and
        their values, and ``watch`` hears of each new bound. It ends early when the time is up.
        """
        import highspy

        highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        options = settings.options() | {"mip_abs_gap": gap / unit}
        for option, setting in options.items():
            highs.setOptionValue(option, setting)
        arrays = self._arrays(unit, settings.resolution)
        whole = np.concatenate(self._whole)
        integer = bool(whole.any())
        _load(highs, arrays, whole)
        if start is not None:
            highs.setSolution(len(start[0]), start[0].astype(np.int32), start[1].astype(float))
        search = _HighsRun(highs)
        # A linear program has nothing to give if it is stopped, so it may run to the cut-off.
        highs.setOptionValue("time_limit", budget.seconds_left + (0 if integer else GRACE))
        if not integer:
            in_background(highs.run, awaited_at_exit=True)
        elif not search.run(budget, lambda bound: watch(bound * unit) if watch else None):
            return Maximum(search.solution, search.bound * unit, optimal=False)
        info = highs.getInfo()
        status = highs.getModelStatus()
        optimal = status == highspy.HighsModelStatus.kOptimal
        solution = None
        if info.primal_solution_status == int(highspy.SolutionStatus.kSolutionStatusFeasible):
            solution = np.array(highs.getSolution().col_value)
        stopped = (highspy.HighsModelStatus.kTimeLimit, highspy.HighsModelStatus.kInterrupt)
        bound = math.inf
        duals = None
        if integer and (optimal or status in stopped) and math.isfinite(info.mip_dual_bound):
            bound = info.mip_dual_bound * unit
        elif optimal and not integer:
            duals = np.array(highs.getSolution().row_dual)
            bound = arrays.bound(duals) * unit
        infeasible = status == highspy.HighsModelStatus.kInfeasible
        return Maximum(solution, bound, optimal, infeasible, duals)

    def _arrays(self, unit: float, resolution: float) -> _Arrays:
        from scipy.sparse import csc_array

        rows, variables, weights = map(np.concatenate, zip(*self._entries, strict=True))
        rewarded, rewards = map(np.concatenate, zip(*self._costs, strict=True))
        row_lower, row_upper = np.concatenate(self._limits, axis=1)
        upper = np.concatenate(self._upper)
        shape = (self._row_count, self.variable_count)
        matrix = csc_array((weights, (rows, variables)), shape=shape)
        left_out = matrix.copy()
        left_out.data[np.abs(left_out.data) >= resolution] = 0
        return _Arrays(
            matrix - left_out,
            np.bincount(rewarded, rewards / unit, self.variable_count),
            upper,
            row_lower - left_out.maximum(0) @ upper,
            row_upper - left_out.minimum(0) @ upper,
        )


def rough_duals(matrix: Any, rewards: Array, limits: Array, budget: Budget) -> Array:
    """Return prices for the rows of ``matrix @ x = limits``, where x >= 0 maximises the rewards.

    A first-order method does about as many steps as the time allows. Each costs the matrix's size.
    """
    import highspy

    matrix = matrix.tocsc()
    affordable = budget.seconds_left / (_SECONDS_FOR_AN_ENTRY * (matrix.nnz + sum(matrix.shape)))
    highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    # Presolve would leave no duals for the rows that it removes, unless the method converges.
    options = {"output_flag": False, "solver": "pdlp", "presolve": "off"}
    for option, setting in options.items():
        highs.setOptionValue(option, setting)
    highs.setOptionValue("pdlp_iteration_limit", int(min(affordable, _MOST_ROUGH_STEPS)))
    unbounded = np.full(len(rewards), np.inf)
    _load(highs, _Arrays(matrix, rewards, unbounded, limits, limits), np.zeros(len(rewards)))
    highs.setOptionValue("time_limit", min(max(budget.seconds_left, 0.0), 1e9))
    in_background(highs.run, awaited_at_exit=True)
    duals = np.array(highs.getSolution().row_dual)
    return duals if len(duals) and np.isfinite(duals).all() else np.zeros(len(limits))


def _load(highs: Any, arrays: _Arrays, whole: Array) -> None:
    matrix = arrays.matrix
    by_columns = 1
    maximise = -1
    offset = 0.0
    highs.passModel(
        *(matrix.shape[1], matrix.shape[0], matrix.nnz, by_columns, maximise, offset),
        *(arrays.rewards, np.zeros(len(whole)), arrays.upper, arrays.row_lower, arrays.row_upper),
        *(matrix.indptr, matrix.indices, matrix.data, whole.astype(np.int32)),
    )


class _HighsRun:
    """An integer program, run in a thread so that the caller can watch the clock.

    HiGHS looks for interruptions only between linear programs, which can be long. If it does not
    stop promptly it is left to reach its own time limit, and what it last reported is used.
    """

    def __init__(self, highs: Any) -> None:
        self.highs = highs
        self.bound = math.inf
        self.solution: Array | None = None
        self._stop = threading.Event()
        self._done = threading.Event()
        highs.cbMipInterrupt.subscribe(self._checkpoint)
        highs.cbMipImprovingSolution.subscribe(self._improved)

    def run(self, budget: Budget, watch: Callable[[float], None]) -> bool:
        """Return whether HiGHS has ended."""
        threading.Thread(target=self._work).start()
        try:
            while not self._done.wait(POLL_SECONDS) and not budget.should_stop():
                watch(self.bound)
        finally:
            self._stop.set()
        return self._done.wait(_SECONDS_TO_STOP)

    def _work(self) -> None:
        try:
            self.highs.run()
        finally:
            self._done.set()

    def _checkpoint(self, event: Any) -> None:
        if math.isfinite(event.data_out.mip_dual_bound):
            self.bound = event.data_out.mip_dual_bound
        if self._stop.is_set():
            event.interrupt()

    def _improved(self, event: Any) -> None:
        self.solution = np.array(event.data_out.mip_solution)
