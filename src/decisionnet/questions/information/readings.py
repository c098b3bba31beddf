"""What the readings of a test cost today, when they are taken in later stages."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from decisionnet.budget import Budget
from decisionnet.errors import ModelError
from decisionnet.model.cells import fresh_name
from decisionnet.model.given import Findings
from decisionnet.model.network import Network
from decisionnet.model.nodes import Value
from decisionnet.model.policy import Policy
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.questions.evaluation import evaluated

_READINGS = "(readings)"


class Acting(Protocol):
    """A result that has a policy, and the network and findings in which that acts."""

    @property
    def network(self) -> Network: ...

    @property
    def policy(self) -> Policy: ...

    @property
    def given(self) -> Findings: ...


def discounted_readings(
    net: StagedNetwork,
    first: int,
    stop: int | None,
    acting: Callable[[], Acting],
    budget: Budget,
) -> float:
    """Return what paying 1 at each of these stages comes to today.

    With durations the policy matters.
    """
    factor = net.clock.own
    stated = any(net.clock.settings[key] is not None for key in ("discount", "discount_rate"))
    if not stated and len(factors := set(net.clock.factors.values())) == 1:
        factor = min(factors)
    elif not stated or (net.duration and factor != 1 and factor not in net.template.running):
        raise ModelError(
            "the criteria are discounted differently, so it is unclear how to discount the test's "
            "cost. Give the model the 'discount' of the criterion that pays."
        )
    if stop is not None and (stop <= first or factor == 1):
        return max(stop - first, 0)
    if factor == 1:
        raise ModelError("with no end, a test's cost needs a 'discount' below 1 for the model.")
    if not net.duration:
        return (factor**first - (0 if stop is None else factor**stop)) / (1 - factor)
    result = acting()
    informed = result.network
    if isinstance(informed, StagedNetwork):
        ones = Value(
            fresh_name(_READINGS, informed),
            table=1,
            at=f"{first}-{'' if stop is None else stop - 1}",
        )
        counted = informed.replace(
            ones, without=informed.values, criteria=None, discount=factor, discount_rate=None
        )
        return float(evaluated(counted, result.policy, result.given, budget))
    chances = evaluated(informed, result.policy, result.given, budget).probabilities
    return sum(
        chances[f"{net.template.running[factor]}@{stage}"]["yes"]
        for stage in range(first, stop or 0)
    )


def stages_read(net: StagedNetwork, lag: int) -> tuple[int, int | None]:
    """Return ``first`` and ``stop`` for a standing test, which is not done too late to use."""
    horizon = net.clock.horizon
    return 0, horizon and horizon - max(lag, 0)
