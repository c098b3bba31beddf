"""The optimum under many different additions of information, sharing all the work that can be.

The model is solved backwards once. A question branches off into its own *lane* only at the first
tail that its nodes reach; if they reach none in time, the answer is 0 with no arithmetic. Lanes
whose tables come to have the same axes are stacked along the batch axis and finish together.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.graph import Graph, Nodes, Peeling, Tail
from decisionnet.graph.separation import reach_below
from decisionnet.information.sweep import Sweep
from decisionnet.limits import Budget
from decisionnet.model.problem import Problem
from decisionnet.solvers.dispatch import optimise
from decisionnet.solvers.stepwise import Stepwise
from decisionnet.tensor import SCENARIO, Factor, size_of

# Stacking saves the fixed price of each step, which only matters for small tables.
_LARGEST_STACKED = 4096


class Question(NamedTuple):
    """What if the decisions in ``told`` saw ``nodes``? None of them may influence those nodes."""

    nodes: Nodes
    told: Nodes


class Bounds(NamedTuple):
    lower: float
    upper: float
    method: str


AS_IT_STANDS = Question((), ())
NO_EFFECT = "graph"


@dataclass
class _Lane:
    state: Stepwise
    questions: list[Question]
    """One for each scenario."""
    method: str = "stepwise"
    exits: dict[int, Question] = field(default_factory=dict)
    """While the information is still in use: the question that is complete after each tail."""


def informed_optima(
    problem: Problem, questions: Sequence[Question], budget: Budget
) -> dict[Question, Bounds | LimitError]:
    """The optimum under each question, and under ``AS_IT_STANDS``."""
    return _Race(problem, budget).run(questions)


def telling(graph: Graph, question: Question) -> Graph:
    """The graph with the question's arcs added."""
    return graph.with_parents(
        {d: tuple(dict.fromkeys((*graph.parents[d], *question.nodes))) for d in question.told}
    )


