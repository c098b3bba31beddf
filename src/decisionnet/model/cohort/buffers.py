"""Arrays that are filled again and again, since fresh memory costs more than the arithmetic."""

from __future__ import annotations

import numpy as np

from decisionnet.tensor import Array

_ENTRIES_IN_A_CACHE_LINE = 8
# One large piece of memory is cheaper to get than many small ones.
_ARRAYS_AT_ONCE = 32


class Buffers:
    """Lends arrays. The one that came back last goes out first, while it is still in the cache."""

    def __init__(self, entries: int) -> None:
        self._entries = entries
        self._spare: list[Array] = []
        self._lent: dict[int, tuple[Array, Array]] = {}

    def take(self, rows: int, columns: int) -> Array:
        if 4 * rows * columns < self._entries:
            return np.empty((rows, columns))
        if not self._spare:
            self._spare += _aligned_rows(_ARRAYS_AT_ONCE, self._entries)
        room = self._spare.pop()
        array = room[: rows * columns].reshape(rows, columns)
        self._lent[id(array)] = (array, room)
        return array

    def give_back(self, array: Array) -> None:
        """Take an array back. Any that was not lent is left alone."""
        if id(array) in self._lent:
            self._spare.append(self._lent.pop(id(array))[1])

    def recall(self) -> None:
        self._spare += [room for _, room in self._lent.values()]
        self._lent.clear()


def _aligned_rows(rows: int, entries: int) -> list[Array]:
    """Return arrays that start on cache lines, where vector instructions are quickest."""
    entries += -entries % _ENTRIES_IN_A_CACHE_LINE
    room = np.empty(rows * entries + _ENTRIES_IN_A_CACHE_LINE)
    first = -(room.ctypes.data // room.itemsize) % _ENTRIES_IN_A_CACHE_LINE
    return list(room[first : first + rows * entries].reshape(rows, entries))
