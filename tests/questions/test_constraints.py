"""Constraints, and formulas in ``forbidden``. Random ones are judged in ``test_any_order``."""

import itertools

import numpy as np
import pytest

import decisionnet as dn

from support import close

NO_YES = ["no", "yes"]
RESEARCH = [4, 3, 5, 2, 6, 3]
CHANCES = [0.5, 0.6, 0.3, 0.7, 0.4, 0.5]
DEVELOPMENT = [10, 8, 12, 5, 15, 7]
REVENUES = [30, 20, 45, 11, 48, 19]


def portfolio():
    nodes = []
    results = [f"works {k}" for k in range(6)]
    for k in range(6):
        funded, developed = {f"fund{k}": "yes"}, {f"develop{k}": "yes"}
        nodes += [
            dn.Decision(f"fund{k}", NO_YES),
            dn.Chance(results[k], ["yes", "no"], table=[CHANCES[k], "rest"], only_if=funded),
            dn.Decision(f"develop{k}", NO_YES, results, only_if={results[k]: "yes"}),
            dn.Value(f"research {k}", formula=str(-RESEARCH[k]), only_if=funded),
            dn.Value(f"profit {k}", formula=str(REVENUES[k] - DEVELOPMENT[k]), only_if=developed),
        ]
    research = " + ".join(f"{cost} * fund{k}" for k, cost in enumerate(RESEARCH))
    development = " + ".join(f"{cost} * develop{k}" for k, cost in enumerate(DEVELOPMENT))
    return dn.Network(
        nodes,
        recall="perfect",
        parameters={"grant": 14},
        constraints={"research": f"{research} <= grant", "development": f"{development} <= 25"},
    )


def best_portfolio(grant):
    sets = np.array([*itertools.product([0, 1], repeat=6)])
    profits = np.where(sets @ DEVELOPMENT <= 25, sets @ np.subtract(REVENUES, DEVELOPMENT), 0)
    best_within = np.array([profits[(sets <= each).all(1)].max() for each in sets])
    return max(
        np.where(sets, funded * CHANCES, 1 - funded * CHANCES).prod(1) @ best_within
        - funded @ RESEARCH
        for funded in sets[sets @ RESEARCH <= grant]
    )


def test_the_research_portfolio():
    best = dn.solve(portfolio())
    assert (best.value, best.exact) == (close(15.96), True)
    chances = dn.evaluate(portfolio(), best.policy).probabilities
    funded = [k for k in range(6) if chances[f"fund{k}"]["yes"] > 0.5]
    assert funded == [0, 1, 4]


def test_a_budget_is_a_parameter_like_any_other(tmp_path):
    dn.save(portfolio(), tmp_path / "portfolio.yaml")
    found = dn.sweep(dn.load(tmp_path / "portfolio.yaml"), {"grant": [2, 6]}, points=3)
    assert list(found.values) == close([best_portfolio(grant) for grant in (2, 4, 6)])


def two_projects(**constraints):
    return dn.Network(
        [
            dn.Chance("demand", ["low", "high"], table=[0.5, 0.5]),
            dn.Decision("a", NO_YES),
            dn.Decision("b", NO_YES),
            dn.Value("gain a", ["a", "demand"], [[0, 0], [1, 9]]),
            dn.Value("gain b", ["b"], [0, 4]),
        ],
        constraints=constraints,
    )


def test_information_is_valued_within_the_constraints():
    net = two_projects(one="a + b <= 1")
    assert dn.solve(net).value == close(5)
    assert dn.voi(net, "demand").value == close((4 + 9) / 2 - 5)


@pytest.mark.parametrize("question", [dn.evaluate, dn.simulate, dn.risk_profile])
def test_a_policy_that_breaks_a_constraint_is_refused(question):
    with pytest.raises(dn.ModelError, match="'one'"):
        question(two_projects(one="a + b <= 1"), {"a": "yes", "b": "yes"})


def test_findings_and_fixed_rules_leave_what_the_constraints_allow():
    net = two_projects(one="a + b <= 1")
    assert dn.solve(net, given={"b": "yes"}).value == close(4)
    assert dn.evaluate(net, {"b": "yes"}) == close(4)
    with pytest.raises(dn.ModelError, match="'one'"):
        dn.solve(net, given={"a": "yes", "b": "yes"})


