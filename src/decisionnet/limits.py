"""What a computation may spend: memory and time."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from decisionnet.errors import LimitError, ModelError, TimeLimitError

DEFAULT_TIME_LIMIT = 60.0
# The rest of the time is for the step under way to end, so that the answer is in by the limit.
_SHARE_FOR_WORK = 0.97
BYTES_PER_ENTRY = 8
OPERATIONS_PER_SECOND = 10**9
"""A rough rate for plans, which decides only what is worth trying."""
UNCERTAINTY = 8
"""An estimate at that rate may be off by this factor."""
GRACE = 1.0
"""Work of so many seconds is done whatever the time limit."""
T = TypeVar("T")


@cache
def default_max_memory() -> int:
    """Half of this machine's memory, or 4 GB where the system does not say."""
    if not hasattr(os, "sysconf"):
        return 4 * 10**9
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def format_bytes(count: float) -> str:
    """Write a number of bytes the way people say it, such as ``1.5 GB``."""
    if count >= 10**18:
        return f"about 10^{math.log10(count):.0f} bytes"
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


class CutOff(Exception):
    """Not a ``LimitError``, since those are caught in order to try another way."""


_CUT_OFF: ContextVar[float | None] = ContextVar("cut_off", default=None)


@contextmanager
def cut_off_after(seconds: float) -> Iterator[None]:
    """Work that has no bounds to stop at is dropped at its next step, by raising ``CutOff``."""
    token = _CUT_OFF.set(min(time.monotonic() + seconds, _CUT_OFF.get() or math.inf))
    try:
        yield
    finally:
        _CUT_OFF.reset(token)


def attempt_within(seconds: float, work: Callable[[], T]) -> T | None:
    """What the work gives, or None if it had to be dropped."""
    with suppress(CutOff), cut_off_after(seconds):
        return work()
    check_cut_off()
    return None


def check_cut_off() -> None:
    if (deadline := _CUT_OFF.get()) is not None and time.monotonic() > deadline:
        raise CutOff


class Budget:
    """The memory and time that one question may use. The clock starts when it is made."""

    __slots__ = ("_whole", "deadline", "max_memory")

    def __init__(self, max_memory: float | None = None, time_limit: float | None = None) -> None:
        self.max_memory = _checked("max_memory", "bytes", max_memory, default_max_memory())
        seconds = _checked("time_limit", "seconds", time_limit, DEFAULT_TIME_LIMIT)
        self.deadline = time.monotonic() + seconds * _SHARE_FOR_WORK
        self._whole: Budget | None = None

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def stop(self) -> None:
        """End the time now, as Ctrl-C does."""
        self.deadline = 0.0
        if self._whole:
            self._whole.stop()

    def within(self, seconds: float = math.inf, max_memory: float = math.inf) -> Budget:
        """A part of this budget."""
        part = Budget(min(max_memory, self.max_memory))
        part.deadline, part._whole = min(time.monotonic() + seconds, self.deadline), self
        return part

    def fits(self, entries: int) -> bool:
        return entries * BYTES_PER_ENTRY <= self.max_memory

    @property
    def entries(self) -> float:
        return self.max_memory / BYTES_PER_ENTRY

    def has_time_for(self, effort: float) -> bool:
        return effort <= OPERATIONS_PER_SECOND * self.seconds_left

    def require_time(self, effort: float, job: str) -> None:
        if not self.has_time_for(effort):
            raise TimeLimitError(f"{job} would take too long. Raise time_limit (--time-limit).")

    def require(self, entries: int, job: str) -> None:
        """Refuse ``job`` if holding this many table entries at once is over the limit."""
        check_cut_off()
        if not self.fits(entries):
            raise LimitError(
                f"{job} needs {format_bytes(entries * BYTES_PER_ENTRY)} of memory, and the limit "
                f"is {format_bytes(self.max_memory)}. Raise max_memory (--max-memory), or make "
                "the model smaller."
            )


def _checked(name: str, unit: str, given: float | None, default: float) -> float:
    if given is None:
        return default
    if isinstance(given, str) or not given >= 0:
        raise ModelError(f"{name} must be a number of {unit}, 0 or more, not {given!r}.")
    return given
