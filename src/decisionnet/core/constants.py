"""The constant in a value table: an amount that every policy gets, however it chooses.

Floating point holds about 16 digits, so a large constant would leave few of them for the
differences that decide. Solvers take it out of the table first, and add it to their answer.
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from decisionnet.tensor import Array

SWAMPING = 1e3
"""Beside an amount that is this many times as large, a small one starts to lose digits."""
# Entries this close together, as a share of their size, lose digits that are worth keeping.
_ALIKE = 1e-4
_TYPED_DIGITS = 13


def constant_in(table: Array, *, swamping: float = math.inf) -> float:
    """Return the constant that the entries of a value table share, or 0 if they share none.

    It is never much larger than the smallest entry, so taking it out costs no entry its digits.
    Entries that are not alike still share the one nearest zero, if that is larger than
    ``swamping``.

    >>> constant_in(np.array([1e12 + 3, 1e12 + 5, -1e15]))
    1000000000005.0
    >>> constant_in(np.array([3, 5, -1e15, -1e15]))
    0.0
    >>> constant_in(np.array([1e12 + 3, -1e15]), swamping=1000)
    1000000000003.0
    """
    sizes = np.abs(table)
    smallest = sizes.min(initial=math.inf)
    if not 0 < smallest < math.inf:
        return 0.0
    candidates = np.sort(table[sizes <= 2 * smallest])
    middle = float(candidates[len(candidates) // 2])
    alike = np.count_nonzero(np.abs(candidates - middle) <= _ALIKE * smallest)
    if alike >= min(2, table.size):
        return middle
    return nearest_zero(table) if smallest > swamping else 0.0


def nearest_zero(amounts: Array) -> float:
    """Return the amount that is nearest zero. It is a part of all the others."""
    return float(amounts.flat[np.abs(amounts).argmin()])


def size_beyond(amounts: Array | float, shared: float) -> Array:
    """Return the sizes of these amounts, leaving out a part that they all share."""
    return np.asarray(np.minimum(np.abs(amounts), np.abs(amounts - shared)))


def is_typed(number: float) -> bool:
    """Return whether a number is a short decimal, such as a person would write."""
    return float(f"{number:.{_TYPED_DIGITS}g}") == number


def as_meant(number: float) -> Fraction:
    """Return the short decimal that a number misses by at most its last digit, or else the number.

    >>> as_meant(3 * 0.1)
    Fraction(3, 10)
    """
    decimal = f"{number:.{_TYPED_DIGITS}g}"
    return Fraction(decimal if abs(float(decimal) - number) <= math.ulp(number) else number)


def less_constant(table: Array, constant: float) -> Array:
    """Return the table with a constant taken out.

    Entries that were typed as short decimals are subtracted as decimals, so that ties stay ties.

    >>> less_constant(np.array([10000.1, 10000.3]), 10000.1).tolist()
    [0.0, 0.2]
    """
    if not constant:
        return table
    rest = np.asarray(table - constant)
    decimals = _TYPED_DIGITS - math.ceil(math.log10(abs(constant)))
    if not 0 < decimals < 100:
        return rest
    rounded = np.asarray(np.round(rest, decimals))
    last_digit = np.spacing(np.maximum(np.abs(table), abs(constant)))
    return rounded if (np.abs(rounded - rest) <= last_digit).all() else rest
