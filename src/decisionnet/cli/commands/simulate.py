"""``decisionnet simulate``."""

from __future__ import annotations

from typing import Annotated

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.signatures import Option
from decisionnet.views.text.policy import show_title
from decisionnet.views.text.stages import show_simulation

EXAMPLES = (
    "simulate example:oil --show 3",
    "simulate example:toymaker --seed 7",
)


def simulate(
    model: opt.Model,
    policy: opt.PolicyFile = None,
    runs: Annotated[int, Option(metavar="N", help="How many histories.")] = 1000,
    seed: opt.Seed = 0,
    show: Annotated[int, Option(metavar="N", least=0, help="How many of them to print.")] = 1,
    until: Annotated[
        int | None, Option(metavar="N", help="Stop after N stages. Needed if there is no end.")
    ] = None,
    given: opt.Given = None,
    time_limit: opt.TimeLimit = None,
    max_memory: opt.MaxMemory = None,
    as_json: opt.Json = False,
) -> None:
    """Draw histories at random under a policy."""
    net = model.open()
    if net.stages == "infinite" and until is None:
        raise dn.ModelError("the model has no end, so say when to stop with --until.")
    findings, memory = opt.read_given(net, given) if given else None, opt.read_size(max_memory)
    rules = opt.policy_or_best(net, policy, findings, time_limit, memory)
    result = dn.simulate(
        net, rules, runs, seed=seed, stages=until, given=findings, max_memory=memory
    )
    if as_json:
        print_json(result)
    else:
        show_title(net, findings)
        show_simulation(net, result, show)
