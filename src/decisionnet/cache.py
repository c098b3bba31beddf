"""A small cache for what depends on a model's structure alone."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

T = TypeVar("T")

_MOST_ENTRIES = 256
# Plans for larger models hold much memory, and take little time beside their arithmetic.
_MOST_NODES = 2000
_KEPT: OrderedDict[Hashable, Any] = OrderedDict()
_LOCK = threading.Lock()


def cached(key: tuple[object, ...], make: Callable[[], T], *, nodes: int) -> T:
    """Return what ``make`` gives for a model of this many nodes, and keep it under the key.

    What is kept is shared between threads, so it must never change. It must hold no table.
    """
    if nodes > _MOST_NODES:
        return make()
    with _LOCK:
        if key in _KEPT:
            _KEPT.move_to_end(key)
            return cast(T, _KEPT[key])
    made = make()
    with _LOCK:
        _KEPT[key] = made
        if len(_KEPT) > _MOST_ENTRIES:
            _KEPT.popitem(last=False)
    return made


def forget_plans() -> None:
    """Empty the cache, so that the next solve plans afresh."""
    with _LOCK:
        _KEPT.clear()
