"""Text and tables for the terminal. Users' text is never read as markup or control codes."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import click

from decisionnet.phrases import plain
from decisionnet.views.status_line import make_way

_STYLES: dict[str, dict[str, Any]] = {
    "bold": {"bold": True},
    "dim": {"dim": True},
    "answer": {"bold": True, "fg": "green"},
    "warning": {"bold": True, "fg": "red"},
}
_NARROWEST_WRAPPED = 24
_CAPTURED: ContextVar[list[str] | None] = ContextVar("captured", default=None)


@contextmanager
def captured() -> Iterator[list[str]]:
    """Yield a list that takes the lines, in place of the terminal."""
    token = _CAPTURED.set(lines := list[str]())
    try:
        yield lines
    finally:
        _CAPTURED.reset(token)


def _echo(line: str) -> None:
    if (lines := _CAPTURED.get()) is None:
        make_way()
        click.echo(line)
    else:
        lines.append(line)


def _is_a_terminal() -> bool:
    return _CAPTURED.get() is None and sys.stdout.isatty()


def _room() -> int:
    """Lines are wrapped for a terminal, and left whole for a pipe."""
    return shutil.get_terminal_size().columns if _is_a_terminal() else sys.maxsize


def _styled(text: str, style: str | None) -> str:
    if style is None or not _is_a_terminal() or os.environ.get("NO_COLOR"):
        return text
    return click.style(text, **_STYLES[style])


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + wide - sum(unicodedata.category(char) in ("Mn", "Cf") for char in text)


def write(text: str, style: str | None) -> None:
    for line in textwrap.wrap(plain(text), _room(), break_on_hyphens=False) or [""]:
        _echo(_styled(line, style))


def write_table(
    columns: Sequence[str],
    rows: Iterable[Sequence[str]],
    right: Collection[int],
    bold: Collection[int],
) -> None:
    """Print a table. The columns numbered in ``right`` hold numbers.

    If it is too wide, the last column is wrapped, or else each row becomes a paragraph.
    """
    titles, *body = [[plain(cell) for cell in row] for row in (columns, *rows)]
    widths = [max(map(_width, column)) for column in zip(titles, *body, strict=True)]
    spare = _room() - sum(width + 2 for width in widths[:-1]) - 3
    if spare < min(widths[-1], _NARROWEST_WRAPPED):
        for row in body:
            first_bold = sorted(range(len(row)), key=lambda index: index not in bold)
            pairs = [f"{titles[index]}: {row[index]}" for index in first_bold if row[index]]
            _echo(
                textwrap.fill(
                    ", ".join(pairs), _room(), initial_indent="- ", subsequent_indent="  "
                )
            )
        return
    widths[-1] = min(widths[-1], spare)

    def line(cells: Sequence[str], style: str | None) -> None:
        shown = []
        for index, (cell, width) in enumerate(zip(cells, widths, strict=True)):
            gap = " " * (width - _width(cell))
            text = _styled(cell, style or ("bold" if index in bold else None))
            shown.append(gap + text if index in right else text + gap)
        _echo(("  " + "  ".join(shown)).rstrip())

    line(titles, "dim")
    line(["-" * width for width in widths], "dim")
    for *start, last in body:
        first, *more = textwrap.wrap(last, widths[-1]) if len(last) > widths[-1] else [last]
        line([*start, first], None)
        for rest in more:
            line([*[""] * len(start), rest], None)
