"""Text and tables for the terminal. Users' text is never read as markup or control codes."""

from __future__ import annotations

import sys
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

_DIRECTION_CONTROLS = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_PIPED_WIDTH = 10_000


def plain(text: str) -> str:
    """The text with anything that would steer the terminal spelt out."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in ("Cc", "Cs") or char in _DIRECTION_CONTROLS
        else char
        for char in text
    )


@cache
def console() -> Console:
    from rich.console import Console

    width = None if sys.stdout.isatty() else _PIPED_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def say(text: str = "", style: str | None = None) -> None:
    console().print(plain(text), style=style)


def heading(text: str) -> None:
    say()
    say(text, "bold")


def table(
    columns: Sequence[str],
    rows: Iterable[Sequence[str]],
    right: Collection[int] = (),
    bold: Collection[int] = (),
) -> None:
    """Print a table. The columns numbered in ``right`` hold numbers."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Table
    from rich.text import Text

    shown = Table(box=SIMPLE_HEAD, show_edge=False, header_style="dim")
    for index, title in enumerate(columns):
        shown.add_column(
            Text(plain(title)),
            justify="right" if index in right else "left",
            style="bold" if index in bold else None,
            overflow="fold",
        )
    for row in rows:
        shown.add_row(*[Text(plain(cell)) for cell in row])
    console().print(shown)


def number(value: float | None, digits: int = 6) -> str:
    """A number to this many significant digits, in full unless it is tiny or huge."""
    if value is None:
        return "?"
    text = f"{value:.{digits}g}"
    return f"{value:.0f}" if "e+" in text and abs(value) < 1e15 else text


def amount(value: float, unit: str | None) -> str:
    return f"{number(value, 10)} {unit or ''}".rstrip()


def percent(probability: float | None) -> str:
    if probability is None:
        return "?"
    if 0.9995 <= probability < 1 - 1e-12:
        return ">99.9%"
    return f"{100 * probability:.3g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def names(items: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
