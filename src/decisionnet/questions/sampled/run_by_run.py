"""Histories in which each run has its own draw of the parameters.

The network at the base values gives the nodes and the policy. A table that uses an uncertain
parameter is worked out only in the row that each run is in, so the cost is the runs times the
nodes, however large the tables are. The runs are independent.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.policies import RuleTables
from decisionnet.errors import BadDraw, Fault
from decisionnet.model.continuous.varying import Spread, certain
from decisionnet.model.controller import Controller
from decisionnet.model.criteria import weight_of
from decisionnet.model.nodes import Value
from decisionnet.model.parameters.collection import Values
from decisionnet.model.parameters.rows_met import RowsMet
from decisionnet.model.parameters.scenarios import origins_of_formulas, require_filled_rows
from decisionnet.model.policy import Policy
from decisionnet.questions.outcomes.plain import follow
from decisionnet.questions.outcomes.steps import require_allowed_runs
from decisionnet.questions.sampled.model import SampledModel
from decisionnet.solvers.simulator import SimulatedRuns, in_batches, simulate_runs
from decisionnet.tensor import Array


def goes_run_by_run(model: SampledModel, policy: Policy, budget: Budget) -> bool:
    """Return whether only tables vary with the draw, and nothing that is known bears on it."""
    net = model.stated
    are_plain_choices = all(
        name in net.decisions and not net[name].given and not net[name].forbidden
        for name in model.findings
    )
    return (
        are_plain_choices
        and net.has_fixed_order
        and not (net.numeric or net.constraints or net.duration)
        and not isinstance(policy, Controller)
        and not model.needs_a_model_for_each_draw(budget)
    )


class DrawnRuns(NamedTuple):
    runs: SimulatedRuns
    parameters: Mapping[str, Array]


class RunByRun:
    """A policy in ``plain``, which is the model's first ``stages`` written out."""

    def __init__(
        self, model: SampledModel, policy: Policy, stages: int | None, budget: Budget
    ) -> None:
        net = model.stated
        require_filled_rows(net, model.parts)
        self.plain = net.earned_in(stages)
        self._followed = RuleTables(follow(self.plain, policy, model.findings, budget).rules)
        self._sources = model.sources(is_widened=False)
        self._varied = {
            self.plain.numbers[name]: origin
            for name, origin in origins_of_formulas(net, stages and stages + 1).items()
            if name in self.plain
            if origin.table.formulas and not origin.table.formulas.names.isdisjoint(model.parts)
            if len(origin.table.formulas.own) != 1
        }
        self._shared: dict[tuple[str, int | None], Array] = {}

    def batches(self, runs: int, seed: int, budget: Budget) -> Iterator[DrawnRuns]:
        return in_batches(self._batch, self.plain.problem, runs, seed, budget)

    def _batch(self, runs: int, rng: np.random.Generator) -> DrawnRuns:
        scores = rng.standard_normal((len(self._sources.dimensions), runs))
        parameters = self._sources.at(scores).parameters
        values = self._sources.net.parameters.inputs(parameters)
        own = {node: partial(self._rows, node, values, runs) for node in self._varied}
        problem = self.plain.problem
        simulated = simulate_runs(problem, self._followed, runs, rng, rows_by_run=own)
        require_allowed_runs(self.plain, problem, simulated.states)
        return DrawnRuns(simulated, parameters)

    def _rows(self, number: int, values: Values, runs: int, drawn: Mapping[int, Array]) -> Array:
        plain = self.plain
        node = plain[plain.names[number]]
        owner, table, share = self._varied[number]
        assert table.formulas is not None
        # Nothing waits for a parent that has one state, so it may not have been drawn yet.
        first = np.zeros(runs, dtype=int)
        states = [drawn.get(plain.numbers[parent], first) for parent in node.given]
        rows = RowsMet(table.formulas, table.stage, states, values, self._shared).entries(runs)
        for run in np.flatnonzero(np.isnan(rows[:, 0]))[:1]:
            # The whole table at that one draw is refused in the words of any other check.
            point = {name: certain(each[run]) for name, each in values.items() if np.ndim(each)}
            Spread(owner, table, point).table()
            raise BadDraw(Fault("one of its rows is not valid in some draw.", owner.name))
        if isinstance(node, Value):
            return share * plain.sign * weight_of(node, plain.criteria) * rows
        return rows
