"""Follows the steps with the draws as the last axis, a chunk at a time.

Each expression is worked out only as often as it varies: once for a chunk, once for a block of
stages, or in every stage. No table of draws by stage by state by state is ever held.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import check, checked
from decisionnet.model.cohort.buffers import Buffers
from decisionnet.model.cohort.expressions import (
    BY_MASS,
    BY_STAGE,
    BY_TIME_IN_STATE,
    CONSTANT,
    DOT,
    EXTREME,
    PARAMETER,
    SHIFT,
    Expression,
    in_order,
)
from decisionnet.model.cohort.steps import Step, Steps
from decisionnet.model.cohort.tables import Check
from decisionnet.tensor import Array

_ROUNDING = 1e-12
_FILL_IN_PLACE = ("+", "-", "*", "/", "**", "exp", "rate_to_prob")
_WIDEST_CHUNK = 10_000
_ENTRIES_IN_AN_ARRAY = 40_000
_ENTRIES_BY_TIME_IN_AN_ARRAY = 64_000
_NARROWEST_FOR_THE_CACHE = 1000
_MOST_ENTRIES = 25_000_000


class Invalid(Exception):
    """A row of probabilities is wrong in this stage and draw."""

    def __init__(self, failed: Check, stage: int, draw: int) -> None:
        self.failed = failed
        self.stage = stage
        self.draw = draw


class Block(NamedTuple):
    """Some stages of one step. ``values`` has a row for each, for what the tallies need."""

    step: int
    stages: Array
    values: Mapping[Expression, Array]


class _Schedule:
    """The expressions of one step, by how often they are worked out."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.traced = list(dict.fromkeys(tally.mass for tally in step.tallies))
        self.filled_in_place = {each for each in self.traced if each.kind in ("+", "*")}
        self.copied = [each for each in self.traced if each not in self.filled_in_place]
        self.carried_on = [
            (slot, mass)
            for slot, mass in zip(step.slots, step.masses, strict=False)
            if slot in self.copied and mass in self.filled_in_place
        ]
        factors = [each for t in step.tallies for each in (t.by_stage, t.by_both, t.steady)]
        tested = [each.expression for each in step.checks]
        every = in_order([*step.masses, *self.traced, *factors, *tested])
        self.steady = [each for each in every if not each.varies & (BY_STAGE | BY_MASS)]
        self.by_block = [e for e in every if e.varies == BY_STAGE and not _is_of_the_stage(e)]
        self.by_stage = [each for each in every if _is_for_one_stage(each) and each.arguments]
        read = [argument for each in self.by_stage for argument in each.arguments]
        read = list(dict.fromkeys([*read, *step.masses, *self.traced]))
        needed = [*read, *factors, *tested, *[a for each in self.by_block for a in each.arguments]]
        self.of_the_stage = [each for each in dict.fromkeys(needed) if _is_of_the_stage(each)]
        self.reads_rows = [each for each in read if each.varies == BY_STAGE]
        self.reads_times = [each for each in read if each.varies == BY_TIME_IN_STATE]
        self.reads_steady = [each for each in read if not each.varies]
        self.stage_checks = [each for each in step.checks if _is_for_one_stage(each.expression)]
        self.steady_checks = [each for each in step.checks if not each.expression.varies]
        self.block_checks = {each.expression: each for each in step.checks}
        # An array that is freed at once leaves its place in the cache to the next one.
        last_reader = {argument: each for each in self.by_block for argument in each.arguments}
        kept = {*read, *factors}
        self.frees: dict[Expression, list[Expression]] = {each: [] for each in self.by_block}
        for each in self.by_block:
            if each not in kept:
                self.frees[last_reader.get(each, each)].append(each)
        self.fillers = {
            each: each.function for each in self.by_block if each.kind in _FILL_IN_PLACE
        }
        self.ends = [each for each in self.by_block if each.kind == EXTREME]
        self.timed = sum(bool(each.varies & BY_TIME_IN_STATE) for each in every) + len(self.ends)


def _is_of_the_stage(expression: Expression) -> bool:
    """Return whether it varies with the stage alone, and so is the same for every chunk."""
    return expression.varies == BY_STAGE and not expression.needs_draws


def _is_for_one_stage(expression: Expression) -> bool:
    return bool(expression.varies & BY_MASS or expression.varies == BY_STAGE | BY_TIME_IN_STATE)


