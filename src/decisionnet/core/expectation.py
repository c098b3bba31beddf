"""The arithmetic of one tail: the expected total of its value nodes for each row and option.

    Q(observed, option) = sum over value nodes v of E[v | observed, option]

Each value node is contracted with only the tables that it needs. Where an observed node's own
table is among them, the result is divided by the probability of the observations; 0/0 is a row
that cannot occur, and is left at 0. A plan depends on the tail's shape alone, so the stages of a
repeating model share one.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.tail_plan import Operands, TailPlan
from decisionnet.graph import reachable
from decisionnet.tensor import Alignment, Array, Axes, Plan, Sizes, plan_contraction, size_of
from decisionnet.tensor.groups import plan_in_groups
from decisionnet.tensor.plan import STEP_OVERHEAD
from decisionnet.tensor.slicing import SlicedPlan, plan_within

# Adding a table into a larger one beats a contraction of its own up to about this size.
_LARGEST_MERGED = 20_000
# Past this many terms they are contracted together, since each may repeat a long chain.
_MOST_SEPARATE_TERMS = 12


class _Term(NamedTuple):
    """A value node's table, and smaller ones over some of the same axes that are added to it."""

    leader: int
    merged: list[tuple[int, Alignment]]

    def table(self, operands: Operands) -> Array:
        total = operands[self.leader]
        for operand, align in self.merged:
            total = total + align(operands[operand])
        return total


class _Expectation(NamedTuple):
    """One contraction of terms and tables. Several terms are tagged: see ``tag_for``."""

    terms: Sequence[_Term]
    tables: Sequence[int]
    plan: Plan | SlicedPlan
    align: Alignment

    def run(self, operands: Operands, tag: float) -> Array:
        inputs = [term.table(operands) for term in self.terms]
        is_tagged = len(inputs) > 1
        if is_tagged:
            inputs = [tagged(table, tag) for table in inputs]
        for table in self.tables:
            inputs.append(operands[table])
        result = self.plan.result(inputs)
        return self.align(result.imag / tag if is_tagged else result)


