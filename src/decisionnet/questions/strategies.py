"""Lists a model's policies, when they are few."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.inference import parent_probabilities
from decisionnet.core.policies import NumberedRule, Rules
from decisionnet.core.problem import Problem
from decisionnet.graph import Nodes
from decisionnet.tensor import size_of

_MOST_ROWS = 4096


def every_policy(
    problem: Problem, observed: Mapping[int, Nodes], most: int, budget: Budget, reduced: bool
) -> list[Rules] | None:
    """None if there are over ``most``.

    With ``reduced``, two that differ only in rows that they never meet are one.
    """
    policies: list[Rules] = [{}]
    for decision in problem.graph.decisions:
        seen = observed[decision]
        longer = list[Rules]()
        if size_of(seen, problem.sizes) > _MOST_ROWS:
            return None
        allowed = problem.allowed(decision, seen)
        first = NumberedRule(seen, np.asarray(allowed.argmax(axis=-1)))
        for rules in policies:
            met = np.ones(first.options.shape, dtype=bool)
            if reduced and seen and (allowed.sum(axis=-1) > 1).any():
                so_far = problem.at_random().following(rules | {decision: first})
                met = parent_probabilities(so_far, [decision], budget)[decision].array > 0
            options = [np.flatnonzero(row).tolist() for row in allowed[met]]
            if len(longer) + math.prod(map(len, options)) > most:
                return None
            for chosen in itertools.product(*options):
                table = first.options.copy()
                table[met] = chosen
                longer.append(rules | {decision: NumberedRule(seen, table)})
        policies = longer
    return policies
