"""From a rule over many small intervals to a few thresholds that a person can read."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from decisionnet.model.conditions import MISSING
from decisionnet.model.continuous.grids import rounded
from decisionnet.model.continuous.varying import Varying
from decisionnet.model.parameters.families import share_of
from decisionnet.model.rule import Rule
from decisionnet.tensor import Array

_MOST_THRESHOLDS_REFINED = 12
_MOST_THRESHOLDS_PROBED = 4
_PARTS = 12
FARTHEST_CUT = 2.6
_WEIGHT_OFF_THE_POLICY = 0.01


def are_whole(values: Array) -> bool:
    return bool((values % 1 == 0).all())


def cuts_and_knots(values: Array, count: int) -> tuple[Array, Array]:
    """Return thresholds between up to ``count`` intervals, and a number within each."""
    distinct, times = np.unique(values, return_counts=True)
    if len(distinct) == 0:
        return distinct, np.zeros(1)
    if len(distinct) <= 2 * count:
        return distinct[1:] if are_whole(distinct) else (distinct[1:] + distinct[:-1]) / 2, distinct
    is_atom = times > len(values) / (4 * count)
    spread = values[~np.isin(values, distinct[is_atom])]
    shares = share_of(np.linspace(-FARTHEST_CUT, FARTHEST_CUT, count + 1))
    ends = rounded(np.quantile(spread if len(spread) else values, shares, method="nearest"))
    if len(ends) < 3:
        ends = distinct[[0, len(distinct) // 2, -1]]
    if are_whole(distinct):
        ends = np.unique([*np.ceil(ends), *distinct[is_atom], *(distinct[is_atom] + 1)])
    elif is_atom.any():
        # A value that has a probability of its own gets an interval to itself.
        width = 10.0 ** math.floor(math.log10(np.diff(ends).min() / 100))
        atoms = distinct[is_atom]
        ends = np.unique(
            [
                min(ends[0], atoms[0]) - width,
                *ends,
                *atoms,
                *(atoms + width),
                max(ends[-1], atoms[-1]) + 2 * width,
            ]
        )
    return ends[1:-1], (ends[1:] + ends[:-1]) / 2


def choices_of(rule: Rule) -> Varying:
    return Varying(tuple(rule.given), rule.choices)


def following(choices: Varying, earlier: Mapping[str, Varying]) -> Varying:
    """Return the choices where each of the earlier decisions takes its own."""
    for name, chosen in earlier.items():
        if name in choices.axes:
            axes = tuple(dict.fromkeys([*chosen.axes, *choices.axes]))
            place = axes.index(name)
            taken = np.take_along_axis(choices.over(axes), chosen.over(axes), place)
            choices = Varying(axes[:place] + axes[place + 1 :], taken.squeeze(place))
    return choices


def smoothed(rule: Rule, numeric: Sequence[str], sign: int, price: float) -> Array:
    """Return the rule's choices, with no switch along a numeric node that gains next to nothing.

    Along each, dynamic programming finds the best run of choices at a price for each switch, which
    is a share of what is at stake.
    """
    axes = [place for place, name in enumerate(rule.given) if name in numeric]
    if not axes or not rule.has_figures:
        return rule.choices
    figures = rule.figures()
    shape = (*rule.choices.shape, len(rule.options))
    values = sign * figures.values.reshape(shape)
    chances = figures.probability.reshape(*shape[:-1], 1)
    allowed = figures.allowed.reshape(shape)
    counts = {a: rule.choices.shape[a] - (rule.states[a][-1] == MISSING) for a in axes}

    # Where the policy never comes, the rule is still wanted for the values of other options.
    is_met = chances.sum(axis=tuple(axes), keepdims=True) > 0
    usual = math.prod(_margin(chances, axis, counts[axis]) for axis in axes)
    chances = np.where(is_met, chances, _WEIGHT_OFF_THE_POLICY * usual)
    best = np.nan_to_num(values, nan=-np.inf).max(axis=-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        losses = np.nan_to_num(chances * (best - values), nan=0.0, posinf=0.0, neginf=0.0)
    stakes = losses.max(axis=-1)
    losses = np.where(allowed, losses, np.inf)

    longest = max(axes, key=counts.__getitem__)
    choices = _best_runs(rule.choices, losses, price * stakes, longest, counts[longest])
    if len(axes) > 1:
        for axis in axes:
            choices = _joined(choices, losses, price * stakes.sum(), axis, counts[axis])
    return choices


def _margin(chances: Array, axis: int, count: int) -> Array:
    """Return the chance of each interval along one axis, or even chances if none is ever met."""
    others = tuple(each for each in range(chances.ndim) if each != axis)
    margin = chances.sum(axis=others, keepdims=True)
    return np.asarray(margin if margin.ravel()[:count].any() else np.full(margin.shape, 1 / count))


def _best_runs(choices: Array, losses: Array, prices: Array, axis: int, count: int) -> Array:
    """Return the choices that lose least along one axis, at a price for each switch."""
    losses = np.moveaxis(losses, axis, 0)[:count]
    price = prices.sum(axis=axis)[..., None] + 1e-300
    totals = [losses[0]]
    for loss in losses[1:]:
        totals.append(loss + np.minimum(totals[-1], totals[-1].min(axis=-1, keepdims=True) + price))
    choices = np.moveaxis(choices.copy(), axis, 0)
    choices[count - 1] = totals[-1].argmin(axis=-1)
    for place in reversed(range(count - 1)):
        stays = np.arange(losses.shape[-1]) == choices[place + 1][..., None]
        choices[place] = (totals[place] + np.where(stays, 0.0, price)).argmin(axis=-1)
    return np.moveaxis(choices, 0, axis)


def _joined(choices: Array, losses: Array, allowance: float, axis: int, count: int) -> Array:
    """Return the choices with runs of intervals made like a neighbour, while that loses little."""
    choices = np.moveaxis(choices.copy(), axis, 0)
    losses = np.moveaxis(losses, axis, 0)

    def loss(run: slice, chosen: Array) -> float:
        return float(np.take_along_axis(losses[run].sum(axis=0), chosen[..., None], -1).sum())

    while True:
        changes = [p for p in range(1, count) if (choices[p] != choices[p - 1]).any()]
        runs = [slice(*ends) for ends in pairwise([0, *changes, count])]
        offers = [
            (loss(run, choices[other.start]) - loss(run, choices[run.start]), run, other.start)
            for pair in pairwise(runs)
            for run, other in (pair, pair[::-1])
        ]
        cost, run, source = min(offers, key=lambda offer: offer[0], default=(np.inf, 0, 0))
        if not cost <= allowance:
            return np.moveaxis(choices, 0, axis)
        choices[run] = choices[source]
        allowance -= max(cost, 0.0)


def merged(choices: Varying, cuts: Mapping[str, Array]) -> tuple[Varying, dict[str, Array]]:
    """Return the choices with neighbours that are alike joined, and the thresholds that are left.

    A node that the choice does not depend on at all is dropped.
    """
    axes, array = choices
    left = {}
    for name in choices.axes:
        axis = axes.index(name)
        along = np.moveaxis(array, axis, 0)
        changes = (along[1:] != along[:-1]).any(axis=tuple(range(1, along.ndim)))
        if not changes.any():
            axes = axes[:axis] + axes[axis + 1 :]
            array = along[0]
        elif name in cuts:
            count = len(cuts[name])
            left[name] = cuts[name][changes[:count]]
            array = np.compress(
                [True, *changes[:count], *[True] * len(changes[count:])], array, axis
            )
    return Varying(axes, np.asarray(array)), left


def refined(cuts: Array, thresholds: Array, coarse: Array) -> Array:
    """Return ``coarse`` with the intervals on both sides of each threshold cut finer."""
    if len(thresholds) > _MOST_THRESHOLDS_REFINED or len(cuts) < 2:
        return cuts
    # The outer intervals have no end, so they are probed well beyond their neighbours' width.
    reach = np.ptp(cuts) / 4
    outer = [cuts[0] - reach, *cuts, cuts[-1] + reach]
    places = np.searchsorted(cuts, thresholds)
    finer = [rounded(np.linspace(outer[p], outer[p + 2], _PARTS + 1)) for p in places]
    return np.unique(np.concatenate([coarse, thresholds, *finer]))


def around(thresholds: Array, cuts: Array) -> Array:
    """Return the thresholds, with cuts ever nearer to each, which show if it should be moved."""
    if len(thresholds) > _MOST_THRESHOLDS_PROBED or len(cuts) < 2:
        return thresholds
    gaps = np.diff(cuts)[np.clip(np.searchsorted(cuts, thresholds) - 1, 0, len(cuts) - 2)]
    steps = 0.25 ** np.arange(1, 6)
    return np.unique(thresholds[:, None] + gaps[:, None] * [0, *steps, *-steps])
