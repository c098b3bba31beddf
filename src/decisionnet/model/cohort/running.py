"""Follows the steps with the draws as the last axis, a chunk at a time.

Each expression is worked out only as often as it varies: once for a chunk, once for a block of
stages, or in every stage. No table of draws by stage by state by state is ever held.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import check
from decisionnet.model.cohort.expressions import (
    BY_MASS,
    BY_STAGE,
    BY_TIME_IN_STATE,
    CONSTANT,
    DOT,
    PARAMETER,
    SHIFT,
    Expression,
    in_order,
)
from decisionnet.model.cohort.steps import Step, Steps
from decisionnet.model.cohort.tables import Check
from decisionnet.tensor import Array

_ROUNDING = 1e-12
_WIDEST_CHUNK = 2500
_ENTRIES_IN_AN_ARRAY = 32_000
_ENTRIES_BY_TIME_IN_AN_ARRAY = 64_000
_NARROWEST_FOR_THE_CACHE = 500
_MOST_ENTRIES = 12_000_000


class Invalid(Exception):
    """A row of probabilities is wrong in this stage and draw."""

    def __init__(self, failed: Check, stage: int, draw: int) -> None:
        self.failed = failed
        self.stage = stage
        self.draw = draw


class Block(NamedTuple):
    """Some stages of one step. ``values`` has a row for each, for what the tallies need."""

    step: Step
    stages: Array
    values: Mapping[Expression, Array]


class _Schedule:
    """The expressions of one step, by how often they are worked out."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.traced = list(dict.fromkeys(tally.mass for tally in step.tallies))
        factors = [each for tally in step.tallies for each in (tally.by_stage, tally.steady)]
        checked = [each.expression for each in step.checks]
        every = in_order([*step.masses, *self.traced, *factors, *checked])
        self.steady = [each for each in every if not each.varies & (BY_STAGE | BY_MASS)]
        self.by_block = [each for each in every if each.varies == BY_STAGE]
        self.by_stage = [each for each in every if _is_for_one_stage(each) and each.arguments]
        read = [argument for each in self.by_stage for argument in each.arguments]
        read = list(dict.fromkeys([*read, *step.masses, *self.traced]))
        self.reads_rows = [each for each in read if each.varies == BY_STAGE]
        self.reads_times = [each for each in read if each.varies == BY_TIME_IN_STATE]
        self.reads_steady = [each for each in read if not each.varies]
        self.stage_checks = [each for each in step.checks if _is_for_one_stage(each.expression)]
        self.block_checks = [each for each in step.checks if not _is_for_one_stage(each.expression)]
        self.timed = sum(bool(each.varies & BY_TIME_IN_STATE) for each in every)


def _is_for_one_stage(expression: Expression) -> bool:
    return bool(expression.varies & BY_MASS or expression.varies == BY_STAGE | BY_TIME_IN_STATE)


class Runner:
    """``work`` is about how many nanoseconds one more draw takes."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.schedules = [_Schedule(step) for step in steps.steps]
        self.steady = in_order(each for schedule in self.schedules for each in schedule.steady)
        self.work = 1.0
        for stage, number in enumerate(steps.by_stage):
            schedule = self.schedules[number]
            timed = sum(each.kind in (DOT, SHIFT) for each in schedule.by_stage)
            self.work += (len(schedule.by_block) + len(schedule.by_stage)) / 2 + timed * stage

    def chunks(self, inputs: Mapping[str, Array]) -> Iterator[tuple[slice, Chunk]]:
        """Yield the draws a chunk at a time. Each input has one number, or one for each draw."""
        count = max(map(len, inputs.values()), default=1)
        longest = self._longest_time(inputs)
        width = _WIDEST_CHUNK
        if timed := max(schedule.timed for schedule in self.schedules):
            cached = max(_ENTRIES_BY_TIME_IN_AN_ARRAY // longest, _NARROWEST_FOR_THE_CACHE)
            width = max(min(width, cached, _MOST_ENTRIES // (timed * longest)), 1)
        for start in range(0, count, width):
            draws = slice(start, min(start + width, count))
            own = {name: each[draws] if len(each) > 1 else each for name, each in inputs.items()}
            yield draws, Chunk(self, own, longest)

    def steady_values(self, inputs: Mapping[str, Array], longest: int) -> dict[Expression, Any]:
        """Return what is the same in every stage, for the times in a state up to ``longest``."""
        values: dict[Expression, Any] = {}
        for each in self.steady:
            if each.kind == CONSTANT:
                values[each] = np.asarray([each.content])
            elif each.kind == PARAMETER:
                values[each] = inputs[each.content]
            elif each.arguments:
                values[each] = each.function(*[values[argument] for argument in each.arguments])
            else:
                values[each] = np.arange(1.0, longest + 1)[:, None]
        return values

    def _longest_time(self, inputs: Mapping[str, Array]) -> int:
        """Return the time in a state from which nothing changes, as after a first year's costs."""
        horizon = len(self.steps.by_stage) - 1
        if self.steps.tables.counted is None:
            return 1
        values = self.steady_values({name: each[:2] for name, each in inputs.items()}, horizon)
        drawn = [each for each in self.steady if values[each].shape[-1] > 1]
        read = {argument for each in drawn for argument in each.arguments}
        read.update(each for schedule in self.schedules for each in schedule.reads_times)
        longest = 1
        for each in read:
            if each.varies and values[each].shape[-1] == 1:
                changes = np.flatnonzero(values[each][1:] != values[each][:-1])
                longest = max(longest, 2 + int(changes.max(initial=-1)))
        return longest


