"""Backward induction over the stages, down to a short plain network that holds the first few.

That network ends in value nodes which stand for the best that can follow. Whatever concerns only
the first stages, such as findings, decisions at the start or one stage's information, can then be
asked of it by the ordinary methods, however long the model is.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from decisionnet.errors import LimitError
from decisionnet.limits import Budget
from decisionnet.model.criteria import weight_of
from decisionnet.model.network import Network
from decisionnet.model.nodes import Value
from decisionnet.model.staged.clock import MOST_STAGES
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import ENDLESS
from decisionnet.solvers.staged.endless import solve_endless
from decisionnet.solvers.staged.step import ReachesBack, Scopes, StageStep
from decisionnet.tensor import Array, Factor

_MOST_STEP_PLANS = 200
_NEGLIGIBLE = 1e-13
_CHECK_EVERY = 4
_LATER = "(later stages)"


class Run(NamedTuple):
    """A rule that holds from stage ``first`` to just before ``stop``."""

    first: int
    stop: int
    given: tuple[str, ...]
    choices: Array
    situations: Array | None = None


class Closed(NamedTuple):
    """The first stages as a plain network, and the later ones' runs, latest first.

    The staged model's optimum is the plain one's plus from ``below`` to ``above``.
    """

    first: Network
    later: list[Factor]
    """Value tables over the nodes of ``first``, for the best of all that follows."""
    runs: dict[str, list[Run]]
    below: float
    above: float
    converged: bool = True
    """Whether those two are apart by no more than rounding."""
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
        net, horizon = self.net, self.net.clock.horizon
        self.budget.require(self.peak, "Solving one stage")
        runs: dict[str, list[Run]] = {}
        scopes: Scopes = ()
        carried: list[Array] = []
        below, above, converged = 0.0, 0.0, True
        discount = 1.0 if net.duration else max(net.clock.factors.values())
        held = self.peak

        def note(step: StageStep, first: int, stop: int, choices: list[Array]) -> None:
            nonlocal held
            for (name, given), chosen in zip(step.decisions, choices, strict=True):
                known = runs.setdefault(name, [])
                if known and known[-1].given == given and (known[-1].choices == chosen).all():
                    known[-1] = Run(first, known[-1].stop, given, known[-1].choices)
                else:
                    small = np.min_scalar_type(-len(net[name].options))
                    known.append(Run(first, stop, given, np.asarray(chosen, dtype=small)))
                    held += 100 + chosen.size // 8
                    self.budget.require(held, "Keeping every stage's rule")

        if horizon is None:
            horizon, error = self._settled(count)
            scopes = self.steady.passes_on
            zeros = [np.zeros([len(self._states(name)) for name in scope]) for scope in scopes]
            carried, choices, below, above, converged = solve_endless(
                self.steady,
                horizon + self.earliest,
                zeros,
                longest_discount(net),
                not net.duration,
                self.budget,
            )
            note(self.steady, horizon, ENDLESS, choices)
            weight = discount ** (horizon - 1)
            below, above = weight * below - error, weight * above + error
        elif self.closing:
            carried, choices = self.closing.run(horizon, [])
            scopes = self.closing.passes_on
            note(self.closing, horizon, horizon + 1, choices)
        step = self.steps[scopes]
        alike = max(count, net.template.settles + self.earliest) if self._stationary else horizon
        stage = horizon - 1
        while stage >= count:
            before, (carried, choices) = carried, step.run(stage, carried)
            first = stage
            if scopes != step.passes_on:
                scopes = step.passes_on
            elif (
                stage > alike
                and not stage % _CHECK_EVERY
                and (rise := _even_rise(before, carried)) is not None
            ):
                # Once a stage adds the same to every state, so do all before it, by one rule.
                first, skipped = alike, stage - alike
                series = (
                    skipped
                    if discount == 1
                    else -discount * math.expm1(skipped * math.log(discount)) / (1 - discount)
                )
                carried[:1] = [table + rise * series for table in carried[:1]]
            note(step, first, stage + 1, choices)
            step, stage = self.steps[scopes], first - 1

        prefix, weight = net.first_stages(count), discount ** (count - 1)
        later = [
            Factor(
                tuple(prefix.numbers[net.copy_name(name, count - 1)] for name in scope),
                np.asarray(weight * table),
            )
            for scope, table in zip(scopes, carried, strict=True)
        ]
        return Closed(prefix, later, runs, below, above, converged)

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
            stage = max(stage, math.ceil(math.log(_NEGLIGIBLE * (1 - factor), factor)))
        if stage > MOST_STAGES:
            raise LimitError(
                "The criteria's discounts differ, and are too slight for a model with no end."
            )
        for factor, size in fading:
            error += size * factor**stage / (1 - factor)
        return stage, error


def _even_rise(before: list[Array], after: list[Array]) -> float | None:
    """How much the carried total rose, if that is the same in every state to within rounding."""
    rise = 0.0
    for old, new in zip(before, after, strict=True):
        change = new - old
        low, high = float(change.min()), float(change.max())
        # The least entry sets the rounding, so that a huge penalty cannot hide real change.
        if high - low > 1e-14 * max(float(np.abs(new).min()), abs(low)):
            return None
        rise += (low + high) / 2
    return rise


def longest_discount(net: StagedNetwork) -> float:
    """The most that one stage can leave of what follows it."""
    shortest = 1.0 if net.template.duration is None else float(net.template.duration.table.min())
    return float(max(net.clock.factors.values()) ** shortest)
