"""The commands. Results go to standard output, and everything else to standard error.

Exit status: 0 answered, 2 bad input, 3 a limit left no answer.
"""

from __future__ import annotations

import io
import os
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer
from typer import Option

import decisionnet as dn
from decisionnet.cli.options import with_model_options
from decisionnet.phrases import counted, plain

COMMANDS = (
    *("solve", "voi", "evaluate", "risk", "sensitivity", "psa", "cea", "report", "draw"),
    *("simulate", "ladder", "check", "convert", "examples"),
)
_MOST_FAULTS = 50


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  decisionnet {line}" for line in lines)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"decisionnet {dn.__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """What to do under uncertainty, and what is worth finding out first."""


def _app(commands: Sequence[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(epilog=_examples("solve example:oil", "voi example:oil", "examples oil"))(_top)
    for name in commands:
        module = import_module(f"decisionnet.cli.commands.{name}")
        app.command(name, epilog=_examples(*module.EXAMPLES))(
            with_model_options(getattr(module, name))
        )
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _app([name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS)(
            prog_name="decisionnet"
        )
    except SystemExit as done:
        # A search that was cut short can still be running, and the answer need not wait for it.
        if threading.active_count() > 1 and not done.code:
            sys.stdout.flush()
            os._exit(0)
        raise
    except dn.ModelError as error:
        lines = [str(fault) for fault in error.faults[:_MOST_FAULTS]]
        if more := len(error.faults) - len(lines):
            lines.append(f"and {counted(more, 'more fault')}.")
        _fail(lines, 2)
    except dn.LimitError as error:
        _fail([str(error)], 3)
    except MemoryError:
        _fail(["the machine ran out of memory. Set a lower --max-memory."], 3)


def _fail(lines: list[str], status: int) -> None:
    for line in lines:
        print(f"error: {plain(line)}", file=sys.stderr)
    sys.exit(status)
