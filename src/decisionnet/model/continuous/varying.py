"""Arrays over named nodes, and a node's formulas worked out on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import check
from decisionnet.errors import BadDraw, quote
from decisionnet.model.cells import LARGEST_NUMBER, CellError
from decisionnet.model.checks import table_key
from decisionnet.model.nodes import Chance, Value
from decisionnet.model.numeric import is_numeric
from decisionnet.model.parameters.computed import Computed
from decisionnet.model.parameters.distributions import BadArguments, Distribution, distribution_at
from decisionnet.model.parameters.formula import DISTRIBUTION, as_numbers
from decisionnet.model.parameters.formula_table import FIXED, BadCell
from decisionnet.model.tables import Frame
from decisionnet.tensor import Array


class Varying(NamedTuple):
    """A number for each combination of some discrete nodes' states. NaN is ``n/a``."""

    axes: tuple[str, ...]
    array: Array

    def over(self, axes: Sequence[str]) -> Array:
        """Return a view that broadcasts against an array over these axes."""
        order = [self.axes.index(axis) for axis in axes if axis in self.axes]
        shape = [self.array.shape[self.axes.index(a)] if a in self.axes else 1 for a in axes]
        return self.array.transpose(order).reshape(shape)


def certain(number: Any) -> Varying:
    return Varying((), np.asarray(number))


def sizes_of(quantities: Iterable[Varying]) -> dict[str, int]:
    return {a: n for each in quantities for a, n in zip(each.axes, each.array.shape, strict=True)}


class Spread:
    """One table of a node, over its discrete parents and all else that its inputs vary with.

    ``inputs`` has the parameters that vary and the numeric parents. ``beside`` lists anything else
    whose axes the result must have.
    """

    def __init__(
        self,
        node: Chance | Value,
        table: Computed,
        inputs: Mapping[str, Varying],
        beside: Sequence[Varying] = (),
    ) -> None:
        assert table.formulas is not None
        self.node = node
        self.formulas = formulas = table.formulas
        self.stage = table.stage
        self._discrete = {n: len(s) for n, s in formulas.parents.items() if not is_numeric(s)}
        used = {name: each for name, each in inputs.items() if name in formulas.names}
        sizes = sizes_of([*used.values(), *beside])
        self._others = {axis: n for axis, n in sizes.items() if axis not in self._discrete}
        self.count = math.prod(self._others.values())
        self.values = formulas.parameters.inputs({})
        for name, each in used.items():
            laid_out = self._laid_out(each)
            self.values[name] = laid_out if name in formulas.parents else laid_out.ravel()

    def _laid_out(self, quantity: Varying) -> Array:
        """Return it with an axis for each parent, and a last one for all the other axes."""
        aligned = quantity.over([*self._discrete, *self._others])
        rows = dict(zip(self._discrete, aligned.shape, strict=False))
        spread = np.broadcast_to(aligned, (*rows.values(), *self._others.values()))
        return spread.reshape(*[rows.get(name, 1) for name in self.formulas.parents], self.count)

    def _named(self, array: Array, *last: str) -> Varying:
        """Undo that, for an array whose ``last`` axes come after the scenarios."""
        trailing = array.shape[array.ndim - len(last) :]
        shape = (*self._discrete.values(), *self._others.values(), *trailing)
        return Varying((*self._discrete, *self._others, *last), array.reshape(shape))

    def table(self) -> Varying:
        """Return the probabilities of a discrete node, or the amounts of a value node."""
        try:
            table = self.formulas.work_out(self.values, self.count, self.stage)
        except BadCell as error:
            raise self._refusal(error) from None
        if self.formulas.own:
            return self._named(np.moveaxis(table, -2, -1), self.node.name)
        return self._named(table)

    def lacking(self) -> Varying:
        """Return where a formula needs a number that does not exist there."""
        return self._named(self.formulas.lacking(self.values, self.count, self.stage))

    def numbers(self, score: Varying) -> Varying:
        """Return a numeric node's values at these normal scores, which must be ``beside``."""
        scores = self._laid_out(score).reshape(1, -1)
        measured = self._measured(1, lambda each: each.quantile(scores)[..., None], lambda x: x)
        return self._named(measured[..., 0])

    def below(self, cuts: Array, axis: str) -> Varying:
        """Return the chance that a numeric node is below each cut, or NaN where it is ``n/a``."""
        strictly = np.nextafter(cuts, -np.inf)

        def of_distribution(each: Distribution) -> Array:
            parts = [part if part is None else np.expand_dims(part, -1) for part in each[2:]]
            arguments = tuple(np.expand_dims(argument, -1) for argument in each.arguments)
            return Distribution(each.family, arguments, *parts).cdf(strictly)

        def of_number(number: Array) -> Array:
            return np.where(np.isnan(number), np.nan, number < cuts)

        return self._named(self._measured(len(cuts), of_distribution, of_number), axis)

    def _measured(
        self,
        width: int,
        of_distribution: Callable[[Distribution], Array],
        of_number: Callable[[Array], Array],
    ) -> Array:
        """Return ``width`` figures of a numeric node, for each row and scenario."""
        formulas = self.formulas
        constants, cells, *_ = formulas.formula_table
        table = np.empty((constants.size, self.count, width))
        is_fixed = cells.ravel() == FIXED
        table[is_fixed] = of_number(constants.reshape(-1, 1, 1)[is_fixed])
        for term, places, known, absent in formulas.cases(self.values, self.stage):
            check()
            try:
                if term.kind == DISTRIBUTION:
                    figures = of_distribution(distribution_at(term, known, absent=absent))
                    is_unusable = ~(np.abs(figures) <= LARGEST_NUMBER).all(axis=-1)
                else:
                    number = as_numbers(term(known))
                    figures = of_number(number[..., None])
                    is_unusable = ~(np.abs(number) <= LARGEST_NUMBER)
                if np.any(is_unusable := is_unusable & ~absent):
                    raise self._bad_cell("gives no usable number.", places, is_unusable)
            except BadArguments as error:
                bad = self._bad_cell(f"is not a distribution: {error}.", places, error.where)
                raise self._refusal(bad) from None
            except BadCell as error:
                raise self._refusal(error) from None
            except CellError as error:
                raise self._refusal(
                    self._bad_cell(f"is wrong: {error}", places, where=True)
                ) from None
            table[places] = figures
        return table

    def _bad_cell(self, complaint: str, places: Array, where: Any) -> BadCell:
        formula_table = self.formulas.formula_table
        place, scenario = np.argwhere(np.broadcast_to(where, (len(places), self.count)))[0]
        cell = [int(i) for i in np.unravel_index(places[place], formula_table.cells.shape)]
        text = formula_table.formulas[formula_table.cells[tuple(cell)]].text
        return self.formulas.bad(f"{quote(text)} {complaint}", [*cell, int(scenario)])

    def _refusal(self, error: BadCell) -> BadDraw:
        parents = self.formulas.parents
        is_discrete = [name in self._discrete for name in parents]
        row = [state for state, kept in zip(error.row, is_discrete, strict=True) if kept]
        key = table_key(self.node)
        if self.stage == 0 and self.node.first is not None and len(parents) < len(self.node.given):
            key = ("first",)
        frame = Frame(
            self.node.name, [*self._discrete], [parents[n] for n in self._discrete], key=key
        )
        frame.complain(f"{self.formulas.circumstances(error, self.values, self.stage)}{error}", row)
        return BadDraw(*frame.faults)
