"""The one place that picks a method."""

from __future__ import annotations

import math
from typing import NamedTuple

from decisionnet.errors import LimitError
from decisionnet.limits import Budget
from decisionnet.model.findings import Given, conditioned, read_findings
from decisionnet.model.network import Network
from decisionnet.model.problem import Choices, Problem
from decisionnet.model.results import Solution
from decisionnet.solvers.enumeration import enumerate_policies, log_policies
from decisionnet.solvers.evaluation import Outcome
from decisionnet.solvers.stepwise import Stepwise

MOST_POLICIES = 1_000_000


class Optimum(NamedTuple):
    """Rules that earn ``lower``, and a bound that no policy passes. Always maximising."""

    lower: float
    upper: float
    method: str
    rules: dict[int, Choices]


def solve(
    net: Network,
    *,
    given: Given | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
) -> Solution:
    """Find the best policy and what it is worth.

    Parameters
    ----------
    given
        Findings: a state for a chance node, an option for a decision already taken, or a
        likelihood for each state of a chance node.
    time_limit
        Seconds for methods that search. The default is 60.
    max_memory
        Bytes. The default is half of this machine's memory.

    Raises
    ------
    ModelError
        If a finding is wrong or impossible.
    LimitError
        If no answer fits the limits.
    """
    budget = Budget(max_memory, time_limit)
    findings = read_findings(net, given)
    problem = conditioned(net, findings, budget)
    lower, upper, method, rules = optimise(problem, budget)
    earned, bound = net.sign * lower + 0.0, net.sign * upper + 0.0
    return Solution(
        earned,
        min(earned, bound),
        max(earned, bound),
        lower == upper,
        method,
        net.recall_used,
        net.goal,
        net.unit,
        findings,
        Outcome(net, problem, rules, budget).policy(),
    )


def optimise(problem: Problem, budget: Budget) -> Optimum:
    stepwise = Stepwise(problem, budget)
    soluble = stepwise.plan_all()
    stepwise.run()
    if soluble:
        return Optimum(float(stepwise.value), float(stepwise.value), "stepwise", stepwise.rules)
    rest = stepwise.remainder()
    if log_policies(rest) > math.log(MOST_POLICIES):
        raise LimitError(
            f"{len(rest.graph.decisions)} decisions depend on each other, so none can be solved "
            f"first, and they have over {MOST_POLICIES:,} policies to try. If they remember what "
            "came before, use perfect recall."
        )
    value, rules = enumerate_policies(rest, budget)
    return Optimum(value, value, "enumeration", stepwise.rules | rules)
