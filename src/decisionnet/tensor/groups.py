"""Many questions about one product of tables, answered by one plan or by a few."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from decisionnet.budget import Budget
from decisionnet.tensor import Plan
from decisionnet.tensor.slicing import SlicedPlan

T = TypeVar("T")


P = TypeVar("P", bound=Plan | SlicedPlan)


# A shared plan that costs more than this for each question is compared with two half plans.
_CHEAP_PER_QUESTION = 2_000_000


def plan_in_groups(
    questions: Sequence[T],
    plan_for: Callable[[Sequence[T]], P],
    budget: Budget,
    width: int = 1,
    job: str | None = None,
) -> list[tuple[Sequence[T], P]]:
    """Answer the questions with one plan if that is cheap, and otherwise with several.

    Asking together saves repeating a long network for each question. Asking apart lets each
    leave out more of a wide one. ``width`` is 2 where the tables are complex. If the ``job``
    is named, it is refused as soon as one question is found that does not fit.
    """
    plan = plan_for(questions)
    fits = budget.fits(width * plan.peak)
    if job and len(questions) < 2:
        budget.require(width * plan.peak, job)
    if len(questions) < 2 or (fits and plan.operations <= _CHEAP_PER_QUESTION * len(questions)):
        return [(questions, plan)]
    middle = len(questions) // 2
    # Later questions have more above them, so those are the likelier to be refused.
    later = plan_in_groups(questions[middle:], plan_for, budget, width, job)
    halves = [*plan_in_groups(questions[:middle], plan_for, budget, width, job), *later]
    if fits and plan.effort <= sum(half.effort for _, half in halves):
        return [(questions, plan)]
    return halves
