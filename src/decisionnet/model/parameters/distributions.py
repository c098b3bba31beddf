"""The distributions of parameters and continuous nodes, as users write them."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import import_slowly
from decisionnet.errors import quote, suggestion
from decisionnet.model.cells import CellError, read_number
from decisionnet.model.parameters.families import (
    BOUNDED,
    COUNTS,
    FAMILIES,
    Arguments,
    share_of,
    special,
)
from decisionnet.model.parameters.formula import (
    DISTRIBUTION,
    QUOTE_HINT,
    Formula,
    Term,
    as_numbers,
    is_built_in,
    parse,
    read_constant,
)
from decisionnet.model.parameters.lookups import LookUp
from decisionnet.model.parameters.percentiles import fitted
from decisionnet.tensor import Array

CENTRAL_SHARE = 0.95
FARTHEST_SCORE = 8.0
"""No draw lies further out than this normal score, beyond which a share rounds to 1."""
NAMES = (*FAMILIES, "dirichlet")

_CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)
_ARGUMENT = re.compile(r"(?:\s*([A-Za-z][\w.]*)\s*=(?!=))?(.*)", re.DOTALL)
_PERCENTILE = re.compile(r"p(\d\d?(?:\.\d+)?)")
_SYNONYMS = {"min": "low", "max": "high", "median": "p50"}
_DRAWN_BY_NUMPY = ("normal", "lognormal", "beta", "gamma", "uniform", "triangular", "dirichlet")
_AMBIGUOUS = {
    "gamma": "tools differ on whether gamma's second number is a scale or a rate. Say which, as in "
    "gamma(4, scale=250) or gamma(4, rate=0.004), or write gamma(mean=1000, sd=500).",
    "exponential": "tools differ on whether its number is a mean or a rate. Say which, as in "
    "exponential(mean=5) or exponential(rate=0.2).",
}
_DIRICHLET_RULE = "it takes a count for each state, none negative, and two or more above 0"


class Distribution(NamedTuple):
    """A family with its standard arguments, which may be arrays, and the ends that truncate it."""

    family: str
    arguments: Arguments
    low: Any = None
    high: Any = None

    @property
    def is_truncated(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def mean(self) -> float:
        if not self.is_truncated:
            return float(FAMILIES[self.family].mean(*self.arguments))
        if self.family in COUNTS:
            first, last = self.quantile(np.array([-FARTHEST_SCORE, FARTHEST_SCORE]))
            return float(first + (1 - self.cdf(np.arange(first, last))).sum())

        def weighted(score: float) -> float:
            return float(self.quantile(np.asarray(score))) * math.exp(-(score**2) / 2)

        integral = import_slowly("scipy.integrate").quad(
            weighted,
            -FARTHEST_SCORE,
            FARTHEST_SCORE,
            epsabs=0,
            epsrel=1e-10,
            limit=200,
            full_output=1,
        )
        return float(integral[0] / math.sqrt(2 * math.pi))

    @property
    def central(self) -> tuple[float, float]:
        """The interval that holds the middle ``CENTRAL_SHARE`` of it."""
        score = special().ndtri((1 + CENTRAL_SHARE) / 2)
        low, high = self.quantile(np.array([-score, score]))
        return float(low), float(high)

    def quantile(self, score: Array) -> Array:
        """Return the value at each normal score."""
        with np.errstate(all="ignore"):
            if self.is_truncated:
                below, upto = self._ends()
                score = special().ndtri(below + (upto - below) * share_of(score))
            score = np.clip(score, -FARTHEST_SCORE, FARTHEST_SCORE)
            value = FAMILIES[self.family].quantile(score, *self.arguments)
            return np.asarray(np.clip(value, self.low, self.high) if self.is_truncated else value)

    def cdf(self, value: Array) -> Array:
        """Return the chance of each value or less."""
        with np.errstate(all="ignore"):
            share = FAMILIES[self.family].cdf(value, *self.arguments)
            if not self.is_truncated:
                return np.asarray(share)
            below, upto = self._ends()
            return np.asarray(np.clip((share - below) / (upto - below), 0, 1))

    def _ends(self) -> tuple[Any, Any]:
        """Return the shares of the whole distribution that lie below its two ends."""
        cdf = FAMILIES[self.family].cdf
        below = 0.0
        if self.low is not None:
            below = cdf(np.nextafter(self.low, -np.inf), *self.arguments)
        return below, 1.0 if self.high is None else cdf(np.asarray(self.high), *self.arguments)

    def draw(self, rng: np.random.Generator, count: int) -> Array:
        if self.is_truncated or self.family not in _DRAWN_BY_NUMPY:
            return self.quantile(rng.standard_normal(count))
        arguments = [self.arguments] if self.family == "dirichlet" else self.arguments
        drawn: Array = getattr(rng, self.family)(*arguments, count)
        return drawn


class BadArguments(CellError):
    """``where`` flags the scenarios whose arguments make no distribution."""

    def __init__(self, rule: str, where: Any) -> None:
        super().__init__(rule)
        self.where = where


def names_a_distribution(text: object) -> bool:
    return isinstance(text, str) and "(" in text and text.partition("(")[0].strip().lower() in NAMES


def read_distribution(text: str, known: Callable[[str], float] | None = None) -> Distribution:
    """Return the distribution that the text names, with fixed numbers for its arguments.

    >>> read_distribution("gamma(mean=6, sd=3)").arguments
    (4.0, 1.5)
    """
    family, keys, texts = _split(text)
    numbers = [read_constant(each, known) for each in texts]
    try:
        if family != "dirichlet":
            found = distribution(family, keys, [np.float64(number) for number in numbers])
            return found._replace(arguments=tuple(map(float, found.arguments)))
        if min(numbers) < 0 or sum(count > 0 for count in numbers) < 2:
            raise BadArguments(_DIRICHLET_RULE, where=True)
    except BadArguments as error:
        raise CellError(f"{quote(text)} is not a distribution: {error}.") from None
    return Distribution(family, tuple(numbers))


@lru_cache(maxsize=1024)
def parse_distribution(text: str, tables: tuple[LookUp, ...] = ()) -> Formula:
    """Return a continuous node's cell: a distribution over formulas, or one that is certain."""
    call = _CALL.fullmatch(text)
    if call is None or is_built_in(call[1]) or any(each.name == call[1] for each in tables):
        return parse(text, tables)
    family, keys, texts = _split(text)
    if family == "dirichlet":
        raise CellError("a dirichlet is a row of probabilities, so it must be a parameter.")
    parts = [Term("text", (family,)), Term("text", (",".join(keys),))]
    parts += [_argument(each, tables) for each in texts]
    return Formula(text, Term(DISTRIBUTION, tuple(parts)))