class _Race:
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.memory = problem.graph
        if not problem.graph.perfect_recall:
            # New arcs can link decisions that memory does not, which only drawn arcs would show.
            problem = replace(problem, graph=problem.graph.written_out())
        self.graph, self.base = problem.graph, Stepwise(problem, budget)
        peeling = Peeling(self.graph)
        self.tails: list[Tail] = []
        self.first_reached: dict[int, int] = {}
        for level, tail in enumerate(peeling.without_pruning()):
            budget.require(size_of(tail.observed, problem.sizes), "Solving one decision at a time")
            self.tails.append(tail._replace(connected=()))
            for node in (*tail.connected, *tail.below):
                self.first_reached.setdefault(node, level)
        self.stuck = peeling.remainder() if peeling.undecided else None
        self.level_of = {tail.decision: level for level, tail in enumerate(self.tails)}
        self.found: dict[Question, Bounds | LimitError] = {}

    def run(self, questions: Sequence[Question]) -> dict[Question, Bounds | LimitError]:
        starts, unaffected = self._starts(questions)
        lanes: list[_Lane] = []
        for level, tail in enumerate(self.tails):
            swept = self._sweep(level, starts[level])
            lanes += [self._branch(exits) for exits in starts[level]]
            lanes = [after for lane in self._stacked(lanes) for after in self._advance(lane, level)]
            lanes += swept
            self.base.peeling.cut(tail)
            self.base.plan([tail])
            self.base.run()
        lanes += [self._branch(exits) for exits in starts[len(self.tails)]]
        lanes.insert(0, _Lane(self.base, [AS_IT_STANDS]))
        for lane in self._stacked(lanes):
            self._finish(lane)
        if isinstance(base := self.found[AS_IT_STANDS], LimitError):
            raise base
        return self.found | dict.fromkeys(unaffected, base._replace(method=NO_EFFECT))

    def _told(self, question: Question) -> Question:
        if self.graph is self.memory:
            return question
        return Question(question.nodes, tuple(self.memory.remembering(question.told)))

    def _starts(
        self, questions: Sequence[Question]
    ) -> tuple[dict[int, list[dict[int, Question]]], list[Question]]:
        """For each level, the lanes that branch off there, each as its exits."""
        end = len(self.tails)
        lanes: dict[tuple[int, Hashable], dict[int, Question]] = defaultdict(dict)
        unaffected = []
        for question in dict.fromkeys(questions):
            nodes, told = self._told(question)
            start = min([self.first_reached.get(node, end) for node in nodes], default=end)
            finish = max([self.level_of.get(decision, end) for decision in told])
            if start > finish or (start == end and not self._reaches_stuck(nodes, told)):
                unaffected.append(question)
            else:
                # Under perfect recall, one lane serves the same nodes before every decision.
                shared = nodes if self.graph.perfect_recall and len(told) == 1 else question
                lanes[start, shared][finish] = question
        starts = defaultdict(list)
        for (start, _), exits in lanes.items():
            starts[start].append(exits)
        return starts, unaffected

    def _reaches_stuck(self, nodes: Nodes, told: Nodes) -> bool:
        if (graph := self.stuck) is None or not nodes:
            return False
        if len(told := tuple(d for d in told if d in graph.turn)) != 1:
            return bool(told)
        reach = reach_below(graph.kinds, graph.parents, graph.children, told[0])
        return not reach.connected.isdisjoint(nodes)

    def _branch(self, exits: dict[int, Question]) -> _Lane:
        informed = telling(self.graph, self._told(exits[max(exits)]))
        return _Lane(self.base.fork(informed), [], exits=exits)

    def _sweep(self, level: int, starts: list[dict[int, Question]]) -> list[_Lane]:
        """Take out of ``starts`` the single nodes that change this tail and no other."""
        tail = self.tails[level]
        single = {
            exits[level].nodes[0]: exits
            for exits in starts
            if [*exits] == [level] and len(exits[level].nodes) == 1 and len(exits[level].told) == 1
        }
        if len(single) < 2:
            return []
        assert tail.decision is not None
        sweep, lanes = Sweep(self.base, tail), []
        nodes = sweep.covers(sorted(single))
        for group, worth in sweep.run(nodes) if nodes else ():
            if worth is None:
                continue
            state = self.base.fork(self.graph)
            state.peeling.cut(tail._replace(observed=worth.axes[1:]))
            for value in tail.values:
                state.solved_axes.pop(value, None)
            if len(group) == 1:
                worth = worth.sliced({SCENARIO: 0})
            state.set_solved({tail.decision: worth}, len(group))
            lanes.append(_Lane(state, [single[node].pop(level) for node in group], "reverse pass"))
        starts[:] = [exits for exits in starts if exits]
        return lanes

    def _advance(self, lane: _Lane, level: int) -> list[_Lane]:
        decision, state = self.tails[level].decision, lane.state
        assert decision is not None
        if (tail := state.peeling.tail(decision)) is None:
            self._finish(lane)
            return []
        try:
            step = state.plan_step(tail)
            state.budget.require(step.plan.peak, "Solving with the information")
            state.peeling.cut(tail)
            state.add(step)
            state.run()
        except LimitError as error:
            if len(lane.questions) > 1 and decision in state.peeling.undecided:
                return [after for one in self._apart(lane) for after in self._advance(one, level)]
            self.found.update(dict.fromkeys([*lane.questions, *lane.exits.values()], error))
            return []
        state.rules.clear()
        if level not in lane.exits:
            return [lane]
        leaving = _Lane(state.fork(self.graph), [lane.exits.pop(level)])
        return [lane, leaving] if lane.exits else [leaving]

    def _finish(self, lane: _Lane) -> None:
        state, questions = lane.state, lane.questions or list(lane.exits.values())
        try:
            if state.peeling.undecided and len(questions) == 1:
                lower, upper, method, _ = optimise(state.remainder(), state.budget)
                self.found[questions[0]] = Bounds(lower, upper, method)
                return
            if not state.peeling.undecided:
                step = state.plan_step(state.peeling.last_tail())
                if len(questions) == 1 or state.budget.fits(step.plan.peak):
                    state.add(step)
                    state.run()
                    totals = np.broadcast_to(state.value, len(questions)).tolist()
                    for question, total in zip(questions, totals, strict=True):
                        self.found[question] = Bounds(total, total, lane.method)
                    return
        except LimitError as error:
            if len(questions) == 1:
                self.found[questions[0]] = error
                return
        for one in self._apart(lane):
            self._finish(one)

    def _apart(self, lane: _Lane) -> list[_Lane]:
        lanes = []
        for scenario, question in enumerate(lane.questions):
            state = lane.state.fork(self.graph)
            solved = {n: state.tables[n].sliced({SCENARIO: scenario}) for n in state.solved_axes}
            state.set_solved(solved, 1)
            lanes.append(_Lane(state, [question], lane.method))
        return lanes

    def _stacked(self, lanes: list[_Lane]) -> list[_Lane]:
        alike: dict[Hashable, list[_Lane]] = defaultdict(list)
        for lane in lanes:
            shapes = _shapes(lane.state) if len(lanes) > 1 and not lane.exits else None
            alike[id(lane) if shapes is None else (lane.method, *shapes.items())].append(lane)
        return [group[0] if len(group) == 1 else _stack(group) for group in alike.values()]


def _shapes(state: Stepwise) -> Mapping[int, Nodes] | None:
    shapes = {
        node: axes[1:] if axes[:1] == (SCENARIO,) else axes
        for node, axes in state.solved_axes.items()
    }
    small = all(size_of(axes, state.sizes) <= _LARGEST_STACKED for axes in shapes.values())
    return shapes if small else None


def _stack(lanes: list[_Lane]) -> _Lane:
    state, stacked = lanes[0].state, {}
    for node, axes in (_shapes(state) or {}).items():
        tables = [lane.state.tables[node] for lane in lanes]
        if SCENARIO in tables[0].axes or any(table is not tables[0] for table in tables):
            shape = [state.sizes[axis] for axis in axes]
            parts = [
                np.broadcast_to(table.array, (len(lane.questions), *shape))
                for lane, table in zip(lanes, tables, strict=True)
            ]
            stacked[node] = Factor((SCENARIO, *axes), np.concatenate(parts))
    questions = [question for lane in lanes for question in lane.questions]
    state.set_solved(stacked, len(questions))
    return _Lane(state, questions, lanes[0].method)
