"""The figures for walking through a policy: each rule, and each option's worth on each path."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.problem import Problem
from decisionnet.errors import LimitError
from decisionnet.graph import Nodes
from decisionnet.graph.separation import bayes_ball
from decisionnet.model.controller import Controller
from decisionnet.questions.outcomes.plain import Outcome
from decisionnet.questions.report.walk_steps import StepWalk, walk_through_steps
from decisionnet.questions.results import Solution
from decisionnet.questions.sampled.answers import in_states
from decisionnet.questions.written_out import first_decisions
from decisionnet.solvers.evaluation.dense import split
from decisionnet.solvers.risk.worth import worth_of_rules
from decisionnet.tensor import size_of

_MOST_RULES = 40
_MOST_ROWS = 20_000
_MOST_PATHS = 6000


class Paths(NamedTuple):
    """Each option's worth, for each row of the nodes ``over`` that can occur.

    ``anywhere`` is false if they cover only the paths that keep to the policy.
    """

    over: Nodes
    anywhere: bool
    values: dict[tuple[int, ...], list[float]]


class Support(NamedTuple):
    """The rows that can occur, of what is newly seen and of what that depends on in the path."""

    over: Nodes
    rows: list[list[int]]


class WalkedRule(NamedTuple):
    node: int
    given: Nodes
    choices: Any
    allowed: Any
    paths: Paths | None
    support: Support | None


class Walk(NamedTuple):
    """The first rules, and the name and states of each node that they mention."""

    nodes: dict[int, tuple[str, Sequence[str]]]
    rules: list[WalkedRule]
    is_whole: bool


def walk_through(best: Solution, budget: Budget) -> Walk | StepWalk:
    net, policy = in_states(best._outcome)
    if isinstance(policy, Controller):
        return walk_through_steps(best, net, policy, budget)
    model, outcome = first_decisions(net, policy, _MOST_RULES, budget)
    plain = model.plain
    problem = outcome.problem
    waiting = [d for d in problem.graph.decisions if plain.names[d] not in model.findings]
    at_random = problem.at_random().with_values(without=problem.graph.values)
    rules = []
    path: dict[int, None] = {}
    for decision in waiting[:_MOST_RULES]:
        observed = outcome.rules[decision].observed
        if size_of(observed, problem.sizes) > _MOST_ROWS:
            break
        support = _support(at_random, tuple(path), observed, budget)
        path |= dict.fromkeys(sorted(observed))
        choices = outcome.rules[decision].tabulated(problem.sizes).options.tolist()
        allowed = problem.allowed(decision, observed).astype(int).tolist()
        paths = _paths(outcome, tuple(path), decision, budget)
        rules.append(WalkedRule(decision, observed, choices, allowed, paths, support))
        path[decision] = None
    nodes = {node: (plain.names[node], plain.states[node]) for node in path}
    return Walk(dict(nodes), rules, is_whole=len(rules) == len(waiting) and model.stages is None)


def _support(at_random: Problem, path: Nodes, observed: Nodes, budget: Budget) -> Support | None:
    """Return what can be seen next, whichever options were taken on the path."""
    graph = at_random.graph
    new = [node for node in observed if node not in path]
    reach = bayes_ball(graph.kinds, graph.parents, graph.children, new, set(path).__contains__)
    earlier = [node for node in path if node in reach.observed]
    # Where the path is too long to hold, its latest part rules out the most.
    while earlier and size_of((*earlier, *new), at_random.sizes) > _MOST_PATHS:
        del earlier[0]
    over = (*earlier, *new)
    with suppress(LimitError):
        chances, _ = split(at_random, over, (), budget)
        return None if chances.all() else Support(over, np.argwhere(chances > 0).tolist())
    return None


def _paths(outcome: Outcome, path: Nodes, decision: int, budget: Budget) -> Paths | None:
    """Each option's worth after each path that can occur, with the policy followed from then on.

    Where those are too many, it is only for the paths that keep to the policy, or else for none.
    """
    problem = outcome.problem
    seen = tuple(node for node in path if node not in problem.graph.turn)
    for over in (path, seen):
        if size_of((*over, decision), problem.sizes) > _MOST_PATHS or len(over) > 30:
            continue
        keep = (*over, decision)
        tables = problem.rule_tables(outcome.rules)
        free = [node for node in keep if node in problem.graph.turn]
        with suppress(LimitError):
            chances, weighted = split(problem.with_chances(tables), keep, free, budget)
            worth = weighted / np.where(chances > 0, chances, 1)
            if not problem.utility.is_neutral:
                worth = worth_of_rules(problem, tables, budget, keep, free)
            rows = map(tuple, np.argwhere(chances[..., 0] > 0).tolist())
            values = {row: outcome.net.as_written(worth[row]).tolist() for row in rows}
            return Paths(over, over == path, values)
    return None
