"""Follows a policy through the stages, holding only the joint of what later stages look back at."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from decisionnet.errors import Fault, ModelError
from decisionnet.limits import Budget
from decisionnet.model.forbidden import allowed_options, conditions_of
from decisionnet.model.nodes import Chance, Decision, Node, Value
from decisionnet.model.policy import Policy, number_rule
from decisionnet.model.problem import NO_CHOICE
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import lagged, read_reference
from decisionnet.model.tables import Frame, filled
from decisionnet.solvers.recurrence import solve_recurrence
from decisionnet.tensor import Array, Factor, Plan, plan_reverse

_LARGEST_JOINT = 2**23
_FURTHEST_RULE = 12
_SETTLED = 2.0**-51


class Passed(NamedTuple):
    """One stage under the policy. The same object comes again once nothing changes any more."""

    margins: dict[str, Array]
    rewards: list[tuple[Value, float]]
    """Each value node's expectation, neither weighted nor discounted by the stage's number."""
    planned: _Planned
    joint: Array
    """What the stage began from."""
    repeats: bool
    """Whether a later stage with the same tables and rules would have the same plan."""
    settled: bool
    """Whether it would also begin from the same joint."""


class _Planned(NamedTuple):
    plan: Plan
    tables: list[Array]
    probes: list[tuple[Node, Factor]]
    """Value tables, and for a decision the rows in which its rule gives no allowed choice."""
    nodes: list[str]
    onward: Factor
    held: tuple[str, ...]


class Forward:
    """``applies`` is false if the rules look too far back, or the joint would be too large."""

    def __init__(self, net: StagedNetwork, policy: Policy, budget: Budget) -> None:
        self.net, self.policy, self.budget = net, policy, budget
        template, horizon = net.template, net.clock.horizon
        later = [*template.stage(template.deepest), *(template.closing(horizon) if horizon else ())]
        self.states = {
            n.name: n.states for n in (*template.start(), *later) if not isinstance(n, Value)
        }
        named = [parent for node in later for parent in node.given]
        named += [
            name
            for n in net.nodes
            if isinstance(n, Decision)
            for name in conditions_of(n.forbidden or {})
        ]
        named += {name for rule in policy.values() for name in rule.given}
        self.reach = dict.fromkeys(self.states, 0)
        self.applies = all(rule.situations is None for rule in policy.values())
        for name, lag, stage in map(read_reference, named):
            self.applies &= (
                stage is None
                and lag <= max(_FURTHEST_RULE, template.deepest)
                and name in self.reach
            )
            self.reach[name] = max(self.reach.get(name, 0), 1 if name in template.once else lag)
        rows = np.prod(
            [float(len(states)) ** min(self.reach[n], 99) for n, states in self.states.items()]
        )
        self.applies &= bool(rows <= _LARGEST_JOINT)
        self._window_stage = max([template.deepest, *self.reach.values()]) if self.applies else 0
        self._planned: dict[Hashable, _Planned] = {}

    def __iter__(self) -> Iterator[Passed]:
        """Every stage and then the closing one, or for ever."""
        template, horizon = self.net.template, self.net.clock.horizon
        deciding = [node.name for node in template.each if isinstance(node, Decision)]
        self._window = self.net.first_stages(
            min(self._window_stage + 1, horizon or 10**9), closing=True
        )
        joint, held, stage = np.ones(()), tuple[str, ...](), 0
        last: tuple[_Planned, Passed] | None = None
        while stage <= (horizon or stage):
            keys = (
                ()
                if stage == horizon
                else tuple([self.policy.key_for(name, stage) for name in deciding])
            )
            kind = (stage == horizon, template.kind(stage), keys, held)
            if (planned := self._planned.get(kind)) is None:
                planned = self._planned[kind] = self._plan(stage, held)
            if last is None or last[0] is not planned:
                margins, rewards, onward = self._run(planned, joint, stage)
                repeats = held == planned.held
                # Each entry is judged by its own size, since a huge stake may hang on a tiny one.
                settled = repeats and bool((np.abs(onward - joint) <= _SETTLED * joint).all())
                passed = Passed(margins, rewards, planned, joint, repeats, settled)
                joint, held, last = onward, planned.held, (planned, passed) if settled else None
            yield passed
            stage += 1

    def for_ever(self, passed: Passed) -> list[tuple[Value, float]]:
        """Return each value node's discounted sum, if this stage comes again and again."""
        rewards = {}
        for factor in {self.net.clock.factors[node.criterion] for node, _ in passed.rewards}:
            visits = self._visits(passed, factor)
            for node, total in self._run(passed.planned, visits, None)[1]:
                if self.net.clock.factors[node.criterion] == factor:
                    rewards[node.name] = (node, total)
        return [rewards[node.name] for node, _ in passed.rewards]

    def _visits(self, passed: Passed, factor: float) -> Array:
        """Return how often each state is met from this stage on, with the discount."""
        planned = passed.planned
        start = passed.joint
        if passed.settled and not self.net.duration:
            return start / (1 - factor)
        weights = np.full(start.shape, factor)
        if self.net.duration:
            # The discount is then the chance of still running, and nothing counts after that.
            running = planned.held.index(lagged(self.net.template.running[factor], 1))
            weights = np.ones(start.shape)
            np.moveaxis(weights, running, 0)[1] = 0
            start = start * weights

        def onward(vector: Array) -> Array:
            _, *outputs = planned.plan.run(
                [*planned.tables, vector.reshape(start.shape), np.ones(())]
            )
            return np.ravel(weights * outputs[len(planned.nodes)].aligned(planned.onward.axes))

        visits = solve_recurrence(onward, np.ravel(start)).reshape(start.shape)
        if self.net.duration:
            return visits
        # Their sum is known, and that takes out most of the rounding under a slight discount.
        return np.asarray(visits / (visits.sum() * (1 - factor)))

    def _run(
        self, planned: _Planned, joint: Array, stage: int | None
    ) -> tuple[dict[str, Array], list[tuple[Value, float]], Array]:
        """Return the stage's margins, its rewards, and the joint that it passes on."""
        _, *outputs = planned.plan.run([*planned.tables, joint, np.ones(())])
        margins = {name: output.array for name, output in zip(planned.nodes, outputs, strict=False)}
        onward, *probed = outputs[len(margins) :]
        rewards = []
        for (node, table), chances in zip(planned.probes, probed, strict=True):
            expected = float((chances.aligned(table.axes) * table.array).sum())
            if isinstance(node, Value):
                rewards.append((node, expected))
            elif expected > 0:
                when = "in time" if stage is None else f"at stage {stage}"
                message = f"{when} it meets a row where the policy has no allowed choice."
                raise ModelError(Fault(message, node.name))
        return margins, rewards, onward.aligned(planned.onward.axes)

    def _plan(self, stage: int, held: tuple[str, ...]) -> _Planned:
        template, closing = self.net.template, stage == self.net.clock.horizon
        nodes = template.closing(stage) if closing else template.stage(stage)
        nodes = nodes if stage else [*template.start(), *nodes]
        axes: dict[str, int] = {}

        def factor(names: list[str], table: Array) -> Factor:
            return Factor(tuple([axes.setdefault(name, len(axes)) for name in names]), table)

        tables, probes = [], list[tuple[Node, Factor]]()
        for node in nodes:
            if isinstance(node, Value):
                probes.append((node, factor([*node.given], node.table)))
            elif isinstance(node, Chance):
                tables.append(factor([*node.given, node.name], filled(node.table)))
            else:
                given, chosen, bad = self._rule(node, stage)
                tables.append(factor([*given, node.name], chosen))
                probes += [(node, factor(given, bad))] if bad.any() else []
        own = [node.name for node in nodes if not isinstance(node, Value)]
        kept = [
            (name, lag)
            for name, lag, _ in map(read_reference, () if closing else (*own, *held))
            if lag < self.reach[name]
        ]
        names = [lagged(*each) for each in kept]
        onward = factor(names, np.ones([len(self.states[name]) for name, _ in kept]))
        inputs = [onward, *[Factor(t.axes, np.ones(t.array.shape)) for _, t in probes], *tables]
        scopes = [*[each.axes for each in inputs], factor([*held], onward.array).axes]
        sizes = [len(self.states[read_reference(name).name]) for name in axes]
        plan = plan_reverse(scopes, (), sizes, [axes[name] for name in own], range(1 + len(probes)))
        self.budget.require(plan.peak, "Following the policy")
        following = tuple(
            lagged(name, 0 if name in template.once else lag + 1) for name, lag in kept
        )
        return _Planned(plan, [each.array for each in inputs], probes, own, onward, following)

    def _rule(self, node: Decision, stage: int) -> tuple[list[str], Array, Array]:
        """The nodes that the rule and its limits depend on, its table, and its unusable rows."""
        net, window = self.net, self._window
        once = node.name in net.template.once
        rule = self.policy[node.name if once else f"{node.name}@{stage}"]
        # Any late stage knows what the window's last one does.
        last = max(read_reference(name).stage or 0 for name in window.decisions)
        twin = min(stage, self._window_stage + 1 if once else last)
        options = number_rule(window, net.copy_name(node.name, twin), rule.at_stage(twin)).options.T
        given = list(dict.fromkeys((*conditions_of(node.forbidden or {}), *rule.given)))
        frame = Frame(node.name, given, [self.states[read_reference(name).name] for name in given])
        allowed = allowed_options(node.forbidden or {}, node.options, frame)
        options = Factor(tuple(map(given.index, rule.given)), options).aligned(
            tuple(range(len(given)))
        )
        chosen = allowed & (options[..., None] == np.arange(len(node.options)))
        bad = np.asarray((options == NO_CHOICE) | ~chosen.any(axis=-1))
        return given, np.where(bad[..., None], 1 / len(node.options), chosen), bad
