"""Writing files from a command, and saying so."""

from __future__ import annotations

import warnings
from pathlib import Path

import decisionnet as dn
from decisionnet.cli.as_json import print_json
from decisionnet.cli.terminal import say
from decisionnet.formats.files import (
    SHEETS,
)


def save_model(net: dn.Network, path: Path) -> list[str]:
    """Returns what the format could not keep."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as told:
        dn.save(net, path)
    return [str(each.message) for each in told]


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
