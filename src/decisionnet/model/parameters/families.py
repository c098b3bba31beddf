"""The families of distributions. Every function here works on arrays of arguments.

A family's quantile function takes a *normal score*: the standard normal quantile of the share. That
keeps far tails precise, and is the scale on which correlations are stated.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import import_slowly
from decisionnet.model.parameters.splines import tabulated
from decisionnet.tensor import Array

Arguments = tuple[Any, ...]
Forms = Mapping[tuple[str, ...], Callable[..., Arguments] | None]


class Family(NamedTuple):
    """One family.

    Attributes
    ----------
    forms
        Each way to write it, with what turns that into the standard arguments. The first is the
        one that can go without keywords.
    is_valid, rule
        Which standard arguments make a distribution, and the same in words.
    quantile, cdf, mean
        Functions of the standard arguments. The first two take a score or a value before those.
    """

    forms: Forms
    is_valid: Callable[..., Any]
    rule: str
    quantile: Callable[..., Any]
    cdf: Callable[..., Any]
    mean: Callable[..., Any]


def special() -> Any:
    return import_slowly("scipy.special")


def share_of(score: Array) -> Array:
    return np.asarray(special().ndtr(score))


def _minus_log_share(score: Array) -> Array:
    return np.asarray(-special().log_ndtr(score))


def _beta_by_moments(mean: Any, sd: Any) -> Arguments:
    count = mean * (1 - mean) / sd**2 - 1
    return mean * count, (1 - mean) * count


def _lognormal_by_moments(mean: Any, sd: Any) -> Arguments:
    variance = np.log1p((sd / mean) ** 2)
    return np.log(mean) - variance / 2, np.sqrt(variance)


def _gumbel_by_moments(mean: Any, sd: Any) -> Arguments:
    scale = sd * math.sqrt(6) / math.pi
    return mean - np.euler_gamma * scale, scale


@tabulated
def _beta_quantile(score: Array, alpha: Any, beta: Any) -> Any:
    return special().betaincinv(alpha, beta, share_of(score))


@tabulated
def _gamma_quantile(score: Array, shape: Any) -> Any:
    return special().gammaincinv(shape, share_of(score))


@tabulated
def _student_quantile(score: Array, df: Any) -> Any:
    return -np.sign(score) * special().stdtrit(df, share_of(-np.abs(score)))


def _beta_cdf(x: Array, alpha: Any, beta: Any) -> Any:
    return special().betainc(alpha, beta, np.clip(x, 0, 1))


def _pert_shapes(low: Any, mode: Any, high: Any) -> Arguments:
    peak = (mode - low) / (high - low)
    return 1 + 4 * peak, 5 - 4 * peak


def _triangular_quantile(score: Array, low: Any, mode: Any, high: Any) -> Any:
    share = share_of(score)
    peak = (mode - low) / (high - low)
    rising = np.sqrt(share * peak)
    falling = 1 - np.sqrt((1 - share) * (1 - peak))
    return low + (high - low) * np.where(share < peak, rising, falling)


def _triangular_cdf(x: Array, low: Any, mode: Any, high: Any) -> Any:
    place = np.clip((x - low) / (high - low), 0, 1)
    peak = (mode - low) / (high - low)
    falling = np.where(place < 1, 1 - (1 - place) ** 2 / (1 - peak), 1.0)
    return np.where(place < peak, place**2 / peak, falling)


def _binomial_cdf(x: Array, count: Any, chance: Any) -> Any:
    whole = np.clip(np.floor(x), 0, count)
    below = special().betainc(np.maximum(count - whole, 1), whole + 1, 1 - chance)
    return np.where(x < 0, 0.0, np.where(whole < count, below, 1.0))


def _poisson_cdf(x: Array, mean: Any) -> Any:
    return np.where(x < 0, 0.0, special().pdtr(np.clip(np.floor(x), 0, 1e300), mean))


def _counted(name: str) -> Callable[..., Any]:
    """Return the quantile function of one of scipy's distributions of counts."""

    def quantile(score: Array, *arguments: Any) -> Any:
        family = getattr(import_slowly("scipy.stats"), name)
        return np.maximum(family.ppf(share_of(score), *arguments), 0)

    return quantile


def _through_points(x: Array, xs: Arguments, ys: Arguments) -> Any:
    """Return the broken line through the points, continued straight beyond the outer ones."""
    result: Any = np.nan
    for place in range(len(xs) - 1):
        slope = (ys[place + 1] - ys[place]) / (xs[place + 1] - xs[place])
        line = ys[place] + slope * (x - xs[place])
        result = np.where(x >= xs[place], line, result) if place else line
    return result


def _percentiles_mean(*points: Any) -> Any:
    scores = points[::2]
    values = points[1::2]
    slopes = np.diff(values) / np.diff(scores)
    mean = values[0] - slopes[0] * scores[0]
    for score, bend in zip(scores[1:-1], np.diff(slopes), strict=True):
        density = math.exp(-(score**2) / 2) / math.sqrt(2 * math.pi)
        mean += bend * (density - score * share_of(-score))
    return mean


def _in_order(low: Any, mode: Any, high: Any) -> Any:
    return (low <= mode) & (mode <= high) & (low < high)


def _both_positive(first: Any, second: Any) -> Any:
    return (first > 0) & (second > 0)


_IN_ORDER = "write low, mode, high, in that order"
_POSITIVE = "its arguments must be above 0"

