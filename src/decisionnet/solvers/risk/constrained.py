"""The best policy among those that keep the risk within limits, by the integer program.

The mean of the worst share a is the largest, over totals c, of c - E[shortfall below c] / a
(Rockafellar and Uryasev 2000). One 0/1 for each total picks c. The solver works to tolerances, so
each policy that it offers is checked exactly, and cut off if it fails.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decisionnet.errors import LimitError, ModelError, TimeLimitError
from decisionnet.limits import Budget
from decisionnet.model.cells import CellError, read_number
from decisionnet.model.inference import parent_probabilities
from decisionnet.model.problem import Choices, Problem
from decisionnet.solvers.coupled.integer_program import IntegerProgram, cluster_entries
from decisionnet.solvers.coupled.search import PROOF_TOLERANCE, program_fits
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.optimum import Optimum
from decisionnet.solvers.risk.totals import Totalled
from decisionnet.tensor import Array

_ROUNDING = 1e-11
_SLACK = 1e-8
_CLOSER = 1e-3
_LEAST_SHARE = 1e-4
_TOO_LONG = "No policy that keeps these limits was found in time. Raise time_limit (--time-limit)."


class RiskLimits(NamedTuple):
    """In the solvers' sign. With a share and no floor, the floor is as high as it can be."""

    worst_share: float | None
    floor: float | None
    max_loss_chance: float | None
    loss_level: float

    def describe(self, sign: int) -> list[str]:
        better, worse = ("at least", "below") if sign > 0 else ("at most", "above")
        parts = []
        if self.worst_share is not None:
            floor = (
                "as good as it can be"
                if self.floor is None
                else f"{better} {sign * self.floor + 0:g}"
            )
            parts.append(f"the mean of the worst {100 * self.worst_share:g}% is {floor}")
        if self.max_loss_chance is not None:
            level = f"{worse} {sign * self.loss_level + 0:g}"
            parts.append(
                f"the chance of a total {level} is at most {100 * self.max_loss_chance:g}%"
            )
        return parts


def read_limits(sign: int, **written: Any) -> RiskLimits | None:
    numbers = {}
    for key, each in written.items():
        try:
            numbers[key] = None if each is None else read_number(each)
        except CellError as error:
            raise ModelError(f"{key}: {error}") from None
    share, floor, chance, level = (numbers[key] for key in RiskLimits._fields)
    if (share is None and floor is not None) or (chance is None and level is not None):
        raise ModelError("floor goes with worst_share, and loss_level with max_loss_chance.")
    if not (0 < (1 if share is None else share) <= 1 and 0 <= (chance or 0) <= 1):
        raise ModelError("worst_share and max_loss_chance are from 0 to 1, as in 0.2 or 20%.")
    if share is not None and share < _LEAST_SHARE:
        raise ModelError(
            f"worst_share is at least {_LEAST_SHARE:.2%}. To guard the very worst case, give "
            "max_loss_chance 0 and a loss_level."
        )
    if share is None and chance is None:
        return None
    return RiskLimits(share, floor and sign * floor, chance, sign * (level or 0.0))


def worst_mean(totals: Array, chances: Array, share: float) -> float:
    """The mean of the first ``share`` of the probability."""
    taken = np.diff(np.minimum(np.cumsum(chances), share), prepend=0)
    return float(totals[0] + taken @ (totals - totals[0]) / taken.sum())


def optimise_within(
    problem: Problem,
    limits: RiskLimits,
    sign: int,
    budget: Budget,
    unlimited: Callable[[Problem], Optimum],
) -> Optimum:
    search, free = _Search(problem, budget), unlimited(problem)
    wanted = " and ".join(limits.describe(sign))
    if limits.worst_share is not None and limits.floor is None:
        safest, proven, _ = search.run(limits, wanted)
        if not proven:
            raise TimeLimitError(_TOO_LONG)
        limits = limits._replace(
            floor=search.worst_mean(search.chances(safest), limits.worst_share)
        )
    if search.keeps(limits, free.rules):
        return free
    totalled, unit = search.totalled, 1.0
    while True:
        rules, proven, bound = search.run(limits, wanted, unit)
        utility = float(search.chances(rules) @ totalled.utilities)
        # Beside a ruinous total all the others look alike, so the search is repeated closer up.
        if not proven or not 0 < -utility < _CLOSER * unit:
            break
        unit = -utility
    lower = float(totalled.equivalent(utility))
    upper = lower if proven else min(free.upper, float(totalled.equivalent(min(bound, 1.0))))
    return Optimum(lower, max(lower, upper), "integer-program", rules)


