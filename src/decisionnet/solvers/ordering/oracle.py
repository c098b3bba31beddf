"""What stopping is worth after each result of each test, for many sets of findings at once.

Given the nodes that the payoffs depend on, the rest of the network falls into independent parts.
One reverse pass over a part gives all its tests' results. A new finding changes only one part, and
the others' tables are remembered.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.errors import LimitError
from decisionnet.graph import CHANCE, Nodes, reachable
from decisionnet.solvers.ordering.lattice import BackwardPass
from decisionnet.solvers.ordering.layout import START, Layout, prices_of, restrictions
from decisionnet.solvers.ordering.worth import Situations, Weighing, rule_out
from decisionnet.tensor import SCENARIO, Array, Axes, Factor, Plan, plan_reverse, size_of
from decisionnet.tensor.rows import distinct_rows

UNKNOWN = -1
_JOB = "Looking ahead"
_LARGEST_BATCH = 1024
_ENTRIES_IN_A_BATCH = 2_000_000
_LARGEST_BATCH_IN_A_PART = 64
_FEW_FINDINGS = 32
_MOST_REMEMBERED = 10_000_000
# These are in the planner's operations.
_WORK_FOR_AN_OPERATION = 3
_WORK_FOR_A_RESULT = 700
_WORK_FOR_AN_ENTRY = 8
_WORK_FOR_A_PART = 60_000


class Stopping(NamedTuple):
    """For some findings: their chance, what stopping earns, a bound, and the doubt left."""

    chances: Array
    lower: Array
    upper: Array
    entropy: Array


class _Part:
    """Some tables, and the ``columns`` of the findings that are about their nodes.

    ``work`` counts the arithmetic that it has done.
    """

    def __init__(self, tables: Sequence[Factor], columns: list[int], oracle: Oracle) -> None:
        self.columns = columns
        self.work = 0
        self._tables = tables
        self._nodes = [oracle.watched[column] for column in columns]
        self._shown = oracle.shown
        self._sizes = oracle.layout.sizes
        self._width = oracle.width
        self._remembered: dict[bytes, Array] = {}
        self._batch = 1
        self._plan = self._planned()
        oracle.budget.require(self._plan.peak, _JOB)
        # Findings go side by side only where the fixed price of each step would dominate.
        if (
            batch := self._plan.effort // (_WORK_FOR_AN_OPERATION * self._plan.operations + 1)
        ) > 8 and columns[2:]:
            self._batch = min(batch, _LARGEST_BATCH_IN_A_PART)
            self._plan = self._planned()

    def _planned(self) -> Plan:
        scopes = [*[(SCENARIO, node) for node in self._nodes], *[t.axes for t in self._tables]]
        sizes = [*self._sizes[:SCENARIO], self._batch]
        keep = (SCENARIO, *self._shown)
        return plan_reverse(scopes, keep, sizes, gradients=range(len(self._nodes)))

    def given(self, findings: Array) -> Array:
        """Return, for each row of findings and each state of what is shown, some chances.

        They run over each result of each column, given the findings. Last is that of the findings.
        """
        distinct = findings[:, self.columns]
        places: Any = slice(None)
        if len(findings) > _FEW_FINDINGS:
            distinct, places = distinct_rows(distinct - UNKNOWN)
            distinct += UNKNOWN
        keys = [row.tobytes() for row in distinct]
        size = len(self.columns) * self._width * size_of(self._shown, self._sizes)
        if len(self._remembered) * size > _MOST_REMEMBERED:
            self._remembered.clear()
        missing = [
            *{key: at for at, key in enumerate(keys) if key not in self._remembered}.values()
        ]
        for first in range(0, len(missing), self._batch):
            some = missing[first : first + self._batch]
            tables = self._worked_out(distinct[some])
            self._remembered.update(zip([keys[place] for place in some], tables, strict=False))
        return np.asarray(np.array([self._remembered[key] for key in keys])[places])

    def _worked_out(self, findings: Array) -> Array:
        sizes = self._sizes
        rows = np.resize(findings, (self._batch, len(self.columns)))
        agrees = [
            1.0 * ((column[:, None] == np.arange(sizes[node])) | (column[:, None] == UNKNOWN))
            for node, column in zip(self._nodes, rows.T, strict=True)
        ]
        self.work += self._plan.effort + _WORK_FOR_AN_OPERATION * self._plan.operations
        inputs = [*agrees, *[table.array for table in self._tables], np.ones(())]
        alone, *gradients = self._plan.run(inputs)
        shape = [sizes[node] for node in self._shown]
        chances = np.zeros([self._batch, len(self._nodes) * self._width + 1, *shape])
        chances[:, -1] = alone.aligned((SCENARIO, *self._shown))
        for place, (node, gradient) in enumerate(zip(self._nodes, gradients, strict=True)):
            results = chances[:, place * self._width :][:, : sizes[node]]
            results[...] = self._by_result(gradient, node)
            results[rows[:, place] != UNKNOWN] = 0
        chances[:, :-1] /= np.where(chances[:, -1:] > 0, chances[:, -1:], 1)
        return chances

    def _by_result(self, gradient: Factor, node: int) -> Array:
        if node not in self._shown:
            return gradient.aligned((SCENARIO, node, *self._shown))
        result = len(self._sizes)
        axes = (SCENARIO, result, *self._shown)
        same = Factor((result, node), np.eye(self._sizes[node]))
        return np.asarray(gradient.aligned(axes) * same.aligned(axes))


class Oracle:
    """A set of findings is a row with a state for each of ``watched``, or ``UNKNOWN``.

    Attributes
    ----------
    tests, options, prices
        The tests that can be searched, the option that does each, and what that costs.
    watched, width
        The nodes that they reveal and then those ``unseen`` at the start, and their most states.
    shown
        The nodes that the payoffs and the later decisions depend on.
    floor
        What breaking a constraint is taken to be worth, in choosing where to look.
    is_now_or_never
        Whether every test is among those, and none can wait until after a decision.
    """

    def __init__(self, layout: Layout, budget: Budget) -> None:
        self.layout = layout
        self.budget = budget
        problem = layout.problem
        free = layout.free
        graph = problem.graph
        self.weighing = Weighing(problem)
        self.floor = 2 * problem.floor() - problem.ceiling() - 1
        is_priced = self._read_tests()
        self.unseen = layout.seen(START)
        self.watched = (*[free.tests[test].reveals for test in self.tests], *self.unseen)
        self.width = max(layout.sizes[node] for node in self.watched)

        declined = {test: each.declined for test, each in free.tests.items()}
        self._declined = {test: Factor((), np.array(option)) for test, option in declined.items()}
        values = [problem.tables[value].sliced(declined) for value in graph.values]
        axes = tuple({axis: None for table in values for axis in table.axes})
        budget.require(4 * size_of(axes, layout.sizes), _JOB)
        self._total = Factor(axes, sum([table.aligned(axes) for table in values], np.zeros(())))
        hidden = tuple(axis for axis in axes if graph.kinds[axis] == CHANCE)
        self._clairvoyant = None
        if is_priced and reachable(graph.children, free.decisions).isdisjoint(hidden):
            choices = tuple(place for place, axis in enumerate(axes) if axis not in hidden)
            self._clairvoyant = Factor(hidden, np.asarray(self._total.array.max(axis=choices)))

        done = declined | self.options
        tables = [
            problem.tables[node].sliced(done if node in self.watched else declined)
            for node in problem.ancestors([*axes, *free.seen, *self.watched])
            if graph.kinds[node] == CHANCE
        ]
        present = {axis for table in tables for axis in table.axes}
        self.shown = tuple(sorted(present.intersection([*axes, *free.seen, *layout.decisions])))
        rows = len(self.watched) * self.width
        self._cells = size_of(self.shown, layout.sizes) + layout.cells(layout.end)
        budget.require(10 * rows * self._cells, _JOB)
        self.batch = min(max(_ENTRIES_IN_A_BATCH // (rows * self._cells), 1), _LARGEST_BATCH)
        self._parts = self._in_parts(tables)
        self._work = 0

    def _read_tests(self) -> bool:
        """Find the tests that can be searched. Return whether every test only costs something."""
        layout = self.layout
        self.options: dict[int, int] = {}
        prices = []
        is_priced = True
        for test, (_, declined, results, _) in layout.free.tests.items():
            tables = prices_of(layout.problem, test)
            amounts = sum([table.array for table in tables or ()], np.zeros(layout.sizes[test]))
            is_priced &= tables is not None and bool((amounts <= amounts[declined]).all())
            option, *others = {result.option for result in results}
            if tables is not None and not others and layout.is_on_offer(test, START):
                self.options[test] = option
                prices.append(amounts[declined] - amounts[option])
        self.tests = list(self.options)
        self.prices = np.array(prices)
        if not self.tests:
            raise LimitError("No test can be searched before the first decision.")
        later = [position for position in layout.positions[1:] if position != layout.end]
        can_wait = any(layout.is_on_offer(test, each) for each in later for test in self.tests)
        self.is_now_or_never = is_priced and not can_wait and len(prices) == len(layout.free.tests)
        return is_priced

    def _in_parts(self, tables: Sequence[Factor]) -> list[_Part]:
        """Return the tables in the groups that are linked by nodes that are not shown."""
        links: list[list[int]] = [[] for _ in self.layout.sizes]
        for table in tables:
            hidden = [axis for axis in table.axes if axis not in self.shown]
            for axis in hidden:
                links[axis] += hidden
        groups: dict[int, int] = {}
        for node in (node for node, linked in enumerate(links) if linked and node not in groups):
            groups |= dict.fromkeys(reachable(links, [node]), node)

        def group_of(axes: Nodes) -> int:
            return max((groups.get(axis, -1) for axis in axes), default=-1)

        return [
            _Part(
                [table for table in tables if group_of(table.axes) == group],
                [at for at, node in enumerate(self.watched) if group_of((node,)) == group],
                self,
            )
            for group in {group_of(table.axes): None for table in tables}
        ]

    @property
    def work(self) -> int:
        """The arithmetic that has been done so far."""
        return self._work + sum(part.work for part in self._parts)

    def joints(self, findings: Array) -> Array:
        """Return the chance of each row of findings together with each state of what is shown.

        The second axis runs over each result of each test, and has no further finding last.
        """
        shape = [self.layout.sizes[node] for node in self.shown]
        results = np.empty([len(findings), len(self.watched), self.width, *shape])
        alone = np.ones([len(findings), 1, *shape])
        for part in self._parts:
            chances = part.given(findings)
            alone *= chances[:, -1:]
            results[:, part.columns] = chances[:, :-1].reshape(
                len(findings), -1, self.width, *shape
            )
        results = results[:, : len(self.tests)].reshape(len(findings), -1, *shape)
        self._work += _WORK_FOR_A_PART * len(self._parts)
        return np.concatenate([results * alone, alone], axis=1)

    def backward_pass(self, joints: Array, done: Array) -> BackwardPass:
        """Return the pass over the decisions alone, given each row's joint and tests done."""
        layout = self.layout
        end = self._contracted(self._total, joints, (SCENARIO, *layout.axes(layout.end)))
        if tables := restrictions(layout.problem):
            known = dict(self._declined)
            for (test, option), column in zip(self.options.items(), done.T, strict=False):
                known[test] = Factor((SCENARIO,), np.where(column, option, known[test].array))
            rule_out(end, tables, known)
        return BackwardPass(layout, end, (SCENARIO,))

    def _contracted(self, value: Factor, joints: Array, keep: Axes) -> Situations:
        joint = Factor((SCENARIO, *self.shown), joints)
        sizes = [*self.layout.sizes[:SCENARIO], len(joints)]
        return self.weighing.contracted([value], [joint], keep, sizes, self.budget)

    def after_each_result(self, findings: Array) -> Stopping:
        """Return the figures for the rows of ``joints``."""
        starts = range(0, len(findings), self.batch)
        none = np.zeros((len(Stopping._fields), 0, len(self.tests) * self.width + 1))
        parts = [self._figures(findings[first : first + self.batch]) for first in starts]
        return Stopping(*np.concatenate([none, *parts], axis=1))

    def _figures(self, findings: Array) -> Array:
        joints = self.joints(findings)
        flat = joints.reshape(*joints.shape[:2], -1)
        batch, row = np.nonzero(flat.any(axis=2))
        self._work += _WORK_FOR_AN_ENTRY * flat.size
        self._work += len(row) * (_WORK_FOR_A_RESULT + _WORK_FOR_AN_ENTRY * self._cells)
        possible = joints[batch, row]
        done = np.zeros((0, len(self.tests)), dtype=bool)
        if restrictions(self.layout.problem):
            is_next = (row // self.width)[:, None] == np.arange(len(self.tests))
            done = (findings[batch, : len(self.tests)] != UNKNOWN) | is_next
        passed = self.backward_pass(possible, done)
        _, chances, lower = passed.amounts(passed.start)

        upper = np.full(len(row), self.layout.problem.ceiling())
        if self._clairvoyant is not None:
            decisions = [node for node in self.shown if node in self.layout.decisions]
            known = self._contracted(self._clairvoyant, possible, (SCENARIO, *decisions))
            upper = self.weighing.amounts(*known.at(dict.fromkeys(decisions, 0))[1:])
            upper = upper - (self.prices.min() if self.is_now_or_never else 0.0)
        shares = possible.reshape(len(row), -1)
        shares = shares / shares.sum(axis=1, keepdims=True)
        entropy = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1)

        figures = np.zeros((len(Stopping._fields), *flat.shape[:2]))
        figures[:, batch, row] = chances, lower, np.maximum(upper, lower), entropy
        return figures
