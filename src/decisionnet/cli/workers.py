"""The executor that --workers or --scheduler asks for."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from decisionnet.errors import ModelError, quote
from decisionnet.formats.extras import require_extra

_SECONDS_TO_CONNECT = 10


@contextmanager
def executor_for(workers: int | None, scheduler: str | None) -> Iterator[Executor | None]:
    if workers and scheduler:
        raise ModelError("give --workers or --scheduler, not both.")
    if scheduler:
        distributed = require_extra("distributed", "cluster")
        try:
            client = distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT)
        except (OSError, ValueError) as error:
            raise ModelError(f"no Dask scheduler answers at {quote(scheduler)}: {error}") from None
        with client:
            yield client.get_executor(pure=False)
    elif workers and workers > 1:
        from concurrent.futures import ProcessPoolExecutor
        from multiprocessing import get_context

        with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
            yield pool
    else:
        yield None
