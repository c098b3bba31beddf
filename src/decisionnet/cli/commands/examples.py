"""``decisionnet examples``."""

from __future__ import annotations

import os
from pathlib import Path

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.saving import check_output, check_vacant, report_written, told, unused_default
from decisionnet.formats.files import resolve
from decisionnet.formats.storage import write_atomically
from decisionnet.views.page import table

EXAMPLES = (
    "examples",
    "examples oil",
    "examples oil mine.yaml",
)


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@click.argument("name", metavar="[NAME]", required=False)
@click.argument("out", metavar="[OUT]", type=opt.PATH, required=False)
@opt.force
@opt.as_json
def examples(*, name: str | None, out: Path | None, force: bool, as_json: bool) -> None:
    """List the bundled examples, or copy one out to edit.

    \b
    Arguments:
      [NAME]    The one to copy out.
      [OUT]     Default: NAME.yaml.
    """
    if name is None:
        about = {
            each: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
            for each, path in dn.examples().items()
        }
        return print_json(about) if as_json else table(["example", "about"], about.items())
    source = resolve(f"example:{name.removeprefix('example:')}")
    net = dn.load(source)
    if out is None or os.path.isdir(out):
        target = unused_default((out or Path()) / source.name, naming="after the example's")
    else:
        target = out
    check_output(target, net)
    check_vacant(target, force=force)
    if target.suffix.lower() in (".yaml", ".yml"):
        write_atomically(target, source.read_bytes())
    else:
        return report_written(target, as_json, *told(dn.save, net, target))
    return report_written(target, as_json)
