"""``decisionnet risk``."""

from __future__ import annotations

from typing import Annotated

import decisionnet as dn
from decisionnet.analysis.risk_profile import read_share
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.saving import check_table_output
from decisionnet.cli.signatures import Option
from decisionnet.views.text.policy import show_title
from decisionnet.views.text.risk import QUANTILES, show_profile

EXAMPLES = ("risk example:oil", "risk example:pig --worst-share 20%", "risk example:oil mine.yaml")


def risk(
    model: opt.Model,
    policy: opt.PolicyFile = None,
    worst_share: Annotated[str, Option(metavar="SHARE", help="For the value at risk.")] = "5%",
    loss_level: Annotated[float, Option(metavar="AMOUNT", help="Where a loss begins.")] = 0.0,
    samples: Annotated[int | None, Option(metavar="N", help="Estimate from N runs.")] = None,
    seed: opt.Seed = 0,
    given: opt.Given = None,
    time_limit: opt.TimeLimit = None,
    max_memory: opt.MaxMemory = None,
    save: opt.Save = None,
    everything: Annotated[bool, Option("--all", help="List every total.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Show every total that a policy can lead to, and how bad the worst are."""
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
