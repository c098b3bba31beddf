"""What the graph alone says about a network: ``analyze``."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

from decisionnet.errors import Fault, ModelError
from decisionnet.graph import Graph, Peeling
from decisionnet.graph.coupling import mutually_dependent, untangling_arcs
from decisionnet.graph.dag import first_unordered_pair, nearest_upstream_decisions
from decisionnet.graph.decomposition import Decomposition
from decisionnet.graph.exposure import Exposure
from decisionnet.graph.pruning import find_pruning
from decisionnet.graph.separation import reach_below
from decisionnet.limits import Budget
from decisionnet.model.attitude import peeling_for
from decisionnet.model.network import Network, require_network
from decisionnet.model.shown import Shown
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import ENDLESS
from decisionnet.solvers.forecast import forecast
from decisionnet.solvers.staged.forecast import forecast_staged
from decisionnet.solvers.staged.route import spreading_variables

_STAGES_ANALYSED = 4

Names = tuple[str, ...]
Arc = tuple[str, str]


@dataclass(frozen=True)
class Analysis(Shown):
    """A network's structure. It holds whatever the numbers are.

    Attributes
    ----------
    regular, smooth, normal, stepwise_decomposable
        By Zhang's definitions, with remembered arcs counted as drawn.
    soluble
        Whether the decisions can be solved one at a time.
    solution_order, tails
        The decisions that can, in that order, and the nodes that solving each one involves.
    requisite
        For each decision, its observations, less those that provably cannot matter.
    coupled, untangling_arcs
        If it is not soluble: the groups of decisions that depend on each other, and arcs that
        would together make it soluble.
    removable_arcs, barren_nodes
        What can all go without changing the optimum. Arcs are (parent, decision) pairs.
    forgotten
        For each decision, what earlier decisions knew or did that it does not know and that
        could matter, also as a signal. Any one other arc left out from them is provably harmless.
    method, operations, memory, fits
        What ``solve`` will do, its arithmetic and peak bytes, and whether that is within the
        limit. A figure is None where it depends on the numbers, or is past all counting.
    spreading, stages_analysed
        In a staged model: the hidden nodes that make each decision need the whole history, and
        how many of the first stages the rest describes. The method and cost are for all of them.
    """

    recall: str
    regular: bool
    smooth: bool
    normal: bool
    stepwise_decomposable: bool
    soluble: bool
    method: str
    operations: int | None
    memory: int | None
    fits: bool
    spreading: Names
    stages_analysed: int | None
    solution_order: Names = field(repr=False)
    tails: dict[str, Names] = field(repr=False)
    requisite: dict[str, Names] = field(repr=False)
    coupled: tuple[Names, ...] = field(repr=False)
    untangling_arcs: tuple[Arc, ...] = field(repr=False)
    removable_arcs: tuple[Arc, ...] = field(repr=False)
    barren_nodes: Names = field(repr=False)
    forgotten: dict[str, Names] = field(repr=False)

    _net: Network = field(repr=False, compare=False)

    def is_harmless(self, source: str, decision: str) -> bool:
        """Return whether leaving out the arc from ``source`` to ``decision`` is provably no loss.

        This allows for signalling: a decision that is watched may change its rule to pass on what
        it knows.
        """
        net = self._net
        graph = _cautious(net)
        node = net.number(source)
        told = net.number(decision)
        if told not in graph.turn:
            raise ModelError(Fault("it is not a decision.", decision))
        if source in net[decision].given:
            return (source, decision) in self.removable_arcs
        if graph.in_one_line().knows(told)(node):
            return source not in self.forgotten.get(decision, ())
        hearing = tuple(graph.remembering([told]))
        return not Exposure(graph.written_out()).could_matter((node,), hearing)


def analyze(net: Network, *, max_memory: float | None = None) -> Analysis:
    """Explain a network's structure, and what solving it will cost. It needs no tables."""
    require_network(net)
    budget, spreading, stages = Budget(max_memory, math.inf), tuple[str, ...](), None
    if isinstance(net, StagedNetwork):
        cost, spreading = forecast_staged(net, budget), spreading_variables(net)
        stages = min(
            net.clock.horizon or ENDLESS, max(_STAGES_ANALYSED, 2 * net.template.deepest + 2)
        )
        net = net.unroll(stages)
    else:
        cost = forecast(net.skeleton, net.has_tables, budget)
    graph, names = net.graph, net.names

    def named(nodes: Iterable[int]) -> Names:
        return tuple(names[node] for node in sorted(nodes))

    peeling, tails, requisite = peeling_for(graph, net.attitude), {}, {}
    for tail in peeling:
        assert tail.decision is not None
        requisite[tail.decision] = tail.observed
        tails[names[tail.decision]] = named({*tail.tables, *tail.values} - graph.turn.keys())
    requisite.update({decision: peeling.graph.known(decision) for decision in peeling.undecided})
    soluble = not peeling.undecided
    coupled = [] if soluble else mutually_dependent(peeling.remainder())
    untangling = [] if soluble else untangling_arcs(_cautious(net))
    pruning = find_pruning(graph, requisite, remembered=net.recall == "perfect")
    zhang = Decomposition(graph)
    in_line = net.recall != "as-drawn" and graph.perfect_recall
    forgotten = {} if in_line else _forgotten(_cautious(net))
    return Analysis(
        net.recall_used,
        in_line or first_unordered_pair(graph.kinds, graph.parents) is None,
        zhang.smooth,
        zhang.normal,
        zhang.stepwise_decomposable,
        soluble,
        *cost,
        spreading,
        stages,
        tuple(tails),
        tails,
        {names[decision]: named(requisite[decision]) for decision in graph.decisions},
        tuple(named(group) for group in coupled),
        tuple((names[node], names[decision]) for node, decision in untangling),
        tuple((names[node], names[decision]) for node, decision in pruning.arcs),
        named(pruning.barren),
        {names[decision]: named(nodes) for decision, nodes in sorted(forgotten.items())},
        net,
    )


