"""An index for a decision that knows several numbers: one formula of them, to set thresholds on.

A grid over several numbers is coarse and hard to read. So each option's total is regressed on them,
as Longstaff and Schwartz (2001) do, and the decision looks at the fitted differences. The fit only
proposes the formula. The thresholds on it are found and valued like those on any other number.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from decisionnet.budget import Budget, check
from decisionnet.model.compile.pipeline import conditioned
from decisionnet.model.compile.policies import number_policy
from decisionnet.model.conditions import MISSING
from decisionnet.model.continuous.discretise import Discretised
from decisionnet.model.continuous.roles import Roles
from decisionnet.model.continuous.trial import constant_curve
from decisionnet.model.continuous.varying import Varying, sizes_of
from decisionnet.model.parameters.formula import LONGEST_FORMULA, in_a_formula
from decisionnet.model.policy import Policy
from decisionnet.questions.sampled.curves import even_offsets
from decisionnet.questions.sampled.effort import TRIAL_DRAWS, cost_of_following
from decisionnet.questions.sampled.model import SampledModel, can_be_in_an_index, known_to
from decisionnet.questions.sampled.rules import inputs_of, on_states, resolution_for
from decisionnet.solvers.evaluation.dense import DenseEvaluator
from decisionnet.solvers.stakes import without_constants
from decisionnet.tensor import Array

_WORK = 1e8
_MOST_DRAWS = 2**15
_MOST_INDICES = 3
_MOST_CONTEXTS = 8
_MOST_TERMS = 30
_MOST_IN_PRODUCTS = 10
# A term must explain this share of what the others do, and this many times what noise would.
_LEAST_SHARE = 1e-3
_TIMES_THE_NOISE = 12
_LEAST_SHARE_OF_A_SECOND_INDEX = 0.03


class _Cases(NamedTuple):
    """For each case the numbers, which states are seen, its chance, and each option's total."""

    seen: Mapping[str, Array]
    contexts: Array
    weights: Array
    totals: Array


class _Factor(NamedTuple):
    text: str
    values: Array


class _Term(NamedTuple):
    """A number, or a product of two. ``column`` is weighted, and has mean 0 and length 1."""

    text: str
    column: Array
    scale: float


def numbers_to_combine(model: SampledModel) -> dict[str, list[str]]:
    """Return, for each decision that knows two or more numbers that always exist, those numbers."""
    if model.net.stages:
        return {}
    combined = {}
    for decision, numbers in model.numbers_known().items():
        usable = [name for name in numbers if _is_usable(name, model.roles)]
        if len(usable) > 1 and decision not in model.findings:
            combined[decision] = usable
    return combined


def _is_usable(name: str, roles: Roles) -> bool:
    return can_be_in_an_index(roles.net, name) and not roles.can_be_missing(name)


def with_fitted_indices(
    model: SampledModel, policy: Policy, combined: Mapping[str, Sequence[str]], budget: Budget
) -> SampledModel:
    """Return the model with indices for these decisions. The later ones follow the policy."""
    following = model.following(policy)
    indices = {}
    for decision, numbers in combined.items():
        discrete = _discretised(following, policy, decision, numbers, budget)
        cases = _cases(discrete, policy, decision, numbers, budget)
        if decision in model.roles.curved:
            most = 1
        else:
            # A later decision remembers the earlier ones' indices, so several must each have fewer.
            most = _MOST_INDICES if len(combined) == 1 else _MOST_INDICES - 1
        indices[decision] = tuple(itertools.islice(_indices(cases), most))
    return replace(model, indices=indices)


