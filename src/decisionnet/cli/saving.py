"""Writing files from a command, and saying so."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import decisionnet as dn
from decisionnet.cli.as_json import print_json
from decisionnet.formats.files import (
    SHEETS,
)
from decisionnet.views.page import say


def told(write: Callable[..., Any], *arguments: Any, **options: Any) -> list[str]:
    """Write a file, and return what it warned of."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as heard:
        write(*arguments, **options)
    return list(dict.fromkeys(str(each.message) for each in heard))


def report_written(path: Path, as_json: bool, *notes: str) -> None:
    if as_json:
        print_json({"written": str(path)} | ({"notes": notes} if notes else {}))
        return
    say(f"Wrote {path}.")
    for note in notes:
        say(f"Note: {note}")


def require_new_sheet(path: Path | None) -> None:
    if path and (path.exists() or path.suffix.lower() not in SHEETS):
        raise dn.ModelError("--save writes a .csv or .xlsx file that is not there yet.")