class _Search:
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.totalled = totalled = Totalled(problem, budget)
        self.budget, self.totals = budget, totalled.totals
        whole = replace(totalled.problem, graph=totalled.problem.graph.written_out())
        self.nodes = whole.ancestors([*whole.graph.values, *whole.graph.decisions])
        self.part = whole.part(self.nodes)
        self.low, high = totalled.totals[totalled.possible][[0, -1]]
        self.span = high - self.low or 1.0

    def chances(self, rules: dict[int, Choices]) -> Array:
        evaluator = DenseEvaluator(self.totalled.problem, rules, self.budget)
        return evaluator.split((self.totalled.node,))[0]

    def worst_mean(self, chances: Array, share: float) -> float:
        return worst_mean(self.totals[chances > 0], chances[chances > 0], share)

    def keeps(self, limits: RiskLimits, rules: dict[int, Choices]) -> bool:
        share, floor, most, level = limits
        chances = self.chances(rules)
        if most is not None and chances[self.totals < level].sum() > most * (1 + _ROUNDING):
            return False
        if share is None or floor is None:
            return True
        slack = _ROUNDING * float(chances @ np.abs(self.totals))
        return self.worst_mean(chances, share) >= floor - slack

    def run(
        self, limits: RiskLimits, wanted: str, unit: float = 1.0
    ) -> tuple[dict[int, Choices], bool, float]:
        """The best rules that keep the limits, whether that is proven, and a bound on utility."""
        # The total follows from its parents, so its own states add nothing to the program.
        sizes = [*self.part.sizes]
        sizes[self.nodes.index(self.totalled.node)] = 1
        if not program_fits(cluster_entries(self.part.graph, sizes), self.budget):
            raise LimitError(
                "The model is too large for the integer program that limits on risk need."
            )
        built = IntegerProgram(self.part)
        self._add_limits(built, limits, unit)
        while True:
            outcome = built.program.maximise(
                self.budget.seconds_left, unit, unit * PROOF_TOLERANCE / 10
            )
            if outcome.solution is None:
                if outcome.interrupted or not self.budget.seconds_left:
                    raise TimeLimitError(_TOO_LONG)
                raise ModelError(f"under no policy is it true that {wanted}.")
            found = built.chosen(outcome.solution)
            rules = {self.nodes[d]: rule.renumbered(self.nodes) for d, rule in found.items()}
            if self.keeps(limits, rules):
                return rules, outcome.optimal, outcome.bound
            self._cut_off(built, found)

    def _add_limits(self, built: IntegerProgram, limits: RiskLimits, unit: float) -> None:
        program, possible = built.program, self.totalled.possible
        _, variables, most = built.clusters[self.nodes.index(self.totalled.node)]
        chances, links = (
            program.variables(possible),
            program.constraints(0.0, np.zeros(len(possible))),
        )
        program.add(links, variables, most)
        program.add(links, chances, -1.0)
        if limits.max_loss_chance is not None:
            cap = program.constraints(-math.inf, np.array(limits.max_loss_chance + _SLACK))
            program.add(cap, chances, self.totals < limits.loss_level)
        if limits.worst_share is None or limits.floor is not None:
            program.reward(chances, np.maximum(self.totalled.utilities, -unit / PROOF_TOLERANCE))
        if (share := limits.worst_share) is None:
            return
        totals, mean = (
            (self.totals[possible] - self.low) / self.span,
            program.variables(np.ones(())),
        )
        picked, room = program.variables(np.ones(len(totals)), whole=True), 1 + totals / share
        program.add(program.constraints(1.0, np.ones(())), picked)
        rows = program.constraints(-math.inf, totals + room + _SLACK)
        program.add(
            rows[:, None], chances[possible], np.maximum(totals[:, None] - totals, 0) / share
        )
        program.add(rows, mean)
        program.add(rows, picked, room)
        if limits.floor is None:
            program.reward(mean, 1.0)
        else:
            program.add(
                program.constraints((limits.floor - self.low) / self.span, np.array(math.inf)), mean
            )

    def _cut_off(self, built: IntegerProgram, rules: dict[int, Choices]) -> None:
        """Rule out every policy that makes the same choices in the rows that this one meets."""
        met = parent_probabilities(self.part.following(rules), list(rules), self.budget)
        chosen = [
            built.rules[d][
                (met[d].array > 0)[..., None] & (self.part.rule_table(d, rule).array > 0)
            ]
            for d, rule in rules.items()
        ]
        variables = np.concatenate([np.zeros(0, dtype=int), *chosen])
        built.program.add(
            built.program.constraints(-math.inf, np.array(len(variables) - 1.0)), variables
        )
