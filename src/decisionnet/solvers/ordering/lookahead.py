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
from decisionnet.solvers.ordering.lattice import Walker
from decisionnet.solvers.ordering.layout import START, Layout, restrictions
from decisionnet.solvers.ordering.oracle import UNKNOWN, Oracle, Stopping
from decisionnet.solvers.ordering.steps import Opening, Sight, StepBook, StepPlan
from decisionnet.tensor import SCENARIO, Array, size_of

_STOP = -1
_MOST_STARTS = 1024
_MOST_ENTRIES = 60_000_000
_MOST_IN_A_ROUND = 5_000_000
_FIRST_ROUND = 8
_GROWTH = 0.3
# A test's share of the effort falls with this power of its rank.
_FOCUS = 10
# A test that removes some share of the doubt is hoped to close this many times that of the gap.
_OPTIMISM = 3
_TESTS_KEPT = 6
_RIVALS = 4


class Branches(NamedTuple):
    """For each set of findings, each result and each test: its chance, and bounds from there."""

    chances: Array
    lower: Array
    upper: Array


class Layer:
    """The opened sets of findings that have the same number of tests done, each in one row.

    Only the ``kept`` most promising tests of each are followed up, and ``tests`` says which.
    """

    def __init__(self, oracle: Oracle, kept: int) -> None:
        self.oracle = oracle
        self.kept = kept = min(kept, len(oracle.tests))
        self.places: dict[bytes, int] = {}
        self.findings = np.zeros((0, len(oracle.watched)), dtype=np.int16)
        self.own = Stopping(*np.zeros((4, 0)))
        self.tests = np.zeros((0, kept), dtype=int)
        self.promise = np.zeros((0, kept))
        """What each test is hoped to be worth, beyond what it is known to earn."""
        self.others = np.zeros(0)
        """A bound on the tests that are not kept."""
        self.branches = Branches(*np.zeros((3, 0, oracle.width, kept)))
        self.leads_to = np.zeros((0, oracle.width, kept), dtype=np.int32)
        self.lower = self.upper = np.zeros(0)
        self.test_lower = self.test_upper = np.zeros((0, kept))
        self.chosen = np.zeros(0, dtype=int)

    def fresh(self, findings: Array) -> Array:
        """Return those of these that have not been opened, each once."""
        by_key = {row.tobytes(): row for row in findings}
        rows = [row for key, row in by_key.items() if key not in self.places]
        return np.array(rows, dtype=findings.dtype).reshape(-1, findings.shape[1])

    def add(self, findings: Array, figures: Stopping) -> None:
        oracle = self.oracle
        own = Stopping(*[each[:, -1] for each in figures])
        shape = (len(findings), len(oracle.tests), oracle.width)
        chances, lower, upper, entropy = (each[:, :-1].reshape(shape).mT for each in figures)
        chances = chances / np.where(own.chances > 0, own.chances, 1)[:, None, None]
        every = Branches(chances, lower, upper)
        earns, bounds = self._worth(every, oracle.prices)
        doubt_left = (chances * entropy).sum(axis=1) / np.where(own.entropy > 0, own.entropy, 1)[
            :, None
        ]
        gap = own.upper - np.maximum(own.lower, oracle.floor)
        promise = _OPTIMISM * (1 - doubt_left) * gap[:, None]

        hopes = np.where(chances.any(axis=1), np.maximum(earns, oracle.floor) + promise, -np.inf)
        hopes[np.arange(len(hopes)), earns.argmax(axis=1)] = np.inf
        ranked = np.argsort(-hopes, axis=1, kind="stable")
        tests = np.sort(ranked[:, : self.kept], axis=1)
        others = np.take_along_axis(bounds, ranked[:, self.kept :], 1).max(axis=1, initial=-np.inf)
        branches = [np.take_along_axis(each, tests[:, None], 2) for each in every]

        self.places.update(
            zip(map(np.ndarray.tobytes, findings), itertools.count(len(self.places)))
        )
        self.findings = np.concatenate([self.findings, findings])
        self.own = Stopping(*map(np.concatenate, zip(self.own, own, strict=True)))
        self.tests = np.concatenate([self.tests, tests])
        self.promise = np.concatenate([self.promise, np.take_along_axis(promise, tests, 1)])
        self.others = np.concatenate([self.others, others])
        self.branches = Branches(*map(np.concatenate, zip(self.branches, branches, strict=True)))
        self.leads_to = np.concatenate([self.leads_to, np.full(branches[0].shape, -1, np.int32)])

    def _worth(self, branches: Branches, prices: Array) -> Array:
        """Return each test's two bounds, which are -inf for one that has been done."""
        chances, *ends = (each.swapaxes(0, 1) for each in branches)
        means = np.array([self.oracle.weighing.expected(chances, each) for each in ends])
        return np.where(chances.any(axis=0), means - prices, -np.inf)

    def back_up(self, later: Layer | None) -> None:
        """Work out each test's bounds, from those of the next layer."""
        if later is not None:
            opened = np.nonzero(self.leads_to >= 0)
            self.branches.lower[opened] = later.lower[self.leads_to[opened]]
            self.branches.upper[opened] = later.upper[self.leads_to[opened]]
        self.test_lower, self.test_upper = self._worth(
            self.branches, self.oracle.prices[self.tests]
        )
        self.lower, best = first_best(np.vstack([self.own.lower, self.test_lower.T]))
        self.chosen = best + _STOP
        self.upper = self.own.upper
        if self.oracle.is_now_or_never:
            self.upper = np.minimum(
                self.upper, np.maximum(self.others, self.test_upper.max(axis=1))
            )
        self.upper = np.maximum(self.upper, self.lower)

    def effort(self, *, rivals: int) -> Array:
        """Return each test's share of the effort. The best few ``rivals`` get a whole one each."""
        hopes = np.maximum(self.test_lower, self.oracle.floor) + self.promise
        is_hopeless = tie_threshold(self.test_upper) <= self.lower[:, None]
        ranks = np.argsort(np.argsort(np.where(is_hopeless, np.inf, -hopes), axis=1), axis=1)
        shares = np.maximum(ranks + 2.0 - rivals, 1) ** -_FOCUS
        return np.where(self.test_upper <= self.test_lower, 0, shares)


