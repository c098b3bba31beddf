"""``decisionnet cea``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.progress import count_bar
from decisionnet.cli.saving import Outputs
from decisionnet.views.text.policy import show_title
from decisionnet.views.text.strategies import show_strategies

EXAMPLES = (
    "cea example:hiv",
    "cea example:hip --set age=70",
    "cea example:sick-sicker --against usual",
)


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@click.option("--against", metavar="STRATEGY", help="Measure every increment against this one.")
@opt.by
@click.option("--draws", type=int, metavar="N", help="For the means. Default: 10000.")
@opt.seed
@opt.base_case
@opt.cost_name
@opt.effect_name
@opt.given
@opt.time_limit
@opt.max_memory
@opt.save
@opt.picture
@opt.long_lists
@opt.as_json
@opt.overrides
def cea(
    model: opt.Model,
    *,
    against: str | None,
    by: str | None,
    draws: int | None,
    seed: int,
    base_case: bool,
    cost: str | None,
    effect: str | None,
    given: list[str] | None,
    time_limit: float | None,
    max_memory: str | None,
    save: Path | None,
    pictures: Sequence[str],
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
        outputs = Outputs(net.files, dn.CostEffectiveness, save)
        outputs.pictures(pictures)
        findings = opt.read_given(net, given)
        with count_bar() as progress:
            result = dn.cost_effectiveness(
                net,
                cost,
                effect,
                against=against,
                by=by,
                draws=draws,
                seed=seed,
                base_case=base_case,
                given=findings,
                time_limit=time_limit,
                max_memory=opt.read_size(max_memory),
                progress=progress,
            )
        outputs.write(result)
        if as_json:
            return print_json(result)
        show_title(net, findings)
        return show_strategies(net, result, everything)
