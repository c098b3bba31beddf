"""The pass that makes decisions keep to stated rules, and leaves them as decisions.

A helper node, the *advice*, draws an option as the rule says. The decision sees it, and may take
no other. So the rest of the network can be solved around it, and a rule can choose at random.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decisionnet.core.policies import NO_CHOICE
from decisionnet.errors import Fault, ModelError, quote
from decisionnet.model.cells import fresh_name
from decisionnet.model.compile.offers import DONE, Offer
from decisionnet.model.compile.strategies import following
from decisionnet.model.conditions import MISSING, nodes_named
from decisionnet.model.forbidden import stated_situations
from decisionnet.model.intervals import intervals_of
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision, Node
from decisionnet.model.numeric import index_in
from decisionnet.model.policy import Policy, decision_of
from decisionnet.model.rule import Rule
from decisionnet.model.stages import read_reference

_ROUNDING = 1e-15


class Advised(NamedTuple):
    """A network with the name of each decision's advice. Its last state leaves the choice open."""

    net: Network
    advice: Mapping[str, str]

    def obeying(self, decision: str) -> Rule:
        """Return the rule that takes the advice."""
        options = self.net[decision].options
        advice = self.advice[decision]
        choices = np.append(np.arange(len(options)), -1)
        return Rule(decision, options, (advice,), [self.net[advice].states], choices)


def advised(net: Network, policy: Policy, found: Collection[str]) -> Advised:
    """Return the network in which each decision keeps to the rules that the policy has for it."""
    rules: dict[str, dict[str, Rule]] = {}
    for key, rule in policy.items():
        _require_known(net, key, rule, found)
        rules.setdefault(decision_of(net, key).name, {})[key] = rule

    nodes: list[Node] = []
    advice = {}
    for name, own in rules.items():
        decision = net[name]
        if list(own) == [name] and not own[name].given and own[name].chances is None:
            others = [option for option in decision.options if option != own[name].choose()]
            nodes.append(_forbidding(decision, {option: {} for option in others}))
            continue
        ranges: dict[str, Chance] = {}
        own = {key: _over_ranges(net, rule, ranges) for key, rule in own.items()}
        wider = net.replace(*ranges.values()) if ranges else net
        advice[name] = fresh_name(f"rule for {name}", net)
        copies = [read_reference(each) for each in found] if net.stages else []
        taken = {each.stage for each in copies if each.name == name and each.stage is not None}
        node = following(wider, decision, {name: Policy(own)}, taken=taken)
        states = [*map(_as_advice, decision.options), "any option"]
        nodes += [*ranges.values(), replace(node, name=advice[name], states=states, helper=True)]
        against = {
            option: {advice[name]: [s for s in states[:-1] if s != _as_advice(option)]}
            for option in decision.options
        }
        told = replace(decision, given=[*decision.given, advice[name]])
        nodes.append(_forbidding(told, against))
    try:
        return Advised(net.replace(*nodes), advice)
    except ModelError as error:
        raise ModelError(*[of_the_rule(fault, advice) for fault in error.faults[:1]]) from None


def seen_in_turn(bound: Advised, stated: Network) -> Advised:
    """Return the network in which no advice is seen early, although the order is the policy's.

    Otherwise a test could be chosen in the light of a draw that has yet to be made.
    """
    net = bound.net
    free = stated.skeleton.free
    assert free is not None
    offers = {test.name: test for test in net.tests.values()}
    nodes: dict[str, Node] = {}
    order = list(net.order)
    for name, advice in bound.advice.items():
        if name in offers:
            rests_on = [
                stated.numbers[each] for each in (name, *net[advice].given) if each in stated
            ]
            earlier = {stated.names[d] for node in rests_on for d in free.after.get(node, ())}
            waits_for = [each for each in net.decisions if each in earlier - offers.keys()]
        elif ((net[advice].table > 0).sum(axis=-1) > 1).any():
            draw = fresh_name(f"draw for {name}", net)
            known = dict.fromkeys([*net[name].given, *nodes_named(net[name].only_if)])
            nodes[draw] = Decision(draw, [DONE], [each for each in known if each != advice])
            waits_for = [draw]
            if name in order:
                order.insert(order.index(name), draw)
            is_last = name == net.decisions[-1] and not net.is_order_free
            for offer in offers.values():
                if offer.before == name or (is_last and offer.before is None):
                    nodes[offer.name] = replace(offer, before=draw)
        else:
            continue
        added = [each for each in waits_for if each not in net[advice].given]
        sizes = [len(net[each].states) if each in net else 1 for each in added]
        table = np.broadcast_to(net[advice].table, (*sizes, *net[advice].table.shape))
        given = [*added, *net[advice].given]
        nodes[advice] = replace(net[advice], given=given, table=table, seen=True)
    settings = {"order": order} if order else {}
    return Advised(net.replace(*nodes.values(), **settings), bound.advice) if nodes else bound


