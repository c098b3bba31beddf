"""Attitudes to risk: how the total turns into utility. Both kinds work on the solvers' totals,
which are negated when minimising."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from decisionnet.errors import Fault, ModelError, quote, suggestion
from decisionnet.graph import Graph, Peeling
from decisionnet.graph.tails import JointPeeling
from decisionnet.model.cells import CellError, describe, read_number
from decisionnet.model.parameters.collection import Parameters
from decisionnet.model.parameters.formula import as_numbers, parse
from decisionnet.tensor import Array

TOTAL = "total"
_NEUTRAL = ("neutral", "infinite", "inf", math.inf)


class Exponential(NamedTuple):
    """Utility is -exp(-total / tolerance). A negative tolerance seeks risk."""

    tolerance: float


class Curve(NamedTuple):
    """Any utility of the total.

    ``price`` comes off the total first. ``constant`` was taken out of the tables, and is put back.
    """

    written: str | Callable[[Array], Any]
    values: dict[str, float]
    sign: int
    price: float = 0.0
    constant: float = 0.0

    def __call__(self, totals: Array) -> Array:
        as_written = self.sign * (totals - self.price + self.constant)
        with np.errstate(all="ignore"):
            if isinstance(self.written, str):
                result = as_numbers(parse(self.written).term({**self.values, TOTAL: as_written}))
            else:
                result = np.vectorize(self.written, otypes=[float])(as_written)
        return np.asarray(result, dtype=float)


Attitude = Exponential | Curve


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
        return Curve(written, {}, sign)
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
    return Curve(written, values, sign)


def describe_attitude(attitude: Attitude | None) -> str:
    if isinstance(attitude, Exponential):
        return f"risk tolerance {attitude.tolerance:g}"
    if attitude is None:
        return "neutral"
    return f"utility {attitude.written}" if isinstance(attitude.written, str) else "a utility curve"


def peeling_for(graph: Graph, attitude: Attitude | None) -> Peeling:
    """What can matter to a decision depends on how the value nodes combine."""
    if isinstance(attitude, Exponential):
        return JointPeeling(graph)
    return Peeling(graph.with_one_value() if attitude else graph)


def refuse_curve(attitude: Attitude | None, job: str) -> None:
    """For what subtracts one certain equivalent from another, which gives no price on a curve."""
    if isinstance(attitude, Curve):
        raise ModelError(f"{job} cannot be priced under 'utility'. It can under 'risk_tolerance'.")


def refuse_attitude(attitude: Attitude | None, job: str) -> None:
    if attitude is not None:
        key = "risk_tolerance" if isinstance(attitude, Exponential) else "utility"
        raise ModelError(
            f"{job} is for a decision maker who is neutral to risk, and the model has "
            f"{quote(key)}. Take that out, or use --risk-tolerance neutral."
        )
