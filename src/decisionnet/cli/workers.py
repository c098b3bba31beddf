"""The executor that --workers or --scheduler asks for."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from decisionnet.errors import ModelError


@contextmanager
def executor_for(
    workers: int | None, scheduler: str | None, *, time_limit: float | None
) -> Iterator[Executor | None]:
    if workers and scheduler:
        raise ModelError("give --workers or --scheduler, not both.")
    if scheduler:
        from decisionnet.cli.cluster import Cluster

        with Cluster(scheduler, time_limit=time_limit) as cluster:
            yield cluster
    elif workers and workers > 1:
        with _processes(workers) as pool:
            yield pool
    else:
        yield None


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    """Workers leave Ctrl-C to this process, and are ended without waiting for their work."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import active_children, get_context

    ignoring = (signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(count, get_context("spawn"), signal.signal, ignoring)
    try:
        yield pool
    finally:
        # The pool's own thread would report the end of a busy worker as an error.
        threading.excepthook = lambda _: None
        for worker in active_children():
            worker.terminate()
        pool.shutdown(cancel_futures=True)
