"""A bound on the optimum with some information, for when the optimum itself is too costly.

Nothing that decisions leave alone can be worth more than knowing all that their consequences
depend on directly. And foreseeing a node that they influence is worth no more than choosing its
outcome, among those that are possible. The second holds however its outcomes depend on each other.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from decisionnet.budget import Budget
from decisionnet.core.constraints import depend_on_chance
from decisionnet.core.problem import Problem
from decisionnet.errors import LimitError
from decisionnet.graph import CHANCE, DECISION, Graph, reachable, topological_order
from decisionnet.solvers.coupled.relaxation import plan_relaxed
from decisionnet.solvers.shared_pass import Question
from decisionnet.tensor import Factor

# Memory is written out as arcs here, which takes quadratic time.
_MOST_DECISIONS = 300
_MOST_MEMORY = 200_000_000
_MOST_OPERATIONS = 10**9


def ceiling(problem: Problem, question: Question, budget: Budget) -> float:
    is_plain = problem.utility.is_neutral and not problem.free and not depend_on_chance(problem)
    if len(problem.graph.decisions) <= _MOST_DECISIONS and is_plain:
        with suppress(LimitError):
            relaxed = plan_relaxed(
                _generous(problem, question), 0, budget.share(max_memory=_MOST_MEMORY)
            )
            if relaxed.operations <= _MOST_OPERATIONS:
                relaxed.run()
                return float(relaxed.value)
    return problem.ceiling()


def _generous(problem: Problem, question: Question) -> Problem:
    told = problem.graph.remembering(question.told)
    graph = problem.graph.written_out()
    influenced = reachable(graph.children, told)
    outside = set(range(len(graph.kinds))).difference(influenced).union(graph.turn)
    foreseen = reachable(graph.parents, influenced.intersection(question.nodes), outside)
    foreseen = {node for node in foreseen & influenced if graph.kinds[node] == CHANCE}
    edge = foreseen if influenced.issuperset(question.nodes) else influenced
    revealed = sorted({parent for node in edge for parent in graph.parents[node]} - influenced)

    kinds = list(graph.kinds)
    parents = list(graph.parents)
    tables = dict(problem.tables)
    conditions = dict(graph.conditions)
    for node in foreseen:
        axes, table = tables[node]
        if ((table > 0).sum(axis=-1) > 1).any():
            kinds[node] = DECISION
            conditions[node] = axes[:-1]
            tables[node] = Factor(axes, table > 0)
    for node in influenced:
        if kinds[node] == DECISION:
            parents[node] = tuple(dict.fromkeys((*parents[node], *revealed)))
    decisions = [node for node in topological_order(parents) if kinds[node] == DECISION]
    return replace(problem, graph=Graph(kinds, parents, decisions, None, conditions), tables=tables)
