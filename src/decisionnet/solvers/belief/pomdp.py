"""A staged model as a process over beliefs.

There is a *layer* for each decision in time; with no end, the last stage's layers lead back to its
first. A layer's states are split into *cells*. What is known says which cell one is in, so a belief
is only over that cell's hidden states. Cells start from the observed part of the state. A large
one is split further by which states can follow together, which finds what is known only implicitly,
such as a robot's own position.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.core.problem import smallest_size
from decisionnet.core.stages import StagedProblem, StageNode
from decisionnet.errors import LimitError
from decisionnet.solvers.belief.segments import PomdpBuilder, Segment, Space, require_beliefs_apply
from decisionnet.solvers.recurrence import joined
from decisionnet.tensor import Array
from decisionnet.tensor.sparse import Nonzeros

MOST_LAYERS = 200_000
_LARGEST_UNSPLIT = 128
_ORDINARY_RANGE = 1e4


class Transition(NamedTuple):
    """What one option leads to in one cell of the next layer.

    ``matrix[y, k, y']`` is the chance of hidden state y' together with the k-th of ``signals``.
    These are its cell's ``edges``.
    """

    option: int
    target: int
    signals: Array
    matrix: Array
    edges: slice

    def onward(self, beliefs: Array) -> Array:
        """Return the next beliefs, each scaled by its chance, for each belief and signal."""
        flat = beliefs @ self.matrix.reshape(len(self.matrix), -1)
        return flat.reshape(len(beliefs), *self.matrix.shape[1:])

    def back(self, vectors: Array) -> Array:
        """From a value vector for each signal, in each of many rows, to the value here."""
        return vectors.reshape(len(vectors), -1) @ self.matrix.reshape(len(self.matrix), -1).T


class Cell(NamedTuple):
    states: Array
    allowed: Array
    transitions: list[Transition]

    @property
    def edge_count(self) -> int:
        return self.transitions[-1].edges.stop if self.transitions else 0


@dataclass(eq=False)
class Layer:
    """``rewards`` has, for each cell, a row for each option. They are in this stage's value."""

    stage: int
    segment: Segment
    cells: list[Cell]
    rewards: list[Array]
    discount: float
    following: int | None


class Pomdp:
    """Layer 0 is the start: one state and one option, before anything is seen.

    ``cycle`` is the first of the layers that repeat for ever, if there are any. Going round them
    leaves at most ``modulus`` of what follows.
    """

    def __init__(self, problem: StagedProblem, budget: Budget) -> None:
        self.problem = require_beliefs_apply(problem)
        self.builder = PomdpBuilder(problem)
        self.factor = problem.discount
        self.modulus = problem.longest_discount
        self.cycle: int | None = None
        if problem.horizon is None and len(problem.discounts) > 1:
            raise LimitError("With hidden state and no end, all criteria need the same discount.")
        steps: list[tuple[int, Segment]] = []
        seen: dict[Segment, int] = {}
        for stage, segment in self.builder.segments(budget):
            if problem.horizon is None and stage >= problem.source.settles and segment.before:
                if segment in seen:
                    self.cycle = seen[segment]
                    break
                seen[segment] = len(steps)
            if len(steps) == MOST_LAYERS:
                raise LimitError(
                    f"Solving over beliefs is limited to {MOST_LAYERS:,} decisions in a row."
                )
            steps.append((stage, segment))
        splitter = _Splitter(
            self.builder, list(dict.fromkeys(segment for _, segment in steps)), budget
        )
        self._weigh: Callable[[StageNode], float] = partial(_weight_in_total, problem)
        self._rewards: dict[object, list[Array]] = {}
        self.layers = [
            Layer(
                stage,
                segment,
                splitter.cells[segment],
                self._weighted(stage, segment, splitter.cells[segment]),
                self.factor**segment.later,
                index + 1 if index + 1 < len(steps) else self.cycle,
            )
            for index, (stage, segment) in enumerate(checked(steps))
        ]

    @property
    def scale(self) -> float:
        """The size of ordinary rewards. Ruinous options and states are left out."""
        sizes = np.abs(
            joined([each.max(axis=0) for cells in self._rewards.values() for each in cells])
        )
        return float(sizes.max(where=sizes <= _ORDINARY_RANGE * smallest_size(sizes), initial=0))

    def counting(self, weigh: Callable[[StageNode], float]) -> Pomdp:
        """Return the same process with these weights on the value nodes."""
        twin = copy.copy(self)
        twin._weigh = weigh
        twin._rewards = {}
        twin.layers = [
            replace(layer, rewards=twin._weighted(layer.stage, layer.segment, layer.cells))
            for layer in checked(self.layers)
        ]
        return twin

    def separated(self) -> tuple[Pomdp, Pomdp | None]:
        """Return the process with only what is at stake, and any with what every policy gets."""
        segments = {layer.segment for layer in self.layers}
        values = [value for segment in segments for value, _ in segment.rewards]
        if all(self.problem.structure.is_influenced(value.parents) for value in values):
            return self, None
        at_stake = self.counting(partial(_weight_if, self.problem, influenced=True))
        return at_stake, self.counting(partial(_weight_if, self.problem, influenced=False))

    def _weight(self, value: StageNode, stage: int) -> float:
        """Of a value node in this stage, in the stage's own value."""
        ratio = self.problem.factor(value.node) / self.factor
        return float(self._weigh(value) * ratio**stage)

    def _weighted(self, stage: int, segment: Segment, cells: list[Cell]) -> list[Array]:
        weights = tuple(self._weight(value, stage) for value, _ in segment.rewards)
        if (key := (segment, weights)) not in self._rewards:
            total = np.zeros(segment.allowed.shape)
            for weight, (_, amounts) in zip(weights, segment.rewards, strict=True):
                total += weight * amounts
            self._rewards[key] = [total[cell.states].T.copy() for cell in cells]
        return self._rewards[key]

    def once_through(self) -> range:
        """Return the layers that do not repeat, last first."""
        return range((len(self.layers) if self.cycle is None else self.cycle) - 1, -1, -1)

    def repeating(self) -> range:
        return range(
            len(self.layers) - 1, (len(self.layers) if self.cycle is None else self.cycle) - 1, -1
        )


def _weight_in_total(problem: StagedProblem, value: StageNode) -> float:
    return problem.weights[value.node]


def _weight_if(problem: StagedProblem, value: StageNode, *, influenced: bool) -> float:
    counts = problem.structure.is_influenced(value.parents) == influenced
    return problem.weights[value.node] if counts else 0.0


class _Splitter:
    def __init__(self, builder: PomdpBuilder, segments: list[Segment], budget: Budget) -> None:
        self.builder = builder
        self.budget = budget
        self.blocks: dict[Space | None, list[set[int]]] = {None: [{0}]}
        self.owners: dict[tuple[Space, tuple[int, ...]], list[int]] = {}
        self._sorted = {segment: self._by_state(segment) for segment in segments}
        changed: dict[tuple[Space | None, int], None] = {(None, 0): None}
        while changed:
            space, block = changed.popitem()[0]
            for segment in segments:
                if segment.before == space and segment.after:
                    for *_, targets, _ in self._outcomes(
                        segment, np.array(sorted(self.blocks[space][block]))
                    ):
                        if (
                            grown := self._place(segment.after, set(targets.tolist()))[1]
                        ) is not None:
                            changed[segment.after, grown] = None
        self.members = {
            space: [np.array(sorted(b)) for b in blocks] for space, blocks in self.blocks.items()
        }
        self._held = 0
        self.cells = {
            s: [self._cell(s, states) for states in self.members.get(s.before, [])]
            for s in segments
        }

    @staticmethod
    def _by_state(segment: Segment) -> Nonzeros:
        order = np.argsort(segment.source, kind="stable")
        options = segment.allowed.shape[1]
        starts = np.searchsorted(
            segment.source[order], options * np.arange(len(segment.allowed) + 1)
        )
        return Nonzeros(segment.chance[order], order, starts)

    def _outcomes(
        self, segment: Segment, states: Array
    ) -> Iterator[tuple[int, int, Array, Array, Array]]:
        """For each option and signal: the places in ``states``, the next states and the chances."""
        origin, entries, chances = self._sorted[segment].of_rows(states)
        options = segment.source[entries] % segment.allowed.shape[1]
        keys = options * len(segment.signals) + segment.signal[entries]
        order = np.argsort(keys, kind="stable")
        parts = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(order) else []
        for part in checked(parts):
            option, signal = divmod(int(keys[part[0]]), len(segment.signals))
            yield option, signal, origin[part], segment.target[entries[part]], chances[part]

    def _place(self, space: Space, image: set[int]) -> tuple[int, int | None]:
        """Return a block that holds these states, and its number again if it is new or grew."""
        shape = self.builder.shape(space)
        blocks = self.blocks.setdefault(space, [])
        row = np.unravel_index(next(iter(image)), shape)
        observed = tuple(int(state) for state, known in zip(row, space.known, strict=True) if known)
        candidates = self.owners.setdefault((space, observed), [])
        for block in candidates:
            if image <= blocks[block]:
                return block, None
        hidden = math.prod(
            size for size, known in zip(shape, space.known, strict=True) if not known
        )
        nearest = max(candidates, key=lambda block: len(image & blocks[block]), default=None)
        if nearest is not None:
            shared = len(image & blocks[nearest])
            if (
                hidden <= _LARGEST_UNSPLIT
                or 3 * shared >= min(len(image), len(blocks[nearest])) > 0
            ):
                blocks[nearest] |= image
                return nearest, nearest
        candidates.append(len(blocks))
        blocks.append(image)
        return candidates[-1], candidates[-1]

    def _cell(self, segment: Segment, states: Array) -> Cell:
        grouped: dict[tuple[int, int], list[tuple[int, Array, Array, Array]]] = {}
        for option, signal, origin, targets, chances in (
            self._outcomes(segment, states) if segment.after else ()
        ):
            assert segment.after
            target = self._place(segment.after, set(targets.tolist()))[0]
            grouped.setdefault((option, target), []).append((signal, origin, targets, chances))
        transitions = []
        edges = 0
        for (option, target), outcomes in sorted(grouped.items(), key=lambda pair: pair[0]):
            onward = self.members[segment.after][target]
            self._held += len(states) * len(outcomes) * len(onward)
            self.budget.require(3 * self._held, "Solving over beliefs")
            matrix = np.zeros((len(states), len(outcomes), len(onward)))
            for k, (_, origin, targets, chances) in enumerate(outcomes):
                np.add.at(matrix[:, k], (origin, np.searchsorted(onward, targets)), chances)
            signals = np.array([outcome[0] for outcome in outcomes])
            transitions.append(
                Transition(option, target, signals, matrix, slice(edges, edges + len(outcomes)))
            )
            edges += len(outcomes)
        return Cell(states, segment.allowed[states[0]], transitions)
