"""Policies for a network whose order is free, from the user's names to numbered steps and back."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from decisionnet.budget import check, checked
from decisionnet.core.free_order import FreeOrder, PlainStep
from decisionnet.core.paths import in_turn
from decisionnet.core.policies import NO_CHOICE, NumberedRule, misfit
from decisionnet.core.problem import Problem
from decisionnet.errors import ModelError, listing, quote, suggestion
from decisionnet.model.controller import Step
from decisionnet.model.network import Network
from decisionnet.tensor import Factor


def name_plain_steps(net: Network, steps: Sequence[PlainStep]) -> list[Step]:
    def named(sees: Sequence[int], row: Sequence[int]) -> tuple[str, ...]:
        return tuple([net.states[node][state] for node, state in zip(sees, row, strict=True)])

    return [
        Step(
            decision=None if decision is None else net.names[decision],
            option=None if decision is None else net.states[decision][option],
            sees=tuple([net.names[node] for node in sees]),
            then={named(sees, row): following for row, following in then.items()},
        )
        for decision, option, sees, then in checked(steps)
    ]


def number_plain_steps(
    net: Network, steps: Sequence[Step], free: FreeOrder, known: Collection[int]
) -> list[PlainStep]:
    """Return a controller's steps in numbers, once it is sure that they can be followed."""

    def place(number: int, name: str, state: str) -> int:
        if state not in net[name].states:
            hint = suggestion(state, net[name].states)
            raise _fault(number, f"{quote(state)} is not a state of {quote(name)}. {hint}")
        return int(net[name].states.index(state))

    numbered = []
    for number, (decision, option, sees, then) in enumerate(checked(steps)):
        if number and (decision not in net.decisions or option not in net[str(decision)].options):
            raise misfit(number, decision, option, expected=None)
        if unknown := [name for name in sees if name not in net.chance]:
            raise _fault(number, f"it sees {listing(unknown)}, which is not a chance node.")
        rows = [tuple(map(place, itertools.repeat(number), sees, row)) for row in then]
        numbered.append(
            PlainStep(
                net.numbers[decision] if decision else None,
                net[decision].options.index(option) if decision else 0,
                tuple([net.numbers[name] for name in sees]),
                dict(zip(rows, then.values(), strict=True)),
            )
        )
    _check_order(net, numbered, free, _SoFar(revealed=frozenset(known)))
    return numbered


def _fault(number: int, message: str) -> ModelError:
    return ModelError(f"step {number or 'start'}: {message}")


class _SoFar(NamedTuple):
    """The decisions that have been settled, and the nodes that tests have revealed."""

    settled: frozenset[int] = frozenset()
    revealed: frozenset[int] = frozenset()

    def taking(self, free: FreeOrder, decision: int, option: int) -> _SoFar:
        test = free.tests.get(decision)
        revealed = [test.reveals] if test and option != test.declined else []
        return _SoFar(self.settled | {decision}, self.revealed.union(revealed))


def _check_order(net: Network, steps: Sequence[PlainStep], free: FreeOrder, start: _SoFar) -> None:
    """Refuse steps that take a decision out of turn, or look at what cannot be seen by then."""
    turns = in_turn(steps)
    if len(turns) < len(steps):
        looping = min(set(range(len(steps))).difference(turns))
        raise _fault(looping, "the steps go round in a loop, and each decision is taken only once.")

    def settling(number: int, so_far: _SoFar, node: int) -> _SoFar:
        """Return it with the decisions before this node left out, where they can be."""
        if waiting := sorted(free.after[node] - so_far.settled - free.idle.keys()):
            first = listing(net.names[each] for each in waiting)
            raise _fault(number, f"{quote(net.names[node])} must wait for {first}.")
        return so_far._replace(settled=so_far.settled | free.after[node])

    arriving: dict[int, set[_SoFar]] = {0: {start}}
    for number in checked(turns):
        decision, option, sees, then = steps[number]
        for so_far in arriving.pop(number, ()):
            if decision is not None:
                if decision in so_far.settled or decision not in free.decisions:
                    raise _fault(number, f"{quote(net.names[decision])} is settled by then.")
                so_far = settling(number, so_far, decision).taking(free, decision, option)
            for node in (node for node in sees if node not in so_far.revealed):
                if node not in free.seen:
                    raise _fault(number, f"{quote(net.names[node])} has not been revealed by then.")
                so_far = settling(number, so_far, node)
            for following in then.values():
                arriving.setdefault(following, set()).add(so_far)


class RulesAsSteps:
    """Follows a rule for each decision. The next is the first whose choice is settled by then."""

    def __init__(
        self, problem: Problem, rules: Mapping[int, NumberedRule], known: Mapping[int, int]
    ) -> None:
        assert problem.free is not None
        self._free = problem.free
        self._sizes = problem.sizes
        tabulated = {d: rules[d].tabulated(problem.sizes) for d in self._free.decisions}
        self._rules = {d: Factor(rule.observed, rule.options) for d, rule in tabulated.items()}
        self.steps = [PlainStep(None, 0, (), {})]
        self._look(0, _SoFar(), dict(known))

    def _look(self, number: int, so_far: _SoFar, known: dict[int, int]) -> None:
        """Fill in what a step sees, and all the steps that follow it."""
        check()
        free = self._free
        waiting = [decision for decision in free.decisions if decision not in so_far.settled]
        wanted = {node for decision in waiting for node in self._rules[decision].axes}
        visible = {node for node in free.seen if free.after[node] <= so_far.settled}
        sees = tuple(sorted(wanted.intersection(visible | so_far.revealed).difference(known)))
        then: dict[tuple[int, ...], int] = {}
        self.steps[number] = self.steps[number]._replace(sees=sees, then=then)
        for row in itertools.product(*[range(self._sizes[node]) for node in sees]):
            found = known | dict(zip(sees, row, strict=True))
            for decision in (each for each in waiting if free.after[each] <= so_far.settled):
                if (option := self._choice(decision, found)) != NO_CHOICE:
                    then[row] = len(self.steps)
                    self.steps.append(PlainStep(decision, option, (), {}))
                    later = so_far.taking(free, decision, option)
                    self._look(then[row], later, found | self._settled_by(decision, option))
                    break

    def _settled_by(self, decision: int, option: int) -> dict[int, int]:
        """Return the choice, with the state of any result that it makes certain."""
        test = self._free.tests.get(decision)
        if test is None or option != test.declined or test.silence is None:
            return {decision: option}
        return {decision: option, test.reveals: test.silence}

    def _choice(self, decision: int, known: Mapping[int, int]) -> int:
        options = np.unique(self._rules[decision].sliced(known).array)
        options = options[options != NO_CHOICE]
        return int(options[0]) if len(options) == 1 else NO_CHOICE
