"""The weights in an expression that is linear in some names. It is parsed, and never run."""

from __future__ import annotations

import ast
import re
from collections.abc import Container

from decisionnet.model.cells import read_number

Weights = dict[str, float]
"""The constant is under ""."""


def linear_weights(expression: str, names: Container[str]) -> Weights | None:
    try:
        # The underscore lets a name be one of Python's own words.
        text = re.sub(r"(?<![\w.])(?=[^\W\d])", "_", " ".join(expression.split()))
        return _weights(ast.parse(text, mode="eval").body, names)
    except (SyntaxError, ValueError, ArithmeticError, RecursionError, MemoryError):
        return None


def _weights(part: ast.expr, names: Container[str]) -> Weights:
    match part:
        case ast.Constant(value=int() | float() as number):
            return {"": read_number(number)}
        case ast.Name(id=name) if name[1:] in names:
            return {name[1:]: 1.0}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _scaled(_weights(operand, names), -1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(op=operator):
            left = _weights(part.left, names)
            right = _weights(part.right, names)
            if isinstance(operator, ast.Add | ast.Sub):
                right = _scaled(right, -1 if isinstance(operator, ast.Sub) else 1)
                return {name: left.get(name, 0) + right.get(name, 0) for name in left | right}
            if isinstance(operator, ast.Mult | ast.Div) and [*right] == [""]:
                return _scaled(left, right[""] if isinstance(operator, ast.Mult) else 1 / right[""])
            if isinstance(operator, ast.Mult) and [*left] == [""]:
                return _scaled(right, left[""])
    raise ValueError("not linear")


def _scaled(weights: Weights, factor: float) -> Weights:
    return {name: read_number(weight * factor) for name, weight in weights.items()}
