"""SilverDecisions' assignments and expressions, translated to parameters and formulas.

Nothing is run. A function that the file defines is written out in place, and a random draw becomes
a parameter with that distribution.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from decisionnet.errors import quote
from decisionnet.model.cells import CellError, fresh_name
from decisionnet.model.parameters.formula import (
    DEEPEST_FORMULA,
    LONGEST_FORMULA,
    in_a_formula,
    is_built_in,
)

_NAME = r"[^\W\d][\w$]*"
_TOKEN = re.compile(rf"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|{_NAME}|[<>=!]=|\S")
_ASSIGNMENT = re.compile(rf"({_NAME})\s*(?:\(([\w\s,$]*)\))?\s*=(?!=)(.+)", re.DOTALL)
_CONSTANTS = {"pi": repr(math.pi), "e": repr(math.e), "true": "1", "false": "0"}
_WORDS = ("and", "or", "not")
_FUNCTIONS = {
    ("pow", 2): "(({0}) ^ ({1}))",
    ("log", 2): "(log({0}) / log({1}))",
    ("log2", 1): "(log({0}) / log(2))",
    ("square", 1): "(({0}) ^ 2)",
}
_DRAWS = {
    ("random", 0): "uniform(0, 1)",
    ("random", 1): "uniform(0, {0})",
    ("random", 2): "uniform({0}, {1})",
    ("Uniform", 2): "uniform({0}, {1})",
    ("Normal", 2): "normal({0}, {1})",
    ("LogNormal", 2): "lognormal(mean={0}, sd={1})",
    ("Exponential", 1): "exponential(mean={0})",
    ("Weibull", 2): "weibull({0}, {1})",
    ("Triangular", 3): "triangular({0}, {2}, {1})",
    ("Gamma", 2): "gamma({0}, rate={1})",
    ("Bernoulli", 1): "binomial(1, {0})",
    ("Binomial", 2): "binomial({0}, {1})",
    ("Poisson", 1): "poisson({0})",
}
_MOST_CALLS = 1000


class _Function(NamedTuple):
    arguments: list[str]
    body: list[str]
    scope: Scope


Scope = Mapping[str, str | _Function]
"""What each name stands for: a piece of formula, or a function."""


class Code:
    """Collects the ``parameters`` that the assignments of a tree come to."""

    def __init__(self) -> None:
        self.parameters: dict[str, str] = {}
        self._calls = 0

    def run(self, code: str, outer: Scope, where: str | None) -> Scope:
        """Return the scope after these lines. A name that is taken says ``where`` it is set."""
        scope = dict(outer)
        for line in re.split(r"[\n;]", re.sub(r"#[^\n]*", "", code)):
            if not line.strip():
                continue
            if (match := _ASSIGNMENT.fullmatch(line.strip())) is None:
                raise CellError(f"expected an assignment such as p = 0.4, found {quote(line)}.")
            name, arguments, right = match.groups()
            if arguments is not None:
                listed = re.findall(_NAME, arguments)
                scope[name] = _Function(listed, _TOKEN.findall(right), dict(scope))
                continue
            count = len(self.parameters)
            formula = self.formula(right, scope)
            if len(self.parameters) > count and formula == in_a_formula([*self.parameters][-1]):
                formula = self.parameters.popitem()[1]
            own = f"{name} at {where}" if where and name in self.parameters else name
            scope[name] = self._added(own, formula)
        return scope

    def _added(self, name: str, formula: str) -> str:
        name = fresh_name(name.replace("`", "'"), self.parameters)
        self.parameters[name] = formula
        return in_a_formula(name)

    def formula(self, expression: str, scope: Scope) -> str:
        """Return an expression in our own formula language."""
        self._calls = 0
        return self._translated(_TOKEN.findall(expression.partition("#")[0]), scope, 0)

    def _translated(self, tokens: list[str], scope: Scope, depth: int) -> str:
        if depth > DEEPEST_FORMULA:
            raise CellError(f"an expression can be at most {DEEPEST_FORMULA} calls deep.")
        pieces = []
        place = 0
        while place < len(tokens):
            token = tokens[place]
            place += 1
            if token in ("%", "?"):
                raise CellError(f"{quote(token)} cannot be read. Write mod(a, b), or if(a, b, c).")
            if not re.fullmatch(_NAME, token) or token in _WORDS:
                pieces.append(token)
            elif tokens[place : place + 1] == ["("]:
                parts, place = _arguments(tokens, place)
                arguments = [self._translated(part, scope, depth + 1) for part in parts]
                pieces.append(self._called(token, arguments, scope, depth))
            elif isinstance(meaning := scope.get(token, _CONSTANTS.get(token)), str):
                pieces.append(meaning)
            else:
                raise CellError(f"{quote(token)} has not been given a value by then.")
        formula = re.sub(r"(^-|\() | ([),])", r"\1\2", " ".join(pieces))
        if len(formula) > LONGEST_FORMULA:
            raise CellError(f"written out, an expression is over {LONGEST_FORMULA:,} characters.")
        return formula

    def _called(self, name: str, arguments: list[str], scope: Scope, depth: int) -> str:
        self._calls += 1
        if self._calls > _MOST_CALLS:
            raise CellError(f"written out, an expression has over {_MOST_CALLS:,} calls.")
        signature = (name, len(arguments))
        if isinstance(function := scope.get(name), _Function):
            if len(arguments) != len(function.arguments):
                raise CellError(f"write {name}({', '.join(function.arguments)}).")
            bound = {a: f"({each})" for a, each in zip(function.arguments, arguments, strict=True)}
            return f"({self._translated(function.body, {**function.scope, **bound}, depth + 1)})"
        if signature in _DRAWS:
            return self._added("draw", _DRAWS[signature].format(*arguments))
        if signature in _FUNCTIONS:
            return _FUNCTIONS[signature].format(*arguments)
        if not is_built_in(name):
            raise CellError(f"the function {quote(name)} cannot be read with these arguments.")
        return f"{name}({', '.join(arguments)})"


def _arguments(tokens: list[str], opening: int) -> tuple[list[list[str]], int]:
    """Return the tokens of each argument of a call, and the place after its closing bracket."""
    arguments: list[list[str]] = [[]]
    depth = 0
    for place in range(opening + 1, len(tokens)):
        token = tokens[place]
        if token == ")" and not depth:
            return arguments if arguments != [[]] else [], place + 1
        depth += (token == "(") - (token == ")")
        if token == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    raise CellError("a bracket is not closed.")
