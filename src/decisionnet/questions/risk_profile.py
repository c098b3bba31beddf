"""The distribution of the total under a policy: ``risk_profile``.

The profile is exact, or has a bound on how far any total has been moved to keep their number down.
Where even that is too coarse, it is sampled.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from decisionnet.budget import GRACE, Budget
from decisionnet.errors import LimitError, ModelError, short_of_time, too_few_draws
from decisionnet.model.cells import CellError, read_count, read_number
from decisionnet.model.controller import as_policy, is_over_beliefs
from decisionnet.model.given import Findings, Given
from decisionnet.model.network import Network, require_network
from decisionnet.model.parameters.collection import stream
from decisionnet.model.policy import Policy
from decisionnet.model.shown import Drawn, naming_its_model
from decisionnet.phrases import number
from decisionnet.questions.completion import ready_to_follow
from decisionnet.questions.evaluation import evaluated
from decisionnet.questions.outcomes.plain import Outcome
from decisionnet.questions.outcomes.steps import follow_in_any_order
from decisionnet.questions.sampled.estimates import mean_of
from decisionnet.questions.sampled.model import (
    SampledModel,
    is_base_case,
    sampled_model,
    within_valid_tails,
)
from decisionnet.questions.sampled.replicates import Replicates
from decisionnet.questions.sampled.run_by_run import RunByRun, goes_run_by_run
from decisionnet.questions.simulation import batches_of_runs
from decisionnet.questions.solving import best_policy
from decisionnet.questions.written_out import WrittenOut
from decisionnet.solvers.evaluation.totals import Points, average_of, deviation_of, walk_totals
from decisionnet.solvers.risk.limits import worst_mean
from decisionnet.solvers.risk.totals import tidy_sum
from decisionnet.solvers.simulator import SimulatedRuns
from decisionnet.tensor import Array

DEFAULT_SAMPLES = 100_000
_FEWEST_POINTS_SHOWN = 0.01
_DRAWS_IN_ALL = 60_000_000
_WALKING_MEMORY = 1_000_000_000
# Bins that are coarser than this share of the standard deviation say less than samples do.
_COARSEST = 0.02
_NEGLIGIBLE = 1e-4
_STANDARD_ERRORS = 5
_ROUNDING = 1e-11
_SECONDS_FOR_THE_MEAN = 5
_FAR_TAIL = 1e-6
_REPLICATES = 8
_DRAWS_IN_A_REPLICATE = 2**14
_RUNS_OVER_STAGES = 40_000


@dataclass(frozen=True)
class RiskProfile(Drawn):
    """Every total that a policy can lead to, in rising order, with its probability.

    Attributes
    ----------
    mean, standard_deviation
        Those of the total.
    exact, method
        ``"exact"``, ``"binned"`` or ``"sampled"``.
    error
        No outcome is listed further than this from its true total. So the same bound holds for
        every quantile and mean.
    samples, standard_error, probability_error
        If it is sampled: the runs, the mean's standard error, and a margin that covers every
        cumulative probability at once with 95% confidence.
    goal
        ``"maximize"`` or ``"minimize"``.
    unit
        The unit of the model's values.
    recall
        What the decisions were taken to remember.
    given
        The findings that were taken as known.
    totals, probabilities
        The totals in rising order, and the chance of each.
    missed
        How far the runs' mean is from the true one, where that shows that they missed some rare
        outcome with a large stake. ``mean`` is then the true one. Otherwise this is 0.
    stopped_because
        None if nothing cut the answer short. Otherwise ``"time_limit"``, ``"max_memory"``,
        ``"cancel"``, ``"interrupt"``, ``"gap"`` or ``"precision"``.

    Examples
    --------
    >>> import decisionnet as dn
    >>> profile = dn.risk_profile(dn.load("example:oil"))
    >>> round(profile.mean, 6), profile.method
    (22.5, 'exact')
    """

    mean: float
    standard_deviation: float
    exact: bool
    method: str
    error: float
    samples: int | None
    standard_error: float | None
    probability_error: float | None
    goal: str
    unit: str | None
    recall: str
    given: Findings
    totals: Array = field(repr=False)
    probabilities: Array = field(repr=False)
    missed: float = 0.0
    stopped_because: str | None = None
    base_case: bool = False

    def quantile(self, share: float) -> float:
        """Return the least total that this share of the outcomes do not exceed."""
        return _quantile(self.totals, self.probabilities, read_share(share))

    def value_at_risk(self, share: float = 0.05) -> float:
        """Return the total at which the worst ``share`` of the outcomes ends."""
        return self._sign * _quantile(*self._worst_first, read_share(share)) + 0.0

    def worst_mean(self, share: float = 0.05) -> float:
        """Return the conditional value at risk: the mean of the worst ``share`` of outcomes."""
        return self._sign * worst_mean(*self._worst_first, max(read_share(share), 1e-300)) + 0.0

    def worst_mean_error(self, share: float = 0.05) -> float | None:
        """Its standard error, if it is sampled."""
        totals, chances = self._worst_first
        shortfall = np.maximum(self._sign * self.value_at_risk(share) - totals, 0)
        spread = deviation_of(shortfall, chances) / max(read_share(share), 1e-300)
        if not self.samples:
            return None
        return math.hypot(
            spread / math.sqrt(self.samples), self.missed / max(read_share(share), 1e-300)
        )

    def loss_chance(self, level: float = 0.0) -> float:
        """Return the probability of a total that is worse than ``level``."""
        totals, chances = self._worst_first
        return min(float(chances[totals < self._sign * level].sum()), 1.0)

    @property
    def how_sure(self) -> str:
        """In a sentence."""
        moved = (
            f" No total is further than {number(self.error, 2)} from the truth."
            if self.error
            else ""
        )
        if not self.samples:
            return f"{self.method.capitalize()}.{moved}"
        points = max(100 * (self.probability_error or 0), _FEWEST_POINTS_SHOWN)
        chances = f"each chance is within {points:.2g} points with 95% confidence"
        if self.missed:
            return (
                f"The mean is exact. The rest is from {self.samples:,} runs, and {chances}. The "
                f"runs miss rare outcomes that move the mean by {number(self.missed, 2)}, so the "
                "spread and the extremes are greater than shown."
            )
        return (
            f"Sampled from {self.samples:,} runs. The mean's standard error is "
            f"{number(self.standard_error, 2)}, and {chances}.{moved}"
        )

    @property
    def _sign(self) -> int:
        return -1 if self.goal == "minimize" else 1

    @property
    def _worst_first(self) -> tuple[Array, Array]:
        return self._sign * self.totals[:: self._sign], self.probabilities[:: self._sign]


@naming_its_model
def risk_profile(
    net: Network,
    policy: Policy | Mapping[str, Any] | None = None,
    *,
    given: Given | None = None,
    samples: int | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    max_memory: float | None = None,
    cancel: Event | None = None,
    base_case: bool = False,
) -> RiskProfile:
    """Return the distribution of the total under a policy, by default the best one.

    It is exact up to 200,000 points. Past that it is binned, or sampled where bins would be too
    coarse. ``samples`` asks for sampling.

    Parameters
    ----------
    net
        The model.
    policy
        The policy. The default is the best one.
    given
        Findings, as for ``solve``.
    samples
        Estimate the profile from this many runs.
    seed
        The same seed gives the same numbers.
    time_limit
        Seconds for the whole question. The default is 60.
    max_memory
        Bytes for the computation's tables. The default is half of this machine's memory.
    cancel
        A ``threading.Event``. Setting it stops the question at once, as Ctrl-C does.
    base_case
        Fix each uncertain parameter at its base value. By default its distribution counts.

    Returns
    -------
    RiskProfile
        Every total with its probability.

    Raises
    ------
    ModelError
        If the input is wrong. The message says where, and how to fix it.
    LimitError
        If the limits leave no answer at all.

    Examples
    --------
    >>> import decisionnet as dn
    >>> round(dn.risk_profile(dn.load("example:oil")).loss_chance(), 6)
    0.61
    """
    require_network(net)
    net.require_outcomes("a risk profile")
    samples = None if samples is None else read_count(samples, "samples", 2)
    seed = read_count(seed, "seed", 0)
    net.require_histories()
    with Budget.start(max_memory=max_memory, time_limit=time_limit, cancel=cancel) as budget:
        if policy is None:
            policy = best_policy(net, given, budget, base_case=base_case)
        policy = as_policy(policy, net)
        given = policy.given if given is None else given
        net, policy = ready_to_follow(net, policy, given, budget, base_case=base_case)
        at_means, model = sampled_model(
            net, given, base_case=base_case, mean_is_enough=False, seed=seed
        )
        if model:
            profile = within_valid_tails(model, partial(_over_the_draws, policy, samples, budget))
        else:
            profile = _discrete_profile(at_means, policy, given, samples, seed, budget)
    return replace(profile, base_case=is_base_case(net, base_case=base_case))


def _over_the_draws(
    policy: Policy, samples: int | None, budget: Budget, model: SampledModel
) -> RiskProfile:
    """Return the mixture of independent replicates' profiles, whose spread gives its errors."""
    if model.net.stages and samples is None:
        samples = _RUNS_OVER_STAGES
    # With no end, what is left off is bounded for each draw's own tables.
    if samples and model.net.stages != "infinite" and goes_run_by_run(model, policy, budget):
        written = WrittenOut(model.stated, model.findings)
        batches = RunByRun(model, policy, None, budget).batches(samples, model.seed, budget)
        return _of_runs(written, (each.runs for each in batches), samples, budget)
    replicates = Replicates(model, policy, budget)
    draws = replicates.draws(_DRAWS_IN_A_REPLICATE)

    def profiles() -> Iterator[list[tuple[float, RiskProfile]]]:
        for place in range(_REPLICATES):
            instances = replicates.instances(place, _DRAWS_IN_A_REPLICATE, budget)
            runs = samples and max(samples // (_REPLICATES * len(instances)), 2)
            seeds = stream(model.seed, f"runs {place}").integers(2**62, size=len(instances))
            yield [
                (each.weight, _discrete_profile(*each[1:4], runs, int(seed), budget, checks=False))
                for each, seed in zip(instances, seeds, strict=True)
            ]

    done = budget.share(0.8).collect(profiles())
    if len(done) < 2:
        raise too_few_draws()
    mixtures = [_mixture(parts) for parts in done]
    totals, chances = _with_tails_joined(_mixture([(1 / len(done), each) for each in mixtures]))
    levels = totals[np.searchsorted(np.cumsum(chances), np.linspace(0.01, 0.99, 99))]
    below = [np.append(0, np.cumsum(p))[np.searchsorted(t, levels, "right")] for t, p in mixtures]
    first = done[0][0][1]
    return replace(
        first,
        mean=average_of(totals, chances),
        standard_deviation=deviation_of(totals, chances),
        exact=False,
        method="sampled",
        error=max(profile.error for parts in done for _, profile in parts),
        samples=sum(each.samples or max(draws, 1) for parts in done for _, each in parts),
        standard_error=mean_of([average_of(*each) for each in mixtures]).standard_error,
        probability_error=max(mean_of(column).margin for column in np.transpose(below)),
        recall=model.stated.recall_used,
        given=model.findings,
        totals=totals,
        probabilities=chances,
        stopped_because=budget.stopped_because() if len(done) < _REPLICATES else None,
    )


class _Mixture(NamedTuple):
    totals: Array
    probabilities: Array


def _mixture(parts: Sequence[tuple[float, RiskProfile | _Mixture]]) -> _Mixture:
    totals, places = np.unique(np.concatenate([p.totals for _, p in parts]), return_inverse=True)
    chances = np.concatenate([weight * part.probabilities for weight, part in parts])
    return _Mixture(totals, np.bincount(places, chances))


def _with_tails_joined(mixture: _Mixture) -> _Mixture:
    """Return it with each far tail as one total at its mean, since draws reach very far."""
    totals, chances = mixture
    below = np.cumsum(chances)
    first = int(np.searchsorted(below, _FAR_TAIL))
    last = max(int(np.searchsorted(below, 1 - _FAR_TAIL)) + 1, first)
    starts = np.unique([0, *range(first, min(last + 1, len(totals)))])
    sums = np.add.reduceat(chances, starts)
    offsets = np.add.reduceat(
        chances * (totals - np.repeat(totals[starts], np.diff(starts, append=len(totals)))), starts
    )
    return _Mixture(totals[starts] + offsets / sums, sums)


def _discrete_profile(
    net: Network,
    policy: Policy,
    given: Given,
    samples: int | None,
    seed: int,
    budget: Budget,
    *,
    checks: bool = True,
) -> RiskProfile:
    """Return the profile at the base values. With ``checks``, runs are held to the true mean."""
    model = WrittenOut(net, given, _NEGLIGIBLE)
    can_walk = samples is None and not is_over_beliefs(policy, net) and not net.duration
    if can_walk and (profile := _walked(model, policy, _COARSEST, budget.share(1 / 2))):
        return profile

    count = samples or min(DEFAULT_SAMPLES, max(1000, _DRAWS_IN_ALL // len(model.plain.nodes)))
    batches = batches_of_runs(model.net, model.plain, policy, model.findings, count, seed, budget)
    profile = _of_runs(model, batches, count, budget)
    if not checks:
        return profile
    check_it = partial(_against_the_true_mean, profile, model, policy, budget)
    profile = (
        budget.share(seconds=_SECONDS_FOR_THE_MEAN).attempt(check_it, overtime=True) or profile
    )
    if can_walk and profile.missed:
        # Bins keep every outcome, so even coarse ones say more than runs that miss some.
        return _walked(model, policy, math.inf, budget) or profile
    return profile


def _walked(
    model: WrittenOut, policy: Policy, coarsest: float, budget: Budget
) -> RiskProfile | None:
    small = budget.share(max_memory=_WALKING_MEMORY)

    def walk() -> Points | None:
        outcome = follow_in_any_order(model.plain, policy, model.findings, small)
        followed = outcome if isinstance(outcome, Outcome) else outcome.followed
        return walk_totals(followed.problem, followed.rules, coarsest, small)

    with suppress(LimitError):
        # With no time at all, a walk of a moment is still the quickest way to an answer.
        if points := small.attempt(walk, overtime=small.seconds_left < GRACE / 10):
            return _profile(model, points, None)
    return None


def _profile(model: WrittenOut, points: Points, samples: int | None) -> RiskProfile:
    net = model.net
    totals = (net.as_written(points.totals))[:: net.sign]
    chances = points.chances[:: net.sign]
    error = float(points.errors.max()) + model.left_off
    deviation = deviation_of(totals, chances)
    method = "sampled" if samples else "binned" if error else "exact"
    return RiskProfile(
        mean=average_of(totals, chances),
        standard_deviation=deviation,
        exact=method == "exact",
        method=method,
        error=error,
        samples=samples,
        standard_error=deviation / math.sqrt(samples - 1) if samples else None,
        probability_error=math.sqrt(math.log(2 / 0.05) / (2 * samples)) if samples else None,
        goal=net.goal,
        unit=net.unit,
        recall=net.recall_used,
        given=model.findings,
        totals=totals,
        probabilities=chances,
    )


def _against_the_true_mean(
    sampled: RiskProfile, model: WrittenOut, policy: Policy, budget: Budget
) -> RiskProfile:
    """Check the sample against the true mean, if that can be had.

    A standard error knows only the outcomes that were drawn, so check it where that can be.
    """
    try:
        shares = evaluated(model.net, policy, model.findings, budget).shares.values()
    except LimitError:
        return sampled
    mean = math.fsum(shares)
    gap = abs(mean - sampled.mean)
    explained = _STANDARD_ERRORS * (sampled.standard_error or 0) + sampled.error
    if gap <= explained + _ROUNDING * math.fsum(map(abs, shares)):
        return sampled
    return replace(sampled, mean=mean, standard_error=gap, missed=gap)


def _of_runs(
    model: WrittenOut, batches: Iterable[SimulatedRuns], count: int, budget: Budget
) -> RiskProfile:
    """Return the profile of this many runs, or of as many as there is time for."""
    budget.require(4 * count, "Sampling")
    parts = budget.share(0.8).collect(batch.totals for batch in batches)
    if not parts:
        raise short_of_time("No run was finished in time.")
    drawn = np.concatenate(parts)
    totals, times = np.unique(tidy_sum(drawn, np.zeros(1)), return_counts=True)
    points = Points(0 * times, totals, times / len(drawn), np.zeros(1))
    stopped_because = budget.stopped_because() if len(drawn) < count else None
    return replace(_profile(model, points, len(drawn)), stopped_because=stopped_because)


def _quantile(totals: Array, chances: Array, share: float) -> float:
    place = len(totals) if share == 1 else np.searchsorted(np.cumsum(chances), share * (1 - 1e-12))
    return float(totals[min(place, len(totals) - 1)])


def read_share(share: Any) -> float:
    with suppress(CellError):
        if 0 <= (read := read_number(share)) <= 1:
            return read
    raise ModelError(f"a share is from 0 to 1, as in 0.05 or 5%, not {share!r}.")
