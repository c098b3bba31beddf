"""A line on standard error that shows the progress of any command that takes a while."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from decisionnet.budget import DEFAULT_TIME_LIMIT
from decisionnet.phrases import number
from decisionnet.views.status_line import STATUS_LINE, StatusLine

_WIDTH = 20
_KEEPS = "Ctrl-C keeps what is found so far"


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show, if standard error is a terminal, how the work inside is getting on."""
    if not sys.stderr.isatty():
        yield
        return
    line = StatusLine()
    ended = threading.Event()
    drawing = threading.Thread(target=line.keep_drawing, args=[ended], daemon=True)
    drawing.start()
    token = STATUS_LINE.set(line)
    try:
        yield
    finally:
        STATUS_LINE.reset(token)
        ended.set()
        drawing.join()
        line.clear()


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
    line = STATUS_LINE.get() or StatusLine()

    def update(text: str, done: float, total: float) -> None:
        filled = "#" * round(_WIDTH * min(done / total, 1))
        line.bar = f"[{filled:.<{_WIDTH}}] {text}. {_KEEPS}"

    try:
        yield update
    finally:
        line.bar = None
