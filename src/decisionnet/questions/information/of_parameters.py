"""The value of knowing parameters by regression, where they are too many to cut into intervals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from decisionnet.budget import Budget
from decisionnet.core.optimum import Method
from decisionnet.errors import DecisionNetError, LimitError
from decisionnet.model.network import Network
from decisionnet.model.policy import Policy
from decisionnet.questions.information.of_numbers import Comparison
from decisionnet.questions.information.results import DependenceRange, Information, Report
from decisionnet.questions.sampled.estimates import CONFIDENCE
from decisionnet.questions.uncertainty.psa import psa
from decisionnet.stopping import Stop

_MOST_IN_INTERVALS = 2
_STANDARD_ERRORS = 2.9
_DRAWS = 20_000
_UNSEEN_DRAWS = 5


@dataclass(frozen=True)
class _NoDetails:
    """A regression gives a value, and no informed model."""

    dependence_range: DependenceRange
    has_policy: bool = False
    chance_of_change: None = None
    reports: Sequence[Report] = ()

    @property
    def network(self) -> Network:
        raise LimitError("This value comes from a regression, which has no policy to show.")

    @property
    def policy(self) -> Policy:
        raise LimitError("This value comes from a regression, which has no policy to show.")


def by_regression_if_many(
    comparison: Comparison, items: Sequence[Any], budget: Budget
) -> Information | None:
    """Return the value of a set of parameters that has many parts, if a regression applies."""
    net = comparison.net
    if not all(isinstance(item, str) and item not in net for item in items):
        return None
    parts = sum(len(net.parameters.rows[n]) - 1 if n in net.parameters.rows else 1 for n in items)
    if parts <= _MOST_IN_INTERVALS:
        return None
    return by_regression(comparison, {"all": tuple(items)}, budget).get("all")


def by_regression(
    comparison: Comparison, groups: Mapping[str, tuple[str, ...]], budget: Budget
) -> dict[str, Information]:
    """Return each group's value, or nothing where ``psa`` does not answer this question."""
    net = comparison.net
    tells_all = comparison.told == comparison.open or (
        net.recall == "perfect" and comparison.told[0] == comparison.open[0]
    )
    if comparison.base_case or not tells_all:
        return {}
    listed = any(each.draws is not None for each in net.parameters.values())
    keys = {f"({place})": name for place, name in enumerate(groups)}
    try:
        found = psa(
            net.replace(strategies=None) if net.strategies else net,
            None if listed else _DRAWS,
            seed=comparison.seed,
            of=[],
            groups={key: groups[name] for key, name in keys.items()},
            given=comparison.findings,
            time_limit=budget.seconds_left / 2,
            max_memory=budget.max_memory,
            executor=budget.executor,
        )
    except DecisionNetError:
        return {}

    # A change of choice that none of the draws met can still be this common, and gain the usual.
    usual_regret = found.evpi.value / (found.chance_of_error.value or 1.0)
    unseen = _UNSEEN_DRAWS * usual_regret / found.draws

    def entry(name: str, value: float, error: float) -> Information:
        lower = max(value - _STANDARD_ERRORS * error, 0.0)
        upper = value + _STANDARD_ERRORS * error + unseen
        if found.shortlist is not None:
            # The regression chose among some policies only, so only the EVPI bounds it.
            upper = max(upper, found.evpi.value + _STANDARD_ERRORS * found.evpi.standard_error)
        return comparison.information(
            groups[name],
            value=value,
            lower=lower,
            upper=upper,
            exact=False,
            confidence=CONFIDENCE,
            method=Method.REGRESSION.value,
            stopped_because=found.stopped_because or str(Stop.PRECISION),
            lag=None,
            cost=0.0,
            net_value=value,
            standard_error=error,
            samples=found.draws,
            _detail=_NoDetails(DependenceRange(lower, upper, tight=False)),
        )

    return {
        keys[key]: entry(keys[key], each.value, each.standard_error)
        for key, each in found.evppi.items()
    }
