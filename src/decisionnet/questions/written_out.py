"""How much of a model with no end must be written out, and what that leaves off."""

from __future__ import annotations

import numpy as np

from decisionnet.core.stages import MOST_UNROLLED_NODES
from decisionnet.errors import LimitError
from decisionnet.model.criteria import weight_of
from decisionnet.model.findings import read_findings
from decisionnet.model.given import Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.nodes import tables_of
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.outcomes.staged import NEGLIGIBLE, stages_that_count


class WrittenOut:
    """``plain`` is ``net`` unrolled.

    With no end it stops after ``stages``, once what is left is ``negligible`` beside one stage's
    worth. That is at most ``left_off``.
    """

    def __init__(self, net: Network, given: Given | None, negligible: float = NEGLIGIBLE) -> None:
        require_network(net)
        net.require_tables()
        self.net = net
        self.left_off = 0.0
        self.stages: int | None = None
        self.findings = read_findings(net, given)
        if isinstance(net, StagedNetwork) and net.clock.horizon is None:
            discount = net.staged.longest_discount
            self.stages = stages_that_count(net, self.findings, negligible)
            self.left_off = _most_per_stage(net) * discount ** (self.stages - 1) / (1 - discount)
        if (self.stages or 0) * len(net.nodes) > MOST_UNROLLED_NODES:
            raise LimitError(
                f"The model has no end, and its discount is so slight that {self.stages:,} stages "
                "would count."
            )
        self.plain = net.written_out(self.stages)


def _most_per_stage(net: StagedNetwork) -> float:
    return sum(
        abs(weight_of(net[name], net.criteria))
        * net.clock.periods_in_a_stage(net[name].per)
        * max(float(np.abs(table).max()) for table in tables_of(net[name]) if table is not None)
        for name in net.values
    )
