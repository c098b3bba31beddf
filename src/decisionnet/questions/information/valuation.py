"""Answers any number of questions about one model, each by the cheapest route that applies."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from decisionnet.budget import Budget, check, checked
from decisionnet.chunks import Counter
from decisionnet.core.constraints import depend_on_chance
from decisionnet.core.optimum import Method
from decisionnet.errors import LimitError
from decisionnet.graph import Nodes, reachable
from decisionnet.model.given import Given
from decisionnet.model.network import Network
from decisionnet.questions.information.baseline import Baseline, informed_optimum
from decisionnet.questions.information.ceiling import ceiling
from decisionnet.questions.information.detail import Detail
from decisionnet.questions.information.results import Information
from decisionnet.questions.information.setting import InformationProblem
from decisionnet.solvers.planner import PLANNER, Planner
from decisionnet.solvers.shared_pass import Bounds, Question, SharedBackwardPass

# Where many questions wait, one that needs more memory than this gets bounds instead.
_MEMORY_IN_A_CROWD = 400_000_000
# When no more than this many questions were too costly, each is tried again with more memory.
_FEW = 3
MEMORY_FOR_A_FEW = 1_000_000_000
"""Past this much memory, sampling or bounds are far quicker than tabulating."""

_MOST_CEILINGS = 12


def _lies_far_beyond(question: Question, beyond: list[tuple[Nodes, set[int]]]) -> bool:
    """Return whether it is below a few nodes whose foresight was too costly, and so is its own.

    ``beyond`` has the decisions that each of those was for, and all that lies below it.
    """
    above = [
        told == question.told and not below.isdisjoint(question.nodes) for told, below in beyond
    ]
    return sum(above) >= _FEW


class Valuation:
    """Questions about one plain network, which share their work and one budget."""

    def __init__(
        self, net: Network, given: Given | None, budget: Budget, progress: Counter | None = None
    ) -> None:
        self.budget = budget
        self.setting = InformationProblem(net, given, budget)
        self.progress = budget.listener(progress)
        self._out_of_time = False

    @cached_property
    def _shared_pass(self) -> SharedBackwardPass | None:
        """The pass that questions share, or None if dense tables of summed values will not do."""
        problem = self.setting.problem
        if self.setting.net.attitude or problem.free or depend_on_chance(problem):
            return None
        try:
            return SharedBackwardPass(problem, self.budget)
        except LimitError:
            return None

    @cached_property
    def baseline(self) -> Baseline:
        setting = self.setting
        bounds = None
        with suppress(LimitError):
            if shared_pass := self._shared_pass:
                bounds = self.budget.share(1 / 2).attempt(lambda: shared_pass.base, overtime=True)
        if bounds is None:
            # Dense tables are out of reach for the model itself, and so for every question.
            self._shared_pass = None
            bounds = Bounds.of(PLANNER.optimise(setting.problem, self.budget.share(1 / 2)))
        value = setting.net.as_written(bounds.lower + setting.constant)
        return Baseline(
            setting.net, setting.findings, setting.problem, bounds, value, self.budget.limits
        )

    def optima(
        self,
        questions: Sequence[Question],
        joint: Mapping[str, Any] | None = None,
        beside: Nodes = (),
        room: float = _MEMORY_IN_A_CROWD,
    ) -> dict[Question, Bounds]:
        """Bounds on the optimum under each question. Those that are too costly get loose ones.

        ``beside`` names nodes that every question includes, all for the same decisions. ``room``
        is the memory that a question may need, beyond which it counts as too costly.
        """
        setting = self.setting
        found = dict[Question, Bounds]()
        direct = [each for each in checked(questions) if not setting.is_influenced(each)]

        loosest = self.baseline.loosest

        def answer_all() -> bool:
            with suppress(LimitError):
                for question, bounds in self._in_shared_pass(direct, beside, room):
                    if bounds:
                        found[question] = bounds
                        self._count(len(found), len(questions))
            waiting = sorted((q for q in questions if q not in found), key=lambda q: q.nodes)
            hopeless = []
            beyond: list[tuple[Nodes, set[int]]] = []
            for done, question in enumerate(waiting):
                if done and self.budget.should_stop():
                    break
                if _lies_far_beyond(question, beyond):
                    hopeless.append(question)
                    continue
                found[question] = self._one(question, joint or {}, len(waiting) - done, room)
                if found[question].method == Method.BOUNDS and setting.is_influenced(question):
                    below = reachable(setting.problem.graph.children, question.nodes)
                    beyond.append((question.told, below))
                self._count(len(found), len(questions))
            found.update(self._bounded_together(hopeless))
            return True

        self._out_of_time = self._out_of_time or not self.budget.attempt(answer_all, overtime=True)
        return {question: found.get(question, loosest) for question in questions}

    def _bounded_together(self, questions: list[Question]) -> Iterator[tuple[Question, Bounds]]:
        """Bound a few runs of the questions, each by knowing all of the run's nodes at once."""
        for told in dict.fromkeys(each.told for each in questions):
            own = [each for each in questions if each.told == told]
            length = math.ceil(len(own) / _MOST_CEILINGS)
            for start in range(0, len(own), length):
                run = own[start : start + length]
                nodes = tuple(dict.fromkeys(node for each in run for node in each.nodes))
                bounds = self.too_costly(Question(nodes, told))
                yield from ((each, bounds) for each in run)

    def _count(self, done: int, total: int) -> None:
        if self.progress:
            self.progress(done, total)

    def _in_shared_pass(
        self, questions: list[Question], beside: Nodes, room: float
    ) -> Iterator[tuple[Question, Bounds | None]]:
        if not questions or not self._shared_pass:
            return
        if not beside:
            yield from self._shared_pass.answer(questions, room)
            return
        # With the common nodes already told, single additions can share one reverse pass.
        problem = self.setting.problem
        told = questions[0].told
        graph = problem.graph if problem.graph.perfect_recall else problem.graph.written_out()
        knowing = tuple(self.setting.remembering(told))
        shared_pass = SharedBackwardPass(
            replace(problem, graph=graph.telling(beside, knowing)), self.budget
        )
        told = told if graph.perfect_recall else knowing
        added = {Question(tuple(n for n in q.nodes if n not in beside), told): q for q in questions}
        for question, bounds in shared_pass.answer(list(added), room):
            yield added[question], bounds and bounds._replace(method=Method.STEPWISE)

    def _one(
        self, question: Question, joint: Mapping[str, Any], waiting: int, room: float
    ) -> Bounds:
        """Build the informed network and solve it."""
        setting = self.setting
        base = self.baseline.bounds
        budget = self.budget.share(1 / waiting, max_memory=room)
        is_crowded = room <= _MEMORY_IN_A_CROWD
        planner = Planner(
            # Condensing can take long to fail, so it is tried only where it is likely to help.
            condensing=base.method is Method.CONDENSATION
            or not (is_crowded or setting.is_influenced(question)),
            # Slices and bounds take their time, so they are for a model that needs them itself.
            stretching=base.method in (Method.SLICED, Method.LIMITED_MEMORY),
        )
        with suppress(LimitError):
            informed = setting.problem_of(setting.informed(question, joint).net, self.budget)
            return informed_optimum(informed, base, budget, planner)
        return self.too_costly(question)

    def too_costly(self, question: Question) -> Bounds:
        """Return bounds for a question whose optimum is out of reach."""
        loosest = self.baseline.loosest
        most = self.budget.attempt(
            partial(ceiling, self.setting.problem, question, self.budget), overtime=True
        )
        return loosest if most is None else loosest._replace(upper=most)

    def information(
        self,
        question: Question,
        optimum: Bounds,
        joint: Mapping[str, Any] | None = None,
        cost: float = 0.0,
    ) -> Information:
        setting = self.setting
        dependence = None
        if setting.is_influenced(question):
            dependence = "stated" if joint else "independent"
        return self.baseline.information(
            optimum,
            Detail(setting, self.baseline, question, joint or {}, optimum),
            self.budget,
            of=setting.names(question.nodes),
            before=setting.names(question.told),
            dependence=dependence,
            cost=cost,
        )

    def answers(self, questions: Sequence[Question]) -> Iterator[Information]:
        """Solve all the questions together, and return their answers, each made as it is read."""
        optima = self.optima(questions)
        left = [question for question, found in optima.items() if found.method == Method.BOUNDS]
        if 0 < len(left) <= _FEW and not self.budget.should_stop():
            for question, found in self.optima(left, room=MEMORY_FOR_A_FEW).items():
                optima[question] = min(optima[question], found, key=lambda b: b.upper - b.lower)
        optima = self.budget.attempt(partial(self._in_order, optima), overtime=True) or optima
        return (self.information(question, optima[question]) for question in questions)

    def _in_order(self, optima: dict[Question, Bounds]) -> dict[Question, Bounds]:
        """Narrow the bounds, since knowing earlier is worth at least as much as knowing later."""
        alike: dict[Nodes, list[Question]] = defaultdict(list)
        for question in optima:
            alike[question.nodes].append(question)
        narrowed = dict(optima)
        for questions in alike.values():
            for question in (q for q in questions if optima[q].lower < optima[q].upper):
                check()
                lower, upper, method, stopped = optima[question]
                for other in questions:
                    if self.setting.comes_no_later(question.told, other.told):
                        lower = max(lower, optima[other].lower)
                    if self.setting.comes_no_later(other.told, question.told):
                        upper = min(upper, optima[other].upper)
                narrowed[question] = Bounds(lower, max(lower, upper), method, stopped)
        return narrowed
