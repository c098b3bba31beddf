"""Fitted coefficients, whose uncertainty is a multivariate normal.

Each coefficient becomes a normal parameter of its own, and their covariances become correlations.
For normal margins that is the same distribution, so nothing else needs to know about fits.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, listing, quote, suggestion
from decisionnet.model.cells import CellError, is_list
from decisionnet.model.parameters.collection import parameter_fault
from decisionnet.model.parameters.formula import read_constant
from decisionnet.tensor import Array

_KEYS = ("mean", "covariance", "covariance_from")
_MOST_COEFFICIENTS = 200
_ROUNDING = 1e-10
# The two halves of a matrix that was printed to a few digits may differ by this much.
_ASYMMETRY = 1e-4


def is_a_fit(entry: Any) -> bool:
    return isinstance(entry, Mapping) and not entry.keys().isdisjoint(_KEYS[1:])


def with_fits_apart(parameters: Any, correlations: Any) -> tuple[Any, Any]:
    """Return the parameters with each fit's coefficients in its place, and all the correlations."""
    if not isinstance(parameters, Mapping) or not any(map(is_a_fit, parameters.values())):
        return parameters, correlations
    singles: dict[str, Any] = {}
    implied: list[Any] = []
    faults: list[Fault] = []
    for name, entry in parameters.items():
        try:
            own = _coefficients(str(name), entry, implied) if is_a_fit(entry) else {name: entry}
            if taken := sorted(own.keys() & singles.keys()):
                raise CellError(
                    f"the name {listing(taken)} is used twice. To give a coefficient its own "
                    "entry, take it out of its fit."
                )
            singles |= own
        except CellError as error:
            faults.append(parameter_fault(str(name), str(error)))
    if faults:
        raise ModelError(*faults)
    if correlations is None or is_list(correlations):
        correlations = [*(() if correlations is None else correlations), *implied]
    return singles, correlations


def _coefficients(fit: str, entry: Mapping[str, Any], correlations: list[Any]) -> dict[str, Any]:
    """Return a fit's parameters, and add their correlations to the list."""
    for key in entry.keys() - set(_KEYS[:2]):
        raise CellError(f"unknown key {quote(key)}. {suggestion(str(key), _KEYS)}")
    means: Any = entry.get("mean")
    if not hasattr(means, "items") or not 0 < len(means) <= _MOST_COEFFICIENTS:
        raise CellError(
            f"'mean' maps each of up to {_MOST_COEFFICIENTS} coefficients to its estimate, as in "
            "{shape: 0.37, scale: -5.49}."
        )
    estimates = {str(part): read_constant(mean) for part, mean in means.items()}
    parts = list(estimates)
    covariance = _read_covariance(entry["covariance"], parts)
    spreads = np.sqrt(np.diag(covariance))
    matrix = covariance / np.outer(spreads, spreads)
    _require_valid(matrix, parts)
    matrix = np.clip((matrix + matrix.T) / 2, -1, 1)

    names = [f"{fit} {part}" for part in parts]
    for first, second in itertools.combinations(range(len(parts)), 2):
        if matrix[first, second]:
            correlations.append([names[first], names[second], float(matrix[first, second])])
    return {
        name: {"distribution": f"normal({mean!r}, {spread!r})", "joint": fit}
        for name, mean, spread in zip(names, estimates.values(), spreads.tolist(), strict=True)
    }


def _read_covariance(written: Any, parts: list[str]) -> Array:
    """Return the matrix, from all of its rows or from their lower triangle."""
    count = len(parts)
    if hasattr(written, "loc") and {*parts} <= {*written.index} & {*written.columns}:
        written = written.loc[parts, parts].to_numpy()
    lengths = [len(row) if is_list(row) else 0 for row in written] if is_list(written) else []
    if lengths not in ([count] * count, list(range(1, count + 1))):
        raise CellError(
            f"'covariance' has a row for each of {listing(parts)}, in that order. Each row is "
            "whole, or stops at the diagonal."
        )
    matrix = np.full((count, count), np.nan)
    for place, row in enumerate(written):
        matrix[place, : len(row)] = [read_constant(cell) for cell in row]
    for part, variance in zip(parts, np.diag(matrix), strict=True):
        if not variance > 0:
            raise CellError(f"the variance of {quote(part)} is {variance:g}, and must be above 0.")
    return np.where(np.isnan(matrix), matrix.T, matrix)


def _require_valid(correlations: Array, parts: list[str]) -> None:
    for first, second in itertools.combinations(range(len(parts)), 2):
        pair = f"{quote(parts[first])} and {quote(parts[second])}"
        if abs(correlations[first, second] - correlations[second, first]) > _ASYMMETRY:
            raise CellError(
                f"the covariance of {pair} differs above and below the diagonal. Give the "
                "covariance matrix itself, and not its Cholesky factor."
            )
        if abs(correlations[first, second]) > 1 + _ROUNDING:
            raise CellError(
                f"the covariance of {pair} is too large for their variances: it makes a "
                f"correlation of {correlations[first, second]:.3g}."
            )
    for count in range(3, len(parts) + 1):
        if np.linalg.eigvalsh(correlations[:count, :count])[0] < -_ROUNDING:
            raise CellError(
                f"no coefficients can have the covariances of {listing(parts[:count])}: the "
                "matrix is not positive semi-definite. Copy it again, with more digits."
            )
