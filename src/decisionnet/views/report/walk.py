"""What the page's script needs to walk a policy: each rule's rows, or a controller's steps."""

from __future__ import annotations

from typing import Any

from decisionnet.model.controller import Controller
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Row, Rule
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.phrases import number, plain
from decisionnet.views.text.policy import total_name

_MOST_STAGES = 24
_MOST_RULES = 100
_MOST_ROWS = 30_000
_MOST_STEPS = 5000


def open_rules(net: Network, policy: Policy) -> tuple[list[Rule], bool]:
    """The first rules in the order that they are used, and whether more follow."""
    keys, whole = list(policy), True
    if isinstance(net, StagedNetwork):
        horizon, once = net.clock.horizon, net.template.once
        count = min(horizon or _MOST_STAGES, _MOST_STAGES)
        whole = count == horizon or once.issuperset(net.decisions)
        keys = [name for name in net.decisions if net[name].at == "start"]
        keys += [
            f"{name}@{stage}"
            for stage in range(count)
            for name in net.decisions
            if name not in once
        ]
        keys += [name for name in net.decisions if net[name].at == "end" and whole]
    keys = [key for key in keys if key not in policy.given]
    return [policy[key] for key in keys[:_MOST_RULES]], whole and len(keys) <= _MOST_RULES


def placed(net: Network, rule: Rule, name: str) -> str:
    return net.copy_name(name, rule.stage or 0) if isinstance(net, StagedNetwork) else name


def walk_data(net: Network, policy: Policy) -> dict[str, Any]:
    if isinstance(policy, Controller):
        return {"steps": [_step(*step) for step in policy.steps[:_MOST_STEPS]]}
    rules, whole = open_rules(net, policy)
    # The last is taken first, since the stages that it writes out then serve all the others.
    listed = [_rule(net, rule, _MOST_ROWS // len(rules)) for rule in reversed(rules)]
    return {
        "rules": listed[::-1],
        "whole": whole,
        "measure": total_name(net),
        "unit": plain(net.unit or ""),
    }


def _step(
    decision: str | None,
    option: str | None,
    sees: tuple[str, ...],
    then: dict[tuple[str, ...], int],
) -> dict[str, Any]:
    return {
        "decision": plain(decision or ""),
        "option": plain(option or ""),
        "sees": plain(", ".join(sees)),
        "then": [[plain(", ".join(seen)), following] for seen, following in then.items()],
    }


def _rule(net: Network, rule: Rule, most: int) -> dict[str, Any]:
    def entry(row: Row) -> list[Any]:
        values = row.values or {}
        return [
            [
                states.index(state)
                for states, state in zip(rule.states, row.observed.values(), strict=True)
            ],
            rule.options.index(row.choice) if row.choice else -1,
            [number(values[option]) if option in values else None for option in rule.options],
            bool(row.probability),
        ]

    return {
        "decision": plain(
            rule.decision.removesuffix(f"@{rule.stage}")
            if isinstance(net, StagedNetwork) and net[rule.decision].name in net.template.once
            else rule.decision
        ),
        "options": [*map(plain, rule.options)],
        "given": [plain(placed(net, rule, name)) for name in rule.given],
        "states": [[*map(plain, states)] for states in rule.states],
        "rows": [entry(row) for row in rule.rows(most=most)],
    }