class ExpectationPlan(TailPlan):
    """The plan for an expected sum. It runs with the problem's tag as its unit.

    ``all_needed`` is false if some of the tables may be of no use to any of the values.
    """

    def __init__(
        self,
        scopes: Sequence[Axes],
        values: int,
        kept: int,
        sizes: Sizes,
        budget: Budget,
        *,
        all_needed: bool = True,
        room: float = math.inf,
    ) -> None:
        self.all_needed = all_needed
        self.room = room - 2 * size_of(range(kept), sizes)
        self.scopes = scopes
        self.sizes = sizes
        self.keep = tuple(range(kept))
        self.shape = tuple(sizes[:kept])
        self.tables = range(values, len(scopes))
        self.table_of = {scopes[table][-1]: table for table in self.tables}
        self.direct: list[tuple[int, Alignment]] = []
        terms: list[_Term] = []
        hosts: dict[int, _Term] = {}
        for value in sorted(range(values), key=lambda v: -len(scopes[v])):
            scope = scopes[value]
            if (hidden := max(scope, default=-1)) < kept:
                self.direct.insert(0, (value, Alignment(scope, self.keep)))
            elif (host := hosts.get(hidden)) and set(scope) <= set(scopes[host.leader]):
                host.merged.append((value, Alignment(scope, scopes[host.leader])))
            else:
                terms.append(_Term(value, []))
                if size_of(scope, sizes) <= _LARGEST_MERGED:
                    for axis in scope:
                        hosts.setdefault(axis, terms[-1])

        # Expectations that are divided by the same probability are added up first.
        self.parts: dict[tuple[int, ...], tuple[_Expectation | None, list[_Expectation]]] = {}
        for expectation in self._expectations(terms, budget):
            evidence = self._ancestral(self._evidence(expectation.tables))
            if evidence not in self.parts:
                self.parts[evidence] = (self._contraction((), evidence) if evidence else None, [])
            self.parts[evidence][1].append(expectation)

        self.entries = size_of(self.keep, sizes)
        self.operations = self.entries * (values + 2)
        self.peak = 0
        self.effort = self.operations + 5 * STEP_OVERHEAD
        for probability, expectations in self.parts.values():
            for each in [*expectations, probability] if probability else expectations:
                width = 2 if len(each.terms) > 1 else 1
                self.operations += each.plan.operations * width**2
                self.effort += each.plan.effort * width**2
                self.peak = max(self.peak, each.plan.peak * width)
        # Q, the part being added to it, and their sum.
        self.peak = max(self.peak + 2 * self.entries, 3 * self.entries)

    def run(self, operands: Operands, unit: float) -> Array:
        tag = unit
        total: Array | None = None
        for operand, align in self.direct:
            part = align(operands[operand])
            total = part if total is None else total + part
        for probability, expectations in self.parts.values():
            part = expectations[0].run(operands, tag)
            for expectation in expectations[1:]:
                part = part + expectation.run(operands, tag)
            if probability is not None:
                chance = probability.run(operands, tag)
                part = part / np.where(chance > 0, chance, 1.0)
                # The quotient is a new table, so adding into it spares another.
                if total is not None and part.shape == self.shape:
                    part += total
                    total = None
            total = part if total is None else part + total
        if total is None:
            return np.zeros(self.shape)
        return total if total.shape == self.shape else np.broadcast_to(total, self.shape)

    def using_sparse(self, fixed: Mapping[int, Array]) -> ExpectationPlan:
        """Return the plan for when these operands are always these tables."""

        def bound(each: _Expectation) -> _Expectation:
            inputs = {
                len(each.terms) + i: fixed[t] for i, t in enumerate(each.tables) if t in fixed
            }
            assert isinstance(each.plan, Plan)
            return each._replace(plan=each.plan.using_sparse(inputs))

        plan = copy.copy(self)
        plan.parts = {
            key: (chance, [*map(bound, parts)]) for key, (chance, parts) in self.parts.items()
        }
        return plan

    def _expectations(self, terms: list[_Term], budget: Budget) -> list[_Expectation]:
        if len(terms) == 1 and self.all_needed:
            return [self._contraction(terms, self.tables)]
        if len(terms) <= _MOST_SEPARATE_TERMS:
            return [self._expectation([term]) for term in terms]
        planned: dict[Plan | SlicedPlan, _Expectation] = {}

        def plan_for(group: Sequence[_Term]) -> Plan | SlicedPlan:
            expectation = self._expectation(group)
            planned[expectation.plan] = expectation
            return expectation.plan

        terms.sort(key=lambda term: term.leader)
        return [planned[plan] for _, plan in plan_in_groups(terms, plan_for, budget, width=2)]

    def _contraction(self, terms: Sequence[_Term], tables: Sequence[int]) -> _Expectation:
        scopes = [self.scopes[operand] for operand in (*[term.leader for term in terms], *tables)]
        plan: Plan | SlicedPlan
        if self.room == math.inf:
            plan = plan_contraction(scopes, self.keep, self.sizes)
        else:
            plan = plan_within(scopes, self.keep, self.sizes, self.room / (2 if terms[1:] else 1))
        return _Expectation(terms, tables, plan, Alignment(plan.result_axes, self.keep))

    def _expectation(self, terms: Sequence[_Term]) -> _Expectation:
        """Return the contraction of these terms with only the tables that they need.

        Those are ancestors of the terms or the evidence, and linked to the terms through hidden
        nodes.
        """
        kept = len(self.keep)
        start = [axis for term in terms for axis in self.scopes[term.leader] if axis >= kept]
        evidence = self._evidence(self.tables)
        tables = list(self._ancestral([*evidence, *[self.table_of[axis] for axis in start]]))
        if evidence:
            links: list[list[int]] = [[] for _ in self.sizes]
            for table in tables:
                hidden = [axis for axis in self.scopes[table] if axis >= kept]
                for axis in hidden:
                    links[axis].extend(hidden)
            linked = reachable(links, start)
            tables = [table for table in tables if not linked.isdisjoint(self.scopes[table])]
        return self._contraction(terms, tables)

    def _evidence(self, tables: Sequence[int]) -> list[int]:
        return [table for table in tables if self.scopes[table][-1] < len(self.keep)]

    def _ancestral(self, tables: Sequence[int]) -> tuple[int, ...]:
        """Return these tables, and those of the hidden nodes that they depend on."""
        found = set(tables)
        stack = list(found)
        while stack:
            for axis in self.scopes[stack.pop()]:
                if axis >= len(self.keep) and (table := self.table_of[axis]) not in found:
                    found.add(table)
                    stack.append(table)
        return tuple(sorted(found))


def tag_for(scale: float) -> float:
    """Return a factor that makes any sum of utilities of this size negligible beside 1.

    Giving each value node the complex table ``1 + i * tag * utility`` turns their sum into a
    product, to within rounding. One contraction then holds the probability in its real part, and
    ``tag`` times the probability-weighted total in its imaginary part.
    """
    return math.ldexp(1.0, -70 - max(math.frexp(scale)[1], -900))


def tagged(amounts: Array, tag: float) -> Array:
    """Return a value table as the complex factor that ``tag_for`` describes."""
    return np.asarray(1 + 1j * tag * amounts)
