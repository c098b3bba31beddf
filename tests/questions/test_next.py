"""Tests that are bought one at a time: the published cases, and every question about them.

The expected values are published, or come from the recursion in ``best_total``.
"""

import itertools
import math
import pickle
from functools import cache

import numpy as np
import pytest
from scipy import integrate, stats

import decisionnet as dn
from benchmarks import families

from support import close, opening

PUMP = dn.load("example:pump")
FIRST_MOVES = {
    "listen": 169.262275,
    "voltmeter": 175.240665,
    "try the relay": 171.353275,
    "megger": 190.604905,
    "stop": 185,
}


def best_total(weights, tests, payoffs):
    """The optimum. ``weights`` are P(state, findings), and a test is (price, P(yes | state))."""
    totals = [max(np.dot(weights, payoff) for payoff in payoffs)]
    for place, (price, positive) in enumerate(tests):
        rest = tests[:place] + tests[place + 1 :]
        results = (np.array(positive), 1 - np.array(positive))
        after = sum(best_total(weights * each, rest, payoffs) for each in results)
        totals.append(after - price * np.sum(weights))
    return max(totals)


def test_the_pump_starts_by_listening():
    best = dn.solve(PUMP)
    assert (best.value, best.exact) == (close(169.262275), True)
    step = dn.next_step(PUMP)
    assert (step.choice, step.values) == ("listen", close(FIRST_MOVES))
    assert step.on_stopping == {"fix": "fuse"}


def test_after_no_hum_it_is_time_to_change_the_fuse():
    step = dn.next_step(PUMP, {"hum": "no"})
    joint = np.array([0.4 * 0.98, 0.25 * 0.9, 0.15 * 0.4, 0.2 * 0.1])
    assert (step.choice, step.on_stopping) == ("stop", {"fix": "fuse"})
    assert list(step.beliefs["fault"].values()) == close(joint / joint.sum())
    assert step.value == close(2 + 5 + 300 * (1 - joint[0] / joint.sum()))


def without_tests(net):
    return net.replace(without=[*net.tests, *[f"cost of {name}" for name in net.tests]])


def test_prices_offer_the_same_tests_without_editing_the_model():
    plain = without_tests(PUMP)
    prices = {"hum": 2, "volts": 10, "click": 3, "insulation": 30}
    step = dn.next_step(plain, costs=prices)
    assert (step.choice, list(step.values.values())[1:]) == (
        "hum",
        close(list(FIRST_MOVES.values())[:4]),
    )
    assert 185 - dn.what_to_buy(plain, prices).value == close(173.3725)


def diabetes(order):
    yes_no = ["no", "yes"]
    tested = {
        "blood": [[0.98, 0.02], [0.04, 0.96]],
        "urine": [[0.99, 0.01], [0.03, 0.97]],
    }
    nodes = [
        dn.Chance("diabetes", yes_no, table=[0.93, 0.07]),
        dn.Chance("symptom", yes_no, ["diabetes"], [[0.99, 0.01], [0.15, 0.85]]),
        dn.Decision("therapy", yes_no, ["blood", "urine"]),
        dn.Value("life", ["diabetes", "therapy"], [[1000, 900], [300, 800]]),
    ]
    for (name, table), price in zip(tested.items(), [15, 10], strict=True):
        done = {f"test {name}": "yes"}
        first = ["blood"] if order != "free" and name == "urine" else []
        nodes += [
            dn.Chance(name, ["neg", "pos"], ["diabetes"], table, only_if=done),
            dn.Decision(f"test {name}", yes_no, ["symptom", *first]),
            dn.Value(f"{name} cost", formula=f"-{price}", only_if=done),
        ]
    return dn.Network(nodes, recall="perfect", order=order)


def test_diabetes_gains_from_a_free_order():
    assert dn.solve(diabetes("free")).value == close(979.833706)
    blood_first = diabetes(["test blood", "test urine", "therapy"])
    assert dn.solve(blood_first).value == close(979.82)


@pytest.mark.parametrize(("count", "value"), [(10, 17.95382848), (14, 22.51809429)])
def test_graded_tests(count, value):
    best = dn.solve(families.graded_tests(count))
    assert (best.value, best.exact) == (close(value, 5e-9), True)


def twenty_alike():
    return dn.Network(
        [
            dn.Chance("h", ["y", "n"], table=[0.3, 0.7]),
            *[dn.Chance(f"e{k}", ["p", "m"], ["h"], [[0.6, 0.4], [0.45, 0.55]]) for k in range(20)],
            dn.Decision("d", ["t", "w"]),
            dn.Value("u", ["d", "h"], [[100, -40], [0, 0]]),
        ]
    )


