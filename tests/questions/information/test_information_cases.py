"""Values of information with published or closed-form answers, and bad questions."""

import math
import pickle

import numpy as np
import pytest

import decisionnet as dn
from benchmarks import families
from decisionnet.solvers.planner import optimise

from support import close

OIL, SPACE, UMBRELLA = (dn.load(f"example:{name}") for name in ("oil", "space", "umbrella"))
SEISMIC = [[0.6, 0.3, 0.1], [0.3, 0.4, 0.3], [0.1, 0.4, 0.5]]


def both_succeed(chance):
    return [[chance, 0.6 - chance], [0.7 - chance, chance - 0.3]]


def test_mars_or_venus():
    result = dn.voi(SPACE, "mission")  # Xu 2003, appendix B
    assert (result.value, result.exact, result.dependence) == (close(13.2), True, "independent")
    assert (result.dependence_range, result.range_is_tight) == (close((6, 18)), True)
    assert result.chance_of_change == close(0.3)
    for chance, expected in [(0.48, 10.8), (0.36, 15.6)]:
        stated = dn.voi(SPACE, "mission", joint=both_succeed(chance))
        assert (stated.value, stated.dependence) == (close(expected), "stated")
        assert stated.dependence_range == close((6, 18))


def test_a_policy_that_is_not_proven_best_gives_no_upper_bound_on_the_range(monkeypatch):
    def first_options(problem, budget):
        best = optimise(problem, budget)
        rules = {d: rule._replace(options=0 * rule.options) for d, rule in best.rules.items()}
        return best._replace(lower=problem.floor(), rules=rules)

    monkeypatch.setattr("decisionnet.questions.information.dependence.optimise", first_options)
    result = dn.voi(SPACE, "mission")
    lowest, highest = result.dependence_range
    assert (lowest <= 6, highest >= 18 - 1e-9, result.range_is_tight) == (True, True, False)


def test_the_canonical_form_can_be_asked_directly():
    form = dn.canonical_form(SPACE, joint={"mission": both_succeed(0.48)})
    outcomes = ["mission if target=Mars", "mission if target=Venus"]
    assert (dn.solve(form).value, dn.voi(form, outcomes).value) == close((67, 10.8))


def test_the_wildcatters_test():
    result = dn.voi(OIL, dn.Test("oil", SEISMIC, cost=10), given={"test": "no"})  # Raiffa 1968
    assert (result.value, result.net_value) == close((12.5, 2.5))
    assert [report.choice for report in result.reports] == ["no", "yes", "yes"]
    assert [report.probability for report in result.reports] == close([0.41, 0.35, 0.24])
    assert result.reports[2].value == close(87.5 - 20)
    assert result.chance_of_change == close(0.41)
    assert dn.voi(OIL, "result").value == close(10)


def test_sensitivity_and_specificity():
    blind = UMBRELLA.replace(dn.Decision("umbrella", ["take", "leave"]))
    test = dn.Test("weather", sensitivity=0.9, specificity=0.8, positive="rain")
    # On a positive, taking it gains 70 if it rains and loses 80 if not.
    assert dn.voi(blind, test).value == close(0.3 * 0.9 * 70 - 0.7 * 0.2 * 80)
    many = dn.Test("weather", sensitivity=0.9, specificity=0.8, positive="rain", repeats=2000)
    assert dn.voi(blind, many).value == close(21)


def test_a_tie_is_not_a_change_of_choice():
    net = dn.Network(
        [
            dn.Chance("x", ["a", "b"], table=[0.5, 0.5]),
            dn.Decision("d", ["first", "second"]),
            dn.Value("v", ["d", "x"], [[1, 0], [1, 1]]),
        ]
    )
    assert dn.voi(net, "x").chance_of_change == 0


def test_a_huge_constant_does_not_drown_the_answer():
    net = OIL.replace(dn.Value("sunk", table=-1e18))
    assert dn.voi(net, "oil").value == close(32.5)


def test_the_cost_of_delay():
    net = OIL.replace(dn.Value("test cost", ["test", "oil"], {"yes": [-10, -10, 40], "no": 0}))
    timing = dn.voi_timing(net, "oil")
    # Told in time, the wildcatter tests only when that pays 40. Told later, it nets nothing.
    assert timing.cost_of_delay("oil") == {"test": (0, 0), "drill": close((8, 8))}


