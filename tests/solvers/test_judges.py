"""The judges in exact arithmetic, on fixed seeds. `make soak` runs them on fresh ones."""

from collections import Counter
from fractions import Fraction

import pytest
from judges import JUDGES
from judges.rational import Rational, check_answer

import decisionnet as dn

from generators import random_network
from judge import optimum
from support import close

SEEDS = {
    "shown_ties": 300,
    "harmless_arcs": 400,
    "soluble_networks": 300,
    "coupled_networks": 150,
    "cohorts": 36,
    "switch_points": 30,
    "hidden_states": 50,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", JUDGES)
def test_no_answer_claims_more_than_is_true(name):
    seeds = range(SEEDS.get(name, 80))
    tally = Counter()
    for seed in seeds:
        try:
            tally += JUDGES[name](seed)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
    assert tally["models"] > len(seeds) / 3
    assert tally["exact"] > 0.8 * tally["models"]


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        # A table has a large constant, but no two of its entries are alike.
        ("coupled_networks", 589891667),
        ("coupled_networks", 599889192),
        ("coupled_networks", 599890644),
        ("coupled_networks", 599891644),
        ("risk_tolerances", 599889802),
        ("endless_models", 589888985),
        # All that is at stake lies in the last digit of the floor.
        ("limits_on_risk", 599892208),
        ("limits_on_risk", 599893110),
        ("limits_on_risk", 599895598),
        ("limits_on_risk", 599897346),
        # It lies in the last digit of a constant.
        ("limits_on_risk", 138760823),
        # Two large constants cancel.
        ("limits_on_risk", 271485018),
        # An extrapolated bound diverges.
        ("endless_models", 599888885),
        # HiGHS cuts off the best policy under both of the settings that give a bound.
        ("chains_of_agents", 102610441),
    ],
)
def test_models_that_few_seeds_give(name, seed):
    assert JUDGES[name](seed)["models"] == 1


@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
def test_the_exact_reference_agrees_with_the_plain_one(recall):
    compared = 0
    for seed in range(100):
        net = random_network(seed, recall)
        if (exact := Rational(net).optimum(most_policies=300)) is not None:
            assert net.sign * float(exact) == close(optimum(net)), seed
            compared += 1
    assert compared > 50


def test_the_check_refuses_an_answer_that_loses_a_millionth():
    answer = dn.solve(dn.load("example:oil"))
    earned = Fraction(45, 2)
    figures = {"sign": 1, "earned": earned, "at_stake": 100, "in_all": 100}
    check_answer(answer, optimum=earned, **figures)
    with pytest.raises(AssertionError):
        check_answer(answer, optimum=earned + Fraction(100, 10**6), **figures)