def _discretised(
    model: SampledModel, policy: Policy, decision: str, numbers: Sequence[str], budget: Budget
) -> Discretised:
    resolution = resolution_for(model, policy)
    if decision in model.roles.curved:
        node = model.net[decision]
        resolution = replace(
            resolution,
            curves={**resolution.curves, decision: constant_curve(node)},
            offsets={decision: even_offsets(node.range)},
        )
    sources = model.sources({*numbers, *inputs_of(resolution)})
    trial = model.at(model.for_choosing(sources, TRIAL_DRAWS), resolution, budget)
    count = cost_of_following(trial, sources).draws_for(model.effort * _WORK, budget, _MOST_DRAWS)
    return model.at(model.for_choosing(sources, count, "fitting"), resolution, budget)


def _cases(
    discrete: Discretised, policy: Policy, decision: str, numbers: Sequence[str], budget: Budget
) -> _Cases:
    """Return every case that can arise.

    The earlier decisions take all their options, so that this one is met whatever the policy does.
    """
    net = discrete.net
    problem = conditioned(net, discrete.findings, budget)
    problem = without_constants(problem, problem.constants)
    rules = number_policy(net, on_states(policy, discrete), discrete.findings)
    sizes = sizes_of(discrete.numbers[name] for name in numbers)
    context = _context_of(decision, discrete)
    sizes |= context
    own = net.numbers[decision]
    earlier = [each for each in rules if net.graph.turn[each] <= net.graph.turn[own]]
    keep = (*[net.numbers[axis] for axis in sizes], own)
    chances, weighted = DenseEvaluator(problem, rules, budget).split(keep, untabled=earlier)

    options = [place for place, option in enumerate(net.states[own]) if option != MISSING]
    chances = chances[..., options].reshape(-1, len(options))
    weighted = weighted[..., options].reshape(-1, len(options))
    arises = (chances > 0).all(axis=1)

    def listed(quantity: Varying) -> Array:
        return np.asarray(
            np.broadcast_to(quantity.over([*sizes]), [*sizes.values()]).ravel()[arises]
        )

    places = np.arange(math.prod(context.values())).reshape([*context.values()])
    return _Cases(
        {name: listed(discrete.numbers[name]) for name in numbers},
        listed(Varying(tuple(context), places)),
        chances[arises].mean(axis=1),
        weighted[arises] / chances[arises],
    )


def _context_of(decision: str, discrete: Discretised) -> dict[str, int]:
    """Return the sizes of the chance nodes with states that the decision knows, up to a few."""
    model = discrete.model
    context: dict[str, int] = {}
    for name in known_to(model, decision):
        if name in model.chance and name not in model.numeric and name not in discrete.stated:
            wider = context | {name: len(model[name].states)}
            context = wider if math.prod(wider.values()) <= _MOST_CONTEXTS else context
    return context


def _indices(cases: _Cases) -> Iterator[str]:
    """Yield the formulas along which the options' totals differ, the most telling first."""
    seen, contexts, weights, totals = cases
    weights = weights / weights.sum()
    advantages = totals - totals.mean(axis=1, keepdims=True)
    # What matters may differ with what else is seen, so each context has its own columns.
    columns_by_context = []
    for context in np.unique(contexts):
        own = weights * (contexts == context)
        columns_by_context.append(
            np.sqrt(own)[:, None] * (advantages - own @ advantages / own.sum())
        )
    targets = np.hstack(columns_by_context)
    candidates = _candidates(seen, weights, targets)
    draws = 1 / np.square(weights).sum()
    columns, coefficients = _fitted(_chosen(candidates, targets, draws), targets)
    _, sizes, directions = np.linalg.svd(columns @ coefficients, full_matrices=False)
    for size, direction in zip(sizes, directions, strict=True):
        target = targets @ direction[:, None]
        matters = size**2 > _LEAST_SHARE_OF_A_SECOND_INDEX * sizes[0] ** 2
        if matters and (terms := _chosen(candidates, target, draws)):
            index = _written(terms, _fitted(terms, target)[1][:, 0])
            yield next((name for name in seen if index == f"({in_a_formula(name)})"), index)


