"""Condensation (Zhang 1994, chapter 9): a soluble network as a tree of Markov decision processes.

Each decision's tail is a section. Its states are the rows of the decision's requisite
observations, its rewards come from the tail's own value nodes, and it leads to the sections of
the later decisions that the tail has absorbed. Taken in order, a section is worked out only for
the states that the one before can reach, and the next states are grown one node at a time with
the impossible ones dropped. So no table over all the observations is ever built.

It is exact, and its cost grows with the states that can occur.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.chunks import in_order
from decisionnet.core.expectation import ExpectationPlan
from decisionnet.core.policies import NumberedRule, Rules
from decisionnet.core.problem import Problem
from decisionnet.core.tail_plan import BestOption, Chooser, Operands
from decisionnet.errors import ModelError, short_of_time
from decisionnet.graph import DECISION, Nodes, Peeling, Tail
from decisionnet.solvers.induction import Step, backward_induction
from decisionnet.tensor import Array, Factor, size_of
from decisionnet.tensor.rows import distinct_rows, every_row, with_column

_JOB = "Condensing the network"
_TOO_LONG = f"{_JOB} would take too long."
_CHUNK_ENTRIES = 2**22
_MOST_OPERATIONS_PER_SECOND = 5 * 10**8
_NEGLIGIBLE_SECONDS = 0.001
_LARGEST_DENSE_RULE = 2**12


class Moves(NamedTuple):
    """A sparse matrix: from ``source``, which is state * options + option, to a next state."""

    source: Array
    target: Array
    probability: Array


@dataclass
class Section:
    """``states`` has a column for each observed node. The start has no decision and one option."""

    decision: int | None
    observed: Nodes
    states: Array
    allowed: Array
    rewards: Array
    moves: dict[int, Moves] = field(default_factory=dict)


class _Work(NamedTuple):
    """All that one section needs, so that it can be sent to another process."""

    decision: int | None
    observed: Nodes
    allowed: Factor
    rewards: list[Factor]
    tables: list[Factor]
    following: dict[int, Nodes]
    sizes: dict[int, int]
    tag: float
    budget: Budget
    held: int = 0
    """The entries that are already in use."""

    def with_rows(self, count: int, columns: int) -> _Work:
        """With room set aside for such rows, their copies, and the keys that sort them."""
        held = self.held + count * (3 * columns // 2 + 10)
        self.budget.require(held, _JOB)
        return self._replace(held=held)


Computed = tuple[Section, dict[int, Array]]
"""A section, and the states that its moves lead to."""


def condense_tails(
    problem: Problem, tails: list[Tail], budget: Budget, *, side_by_side: bool = False
) -> list[Section]:
    """Return the sections of these tails, earliest first, with only the states that can occur.

    If they go ``side_by_side`` through an executor, each is worked out for every state and then
    cut down.
    """
    observed = {tail.decision: tail.observed for tail in tails}
    works = [_work(problem, tail, observed, budget) for tail in checked(reversed(tails))]
    whole: Iterator[Computed] | None = None
    if side_by_side and budget.executor:
        whole = in_order(_for_every_state, [(work,) for work in works], budget.executor)
    reached: dict[int | None, Array] = {}
    sections = []
    held = 0
    for work in works:
        work = work._replace(held=held + sum(each.size for each in reached.values()) // 2)
        # The start, and a decision that affects no value, follow no other section.
        states = reached.pop(work.decision) if work.decision in reached else _every_state(work)
        if len(states) > _LARGEST_DENSE_RULE and budget.should_stop():
            raise short_of_time(_TOO_LONG)
        section, onward = (
            _compute(work, states) if whole is None else _cut(*next(whole), states, work)
        )
        sections.append(section)
        reached.update(onward.items())
        held += states.size // 2 + 2 * section.rewards.size
        held += sum(3 * len(moves.source) for moves in section.moves.values())
        budget.require(held, _JOB)
    return sections


def fewest_states(problem: Problem, observed: Nodes) -> int:
    """At least this many rows of ``observed`` can occur."""
    fewest = 1
    for node in observed:
        table = problem.tables.get(node)
        possible = problem.sizes[node] if table is None else np.count_nonzero(table.array, axis=-1)
        fewest *= int(np.min(possible))
    return fewest


class _Fold(NamedTuple):
    """One section as a step of backward induction. Its operands are the values of the next ones."""

    section: Section

    def run(self, operands: Operands, unit: float) -> Array:
        expected = self.section.rewards.flatten()
        for place, (source, target, probability) in enumerate(self.section.moves.values()):
            expected += np.bincount(source, probability * operands[place][target], len(expected))
        return expected.reshape(self.section.allowed.shape).T

    def choose(
        self, decision: int, operands: Operands, unit: float, allowed: Array | None, choose: Chooser
    ) -> tuple[Array, Array]:
        return choose(decision, np.where(self.section.allowed.T, self.run(operands, unit), -np.inf))


def solve_sections(problem: Problem, sections: list[Section]) -> tuple[float, Rules]:
    """Fold back. The rules list only the states that can occur, unless they are small."""
    steps = [
        Step(Tail(section.decision, (), [*section.moves], [], []), (_ASKED, _ROW), _Fold(section))
        for section in reversed(sections)
    ]
    (start,), choices = backward_induction(steps, {}, problem.tag, BestOption(problem.residue))
    rules = {}
    for section in sections:
        decision = section.decision
        if decision is None:
            continue
        chosen = choices[decision].options
        rules[decision] = NumberedRule(section.observed, chosen, section.states)
        if size_of(section.observed, problem.sizes) <= _LARGEST_DENSE_RULE:
            dense = np.asarray(problem.allowed(decision, section.observed).argmax(axis=-1))
            dense[tuple(section.states.T)] = chosen if section.observed else chosen[0]
            rules[decision] = NumberedRule(section.observed, dense)
    return float(start.item()), rules


def _work(
    problem: Problem, tail: Tail, observed: Mapping[int | None, Nodes], budget: Budget
) -> _Work:
    solved = [value for value in tail.values if problem.graph.kinds[value] == DECISION]
    rewards = [problem.tables[value] for value in tail.values if value not in observed]
    tables = [problem.tables[node] for node in tail.tables]
    allowed = Factor((-1,), np.ones(1, dtype=bool))
    if tail.decision is not None:
        conditions = problem.graph.conditions.get(tail.decision, ())
        allowed = Factor((*conditions, tail.decision), problem.allowed(tail.decision, conditions))
    axes = {*tail.observed, *[axis for table in rewards + tables for axis in table.axes]}
    sizes = {axis: problem.sizes[axis] for axis in axes}
    following = {decision: observed[decision] for decision in solved}
    return _Work(
        tail.decision,
        tail.observed,
        allowed,
        rewards,
        tables,
        following,
        sizes,
        problem.tag,
        budget,
    )


def _every_state(work: _Work) -> Array:
    shape = [work.sizes[node] for node in work.observed]
    work.budget.require(work.held + math.prod(shape) * (len(shape) + 1) * 2, _JOB)
    return every_row(shape)


def _for_every_state(work: _Work) -> Computed:
    return _compute(work, _every_state(work))


def _cut(whole: Section, onward: dict[int, Array], states: Array, work: _Work) -> Computed:
    """From a section over every state, the part for these."""
    shape = [work.sizes[node] for node in work.observed]
    kept = states @ np.cumprod([1, *shape[::-1]])[-2::-1]
    renumbered = np.full(len(whole.states), -1)
    renumbered[kept] = np.arange(len(kept))
    section = Section(
        work.decision, work.observed, states, whole.allowed[kept], whole.rewards[kept]
    )
    for decision, (source, target, probability) in whole.moves.items():
        state, option = np.divmod(source, whole.allowed.shape[1])
        used = renumbered[state] >= 0
        targets, places = np.unique(target[used], return_inverse=True)
        sources = renumbered[state[used]] * whole.allowed.shape[1] + option[used]
        section.moves[decision] = Moves(sources, places, probability[used])
        onward[decision] = onward[decision][targets]
    return section, onward


def _compute(work: _Work, states: Array) -> Computed:
    allowed = work.allowed.gathered(work.observed, states)
    listing = work.with_rows(int(np.count_nonzero(allowed)), len(work.observed) + 1)
    state, option = np.nonzero(allowed)
    sources = state * allowed.shape[1] + option
    columns = (*work.observed, work.allowed.axes[-1])
    rows = with_column(states[state], option)
    rewards = np.zeros(allowed.shape)
    rewards.flat[sources] = _expected(listing, columns, rows, work.rewards, 1)[:, 0]
    section = Section(work.decision, work.observed, states, allowed, rewards)
    onward = {}
    for decision, observed in work.following.items():
        source = sources
        probability = np.ones(len(rows))
        known = columns
        grown = rows
        for node in sorted(set(observed).difference(columns)):
            size = work.sizes[node]
            growing = work.with_rows(len(grown) * size, len(known) + 1)
            asked = (node, _ASKED)
            chances = _expected(growing, known, grown, [Factor(asked, np.eye(size))], size)
            row, outcome = np.nonzero(chances)
            source = source[row]
            probability = probability[row] * chances[row, outcome]
            known = (*known, node)
            grown = with_column(grown[row], outcome)
        onward[decision], target = distinct_rows(grown[:, [known.index(n) for n in observed]])
        section.moves[decision] = Moves(source, target, probability)
    return section, onward


# Axes that are not nodes: the rows, the state asked about, and a stand-in of size 1 for the own
# axis of a node that is known.
_ROW = -2
_ASKED = -3
_KNOWN = -4


def _expected(work: _Work, columns: Nodes, rows: Array, values: list[Factor], asked: int) -> Array:
    """Return the expected sum of ``values`` given each row, with the rows as the batch axis."""
    factors = values + work.tables
    known = set(columns)
    local = {_ROW: 0, _ASKED: 1, _KNOWN: 2}
    scopes = []
    for place, factor in enumerate(factors):
        axes = [axis for axis in factor.axes if axis not in known]
        if len(axes) < len(factor.axes):
            axes.insert(0, _ROW)
        if place >= len(values) and factor.axes[-1] in known:
            axes.append(_KNOWN)
        scopes.append(tuple([local.setdefault(axis, len(local)) for axis in axes]))
    hidden = [work.sizes[axis] for axis in list(local)[3:]]

    def planned(count: int) -> tuple[ExpectationPlan, int]:
        sizes = [count, asked, 1, *hidden]
        plan = ExpectationPlan(scopes, len(values), 3, sizes, work.budget, all_needed=False)
        return plan, plan.peak + sum(size_of(scope, sizes) for scope in scopes if 0 in scope)

    chunk = max(len(rows), 1)
    plan, peak = planned(chunk)
    while chunk > 1 and (peak > _CHUNK_ENTRIES or not work.budget.fits(work.held + 2 * peak)):
        plan, peak = planned(chunk := (chunk + 3) // 4)
    work.budget.require(work.held + peak, _JOB)
    seconds = plan.operations * len(rows) / chunk / _MOST_OPERATIONS_PER_SECOND
    if seconds > max(work.budget.seconds_left, _NEGLIGIBLE_SECONDS):
        raise short_of_time(_TOO_LONG)
    parts = [np.zeros((0, asked))]
    for start in checked(range(0, len(rows), chunk)):
        some = rows[start : start + chunk]
        plan = plan if len(some) == chunk else planned(len(some))[0]
        parts.append(plan.run(_Gathered(factors, scopes, columns, some), work.tag)[..., 0])
    return np.concatenate(parts)


class _Gathered(dict[int, Array]):
    """Each table's slices for some rows, taken only if the plan asks for it."""

    def __init__(self, factors: list[Factor], scopes: list[Nodes], columns: Nodes, rows: Array):
        self.factors = factors
        self.scopes = scopes
        self.columns = columns
        self.rows = rows

    def __missing__(self, place: int) -> Array:
        factor = self.factors[place]
        scope = self.scopes[place]
        table = factor.gathered(self.columns, self.rows) if 0 in scope else factor.array
        return self.setdefault(place, table[..., None] if 2 in scope else table)


def all_tails(problem: Problem) -> list[Tail]:
    """Every tail and then the last, or an error if the decisions cannot be taken one at a time."""
    peeling = Peeling(problem.graph)
    tails = [tail._replace(connected=()) for tail in peeling]
    if peeling.undecided:
        raise not_soluble("be condensed")
    return [*tails, peeling.last_tail()]


def not_soluble(what: str) -> ModelError:
    return ModelError(
        f"the network cannot {what}: some decisions depend on each other, so none of them can be "
        "solved first. `check` names them, and the arcs that would untangle them."
    )
