"""Keeps only the value vectors that are best at some belief (Lark's filter).

A linear program looks for a belief at which a vector beats all the winners so far. If there is
none, the vector goes. What that can lose is added up and reported, so bounds stay true. The cost is
at most one program for each vector (White 1991).
"""

from __future__ import annotations

from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.errors import LimitError, TimeLimitError
from decisionnet.tensor import Array

FINE = 1e-9
_MOST_WITNESSES = 400
_ABOVE_ROUNDING = 1e-4


class Pruner:
    """For vectors of one length.

    It keeps one HiGHS model warm, and the beliefs that have proved vectors useful, which settle
    most later ones without a linear program.

    A vector goes if it wins nowhere by more than ``tolerance`` of the vectors' spread. ``lost``
    adds up the most that each pruning can have cost at any belief, and ``operations`` the work.
    """

    def __init__(self, size: int, tolerance: float = FINE) -> None:
        self.tolerance = tolerance
        self.lost = 0.0
        self.operations = 0
        self.witnesses = np.concatenate([np.eye(size), np.full((1, size), 1 / size)])
        self._highs: Any = None

    def useful(self, vectors: Array, budget: Budget) -> Array:
        """Return the places of the vectors to keep."""
        self.operations += 1
        if len(vectors) < 2:
            return np.arange(len(vectors))
        # Measured from the best in each state, against a size that no huge penalty can inflate.
        top = vectors.max(axis=0)
        vectors = vectors - top
        winners = np.unique((self.witnesses @ vectors.T).argmax(axis=1)).tolist()
        unit = (
            float(max(-vectors[winners].min(axis=1).max(), _ABOVE_ROUNDING * np.abs(top).max()))
            or 1.0
        )
        vectors = vectors / unit
        waiting = np.setdiff1d(np.arange(len(vectors)), winners)
        losses = [0.0]

        def uncovered(rows: Array, cover: Array) -> Array:
            excess = (vectors[rows] - cover).max(axis=1)
            losses.append(excess[excess <= self.tolerance].max(initial=0))
            return rows[excess > self.tolerance]  # type: ignore[no-any-return]

        for winner in winners:
            waiting = uncovered(waiting, vectors[winner])
        if len(waiting):
            self._begin(vectors[winners])
        while len(waiting):
            if budget.should_stop():
                raise TimeLimitError("Pruning the value vectors ran out of time.")
            belief, mixture = self._witness(vectors[waiting[0]])
            worth = vectors[waiting] @ belief
            if worth.max() > (vectors[winners] @ belief).max() + self.tolerance:
                winners.append(int(waiting[worth.argmax()]))
                self._add_row(cover := vectors[winners[-1]])
                self._remember(belief)
            else:
                # The dual is a mixture of winners that covers this vector, and often many others.
                cover = mixture @ vectors[winners]
                losses.append((vectors[waiting[0]] - cover).max())
                waiting = waiting[1:]
            waiting = uncovered(waiting, cover)
        self.lost += unit * float(max(losses))
        return np.array(sorted(winners))

    def best_mixture(self, vectors: Array) -> Array:
        """Weights for the vectors that make their mixture's lowest entry as high as can be."""
        self._begin(vectors)
        return self._witness(np.zeros(vectors.shape[1]))[1]

    def _remember(self, belief: Array) -> None:
        corners = self.witnesses.shape[1]
        recent = self.witnesses[corners:][-_MOST_WITNESSES:]
        self.witnesses = np.concatenate([self.witnesses[:corners], recent, belief[None]])

    def _begin(self, winners: Array) -> None:
        """Maximise vector . belief - level, where the level is at least each winner's value."""
        size = winners.shape[1]
        if self._highs is None:
            import highspy

            highs = self._highs = highspy.Highs()  # type: ignore[no-untyped-call]
            for option, setting in _OPTIONS.items():
                highs.setOptionValue(option, setting)
            self._columns = np.arange(size + 1, dtype=np.int32)
            highs.addVars(size + 1, np.append(np.zeros(size), -np.inf), np.full(size + 1, np.inf))
            highs.addRow(1, 1, size, self._columns[:-1], np.ones(size))
        else:
            count = self._highs.getNumRow()
            self._highs.deleteRows(count - 1, np.arange(1, count, dtype=np.int32))
        for winner in winners:
            self._add_row(winner)

    def _add_row(self, vector: Array) -> None:
        self._highs.addRow(
            -np.inf, 0, len(self._columns), self._columns, np.append(np.maximum(vector, -1e9), -1)
        )

    def _witness(self, vector: Array) -> tuple[Array, Array]:
        self._highs.changeColsCost(
            len(self._columns), self._columns, np.append(-np.maximum(vector, -1e9), 1)
        )
        self._highs.run()
        self.operations += 1
        solution = self._highs.getSolution()
        belief = np.maximum(solution.col_value[:-1], 0)
        mixture = np.abs(solution.row_dual[1:])
        if not (abs(belief.sum() - 1) < 1e-6 and abs(mixture.sum() - 1) < 1e-6):
            raise LimitError("Pruning the value vectors broke down numerically.")
        return belief / belief.sum(), mixture / mixture.sum()


_OPTIONS: dict[str, Any] = {
    "output_flag": False,
    "presolve": "off",
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "small_matrix_value": 1e-12,
}
