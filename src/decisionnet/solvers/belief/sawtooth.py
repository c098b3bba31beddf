"""Upper bounds at a set of beliefs, with sawtooth interpolation between them.

The value is convex in the belief. So at any belief it is at most the mixture of the values at one
stored belief and at the corners, and at most the fast informed bound. Each stored belief remembers,
for every option and signal, which stored belief served best. That makes the set a small Markov
decision process, whose fixed point tightens all the bounds at once and cheaply.

Every value is a true upper bound at every moment. Interpolating at one belief costs the stored
beliefs times the states (Hauskrecht 2000).
"""

from __future__ import annotations

import numpy as np

from decisionnet.budget import Budget, OutOfTime, checked
from decisionnet.solvers.belief.fixed_point import bound_fixed_point
from decisionnet.solvers.belief.informed import Tables
from decisionnet.solvers.belief.pomdp import Pomdp
from decisionnet.solvers.recurrence import joined, split_like
from decisionnet.tensor import Array

_CHUNK = 2**16
_MOST_CORNERS = 256


def belief_keys(beliefs: Array) -> Array:
    """Equal for beliefs that differ only by rounding.

    Tiny chances are compared by their own size, since a huge stake may hang on one.
    """
    rounded = (np.ascontiguousarray(beliefs).view(np.int64) + (1 << 11)) >> 12
    return np.ascontiguousarray(rounded).view(f"V{8 * beliefs.shape[1]}").ravel()


