"""Policies that leave decisions open or choose at random, against sums worked out here."""

import itertools

import numpy as np
import pytest

import decisionnet as dn

from support import close

OIL = dn.load("example:oil")
TOYMAKER = dn.load("example:toymaker")
COIN = {"yes": 0.25, "no": 0.75}


@pytest.mark.parametrize(
    ("rules", "value", "solved"),
    [
        ({"test": "no"}, 20, ("drill",)),
        ({"test": "yes"}, 22.5, ("drill",)),
        ({"drill": "yes"}, 20, ("test",)),
        ({"drill": {"given": ["result"], "table": {"closed": "yes", "else": "no"}}}, 11, ("test",)),
        ({}, 22.5, ("test", "drill")),
        ({"test": COIN}, 0.25 * 22.5 + 0.75 * 20, ("drill",)),
        ({"test": "no", "drill": COIN}, 0.25 * 20, ()),
    ],
)
def test_the_open_decisions_are_solved_around_the_rest(rules, value, solved):
    result = dn.evaluate(OIL, rules)
    assert (result, result.solved) == (close(value), solved)
    assert dn.evaluate(OIL, result.policy) == close(value)
    assert dn.risk_profile(OIL, rules).mean == close(value)
    runs = dn.simulate(OIL, rules, 4000)
    assert abs(runs.mean - value) < 4 * runs.standard_error
    assert set(runs.history(0)) == {"oil", "result", "test", "drill"}


def two_decisions(rng, recall):
    tables = {
        "a": rng.dirichlet([1, 1]),
        "b": rng.dirichlet([1, 1], (2, 2)),
        "u": rng.normal(size=(2, 2, 2, 2)),
    }
    net = dn.Network(
        [
            dn.Chance("a", ["0", "1"], table=tables["a"]),
            dn.Decision("d", ["p", "q"], ["a"]),
            dn.Chance("b", ["0", "1"], ["a", "d"], tables["b"]),
            dn.Decision("e", ["p", "q"], ["b"]),
            dn.Value("u", ["a", "d", "b", "e"], tables["u"]),
        ],
        recall=recall,
    )
    return net, tables


@pytest.mark.parametrize("recall", ["as-drawn", "perfect"])
@pytest.mark.parametrize("fixed", ["d", "e"])
def test_the_rest_is_the_best_answer_to_a_random_rule(fixed, recall):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        net, tables = two_decisions(rng, recall)
        chances = rng.dirichlet([1, 1], 2)
        rule = {"given": list(net[fixed].given), "table": chances.tolist()}
        seen = "a" if fixed == "e" else "b" if recall == "as-drawn" else "adb"
        rows = itertools.product(np.eye(2), repeat=2 ** len(seen))
        rules = [np.reshape(each, [2] * (len(seen) + 1)) for each in rows]
        axes = "be,ad" if fixed == "e" else f"ad,{seen}e"
        right = max(
            np.einsum(f"a,adb,adbe,{axes}->", *tables.values(), chances, each) for each in rules
        )
        assert dn.evaluate(net, {fixed: rule}) == close(right), seed


def test_a_random_rule_is_simulated_and_has_a_risk_profile():
    rules = {"test": "no", "drill": COIN}
    profile = dn.risk_profile(OIL, rules)
    chances = dict(zip(profile.totals, profile.probabilities, strict=True))
    assert chances == close({-70: 0.125, 0: 0.75, 50: 0.075, 200: 0.05})
    runs = dn.simulate(OIL, rules, 20_000)
    assert abs(runs.mean - 5) < 4 * runs.standard_error
    assert dn.evaluate(OIL, rules).probabilities["drill"] == close(COIN)


def test_a_random_rule_comes_back_from_a_file(tmp_path):
    table = {"closed": "yes", "open": COIN, "else": "no"}
    policy = dn.Policy({"test": "yes", "drill": {"given": ["result"], "table": table}}, OIL)
    dn.save(policy, tmp_path / "policy.yaml")
    again = dn.load_policy(tmp_path / "policy.yaml", OIL)
    assert dn.evaluate(OIL, again) == close(-10 + 21 + 0.25 * 11.5)
    assert again["drill"].choose({"result": "closed"}) == "yes"
    with pytest.raises(dn.ModelError, match="at random"):
        again["drill"].choose({"result": "open"})


def toymaker_total(chances):
    moves = np.array([[[0.8, 0.2], [0.1, 0.9]], [[0.9, 0.1], [0.6, 0.4]]])
    profits = np.array([[6, -3], [3, -5]])
    market = np.array([0.5, 0.5])
    total = 0
    for stage, chance in enumerate(chances):
        shares = np.array([1 - chance, chance])
        total += 0.9**stage * shares @ profits @ market
        market = np.einsum("a,m,amn->n", shares, market, moves)
    return total


def test_a_random_rule_draws_afresh_in_each_stage():
    assert dn.evaluate(TOYMAKER, {"advertise": COIN}) == close(toymaker_total([0.25] * 4))


@pytest.mark.parametrize("stage", [0, 1, 3])
def test_the_stages_with_no_rule_are_solved(stage):
    plans = [each for each in itertools.product([0, 1], repeat=4) if each[stage]]
    result = dn.evaluate(TOYMAKER, {f"advertise@{stage}": "yes"})
    assert result == close(max(map(toymaker_total, plans)))
    assert dn.risk_profile(TOYMAKER, {f"advertise@{stage}": "yes"}).mean == close(result)