def test_the_constraints_that_clash_are_named_and_no_others():
    with pytest.raises(dn.ModelError, match="no policy can keep") as raised:
        dn.solve(two_projects(few="a + b <= 1", harmless="a <= 1", both="a and b"))
    assert all(name in str(raised.value) for name in ("'few'", "'both'"))
    assert "harmless" not in str(raised.value)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + c <= 1", "'c'"),
        ("a + b", "not a condition"),
        ("demand == 'low'", "names no decision"),
        ("a or demand == 'low'", "does not know 'demand'"),
    ],
)
def test_a_wrong_constraint_says_what_is_wrong(formula, message):
    with pytest.raises(dn.ModelError, match=message):
        dn.solve(two_projects(rule=formula))


def shop(forbidden, **settings):
    return dn.Network(
        [
            dn.Chance("cash", ["0", "10", "20"], table=[0.2, 0.3, 0.5]),
            dn.Decision("buy", ["none", "small", "large"], ["cash"], forbidden),
            dn.Value("gain", ["buy"], [0, 3, 7]),
        ],
        parameters={"deposit": 5},
        **settings,
    )


@pytest.mark.parametrize("stages", [None, 3])
def test_an_option_can_be_forbidden_by_a_formula(stages, tmp_path):
    net = shop({"small": "cash < deposit", "large": "cash < 3 * deposit"}, stages=stages)
    dn.save(net, tmp_path / "shop.yaml")
    for each in (net, dn.load(tmp_path / "shop.yaml")):
        assert dn.solve(each).value == close((stages or 1) * (0.3 * 3 + 0.5 * 7))
        poorer = each.replace(parameters={"deposit": 8})
        assert dn.solve(poorer).value == close((stages or 1) * 0.8 * 3)


def test_a_formula_may_not_forbid_every_option():
    with pytest.raises(dn.ModelError, match="cash"):
        dn.solve(shop(dict.fromkeys(["none", "small", "large"], "cash < 5")))


@pytest.mark.parametrize("stages", [None, 2])
def test_a_sweep_finds_each_point_at_which_an_option_is_ruled_out(stages):
    net = shop({"small": "cash < deposit", "large": "cash < 3 * deposit"}, stages=stages)
    found = dn.sweep(net, {"deposit": [1, 25]}, points=2)
    assert [each.at for each in found.switches] == close([10 / 3, 20 / 3, 10, 20], 1e-7)


def test_a_sweep_finds_each_point_at_which_a_budget_allows_more():
    net = two_projects().replace(parameters={"cap": 0}, constraints={"cap": "3 * a + 2 * b <= cap"})
    found = dn.sweep(net, {"cap": [0, 9]}, points=2)
    assert [(each.at, each.value) for each in found.switches] == [(2, 4), (3, 5), (5, 9)]


def overrun():
    """Starting is allowed only once the overrun is known to be 0."""
    return dn.Network(
        [
            dn.Chance("overrun", ["0", "4"], table=[0.5, 0.5]),
            dn.Decision("start", NO_YES),
            dn.Decision("extra", NO_YES, ["start", "overrun"]),
            dn.Value("gain", ["start", "extra"], [[0, 1], [9, 10]]),
        ],
        recall="perfect",
        constraints={"money": "5 * start + overrun + extra <= 8"},
    )


def test_a_node_can_be_worth_knowing_only_for_what_it_allows():
    net = overrun()
    assert dn.voi_table(net)["overrun"].value == close(9 / 2)
    assert "overrun" not in dn.voi_order(net).zero
    assert not dn.analyze(net).is_harmless("overrun", "start")
    with pytest.raises(dn.ModelError, match="constraints"):
        dn.max_voi(net, "overrun")
    assert dn.risk_profiles(net, "start").left_out == ("yes",)


def test_a_first_decision_can_be_given_more_than_a_later_one():
    net = overrun().replace(
        dn.Chance("news", NO_YES, table=[0.5, 0.5]),
        dn.Decision("start", NO_YES, ["overrun", "news"]),
        dn.Decision("wait", NO_YES, ["start"]),
        dn.Decision("extra", NO_YES, ["wait"]),
    )
    assert dn.solve(net).value == close((10 + 1) / 2)


def test_a_slip_in_a_constraint_is_the_only_fault():
    with pytest.raises(dn.ModelError) as raised:
        two_projects(one="a + b <= 1").replace(
            dn.Decision("a", NO_YES),
            dn.Decision("b", NO_YES),
            recall="perfect",
            constraints={"one": "a + bb <= 1"},
        )
    assert len(raised.value.faults) == 1


def test_a_sweep_names_the_budget_that_cannot_be_kept():
    with pytest.raises(dn.ModelError, match="at grant = -1, no policy"):
        dn.sweep(portfolio(), {"grant": [-1, 3]})
