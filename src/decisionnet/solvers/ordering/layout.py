"""The situations that a policy can be in, as the axes of some arrays.

A *position* is a set of decisions that have been taken, tests apart. Its array has an axis for each
of those, for each node that has been seen by then, and for each test that could have been done.
A test's axis holds "not done" and then each result. Tests that are exactly alike share one axis,
which counts their results, since it cannot matter which of them gave which.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from decisionnet.budget import check
from decisionnet.core.free_order import OptionalTest
from decisionnet.core.problem import Problem
from decisionnet.errors import LimitError
from decisionnet.graph import CHANCE, VALUE, Nodes
from decisionnet.tensor import SCENARIO, Array, Axes, Factor, size_of

Position = frozenset[int]
START: Position = frozenset()
_MOST_POSITIONS = 20_000
_MOST_TALLIES = 20_000


class Layer(NamedTuple):
    """The tallies that have the same number of tests done, and where each result takes them."""

    tallies: slice
    onward: Sequence[slice | Array]


class Series:
    """Some tests that are exactly alike, and are done in the order in which they are listed.

    A tally lists its results in order of their numbers. The first tally is the empty one.
    """

    def __init__(self, axis: int, tests: Nodes, kind: OptionalTest) -> None:
        self.axis = axis
        self.tests = tests
        self.kind = kind
        results = range(len(kind.results))
        self.tallies: list[tuple[int, ...]] = []
        self._ends = [0]
        for done in range(len(tests) + 1):
            more = itertools.combinations_with_replacement(results, done)
            self.tallies += itertools.islice(more, _MOST_TALLIES)
            self._ends.append(len(self.tallies))
            if tests[1:] and len(self.tallies) > _MOST_TALLIES:
                raise LimitError("The tests have too many combinations of results to list.")
        self._places = {tally: place for place, tally in enumerate(self.tallies)}
        self.by_option: dict[int, list[int]] = defaultdict(list)
        for number, result in enumerate(kind.results):
            self.by_option[result.option].append(number)

    def after(self, place: int, result: int) -> int:
        """Return the place of the tally that has one more result."""
        return self._places[tuple(sorted((*self.tallies[place], result)))]

    @cached_property
    def layers(self) -> list[Layer]:
        """From all the tests done to none."""
        layers = [Layer(slice(*self._ends[-2:]), ())]
        for start, stop in reversed(list(itertools.pairwise(self._ends[:-1]))):
            onward: list[slice | Array] = []
            for result in range(len(self.kind.results)):
                places = [self.after(place, result) for place in range(start, stop)]
                is_a_run = places[-1] - places[0] == len(places) - 1
                onward.append(slice(places[0], places[-1] + 1) if is_a_run else np.array(places))
            layers.append(Layer(slice(start, stop), onward))
        return layers

    def results_of(self, turn: int) -> Array:
        """Return the result of the test with this turn in each tally, or -1 if it is not done."""
        return np.array([tally[turn] if turn < len(tally) else -1 for tally in self.tallies])


class Layout:
    """The positions of a problem, and their axes. With no ``with_tests``, none is ever done."""

    def __init__(self, problem: Problem, *, with_tests: bool = True) -> None:
        assert problem.free is not None
        self.problem = problem
        self.free = free = problem.free
        self.decisions = tuple(each for each in free.decisions if each not in free.tests)
        self._waits = {node: each.difference(free.tests) for node, each in free.after.items()}
        first = len(problem.graph.kinds)
        self.series = [
            Series(axis, tests, free.tests[tests[0]])
            for axis, tests in enumerate(_alike(problem) if with_tests else (), first)
        ]
        lengths = [len(each.tallies) for each in self.series]
        self.sizes = [*problem.sizes[:SCENARIO], *lengths, problem.sizes[SCENARIO]]
        self.end: Position = frozenset(self.decisions)

    @cached_property
    def positions(self) -> list[Position]:
        """Each one after all that lead to it."""
        found = [START]
        known = {START}
        for position in found:
            check()
            onward = {position | {decision}: None for decision in self.next_decisions(position)}
            found += [each for each in onward if each not in known]
            known.update(onward)
            if len(found) > _MOST_POSITIONS:
                raise LimitError("The decisions can come in too many orders to try them all.")
        return found

    def next_decisions(self, position: Position) -> list[int]:
        return [d for d in self.decisions if d not in position and self._waits[d] <= position]

    def seen(self, position: Position) -> Nodes:
        return tuple(node for node in self.free.seen if self._waits[node] <= position)

    def is_on_offer(self, test: int, position: Position) -> bool:
        is_past = any(test in self.free.after[decision] for decision in position)
        return self._waits[test] <= position and not is_past

    def axes(self, position: Position) -> Axes:
        taken = [decision for decision in self.decisions if decision in position]
        tests = [each.axis for each in self.series if self._waits[each.tests[0]] <= position]
        return (*reversed(taken), *self.seen(position), *tests)

    def cells(self, position: Position) -> int:
        return size_of(self.axes(position), self.sizes)

    @cached_property
    def links(self) -> list[Factor]:
        """For each test, whether its option and what it reveals agree with its series' tally."""
        links = []
        for series in self.series:
            for turn, test in enumerate(series.tests):
                axes = (test, self.free.tests[test].reveals)
                agrees = np.zeros([len(series.kind.results) + 1, *[self.sizes[n] for n in axes]])
                for number, (option, state) in enumerate(series.kind.results):
                    agrees[number, option, state] = 1
                agrees[-1, series.kind.declined] = 1
                links.append(Factor((series.axis, *axes), agrees[series.results_of(turn)]))
        return links

    @cached_property
    def options_taken(self) -> dict[int, Factor]:
        """For each test, its option in each tally of its series."""
        taken = {}
        for series in self.series:
            options = np.array(
                [*[each.option for each in series.kind.results], series.kind.declined]
            )
            for turn, test in enumerate(series.tests):
                taken[test] = Factor((series.axis,), options[series.results_of(turn)])
        return taken


