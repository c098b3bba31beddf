"""A progress bar on standard error, for searches that take a while."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from decisionnet.cli.terminal import number
from decisionnet.limits import DEFAULT_TIME_LIMIT

_QUIET_SECONDS = 0.5


@contextmanager
def bounds_bar(time_limit: float | None) -> Iterator[Callable[[float, float], None] | None]:
    """Shows the bounds and their gap, against the time limit. Only a terminal gets it."""
    started, bars = time.monotonic(), list[Any]()
    with ExitStack() as stack:

        def show(lower: float, upper: float) -> None:
            if (elapsed := time.monotonic() - started) < _QUIET_SECONDS:
                return
            if not bars:
                bars.append(stack.enter_context(_bar()))
                bars[0].add_task("", total=time_limit or DEFAULT_TIME_LIMIT)
            text = f"{number(lower)} to {number(upper)}, gap {number(upper - lower, 2)}"
            bars[0].update(0, description=text, completed=elapsed)

        yield show if sys.stderr.isatty() else None


def _bar() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = (
        "{task.description}",
        BarColumn(),
        TimeElapsedColumn(),
        "Ctrl-C keeps the best so far",
    )
    return Progress(*columns, console=Console(stderr=True), transient=True)
