"""From a network and its findings to the one problem that the planner is given.

The passes that need no findings have run when the network was built: noisy nodes and conditions
became tables, formulas were worked out, a stage's counting became nodes, and all were numbered.
What is left for each question is to set large constants apart, to take the findings in,
and to rule out the options that would then risk breaking a constraint.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from decisionnet.budget import Budget
from decisionnet.core.constraints import within_constraints
from decisionnet.core.evidence import absorb
from decisionnet.core.problem import Problem
from decisionnet.core.stages import AnyProblem, StagedProblem
from decisionnet.model.compile.constants import with_constants_apart
from decisionnet.model.findings import in_numbers, read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.tensor import Factor


class Compiled(NamedTuple):
    """A problem, with the network and findings that give names and a sign to its answer."""

    net: Network
    findings: Findings
    problem: AnyProblem


def compile_model(net: Network, given: Given | None, budget: Budget) -> Compiled:
    """Return the problem of finding the best policy, given these findings."""
    findings = read_findings(net, given)
    if not isinstance(net, StagedNetwork):
        return Compiled(net, findings, conditioned(net, findings, budget))
    net.require_tables()
    return Compiled(net, findings, staged_problem(with_constants_apart(net), findings))


def outline_of(net: Network) -> AnyProblem:
    """Return the problem to plan on, which a network with no tables or no total also has."""
    if not isinstance(net, StagedNetwork):
        return net.skeleton
    return with_constants_apart(net).staged


def conditioned(
    net: Network,
    findings: Findings,
    budget: Budget,
    *,
    added: Sequence[Factor] = (),
    problem: Problem | None = None,
) -> Problem:
    """Return a plain network's problem, with any value tables ``added``, given the findings.

    ``problem`` stands in for the network's own, with other numbers.
    """
    problem = (problem or net.problem).with_values(added)
    numbered = {net.number(name): in_numbers(net, name, each) for name, each in findings.items()}
    problem = absorb(problem, numbered, net.labels, budget)
    return within_constraints(problem, list(net.constraints), budget)


def staged_problem(net: StagedNetwork, findings: Findings) -> StagedProblem:
    """Return a staged network's problem with these findings, and its value nodes as written."""
    if not findings:
        return net.staged
    numbered = {
        net.numbered.copy_named(name): in_numbers(net, name, each)
        for name, each in findings.items()
    }
    return replace(net.staged, findings=numbered)
