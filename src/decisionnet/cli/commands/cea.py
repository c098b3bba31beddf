"""``decisionnet cea``."""

from __future__ import annotations

from pathlib import Path

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.saving import check_table_output
from decisionnet.views.text.economics import show_strategies
from decisionnet.views.text.policy import show_title

EXAMPLES = ("cea example:hiv", "cea example:hip --set age=70", "cea example:follow-up")


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@opt.cost_name
@opt.effect_name
@opt.given
@opt.time_limit
@opt.max_memory
@opt.save
@opt.long_lists
@opt.as_json
@opt.overrides
def cea(
    model: opt.Model,
    *,
    cost: str | None,
    effect: str | None,
    given: list[str] | None,
    time_limit: float | None,
    max_memory: str | None,
    save: Path | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Compare the strategies by cost and effect, with dominance and ICERs.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
    """
    with opt.deadline(time_limit):
        net = model.open()
        check_table_output(save, net)
        findings = opt.read_given(net, given)
        memory = opt.read_size(max_memory)
        result = dn.cost_effectiveness(
            net, cost, effect, given=findings, time_limit=time_limit, max_memory=memory
        )
        if save:
            dn.save(result, save)
        if as_json:
            return print_json(result)
        show_title(net, findings)
        return show_strategies(net, result, everything)
