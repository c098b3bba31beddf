"""What a policy earns, on independent sets of draws."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from decisionnet.budget import Budget, Limits, deferred
from decisionnet.core.utility import Curve
from decisionnet.model.branch import Branch
from decisionnet.model.compile.policies import name_rule, number_policy
from decisionnet.model.continuous.discretise import Discretised, Resolution
from decisionnet.model.continuous.draws import FAR, Draws, joined
from decisionnet.model.controller import Controller
from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Figures
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.outcomes.cohort import CohortOutcome
from decisionnet.questions.outcomes.plain import Outcome
from decisionnet.questions.outcomes.steps import StepOutcome
from decisionnet.questions.results import AnyOutcome
from decisionnet.questions.sampled.effort import (
    FEWEST_DRAWS,
    FINE_GRID,
    TRIAL_DRAWS,
    Grids,
    cost_of_following,
    is_late,
)
from decisionnet.questions.sampled.estimates import Earnings, Mean, mean_of
from decisionnet.questions.sampled.model import SampledModel
from decisionnet.questions.sampled.rules import (
    discrete_outcome,
    inputs_of,
    on_states,
    resolution_for,
)
from decisionnet.tensor import Array

_REPLICATES = 16
_REPLICATES_IF_STAGED = 8
_FEWEST_REPLICATES = 4
_WORK_FOR_A_REPLICATE = 1.5e7
_MOST_DRAWS = 2**15
_DRAWS_ON_A_CURVE = 256
_ACCURACY = 1e-3
_MORE_DRAWS = 4
_FEWER_DRAWS = 8
_WORK_FOR_FIGURES = 4e8


class PolicyValuation:
    """One policy in one model. ``points`` is the fineness of the grids, if that is settled.

    The values of the nodes in ``needed`` are drawn, even if the policy does not need them.
    """

    def __init__(
        self,
        model: SampledModel,
        policy: Policy,
        budget: Budget,
        points: int | None = None,
        needed: Collection[str] = (),
    ) -> None:
        self.model = model = model.following(policy)
        self.policy = policy
        self.limits = budget.limits
        start = resolution_for(model, policy) if model.roles.nodes else Resolution()
        self.sources = model.sources({*inputs_of(start), *needed})
        self.replicates = _REPLICATES_IF_STAGED if model.net.stages else _REPLICATES
        if not self.sources.dimensions:
            self.replicates = 1
        trial = model.for_choosing(self.sources, TRIAL_DRAWS)
        self.resolution = start
        self._grid_error: Callable[..., float] | None = None
        if model.roles.gridded:
            pilot = model.for_choosing(model.sources(model.roles.drawn), 2048, "pilot")
            grids = Grids(model.at(pilot, start, budget), model.reach)
            points = points or grids.finest(
                lambda each: model.at(trial, replace(start, grids=each), budget), budget
            )
            if points < FINE_GRID:
                first = model.at(trial, replace(start, grids=grids.with_points(points)), budget)
                chances = discrete_outcome(policy, first, budget).by_stage(None)
                grids.focus(first.resolution.grids, chances)
            self.resolution = replace(start, grids=grids.with_points(points))
            self._grid_error = partial(grids.error, self.resolution, points)
        self.cost = cost_of_following(model.at(trial, self.resolution, budget), self.sources)
        most = _DRAWS_ON_A_CURVE if isinstance(model.net.attitude, Curve) else _MOST_DRAWS
        work = model.effort * _WORK_FOR_A_REPLICATE * _REPLICATES / max(self.replicates, 8)
        self.count = self.cost.draws_for(work, budget, most)
        has_room = not isinstance(model.net.attitude, Curve) and model.effort >= 1
        self._most = self.count
        if has_room and self.sources.dimensions:
            self._most = self.cost.draws_for(_MORE_DRAWS * work, budget, _MORE_DRAWS * most)

    def draws(self, replicate: int, count: int | None = None) -> Draws:
        return self.model.for_valuing(self.sources, count or self.count, replicate, self.replicates)

    def of_another(self, policy: Policy, budget: Budget) -> list[float]:
        """Return what another policy earns on the very same draws."""
        other = copy.copy(self)
        other.model = self.model.following(policy)
        own = resolution_for(other.model, policy)
        other.policy = policy
        other.resolution = replace(own, grids=self.resolution.grids)
        return other._totals(self.count, budget)

    def earnings(self, budget: Budget) -> Earnings:
        if is_late(budget):
            self.count = max(self.count // _FEWER_DRAWS, FEWEST_DRAWS)
        totals = self._totals(self.count, budget)
        if self.is_too_rough(mean_of(totals)):
            totals = self.with_more_draws(budget.share(1 / 2)) or totals
        count = self.count * len(totals) if self.sources.dimensions else 0
        return Earnings(totals, self._bias(totals[0], budget), draws=count)

    def _bias(self, first_total: float, budget: Budget) -> float:
        """Return how far the grids and the farthest tails may have moved the first replicate."""

        def change(draws: Draws, resolution: Resolution) -> float:
            return abs(self._total(draws, resolution, budget) - first_total)

        bias = self._grid_error(partial(change, self.draws(0))) if self._grid_error else 0.0
        if self.model.reach == FAR and (self._grid_error or self.sources.draws_the_far_tails):
            # What lies beyond the reach is taken to be at most twice what its last unit adds.
            nearer = replace(self.sources, reach=FAR - 1)
            draws = self.model.for_valuing(nearer, self.count, 0, self.replicates)
            bias += 2 * change(draws, replace(self.resolution, reach=FAR - 1))
        return float(bias)

    def is_too_rough(self, mean: Mean) -> bool:
        """Return whether an estimate wants more draws, and they can be afforded."""
        return mean.margin > _ACCURACY * abs(mean.value) and self._most > self.count

    def with_more_draws(self, budget: Budget) -> list[float] | None:
        """Return the totals on the most draws, which hold from now on, unless time runs out."""
        totals = budget.attempt(partial(self._totals, self._most, budget))
        if totals is None or len(totals) < self.replicates:
            return None
        self.count = self._most
        return totals

    def _totals(self, count: int, budget: Budget) -> list[float]:
        """Return the total on each replicate. The first few are needed, even if they are late."""
        totals = (
            self._total(self.draws(replicate, count), self.resolution, budget)
            for replicate in range(self.replicates)
        )
        first = list(islice(totals, _FEWEST_REPLICATES))
        return first if len(first) == self.replicates else first + budget.collect(totals)

    def _total(self, draws: Draws, resolution: Resolution, budget: Budget) -> float:
        discrete = self.model.at(draws, resolution, budget)
        return self.model.net.sign * discrete_outcome(self.policy, discrete, budget).total(budget)

    @deferred
    def pooled(self, budget: Budget) -> Discretised:
        """Return the network on the draws of all the replicates, or of as many as will fit."""
        most = self.cost.draws_for(_WORK_FOR_FIGURES, budget, self.count * self.replicates)
        if isinstance(self.model.net.attitude, Curve):
            most = self.count
        samples = [self.draws(each) for each in range(max(most // self.count, 1))]
        draws = joined(samples) if self.sources.dimensions else samples[0]
        return self.model.at(draws, self.resolution, budget)


@dataclass(eq=False)
class SampledOutcome:
    """What follows from a policy. Its figures come from one discrete network, made when asked."""

    valuation: PolicyValuation
    limits: Limits

    @property
    def net(self) -> Network:
        return self.valuation.model.stated

    @property
    def findings(self) -> Findings:
        return self.valuation.model.findings

    @deferred
    def discrete(self, budget: Budget) -> AnyOutcome:
        return discrete_outcome(self.valuation.policy, self.valuation.pooled, budget)

    @deferred
    def _over_time(self, budget: Budget) -> AnyOutcome:
        if not (isinstance(self.net, StagedNetwork) and isinstance(self.discrete, Outcome)):
            return self.discrete
        pooled = self.valuation.pooled
        draw = pooled.draw if pooled.draw in pooled.net else None
        return CohortOutcome(self.net, self.discrete, draw, pooled.draws.parameters)

    def total(self, budget: Budget) -> float:
        return self.discrete.total(budget)

    @property
    def shares(self) -> dict[str, float]:
        return self.discrete.shares

    @property
    def totals(self) -> dict[str, float]:
        return self.discrete.totals

    @property
    def probabilities(self) -> dict[str, dict[str, float]]:
        return self._with_states(self._over_time.probabilities)

    def by_stage(self, stages: int | None = None) -> dict[str, Array]:
        return self._with_states(self._over_time.by_stage(stages))

    def _with_states(self, by_node: dict[str, Any]) -> dict[str, Any]:
        """Return the entries of the user's own discrete nodes."""
        net = self.net
        return {
            n: each for n, each in by_node.items() if n in net and net[n].name not in net.numeric
        }

    def figures(self, decision: str) -> Figures:
        return self.discrete.policy()[decision].figures()

    def _tree(self, most_leaves: int) -> Branch:
        assert isinstance(self.discrete, StepOutcome)
        return self.discrete.tree(most_leaves)

    def policy(self) -> Policy:
        return self._with_figures

    @deferred
    def _with_figures(self, budget: Budget) -> Policy:
        valuation = self.valuation
        model = valuation.model
        if model.net.stages:
            return valuation.policy
        if isinstance(steps := valuation.policy, Controller):
            return Controller(partial(list, steps.steps), model.findings, tree=self._tree)
        if not model.net.has_fixed_order:
            return valuation.policy
        few = model.for_choosing(valuation.sources, 2)
        discrete = model.at(few, valuation.resolution, budget)
        # The same rules over the same rows, so that the pooled network's figures fit them.
        numbered = number_policy(
            discrete.net, on_states(valuation.policy, discrete), model.findings
        )
        problem = discrete.net.problem
        rules = {}
        for name, rule in valuation.policy.items():
            rules[name] = rule
            if name not in model.roles.curved and name not in model.findings:
                number = discrete.net.numbers[name]
                own = problem.seeing_conditions(number, numbered[number])
                rules[name] = name_rule(discrete.net, number, own, self)
        return Policy(rules, given=model.findings)
