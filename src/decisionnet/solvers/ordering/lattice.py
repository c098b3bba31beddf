"""The exact optimum over every order, by one backward pass over all the situations.

A situation is worth the best of taking each decision that can come next, and of doing each test
that is on offer (Zhang 1994, 1.5.3; Xu 2003, 2.1.1.1). Orders that lead to the same findings meet
in one cell, so n tests with two results each take 3^n cells and not n! orders. One contraction
gives every situation in which nothing is left to decide.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import Budget, check, checked
from decisionnet.core.free_order import PlainStep
from decisionnet.core.problem import Problem
from decisionnet.core.ties import first_best, tie_threshold
from decisionnet.graph import CHANCE
from decisionnet.solvers.ordering.layout import START, Layout, Position, Series, restrictions
from decisionnet.solvers.ordering.steps import END, Opening, Sight, StepBook, StepPlan
from decisionnet.solvers.ordering.worth import JOB, Situations, Weighing, rule_out
from decisionnet.tensor import SCENARIO, Array, Axes, Factor
from decisionnet.tensor.plan import cached_contraction

_ENTRIES_FOR_A_CELL = 5
# These are in the planner's operations.
_WORK_FOR_A_CELL = 40
_WORK_FOR_A_TEST = 8
_WORK_FOR_A_CALL = 30_000
_WORK_UNDER_RISK = 8


class Move(NamedTuple):
    """Taking an option. For a test, ``series`` says which one is next."""

    decision: int
    option: int
    series: Series | None = None


class Choices(NamedTuple):
    """For each situation of one position, the number of its best move, or -1 for none."""

    axes: Axes
    moves: list[Move]
    chosen: Array
    possible: Array


class Cost(NamedTuple):
    operations: int
    entries: int


def cost_of(layout: Layout, budget: Budget) -> Cost:
    """Return what the backward pass takes, or refuse it if that is over the memory."""
    cells = layout.sizes[SCENARIO] * sum(map(layout.cells, layout.positions))
    budget.require(_ENTRIES_FOR_A_CELL * cells, JOB)
    values, weights, keep = _at_the_end(layout)
    plan = cached_contraction(
        [(), *[each.axes for each in (*values, *weights)]], keep, layout.sizes
    )
    calls = sum(
        math.prod(len(s.tests) + 1 for s in layout.series if layout.is_on_offer(s.tests[0], each))
        for each in layout.positions
    )
    operations = cells * (_WORK_FOR_A_CELL + _WORK_FOR_A_TEST * len(layout.series))
    operations += calls * _WORK_FOR_A_CALL
    operations += plan.effort
    if not layout.problem.utility.is_neutral:
        operations *= _WORK_UNDER_RISK
    entries = max(_ENTRIES_FOR_A_CELL * cells, 2 * plan.peak)
    budget.require(entries, JOB)
    return Cost(operations, entries)


class BackwardPass:
    """The best move in every situation. ``batch`` lists any axes that ``end`` has besides.

    Attributes
    ----------
    start
        The situations in which no decision has been taken, tests apart.
    deciding
        There, and with no test done, the worth of each move that takes a decision.
    """

    def __init__(self, layout: Layout, end: Situations, batch: Axes = ()) -> None:
        self.layout = layout
        self.weighing = Weighing(layout.problem)
        self.batch = batch
        self.choices: dict[Position, Choices] = {}
        self.deciding: dict[Move, Situations] = {}
        solved: dict[Position, Situations] = {}
        for position in checked(reversed(layout.positions)):
            if position == layout.end:
                here = end
                moves: list[Move] = []
                chosen = np.full(end.worth.shape, -1, dtype=np.int16)
            else:
                here, moves, chosen = self._best_decision(position, solved)
            on_offer = [s for s in layout.series if layout.is_on_offer(s.tests[0], position)]
            codes = {}
            for series in on_offer:
                for option in series.by_option:
                    codes[series.axis, option] = len(moves)
                    moves.append(Move(series.tests[0], option, series))
            self._add_tests(here, chosen, on_offer, codes, [slice(None)] * len(here.axes))
            solved[position] = here
            self.choices[position] = Choices(here.axes, moves, chosen, here.chances > 0)
        self.start = solved[START]

    def _best_decision(
        self, position: Position, solved: Mapping[Position, Situations]
    ) -> tuple[Situations, list[Move], Array]:
        layout = self.layout
        axes = (*self.batch, *layout.axes(position))
        not_done = {series.axis: 0 for series in layout.series}
        moves = []
        worths = []
        for decision in layout.next_decisions(position):
            later = solved[position | {decision}]
            later = later.at({axis: 0 for axis in not_done if axis not in axes})
            for node in [axis for axis in later.axes if axis not in (*axes, decision)]:
                later = self.weighing.without(later, node)
            for option in range(layout.sizes[decision]):
                here = later.at({decision: option})
                moves.append(Move(decision, option))
                worths.append(here.worth)
                if position == START:
                    self.deciding[moves[-1]] = here.at(not_done)
        is_alone = len(moves) == layout.sizes[decision]
        stacked = np.moveaxis(later.worth, later.axes.index(decision), 0) if is_alone else worths
        best, chosen = first_best(np.asarray(stacked))
        return Situations(axes, here.chances, np.asarray(best)), moves, np.array(chosen, np.int16)

    def _add_tests(
        self,
        here: Situations,
        chosen: Array,
        on_offer: Sequence[Series],
        codes: Mapping[tuple[int, int], int],
        index: list[Any],
    ) -> None:
        """Raise the worth at ``index`` wherever one of these tests does better.

        Where the first test has been done, the others are settled first. Doing it is then one
        more alternative for where it has not, and the others are settled there too.
        """
        if not on_offer:
            return
        check()
        series = on_offer[0]
        place = here.axes.index(series.axis)
        for tallies, onward in series.layers:
            own = [*index[:place], tallies, *index[place + 1 :]]
            for option, results in series.by_option.items() if onward else ():
                later = [(*index[:place], onward[each], *index[place + 1 :]) for each in results]
                testing = self.weighing.mixed(
                    [here.chances[each] for each in later], [here.worth[each] for each in later]
                )
                so_far = here.worth[tuple(own)]
                is_better = so_far < tie_threshold(testing)
                np.copyto(so_far, testing, where=is_better)
                np.copyto(chosen[tuple(own)], codes[series.axis, option], where=is_better)
            self._add_tests(here, chosen, on_offer[1:], codes, own)

    def amounts(self, situations: Situations) -> Situations:
        """Return these situations of the start as plain amounts, before anything is seen."""
        situations = situations.at({series.axis: 0 for series in self.layout.series})
        for node in self.layout.seen(START):
            situations = self.weighing.without(situations, node)
        axes, chances, worth = situations
        return Situations(axes, chances, self.weighing.amounts(chances, worth))


def _at_the_end(layout: Layout) -> tuple[list[Factor], list[Factor], Axes]:
    """Return the value tables, the weights and the axes of the last position's situations."""
    problem = layout.problem
    graph = problem.graph
    revealed = [test.reveals for test in layout.free.tests.values()]
    above = problem.ancestors([*graph.values, *layout.free.seen, *revealed])
    chances = [problem.tables[node] for node in above if graph.kinds[node] == CHANCE]
    batch = (SCENARIO,) if layout.sizes[SCENARIO] > 1 else ()
    values = [problem.tables[value] for value in graph.values]
    return values, [*chances, *layout.links], (*batch, *layout.axes(layout.end))


