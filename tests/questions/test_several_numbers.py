"""Decisions that know several numbers, against the closed forms for normal signals."""

import math

import numpy as np
import pytest
from judges.gaussian import mean_above_zero
from scipy import stats

import decisionnet as dn

from support import command

pytestmark = pytest.mark.slow
NOISES = {"a": 1, "b": 1.5, "c": 2, "unit d": 1, "e": 3}
GO = ["no", "yes"]


def signals(count):
    """A standard normal quality, readings of it, and the variance that they explain."""
    noises = dict(list(NOISES.items())[:count])
    nodes = [dn.Chance("q", distribution="normal(0, 1)")]
    nodes += [
        dn.Chance(n, given=["q"], distribution=f"normal(q, {sd})") for n, sd in noises.items()
    ]
    precision = sum(sd**-2 for sd in noises.values())
    return nodes, list(noises), precision / (1 + precision)


def hiring(count):
    nodes, seen, explained = signals(count)
    gain = dn.Value("v", ["q"], formula="100 * q + 10", only_if={"go": "yes"})
    net = dn.Network([*nodes, dn.Decision("go", GO, seen), gain])
    return net, mean_above_zero(10, 100 * math.sqrt(explained))


@pytest.mark.parametrize("count", [3, 5])
def test_several_readings_are_weighed_by_their_precision_in_one_threshold(count):
    net, truth = hiring(count)
    best = dn.solve(net)
    assert best.value == pytest.approx(truth, rel=2e-3)
    assert best.lower <= truth <= best.upper
    rule = best.policy["go"]
    assert rule.size == 2
    others = dict.fromkeys(NOISES, 0)
    assert rule.choose(others | {"a": 1, "c": -3.5}) == "yes"
    assert rule.choose(others | {"a": 1, "c": -7}) == "no"


def test_an_amount_follows_one_line_in_an_index():
    nodes, seen, explained = signals(4)
    order = dn.Decision("order", range=[-4, 4], given=seen)
    sales = dn.Value("v", ["q", "order"], formula="10 + 5 * min(q, order) - 2 * order")
    best = dn.solve(dn.Network([*nodes, order, sales]))
    spread = math.sqrt(1 - explained)
    assert best.value == pytest.approx(10 - 5 * spread * stats.norm.pdf(stats.norm.ppf(0.6)), 1e-3)
    amount = best.policy["order"].choose(dict.fromkeys(seen, 1))
    assert amount == pytest.approx(explained + spread * stats.norm.ppf(0.6), abs=0.02)


def test_a_product_is_found_and_a_corner_keeps_its_own_thresholds():
    numbers = [dn.Chance(name, distribution="normal(0, 1)") for name in "wxyz"]

    def solved(seen, formula):
        gain = dn.Value("v", list(seen), formula=formula, only_if={"go": "yes"})
        return dn.solve(dn.Network([*numbers, dn.Decision("go", GO, list(seen)), gain]))

    product = solved("wxyz", "x * y")
    assert product.value == pytest.approx(1 / math.pi, rel=5e-3)
    assert product.policy["go"].given == ("(x*y)",)
    corner = solved("xy", "1 if x > 0.5 and y > -1 else -1")
    assert corner.value == pytest.approx(stats.norm.sf(0.5) * stats.norm.sf(-1), rel=5e-3)
    assert set(corner.policy["go"].given) == {"x", "y"}


def test_what_matters_may_differ_with_a_state_that_is_seen_and_a_constant_never_does():
    nodes = [dn.Chance(name, distribution="normal(0, 1)") for name in "abc"]
    seen = ["a", "b", "c", "five", "kind"]
    nodes += [
        dn.Chance("five", formula="5"),
        dn.Chance("kind", ["p", "q"], table=[0.5, 0.5]),
        dn.Decision("go", GO, seen),
        dn.Value("v", seen, formula="a + b if kind == p else c + five - 5", only_if={"go": "yes"}),
    ]
    truth = (mean_above_zero(0, math.sqrt(2)) + mean_above_zero(0, 1)) / 2
    assert dn.solve(dn.Network(nodes)).value == pytest.approx(truth, rel=0.01)


def test_a_rule_over_a_formula_is_written_saved_and_followed(tmp_path):
    net, _ = hiring(2)
    rule = {"given": ["(a + b)"], "table": {"below 0": "no", "else": "yes"}}
    mine = dn.Policy({"go": rule}, net)
    dn.save(mine, tmp_path / "mine.yaml")
    loaded = dn.load_policy(tmp_path / "mine.yaml")
    assert loaded["go"].choose({"a": 2, "b": -1}) == "yes"
    # The sum has variance 4 + 1 + 2.25, and covariance 2 with the quality.
    truth = 5 + 100 * 2 / math.sqrt(7.25) * stats.norm.pdf(0)
    assert dn.evaluate(net, loaded) == pytest.approx(truth, rel=2e-3)
    dn.save(net, tmp_path / "hire.yaml")
    printed = command("simulate", tmp_path / "hire.yaml", tmp_path / "mine.yaml").stdout
    assert "a = " in printed
    assert "(a + b)" not in printed
    with pytest.raises(dn.ModelError, match="'q' in its rule's formula is not a number that it"):
        dn.evaluate(net, dn.Policy({"go": rule | {"given": ["(a + q)"]}}, net))


def with_a_coin(seen, shift):
    """The total is the sum of what is seen, give or take the shift by an unseen coin."""
    formula = f"{' + '.join(seen)} + 0.2 + ({shift} if coin == heads else -{shift})"
    net = dn.Network(
        [
            *[dn.Chance(name, distribution="normal(0, 1)") for name in seen],
            dn.Chance("coin", ["tails", "heads"], table=[0.5, 0.5]),
            dn.Decision("go", GO, list(seen)),
            dn.Value("v", [*seen, "coin"], formula=formula, only_if={"go": "yes"}),
        ]
    )
    spread = math.sqrt(len(seen))
    informed = np.mean([mean_above_zero(0.2 + sign * shift, spread) for sign in (-1, 1)])
    return net, informed - mean_above_zero(0.2, spread)


def test_a_discrete_node_is_priced_beside_several_numbers_and_a_known_one_is_worthless():
    net, truth = with_a_coin("abcd", 0.3)
    coin = dn.voi(net, "coin")
    assert coin.lower <= truth <= coin.upper
    assert coin.value == pytest.approx(truth, rel=0.05)
    known = dn.voi(net, "a")
    assert (known.value, known.exact) == (0, True)


@pytest.mark.parametrize("shift", np.linspace(0.2, 2, 10).round(2).tolist())
def test_the_timing_table_allows_for_its_intervals(shift):
    net, truth = with_a_coin("a", shift)
    entry = dn.voi_timing(net)["coin"]["go"]
    assert entry.lower <= truth <= entry.upper < truth + 0.03
