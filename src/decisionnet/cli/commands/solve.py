"""``decisionnet solve``."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.progress import bounds_bar
from decisionnet.cli.saving import Outputs, check_policy_output
from decisionnet.cli.workers import shared_out
from decisionnet.core.optimum import DEFAULT_GAP
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.solving import METHODS
from decisionnet.views.text.policy import show_solution

EXAMPLES = (
    "solve example:oil",
    "solve example:oil --given test=yes --given result=closed",
    "solve example:oil --save-policy best.yaml",
    "solve example:oil --risk-tolerance 200",
    "solve example:pig --worst-share 20% --floor 250",
    "solve example:hiv --set lamivudine=3000",
)


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@opt.given
@click.option(
    "--save-policy",
    type=opt.PATH,
    metavar="FILE",
    help="Write the policy as YAML or JSON, or as a .csv or .xlsx table.",
)
@opt.force
@click.option(
    "--stage",
    type=click.IntRange(0),
    metavar="K",
    help="Show this stage's rules, with their figures.",
)
@click.option("--method", metavar="NAME", help=f"{', '.join(METHODS)}. Default: what suits.")
@click.option(
    "--gap",
    default=str(DEFAULT_GAP),
    show_default=True,
    metavar="SHARE",
    help="With a hidden state, stop when the bounds are this close.",
)
@click.option(
    "--worst-share", metavar="SHARE", help="Guard the mean of this worst share, as in 20%."
)
@click.option(
    "--floor", type=float, metavar="AMOUNT", help="For that mean. Default: as good as it can be."
)
@click.option("--max-loss-chance", metavar="SHARE", help="Cap the chance of a loss.")
@click.option("--loss-level", type=float, metavar="AMOUNT", help="Where a loss begins. Default: 0.")
@opt.base_case
@opt.time_limit
@opt.max_memory
@opt.workers
@opt.scheduler
@opt.picture
@opt.every_row
@opt.as_json
@opt.overrides
def solve(
    model: opt.Model,
    *,
    given: list[str] | None,
    save_policy: Path | None,
    force: bool,
    stage: int | None,
    method: str | None,
    gap: str,
    worst_share: str | None,
    floor: float | None,
    max_loss_chance: str | None,
    loss_level: float | None,
    base_case: bool,
    time_limit: float | None,
    max_memory: str | None,
    workers: int | None,
    scheduler: str | None,
    pictures: Sequence[str],
    everything: bool,
    as_json: bool,
) -> None:
    """Find the best policy and its value.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
    """
    with opt.deadline(time_limit):
        net = model.open()
        outputs = Outputs(net.files, dn.Solution, None)
        outputs.pictures(pictures)
        check_policy_output(save_policy, net, force=force)
        with (
            shared_out(workers, scheduler, time_limit=time_limit),
            bounds_bar(time_limit) as progress,
        ):
            best = dn.solve(
                net,
                given=opt.read_given(net, given),
                time_limit=time_limit,
                max_memory=opt.read_size(max_memory),
                method=method,
                gap=gap,
                progress=progress,
                worst_share=worst_share,
                floor=floor,
                max_loss_chance=max_loss_chance,
                loss_level=loss_level,
                base_case=base_case,
            )
        shown = best if stage is None else replace(best, policy=_one_stage(net, best.policy, stage))
        # Each is done even if the other fails, as printing does when its reader stops early.
        try:
            if save_policy:
                # A search takes long enough for the file to have appeared meanwhile.
                check_policy_output(save_policy, net, force=force)
                dn.save(best.policy, save_policy)
            outputs.write(best)
        finally:
            if as_json:
                print_json(shown, everything=everything)
            else:
                show_solution(net, shown, everything)


def _one_stage(net: dn.Network, policy: dn.Policy, stage: int) -> dn.Policy:
    if not isinstance(net, StagedNetwork):
        raise dn.ModelError("--stage picks a stage, counted from 0, in a model with stages.")
    names = [f"{name}@{stage}" for name in net.decisions if name not in net.template.once]
    return dn.Policy({name: policy[name] for name in names if net.stage_of(name) is not None})
