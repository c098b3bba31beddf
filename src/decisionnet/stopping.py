"""Why a question stops short, and the watch that it keeps for Ctrl-C and a cancel event."""

from __future__ import annotations

import math
import signal
import threading
import time
from enum import StrEnum
from threading import Event

# A question that ends sooner than this leaves Ctrl-C to Python.
_SECONDS_BEFORE_LISTENING = 0.02


class Stop(StrEnum):
    """Why an answer is short of exact or complete."""

    TIME_LIMIT = "time_limit"
    MAX_MEMORY = "max_memory"
    CANCEL = "cancel"
    INTERRUPT = "interrupt"
    GAP = "gap"
    PRECISION = "precision"


class Watch:
    """Whether one question has been stopped, and which limits it has met."""

    __slots__ = (
        "cancel",
        "limit_met",
        "listed",
        "listen_from",
        "listening",
        "lists_until",
        "outer",
        "reason",
        "reported",
        "stopped_at",
    )

    def __init__(self, cancel: Event | None, outer: Watch | None, now: float) -> None:
        self.cancel = cancel
        self.outer = outer
        self.stopped_at = math.inf
        self.reason: Stop | None = None
        self.limit_met: Stop | None = None
        self.reported = False
        self.listed = 0
        self.lists_until = math.inf
        self.listening = False
        owns_ctrl_c = outer is None and threading.current_thread() is threading.main_thread()
        self.listen_from = now + _SECONDS_BEFORE_LISTENING if owns_ctrl_c else math.inf

    def poll(self, now: float) -> float:
        """Return when the question was stopped, or infinity if it has not been."""
        if now > self.listen_from and threading.current_thread() is threading.main_thread():
            self._listen()
        if self.reason is None:
            if self.cancel is not None and self.cancel.is_set():
                self.stop(Stop.CANCEL)
            elif self.outer is not None and self.outer.poll(now) < math.inf:
                self.stopped_at = self.outer.stopped_at
                self.reason = self.outer.reason
        return self.stopped_at

    def stop(self, reason: Stop) -> None:
        if self.reason is None:
            self.stopped_at = time.monotonic()
            self.reason = reason

    def _listen(self) -> None:
        self.listen_from = math.inf
        # A program that handles Ctrl-C in its own way keeps doing so.
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self.listening = True
            signal.signal(signal.SIGINT, self._on_ctrl_c)

    def _on_ctrl_c(self, *_: object) -> None:
        if self.reason is Stop.INTERRUPT:
            raise KeyboardInterrupt
        self.stop(Stop.INTERRUPT)

    def close(self) -> None:
        self.listen_from = math.inf
        if self.listening:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self.outer is not None:
            self.outer.reported |= self.reported
            self.outer.limit_met = self.limit_met or self.outer.limit_met
