"""``decisionnet convert``."""

from __future__ import annotations

from pathlib import Path

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.saving import check_output, check_vacant, report_written, told
from decisionnet.formats.flattening import WITHOUT_FORMULAS

EXAMPLES = ("convert example:oil oil.json",)


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@click.argument("out", metavar="OUT", type=opt.PATH)
@click.option("--unroll", is_flag=True, help="With every stage written out.")
@click.option(
    "--canonical", is_flag=True, help="In canonical form: no decision influences a chance."
)
@opt.force
@opt.as_json
@opt.overrides
def convert(
    model: opt.Model, *, out: Path, unroll: bool, canonical: bool, force: bool, as_json: bool
) -> None:
    """Write a model in another format.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
      OUT       Its ending picks the format.
    """
    net = model.open(need_tables=False)
    check_output(out, net)
    check_vacant(out, force=force)
    lost = told(
        dn.save, dn.canonical_form(net) if canonical else net.unroll() if unroll else net, out
    )
    left = [*net.notes, *(["The file's findings are left out."] if net.stored_findings else [])]
    if net.parameters and (canonical or (unroll and net.stages)):
        left.append(WITHOUT_FORMULAS)
    report_written(out, as_json, *left, *lost)
