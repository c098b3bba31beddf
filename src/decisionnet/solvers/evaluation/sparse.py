"""Evaluation of rules that are too large to tabulate, by walking forwards over what can happen.

The walk holds a list of rows over the nodes that are still needed, each with its probability and
the total gathered so far. Each node extends the rows by its possible states, and rows that differ
only in nodes no longer needed are merged. Walking back gives what is still to come from each row.

It is exact, and its cost is the number of rows that can occur.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.core.policies import NO_CHOICE, NumberedRule
from decisionnet.core.problem import Problem
from decisionnet.errors import LimitError
from decisionnet.graph import VALUE, Nodes
from decisionnet.solvers.evaluation.dense import BadRow, RowSums, RowWeights, slip
from decisionnet.tensor import Array, Factor
from decisionnet.tensor.rows import STATE, distinct_rows, every_row, with_column

_MEMORY_FOR_EVERY_OPTION = 600_000_000


class Move(NamedTuple):
    """One node's turn.

    Row ``origin[i]`` takes ``state[i]`` with weight ``odds[i]``, and lands in row ``target[i]``.
    Weights have a column for each rate of slipping.
    """

    node: int
    columns: Nodes
    rows: Array
    probability: Array
    gathered: Array
    origin: Array
    state: Array
    odds: Array
    reward: Array
    target: Array


class SparseEvaluator:
    def __init__(self, problem: Problem, rules: Mapping[int, NumberedRule], budget: Budget) -> None:
        self.problem = problem
        self.rules = rules
        self.budget = budget
        graph = problem.graph
        self.parents = list(graph.parents)
        for decision, rule in rules.items():
            needed = (*rule.observed, *graph.conditions.get(decision, ()))
            self.parents[decision] = tuple(dict.fromkeys(needed))

    def total(self) -> float:
        return sum(self.shares().values())

    def shares(self) -> dict[int, float]:
        return {value: self._followed[0][value] for value in self.problem.graph.values}

    def bad_row(self) -> BadRow | None:
        return self._followed[1]

    def margins(self) -> dict[int, Array]:
        every = range(len(self.parents))
        return {
            move.node: np.bincount(move.state, _flow(move), self.problem.sizes[move.node])
            for move in self._walk([*self.rules, *every], [0.0])
            if self.problem.graph.kinds[move.node] != VALUE
        }

    def moves(self) -> Iterator[Move]:
        """Yield the walk when the rules are followed."""
        return self._walk([*self.rules, *self.problem.graph.values], [0.0])

    @cached_property
    def _followed(self) -> tuple[dict[int, float], BadRow | None]:
        shares = {}
        bad = None
        for move in self.moves():
            shares[move.node] = float(_flow(move) @ move.reward)
            if move.node in self.rules and bad is None:
                chosen, permitted = self._chosen(move.node, move.columns, move.rows)
                for row in np.flatnonzero(~permitted)[:1]:
                    states = dict(zip(move.columns, move.rows[row].tolist(), strict=True))
                    seen = {node: states[node] for node in self.parents[move.node]}
                    bad = BadRow(move.node, seen, int(chosen[row]))
        return shares, bad

    def rows(self) -> dict[int, RowSums]:
        try:
            room = self.budget.share(max_memory=_MEMORY_FOR_EVERY_OPTION)
            return self._rows([0.0, slip(self.problem)], room)
        except LimitError:
            pass
        # Too much can happen to value every option, so only the policy's own path is valued.
        sums = {}
        for decision, (followed, _, _, taken) in self._rows([0.0, 0.0], self.budget).items():
            rule = self.rules[decision]
            listed = (
                every_row([*rule.options.T.shape])[:, ::-1]
                if rule.situations is None
                else rule.situations
            )
            known = followed._replace(weighted=np.where(taken, followed.weighted, np.nan))
            sums[decision] = RowSums(
                known,
                known,
                np.ones(len(listed), bool),
                self._allowed(decision, rule.observed, listed),
            )
        return sums

    def _rows(self, slips: list[float], budget: Budget) -> dict[int, RowSums]:
        moves = []
        held = 0
        for move in self._walk([*self.rules, *self.problem.graph.values], slips):
            moves.append(move)
            held += move.rows.size + 8 * len(move.origin)
            budget.require(4 * held, "Working out the probability and value of each row")
        sums = {}
        future: Array = np.zeros(1)
        for move in checked(reversed(moves)):
            onward = move.reward + future[move.target]
            future = np.bincount(move.origin, move.odds[:, 0] * onward, len(move.rows))
            if (rule := self.rules.get(move.node)) is None:
                continue
            count = rule.options.size
            options = self.problem.sizes[move.node]
            # Rows that the rule does not list go to an extra place at the end.
            places = rule.places(move.columns, move.rows) % (count + 1)
            cells = places[move.origin] * options + move.state
            weights = []
            for chance, so_far in zip(move.probability.T, move.gathered.T, strict=True):
                weighted = so_far[move.origin] + chance[move.origin] * onward
                by_cell = np.bincount(cells, weighted, (count + 1) * options).reshape(-1, options)
                weights.append(
                    RowWeights(np.bincount(places, chance, count + 1)[:-1], by_cell[:-1])
                )
            allowed = np.bincount(cells, minlength=(count + 1) * options).reshape(-1, options) > 0
            sums[move.node] = RowSums(
                weights[0], weights[1], np.asarray(allowed[:-1].any(axis=1)), allowed[:-1]
            )
        return sums

    def _chosen(self, decision: int, columns: Nodes, rows: Array) -> tuple[Array, Array]:
        """Return the rule's option for each row, and whether there is one that is allowed."""
        rule = self.rules[decision]
        chosen = rule.at(rule.places(columns, rows))
        allowed = self._allowed(decision, columns, rows)
        return chosen, (chosen != NO_CHOICE) & allowed[np.arange(len(rows)), chosen]

    def _allowed(self, decision: int, columns: Nodes, rows: Array) -> Array:
        conditions = self.problem.graph.conditions.get(decision, ())
        table = Factor((*conditions, decision), self.problem.allowed(decision, conditions))
        return table.gathered(columns, rows)

    def _sequence(self, wanted: list[int]) -> list[int]:
        """Each node just before it is needed, and each value node as soon as it can be counted."""
        graph = self.problem.graph
        order = dict[int, None]()
        waiting = {value: len(graph.parents[value]) for value in graph.values}
        for goal in sorted(wanted, key=lambda node: (node not in self.rules, node)):
            stack = [goal]
            while stack:
                if missing := [parent for parent in self.parents[stack[-1]] if parent not in order]:
                    stack.extend(missing)
                elif (node := stack.pop()) not in order:
                    order[node] = None
                    for value in filter(waiting.__contains__, graph.children[node]):
                        waiting[value] -= 1
                        if not waiting[value]:
                            order[value] = None
        return list(order)

    def _walk(self, wanted: list[int], slips: list[float]) -> Iterator[Move]:
        problem = self.problem
        sequence = self._sequence(wanted)
        last_use = {parent: node for node in sequence for parent in self.parents[node]}
        columns: Nodes = ()
        rows = np.zeros((1, 0), dtype=STATE)
        probability = np.ones((1, len(slips)))
        gathered = np.zeros((1, len(slips)))
        for node in sequence:
            entries = len(rows) * problem.sizes[node] * (2 * len(columns) + 10 * len(slips))
            self.budget.require(entries, "Evaluating the policy")
            weights = np.ones((len(rows), 1, 1))
            if node in self.rules:
                chosen, permitted = self._chosen(node, columns, rows)
                allowed = self._allowed(node, columns, rows)
                chosen = np.where(permitted, chosen, allowed.argmax(axis=1))
                taken = chosen[:, None] == np.arange(problem.sizes[node])
                even = allowed / allowed.sum(axis=1, keepdims=True)
                weights = taken[..., None] + even[..., None] * np.array(slips)
            elif problem.graph.kinds[node] != VALUE:
                weights = problem.tables[node].gathered(columns, rows)[..., None]
            origin, state = np.nonzero(weights.any(axis=2))
            odds = np.broadcast_to(weights[origin, state], (len(origin), len(slips)))
            reward = np.zeros(len(origin))
            if problem.graph.kinds[node] == VALUE:
                reward = problem.tables[node].gathered(columns, rows)

            extended = (*columns, node)
            kept = [i for i, each in enumerate(extended) if last_use.get(each, node) != node]
            merged, target = distinct_rows(with_column(rows[origin], state)[:, kept])
            yield Move(
                node, columns, rows, probability, gathered, origin, state, odds, reward, target
            )
            flow = probability[origin] * odds
            gains = gathered[origin] * odds + flow * reward[:, None]
            probability = np.stack([np.bincount(target, each) for each in flow.T], axis=1)
            gathered = np.stack([np.bincount(target, each) for each in gains.T], axis=1)
            columns = tuple([extended[i] for i in kept])
            rows = merged


def _flow(move: Move) -> Array:
    flow: Array = move.probability[move.origin, 0] * move.odds[:, 0]
    return flow
