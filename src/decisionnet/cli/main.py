"""The commands. Results go to standard output, and everything else to standard error.

Exit status: 0 answered, 2 bad input, 3 a limit, a full disk or a failed cluster left no answer.
"""

from __future__ import annotations

import gc
import io
import logging
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from importlib import import_module

import click

import decisionnet as dn
from decisionnet.cli.options import examples_epilog
from decisionnet.errors import DiskFullError
from decisionnet.phrases import counted, plain
from decisionnet.views.status_line import make_way

COMMANDS = (
    *("solve", "voi", "next", "evaluate", "risk", "sensitivity", "psa", "cea", "breakdown"),
    *("calibrate", "report", "workbench", "draw", "simulate", "ladder", "check", "convert"),
    *("examples", "schema"),
)
_MOST_FAULTS = 50


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of use, and not of the alphabet."""
        return list(self.commands)


def command_line(commands: Sequence[str]) -> click.Group:
    app = _Commands(
        help="What to do under uncertainty, and what is worth finding out first.",
        epilog=examples_epilog("solve example:oil", "voi example:oil", "examples oil"),
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    click.version_option(dn.__version__, message="%(prog)s %(version)s")(app)
    for name in commands:
        module = import_module(f"decisionnet.cli.commands.{name}")
        app.add_command(getattr(module, name))
    return app


def main() -> None:
    # The collector need not go through all that was imported.
    gc.freeze()
    if sys.stdout is None:
        # The caller has closed the output, and wants only the status and the files.
        sys.stdout = io.StringIO()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = _note
    # Libraries log what went wrong in their own terms, and the error line says it in the user's.
    logging.disable()
    try:
        _run()
    except (dn.LimitError, DiskFullError) as error:
        _fail([str(error)], 3)
    except dn.ModelError as error:
        lines = [str(fault) for fault in error.faults[:_MOST_FAULTS]]
        if more := len(error.faults) - len(lines):
            lines.append(f"and {counted(more, 'more fault')}.")
        _fail(lines, 2)
    except MemoryError:
        _fail(["the machine ran out of memory. Set a lower --max-memory."], 3)
    except BrokenPipeError:
        # The reader has stopped early, as `head` does. Click ends in the same way.
        _fail([], 1)
    except OSError as error:
        _fail([f"{error.filename or 'the output'}: {error.strerror or error}."], 3)


def _note(message: object, *_: object, **__: object) -> None:
    make_way()
    print(f"note: {plain(str(message))}", file=sys.stderr)


def _run() -> None:
    try:
        # Only the command that is asked for is loaded, so that it starts quickly.
        asked = [name for name in sys.argv[1:2] if name in COMMANDS]
        command_line(asked or COMMANDS)(prog_name="decisionnet")
    except SystemExit as done:
        # Output that cannot be written must fail here, where it can still be reported.
        sys.stdout.flush()
        # A search that was cut short can still be running, and the answer need not wait for it.
        if threading.active_count() > 1 and not done.code:
            os._exit(0)
        # Python collects once more as it ends, which takes long once scipy has been imported.
        gc.freeze()
        raise


def _fail(lines: list[str], status: int) -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Python would flush again as it exits, and replace our message and status with its own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    try:
        for line in lines:
            print(f"error: {plain(line)}", file=sys.stderr)
    except OSError:
        os._exit(status)
    if threading.active_count() > 1:
        os._exit(status)
    sys.exit(status)
