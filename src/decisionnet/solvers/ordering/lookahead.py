"""A good order of tests with true bounds, where the situations are too many to try them all.

A tree of findings is grown from the start. Opening one of its branches takes one reverse pass,
which gives every test's results and what stopping is worth after each. Backing those up gives what
the best policy within the tree earns, exactly. The bound on a closed branch is the value of
knowing all that the payoffs depend on, less the cheapest price.

Each round opens the branches that have most to gain, weighted by their chance and by the rank of
their test. Tests rank by what they are known to earn and by the information that they give, so
that a run of tests is found even where none would pay alone. Only tests that can be done before
the first open decision are searched.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, check
from decisionnet.core.free_order import PlainStep
from decisionnet.core.optimum import Progress
from decisionnet.core.ties import first_best, tie_threshold
from decisionnet.errors import LimitError
from decisionnet.graph import CHANCE, reachable
from decisionnet.solvers.ordering.lattice import BackwardPass, Walker
from decisionnet.solvers.ordering.layout import START, Layout, prices_of, restrictions
from decisionnet.solvers.ordering.steps import Opening, Sight, StepBook, StepPlan
from decisionnet.solvers.ordering.worth import Situations, Weighing, rule_out
from decisionnet.tensor import SCENARIO, Array, Axes, Factor, Plan, plan_reverse, size_of

_JOB = "Looking ahead"
_UNKNOWN = -1
_STOP = -1
_MOST_STARTS = 1024
_LARGEST_BATCH = 64
_ENTRIES_IN_A_BATCH = 3_000_000
_MOST_ENTRIES = 60_000_000
_FIRST_ROUND = 8
_GROWTH = 0.3
# A test's share of the effort falls with this power of its rank.
_FOCUS = 4
_RIVALS = 4
# These are in the planner's operations.
_WORK_FOR_A_BRANCH = 1500
_WORK_FOR_AN_ENTRY = 60


class Stopping(NamedTuple):
    """For some findings: their chance, what stopping earns, a bound, and the doubt left."""

    chances: Array
    lower: Array
    upper: Array
    entropy: Array


class Oracle:
    """Works out what follows from many sets of findings at once.

    A set of findings is a row with a state for each of ``watched``, or ``_UNKNOWN``. Those are the
    nodes that the ``tests`` reveal, and then those that are seen at the start.
    """

    def __init__(self, layout: Layout, budget: Budget) -> None:
        self.layout = layout
        self.budget = budget
        problem = layout.problem
        free = layout.free
        graph = problem.graph
        self.weighing = Weighing(problem)
        self._read_tests()
        self.unseen = layout.seen(START)
        self.watched = (*[free.tests[test].reveals for test in self.tests], *self.unseen)
        self.width = max(
            (layout.sizes[node] for node in self.watched[: len(self.tests)]), default=1
        )

        declined = {test: each.declined for test, each in free.tests.items()}
        self._known = {test: Factor((), np.array(option)) for test, option in declined.items()}
        values = [problem.tables[value].sliced(declined) for value in graph.values]
        axes = tuple({axis: None for table in values for axis in table.axes})
        budget.require(4 * size_of(axes, layout.sizes), _JOB)
        self._total = Factor(axes, sum([table.aligned(axes) for table in values], np.zeros(())))
        needed = problem.ancestors([*axes, *free.seen, *self.watched])
        done = declined | self.options
        self._tables = [
            problem.tables[node].sliced(done if node in self.watched else declined)
            for node in needed
            if graph.kinds[node] == CHANCE
        ]
        present = {axis for table in self._tables for axis in table.axes}
        self._shown = tuple(n for n in {*axes, *free.seen, *layout.decisions} if n in present)

        hidden = tuple(axis for axis in axes if graph.kinds[axis] == CHANCE)
        self._clairvoyant = None
        if self._is_priced and reachable(graph.children, free.decisions).isdisjoint(hidden):
            choices = tuple(place for place, axis in enumerate(axes) if axis not in hidden)
            self._clairvoyant = Factor(hidden, np.asarray(self._total.array.max(axis=choices)))

        self._rows = len(self.tests) * self.width + 1
        entries = self._rows * (size_of(self._shown, layout.sizes) + layout.cells(layout.end))
        one = self._plan(1)
        budget.require(one.peak + 8 * entries, _JOB)
        self.batch = int(min(max(_ENTRIES_IN_A_BATCH // (one.peak + entries), 1), _LARGEST_BATCH))
        self._reverse = self._plan(self.batch)
        self.work = self._reverse.effort / self.batch + _WORK_FOR_AN_ENTRY * entries
        self.work += _WORK_FOR_A_BRANCH * self._rows

    def _read_tests(self) -> None:
        """Find the tests that can be searched, and their prices."""
        layout = self.layout
        self.options: dict[int, int] = {}
        prices = []
        self._is_priced = True
        """Whether every test only costs something, so that knowing all for nothing is a bound."""
        for test, (_, declined, results, _) in layout.free.tests.items():
            tables = prices_of(layout.problem, test)
            amounts = sum([table.array for table in tables or ()], np.zeros(layout.sizes[test]))
            self._is_priced &= tables is not None and bool((amounts <= amounts[declined]).all())
            option, *others = {result.option for result in results}
            is_simple = tables is not None and not others
            if is_simple and layout.is_on_offer(test, START):
                self.options[test] = option
                prices.append(amounts[declined] - amounts[option])
        self.tests = list(self.options)
        self.prices = np.array(prices)
        if not self.tests:
            raise LimitError("No test can be searched before the first decision.")
        are_all_searched = len(self.tests) == len(layout.free.tests)
        self.is_now_or_never = are_all_searched and not any(
            layout.is_on_offer(test, position)
            for position in layout.positions[1:]
            if position != layout.end
            for test in self.tests
        )

    def _sizes(self, count: int) -> list[int]:
        return [*self.layout.sizes[:SCENARIO], count]

    def _plan(self, count: int) -> Plan:
        scopes = [*[(SCENARIO, node) for node in self.watched], *[t.axes for t in self._tables]]
        keep = (SCENARIO, *self._shown)
        return plan_reverse(scopes, keep, self._sizes(count), gradients=range(len(self.tests)))

    def joints(self, findings: Array) -> Array:
        """Return the chances of what the payoffs depend on, with a batch of findings.

        The second axis runs over each result of each test, and has no further finding last.
        """
        sizes = self.layout.sizes
        rows = np.resize(findings, (self.batch, findings.shape[1]))
        agrees = [
            1.0 * ((column[:, None] == np.arange(sizes[node])) | (column[:, None] == _UNKNOWN))
            for node, column in zip(self.watched, rows.T, strict=True)
        ]
        inputs = [*agrees, *[table.array for table in self._tables], np.ones(())]
        alone, *gradients = self._reverse.run(inputs)
        joints = np.zeros([self.batch, self._rows, *[sizes[node] for node in self._shown]])
        joints[:, -1] = alone.aligned((SCENARIO, *self._shown))
        for place, (node, gradient) in enumerate(zip(self.watched, gradients, strict=False)):
            results = joints[:, place * self.width :][:, : sizes[node]]
            results[...] = self._by_result(gradient, node)
            results[rows[:, place] != _UNKNOWN] = 0
        return joints[: len(findings)]

    def _by_result(self, gradient: Factor, node: int) -> Array:
        if node not in self._shown:
            return gradient.aligned((SCENARIO, node, *self._shown))
        result = len(self.layout.sizes)
        axes = (SCENARIO, result, *self._shown)
        same = Factor((result, node), np.eye(self.layout.sizes[node]))
        return np.asarray(gradient.aligned(axes) * same.aligned(axes))

    def backward_pass(self, joints: Array, done: Array) -> BackwardPass:
        """Return the pass over the decisions alone, given each row's joint and tests done."""
        layout = self.layout
        keep = (SCENARIO, *layout.axes(layout.end))
        end = self._contracted(self._total, joints, keep)
        if tables := restrictions(layout.problem):
            known = dict(self._known)
            for (test, option), column in zip(self.options.items(), done.T, strict=False):
                known[test] = Factor((SCENARIO,), np.where(column, option, known[test].array))
            rule_out(end, tables, known)
        return BackwardPass(layout, end, (SCENARIO,))

    def _contracted(self, value: Factor, joints: Array, keep: Axes) -> Situations:
        joint = Factor((SCENARIO, *self._shown), joints)
        sizes = self._sizes(len(joints))
        return self.weighing.contracted([value], [joint], keep, sizes, self.budget)

    def after_each_result(self, findings: Array) -> Stopping:
        """Return the figures for the rows of ``joints``, for a batch of findings."""
        joints = self.joints(findings)
        flat = joints.reshape(*joints.shape[:2], -1)
        batch, row = np.nonzero(flat.any(axis=2))
        possible = joints[batch, row]
        done = np.zeros((0, len(self.tests)), dtype=bool)
        if restrictions(self.layout.problem):
            is_next = (row // self.width)[:, None] == np.arange(len(self.tests))
            done = (findings[batch, : len(self.tests)] != _UNKNOWN) | is_next
        passed = self.backward_pass(possible, done)
        _, chances, lower = passed.amounts(passed.start)

        upper = np.full(len(row), self.layout.problem.ceiling())
        if self._clairvoyant is not None:
            decisions = [node for node in self._shown if node in self.layout.decisions]
            known = self._contracted(self._clairvoyant, possible, (SCENARIO, *decisions))
            upper = self.weighing.amounts(*known.at(dict.fromkeys(decisions, 0))[1:])
            upper = upper - (self.prices.min() if self.is_now_or_never else 0.0)
        shares = possible.reshape(len(row), -1)
        shares = shares / shares.sum(axis=1, keepdims=True)
        entropy = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1)

        figures = np.zeros((len(Stopping._fields), *flat.shape[:2]))
        figures[:, batch, row] = chances, lower, np.maximum(upper, lower), entropy
        return Stopping(*figures)


