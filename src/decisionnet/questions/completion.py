"""Policies that leave some decisions open, or that choose at random."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.errors import ModelError
from decisionnet.model.compile.advice import Advised, advised, by_lots, of_the_rule, seen_in_turn
from decisionnet.model.compile.offers import DECLINED
from decisionnet.model.controller import Controller
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network
from decisionnet.model.parameters.staging import as_runs
from decisionnet.model.policy import Policy, decision_of
from decisionnet.model.rule import Rule
from decisionnet.model.staged.timing import ONCE
from decisionnet.model.stages import Stages, read_stages
from decisionnet.questions.solving import best_policy

_MOST_STAGES = 100_000


class InNetwork(NamedTuple):
    """A policy, with the network that it is for. That may have nodes for the rules' advice."""

    net: Network
    policy: Policy


def open_decisions(net: Network, policy: Policy, given: Given | None) -> tuple[str, ...]:
    """Return the decisions for which the policy has no rule, in some stage or at all."""
    if isinstance(policy, Controller):
        return ()
    findings = read_findings(net, given)
    settled = {*policy, *findings}
    return tuple(
        name
        for name in net.decisions
        if name not in settled and _lacks_a_rule(net, policy, findings, name)
    )


def _lacks_a_rule(net: Network, policy: Policy, findings: Findings, name: str) -> bool:
    if not net.stages or net[name].at in ONCE:
        return name not in policy
    return any(
        policy.key_for(name, stage) is None and f"{name}@{stage}" not in findings
        for stage in range(_stages_that_differ(net, policy))
    )


def _stages_that_differ(net: Network, policy: Policy) -> int:
    """Return how many of the first stages show all that the policy does."""
    return net.stages if isinstance(net.stages, int) else min(policy.last_change + 1, _MOST_STAGES)


def _decision_in(net: Network, key: str) -> str:
    return decision_of(net, key).name


def completed(
    net: Network,
    policy: Policy,
    left: tuple[str, ...],
    given: Given | None,
    budget: Budget,
    *,
    base_case: bool,
) -> InNetwork:
    """Return the policy with the best rules added for the decisions that it has ``left`` open."""
    if not left:
        return InNetwork(net, policy)
    findings = read_findings(net, given)
    revealed = {test.reveals for test in net.tests.values()}
    are_all_tests = set(left) <= net.test_decisions
    if are_all_tests and any(revealed.intersection(rule.given) for rule in policy.values()):
        # No open decision is left to make use of what another test would show.
        return InNetwork(net, Policy({**policy, **dict.fromkeys(left, DECLINED)}, net, given))

    amounts = {key: rule.choose() for key, rule in policy.items() if rule.range and not rule.given}
    stated = {key: rule for key, rule in policy.items() if key not in {*amounts, *findings}}
    bound = advised(net, Policy(stated), findings)
    if not net.has_fixed_order:
        bound = seen_in_turn(bound, net)
    try:
        best = best_policy(bound.net, findings | amounts, budget, base_case=base_case)
    except ModelError as error:
        if error.faults[0].path[:1] == ("constraints",):
            raise ModelError(of_the_rule(error.faults[0], bound.advice)) from None
        raise
    if isinstance(best, Controller):
        return InNetwork(bound.net if bound.advice else net, best)
    rules = dict(policy)
    for key, rule in best.items():
        if _decision_in(net, key) in left:
            rules |= _where_open(key, rule, bound, policy)
    turns = {name: turn for turn, name in enumerate(net.decisions)}
    in_order = sorted(rules, key=lambda key: turns[_decision_in(net, key)])
    return InNetwork(net, Policy({key: rules[key] for key in in_order}, given=findings))


def _where_open(key: str, rule: Rule, bound: Advised, policy: Policy) -> dict[str, Rule]:
    """Return a solved rule for the stages in which the policy has none."""
    name, _, written = key.partition("@")
    if not bound.net.stages or name not in bound.advice:
        return {key: rule.without_figures()}
    given = list(rule.given)
    states = list(rule.states)
    choices = rule.choices
    if bound.advice[name] in given:
        axis = given.index(bound.advice[name])
        choices = np.asarray(np.take(choices, -1, axis))
        del given[axis], states[axis]
    solved = read_stages(written or "0-")
    count = _stages_that_differ(bound.net, policy)
    own = [t for t in range(count) if solved.has(t) and not policy.key_for(name, t)]
    spans = list(read_stages(as_runs(own)).spans) if own else []
    last = solved.spans[-1]
    if bound.net.stages == "infinite" and last.stop > count and not policy.key_for(name, count):
        spans.append(range(max(last.start, count), last.stop))
    key = f"{name}@{Stages(tuple(spans))}"
    return {key: Rule(key, rule.options, given, states, choices, range=rule.range)} if spans else {}


def without_chance(net: Network, policy: Policy, given: Given | None) -> InNetwork:
    """Return a policy that chooses nothing at random, since a node of its network does that."""
    random = {_decision_in(net, key) for key, rule in policy.items() if rule.chances is not None}
    if not random:
        return InNetwork(net, policy)
    findings = read_findings(net, given)
    if settled := random.intersection(findings):
        # A finding takes the place of the decision's rule.
        others = {key: rule for key, rule in policy.items() if key not in settled}
        return without_chance(net, Policy(others, given=policy.given), given)
    if not net.has_fixed_order:
        return InNetwork(*by_lots(net, policy))
    drawn = {key: rule for key, rule in policy.items() if _decision_in(net, key) in random}
    bound = advised(net, Policy(drawn), findings)
    rules = {key: rule for key, rule in policy.items() if key not in drawn}
    rules |= {name: bound.obeying(name) for name in bound.advice}
    return InNetwork(bound.net, Policy(rules, given=policy.given))


def ready_to_follow(
    net: Network, policy: Policy, given: Given | None, budget: Budget, *, base_case: bool
) -> InNetwork:
    """Return a policy that has a plain rule for everything."""
    left = open_decisions(net, policy, given)
    whole = completed(net, policy, left, given, budget, base_case=base_case)
    return without_chance(*whole, given)


def added_nodes(stated: Network, followed: Network) -> frozenset[str]:
    """Return the nodes that were added to carry the rules out."""
    if followed is stated:
        return frozenset()
    return frozenset(node.name for node in followed.nodes if node.name not in stated)
