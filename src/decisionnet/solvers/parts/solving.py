"""Plans for many parts at once (Xu 2003, 5.1.3 and 5.2).

The obvious policies are simulated first. Then a few parts at a time are planned alone, with the
shared terms priced at how the others behave. If all were changed at once, they would all lean the
same way. The policy that did best on common random numbers is valued on fresh ones, so that its
mean is not flattered.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from decisionnet.budget import Budget, checked
from decisionnet.core.optimum import Method, Optimum, Progress
from decisionnet.core.routines import MOST_CONSTANTS, PERIODS
from decisionnet.errors import LimitError
from decisionnet.solvers.parts.bound import Bound, bound_on_all_policies
from decisionnet.solvers.parts.figures import Figures
from decisionnet.solvers.parts.obvious import NEVER, Obvious
from decisionnet.solvers.parts.planning import Beliefs, Market, plan_part
from decisionnet.solvers.parts.pricing import ByCopy, Observations, Pricing
from decisionnet.solvers.parts.runs import PartRules, Plant, Scores
from decisionnet.solvers.parts.steps import Step
from decisionnet.solvers.parts.timeline import Moment
from decisionnet.solvers.parts.trying import CHOOSING, CONFIDENCE, Sample, Track, stages_to_run
from decisionnet.stopping import Stop
from decisionnet.tensor import Array

_RUNS_FOR_OBVIOUS = 400
_RUNS_FOR_PLANS = 1500
_LEVELS = (0.04, 0.08, 0.13, 0.18, 0.24, 0.31, 0.4, 0.5, 0.65, 0.85, NEVER)
_SWEEPS = 4
_LOTS_IN_A_SWEEP = 6
# A sweep that gains less than this share of the value is the last.
_SLIGHT_GAIN = 5e-4
# With no end, plans are made and compared on the stages that leave this share of the value.
_LEFT_AFTER_PLANS = 0.02

K = TypeVar("K")


class PartPolicy(NamedTuple):
    """The rules, and fresh runs under them."""

    plant: Plant
    rules: PartRules
    sample: Sample
    figures: Figures


class _Watched(NamedTuple):
    rules: PartRules
    sample: Sample
    margins: ByCopy
    offers: Mapping[tuple[int, Moment], Array]


class _Search:
    """``best`` is the best policy so far, whenever it is stopped."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self.plant = plant = track.plant
        self.turns = [plant.turns(part, track.count) for part in range(len(plant.parts))]
        self.steps: dict[tuple[int, Moment], Step] = {
            (part, turn): plant.steps[part].at(turn)
            for part, turns in enumerate(checked(self.turns))
            for turn in turns
        }
        self.last = plant.problem.horizon or max(track.count // 3, _settled(plant) + max(PERIODS))
        self.pricing = Pricing(plant, track.count, [(t, s) for (_, t), s in self.steps.items()])
        self.beliefs = Beliefs(plant)
        self.obvious = Obvious(plant, self.turns, self.last)
        self.best = self.obvious.constant()
        self._to_beat = -math.inf

    def run(self, budget: Budget) -> None:
        allowed = budget.share(2 / 5)
        allowed.attempt(self._try_the_constants)
        allowed.attempt(self._try_thresholds)
        budget.share(1 / 8).attempt(self._try_periods)
        budget.attempt(partial(self._price_and_plan, budget))

    def _tried(self, rules: PartRules) -> float:
        runs = min(_RUNS_FOR_OBVIOUS, self.track.largest_batch)
        mean = float(self.track.run(rules, range(runs), CHOOSING).totals.mean())
        if mean > self._to_beat:
            self._to_beat = mean
            self.best = rules
        return mean

    def _watched(self, rules: PartRules) -> _Watched:
        seen = Observations(self.plant)
        runs = min(_RUNS_FOR_PLANS, self.track.largest_batch)
        totals, states = self.track.run(rules, range(runs), CHOOSING, seen)
        sizes = self.plant.structure.sizes
        margins = {
            copy: np.bincount(states[self.track.numbers[copy]], minlength=sizes[copy.node]) / runs
            for copy in checked(self.pricing.watched)
            if copy in self.track.numbers
        }
        self.beliefs.add(seen.beliefs)
        return _Watched(rules, Sample(totals), margins, seen.offers)

    def _planned(self, part: int, market: Market) -> tuple[dict[Moment, Scores], ByCopy]:
        return plan_part(self.plant, part, self.turns[part], self.beliefs, market)

    def _try_the_constants(self) -> None:
        structure = self.plant.structure
        options = max(structure.sizes[each] for each in structure.decisions)
        for option in range(min(options, MOST_CONSTANTS)):
            rules = self.obvious.constant(option)
            self._tried(rules)
            if self.best is rules:
                self.obvious.option = option

    def _try_thresholds(self) -> None:
        obvious = self.obvious
        margins = self._watched(obvious.constant()).margins
        only_usual = {
            (part, turn): np.where(
                np.arange(step.contexts) == obvious.usual(part, step), 0, -np.inf
            )
            for (part, turn), step in self.steps.items()
        }
        market = Market(margins, self.pricing.prices(margins, []), only_usual)
        obvious.learn_risks([self._planned(part, market)[0] for part in range(len(self.turns))])

        @cache
        def worth(places: tuple[int, ...]) -> float:
            return self._tried(obvious.thresholds([_LEVELS[place] for place in places]))

        def with_one_moved(rank: int, place: int) -> float:
            return worth((*places[:rank], place, *places[rank + 1 :]))

        ranks = range(obvious.ranks)
        places = [_LEVELS.index(NEVER)] * len(ranks)
        for rank in (*reversed(ranks), *ranks[1:]):
            places[rank] = _peak(partial(with_one_moved, rank), len(_LEVELS))

    def _try_periods(self) -> None:
        def worth(rank: int, place: int) -> float:
            return self._tried(self.obvious.periodic(rank, PERIODS[place]))

        for rank in reversed(range(self.obvious.ranks)):
            _peak(partial(worth, rank), len(PERIODS))

    def _price_and_plan(self, budget: Budget) -> None:
        began = time.monotonic()
        latest = self._watched(self.best)
        record = latest.sample
        # Planning all the parts takes about as long as watching them once.
        affordable = budget.seconds_left / (1.5 * (time.monotonic() - began))
        lots = int(min(max(affordable / 2, 2), _LOTS_IN_A_SWEEP, len(self.turns)))
        market = Market(latest.margins, {}, latest.offers)
        effects: dict[int, ByCopy] = {}
        rng = np.random.default_rng(0)
        for sweep in range(_SWEEPS):
            before = record.mean
            for parts in np.array_split(rng.permutation(len(self.turns)), lots):
                margins = _halfway(market.margins, latest.margins)
                prices = self.pricing.prices(margins, effects.values())
                market = Market(margins, prices, _halfway(market.offers, latest.offers))
                scores = list(latest.rules.scores)
                for part in parts.tolist():
                    scores[part], effects[part] = self._planned(part, market)
                latest = self._watched(PartRules(scores, self.last))
                # A later plan knows more, so it is kept unless the runs speak against it.
                lead = latest.sample.less(record)
                if lead.mean > -lead.error:
                    self.best = latest.rules
                if lead.mean > 0:
                    record = latest.sample
            has_settled = self.best is latest.rules
            if sweep and has_settled and record.mean - before < _SLIGHT_GAIN * abs(record.mean):
                return


def _halfway(old: Mapping[K, Array], new: Mapping[K, Array]) -> dict[K, Array]:
    """Return the means. An option that one of them never allows has the other's price."""
    means = {key: (old[key] + each) / 2 for key, each in checked(new.items())}
    return {
        key: np.where(np.isinf(mean), np.maximum(old[key], new[key]), mean)
        for key, mean in means.items()
    }


def _peak(worth: Callable[[int], float], count: int) -> int:
    """Return the place of a peak, from a coarse look and then a climb."""
    found = {place: worth(place) for place in range(1, count, 3)}
    while True:
        best = max(found, key=found.__getitem__)
        near = [place for place in (best - 1, best + 1) if 0 <= place < count]
        if found.keys() >= set(near):
            return best
        found |= {place: worth(place) for place in near if place not in found}


def _settled(plant: Plant) -> int:
    return plant.problem.source.settles + plant.structure.deepest


def stages_to_plan(plant: Plant) -> int:
    problem = plant.problem
    if problem.horizon:
        return problem.horizon
    fading = math.ceil(math.log(_LEFT_AFTER_PLANS, problem.discount))
    return max(fading, _settled(plant) + 2 * max(PERIODS))


def _bound(track: Track, budget: Budget) -> Bound:
    found = None
    with suppress(LimitError):
        found = budget.attempt(partial(bound_on_all_policies, track.problem, budget), overtime=True)
    ceiling = track.plant.problem.ceiling()
    if found is None or not found.upper + track.rest[1] < ceiling:
        return Bound(ceiling, [])
    return found._replace(upper=found.upper + track.rest[1])


def solve_by_parts(plant: Plant, budget: Budget, progress: Progress | None) -> Optimum[PartPolicy]:
    """Return the best policy that is found, what it earns by simulation, and a proven bound."""
    track = Track(plant, stages_to_plan(plant), budget)
    search = _Search(track)
    search.run(budget.share(3 / 5))
    upper, worth = _bound(track, budget.share(2 / 5))
    if stages_to_run(plant.problem) > track.count:
        by_copy = {copy: worth[number] for copy, number in track.numbers.items() if worth}
        track = Track(plant, stages_to_run(plant.problem), budget)
        worth = [by_copy.get(copy, np.zeros(0)) for copy in track.numbers]
    sample, figures = track.sample(search.best, budget.share(4 / 5), worth, upper)
    mean = min(sample.mean, upper)
    lower = min(sample.interval[0], math.nextafter(mean, -math.inf))
    if progress:
        progress(lower, upper)
    policy = PartPolicy(plant, search.best, sample, figures)
    stopped = Stop.TIME_LIMIT if budget.was_cut_short else Stop.PRECISION
    estimate = (mean, sample.error)
    return Optimum(
        lower, upper, Method.PARTS, policy, estimate, stopped=stopped, confidence=CONFIDENCE
    )
