"""A network's condensation as a result that users can read, evaluate and take elsewhere."""

from __future__ import annotations

import math
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.policies import NO_CHOICE
from decisionnet.core.utility import refuse_attitude
from decisionnet.errors import Fault, ModelError, listing
from decisionnet.model.compile.pipeline import conditioned
from decisionnet.model.compile.policies import number_policy
from decisionnet.model.findings import certain_states, read_findings
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Shown
from decisionnet.questions.outcomes.plain import bad_row_error
from decisionnet.solvers import sections as numeric
from decisionnet.solvers.evaluation.dense import BadRow
from decisionnet.solvers.sections import all_tails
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

    Examples
    --------
    >>> import decisionnet as dn
    >>> oil = dn.load("example:oil")
    >>> round(dn.condense(oil).evaluate({"test": "no", "drill": "yes"}), 6)
    20.0
    """

    sections: dict[str, Section]
    start: dict[str, Array]
    constant: float
    _net: Network = field(repr=False)
    _findings: Findings = field(repr=False)
    _sections: list[numeric.Section] = field(repr=False)

    def evaluate(self, policy: Policy | Mapping[str, Any]) -> float:
        """Return the expected total of a policy whose rules depend only on the sections' states."""
        net = self._net
        certain = certain_states(self._net, self._findings)
        rules = number_policy(net, Policy(policy, net), self._findings)
        weights: dict[int | None, Array] = {None: np.ones(1)}
        total = 0.0
        for section in self._sections:
            if (decision := section.decision) not in weights:
                continue
            weight = weights[decision]
            states = np.arange(len(section.states))
            chosen = section.allowed.argmax(axis=1)
            if decision is not None and decision in rules:
                rule = rules[decision]
                columns = section.observed
                rows = section.states
                for node in set(rule.observed).intersection(certain):
                    columns = (*columns, node)
                    rows = with_column(rows, 0 * states + certain[node])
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
        return net.as_written(total)


def condense(
    net: Network,
    *,
    given: Given | None = None,
    executor: Executor | None = None,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
) -> Condensation:
    """Turn a soluble network into a Markov decision process, keeping only reachable states.

    Without an ``executor`` the sections are worked out in order, and only for the states that can
    occur. With one they are worked out side by side, for every state, and then cut down.

    Parameters
    ----------
    net
        The model.
    given
        Findings, as for ``solve``.
    executor
        Works out the sections side by side.
    time_limit
        Seconds, after which it is refused. By default there is no limit.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.

    Returns
    -------
    Condensation
        A section for each decision.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> list(dn.condense(dn.load("example:oil")).sections)
    ['test', 'drill']
    """
    from scipy.sparse import csr_array

    require_network(net)
    net.require_fixed_order("condensing")
    refuse_attitude(net.attitude, "Condensing")
    seconds = math.inf if time_limit is None else time_limit
    with Budget.start(
        max_memory=max_memory, time_limit=seconds, cancel=cancel, executor=executor
    ) as budget:
        findings = read_findings(net, given)
        net = net.written_out()
        problem = conditioned(net, findings, budget)
        sections = numeric.condense_tails(problem, all_tails(problem), budget, side_by_side=True)
    first, *later = sections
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
        name = net.names[section.decision]
        observed = section.observed[::-1]
        states = [
            tuple(net.states[node][state] for node, state in zip(observed, row, strict=True))
            for row in section.states[:, ::-1].tolist()
        ]
        named[name] = Section(
            name,
            net.states[section.decision],
            tuple(net.names[node] for node in observed),
            states,
            net.as_written(section.rewards),
            section.allowed,
            transitions(section),
        )
    start = {name: matrix.toarray()[0] for name, matrix in transitions(first).items()}
    constant = net.as_written(float(first.rewards[0, 0]))
    return Condensation(named, start, constant, net, findings, sections)
