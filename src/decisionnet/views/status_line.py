"""The line of a terminal on which a slow command shows that it is still working."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from contextvars import ContextVar

_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_DRAWS = 0.1


class StatusLine:
    """A thread draws it. ``bar`` is the latest word from the work itself, if it gives any."""

    def __init__(self) -> None:
        self.bar: str | None = None
        self._started = time.monotonic()
        self._due = self._started + _QUIET_SECONDS
        self._drawn = 0
        self._lock = threading.Lock()

    def keep_drawing(self, ended: threading.Event) -> None:
        while not ended.wait(_SECONDS_BETWEEN_DRAWS):
            with self._lock:
                now = time.monotonic()
                if now >= self._due:
                    self._draw(self.bar or f"Working, {now - self._started:.0f} s")

    def clear(self) -> None:
        """Make way for other output, and stay away for a while."""
        with self._lock:
            self._due = time.monotonic() + _QUIET_SECONDS
            if self._drawn:
                self._draw("")

    def _draw(self, line: str) -> None:
        line = line[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line:<{self._drawn}}\r", end="", file=sys.stderr, flush=True)
        self._drawn = len(line)


STATUS_LINE: ContextVar[StatusLine | None] = ContextVar("line", default=None)


def make_way() -> None:
    """Clear the line, before anything else is printed."""
    if line := STATUS_LINE.get():
        line.clear()