class Runner:
    """``work`` is about how many nanoseconds one more draw takes."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.schedules = [_Schedule(step) for step in steps.steps]
        self.steady = in_order(each for schedule in self.schedules for each in schedule.steady)
        self.of_the_stage = self._in_every_stage()
        self.work = 1.0
        for stage, number in enumerate(steps.by_stage):
            schedule = self.schedules[number]
            timed = sum(each.kind in (DOT, SHIFT) for each in schedule.by_stage)
            self.work += (len(schedule.by_block) + len(schedule.by_stage)) / 2 + timed * stage

    def _in_every_stage(self) -> dict[Expression, Any]:
        values: dict[Expression, Any] = {}
        with np.errstate(all="ignore"):
            for each in in_order(e for schedule in self.schedules for e in schedule.of_the_stage):
                if each.kind == CONSTANT:
                    values[each] = np.asarray(each.content)
                elif each.arguments:
                    values[each] = each.function(*[values[argument] for argument in each.arguments])
                else:
                    values[each] = np.arange(float(len(self.steps.by_stage)))[:, None]
        return values

    def chunks(self, inputs: Mapping[str, Array]) -> Iterator[tuple[slice, Chunk]]:
        """Yield the draws a chunk at a time. Each input has one number, or one for each draw."""
        count = max(map(len, inputs.values()), default=1)
        longest = self._longest_time(inputs)
        width = max(min(_WIDEST_CHUNK, _MOST_ENTRIES // max(len(self.steady), 1)), 1)
        if timed := max(schedule.timed for schedule in self.schedules):
            cached = max(_ENTRIES_BY_TIME_IN_AN_ARRAY // longest, _NARROWEST_FOR_THE_CACHE)
            width = max(min(width, cached, _MOST_ENTRIES // (timed * longest)), 1)
        width = min(width, count)
        arrays = max(len(each.by_block) + len(each.traced) for each in self.schedules)
        entries = min(_ENTRIES_IN_AN_ARRAY, _MOST_ENTRIES // max(arrays, 1))
        length = min(max(entries // width, 1), len(self.steps.by_stage))
        buffers = Buffers((length + 1) * width)
        for start in range(0, count, width):
            draws = slice(start, min(start + width, count))
            own = {name: each[draws] if len(each) > 1 else each for name, each in inputs.items()}
            yield draws, Chunk(self, own, longest, length, buffers)

    def steady_values(self, inputs: Mapping[str, Array], longest: int) -> dict[Expression, Any]:
        """Return what is the same in every stage, for the times in a state up to ``longest``."""
        values: dict[Expression, Any] = {}
        for each in checked(self.steady):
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
        for schedule in self.schedules:
            read.update([*schedule.reads_times, *[each.arguments[0] for each in schedule.ends]])
        longest = 1
        for each in read:
            if each.varies and values[each].shape[-1] == 1:
                changes = np.flatnonzero(values[each][1:] != values[each][:-1])
                longest = max(longest, 2 + int(changes.max(initial=-1)))
        return longest


class Chunk:
    """One pass through the stages, for some draws, in blocks of ``length`` stages."""

    def __init__(
        self,
        runner: Runner,
        inputs: Mapping[str, Array],
        longest: int,
        length: int,
        buffers: Buffers,
    ) -> None:
        self._runner = runner
        self._length = length
        self.buffers = buffers
        self.width = max(map(len, inputs.values()), default=1)
        self.steady = runner.steady_values(inputs, longest)
        self._longest = longest
        self._times = 0
        self._masses: list[Array] = [np.ones(1)]
        self._now: dict[Expression, Any] = {}
        self._values: dict[int, dict[Expression, Any]] = {}
        self._so_far: dict[Expression, Array] = {}
        self._spare: list[Array] = []
        self._held: list[Array] = []
        self._filled: list[Array] = []
        self._programs: dict[int, list[Any]] = {}

    def blocks(self) -> Iterator[Block]:
        """Follow the stages, and yield what the tallies need."""
        by_stage = self._runner.steps.by_stage
        length = self._length
        for first in range(0, len(by_stage), length):
            self._masses = [mass.copy() if mass.ndim == 1 else mass for mass in self._masses]
            self.buffers.recall()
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
        # The programs refer to this chunk, whose arrays would otherwise outlive their use.
        for held in (self._programs, self._now, self._values, self._so_far, self._spare):
            held.clear()

    def _begun(self, number: int, stages: Array) -> Block:
        """Return a block with all that does not depend on the masses, and room for those."""
        schedule = self._runner.schedules[number]
        if number not in self._values:
            self._values[number] = {each: self.steady[each] for each in schedule.steady}
            for failed in schedule.steady_checks:
                _require(failed, self.steady[failed.expression], stages)
        values = self._values[number]
        for each in schedule.of_the_stage:
            values[each] = self._runner.of_the_stage[each][stages]
            if each in schedule.block_checks:
                _require(schedule.block_checks[each], values[each], stages)
        for each in schedule.by_block:
            arguments: list[Any] = [values.get(argument) for argument in each.arguments]
            if fill := schedule.fillers.get(each):
                width = max(arguments[0].shape[-1], arguments[-1].shape[-1])
                values[each] = fill(*arguments, out=self.buffers.take(len(stages), width))
            elif each.kind == EXTREME:
                values[each] = self._extreme(each, stages)
            else:
                values[each] = each.function(*arguments)
            if each in schedule.block_checks:
                _require(schedule.block_checks[each], values[each], stages)
            for done in schedule.frees[each]:
                self.buffers.give_back(values.pop(done))
        values.update(self._room_for_traces(schedule, stages))
        return Block(number, stages, values)

    def _room_for_traces(self, schedule: _Schedule, stages: Array) -> dict[Expression, Array]:
        room = {}
        if stages[-1] - stages[0] < len(stages):
            # What one stage leaves is what the next one finds, so it need not be copied.
            for slot, mass in schedule.carried_on:
                both = self.buffers.take(len(stages) + 1, self.width)
                room[slot] = both[:-1]
                room[mass] = both[1:]
        for each in schedule.traced:
            if each not in room:
                room[each] = self.buffers.take(len(stages), self.width)
        return room

    def _extreme(self, extreme: Expression, stages: Array) -> Array:
        if extreme not in self._so_far:
            so_far = self._so_far[extreme] = self.steady[extreme.arguments[0]].copy()
            # This is many times quicker than accumulating along the first axis.
            for before, row in pairwise(so_far):
                extreme.content(before, row, out=row)
        return self._so_far[extreme].take(np.minimum(stages, self._longest) - 1, axis=0)

    def _follow(self, stage: int, number: int, block: Mapping[Expression, Array], row: int) -> None:
        schedule = self._runner.schedules[number]
        now = self._now
        if number not in self._programs:
            self._programs[number] = [
                (each, self._function_of(each), each.arguments, each in schedule.filled_in_place)
                for each in schedule.by_stage
            ]
            now.update({each: self.steady[each] for each in schedule.reads_steady})
        self._times = min(stage, self._longest)
        now.update(zip(schedule.step.slots, self._masses, strict=True))
        for each in schedule.reads_rows:
            now[each] = block[each][row]
        for each in schedule.reads_times:
            now[each] = self.steady[each][: self._times]

        for each, function, arguments, is_traced in self._programs[number]:
            if is_traced:
                now[each] = function(now[arguments[0]], now[arguments[1]], out=block[each][row])
            elif len(arguments) == 2:
                now[each] = function(now[arguments[0]], now[arguments[1]])
            else:
                now[each] = function(*[now[argument] for argument in arguments])

        for failed in schedule.stage_checks:
            _require(failed, now[failed.expression], [stage])
        for each in schedule.copied:
            block[each][row] = now[each]
        self._masses = [now[each] for each in schedule.step.masses]
        self._spare += self._held
        self._held = self._filled
        self._filled = []

    def _function_of(self, expression: Expression) -> Callable[..., Any]:
        if expression.kind == SHIFT:
            return self._shift
        return _dot if expression.kind == DOT else expression.function

    def _shift(self, entering: Array, *staying: Array) -> Array:
        """Return a mass by time in state, a stage on. The last row holds all longer times too."""
        self._filled.append(
            self._spare.pop() if self._spare else np.empty((self._longest + 1, self.width))
        )
        mass = self._filled[-1][: self._times + 1]
        mass[0] = entering
        if not staying:
            mass[1:] = 0
        for first in range(0, len(staying), 4):
            stayed = np.empty_like(mass[1:]) if first else mass[1:]
            by_time, level, slope, timed = staying[first : first + 4]
            _multiply_by_linear(by_time, level, slope, timed, out=stayed)
            if first:
                mass[1:] += stayed
        if self._times < self._longest:
            return mass
        mass[-2] += mass[-1]
        return mass[:-1]


def _multiply_by_linear(
    by_time: Array, level: Array, slope: Array, timed: Array, *, out: Array
) -> None:
    if timed.ndim == 1:
        np.multiply(by_time, level, out=out)
        return
    has_level = level.any()
    # A few rows at a time stay in the cache for all three steps.
    height = max(_ENTRIES_IN_AN_ARRAY // out.shape[1], 1)
    for first in range(0, len(out), height):
        rows = slice(first, first + height)
        part = np.multiply(timed[rows], slope, out=out[rows])
        if has_level:
            part += level
        part *= by_time[rows]


def _dot(by_time: Array, factor: Array) -> Any:
    if factor.shape[-1] == 1:
        return factor[:, 0] @ by_time
    return np.einsum("ij,ij->j", by_time, factor)


def _require(failed: Check, values: Array, stages: Sequence[int] | Array) -> None:
    """Refuse values that are negative or undefined. Rows are these stages, if they are several."""
    if not values.min() >= -_ROUNDING:
        row, draw = np.argwhere(~(np.atleast_2d(values) >= -_ROUNDING))[0].tolist()
        raise Invalid(failed, int(stages[min(row, len(stages) - 1)]), draw)
