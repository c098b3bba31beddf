"""``decisionnet ladder``."""

from __future__ import annotations

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.questions.ladder import RUNGS
from decisionnet.views.text.hidden import show_inspections, show_ladder

EXAMPLES = (
    "ladder example:tiger",
    "ladder example:bridge --inspections",
)


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@click.option(
    "--method",
    multiple=True,
    callback=opt.listed,
    metavar="NAME",
    help=f"Repeat for several. Default: {', '.join(RUNGS)}.",
)
@click.option(
    "--inspections", is_flag=True, help="Instead, bound what one look is worth at each stage."
)
@opt.time_limit
@opt.max_memory
@opt.as_json
@opt.overrides
def ladder(
    model: opt.Model,
    *,
    method: list[str] | None,
    inspections: bool,
    time_limit: float | None,
    max_memory: str | None,
    as_json: bool,
) -> None:
    """Bound a model with a hidden state by simpler ones that see less, or more.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
    """
    with opt.deadline(time_limit):
        net = model.open()
        memory = opt.read_size(max_memory)
        if inspections and method:
            raise dn.ModelError("--inspections takes no --method.")
        if inspections:
            bounds = dn.inspection_bounds(net, time_limit=time_limit, max_memory=memory)
            return print_json(bounds) if as_json else show_inspections(net, bounds)
        rungs = dn.ladder(net, method or RUNGS, time_limit=time_limit, max_memory=memory)
        return print_json(rungs) if as_json else show_ladder(net, rungs)
