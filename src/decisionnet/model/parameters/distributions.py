"""The distributions that a parameter can have, as users write them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from decisionnet.errors import quote, suggestion
from decisionnet.model.cells import CellError
from decisionnet.model.parameters.formula import QUOTE_HINT, read_constant
from decisionnet.tensor import Array

CENTRAL_SHARE = 0.95
_CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)
_ARGUMENT = re.compile(r"(?:\s*(\w+)\s*=)?(.*)", re.DOTALL)
_Arguments = tuple[float, ...]


def _beta_by_moments(mean: float, sd: float) -> _Arguments:
    count = mean * (1 - mean) / sd**2 - 1
    return mean * count, (1 - mean) * count


def _lognormal_by_moments(mean: float, sd: float) -> _Arguments:
    variance = math.log1p((sd / mean) ** 2)
    return math.log(mean) - variance / 2, math.sqrt(variance)


# Each way to write a family, with what turns it into numpy's arguments. The first is positional.
_FORMS: dict[str, dict[tuple[str, ...], Callable[..., _Arguments] | None]] = {
    "normal": {("mean", "sd"): None},
    "lognormal": {("meanlog", "sdlog"): None, ("mean", "sd"): _lognormal_by_moments},
    "beta": {("alpha", "beta"): None, ("mean", "sd"): _beta_by_moments},
    "gamma": {
        ("shape", "scale"): None,
        ("shape", "rate"): lambda shape, rate: (shape, 1 / rate),
        ("mean", "sd"): lambda mean, sd: ((mean / sd) ** 2, sd**2 / mean),
    },
    "uniform": {("low", "high"): None},
    "triangular": {("low", "mode", "high"): None},
}
FAMILIES = (*_FORMS, "dirichlet")
_VALID: dict[str, tuple[Callable[..., bool], str]] = {
    "normal": (lambda _, sd: sd > 0, "its sd must be above 0"),
    "lognormal": (
        lambda m, sd: sd > 0 and m + sd**2 / 2 < 300,
        "its two numbers are on the log scale, and the second is above 0. On the natural scale, "
        "write mean= and sd=",
    ),
    "beta": (
        lambda a, b: min(a, b) > 0,
        "alpha and beta must be above 0, or if it has a mean and sd, sd^2 < mean * (1 - mean)",
    ),
    "gamma": (lambda a, b: min(a, b) > 0, "its arguments must be above 0"),
    "uniform": (lambda low, high: low < high, "low must be below high"),
    "triangular": (lambda a, b, c: a <= b <= c and a < c, "write low, mode, high, in that order"),
    "dirichlet": (
        lambda *counts: min(counts) >= 0 and sum(count > 0 for count in counts) > 1,
        "it takes a count for each state, none negative, and two or more above 0",
    ),
}


class Distribution(NamedTuple):
    family: str
    arguments: _Arguments
    """As numpy takes them."""

    @property
    def mean(self) -> float:
        first, second = self.arguments[:2]
        if self.family == "lognormal":
            return math.exp(first + second**2 / 2)
        if self.family == "beta":
            return first / (first + second)
        if self.family == "gamma":
            return first * second
        return first if self.family == "normal" else sum(self.arguments) / len(self.arguments)

    @property
    def central(self) -> tuple[float, float]:
        """The interval that holds the middle ``CENTRAL_SHARE`` of it."""
        from scipy import special

        shares = np.array([(1 - CENTRAL_SHARE) / 2, (1 + CENTRAL_SHARE) / 2])
        first, second = self.arguments[:2]
        width = self.arguments[-1] - first
        if self.family == "beta":
            ends = special.betaincinv(first, second, shares)
        elif self.family == "gamma":
            ends = second * special.gammaincinv(first, shares)
        elif self.family == "uniform":
            ends = first + width * shares
        elif self.family == "triangular":
            peak = (second - first) / width
            rising = np.sqrt(shares * peak)
            falling = 1 - np.sqrt((1 - shares) * (1 - peak))
            ends = first + width * np.where(shares < peak, rising, falling)
        else:
            ends = first + second * special.ndtri(shares)
            ends = np.exp(ends) if self.family == "lognormal" else ends
        return float(ends[0]), float(ends[1])

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        arguments = [self.arguments] if self.family == "dirichlet" else self.arguments
        drawn: Array = getattr(rng, self.family)(*arguments, count)
        return drawn


def names_a_distribution(text: object) -> bool:
    return (
        isinstance(text, str) and text.partition("(")[0].strip().lower() in FAMILIES and "(" in text
    )


def read_distribution(text: str, known: Callable[[str], float] | None = None) -> Distribution:
    """Return the distribution that the text names.

    >>> read_distribution("gamma(mean=6, sd=3)")
    Distribution(family='gamma', arguments=(4.0, 1.5))
    """
    if (call := _CALL.fullmatch(text)) is None:
        raise CellError(f"expected something like normal(0, 1), found {quote(text)}. {QUOTE_HINT}")
    if (family := call[1].lower()) not in FAMILIES:
        raise CellError(f"there is no distribution {quote(family)}. {suggestion(family, FAMILIES)}")
    pairs = [_ARGUMENT.findall(each)[0] for each in _split_at_commas(call[2])]
    keys = [key for key, _ in pairs]
    numbers = [read_constant(each, known) for _, each in pairs]
    valid, rule = _VALID[family]
    try:
        arguments = tuple(numbers) if family == "dirichlet" else _standard(family, keys, numbers)
    except (ArithmeticError, ValueError) as error:
        if isinstance(error, CellError):
            raise
        arguments = ()
    if not arguments or not valid(*arguments):
        raise CellError(f"{quote(text)} is not a distribution: {rule}.")
    return Distribution(family, arguments)


def _standard(family: str, keys: list[str], numbers: list[float]) -> _Arguments:
    forms = _FORMS[family]
    if family == "gamma" and keys == ["", ""]:
        raise CellError(
            "tools differ on whether gamma's second number is a scale or a rate. Say which, as in "
            "gamma(4, scale=250) or gamma(4, rate=0.004), or write gamma(mean=1000, sd=500)."
        )
    named = [key or default for key, default in zip(keys, next(iter(forms)), strict=False)]
    for form, convert in forms.items():
        if len(keys) == len(form) and sorted(named) == sorted(form):
            ordered = tuple(numbers[named.index(key)] for key in form)
            if "sd" in form and ordered[1] <= 0:
                raise CellError("its sd must be above 0.")
            return convert(*ordered) if convert else ordered
    ways = " or ".join(f"{family}({', '.join(f'{key}=' for key in form)})" for form in forms)
    raise CellError(f"write {ways}.")


def _split_at_commas(text: str) -> list[str]:
    parts = [""]
    depth = 0
    for char in text:
        depth += (char == "(") - (char == ")")
        if char == "," and not depth:
            parts.append("")
        else:
            parts[-1] += char
    return parts
