"""Follows a policy through the stages, holding only the joint of what later stages look back at.

Each stage is one contraction with its reverse pass, planned once for each kind of stage. That gives
every node's probabilities and every value node's expectation, exactly, in time linear in the
stages. With no end, the stages that repeat are summed by solving a linear system.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, check
from decisionnet.core.policies import StagePolicy
from decisionnet.core.references import Lagged
from decisionnet.core.stages import StagedProblem, StageNode
from decisionnet.errors import Fault, NotAllowed
from decisionnet.graph import CHANCE, VALUE
from decisionnet.solvers.recurrence import solve_recurrence
from decisionnet.solvers.staged.chains import Chain, matrix_of, no_limit
from decisionnet.tensor import Array, Axes, Factor, Plan
from decisionnet.tensor.plan import cached_reverse

_LARGEST_JOINT = 2**23
_FURTHEST_RULE = 12
_SETTLED = 2.0**-51
_STAGES_BEFORE_SOLVING = 1000


class Passed(NamedTuple):
    """One stage under the policy. The same object comes again once nothing changes any more."""

    margins: dict[int, Array]
    rewards: list[tuple[int, float]]
    """Each value node's expectation, neither weighted nor discounted by the stage's number."""
    planned: Planned
    joint: Array
    """What the stage began from."""
    repeats: bool
    """Whether a later stage with the same tables and rules would have the same plan."""
    settled: bool
    """Whether it would also begin from the same joint."""


class Planned(NamedTuple):
    """One kind of stage. Its contraction is of the ``tables``, and of the joint before it."""

    plan: Plan
    tables: list[Array]
    """Ones over what is passed on, ones for each probe, and then the probabilities and rules."""
    owners: list[StageNode]
    """The node of each of those after the first."""
    scopes: list[Axes]
    sizes: list[int]
    probes: list[tuple[StageNode, Factor]]
    """Value tables, and for a decision the rows in which its rule gives no allowed choice."""
    nodes: list[int]
    onward: Factor
    begins_from: tuple[Lagged, ...]
    held: tuple[Lagged, ...]


class ForwardPass:
    """``applies`` is false if the rules look too far back, or the joint would be too large."""

    def __init__(self, problem: StagedProblem, policy: StagePolicy, budget: Budget) -> None:
        self.problem = problem
        self.policy = policy
        self.budget = budget
        structure = problem.structure
        self.sizes = structure.sizes
        named = [*(policy.looks_at or ())]
        for each in (*structure.steady, *structure.closing):
            named += [*each.parents, *each.conditions]
        self.reach = [0] * len(self.sizes)
        for node, lag in named:
            self.reach[node] = max(self.reach[node], 1 if node in structure.once else lag)

        furthest = max(_FURTHEST_RULE, structure.deepest)
        self.applies = (
            policy.looks_at is not None
            and not problem.findings
            and all(lag <= furthest for _, lag in named)
            and math.prod(map(pow, self.sizes, self.reach)) <= _LARGEST_JOINT
        )
        self._planned: dict[Hashable, Planned] = {}

    def amounts(self, enough: int) -> dict[int, float]:
        """Return each value node's discounted sum over the stages, before its weight.

        With no end, what comes after ``enough`` stages may be left out.
        """
        problem = self.problem
        amounts: dict[int, float] = defaultdict(float)
        is_endless = problem.horizon is None
        steady = max(problem.source.settles, self.policy.last_change)
        for stage, passed in enumerate(self):
            # Plain stages are quicker than solving for the rest, if few of them count.
            is_slow = stage > steady + _STAGES_BEFORE_SOLVING or passed.settled
            for_ever = is_endless and stage > steady and passed.repeats and is_slow
            for value, expected in self._for_ever(passed) if for_ever else passed.rewards:
                amounts[value] += expected * problem.factor(value) ** stage
            if for_ever or (is_endless and stage >= enough):
                break
        return amounts

    def amounts_with_no_discount(self) -> dict[int, float]:
        """Return the same with no end and no discount, or if so asked each long-run mean."""
        problem = self.problem
        amounts: dict[int, float] = defaultdict(float)
        steady = max(problem.source.settles, self.policy.last_change)
        for stage, passed in enumerate(self):
            is_last = stage > steady and passed.repeats
            if is_last or not problem.is_average:
                for value, expected in self._long_run(passed) if is_last else passed.rewards:
                    amounts[value] += expected * problem.factor(value) ** stage
            if is_last:
                break
        return amounts

    def _long_run(self, passed: Passed) -> Iterator[tuple[int, float]]:
        """Yield each value node's sum or mean, if this stage comes again and again."""
        planned = passed.planned
        start = np.ravel(passed.joint)
        probes = [table for _, table in planned.probes]
        amounts = []

        def onward(vector: Array) -> Array:
            joint = vector.reshape(passed.joint.shape)
            _, *outputs = planned.plan.run([*planned.tables, joint, np.ones(())])
            following, *probed = outputs[len(planned.nodes) :]
            pairs = zip(probes, probed, strict=True)
            amounts.append(
                [(each.aligned(table.axes) * table.array).sum() for table, each in pairs]
            )
            return np.ravel(following.aligned(planned.onward.axes))

        chain = Chain(matrix_of(onward, start.size).T)
        for (node, _), rewards in zip(planned.probes, np.array(amounts).T, strict=True):
            if (factor := self.problem.factor(node.node)) < 1:
                yield node.node, float(start @ chain.discounted(rewards, 1 - factor))
                continue
            gain, bias, goes_on, _ = chain.long_run(rewards)
            if node.kind != VALUE:
                if start @ goes_on or start @ bias > 0:
                    raise self._not_allowed(node, None)
            elif self.problem.is_average:
                yield node.node, float(start @ gain)
            elif start @ goes_on:
                raise no_limit("this policy")
            else:
                yield node.node, float(start @ bias)

    def _not_allowed(self, decision: StageNode, stage: int | None) -> NotAllowed:
        when = "in time" if stage is None else f"at stage {stage}"
        message = f"{when} it meets a row where the policy has no allowed choice."
        return NotAllowed(Fault(message, self.problem.labels.node(decision.node)))

    def __iter__(self) -> Iterator[Passed]:
        """Every stage and then the closing one, or for ever."""
        horizon = self.problem.horizon
        joint = np.ones(())
        held: tuple[Lagged, ...] = ()
        stage = 0
        last: tuple[Planned, Passed] | None = None
        while stage <= (horizon or stage):
            check()
            rules = None if stage == horizon else self.policy.kind(stage)
            kind = (self.problem.source.kind(stage), rules, held)
            if (planned := self._planned.get(kind)) is None:
                planned = self._planned[kind] = self._plan(stage, held)
            if last is None or last[0] is not planned:
                margins, rewards, onward = self._run(planned, joint, stage)
                repeats = held == planned.held
                # Each entry is judged by its own size, since a huge stake may hang on a tiny one.
                settled = repeats and bool((np.abs(onward - joint) <= _SETTLED * joint).all())
                passed = Passed(margins, rewards, planned, joint, repeats, settled)
                joint = onward
                held = planned.held
                last = (planned, passed) if settled else None
            yield passed
            stage += 1

    def _for_ever(self, passed: Passed) -> list[tuple[int, float]]:
        """Return each value node's discounted sum, if this stage comes again and again."""
        rates = self.problem.rates
        rewards = {}
        for factor in {rates[value] for value, _ in passed.rewards}:
            visits = self.visits(passed, factor)
            for value, total in self._run(passed.planned, visits, None)[1]:
                if rates[value] == factor:
                    rewards[value] = total
        return [(value, rewards[value]) for value, _ in passed.rewards]

    def discount_by_state(self, passed: Passed, factor: float) -> Array:
        """Return what a repeating stage leaves of all that follows, by the state passed on."""
        if (clock_rates := self.problem.clock_rates) is None:
            return np.full(passed.joint.shape, factor)
        # The discount is then the chance of still running, and nothing counts after that.
        clock = self.problem.structure.clocks[clock_rates.index(factor)]
        running = passed.planned.held.index(Lagged(clock, 1))
        weights = np.ones(passed.joint.shape)
        np.moveaxis(weights, running, 0)[1] = 0
        return weights

    def visits(self, passed: Passed, factor: float) -> Array:
        """Return how often each state is met from this stage on, with the discount."""
        planned = passed.planned
        start = passed.joint
        if passed.settled and not self.problem.has_random_lengths:
            return start / (1 - factor)
        weights = self.discount_by_state(passed, factor)
        if self.problem.has_random_lengths:
            start = start * weights

        def onward(vector: Array) -> Array:
            _, *outputs = planned.plan.run(
                [*planned.tables, vector.reshape(start.shape), np.ones(())]
            )
            return np.ravel(weights * outputs[len(planned.nodes)].aligned(planned.onward.axes))

        visits = solve_recurrence(onward, np.ravel(start)).reshape(start.shape)
        if self.problem.has_random_lengths:
            return visits
        # Their sum is known, and that takes out most of the rounding under a slight discount.
        return np.asarray(visits / (visits.sum() * (1 - factor)))

    def _run(
        self, planned: Planned, joint: Array, stage: int | None
    ) -> tuple[dict[int, Array], list[tuple[int, float]], Array]:
        """Return the stage's margins, its rewards, and the joint that it passes on."""
        _, *outputs = planned.plan.run([*planned.tables, joint, np.ones(())])
        margins = {name: output.array for name, output in zip(planned.nodes, outputs, strict=False)}
        onward, *probed = outputs[len(margins) :]
        rewards = []
        for (node, table), chances in zip(planned.probes, probed, strict=True):
            expected = float((chances.aligned(table.axes) * table.array).sum())
            if node.kind == VALUE:
                rewards.append((node.node, expected))
            elif expected > 0:
                raise self._not_allowed(node, stage)
        return margins, rewards, onward.aligned(planned.onward.axes)

    def _plan(self, stage: int, held: tuple[Lagged, ...]) -> Planned:
        nodes = self.problem.nodes_in(stage)
        axes: dict[Lagged, int] = {}

        def factor(references: Iterable[Lagged], table: Array) -> Factor:
            return Factor(tuple([axes.setdefault(each, len(axes)) for each in references]), table)

        tables = []
        probes = []
        for each in nodes:
            if each.kind == VALUE:
                probes.append((each, factor(each.parents, each.table)))
            elif each.kind == CHANCE:
                tables.append(factor([*each.parents, Lagged(each.node)], each.table))
            else:
                given, chosen, unusable = self._rule(each, stage)
                tables.append(factor([*given, Lagged(each.node)], chosen))
                if unusable.any():
                    probes.append((each, factor(given, unusable)))

        own = [Lagged(each.node) for each in nodes if each.kind != VALUE]
        kept = []
        if stage != self.problem.horizon:
            kept = [each for each in (*own, *held) if each.lag < self.reach[each.node]]
        onward = factor(kept, np.ones([self.sizes[each.node] for each in kept]))
        inputs = [onward, *[Factor(t.axes, np.ones(t.array.shape)) for _, t in probes], *tables]
        scopes = [*[each.axes for each in inputs], factor(held, onward.array).axes]
        sizes = [self.sizes[each.node] for each in axes]
        plan = cached_reverse(scopes, sizes, [axes[each] for each in own], range(1 + len(probes)))
        self.budget.require(plan.peak, "Following the policy")
        once = self.problem.structure.once
        return Planned(
            plan=plan,
            tables=[each.array for each in inputs],
            owners=[*[node for node, _ in probes], *[each for each in nodes if each.kind != VALUE]],
            scopes=scopes,
            sizes=sizes,
            probes=probes,
            nodes=[each.node for each in own],
            onward=onward,
            begins_from=held,
            held=tuple([Lagged(node, 0 if node in once else lag + 1) for node, lag in kept]),
        )

    def _rule(self, decision: StageNode, stage: int) -> tuple[list[Lagged], Array, Array]:
        """Return what a rule and its limits depend on, its table, and its unusable rows."""
        observed, options = self.policy.rule(decision.node, stage)
        given = list(dict.fromkeys((*decision.conditions, *observed)))
        count = self.sizes[decision.node]
        options = Factor(tuple(map(given.index, observed)), options).aligned(
            tuple(range(len(given)))
        )
        chosen = options[..., None] == np.arange(count)
        if decision.table is not None:
            others = [1] * (len(given) - len(decision.conditions))
            chosen = chosen & decision.table.reshape(*decision.table.shape[:-1], *others, count)
        chosen = np.broadcast_to(chosen, [*[self.sizes[each.node] for each in given], count])
        unusable = np.asarray(~chosen.any(axis=-1))
        return given, np.where(unusable[..., None], 1 / count, chosen), unusable
