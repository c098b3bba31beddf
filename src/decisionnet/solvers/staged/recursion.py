"""Backward induction over the stages, down to a short plain network that holds the first few.

That network ends in value nodes which stand for the best that can follow. Whatever concerns only
the first stages, such as findings, decisions at the start or one stage's information, can then be
asked of it by the ordinary methods, however long the model is.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.limits import Budget
from decisionnet.model.criteria import weight_of
from decisionnet.model.network import Network
from decisionnet.model.nodes import Value
from decisionnet.model.parameters.scenarios import tables_of
from decisionnet.model.problem import least_probability, smallest_size
from decisionnet.model.staged.clock import MOST_STAGES
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import ENDLESS
from decisionnet.solvers.staged.endless import Endless, Estimate, Stationary
from decisionnet.solvers.staged.step import ReachesBack, Scopes, StageStep, is_influenced
from decisionnet.solvers.stakes import AIM
from decisionnet.tensor import Array, Factor

_MOST_STEP_PLANS = 200
_NEGLIGIBLE = 1e-13
_ORDINARY_RANGE = 1e6
_CHECK_EVERY = 4
_LATER = "(later stages)"


class Run(NamedTuple):
    """A rule that holds from stage ``first`` to just before ``stop``."""

    first: int
    stop: int
    given: tuple[str, ...]
    choices: Array
    situations: Array | None = None


class Doubt(NamedTuple):
    """What is not proven about the stages that have no end."""

    gaps: list[Factor]
    """Value tables for how much more the best policy might earn in them."""
    gain: float
    """The part of the constant that depends on the policy."""
    tolerance: float
    """The gap that counts as a proof, as a share of what is at stake."""


class Closed(NamedTuple):
    """The first stages as a plain network, and the later ones' runs, latest first."""

    first: Network
    later: list[Factor]
    """Value tables over the nodes of ``first``, for the best of all that follows."""
    runs: dict[str, list[Run]]
    doubt: Doubt | None = None
    whole: bool = False

    def network(self) -> Network:
        net, criterion = self.first, _LATER if self.first.criteria else None
        values = [
            Value(
                f"{_LATER} {index}",
                [net.names[node] for node in axes],
                np.asarray(net.sign * table),
                criterion=criterion,
            )
            for index, (axes, table) in enumerate(self.later)
        ]
        criteria = net.criteria and net.criteria | {_LATER: {"weight": 1}}
        return net.replace(*values, criteria=criteria) if values else net


class _Following(NamedTuple):
    """The best of all that follows some stage, in that stage's value."""

    scopes: Scopes
    tables: list[Array]
    constant: float


class _Runs:
    """Each decision's rules, latest first, with equal neighbours merged."""

    def __init__(self, net: StagedNetwork, held: int, budget: Budget) -> None:
        self.net = net
        self.held = held
        self.budget = budget
        self.by_decision: dict[str, list[Run]] = {}

    def note(self, step: StageStep, first: int, stop: int, choices: list[Array]) -> None:
        for (name, given), chosen in zip(step.decisions, choices, strict=True):
            known = self.by_decision.setdefault(name, [])
            if known and known[-1].given == given and (known[-1].choices == chosen).all():
                known[-1] = Run(first, known[-1].stop, given, known[-1].choices)
            else:
                small = np.min_scalar_type(-len(self.net[name].options))
                known.append(Run(first, stop, given, np.asarray(chosen, dtype=small)))
                self.held += 100 + chosen.size // 8
                self.budget.require(self.held, "Keeping every stage's rule")


