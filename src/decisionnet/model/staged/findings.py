"""Findings in a staged model."""

from __future__ import annotations

from collections.abc import Mapping

from decisionnet.errors import Fault, ModelError
from decisionnet.model.findings import Findings, Given, read_findings
from decisionnet.model.nodes import Decision
from decisionnet.model.staged.network import StagedNetwork


def stage_findings(net: StagedNetwork, given: Given | None) -> Given:
    """Findings under the names of the unrolled network. A bare decision is fixed at every stage."""
    if not isinstance(given, Mapping):
        return read_findings(net, given)
    found = {}
    for name, finding in given.items():
        if net.stage_of(name) is not None or name in net.template.once:
            found[net.copy_name(name, net.stage_of(name) or 0)] = finding
        elif isinstance(net[name], Decision) and net.clock.horizon:
            net.require_room_for(net.clock.horizon)
            found |= {f"{name}@{stage}": finding for stage in range(net.clock.horizon)}
        else:
            raise ModelError(Fault(f"say at which stage this was found, as in '{name}@0'.", name))
    return found


def read_staged_findings(net: StagedNetwork, given: Given | None) -> Findings:
    """The same, checked in as few stages as they reach."""
    if not (named := stage_findings(net, given)):
        return {}
    at_the_end = any(net[name].at == "end" for name in named)
    stages = None if at_the_end else 1 + max(net.stage_of(name) or 0 for name in named)
    return read_findings(net.unroll(stages), named)
