"""Survival distributions, with the arguments that R's flexsurv gives them (Jackson 2016).

Each is defined by its cumulative hazard. Its curve and a cycle's probability follow from that, and
a hazard ratio multiplies it. An argument outside its range gives NaN.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from decisionnet.budget import import_slowly
from decisionnet.tensor import Array

# Where a curve has underflowed to 0, the difference of two hazards must still be a number.
_LARGEST_HAZARD = 1e100
# Below this, the generalised gamma is nearer to its log-normal limit than it can be calculated.
_SMALLEST_Q = 1e-6


def _special() -> Any:
    return import_slowly("scipy.special")


def _above_zero(argument: Array) -> Array:
    return np.where(argument > 0, argument, np.nan)


def _from_zero(argument: Array) -> Array:
    return np.where(argument >= 0, argument, np.nan)


def _power(time: Array, shape: Array) -> Array:
    return np.where(shape > 0, time**shape, np.nan)


def _of_shares(gone: Array, left: Array) -> Array:
    """Return the cumulative hazard, from whichever of the two shares has more digits."""
    return np.where(gone < 0.5, -np.log1p(-gone), -np.log(left))


def _exponential(time: Array, rate: Array) -> Any:
    return _from_zero(rate) * time


def _weibull(time: Array, shape: Array, scale: Array) -> Any:
    return _power(time / _above_zero(scale), shape)


def _weibull_ph(time: Array, shape: Array, scale: Array) -> Any:
    return _from_zero(scale) * _power(time, shape)


def _gompertz(time: Array, shape: Array, rate: Array) -> Any:
    return _from_zero(rate) * time * _special().exprel(shape * time)


def _lognormal(time: Array, meanlog: Array, sdlog: Array) -> Any:
    return -_special().log_ndtr((meanlog - np.log(time)) / _above_zero(sdlog))


def _loglogistic(time: Array, shape: Array, scale: Array) -> Any:
    return np.log1p(_weibull(time, shape, scale))


def _gamma(time: Array, shape: Array, rate: Array) -> Any:
    arguments = (_above_zero(shape), _above_zero(rate) * time)
    return _of_shares(_special().gammainc(*arguments), _special().gammaincc(*arguments))


def _generalised_gamma(time: Array, mu: Array, sigma: Array, q: Array) -> Any:
    """Return the hazard in Prentice's form, which is log-normal at ``q = 0``."""
    shape = 1 / np.maximum(np.abs(q), _SMALLEST_Q) ** 2
    scaled = shape * np.exp(q * (np.log(time) - mu) / _above_zero(sigma))
    lower = _special().gammainc(shape, scaled)
    upper = _special().gammaincc(shape, scaled)
    hazard = _of_shares(np.where(q > 0, lower, upper), np.where(q > 0, upper, lower))
    return np.where(np.abs(q) < _SMALLEST_Q, _lognormal(time, mu, sigma), hazard)


def _from_time_zero(hazard: Callable[..., Any]) -> Callable[..., Array]:
    def bounded(time: Array, *arguments: Array) -> Array:
        return np.asarray(np.minimum(hazard(np.maximum(time, 0), *arguments), _LARGEST_HAZARD))

    return bounded


CUMULATIVE_HAZARDS = {
    family: (_from_time_zero(hazard), arguments)
    for family, hazard, arguments in (
        ("exponential", _exponential, ("rate",)),
        ("weibull", _weibull, ("shape", "scale")),
        ("weibull_ph", _weibull_ph, ("shape", "scale")),
        ("gompertz", _gompertz, ("shape", "rate")),
        ("lognormal", _lognormal, ("meanlog", "sdlog")),
        ("loglogistic", _loglogistic, ("shape", "scale")),
        ("gamma", _gamma, ("shape", "rate")),
        ("gengamma", _generalised_gamma, ("mu", "sigma", "Q")),
    )
}
"""For each family its function of the time and its arguments, and the names of those."""
