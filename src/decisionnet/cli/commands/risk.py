"""``decisionnet risk``."""

from __future__ import annotations

from pathlib import Path

import click

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.saving import check_table_output
from decisionnet.questions.risk_profile import read_share
from decisionnet.views.text.policy import show_title
from decisionnet.views.text.risk import QUANTILES, show_profile

EXAMPLES = ("risk example:oil", "risk example:pig --worst-share 20%", "risk example:oil mine.yaml")


@click.command(epilog=opt.examples_epilog(*EXAMPLES))
@opt.model
@opt.policy_file
@click.option(
    "--worst-share", default="5%", show_default=True, metavar="SHARE", help="For the value at risk."
)
@click.option(
    "--loss-level",
    type=float,
    default=0.0,
    show_default=True,
    metavar="AMOUNT",
    help="Where a loss begins.",
)
@click.option("--samples", type=int, metavar="N", help="Estimate from N runs.")
@opt.seed
@opt.given
@opt.time_limit
@opt.max_memory
@opt.save
@click.option("--all", "everything", is_flag=True, help="List every total.")
@opt.as_json
@opt.overrides
def risk(
    model: opt.Model,
    *,
    policy: Path | None,
    worst_share: str,
    loss_level: float,
    samples: int | None,
    seed: int,
    given: list[str] | None,
    time_limit: float | None,
    max_memory: str | None,
    save: Path | None,
    everything: bool,
    as_json: bool,
) -> None:
    """Show every total that a policy can lead to, and how bad the worst are.

    \b
    Arguments:
      MODEL     A model file, or example:NAME.
      [POLICY]  A saved or hand-written policy. Default: the best.
    """
    with opt.deadline(time_limit):
        net = model.open()
        check_table_output(save, net)
        share = read_share(worst_share)
        profile = dn.risk_profile(
            net,
            dn.load_policy(policy, net) if policy else None,
            given=opt.read_given(net, given) if given else None,
            samples=samples,
            seed=seed,
            time_limit=time_limit,
            max_memory=opt.read_size(max_memory),
        )
        if save:
            dn.save(profile, save)
        if as_json:
            print_json(
                profile,
                worst_share=share,
                value_at_risk=profile.value_at_risk(share),
                worst_mean=profile.worst_mean(share),
                worst_mean_error=profile.worst_mean_error(share),
                loss_chance=profile.loss_chance(loss_level),
                quantiles={each: profile.quantile(each) for each in QUANTILES},
            )
        else:
            show_title(net, profile.given)
            show_profile(profile, share, loss_level, everything)
