"""``decisionnet cea``."""

from __future__ import annotations

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.saving import check_table_output
from decisionnet.views.text.economics import show_strategies
from decisionnet.views.text.policy import show_title

EXAMPLES = ("cea example:hiv", "cea example:hip --set age=70", "cea example:follow-up")


def cea(
    model: opt.Model,
    cost: opt.CostName = None,
    effect: opt.CostName = None,
    given: opt.Given = None,
    time_limit: opt.TimeLimit = None,
    max_memory: opt.MaxMemory = None,
    save: opt.Save = None,
    everything: opt.LongLists = False,
    as_json: opt.Json = False,
) -> None:
    """Compare the strategies by cost and effect, with dominance and ICERs."""
    net = model.open()
    check_table_output(save, net)
    findings, memory = opt.read_given(net, given), opt.read_size(max_memory)
    result = dn.cost_effectiveness(
        net, cost, effect, given=findings, time_limit=time_limit, max_memory=memory
    )
    if save:
        dn.save(result, save)
    if as_json:
        return print_json(result)
    show_title(net, findings)
    return show_strategies(net, result, everything)
