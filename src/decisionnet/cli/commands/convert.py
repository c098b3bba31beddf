"""``decisionnet convert``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.saving import check_output, check_vacant, report_written, told
from decisionnet.cli.signatures import Argument, Option
from decisionnet.formats.flattening import WITHOUT_FORMULAS

EXAMPLES = ("convert example:oil oil.json",)


def convert(
    model: opt.Model,
    out: Annotated[Path, Argument(metavar="OUT", help="Its ending picks the format.")],
    unroll: Annotated[bool, Option("--unroll", help="With every stage written out.")] = False,
    canonical: Annotated[
        bool, Option("--canonical", help="In canonical form: no decision influences a chance.")
    ] = False,
    force: opt.Force = False,
    as_json: opt.Json = False,
) -> None:
    """Write a model in another format."""
    net = model.open(need_tables=False)
    check_output(out, net)
    check_vacant(out, force=force)
    lost = told(
        dn.save, dn.canonical_form(net) if canonical else net.unroll() if unroll else net, out
    )
    left = [*net.notes, *["The file's findings are left out."] * bool(net.stored_findings)]
    left += [WITHOUT_FORMULAS] * bool(net.parameters and (canonical or (unroll and net.stages)))
    report_written(out, as_json, *left, *lost)
