"""The executor that --workers or --scheduler asks for."""

from __future__ import annotations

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
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
            yield pool
    else:
        yield None
