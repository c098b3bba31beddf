"""OpenMarkov's potentials, worked out as tables for one time slice."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from decisionnet.errors import Fault, ModelError, quote
from decisionnet.formats.drafts import read_cells, read_decimal, require_room
from decisionnet.model.cells import CellError
from decisionnet.model.tables import MOST_PARENTS, Frame
from decisionnet.tensor import Array


class Key(NamedTuple):
    """A variable, with its time slice if it has one."""

    name: str
    slice: int | None

    def later(self, count: int) -> Key:
        return self if self.slice is None else Key(self.name, self.slice + count)


class Table(NamedTuple):
    """Its axes are named by their slices."""

    axes: list[Key]
    array: Array

    def over(self, axes: list[Key]) -> Array:
        array = self.array.transpose([self.axes.index(key) for key in axes if key in self.axes])
        return array[(*[slice(None) if key in self.axes else None for key in axes], ...)]


def key_of(element: Any) -> Key:
    written = element.get("timeSlice")
    if written is not None and not (written.isascii() and written.isdigit() and len(written) < 7):
        raise ModelError(
            Fault(f"{quote(written)} is not a time slice.", element.get("name"), line=element.line)
        )
    return Key(element.get("name", ""), written and int(written))


def number_in(element: Any, text: str | None) -> float:
    try:
        return float(text) if text in ("Infinity", "-Infinity") else read_decimal(text)
    except CellError as error:
        raise ModelError(Fault(f"<{element.tag}>: {error}", line=element.line)) from None


class Potential:
    """``axes`` are its discrete parents and, for a chance node, last its own variable."""

    def __init__(self, element: Any, states: Mapping[str, Sequence[str]]) -> None:
        self.element = element
        self.states = states
        self.kind = element.get("type", "")
        self.parents = [key_of(each) for each in element.findall("Variables/Variable")]
        self.is_utility = (named := element.find("UtilityVariable")) is not None
        if not self.is_utility and not self.parents:
            raise ModelError(Fault("this potential names no variable.", line=element.line))
        self.own = key_of(named) if self.is_utility else self.parents.pop(0)
        self.axes = [key for key in (*self.parents, self.own) if states.get(key.name)]
        self.clocks = [key for key in self.parents if not states.get(key.name)]
        self._labelled = {branch.findtext("Label"): branch for branch in element.iter("Branch")}
        self._done: dict[Any, Array | None] = {}

    @property
    def combines_utilities(self) -> bool:
        return self.kind in ("Sum", "Product") and self.is_utility and bool(self.parents)

    def fault(self, message: str, element: Any = None) -> ModelError:
        return ModelError(
            Fault(message, self.own.name, line=(self.element if element is None else element).line)
        )

    def table(self, readings: Mapping[Key, float]) -> Array:
        """Over ``axes``, with the clocks at these readings."""
        shape = [len(self.states[key.name]) for key in self.axes]
        if len(shape) > MOST_PARENTS or len(set(self.axes)) < len(shape):
            raise self.fault(
                f"its potential lists a variable twice, or over {MOST_PARENTS} of them."
            )
        require_room(math.prod(shape), self.own.name, self.element.line)
        self._done = {}
        return np.broadcast_to(self._worked_out(self.element, readings), shape)

    def _worked_out(self, element: Any, readings: Mapping[Key, float]) -> Array:
        if element in self._done:
            if (done := self._done[element]) is None:
                raise self.fault("its branches refer to each other in a cycle.", element)
            return done
        if len(self._done) - sum(each is not None for each in self._done.values()) > MOST_PARENTS:
            raise self.fault(
                f"its tree is over {MOST_PARENTS} levels deep, which is the limit.", element
            )
        self._done[element] = None
        kind = element.get("type", "")
        if kind == "Tree/ADD":
            table = self._tree(element, readings)
        elif kind in ("Table", "ExactDistr", "Exact"):
            listed = [key_of(each) for each in element.findall("Variables/Variable")][::-1]
            if self.is_utility:
                listed = [key for key in listed if key != self.own]
            table = self._placed(element, listed)
        elif kind == "Uniform":
            table = np.full(
                [1] * len(self.axes), 0 if self.is_utility else 1 / len(self.states[self.own.name])
            )
        elif kind == "Delta" and not self.is_utility:
            table = self._among(self.own, [element.findtext("State", "")], element).astype(float)
        else:
            raise self.fault(
                f"its potential is of the type {quote(kind)}, which cannot be read.", element
            )
        self._done[element] = table
        return table

    def _placed(self, element: Any, listed: list[Key]) -> Array:
        if not set(listed) <= set(self.axes) or len(set(listed)) < len(listed):
            raise self.fault(
                "a table is over a variable that is continuous, repeated or not a parent.", element
            )
        frame = Frame(
            self.own.name, [key.name for key in listed], [self.states[key.name] for key in listed]
        )
        cells = read_cells(element.words("Values"), frame).transpose(
            [listed.index(k) for k in self.axes if k in listed]
        )
        return cells.reshape(
            [len(self.states[key.name]) if key in listed else 1 for key in self.axes]
        )

    def _among(self, key: Key, names: list[str], element: Any) -> Array:
        if wrong := [name for name in names if name not in self.states[key.name]]:
            raise self.fault(f"{quote(wrong[0])} is not a state of {quote(key.name)}.", element)
        return np.isin(self.states[key.name], names).reshape(
            [-1 if each == key else 1 for each in self.axes]
        )

    def _tree(self, element: Any, readings: Mapping[Key, float]) -> Array:
        top = None if (named := element.find("TopVariable")) is None else key_of(named)
        if top is None or (top not in readings and top not in self.axes):
            raise self.fault("a tree must branch on one of its parents.", element)
        table, covered = (np.zeros([1] * len(self.axes)) for _ in range(2))
        for branch in element.findall("Branches/Branch"):
            if top in readings:
                within = np.array(self._holds(branch, readings[top]))
            else:
                within = self._among(
                    top, [each.get("name", "") for each in branch.findall("States/State")], branch
                )
            if within.any():
                source = self._labelled.get(branch.findtext("Reference") or "", branch)
                if (inner := source.find("Potential")) is None:
                    raise self.fault("a branch has no potential, and refers to no label.", branch)
                table = np.where(within, self._worked_out(inner, readings), table)
                covered = covered + within
        # A row left out stays zero, and the network checks that it cannot occur.
        if (covered > 1).any() or (self.is_utility and not covered.all()):
            raise self.fault(
                f"its branches must cover each case of {quote(top.name)} once.", element
            )
        return table

    def _holds(self, branch: Any, reading: float) -> bool:
        if len(ends := branch.findall("Thresholds/Threshold")) != 2:
            raise self.fault("a branch on a number needs two thresholds.", branch)
        above = [
            reading > (value := number_in(end, end.get("value")))
            or (reading == value and end.get("belongsTo") == "right")
            for end in ends
        ]
        return above[0] and not above[1]
