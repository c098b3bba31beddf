"""Names and numbers as users write them."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Container, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from decisionnet.errors import ModelError, quote

_DECIMAL = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_NUMBER = re.compile(rf"({_DECIMAL})\s*(?:(%)|/\s*({_DECIMAL}))?")
_COMMA_INSIDE = re.compile(r"\d,\d")

COMMA_HINT = (
    "A comma separates entries: write decimals with a point (0.5, not 0,5) and leave out "
    "thousands separators."
)
LARGEST_NUMBER = 1e150
ROW_SUM_TOLERANCE = 1e-4


class CellError(ValueError):
    """A cell that is not a usable number. The message says why."""


class NumberError(CellError):
    """``problem`` is the message without its advice, which is for our own model file."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"{problem} {advice}".rstrip())
        self.problem = problem


def is_list(item: object) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim > 0
    return isinstance(item, Sequence) and not isinstance(item, str | bytes)


def as_list(items: Any) -> list[Any]:
    """Several items, or one on its own."""
    return list(items) if is_list(items) or isinstance(items, set | frozenset) else [items]


def as_text(item: object) -> str | None:
    """Return a name or state as text, or None if it is a collection.

    Python numbers are spelt out.
    """
    if isinstance(item, str | numbers.Number | np.generic):
        return str(item)
    return None


def describe(item: object) -> str:
    """Say what was found, without printing a large structure."""
    if item is None or (isinstance(item, str) and not item):
        return "nothing"
    if (text := as_text(item)) is not None:
        return quote(text)
    return "a list" if is_list(item) else "a mapping" if hasattr(item, "keys") else repr(type(item))


def read_number(cell: Any) -> float:
    """Return a number, a fraction such as ``1/3`` or a percentage such as ``30%``."""
    if isinstance(cell, str):
        number = _parse(cell)
    elif isinstance(cell, np.ndarray) and cell.ndim == 0:
        return read_number(cell.item())
    elif isinstance(cell, numbers.Number | np.bool_) and not isinstance(cell, complex):
        try:
            number = float(cell)  # type: ignore[arg-type]
        except OverflowError:
            number = math.inf
    else:
        raise CellError(f"expected a number, found {describe(cell)}.")
    if math.isnan(number):
        raise CellError("NaN is not a number.")
    if abs(number) > LARGEST_NUMBER:
        raise NumberError(
            f"{describe(cell)} is too large: the limit is {LARGEST_NUMBER:g}.",
            "To rule an option out, list it under the decision's 'forbidden'.",
        )
    return number


def read_numbers(cells: Any) -> np.ndarray[Any, Any]:
    """Return a list of cells as a new array."""
    given = np.asarray(cells) if hasattr(cells, "dtype") else None
    is_plain = given is not None and given.ndim == 1 and given.dtype.kind in "iuf"
    if is_plain and (np.abs(cells) <= LARGEST_NUMBER).all():
        return np.array(cells, dtype=float)
    return np.array([read_number(cell) for cell in cells])


def may_be_formula(cell: object) -> bool:
    """Return whether a cell is meant as something other than a number, even a faulty one."""
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell.strip()):
        return False
    return not re.fullmatch(r"[-+]?[\d\s.,;%]*", cell)


def _parse(text: str) -> float:
    # Word processors and web pages turn a hyphen into a minus sign.
    match = _NUMBER.fullmatch(text.strip().replace("\N{MINUS SIGN}", "-"))
    if match is None:
        hint = COMMA_HINT if _COMMA_INSIDE.search(text) else "Write it like 0.25, 1/4 or 25%."
        raise NumberError(f"expected a number, found {describe(text)}.", hint)
    number, percent, divisor = match.groups()
    if percent:
        return float(number) / 100
    if divisor is None:
        return float(number)
    if float(divisor) == 0:
        raise CellError(f"{quote(text)} divides by zero.")
    return float(number) / float(divisor)


def read_count(count: object, name: str, least: int) -> int:
    if not isinstance(count, int | np.integer) or count < least:
        raise ModelError(f"{name} must be a whole number, {least} or more, not {count!r}.")
    return int(count)


def fresh_name(name: str, *taken: Container[Any]) -> str:
    """Return a name for a node that we add, which is none of those that are taken."""
    while any(name in names for names in taken):
        name += "'"
    return name


def loosely(label: str) -> str:
    """Return a label in one form, however its case, spaces and accents were typed or saved."""
    return " ".join(normalize("NFKC", label).removeprefix("'").casefold().split())
