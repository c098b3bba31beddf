"""From checked nodes to the numbered graph and tables that the solvers read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.cache import cached
from decisionnet.core.constraints import within_constraints
from decisionnet.core.inference import parent_probabilities
from decisionnet.core.problem import Problem, assembled
from decisionnet.core.recall import numbered_graph
from decisionnet.core.utility import NEUTRAL
from decisionnet.errors import Fault, LimitError, ModelError, quote
from decisionnet.graph import CHANCE, DECISION, VALUE, Graph, find_cycle
from decisionnet.model.compile.free_order import free_order_of, is_in_any_order, one_line
from decisionnet.model.criteria import weight_of
from decisionnet.model.forbidden import conditions_of, with_a_way_out
from decisionnet.model.frozen import FrozenDict
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.tables import Frame, filled
from decisionnet.model.truth import Truth
from decisionnet.tensor import Array, Factor

if TYPE_CHECKING:
    from decisionnet.model.network import Network


TOO_LARGE_TO_PROVE = (
    "some rows have no probabilities or no allowed option, and the model is too large to prove "
    "that they cannot occur. Fill them in."
)


class NodeNames(NamedTuple):
    """The labels of numbered nodes."""

    names: Sequence[str]
    states: Sequence[Sequence[str]]

    def node(self, node: int) -> str:
        return self.names[node]

    def state(self, node: int, state: int) -> str:
        return self.states[node][state]


def refuse_cycles(net: Network) -> None:
    """Refuse arcs that go round in a cycle, on their own or with the order of the decisions."""
    written = [node.name for node in net]
    place = {name: index for index, name in enumerate(written)}
    precedes = [[place[p] for p in node.given if p in place] for node in net.nodes]
    if cycle := [written[index] for index in find_cycle(precedes)]:
        message = f"the arcs form a cycle: {_route(cycle)}. Remove one of them."
        raise ModelError(Fault(message, cycle[0], ("given",)))
    for earlier, later in pairwise(net.order):
        precedes[place[later]].append(place[earlier])
    if net.order and (cycle := [written[index] for index in find_cycle(precedes)]):
        message = f"'order' goes against the arcs, making the cycle {_route(cycle)}."
        raise ModelError(Fault(message, path=("order",)))


def numbering(net: Network) -> dict[str, Any]:
    """Return the ``names``, ``numbers``, ``states`` and ``graph`` of an acyclic network."""
    place = {node.name: index for index, node in enumerate(net)}
    kinds = tuple([kind_of(node) for node in net])
    parents = tuple([tuple([place[parent] for parent in node.given]) for node in net])
    conditions = {
        index: tuple([place[name] for name in conditions_of(node.forbidden)])
        for index, node in enumerate(net)
        if isinstance(node, Decision) and node.forbidden
    }
    line = one_line(net) if is_in_any_order(net) else net.order
    order = tuple([place[name] for name in line])
    utility = net.attitude or NEUTRAL
    labels = NodeNames(list(place), ())
    sequence, graph = cached(
        ("graph", kinds, parents, tuple(conditions.items()), order, net.recall, type(utility)),
        partial(numbered_graph, labels, kinds, parents, conditions, order, net.recall, utility),
        nodes=len(kinds),
    )
    return named_numbers([net.nodes[index] for index in sequence], graph)


def named_numbers(nodes: Sequence[Node], graph: Graph) -> dict[str, Any]:
    """Return the same attributes, for nodes that are in the order of the graph's numbers."""
    return {
        "names": tuple([node.name for node in nodes]),
        "numbers": FrozenDict({node.name: number for number, node in enumerate(nodes)}),
        "states": tuple([getattr(node, "states", ()) for node in nodes]),
        "graph": graph,
    }


def numbered_problem(
    net: Network, allowed: Mapping[str, Array], constraints: Mapping[str, Truth] = FrozenDict()
) -> Problem:
    """Return the problem for a checked network. ``allowed`` has the options that may be taken."""
    tables: dict[int, Array | None] = {}
    empty_rows: dict[int, Any] = {}
    for node in checked(net):
        number = net.numbers[node.name]
        if isinstance(node, Decision):
            if node.name in allowed:
                tables[number] = with_a_way_out(allowed[node.name])
                if (dead_ends := ~allowed[node.name].any(axis=-1)).any():
                    empty_rows[number] = dead_ends
        elif not net.has_tables:
            tables[number] = None
        elif isinstance(node, Value):
            weight = net.sign * weight_of(node, net.criteria)
            tables[number] = node.table if weight == 1 else np.asarray(weight * node.table + 0.0)
        else:
            tables[number] = filled(node.table)
            if tables[number] is not node.table:
                empty_rows[number] = ~node.table.any(axis=-1)

    sizes = [len(states) or 1 for states in net.states]
    problem = assembled(net.graph, sizes, tables, net.attitude or NEUTRAL)
    if empty_rows and net.has_tables:
        with Budget.start() as budget:
            _check_empty_rows(net, problem, dict(sorted(empty_rows.items())), budget)
    if constraints or is_in_any_order(net):
        kept = [
            Factor(tuple(map(net.number, given)), holds) for given, holds in constraints.values()
        ]
        free = free_order_of(net, constraints) if is_in_any_order(net) else None
        problem = replace(problem, free=free, constraints=tuple(kept))
    problem = problem.with_certainties_fixed()
    if constraints and net.has_tables and not net.numeric:
        with Budget.start() as budget:
            within_constraints(problem, list(constraints), budget)
    if net.has_tables:
        problem.measure()
    return problem


def _check_empty_rows(
    net: Network, problem: Problem, empty_rows: dict[int, Array], budget: Budget
) -> None:
    """Refuse a row with no probabilities, or with no option, that some policy can meet."""
    try:
        joints = parent_probabilities(problem.at_random(), [*empty_rows], budget)
    except LimitError as error:
        raise ModelError(Fault(TOO_LARGE_TO_PROVE, net.names[min(empty_rows)])) from error
    faults = []
    for number, empty in empty_rows.items():
        node = net[net.names[number]]
        given = [net.names[parent] for parent in joints[number].axes]
        frame = Frame(node.name, given, [net[parent].states for parent in given])
        message = "the probabilities are all zero, but this row can occur. Fill it in."
        if isinstance(node, Decision):
            frame.key = ("forbidden",)
            message = "every option is forbidden here, and this row can occur. Allow at least one."
        for row in np.argwhere(empty & (joints[number].array > 0))[:10]:
            frame.complain(message, row.tolist())
        faults.extend(frame.faults)
    if faults:
        raise ModelError(*faults)


def kind_of(node: Node) -> int:
    if isinstance(node, Chance):
        return CHANCE
    return DECISION if isinstance(node, Decision) else VALUE


def _route(names: list[str]) -> str:
    quoted = [quote(name) for name in names]
    return " -> ".join(quoted if len(quoted) <= 20 else [*quoted[:10], "...", *quoted[-10:]])
