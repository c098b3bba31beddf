"""A policy over numbers, as a policy of the discrete network, and back."""

from __future__ import annotations

from typing import Any

import numpy as np

from decisionnet.budget import Budget
from decisionnet.core.policies import NO_CHOICE
from decisionnet.errors import Fault, ModelError, quote
from decisionnet.model.conditions import MISSING
from decisionnet.model.continuous.discretise import Discretised, Resolution
from decisionnet.model.continuous.varying import Varying
from decisionnet.model.controller import Controller
from decisionnet.model.intervals import (
    corners,
    cuts_of,
    entries_at,
    interval_labels,
    intervals_of,
    knots_of,
)
from decisionnet.model.network import Network
from decisionnet.model.nodes import Decision
from decisionnet.model.numeric import index_in
from decisionnet.model.policy import Policy, decision_of
from decisionnet.model.rule import Rule, amount_rule
from decisionnet.model.staged.network import StagedNetwork
from decisionnet.model.stages import read_reference
from decisionnet.questions.outcomes.of_policy import outcome_of
from decisionnet.questions.outcomes.plain import follow
from decisionnet.questions.results import AnyOutcome
from decisionnet.questions.sampled.model import SampledModel, known_to
from decisionnet.questions.sampled.steps import cuts_in, steps_on_states
from decisionnet.questions.sampled.thresholds import merged
from decisionnet.tensor import Array


def resolution_for(model: SampledModel, policy: Policy) -> Resolution:
    """Return the curves and thresholds with which the policy can be followed exactly."""
    if isinstance(policy, Controller):
        return Resolution(cuts_in(policy, model.net))
    roles = model.roles
    curves = {}
    cuts: dict[str, list[Array]] = {}
    for key, rule in policy.items():
        decision = decision_of(model.net, key)
        if bool(rule.range) != bool(decision.range):
            kind = "a number" if decision.range else "one of its options"
            raise ModelError(Fault(f"its rule must choose {kind}.", key))
        for name, states in zip(rule.given, rule.states, strict=True):
            is_numeric = roles.base_name(name) in roles.nodes
            if is_numeric and intervals_of(states) is None and knots_of(states) is None:
                message = f"{quote(name)} is a number, so the rule needs intervals of it."
                raise ModelError(Fault(message, key, ("given",)))
            if name in roles.drawn and decision.name not in roles.curved:
                cuts.setdefault(name, []).append(cuts_of(states))
        if decision.name in roles.curved:
            _check_curve(model, decision, rule)
            curves[decision.name] = rule
    curves |= model.curves_found()
    for name in roles.curved:
        if name not in curves:
            raise ModelError(Fault("the policy has no rule for this decision.", name))
    return Resolution({n: np.unique(np.concatenate(each)) for n, each in cuts.items()}, {}, curves)


def _check_curve(model: SampledModel, decision: Decision, rule: Rule) -> None:
    ends: Any = decision.range
    if not rule.given and not ends[0] <= rule.amounts <= ends[1]:
        message = f"its range is {ends[0]:g} to {ends[1]:g}, and {rule.options[0]} is outside it."
        raise ModelError(Fault(message, decision.name))
    known = {*known_to(model.net, decision.name), *model.findings}
    for name in rule.given:
        if name not in known:
            message = f"the rule depends on {quote(name)}, which this decision does not know."
            raise ModelError(Fault(message, decision.name, ("given",)))


def inputs_of(resolution: Resolution) -> set[str]:
    return {name for curve in resolution.curves.values() for name in curve.given}


def numbers_needed(policy: Policy, net: Network) -> list[str]:
    """Return the nodes whose very values the policy uses, in a curve or in an index."""
    needed: list[str] = []
    for rule in policy.values():
        for name in rule.given:
            if name not in net and (formula := index_in(name)):
                needed += formula.names
            elif rule.range:
                needed.append(name)
    return needed


def discrete_outcome(policy: Policy, discrete: Discretised, budget: Budget) -> AnyOutcome:
    return outcome_of(discrete.net, on_states(policy, discrete), discrete.findings, budget)


