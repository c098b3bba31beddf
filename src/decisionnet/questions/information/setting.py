"""A model with its findings, as every question about information sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from decisionnet.budget import Budget, check, deferred
from decisionnet.core.problem import Problem
from decisionnet.errors import Fault, ModelError, listing
from decisionnet.graph import VALUE, Nodes, reachable, topological_order
from decisionnet.model.cells import as_list
from decisionnet.model.compile.pipeline import Compiled, conditioned
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.transform import fix_decision
from decisionnet.questions.information.canonical import CanonicalForm, Outcomes
from decisionnet.questions.named_optimum import solution
from decisionnet.solvers.planner import PLANNER
from decisionnet.solvers.shared_pass import Question
from decisionnet.solvers.stakes import separate

Names = str | Sequence[str]


class Informed(NamedTuple):
    """The network in which the information has arrived, as the nodes in ``report``."""

    net: Network
    report: list[str]
    mapped: dict[str, Outcomes]


def open_to_information(net: Network, findings: Findings) -> list[str]:
    """Return the open decisions that information can come before.

    A test knows what the decision after it knows. In a free order, all know what the first does.
    """
    tests = net.test_decisions
    found = [name for name in net.decisions if name not in findings and name not in tests]
    return found[:1] if net.is_order_free else found


def require_own_turn(net: Network, name: str, open_ones: Sequence[str]) -> None:
    if not net.has_fixed_order and name in net.decisions and name not in open_ones:
        message = (
            "with 'tests' or 'order: free', this has no turn of its own for information to come "
            f"before. Choose from {listing(open_ones)}."
        )
        raise ModelError(Fault(message, name))


class Outline:
    """Who is told what, and what they influence. It needs no tables."""

    def __init__(self, net: Network, given: Given | None) -> None:
        self.findings: Findings = read_findings(net, given)
        self.net = net
        self.taken = {net.numbers[name] for name in self.findings} & net.graph.turn.keys()
        self.open = [net.numbers[name] for name in open_to_information(net, self.findings)]
        self._influenced: dict[Nodes, set[int]] = {}
        self._hearing: dict[Nodes, set[int]] = {}

    def names(self, nodes: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.net.names[node] for node in nodes)

    def decisions(self, before: Names | None) -> Nodes:
        """Return the decisions that are told. By default, the first that is still open."""
        if not self.open:
            raise ModelError("there is no decision left for information to inform.")
        told = self.open[:1] if before is None else read_nodes(self.net, before, "before")
        still_open = self.names(self.open)
        for node in told:
            require_own_turn(self.net, self.net.names[node], still_open)
            if node in self.taken:
                raise ModelError(Fault("it has already been taken.", self.net.names[node]))
            if node not in self.net.graph.turn:
                message = f"it is not a decision. Choose from {listing(self.names(self.open))}."
                raise ModelError(Fault(message, self.net.names[node]))
        return tuple(told)

    def question(self, of: Names, told: Nodes) -> Question:
        nodes = read_nodes(self.net, of, "of")
        for node in nodes:
            name = self.net.names[node]
            if self.net.graph.kinds[node] == VALUE:
                message = "a value node cannot be observed. Ask about the nodes that it is given."
                raise ModelError(Fault(message, name))
            if node in self.open and node in self.influenced(told):
                then = listing(self.names(told))
                message = f"this choice is not yet made before {then}, so it cannot be known then."
                raise ModelError(Fault(message, name))
        return Question(tuple(node for node in nodes if node not in self.taken), told)

    def remembering(self, told: Nodes) -> list[int]:
        """Return the open decisions that come to know what ``told`` are told."""
        return [d for d in self.net.graph.remembering(told) if d not in self.taken]

    def comes_no_later(self, told: Nodes, other: Nodes) -> bool:
        """Return whether every decision in ``other`` comes to know what ``told`` are told."""
        if told not in self._hearing:
            check()
            self._hearing[told] = set(self.remembering(told))
        return self._hearing[told].issuperset(other)

    def influenced(self, told: Nodes) -> set[int]:
        if told not in self._influenced:
            check()
            below = reachable(self.net.graph.children, self.remembering(told), self.taken)
            self._influenced[told] = below - self.taken
        return self._influenced[told]

    def is_influenced(self, question: Question) -> bool:
        graph = self.net.graph
        if not graph.perfect_recall:
            return not self.influenced(question.told).isdisjoint(question.nodes)
        first = min(map(graph.turn.__getitem__, question.told), default=len(graph.turn))
        return max(map(self._latest_cause.__getitem__, question.nodes), default=-1) >= first

    @cached_property
    def _latest_cause(self) -> list[int]:
        """For each node, the turn of the last open decision that influences it, or -1."""
        graph = self.net.graph
        latest = [-1] * len(graph.kinds)
        for node in topological_order(graph.parents, graph.children):
            if node not in self.taken:
                causes = [latest[parent] for parent in graph.parents[node]]
                latest[node] = max([graph.turn.get(node, -1), *causes])
        return latest


class InformationProblem(Outline):
    """``problem`` has only what is at stake.

    What every policy gets adds the same ``constant`` with and without information, and could drown
    the difference in rounding.
    """

    def __init__(self, net: Network, given: Given | None, budget: Budget) -> None:
        super().__init__(net, given)
        net.require_outcomes("the value of information")
        self.limits = budget.limits
        self.whole = conditioned(net, self.findings, budget)
        self._stakes = separate(self.whole)
        self.problem = self._stakes.at_stake

    def varying(self, net: Network, problem: Problem) -> Problem:
        """Return another network's problem, with the same amounts taken out of its value nodes."""
        return self._stakes.taken_from(problem, lambda value: net.numbers[self.net.names[value]])

    def problem_of(self, net: Network, budget: Budget) -> Problem:
        """Return the problem of a network that was made from ``settled``."""
        return self.varying(net, conditioned(net, self.findings, budget))

    @deferred
    def constant(self, budget: Budget) -> float:
        return self._stakes.common(budget)

    @deferred
    def best_policy(self, budget: Budget) -> Policy:
        """Return the best policy without any more information."""
        compiled = Compiled(self.net, self.findings, self.whole)
        return solution(compiled, PLANNER.optimise(self.problem, budget), budget).policy

    @cached_property
    def settled(self) -> Network:
        """The network with its recall stated, and each decision already taken as a certain node."""
        net = self.net.in_numbers().with_recall_stated()
        # Tests and constraints name their decisions, which must therefore stay.
        can_fix = net.has_fixed_order and not net.constraints
        for name in (self.net.names[decision] for decision in self.taken if can_fix):
            unrestricted = net.replace(replace(net[name], forbidden=None))
            net = fix_decision(unrestricted, name, self.findings[name])
        return net

    def informed(self, question: Question, joint: Mapping[str, Any]) -> Informed:
        net = self.settled
        knowing = self.names(self.remembering(question.told))
        form = CanonicalForm(net, knowing, joint)
        report = form.reveal(self.names(question.nodes))
        decisions = [
            replace(net[name], given=tuple(dict.fromkeys((*net[name].given, *report))))
            for name in (self.names(question.told) if net.recall == "perfect" else knowing)
        ]
        return Informed(net.replace(*form.nodes.values(), *decisions), report, form.mapped)


def read_nodes(net: Network, names: Any, key: str) -> Nodes:
    if not (nodes := tuple(dict.fromkeys(net.number(name) for name in as_list(names)))):
        raise ModelError(f"{key!r} is empty. Name at least one node.")
    return nodes
