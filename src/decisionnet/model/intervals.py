"""How a rule names the values of a numeric node: as intervals, or as the knots of a curve.

An interval holds its lower end and not its upper one. Between a curve's knots, and beyond the outer
ones, its amount follows a straight line. Either list may end with ``n/a``.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from decisionnet.model.cells import CellError, read_number
from decisionnet.model.conditions import MISSING
from decisionnet.model.parameters.formula import state_number
from decisionnet.tensor import Array

ANY = "any"
NOWHERE = -1
_KNOT = "at "
_DIGITS_OF_A_LAST_PLACE = 3
_PATTERNS = [
    r"(?:below|under|less than|<) ?(?P<high>\S+)",
    r"(?:at most|up to|<=) ?(?P<top>\S+)",
    r"(?P<top>\S+) or less",
    r"(?:at least|from|>=) ?(?P<low>\S+)",
    r"(?P<low>\S+) or more",
    r"(?:above|over|more than|>) ?(?P<bottom>\S+)",
    r"(?:above (?P<bottom>\S+)|(?:from )?(?P<low>\S+)) to "
    r"(?:at most (?P<top>\S+)|(?:below )?(?P<high>\S+))",
]


def written(number: float) -> str:
    """Return a number with every digit that it has."""
    return repr(float(number) + 0.0).removesuffix(".0")


def interval_labels(cuts: Sequence[float] | Array) -> list[str]:
    """Return the names of the intervals that these thresholds make.

    >>> interval_labels([4, 10.5])
    ['below 4', '4 to below 10.5', '10.5 or more']
    >>> interval_labels([4, math.nextafter(9, 10)])
    ['below 4', '4 to at most 9', 'above 9']
    """
    if not len(cuts):
        return [ANY]
    starts, ends = zip(*map(_words_for, cuts), strict=True)
    inner = [f"{start} to {end}" for start, end in zip(starts, ends[1:], strict=False)]
    last = starts[-1] if starts[-1].startswith("above") else f"{starts[-1]} or more"
    return [ends[0], *inner, last]


def _words_for(cut: float) -> tuple[str, str]:
    """Return how the interval that starts at a threshold begins, and how the one before it ends.

    "Above 85" is held as the next float after 85, which would otherwise print with every digit.
    """
    before = written(math.nextafter(cut, -math.inf))
    if len(before) + _DIGITS_OF_A_LAST_PLACE < len(written(cut)):
        return f"above {before}", f"at most {before}"
    return written(cut), f"below {written(cut)}"


def read_interval(label: str) -> tuple[float, float] | None:
    """Return the ends of the interval that the text names, if it names one."""
    if label == ANY:
        return -math.inf, math.inf
    for pattern in _PATTERNS:
        if match := re.fullmatch(pattern, label.strip()):
            try:
                ends = {key: read_number(text) for key, text in match.groupdict().items() if text}
            except CellError:
                continue
            low = math.nextafter(ends["bottom"], math.inf) if "bottom" in ends else -math.inf
            high = math.nextafter(ends["top"], math.inf) if "top" in ends else math.inf
            return ends.get("low", low), ends.get("high", high)
    return None


def intervals_of(states: Sequence[str]) -> Array | None:
    """Return a row with the two ends of each state but ``n/a``, if they are all intervals."""
    ends = []
    for state in states[: -1 if states[-1] == MISSING else None]:
        if (interval := read_interval(state)) is None:
            return None
        ends.append(interval)
    return np.array(ends).reshape(-1, 2)


def joined_intervals(states: Sequence[str]) -> list[str]:
    """Return the states with neighbouring intervals as one, if they are all intervals.

    >>> joined_intervals(["below 4", "4 to below 9", "12 or more"])
    ['below 9', '12 or more']
    """
    if (ends := intervals_of(states)) is None or not _are_as_written(states, ends):
        return list(states)
    starts = [low for low in ends[:, 0] if low not in ends[:, 1]]
    stops = [high for high in ends[:, 1] if high not in ends[:, 0]]
    labels = []
    for low, high in zip(starts, stops, strict=True):
        cuts = [end for end in (low, high) if math.isfinite(end)]
        labels.append(interval_labels(cuts)[math.isfinite(low)])
    return [*labels, *states[len(ends) :]]


def as_ranges(some: Sequence[str], states: Sequence[str]) -> list[str]:
    """Return some of a node's states, with each run of neighbouring numbers as a range.

    >>> as_ranges(["0", "1", "2", "5"], ["0", "1", "2", "3", "4", "5"])
    ['0 to 2', '5']
    """
    if not are_rising_numbers(states):
        return joined_intervals(some) if some[1:] else list(some)
    place = {state: index for index, state in enumerate(states)}
    runs: list[list[str]] = []
    for state in sorted(some, key=lambda each: place.get(each, len(place))):
        is_next = runs and state != MISSING and place.get(state) == place.get(runs[-1][-1], -2) + 1
        if is_next:
            runs[-1].append(state)
        else:
            runs.append([state])
    return [f"{run[0]} to {run[-1]}" if run[1:] else run[0] for run in runs]


def are_rising_numbers(states: Sequence[str]) -> bool:
    """Return whether the states are three or more numbers in order, with any ``n/a`` last."""
    numbers = [state_number(state) for state in states if state != MISSING]
    return len(numbers) > 2 and all(low < high for low, high in pairwise(numbers))


def _are_as_written(states: Sequence[str], ends: Array) -> bool:
    """Return whether these are a rule's own intervals in order, and no states that look alike."""
    labels = interval_labels(np.unique(ends[np.isfinite(ends)]))
    return [label for label in labels if label in states] == [*states[: len(ends)]]