def posterior_weights(policy: Policy, discrete: Discretised, budget: Budget) -> Array:
    """Return each draw's chance given the findings, under a policy of the discrete network."""
    net = discrete.net
    if isinstance(net, StagedNetwork):
        last = max(read_reference(name).stage or 0 for name in discrete.findings)
        net = net.written_out(last + 1)
    return follow(net, policy, discrete.findings, budget).joint([discrete.draw], budget)


def on_states(policy: Policy, discrete: Discretised) -> Policy:
    """Return the same policy over the states of the discrete network."""
    if not discrete.roles.nodes:
        return policy
    if isinstance(policy, Controller):
        return steps_on_states(policy, discrete)
    rules: dict[str, Any] = {name: discrete.own_option(name) for name in discrete.roles.curved}
    for key, rule in policy.items():
        if key not in rules:
            rules[key] = _on_states(rule, discrete)
    return Policy(rules, discrete.net, discrete.findings)


def _on_states(rule: Rule, discrete: Discretised) -> Rule:
    net = discrete.net
    given = tuple(rule.given)
    states = list(rule.states)
    places: list[Any] = []
    for axis, name in enumerate(given):
        if discrete.roles.base_name(name) in discrete.roles.nodes and name in net:
            values = Varying((name,), _standing_for(name, discrete, rule.decision)).over(given)
            places.append(corners(rule.states[axis], values))
            states[axis] = net[name].states
        else:
            places.append([(Varying((name,), np.arange(len(states[axis]))).over(given), 1.0)])
    if not rule.range:
        choices = entries_at(rule.choices, [place for [(place, _)] in places], NO_CHOICE)
        return Rule(rule.decision, rule.options, given, states, choices, stage=rule.stage)

    name = decision_of(net, rule.decision).name
    points = discrete.resolution.grids[name]
    amounts = rule.amounts_at(places)
    nearest = np.searchsorted((points[1:] + points[:-1]) / 2, amounts)
    choices = np.where(np.isnan(amounts), NO_CHOICE, nearest)
    options = net[name].options[: len(points)]
    return Rule(rule.decision, options, given, states, choices, stage=rule.stage)


def _standing_for(reference: str, discrete: Discretised, decision: str) -> Array:
    """Return a number in each state of a numeric node."""
    name = discrete.roles.base_name(reference)
    if name in discrete.roles.curved and discrete.numbers[name].array.size > 1:
        message = (
            f"the rule depends on the amount of {quote(name)}, which follows a rule of its own. "
            "Write it over what that one sees."
        )
        raise ModelError(Fault(message, decision, ("given",)))
    return discrete.standing_for(name)


def over_numbers(rule: Rule, choices: Varying, discrete: Discretised) -> Rule:
    """Return a rule of the discrete network, with these choices, as one over thresholds."""
    roles = discrete.roles
    cuts = {}
    for name in choices.axes:
        if (base := roles.base_name(name)) in discrete.resolution.grids:
            cuts[name] = _between_points(discrete.resolution.grids[base])
        elif base in roles.nodes:
            cuts[name] = discrete.resolution.cuts.get(base, np.zeros(0))
    (given, chosen), left = merged(choices, cuts)
    states = []
    for name, count in zip(given, chosen.shape, strict=True):
        listed = (
            [*interval_labels(left[name]), MISSING] if name in left else discrete.net[name].states
        )
        states.append(listed[:count])

    ends: Any = decision_of(discrete.model, rule.decision).range
    if ends is None:
        return Rule(rule.decision, rule.options, given, states, chosen, stage=rule.stage)
    # Where the decision does not arise, any amount will do.
    amounts = np.array([ends[0] if option == MISSING else float(option) for option in rule.options])
    return amount_rule(rule.decision, ends, given, states, np.asarray(amounts[chosen]), rule.stage)


def _between_points(points: Array) -> Array:
    """Return a round number between each two neighbours."""
    middles = (points[1:] + points[:-1]) / 2
    decimals = np.ceil(-np.log10(np.diff(points) / 2)).astype(int)
    pairs = zip(middles.tolist(), decimals.tolist(), strict=True)
    return np.array([round(middle, places) for middle, places in pairs])
