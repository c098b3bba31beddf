"""A plain network in which to ask about one stage's nodes (Xu 2003, 3.1 and 4.4).

It holds the first stages, with the best of what follows already worked out as value nodes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.errors import Fault, LimitError, ModelError
from decisionnet.model.cells import as_list, fresh_name
from decisionnet.model.compile.constants import with_constants_apart
from decisionnet.model.compile.pipeline import staged_problem
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network
from decisionnet.model.nodes import Value
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference
from decisionnet.questions.information.imperfect import Test
from decisionnet.solvers.planner import optimise
from decisionnet.solvers.staged.shortened import shortened, unproven_gap

_LATER = "(later stages)"


def node_of(item: Any) -> Any:
    return item.of if isinstance(item, Test) else getattr(item, "name", item)


def in_every_stage(net: Network, item: Any) -> bool:
    """Whether this is a bare name that stands for a copy in each stage."""
    name = node_of(item)
    return (
        isinstance(net, StagedNetwork)
        and net.stage_of(name) is None
        and name not in net.template.once
    )


def as_plain(
    net: Network, of: Sequence[Any] | None, before: Any, given: Given | None, budget: Budget
) -> tuple[Network, Any, Given | None]:
    """Return a plain network in which to ask about these copies, or with None about any.

    Also ``before`` and ``given`` in its names. A bare decision means every stage's.
    """
    if not isinstance(net, StagedNetwork):
        return net, before, given
    for name in (node_of(item) for item in of or () if in_every_stage(net, item)):
        raise ModelError(
            Fault(f"this question is about one stage's copy. Name it, as in '{name}@0'.", name)
        )
    net.require_moves_of(net.chance if of is None else [str(node_of(item)) for item in of])
    given = read_findings(net, given)
    told = [] if before is None else as_list(before)
    everywhere = net.recall == "as-drawn" and any(in_every_stage(net, name) for name in told)
    if of is None or everywhere:
        plain = with_constants_apart(net).written_out()
    else:
        # The first open decision may be in the stage after the last finding.
        latest = max([net.stage_of(name) or 0 for name in given], default=-1) + 1
        first = [f"{name}@{latest}" for name in net.decisions if in_every_stage(net, name)]
        first = first if latest < (net.clock.horizon or latest + 1) else []
        plain = _shortened_network(
            net, [*map(node_of, (*of, *told)), *given, *first], given, budget
        )
    copies = [
        copy
        for name in told
        for copy in every_copy(net, plain, name)
        if copy not in given or copy == name
    ]
    if not everywhere and len(told) == 1:
        copies = copies[:1]
    return plain, None if before is None else copies, given


def every_copy(net: Network, plain: Network, name: Any) -> list[Any]:
    if not in_every_stage(net, name):
        return [name]
    return [copy for copy in plain.names if read_reference(copy).name == node_of(name)]


def _shortened_network(
    net: StagedNetwork, named: Sequence[str], findings: Findings, budget: Budget
) -> Network:
    net.require_tables()
    for name in named:
        net.stage_of(name)
    net = with_constants_apart(net)
    problem = staged_problem(net, findings)
    short = shortened(problem, [net.numbered.copy_named(name) for name in named], budget)
    if unproven_gap(problem, short, budget, optimise):
        raise LimitError(
            "The later stages were not solved exactly. Raise the time limit, or give a number of "
            "stages (--stages)."
        )

    plain = net.written_out(short.stages)
    if not short.later:
        return plain
    criterion = fresh_name(_LATER, plain.criteria) if plain.criteria else None
    values = [
        Value(
            fresh_name(f"{_LATER} {index}", plain),
            [plain.names[node] for node in axes],
            np.asarray(net.sign * table),
            criterion=criterion,
        )
        for index, (axes, table) in enumerate(short.later)
    ]
    criteria = {**plain.criteria, criterion: {"weight": 1}} if criterion else None
    return plain.replace(*values, criteria=criteria)
