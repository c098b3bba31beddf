"""The optimum under many different additions of information, sharing all the work that can be.

The model is solved backwards once. A question branches off into its own *branch* only at the first
tail that its nodes reach; if they reach none in time, the answer is 0 with no arithmetic. Branches
whose tables come to have the same axes are stacked along the batch axis and finish together.

Each answer is exact, or for coupled decisions has true bounds. A question costs only the tails
between where it branches off and the first decision (Xu 2003, chapter 3).
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, check, checked
from decisionnet.core.optimum import Method, Optimum
from decisionnet.core.problem import Problem
from decisionnet.errors import LimitError
from decisionnet.graph import Nodes
from decisionnet.graph.exposure import Exposure
from decisionnet.solvers.each_node import ReversePass
from decisionnet.solvers.planner import optimise
from decisionnet.solvers.stepwise import PlanCache, Stepwise
from decisionnet.stopping import Stop
from decisionnet.tensor import SCENARIO, Factor, size_of

# Stacking saves the fixed price of each step, which only matters for small tables.
_LARGEST_STACKED = 4096
_WORK_PER_ROUND = 20_000
_BYTES_PER_ROW = 4000


class Question(NamedTuple):
    """What if the decisions in ``told`` saw ``nodes``? None of them may influence those nodes."""

    nodes: Nodes
    told: Nodes


class Bounds(NamedTuple):
    lower: float
    upper: float
    method: Method
    stopped: Stop | None = None

    @classmethod
    def of(cls, optimum: Optimum[object]) -> Bounds:
        return cls(optimum.lower, optimum.upper, optimum.method, optimum.stopped)


AS_IT_STANDS = Question((), ())


@dataclass
class _Branch:
    state: Stepwise
    questions: list[Question]
    """One for each scenario."""
    method: Method = Method.STEPWISE
    exits: dict[int, Question] = field(default_factory=dict)
    """While the information is still in use: the question that is complete after each tail."""


class SharedBackwardPass:
    """Answers questions about one problem. ``base`` is its optimum as it stands."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.memory = problem.graph
        self.budget = budget
        if not problem.graph.perfect_recall:
            # New arcs can link decisions that memory does not, which only drawn arcs would show.
            problem = replace(problem, graph=problem.graph.written_out())
        self.problem = problem
        self.graph = problem.graph
        self.plans: PlanCache = {}
        self.exposure = Exposure(
            self.graph,
            lambda tail: budget.require(size_of(tail.observed, problem.sizes), "Solving the model"),
        )
        self.tails = self.exposure.tails
        self.found: dict[Question, Bounds | LimitError] = {}
        self._unanswered = 0
        self._room = budget
        self._searched = False

    @property
    def base(self) -> Bounds:
        if AS_IT_STANDS not in self.found:
            self._run([])
        if isinstance(base := self.found[AS_IT_STANDS], LimitError):
            raise base
        return base

    def answer(
        self, questions: Sequence[Question], room: float = math.inf
    ) -> Iterator[tuple[Question, Bounds | None]]:
        """Each question's optimum, cheapest first, or None if memory or time did not allow it.

        The first round always runs to its end, whatever the time, but for its searches. A question
        may use ``room`` bytes, or more where the model itself needs nearly that.
        """
        sizes = self.problem.sizes
        widest = max([size_of(tail.observed, sizes) for tail in self.tails], default=0)
        self._room = self.budget.share(max_memory=max(room, _BYTES_PER_ROW * widest))
        branches: dict[Hashable, dict[int, Question]] = defaultdict(dict)
        unaffected = []
        for question in checked(dict.fromkeys(questions)):
            nodes, told = self._told(question)
            if self.exposure.could_matter(nodes, told):
                # Under perfect recall, one branch serves the same nodes before every decision.
                shared = (nodes,) if self.graph.perfect_recall and len(told) == 1 else question
                branches[shared][self.exposure.finish(told)] = question
            else:
                unaffected.append(question)
        self._unanswered = sum(map(len, branches.values()))
        rounds: list[list[dict[int, Question]]] = [[]]
        work = 0
        for exits in sorted(branches.values(), key=self._work):
            if work > _WORK_PER_ROUND + len(self.tails):
                rounds = [*rounds, []]
                work = 0
            rounds[-1].append(exits)
            work += self._work(exits)
        for index, starts in enumerate(rounds):
            asked = [question for exits in starts for question in exits.values()]
            if starts and (not index or not self.budget.should_stop()):
                self._run(starts)
            for question in asked:
                found = self.found.pop(question, None)
                yield question, found if isinstance(found, Bounds) else None
        for question in unaffected:
            yield question, self.base._replace(method=Method.GRAPH)

    def _start(self, exits: dict[int, Question]) -> int:
        return self.exposure.start(next(iter(exits.values())).nodes)

    def _work(self, exits: dict[int, Question]) -> int:
        # Each step of a branch may reach back to where its nodes are.
        return int((max(exits) - self._start(exits)) ** 2)

    def _run(self, to_start: list[dict[int, Question]]) -> None:
        starts: dict[int, list[dict[int, Question]]] = defaultdict(list)
        for exits in to_start:
            starts[self._start(exits)].append(exits)
        self.trunk = Stepwise(self.problem, self.budget, plans=self.plans)
        branches: list[_Branch] = []
        for level, tail in enumerate(self.tails):
            swept = self._sweep(level, starts[level])
            branches += [self._branch(exits) for exits in starts[level]]
            branches = [
                after
                for branch in self._stacked(branches)
                for after in self._advance(branch, level)
            ]
            branches += swept
            self.trunk.peeling.cut(tail)
            self.trunk.plan([tail])
            self.trunk.run()
        branches += [self._branch(exits) for exits in starts[len(self.tails)]]
        if AS_IT_STANDS not in self.found:
            branches.insert(0, _Branch(self.trunk, [AS_IT_STANDS]))
        for branch in self._stacked(branches):
            self._finish(branch)

    def _told(self, question: Question) -> Question:
        if self.graph is self.memory:
            return question
        return Question(question.nodes, tuple(self.memory.remembering(question.told)))

    def _branch(self, exits: dict[int, Question]) -> _Branch:
        check()
        informed = self.graph.telling(*self._told(exits[max(exits)]))
        return _Branch(self.trunk.fork(informed), [], exits=exits)

    def _sweep(self, level: int, starts: list[dict[int, Question]]) -> list[_Branch]:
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
        sweep = ReversePass(self.trunk, tail)
        branches = []
        nodes = sweep.covers(sorted(single))
        for group, worth in sweep.run(nodes) if nodes else ():
            if worth is None:
                continue
            state = self.trunk.fork(self.graph)
            state.peeling.cut(tail._replace(observed=worth.axes[1:]))
            for value in tail.values:
                state.solved_axes.pop(value, None)
            if len(group) == 1:
                worth = worth.sliced({SCENARIO: 0})
            state.set_solved({tail.decision: worth}, len(group))
            branches.append(
                _Branch(state, [single[node].pop(level) for node in group], Method.REVERSE_PASS)
            )
        starts[:] = [exits for exits in starts if exits]
        return branches

    def _advance(self, branch: _Branch, level: int) -> list[_Branch]:
        decision = self.tails[level].decision
        state = branch.state
        assert decision is not None
        if (tail := state.peeling.tail(decision)) is None:
            self._finish(branch)
            return []
        try:
            step = state.plan_step(tail)
            self._room.require(step.plan.peak, "Solving with the information")
            state.peeling.cut(tail)
            state.add(step)
            state.run()
        except LimitError as error:
            if len(branch.questions) > 1 and decision in state.peeling.undecided:
                return [after for one in self._apart(branch) for after in self._advance(one, level)]
            self.found.update(dict.fromkeys([*branch.questions, *branch.exits.values()], error))
            return []
        state.rules.clear()
        if level not in branch.exits:
            return [branch]
        leaving = _Branch(state.fork(self.graph), [branch.exits.pop(level)])
        return [branch, leaving] if branch.exits else [leaving]

    def _finish(self, branch: _Branch) -> None:
        state = branch.state
        questions = branch.questions or list(branch.exits.values())
        try:
            if state.peeling.undecided and len(questions) == 1:
                if questions != [AS_IT_STANDS]:
                    if self._searched and self.budget.should_stop():
                        return
                    self._searched = True
                # A search takes its share of the time. Every answer rests on the first one.
                shares = (
                    min(self._unanswered + 1, 3)
                    if questions == [AS_IT_STANDS]
                    else self._unanswered
                )
                self._unanswered -= questions != [AS_IT_STANDS]
                budget = self.budget.share(1 / max(shares, 1))
                self.found[questions[0]] = Bounds.of(optimise(state.remainder(), budget))
                return
            if not state.peeling.undecided:
                step = state.plan_step(state.peeling.last_tail())
                if len(questions) == 1 or state.budget.fits(step.plan.peak):
                    state.add(step)
                    state.run()
                    totals = np.broadcast_to(state.value, len(questions)).tolist()
                    for question, total in zip(questions, totals, strict=True):
                        self.found[question] = Bounds(total, total, branch.method)
                    return
        except LimitError as error:
            if len(questions) == 1:
                self.found[questions[0]] = error
                return
        for one in self._apart(branch):
            self._finish(one)

    def _apart(self, branch: _Branch) -> list[_Branch]:
        branches = []
        for scenario, question in enumerate(branch.questions):
            state = branch.state.fork(self.graph)
            solved = {n: state.tables[n].sliced({SCENARIO: scenario}) for n in state.solved_axes}
            state.set_solved(solved, 1)
            branches.append(_Branch(state, [question], branch.method))
        return branches

    def _stacked(self, branches: list[_Branch]) -> list[_Branch]:
        alike: dict[Hashable, list[_Branch]] = defaultdict(list)
        for branch in branches:
            shapes = _shapes(branch.state) if len(branches) > 1 and not branch.exits else None
            alike[id(branch) if shapes is None else (branch.method, *shapes.items())].append(branch)
        return [group[0] if len(group) == 1 else _stack(group) for group in alike.values()]


def _shapes(state: Stepwise) -> Mapping[int, Nodes] | None:
    shapes = {
        node: axes[1:] if axes[:1] == (SCENARIO,) else axes
        for node, axes in state.solved_axes.items()
    }
    small = all(size_of(axes, state.sizes) <= _LARGEST_STACKED for axes in shapes.values())
    return shapes if small else None


def _stack(branches: list[_Branch]) -> _Branch:
    state = branches[0].state
    stacked = {}
    for node, axes in (_shapes(state) or {}).items():
        tables = [branch.state.tables[node] for branch in branches]
        if SCENARIO in tables[0].axes or any(table is not tables[0] for table in tables):
            shape = [state.sizes[axis] for axis in axes]
            parts = [
                np.broadcast_to(table.array, (len(branch.questions), *shape))
                for branch, table in zip(branches, tables, strict=True)
            ]
            stacked[node] = Factor((SCENARIO, *axes), np.concatenate(parts))
    questions = [question for branch in branches for question in branch.questions]
    state.set_solved(stacked, len(questions))
    return _Branch(state, questions, branches[0].method)
