"""What the graph alone says about a network: ``analyze``."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from threading import Event
from typing import Any

from decisionnet.budget import Budget, checked
from decisionnet.core.optimum import Method
from decisionnet.core.stages import StagedProblem
from decisionnet.core.utility import NEUTRAL
from decisionnet.errors import Fault, LimitError, ModelError
from decisionnet.graph import Graph, Peeling
from decisionnet.graph.coupling import mutually_dependent, untangling_arcs
from decisionnet.graph.dag import first_unordered_pair, nearest_upstream_decisions
from decisionnet.graph.decomposition import Decomposition
from decisionnet.graph.exposure import Exposure
from decisionnet.graph.pruning import find_pruning
from decisionnet.graph.separation import reach_below
from decisionnet.model.cohort.folding import folded
from decisionnet.model.compile.pipeline import outline_of
from decisionnet.model.network import Network, require_network
from decisionnet.model.shown import Shown, naming_its_model
from decisionnet.questions.sampled.model import sampled_model
from decisionnet.solvers.planner import Planner
from decisionnet.solvers.plans import Forecast
from decisionnet.solvers.staged.spreading import spreading_variables

_MOST_DECISIONS_PRUNED = 100
_STAGES_ANALYSED = 4

Names = tuple[str, ...]
Arc = tuple[str, str]


@dataclass(frozen=True)
class Analysis(Shown):
    """A network's structure. It holds whatever the numbers are.

    Attributes
    ----------
    recall
        What the decisions were taken to remember.
    regular, smooth, normal, stepwise_decomposable
        By Zhang's definitions, with remembered arcs counted as drawn.
    soluble
        Whether the decisions can be solved one at a time.
    method, operations, memory, fits
        What ``solve`` will do, its arithmetic and peak bytes, and whether that is within the limit.
        A figure is None where it depends on the numbers, or is past all counting.
    fallbacks
        The other methods that ``solve`` may end with, according to the numbers and the time.
    spreading, stages_analysed
        In a staged model: the hidden nodes that make each decision need the whole history, and how
        many of the first stages the rest describes. The method and cost are for all of them.
    solution_order, tails
        The decisions that can, in that order, and the nodes that solving each one involves.
    requisite
        For each decision, its observations, less those that provably cannot matter.
    coupled, untangling_arcs
        If it is not soluble: the groups of decisions that depend on each other, and arcs that would
        together make it soluble.
    removable_arcs, barren_nodes
        What can all go without changing the optimum. Arcs are (parent, decision) pairs.
    forgotten
        For each decision, what earlier decisions knew or did that it does not know and that could
        matter, also as a signal. Any one other arc left out from them is provably harmless.

    Examples
    --------
    >>> import decisionnet as dn
    >>> dn.analyze(dn.load("example:oil")).solution_order
    ('drill', 'test')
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
    fallbacks: Names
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
        net.require_fixed_order("is_harmless")
        graph = cautious_graph(net)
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


@naming_its_model
def analyze(
    net: Network,
    *,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
) -> Analysis:
    """Explain a network's structure, and what solving it will cost. It needs no tables.

    Parameters
    ----------
    net
        The model.
    time_limit
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.

    Returns
    -------
    Analysis
        The structure, and the plan that ``solve`` will run under the same limits.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> analysis = dn.analyze(dn.load("example:oil"))
    >>> analysis.soluble, analysis.method
    (True, 'stepwise')
    """
    require_network(net)
    with Budget.start(max_memory=max_memory, time_limit=time_limit, cancel=cancel) as budget:
        net = folded(net) if net.has_short_counters else net
        problem = outline_of(net)
        try:
            cost = Planner(has_tables=net.has_tables).forecast(problem, budget)
        except LimitError:
            cost = Forecast(Method.STEPWISE, fits=False)
        model = sampled_model(net, None, base_case=False)[1] if net.has_tables else None
        if model:
            is_drawn = model.parameters or model.roles.scored(set(), set())
            cost = Forecast(Method.SAMPLING if is_drawn else Method.GRID)
        if not isinstance(problem, StagedProblem):
            return _analysis(net, cost, spreading=(), stages=None)
        spreading = tuple(map(problem.labels.node, spreading_variables(problem)))
        stages = max(_STAGES_ANALYSED, 2 * problem.structure.deepest + 2)
        stages = min(stages, problem.horizon or stages)
        return _analysis(net.written_out(stages), cost, spreading=spreading, stages=stages)