def by_lots(net: Network, policy: Policy) -> tuple[Network, Policy]:
    """Return a whole policy in which each random rule goes by a lot that is drawn at the start.

    Unlike advice, a lot depends on nothing, so the rule can go by what its tests reveal.
    """
    lots = []
    rules = dict(policy)
    for name, rule in policy.items():
        if rule.chances is None:
            continue
        below = np.cumsum(rule.chances, axis=-1)[..., :-1]
        ends = np.unique([0.0, *below[below < 1 - _ROUNDING], 1.0])
        drawn = (below[..., None, :] <= ends[:-1, None]).sum(axis=-1)
        choices = np.where(rule.chances.any(axis=-1, keepdims=True), drawn, NO_CHOICE)
        states = [str(place) for place in range(len(ends) - 1)]
        lot = fresh_name(f"lot for {name}", net)
        lots.append(Chance(lot, states, table=np.diff(ends), seen=True, helper=True))
        rules[name] = Rule(name, rule.options, (*rule.given, lot), [*rule.states, states], choices)
    return net.replace(*lots), Policy(rules, given=policy.given)


def _as_advice(option: str) -> str:
    return f"take {option}"


def _forbidding(decision: Decision, situations: Mapping[str, Any]) -> Decision:
    forbidden = {o: stated_situations(each) for o, each in (decision.forbidden or {}).items()}
    for option, situation in situations.items():
        forbidden.setdefault(option, []).append(situation)
    return replace(decision, forbidden=forbidden)


def of_the_rule(fault: Fault, advice: Mapping[str, str]) -> Fault:
    """Return a fault of the advised network as one of the rules that were given."""
    for decision, node in advice.items():
        if fault.node == node:
            message = "this row can occur, but the policy has no choice for it."
            return Fault(message, decision, row=fault.row)
    if fault.path[:1] == ("forbidden",):
        return Fault("the policy can take an option where that is forbidden.", fault.node)
    if fault.path[:1] == ("constraints",):
        return Fault(f"with these rules, {fault.message}")
    return fault


def _require_known(net: Network, key: str, rule: Rule, found: Container[str]) -> None:
    decision = decision_of(net, key)
    if rule.range or rule.situations is not None:
        message = "beside open decisions, a rule must be a table of options, or one amount."
        raise ModelError(Fault(message, key))
    for seen in rule.given:
        formula = None if seen in net else index_in(seen)
        for name in formula.names if formula else [seen]:
            if name not in found and not _is_known(net, decision, name):
                message = f"the rule depends on {quote(name)}, which this decision does not know."
                if any(name in (test.name, test.reveals) for test in net.tests.values()):
                    message = (
                        f"a rule can go by a test, as by {quote(name)}, only in a policy that has "
                        "a rule for every decision."
                    )
                raise ModelError(Fault(message, key, ("given",)))


def _is_known(net: Network, decision: Decision, name: str) -> bool:
    if name not in net or name == decision.name:
        return False
    if isinstance(net[name], Offer):
        return False
    if isinstance(decision, Offer):
        return _is_known(net, net[decision.before or net.decisions[-1]], name)
    if not net.stages:
        return net.graph.knows(net.numbers[decision.name])(net.numbers[name])
    if name in decision.given or net.recall == "as-drawn":
        return name in decision.given
    wanted = read_reference(name)
    turn = net.decisions.index(decision.name)
    for place, other in enumerate(net.decisions):
        for known in map(read_reference, (other, *net[other].given)):
            # A later decision of the stage was last taken one stage back.
            if known.name == wanted.name and known.lag + (place > turn) <= wanted.lag:
                return True
    return False


def _over_ranges(net: Network, rule: Rule, ranges: dict[str, Chance]) -> Rule:
    """Return the rule over nodes that say which interval each number is in. It adds those."""
    labels = {}
    for seen, states in zip(rule.given, rule.states, strict=True):
        if seen in net and net[seen].name not in net.numeric:
            continue
        index = None if seen in net else index_in(seen)
        bounded = [state for state in states if state != MISSING]
        if (ends := intervals_of(bounded)) is None:
            message = f"{quote(seen)} is a number, so the rule needs intervals of it."
            raise ModelError(Fault(message, rule.decision, ("given",)))
        number = seen if index else f"`{seen}`"
        rising = sorted(zip(ends[:, 1].tolist(), bounded, strict=True))
        cases = [f"'{state}' if {number} < {high!r} else" for high, state in rising[:-1]]
        labels[seen] = fresh_name(f"range of {seen}".replace("@", " at "), net, ranges)
        ranges[labels[seen]] = Chance(
            labels[seen],
            bounded,
            index.names if index else [seen],
            formula=" ".join([*cases, f"'{rising[-1][1]}'"]),
            only_if=None if index else net[seen].only_if,
            at=None if index else net[seen].at,
            helper=True,
        )
    return rule.renamed(labels)
