"""The executor that --workers or --scheduler asks for."""

from __future__ import annotations

import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from typing import Any

import decisionnet as dn
from decisionnet.budget import import_slowly, running_budget
from decisionnet.errors import ModelError

# A job's first pieces show what the others will take, and that there are enough to share.
_FIRST_PIECES = 4
_SECONDS_BEFORE_STARTING = 0.2
_SECONDS_WORTH_SENDING = 0.01
# A large result must also be worth the wait for it to come back.
_BYTES_IN_A_SECOND = 100_000_000


@contextmanager
def shared_out(
    workers: int | None, scheduler: str | None, *, time_limit: float | None
) -> Iterator[None]:
    """Open the executor that the options ask for, for every question under the running deadline."""
    if workers and scheduler:
        raise ModelError("give --workers or --scheduler, not both.")
    budget = running_budget()
    with ExitStack() as opened:
        if scheduler:
            from decisionnet.cli.cluster import Cluster

            budget.executor = opened.enter_context(Cluster(scheduler, time_limit=time_limit))
        elif workers and workers > 1:
            budget.executor = opened.enter_context(LocalWorkers(workers))
        try:
            yield
        finally:
            budget.executor = None


class LocalWorkers(Executor):
    """Processes that take work only once they are ready, and only work that is worth sending.

    Until then it is done here. So a job that is over before they could help never waits for them.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: Executor | None = None
        self._starting: list[Future[None]] = []
        self._job: object = None
        self._seconds: list[float] = []
        self._worth_sending = _SECONDS_WORTH_SENDING

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        """Take one piece of a job. All the pieces of one job come with the same ``work``."""
        if work is not self._job:
            self._job = work
            self._seconds = []
        is_long = len(self._seconds) >= _FIRST_PIECES and self._seconds[-1] > self._worth_sending
        if is_long and self._pool and any(each.done() for each in self._starting):
            return self._pool.submit(work, *arguments, **options)
        if is_long and not self._pool and sum(self._seconds) > _SECONDS_BEFORE_STARTING:
            self._start()
        future: Future[Any] = Future()
        started = time.monotonic()
        future.set_result(work(*arguments, **options))
        self._seconds.append(time.monotonic() - started)
        if len(self._seconds) == _FIRST_PIECES:
            size = len(pickle.dumps(future.result()))
            self._worth_sending = _SECONDS_WORTH_SENDING + size / _BYTES_IN_A_SECOND
        return future

    def _start(self) -> None:
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        self._pool = ProcessPoolExecutor(self._count, get_context("spawn"), _get_ready)
        self._starting = [self._pool.submit(time.sleep, 0) for _ in range(self._count)]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the workers without waiting for their work."""
        if self._pool:
            from multiprocessing import active_children

            # The pool's own thread would report the end of a busy worker as an error.
            threading.excepthook = lambda _: None
            for worker in active_children():
                worker.terminate()
            self._pool.shutdown(cancel_futures=True)


def _get_ready() -> None:
    """Leave Ctrl-C to the main process, and import what most work needs."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for name in ("psa", "simulate", "voi_table"):
        getattr(dn, name)
    import_slowly("scipy.special")
