"""The one simulator: many histories at once, under any policy.

Nodes turn out in an order that puts causes first, each for all the runs together. The mean of the
totals is an unbiased estimate of what the policy earns. The cost is the runs times the nodes.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Container
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import checked
from decisionnet.core.policies import NumberedPolicy
from decisionnet.core.problem import Problem
from decisionnet.graph import ABSENT, DECISION, VALUE
from decisionnet.tensor import Array, Factor

_FEW_STATES = 32


class SimulatedRuns(NamedTuple):
    """Each run's total, and each node's state in each run."""

    totals: Array
    states: dict[int, Array]


def simulate_runs(
    problem: Problem,
    policy: NumberedPolicy,
    runs: int,
    rng: np.random.Generator,
    *,
    nodes: Collection[int] | None = None,
    clocks: Container[int] = (),
) -> SimulatedRuns:
    """Follow the policy this many times.

    ``nodes`` limits the work to those, which must include their parents. One of the ``clocks``,
    which stand for random stage lengths, never stops a history. It weighs what follows instead.
    """
    graph = problem.graph
    if nodes is None:
        nodes = [node for node, kind in enumerate(graph.kinds) if kind != ABSENT]
    drawn: dict[int, Array] = {}
    weights: dict[int, Array] = {}
    totals = np.zeros(runs)
    memory = policy.start(runs)
    # Stages share their tables, so one running sum often serves many nodes in a row.
    last_summed = sums = np.zeros(0)

    def weight(node: int) -> Any:
        return math.prod(weights[parent] for parent in graph.parents[node] if parent in weights)

    for node in checked(problem.in_order(nodes, policy.waits_for)):
        if graph.kinds[node] == DECISION:
            drawn[node], memory = policy.act(node, drawn, memory)
            continue
        factor = problem.tables[node]
        if _has_long_rows(factor, node, runs):
            if last_summed is not factor.array:
                last_summed = factor.array
                sums = factor.array.cumsum(axis=-1)
            rows = tuple(drawn[parent] for parent in factor.axes[:-1])
            drawn[node] = _by_bisection(sums, rows, rng.random(runs))
            continue
        table = factor.sliced(drawn).array
        if graph.kinds[node] == VALUE:
            totals += weight(node) * table
        elif node in clocks:
            weights[node] = weight(node) * table[..., 0]
            drawn[node] = np.zeros(runs, dtype=np.int32)
        else:
            cumulative = table.cumsum(axis=-1)
            passed = rng.random((runs, 1)) * cumulative[..., -1:] >= cumulative
            drawn[node] = np.asarray(passed.sum(axis=-1), dtype=np.int32)
    return SimulatedRuns(
        totals, {node: drawn[node] for node in sorted(drawn) if node not in weights}
    )


def _has_long_rows(table: Factor, node: int, runs: int) -> bool:
    """Return whether a chance node has so many states that searching beats comparing them all."""
    if table.axes[-1:] != (node,) or not isinstance(table.array, np.ndarray):
        return False
    count = table.array.shape[-1]
    return bool(count > _FEW_STATES and runs * count > table.array.size)


def _by_bisection(sums: Array, rows: tuple[Array, ...], shares: Array) -> Array:
    """Return, for each run, the first state whose running sum in its row passes that share."""
    targets = shares * sums[(*rows, -1)]
    low = np.zeros(len(shares), dtype=np.int32)
    high = np.full(len(shares), sums.shape[-1] - 1, dtype=np.int32)
    for _ in range(sums.shape[-1].bit_length()):
        middle = (low + high) // 2
        is_past = targets >= sums[(*rows, middle)]
        low = np.where(is_past, np.minimum(middle + 1, high), low)
        high = np.where(is_past, high, middle)
    return low
