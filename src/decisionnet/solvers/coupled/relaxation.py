"""Upper bounds, by telling decisions enough that they can be solved one at a time.

More information never lowers the optimum. The last decision is told what its consequences depend
on directly; or, for a tighter and dearer bound, only what those nodes depend on, ``depth`` steps
further back. Whatever rule it would still need, it is told that decision's choice and observations.

The cost is one backward induction, whose tables grow with the depth (Yuan, Wu and Hansen 2010).
"""

from __future__ import annotations

from decisionnet.budget import Budget
from decisionnet.core.problem import Problem
from decisionnet.graph import CHANCE, DECISION, VALUE, Peeling, Tail
from decisionnet.solvers.stepwise import Stepwise


def plan_relaxed(problem: Problem, depth: int, budget: Budget) -> Stepwise:
    """Return a planned solution whose value no policy can pass. The arcs must be written out."""
    stepwise = Stepwise(problem, budget)
    peeling = stepwise.peeling
    for decision in reversed(problem.graph.decisions):
        tail = peeling.tail(decision) or _informed_tail(peeling, decision, depth)
        peeling.cut(tail)
        stepwise.plan([tail])
    stepwise.plan([peeling.last_tail()])
    return stepwise


def _informed_tail(peeling: Peeling, decision: int, depth: int) -> Tail:
    kinds = peeling.kinds
    parents = peeling.parents
    below = peeling.descendants(decision)
    assert below is not None
    known = {decision, *parents[decision]}
    hidden = set(below)
    values = [node for node in below if kinds[node] == VALUE]
    own = [node for node in below if node not in peeling.graph.turn]
    edge = {parent for node in own for parent in parents[node]} - hidden - known
    for _ in range(depth):
        passed = {node for node in edge if kinds[node] == CHANCE}
        hidden |= passed
        edge = edge.union(*[parents[node] for node in passed]) - hidden - known
    # What later decisions were told is not pushed back again, or the depth would add up.
    known |= edge.union(*[parents[value] for value in values]) - hidden
    while (tail := peeling.tail_knowing(decision, below, known.__contains__)) is None:
        for node in peeling.reach(values, known.__contains__).tables:
            if kinds[node] == DECISION:
                known.update((node, *parents[node]))
    return tail
