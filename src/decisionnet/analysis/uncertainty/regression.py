"""Conditional means by regression on splines (Strong, Oakley and Brennan 2014)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from decisionnet.tensor import Array

_MOST_TERMS = 200
_DRAWS_PER_TERM = 25
_PENALTIES = np.logspace(-4, 4, 9)


class Smoother:
    """``fitted`` has, for each draw, the mean of each output given that draw's inputs.

    Each input gets a cubic spline, and groups get products as well. Leave-one-out validation sets
    how hard the fit is shrunk, so noise is not mistaken for information.
    """

    def __init__(self, inputs: Sequence[Array], outputs: Array) -> None:
        from sklearn.linear_model import RidgeCV

        inputs = [(each - each.mean()) / each.std() for each in inputs if each.std() > 0]
        self._terms = _terms(inputs) if inputs else np.zeros((len(outputs), 1))
        self._penalty = RidgeCV(_PENALTIES).fit(self._terms, outputs - outputs.mean(axis=0)).alpha_
        self.fitted = self.smooth(outputs)

    def smooth(self, outputs: Array) -> Array:
        """The same linear fit, of any outputs."""
        from sklearn.linear_model import Ridge

        ridge = Ridge(self._penalty, solver="svd").fit(self._terms, outputs)
        return np.asarray(ridge.predict(self._terms)).reshape(outputs.shape)


def _terms(inputs: list[Array]) -> Array:
    from sklearn.preprocessing import PolynomialFeatures

    count, width = len(inputs[0]), len(inputs)
    room = min(_MOST_TERMS, count // _DRAWS_PER_TERM)
    knots = int(np.clip(min(count**0.25, room / 2 / width), 2, 14))
    # Straight lines are scaled up, so that shrinking bends the fit towards them.
    terms = [10 * np.stack(inputs, axis=1), *[_spline(each, knots, 3) for each in inputs]]
    for degree in (3, 2) if width > 1 else ():
        if math.comb(width + degree, degree) <= room:
            terms.append(
                PolynomialFeatures(degree, interaction_only=True, include_bias=False).fit_transform(
                    np.stack(inputs, axis=1)
                )[:, width:]
            )
            break
    if width > 1 and (each_way := min(int(room ** (1 / width)), 7)) >= 4:
        bases = [_spline(each, each_way - 1, 2) for each in inputs]
        terms.append(reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(count, -1), bases))
    return np.hstack(terms)


def _spline(values: Array, knots: int, degree: int) -> Array:
    from sklearn.preprocessing import SplineTransformer

    places = np.unique(np.quantile(values, np.linspace(0, 1, knots)))
    return np.asarray(
        SplineTransformer(degree=degree, knots=places[:, None]).fit_transform(values[:, None])
    )
