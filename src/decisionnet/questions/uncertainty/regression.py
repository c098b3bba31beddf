"""Conditional means by regression on splines (Strong, Oakley and Brennan 2014).

The fit is a ridge regression. One eigendecomposition of the terms serves every penalty and every
output, so the cost is the draws times the square of the terms. The estimate is consistent as the
draws grow, but a fit that is too stiff can miss some of the mean.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from decisionnet.budget import check, import_slowly
from decisionnet.tensor import Array

_MOST_TERMS = 200
_DRAWS_PER_TERM = 25
# A direction with less than this share of the largest variance is rounding.
_NO_VARIANCE = 1e-14
_PENALTIES = np.logspace(-4, 4, 9)


class Smoother:
    """``fitted`` has, for each draw, the mean of each output given that draw's inputs.

    Each input gets a cubic spline, and groups get products as well. Leave-one-out validation sets
    how hard the fit is shrunk, so noise is not mistaken for information.
    """

    def __init__(self, inputs: Sequence[Array], outputs: Array) -> None:
        inputs = [(each - each.mean()) / each.std() for each in inputs if each.std() > 0]
        terms = _terms(inputs) if inputs else np.zeros((len(outputs), 1))
        terms -= terms.mean(axis=0)
        variances, directions = np.linalg.eigh(terms.T @ terms)
        used = variances > _NO_VARIANCE * variances.max()
        self._basis = terms @ (directions[:, used] / np.sqrt(variances[used]))

        centred = outputs - outputs.mean(axis=0)
        loadings = self._basis.T @ centred
        squares = self._basis**2

        def left_out_error(kept: Array) -> float:
            check()
            leverage = squares @ kept + 1 / len(centred)
            residuals = centred - self._basis @ (kept[:, None] * loadings)
            return float(np.einsum("ij,ij->i", residuals, residuals) @ (1 - leverage) ** -2)

        shrunk = [variances[used] / (variances[used] + penalty) for penalty in _PENALTIES]
        self._kept = min(shrunk, key=left_out_error)
        self.fitted = self.smooth(outputs)

    def smooth(self, outputs: Array) -> Array:
        """Return the same linear fit, of any outputs."""
        mean = outputs.mean(axis=0)
        loadings = self._basis.T @ (outputs - mean)
        return np.asarray(mean + self._basis @ (self._kept[:, None] * loadings))


def _terms(inputs: list[Array]) -> Array:

    count = len(inputs[0])
    width = len(inputs)
    room = min(_MOST_TERMS, count // _DRAWS_PER_TERM)
    knots = int(np.clip(min(count**0.25, room / 2 / width), 2, 14))
    # Straight lines are scaled up, so that shrinking bends the fit towards them.
    terms = [10 * np.stack(inputs, axis=1), *[_spline(each, knots, 3) for each in inputs]]
    for degree in (3, 2) if width > 1 else ():
        if math.comb(width + degree, degree) <= room:
            groups = [
                each
                for size in range(2, degree + 1)
                for each in itertools.combinations(inputs, size)
            ]
            terms.append(np.stack([math.prod(group) for group in groups], axis=1))
            break
    if width > 1 and (each_way := min(int(room ** (1 / width)), 7)) >= 4:
        bases = [_spline(each, each_way - 1, 2) for each in inputs]
        terms.append(reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(count, -1), bases))
    return np.hstack(terms)


def _spline(values: Array, knots: int, degree: int) -> Array:
    interpolate = import_slowly("scipy.interpolate")
    check()
    inner = np.unique(np.quantile(values, np.linspace(0, 1, knots)))
    steps = np.arange(1, degree + 1)
    before = inner[0] - (inner[1] - inner[0]) * steps[::-1]
    after = inner[-1] + (inner[-1] - inner[-2]) * steps
    basis = interpolate.BSpline.design_matrix(
        values, np.concatenate([before, inner, after]), degree
    )
    return np.asarray(basis.toarray())
