"""Lower bounds: conditional plans, each with its value in every hidden state (an alpha vector).

A plan takes an option and, for each signal, names the plan to follow next. The pool always holds
every plan that its plans name. So the best plan at the start really earns its value.

A backup at one belief costs the edges times the plans that they can lead to, as in point-based
value iteration (Pineau, Gordon and Thrun 2003). Plans that name each other are valued together, as
in Hansen's policy iteration (1998).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, check, checked
from decisionnet.core.ties import first_best
from decisionnet.solvers.belief.fixed_point import bound_fixed_point
from decisionnet.solvers.belief.pomdp import Pomdp, Transition
from decisionnet.solvers.recurrence import joined, solve_recurrence, split_like
from decisionnet.tensor import Array
from decisionnet.tensor.rows import distinct_rows

_CHUNK = 2**18
# Too little to show beside any real chance, even when the largest amount hangs on it.
_TRACE = 1e-250


class AlphaVectors(NamedTuple):
    """``links`` has a column for each edge of the cell. Other options' are 0, and unused."""

    vectors: Array
    options: Array
    links: Array

    def taking(self, rows: Array) -> AlphaVectors:
        return AlphaVectors(self.vectors[rows], self.options[rows], self.links[rows])

    def plus(self, *others: AlphaVectors) -> AlphaVectors:
        return AlphaVectors(*map(np.concatenate, zip(self, *others, strict=True)))


