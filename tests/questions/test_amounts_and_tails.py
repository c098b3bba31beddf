"""Curves that few draws could get wrong, and what is printed and claimed about estimates."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

import decisionnet as dn
from decisionnet.questions.sampled import answers

from support import command

pytestmark = pytest.mark.slow
PLANT = """
recall: perfect
risk_tolerance: 50
chance:
  demand: {distribution: "lognormal(4.6, 0.5)"}
  survey: {given: [demand], distribution: "lognormal(log(demand), 0.3)", only_if: {study: yes}}
  price: {distribution: "pert(6, 10, 16)"}
decisions:
  study: {options: [yes, no]}
  capacity: {range: [0, 400], given: [study, survey]}
values:
  fee: {only_if: {study: yes}, formula: -30}
  profit:
    given: [demand, price, capacity]
    formula: price * min(demand, capacity) - 5 * capacity
"""


def least_disutility(meanlog, sdlog):
    """By quadrature over the plant's demand and price, with the best capacity."""
    scores = np.linspace(-7, 7, 401)
    prices = stats.beta(2.6, 3.4, 6, 10).ppf((np.arange(60) + 0.5) / 60)
    demands = np.exp(meanlog + sdlog * scores)

    def disutility(capacity):
        profits = np.outer(np.minimum(demands, capacity), prices) - 5 * capacity
        return math.log(np.average(np.exp(-profits / 50).mean(1), weights=stats.norm.pdf(scores)))

    return optimize.minimize_scalar(disutility, bounds=(0, 400), method="bounded")


def test_a_curve_under_an_option_that_looks_poor_at_first_is_still_fitted(tmp_path):
    (tmp_path / "plant.yaml").write_text(PLANT)
    best = dn.solve(dn.load(tmp_path / "plant.yaml"))
    scores, weights = np.polynomial.hermite_e.hermegauss(21)
    explained = 0.25**2 / 0.34
    each = [
        least_disutility(4.6 + math.sqrt(explained) * z, math.sqrt(0.25 - explained)).fun
        for z in scores
    ]
    truth = -50 * math.log(np.average(np.exp(each), weights=weights)) - 30
    assert best.policy["study"].choose() == "yes"
    assert best.value == pytest.approx(truth, rel=5e-3)
    assert best.lower <= truth <= best.upper
    # With no study there is no survey, and those rows must not hold some other amount.
    blind = best.policy["capacity"].choose({"study": "no", "survey": 100})
    assert blind == pytest.approx(least_disutility(4.6, 0.5).x, rel=0.03)


def test_a_parameter_is_priced_for_an_amount_that_sees_a_number_already():
    nodes = [dn.Chance(name, distribution="normal(mu, 20)") for name in ("past", "demand")]
    nodes += [
        dn.Decision("order", range=[0, 300], given=["past"]),
        dn.Value("v", ["order", "demand"], formula="10 * min(order, demand) - 4 * order"),
    ]
    worth = dn.voi(dn.Network(nodes, parameters={"mu": "normal(100, 20)"}), "mu")
    truth = 10 * stats.norm.pdf(stats.norm.ppf(0.6)) * (math.sqrt(600) - 20)
    assert worth.value == pytest.approx(truth, rel=5e-3)
    assert worth.lower <= truth <= worth.upper


@pytest.mark.parametrize(("worst", "kinds"), [(-8, []), (20, ["second-order"])])
def test_a_thin_bad_tail_rules_out_dominance(worst, kinds):
    nodes = [
        dn.Chance("x", distribution="uniform(0, 100)"),
        dn.Chance("luck", ["good", "bad"], table=[0.99, 0.01]),
        dn.Decision("drug", ["old", "new"]),
        dn.Value(
            "v",
            ["x", "luck", "drug"],
            formula=f"x if drug == old else (55 if luck == good else {worst})",
        ),
    ]
    found = dn.risk_profiles(dn.Network(nodes), "drug", samples=4000)
    assert [each.kind for each in found.dominance] == kinds


def test_a_count_has_a_whole_threshold_and_a_cost_no_negative_bound():
    nodes = [
        dn.Chance("rate", distribution="uniform(0, 1)"),
        dn.Chance("cured", given=["rate"], distribution="binomial(200, rate)"),
        dn.Decision("go", ["no", "yes"], ["cured"]),
        dn.Value("v", ["rate"], formula="rate - 0.403", only_if={"go": "yes"}),
    ]
    # The mean rate after k cures is (k + 1) / 202.
    assert dn.solve(dn.Network(nodes)).policy["go"].states[0] == ("below 81", "81 or more")
    nodes = [
        *[dn.Chance(name, distribution="normal(0, 1)") for name in ("load", "strength")],
        dn.Chance(
            "fails",
            ["no", "yes"],
            ["load", "strength"],
            formula="yes if load > strength + 6 else no",
        ),
        dn.Decision("look", ["no", "yes"]),
        dn.Value("harm", ["fails"], [0, 1e9]),
    ]
    best = dn.solve(dn.Network(nodes, goal="minimize"))
    assert 0 <= best.lower <= 1e9 * stats.norm.sf(6 / math.sqrt(2)) <= best.upper


def test_a_rule_keeps_the_words_for_an_open_end_and_a_spreadsheet_is_not_a_policy(tmp_path):
    net = dn.load("example:pilot")
    rule = {"given": ["price"], "table": {"at most 9": "abandon", "above 9": "continue"}}
    policy = dn.Policy({"invest": "yes", "later": rule}, net)
    assert policy["later"].states[-1][:2] == ("at most 9", "above 9")
    assert policy["later"].choose({"invest": "yes", "price": 9}) == "abandon"
    dn.save(policy, tmp_path / "rule.csv")
    assert "save it as YAML" in command("evaluate", "example:pilot", tmp_path / "rule.csv").stderr


def test_a_valuation_that_has_lost_its_share_of_the_time_still_gives_a_true_interval(monkeypatch):
    monkeypatch.setattr(answers, "_SHARE_TO_VALUE", 0.0)
    best = dn.solve(dn.load("example:pilot"))
    assert best.lower <= 436.1575 <= best.upper < 500
