"""Formulas as one graph, in which each distinct calculation stands once.

Whatever is known when the graph is built, such as a parent's state, is put in at once. Each
expression knows what it still varies with, and so how often it must be worked out.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial, reduce
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from decisionnet.model.parameters.formula import CALL, ON_STATES, Term, as_numbers, operation

BY_STAGE = 1
BY_TIME_IN_STATE = 2
BY_MASS = 4
"""What an expression can vary with, besides the draw. They are bits, and add up."""

CONSTANT = "constant"
PARAMETER = "parameter"
LEAF = "leaf"
DOT = "dot"
SHIFT = "shift"
EXTREME = "extreme"
_AS_NUMBERS = "as numbers"
_EXTREMES = (np.minimum, np.maximum)


class Expression:
    """``content`` is a constant's value, a parameter's name, or the table that is called."""

    __slots__ = ("arguments", "content", "graph", "kind", "needs_draws", "number", "varies")

    def __init__(
        self, graph: Graph, kind: str, content: Any, arguments: tuple[Expression, ...], varies: int
    ) -> None:
        self.graph = graph
        self.number = len(graph)
        self.kind = kind
        self.content = content
        self.arguments = arguments
        self.varies = varies
        self.needs_draws: bool = kind in (PARAMETER, EXTREME) or any(
            a.needs_draws for a in arguments
        )

    def __mul__(self, other: Expression | float) -> Expression:
        return self.graph.apply("*", self, self.graph.of(other))

    @property
    def function(self) -> Callable[..., Any]:
        return _function(self.kind, self.content)

    def factors(self) -> Iterator[Expression]:
        """Yield expressions whose product it is."""
        if self.kind != "*" or not self.varies:
            yield self
            return
        for argument in self.arguments:
            yield from argument.factors()


class Linear(NamedTuple):
    """``level + slope * timed``, of which only the last varies with the time in a state."""

    level: Expression
    slope: Expression
    timed: Expression


def _function(kind: str, content: Any) -> Callable[..., Any]:
    if kind == CALL:
        return content  # type: ignore[no-any-return]
    return as_numbers if kind == _AS_NUMBERS else operation(kind)


class Graph:
    """Makes expressions. One that has been made before is returned again."""

    def __init__(self) -> None:
        self._made: dict[Hashable, Expression] = {}
        self._substituted: dict[tuple[int, int, int], Expression] = {}
        self.zero = self.of(0.0)
        self.one = self.of(1.0)

    def __len__(self) -> int:
        return len(self._made)

    def _make(
        self, kind: str, content: Any, arguments: tuple[Expression, ...], varies: int
    ) -> Expression:
        key = (kind, content, arguments)
        if (made := self._made.get(key)) is None:
            made = self._made[key] = Expression(self, kind, content, arguments, varies)
        return made

    def of(self, value: Expression | float | str) -> Expression:
        """Return a number or some text as an expression."""
        if isinstance(value, Expression):
            return value
        return self._make(CONSTANT, value if isinstance(value, str) else float(value), (), 0)

    def parameter(self, name: str) -> Expression:
        return self._make(PARAMETER, name, (), 0)

    def leaf(self, label: Hashable, varies: int) -> Expression:
        """Return an expression whose value is supplied as the stages are followed."""
        return self._make(LEAF, label, (), varies)

    def dot(self, by_time: Expression, factor: Expression) -> Expression:
        """Return the sum, over the times in a state, of a mass times a factor."""
        return self._make(DOT, None, (by_time, factor), BY_MASS)

    def shift(self, entering: Expression, *staying: Expression) -> Expression:
        """Return a mass by time in state. ``staying`` has masses, each before a ``Linear``."""
        return self._make(SHIFT, None, (entering, *staying), BY_MASS | BY_TIME_IN_STATE)

    def extremes(self, timed: Expression, stage: Expression) -> list[Expression]:
        """Return the least and the most that this is, over the times that a stage can meet."""
        return [self._make(EXTREME, pick, (timed, stage), BY_STAGE) for pick in _EXTREMES]

    def linear(self, whole: Expression) -> Linear:
        """Return an expression with as little as can be left to work out for each time in state."""
        if not whole.varies & BY_TIME_IN_STATE:
            return Linear(whole, self.zero, self.one)
        if whole.varies & BY_STAGE and whole.kind in ("+", "-", "*"):
            first, second = map(self.linear, whole.arguments)
            timed = {first.timed, second.timed} - {self.one}
            if whole.kind != "*" and len(timed) == 1:
                level = self.apply(whole.kind, first.level, second.level)
                return Linear(level, self.apply(whole.kind, first.slope, second.slope), *timed)
            for factor, other in ((first, second), (second, first)):
                if whole.kind == "*" and factor.timed is self.one:
                    return Linear(factor.level * other.level, factor.level * other.slope, *timed)
        return Linear(self.zero, self.one, whole)

    def difference(self, first: Expression, second: Expression) -> Expression:
        """Return one less the other, as a product where the two differ by a steady factor."""
        common, own = self._with_steady_factor(first)
        other_common, other = self._with_steady_factor(second)
        if common is other_common:
            return common * self.apply("-", own, other)
        return self.apply("-", first, second)

    def _with_steady_factor(self, whole: Expression) -> tuple[Expression, Expression]:
        if whole.kind == "*":
            for varying, steady in (whole.arguments, whole.arguments[::-1]):
                if varying.varies == BY_STAGE and not steady.varies:
                    return varying, steady
        return whole, self.one

    def sum(self, terms: Iterable[Expression]) -> Expression:
        return self._joined("+", terms, self.zero)

    def product(self, factors: Iterable[Expression]) -> Expression:
        return self._joined("*", factors, self.one)

    def _joined(self, kind: str, parts: Iterable[Expression], idle: Expression) -> Expression:
        """Return a sum or a product, which takes first the parts that vary with least."""
        ordered = sorted(parts, key=attrgetter("varies", "number"))
        return reduce(partial(self.apply, kind), ordered or [idle])

    def apply(self, kind: str, *arguments: Expression, content: Any = None) -> Expression:
        if (made := self._made.get((kind, content, arguments))) is not None:
            return made
        if kind not in (*ON_STATES, _AS_NUMBERS):
            arguments = tuple(map(self.as_number, arguments))
        if all(each.kind == CONSTANT for each in arguments):
            with np.errstate(all="ignore"):
                value = _function(kind, content)(*[np.asarray(each.content) for each in arguments])
            return self.of(np.asarray(value).item())
        if (simpler := self._simplified(kind, arguments)) is not None:
            return simpler
        if kind in ("+", "*") and arguments[0].number > arguments[1].number:
            arguments = arguments[::-1]
        varies = 0
        for argument in arguments:
            varies |= argument.varies
        return self._make(kind, content, arguments, varies)

    def as_number(self, value: Expression) -> Expression:
        """Return the value as a number, where it could be the name of a state."""
        return self.apply(_AS_NUMBERS, value) if _may_be_text(value) else value

    def _simplified(self, kind: str, arguments: tuple[Expression, ...]) -> Expression | None:
        first = arguments[0]
        if kind == "*" and self.zero in arguments:
            return self.zero
        if kind in ("*", "+") and (idle := self.one if kind == "*" else self.zero) in arguments:
            return arguments[1] if first is idle else first
        if kind == "-" and arguments[1] is self.zero:
            return first
        if kind == "if" and first in (self.zero, self.one):
            return arguments[1 if first is self.one else 2]
        if (kind, first) in (("and", self.zero), ("or", self.one)):
            return first
        return None

    def from_term(self, term: Term, meaning: Callable[[str], Expression]) -> Expression:
        """Return a formula, in which each name has this meaning."""
        if term.kind == "name":
            return meaning(term.parts[0])
        if not term.arguments:
            return self.of(term.parts[0])
        if term.kind == CALL:
            keys = [self.from_term(part, meaning) for part in term.parts[1:]]
            return self.apply(CALL, *keys, content=term.parts[0].parts[0])
        return self.apply(term.kind, *[self.from_term(part, meaning) for part in term.parts])

    def substituted(self, whole: Expression, leaf: Expression, new: Expression) -> Expression:
        """Return an expression with another in the place of one of its leaves."""
        if whole is leaf:
            return new
        if not whole.varies & leaf.varies or not whole.arguments:
            return whole
        key = (whole.number, leaf.number, new.number)
        if key not in self._substituted:
            arguments = [self.substituted(each, leaf, new) for each in whole.arguments]
            self._substituted[key] = self.apply(whole.kind, *arguments, content=whole.content)
        return self._substituted[key]


def _may_be_text(value: Expression) -> bool:
    if value.kind == "if":
        return any(map(_may_be_text, value.arguments[1:]))
    return value.kind == CONSTANT and isinstance(value.content, str)


def in_order(wanted: Iterable[Expression]) -> list[Expression]:
    """Return these and all that they need, each after its arguments."""
    found = set(wanted)
    waiting = list(found)
    while waiting:
        for argument in waiting.pop().arguments:
            if argument not in found:
                found.add(argument)
                waiting.append(argument)
    return sorted(found, key=lambda each: each.number)
