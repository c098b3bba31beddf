"""Work in chunks, here or through an executor. What a chunk gives never depends on who runs it."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from decisionnet.errors import WorkerError
from decisionnet.limits import check_cut_off

T = TypeVar("T")
Counter = Callable[[int, int], None]
"""Hears how much is done, and of how much."""

SCHEDULER_LOST = "The connection to the scheduler was lost. Check that it runs, and try again."
_MOST_WAITING = 256
# Slices are large, so few wait at once. A cluster with more workers than this leaves some idle.
SLICES_AHEAD = 32
_FOR_SLICES: ContextVar[Executor | None] = ContextVar("for_slices", default=None)


@contextmanager
def slices_through(executor: Executor | None) -> Iterator[None]:
    """Any plan that is sliced inside hands its slices to this. Workers do their own in turn."""
    token = _FOR_SLICES.set(executor)
    try:
        yield
    finally:
        _FOR_SLICES.reset(token)


def slices_in_order(work: Callable[..., T], slices: Iterable[tuple[Any, ...]]) -> Iterator[T]:
    for result in in_order(work, slices, _FOR_SLICES.get(), SLICES_AHEAD):
        check_cut_off()
        yield result


def in_order(
    work: Callable[..., T],
    chunks: Iterable[tuple[Any, ...]],
    executor: Executor | None,
    ahead: int = _MOST_WAITING,
) -> Iterator[T]:
    """``work(*chunk)`` for each chunk. Only so many are handed out ahead of the one that is due."""
    if executor is None:
        yield from (work(*chunk) for chunk in chunks)
        return
    waiting: deque[Future[T]] = deque()
    try:
        for chunk in chunks:
            waiting.append(executor.submit(work, *chunk))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except Exception as error:
        if failure := _executor_failure(error):
            raise WorkerError(failure) from error
        raise
    finally:
        for future in waiting:
            future.cancel()


def _executor_failure(error: Exception) -> str | None:
    """Return what to tell the user, if the error comes from the executor and not from the work."""
    if isinstance(error, BrokenExecutor):
        return "A worker died, perhaps for lack of memory. Use fewer workers."
    # Dask is an extra, and none of its errors can arise unless it has been imported.
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    if isinstance(error, distributed.KilledWorker):
        return (
            "Each worker that took one piece of the work died, perhaps for lack of memory. Give "
            "the workers more, or lower max_memory (--max-memory)."
        )
    # Dask cancels the work when it loses the scheduler. It then refuses more, in older versions
    # with a plain Exception.
    refusal = getattr(distributed.client, "ClosedClientError", Exception)
    if isinstance(error, CancelledError | ConnectionError) or type(error) is refusal:
        return SCHEDULER_LOST
    return None
