"""``decisionnet solve``."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.progress import bounds_bar
from decisionnet.cli.saving import check_policy_output
from decisionnet.cli.signatures import Option
from decisionnet.cli.workers import executor_for
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.solvers.belief.solving import DEFAULT_GAP
from decisionnet.solvers.front import METHODS
from decisionnet.views.text.policy import show_solution

EXAMPLES = (
    "solve example:oil",
    "solve example:oil --given test=yes --given result=closed",
    "solve example:oil --save-policy best.yaml",
    "solve example:oil --risk-tolerance 200",
    "solve example:pig --worst-share 20% --floor 250",
    "solve example:hiv --set lamivudine=3000",
)


def solve(
    model: opt.Model,
    given: opt.Given = None,
    save_policy: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Write the policy as YAML or JSON, or as a .csv or .xlsx table."
        ),
    ] = None,
    force: opt.Force = False,
    stage: Annotated[
        int | None,
        Option(metavar="K", least=0, help="Show this stage's rules, with their figures."),
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help=f"{', '.join(METHODS)}. Default: what suits.")
    ] = None,
    gap: Annotated[
        str,
        Option(metavar="SHARE", help="With a hidden state, stop when the bounds are this close."),
    ] = str(DEFAULT_GAP),
    worst_share: Annotated[
        str | None, Option(metavar="SHARE", help="Guard the mean of this worst share, as in 20%.")
    ] = None,
    floor: Annotated[
        float | None, Option(metavar="AMOUNT", help="For that mean. Default: as good as it can be.")
    ] = None,
    max_loss_chance: Annotated[
        str | None, Option(metavar="SHARE", help="Cap the chance of a loss.")
    ] = None,
    loss_level: Annotated[
        float | None, Option(metavar="AMOUNT", help="Where a loss begins. Default: 0.")
    ] = None,
    time_limit: opt.TimeLimit = None,
    max_memory: opt.MaxMemory = None,
    workers: opt.Workers = None,
    scheduler: opt.Scheduler = None,
    everything: opt.Everything = False,
    as_json: opt.Json = False,
) -> None:
    """Find the best policy and its value."""
    net = model.open()
    check_policy_output(save_policy, net, force=force)
    with (
        executor_for(workers, scheduler, time_limit=time_limit) as executor,
        bounds_bar(time_limit) as progress,
    ):
        best = dn.solve(
            net,
            given=opt.read_given(net, given),
            time_limit=time_limit,
            max_memory=opt.read_size(max_memory),
            method=method,
            gap=gap,
            executor=executor,
            progress=progress,
            worst_share=worst_share,
            floor=floor,
            max_loss_chance=max_loss_chance,
            loss_level=loss_level,
        )
    shown = best if stage is None else replace(best, policy=_one_stage(net, best.policy, stage))
    # Each is done even if the other fails, as printing does when its reader stops early.
    try:
        if save_policy:
            # A search takes long enough for the file to have appeared meanwhile.
            check_policy_output(save_policy, net, force=force)
            dn.save(best.policy, save_policy)
    finally:
        print_json(shown, everything) if as_json else show_solution(net, shown, everything)


def _one_stage(net: dn.Network, policy: dn.Policy, stage: int) -> dn.Policy:
    if not isinstance(net, StagedNetwork):
        raise dn.ModelError("--stage picks a stage, counted from 0, in a model with stages.")
    names = [f"{name}@{stage}" for name in net.decisions if name not in net.template.once]
    return dn.Policy({name: policy[name] for name in names if net.stage_of(name) is not None})
