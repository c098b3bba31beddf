"""A network's condensation as a result that users can read, evaluate and take elsewhere."""

from __future__ import annotations

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, listing
from decisionnet.graph import Peeling, Tail
from decisionnet.limits import Budget
from decisionnet.model.attitude import refuse_attitude
from decisionnet.model.findings import Findings, Given, certain_states, conditioned, read_findings
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy, number_policy
from decisionnet.model.problem import NO_CHOICE, Problem
from decisionnet.model.shown import Shown
from decisionnet.model.staged.findings import stage_findings
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.solvers import sections as numeric
from decisionnet.solvers.evaluation.dense import BadRow
from decisionnet.solvers.evaluation.outcome import bad_row_error
from decisionnet.tensor import Array
from decisionnet.tensor.rows import with_column


@dataclass(frozen=True)
class Section:
    """One decision's stage of the process.

    Attributes
    ----------
    given, states
        The observations that matter, and each combination of their states that can occur.
    rewards, allowed
        For each state and option: the expected sum of this section's value nodes, and whether
        the option may be taken.
    transitions
        For each decision that follows, a sparse matrix from ``state * len(options) + option``
        to that decision's states. Branches are given apart, since their values add up.
    """

    decision: str
    options: tuple[str, ...]
    given: tuple[str, ...]
    states: list[tuple[str, ...]] = field(repr=False)
    rewards: Array = field(repr=False)
    allowed: Array = field(repr=False)
    transitions: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Condensation(Shown):
    """A Markov decision process, or a tree of them when decisions are unordered.

    Attributes
    ----------
    sections
        By decision, earliest first.
    start
        For each decision that no other leads to, the probabilities of its states.
    constant
        The expected sum of the value nodes that no decision affects.
    """

    sections: dict[str, Section]
    start: dict[str, Array]
    constant: float
    _net: Network = field(repr=False)
    _findings: Findings = field(repr=False)
    _sections: list[numeric.Section] = field(repr=False)

    def evaluate(self, policy: Policy | Mapping[str, Any]) -> float:
        """The expected total of a policy whose rules depend only on the sections' states."""
        net, certain = self._net, certain_states(self._net, self._findings)
        rules = number_policy(net, Policy(policy, net), self._findings)
        weights: dict[int | None, Array] = {None: np.ones(1)}
        total = 0.0
        for section in self._sections:
            if (decision := section.decision) not in weights:
                continue
            weight, states = weights[decision], np.arange(len(section.states))
            chosen = section.allowed.argmax(axis=1)
            if decision is not None and decision in rules:
                rule, columns, rows = rules[decision], section.observed, section.states
                for node in set(rule.observed).intersection(certain):
                    columns, rows = (*columns, node), with_column(rows, 0 * states + certain[node])
                if others := [net.names[node] for node in rule.observed if node not in columns]:
                    message = f"the rule depends on {listing(others)}, which its states leave out."
                    raise ModelError(Fault(message, net.names[decision]))
                chosen = rule.at(rule.places(columns, rows))
                unusable = (chosen == NO_CHOICE) | ~section.allowed[states, chosen]
                for row in np.flatnonzero(unusable & (weight > 0))[:1]:
                    seen = dict(zip(columns, rows[row].tolist(), strict=True))
                    raise bad_row_error(net, BadRow(decision, seen, chosen[row]))
            taken = np.zeros(section.rewards.shape)
            taken[states, chosen] = weight
            total += float((taken * section.rewards).sum())
            for following, (source, target, probability) in section.moves.items():
                weights[following] = np.bincount(target, taken.flat[source] * probability)
        return net.sign * total + 0.0


def all_tails(problem: Problem) -> list[Tail]:
    """Every tail and then the last, or an error if the decisions cannot be taken one at a time."""
    peeling = Peeling(problem.graph)
    tails = [tail._replace(connected=()) for tail in peeling]
    if peeling.undecided:
        raise not_soluble("be condensed")
    return [*tails, peeling.last_tail()]


def not_soluble(what: str) -> ModelError:
    return ModelError(
        f"the network cannot {what}: some decisions depend on each other, so none of them can be "
        "solved first. `check` names them, and the arcs that would untangle them."
    )


def condense(
    net: Network,
    *,
    given: Given | None = None,
    executor: Executor | None = None,
    max_memory: float | None = None,
) -> Condensation:
    """Turn a soluble network into a Markov decision process, keeping only reachable states.

    Without an ``executor`` the sections are worked out in order, and only for the states that can
    occur. With one they are worked out side by side, for every state, and then cut down.
    """
    from scipy.sparse import csr_array

    require_network(net)
    refuse_attitude(net.attitude, "Condensing")
    budget = Budget(max_memory, math.inf)
    if isinstance(net, StagedNetwork):
        given = stage_findings(net, given)
        net = net.unroll()
    findings = read_findings(net, given)
    problem = conditioned(net, findings, budget)
    first, *later = sections = numeric.condense_tails(problem, all_tails(problem), budget, executor)
    counts = {section.decision: len(section.states) for section in later}

    def transitions(section: numeric.Section) -> dict[str, Any]:
        return {
            net.names[decision]: csr_array(
                (probability, (source, target)), shape=(section.rewards.size, counts[decision])
            )
            for decision, (source, target, probability) in section.moves.items()
        }

    named = {}
    for section in later:
        assert section.decision is not None
        name, observed = net.names[section.decision], section.observed[::-1]
        states = [
            tuple(net.states[node][state] for node, state in zip(observed, row, strict=True))
            for row in section.states[:, ::-1].tolist()
        ]
        named[name] = Section(
            name,
            net.states[section.decision],
            tuple(net.names[node] for node in observed),
            states,
            net.sign * section.rewards + 0.0,
            section.allowed,
            transitions(section),
        )
    start = {name: matrix.toarray()[0] for name, matrix in transitions(first).items()}
    constant = net.sign * float(first.rewards[0, 0]) + 0.0
    return Condensation(named, start, constant, net, findings, sections)