def test_twenty_like_tests_as_a_set_and_one_at_a_time():
    def joint(plus, minus):
        return 0.3 * 0.6**plus * 0.4**minus, 0.7 * 0.45**plus * 0.55**minus

    def acting(plus, minus):
        return max(np.dot(joint(plus, minus), [100, -40]), 0)

    @cache
    def in_turn(plus, minus):
        if plus + minus == 20:
            return acting(plus, minus)
        more = in_turn(plus + 1, minus) + in_turn(plus, minus + 1) - 0.25 * sum(joint(plus, minus))
        return max(acting(plus, minus), more)

    net = twenty_alike()
    prices = {f"e{k}": 0.25 for k in range(20)}
    assert in_turn(0, 0) - 2 == close(9.9117, 5e-5)
    step = dn.next_step(net, costs=prices)
    assert (step.value, step.exact) == (close(in_turn(0, 0)), True)
    as_a_set = sum(math.comb(20, k) * acting(k, 20 - k) for k in range(21)) - 5 - 2
    bought = dn.what_to_buy(net, prices)
    assert (bought.value, len(bought.buy), bought.exact) == (close(as_a_set), 20, True)
    assert as_a_set == close(8.680, 5e-4)


def test_a_purchase_is_no_worse_than_any_prefix_of_its_ranking():
    net = without_tests(families.graded_tests(12))
    prices = {f"result {k}": 0.1 + 0.05 * k for k in range(12)}
    ranking = sorted(prices, key=lambda name: prices[name] - dn.voi(net, name).value)
    bought = dn.what_to_buy(net, prices)
    for count in range(1, 13):
        own = ranking[:count]
        assert bought.value >= dn.voi(net, own).value - sum(map(prices.get, own)) - 1e-9


def clinic(**settings):
    parameters = {"price": 20_000, "prevalence": 0.2, "scan price": 400}
    return dn.Network(
        [
            dn.Chance("ill", ["yes", "no"], table=["prevalence", "rest"]),
            dn.Chance("trace", ["pos", "neg"], ["ill"], [[0.6, 0.4], [0.2, 0.8]]),
            dn.Chance("image", ["pos", "neg"], ["ill"], [[0.95, 0.05], [0.12, 0.88]]),
            dn.Decision("treat", ["no", "yes"]),
            dn.Value("bill", ["treat"], [0, 6000], criterion="cost"),
            dn.Value("life", ["ill", "treat"], [[8, 9.5], [12, 11.9]], criterion="qaly"),
        ],
        criteria={"cost": {"weight": -1}, "qaly": {"weight": "price"}},
        parameters=parameters | settings.pop("parameters", {}),
        tests={
            "ecg": {"reveals": "trace", "cost": 60},
            "scan": {"reveals": "image", "cost": {"cost": "`scan price` + 50", "qaly": 0.002}},
        },
        **settings,
    )


def clinic_total(price=20_000, prevalence=0.2, scan_price=400):
    tests = [(60, [0.6, 0.2]), (scan_price + 50 + 0.002 * price, [0.95, 0.12])]
    payoffs = [price * np.array([8, 12]), price * np.array([9.5, 11.9]) - 6000]
    return best_total(np.array([prevalence, 1 - prevalence]), tests, payoffs)


def test_a_cost_can_be_a_formula_and_count_in_each_criterion():
    assert dn.solve(clinic()).value == close(clinic_total(), 1e-7)


def test_a_sweep_solves_every_order_again_at_each_point():
    found = dn.sweep(clinic(), {"scan price": [0, 6000]}, points=4)
    right = [clinic_total(scan_price=each) for each in (0, 2000, 4000, 6000)]
    assert list(found.values) == close(right, 1e-7)


def test_the_frontier_holds_the_best_policy_at_every_price():
    frontier = dn.cost_effectiveness(clinic()).frontier
    for price in (1000, 4500, 6000, 20_000, 100_000, 1e6):
        best = max(price * each.effect - each.cost for each in frontier)
        assert best == close(clinic_total(price=price), 1e-6)


def test_uncertain_parameters_are_averaged_over_and_their_worth_is_found():
    net = clinic(parameters={"prevalence": "beta(1, 9)"})
    now = clinic_total(prevalence=0.1)
    assert dn.solve(net).value == close(now, 1e-6)
    assert dn.next_step(net).value == close(now, 1e-6)
    informed, _ = integrate.quad(
        lambda p: clinic_total(prevalence=p) * stats.beta.pdf(p, 1, 9), 0, 1, epsrel=1e-7, limit=200
    )
    evpi = dn.psa(net, 4000).evpi
    assert abs(evpi.value - (informed - now)) < 4 * evpi.standard_error + 0.5


