"""Conditional means by regression (Strong, Oakley and Brennan 2014).

The usual fit is a ridge regression on splines. One eigendecomposition of the terms serves every
penalty and every output, so the cost is the draws times the square of the terms. Where the outputs
have steps, means within cells predict better, and are used instead.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import reduce
from typing import Protocol

import numpy as np

from decisionnet.budget import check, import_slowly
from decisionnet.tensor import Array

_MOST_TERMS = 200
_DRAWS_PER_TERM = 25
_MOST_INPUTS_IN_CELLS = 2
_DRAWS_PER_CELL = (8, 32, 128)
# A direction with less than this share of the largest variance is rounding.
_NO_VARIANCE = 1e-14
_PENALTIES = np.logspace(-4, 4, 9)


class Fit(Protocol):
    """For each draw, the mean of each output given that draw's inputs."""

    fitted: Array
    left_out_error: float

    def from_only(self, draws: Array) -> Array:
        """Return the same, fitted to the flagged draws alone."""


def best_fit(inputs: Sequence[Array], outputs: Array) -> Fit:
    """Return the fit that best predicts each draw from the others."""
    inputs = [(each - each.mean()) / each.std() for each in inputs if each.std() > 0]
    fits: list[Fit] = [Splines(inputs, outputs)]
    if 1 <= len(inputs) <= _MOST_INPUTS_IN_CELLS:
        ranks = [np.searchsorted(np.sort(each), each) / len(each) for each in inputs]
        counts = [int((len(outputs) / size) ** (1 / len(inputs))) for size in _DRAWS_PER_CELL]
        fits += [Cells(ranks, outputs, count) for count in counts if count > 1]
    return min(fits, key=lambda fit: fit.left_out_error)


class Splines:
    """Each input gets a cubic spline, and groups get products as well.

    Leave-one-out validation sets how hard the fit is shrunk.
    """

    def __init__(self, inputs: list[Array], outputs: Array) -> None:
        terms = _terms(inputs) if inputs else np.zeros((len(outputs), 1))
        terms -= terms.mean(axis=0)
        variances, directions = np.linalg.eigh(terms.T @ terms)
        used = variances > _NO_VARIANCE * variances.max()
        self._basis = terms @ (directions[:, used] / np.sqrt(variances[used]))
        self._outputs = outputs

        centred = outputs - outputs.mean(axis=0)
        loadings = self._basis.T @ centred
        squares = self._basis**2

        def left_out_error(kept: Array) -> float:
            check()
            leverage = squares @ kept + 1 / len(centred)
            residuals = centred - self._basis @ (kept[:, None] * loadings)
            return float(np.einsum("ij,ij->i", residuals, residuals) @ (1 - leverage) ** -2)

        shrunk = [variances[used] / (variances[used] + penalty) for penalty in _PENALTIES]
        errors = [left_out_error(kept) for kept in shrunk]
        self.left_out_error = min(errors)
        self._kept = shrunk[int(np.argmin(errors))]
        self.fitted = outputs.mean(axis=0) + self._basis @ (self._kept[:, None] * loadings)

    def from_only(self, draws: Array) -> Array:
        centre = self._basis[draws].mean(axis=0)
        basis = self._basis[draws] - centre
        mean = self._outputs[draws].mean(axis=0)
        normal = basis.T @ basis + np.diag(1 / self._kept - 1 + _NO_VARIANCE)
        loadings = np.linalg.solve(normal, basis.T @ (self._outputs[draws] - mean))
        return np.asarray(mean + (self._basis - centre) @ loadings)


class Cells:
    """The mean in each of some cells with equally many draws, which a step does not trouble."""

    def __init__(self, ranks: Sequence[Array], outputs: Array, count: int) -> None:
        check()
        places = [(rank * count).astype(int) for rank in ranks]
        self._cells = np.ravel_multi_index(places, [count] * len(ranks))
        self._outputs = outputs
        self.fitted = self.from_only(np.ones(len(outputs), dtype=bool))
        sizes = np.bincount(self._cells)[self._cells]
        residuals = np.where(
            (sizes > 1)[:, None],
            (outputs - self.fitted) * (sizes / np.maximum(sizes - 1, 1))[:, None],
            outputs - outputs.mean(axis=0),
        )
        self.left_out_error = float(np.square(residuals).sum())

    def from_only(self, draws: Array) -> Array:
        count = int(self._cells.max()) + 1
        cells = self._cells[draws]
        outputs = self._outputs[draws]
        sizes = np.bincount(cells, minlength=count)[:, None]
        sums = np.stack([np.bincount(cells, column, count) for column in outputs.T], axis=1)
        means = np.where(sizes > 0, sums / np.maximum(sizes, 1), outputs.mean(axis=0))
        return np.asarray(means[self._cells])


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
