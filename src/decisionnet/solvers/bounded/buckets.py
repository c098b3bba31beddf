"""An upper bound in tables of any given size, after Dechter and Rish's mini-buckets (2003).

Nodes are removed children first, so each decision is as if told all that its observations depend
on. The value stays a sum of tables. A chance node is averaged out of each on its own, which is
exact. A decision is maximised out of each group of them on its own, which can only gain. A table
that would grow too large first loses the nodes that matter least, in a way that can only raise it.

The result is therefore never below the optimum. The cost is the nodes times the size of table that
is allowed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from decisionnet.budget import Budget, check
from decisionnet.core.policies import NumberedRule, Rules
from decisionnet.core.problem import Problem
from decisionnet.graph import CHANCE, VALUE
from decisionnet.tensor import Array, Axes, Factor, plan_contraction, size_of

_SMALLEST_TABLE = 2**8
_LARGEST_TABLE = 2**24
_WORKING_TABLES = 5
_PLACES_JUDGED = 64
_ROUNDING = 1e-15


class MiniBuckets:
    """``upper`` is the bound. ``rules`` choose what looked best to it, from a few observations."""

    def __init__(self, problem: Problem, largest: int, budget: Budget, rule_rows: int = 1) -> None:
        self.budget = budget
        self._held = 0
        self.problem = problem
        self.sizes = problem.sizes
        self.largest = largest
        self.rule_rows = rule_rows
        self.rules: Rules = {}
        self._moved = 0.0
        """How much has been moved between tables. A ruinous entry makes its rounding count."""
        self._tables: dict[Axes, Array] = {}
        self._holding: dict[int, set[Axes]] = defaultdict(set)
        graph = problem.graph
        for value in graph.values:
            self._add(problem.tables[value])
        waiting = [sum(graph.kinds[child] != VALUE for child in each) for each in graph.children]
        ready = [n for n, kind in enumerate(graph.kinds) if kind == CHANCE and not waiting[n]]
        decisions = list(graph.decisions)
        while ready or decisions:
            check()
            node = ready.pop() if ready else decisions.pop()
            self._average(node) if graph.kinds[node] == CHANCE else self._maximise(node)
            for parent in graph.parents[node]:
                waiting[parent] -= 1
                if not waiting[parent] and graph.kinds[parent] == CHANCE:
                    ready.append(parent)
        self.upper = float(self._tables.get((), 0.0)) + _ROUNDING * self._moved

    def _add(self, table: Factor) -> None:
        axes = tuple(sorted(table.axes))
        self._held += table.array.size * (axes not in self._tables)
        self.budget.require(self._held + _WORKING_TABLES * table.array.size, "Bounding the optimum")
        self._tables[axes] = np.asarray(self._tables.get(axes, 0.0) + table.aligned(axes))
        for axis in axes:
            self._holding[axis].add(axes)

    def _take(self, node: int) -> list[Factor]:
        found = sorted(self._holding.pop(node, ()), key=lambda axes: (-len(axes), axes))
        for axes in found:
            for axis in set(axes) - {node}:
                self._holding[axis].remove(axes)
        return [Factor(axes, self._tables.pop(axes)) for axes in found]

    def _average(self, node: int) -> None:
        chances = self.problem.tables[node]
        tables = self._take(node)
        while tables:
            check()
            table = tables.pop()
            self._held -= table.array.size
            spare = sorted(set(table.axes) - set(chances.axes))
            if size_of({*table.axes, *chances.axes}, self.sizes) > self.largest:
                spare.sort(key=partial(_sway, table), reverse=True)
            while spare and size_of({*table.axes, *chances.axes}, self.sizes) > self.largest:
                table = self._without(table, spare.pop())
            axes = tuple(sorted({*table.axes, *chances.axes} - {node}))
            plan = plan_contraction([table.axes, chances.axes], axes, self.sizes)
            self._add(plan.run([table.array, chances.array])[0])

    def _without(self, table: Factor, node: int) -> Factor:
        """Split the node's average effect off as a table, and let the rest take its best."""
        slices = np.moveaxis(table.array, table.axes.index(node), 0)
        effect = np.array([each.mean() for each in slices])
        self._add(Factor((node,), effect))
        self._moved += float(np.abs(effect).max())
        rest = reduce(np.maximum, [each - mean for each, mean in zip(slices, effect, strict=True)])
        return Factor(tuple(axis for axis in table.axes if axis != node), np.asarray(rest))

    def _maximise(self, decision: int) -> None:
        tables = self._take(decision)
        conditions = self.problem.graph.conditions.get(decision, ())
        groups: list[list[Factor]] = []
        scopes: list[set[int]] = []
        for table in tables:
            grown = [size_of({*scope, *table.axes}, self.sizes) for scope in scopes]
            if min(grown, default=self.largest + 1) > self.largest:
                groups = [*groups, []]
                scopes = [*scopes, {*conditions}]
                grown = [*grown, 0]
            groups[place := grown.index(min(grown))].append(table)
            scopes[place].update(table.axes)
        # Every group is made to favour the options alike on average, which tightens the sum.
        leanings: list[Any] = [
            sum(_over(np.mean, t, set(t.axes) - {decision}).array for t in g) for g in groups
        ]
        for group, scope, leaning in zip(groups, scopes, leanings, strict=True):
            axes = (*scope - {decision}, decision)
            shift = np.mean(leanings, axis=0) - leaning
            self._moved += float(np.abs(leaning).max()) if len(groups) > 1 else 0.0
            total = sum(table.aligned(axes) for table in group) + shift
            allowed = self.problem.allowed(decision, axes[:-1])
            self._add(Factor(axes[:-1], np.where(allowed, total, -np.inf).max(axis=-1)))
        self.rules[decision] = self._greedy(decision, tables, conditions)
        self._held -= sum(table.array.size for table in tables)

    def _greedy(self, decision: int, tables: list[Factor], conditions: Axes) -> NumberedRule:
        knows = self.problem.graph.knows(decision)
        sways = defaultdict[int, float](float)
        for table in tables if self.rule_rows > 1 else ():
            gain = Factor(
                table.axes, table.array - _over(np.mean, table, [decision]).aligned(table.axes)
            )
            for axis in filter(knows, set(table.axes) - {decision, *conditions}):
                sways[axis] += _sway(gain, axis)
        seen = [*conditions]
        for axis in sorted(sways, key=lambda axis: -sways[axis]):
            if size_of([*seen, axis], self.sizes) <= self.rule_rows:
                seen.append(axis)
        axes = (*sorted(seen, reverse=True), decision)
        total = sum(
            _over(np.mean, table, set(table.axes) - set(axes)).aligned(axes) for table in tables
        )
        allowed = self.problem.allowed(decision, axes[:-1])
        return NumberedRule(
            axes[:-1], np.asarray(np.where(allowed, total, -np.inf).argmax(axis=-1))
        )


