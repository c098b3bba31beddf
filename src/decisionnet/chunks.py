"""Work in chunks, here or through an executor. What a chunk gives never depends on who runs it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from decisionnet.errors import LimitError
from decisionnet.limits import check_cut_off

T = TypeVar("T")
Counter = Callable[[int, int], None]
"""Hears how much is done, and of how much."""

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
    except BrokenExecutor:
        raise LimitError("A worker died, perhaps for lack of memory. Use fewer workers.") from None
    finally:
        for future in waiting:
            future.cancel()