def test_control():
    control = dn.value_of_control(UMBRELLA, "weather")
    assert (control.value, control.policy["weather"].choose()) == (close(100 - 77), "dry")
    assert dn.value_of_control(UMBRELLA, "forecast").value == close(70 - 77)


def test_the_most_under_any_prior():
    most = dn.max_voi(OIL, "oil", given={"test": "no"})
    # The regrets of drilling when dry and of passing when soaking balance.
    assert (most.value, most.exact) == (close(70 * 200 / 270), True)
    assert most.prior == close({"dry": 200 / 270, "wet": 0, "soaking": 70 / 270})


def test_two_nodes_worth_nothing_alone_are_bought_together():
    coins = [dn.Chance(name, ["0", "1"], table=[0.5, 0.5]) for name in ("a", "b", "c")]
    parity = [[[100, 0], [0, 100]], [[0, 100], [100, 0]]]
    net = dn.Network(
        [*coins, dn.Decision("d", ["even", "odd"]), dn.Value("v", ["d", "a", "b"], parity)]
    )
    assert [entry.value for entry in dn.voi_table(net).values()] == [0, 0, 0]
    found = dn.what_to_buy(net, {"a": 10, "b": 10, "c": 1}, budget=25)
    assert (found.buy, found.value, found.exact) == (("a", "b"), close(30), True)
    assert dn.what_to_buy(net, {"a": 10, "b": 10}, budget=19).buy == ()
    assert dn.what_to_buy(net, {"a": 1, "b": 1, "c": 1}, subtract_costs=False).buy == ("a", "b")


def test_at_break_even_the_figures_are_those_of_what_is_bought():
    """Knowing the coin is worth E[p^2] / 2 = 1/6, so the sets of draws differ on buying it."""
    nodes = [
        dn.Chance("coin", ["heads", "tails"], table=[0.5, 0.5]),
        dn.Decision("call", ["heads", "tails"]),
        dn.Value("win", ["call", "coin"], [["p^2", 0], [0, "p^2"]]),
    ]
    found = dn.what_to_buy(dn.Network(nodes, parameters={"p": "uniform(0, 1)"}), {"coin": 1 / 6})
    assert (found.gross_value, found.cost) == close([len(found.buy) / 6] * 2, 1e-4)


def test_tests_can_be_on_offer():
    offer = {dn.Test("oil", SEISMIC, name="seismic"): 10, "oil": 34}
    found = dn.what_to_buy(OIL, offer, given={"test": "no"})
    assert (found.buy, found.net_value) == (("seismic",), close(2.5))


def test_a_set_too_large_to_tabulate_is_sampled():
    count, right = 61, 0.55
    votes = [
        dn.Chance(f"s{i}", ["a", "b"], ["x"], [[right, 0.45], [0.45, right]]) for i in range(count)
    ]
    truth = dn.Chance("x", ["a", "b"], table=[0.5, 0.5])
    net = dn.Network(
        [truth, *votes, dn.Decision("d", ["a", "b"]), dn.Value("v", ["d", "x"], np.eye(2))]
    )
    majority = sum(math.comb(count, k) * right**k * 0.45 ** (count - k) for k in range(31, 62))
    result = dn.voi(net, [vote.name for vote in votes], seed=3)
    assert (result.method, result.exact, result.samples) == ("sampling", False, 10_000)
    assert abs(result.value - (majority - 0.5)) < 3 * result.standard_error < 0.015
    assert (result.lower, result.upper) == (0, close(0.5))
    assert dn.voi(net, [vote.name for vote in votes], seed=3).value == result.value


def test_a_costly_entry_gets_bounds_and_the_rest_are_exact():
    table = dn.voi_table(families.chain(10, 6, "perfect"))
    assert {name for name, entry in table.items() if entry.exact} == {"x0", "x1"}
    assert 0 == table["x5"].lower < table["x5"].upper
    assert not table["x5"].has_policy


def test_the_order_needs_no_tables_and_handles_a_long_chain():
    nodes = [dn.Chance(f"x{i}", ["a", "b"], [f"x{i - 1}"] if i else []) for i in range(5000)]
    net = dn.Network([*nodes, dn.Decision("d", ["a", "b"]), dn.Value("v", ["d", "x2500"])])
    order = dn.voi_order(net)
    assert (order.top, order.zero, len(order.pairs)) == (("x2500",), (), 4999)
    assert order.at_least("x2400", "x3")
    assert order.at_least("x2600", "x4999")
    assert not order.at_least("x2400", "x4999")