def backward_pass(layout: Layout, budget: Budget) -> BackwardPass:
    """Return the pass over all the situations of a problem, for each of its scenarios."""
    cost_of(layout, budget)
    values, weights, keep = _at_the_end(layout)
    end = Weighing(layout.problem).contracted(values, weights, keep, layout.sizes, budget)
    rule_out(end, restrictions(layout.problem), layout.options_taken)
    return BackwardPass(layout, end, tuple(axis for axis in keep if axis == SCENARIO))


def optima(problem: Problem, budget: Budget) -> Array:
    """Return the optimum in each scenario."""
    found = backward_pass(Layout(problem), budget)
    return found.amounts(found.start).worth


def best_plan(layout: Layout, budget: Budget) -> tuple[float, StepPlan]:
    """Return the optimum, and the policy that earns it."""
    found = backward_pass(layout, budget)

    def amount(situations: Situations) -> float:
        return float(found.amounts(situations).worth)

    options = {move[:2]: amount(each) for move, each in found.deciding.items()}
    tests: dict[int, tuple[float, float]] = {}
    for series in layout.series:
        if layout.is_on_offer(series.tests[0], START):
            own = {o: amount(_tested(found, series, each)) for o, each in series.by_option.items()}
            options |= {(test, o): each for test in series.tests for o, each in own.items()}
            tests |= dict.fromkeys(series.tests, (max(own.values()),) * 2)
    stop = amount(found.start)
    stopping = None
    if deciding := list(found.deciding.values()):
        best_worth, stopping = first_best(np.array([each.worth for each in deciding]))
        stop = amount(deciding[0]._replace(worth=np.asarray(best_worth)))
    opening = Opening(tests, (stop, stop), options, layout.seen(START))
    walker = Walker(layout, found.choices, StepBook())
    return amount(found.start), _LatticePlan(opening, walker, stopping)