def _fitted(terms: Sequence[_Term], targets: Array) -> tuple[Array, Array]:
    """Return the terms' columns, and their coefficients by least squares."""
    columns = np.reshape([term.column for term in terms], (len(terms), len(targets))).T
    return columns, np.linalg.lstsq(columns, targets, rcond=None)[0]


def _candidates(seen: Mapping[str, Array], weights: Array, targets: Array) -> list[_Term]:
    """Return each number, and the squares and products of those that matter most on their own."""

    def term(text: str, values: Array) -> _Term:
        column = np.sqrt(weights) * (values - weights @ values)
        scale = float(np.linalg.norm(column))
        return _Term(text, column / (scale or 1.0), scale)

    seen = {name: values for name, values in seen.items() if np.ptp(values) > 0}
    linear = {name: term(in_a_formula(name), values) for name, values in seen.items()}
    ranked = sorted(seen, key=lambda name: -np.square(linear[name].column @ targets).sum())
    leading = [name for name in seen if name in ranked[:_MOST_IN_PRODUCTS]]
    factors = [_centred(name, seen[name], weights, linear[name].scale) for name in leading]
    products = [
        term(
            f"{one.text}^2" if one is other else f"{one.text}*{other.text}",
            one.values * other.values,
        )
        for one, other in itertools.combinations_with_replacement(factors, 2)
    ]
    return [*linear.values(), *products]


def _centred(name: str, values: Array, weights: Array, spread: float) -> _Factor:
    """Return a number less its usual size, if that is so large that few digits would not do."""
    mean = float(weights @ values)
    if abs(mean) <= 10 * spread or not spread:
        return _Factor(in_a_formula(name), values)
    centre = round(mean, -int(np.floor(np.log10(spread))))
    sign = "-" if centre > 0 else "+"
    return _Factor(f"({in_a_formula(name)} {sign} {abs(centre):.15g})", values - centre)


def _chosen(candidates: Sequence[_Term], targets: Array, draws: float) -> list[_Term]:
    """Return the terms that matter, by adding the best in turn and then dropping any idle one."""
    if not candidates:
        return []
    columns = np.stack([term.column for term in candidates], axis=1)
    gram = columns.T @ columns
    moments = columns.T @ targets
    whole = float(np.square(targets).sum())

    def explained(places: Sequence[int]) -> float:
        fitted = np.linalg.lstsq(gram[np.ix_(places, places)], moments[[*places]], rcond=1e-10)[0]
        return float((fitted * moments[[*places]]).sum())

    def least_gain(fit: float) -> float:
        return max(_LEAST_SHARE * fit, _TIMES_THE_NOISE * (whole - fit) / draws)

    chosen: list[int] = []
    fit = 0.0
    while len(chosen) < min(_MOST_TERMS, len(candidates)):
        check()
        others = [place for place in range(len(candidates)) if place not in chosen]
        better, place = max((explained([*chosen, other]), other) for other in others)
        if better - fit <= least_gain(fit):
            break
        chosen.append(place)
        fit = better
    for place in chosen[:]:
        rest = [other for other in chosen if other != place]
        if rest and fit - explained(rest) <= least_gain(fit):
            chosen = rest
    return [candidates[place] for place in sorted(chosen)]


def _written(terms: Sequence[_Term], weights: Array) -> str:
    """Return the formula, scaled so that the term which matters most stands as it is."""
    coefficients = weights / [term.scale for term in terms]
    coefficients /= coefficients[np.abs(weights).argmax()]
    text = ""
    for term, coefficient in zip(terms, coefficients, strict=True):
        size = f"{float(f'{abs(coefficient):.3g}'):g}"
        part = f" {'-' if coefficient < 0 else '+'} {'' if size == '1' else f'{size}*'}{term.text}"
        if len(text) + len(part) < LONGEST_FORMULA - 2:
            text += part
    return f"({text[3:] if text[1] == '+' else '-' + text[3:]})"
