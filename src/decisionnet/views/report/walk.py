"""What the page's script needs to walk a policy: its rules and values, or its steps."""

from __future__ import annotations

from typing import Any

from decisionnet.model.controller import Controller, Step
from decisionnet.model.network import Network
from decisionnet.phrases import number, plain
from decisionnet.questions.report.walk import Paths, Walk
from decisionnet.views.report.names import called
from decisionnet.views.text.policy import total_name

_MOST_STEPS = 5000


def walk_data(net: Network, walk: Walk | Controller) -> dict[str, Any]:
    if isinstance(walk, Controller):
        return {"steps": [_step(net, step) for step in walk.steps[:_MOST_STEPS]]}
    return {
        "nodes": {
            node: [plain(called(net, name)), [*map(plain, states)]]
            for node, (name, states) in walk.nodes.items()
        },
        "rules": [rule._asdict() | {"paths": _paths(rule.paths)} for rule in walk.rules],
        "whole": walk.is_whole,
        "measure": total_name(net),
        "unit": plain(net.unit or ""),
    }


def _paths(paths: Paths | None) -> dict[str, Any] | None:
    if paths is None:
        return None
    values = {
        ",".join(map(str, row)): [number(each, grouped=True) for each in worth]
        for row, worth in paths.values.items()
    }
    return {"over": paths.over, "anywhere": paths.anywhere, "values": values}


def _step(net: Network, step: Step) -> dict[str, Any]:
    return {
        "decision": plain(called(net, step.decision or "")),
        "option": plain(step.option or ""),
        "sees": plain(", ".join(called(net, name) for name in step.sees)),
        "then": [[plain(", ".join(seen)), following] for seen, following in step.then.items()],
    }
