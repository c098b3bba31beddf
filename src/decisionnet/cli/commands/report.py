"""``decisionnet report``."""

from __future__ import annotations

from pathlib import Path

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.progress import count_bar
from decisionnet.cli.saving import check_output, report_written, told, unused_default

EXAMPLES = ("report example:oil -o oil.html", "report example:hiv -o hiv.html --draws 50000")


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@click.option("--out", "-o", type=opt.PATH, metavar="FILE.html", help="Default: NAME.html.")
@opt.given
@click.option("--draws", type=int, metavar="N", help="Of uncertain parameters. Default: 10000.")
@opt.seed
@opt.base_case
@opt.time_limit
@opt.max_memory
@opt.as_json
@opt.overrides
def report(
    model: opt.Model,
    *,
    out: Path | None,
    given: list[str] | None,
    draws: int | None,
    seed: int,
    base_case: bool,
    time_limit: float | None,
    max_memory: str | None,
    as_json: bool,
) -> None:
    """Write one page for the person who decides. It works offline.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
    """
    with opt.deadline(time_limit):
        net = model.open()
        findings = opt.read_given(net, given)
        out = out or unused_default(Path(f"{model.stem}.html"), naming="with -o")
        check_output(out, net)
        with count_bar() as progress:
            notes = told(
                dn.report,
                net,
                out,
                given=findings,
                draws=draws,
                seed=seed,
                base_case=base_case,
                time_limit=time_limit,
                max_memory=opt.read_size(max_memory),
                progress=progress,
            )
        report_written(out, as_json, *net.not_applied(findings), *notes)