class Lookahead(StepPlan):
    """The tree so far. With ``compares``, the best few first tests get equal effort."""

    def __init__(self, layout: Layout, budget: Budget, *, compares: bool) -> None:
        if size_of(layout.seen(START), layout.sizes) > _MOST_STARTS:
            raise LimitError("Too much is seen before the first test to look ahead from there.")
        self.oracle = oracle = Oracle(layout, budget)
        self._rivals = _RIVALS if compares else 1
        seen = itertools.product(*[range(layout.sizes[node]) for node in oracle.unseen])
        starts = np.array([[UNKNOWN] * len(oracle.tests) + [*each] for each in seen], np.int16)
        self.layers = [Layer(oracle, len(oracle.tests))]
        self.layers[0].add(starts, oracle.after_each_result(starts))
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
        lowers = first.test_lower
        if not restrictions(oracle.layout.problem):
            # Any test can be followed by the best policy so far, as if its result were not known.
            lowers = np.maximum(lowers, first.lower[:, None] - oracle.prices)
        uppers = np.maximum(first.test_upper, lowers)
        by_promise = np.argsort(
            [-self._at_the_start(own) for own in first.test_lower.T], kind="stable"
        )
        tests = {
            oracle.tests[at]: (self._at_the_start(lowers[:, at]), self._at_the_start(uppers[:, at]))
            for at in by_promise.tolist()
        }
        stop = self._at_the_start(first.own.lower)
        most = stop if oracle.is_now_or_never else self.bounds[1]
        nothing = np.full_like(first.findings[:1], UNKNOWN)
        passed = oracle.backward_pass(oracle.joints(nothing)[:, -1], nothing != UNKNOWN)
        options = {m[:2]: passed.amounts(each).worth.item() for m, each in passed.deciding.items()}
        options |= {(test, oracle.options[test]): lower for test, (lower, _) in tests.items()}
        return Opening(tests, (stop, most), options, oracle.unseen)

    def search(self, work: float, budget: Budget, progress: Progress | None) -> None:
        """Grow the tree until this much work is done, or the time or the memory is used up."""
        oracle = self.oracle
        room = min(budget.entries / 2, _MOST_ENTRIES) / (
            12 * _TESTS_KEPT * oracle.width + len(oracle.tests)
        )
        at_once = _MOST_IN_A_ROUND / (4 * len(oracle.tests) * oracle.width)
        count = len(self.layers[0].findings)
        while oracle.work < work and count < room and not budget.should_stop():
            affordable = min(count * (work / oracle.work - 1), room - count, at_once)
            more = math.ceil(max(min(_GROWTH * count, affordable), _FIRST_ROUND))
            opened = budget.attempt(partial(self._open_the_best, more))
            self._back_up()
            if progress:
                progress(*self.bounds)
            if not opened:
                return
            count += opened

    def _back_up(self) -> None:
        later = None
        for layer in reversed(self.layers):
            layer.back_up(later)
            later = layer

    def _priorities(self) -> list[Array]:
        """Return how much there is to gain from opening each branch of each layer."""
        priorities = []
        reach = self.layers[0].own.chances
        for depth, layer in enumerate(self.layers):
            check()
            effort = layer.effort(rivals=1 if depth else self._rivals)
            chances, lower, upper = layer.branches
            flow = chances * (reach[:, None] * effort)[:, None]
            is_open = layer.leads_to >= 0
            gain = tie_threshold(np.maximum(upper, self.oracle.floor)) - np.maximum(
                lower, self.oracle.floor
            )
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
        layers = [*self.layers, Layer(self.oracle, _TESTS_KEPT)]
        branches = []
        onward: list[Array] = []
        for layer, own in zip(self.layers, priorities, strict=True):
            left = count - sum(map(len, onward))
            row, result, test = (each[:left] for each in np.nonzero(own >= least))
            findings = layer.findings[row]
            findings[np.arange(len(row)), layer.tests[row, test]] = result
            branches.append((row, result, test))
            onward.append(findings)

        fresh = [later.fresh(each) for later, each in zip(layers[1:], onward, strict=True)]
        figures = np.array(self.oracle.after_each_result(np.concatenate(fresh)))
        by_layer = np.split(figures, np.cumsum([len(each) for each in fresh]), axis=1)
        for depth, (layer, later) in enumerate(itertools.pairwise(layers)):
            if len(fresh[depth]):
                later.add(fresh[depth], Stopping(*by_layer[depth]))
            layer.leads_to[branches[depth]] = [
                later.places[each.tobytes()] for each in onward[depth]
            ]
        self.layers = [layer for layer in layers if len(layer.findings)]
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
        self, layer: Layer, rows: Array, chosen: Array, later: dict[int, int], book: StepBook
    ) -> dict[int, int]:
        """Return the step of each of these rows, given those of the next layer."""
        oracle = self.oracle
        width = oracle.width
        findings = layer.findings[rows]
        tests = np.where(chosen == _STOP, _STOP, layer.tests[rows, chosen])
        joints = oracle.joints(findings)
        results = np.where(tests[:, None] == _STOP, -1, tests[:, None] * width + np.arange(width))
        joints = joints[np.arange(len(rows))[:, None], results]
        done = findings[:, : len(oracle.tests)] != UNKNOWN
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
            for result in np.flatnonzero(layer.branches.chances[row, :, chosen[place]]).tolist():
                onward = int(layer.leads_to[row, result, chosen[place]])
                stopping = known | {SCENARIO: place * width + result}
                then[result,] = later[onward] if onward >= 0 else walker.step(START, stopping)
            decision = oracle.tests[test]
            sight = Sight((oracle.watched[test],), then)
            steps[row] = book.add(decision, oracle.options[decision], sight)
        return steps
