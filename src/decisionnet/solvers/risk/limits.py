"""Limits on risk: how they are stated, whether a policy keeps them, and their rows in a program.

The mean of the worst share a is the largest, over totals c, of c - E[shortfall below c] / a
(Rockafellar and Uryasev 2000). In the program, one 0/1 for each such threshold picks c.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decisionnet.phrases import number
from decisionnet.solvers.linear import Program
from decisionnet.tensor import Array

ROUNDING = 1e-11
"""A limit that is missed by no more than this share of the amounts in it is kept."""
# Each row is scaled to a limit of 1. It is loosened by this much, and no weight in it is heavier
# than that, so that a policy which keeps the limit is well inside what the solver accepts.
_SLACK = 1e-6
_HEAVIEST = 1e3


class RiskLimits(NamedTuple):
    """In the solvers' sign. With a share and no floor, the floor is as high as it can be."""

    worst_share: float | None
    floor: float | None
    max_loss_chance: float | None
    loss_level: float
    sign: int

    def describe(self) -> list[str]:
        sign = self.sign
        better, worse = ("at least", "below") if sign > 0 else ("at most", "above")
        parts = []
        if self.worst_share is not None:
            floor = (
                "as good as it can be"
                if self.floor is None
                else f"{better} {number(sign * self.floor + 0, 15)}"
            )
            parts.append(f"the mean of the worst {100 * self.worst_share:.13g}% is {floor}")
        if self.max_loss_chance is not None:
            level = f"{worse} {number(sign * self.loss_level + 0, 15)}"
            parts.append(
                f"the chance of a total {level} is at most {100 * self.max_loss_chance:.13g}%"
            )
        return parts


def worst_share_of(chances: Array, share: float) -> Array:
    """Return each outcome's weight in the first ``share`` of the probability, on the last axis."""
    if share < 1:
        before = np.zeros(chances.shape)
        np.cumsum(chances[..., :-1], axis=-1, out=before[..., 1:])
        left = share - before
        chances = np.where(left > 4e-16 * share, np.minimum(left, chances), 0)
    return np.asarray(chances / chances.sum(axis=-1, keepdims=True))


def worst_mean(totals: Array, chances: Array, share: float) -> float:
    """Return the mean of the first ``share`` of the probability."""
    weights = worst_share_of(chances, share)
    usual = totals[weights.argmax()]
    return float(usual + weights @ (totals - usual))


@dataclass(frozen=True)
class LossChance:
    """The totals that ``is_loss`` marks may together have at most this chance."""

    is_loss: Array
    most: float

    def kept(self, chances: Array) -> Array:
        return np.asarray(chances @ self.is_loss <= self.most * (1 + ROUNDING))

    def add_to(self, program: Program, variables: Array, most: Array) -> None:
        row = program.constraints(-math.inf, np.array(_SLACK + bool(self.most)))
        program.add(row, variables, _weights(most * self.is_loss, np.array(self.most)))


@dataclass(frozen=True)
class Floor:
    """The mean of the worst share is at least ``floor``. That share ends at a ``threshold``."""

    totals: Array
    share: float
    floor: float
    thresholds: Array

    def kept(self, chances: Array) -> Array:
        weights = worst_share_of(chances, self.share)
        rounding = ROUNDING * (weights @ np.abs(self.totals))
        return np.asarray(weights @ self.totals >= self.floor - rounding)

    def add_to(self, program: Program, variables: Array, most: Array) -> None:
        thresholds = self.thresholds[:, None]
        room = np.maximum(thresholds - self.floor, 0)
        room += 4 * ROUNDING * (np.abs(thresholds) + abs(self.floor))
        weights = _weights(most * np.maximum(thresholds - self.totals, 0), self.share * room)
        # The chances add up to 1, so a row's sum is at most its heaviest weight for each chance.
        heaviest = (weights / np.where(most > 0, most, 1.0)).max(axis=1)
        unless_picked = np.minimum(weights.sum(axis=1), heaviest)
        picked = program.variables(np.ones(len(thresholds)), whole=True)
        program.add(program.constraints(1.0, np.ones(())), picked)
        rows = program.constraints(-math.inf, 1 + _SLACK + unless_picked)
        program.add(rows[:, None], variables, weights)
        program.add(rows, picked, unless_picked)


@dataclass(frozen=True)
class Both:
    first: LossChance
    second: Floor

    def kept(self, chances: Array) -> Array:
        return np.asarray(self.first.kept(chances) & self.second.kept(chances))

    def add_to(self, program: Program, variables: Array, most: Array) -> None:
        self.first.add_to(program, variables, most)
        self.second.add_to(program, variables, most)


def _weights(amounts: Array, limit: Array) -> Array:
    """Return amounts as shares of a limit, which may be 0."""
    light = amounts < _HEAVIEST * limit
    return np.where(light, amounts / np.where(light, limit, 1.0), _HEAVIEST * (amounts > 0))