class Points:
    """One cell's beliefs, the corners first if it has them, and for each edge the bound's parts."""

    def __init__(self, informed: Array, edges: int) -> None:
        self.informed = informed
        self.beliefs = np.zeros((0, informed.shape[1]))
        self.upper = np.zeros(0)
        self.numbers: dict[bytes, int] = {}
        self.has_corners = False
        self.nearest = np.zeros((0, edges), dtype=np.int32)
        self.share, self.ceiling = np.zeros((2, 0, edges))

    def corners(self) -> Array:
        return (
            self.upper[: self.beliefs.shape[1]] if self.has_corners else self.informed.max(axis=0)
        )

    def dips(self) -> Array:
        """How far each stored belief's bound is below the corners', and last 0 for none."""
        return np.append(self.upper - self.beliefs @ self.corners(), 0.0)

    def interpolate(self, scaled: Array) -> tuple[Array, Array]:
        """For each belief, the stored one that lowers its bound most, and its share."""
        dips = self.dips()[:-1]
        useful = np.flatnonzero(dips < 0)
        nearest = np.full(len(scaled), -1)
        share = np.zeros(len(scaled))
        rows = np.flatnonzero(scaled.any(axis=1))
        if not len(useful) or not len(rows):
            return nearest, share
        # The choice is made in single precision, and its share is then worked out exactly.
        stored = np.clip(
            self.beliefs[useful] * (dips.min() / dips[useful, None]), 0, 1e12
        ).T.astype(np.float32, order="C")
        stored[(stored < 1e-12) & (self.beliefs[useful].T > 0)] = 1e-12
        inverse = (
            1 / np.maximum(scaled[rows] / scaled[rows].sum(axis=1, keepdims=True), 1e-25)
        ).astype(np.float32)
        step = max(_CHUNK // len(useful), 1)
        for start in checked(range(0, len(rows), step)):
            part = inverse[start : start + step]
            worst = part[:, :1] * stored[0]
            for state in range(1, len(stored)):
                np.maximum(worst, part[:, state, None] * stored[state], out=worst)
            nearest[rows[start : start + step]] = useful[worst.argmin(axis=1)]
        share[rows] = share_of(self.beliefs[nearest[rows]], scaled[rows])
        return nearest, share


def share_of(stored: Array, scaled: Array) -> Array:
    """Return the most of each stored belief that fits inside the scaled one beside it."""
    with np.errstate(over="ignore"):
        ratios = np.divide(scaled, stored, out=np.full(stored.shape, np.inf), where=stored > 0)
    return ratios.min(axis=1)  # type: ignore[no-any-return]


class Sawtooth:
    def __init__(self, pomdp: Pomdp, informed: Tables) -> None:
        self.pomdp = pomdp
        self.layers = pomdp.layers
        self.points = [
            [
                Points(table, cell.edge_count)
                for table, cell in zip(tables, layer.cells, strict=True)
            ]
            for tables, layer in zip(informed, checked(self.layers), strict=True)
        ]
        for index, cells in enumerate(checked(self.points)):
            for place, points in enumerate(cells):
                if (size := points.beliefs.shape[1]) <= _MOST_CORNERS:
                    self.add(index, place, np.eye(size))
                    points.has_corners = True

    @property
    def value(self) -> float:
        return float(self.points[0][0].upper[0])

    def add(self, index: int, place: int, beliefs: Array, upper: Array | float = np.inf) -> Array:
        """Store those that are new, with any bound already known. Returns the number of each."""
        points = self.points[index][place]
        layer = self.layers[index]
        count = len(points.beliefs)
        known = points.numbers
        numbers = np.array(
            [known.setdefault(key, len(known)) for key in belief_keys(beliefs).tolist()], dtype=int
        )
        distinct, first = np.unique(numbers, return_index=True)
        if len(rows := first[distinct >= count]):
            new = beliefs[rows]
            cell = layer.cells[place]
            ceiling = np.zeros((len(new), cell.edge_count))
            for transition in cell.transitions:
                informed = self.points[layer.following or 0][transition.target].informed
                ceiling[:, transition.edges] = (transition.onward(new) @ informed.T).max(axis=2)
            bounds = np.minimum(
                (new @ points.informed.T).max(axis=1), np.broadcast_to(upper, len(beliefs))[rows]
            )
            points.beliefs = np.concatenate([points.beliefs, new])
            points.upper = np.append(points.upper, bounds)
            points.ceiling = np.concatenate([points.ceiling, ceiling])
            points.share = np.concatenate([points.share, np.zeros(ceiling.shape)])
            points.nearest = np.concatenate(
                [points.nearest, np.full(ceiling.shape, -1, dtype=np.int32)]
            )
        return numbers

    def refresh(self, index: int, place: int, rows: Array, options: Array | None = None) -> None:
        """Choose again what these beliefs' successors rest on, for one option each."""
        points = self.points[index][place]
        layer = self.layers[index]
        for transition in layer.cells[place].transitions:
            if len(some := rows if options is None else rows[options == transition.option]):
                target = self.points[layer.following or 0][transition.target]
                onward = transition.onward(points.beliefs[some])
                nearest, share = (
                    each.reshape(len(some), -1)
                    for each in target.interpolate(onward.reshape(-1, onward.shape[2]))
                )
                dips = target.dips()
                held = (some[:, None], np.arange(transition.edges.start, transition.edges.stop))
                # An exact successor is kept against a near tie, since it is sure to improve.
                better = (
                    share * dips[nearest]
                    < (1 + 1e-6) * points.share[held] * dips[points.nearest[held]]
                )
                points.nearest[held] = np.where(better, nearest, points.nearest[held])
                points.share[held] = np.where(better, share, points.share[held])

    def bounds(
        self,
        index: int,
        place: int,
        rows: Array | slice,
        known: dict[int, tuple[Array, Array]] | None = None,
    ) -> tuple[Array, Array]:
        """For these beliefs: each option's bound, and each edge's, scaled by its chance."""
        points = self.points[index][place]
        layer = self.layers[index]
        known = {} if known is None else known
        beliefs = points.beliefs[rows]
        cell = layer.cells[place]
        worth = np.where(cell.allowed, beliefs @ layer.rewards[place].T, -np.inf)
        edges = points.ceiling[rows].copy()
        nearest = points.nearest[rows]
        share = points.share[rows]
        for transition in cell.transitions:
            if transition.target not in known:
                target = self.points[layer.following or 0][transition.target]
                known[transition.target] = target.corners(), target.dips()
            corners, dips = known[transition.target]
            mixed = (
                beliefs @ (transition.matrix @ corners)
                + share[:, transition.edges] * dips[nearest[:, transition.edges]]
            )
            part = np.minimum(edges[:, transition.edges], mixed, out=edges[:, transition.edges])
            worth[:, transition.option] += part @ np.full(len(transition.signals), layer.discount)
        return worth, edges

    def tighten(self, index: int, place: int) -> None:
        points = self.points[index][place]
        points.upper = np.minimum(
            points.upper, self.bounds(index, place, slice(None))[0].max(axis=1)
        )

    def settle(self, tolerance: float, budget: Budget) -> None:
        """Pass every stored bound back to the beliefs that rest on it."""
        safe = [[points.upper for points in cells] for cells in self.points]

        def sweep(indices: range) -> None:
            for index in checked(indices):
                known: dict[int, tuple[Array, Array]] = {}
                new = [
                    self.bounds(index, place, slice(None), known)[0].max(axis=1)
                    for place in range(len(safe[index]))
                ]
                for points, bounds, old in zip(self.points[index], new, safe[index], strict=True):
                    points.upper = np.minimum(bounds, old)

        if (cycle := self.pomdp.cycle) is not None:

            def step(vector: Array) -> Array:
                for points, part in zip(
                    self.points[cycle], split_like(vector, safe[cycle]), strict=True
                ):
                    points.upper = part
                sweep(self.pomdp.repeating())
                return joined([points.upper for points in self.points[cycle]])

            try:
                step(
                    bound_fixed_point(
                        step, joined(safe[cycle]), self.pomdp.modulus, 1, tolerance, budget
                    )
                )
            except OutOfTime:
                # The steps on the way are not bounds.
                for cells, bounds in zip(self.points, safe, strict=True):
                    for points, upper in zip(cells, bounds, strict=True):
                        points.upper = upper
                raise
        sweep(self.pomdp.once_through())
