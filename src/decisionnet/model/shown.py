"""What lets a model or result draw itself, and display itself in a notebook.

The views are built on everything else, so they are imported only when they are asked for. These are
the only imports that run against the layers, and the import contract names them.
"""

from __future__ import annotations

import os
from typing import Any


class Shown:
    __slots__ = ()

    def _repr_html_(self) -> str:
        from decisionnet.present import display

        return display.as_html(self)


class Drawn(Shown):
    __slots__ = ()

    def draw(
        self, path: str | os.PathLike[str] | None = None, kind: str | None = None, **options: Any
    ) -> Any:
        """Return a picture of this. It needs the extra ``pictures``.

        Parameters
        ----------
        path
            An .svg or .png file in which to save it too.
        kind
            Some results have several kinds of picture, and a wrong one lists them.
        **options
            Those of that kind of picture.

        Returns
        -------
        Picture
        """
        from decisionnet.present import display

        picture = display.draw(self, kind, **options)
        if path is not None:
            picture.save(path)
        return picture
