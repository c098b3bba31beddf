"""``decisionnet sensitivity``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.progress import count_bar
from decisionnet.cli.saving import Outputs
from decisionnet.cli.workers import shared_out
from decisionnet.questions.sensitivity.sweeps import DEFAULT_POINTS
from decisionnet.views.text import sensitivity as show
from decisionnet.views.text.policy import show_title

EXAMPLES = (
    "sensitivity example:hiv",
    "sensitivity example:hiv --of lamivudine=0:5000",
    "sensitivity example:hiv --of lamivudine --of 'relative risk'",
    "sensitivity example:sick-sicker --compare B,usual --outcome icer",
    "sensitivity example:oil --derivatives",
)


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@click.option(
    "--of",
    multiple=True,
    callback=opt.listed,
    metavar="NAME[=LOW:HIGH]",
    help="Sweep this parameter. Twice for a two-way sweep.",
)
@click.option(
    "--points",
    type=int,
    default=DEFAULT_POINTS,
    show_default=True,
    metavar="N",
    help="Along each range.",
)
@click.option("--spread", metavar="SHARE", help="Such as 20%, for parameters with no range.")
@click.option(
    "--derivatives", is_flag=True, help="By every table entry. The default with no parameters."
)
@click.option("--compare", metavar="B,A", help="Show strategy B less strategy A.")
@click.option(
    "--outcome", metavar="NAME", help="Of those: icer (default), net-benefit, cost, effect."
)
@opt.given
@opt.time_limit
@opt.max_memory
@opt.workers
@opt.scheduler
@opt.save
@opt.picture
@opt.long_lists
@opt.as_json
@opt.overrides
def sensitivity(
    model: opt.Model,
    *,
    of: list[str] | None,
    points: int,
    spread: str | None,
    derivatives: bool,
    compare: str | None,
    outcome: str | None,
    given: list[str] | None,
    time_limit: float | None,
    max_memory: str | None,
    workers: int | None,
    scheduler: str | None,
    save: Path | None,
    pictures: Sequence[str],
    everything: bool,
    as_json: bool,
) -> None:
    """See which inputs move the answer, and where the best policy switches.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
    """
    if derivatives + bool(of) + bool(spread) > 1:
        raise dn.ModelError("give only one of --of, --spread and --derivatives.")
    with opt.deadline(time_limit):
        net = model.open()
        derivatives = derivatives or not (net.parameters or of or spread or compare)
        if derivatives and (compare or outcome or pictures):
            raise dn.ModelError("derivatives do not go with --compare, --outcome or --plot.")
        kind = dn.Tornado if not of else dn.Sweep if len(of) == 1 else dn.TwoWaySweep
        outputs = Outputs(net.files, kind, save)
        outputs.pictures(pictures)
        findings = opt.read_given(net, given)
        common: Any = {
            "given": findings,
            "time_limit": time_limit,
            "max_memory": opt.read_size(max_memory),
        }
        result: Any
        if derivatives:
            result = dn.derivatives(net, **common)
        else:
            with (
                shared_out(workers, scheduler, time_limit=time_limit),
                count_bar() as progress,
            ):
                common.update(points=points, progress=progress)
                common.update(compare=compare and opt.split_list(compare), outcome=outcome)
                result = (
                    dn.sweep(net, _ranges(of), **common)
                    if of
                    else dn.sensitivity(net, spread=spread, **common)
                )
        outputs.write(result)
        if as_json:
            return print_json(result)
        show_title(net, findings)
        return show.SHOWS[type(result)](net, result, everything)


def _ranges(texts: list[str]) -> dict[str, Any]:
    pairs = [text.partition("=") for text in texts]
    ranges = {name.strip(): span.split(":") if sign else None for name, sign, span in pairs}
    if len(ranges) < len(texts) or any(span and len(span) != 2 for span in ranges.values()):
        raise dn.ModelError("--of takes NAME or NAME=LOW:HIGH, once for each parameter.")
    return ranges
