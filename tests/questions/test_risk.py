"""Attitudes to risk, limits on it, and the distribution of the total."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats

import decisionnet as dn

from generators import random_findings, random_network, random_policy
from judge import Judge, descendants, every_joint, exponential_equivalent, mean_of_the_worst
from support import close

RECALLS = ["perfect", "as-drawn"]


def cases(recall, seeds, findings=True):
    count = 0
    for seed in seeds:
        net = random_network(seed, recall, chance=(2, 5), decisions=(1, 3), values=(2, 4))
        given = random_findings(net, seed) if findings and seed % 3 == 0 else {}
        judge = Judge(net, given)
        if joints := every_joint(judge, 600):
            count += 1
            yield seed, net, given, judge, joints
    assert count > len(seeds) / 3


def best_of(judge, values):
    return max(values, key=lambda value: judge.sign * value)


def test_the_party():
    net = dn.load("example:party")
    best = dn.solve(net)
    (row,) = best.policy["place"].rows()
    assert row.values == close({"outdoors": 25.7287, "porch": 40.6009, "indoors": 45.8322}, 5e-5)
    assert (row.choice, best.value) == ("indoors", close(45.8322, 5e-5))
    assert dn.voi(net, "weather").value == close(20.2642, 5e-5)
    neutral = net.replace(risk_tolerance=None)
    assert (dn.solve(neutral).value, dn.voi(neutral, "weather").value) == (close(48), close(22))


def test_drilling_with_a_risk_tolerance():
    net = dn.load("example:drilling").replace(risk_tolerance=700_000)
    (decision,) = net.decisions
    assert dn.evaluate(net, {decision: net[decision].options[0]}) == close(-13_580, 1)
    assert dn.solve(net).value == close(0)


@pytest.mark.slow
@pytest.mark.parametrize("method", [None, "integer-program", "enumeration"])
@pytest.mark.parametrize("recall", RECALLS)
def test_exponential_utility_against_enumeration(recall, method):
    for seed, net, given, judge, joints in cases(recall, range(150)):
        tolerance = [4, 15, -10, 1000][seed % 4]
        risky = net.replace(risk_tolerance=tolerance)
        expected = best_of(judge, [exponential_equivalent(judge, j, tolerance) for j in joints])
        best = dn.solve(risky, given=given, method=method)
        assert (best.exact, best.value) == (True, close(expected, 1e-6)), seed
        earned = exponential_equivalent(judge, judge.follow(best.policy), tolerance)
        assert (earned, dn.evaluate(risky, best.policy)) == close((expected, expected), 1e-6), seed


@pytest.mark.parametrize("recall", RECALLS)
def test_any_utility_curve_against_enumeration(recall):
    for seed, net, given, judge, joints in cases(recall, range(100)):
        curved = net.replace(utility="(total + 300) ^ 3" if judge.sign < 0 else "log(total + 300)")
        up, down = (lambda x: x**3, np.cbrt) if judge.sign < 0 else (np.log, np.exp)
        worth = [down((joint * up(judge.utility + 300)).sum()) - 300 for joint in joints]
        best = dn.solve(curved, given=given)
        assert best.value == close(best_of(judge, worth), 1e-6), seed
        assert dn.evaluate(curved, best.policy) == close(best.value, 1e-6), seed


@pytest.mark.parametrize("attitude", [{"risk_tolerance": 8}, {"utility": "-exp(-total / 8)"}])
def test_each_row_has_each_options_certain_equivalent(attitude):
    for seed, net, _, judge, _ in cases("perfect", range(40), findings=False):
        if judge.sign < 0:
            continue
        policy, name = dn.solve(net.replace(**attitude)).policy, net.decisions[-1]
        joint = judge.follow(policy)
        for row in (row for row in policy[name].rows() if row.probability):
            there = math.prod(
                judge.spread(np.array(net[n].states) == state, [n])
                for n, state in row.observed.items()
            )
            expected = exponential_equivalent(judge, joint * there / row.probability, 8)
            assert row.values[row.choice] == close(expected, 1e-5), seed


@pytest.mark.slow
@pytest.mark.parametrize("attitude", [{"risk_tolerance": 8}, {"utility": "sqrt(total + 200)"}])
def test_information_is_priced_at_break_even(attitude):
    def utility(totals):
        return -np.exp(-totals / 8) if "risk_tolerance" in attitude else np.sqrt(totals + 200)

    positive = 0
    for seed, net, _, judge, joints in cases("perfect", range(220), findings=False):
        first = net.decisions[0]
        free = [name for name in net.chance if name not in descendants(net, net.decisions)]
        if judge.sign < 0 or not free:
            continue
        told = replace(net[first], given=tuple(dict.fromkeys((*net[first].given, free[0]))))
        if not (informed := every_joint(Judge(net.replace(told)), 600)):
            continue
        base = max((joint * utility(judge.utility)).sum() for joint in joints)

        def gain(price, informed=informed, judge=judge, base=base):
            return max((joint * utility(judge.utility - price)).sum() for joint in informed) - base

        price = optimize.brentq(gain, 0, 90) if gain(0) > 1e-12 else 0
        positive += price > 0
        risky = net.replace(**attitude)
        assert dn.voi(risky, free[0]).value == close(price, 1e-6), seed
        assert dn.voi_table(risky)[free[0]].value == close(price, 1e-6), seed
    assert positive > 3


def test_a_hedge_matters_though_the_decision_does_not_influence_what_it_hedges():
    net = dn.Network(
        [
            dn.Chance("fire", ["yes", "no"], table=[0.1, 0.9]),
            dn.Decision("insure", ["no", "yes"]),
            dn.Value("house", ["fire"], [-100, 0]),
            dn.Value("cover", ["insure", "fire"], [[0, 0], [88, -12]]),
        ],
        risk_tolerance=50,
    )
    best = dn.solve(net)
    assert (best.policy["insure"].choose(), best.value) == ("yes", close(-12))


@pytest.mark.parametrize(("tolerance", "expected"), [(1e15, 22.5), (1e-3, 0), (-1e-3, 200)])
def test_extreme_tolerances_keep_their_digits(tolerance, expected):
    best = dn.solve(dn.load("example:oil").replace(risk_tolerance=tolerance))
    assert best.value == close(expected, 1e-9 if tolerance > 0 else 0.01)


def test_a_ruinous_option_does_not_drown_the_others():
    net = dn.Network(
        [dn.Decision("d", ["ruin", "a", "b"]), dn.Value("v", ["d"], [-1e9, 1, 2])], risk_tolerance=1
    )
    assert dn.solve(net).value == 2


def test_a_long_observed_model_stays_linear_under_a_risk_tolerance():
    net = dn.Network(
        [
            dn.Chance("coin", ["heads", "tails"], table=[0.5, 0.5]),
            dn.Decision("bet", ["yes", "no"], ["coin@-1"]),
            dn.Value("win", ["bet", "coin"], [[30, -1], [0, 0]]),
        ],
        stages=500,
        recall="perfect",
        risk_tolerance=2,
    )
    assert dn.solve(net).value == close(-1000 * math.log((math.exp(-15) + math.exp(0.5)) / 2))


@pytest.mark.slow
@pytest.mark.parametrize("recall", RECALLS)
def test_limits_on_risk_against_enumeration(recall):
    bound = 0
    for seed, net, given, judge, joints in cases(recall, range(70)):
        sign, means = judge.sign, [(joint * judge.utility).sum() for joint in joints]
        worst = [mean_of_the_worst(judge, joint, 0.3) for joint in joints]
        level = float(np.median(judge.utility)) + 0.01
        losses = [joint[sign * judge.utility < sign * level].sum() for joint in joints]
        safest = best_of(judge, worst)
        for limits, fit in [
            ({"worst_share": 0.3}, [abs(each - safest) < 1e-9 for each in worst]),
            (
                {"worst_share": 0.3, "floor": safest - sign},
                [sign * (w - safest) >= -1 for w in worst],
            ),
            (
                {"max_loss_chance": min(min(losses), 1), "loss_level": level},
                [x <= min(losses) + 1e-12 for x in losses],
            ),
        ]:
            expected = best_of(judge, [mean for mean, ok in zip(means, fit, strict=True) if ok])
            best = dn.solve(net, given=given, **limits)
            assert (best.exact, best.value, judge.earns(best.policy)) == (
                True,
                close(expected, 1e-6),
                close(expected, 1e-6),
            ), seed
            bound += abs(expected - best_of(judge, means)) > 1e-6
        with pytest.raises(dn.ModelError, match="under no policy"):
            dn.solve(net, given=given, worst_share=0.3, floor=safest + sign * 0.01)
    assert bound > 5


def test_a_loss_too_rare_for_the_solvers_tolerance_still_counts():
    net = dn.Network(
        [
            dn.Chance("c", ["bad", "good"], table=[1e-12, "rest"]),
            dn.Decision("d", ["go", "stay"]),
            dn.Value("v", ["d", "c"], [[-1, 5], [1, 1]]),
        ]
    )
    assert dn.solve(net, max_loss_chance=0).value == 1


def test_the_pigs_published_profile_and_safest_policy():
    net = dn.load("example:pig")
    profile = dn.risk_profile(net)
    assert profile.exact
    assert profile.totals.tolist() == [100, 200, 300, 800, 900, 1000]
    assert profile.probabilities == close(
        [0.047857, 0.129330, 0.127980, 0.061753, 0.247160, 0.385920], 1e-6
    )
    safest = dn.solve(net, worst_share=0.2)
    assert safest.value == close(669.39)
    assert dn.risk_profile(net, safest.policy).worst_mean(0.2) == close(300)


@pytest.mark.parametrize("recall", RECALLS)
def test_profiles_against_the_joint_table(recall):
    for seed in range(80):
        net = random_network(seed, recall)
        given, policy = random_findings(net, seed), random_policy(net, seed)
        judge = Judge(net, given)
        joint, profile = judge.follow(policy), dn.risk_profile(net, policy, given=given)
        for total, chance in zip(profile.totals, profile.probabilities, strict=True):
            assert joint[np.abs(judge.utility - total) < 1e-9].sum() == close(chance), seed
        assert profile.probabilities.sum() == close(1)
        assert profile.worst_mean(0.25) == close(mean_of_the_worst(judge, joint, 0.25)), seed
        edge = judge.sign * (judge.utility - profile.value_at_risk(0.25))
        assert joint[edge < -1e-9].sum() < 0.25 <= joint[edge < 1e-9].sum() + 1e-9, seed


def test_a_binned_profile_is_within_its_stated_error():
    # Halving at each of 24 tosses gives 2^24 totals, spread evenly from 0 to 2.
    net = dn.Network(
        [dn.Chance("toss", ["0", "1"], table=[0.5, 0.5]), dn.Value("v", ["toss"], [0, 1])],
        stages=24,
        discount=0.5,
    )
    profile = dn.risk_profile(net)
    assert (profile.method, profile.mean) == ("binned", close(1 - 2**-24))
    assert 0 < profile.error < 1e-3
    for share in (0.01, 0.3, 0.9):
        assert abs(profile.quantile(share) - 2 * share) <= profile.error + 2**-22
        assert abs(profile.worst_mean(share) - share) <= profile.error + 2**-22


def test_a_sampled_profile_is_within_its_stated_errors():
    net = dn.Network(
        [dn.Chance("toss", ["0", "1"], table=[0.7, 0.3]), dn.Value("v", ["toss"], [0, 1])],
        stages=20,
    )
    profiles = [dn.risk_profile(net, samples=2000, seed=seed) for seed in range(40)]
    gaps = [
        np.abs(p.probabilities.cumsum() - stats.binom.cdf(p.totals, 20, 0.3)).max()
        for p in profiles
    ]
    assert sum(gap <= profiles[0].probability_error for gap in gaps) >= 36
    assert sum(abs(p.mean - 6) <= 2 * p.standard_error for p in profiles) >= 35


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"utility": "sqrt(total)"}, "no number for a total of -80"),
        ({"utility": "total ^ 2"}, "must rise"),
        ({"utility": "wealth + total"}, "'wealth' is not a parameter"),
        ({"risk_tolerance": 0}, "cannot be 0"),
        ({"risk_tolerance": 5, "utility": "total"}, "not both"),
    ],
)
def test_a_faulty_attitude_is_named(settings, message):
    with pytest.raises(dn.ModelError, match=message):
        dn.solve(dn.load("example:oil").replace(**settings))


@pytest.mark.parametrize("attitude", [{"utility": "1 - exp(-total / 30)"}, {"risk_tolerance": 30}])
@pytest.mark.parametrize("limits", [{}, {"max_loss_chance": 0, "loss_level": 5}])
def test_one_ruinous_total_does_not_make_the_others_tie(attitude, limits):
    net = dn.Network(
        [
            dn.Chance("x", ["good", "bad"], table=[0.999, 0.001]),
            dn.Decision("d", ["small", "large", "gamble", "risky"]),
            dn.Value("v", ["d", "x"], [10, 50, [500, -1000], [90, 0]]),
        ],
        **attitude,
    )
    assert dn.solve(net, **limits).policy["d"].choose() == ("large" if limits else "risky")


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
def test_each_options_profile_and_which_dominate(goal):
    amounts = {"best": [9, 12], "bold": [0, 8], "better": [1, 8], "safe": [4, 4]}
    sign = 1 if goal == "maximize" else -1
    net = dn.Network(
        [
            dn.Chance("x", ["low", "high"], table=[0.5, 0.5]),
            dn.Decision("d", list(amounts)),
            dn.Value("v", ["d", "x"], sign * np.array([*amounts.values()])),
        ],
        goal=goal,
    )
    profiles = dn.risk_profiles(net, "d")
    assert [sign * each.mean for each in profiles.values()] == [10.5, 4, 4.5, 4]
    assert set(profiles.dominance) == {
        *[("best", other, "outright") for other in ("bold", "better", "safe")],
        ("better", "bold", "first-order"),
        ("safe", "bold", "second-order"),
    }


@pytest.mark.parametrize(("fee", "floor"), [(-3 * 0.1, -0.3), (-1.1 * 1e5, -110000)])
def test_a_typed_floor_is_met_by_a_constant_that_misses_it_only_by_rounding(fee, floor):
    assert fee < floor
    net = dn.Network(
        [
            dn.Chance("toss", ["won", "lost"], table=[0.5, 0.5]),
            dn.Decision("bet", ["yes", "no"]),
            dn.Value("prize", ["bet", "toss"], [[2, -1], [0, 0]]),
            dn.Value("fee", table=fee),
        ]
    )
    assert dn.solve(net, worst_share=0.5, floor=floor).policy["bet"].choose() == "no"


def test_constants_that_cancel_leave_a_floor_its_digits():
    net = dn.Network(
        [
            dn.Chance("toss", ["won", "lost"], table=[0.5, 0.5]),
            dn.Decision("bet", ["yes", "no"]),
            dn.Value("prize", ["bet", "toss"], [[2, -1], [0, 0]]),
            dn.Value("loan", table=1e14),
            dn.Value("repayment", table=-1e14),
        ]
    )
    with pytest.raises(dn.ModelError, match="under no policy"):
        dn.solve(net, worst_share=0.5, floor=0.001)
