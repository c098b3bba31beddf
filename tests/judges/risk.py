"""Judges of attitudes to risk and of limits on it, against every policy's list of totals."""

import decimal
import math
from collections import Counter
from contextlib import nullcontext, suppress
from fractions import Fraction
from functools import cache

import numpy as np

import decisionnet as dn
from judges.awkward import as_if_large, made_awkward
from judges.rational import PROVEN, Rational, check_answer

from generators import random_network

DIGITS = decimal.Context(prec=60, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)


def small_model(seed, *, constants=True):
    """Return a model, its reference and each policy's totals, or None if those are too many."""
    recall = "perfect" if seed % 3 == 0 else "as-drawn"
    plain = random_network(
        [seed, 5], recall, chance=(1, 3), decisions=(1, 3), values=(1, 2), density=0.45
    )
    net, added = made_awkward(plain, seed, constants=constants)
    reference = Rational(net, constants=added)
    joints = reference.every_joint(most=150)
    if joints is None:
        return None
    return net, reference, {tuple(reference.totals(joint)) for joint in joints}


def mean_of(totals):
    return sum(total * chance for total, chance in totals)


def amounts_in_the_total(reference, joint):
    """A random amount that no decision influences is still part of the risk."""
    windfall = reference.parts.get("windfall")
    steady = [part for part in reference.parts.values() if part.size > 1 and part is not windfall]
    others = 0 if windfall is None else reference.mean(joint, abs(windfall))
    spreads = [reference.mean(joint, abs(part - min(part.flat, key=abs))) for part in steady]
    return reference.at_stake(joint) + others + sum(spreads)


def as_decimal(fraction):
    return DIGITS.divide(fraction.numerator, fraction.denominator)


@cache
def exponential(exponent):
    return DIGITS.exp(as_decimal(exponent))


def exponential_equivalent(totals, tolerance):
    extreme = totals[0 if tolerance > 0 else -1][0]
    utility = 0
    for total, chance in totals:
        term = exponential((extreme - total) / tolerance)
        utility = DIGITS.fma(as_decimal(chance), term, utility)
    return extreme - tolerance * Fraction(DIGITS.ln(utility))


def judge_equivalents(reference, every, equivalent, answers, *, on_a_curve=False):
    optimum = max(map(equivalent, every))
    tally = Counter(models=1)
    for answer in answers:
        joint = reference.follow(answer.policy)
        totals = reference.totals(joint)
        earned = equivalent(totals)
        premium = abs(earned - mean_of(totals))
        # On a curve even a constant changes the attitude to the rest.
        amounts = reference.in_all(joint) if on_a_curve else amounts_in_the_total(reference, joint)
        check_answer(
            answer,
            sign=reference.plain.sign,
            optimum=optimum,
            earned=earned,
            at_stake=amounts + premium,
            in_all=reference.in_all(joint),
        )
        tally["exact" if answer.exact else "bounded"] += 1
    return tally


def by_every_method(net):
    answers = [dn.solve(net)]
    for method in ("enumeration", "condensation", "integer-program"):
        with suppress(dn.ModelError), as_if_large():
            answers.append(dn.solve(net, method=method))
    return answers


def unit_of(net):
    """Return 1, or 1e-12 for a model whose ordinary amounts are that small."""
    sizes = np.abs(np.concatenate([np.ravel(net[name].table) for name in net.values]))
    return 1e-12 if ((sizes > 0) & (sizes < 1e-10)).sum() > len(sizes) / 3 else 1


def risk_tolerances(seed):
    """Exponential utility, from very averse to nearly neutral, and seeking risk."""
    if (model := small_model(seed)) is None:
        return Counter()
    net, reference, every = model
    tolerance = [2, 30, 1e4, 1e13, -30, -1e4, 30][seed % 7] * unit_of(net)
    answers = by_every_method(net.replace(risk_tolerance=tolerance))
    assert answers[0].exact
    return judge_equivalents(
        reference, every, lambda t: exponential_equivalent(t, Fraction(tolerance)), answers
    )


