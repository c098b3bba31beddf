"""``next_step``, and the tests that are offered by price alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.errors import Fault, ModelError
from decisionnet.graph import reachable
from decisionnet.model.cells import fresh_name
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.questions.information.setting import open_to_information
from decisionnet.questions.next.discrete import at_base_values, from_rules
from decisionnet.questions.next.result import NextStep
from decisionnet.questions.next.sampled import over_the_draws
from decisionnet.questions.sampled.model import (
    is_base_case,
    sampled_model,
    within_valid_tails,
)
from decisionnet.questions.solving import solved_in_full

THE_REST = "else"
_FOR_BEING_RIGHT = 100.0


def next_step(
    net: Network,
    given: Given | None = None,
    *,
    costs: Mapping[str, Any] | None = None,
    about: str | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    base_case: bool = False,
) -> NextStep:
    """Return the test to do next, or the advice to stop and what to do then.

    Parameters
    ----------
    net
        The model.
    given
        The findings so far, as for ``solve``. One on a test's node means that the test was done.
    costs
        More tests to offer: the price of finding out each of these nodes. ``"else"`` prices all
        the others that could be tested, apart from those that a value node depends on directly.
    about
        For a network with no decision: add one, which earns 100 by naming this node's state.
    time_limit
        Seconds for the whole question. The default is 60. Where the tests are too many to be sure
        of, the search takes about a hundredth of this.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    base_case
        Fix each uncertain parameter at its base value. By default its distribution counts.

    Returns
    -------
    NextStep
        The best move, what each other one is worth, and the beliefs.

    Raises
    ------
    ModelError
        If a finding is wrong, or contradicts the others.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> step = dn.next_step(dn.load("example:pump"))
    >>> step.choice, round(step.values["listen"], 6), round(step.values["stop"], 6)
    ('listen', 169.262275, 185.0)
    """
    require_network(net)
    if net.stages:
        raise ModelError(
            "next is for a model with no stages. Use solve with findings (--given), or Episode."
        )
    with Budget.start(max_memory=max_memory, time_limit=time_limit, cancel=cancel) as budget:
        net = with_tests_of(with_a_diagnosis(net, about), costs, given)
        at_means, model = sampled_model(net, given, base_case=base_case)
        if net.has_fixed_order:
            step = from_rules(solved_in_full(net, given, budget, base_case=base_case))
        elif model:
            step = within_valid_tails(model, partial(over_the_draws, budget=budget))
        else:
            step = at_base_values(at_means, given, budget)
    return replace(step, base_case=is_base_case(net, base_case=base_case), _net=net)


def with_a_diagnosis(net: Network, about: str | None) -> Network:
    """Return the network with a decision that earns 100 by naming a node's state."""
    if about is None:
        return net
    node = net[about]
    if net.decisions or net.values:
        raise ModelError("'about' (--about) is for a network with no decisions and no values.")
    if node.name in net.numeric:
        raise ModelError(Fault("it is a number, so it has no state to name.", node.name))
    utilities = dict(zip(node.states, _FOR_BEING_RIGHT * np.eye(len(node.states)), strict=True))
    return net.with_decision(fresh_name("diagnosis", net), node.name, utilities)


def with_tests_of(net: Network, costs: Mapping[str, Any] | None, given: Given | None) -> Network:
    """Return the network with a test of each of these nodes, in place of any that it has.

    A new test comes before the first open decision that its node does not depend on.
    """
    if costs is None:
        return net
    if not isinstance(costs, Mapping):
        raise ModelError("'costs' maps each node that can be found out to its price.")
    if not net.decisions:
        raise ModelError(
            "the network has no decision for a test to inform. To diagnose one of its nodes, name "
            "that in 'about' (--about NODE)."
        )
    still_open = open_to_information(net, read_findings(net, given))
    if THE_REST in costs and THE_REST not in net:
        named = {net[key].name: cost for key, cost in costs.items() if key != THE_REST}
        costs = dict.fromkeys(_untested(net), costs[THE_REST]) | named
    tests = {}
    for key, cost in costs.items():
        node = net[key].name
        if node not in net.chance:
            raise ModelError(Fault("only a chance node can be found out by a test.", node))
        own = next((test for test in net.tests.values() if test.reveals == node), None)
        above = reachable(net.graph.parents, [net.numbers[node]])
        turns = [place for place, name in enumerate(still_open) if net.numbers[name] in above]
        later = [] if net.is_order_free else still_open[max(turns, default=-1) + 1 :]
        before = own.before if own else next(iter(later), None)
        tests[own.label if own else node] = {"reveals": node, "cost": cost, "before": before}
    return net.replace(tests=tests)


def _untested(net: Network) -> list[str]:
    """Return the chance nodes that could be tested, have no test, and are not at stake or seen."""
    left_out = {test.reveals for test in net.tests.values()}
    left_out.update(parent for name in (*net.values, *net.decisions) for parent in net[name].given)
    too_late = reachable(net.graph.children, net.graph.decisions[-1:])
    return [
        name
        for name in net.chance
        if name not in left_out
        and net.numbers[name] not in too_late
        and not (net[name].helper or net[name].seen)
    ]
