"""Changes that give an equivalent network (Zhang 1994, 6.1 and 7)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.utility import NEUTRAL
from decisionnet.errors import Fault, ModelError, quote
from decisionnet.graph import reachable, topological_order
from decisionnet.graph.decomposition import Decomposition
from decisionnet.graph.pruning import find_pruning
from decisionnet.model.compile.policies import number_rule
from decisionnet.model.continuous.linearity import sources_to_draw
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Node
from decisionnet.model.parameters.symbolic import (
    IN_NUMBERS,
    as_cells,
    share_or,
    uses_parameters,
    with_formulas_kept,
)
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Rule
from decisionnet.tensor import Factor, size_of


def prune(net: Network) -> Network:
    """Return the network without its removable arcs and barren nodes.

    Its optimum is the same.

    Ask about information on the whole network, since knowing more can make these matter again.

    Parameters
    ----------
    net
        The model.

    Returns
    -------
    Network
        The smaller network.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.

    Examples
    --------
    >>> import decisionnet as dn
    >>> oil = dn.load("example:oil")
    >>> dn.solve(dn.prune(oil)).value
    22.5
    """
    net = net.unroll()
    net.require_fixed_order("pruning")
    if net.constraints:
        raise ModelError("pruning goes by the arcs alone, and this model has 'constraints'.")
    if net.correlations or sources_to_draw(net, mean_is_enough=not net.attitude)[0]:
        raise ModelError(
            "what a decision sees may tell it about the uncertain parameters, so the graph alone "
            f"cannot say what to prune. {IN_NUMBERS}"
        )
    requisite = dict((net.attitude or NEUTRAL).peeling(net.graph).requisite())
    arcs, barren = find_pruning(net.graph, requisite, remembered=net.recall == "perfect")
    if len(barren) == len(net.nodes):
        raise ModelError("the network has no value node, so pruning would leave nothing.")
    removed = set(arcs)
    gone = {net.names[node] for node in barren}
    decisions = [
        replace(net[name], given=[p for p in net[name].given if (net.numbers[p], d) not in removed])
        for name, d in zip(net.decisions, net.graph.decisions, strict=True)
    ]
    order = net.decisions if net.recall == "perfect" else net.order
    return net.replace(*decisions, without=gone, order=[d for d in order if d not in gone])


def reverse_arc(net: Network, parent: str, child: str) -> Network:
    """Turn round an arc between two chance nodes by Bayes' rule. Each gains the other's parents.

    Parameters
    ----------
    net
        The model.
    parent, child
        The ends of the arc.

    Returns
    -------
    Network
        A network with the same joint distribution.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.

    Examples
    --------
    >>> import decisionnet as dn
    >>> net = dn.Network([
    ...     dn.Chance("rain", ["yes", "no"], table=[0.2, 0.8]),
    ...     dn.Chance("wet", ["yes", "no"], ["rain"], [[1, 0], [0.25, 0.75]]),
    ... ])
    >>> dn.reverse_arc(net, "rain", "wet")["rain"].table[0].tolist()
    [0.5, 0.5]
    """
    net = net.unroll()
    net.require_discrete()
    net.require_fixed_order("reversing an arc")
    source = net.number(parent)
    target = net.number(child)
    if not (isinstance(net[parent], Chance) and isinstance(net[child], Chance)):
        raise ModelError("only an arc between two chance nodes can be reversed.")
    if parent not in net[child].given:
        raise ModelError(f"there is no arc from {quote(parent)} to {quote(child)}.")
    graph = net.graph
    # Under memory, a decision that sees the parent comes before every later decision.
    others = reachable(graph.children, [node for node in graph.children[source] if node != target])
    if target in reachable(
        graph.children, [*others, *graph.remembering(others & graph.turn.keys())]
    ):
        raise ModelError(
            f"another path leads from {quote(parent)} to {quote(child)}, so reversing the arc "
            "would make a cycle."
        )
    tables = _Tables(net)
    tables.reverse(source, target)
    return tables.network()


def smooth(net: Network) -> Network:
    """Reverse arcs until none leads from a decision's downstream set to what it knows.

    Parameters
    ----------
    net
        The model.

    Returns
    -------
    Network
        An equivalent network that is smooth.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.

    Examples
    --------
    >>> import decisionnet as dn
    >>> dn.analyze(dn.smooth(dn.load("example:oil"))).smooth
    True
    """
    net = net.unroll()
    net.require_discrete()
    net.require_fixed_order("smoothing")
    decomposition = Decomposition(net.graph)
    if decomposition.smooth:
        return net
    if not decomposition.stepwise_decomposable:
        raise ModelError("only a stepwise-decomposable network can be smoothed. Prune it first.")
    tables = _Tables(net)
    for decision, downstream in decomposition.downstream.items():
        known = net.graph.knows(decision)
        while arcs := [
            (parent, child)
            for child, parents in enumerate(tables.parents)
            if known(child)
            for parent in downstream.intersection(parents)
        ]:
            # The last source's first recipient: no other path can join those two.
            turn = {node: place for place, node in enumerate(tables.order())}
            tables.reverse(*max(arcs, key=lambda arc: (turn[arc[0]], -turn[arc[1]])))
    return tables.network()


def fix_decision(net: Network, decision: str, rule: Rule | str | Mapping[str, Any]) -> Network:
    """Make a decision follow a rule, as a chance node. Later decisions remember what they did.

    Parameters
    ----------
    net
        The model.
    decision
        Its name.
    rule
        An option to take always, a ``Rule``, or a mapping as in a policy file.

    Returns
    -------
    Network
        The network in which that decision is no longer open.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.

    Examples
    --------
    >>> import decisionnet as dn
    >>> untested = dn.fix_decision(dn.load("example:oil"), "test", "no")
    >>> round(dn.solve(untested).value, 6)
    20.0
    """
    rules = Policy({decision: rule}, net)
    net = net.unroll()
    net.require_discrete()
    net.require_fixed_order("fix_decision")
    choices = number_rule(net, decision, rules[decision])
    number = net.numbers[decision]
    problem = net.skeleton
    conditions = [
        node for node in problem.graph.conditions.get(number, ()) if node not in choices.observed
    ]
    with Budget.start() as budget:
        entries = size_of((*conditions, *choices.observed, number), problem.sizes)
        budget.require(2 * entries, "This rule")
    observed, options, _ = problem.seeing_conditions(number, choices.tabulated(problem.sizes))
    # A row with no allowed choice is left at zero, which is accepted only if it cannot occur.
    table = (options[..., None] == np.arange(problem.sizes[number])) & problem.allowed(
        number, observed
    )
    given = [net.names[node] for node in observed]
    nodes: list[Node] = [
        Chance(decision, net[decision].options, given, table if net.has_tables else None)
    ]
    stated = net.with_recall_stated()
    if stated.recall == "perfect":
        for following in stated.decisions[stated.decisions.index(decision) + 1 :][:1]:
            seen = (*net[decision].given, decision, *net[following].given)
            nodes.append(replace(net[following], given=tuple(dict.fromkeys(seen))))
    try:
        return stated.replace(*nodes)
    except ModelError as error:
        message = "this row can occur, but the rule has no allowed choice for it."
        raise ModelError(*[Fault(message, decision, row=f.row) for f in error.faults[:1]]) from None


class _Tables:
    """The chance nodes' parents and tables while arcs are being reversed."""

    def __init__(self, net: Network) -> None:
        self.net = net
        self.sizes = net.skeleton.sizes
        self.parents = list(net.graph.parents)
        self.changed: dict[int, Factor] = {}

    def order(self) -> list[int]:
        remembers = self.net.graph.remembers
        return topological_order([(*p, *remembers.get(n, ())) for n, p in enumerate(self.parents)])

    def reverse(self, source: int, target: int) -> None:
        both = dict.fromkeys((*self.parents[source], *self.parents[target]))
        shared = tuple(node for node in both if node != source)
        if self.net.has_tables:
            axes = (*shared, target, source)
            with Budget.start() as budget:
                budget.require(3 * size_of(axes, self.sizes), "Reversing the arc")
            joint = self._table(source).aligned(axes) * self._table(target).aligned(axes)
            margin = joint.sum(axis=-1, keepdims=True)
            even = np.full(joint.shape, 1 / self.sizes[source])
            if joint.dtype == object:
                posterior = np.frompyfunc(share_or, 3, 1)(joint, margin, even)
            else:
                posterior = np.divide(joint, margin, out=even, where=margin > 0)
            self.changed[source] = Factor(axes, posterior)
            self.changed[target] = Factor(axes[:-1], margin[..., 0])
        self.parents[source] = (*shared, target)
        self.parents[target] = shared

    def _table(self, node: int) -> Factor:
        if node in self.changed:
            return self.changed[node]
        name = self.net.names[node]
        table = self.net.filled_table(name)
        if uses_parameters(own := self.net[name].table):
            table = np.where(own.any(axis=-1, keepdims=True), with_formulas_kept(own), table)
        return Factor((*self.parents[node], node), table)

    def network(self) -> Network:
        net = self.net
        nodes = []
        for node, parents in enumerate(self.parents):
            if parents != net.graph.parents[node] or node in self.changed:
                table = as_cells(self.changed[node].array) if net.has_tables else None
                given = [net.names[parent] for parent in parents]
                nodes.append(replace(net[net.names[node]], given=given, table=table, only_if=None))
        return net.with_recall_stated().replace(*nodes)