class Chunk:
    """One pass through the stages, for some draws."""

    def __init__(self, runner: Runner, inputs: Mapping[str, Array], longest: int) -> None:
        self._runner = runner
        self.width = max(map(len, inputs.values()), default=1)
        self.steady = runner.steady_values(inputs, longest)
        self._longest = longest
        self._times = 0
        self._masses: list[Array] = [np.ones(1)]
        self._now: dict[Expression, Any] = {}
        self._programs: dict[int, list[Any]] = {}

    def blocks(self) -> Iterator[Block]:
        """Follow the stages, and yield what the tallies need."""
        runner = self._runner
        by_stage = runner.steps.by_stage
        arrays = max(len(each.by_block) + len(each.traced) for each in runner.schedules)
        entries = min(_ENTRIES_IN_AN_ARRAY, _MOST_ENTRIES // max(arrays, 1))
        length = max(entries // self.width, 1)
        for first in range(0, len(by_stage), length):
            stages: dict[int, list[int]] = defaultdict(list)
            turns = []
            for stage, number in enumerate(by_stage[first : first + length], first):
                turns.append((stage, number, len(stages[number])))
                stages[number].append(stage)
            blocks = {
                number: self._begun(number, np.array(each)) for number, each in stages.items()
            }
            for stage, number, row in turns:
                check()
                self._follow(stage, number, blocks[number].values, row)
            yield from blocks.values()

    def _begun(self, number: int, stages: Array) -> Block:
        """Return a block with all that does not depend on the masses, and room for those."""
        schedule = self._runner.schedules[number]
        values = dict(self.steady)
        for each in schedule.by_block:
            if each.arguments:
                values[each] = each.function(*[values[argument] for argument in each.arguments])
            else:
                values[each] = stages[:, None].astype(float)
        for failed in schedule.block_checks:
            if failed.expression.varies == BY_TIME_IN_STATE:
                _require(failed, values[failed.expression][: max(stages[-1], 1)], stages[-1:])
            else:
                _require(failed, values[failed.expression], stages)
        values |= {
            each: np.empty((len(stages), self.width)) for each in schedule.traced if each.varies
        }
        return Block(schedule.step, stages, values)

    def _follow(self, stage: int, number: int, block: Mapping[Expression, Array], row: int) -> None:
        schedule = self._runner.schedules[number]
        now = self._now
        if number not in self._programs:
            self._programs[number] = [
                (each, self._function_of(each), each.arguments) for each in schedule.by_stage
            ]
            now.update({each: self.steady[each] for each in schedule.reads_steady})
        self._times = min(stage, self._longest)
        now.update(zip(schedule.step.slots, self._masses, strict=True))
        for each in schedule.reads_rows:
            now[each] = block[each][row]
        for each in schedule.reads_times:
            now[each] = self.steady[each][: self._times]

        for each, function, arguments in self._programs[number]:
            if len(arguments) == 2:
                now[each] = function(now[arguments[0]], now[arguments[1]])
            else:
                now[each] = function(*[now[argument] for argument in arguments])

        for failed in schedule.stage_checks:
            _require(failed, now[failed.expression], [stage])
        for each in schedule.traced:
            block[each][row] = now[each]
        self._masses = [now[each] for each in schedule.step.masses]

    def _function_of(self, expression: Expression) -> Callable[..., Any]:
        if expression.kind == SHIFT:
            return self._shift
        return _dot if expression.kind == DOT else expression.function

    def _shift(self, entering: Array, *staying: Array) -> Array:
        """Return a mass by time in state, a stage on. The last row holds all longer times too."""
        mass = np.empty((self._times + 1, self.width))
        mass[0] = entering
        if staying:
            np.multiply(staying[0], staying[1], out=mass[1:])
        else:
            mass[1:] = 0
        for by_time, probability in zip(staying[2::2], staying[3::2], strict=True):
            mass[1:] += by_time * probability
        if self._times < self._longest:
            return mass
        mass[-2] += mass[-1]
        return mass[:-1]


def _dot(by_time: Array, factor: Array) -> Any:
    if factor.shape[-1] == 1:
        return factor[:, 0] @ by_time
    return np.einsum("ij,ij->j", by_time, factor)


def _require(failed: Check, values: Array, stages: Sequence[int] | Array) -> None:
    """Refuse values that are negative or undefined. Rows are these stages, if they are several."""
    if not values.min() >= -_ROUNDING:
        row, draw = np.argwhere(~(np.atleast_2d(values) >= -_ROUNDING))[0].tolist()
        raise Invalid(failed, int(stages[min(row, len(stages) - 1)]), draw)
