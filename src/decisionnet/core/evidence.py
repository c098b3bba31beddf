"""Findings, absorbed into a problem's tables so that no solver needs to know about them.

The findings' ancestors are summed out one at a time, in logarithms. What is left at each turn,
normalised, is that node's table given the findings. This is exact, it costs one variable
elimination, and any number of findings can be absorbed without underflow.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.core.problem import Problem
from decisionnet.core.references import Labels
from decisionnet.errors import Fault, ModelError, listing, quote
from decisionnet.graph import CHANCE, Graph, reachable
from decisionnet.tensor import SCENARIO, Array, Factor, eliminate, size_of

Finding = int | Array
"""The number of a state or option that is certain, or a likelihood for each state."""


def absorb(
    problem: Problem, findings: Mapping[int, Finding], labels: Labels, budget: Budget
) -> Problem:
    """Return the problem given the findings, or refuse findings that cannot be."""
    if not findings:
        return problem
    before = problem.graph
    certain = {node: state for node, state in findings.items() if isinstance(state, int)}
    taken = {node: state for node, state in certain.items() if node in before.turn}
    _check_allowed(problem, taken, certain, labels)
    if taken:
        problem = problem.fixed(taken)
    seen = [node for node in findings if node not in taken]
    _check_nothing_is_open(problem.graph, seen, labels)

    def having(nodes: Sequence[int]) -> Problem | None:
        states = {node: certain[node] for node in nodes if node in certain}
        likelihoods = [Factor((n,), np.asarray(findings[n])) for n in nodes if n not in certain]
        return observing(problem, states, likelihoods, budget)

    def written(node: int) -> str:
        if node in certain:
            return f"{labels.node(node)}={labels.state(node, certain[node])}"
        return f"{labels.node(node)}={np.asarray(findings[node]).tolist()}"

    if (result := having(seen)) is None:
        culprits = _fewest_impossible(seen, lambda nodes: having(nodes) is None)
        above = reachable(before.parents, culprits, stops=taken)
        named = sorted([*culprits, *above.intersection(taken)])
        together = "these findings cannot occur together" if named[1:] else "this cannot occur"
        raise ModelError(f"{together}: {', '.join(map(written, named))}.")
    return replace(result, free=result.free.given(certain)) if result.free else result


def _check_allowed(
    problem: Problem, taken: Mapping[int, int], certain: Mapping[int, int], labels: Labels
) -> None:
    for decision, option in taken.items():
        if decision not in problem.tables:
            continue
        table = problem.tables[decision]
        axes, allowed = table.sliced({**_foregone(problem, table.axes), **certain})
        if allowed.all():
            continue
        where = "in the situation given."
        if allowed.any():
            where = f"in some situations, so give {listing(map(labels.node, axes))} as well."
        message = f"{quote(labels.state(decision, option))} is forbidden {where}"
        raise ModelError(Fault(message, labels.node(decision)))


def _foregone(problem: Problem, nodes: Sequence[int]) -> dict[int, int]:
    """Return the state of each of these chance nodes that has the same one in every row."""
    states = {}
    for node in nodes:
        if problem.graph.kinds[node] == CHANCE and node in problem.tables:
            axes, chances = problem.tables[node]
            others = tuple(place for place, axis in enumerate(axes) if axis != node)
            possible = np.flatnonzero(np.any(chances, axis=others))
            if len(possible) == 1:
                states[node] = int(possible[0])
    return states


def _check_nothing_is_open(graph: Graph, seen: list[int], labels: Labels) -> None:
    if graph.turn.keys().isdisjoint(reachable(graph.parents, seen)):
        return
    for node in checked(seen):
        above = reachable(graph.parents, [node], stops=graph.turn)
        if undecided := [labels.node(d) for d in sorted(above) if d in graph.turn]:
            message = (
                f"it depends on {listing(undecided)}, still to be decided, so it cannot be known "
                "yet. Give the option that was chosen as well."
            )
            raise ModelError(Fault(message, labels.node(node)))


def observing(
    problem: Problem,
    states: Mapping[int, int | Array],
    likelihoods: list[Factor],
    budget: Budget,
    *,
    root: int | None = None,
) -> Problem | None:
    """Return the problem given evidence that no decision influences, or None if it cannot occur.

    The states may differ by scenario. A ``root`` is a node that is to be left with no parents.
    """
    nodes = [*states, *[axis for likelihood in likelihoods for axis in likelihood.axes]]
    tables = [problem.tables[node].sliced(states) for node in problem.ancestors(nodes)]
    posterior = _posterior_tables(tables + likelihoods, problem, root, budget)
    return None if posterior is None else problem.fixed(states).with_chances(posterior)


def _fewest_impossible(nodes: list[int], impossible: Callable[[list[int]], bool]) -> list[int]:
    """Return a subset that is impossible, and would not be without any one of its members."""
    needed: list[int] = []
    while not (needed and impossible(needed)):
        low = 0
        high = len(nodes) - 1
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
    tables: list[Factor], problem: Problem, root: int | None, budget: Budget
) -> dict[int, Factor] | None:
    """Tables of a Bayesian network for the normalised product, or None if the product is zero."""
    scopes = [table.axes for table in tables]
    order = eliminate(scopes, (SCENARIO,) if root is None else (SCENARIO, root), problem.sizes)
    if root is not None:
        order = [*order, (root, {SCENARIO}.intersection(axis for each in scopes for axis in each))]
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
        for (node, others), bucket in zip(checked(order), buckets, strict=False):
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