def best_of(beliefs: Array, vectors: Array) -> tuple[Array, Array]:
    """For each belief, the best of the vectors and its value."""
    step = max(_CHUNK // len(vectors), 16)
    best = np.concatenate(
        [
            (beliefs[i : i + step] @ vectors.T).argmax(axis=1)
            for i in checked(range(0, max(len(beliefs), 1), step))
        ]
    )
    return best, np.einsum("ij,ij->i", beliefs, vectors[best])


def _never_empty(transition: Transition, beliefs: Array) -> Array:
    """Return the next beliefs, each scaled by its chance, with a trace added of all that can come.

    A signal that cannot come at this belief still needs a plan, for the other beliefs.
    """
    onward = transition.onward(beliefs)
    onward += _TRACE * transition.matrix.sum(axis=0)
    return onward


class PlanSet:
    """Plans by layer and cell."""

    def __init__(self, pomdp: Pomdp) -> None:
        self.pomdp = pomdp
        self.layers = pomdp.layers
        self.by_layer: list[list[AlphaVectors]] = [[] for _ in pomdp.layers]
        self._retired: dict[tuple[int, int], Array] = {}

    def candidates(self, index: int, place: int) -> tuple[Array, Array]:
        """Return the places and vectors of the plans, less those kept only for others to name."""
        vectors = self.by_layer[index][place].vectors
        rows = np.arange(len(vectors))
        if (retired := self._retired.get((index, place))) is None:
            return rows, vectors
        rows = np.delete(rows, retired)
        return rows, vectors[rows]

    @property
    def value(self) -> float:
        return float(self.by_layer[0][0].vectors.max())

    def valued(self, index: int, place: int, options: Array, links: Array) -> AlphaVectors:
        """Return these plans, with the values that follow from those that they name."""
        check()
        layer = self.layers[index]
        vectors = layer.rewards[place][options]
        for transition in layer.cells[place].transitions:
            if len(rows := np.flatnonzero(options == transition.option)):
                onward = self.by_layer[layer.following or 0][transition.target].vectors
                vectors[rows] += layer.discount * transition.back(
                    onward[links[rows, transition.edges]]
                )
        return AlphaVectors(vectors, options, links)

    def backed_up(self, index: int, place: int, beliefs: Array) -> tuple[AlphaVectors, Array]:
        """Each belief's best plan that builds on the next layer's, and which is whose."""
        layer = self.layers[index]
        cell = layer.cells[place]
        worth = np.where(cell.allowed, beliefs @ layer.rewards[place].T, -np.inf)
        links = np.zeros((len(beliefs), cell.edge_count), dtype=np.int32)
        choices = {
            to: self.candidates(layer.following or 0, to)
            for to in {transition.target for transition in cell.transitions}
        }
        for transition in cell.transitions:
            onward = _never_empty(transition, beliefs)
            rows, vectors = choices[transition.target]
            best, values = best_of(onward.reshape(-1, onward.shape[2]), vectors)
            links[:, transition.edges] = rows[best].reshape(len(beliefs), len(transition.signals))
            worth[:, transition.option] += layer.discount * values.reshape(
                len(beliefs), len(transition.signals)
            ).sum(axis=1)
        options = first_best(worth.T)[1].astype(int)
        for transition in cell.transitions:
            links[options != transition.option, transition.edges] = 0
        distinct, whose = distinct_rows(np.concatenate([options[:, None], links], axis=1))
        return self.valued(index, place, distinct[:, 0], distinct[:, 1:]), whose

    def start_blind(self, budget: Budget) -> None:
        """For each option, the plan that keeps to it wherever it can."""
        for index, layer in enumerate(checked(self.layers)):
            for cell in layer.cells:
                options = np.flatnonzero(cell.allowed)
                links = np.zeros((len(options), cell.edge_count), dtype=np.int32)
                for transition in cell.transitions:
                    onward = self.layers[layer.following or 0].cells[transition.target].allowed
                    links[options == transition.option, transition.edges] = min(
                        onward[: transition.option].sum(), onward.sum() - 1
                    )
                self.by_layer[index].append(
                    AlphaVectors(np.zeros((len(options), len(cell.states))), options, links)
                )
        self.value_all(1e-6 * self.pomdp.scale, budget)

    def value_all(self, tolerance: float, budget: Budget, side: int = -1) -> None:
        """Bound every plan's value from below, or from above if ``side`` is 1."""
        self.settle(self._from_the_first(), tolerance, budget, side)
        self._value_the_first_layers()

    def value_exactly(self) -> None:
        """Value every plan to within rounding."""
        if (cycle := self.pomdp.cycle) is not None:
            unrewarded = PlanSet(self.pomdp.counting(lambda _: 0.0))
            unrewarded.by_layer = self.by_layer
            starts = self._from_the_first()
            earning = self._round_trip(starts)
            size = sum(plans.vectors.size for plans in self.by_layer[cycle])
            earning(solve_recurrence(unrewarded._round_trip(starts), earning(np.zeros(size))))
        self._value_the_first_layers()

    def _from_the_first(self) -> dict[int, list[int]]:
        return {index: [0] * len(self.by_layer[index]) for index in self.pomdp.repeating()}

    def _value_the_first_layers(self) -> None:
        for index in self.pomdp.once_through():
            self._revalue(index, [0] * len(self.by_layer[index]))

    def _revalue(self, index: int, starts: list[int]) -> None:
        new = [
            self.valued(index, place, plans.options[start:], plans.links[start:]).vectors
            for place, (plans, start) in enumerate(zip(self.by_layer[index], starts, strict=True))
        ]
        for plans, start, vectors in zip(self.by_layer[index], starts, new, strict=True):
            plans.vectors[start:] = vectors

    def settle(
        self, starts: dict[int, list[int]], tolerance: float, budget: Budget, side: int = -1
    ) -> None:
        """Value the repeating layers' plans from these places on, which may name each other."""
        if self.pomdp.cycle is not None:
            step = self._round_trip(starts)
            values = joined(self._cycle_values(starts))
            step(bound_fixed_point(step, values, self.pomdp.modulus, side, tolerance, budget))

    def _cycle_values(self, starts: dict[int, list[int]]) -> list[Array]:
        cycle = self.pomdp.cycle
        assert cycle is not None
        pairs = zip(self.by_layer[cycle], starts[cycle], strict=True)
        return [plans.vectors[start:] for plans, start in pairs]

    def _round_trip(self, starts: dict[int, list[int]]) -> Callable[[Array], Array]:
        """Return the step that takes those plans' values once round the repeating layers."""
        views = self._cycle_values(starts)

        def step(vector: Array) -> Array:
            for view, part in zip(views, split_like(vector, views), strict=True):
                view[:] = part
            for index in self.pomdp.repeating():
                self._revalue(index, starts[index])
            return joined(views)

        return step

    def improve(self, beliefs: list[list[Array]], tolerance: float, budget: Budget) -> None:
        """Make the plans at least as good at each of these beliefs, and mostly better."""
        # The work is done on a copy, so that an interruption leaves the plans as they were.
        draft = PlanSet(self.pomdp)
        draft.by_layer = [list(cells) for cells in self.by_layer]
        draft._retired = dict(self._retired)
        draft._improve_cycle(beliefs, tolerance, budget)
        for index in self.pomdp.once_through():
            for place, points in enumerate(beliefs[index]):
                if len(points):
                    draft.by_layer[index][place] = draft.by_layer[index][place].plus(
                        draft.backed_up(index, place, points)[0]
                    )
        draft._prune(beliefs)
        self.by_layer = draft.by_layer
        self._retired = draft._retired

    def _improve_cycle(self, beliefs: list[list[Array]], tolerance: float, budget: Budget) -> None:
        """Do a step of policy iteration.

        Each new plan also gets a twin, which names the twins of the new plans that are best where
        it leads. The twins are valued together.
        """
        fresh: dict[int, list[tuple[AlphaVectors, Array]]] = {}
        starts: dict[int, list[int]] = {}
        for index in self.pomdp.repeating():
            fresh[index] = []
            starts[index] = []
            for place, points in enumerate(beliefs[index]):
                new, whose = self.backed_up(index, place, points)
                # Earlier beliefs are nearer the start, and speak for a plan that several share.
                fresh[index].append((new, points[np.unique(whose, return_index=True)[1]]))
                starts[index].append(len(self.by_layer[index][place].vectors) + len(new.vectors))
        for index, cells in fresh.items():
            layer = self.layers[index]
            for place, (new, points) in enumerate(cells):
                links = new.links.copy()
                following = layer.following or 0
                for transition in layer.cells[place].transitions:
                    rows = new.options == transition.option
                    rivals = fresh[following][transition.target][0].vectors
                    if rows.any() and len(rivals):
                        onward = _never_empty(transition, points[rows])
                        best = best_of(onward.reshape(-1, onward.shape[2]), rivals)[0]
                        links[rows, transition.edges] = (
                            best.reshape(rows.sum(), -1) + starts[following][transition.target]
                        )
                self.by_layer[index][place] = self.by_layer[index][place].plus(
                    new, new._replace(links=links)
                )
        self.settle(starts, tolerance, budget)

    def _prune(self, beliefs: list[list[Array]]) -> None:
        """Keep the plans that are best at some belief, and all that they name.

        A plan that is nowhere better than one of those is replaced by it, which loses nothing.
        """
        stand_in = []
        kept = []
        for cells, points in zip(self.by_layer, beliefs, strict=True):
            pairs = [
                _stand_ins(plans.vectors, each) for plans, each in zip(cells, points, strict=True)
            ]
            stand_in.append([pair[0] for pair in pairs])
            kept.append([pair[1] for pair in pairs])
        leading = [[flags.copy() for flags in cells] for cells in kept]
        waiting = {
            (i, p): np.flatnonzero(flags)
            for i, cells in enumerate(kept)
            for p, flags in enumerate(cells)
        }
        while waiting:
            check()
            index, place = key = next(iter(waiting))
            rows = waiting.pop(key)
            plans = self.by_layer[index][place]
            onward = self.layers[index].following or 0
            for transition in self.layers[index].cells[place].transitions:
                named = stand_in[onward][transition.target][
                    plans.links[rows[plans.options[rows] == transition.option], transition.edges]
                ]
                if len(new := np.unique(named[~kept[onward][transition.target][named]])):
                    kept[onward][transition.target][new] = True
                    waiting[onward, transition.target] = np.concatenate(
                        [waiting.get((onward, transition.target), new[:0]), new]
                    )
        numbers = [
            [(np.cumsum(k) - 1)[s] for k, s in zip(*pair, strict=True)]
            for pair in zip(kept, stand_in, strict=True)
        ]
        for index, layer in enumerate(checked(self.layers)):
            for place, cell in enumerate(layer.cells):
                plans = self.by_layer[index][place] = self.by_layer[index][place].taking(
                    kept[index][place]
                )
                self._retired[index, place] = np.flatnonzero(
                    ~leading[index][place][kept[index][place]]
                )
                for transition in cell.transitions:
                    rows = plans.options == transition.option
                    plans.links[rows, transition.edges] = numbers[layer.following or 0][
                        transition.target
                    ][plans.links[rows, transition.edges]]


def _stand_ins(vectors: Array, beliefs: Array) -> tuple[Array, Array]:
    """For each plan, itself or one that is everywhere as good; and which are best somewhere."""
    best = np.zeros(len(vectors), dtype=bool)
    best[best_of(beliefs if len(beliefs) else np.ones((1, vectors.shape[1])), vectors)[0]] = True
    winners = np.flatnonzero(best)
    others = np.flatnonzero(~best)
    stand_in = np.arange(len(vectors))
    if len(others):
        # Only the nearest winner is tried: it is nearly always the plan's own improvement.
        centre = vectors[winners].mean(axis=0)
        near = vectors[winners] - centre
        far = vectors[others] - centre
        lifted = np.concatenate([near, -0.5 * (near**2).sum(axis=1, keepdims=True)], axis=1)
        nearest = winners[best_of(np.concatenate([far, np.ones((len(far), 1))], axis=1), lifted)[0]]
        covered = (vectors[nearest] >= vectors[others]).all(axis=1)
        stand_in[others[covered]] = nearest[covered]
    return stand_in, best
