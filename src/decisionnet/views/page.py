"""Headings, sentences and tables. They go to the terminal, unless they are being collected."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from decisionnet.phrases import quantity
from decisionnet.stopping import Stop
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
_VERBOSE: ContextVar[bool] = ContextVar("verbose", default=False)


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


def is_for_the_terminal() -> bool:
    return _COLLECTED.get() is None


def on_the_command_line(text: str) -> str:
    """Return the text if it is for the terminal, where advice about options makes sense."""
    return text if is_for_the_terminal() else ""


@contextmanager
def verbosely(*, wanted: bool) -> Iterator[None]:
    token = _VERBOSE.set(wanted)
    try:
        yield
    finally:
        _VERBOSE.reset(token)


def amount(value: float, unit: str | None) -> str:
    """Return an amount with its unit, and with more digits if they are asked for."""
    return quantity(value, unit, 10 if _VERBOSE.get() else 6)


def footnote(sure: str, *, method: str | None = None, recall: str | None = None) -> None:
    """Say how sure an answer is. The method and the recall are added only if they are asked for."""
    remarks = [sure]
    if _VERBOSE.get():
        remarks += [f"Method: {method}."] if method else []
        remarks += [f"Recall: {recall}."] if recall else []
    if text := " ".join(filter(None, remarks)):
        say(text, "dim")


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
