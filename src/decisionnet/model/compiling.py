"""From checked nodes to the numbered graph and tables that the solvers read."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from decisionnet.errors import Fault, LimitError, ModelError, quote
from decisionnet.graph import CHANCE, DECISION, VALUE, find_cycle, topological_order
from decisionnet.limits import Budget
from decisionnet.model.criteria import weight_of
from decisionnet.model.forbidden import conditions_of, with_a_way_out
from decisionnet.model.inference import parent_probabilities
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.problem import Problem
from decisionnet.model.recall import build_graph
from decisionnet.model.tables import Frame
from decisionnet.tensor import Array, Factor

if TYPE_CHECKING:
    from decisionnet.model.network import Network


TOO_LARGE_TO_PROVE = (
    "some rows have no probabilities or no allowed option, and the model is too large to prove "
    "that they cannot occur. Fill them in."
)


def refuse_cycles(net: Network) -> list[list[int]]:
    """For each node as written, the places of those that must come before it."""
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
    return precedes


def numbering(net: Network, precedes: list[list[int]]) -> dict[str, Any]:
    """The network's ``names``, ``numbers``, ``states`` and ``graph``."""
    written = [node.name for node in net]
    sequence = topological_order(precedes)
    names = tuple(written[index] for index in sequence)
    numbers = {name: number for number, name in enumerate(names)}
    nodes = [net.nodes[index] for index in sequence]
    graph = build_graph(
        names,
        [_kind(node) for node in nodes],
        [tuple([numbers[parent] for parent in node.given]) for node in nodes],
        [tuple([numbers[written[p]] for p in precedes[index]]) for index in sequence],
        {
            number: tuple(numbers[name] for name in conditions_of(node.forbidden))
            for number, node in enumerate(nodes)
            if isinstance(node, Decision) and node.forbidden
        },
        net.recall,
        net.attitude,
    )
    states = [getattr(node, "states", ()) for node in nodes]
    return {"names": names, "numbers": numbers, "states": states, "graph": graph}


def compiled(net: Network, allowed: dict[str, Array]) -> Problem:
    graph = net.graph
    sizes = [len(states) or 1 for states in net.states]
    tables = {}
    empty_rows = {}
    scale = 0.0
    for number, node in sorted((net.numbers[node.name], node) for node in net):
        name = node.name
        if not net.has_tables and not isinstance(node, Decision):
            own = (number,) if isinstance(node, Chance) else ()
            axes = (*graph.parents[number], *own)
            tables[number] = Factor(axes, np.empty([int(sizes[axis] == 1) for axis in axes]))
        elif isinstance(node, Value):
            weight = net.sign * weight_of(node, net.criteria)
            utilities = node.table if weight == 1 else np.asarray(weight * node.table + 0.0)
            tables[number] = Factor(graph.parents[number], utilities)
            scale = max(scale, float(np.abs(utilities).max()))
        elif isinstance(node, Chance):
            if (table := net.filled_table(name)) is not node.table:
                empty_rows[number] = ~node.table.any(axis=-1)
            tables[number] = Factor((*graph.parents[number], number), table)
        elif name in allowed:
            tables[number] = Factor(
                (*graph.conditions[number], number), with_a_way_out(allowed[name])
            )
            if (dead_ends := ~allowed[name].any(axis=-1)).any():
                empty_rows[number] = dead_ends
    problem = Problem(graph, [*sizes, 1], tables, scale, net.attitude)
    if empty_rows and net.has_tables and not net.is_hypothetical:
        _check_empty_rows(net, problem, empty_rows)
    certain = {n: 0 for n, size in enumerate(sizes) if size == 1 and graph.kinds[n] != VALUE}
    problem = problem.fixed(certain) if certain else problem
    if net.has_tables and not net.is_hypothetical:
        problem.measure()
    return problem


def _check_empty_rows(net: Network, problem: Problem, empty_rows: dict[int, Array]) -> None:
    """Refuse a row with no probabilities, or with no option, that some policy can meet."""
    try:
        joints = parent_probabilities(problem.at_random(), [*empty_rows], Budget())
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


def _kind(node: Node) -> int:
    return CHANCE if isinstance(node, Chance) else DECISION if isinstance(node, Decision) else VALUE


def _route(names: list[str]) -> str:
    quoted = [quote(name) for name in names]
    return " -> ".join(quoted if len(quoted) <= 20 else [*quoted[:10], "...", *quoted[-10:]])
