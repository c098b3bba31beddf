"""Intervals hold the truth as often as they claim, over many seeds."""

import os
from collections import Counter

import pytest
from judges.gaussian import linear_gaussian, newsvendor, over_stages, parameter_estimates
from scipy.stats import binom

pytestmark = pytest.mark.slow
SEEDS = int(os.environ.get("DECISIONNET_SEEDS", "1000"))


def too_many(missed, count, share):
    """Whether intervals that miss this share of the time would almost never miss so often."""
    return binom.sf(missed - 1, count, share) < 0.001


@pytest.mark.parametrize("half", [0, 1])
def test_the_intervals_of_solve_and_voi(half):
    tally = sum(map(linear_gaussian, range(half, SEEDS, 2)), Counter())
    print(tally)
    assert not too_many(tally["missed"], tally["intervals"], 0.01)


def test_the_intervals_with_a_numeric_decision():
    tally = sum(map(newsvendor, range(SEEDS // 5)), Counter())
    print(tally)
    assert not too_many(tally["missed"], tally["intervals"], 0.01)


def test_the_intervals_on_a_grid():
    tally = sum(map(over_stages, range(SEEDS // 2)), Counter())
    print(tally)
    assert not too_many(tally["missed"], tally["intervals"], 0.01)


def test_the_standard_errors_of_psa():
    tally = sum(map(parameter_estimates, range(SEEDS)), Counter())
    print(tally)
    kinds = [key for key in tally if isinstance(key, tuple) and len(key) == 2]
    assert len(kinds) == 11
    assert [key for key in kinds if too_many(tally[*key, "missed"], tally[key], 0.05)] == []
