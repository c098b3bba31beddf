"""``decisionnet evaluate``."""

from __future__ import annotations

from contextlib import nullcontext

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.formats.files import placed_in_policy
from decisionnet.limits import Budget
from decisionnet.model.findings import conditioned, read_findings
from decisionnet.views.text.policy import show_evaluation

EXAMPLES = (
    "evaluate example:oil mine.yaml",
    "evaluate example:machine",
)


def evaluate(
    model: opt.Model,
    policy: opt.PolicyFile = None,
    given: opt.Given = None,
    time_limit: opt.TimeLimit = None,
    max_memory: opt.MaxMemory = None,
    everything: opt.Everything = False,
    as_json: opt.Json = False,
) -> None:
    """Work out what any policy earns, and where."""
    net = model.open()
    findings, memory = opt.read_given(net, given) if given else None, opt.read_size(max_memory)
    rules = opt.policy_or_best(net, policy, findings, time_limit, memory)
    # Faults in the findings come first, so that the rest can be blamed on the policy's file.
    if not net.stages:
        conditioned(net, read_findings(net, findings), Budget(memory))
    with placed_in_policy(policy) if policy else nullcontext():
        result = dn.evaluate(net, rules, given=findings, time_limit=time_limit, max_memory=memory)
    if as_json:
        keys = ("value", "recall", "given", "shares", "totals", "probabilities", "policy")
        print_json({key: getattr(result, key) for key in keys}, everything)
    else:
        show_evaluation(net, result, everything)
