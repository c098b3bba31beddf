"""The best policy on one set of draws.

The discrete network is solved with what the decisions see cut into intervals. Numeric decisions are
improved round by round, and then the intervals are cut finer where a choice changes. The policy is
valued on other draws, so luck in these cannot flatter it.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.optimum import Method
from decisionnet.errors import Fault, LimitError, ModelError, listing
from decisionnet.model.continuous.discretise import Discretised, Resolution
from decisionnet.model.continuous.draws import Draws
from decisionnet.model.continuous.trial import constant_curve
from decisionnet.model.continuous.varying import Varying
from decisionnet.model.controller import Controller
from decisionnet.model.intervals import knot_labels
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Rule
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.named_optimum import solved
from decisionnet.questions.results import Solution
from decisionnet.questions.sampled.curves import (
    even_offsets,
    halving_offsets,
    moved,
    simpler_curves,
    with_gaps_filled,
    without_idle_nodes,
)
from decisionnet.questions.sampled.effort import FINE_GRID, TRIAL_DRAWS, Grids, cost_of
from decisionnet.questions.sampled.model import Route, SampledModel, averaged, known_to, told
from decisionnet.questions.sampled.rules import (
    discrete_outcome,
    over_numbers,
    posterior_weights,
    resolution_for,
)
from decisionnet.questions.sampled.steps import steps_over_numbers
from decisionnet.questions.sampled.thresholds import (
    are_whole,
    choices_of,
    cuts_and_knots,
    following,
    refined,
    smoothed,
)
from decisionnet.solvers.planner import Planner
from decisionnet.solvers.staged.spreading import needs_beliefs
from decisionnet.tensor import Array

_WORK_TO_CHOOSE = 1.2e8
_WORK_TO_JUDGE = 3e7
_MOST_WORK_FOR_A_DRAW = 2e6
_DRAWS_FOR_A_SEARCH = 256
_PILOT_DRAWS = 2048
_MOST_INTERVALS = 32
_MOST_INTERVALS_IN_A_SEARCH = 8
_MOST_CELLS = 600
_MOST_CELLS_REFINED = 4000
_REFINEMENTS = 3
# A change of choice must gain one of these shares of what is at stake.
_PRICES_OF_A_SWITCH = (1e-2, 2e-3, 3e-4, 3e-5)
_SHARE_BORNE_OUT = 0.6
_CHECKS = 2
_HALVINGS = [range(4, 9), range(5, 11), range(6, 13), range(8, 15), range(9, 17), range(11, 19)]
_SIMPLICITY = 5e-5
_NOISE = 3e-4
_FEWEST_KNOTS = 4
_WEIGHT_OFF_THE_POLICY = 0.1


_Judging = tuple[Draws, Resolution]


class _Fit(NamedTuple):
    """Curves, with their score on other draws. A noisy one lost to a simpler curve there."""

    curves: Mapping[str, Rule]
    score: float
    judging: _Judging
    is_noisy: bool


class PolicySearch:
    """One model's search. ``route`` and ``points`` are settled as it is made.

    No rule looks at the numbers in ``ignored``, except through the model's indices.
    """

    def __init__(
        self, model: SampledModel, planner: Planner, budget: Budget, ignored: Collection[str] = ()
    ) -> None:
        self.model = model
        self.roles = roles = model.roles
        self.budget = budget
        self.planner = replace(planner, condensing=False, over_beliefs=False)
        self.curves = {name: constant_curve(model.net[name]) for name in roles.curved}
        self.curves |= model.curves_found()
        self.open_curves = [name for name in roles.curved if name not in model.findings]
        self.ignored = set(ignored).difference(*model.indices.values())
        self.watched = [name for name in model.watched if name not in self.ignored]
        self._known = [set(each) - self.ignored for each in model.numbers_known().values()]
        self.most_known = max(map(len, self._known), default=0)
        is_widened = not planner.risk_limits
        needed = self.watched if self.open_curves else []
        self.sources = model.sources(needed, is_widened=is_widened)
        each_way = _MOST_CELLS ** (1 / max(self.most_known, 1))
        self.intervals = int(min(max(each_way, 2), _MOST_INTERVALS))
        self.route = Route.ON_THE_DRAWS

        offsets = {name: even_offsets(model.net[name].range) for name in self.open_curves}
        start = self._with_cuts(Resolution(curves=self.curves, offsets=offsets))
        self._trial = model.for_choosing(self.sources, TRIAL_DRAWS)
        self.grids = Grids(model.at(self._pilot, start, budget), model.reach)
        self.points = self.grids.finest(
            lambda grids: self.at(self._trial, replace(start, grids=grids)), budget
        )
        self.resolution = replace(start, grids=self.grids.with_points(self.points))
        self._choose_route()

    @cached_property
    def _pilot(self) -> Draws:
        sources = self.model.sources(self.watched)
        is_needed = self.watched or self.roles.gridded
        return self.model.for_choosing(sources, _PILOT_DRAWS if is_needed else 2, "pilot")

    def at(self, draws: Draws, resolution: Resolution) -> Discretised:
        return self.model.at(draws, resolution, self.budget)

    def _choose_route(self) -> None:
        if not self.sources.dimensions:
            return
        trial = self.at(self._trial, self.resolution)
        net = trial.net
        with suppress(LimitError):
            if not (isinstance(net, StagedNetwork) and needs_beliefs(net.staged, self.budget)):
                cost = cost_of(trial, net, self.sources, self.planner, self.budget)
                forecast = (
                    self.planner.forecast(net.problem, self.budget) if not net.stages else None
                )
                is_bounded = forecast is not None and forecast.method is Method.LIMITED_MEMORY
                if not is_bounded and (cost.work <= _MOST_WORK_FOR_A_DRAW or self.roles.curved):
                    if not cost.is_quick and self.intervals > _MOST_INTERVALS_IN_A_SEARCH:
                        self.intervals = _MOST_INTERVALS_IN_A_SEARCH
                        self.resolution = self._with_cuts(self.resolution)
                    return
        self.route = Route.AVERAGED

    def _with_cuts(self, resolution: Resolution) -> Resolution:
        """Return it with fresh intervals, and note a knot in the middle of each."""
        self.knots: dict[str, Array] = {}
        self._counts: set[str] = set()
        cuts = {}
        numbers = self.at(self._pilot, resolution).numbers if self.watched else {}
        for name in self.watched:
            values = numbers[name].array
            values = values[~np.isnan(values)]
            cuts[name], self.knots[name] = cuts_and_knots(values, self.intervals)
            if are_whole(values):
                self._counts.add(name)
        return replace(resolution, cuts=cuts)

    def _network(self, discrete: Discretised) -> Network:
        is_averaged = self.route is Route.AVERAGED
        return averaged(discrete, discrete.draws.weights) if is_averaged else discrete.net

    def draws_for(self, resolution: Resolution, work: float, *, is_told: bool = False) -> int:
        if not self.sources.dimensions:
            return 1
        trial = self.at(self._trial, resolution)
        net = told(trial) if is_told else self._network(trial)
        cost = cost_of(trial, net, self.sources, self.planner, self.budget)
        count = cost.draws_for(self.model.effort * work, self.budget)
        return count if cost.is_quick else min(count, _DRAWS_FOR_A_SEARCH)

    def _solve(self, draws: Draws, resolution: Resolution) -> tuple[Discretised, Solution]:
        discrete = self.at(draws, resolution)
        share = self.budget.share(1 / 4)
        best = solved(self._network(discrete), discrete.findings, share, self.planner)
        if self.route is Route.AVERAGED and discrete.findings:
            informed = averaged(discrete, posterior_weights(best.policy, discrete, self.budget))
            best = solved(informed, discrete.findings, self.budget.share(1 / 4), self.planner)
        return discrete, best

    def for_other_questions(self) -> Resolution:
        """Return a resolution at which a better informed policy can do as well as it should."""
        if not self.open_curves:
            # No threshold is refined for these, so they start finer where that is cheap.
            if self.intervals == _MOST_INTERVALS and self.most_known == 1:
                self.intervals *= 2
                return self._with_cuts(self.resolution)
            return self.resolution
        self._fit_curves()
        net = self.model.net
        offsets = {name: halving_offsets(net[name].range, range(1, 9)) for name in self.open_curves}
        return replace(self.resolution, offsets=offsets)

    def best_policy(self) -> Policy:
        if self.open_curves:
            self._fit_curves()
        if 0 < self.points < FINE_GRID:
            self._focus_grids()
        resolution = replace(self.resolution, offsets={})
        coarse = {name: cuts[1::4] for name, cuts in resolution.cuts.items()}
        draws = self.model.for_choosing(self.sources, self.draws_for(resolution, _WORK_TO_CHOOSE))
        discrete, best = self._solve(draws, resolution)
        policy = self._without_noise(best.policy, discrete)
        for _ in range(_REFINEMENTS):
            thresholds = resolution_for(self.model, policy).cuts if self.watched else {}
            if not thresholds or self.budget.should_stop():
                break
            cuts = {
                name: refined(each, thresholds[name], coarse[name]) if name in thresholds else each
                for name, each in resolution.cuts.items()
            }
            cuts |= {name: np.unique(np.ceil(cuts[name])) for name in self._counts}
            is_same = all(np.array_equal(each, resolution.cuts[n]) for n, each in cuts.items())
            if is_same or self._cells_in(cuts) > _MOST_CELLS_REFINED:
                break
            resolution = replace(resolution, cuts=cuts)
            discrete, finer = self._solve(draws, resolution)
            # A search that was cut short may not even match the coarser policy.
            if finer.exact or discrete.net.sign * (finer.value - best.value) > 0:
                best = finer
                policy = self._without_noise(best.policy, discrete)
        return policy

    def _focus_grids(self) -> None:
        discrete, best = self._solve(self._trial, replace(self.resolution, offsets={}))
        self.grids.focus(discrete.resolution.grids, best._outcome.by_stage(None))
        self.resolution = replace(self.resolution, grids=self.grids.with_points(self.points))

    def _cells_in(self, cuts: Mapping[str, Array]) -> int:
        """Return the most combinations of intervals that any decision tells apart."""
        return max(math.prod(len(cuts[name]) + 1 for name in known) for known in self._known)

    def _without_noise(self, policy: Policy, discrete: Discretised) -> Policy:
        """Return the policy over thresholds, with only the switches that other draws bear out."""
        if not (self.watched and self.sources.dimensions) or self.model.net.stages:
            return self._readable(policy, discrete, _PRICES_OF_A_SWITCH[-1])
        candidates = [self._readable(policy, discrete, price) for price in _PRICES_OF_A_SWITCH]
        by_rows = {sum(rule.size for rule in each.values()): each for each in candidates}
        kept, *longer = by_rows.values()
        if not longer:
            return kept

        @cache
        def sample(number: int) -> Discretised:
            if number == 0:
                return discrete
            draws = self.model.for_choosing(self.sources, discrete.draws.size, f"check {number}")
            return self.at(draws, discrete.resolution)

        def gain(candidate: Policy, number: int) -> float:
            own, other = (
                discrete_outcome(each, sample(number), self.budget).total(self.budget)
                for each in (candidate, kept)
            )
            return discrete.net.sign * (own - other)

        for candidate in longer:
            least = max(_SHARE_BORNE_OUT * gain(candidate, 0), 0.0)
            if all(gain(candidate, number + 1) > least for number in range(_CHECKS)):
                kept = candidate
        return kept

    def _readable(self, policy: Policy, discrete: Discretised, price: float) -> Policy:
        if isinstance(policy, Controller):
            return steps_over_numbers(policy, discrete)
        if not self.roles.nodes:
            return Policy(policy.without_figures(), given=self.model.findings)
        # Smoothing goes by the mean, so it could break a limit on risk.
        smoothable = [] if self.planner.risk_limits else self.watched
        rules = {}
        for key, rule in policy.items():
            if key in self.curves:
                rules[key] = self.curves[key]
            else:
                choices = smoothed(rule, smoothable, self.model.net.sign, price)
                rules[key] = over_numbers(rule, Varying(tuple(rule.given), choices), discrete)
        return Policy(rules, given=self.model.findings)

    def _fit_curves(self) -> None:
        """Fit the numeric decisions' curves, and again with fewer knots if noise shaped them."""
        start = self.resolution
        intervals = self.intervals
        first = self._fitted(_WORK_TO_CHOOSE / 2)
        if first.is_noisy and not self.budget.should_stop():
            self.intervals = max(intervals // 4, _FEWEST_KNOTS)
            self.curves = dict(start.curves)
            self.resolution = self._with_cuts(start)
            second = self.budget.attempt(partial(self._fitted, 2 * _WORK_TO_CHOOSE, first.judging))
            self.curves = dict((second if second and second.score > first.score else first).curves)
            self.intervals = intervals
            self.resolution = first.judging[1]
        self.resolution = replace(self.resolution, curves=dict(self.curves))

    def _fitted(self, work: float, judging: _Judging | None = None) -> _Fit:
        net = self.model.net
        draws = self.model.for_choosing(self.sources, self.draws_for(self.resolution, work))
        for done, halvings in enumerate([None, *_HALVINGS]):
            if halvings:
                offsets = {n: halving_offsets(net[n].range, halvings) for n in self.open_curves}
                self.resolution = replace(self.resolution, offsets=offsets)
            if done == 1:
                self.resolution = self._with_cuts(self.resolution)
            discrete, best = self._solve(draws, self.resolution)
            self._move_curves(best.policy, discrete)
            if self.budget.should_stop():
                break
        has_knots = any(node in self.knots for each in self.curves.values() for node in each.given)
        if self.planner.risk_limits or not has_knots or self.budget.should_stop():
            self.curves = {name: without_idle_nodes(each) for name, each in self.curves.items()}
            return _Fit(self.curves, -math.inf, (draws, self.resolution), is_noisy=False)
        if judging is None:
            plain = replace(self.resolution, offsets={})
            count = self.draws_for(plain, _WORK_TO_JUDGE)
            judging = self.model.for_choosing(self.sources, count, "judging"), plain
        return self._simplified(best.policy, judging)

    def _move_curves(self, policy: Policy, discrete: Discretised) -> None:
        chosen: dict[str, Varying] = {}
        for name in self.open_curves:
            chosen[name] = following(choices_of(policy[name]), chosen)
            known = known_to(self.model.net, name)
            if unknown := [node for node in chosen[name].axes if node not in known]:
                message = f"it sees an earlier amount, so it must also know {listing(unknown)}."
                raise ModelError(Fault(message, name, ("given",)))
            states = {}
            for node in (*self.curves[name].given, *chosen[name].axes):
                states[node] = list(discrete.net[node].states)
                if node in self.knots:
                    states[node][: len(self.knots[node])] = knot_labels(self.knots[node])
            offsets = self.resolution.offsets[name][chosen[name].array]
            added = Varying(chosen[name].axes, np.asarray(offsets))
            self.curves[name] = moved(self.curves[name], added, states)
        self.resolution = replace(self.resolution, curves=dict(self.curves))

    def _simplified(self, policy: Policy, judging: _Judging) -> _Fit:
        """Give each curve as few knots as lose next to nothing, on draws that did not fit it."""
        draws, resolution = judging

        def score_of(curves: Mapping[str, Rule]) -> float:
            return _score(self._solve(draws, replace(resolution, curves=curves))[1], self.curves)

        score = score_of(self.curves)
        tolerance = _SIMPLICITY * abs(score)
        is_noisy = False
        for name in self.open_curves:
            candidates = [without_idle_nodes(self.curves[name])]
            if (rule := policy[name]).has_figures:
                figures = rule.figures()
                given = tuple(rule.given)
                possible = Varying(given, figures.possible.reshape(rule.choices.shape))
                chances = Varying(given, figures.probability.reshape(rule.choices.shape))
                curve = with_gaps_filled(self.curves[name], possible)
                candidates = [*simpler_curves(curve, chances), without_idle_nodes(curve)]
            scores = [score_of(self.curves | {name: each}) for each in candidates[:-1]] + [score]
            is_noisy |= max(scores) > score + _NOISE * abs(score)
            place = next(p for p, each in enumerate(scores) if each >= max(scores) - tolerance)
            self.curves[name] = candidates[place]
            score = scores[place]
        return _Fit(dict(self.curves), score, judging, is_noisy=is_noisy)


def _score(best: Solution, curved: Collection[str]) -> float:
    """Return a solution's value, with a little for the options that it passes over.

    Without that, a poor curve under such an option would never be found out.
    """
    sign = best.network.sign
    value = sign * best.value
    passed_over = 0.0
    for name, rule in best.policy.items():
        if name not in curved and rule.has_figures and not best.stages:
            figures = rule.figures()
            totals = np.nan_to_num(sign * figures.values, nan=-np.inf)
            regrets = np.minimum(totals.max(axis=1, keepdims=True) - totals, 4 * abs(value))
            regrets = np.where(figures.allowed, np.nan_to_num(regrets), 0.0)
            passed_over += float(figures.probability @ regrets.mean(axis=1))
    return value - _WEIGHT_OFF_THE_POLICY * passed_over
