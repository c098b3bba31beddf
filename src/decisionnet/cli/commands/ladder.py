"""``decisionnet ladder``."""

from __future__ import annotations

from typing import Annotated

import decisionnet as dn
from decisionnet.analysis.ladder import RUNGS
from decisionnet.cli import options as opt
from decisionnet.cli.as_json import print_json
from decisionnet.cli.signatures import Option
from decisionnet.views.text.hidden import show_inspections, show_ladder

EXAMPLES = (
    "ladder example:tiger",
    "ladder example:bridge --inspections",
)


def ladder(
    model: opt.Model,
    method: Annotated[
        list[str] | None,
        Option(metavar="NAME", help=f"Repeat for several. Default: {', '.join(RUNGS)}."),
    ] = None,
    inspections: Annotated[
        bool, Option("--inspections", help="Instead, bound what one look is worth at each stage.")
    ] = False,
    time_limit: opt.TimeLimit = None,
    max_memory: opt.MaxMemory = None,
    as_json: opt.Json = False,
) -> None:
    """Bound a model with a hidden state by simpler ones that see less, or more."""
    net, memory = model.open(), opt.read_size(max_memory)
    if inspections and method:
        raise dn.ModelError("--inspections takes no --method.")
    if inspections:
        bounds = dn.inspection_bounds(net, time_limit=time_limit, max_memory=memory)
        return print_json(bounds) if as_json else show_inspections(net, bounds)
    rungs = dn.ladder(net, method or RUNGS, time_limit=time_limit, max_memory=memory)
    return print_json(rungs) if as_json else show_ladder(net, rungs)
