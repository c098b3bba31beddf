"""Correlations between uncertain quantities, as a Gaussian copula on their normal scores."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from decisionnet.errors import Fault, listing, quote, suggestion
from decisionnet.model.cells import CellError, as_text, describe, is_list, read_number
from decisionnet.tensor import Array

Correlations = tuple[tuple[str, str, float], ...]
_ROUNDING = 1e-10
_KEY = "correlations"


def read_correlations(written: Any, names: Collection[str], faults: list[Fault]) -> Correlations:
    """Return the triples. ``names`` are the quantities that can be correlated."""
    if written is not None and not is_list(written):
        message = f"{quote(_KEY)} is a list, as in [[price, volume, 0.5]], not {describe(written)}."
        faults.append(Fault(message, path=(_KEY,)))
        return ()
    triples: dict[frozenset[str], tuple[str, str, float]] = {}
    for place, entry in enumerate(() if written is None else written):
        try:
            first, second, correlation = _read_triple(entry, names)
            if frozenset((first, second)) in triples:
                raise CellError(f"{quote(first)} and {quote(second)} are listed twice.")
            triples[frozenset((first, second))] = (first, second, correlation)
        except CellError as error:
            faults.append(Fault(f"{quote(_KEY)}: {error}", path=(_KEY, place)))
    read = tuple(triples.values())
    if clashing := _clashing(read):
        stated = [f"{a} and {b} at {each:g}" for a, b, each in read if {a, b} <= set(clashing)]
        message = (
            f"no quantities can have all of these correlations: {'; '.join(stated[:10])}. A pair "
            f"that is not listed has 0. Weaken some, or list the other pairs of "
            f"{listing(clashing)}."
        )
        faults.append(Fault(message, path=(_KEY,)))
    return read


def _read_triple(entry: Any, names: Collection[str]) -> tuple[str, str, float]:
    if not is_list(entry) or len(entry) != 3:
        raise CellError("each entry is two names and a number, as in [[price, volume, 0.5]].")
    first, second = (as_text(name) or "" for name in entry[:2])
    for name in (first, second):
        if name not in names:
            raise CellError(
                f"{quote(name)} is neither a single parameter without listed draws, nor a node "
                f"that has a distribution and exists once. {suggestion(name, list(names))}"
            )
    correlation = read_number(entry[2])
    if first == second or abs(correlation) > 1:
        raise CellError("a correlation is between two different names, and is from -1 to 1.")
    return first, second, correlation


def correlated_names(correlations: Correlations) -> list[str]:
    return list(dict.fromkeys(name for *pair, _ in correlations for name in map(str, pair)))


def matrix_of(correlations: Correlations, names: Sequence[str]) -> Array:
    place = {name: index for index, name in enumerate(names)}
    matrix = np.eye(len(names))
    for first, second, correlation in correlations:
        if first in place and second in place:
            matrix[place[first], place[second]] = matrix[place[second], place[first]] = correlation
    return matrix


def _clashing(correlations: Correlations) -> list[str]:
    """Return a few names whose correlations cannot hold together, if there are any."""

    def clash(names: Sequence[str]) -> bool:
        return len(names) > 2 and np.linalg.eigvalsh(matrix_of(correlations, names))[0] < -_ROUNDING

    names = correlated_names(correlations)
    if not clash(names):
        return []
    for name in list(names):
        if clash(others := [each for each in names if each != name]):
            names = others
    return names


def mixing(correlations: Correlations, names: Sequence[str]) -> Array:
    """Return the lower triangle that turns independent scores into these quantities' scores."""
    return np.linalg.cholesky(matrix_of(correlations, names) + 2 * _ROUNDING * np.eye(len(names)))
