"""Headings, sentences and tables. They go to the terminal, unless they are being collected."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from decisionnet.budget import Stop
from decisionnet.phrases import number
from decisionnet.views import terminal


class Text(NamedTuple):
    text: str
    style: str | None


class Table(NamedTuple):
    """The columns numbered in ``right`` hold numbers."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    right: Collection[int]
    bold: Collection[int]


Block = Text | Table
_COLLECTED: ContextVar[list[Block] | None] = ContextVar("collected", default=None)


@contextmanager
def collected() -> Iterator[list[Block]]:
    token = _COLLECTED.set(blocks := list[Block]())
    try:
        yield blocks
    finally:
        _COLLECTED.reset(token)


def say(text: str = "", style: str | None = None) -> None:
    if (blocks := _COLLECTED.get()) is None:
        terminal.write(text, style)
    elif text:
        blocks.append(Text(text, style))


def heading(text: str) -> None:
    say()
    say(text, "bold")


def table(
    columns: Sequence[str],
    rows: Iterable[Sequence[str]],
    right: Collection[int] = (),
    bold: Collection[int] = (),
) -> None:
    if (blocks := _COLLECTED.get()) is None:
        terminal.write_table(columns, rows, right, bold)
    else:
        blocks.append(Table(columns, list(rows), right, bold))


def on_the_command_line(text: str) -> str:
    """Return the text if it is for the terminal, where advice about options makes sense."""
    return text if _COLLECTED.get() is None else ""


def amount(value: float, unit: str | None) -> str:
    """Return an amount with its unit. A page gets fewer digits than the terminal."""
    text = number(value, 10) if _COLLECTED.get() is None else number(value, grouped=True)
    return f"{text} {unit or ''}".rstrip()


def recall_note(recall: str) -> str:
    """Return the recall, for the terminal. A page explains it once, among its assumptions."""
    return on_the_command_line(f"Recall: {recall}.")


def not_shown(what: str) -> None:
    say(f"Not shown: {what}{on_the_command_line(' (--all)')}.", "dim")


def show_stop(stopped_because: str | None) -> None:
    """Say that an answer was cut short, where that is the reason for what it lacks."""
    if sentence := stop_in_words(stopped_because):
        say(sentence, "dim")


def stop_in_words(stopped_because: str | None) -> str | None:
    if stopped_because == Stop.TIME_LIMIT:
        return f"The time limit cut this short{on_the_command_line(' (--time-limit)')}."
    if stopped_because in (Stop.CANCEL, Stop.INTERRUPT):
        return "This was stopped before it was finished."
    return None