class Recursion:
    """The plans for every stage from ``earliest`` on."""

    def __init__(self, net: StagedNetwork, earliest: int, budget: Budget) -> None:
        self.net, self.earliest, self.budget = net, earliest, budget
        horizon, carried = net.clock.horizon, tuple[tuple[str, ...], ...]()
        self.closing = None
        if horizon and net.template.closing(horizon):
            window = net.first_stages(earliest + 1, closing=True)
            self.closing = StageStep(net, window, earliest + 1, True, (), budget)
            carried = self.closing.passes_on
        window = net.first_stages(earliest + 1)
        self.steps: dict[Scopes, StageStep] = {}
        while carried not in self.steps:
            if len(self.steps) > _MOST_STEP_PLANS:
                raise ReachesBack
            self.steps[carried] = self.steady = StageStep(
                net, window, earliest, False, carried, budget
            )
            carried = self.steady.passes_on
        if horizon is None and self.steps[carried] is not self.steady:
            raise ReachesBack
        every = [*self.steps.values(), *filter(None, [self.closing])]
        self.uses_start = any(step.uses_start for step in every)
        one_rate = net.duration or len(set(net.clock.factors.values())) == 1
        self._stationary = one_rate and not net.template.skips
        self.peak = max(step.peak for step in every)
        self.discount = 1.0 if net.duration else max(net.clock.factors.values())

    @classmethod
    def plan(cls, net: StagedNetwork, budget: Budget) -> Recursion | None:
        """None if the model has spreading variables, decisions that depend on each other, or an
        attitude to risk."""
        if net.attitude:
            return None
        deepest = net.template.deepest
        # What is needed may step back once through each node before it stops.
        furthest = deepest * (len(net.chance) + 2)
        earliest = deepest
        while True:
            try:
                return cls(net, earliest, budget)
            except ReachesBack:
                if earliest >= min(furthest, net.clock.horizon or furthest):
                    return None
                earliest = min(2 * earliest, furthest)

    def stages_needed(self, latest: int | None) -> int:
        """How many stages must be written out for a question that names none after ``latest``."""
        if latest is None:
            return self.earliest
        return max(self.earliest, latest + self.earliest + 1 - self.net.template.deepest)

    def close(self, count: int) -> Closed:
        """Solve every stage from ``count`` on."""
        self.budget.require(self.peak, "Solving one stage")
        horizon = self.net.clock.horizon
        if horizon is None:
            return self._close_endless(count)
        runs = _Runs(self.net, self.peak, self.budget)
        following = _Following((), [], 0.0)
        if self.closing:
            carried, choices = self.closing.run(horizon, [])
            following = _Following(self.closing.passes_on, carried, 0.0)
            runs.note(self.closing, horizon, horizon + 1, choices)
        following = self._backwards(following, horizon, count, runs)
        prefix = self.net.first_stages(count)
        return Closed(prefix, self._placed(following, prefix, count), runs.by_decision)

    def _close_endless(self, count: int) -> Closed:
        net = self.net
        step = self.steady
        horizon, faded = self._settled(count)
        stage = horizon + self.earliest
        zeros = [np.zeros([len(self._states(name)) for name in scope]) for scope in step.passes_on]
        discount = longest_discount(net)
        found = Endless(step, stage, discount, self.budget, steady=not net.duration).solve(zeros)
        runs = _Runs(net, self.peak, self.budget)
        runs.note(step, horizon, ENDLESS, found.choices)
        lower, upper = _narrowed(found)
        prefix = net.first_stages(count)

        def before(estimate: Estimate, constant: float, runs: _Runs | None) -> _Following:
            following = _Following(step.passes_on, estimate.tables, constant)
            return self._backwards(following, horizon, count, runs)

        earned = before(lower, math.fsum(lower.offsets), runs)
        later = self._placed(earned, prefix, count)
        if all(found.tight()):
            return Closed(prefix, later, runs.by_decision)
        # The constants are left out of both sides, since they could drown the gap.
        least = before(lower, 0.0, None)
        most = before(upper, 0.0, None)
        weight = self.discount ** (horizon - count)
        width = math.fsum([*upper.offsets, *[-offset for offset in lower.offsets]])
        width = weight * width + (most.constant - least.constant)
        gaps = [high - low for high, low in zip(most.tables, least.tables, strict=True)]
        placed = self._placed(_Following(least.scopes, gaps, width), prefix, count)
        influenced = [is_influenced(net, scope) for scope in step.passes_on]
        gain = math.fsum(itertools.compress(lower.offsets, influenced))
        gain *= self.discount ** (horizon - 1)
        doubt = Doubt([*placed, Factor((), np.array(faded))], gain, found.tolerance)
        return Closed(prefix, later, runs.by_decision, doubt)

    def _backwards(
        self, following: _Following, horizon: int, count: int, runs: _Runs | None
    ) -> _Following:
        """Return the value of all from stage ``count`` on, given that from ``horizon`` on."""
        scopes, carried, constant = following
        discount = self.discount
        template = self.net.template
        alike = max(count, template.settles + self.earliest) if self._stationary else horizon
        stage = horizon - 1
        while stage >= count:
            step = self.steps[scopes]
            before = carried
            carried, choices = step.run(stage, carried)
            constant *= discount
            first = stage
            if scopes != step.passes_on:
                scopes = step.passes_on
            elif stage > alike and not stage % _CHECK_EVERY:
                # Once a stage adds the same to every state, so do all before it, by one rule.
                series = _series(discount, stage - alike)
                if (rise := _even_rise(before, carried, series)) is not None:
                    first = alike
                    constant = discount ** (stage - alike) * constant + rise * series
            if runs:
                runs.note(step, first, stage + 1, choices)
            stage = first - 1
        return _Following(scopes, carried, constant)

    def _placed(self, following: _Following, prefix: Network, count: int) -> list[Factor]:
        """Return value tables for the first stages' network, in today's value."""
        weight = self.discount ** (count - 1)
        placed = []
        for scope, table in zip(following.scopes, following.tables, strict=True):
            axes = tuple(prefix.numbers[self.net.copy_name(name, count - 1)] for name in scope)
            placed.append(Factor(axes, np.asarray(weight * table)))
        if following.constant:
            placed.append(Factor((), np.array(weight * following.constant)))
        return placed

    def _states(self, name: str) -> tuple[str, ...]:
        window = self.steady.window
        return window.states[window.numbers[self.net.copy_name(name, self.earliest)]]

    def _settled(self, count: int) -> tuple[int, float]:
        """The stage from which one rule serves for ever, and the most that this can lose.

        Criteria that are discounted faster than others fade, and are dropped once negligible.
        """
        net, template = self.net, self.net.template
        stage, error = max(count, template.settles + self.earliest), 0.0
        slowest = max(net.clock.factors.values())
        fading = [
            (
                template.factor(node),
                abs(weight_of(node, net.criteria)) * float(np.abs(node.table).max()),
            )
            for node in template.stage(stage)
            if isinstance(node, Value) and template.factor(node) < slowest
        ]
        for factor, _ in fading:
            stage = max(stage, stages_until(_NEGLIGIBLE, factor, net))
        if stage > MOST_STAGES:
            raise LimitError(
                "The criteria's discounts differ, and are too slight for a model with no end."
            )
        for factor, size in fading:
            error += size * factor**stage / (1 - factor)
        return stage, error


