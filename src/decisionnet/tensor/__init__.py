"""Contraction of tables with named axes: plan first, then run."""

from decisionnet.tensor.factor import SCENARIO, Alignment, Array, Axes, Factor, Sizes, size_of
from decisionnet.tensor.order import eliminate
from decisionnet.tensor.plan import Plan, plan_contraction, plan_reverse

__all__ = [
    "SCENARIO",
    "Alignment",
    "Array",
    "Axes",
    "Factor",
    "Plan",
    "Sizes",
    "eliminate",
    "plan_contraction",
    "plan_reverse",
    "size_of",
]
