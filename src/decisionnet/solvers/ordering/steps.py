"""The policy that a search over orders returns, and the listing of its steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from decisionnet.budget import check
from decisionnet.core.free_order import PlainStep
from decisionnet.graph import Nodes

END = 0
"""The number that stands for a step where nothing is left to decide."""


class Opening(NamedTuple):
    """What each first move is worth with its best follow-ups, as a lower and an upper bound.

    Attributes
    ----------
    tests, stop
        For each test that is on offer now, and for taking a decision instead.
    options
        For each option of those tests, and of each decision that can be taken now, the lower bound.
    unseen
        The nodes that can be seen now. The figures are for moves that do not depend on those.
    """

    tests: Mapping[int, tuple[float, float]]
    stop: tuple[float, float]
    options: Mapping[tuple[int, int], float]
    unseen: Nodes


class StepPlan(ABC):
    """A policy whose steps are listed only if they are asked for.

    The figures in ``opening`` leave out ``constant``, which every policy gets.
    """

    constant = 0.0

    @property
    @abstractmethod
    def opening(self) -> Opening: ...

    @abstractmethod
    def steps(self) -> list[PlainStep]: ...

    @abstractmethod
    def on_stopping(self) -> list[PlainStep]:
        """Return the best steps that start with a decision, and not with a test."""


class Sight(NamedTuple):
    """Some nodes, and the step that follows each of their states that can occur."""

    sees: Nodes
    then: dict[tuple[int, ...], int]

    def narrowed(self) -> Sight:
        """Return the same without the nodes that do not change what follows."""
        sees, then = self
        for place in reversed(range(len(sees))):
            fewer: dict[tuple[int, ...], int] = {}
            rows = ((row[:place] + row[place + 1 :], step) for row, step in then.items())
            if all(fewer.setdefault(row, step) == step for row, step in rows):
                sees = sees[:place] + sees[place + 1 :]
                then = fewer
        return Sight(sees, {row: step for row, step in then.items() if step != END})


class StepBook:
    """Numbers steps, each after all that follow it. Steps that do the same get one number."""

    def __init__(self) -> None:
        self._steps = [PlainStep(None, 0, (), {})]
        self._numbers: dict[Hashable, int] = {}

    def add(self, decision: int, option: int, sight: Sight) -> int:
        sees, then = sight.narrowed()
        key = (decision, option, sees, *then.items())
        if key not in self._numbers:
            self._numbers[key] = len(self._steps)
            self._steps.append(PlainStep(decision, option, sees, then))
        return self._numbers[key]

    def starting_with(self, sight: Sight) -> list[PlainStep]:
        """Return the steps that this start leads to, numbered with the nearest first."""
        steps = [PlainStep(None, 0, *sight.narrowed())]
        numbers: dict[int, int] = {}
        for step in steps:
            check()
            for following in step.then.values():
                if following not in numbers:
                    numbers[following] = len(steps)
                    steps.append(self._steps[following])
        return [
            step._replace(then={row: numbers[each] for row, each in step.then.items()})
            for step in steps
        ]