def _narrowed(found: Stationary) -> tuple[Estimate, Estimate]:
    """Return both bounds, with each table that is proven set halfway between them."""
    lower = Estimate([*found.lower.tables], [*found.lower.offsets])
    upper = Estimate([*found.upper.tables], [*found.upper.offsets])
    for place in np.flatnonzero(found.tight()):
        table = (lower.tables[place] + upper.tables[place]) / 2
        offset = (lower.offsets[place] + upper.offsets[place]) / 2
        lower.tables[place] = upper.tables[place] = table
        lower.offsets[place] = upper.offsets[place] = offset
    return lower, upper


def _series(discount: float, count: int) -> float:
    """Return the sum of the discount's first powers, from 1 to ``count``."""
    if discount == 1:
        return count
    return -discount * math.expm1(count * math.log(discount)) / (1 - discount)


def _even_rise(before: list[Array], after: list[Array], series: float) -> float | None:
    """Return how much the carried total rose, if that is the same in every state but for rounding.

    The rise is about to count ``series`` times, and so is any unevenness in it.
    """
    rise = 0.0
    for old, new in zip(before, after, strict=True):
        change = new - old
        low = float(change.min())
        high = float(change.max())
        # The least entry sets the rounding, so that a huge penalty cannot hide real change.
        least = float(np.abs(new).min())
        if high - low > min(1e-14 * max(least, abs(low)), AIM * max(least / series, abs(low))):
            return None
        rise += (low + high) / 2
    return rise


def stages_until(negligible: float, discount: float, net: StagedNetwork) -> int:
    """Return the stages after which at most this share of one stage's worth is left.

    Where amounts or probabilities lie very far apart, that is the worth of the smaller ones.
    """
    smallest = math.inf
    largest = 0.0
    rarest = 1.0
    for node in net.nodes:
        for table in (table for table in tables_of(node) if table is not None):
            if isinstance(node, Value):
                amounts = np.asarray(weight_of(node, net.criteria) * table)
                smallest = min(smallest, smallest_size(amounts))
                largest = max(largest, float(np.abs(amounts).max()))
            else:
                rarest = min(rarest, least_probability(table))
    uneven = min(_ORDINARY_RANGE * rarest * smallest / largest, 1.0) if largest else 1.0
    return math.ceil(math.log(max(negligible * uneven * (1 - discount), 1e-300), discount))


def longest_discount(net: StagedNetwork) -> float:
    """The most that one stage can leave of what follows it."""
    shortest = 1.0 if net.template.duration is None else float(net.template.duration.table.min())
    return float(max(net.clock.factors.values()) ** shortest)