def _tested(found: BackwardPass, series: Series, results: Sequence[int]) -> Situations:
    later = [found.start.at({series.axis: series.after(0, result)}) for result in results]
    worth = found.weighing.mixed([each.chances for each in later], [each.worth for each in later])
    return found.start.at({series.axis: 0})._replace(worth=worth)


class Walker:
    """Lists the steps that the best moves lead to. A situation maps each axis to its state."""

    def __init__(self, layout: Layout, choices: Mapping[Position, Choices], book: StepBook) -> None:
        self.layout = layout
        self.choices = choices
        self.book = book
        self._listed: dict[tuple[Position, tuple[int, ...]], int] = {}

    def look(self, position: Position, known: dict[int, int]) -> Sight:
        """Return the nodes that are newly seen on coming to a position, and what follows."""
        axes, _, _, possible = self.choices[position]
        sees = tuple(node for node in self.layout.seen(position) if node not in known)
        states = {axis: known.get(axis, 0) for axis in axes if axis not in sees}
        rows = np.argwhere(Factor(axes, possible).sliced(states).array).tolist()
        then = {
            tuple(row): self.step(position, states | dict(zip(sees, row, strict=True)))
            for row in rows
        }
        return Sight(sees, then)

    def step(self, position: Position, known: dict[int, int]) -> int:
        """Return the number of the step that is best in a situation."""
        axes, moves, chosen, _ = self.choices[position]
        index = tuple([known[axis] for axis in axes])
        if (position, index) not in self._listed:
            check()
            code = chosen[index]
            number = END if code < 0 else self.taking(moves[code], position, known)
            self._listed[position, index] = number
        return self._listed[position, index]

    def taking(self, move: Move, position: Position, known: dict[int, int]) -> int:
        """Return the number of the step that makes this move."""
        decision, option, series = move
        if series is None:
            sight = self.look(position | {decision}, known | {decision: option})
            does_not_arise = self.layout.free.idle.get(decision) == option
            if does_not_arise and len(onward := set(sight.then.values())) == 1:
                return onward.pop()
            return self.book.add(decision, option, sight)

        axes, _, _, possible = self.choices[position]
        tally = known[series.axis]
        then: dict[tuple[int, ...], int] = {}
        for result in series.by_option[option]:
            later = known | {series.axis: series.after(tally, result)}
            if possible[tuple([later[axis] for axis in axes])]:
                then[series.kind.results[result].state,] = self.step(position, later)
        test = series.tests[len(series.tallies[tally])]
        return self.book.add(test, option, Sight((self.layout.free.tests[test].reveals,), then))


class _LatticePlan(StepPlan):
    def __init__(self, opening: Opening, walker: Walker, stopping: Array | None) -> None:
        self._opening = opening
        self._walker = walker
        self._stopping = stopping

    @property
    def opening(self) -> Opening:
        return self._opening

    def steps(self) -> list[PlainStep]:
        return self._walker.book.starting_with(self._walker.look(START, {}))

    def on_stopping(self) -> list[PlainStep]:
        walker = self._walker
        axes, moves, _, possible = walker.choices[START]
        sees = self.opening.unseen
        not_done = {axis: 0 for axis in axes if axis not in sees}
        then = {}
        for row in map(tuple, np.argwhere(Factor(axes, possible).sliced(not_done).array).tolist()):
            if self._stopping is not None:
                known = not_done | dict(zip(sees, row, strict=True))
                then[row] = walker.taking(moves[self._stopping[row]], START, known)
        return walker.book.starting_with(Sight(sees, then))
