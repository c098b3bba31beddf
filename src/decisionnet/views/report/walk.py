"""What the page's script needs to walk a policy: its rules and values, or its steps."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from decisionnet.analysis.horizon import WrittenOut
from decisionnet.errors import LimitError
from decisionnet.graph import Nodes
from decisionnet.limits import Budget
from decisionnet.model.controller import Controller, Step
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.phrases import number, plain
from decisionnet.solvers.evaluation.dense import split
from decisionnet.solvers.evaluation.outcome import Outcome, follow
from decisionnet.solvers.risk.worth import worth_of_rules
from decisionnet.tensor import size_of
from decisionnet.views.report.names import called
from decisionnet.views.text.policy import total_name

_MOST_RULES = 40
_MOST_ROWS = 20_000
_MOST_PATHS = 6000
_MOST_STEPS = 5000


def walk_data(net: Network, policy: Policy, budget: Budget) -> dict[str, Any]:
    if isinstance(policy, Controller):
        return {"steps": [_step(net, step) for step in policy.steps[:_MOST_STEPS]]}
    model = WrittenOut(net, policy.given, 1e-8)
    outcome, plain_net = follow(model.plain, policy, model.findings, budget), model.plain
    problem, rules, path = outcome.problem, [], dict[int, None]()
    waiting = [d for d in problem.graph.decisions if plain_net.names[d] not in model.findings]
    for decision in waiting[:_MOST_RULES]:
        if size_of(observed := outcome.rules[decision].observed, problem.sizes) > _MOST_ROWS:
            break
        path |= dict.fromkeys(sorted(observed))
        options = outcome.rules[decision].tabulated(problem.sizes).options
        rules.append(
            {
                "node": decision,
                "given": observed,
                "choices": options.tolist(),
                "allowed": problem.allowed(decision, observed).astype(int).tolist(),
                "paths": _paths(outcome, tuple(path), decision),
            }
        )
        path[decision] = None
    return {
        "nodes": {
            n: [plain(called(net, plain_net.names[n])), [*map(plain, plain_net.states[n])]]
            for n in path
        },
        "rules": rules,
        "whole": len(rules) == len(waiting) and model.stages is None,
        "measure": total_name(net),
        "unit": plain(net.unit or ""),
    }


def _paths(outcome: Outcome, path: Nodes, decision: int) -> dict[str, Any] | None:
    """Each option's worth after each path that can occur, with the policy followed from then on.

    Where those are too many, it is only for the paths that keep to the policy, or else for none.
    """
    problem = outcome.problem
    seen = tuple(node for node in path if node not in problem.graph.turn)
    for over in (path, seen):
        if size_of((*over, decision), problem.sizes) > _MOST_PATHS or len(over) > 30:
            continue
        keep, tables = (*over, decision), problem.rule_tables(outcome.rules)
        free = [node for node in keep if node in problem.graph.turn]
        with suppress(LimitError):
            chances, weighted = split(problem.with_chances(tables), keep, free, outcome.budget)
            worth = weighted / np.where(chances > 0, chances, 1)
            if problem.attitude:
                worth = worth_of_rules(problem, tables, outcome.budget, keep, free)
            values = {
                ",".join(map(str, row)): [
                    number(outcome.net.sign * each + 0.0, grouped=True)
                    for each in worth[tuple(row)]
                ]
                for row in np.argwhere(chances[..., 0] > 0).tolist()
            }
            return {"over": over, "anywhere": over == path, "values": values}
    return None


def _step(net: Network, step: Step) -> dict[str, Any]:
    return {
        "decision": plain(called(net, step.decision or "")),
        "option": plain(step.option or ""),
        "sees": plain(", ".join(called(net, name) for name in step.sees)),
        "then": [[plain(", ".join(seen)), following] for seen, following in step.then.items()],
    }
