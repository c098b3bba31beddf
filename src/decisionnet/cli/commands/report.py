"""``decisionnet report``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.progress import count_bar
from decisionnet.cli.saving import check_output, report_written, told, unused_default
from decisionnet.cli.signatures import Option

EXAMPLES = ("report example:oil -o oil.html", "report example:hiv -o hiv.html --draws 50000")


def report(
    model: opt.Model,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE.html", help="Default: NAME.html.")
    ] = None,
    given: opt.Given = None,
    draws: Annotated[
        int | None, Option(metavar="N", help="Of uncertain parameters. Default: 10000.")
    ] = None,
    seed: opt.Seed = 0,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="For each section. Default: 20.")
    ] = None,
    max_memory: opt.MaxMemory = None,
    as_json: opt.Json = False,
) -> None:
    """Write one page for the person who decides. It works offline."""
    net = model.open()
    findings = opt.read_given(net, given)
    out = out or unused_default(Path(f"{model.stem}.html"), naming="with -o")
    check_output(out, net)
    with count_bar("") as progress:
        notes = told(
            dn.report,
            net,
            out,
            given=findings,
            draws=draws,
            seed=seed,
            time_limit=time_limit,
            max_memory=opt.read_size(max_memory),
            progress=progress,
        )
    report_written(out, as_json, *net.not_applied(findings), *notes)