def _analysis(net: Network, cost: Forecast, *, spreading: Names, stages: int | None) -> Analysis:
    graph = net.graph
    names = net.names

    def named(nodes: Iterable[int]) -> Names:
        return tuple(names[node] for node in sorted(nodes))

    if not net.has_fixed_order:
        return _of_a_free_order(net, cost)
    peeling = (net.attitude or NEUTRAL).peeling(graph)
    tails = {}
    requisite = {}
    for tail in peeling:
        assert tail.decision is not None
        requisite[tail.decision] = tail.observed
        tails[names[tail.decision]] = named({*tail.tables, *tail.values}.difference(graph.turn))
    requisite.update({decision: peeling.graph.known(decision) for decision in peeling.undecided})
    soluble = not peeling.undecided
    coupled = [] if soluble else mutually_dependent(peeling.remainder())
    untangling = [] if soluble else untangling_arcs(cautious_graph(net))
    for table in net.skeleton.constraints:
        # What a constraint names matters to each decision that knows it, whatever the values say.
        for decision in graph.decisions:
            known = [node for node in graph.known(decision) if node in table.axes]
            requisite[decision] = tuple({*requisite[decision], *known})
    pruning = find_pruning(graph, requisite, remembered=net.recall == "perfect")
    zhang = Decomposition(graph)
    in_line = net.recall != "as-drawn" and graph.perfect_recall
    forgotten = {} if in_line else _forgotten(cautious_graph(net))
    return Analysis(
        recall=net.recall_used,
        regular=in_line or first_unordered_pair(graph.kinds, graph.parents) is None,
        smooth=zhang.smooth,
        normal=zhang.normal,
        stepwise_decomposable=zhang.stepwise_decomposable,
        soluble=soluble,
        **_cost_fields(cost),
        spreading=spreading,
        stages_analysed=stages,
        solution_order=tuple(tails),
        tails=tails,
        requisite={names[decision]: named(requisite[decision]) for decision in graph.decisions},
        coupled=tuple(named(group) for group in coupled),
        untangling_arcs=tuple((names[node], names[decision]) for node, decision in untangling),
        removable_arcs=tuple((names[node], names[decision]) for node, decision in pruning.arcs),
        barren_nodes=named(pruning.barren),
        forgotten={names[decision]: named(nodes) for decision, nodes in sorted(forgotten.items())},
        _net=net,
    )


def _cost_fields(cost: Forecast) -> dict[str, Any]:
    return {
        "method": cost.method.value,
        "operations": cost.operations,
        "memory": cost.memory,
        "fits": cost.fits,
        "fallbacks": tuple(m.value for m in dict.fromkeys(cost.fallbacks) if m != cost.method),
    }


def _of_a_free_order(net: Network, cost: Forecast) -> Analysis:
    """Return the cost alone. Zhang's properties are of networks whose order is fixed."""
    properties: Any = dict.fromkeys(
        ("regular", "smooth", "normal", "stepwise_decomposable", "soluble"), False
    )
    lists = ("spreading", "solution_order", "coupled", "untangling_arcs", "removable_arcs")
    properties |= dict.fromkeys((*lists, "barren_nodes"), ())
    return Analysis(
        recall=net.recall_used,
        stages_analysed=None,
        tails={},
        requisite={},
        forgotten={},
        _net=net,
        **properties,
        **_cost_fields(cost),
    )


def cautious_graph(net: Network) -> Graph:
    """Return a graph that allows for what an attitude to risk or a constraint makes matter."""
    if not (net.attitude or net.constraints):
        return net.graph
    graph = net.graph.with_one_value()
    bound = [node for table in net.skeleton.constraints for node in table.axes]
    return graph.with_parents(
        {value: tuple(dict.fromkeys([*graph.parents[value], *bound])) for value in graph.values}
    )


def _forgotten(graph: Graph) -> dict[int, set[int]]:
    """Zhang 1.5.1: prune the network that remembers, and see which left-out arcs survive."""
    remembering = [graph.in_one_line()]
    if first_unordered_pair(graph.kinds, graph.parents):
        upstream = nearest_upstream_decisions(graph.kinds, graph.parents)
        remembering.append(
            Graph(graph.kinds, graph.parents, graph.decisions, upstream, graph.conditions)
        )
    # Among many unordered decisions that remember, pruning takes time as the cube of their number.
    can_prune = len(graph.decisions) <= _MOST_DECISIONS_PRUNED
    forgotten: dict[int, set[int]] = {}
    for each in remembering:
        for decision, requisite in Peeling(each).requisite(pruning=can_prune):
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
        for decision in checked(graph.decisions)
    }
    found = {}
    for decision in checked(graph.decisions):
        hearing = graph.remembering([decision]) if graph.remembers else [decision]
        known = graph.knows(decision)
        left_out = {node for node in in_line.known(decision) if not known(node)}
        # Where several hear it, one of them could signal it to another.
        useful = left_out if hearing[1:] else left_out & telling[decision]
        if sources := useful | forgotten.get(decision, set()):
            found[decision] = sources
    return found