def test_a_random_rule_can_leave_tests_to_be_solved():
    pump = dn.load("example:pump")
    result = dn.evaluate(pump, {"fix": {"fuse": 0.5, "relay": 0.5}})
    assert result == close((5 + 300 * 0.6 + 40 + 300 * 0.75) / 2)


@pytest.mark.parametrize(
    ("choice", "message"),
    [({"yes": 0.5, "no": 0.6}, "sum to 1.1"), ({"yes": 1.5, "no": -0.5}, "negative|between")],
)
def test_chances_that_are_not_probabilities_are_refused(choice, message):
    with pytest.raises(dn.ModelError, match=message):
        dn.evaluate(OIL, {"test": choice, "drill": "no"})


def test_a_random_rule_may_not_take_a_forbidden_option():
    net = OIL.replace(
        dn.Decision("drill", ["yes", "no"], ["test", "result"], {"yes": {"test": "no"}})
    )
    with pytest.raises(dn.ModelError, match="forbidden"):
        dn.evaluate(net, {"test": "no", "drill": COIN})


def entering(*, before="enter", **settings):
    """Guessing a coin pays 20, for those who enter."""
    return dn.Network(
        [
            dn.Chance("coin", ["a", "b"], table=[0.5, 0.5]),
            dn.Decision("enter", ["no", "yes"]),
            dn.Decision("guess", ["a", "b"], ["enter"]),
            dn.Value("prize", ["enter", "guess", "coin"], [0, [[20, 0], [0, 20]]]),
        ],
        tests={"look": {"reveals": "coin", "cost": 4, "before": before}},
        **settings,
    )


@pytest.mark.parametrize("order", [(), ["enter", "guess"], "free"])
@pytest.mark.parametrize(("before", "value"), [("enter", 10 - 4), (None, (20 - 4) / 2)])
def test_a_test_cannot_foresee_a_later_draw(before, value, order):
    net = entering(before=before, order=order)
    rules = {"enter": {"no": 0.5, "yes": 0.5}}
    result = dn.evaluate(net, rules)
    assert result == close(value)
    assert set(result.probabilities) == {"coin", "look", "enter", "guess"}
    assert dn.risk_profile(net, rules).mean == close(value)


def test_a_test_can_be_done_at_random():
    assert dn.evaluate(entering(), {"look": COIN}) == close(0.25 * 16 + 0.75 * 10)


def test_a_random_test_is_drawn_only_once_it_can_be_done():
    net = dn.Network(
        [
            dn.Chance("coin", ["a", "b"], table=[0.5, 0.5]),
            dn.Decision("enter", ["no", "yes"]),
            dn.Chance(
                "hint",
                ["a", "b"],
                ["enter", "coin"],
                {"no": [0.5, 0.5], "yes": {"a": "a", "b": "b"}},
            ),
            dn.Decision("guess", ["a", "b"], ["enter"]),
            dn.Value("prize", ["enter", "guess", "coin"], [0, [[8, -12], [-12, 8]]]),
        ],
        tests={"look": {"reveals": "hint", "cost": 0}},
    )
    # Entering only when the hint is going to be seen would earn 2.
    assert dn.evaluate(net, {"look": COIN}) == close(0.25 * 8 - 0.75 * 2)


def test_a_tests_rule_shows_nothing_before_its_time():
    net = dn.Network(
        [
            dn.Chance("coin", ["a", "b"], table=[0.5, 0.5]),
            dn.Chance("die", ["a", "b"], table=[0.5, 0.5]),
            dn.Decision("guess", ["a", "b"]),
            dn.Decision("later", ["a", "b"], ["guess", "coin"]),
            dn.Value("prize", ["guess", "coin"], [[10, 0], [0, 10]]),
        ],
        tests={"look": {"reveals": "die", "cost": 2}},
    )
    assert dn.evaluate(net, {"look": {"given": ["coin"], "table": ["yes", "no"]}}) == close(5 - 1)


def test_a_random_rule_can_go_by_what_a_random_test_reveals():
    after_looking = {"a": {"a": 0.9, "b": 0.1}, "b": {"a": 0.3, "b": 0.7}}
    guess = {"given": ["look", "coin"], "table": {"no": "a", "yes": after_looking}}
    rules = {"look": COIN, "enter": "yes", "guess": guess}
    right = 0.25 * (20 * (0.9 + 0.7) / 2 - 4) + 0.75 * 10
    assert dn.evaluate(entering(), rules) == close(right)
    runs = dn.simulate(entering(), rules, 20_000)
    assert abs(runs.mean - right) < 4 * runs.standard_error
    guess = {"given": ["coin"], "table": after_looking}
    with pytest.raises(dn.ModelError, match="known by then"):
        dn.evaluate(entering(), rules | {"guess": guess})


def test_a_finding_takes_the_place_of_a_random_rule():
    net = dn.Network([dn.Decision("d", ["u", "v"]), dn.Value("w", ["d"], [1, 3])])
    policy = {"d": {"u": 0.5, "v": 0.5}}
    assert dn.evaluate(net, policy, given={"d": "u"}).value == close(1)
    assert dn.simulate(net, policy, 20, given={"d": "v"}).mean == close(3)


@pytest.mark.parametrize(("stages", "later"), [(3, 0.5 + 0.25), ("infinite", 1)])
def test_a_finding_takes_the_place_of_a_random_rule_in_its_own_stage(stages, later):
    nodes = [dn.Decision("d", ["u", "v"]), dn.Value("w", ["d"], [1, 3])]
    net = dn.Network(nodes, stages=stages, discount=0.5)
    found = dn.evaluate(net, {"d": {"u": 0.5, "v": 0.5}}, given={"d@0": "u"})
    assert found.value == close(1 + 2 * later)