def test_results_survive_pickling():
    assert pickle.loads(pickle.dumps(dn.voi(SPACE, "mission"))).dependence_range == close((6, 18))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: dn.voi(OIL, "oyl"), "Did you mean 'oil'"),
        (lambda: dn.voi(OIL, "oil", "dril"), "Did you mean 'drill'"),
        (lambda: dn.voi(OIL, "drill", "test"), "not yet made before 'test'"),
        (lambda: dn.voi(OIL, "payoff"), "value node cannot be observed"),
        (lambda: dn.voi(OIL, []), "is empty"),
        (lambda: dn.voi(OIL, "oil", "test", given={"test": "no"}), "already been taken"),
        (
            lambda: dn.voi(OIL, dn.Test("oil", SEISMIC[:2])),
            "expected 3 entries, one for each state",
        ),
        (lambda: dn.voi(OIL, dn.Test("oil", np.eye(2))), r"shape \(3, 2\), found \(2, 2\)"),
        (lambda: dn.voi(OIL, dn.Test("oil", [0.5, 0.3, 0.2])), "a row of probabilities for each"),
        (lambda: dn.voi(OIL, dn.Test("oil", [[1, 1], [1, 0], [0, 1]])), "oil=dry: .* sum to 2"),
        (lambda: dn.voi(OIL, dn.Test("oil", sensitivity=0.9)), "and a specificity"),
        (lambda: dn.voi(OIL, dn.Test("oil", sensitivity=0.9, specificity=0.8)), "'positive'"),
        (lambda: dn.voi(OIL, dn.Test("oil", SEISMIC, repeats=0)), "whole number"),
        (lambda: dn.voi(SPACE, "mission", joint=[[0.5, 0], [0, 0.5]]), "model says 0.6"),
        (lambda: dn.voi(SPACE, "mission", joint=both_succeed(0.65)), "negative"),
        (lambda: dn.voi(OIL, "oil", joint=[[1]]), "no decision in question influences"),
        (lambda: dn.voi(OIL, "oil", "drill", samples=10), "every open decision"),
        (lambda: dn.max_voi(SPACE, "mission"), "no prior of its own"),
        (lambda: dn.what_to_buy(OIL, {"oil": -1}), "cannot be negative"),
        (lambda: dn.value_of_control(OIL, "test"), "only a chance node"),
    ],
)
def test_bad_questions(ask, message):
    with pytest.raises(dn.ModelError, match=message):
        ask()


def test_sampling_a_rare_event_is_unbiased_and_never_sure_of_zero():
    net = dn.Network(
        [
            dn.Chance("x", ["a", "b"], table=[0.999, 0.001]),
            dn.Decision("d", ["a", "b"]),
            dn.Value("u", ["d", "x"], [[0, -1e6], [-2000, -2000]]),
        ]
    )
    results = [dn.voi(net, "x", samples=1000, seed=seed) for seed in range(100)]
    assert np.mean([result.value for result in results]) == close(998, 300)
    assert all(abs(result.value - 998) <= 3 * result.standard_error for result in results)


def test_a_change_in_a_later_decision_counts():
    # Told of the oil, the wildcatter always skips the test, and so changes a choice for certain.
    assert dn.voi(OIL, "oil").chance_of_change == close(1)
    untestable = OIL.replace(dn.Value("test cost", ["test"], [-99, 0]))
    assert dn.voi(untestable, "oil").chance_of_change == close(0.5)


def test_a_report_too_large_for_any_rule_gets_bounds():
    result = dn.voi(families.team(2), "x2", time_limit=0.1)
    assert 0 == result.lower < result.upper


def test_a_joint_goes_to_the_node_that_is_tested():
    assert dn.voi(SPACE, dn.Test("mission", np.eye(2)), joint=both_succeed(0.48)).value == close(
        10.8
    )


def test_the_order_refuses_a_wrong_name():
    with pytest.raises(dn.ModelError, match="Did you mean 'weather'"):
        dn.voi_order(UMBRELLA).at_least("wether", "forecast")
