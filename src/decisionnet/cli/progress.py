"""A progress bar on standard error, for searches that take a while."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from decisionnet.budget import DEFAULT_TIME_LIMIT
from decisionnet.phrases import number

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_DRAWS = 0.1
_WIDTH = 20
_KEEPS = "Ctrl-C keeps what is found so far"


@contextmanager
def bounds_bar(time_limit: float | None) -> Iterator[Callable[[float, float], None]]:
    """Show the bounds and their gap, against the time limit."""
    started = time.monotonic()
    with _bar() as update:

        def show(lower: float, upper: float) -> None:
            text = f"{number(lower)} to {number(upper)}, gap {number(upper - lower, 2)}"
            update(text, time.monotonic() - started, time_limit or DEFAULT_TIME_LIMIT)

        yield show


@contextmanager
def count_bar() -> Iterator[Callable[[int, int], None]]:
    with _bar() as update:
        yield lambda done, total: update(f"{done:,} of {total:,}", done, total)


@contextmanager
def _bar() -> Iterator[Callable[[str, float, float], None]]:
    """Draw on one line of a terminal, once the work has taken a while, and clear it at the end."""
    due = time.monotonic() + _QUIET_SECONDS
    drawn = 0

    def draw(line: str) -> None:
        nonlocal drawn
        line = line[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line:<{drawn}}\r", end="", file=sys.stderr, flush=True)
        drawn = len(line)

    def update(text: str, done: float, total: float) -> None:
        nonlocal due
        if time.monotonic() >= due and sys.stderr.isatty():
            due = time.monotonic() + _SECONDS_BETWEEN_DRAWS
            filled = "#" * round(_WIDTH * min(done / total, 1))
            draw(f"[{filled:.<{_WIDTH}}] {text}. {_KEEPS}")

    try:
        yield update
    finally:
        if drawn:
            draw("")
