"""Findings: what is already known or already done, before any open decision is taken.

They are absorbed into the tables once, so that no solver needs to know about them. The findings'
ancestors are summed out one at a time in logarithms, and what is left at each turn, normalised,
is that node's table given the findings. Any number of findings can be absorbed without underflow.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from decisionnet.errors import Fault, ModelError, listing, quote, suggestion
from decisionnet.graph import DECISION, VALUE, reachable
from decisionnet.limits import Budget
from decisionnet.model.cells import CellError, as_text, describe, is_list, read_number
from decisionnet.model.network import Network, require_network
from decisionnet.model.problem import Problem
from decisionnet.tensor import SCENARIO, Array, Factor, eliminate, size_of

Given = Mapping[str, Any]
"""For each node its state, or a likelihood for each state as a list or a mapping."""

Findings = dict[str, str | dict[str, float]]


def read_findings(net: Network, given: Given | None) -> Findings:
    """Check findings against a network, and write every likelihood as a mapping."""
    require_network(net)
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ModelError(f"'given' maps nodes to their states, but it is {describe(given)}.")
    findings: Findings = {}
    faults: list[Fault] = []
    for name, written in given.items():
        try:
            findings[str(name)] = _read_finding(net, net.number(name), written)
        except ModelError as error:
            faults.extend(error.faults)
        except CellError as error:
            faults.append(Fault(str(error), str(name)))
    if faults:
        raise ModelError(*faults)
    return findings


def _read_finding(net: Network, node: int, written: Any) -> str | dict[str, float]:
    kind, states = net.graph.kinds[node], net.states[node]
    if kind == VALUE:
        raise CellError("a value node cannot be a finding.")
    text = as_text(written)
    for state in [text] if text is not None else written if isinstance(written, Mapping) else []:
        if str(state) not in states:
            raise CellError(f"it has no state {quote(state)}. {suggestion(str(state), states)}")
    if text is not None:
        return text
    if kind == DECISION:
        raise CellError("a decision already taken is given by the option that was chosen.")
    if isinstance(written, Mapping):
        by_state = {str(state): weight for state, weight in written.items()}
        written = [by_state[state] for state in states if state in by_state]
    if not is_list(written) or len(written) != len(states):
        raise CellError(f"a finding is a state, or a likelihood for each of {listing(states)}.")
    weights = [read_number(weight) for weight in written]
    if min(weights) < 0 or max(weights) == 0:
        raise CellError("likelihoods cannot be negative, and cannot all be zero.")
    return dict(zip(states, weights, strict=True))


def certain_states(net: Network, findings: Findings) -> dict[int, int]:
    """The number of the state of each node that was seen or chosen."""
    return {
        net.numbers[name]: net[name].states.index(state)
        for name, state in findings.items()
        if isinstance(state, str)
    }


def conditioned(
    net: Network,
    findings: Findings,
    budget: Budget,
    added: Sequence[Factor] = (),
    problem: Problem | None = None,
) -> Problem:
    """The network's problem, with any value tables ``added``, given the findings.

    ``problem`` stands in for the network's own, with other numbers.
    """
    problem = (problem or net.problem).with_values(added)
    if not findings:
        return problem
    certain = certain_states(net, findings)
    taken = {node: state for node, state in certain.items() if node in problem.graph.turn}
    _check_allowed(net, taken, certain)
    if taken:
        problem = problem.fixed(taken)
    seen = [net.numbers[name] for name in findings if net.numbers[name] not in taken]
    _check_nothing_is_open(net, problem, seen)

    def having(nodes: Sequence[int]) -> Problem | None:
        likelihoods = [
            Factor((node,), np.array(list(weights.values())))
            for node in nodes
            if isinstance(weights := findings[net.names[node]], dict)
        ]
        states = {node: certain[node] for node in nodes if node in certain}
        return observing(problem, states, likelihoods, budget)

    if (result := having(seen)) is None:
        culprits = _fewest_impossible(seen, lambda nodes: having(nodes) is None)
        above = reachable(net.graph.parents, culprits, stops=taken)
        named = [net.names[node] for node in sorted([*culprits, *above.intersection(taken)])]
        shown = ", ".join(_written(name, findings[name]) for name in named)
        together = "these findings cannot occur together" if named[1:] else "this cannot occur"
        raise ModelError(f"{together}: {shown}.")
    return result


def observing(
    problem: Problem, states: Mapping[int, int | Array], likelihoods: list[Factor], budget: Budget
) -> Problem | None:
    """The problem given evidence that no decision influences, or None if it cannot occur.

    The states may differ by scenario.
    """
    nodes = [*states, *[axis for likelihood in likelihoods for axis in likelihood.axes]]
    tables = [problem.tables[node].sliced(states) for node in problem.ancestors(nodes)]
    posterior = _posterior_tables(tables + likelihoods, problem, budget)
    return None if posterior is None else problem.fixed(states).with_chances(posterior)


def _written(name: str, finding: str | dict[str, float]) -> str:
    return f"{name}={finding if isinstance(finding, str) else list(finding.values())}"


def _check_allowed(net: Network, taken: dict[int, int], certain: dict[int, int]) -> None:
    for decision, option in taken.items():
        if decision in net.problem.tables:
            axes, allowed = net.problem.tables[decision].sliced(certain)
            if not allowed.all():
                message = f"{quote(net.states[decision][option])} is forbidden"
                if allowed.any():
                    others = listing(net.names[node] for node in axes)
                    message += f" in some situations, so give {others} as well."
                else:
                    message += " in the situation given."
                raise ModelError(Fault(message, net.names[decision]))


def _check_nothing_is_open(net: Network, problem: Problem, seen: list[int]) -> None:
    graph = problem.graph
    if graph.turn.keys().isdisjoint(reachable(graph.parents, seen)):
        return
    for node in seen:
        above = reachable(graph.parents, [node], stops=graph.turn)
        if undecided := [net.names[d] for d in sorted(above) if d in graph.turn]:
            message = (
                f"it depends on {listing(undecided)}, still to be decided, so it cannot be known "
                "yet. Give the option that was chosen as well."
            )
            raise ModelError(Fault(message, net.names[node]))


def _fewest_impossible(nodes: list[int], impossible: Callable[[list[int]], bool]) -> list[int]:
    """A subset that is impossible, and would not be without any one of its members."""
    needed: list[int] = []
    while not (needed and impossible(needed)):
        low, high = 0, len(nodes) - 1
        while low < high:
            middle = (low + high) // 2
            if impossible(needed + nodes[: middle + 1]):
                high = middle
            else:
                low = middle + 1
        needed.append(nodes[low])
        nodes = nodes[:low]
    return needed


def _posterior_tables(
    tables: list[Factor], problem: Problem, budget: Budget
) -> dict[int, Factor] | None:
    """Tables of a Bayesian network for the normalised product, or None if the product is zero."""
    order = eliminate([table.axes for table in tables], (SCENARIO,), problem.sizes)
    entries = [size_of((node, *others), problem.sizes) for node, others in order]
    budget.require(sum(entries) + 2 * max(entries, default=0), "Taking in the findings")
    turn = {node: index for index, (node, _) in enumerate(order)}
    buckets: list[list[Factor]] = [[] for _ in range(len(order) + 1)]

    def file(axes: tuple[int, ...], logs: Array) -> None:
        first = min([turn.get(axis, len(order)) for axis in axes], default=len(order))
        buckets[first].append(Factor(axes, logs))

    posterior = {}
    with np.errstate(divide="ignore"):
        for table in tables:
            file(table.axes, np.log(table.array))
        for (node, others), bucket in zip(order, buckets, strict=False):
            axes = (*sorted(others), node)
            logs = np.zeros([problem.sizes[axis] for axis in axes])
            while bucket:
                logs += bucket.pop().aligned(axes)
            largest = logs.max(axis=-1, keepdims=True)
            impossible = np.isneginf(largest)
            weights = np.exp(np.where(impossible, 0, logs - np.where(impossible, 0, largest)))
            totals = weights.sum(axis=-1, keepdims=True)
            posterior[node] = Factor(axes, weights / totals)
            file(axes[:-1], (largest + np.log(totals))[..., 0])
    return None if any(np.isneginf(rest.array).any() for rest in buckets[-1]) else posterior
