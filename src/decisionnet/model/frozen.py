"""Mappings that cannot be changed, for the parts of a network that users can reach."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn, TypeVar

import numpy as np

K = TypeVar("K")
V = TypeVar("V")


class FrozenDict(dict[K, V]):
    """A dict that refuses every change. Copies of it, and unions with it, are plain dicts."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A Network cannot be changed. Use replace() to make another.")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __copy__(self) -> dict[K, V]:
        return dict(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self), dict(self)), vars(self) or None


def _unpickled(kind: type[FrozenDict[K, V]], items: dict[K, V]) -> FrozenDict[K, V]:
    """Return the mapping again. Pickle does not keep an array's flags."""
    return kind({key: read_only(item) for key, item in items.items()})


def frozen(item: Any) -> Any:
    """Return nested mappings, lists and arrays in a form that cannot be changed."""
    if isinstance(item, Mapping):
        return FrozenDict({key: frozen(part) for key, part in item.items()})
    if isinstance(item, list | tuple):
        return tuple([frozen(part) for part in item])
    return read_only(item)


def read_only(table: Any) -> Any:
    """Return the table, which from now on cannot be written to."""
    if isinstance(table, np.ndarray):
        table.flags.writeable = False
    return table
