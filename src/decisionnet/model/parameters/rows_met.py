"""A formula table worked out for many runs, each with its own parameters, in the rows they meet."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from decisionnet.model.cells import LARGEST_NUMBER, ROW_SUM_TOLERANCE
from decisionnet.model.parameters.collection import Values
from decisionnet.model.parameters.formula import as_numbers
from decisionnet.model.parameters.formula_table import REST, ROUNDING, STAGE, BoundFormulas
from decisionnet.tensor import Array


class _Known(dict[str, Array]):
    """The values of a formula's names in some of the runs, each found when it is first read."""

    def __init__(self, table: RowsMet, runs: Array) -> None:
        self._table = table
        self._runs = runs

    def __missing__(self, name: str) -> Array:
        table = self._table
        formulas = table.formulas
        if name in formulas.parents:
            value = formulas.states_of(name)[table.parents[name][self._runs]]
        elif name in table.values:
            value = table.values[name]
            value = value[self._runs] if np.ndim(value) else value
        elif (name, table.stage) in table.shared:
            value = table.shared[name, table.stage]
        elif name in formulas.derived:
            value = formulas.derived[name](self)
            if not value.ndim:
                table.shared[name, table.stage] = value
        else:
            assert name == STAGE
            value = np.asarray(table.stage, dtype=float)
        self[name] = value
        return value


class RowsMet:
    """``states`` has each parent's state in each run, and ``values`` the parameters' values.

    ``shared`` keeps, for other tables too, each parameter that is the same in every run of a stage.
    """

    def __init__(
        self,
        formulas: BoundFormulas,
        stage: int | None,
        states: Sequence[Array],
        values: Values,
        shared: dict[tuple[str, int | None], Array],
    ) -> None:
        self.shared = shared
        self.formulas = formulas
        self.stage = stage
        self.parents = dict(zip(formulas.parents, states, strict=True))
        self.values = values

    def entries(self, count: int) -> Array:
        """Return a row for each run, of a chance node's probabilities or a value node's one amount.

        A row that is not valid is all NaN.
        """
        formulas = self.formulas
        width = len(formulas.own) or 1
        rows = self._rows(count)
        cells = formulas.formula_table.cells.reshape(-1, width).take(rows, axis=0)
        table = formulas.formula_table.constants.reshape(-1, width).take(rows, axis=0)
        entries = table.reshape(-1)
        for number, term in enumerate(formulas.terms):
            places = np.flatnonzero(cells == number)
            if not len(places):
                continue
            result = term(_Known(self, places // width))
            if formulas.formula_table.picks_state:
                entries[places] = formulas.is_state(result, np.array(formulas.own)[places % width])
            else:
                entries[places] = as_numbers(result)
        if formulas.own:
            return _as_probabilities(table, cells)
        return np.where(np.abs(table) <= LARGEST_NUMBER, table, np.nan)

    def _rows(self, count: int) -> Array:
        rows = np.zeros(count, dtype=np.intp)
        for name, states in self.parents.items():
            rows *= len(self.formulas.parents[name])
            rows += states
        return rows


def _as_probabilities(table: Array, cells: Array) -> Array:
    ones = np.ones(table.shape[1])
    table = np.where(cells == REST, (1 - table @ ones)[:, None], table)
    is_valid = np.abs(table @ ones - 1) <= ROW_SUM_TOLERANCE * (1 + 1e-9)
    is_valid[np.flatnonzero(table < -ROUNDING) // len(ones)] = False
    table[~is_valid] = np.nan
    return np.maximum(table, 0)