def _argument(text: str, tables: tuple[LookUp, ...]) -> Term:
    try:
        return Term("number", (read_number(text),))
    except CellError:
        return parse(text.strip(), tables).term


def distribution_at(term: Term, known: Mapping[str, Any], *, absent: Any) -> Distribution:
    """Return a parsed distribution at these values. No argument is checked where ``absent``."""
    family, keys, *arguments = term.parts
    values = [as_numbers(argument(known)) for argument in arguments]
    return distribution(family.parts[0], keys.parts[0].split(","), values, absent=absent)


def distribution(
    family: str, keys: Sequence[str], values: Sequence[Any], *, absent: Any = np.False_
) -> Distribution:
    """Return the distribution with these keywords and values, or raise ``BadArguments``."""

    def require(holds: Any, rule: str) -> None:
        if np.any(fails := ~np.asarray(holds) & ~absent):
            raise BadArguments(rule, fails)

    stated = _by_keyword(family, keys, values)
    low = high = None
    if family not in BOUNDED:
        low = stated.pop("low", None)
        high = stated.pop("high", None)
    with np.errstate(all="ignore"):
        for value in values:
            require(np.isfinite(value), "an argument is not a number")
        require(stated.get("sd", 1) > 0, "its sd must be above 0")
        if points := _percentiles(stated):
            for lower, higher in pairwise(points.values()):
                require(lower < higher, "its percentiles must rise")
            arguments = fitted(family, points, stated)
        else:
            arguments = _standard(family, stated)
        for argument in arguments:
            require(np.isfinite(argument), FAMILIES[family].rule)
        require(FAMILIES[family].is_valid(*arguments), FAMILIES[family].rule)
        found = Distribution(family, arguments, low, high)
        if found.is_truncated:
            below, upto = found._ends()
            require(upto - below > 1e-9, "next to nothing of it lies between low and high")
    return found


def _by_keyword(family: str, keys: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    usual = next(iter(FAMILIES[family].forms), ())
    if family in _AMBIGUOUS and list(keys[: len(usual)]) == [""] * len(usual):
        raise CellError(_AMBIGUOUS[family])
    named = [
        _SYNONYMS.get(key, key) or (usual[place] if place < len(usual) else "")
        for place, key in enumerate(keys)
    ]
    if "" in named or len(set(named)) < len(named):
        hint = " Numbers take no commas, as in 1000000." if len(keys) > len(usual) > 0 else ""
        raise CellError(_ways_to_write(family) + hint)
    return dict(zip(named, values, strict=True))


def _percentiles(stated: dict[str, Any]) -> dict[float, Any]:
    """Take the percentiles out, and return their values by normal score, lowest first."""
    shares = {key: float(m[1]) / 100 for key in stated if (m := _PERCENTILE.fullmatch(key))}
    if 0 in shares.values():
        raise CellError("a percentile is above 0 and below 100. For a least value, write low=.")
    ordered = sorted(shares, key=shares.__getitem__)
    return {float(special().ndtri(shares[key])): stated.pop(key) for key in ordered}


def _standard(family: str, stated: Mapping[str, Any]) -> Arguments:
    for form, convert in FAMILIES[family].forms.items():
        if set(form) == set(stated):
            ordered = tuple(stated[key] for key in form)
            return convert(*ordered) if convert else ordered
    raise CellError(_ways_to_write(family))


def _ways_to_write(family: str) -> str:
    forms = FAMILIES[family].forms or [("p10", "p50", "p90")]
    ways = " or ".join(f"{family}({', '.join(f'{key}=' for key in form)})" for form in forms)
    return f"write {ways}."


def _split(text: str) -> tuple[str, list[str], list[str]]:
    """Return the family, each argument's keyword if it has one, and each argument."""
    if (call := _CALL.fullmatch(text)) is None:
        raise CellError(f"expected something like normal(0, 1), found {quote(text)}. {QUOTE_HINT}")
    if (family := call[1].lower()) not in NAMES:
        close = suggestion(family, NAMES)
        hint = f"{close} " if close.startswith("Did") else ""
        raise CellError(
            f"there is no distribution {quote(family)}. {hint}The distributions are "
            f"{', '.join(NAMES)}."
        )
    pairs = [_ARGUMENT.findall(each)[0] for each in _split_at_commas(call[2])]
    return family, [key.lower() for key, _ in pairs], [argument for _, argument in pairs]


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
