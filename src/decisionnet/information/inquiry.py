"""Answers any number of questions about one model, each by the cheapest route that applies."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from decisionnet.chunks import Counter
from decisionnet.errors import LimitError
from decisionnet.graph import Nodes
from decisionnet.information.ceiling import ceiling
from decisionnet.information.detail import Detail
from decisionnet.information.lanes import NO_EFFECT, Bounds, Question, Race
from decisionnet.information.price import break_even
from decisionnet.information.results import Information
from decisionnet.information.setting import Setting
from decisionnet.limits import GRACE, Budget, attempt_within
from decisionnet.model.attitude import Curve
from decisionnet.model.findings import Given
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.solvers.bounded.search import METHOD as BOUNDS
from decisionnet.solvers.dispatch import optimise, solution
from decisionnet.solvers.stakes import amounts_met
from decisionnet.solvers.ties import TIE, tie_threshold

# Where many questions wait, one that needs more memory than this gets bounds instead.
_MEMORY_IN_A_CROWD = 400_000_000
# When no more than this many questions were too costly, each is tried again with more memory.
_FEW = 3
MEMORY_FOR_A_FEW = 1_000_000_000
"""Past this much memory, sampling or bounds are far quicker than tabulating."""
_MOMENT = 0.02
T = TypeVar("T")


class Inquiry:
    TOO_COSTLY = "bounds"

    def __init__(
        self,
        net: Network,
        given: Given | None,
        time_limit: float | None,
        max_memory: float | None,
        progress: Counter | None = None,
    ) -> None:
        self.budget = Budget(max_memory, time_limit)
        self._spare = self.budget.seconds_left
        self.setting, self.time_limit, self.progress = (
            Setting(net, given, self.budget),
            time_limit,
            progress,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "progress": None}

    @cached_property
    def _race(self) -> Race | None:
        """None if the model is too large to be solved one dense table at a time, or its
        value nodes do not add up."""
        try:
            return None if self.setting.net.attitude else Race(self.setting.problem, self.budget)
        except LimitError:
            return None

    @cached_property
    def base(self) -> Bounds:
        with suppress(LimitError):
            if self._race:
                return self._race.base
        return Bounds(
            *optimise(self.setting.problem, self.budget.within(self.budget.seconds_left / 2))[:3]
        )

    @cached_property
    def loosest(self) -> Bounds:
        """What holds under any information."""
        return Bounds(self.base.lower, self.setting.problem.ceiling(), self.TOO_COSTLY)

    @cached_property
    def baseline_policy(self) -> Policy:
        setting, budget = self.setting, Budget(self.budget.max_memory, self.time_limit)
        best = optimise(setting.problem, budget)
        return solution(setting.net, setting.findings, setting.whole, best, budget).policy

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
        setting, found = self.setting, dict[Question, Bounds]()
        direct = [question for question in questions if not setting.is_influenced(question)]

        def answer_all() -> None:
            with suppress(LimitError):
                for question, bounds in self._raced(direct, beside, room):
                    if bounds:
                        found[question] = bounds
                        self._count(len(found), len(questions))
            waiting = sorted((q for q in questions if q not in found), key=lambda q: q.nodes)
            for done, question in enumerate(waiting):
                if done and not self.budget.seconds_left:
                    break
                found[question] = self._one(question, joint or {}, len(waiting) - done, room)
                self._count(len(found), len(questions))

        try:
            attempt_within(self.budget.seconds_left + GRACE, answer_all)
        except KeyboardInterrupt:
            self.budget.stop()
        self._spare = self.budget.seconds_left + GRACE
        return {question: found.get(question, self.loosest) for question in questions}

    def with_spare_time(self, work: Callable[[], T]) -> T | None:
        """For what is worked out only when it is read. All such work shares the time that the
        answers left over, however much later that is."""
        started = time.monotonic()
        found = attempt_within(max(self._spare, _MOMENT), work)
        self._spare -= time.monotonic() - started
        return found

    def _count(self, done: int, total: int) -> None:
        if self.progress:
            self.progress(done, total)

    def _raced(
        self, questions: list[Question], beside: Nodes, room: float
    ) -> Iterator[tuple[Question, Bounds | None]]:
        if not questions or not self._race:
            return
        if not beside:
            yield from self._race.answer(questions, room)
            return
        # With the common nodes already told, single additions can share one reverse pass.
        problem, told = self.setting.problem, questions[0].told
        graph = problem.graph if problem.graph.perfect_recall else problem.graph.written_out()
        knowing = tuple(self.setting.remembering(told))
        race = Race(replace(problem, graph=graph.telling(beside, knowing)), self.budget)
        told = told if graph.perfect_recall else knowing
        added = {Question(tuple(n for n in q.nodes if n not in beside), told): q for q in questions}
        for question, bounds in race.answer(list(added), room):
            yield added[question], bounds and bounds._replace(method="stepwise")

    def _one(
        self, question: Question, joint: Mapping[str, Any], waiting: int, room: float
    ) -> Bounds:
        """Build the informed network and solve it."""
        setting, base = self.setting, self.base
        budget = self.budget.within(self.budget.seconds_left / waiting, room)
        crowd = room <= _MEMORY_IN_A_CROWD
        with suppress(LimitError):
            net = setting.informed(question, joint).net
            # Condensing can take long to fail, so it is tried only where it is likely to help.
            condensing = base.method == "condensation" or not (
                crowd or setting.is_influenced(question)
            )
            if isinstance(net.attitude, Curve):
                return break_even(setting.problem_of(net), base, budget)
            # Slices and bounds take their time, so they are for a model that needs them itself.
            stretching = base.method in ("sliced", BOUNDS)
            best = optimise(
                setting.problem_of(net), budget, condensing=condensing, stretching=stretching
            )
            return Bounds(max(best.lower, base.lower), max(best.upper, base.lower), best.method)
        return Bounds(base.lower, ceiling(setting.problem, question, self.budget), self.TOO_COSTLY)

    def gain(self, optimum: Bounds) -> tuple[float, float, float]:
        """The value of reaching ``optimum``, and its bounds."""
        if optimum.method == NO_EFFECT:
            return 0.0, 0.0, 0.0
        return (
            self._beyond_rounding(optimum.lower, self.base.lower),
            self._beyond_rounding(optimum.lower, self.base.upper),
            self._beyond_rounding(optimum.upper, self.base.lower),
        )

    def _beyond_rounding(self, total: float, other: float) -> float:
        """Return how far one total is above another, or 0 if they are tied."""
        problem = self.setting.problem
        gain = total - other
        if not tie_threshold(np.array(total), problem.dust) > other:
            return 0.0
        # A total that is near zero may be what is left of large amounts, with their rounding.
        if gain <= TIE * problem.scale and gain <= TIE * self._amounts_met:
            return 0.0
        return gain

    @cached_property
    def _amounts_met(self) -> float:
        problem = self.setting.problem
        budget = Budget(self.budget.max_memory, max(self.budget.seconds_left / 10, GRACE))
        with suppress(LimitError):
            return amounts_met(problem, optimise(problem, budget).rules, budget, whole=True)
        return 0.0

    def information(
        self,
        question: Question,
        optimum: Bounds,
        joint: Mapping[str, Any] | None = None,
        cost: float = 0.0,
    ) -> Information:
        setting, net = self.setting, self.setting.net
        value, lower, upper = self.gain(optimum)
        dependence = (
            ("stated" if joint else "independent") if setting.is_influenced(question) else None
        )
        return Information(
            *(value, lower, upper, lower == upper, optimum.method, net.recall_used),
            *(setting.names(question.nodes), setting.names(question.told), setting.findings),
            unit=net.unit,
            baseline=net.sign * (self.base.lower + setting.constant) + 0.0,
            baseline_is_exact=self.base.lower == self.base.upper,
            dependence=dependence,
            lag=None,
            cost=cost,
            net_value=value - cost,
            standard_error=None,
            samples=None,
            _detail=Detail(self, question, joint or {}, optimum),
        )

    def answers(self, questions: Sequence[Question]) -> list[Information]:
        optima = self.optima(questions)
        left = [question for question, found in optima.items() if found.method == self.TOO_COSTLY]
        if 0 < len(left) <= _FEW and self.budget.seconds_left:
            for question, found in self.optima(left, room=MEMORY_FOR_A_FEW).items():
                optima[question] = min(optima[question], found, key=lambda b: b.upper - b.lower)
        optima = self._in_order(optima)
        return [self.information(question, optima[question]) for question in questions]

    def _in_order(self, optima: dict[Question, Bounds]) -> dict[Question, Bounds]:
        """Narrow the bounds, since knowing earlier is worth at least as much as knowing later."""
        alike: dict[Nodes, list[Question]] = defaultdict(list)
        for question in optima:
            alike[question.nodes].append(question)
        narrowed = dict(optima)
        for questions in alike.values():
            for question in (q for q in questions if optima[q].lower < optima[q].upper):
                lower, upper, method = optima[question]
                for other in questions:
                    if self.setting.comes_no_later(question.told, other.told):
                        lower = max(lower, optima[other].lower)
                    if self.setting.comes_no_later(other.told, question.told):
                        upper = min(upper, optima[other].upper)
                narrowed[question] = Bounds(lower, max(lower, upper), method)
        return narrowed
