"""Reads an attitude to risk: a risk tolerance, or a utility curve."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from decisionnet.core.utility import Attitude, Curve, Exponential
from decisionnet.errors import Fault, quote, suggestion
from decisionnet.model.cells import CellError, describe, read_number
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.formula import as_numbers, parse
from decisionnet.tensor import Array

TOTAL = "total"
_NEUTRAL = ("neutral", "infinite", "inf", math.inf)


@dataclass(frozen=True)
class WrittenCurve:
    """A utility of the total as the user gave it, with the values of its parameters."""

    written: str | Callable[[Array], Any]
    values: dict[str, float]

    def __call__(self, totals: Array) -> Array:
        if isinstance(self.written, str):
            return as_numbers(parse(self.written).term({**self.values, TOTAL: totals}))
        return np.asarray(np.vectorize(self.written, otypes=[float])(totals))


def read_tolerance(written: Any) -> float | None:
    if written is None or (isinstance(written, str | float) and written in _NEUTRAL):
        return None
    if not (tolerance := read_number(written)):
        raise CellError("it cannot be 0. Leave it out, or write 'neutral', to ignore risk.")
    return tolerance


def read_attitude(
    tolerance: Any, utility: Any, parameters: Parameters, sign: int, faults: list[Fault]
) -> Attitude | None:
    key = "risk_tolerance"
    try:
        if (tolerance := read_tolerance(tolerance)) is not None:
            if utility is not None:
                raise CellError("give this or 'utility', not both.")
            return Exponential(tolerance)
        key = "utility"
        return None if utility is None else _read_curve(utility, parameters, sign)
    except CellError as error:
        faults.append(Fault(f"{quote(key)}: {error}", path=(key,)))
        return None


def _read_curve(written: Any, parameters: Parameters, sign: int) -> Curve:
    if callable(written):
        return Curve(WrittenCurve(written, {}), sign)
    if not isinstance(written, str) or TOTAL not in (names := parse(written).term.names):
        raise CellError(
            f"it is a formula over {quote(TOTAL)}, as in sqrt(total + 100), not "
            f"{describe(written)}."
        )
    values = {}
    for name in set(names) - {TOTAL}:
        if name not in parameters or (value := parameters[name].value) is None:
            hint = suggestion(name, [TOTAL, *parameters])
            raise CellError(f"{quote(name)} is not a parameter with one value. {hint}")
        values[name] = value
    return Curve(WrittenCurve(written, values), sign)


def describe_attitude(attitude: Attitude | None) -> str:
    if isinstance(attitude, Exponential):
        return f"risk tolerance {attitude.tolerance:g}"
    if attitude is None:
        return "neutral"
    written = written_curve(attitude).written
    return f"utility {written}" if isinstance(written, str) else "a utility curve"


def written_curve(curve: Curve) -> WrittenCurve:
    assert isinstance(curve.function, WrittenCurve)
    return curve.function