def test_a_strategy_names_the_tests_that_it_does():
    rule = {"given": ["image"], "table": {"pos": "yes", "else": "no"}}
    net = clinic(strategies={"scan all": {"scan": "yes", "treat": rule}})
    [own] = [each for each in dn.cost_effectiveness(net).strategies if each.name == "scan all"]
    assert own.cost == close(450 + 6000 * (0.2 * 0.95 + 0.8 * 0.12))


def test_a_test_can_reveal_a_number():
    net = dn.Network(
        [
            dn.Chance("size", distribution="normal(0, 1)"),
            dn.Chance("gauge", given=["size"], distribution="normal(size, 0.5)"),
            dn.Decision("go", ["no", "yes"]),
            dn.Value("gain", ["size", "go"], formula="size * (go == 'yes')"),
        ],
        tests={"measure": {"reveals": "gauge", "cost": 0.1}},
    )
    right = stats.norm.pdf(0) / math.sqrt(1.25) - 0.1
    for answer in (dn.solve(net), dn.next_step(net)):
        assert answer.lower <= right <= answer.upper < right + 1e-3


def test_the_next_step_bounds_a_threshold_that_falls_between_the_cuts():
    levels = {"no": "normal(0, 1)", "yes": "normal(1.5, 1)"}
    net = dn.Network(
        [
            dn.Chance("ill", ["no", "yes"], table=[0.7, 0.3]),
            dn.Chance("level", given=["ill"], distribution=levels),
            dn.Chance("scan", ["neg", "pos"], ["ill"], [[0.9, 0.1], [0.1, 0.9]]),
            dn.Decision("treat", ["no", "yes"]),
            dn.Value("harm", ["ill", "treat"], [[0, -40], [-100, -20]]),
        ],
        tests={"blood": {"reveals": "level", "cost": 1}, "image": {"reveals": "scan", "cost": 4}},
    )

    def after(level):
        weights = np.array([0.7, 0.3]) * stats.norm.pdf(level, [0, 1.5])
        return best_total(weights, [(4, [0.1, 0.9])], [[0, -100], [-40, -20]])

    right = integrate.quad(after, -9, 10, limit=200)[0] - 1
    lower, upper = dn.next_step(net).bounds["blood"]
    assert lower - 1e-7 <= right <= upper < right + 0.01


@pytest.mark.parametrize("ending", ["yaml", "json"])
@pytest.mark.parametrize("make", [lambda: PUMP, clinic, lambda: diabetes("free")])
def test_a_model_and_its_policy_come_back_from_files(make, ending, tmp_path):
    best = dn.solve(make())
    dn.save(make(), tmp_path / f"model.{ending}")
    dn.save(best.policy, tmp_path / f"policy.{ending}")
    net = dn.load(tmp_path / f"model.{ending}")
    policy = dn.load_policy(tmp_path / f"policy.{ending}", net)
    assert dn.solve(net).value == close(best.value, 1e-7)
    assert dn.evaluate(net, policy) == close(best.value, 1e-7)
    assert dn.solve(pickle.loads(pickle.dumps(net))).value == close(best.value, 1e-7)


def test_rules_written_by_hand_do_the_tests_that_they_name():
    rules = {
        "listen": "yes",
        "fix": {"given": ["hum"], "table": {"yes": "impeller", "else": "fuse"}},
    }
    no_hum = 0.4 * 0.98 + 0.25 * 0.9 + 0.15 * 0.4 + 0.2 * 0.1
    wrong = 1 - 0.4 * 0.98 - 0.2 * 0.9
    assert dn.evaluate(PUMP, rules) == close(2 + 5 * no_hum + 150 * (1 - no_hum) + 300 * wrong)


def test_fixing_one_test_solves_the_others():
    faults = np.array([0.4, 0.25, 0.15, 0.2])
    others = [(10, [0.05, 0.1, 0.95, 0.95]), (3, [0.5, 0.05, 0.95, 0.95])]
    others.append((30, [0.02, 0.02, 0.9, 0.05]))
    payoffs = -np.array([5, 40, 400, 150])[:, None] - 300 * (1 - np.eye(4))
    assert dn.evaluate(PUMP, {"listen": "no"}) == close(-best_total(faults, others, payoffs))


def test_the_report_says_what_to_do_first():
    page = dn.report(PUMP)
    assert "listen" in opening(page)
    assert "169.262" in opening(page)


def test_a_test_of_what_a_decision_brings_about_is_refused():
    with pytest.raises(dn.ModelError, match=r"'peek'.*'result'.*'test'"):
        dn.load("example:oil").replace(
            tests={"peek": {"reveals": "result", "cost": 1, "before": "test"}}
        )


