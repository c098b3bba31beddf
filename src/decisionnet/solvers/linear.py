"""Linear and mixed-integer programs, built from arrays and maximised by HiGHS."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from decisionnet.tensor import Array

_OPTIONS = {
    "output_flag": False,
    "mip_rel_gap": 0.0,
    "mip_feasibility_tolerance": 1e-9,
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
    "small_matrix_value": 1e-12,
}
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 0.5


class Maximum(NamedTuple):
    solution: Array | None
    bound: float
    """No solution is better than this."""
    optimal: bool
    interrupted: bool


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
        """New variables from 0 to ``upper``."""
        self._upper.append(np.ravel(upper).astype(float))
        self._whole.append(np.full(np.size(upper), whole))
        self.variable_count += np.size(upper)
        return np.arange(self.variable_count - np.size(upper), self.variable_count).reshape(
            np.shape(upper)
        )

    def constraints(self, lower: Array | float, upper: Array) -> Array:
        """New rows, each of which must come to between ``lower`` and ``upper``."""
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

    def maximise(
        self,
        seconds: float = math.inf,
        unit: float = 1.0,
        gap: float = 0.0,
        start: tuple[Array, Array] | None = None,
        watch: Callable[[float], None] | None = None,
    ) -> Maximum:
        """Solve, measuring the objective in ``unit`` so that tolerances suit it.

        An integer program stops within ``gap`` of its bound. ``start`` gives some variables and
        their values, and ``watch`` hears of each new bound. Ctrl-C ends the search early.
        """
        import highspy

        highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
        for option, setting in (
            _OPTIONS | {"time_limit": seconds, "mip_abs_gap": gap / unit}
        ).items():
            highs.setOptionValue(option, setting)
        integer = self._load(highs, unit)
        if start is not None:
            highs.setSolution(len(start[0]), start[0].astype(np.int32), start[1].astype(float))
        search = _Search(highs)
        if not integer:
            highs.run()
        elif not search.run(seconds, lambda bound: watch(bound * unit) if watch else None):
            return Maximum(search.solution, search.bound * unit, False, search.interrupted)
        info, status = highs.getInfo(), highs.getModelStatus()
        optimal = status == highspy.HighsModelStatus.kOptimal
        solution = None
        if info.primal_solution_status == int(highspy.SolutionStatus.kSolutionStatusFeasible):
            solution = np.array(highs.getSolution().col_value)
        stopped = (highspy.HighsModelStatus.kTimeLimit, highspy.HighsModelStatus.kInterrupt)
        bound = math.inf
        if integer and (optimal or status in stopped) and math.isfinite(info.mip_dual_bound):
            bound = info.mip_dual_bound * unit
        elif optimal:
            bound = info.objective_function_value * unit
        return Maximum(solution, bound, optimal, search.interrupted)

    def _load(self, highs: Any, unit: float) -> bool:
        from scipy.sparse import csc_array

        count = self.variable_count
        rows, variables, weights = map(np.concatenate, zip(*self._entries, strict=True))
        matrix = csc_array((weights, (rows, variables)), shape=(self._row_count, count))
        rewarded, rewards = map(np.concatenate, zip(*self._costs, strict=True))
        lower, upper = np.concatenate(self._limits, axis=1)
        whole = np.concatenate(self._whole)
        by_columns, maximise, offset = 1, -1, 0.0
        highs.passModel(
            *(count, self._row_count, matrix.nnz, by_columns, maximise, offset),
            np.bincount(rewarded, rewards / unit, count),
            *(np.zeros(count), np.concatenate(self._upper), lower, upper),
            *(matrix.indptr, matrix.indices, matrix.data, whole.astype(np.int32)),
        )
        return bool(whole.any())


class _Search:
    """An integer program, run in a thread since Python notices Ctrl-C only in its main one.

    HiGHS looks for interruptions only between linear programs, which can be long. If it does not
    stop promptly it is left to reach its own time limit, and what it last reported is used.
    """

    def __init__(self, highs: Any) -> None:
        self.highs, self.bound, self.interrupted = highs, math.inf, False
        self.solution: Array | None = None
        self._stop, self._done = threading.Event(), threading.Event()
        highs.cbMipInterrupt.subscribe(self._checkpoint)
        highs.cbMipImprovingSolution.subscribe(self._improved)

    def run(self, seconds: float, watch: Callable[[float], None]) -> bool:
        """True if HiGHS has ended."""
        deadline = time.monotonic() + seconds
        threading.Thread(target=self._work).start()
        try:
            while not self._done.wait(_POLL_SECONDS) and time.monotonic() < deadline:
                watch(self.bound)
        except KeyboardInterrupt:
            self.interrupted = True
        finally:
            self._stop.set()
        return self._done.wait(_GRACE_SECONDS)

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
