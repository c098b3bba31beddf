"""``decisionnet breakdown``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.saving import Outputs
from decisionnet.views.text.breakdown import PARTS, show_breakdown
from decisionnet.views.text.policy import show_title

EXAMPLES = (
    "breakdown example:sick-sicker --by state",
    "breakdown example:sick-sicker --by year --against usual --population 5000",
)


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@click.option(
    "--by", multiple=True, type=click.Choice(PARTS), help="Repeatable. Default: all three."
)
@click.option("--states-of", metavar="NODE", help="Default: the node that most values are given.")
@click.option("--against", metavar="STRATEGY", help="Take this one's amounts off the others'.")
@click.option("--population", type=float, default=1, metavar="N", help="The size of the cohort.")
@opt.given
@opt.time_limit
@opt.max_memory
@opt.save
@opt.picture
@opt.long_lists
@opt.as_json
@opt.overrides
def breakdown(
    model: opt.Model,
    *,
    by: Sequence[str],
    states_of: str | None,
    against: str | None,
    population: float,
    given: list[str] | None,
    time_limit: float | None,
    max_memory: str | None,
    save: Path | None,
    pictures: Sequence[str],
    everything: bool,
    as_json: bool,
) -> None:
    """Split each strategy's totals by value node, state and year, as for a budget impact.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
    """
    with opt.deadline(time_limit):
        net = model.open()
        outputs = Outputs(net.files, dn.Breakdown, save)
        outputs.pictures(pictures)
        findings = opt.read_given(net, given)
        result = dn.breakdown(
            net,
            states_of=states_of,
            against=against,
            population=population,
            given=findings,
            time_limit=time_limit,
            max_memory=opt.read_size(max_memory),
        )
        outputs.write(result)
        if as_json:
            return print_json(result)
        show_title(net, findings)
        return show_breakdown(net, result, by or PARTS, everything=everything)
