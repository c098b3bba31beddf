"""A model for each draw, where the draws cannot share one network.

That is so for an uncertain discount, and for a hidden state, which is solved over beliefs. The mean
of each draw's own optimum is an upper bound, whatever its method. A policy's mean is a lower one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import Budget, Limits, checked, deferred
from decisionnet.core.utility import Curve
from decisionnet.errors import BadDraw, ModelError, too_few_draws
from decisionnet.model.compile.pipeline import compile_model, conditioned
from decisionnet.model.continuous.discretise import Resolution
from decisionnet.model.continuous.draws import Draws
from decisionnet.model.controller import Controller
from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.parameters.families import special
from decisionnet.model.policy import Policy
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.named_optimum import solved
from decisionnet.questions.outcomes.of_policy import outcome_of
from decisionnet.questions.results import AnyOutcome
from decisionnet.questions.sampled.estimates import Earnings, mean_of
from decisionnet.questions.sampled.model import SampledModel
from decisionnet.solvers.evaluation.dense import split
from decisionnet.solvers.planner import Planner
from decisionnet.tensor import Array

_REPLICATES = 8
_FEWEST_REPLICATES = 4
_DRAWS = 16
_DRAWS_TO_BOUND = 4
_CANDIDATES = 8
_SECONDS_FOR_A_SOLVE = 0.15
_SECONDS_FOR_A_CANDIDATE = 1.0


class Weighted(NamedTuple):
    """Some models, each with its probability given the findings."""

    nets: Sequence[Network]
    weights: Array

    def mean(self, totals: Sequence[float]) -> float:
        """Return the mean of totals in the solvers' sign, or of their utilities."""
        amounts = np.array(totals)
        tolerance = self.nets[0].risk_tolerance
        if tolerance is None:
            return float(self.weights @ amounts)
        return float(-tolerance * special().logsumexp(-amounts / tolerance, b=self.weights))


class DrawByDraw:
    def __init__(self, model: SampledModel) -> None:
        if isinstance(model.net.attitude, Curve):
            raise ModelError("under 'utility', a discount or a weight cannot be uncertain.")
        self.model = model
        self.sources = model.sources(is_widened=False)

    def models(self, draws: Draws, budget: Budget) -> Weighted:
        net = self.model.net
        points = [
            {name: float(values[place]) for name, values in draws.parameters.items()}
            for place in range(draws.size)
        ]
        try:
            nets = [net.with_parameters(point) for point in checked(points)]
        except ModelError as error:
            raise BadDraw(*error.faults) from None
        return Weighted(nets, self._given_the_findings(draws, budget))

    def _given_the_findings(self, draws: Draws, budget: Budget) -> Array:
        findings = self.model.findings
        if not findings:
            return draws.weights
        discrete = self.model.at(draws, Resolution(), budget)
        net = discrete.net
        if isinstance(net, StagedNetwork):
            net = net.written_out(max(net.stage_of(name) or 0 for name in findings) + 1)
        problem = conditioned(net, findings, budget).at_random()
        chances = split(problem, (net.numbers[discrete.draw],), (), budget)[0]
        return np.asarray(chances / chances.sum())

    def replicate(self, number: int, count: int, budget: Budget) -> Weighted:
        return self.models(self.model.for_valuing(self.sources, count, number, _REPLICATES), budget)

    def _earned(self, models: Weighted, policy: Policy, budget: Budget) -> float:
        findings = self.model.findings
        totals = [
            n.sign * outcome_of(n, policy, findings, budget).total(budget) for n in models.nets
        ]
        return models.mean(totals)

    def best_policy(self, planner: Planner, budget: Budget) -> Policy:
        """Return the best of the policies that are best at the base values or at some draw."""
        findings = self.model.findings
        first = solved(self.model.net, findings, budget.share(1 / 4, seconds=5), planner).policy
        first = first if isinstance(first, Controller) else first.without_figures()
        models = self.models(self.model.for_choosing(self.sources, _CANDIDATES), budget)

        def candidates() -> Iterator[tuple[float, Policy]]:
            yield self._earned(models, first, budget), first
            for net in models.nets:
                share = budget.share(1 / _CANDIDATES, seconds=_SECONDS_FOR_A_CANDIDATE)
                policy = solved(net, findings, share, planner).policy
                # A controller has no step for what cannot be seen at its own draw.
                with suppress(ModelError):
                    yield self._earned(models, policy, budget), policy

        best = max(budget.collect(candidates()), key=lambda pair: pair[0], default=(0, first))[1]
        return best if isinstance(best, Controller) else best.without_figures()

    def earnings(self, policy: Policy, budget: Budget) -> Earnings:
        totals = budget.collect(
            self._earned(self.replicate(number, _DRAWS, budget), policy, budget)
            for number in range(_REPLICATES)
        )
        _require_enough(totals)
        return Earnings(totals, draws=_DRAWS * len(totals))

    def shortfall(self, policy: Policy, planner: Planner, budget: Budget) -> float:
        def gain(number: int) -> float:
            models = self.replicate(number, _DRAWS_TO_BOUND, budget)
            optima = []
            for net in models.nets:
                problem = compile_model(net, self.model.findings, budget).problem
                optima.append(
                    planner.optimise(problem, budget.share(seconds=_SECONDS_FOR_A_SOLVE)).upper
                )
            return max(models.mean(optima) - self._earned(models, policy, budget), 0.0)

        gains = budget.collect(map(gain, range(_REPLICATES)))
        _require_enough(gains)
        mean = mean_of(gains)
        return mean.value + mean.margin


def _require_enough(replicates: Sequence[float]) -> None:
    if len(replicates) < _FEWEST_REPLICATES:
        raise too_few_draws()


@dataclass(eq=False)
class MixedOutcome:
    """What follows from a policy, as the mean over some draws' own models."""

    method: DrawByDraw
    followed: Policy
    limits: Limits

    @property
    def net(self) -> Network:
        return self.method.model.stated

    @property
    def findings(self) -> Findings:
        return self.method.model.findings

    @deferred
    def _outcomes(self, budget: Budget) -> list[tuple[float, AnyOutcome]]:
        replicates = [self.method.replicate(each, _DRAWS, budget) for each in range(_REPLICATES)]
        return [
            (weight / _REPLICATES, outcome_of(net, self.followed, self.findings, budget))
            for nets, weights in replicates
            for net, weight in zip(nets, weights.tolist(), strict=True)
        ]

    def _mean(self, read: Callable[[AnyOutcome], Any]) -> Any:
        def mixed(parts: list[Any]) -> Any:
            if isinstance(parts[0], dict):
                return {key: mixed([part[key] for part in parts]) for key in parts[0]}
            return sum(w * part for (w, _), part in zip(self._outcomes, parts, strict=True))

        return mixed([read(outcome) for _, outcome in self._outcomes])

    def policy(self) -> Policy:
        return self.followed

    def total(self, budget: Budget) -> float:
        return float(self._mean(lambda outcome: outcome.total(budget)))

    @property
    def shares(self) -> dict[str, float]:
        return dict(self._mean(lambda outcome: outcome.shares))

    @property
    def totals(self) -> dict[str, float]:
        return dict(self._mean(lambda outcome: outcome.totals))

    @property
    def probabilities(self) -> dict[str, dict[str, float]]:
        return dict(self._mean(lambda outcome: outcome.probabilities))

    def by_stage(self, stages: int | None = None) -> dict[str, Array]:
        return dict(self._mean(lambda outcome: outcome.by_stage(stages)))
