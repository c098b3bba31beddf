"""The member of a family that has the percentiles which an expert stated."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from decisionnet.budget import import_slowly
from decisionnet.model.cells import CellError
from decisionnet.model.parameters.families import FAMILIES, Arguments

# Stated percentiles are rounded, so they may miss by this share of their spread.
_SLACK = 0.01


def _same(values: Any) -> Any:
    return values


# For families that are a shift and a scale on some axis: that axis, the member whose shift is 0 and
# whose scale is 1, and the arguments for any other shift and scale.
_SHIFTED: dict[str, tuple[Callable[..., Any], Arguments, Callable[..., Arguments]]] = {
    "normal": (_same, (0, 1), lambda shift, scale: (shift, scale)),
    "lognormal": (np.log, (0, 1), lambda shift, scale: (shift, scale)),
    "gumbel": (_same, (0, 1), lambda shift, scale: (shift, scale)),
    "uniform": (_same, (0, 1), lambda shift, scale: (shift, shift + scale)),
    "weibull": (np.log, (1, 1), lambda shift, scale: (1 / scale, np.exp(shift))),
}


def fitted(family: str, points: Mapping[float, Any], others: Mapping[str, Any]) -> Arguments:
    """Return the standard arguments. ``points`` has the value at each normal score, in order."""
    if family == "percentiles":
        return tuple(each for point in points.items() for each in point)
    wanted = {"exponential": 1, "triangular": 3, "pert": 3}.get(family, 2)
    if set(others) != ({"df"} if family == "student_t" else set()) or len(points) < wanted:
        extra = ", with df=" if family == "student_t" else ", and nothing else"
        raise CellError(f"{family} is determined by {wanted} percentiles{extra}.")

    scores = list(points)
    values = list(points.values())
    quantile = FAMILIES[family].quantile
    if family == "exponential":
        arguments: Arguments = (values[-1] / quantile(scores[-1], 1.0),)
    elif family == "student_t":
        standard = [quantile(score, others["df"], 0, 1) for score in scores]
        arguments = (others["df"], *_shift_and_scale(standard, values))
    elif family in _SHIFTED:
        axis, unit, convert = _SHIFTED[family]
        standard = [axis(quantile(score, *unit)) for score in scores]
        arguments = convert(*_shift_and_scale(standard, [axis(value) for value in values]))
    else:
        arguments = _searched(family, np.array(scores), values)

    spread = values[-1] - values[0] if len(values) > 1 else values[0]
    for score, value in points.items():
        if np.any(np.abs(quantile(score, *arguments) - value) > _SLACK * np.abs(spread)):
            raise CellError(
                f"no {family} distribution has all of these percentiles. Leave one out, or write "
                "percentiles(...), which fits any."
            )
    return arguments


def _shift_and_scale(standard: list[Any], values: list[Any]) -> Arguments:
    scale = (values[-1] - values[0]) / (standard[-1] - standard[0])
    return values[0] - scale * standard[0], scale


def _searched(family: str, scores: Any, stated: list[Any]) -> Arguments:
    """Return the arguments by least squares, for a family with no closed form."""
    if family not in ("beta", "gamma", "triangular", "pert"):
        raise CellError(f"{family} cannot be stated by percentiles.")
    if any(np.size(value) > 1 for value in stated):
        raise CellError(f"the percentiles of a {family} must be fixed numbers.")
    values = np.array([np.ravel(value)[0] for value in stated])
    mean, sd = _shift_and_scale(list(scores), list(values))

    def arguments_of(free: Any) -> Arguments:
        if family in ("beta", "gamma"):
            return tuple(np.exp(free))
        mode = mean + sd * free[0]
        return mode - sd * np.exp(free[1]), mode, mode + sd * np.exp(free[2])

    start: Any = [0.0, 1.0, 1.0]
    if family in ("beta", "gamma"):
        by_moments: Any = FAMILIES[family].forms["mean", "sd"]
        start = np.log(np.maximum(np.nan_to_num(by_moments(mean, sd), nan=1.0), 1e-3 * sd))
    found = import_slowly("scipy.optimize").least_squares(
        lambda free: (FAMILIES[family].quantile(scores, *arguments_of(free)) - values) / sd,
        start,
        xtol=1e-14,
        ftol=1e-14,
        gtol=1e-14,
    )
    return arguments_of(found.x)