class Layer:
    """The opened sets of findings that have the same number of tests done.

    Arrays have a row for each. Those of its branches run over each result, and then each test.
    """

    def __init__(self, oracle: Oracle) -> None:
        tests = len(oracle.tests)
        self.places: dict[bytes, int] = {}
        self.findings = np.zeros((0, len(oracle.watched)), dtype=np.int16)
        self.own = Stopping(*np.zeros((4, 0)))
        self.branches = Stopping(*np.zeros((4, 0, oracle.width, tests)))
        self.leads_to = np.zeros((0, oracle.width, tests), dtype=np.int32)
        self.information = np.zeros((0, tests))
        """The share of the doubt that each test removes."""
        self.lower = self.upper = np.zeros(0)
        self.test_lower = self.test_upper = np.zeros((0, tests))
        self.chosen = np.zeros(0, dtype=int)

    def open(self, findings: Array, oracle: Oracle) -> Array:
        """Add any of these that are new, and return the place of each."""
        keys = [row.tobytes() for row in findings]
        fresh = {
            key: row for key, row in zip(keys, findings, strict=True) if key not in self.places
        }
        if fresh:
            rows = np.array(list(fresh.values()))
            starts = range(0, len(rows), oracle.batch)
            found = [oracle.after_each_result(rows[at : at + oracle.batch]) for at in starts]
            self._add(rows, Stopping(*np.concatenate(found, axis=1)), oracle)
            self.places.update(zip(fresh, itertools.count(len(self.places))))
        return np.array([self.places[key] for key in keys])

    def _add(self, findings: Array, figures: Stopping, oracle: Oracle) -> None:
        own = Stopping(*[each[:, -1] for each in figures])
        shape = (len(findings), len(oracle.tests), oracle.width)
        branches = Stopping(*[each[:, :-1].reshape(shape).transpose(0, 2, 1) for each in figures])
        shares = branches.chances / np.where(own.chances > 0, own.chances, 1)[:, None, None]
        left = (shares * branches.entropy).sum(axis=1)
        information = 1 - left / np.where(own.entropy > 0, own.entropy, 1)[:, None]
        branches = branches._replace(chances=shares, entropy=np.zeros((0, *shares.shape[1:])))
        self.findings = np.concatenate([self.findings, findings])
        self.own = Stopping(*map(np.concatenate, zip(self.own, own, strict=True)))
        self.branches = Stopping(*map(np.concatenate, zip(self.branches, branches, strict=True)))
        self.leads_to = np.concatenate([self.leads_to, np.full(shares.shape, -1, dtype=np.int32)])
        self.information = np.concatenate([self.information, information])

    def back_up(self, later: Layer | None, oracle: Oracle) -> None:
        """Work out each test's bounds, from those of the next layer."""
        chances, lower, upper, _ = self.branches
        if later is not None:
            opened = np.nonzero(self.leads_to >= 0)
            lower[opened] = later.lower[self.leads_to[opened]]
            upper[opened] = later.upper[self.leads_to[opened]]
        is_left = chances.any(axis=1)
        shares = chances.swapaxes(0, 1)
        means = [oracle.weighing.expected(shares, each.swapaxes(0, 1)) for each in (lower, upper)]
        self.test_lower, self.test_upper = np.where(is_left, means - oracle.prices, -np.inf)
        self.lower, best = first_best(np.vstack([self.own.lower, self.test_lower.T]))
        self.chosen = best + _STOP
        self.upper = self.own.upper
        if oracle.is_now_or_never:
            most = np.maximum(self.own.lower, self.test_upper.max(axis=1))
            self.upper = np.minimum(self.upper, most)
        self.upper = np.maximum(self.upper, self.lower)

    def effort(self, floor: float, *, rivals: int) -> Array:
        """Return each test's share of the effort. The best few ``rivals`` get a whole one each."""
        gap = np.maximum(self.upper, floor) - np.maximum(self.lower, floor)
        hopes = np.maximum(self.test_lower, floor) + self.information * gap[:, None]
        is_hopeless = tie_threshold(self.test_upper) <= self.lower[:, None]
        ranks = np.argsort(np.argsort(np.where(is_hopeless, np.inf, -hopes), axis=1), axis=1)
        shares = np.maximum(ranks + 2.0 - rivals, 1) ** -_FOCUS
        shares[self.chosen[:, None] == np.arange(shares.shape[1])] = 1
        return np.where(is_hopeless & (self.test_upper <= self.test_lower), 0, shares)


