"""A Dask cluster as an executor that gives up when nobody is there to do the work.

Dask itself waits without end for a worker to join, or for a silent scheduler to speak.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from typing import Any

from decisionnet.chunks import SCHEDULER_LOST
from decisionnet.errors import ModelError, WorkerError, quote
from decisionnet.formats.extras import require_extra

_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 10
_SECONDS_OF_SILENCE = 30
_SECONDS_BETWEEN_CHECKS = 0.5
_SECONDS_TO_CLOSE = 2


class Cluster(Executor):
    """Work waits for a worker for ten seconds, or for half of ``time_limit`` if that is given."""

    def __init__(self, address: str, *, time_limit: float | None) -> None:
        distributed = require_extra("distributed", "cluster")
        try:
            self._client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT)
        except (OSError, ValueError) as error:
            raise ModelError(f"no Dask scheduler answers at {quote(address)}: {error}") from None
        self._address = address
        self._patience = _SECONDS_FOR_A_WORKER if time_limit is None else time_limit / 2
        self._executor: Executor = self._client.get_executor(pure=False)
        self._pending: set[Future[Any]] = set()
        self._closing = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        future = self._executor.submit(work, *arguments, **options)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._closing.set()
        # A scheduler that is gone cannot acknowledge the goodbye.
        with suppress(OSError):
            self._client.close(timeout=_SECONDS_TO_CLOSE)

    def _watch(self) -> None:
        last_served = time.monotonic()
        while not self._closing.wait(_SECONDS_BETWEEN_CHECKS):
            try:
                is_served = not self._pending or self._has_workers()
            except Exception:  # Dask reports a lost connection in many ways.
                self._fail(SCHEDULER_LOST)
                continue
            if is_served:
                last_served = time.monotonic()
            elif time.monotonic() - last_served > self._patience:
                self._fail(
                    f"The Dask cluster at {quote(self._address)} has had no workers for "
                    f"{self._patience:g} s. Start some, or wait longer with --time-limit."
                )

    def _has_workers(self) -> bool:
        return bool(self._client.nthreads(callback_timeout=_SECONDS_OF_SILENCE))

    def _fail(self, message: str) -> None:
        for future in self._pending.copy():
            with suppress(InvalidStateError):
                future.set_exception(WorkerError(message))
