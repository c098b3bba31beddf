"""What lets a model or result draw itself, and display itself in a notebook.

The views are built on everything else, so they are looked up by name, and only when asked for.
"""

from __future__ import annotations

import os
from importlib import import_module
from typing import Any


class Shown:
    __slots__ = ()

    def _repr_html_(self) -> str:
        return str(import_module("decisionnet.views.notebook").as_html(self))


class Drawn(Shown):
    __slots__ = ()

    def draw(
        self, path: str | os.PathLike[str] | None = None, kind: str | None = None, **options: Any
    ) -> Any:
        """A ``Picture`` of this, which is also saved if there is a ``path`` (.svg or .png).

        Some results have several kinds, and a wrong ``kind`` lists them. It needs the extra
        ``pictures``.
        """
        picture = import_module("decisionnet.views.pictures.catalogue").draw(self, kind, **options)
        if path is not None:
            picture.save(path)
        return picture
