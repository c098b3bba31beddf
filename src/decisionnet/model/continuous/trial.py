"""A trial of a model with numeric nodes on a few draws, so that its faults show as it is built."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from decisionnet.errors import Fault, LimitError, ModelError, listing
from decisionnet.model.cells import fresh_name
from decisionnet.model.continuous.discretise import Discretised, Resolution
from decisionnet.model.continuous.draws import NEAR, NO_DRAWS, Draws
from decisionnet.model.continuous.roles import Roles
from decisionnet.model.network import Network
from decisionnet.model.nodes import Chance, Decision
from decisionnet.model.parameters.collection import stream
from decisionnet.model.parameters.computed import formulas_of
from decisionnet.model.parameters.correlations import mixing
from decisionnet.model.rule import amount_rule

_DRAWS = 64
_MOST_ENTRIES = 2_000_000


def check_by_trial(net: Network) -> None:
    """Refuse a model in which a formula or a distribution fails for some likely values.

    The parameters are at their base values, and a node that exists in every stage is tried later.
    """
    roles = Roles(net)
    resolution = Resolution(
        curves={name: constant_curve(net[name]) for name in roles.curved},
        offsets={name: np.ptp(net[name].range) * np.array([0, -0.5, 0.5]) for name in roles.curved},
    )
    with suppress(LimitError):
        trial = Discretised(roles, {}, _some_draws(roles), resolution, _MOST_ENTRIES)
        if not roles.gridded:
            _refuse_absent_numbers(trial)


def constant_curve(decision: Decision, amount: float | None = None) -> Any:
    """Return the rule that always takes this amount, or else the middle of the range."""
    ends: Any = decision.range
    chosen = np.array(sum(ends) / 2 if amount is None else amount)
    return amount_rule(decision.name, ends, (), (), chosen)


def _some_draws(roles: Roles) -> Draws:
    names = [name for name in roles.drawn if roles.is_random(name)]
    if not names:
        return NO_DRAWS
    rng = stream(0, "trial")
    # From the middle outwards, so that a message names the mildest values that fail.
    independent = rng.standard_normal((len(names), _DRAWS)) * np.linspace(0.2, 2, _DRAWS)
    if len(names) > 2:
        independent /= np.maximum(np.linalg.norm(independent, axis=0) / NEAR, 1)
    scores = np.clip(mixing(roles.net.correlations, names) @ independent, -NEAR, NEAR)
    return Draws(np.full(_DRAWS, 1 / _DRAWS), {}, dict(zip(names, scores, strict=True)))


def _refuse_absent_numbers(trial: Discretised) -> None:
    """Refuse a node that needs a number in a situation where that does not exist.

    Each gets a helper with a row of zeros there, which is accepted only if it cannot occur.
    """
    model = trial.model
    helpers = {}
    for node in model.nodes:
        formulas = None if isinstance(node, Decision) else formulas_of(node.table)
        if formulas is None or formulas.gives_a_number or node.first is not None:  # type: ignore[union-attr]
            continue
        if absent := [name for name in formulas.numbers if trial.roles.can_be_missing(name)]:
            axes, lacking = trial.spread(node, node.table).lacking()  # type: ignore[union-attr]
            name = fresh_name(f"(needs of {node.name})", model)
            at = node.at if node.at in ("start", "end") else None
            helper = Chance(name, ["met"], axes, (1.0 - lacking)[..., None], at=at)
            helpers[name] = (helper, node.name, absent)
    nodes = trial.nodes
    try:
        trial.network_of([*nodes, *[helper for helper, *_ in helpers.values()]])
    except ModelError as error:
        for fault in error.faults:
            if fault.node in helpers:
                _, name, absent = helpers[fault.node]
                message = (
                    f"it uses {listing(absent)} in a situation where that does not exist. Give it "
                    "the same 'only_if'."
                )
                raise ModelError(Fault(message, name)) from None
