"""A progress bar on standard error, for searches that take a while."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from decisionnet.limits import DEFAULT_TIME_LIMIT
from decisionnet.phrases import number

_QUIET_SECONDS = 0.5
_KEEPS = "Ctrl-C keeps what is found so far"


@contextmanager
def bounds_bar(time_limit: float | None) -> Iterator[Callable[[float, float], None]]:
    """Shows the bounds and their gap, against the time limit."""
    started = time.monotonic()
    with _bar(_KEEPS) as update:

        def show(lower: float, upper: float) -> None:
            text = f"{number(lower)} to {number(upper)}, gap {number(upper - lower, 2)}"
            update(text, time.monotonic() - started, time_limit or DEFAULT_TIME_LIMIT)

        yield show


@contextmanager
def count_bar(hint: str = _KEEPS) -> Iterator[Callable[[int, int], None]]:
    with _bar(hint) as update:
        yield lambda done, total: update(f"{done:,} of {total:,}", done, total)


@contextmanager
def _bar(hint: str) -> Iterator[Callable[[str, float, float], None]]:
    """It appears only on a terminal, and only once the work has taken a while."""
    started, bars = time.monotonic(), list[Any]()
    with ExitStack() as stack:

        def update(text: str, done: float, total: float) -> None:
            if time.monotonic() - started < _QUIET_SECONDS or not sys.stderr.isatty():
                return
            if not bars:
                from rich.console import Console
                from rich.progress import BarColumn, Progress

                columns = ("{task.description}", BarColumn(), hint)
                bars.append(
                    stack.enter_context(
                        Progress(*columns, console=Console(stderr=True), transient=True)
                    )
                )
                bars[0].add_task("")
            bars[0].update(0, description=text, completed=done, total=total)

        yield update