def cuts_of(states: Sequence[str]) -> Array:
    """Return the thresholds of a list of intervals. Knots have none."""
    ends = intervals_of(states)
    return np.zeros(0) if ends is None else np.unique(ends[np.isfinite(ends)])


def knot_labels(knots: Sequence[float] | Array) -> list[str]:
    return [_KNOT + written(knot) for knot in knots]


def read_knot(label: str) -> float | None:
    try:
        return read_number(label.removeprefix(_KNOT))
    except CellError:
        return None


def knots_of(states: Sequence[str]) -> Array | None:
    """Return the numbers of a list of knots, if that is what it is."""
    listed = states[: -1 if states[-1] == MISSING else None]
    knots = [read_knot(state) if state.startswith(_KNOT) else None for state in listed]
    return None if None in knots or not knots else np.array(knots, dtype=float)


def place_in(states: Sequence[str], values: Array) -> Array:
    """Return the place of the interval that holds each value, or ``NOWHERE``. NaN is ``n/a``."""
    ends = intervals_of(states)
    assert ends is not None
    places = np.full(np.shape(values), NOWHERE)
    if len(ends):
        order = np.argsort(ends[:, 0])
        found = order[np.maximum(np.searchsorted(ends[order, 0], values, side="right") - 1, 0)]
        is_inside = (ends[found, 0] <= values) & (values < ends[found, 1])
        places = np.where(is_inside, found, NOWHERE)
    if states[-1] == MISSING:
        return np.where(np.isnan(values), len(states) - 1, places)
    return np.where(np.isnan(values) & (states[0] == ANY), 0, places)


def between(points: Array, values: Array) -> tuple[Array, Array, Array]:
    """Return the two neighbouring points of each value, and the weight of the upper one.

    Beyond the outer points the weight is outside 0 to 1.
    """
    if len(points) == 1:
        first = np.zeros(np.shape(values), dtype=int)
        return first, first, np.zeros(np.shape(values))
    lower = np.clip(np.searchsorted(points, values) - 1, 0, len(points) - 2)
    return lower, lower + 1, (values - points[lower]) / (points[lower + 1] - points[lower])


def corners(states: Sequence[str], values: Array) -> list[tuple[Array, Array | float]]:
    """Return the places among the states, each with its weight, that stand for these values."""
    if (knots := knots_of(states)) is None:
        return [(place_in(states, values), 1.0)]
    is_missing = np.isnan(values)
    lower, upper, weight = between(knots, np.where(is_missing, knots[0], values))
    absent = len(knots) if states[-1] == MISSING else NOWHERE
    return [
        (np.where(is_missing, absent, lower), 1 - weight),
        (np.where(is_missing, absent, upper), weight),
    ]


def entries_at(table: Array, places: Sequence[Array], otherwise: Any) -> Array:
    """Return a table's entries at these places, and ``otherwise`` where one is ``NOWHERE``."""
    is_nowhere: Any = False
    for each in places:
        is_nowhere = is_nowhere | (each == NOWHERE)
    return np.where(is_nowhere, otherwise, table[tuple(places)])
