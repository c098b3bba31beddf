"""What each decision waits for, in a network that has ``tests`` or ``order: free``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from decisionnet.budget import checked
from decisionnet.core.free_order import FreeOrder, OptionalTest, Result
from decisionnet.core.recall import unordered_fault
from decisionnet.errors import Fault, ModelError, listing, quote
from decisionnet.graph import CHANCE, DECISION, reachable, topological_order
from decisionnet.graph.dag import first_unordered_pair
from decisionnet.model.compile.offers import DECLINED, DONE, Offer, offer_fault
from decisionnet.model.conditions import MISSING, alternatives
from decisionnet.model.given import Findings
from decisionnet.model.nodes import Chance, Decision
from decisionnet.model.parameters.computed import support_of
from decisionnet.model.truth import Truth

if TYPE_CHECKING:
    from decisionnet.model.network import Network

FREE = "free"


def is_in_any_order(net: Network) -> bool:
    """Return whether the order in which things are decided and seen is part of the policy."""
    if not any(isinstance(node, Decision) for node in net.nodes):
        return False
    return net.is_order_free or any(
        isinstance(node, Offer) or getattr(node, "seen", None) for node in net.nodes
    )


def one_line(net: Network) -> list[str]:
    """Return the decisions in one order that they could come in, each test as late as it can be."""
    nodes = net.nodes
    place = {node.name: index for index, node in enumerate(nodes)}
    precedes = [[place[parent] for parent in node.given] for node in nodes]
    for earlier, later in pairwise(net.order):
        precedes[place[later]].append(place[earlier])
    offers = [node for node in nodes if isinstance(node, Offer)]
    is_main = [isinstance(node, Decision) and not isinstance(node, Offer) for node in nodes]
    if not any(is_main):
        raise ModelError(Fault("there is no decision for its tests to inform.", path=("tests",)))
    if not net.is_order_free:
        kinds = [DECISION if each else CHANCE for each in is_main]
        if unordered := first_unordered_pair(kinds, precedes):
            raise ModelError(unordered_fault(*(nodes[index].name for index in unordered)))

    for offer in offers:
        if offer.reveals not in net or (offer.before and offer.before not in net):
            raise ModelError(offer_fault(offer.label, "a node that it names has been taken out."))
        if offer.before:
            above = reachable(precedes, [place[offer.reveals]])
            if place[offer.before] in above:
                raise ModelError(_too_early(offer, offer.before))
            precedes[place[offer.before]].append(place[offer.reveals])
    line = [nodes[index].name for index in topological_order(precedes) if is_main[index]]
    last = line[-1]
    for offer in offers:
        is_too_late = place[last] in reachable(precedes, [place[offer.reveals]])
        if is_too_late and not offer.before:
            raise ModelError(_too_early(offer, last))
        line.insert(line.index(offer.before or last), offer.name)
    return line


def _too_early(offer: Offer, decision: str) -> Fault:
    return offer_fault(
        offer.label,
        f"{quote(offer.reveals)} cannot be known before {quote(decision)}, since it depends on "
        "that decision or a later one. Offer the test before a later decision.",
        "before",
    )


def free_order_of(net: Network, truths: Mapping[str, Truth]) -> FreeOrder:
    """Return what may come when, in a network that has been numbered."""
    graph = net.graph
    offers = {net.numbers[node.name]: node for node in net.nodes if isinstance(node, Offer)}
    main = [decision for decision in graph.decisions if decision not in offers]
    conditions = [net.numbers[name] for truth in truths.values() for name in truth.given]
    marked = [net.numbers[node.name] for node in net.nodes if getattr(node, "seen", None)]
    watched = [node for d in main for node in (*graph.parents[d], *graph.conditions.get(d, ()))]
    seen = sorted(node for node in {*watched, *marked} if graph.kinds[node] == CHANCE)
    revealed = {offer: net.numbers[each.reveals] for offer, each in offers.items()}
    if amounts := [name for name in net.numeric if net.numbers[name] in main]:
        message = "with 'tests' or 'order: free' a decision needs options. List some amounts."
        raise ModelError(Fault(message, amounts[0], ("range",)))
    if faults := list(_seen_effects(net, offers, [*seen, *revealed.values()])):
        raise ModelError(*faults)

    precedes = [[*parents] for parents in graph.parents]
    for decision in main:
        precedes[decision] += graph.conditions.get(decision, ())
    for offer, each in offers.items():
        precedes[offer].append(revealed[offer])
        if each.before or not net.is_order_free:
            precedes[net.numbers[each.before] if each.before else main[-1]].append(offer)
    if not net.is_order_free:
        for earlier, later in pairwise(main):
            precedes[later].append(earlier)

    def decisions_above(node: int) -> frozenset[int]:
        return frozenset(reachable(precedes, precedes[node]).intersection(graph.turn))

    after = {node: decisions_above(node) for node in checked((*graph.decisions, *seen))}
    if not net.is_order_free:
        for node in set(seen).difference(marked):
            turn = next(turn for turn, d in enumerate(main) if node in graph.parents[d])
            after[node] = after[main[turn - 1]] | {main[turn - 1]} if turn else frozenset()

    tests = {}
    for offer, node in revealed.items():
        results = [Result(1, state) for state in range(len(net.states[node]))]
        tests[offer] = OptionalTest(node, 0, tuple(results))
    if net.is_order_free and net.has_tables:
        conditions += [node for nodes in graph.conditions.values() for node in nodes]
        written_out = _written_as_decisions(net, after, set(seen), set(conditions))
        seen = [n for n in seen if all(n != each.reveals for each in written_out.values())]
        tests |= written_out
    idle = {d: len(net.states[d]) - 1 for d in main if net.states[d][-1] == MISSING}
    idle |= {decision: test.declined for decision, test in tests.items()}
    return FreeOrder(after, tuple(graph.decisions), tuple(seen), tests, idle)


def _seen_effects(net: Network, offers: Mapping[int, Offer], seen: list[int]) -> Iterator[Fault]:
    graph = net.graph
    for number, offer in offers.items():
        below = reachable(graph.children, [number], stops=graph.turn).intersection(seen)
        if below:
            yield offer_fault(
                offer.label,
                f"{listing(net.names[node] for node in sorted(below))} depends on it and is seen. "
                "Write such a test as a decision, with 'order: free'.",
            )


def _written_as_decisions(
    net: Network, after: Mapping[int, frozenset[int]], seen: set[int], conditions: set[int]
) -> dict[int, OptionalTest]:
    """Return the decisions that are tests in all but name.

    One option of such a decision gives its one result a state that is certain, and so shows
    nothing. Treating it as a test changes no answer, and leaves far fewer situations.
    """
    graph = net.graph
    tests = {}
    for decision in graph.decisions:
        shown = reachable(graph.children, [decision], stops=graph.turn).intersection(seen)
        if len(shown) != 1 or isinstance(net[net.names[decision]], Offer):
            continue
        node = shown.pop()
        is_direct = decision in graph.parents[node] and after[node] == after[decision] | {decision}
        is_plain = net.names[node] not in net.numeric and net.states[decision][-1] != MISSING
        if not (is_direct and is_plain) or node in conditions:
            continue
        support = support_of(net[net.names[node]].table)
        by_option = np.moveaxis(support, graph.parents[node].index(decision), 0)
        possible = np.asarray(by_option.reshape(len(by_option), -1, support.shape[-1]).any(axis=1))
        if len(possible) > 1 and (silent := np.flatnonzero(possible.sum(axis=1) == 1)).size:
            declined = int(silent[0])
            rows = np.argwhere(possible).tolist()
            results = [Result(option, state) for option, state in rows if option != declined]
            tests[decision] = OptionalTest(
                node, declined, tuple(results), int(possible[declined].argmax())
            )
    offers = [d for d in graph.decisions if isinstance(net[net.names[d]], Offer)]
    awaited = {earlier for later in (*tests, *offers) for earlier in after[later]}
    return {decision: test for decision, test in tests.items() if decision not in awaited}


def with_what_they_imply(net: Network, findings: Findings) -> Findings:
    """Return the findings, with the tests that they show to have been done or passed over."""
    free = net.skeleton.free
    assert free is not None
    implied: dict[str, Any] = dict(findings)
    for name, state in findings.items():
        node = net.numbers[name]
        is_in_view = node in free.seen and all(
            net.names[d] in findings for d in free.after[node] if d not in free.tests
        )
        if isinstance(state, str) and isinstance(net[name], Chance):
            implied = _choices_behind(net, name, state, implied, is_in_view=is_in_view) | implied
    for name in list(implied):
        earlier = [d for d in free.after.get(net.numbers[name], ()) if net.names[d] not in implied]
        if name in net.decisions and all(decision in free.tests for decision in earlier):
            implied |= {net.names[d]: net.states[d][free.idle[d]] for d in sorted(earlier)}
    return dict(findings) | implied


def _choices_behind(
    net: Network, name: str, state: str, known: Findings, *, is_in_view: bool
) -> dict[str, str]:
    """Return the choices without which this could not have been found."""
    offers = [offer.name for offer in net.tests.values() if offer.reveals == name]
    still_open = [offer for offer in offers if offer not in known]
    if still_open:
        needs_one = not is_in_view and not any(known.get(offer) == DONE for offer in offers)
        return dict.fromkeys(still_open, DECLINED) | ({still_open[0]: DONE} if needs_one else {})
    conditions = alternatives(net[name].only_if)
    if state == MISSING or len(conditions) != 1:
        return {}
    return {n: each[0] for n, each in conditions[0].items() if n in net.decisions and not each[1:]}
