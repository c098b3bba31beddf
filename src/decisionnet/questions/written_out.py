"""How much of a staged model must be written out, and what that leaves off."""

from __future__ import annotations

from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.stages import ENDLESS, MOST_UNROLLED_NODES
from decisionnet.errors import LimitError
from decisionnet.model.criteria import weight_of
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.nodes import tables_of
from decisionnet.model.policy import Policy
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.outcomes.plain import Outcome, follow
from decisionnet.questions.outcomes.staged import NEGLIGIBLE, forward_pass, stages_that_count
from decisionnet.solvers.staged.backward import BackwardPass
from decisionnet.tensor import Factor

_NEGLIGIBLE_WHEN_SHOWN = 1e-8


class WrittenOut:
    """``plain`` is ``net`` unrolled.

    With no end it stops after ``stages``, once what is left is ``negligible`` beside one stage's
    worth. That is at most ``left_off``. A caller who accounts for the rest may name the ``stages``.
    """

    def __init__(
        self,
        net: Network,
        given: Given | None,
        negligible: float = NEGLIGIBLE,
        *,
        stages: int | None = None,
    ) -> None:
        require_network(net)
        net.require_tables()
        self.net = net
        self.left_off = 0.0
        self.stages = stages
        self.findings = read_findings(net, given)
        if isinstance(net, StagedNetwork) and net.clock.horizon is None and stages is None:
            discount = net.staged.longest_discount
            self.stages = stages_that_count(net, self.findings, negligible)
            self.left_off = _most_per_stage(net) * discount ** (self.stages - 1) / (1 - discount)
        if (self.stages or 0) * len(net.nodes) > MOST_UNROLLED_NODES:
            raise LimitError(
                f"The model has no end, and its discount is so slight that {self.stages:,} stages "
                "would count."
            )
        self.plain = net.written_out(self.stages)


def backward_pass(
    net: Network, policy: Policy, given: Given | None, budget: Budget, **options: Any
) -> BackwardPass | None:
    """Return the pass back through the stages under a policy of rules, if that applies."""
    if not isinstance(net, StagedNetwork) or net.attitude:
        return None
    net.require_tables()
    net.staged.require_a_limit()
    forward = forward_pass(net, policy, read_findings(net, given), budget)
    return BackwardPass(forward, **options) if forward else None


def first_decisions(
    net: Network, policy: Policy, count: int, budget: Budget
) -> tuple[WrittenOut, Outcome]:
    """Return a policy followed in a network that has over ``count`` of its decisions, or all.

    Where stages can be left off, a value table stands for what the policy earns in them.
    """
    stages = count + 1
    backward = None
    if isinstance(net, StagedNetwork) and stages < (net.clock.horizon or ENDLESS):
        decides_in_each = any(net[name].at is None for name in net.decisions)
        if decides_in_each:
            backward = backward_pass(net, policy, policy.given, budget, at_least=stages)
    if backward is None:
        model = WrittenOut(net, policy.given, _NEGLIGIBLE_WHEN_SHOWN)
        return model, follow(model.plain, policy, model.findings, budget)

    assert isinstance(net, StagedNetwork)
    model = WrittenOut(net, policy.given, stages=stages)
    rest = next(each for each in backward if each.stage == stages)
    numbers = net.staged.layout(stages).numbers
    axes = tuple([numbers[net.staged.structure.copy(node, stages)] for node in rest.held])
    return model, follow(model.plain, policy, model.findings, budget, [Factor(axes, rest.to_come)])


def _most_per_stage(net: StagedNetwork) -> float:
    return sum(
        abs(weight_of(net[name], net.criteria))
        * net.clock.periods_in_a_stage(net[name].per)
        * max(float(np.abs(table).max()) for table in tables_of(net[name]) if table is not None)
        for name in net.values
    )