def table_sizes(budget: Budget) -> list[int]:
    """Return the sizes worth trying in turn."""
    most = int(min(budget.entries / (3 * _WORKING_TABLES), _LARGEST_TABLE))
    return [size for step in range(9) if (size := _SMALLEST_TABLE << 2 * step) <= most] or [
        most // 4
    ]


def _over(summary: Callable[..., Array], table: Factor, axes: Iterable[int]) -> Factor:
    gone = set(axes)
    places = tuple(place for place, axis in enumerate(table.axes) if axis in gone)
    return Factor(
        tuple(a for a in table.axes if a not in gone), np.asarray(summary(table.array, axis=places))
    )


def _sway(table: Factor, axis: int) -> float:
    """How much the node changes the table, judged at a few places."""
    rng = np.random.default_rng(0)
    shape = table.array.shape
    places = rng.integers(shape, size=(_PLACES_JUDGED, len(shape))).T[:, :, None]
    index = [
        np.arange(size) if own == axis else at
        for own, size, at in zip(table.axes, shape, places, strict=True)
    ]
    return float(np.ptp(table.array[tuple(index)], axis=-1).mean())


def surely_earned(problem: Problem, rules: Rules, largest: int, budget: Budget) -> float:
    """Return a lower bound on what the rules earn: the upper bound on its negative."""
    followed = problem.following(rules)
    negated = {
        v: Factor(followed.tables[v].axes, np.asarray(-followed.tables[v].array))
        for v in followed.graph.values
    }
    return -MiniBuckets(
        replace(followed, tables={**followed.tables, **negated}), largest, budget
    ).upper