class Lookahead(StepPlan):
    """The tree so far. With ``compares``, the best few first tests get equal effort."""

    def __init__(self, layout: Layout, budget: Budget, *, compares: bool) -> None:
        if size_of(layout.seen(START), layout.sizes) > _MOST_STARTS:
            raise LimitError("Too much is seen before the first test to look ahead from there.")
        self.oracle = oracle = Oracle(layout, budget)
        self._rivals = _RIVALS if compares else 1
        self._floor = 2 * layout.problem.floor() - layout.problem.ceiling() - 1
        """What breaking a constraint is taken to be worth, in choosing where to look."""
        seen = itertools.product(*[range(layout.sizes[node]) for node in oracle.unseen])
        starts = np.array([[_UNKNOWN] * len(oracle.tests) + [*each] for each in seen], np.int16)
        self.layers = [Layer(oracle)]
        self.layers[0].open(starts, oracle)
        self._back_up()

    def _at_the_start(self, amounts: Array) -> float:
        return float(self.oracle.weighing.expected(self.layers[0].own.chances, amounts))

    @property
    def bounds(self) -> tuple[float, float]:
        return self._at_the_start(self.layers[0].lower), self._at_the_start(self.layers[0].upper)

    @property
    def opening(self) -> Opening:
        oracle = self.oracle
        first = self.layers[0]
        tests = {
            test: (self._at_the_start(lower), self._at_the_start(upper))
            for test, lower, upper in zip(
                oracle.tests, first.test_lower.T, first.test_upper.T, strict=True
            )
        }
        stop = self._at_the_start(first.own.lower)
        most = stop if oracle.is_now_or_never else self.bounds[1]
        nothing = np.full_like(first.findings[:1], _UNKNOWN)
        passed = oracle.backward_pass(oracle.joints(nothing)[:, -1], nothing != _UNKNOWN)
        options = {m[:2]: passed.amounts(each).worth.item() for m, each in passed.deciding.items()}
        options |= {(test, oracle.options[test]): lower for test, (lower, _) in tests.items()}
        return Opening(tests, (stop, most), options, oracle.unseen)

    def search(self, work: float, budget: Budget, progress: Progress | None) -> None:
        """Grow the tree until this much work is done, or the time or the memory is used up."""
        oracle = self.oracle
        room = min(budget.entries / 2, _MOST_ENTRIES) / (8 * len(oracle.tests) * oracle.width)
        most = min(work / oracle.work, room)
        count = len(self.layers[0].findings)
        while count < most and not budget.should_stop():
            more = math.ceil(min(max(_GROWTH * count, _FIRST_ROUND), most - count))
            opened = budget.attempt(partial(self._open_the_best, more))
            self._back_up()
            if progress:
                progress(*self.bounds)
            if not opened:
                return
            count += opened

    def _back_up(self) -> None:
        self.layers = [layer for layer in self.layers if len(layer.findings)]
        later = None
        for layer in reversed(self.layers):
            layer.back_up(later, self.oracle)
            later = layer

    def _priorities(self) -> list[Array]:
        """Return how much there is to gain from opening each branch of each layer."""
        priorities = []
        reach = self.layers[0].own.chances
        for depth, layer in enumerate(self.layers):
            check()
            effort = layer.effort(self._floor, rivals=1 if depth else self._rivals)
            chances, lower, upper, _ = layer.branches
            flow = chances * (reach[:, None] * effort)[:, None]
            is_open = layer.leads_to >= 0
            gain = tie_threshold(np.maximum(upper, self._floor)) - np.maximum(lower, self._floor)
            priorities.append(np.where(is_open, 0, flow * gain))
            if later := self.layers[depth + 1 : depth + 2]:
                reach = np.bincount(layer.leads_to[is_open], flow[is_open], len(later[0].findings))
        return priorities

    def _open_the_best(self, count: int) -> int:
        priorities = self._priorities()
        every = np.concatenate([each[each > 0] for each in priorities])
        count = min(count, len(every))
        if not count:
            return 0
        least = np.partition(every, -count)[-count]
        self.layers.append(Layer(self.oracle))
        left = count
        for layer, later, own in zip(self.layers, self.layers[1:], priorities, strict=False):
            row, result, test = (each[:left] for each in np.nonzero(own >= least))
            findings = layer.findings[row]
            findings[np.arange(len(row)), test] = result
            layer.leads_to[row, result, test] = later.open(findings, self.oracle)
            left -= len(row)
        return count

    def steps(self) -> list[PlainStep]:
        return self._steps([layer.chosen for layer in self.layers])

    def on_stopping(self) -> list[PlainStep]:
        return self._steps([np.full_like(self.layers[0].chosen, _STOP)])

    def _steps(self, chosen: Sequence[Array]) -> list[PlainStep]:
        """Return the steps of the tree in which each opened set of findings does this test."""
        oracle = self.oracle
        met = [np.flatnonzero(self.layers[0].own.chances)]
        starts = met[0].tolist()
        for layer, tests in zip(self.layers, chosen[:-1], strict=False):
            rows = met[-1][tests[met[-1]] != _STOP]
            onward = layer.leads_to[rows, :, tests[rows]]
            met.append(np.unique(onward[onward >= 0]))

        book = StepBook()
        later: dict[int, int] = {}
        for layer, tests, rows in reversed(list(zip(self.layers, chosen, met, strict=False))):
            own: dict[int, int] = {}
            for first in range(0, len(rows), oracle.batch):
                some = rows[first : first + oracle.batch]
                own |= self._steps_of(layer, some, tests[some], later, book)
            later = own
        seen = self.layers[0].findings[:, len(oracle.tests) :].tolist()
        return book.starting_with(
            Sight(oracle.unseen, {tuple(seen[row]): later[row] for row in starts})
        )

    def _steps_of(
        self, layer: Layer, rows: Array, tests: Array, later: dict[int, int], book: StepBook
    ) -> dict[int, int]:
        """Return the step of each of these rows, given those of the next layer."""
        oracle = self.oracle
        width = oracle.width
        findings = layer.findings[rows]
        joints = oracle.joints(findings)
        results = np.where(tests[:, None] == _STOP, -1, tests[:, None] * width + np.arange(width))
        joints = joints[np.arange(len(rows))[:, None], results]
        done = findings[:, : len(oracle.tests)] != _UNKNOWN
        done |= tests[:, None] == np.arange(len(oracle.tests))
        passed = oracle.backward_pass(
            joints.reshape(-1, *joints.shape[2:]), np.repeat(done, width, axis=0)
        )
        walker = Walker(oracle.layout, passed.choices, book)

        steps = {}
        for place, (row, test) in enumerate(zip(rows.tolist(), tests.tolist(), strict=True)):
            seen = findings[place, len(oracle.tests) :].tolist()
            known = dict(zip(oracle.unseen, seen, strict=True))
            if test == _STOP:
                steps[row] = walker.step(START, known | {SCENARIO: place * width})
                continue
            then: dict[tuple[int, ...], int] = {}
            for result in np.flatnonzero(layer.branches.chances[row, :, test]).tolist():
                onward = int(layer.leads_to[row, result, test])
                stopping = known | {SCENARIO: place * width + result}
                then[result,] = later[onward] if onward >= 0 else walker.step(START, stopping)
            decision = oracle.tests[test]
            sight = Sight((oracle.watched[test],), then)
            steps[row] = book.add(decision, oracle.options[decision], sight)
        return steps
