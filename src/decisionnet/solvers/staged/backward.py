"""Goes back through the stages under a policy, from the joints that the forward pass met.

Each stage is the forward pass's contraction, with what is still to come as one more value table.
Its reverse pass gives what is to come from the stage before, and the derivative of the total by
every entry of the stage's tables. Both are exact, in time linear in the stages. With no end, the
last stage stands for all that repeat it, by one linear system in each direction.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from decisionnet.budget import checked
from decisionnet.core.constants import constant_in, less_constant
from decisionnet.core.expectation import tag_for, tagged
from decisionnet.core.references import Lagged
from decisionnet.graph import CHANCE, VALUE
from decisionnet.solvers.recurrence import solve_recurrence
from decisionnet.solvers.staged.forward import ForwardPass, Passed, Planned
from decisionnet.tensor import Array, Plan, plan_reverse


class PassedBack(NamedTuple):
    """One stage, in today's value.

    ``to_come`` is the total from this stage on, for each state of the nodes that are ``held``.
    ``slopes`` has the total's derivative by each chance node's table, and for each value node the
    probability of each row.
    """

    stage: int
    held: tuple[Lagged, ...]
    to_come: Array
    slopes: dict[int, Array]


class BackwardPass:
    """A pass from the last stage to the first. With no end it covers ``at_least`` so many.

    With ``without_constants`` the totals leave out what every row of a value table shares, which
    would otherwise take up the digits of the slopes.
    """

    def __init__(
        self, forward: ForwardPass, *, at_least: int = 0, without_constants: bool = False
    ) -> None:
        self._forward = forward
        self._problem = problem = forward.problem
        self._without_constants = without_constants
        self._plans: dict[int, Plan] = {}
        self._passed: list[Passed] = []
        steady = max(problem.source.settles, forward.policy.last_change, at_least)
        entries = 0
        for stage, passed in enumerate(forward):
            self._passed.append(passed)
            entries += passed.joint.size
            forward.budget.require(entries, "Going back through the stages")
            if problem.horizon is None and stage > steady and passed.repeats:
                break

    @property
    def stages(self) -> int:
        """How many stages it covers."""
        return self._problem.horizon or len(self._passed)

    def __iter__(self) -> Iterator[PassedBack]:
        last = len(self._passed) - 1
        to_come = np.zeros(())
        for stage in checked(range(last, -1, -1)):
            planned = self._passed[stage].planned
            if stage == last and self._problem.horizon is None:
                to_come, slopes = self._for_ever(stage)
            else:
                rewards = self._rewards(planned, stage)
                to_come, slopes = self._run(planned, self._passed[stage].joint, rewards, to_come)
            yield PassedBack(stage, planned.begins_from, to_come, slopes)

    def _rewards(self, planned: Planned, stage: int) -> dict[int, Array]:
        rewards = {}
        for each, (_, table) in planned.probes:
            if each.kind == VALUE:
                if self._without_constants:
                    table = less_constant(table, constant_in(table, swamping=0))
                weight = self._problem.weights[each.node] * self._problem.factor(each.node) ** stage
                rewards[each.node] = weight * table
        return rewards

    def _for_ever(self, stage: int) -> tuple[Array, dict[int, Array]]:
        """Return what is to come and the slopes, if this stage comes again and again."""
        passed = self._passed[stage]
        rates = self._problem.rates
        rewards = self._rewards(passed.planned, stage)
        to_come = np.zeros(passed.joint.shape)
        slopes: dict[int, Array] = {}
        for rate in {rates[value] for value in rewards}:
            own = {value: table for value, table in rewards.items() if rates[value] == rate}
            discount = self._forward.discount_by_state(passed, rate)
            total = self._total_for_ever(passed, own, discount)
            visits = self._forward.visits(passed, rate)
            for node, slope in self._run(passed.planned, visits, own, discount * total)[1].items():
                slopes[node] = slopes.get(node, 0.0) + slope
            to_come += total
        return to_come, slopes

    def _total_for_ever(self, passed: Passed, rewards: dict[int, Array], discount: Array) -> Array:
        joint = passed.joint

        def earlier(vector: Array) -> Array:
            later = discount * vector.reshape(joint.shape)
            return np.ravel(self._run(passed.planned, joint, {}, later)[0])

        one_stage = self._run(passed.planned, joint, rewards, np.zeros(()))[0]
        return solve_recurrence(earlier, np.ravel(one_stage)).reshape(joint.shape)

    def _run(
        self, planned: Planned, joint: Array, rewards: Mapping[int, Array], later: Array
    ) -> tuple[Array, dict[int, Array]]:
        """Return what is to come and the slopes, where only these value nodes count."""
        tag = tag_for(max(float(np.abs(each).max()) for each in (later, *rewards.values())))
        inputs = [planned.tables[0] * tagged(later, tag), *planned.tables[1:], joint]
        for place, each in enumerate(planned.owners, 1):
            if each.node in rewards:
                inputs[place] = tagged(rewards[each.node], tag)
        _, *outputs = self._plan(planned).run([*inputs, np.ones(())])
        *of_tables, of_joint = (
            np.broadcast_to(output.aligned(axes), table.shape)
            for output, axes, table in zip(outputs, planned.scopes[1:], inputs[1:], strict=True)
        )
        slopes = {}
        for each, gradient in zip(planned.owners, of_tables, strict=True):
            if each.kind == CHANCE:
                slopes[each.node] = gradient.imag / tag
            elif each.node in rewards:
                slopes[each.node] = gradient.real
        return of_joint.imag / tag, slopes

    def _plan(self, planned: Planned) -> Plan:
        if id(planned) not in self._plans:
            wanted = range(1, len(planned.scopes))
            plan = plan_reverse(planned.scopes, (), planned.sizes, gradients=wanted)
            self._forward.budget.require(2 * plan.peak, "Going back through the stages")
            self._plans[id(planned)] = plan
        return self._plans[id(planned)]
