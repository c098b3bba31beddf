"""What a cohort earns, from each combination of the states of the nodes at the start."""

from __future__ import annotations

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from decisionnet.errors import BadDraw, Fault
from decisionnet.model.cells import LARGEST_NUMBER
from decisionnet.model.cohort.expressions import Expression
from decisionnet.model.cohort.running import Chunk, Invalid, Runner
from decisionnet.model.cohort.steps import Account, Steps
from decisionnet.model.nodes import tables_of
from decisionnet.model.parameters.collection import Values
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.parameters.formula import counted_by
from decisionnet.model.parameters.formula_table import BadCell, BoundFormulas
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference
from decisionnet.model.tables import Frame
from decisionnet.tensor import Array

_Summand = tuple[Expression, Expression, Expression, float]
_Uses = tuple[tuple[int, int, Expression], ...]
"""Each has a value node, the states at the start, and the factor with which a sum counts."""


class Cohort:
    """One model's stages. Making it raises ``NotACohort`` if they cannot be followed so.

    With ``by``, its ``course`` keeps the amounts apart by the state of that node. With
    ``with_probabilities``, that has the probabilities of the chance nodes too.

    Attributes
    ----------
    starts, shape
        The nodes at the start that the stages depend on, and how many states each has.
    inputs
        The parameters that the stages depend on.
    values
        The value nodes that are not at the start.
    """

    def __init__(
        self, net: StagedNetwork, by: str | None = None, *, with_probabilities: bool = False
    ) -> None:
        self.net = net
        self.by = by
        self.with_probabilities = with_probabilities
        steps = self._runner.steps
        self.starts = steps.starts
        self.shape = [len(net[name].states) for name in self.starts]
        self.inputs = list(steps.tables.inputs)
        self.work = self._runner.work
        self.values = [name for name in net.values if net[name].at != "start"]

    def __getstate__(self) -> dict[str, Any]:
        return {key: each for key, each in vars(self).items() if not key.startswith("_")}

    @cached_property
    def _runner(self) -> Runner:
        return Runner(Steps(self.net, self.by, with_probabilities=self.with_probabilities))

    @cached_property
    def _latest(self) -> threading.local:
        """The last inputs with their totals, since each value node asks for them in turn."""
        return threading.local()

    def totals(self, *inputs: Array) -> Array:
        """Return the discounted sums, by value node, by the states at the start, and by draw."""
        own = [_as_input(each) for each in inputs]
        # The base values are asked for again and again, between the chunks of draws.
        kind = "one" if all(len(each) == 1 for each in own) else "many"
        known, totals = getattr(self._latest, kind, (None, None))
        if known is None or not all(map(_are_same, known, own)):
            totals = self._totals(dict(zip(self.inputs, own, strict=True)))
            setattr(self._latest, kind, ([each.tobytes() for each in own], totals))
        return np.asarray(totals)

    def _totals(self, inputs: Mapping[str, Array]) -> Array:
        count = max(map(len, inputs.values()), default=1)
        totals = np.zeros((len(self.values), math.prod(self.shape), count))
        with np.errstate(all="ignore"):
            for draws, chunk in self._runner.chunks(inputs):
                with self._placing_faults(inputs, draws):
                    self._add_up(chunk, totals[..., draws])
        is_unusable = ~(np.abs(totals) <= LARGEST_NUMBER)
        if is_unusable.any():
            value, _, draw = np.argwhere(is_unusable)[0].tolist()
            raise self._bad_amount(self.values[value], inputs, draw)
        return totals.reshape(len(self.values), *self.shape, count)

    def _add_up(self, chunk: Chunk, totals: Array) -> None:
        sums: dict[_Uses, Array] = defaultdict(lambda: np.zeros(chunk.width))
        for number, stages, values in chunk.blocks():
            for (mass, by_stage, by_both, discount), uses in self._summands[number].items():
                weights = values[by_stage].ravel() * self._discounts[discount][stages]
                if values[by_both].shape[-1] == 1:
                    sums[uses] += (weights * values[by_both].ravel()) @ values[mass]
                else:
                    room = chunk.buffers.take(len(stages), chunk.width)
                    sums[uses] += weights @ np.multiply(values[by_both], values[mass], out=room)
                    chunk.buffers.give_back(room)
        for uses, total in sums.items():
            for value, start, steady in uses:
                totals[value, start] += total * chunk.steady[steady]

    @cached_property
    def _discounts(self) -> dict[float, Array]:
        stages = np.arange(len(self._runner.steps.by_stage))
        return {factor: factor**stages for factor in self.net.clock.factors.values()}

    @cached_property
    def _summands(self) -> list[dict[_Summand, _Uses]]:
        """For each step, the distinct sums over its stages, with the totals that need each."""
        discounts = {name: self.net.template.factor(self.net[name]) for name in self.values}
        places = {name: place for place, name in enumerate(self.values)}
        found = []
        for step in self._runner.steps.steps:
            uses: dict[_Summand, _Uses] = defaultdict(tuple)
            for (node, *_), start, mass, by_stage, by_both, steady in step.tallies:
                uses[mass, by_stage, by_both, discounts[node]] += ((places[node], start, steady),)
            found.append(uses)
        return found

    def course(self, values: Values, weights: Array) -> dict[Account, Array]:
        """Return each account's mean in each stage, not discounted.

        ``weights`` are the probabilities of the states at the start together with each draw.
        """
        parameters = self.net.parameters
        inputs = {name: np.ravel(parameters.value_of(name, values)) for name in self.inputs}
        weights = weights.reshape(math.prod(self.shape), -1)
        if all(len(each) == 1 for each in inputs.values()):
            weights = weights.sum(axis=1, keepdims=True)
        stages = len(self._runner.steps.by_stage)
        is_possible = np.count_nonzero(weights, axis=1).tolist()
        tallies = [
            [tally for tally in step.tallies if is_possible[tally.start]]
            for step in self._runner.steps.steps
        ]
        course: dict[Account, Array] = defaultdict(lambda: np.zeros(stages))
        with np.errstate(all="ignore"):
            for draws, chunk in self._runner.chunks(inputs):
                with self._placing_faults(inputs, draws):
                    for number, at, traces in chunk.blocks():
                        for tally in tallies[number]:
                            amounts = traces[tally.mass] * traces[tally.by_stage]
                            shares = weights[tally.start, draws] * traces[tally.steady]
                            course[tally.account][at] += (amounts * traces[tally.by_both]) @ shares
        return dict(course)

    @contextmanager
    def _placing_faults(self, inputs: Mapping[str, Array], draws: slice) -> Iterator[None]:
        try:
            yield
        except Invalid as invalid:
            _, node, formulas = invalid.failed
            point = self._point(inputs, draws.start + invalid.draw)
            fault = _fault_in(node, formulas, point, invalid.stage)
            message = f"at stage {invalid.stage}, one of its rows is not a row of probabilities."
            raise BadDraw(fault or Fault(message, node, ("table",))) from None

    def _point(self, inputs: Mapping[str, Array], draw: int) -> Values:
        own = {name: float(each[draw % len(each)]) for name, each in inputs.items()}
        return {**self.net.parameters.inputs({}), **own}

    def _bad_amount(self, name: str, inputs: Mapping[str, Array], draw: int) -> BadDraw:
        point = self._point(inputs, draw)
        for table in tables_of(self.net[name]):
            if (formulas := formulas_of(table)) and table.stage != -1:
                stage = self.net.clock.horizon if table.stage is None else table.stage
                if fault := _fault_in(name, formulas.stated or formulas, point, stage or 0):
                    return BadDraw(fault)
        return BadDraw(Fault("its total is not a usable number.", name, ("table",)))


def _as_input(values: Array) -> Array:
    """Return a parameter's value in each draw, or its one value if that is the same in all."""
    values = np.asarray(values, dtype=float).ravel()
    if len(values) > 1 and values[-1] == values[0] and (values == values[0]).all():
        return values[:1]
    return values


def _are_same(known: bytes, values: Array) -> bool:
    return known == values.tobytes()


def _fault_in(node: str, formulas: BoundFormulas, point: Values, stage: int) -> Fault | None:
    """Return what is wrong with a table in one draw and stage, in the words of any other check."""
    values = dict(point)
    for counter in formulas.counters:
        longest = max(stage + 1 - read_reference(str(counted_by(counter))).lag, 1)
        values[counter] = np.minimum(np.arange(1.0, stage + 2), longest)
    try:
        formulas.work_out(values, stage + 1 if formulas.counters else 1, stage)
    except BadCell as error:
        frame = Frame(node, [*formulas.parents], [*formulas.parents.values()])
        frame.complain(f"{formulas.circumstances(error, values, stage)}{error}", error.row)
        return frame.faults[0]
    return None
