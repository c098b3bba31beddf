"""A table of numbers that remembers the formulas from which it was worked out."""

from __future__ import annotations

from typing import Any

import numpy as np

from decisionnet.model.parameters.formula_table import FIXED, BoundFormulas
from decisionnet.tensor import Array


class Computed(np.ndarray[Any, Any]):
    """A table's base values, which remember their formulas. Arithmetic gives plain arrays."""

    formulas: BoundFormulas | None = None
    numbers: Array
    stage: int | None

    @classmethod
    def of(cls, numbers: Array, formulas: BoundFormulas, stage: int | None) -> Computed:
        numbers.flags.writeable = False
        table = numbers.view(cls)
        table.numbers = numbers
        table.formulas = formulas
        table.stage = stage
        return table

    def __array_wrap__(self, array: Array, context: Any = None, scalar: bool = False, /) -> Any:
        return np.asarray(array)[()] if scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.formulas is None:
            return np.asarray(self).__reduce_ex__(protocol)
        return Computed.of, (self.numbers, self.formulas, self.stage)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def formulas_of(table: Any) -> BoundFormulas | None:
    return table.formulas if isinstance(table, Computed) else None


def numbers_of(table: Any) -> Any:
    return table.numbers if formulas_of(table) else table


def support_of(table: Any) -> Array:
    """Return where a table of probabilities is above zero, or could be with other parameters."""
    formulas = formulas_of(table)
    return np.asarray(
        (table > 0) | (formulas is not None and formulas.formula_table.cells != FIXED)
    )
