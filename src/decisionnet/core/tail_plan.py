"""What backward induction needs from the arithmetic of one tail, under any utility."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from decisionnet.budget import Budget, check, in_background
from decisionnet.core.ties import TIE, first_best
from decisionnet.tensor import Array, Axes, Sizes

Operands = Sequence[Array] | Mapping[int, Array]

# Even one pass over this many entries can outlast the overrun that a time limit allows.
_LARGE_STEP = 20_000_000


class Chooser(Protocol):
    """Picks an option in each row of Q, whose first axis holds the options."""

    def __call__(self, decision: int, expected: Array) -> tuple[Array, Array]:
        """Return the value that is passed back from each row, and the option taken there."""


class BestOption(NamedTuple):
    """Takes the best option, and of tied ones the first."""

    residue: float
    tie: float = TIE

    def __call__(self, decision: int, expected: Array) -> tuple[Array, Array]:
        return first_best(expected, self.residue, self.tie)


class TailPlan(ABC):
    """How to get Q, the worth of each option in each row of observations, from a tail's tables.

    Parameters
    ----------
    scopes
        The axes of the value tables, and then of the probability tables, own axis last.
    values
        How many of ``scopes`` are value tables.
    kept
        Q's axes are the first this many. All others are summed out.
    room
        A step that would take it past this many entries is sliced.

    Attributes
    ----------
    entries, peak
        The size of Q, and the most entries that are held at once.
    operations, effort
        The arithmetic, and that with the fixed price of each step counted in.
    """

    entries: int
    peak: int
    operations: int
    effort: int

    @abstractmethod
    def __init__(
        self,
        scopes: Sequence[Axes],
        values: int,
        kept: int,
        sizes: Sizes,
        budget: Budget,
        *,
        room: float = math.inf,
    ) -> None: ...

    @abstractmethod
    def run(self, operands: Operands, unit: float) -> Array:
        """Return Q. The utility supplies ``unit``."""

    def choose(
        self, decision: int, operands: Operands, unit: float, allowed: Array | None, choose: Chooser
    ) -> tuple[Array, Array]:
        """Return the value of each row, and the option that is taken there."""

        def work() -> tuple[Array, Array]:
            expected = self.run(operands, unit)
            if allowed is not None:
                expected = np.where(allowed, expected, -np.inf)
            check()
            return choose(decision, expected)

        return in_background(work) if self.peak > _LARGE_STEP else work()