FAMILIES = {
    "normal": Family(
        {("mean", "sd"): None},
        lambda _, sd: sd > 0,
        "its sd must be above 0",
        lambda score, mean, sd: mean + sd * score,
        lambda x, mean, sd: share_of((x - mean) / sd),
        lambda mean, _: mean,
    ),
    "lognormal": Family(
        {("meanlog", "sdlog"): None, ("mean", "sd"): _lognormal_by_moments},
        lambda meanlog, sdlog: (sdlog > 0) & (meanlog + sdlog**2 / 2 < 300),
        "its two numbers are on the log scale, and the second is above 0. On the natural scale, "
        "write mean= and sd=",
        lambda score, meanlog, sdlog: np.exp(meanlog + sdlog * score),
        lambda x, meanlog, sdlog: share_of((np.log(np.maximum(x, 0)) - meanlog) / sdlog),
        lambda meanlog, sdlog: math.exp(meanlog + sdlog**2 / 2),
    ),
    "beta": Family(
        {("alpha", "beta"): None, ("mean", "sd"): _beta_by_moments},
        _both_positive,
        "alpha and beta must be above 0, or if it has a mean and sd, sd^2 < mean * (1 - mean)",
        _beta_quantile,
        _beta_cdf,
        lambda alpha, beta: alpha / (alpha + beta),
    ),
    "gamma": Family(
        {
            ("shape", "scale"): None,
            ("shape", "rate"): lambda shape, rate: (shape, 1 / rate),
            ("mean", "sd"): lambda mean, sd: ((mean / sd) ** 2, sd**2 / mean),
        },
        _both_positive,
        _POSITIVE,
        lambda score, shape, scale: scale * _gamma_quantile(score, shape),
        lambda x, shape, scale: special().gammainc(shape, np.maximum(x, 0) / scale),
        lambda shape, scale: shape * scale,
    ),
    "uniform": Family(
        {("low", "high"): None},
        lambda low, high: low < high,
        "low must be below high",
        lambda score, low, high: low + (high - low) * share_of(score),
        lambda x, low, high: np.clip((x - low) / (high - low), 0, 1),
        lambda low, high: (low + high) / 2,
    ),
    "triangular": Family(
        {("low", "mode", "high"): None},
        _in_order,
        _IN_ORDER,
        _triangular_quantile,
        _triangular_cdf,
        lambda *points: sum(points) / 3,
    ),
    "pert": Family(
        {("low", "mode", "high"): None},
        _in_order,
        _IN_ORDER,
        lambda score, a, b, c: a + (c - a) * _beta_quantile(score, *_pert_shapes(a, b, c)),
        lambda x, a, b, c: _beta_cdf((x - a) / (c - a), *_pert_shapes(a, b, c)),
        lambda low, mode, high: (low + 4 * mode + high) / 6,
    ),
    "weibull": Family(
        {("shape", "scale"): None},
        _both_positive,
        _POSITIVE,
        lambda score, shape, scale: scale * _minus_log_share(-score) ** (1 / shape),
        lambda x, shape, scale: -np.expm1(-((np.maximum(x, 0) / scale) ** shape)),
        lambda shape, scale: scale * special().gamma(1 + 1 / shape),
    ),
    "gumbel": Family(
        {("location", "scale"): None, ("mean", "sd"): _gumbel_by_moments},
        lambda _, scale: scale > 0,
        "its scale must be above 0",
        lambda score, location, scale: location - scale * np.log(_minus_log_share(score)),
        lambda x, location, scale: np.exp(-np.exp((location - x) / scale)),
        lambda location, scale: location + np.euler_gamma * scale,
    ),
    "exponential": Family(
        {("mean",): None, ("rate",): lambda rate: (1 / rate,)},
        lambda mean: mean > 0,
        "its mean or rate must be above 0",
        lambda score, mean: mean * _minus_log_share(-score),
        lambda x, mean: -np.expm1(-np.maximum(x, 0) / mean),
        lambda mean: mean,
    ),
    "student_t": Family(
        {("df", "location", "scale"): None, ("df",): lambda df: (df, 0.0, 1.0)},
        lambda df, _, scale: (df > 2) & (scale > 0),
        "its scale must be above 0, and df above 2, or it has no variance",
        lambda score, df, location, scale: location + scale * _student_quantile(score, df),
        lambda x, df, location, scale: special().stdtr(df, (x - location) / scale),
        lambda _, location, __: location,
    ),
    "binomial": Family(
        {("n", "p"): None},
        lambda n, p: (n >= 0) & (n % 1 == 0) & (p >= 0) & (p <= 1),
        "n must be a whole number, and p from 0 to 1",
        _counted("binom"),
        _binomial_cdf,
        lambda n, p: n * p,
    ),
    "poisson": Family(
        {("mean",): None},
        lambda mean: mean >= 0,
        "its mean cannot be negative",
        _counted("poisson"),
        _poisson_cdf,
        lambda mean: mean,
    ),
    # Its standard arguments are each percentile's score and then its value.
    "percentiles": Family(
        {},
        lambda *points: len(points) >= 4,
        "it takes two or more percentiles, as in percentiles(p10=4, p50=6, p90=11)",
        lambda score, *points: _through_points(score, points[::2], points[1::2]),
        lambda x, *points: share_of(_through_points(x, points[1::2], points[::2])),
        _percentiles_mean,
    ),
}
COUNTS = ("binomial", "poisson")
BOUNDED = ("uniform", "triangular", "pert")
"""For these, ``low`` and ``high`` are arguments. They truncate the others."""