def test_a_result_whose_test_was_not_done_is_known_for_nothing():
    paid = dn.next_step(PUMP, {"hum": "yes"})
    assert dn.next_step(PUMP, {"hum": "yes", "listen": "no"}).value == close(paid.value - 2)


def test_a_finding_that_contradicts_the_others_is_named():
    net = dn.Network(
        [
            dn.Chance("power", ["off", "on"], table=[0.5, 0.5]),
            dn.Chance("lamp", ["dark", "lit"], ["power"], [[1, 0], [0.1, 0.9]]),
            dn.Chance("meter", ["dead", "live"], ["power"], [[1, 0], [0, 1]]),
            dn.Chance("noise", ["no", "yes"], table=[0.5, 0.5]),
            dn.Decision("call", ["no", "yes"]),
            dn.Value("gain", ["power", "call"], [[-9, -1], [0, -1]]),
        ]
    )
    prices = dict.fromkeys(["lamp", "meter", "noise"], 0.1)
    with pytest.raises(dn.ModelError) as raised:
        dn.next_step(net, {"lamp": "lit", "noise": "no", "meter": "dead"}, costs=prices)
    assert all(name in str(raised.value) for name in ("lamp", "meter"))
    assert "noise" not in str(raised.value)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ({"reveals": "humm", "cost": 1}, "Did you mean 'hum'"),
        ({"reveals": "fix", "cost": 1}, "chance node"),
        ({"reveals": "fault", "cost": -1}, "negative|below 0|less than 0"),
        ({"reveals": "fault", "cost": 1, "before": "fixx"}, "Did you mean 'fix'"),
        ({"reveals": "fault", "price": 1}, "'price'"),
        ({"cost": 1}, "reveals"),
    ],
)
def test_a_wrong_test_says_what_is_wrong(test, message):
    with pytest.raises(dn.ModelError, match=message):
        PUMP.replace(tests={"look": test})


def test_mutual_information_is_that_of_the_joint_distribution():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        parents = {k: [p for p in range(k) if rng.random() < 0.5] for k in range(6)}
        tables = {k: rng.dirichlet([0.7] * 3, [3] * len(own)) for k, own in parents.items()}
        net = dn.Network(
            dn.Chance(f"x{k}", ["a", "b", "c"], [f"x{p}" for p in own], tables[k])
            for k, own in parents.items()
        )
        operands = itertools.chain(*[(tables[k], [*own, k]) for k, own in parents.items()])
        joint = np.einsum(*operands, range(6))[..., 1]
        ranking = dn.mutual_information(net, "x2", given={"x5": "b"})
        assert list(ranking.values.values()) == sorted(ranking.values.values(), reverse=True)
        for other in (0, 1, 3, 4):
            pair = np.einsum(joint, range(5), [2, other]) / joint.sum()
            bits = stats.entropy(pair.ravel(), np.outer(pair.sum(1), pair.sum(0)).ravel(), base=2)
            assert ranking.values[f"x{other}"] == close(bits)


def test_a_sweep_can_start_where_a_result_is_impossible():
    net = dn.Network(
        [
            dn.Chance("ill", ["yes", "no"], table=["p", "rest"]),
            dn.Chance("sign", ["pos", "neg"], ["ill"], [[0.9, 0.1], [0, 1]]),
            dn.Chance("scan", ["pos", "neg"], ["ill"], [[1, 0], [0.1, 0.9]]),
            dn.Decision("treat", ["no", "yes"], ["sign"]),
            dn.Value("harm", ["ill", "treat"], [[-100, -20], [0, -40]]),
        ],
        parameters={"p": 0},
        tests={"image": {"reveals": "scan", "cost": 4}},
    )
    tests, payoffs = [(4, [1, 0.1])], [[-100, 0], [-20, -40]]
    found = dn.sweep(net, {"p": [0, 1]}, points=11)
    right = [-18 * p + best_total(np.array([p / 10, 1 - p]), tests, payoffs) for p in found.points]
    assert list(found.values) == close(right)
    assert list(np.nanmax(found.earned, axis=0)) == close(right)
    assert len(found.switches) == 2


def test_a_tornado_shows_no_lead_over_only_some_of_the_rivals():
    assert not dn.sensitivity(clinic(parameters={"prevalence": "beta(2, 8)"})).lead


def test_the_two_sides_of_a_switch_read_differently():
    net = families.graded_tests(6).replace(
        dn.Value("gain", ["act", "fault"], [["prize", -50], [0, 0]]), parameters={"prize": 60}
    )
    found = dn.sweep(net, {"prize": [30, 70]})
    assert not found.complete
    assert found.switches[-1].at > 60
    assert all(each.below != each.above for each in found.switches)
