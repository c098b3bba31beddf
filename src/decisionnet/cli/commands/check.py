"""``decisionnet check``."""

from __future__ import annotations

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.views.text.structure import show_analysis

EXAMPLES = (
    "check example:oil",
    "check example:agents",
)


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@opt.time_limit
@opt.max_memory
@opt.long_lists
@opt.as_json
@opt.overrides
def check(
    model: opt.Model,
    *,
    time_limit: float | None,
    max_memory: str | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Validate a model, and explain its structure and what solving it will cost.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
    """
    with opt.deadline(time_limit):
        net = model.open(need_tables=False)
        analysis = dn.analyze(net, time_limit=time_limit, max_memory=opt.read_size(max_memory))
        return (
            print_json(analysis) if as_json else show_analysis(net, analysis, everything=everything)
        )
