"""A numeric decision's rule, as a curve through knots.

The curve is improved by letting the decision add one of several offsets to it, in each interval of
what it sees. The offsets halve in size, so a few rounds find the best amount to many digits.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from decisionnet.model.conditions import MISSING
from decisionnet.model.continuous.grids import rounded
from decisionnet.model.continuous.varying import Varying
from decisionnet.model.intervals import between, corners, knot_labels, knots_of
from decisionnet.model.rule import Rule, amount_rule
from decisionnet.questions.sampled.thresholds import FARTHEST_CUT, merged
from decisionnet.tensor import Array

_DIGITS = 6
_KNOTS_TRIED = (1, 2, 3, 5, 9, 17)
_EVEN_OFFSETS = 12
_WEIGHT_IF_NOT_MET = 1e-9


def even_offsets(ends: Sequence[float]) -> Array:
    """Return offsets from the middle that cover the range. No change is first, and wins ties."""
    steps = (ends[1] - ends[0]) / 2 * np.arange(1, _EVEN_OFFSETS + 1) / _EVEN_OFFSETS
    return np.array([0, *steps, *-steps])


def halving_offsets(ends: Sequence[float], halvings: Sequence[int]) -> Array:
    steps = (ends[1] - ends[0]) * 0.5 ** np.array(halvings[::-1])
    return np.array([0, *steps, *-steps])


def moved(curve: Rule, offsets: Varying, states: Mapping[str, Sequence[str]]) -> Rule:
    """Return the curve with these offsets added. ``states`` has each node's knots or states."""
    axes = tuple(dict.fromkeys([*curve.given, *offsets.axes]))
    places = []
    for name, own in zip(curve.given, curve.states, strict=True):
        if (knots := knots_of(states[name])) is None:
            places.append([(Varying((name,), np.arange(len(own))).over(axes), 1.0)])
        else:
            values = np.append(knots, [np.nan] * (len(states[name]) - len(knots)))
            places.append(corners(own, Varying((name,), values).over(axes)))  # type: ignore[arg-type]
    amounts = curve.amounts_at(places) + offsets.over(axes)
    listed = [states[name] for name in axes]
    return _with_amounts(curve, axes, listed, np.broadcast_to(amounts, [*map(len, listed)]))


def _with_amounts(
    curve: Rule, given: Sequence[str], states: Sequence[Sequence[str]], amounts: Array
) -> Rule:
    ends = curve.range
    assert ends is not None
    decimals = _DIGITS - 1 - math.floor(math.log10(ends[1] - ends[0]))
    return amount_rule(curve.decision, ends, given, states, np.round(amounts, decimals))


def _summed_onto(curve: Rule, figures: Varying) -> Array:
    """Return a figure of some rule's rows, for each entry of the curve."""
    extra = tuple(place for place, name in enumerate(figures.axes) if name not in curve.given)
    axes = tuple(name for name in figures.axes if name in curve.given)
    summed = Varying(axes, figures.array.sum(extra))
    return np.broadcast_to(summed.over(curve.given), curve.choices.shape)


def _usual_chances(curve: Rule) -> Array:
    """Return about how likely each entry is, since knots are evenly spaced in the normal score."""
    chances = np.ones(curve.choices.shape)
    for name, states in zip(curve.given, curve.states, strict=True):
        if (knots := knots_of(states)) is not None:
            scores = np.zeros(len(states))
            scores[: len(knots)] = np.linspace(-FARTHEST_CUT, FARTHEST_CUT, len(knots))
            chances *= Varying((name,), np.exp(-(scores**2) / 2)).over(curve.given)
    return chances


def with_gaps_filled(curve: Rule, possible: Varying) -> Rule:
    """Return the curve with a likely amount in the rows that cannot occur, beside an ``n/a``."""
    amounts = curve.amounts
    is_possible = _summed_onto(curve, possible) > 0
    for axis, states in enumerate(curve.states):
        if knots_of(states) is not None and states[-1] == MISSING:
            along = np.moveaxis(amounts, axis, 0)
            can_occur = np.moveaxis(is_possible, axis, 0)
            along[-1] = np.where(can_occur[-1], along[-1], along[(len(states) - 1) // 2])
            along[:-1] = np.where(can_occur[:-1].any(axis=0), along[:-1], along[-1])
    return _with_amounts(curve, curve.given, curve.states, amounts)


def simpler_curves(curve: Rule, chances: Varying) -> Iterator[Rule]:
    """Yield the nearest curves with few knots, fewest first. ``chances`` weighs its rows."""
    for count in _KNOTS_TRIED:
        given = list(curve.given)
        states = list(curve.states)
        amounts = curve.amounts
        weight = _summed_onto(curve, chances) + _WEIGHT_IF_NOT_MET * _usual_chances(curve)
        ends: Any = curve.range
        if count > 1:
            # An amount at an end of the range says little about where the line would go on.
            weight = np.where((amounts <= ends[0]) | (amounts >= ends[1]), 1e-6 * weight, weight)
        is_simpler = False
        for axis, own in enumerate(curve.states):
            knots = knots_of(own)
            if knots is not None and count < len(knots):
                fewer, amounts, weight = _refitted(knots, amounts, weight, axis, count)
                states[axis] = [*knot_labels(fewer), *own[len(knots) :]]
                is_simpler = True
        if is_simpler:
            yield without_idle_nodes(_with_amounts(curve, given, states, amounts))


def _refitted(
    knots: Array, amounts: Array, weights: Array, axis: int, count: int
) -> tuple[Array, Array, Array]:
    """Return fewer knots along one axis, with their amounts by least squares and their weights."""
    amounts, absent = np.split(np.moveaxis(amounts, axis, -1), [len(knots)], axis=-1)
    weights, of_absent = np.split(np.moveaxis(weights, axis, -1), [len(knots)], axis=-1)
    shares = np.cumsum(weights.reshape(-1, len(knots)).sum(axis=0))
    tail = 0.1 / count
    first, last = knots[np.searchsorted(shares, shares[-1] * np.array([tail, 1 - tail]))]
    fewer = rounded(np.linspace(first, last, count))

    lower, upper, share = between(fewer, knots)
    basis = (
        np.eye(len(fewer))[lower] * (1 - share[:, None])
        + np.eye(len(fewer))[upper] * share[:, None]
    )
    scaled = weights / weights.sum(axis=-1, keepdims=True)
    normal = np.einsum("...k,ki,kj->...ij", scaled, basis, basis)
    fitted = np.einsum("...ij,...j->...i", np.linalg.pinv(normal), (scaled * amounts) @ basis)
    return (
        fewer,
        np.moveaxis(np.concatenate([fitted, absent], axis=-1), -1, axis),
        np.moveaxis(np.concatenate([weights @ np.abs(basis), of_absent], axis=-1), -1, axis),
    )


def without_idle_nodes(curve: Rule) -> Rule:
    """Return the curve without the observations that its amount does not depend on."""
    (given, amounts), _ = merged(Varying(tuple(curve.given), curve.amounts), {})
    states = dict(zip(curve.given, curve.states, strict=True))
    return _with_amounts(curve, given, [states[name] for name in given], amounts)
