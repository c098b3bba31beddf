"""Work in chunks, here or through an executor. What a chunk gives never depends on who runs it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import Any, TypeVar

from decisionnet.errors import LimitError

T = TypeVar("T")
Counter = Callable[[int, int], None]
"""Hears how much is done, and of how much."""

_MOST_WAITING = 256


def in_order(
    work: Callable[..., T], chunks: Iterable[tuple[Any, ...]], executor: Executor | None
) -> Iterator[T]:
    """``work(*chunk)`` for each chunk. Only so many are handed out ahead of the one that is due."""
    if executor is None:
        yield from (work(*chunk) for chunk in chunks)
        return
    waiting: deque[Future[T]] = deque()
    try:
        for chunk in chunks:
            waiting.append(executor.submit(work, *chunk))
            if len(waiting) >= _MOST_WAITING:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenExecutor:
        raise LimitError("A worker died, perhaps for lack of memory. Use fewer workers.") from None
    finally:
        for future in waiting:
            future.cancel()
