"""Policies in which each decision looks at only a little of what it knows.

Local search finds good rules over a few observations. Each rule is then widened by the observations
that would tell its decision the most, and the search is repeated (Lauritzen and Nilsson 2001).
Every value is what some policy really earns, so it is a lower bound. A round costs one reverse pass
for each decision.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decisionnet.budget import Budget, check
from decisionnet.core.expectation import tagged
from decisionnet.core.policies import NumberedRule, Rules
from decisionnet.core.problem import Problem
from decisionnet.errors import LimitError
from decisionnet.graph import VALUE, Graph, reachable
from decisionnet.solvers.coupled.local_search import Candidate, LocalSearch
from decisionnet.tensor import Factor, plan_reverse, size_of

_MOST_CANDIDATES = 64
_ADDED_AT_ONCE = 2
_ROUNDING = 1e-12


def improved(problem: Problem, rules: Rules, budget: Budget) -> Candidate:
    """Return the best rules that local search finds with the same observations, and their value."""
    graph = problem.graph
    parents = [rules[n].observed if n in rules else own for n, own in enumerate(graph.parents)]
    forgetful = replace(
        problem, graph=Graph(graph.kinds, parents, graph.decisions, None, graph.conditions)
    )
    if not rules:
        raise LimitError("There is no decision to improve.")
    search = LocalSearch(forgetful, budget)
    budget.require_time(search.gradients.effort * 3, "Searching for a policy")
    return search.improve(rules, budget)


def widened(problem: Problem, rules: Rules, most_rows: int, budget: Budget) -> Rules:
    """Return the same choices, by rules that also look at what tells each decision the most."""
    followed = problem.following(rules)
    wider = dict(rules)
    for decision, rule in rules.items():
        check()
        seen = [*rule.observed]
        for node in _most_telling(problem, followed, decision, budget)[:_ADDED_AT_ONCE]:
            if size_of([*seen, node], problem.sizes) <= most_rows:
                seen.append(node)
        observed = tuple(sorted(seen, reverse=True))
        options = Factor(rule.observed, rule.options).aligned(observed)
        wider[decision] = NumberedRule(
            observed, np.broadcast_to(options, [problem.sizes[n] for n in observed])
        )
    return wider


def _most_telling(problem: Problem, followed: Problem, decision: int, budget: Budget) -> list[int]:
    """By how much each changes the options' standing, which is rarely 0 even when its value is."""
    graph = followed.graph
    tables = followed.tables
    keep = followed.tables[decision].axes
    values = [n for n in reachable(graph.children, [decision]) if graph.kinds[n] == VALUE]
    # An earlier choice follows from what was seen, but can sum up more than one rule can look at.
    nodes = [node for node in problem.graph.known(decision) if node not in keep][:_MOST_CANDIDATES]
    if not values or not nodes:
        return []
    factors = [
        Factor(tables[n].axes, tagged(tables[n].array, problem.tag))
        if graph.kinds[n] == VALUE
        else tables[n]
        for n in followed.ancestors([*values, *nodes])
        if n != decision
    ]
    factors.append(Factor(keep, np.ones(tables[decision].array.shape)))
    plan = plan_reverse([each.axes for each in factors], keep, problem.sizes, joints=nodes)
    if not budget.fits(2 * plan.peak) or not budget.has_time_for(
        4 * plan.effort * len(problem.graph.decisions)
    ):
        return []
    scores = {}
    for node, joint in zip(
        nodes, plan.run([*[each.array for each in factors], np.ones(())])[1:], strict=True
    ):
        table = joint.aligned((node, *keep))
        chances = table.real
        weighted = table.imag / problem.tag
        standing = weighted - weighted.mean(axis=-1, keepdims=True)
        usual = standing.sum(axis=0) * chances / np.maximum(chances.sum(axis=0), 1e-300)
        gain = weighted.max(axis=-1).sum() - weighted.sum(axis=0).max(axis=-1).sum()
        score = float(gain + 0.1 * np.abs(standing - usual).sum())
        if score > _ROUNDING * float(np.abs(weighted.max(axis=-1)).sum()):
            scores[node] = score
    return sorted(scores, key=lambda node: -scores[node])
