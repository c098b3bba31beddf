"""``decisionnet check``."""

from __future__ import annotations

import decisionnet as dn
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.views.text.structure import show_analysis

EXAMPLES = (
    "check example:oil",
    "check example:agents",
)


def check(
    model: opt.Model,
    max_memory: opt.MaxMemory = None,
    everything: opt.LongLists = False,
    as_json: opt.Json = False,
) -> None:
    """Validate a model, and explain its structure and what solving it will cost."""
    net = model.open(need_tables=False)
    analysis = dn.analyze(net, max_memory=opt.read_size(max_memory))
    return print_json(analysis) if as_json else show_analysis(net, analysis, everything)