def restrictions(problem: Problem) -> list[Factor]:
    """Return the tables that must hold at the end: the constraints, and what is allowed."""
    assert problem.free is not None
    open_ones = problem.free.decisions
    return [*problem.constraints, *[problem.tables[d] for d in open_ones if d in problem.tables]]


def prices_of(problem: Problem, test: int) -> list[Factor] | None:
    """Return the value tables of a test, if those and its results are all that it changes."""
    assert problem.free is not None
    graph = problem.graph
    prices = []
    for child in graph.children[test]:
        if graph.kinds[child] == VALUE and graph.parents[child] == (test,):
            prices.append(problem.tables[child])
        elif graph.kinds[child] in (VALUE, CHANCE) and not (
            child == problem.free.tests[test].reveals and _is_a_leaf(problem, child)
        ):
            return None
    return prices


def _is_a_leaf(problem: Problem, node: int) -> bool:
    graph = problem.graph
    return all(graph.kinds[child] not in (CHANCE, VALUE) for child in graph.children[node])


def _alike(problem: Problem) -> list[Nodes]:
    """Return the tests, together where swapping them would leave the problem as it is."""
    free = problem.free
    assert free is not None
    revealed = [*free.seen, *[test.reveals for test in free.tests.values()]]
    restricted = {axis for table in restrictions(problem) for axis in table.axes}

    def kind_of(test: int) -> Hashable:
        node = free.tests[test].reveals
        prices = prices_of(problem, test)
        is_apart = test in restricted or revealed.count(node) > 1
        if is_apart or prices is None or not _is_a_leaf(problem, node):
            return test
        tables = [
            (tuple({test: "test", node: "result"}.get(n, n) for n in axes), array.tobytes())
            for axes, array in (problem.tables[node], *prices)
        ]
        later = [test in free.after[decision] for decision in free.decisions]
        return (*tables, *later, free.after[test], *free.tests[test][1:])

    groups: dict[Hashable, list[int]] = defaultdict(list)
    for test in free.tests:
        groups[kind_of(test)].append(test)
    return [tuple(tests) for tests in groups.values()]
