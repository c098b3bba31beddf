"""What every solver returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from decisionnet.model.problem import Choices

Progress = Callable[[float, float], None]
"""Hears the lower and upper bound whenever a search may have moved them."""


class Optimum(NamedTuple):
    """Rules that earn at least ``lower``, and a bound that no policy passes. Always maximising."""

    lower: float
    upper: float
    method: str
    rules: dict[int, Choices]
    sampled: tuple[float, float] | None = None
    """What the rules earn, with its standard error, where ``lower`` is only a guarantee."""
