"""Backward induction: the one loop that solves decisions, last first (Zhang 1994, EVALUATE1).

Each step gives Q, the worth of each option in each row of the decision's observations. The rule
takes an option in each row, and what that is worth becomes a value table for the steps that follow.
The result is exact. Steps differ only in how they work Q out: by contraction, as a certain
equivalent, in slices, or over a list of the states that can occur.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Generic, NamedTuple, Protocol, TypeVar

from decisionnet.budget import check
from decisionnet.core.policies import NumberedRule, Rules
from decisionnet.core.tail_plan import Chooser, Operands
from decisionnet.graph import Tail
from decisionnet.tensor import Array, Axes, Factor


class StepPlan(Protocol):
    """The arithmetic of one step. ``TailPlan`` describes it."""

    def run(self, operands: Operands, unit: float) -> Array: ...

    def choose(
        self, decision: int, operands: Operands, unit: float, allowed: Array | None, choose: Chooser
    ) -> tuple[Array, Array]: ...


S = TypeVar("S", bound=StepPlan, covariant=True)


class Step(NamedTuple, Generic[S]):
    tail: Tail
    axes: Axes
    """Q's axes: the decision, the scenarios if there are any, and the observations."""
    plan: S


def backward_induction(
    steps: Iterable[Step[StepPlan]], tables: dict[int, Factor], unit: float, choose: Chooser
) -> tuple[list[Array], Rules]:
    """Run the steps, and return the results of those that have no decision, and the rules.

    In ``tables``, a decision's entry says which options are allowed until it has been solved, and
    then holds its value. Each value table is taken out as it is used, which frees its memory.
    """
    totals = []
    rules = {}
    for tail, axes, plan in steps:
        check()
        operands = [tables.pop(value).array for value in tail.values]
        for node in tail.tables:
            operands.append(tables[node].array)
        decision = tail.decision
        if decision is None:
            totals.append(plan.run(operands, unit))
            continue
        allowed = tables[decision].aligned(axes) if decision in tables else None
        best, chosen = plan.choose(decision, operands, unit, allowed, choose)
        rules[decision] = NumberedRule(axes[1:], chosen)
        tables[decision] = Factor(axes[1:], best)
        del best
    return totals, rules