def utility_curves(seed):
    """A curve on which a loss weighs three times as much as a gain."""
    if (model := small_model(seed, constants=False)) is None:
        return Counter()
    net, reference, every = model

    def equivalent(totals):
        utility = sum(min(total, 3 * total) * chance for total, chance in totals)
        return max(utility, utility / 3)

    formula = "min(total, 3 * total)" if net.sign > 0 else "max(total, 3 * total)"
    answers = by_every_method(net.replace(utility=formula))
    return judge_equivalents(reference, every, equivalent, answers, on_a_curve=True)


def worst_mean(totals, share):
    left = share
    mean = 0
    for total, chance in totals:
        mean += total * min(chance, left) / share
        left -= min(chance, left)
    return mean


def loss_chance(totals, level):
    return sum(chance for total, chance in totals if total < level)


def random_limits(rng, every, unit):
    """Return limits, as maximised, that some policy just keeps or that none quite does."""
    totals = sorted(every)[rng.integers(len(every))]
    limits = {}
    kind = rng.integers(5)
    if kind != 0:
        limits["worst_share"] = float(rng.choice([0.01, 0.2, 0.5, 1]))
    if kind in (1, 2):
        mean = worst_mean(totals, Fraction(limits["worst_share"]))
        limits["floor"] = float(mean) + unit * rng.choice([-1e-3, -1, 1e-3])
    if kind in (0, 2, 3):
        limits["loss_level"] = float(totals[rng.integers(len(totals))][0]) - unit / 4
        chance = float(loss_chance(totals, Fraction(limits["loss_level"])))
        limits["max_loss_chance"] = min(chance * rng.choice([1.001, 1.5, 0.999]), 1)
    return limits


def limits_on_risk(seed):
    """A floor, a best worst share and a chance of loss, alone and together."""
    if (model := small_model(seed)) is None:
        return Counter()
    net, reference, every = model
    limits = random_limits(np.random.default_rng([seed, 9]), every, unit_of(net))
    share = Fraction(limits.get("worst_share", 1))
    level = Fraction(limits.get("loss_level", 0))
    most = Fraction(limits.get("max_loss_chance", 1))
    # Totals are floats, so one that is within rounding of the level may count either way.
    near = abs(level) / 10**12
    if most < 1 and any(abs(total - level) <= near for totals in every for total, _ in totals):
        return Counter()
    allowed = [totals for totals in every if loss_chance(totals, level) <= most]
    floor = max([worst_mean(totals, share) for totals in allowed], default=math.inf)
    if "floor" in limits or "worst_share" not in limits:
        floor = Fraction(limits["floor"]) if "floor" in limits else -math.inf
    allowed = [totals for totals in allowed if worst_mean(totals, share) >= floor]
    signed = {k: net.sign * v if k in ("floor", "loss_level") else v for k, v in limits.items()}
    try:
        with as_if_large() if seed % 2 else nullcontext():
            answer = dn.solve(net, **signed)
    except dn.LimitError:
        assert seed % 2, "it was refused, though every policy could have been tried"
        return Counter()
    except dn.ModelError as error:
        assert "under no policy" in str(error)  # noqa: PT017
        assert not allowed, "some policy keeps the limits"
        return Counter(models=1, exact=1)
    joint = reference.follow(answer.policy)
    totals = reference.totals(joint)
    amounts = amounts_in_the_total(reference, joint)
    assert loss_chance(totals, level) <= most * (1 + PROVEN), "the chance of a loss is too high"
    assert worst_mean(totals, share) >= floor - PROVEN * amounts / share, "the floor is missed"
    check_answer(
        answer,
        sign=net.sign,
        # A policy that misses a limit by no more than rounding may earn more than the optimum.
        optimum=max(map(mean_of, [*allowed, totals])),
        earned=mean_of(totals),
        at_stake=amounts,
        in_all=reference.in_all(joint),
    )
    return Counter({"models": 1, "exact" if answer.exact else "bounded": 1})