def _cautious(net: Network) -> Graph:
    """A graph in which nothing that could matter under the attitude to risk is ruled out."""
    return net.graph.with_one_value() if net.attitude else net.graph


def _forgotten(graph: Graph) -> dict[int, set[int]]:
    """Zhang 1.5.1: prune the network that remembers, and see which left-out arcs survive."""
    remembering = [graph.in_one_line()]
    if first_unordered_pair(graph.kinds, graph.parents):
        upstream = nearest_upstream_decisions(graph.kinds, graph.parents)
        remembering.append(
            Graph(graph.kinds, graph.parents, graph.decisions, upstream, graph.conditions)
        )
    forgotten: dict[int, set[int]] = {}
    for each in remembering:
        for decision, requisite in Peeling(each).requisite():
            known = graph.knows(decision)
            if missing := [node for node in requisite if not known(node)]:
                forgotten.setdefault(decision, set()).update(missing)
    return _with_signals(graph, forgotten) if forgotten else {}


def _with_signals(graph: Graph, forgotten: dict[int, set[int]]) -> dict[int, set[int]]:
    """Add what could stand in for something forgotten, such as the choice of one who knew it.

    An arc is harmless if its source says nothing about the values that its hearers influence,
    whatever rules the other decisions follow.
    """
    drawn = graph.written_out()
    in_line = graph.in_one_line()
    telling = {
        decision: reach_below(drawn.kinds, drawn.parents, drawn.children, decision).connected
        for decision in graph.decisions
    }
    found = {}
    for decision in graph.decisions:
        hearing = graph.remembering([decision]) if graph.remembers else [decision]
        known = graph.knows(decision)
        left_out = {node for node in in_line.known(decision) if not known(node)}
        # Where several hear it, one of them could signal it to another.
        useful = left_out if hearing[1:] else left_out & telling[decision]
        if sources := useful | forgotten.get(decision, set()):
            found[decision] = sources
    return found
