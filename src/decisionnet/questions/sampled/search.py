"""The best policy on one set of draws, and how far it may fall short of the optimum.

The discrete network is solved with what the decisions see cut into intervals. Numeric decisions are
improved round by round, and then the intervals are cut finer where a choice changes. The policy is
valued on other draws, so luck in these cannot flatter it.

The mean of the optima on fresh draws is at least the true optimum (Mak, Morton and Wood 1999). That
bounds the shortfall for these intervals, and half as many intervals show what finer ones could add.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.optimum import Method
from decisionnet.errors import Fault, LimitError, ModelError, listing
from decisionnet.model.compile.pipeline import compile_model
from decisionnet.model.continuous.discretise import Discretised, Resolution
from decisionnet.model.continuous.draws import Draws
from decisionnet.model.continuous.grids import rounded
from decisionnet.model.continuous.trial import constant_curve
from decisionnet.model.continuous.varying import Varying
from decisionnet.model.criteria import weight_of
from decisionnet.model.intervals import knot_labels
from decisionnet.model.network import Network
from decisionnet.model.nodes import Value
from decisionnet.model.parameters.families import share_of
from decisionnet.model.policy import Policy
from decisionnet.model.rule import Rule
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.named_optimum import solved
from decisionnet.questions.outcomes.of_policy import outcome_of
from decisionnet.questions.results import AnyOutcome, Solution
from decisionnet.questions.sampled.curves import (
    even_offsets,
    halving_offsets,
    moved,
    simpler_curves,
    without_idle_nodes,
)
from decisionnet.questions.sampled.effort import FINE_GRID, TRIAL_DRAWS, Grids, cost_of
from decisionnet.questions.sampled.estimates import mean_of
from decisionnet.questions.sampled.model import Route, SampledModel, averaged, known_to, told
from decisionnet.questions.sampled.rules import on_states, over_numbers, resolution_for
from decisionnet.questions.sampled.thresholds import (
    around,
    choices_of,
    following,
    refined,
    smoothed,
)
from decisionnet.solvers.planner import Planner
from decisionnet.solvers.staged.spreading import needs_beliefs
from decisionnet.tensor import Array

_WORK_TO_CHOOSE = 1.2e8
_WORK_TO_BOUND = 6e7
_MOST_WORK_FOR_A_DRAW = 2e6
_DRAWS_FOR_A_SEARCH = 256
_PILOT_DRAWS = 2048
_MOST_INTERVALS = 32
_MOST_INTERVALS_IN_A_SEARCH = 8
_MOST_CELLS = 600
_MOST_CELLS_REFINED = 4000
# With fewer intervals than this, halving them says too little about finer ones.
_FEWEST_TRUSTED = 8
_FARTHEST_CUT = 2.6
_REFINEMENTS = 3
# A change of choice must gain one of these shares of what is at stake.
_PRICES_OF_A_SWITCH = (1e-2, 2e-3, 3e-4, 3e-5)
_SHARE_BORNE_OUT = 0.6
_CHECKS = 2
_MOST_NUMBERS_PROBED = 2
_HALVINGS = [range(4, 9), range(5, 11), range(6, 13), range(8, 15), range(9, 17), range(11, 19)]
_SIMPLICITY = 5e-5
_BOUNDING_REPLICATES = 4
_ROUGH_SHORTFALL = 0.02
_MORE_DRAWS = 4
# These shares of the stake are allowed for what could be gained only in the far tails.
_BEYOND_THE_CUTS = 1e-5
_BEYOND_THE_DRAWS = 1e-7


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
        self._most_known = max(map(len, self._known), default=0)
        is_widened = not planner.risk_limits
        needed = self.watched if self.open_curves else []
        self.sources = model.sources(needed, is_widened=is_widened)
        each_way = _MOST_CELLS ** (1 / max(self._most_known, 1))
        self.intervals = int(min(max(each_way, 2), _MOST_INTERVALS))
        self.route = Route.ON_THE_DRAWS

        offsets = {name: even_offsets(model.net[name].range) for name in self.open_curves}
        start = self._with_cuts(Resolution(curves=self.curves, offsets=offsets))
        self._trial = model.for_choosing(self.sources, TRIAL_DRAWS)
        self.grids = Grids(model.at(self._pilot, start, budget))
        self.points = self.grids.finest(
            lambda grids: self._at(self._trial, replace(start, grids=grids)), budget
        )
        self.resolution = replace(start, grids=self.grids.with_points(self.points))
        self._choose_route()

    @cached_property
    def _pilot(self) -> Draws:
        sources = self.model.sources(self.watched)
        is_needed = self.watched or self.roles.gridded
        return self.model.for_choosing(sources, _PILOT_DRAWS if is_needed else 2, "pilot")

    def _at(self, draws: Draws, resolution: Resolution) -> Discretised:
        return self.model.at(draws, resolution, self.budget)

    def _choose_route(self) -> None:
        if not self.sources.dimensions:
            return
        trial = self._at(self._trial, self.resolution)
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
        cuts = {}
        numbers = self._at(self._pilot, resolution).numbers if self.watched else {}
        for name in self.watched:
            values = numbers[name].array
            cuts[name], self.knots[name] = _cuts_and_knots(
                values[~np.isnan(values)], self.intervals
            )
        return replace(resolution, cuts=cuts)

    def _network(self, discrete: Discretised) -> Network:
        return averaged(discrete) if self.route is Route.AVERAGED else discrete.net

    def draws_for(self, resolution: Resolution, work: float, *, is_told: bool = False) -> int:
        if not self.sources.dimensions:
            return 1
        trial = self._at(self._trial, resolution)
        net = told(trial) if is_told else self._network(trial)
        cost = cost_of(trial, net, self.sources, self.planner, self.budget)
        count = cost.draws_for(self.model.effort * work, self.budget)
        return count if cost.is_quick else min(count, _DRAWS_FOR_A_SEARCH)

    def _solve(self, draws: Draws, resolution: Resolution) -> tuple[Discretised, Solution]:
        discrete = self._at(draws, resolution)
        share = self.budget.share(1 / 4)
        return discrete, solved(self._network(discrete), discrete.findings, share, self.planner)

    def for_other_questions(self) -> Resolution:
        """Return a resolution at which a better informed policy can do as well as it should."""
        if not self.open_curves:
            # No threshold is refined for these, so they start finer where that is cheap.
            if self.intervals == _MOST_INTERVALS and self._most_known == 1:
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
            return self._at(draws, discrete.resolution)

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
        net = self.model.net
        count = self.draws_for(self.resolution, _WORK_TO_CHOOSE / 2)
        draws = self.model.for_choosing(self.sources, count)
        for done, halvings in enumerate([None, *_HALVINGS]):
            if halvings:
                offsets = {n: halving_offsets(net[n].range, halvings) for n in self.open_curves}
                self.resolution = replace(self.resolution, offsets=offsets)
            if done == 1:
                self.resolution = self._with_cuts(self.resolution)
            discrete, best = self._solve(draws, self.resolution)
            self._move_curves(best.policy, discrete)
            if self.budget.should_stop():
                return
        if not self.planner.risk_limits:
            fresh = self.model.for_choosing(self.sources, count, "simplifying")
            self._simplify_curves(fresh, best.policy)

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

    def _simplify_curves(self, draws: Draws, policy: Policy) -> None:
        """Give each curve as few knots as lose next to nothing, on draws that did not fit it."""

        def worth(curves: Mapping[str, Rule]) -> tuple[float, float]:
            resolution = replace(self.resolution, curves=curves, offsets={})
            best = self._solve(draws, resolution)[1]
            return best.network.sign * best.value, abs(best.value)

        for name in self.open_curves:
            rule = policy[name]
            if any(node in self.knots for node in self.curves[name].given) and rule.has_figures:
                full, size = worth(self.curves)
                chances = Varying(
                    tuple(rule.given), rule.figures().probability.reshape(rule.choices.shape)
                )
                for simpler in simpler_curves(self.curves[name], chances):
                    if worth(self.curves | {name: simpler})[0] >= full - _SIMPLICITY * size:
                        self.curves[name] = simpler
                        break
            self.curves[name] = without_idle_nodes(self.curves[name])
        self.resolution = replace(self.resolution, curves=dict(self.curves))

    def shortfall(self, policy: Policy, earned: float) -> float:
        """Return how much more than this policy the best may earn, at ``CONFIDENCE``."""
        found = self._shortfall(policy, _WORK_TO_BOUND)
        # Each interval's choice gains from luck in its draws, and more draws leave less to luck.
        is_rough = 0 < _ROUGH_SHORTFALL * abs(earned) < found
        if is_rough and self.watched and not self._is_told and self.model.effort >= 1:
            again = partial(self._shortfall, policy, _MORE_DRAWS * _WORK_TO_BOUND)
            return self.budget.attempt(again) or found
        return found

    @property
    def _is_told(self) -> bool:
        """Whether the bound comes from telling the decisions the draw."""
        is_coarse = bool(self.ignored or (self.watched and self.intervals < _FEWEST_TRUSTED))
        return self.route is Route.AVERAGED or (is_coarse and not self.planner.risk_limits)

    def _shortfall(self, policy: Policy, work: float) -> float:
        net = self.model.net
        own = resolution_for(self.model, policy).cuts if self.roles.nodes else {}
        offsets = {n: halving_offsets(net[n].range, range(2, 22, 2)) for n in self.open_curves}

        def with_every(step: int, thresholds: Mapping[str, Array]) -> Resolution:
            cuts = {}
            for name, each in self.resolution.cuts.items():
                near = thresholds.get(name, np.zeros(0))
                if self._most_known <= _MOST_NUMBERS_PROBED:
                    near = around(near, each)
                cuts[name] = np.union1d(each[step - 1 :: step], near)
            return replace(self.resolution, cuts=cuts, offsets=offsets)

        is_told = self._is_told
        fine = with_every(1, own)
        count = self.draws_for(fine, work, is_told=is_told)

        def at(replicate: int, resolution: Resolution) -> Discretised:
            draws = self.model.for_valuing(self.sources, count, replicate, _BOUNDING_REPLICATES)
            return self._at(draws, resolution)

        def optimum(discrete: Discretised) -> float:
            bounded = told(discrete) if is_told else discrete.net
            problem = compile_model(bounded, discrete.findings, self.budget).problem
            try:
                return self.planner.optimise(problem, self.budget.share(1 / 6)).upper
            except ModelError:
                if not self.planner.risk_limits:
                    raise
                # On these draws no policy keeps the limits, so none is better.
                return -math.inf

        gains = []
        for replicate in reversed(range(_BOUNDING_REPLICATES if self.sources.dimensions else 1)):
            discrete = at(replicate, fine)
            earned = net.sign * discrete_outcome(policy, discrete, self.budget).total(self.budget)
            best = optimum(discrete)
            gains.append(max(best - earned, 0.0))
        mean = mean_of(gains)
        if is_told:
            return mean.value + mean.margin

        finer = 0.0
        if self.watched and math.isfinite(best):
            # Over several numbers a boundary is a staircase, which uses nearly every cut.
            kept = own if self._most_known == 1 else {}
            finer = max(best - optimum(at(0, with_every(2, kept))), 0.0)
        unreached = (_BEYOND_THE_CUTS if self.watched else _BEYOND_THE_DRAWS) * _stake_in(discrete)
        # The offsets and the cuts near a threshold are four times apart, and find half the gain.
        factor = 2 if own or offsets else 1
        return factor * (mean.value + finer) + mean.margin + unreached


def _stake_in(discrete: Discretised) -> float:
    """Return the usual size of the amounts in the value nodes, at their largest over the rows."""
    stake = 0.0
    for node in discrete.nodes:
        if isinstance(node, Value):
            sizes = np.abs(node.table * weight_of(node, discrete.model.criteria))
            stake += float(
                (sizes @ discrete.draws.weights if discrete.draw in node.given else sizes).max()
            )
    return stake


def discrete_outcome(policy: Policy, discrete: Discretised, budget: Budget) -> AnyOutcome:
    return outcome_of(discrete.net, on_states(policy, discrete), discrete.findings, budget)


def _cuts_and_knots(values: Array, count: int) -> tuple[Array, Array]:
    """Return thresholds between up to ``count`` intervals, and a number within each."""
    distinct, times = np.unique(values, return_counts=True)
    if len(distinct) == 0:
        return distinct, np.zeros(1)
    if len(distinct) <= 2 * count:
        is_whole = (distinct % 1 == 0).all()
        return distinct[1:] if is_whole else (distinct[1:] + distinct[:-1]) / 2, distinct
    is_atom = times > len(values) / (4 * count)
    spread = values[~np.isin(values, distinct[is_atom])]
    shares = share_of(np.linspace(-_FARTHEST_CUT, _FARTHEST_CUT, count + 1))
    ends = rounded(np.quantile(spread if len(spread) else values, shares, method="nearest"))
    if len(ends) < 3:
        ends = distinct[[0, len(distinct) // 2, -1]]
    if is_atom.any():
        # A value that has a probability of its own gets an interval to itself.
        width = 10.0 ** math.floor(math.log10(np.diff(ends).min() / 100))
        atoms = distinct[is_atom]
        ends = np.unique(
            [
                min(ends[0], atoms[0]) - width,
                *ends,
                *atoms,
                *(atoms + width),
                max(ends[-1], atoms[-1]) + 2 * width,
            ]
        )
    return ends[1:-1], (ends[1:] + ends[:-1]) / 2
