"""Continuous quantities and uncertain parameters, against closed forms and quadrature."""

import math
import pickle

import numpy as np
import pytest
from judges.gaussian import linear_gaussian
from scipy import integrate, optimize, stats

import decisionnet as dn

from support import CORPUS, close, command

CASES = CORPUS.parent / "cases"
FAULTS = CORPUS.parent / "faults"
NORMAL = stats.norm()
GO = dn.Decision("go", ["no", "yes"])


def holds(answer, truth, share=1e-3):
    """The answer is near the truth, and its interval holds it."""
    assert answer.value == pytest.approx(truth, rel=share)
    assert answer.lower - 1e-5 * abs(truth) <= truth <= answer.upper + 1e-5 * abs(truth)
    assert (answer.exact, answer.confidence) == (False, 0.99)


def if_we_go(formula, given=()):
    return dn.Value("v", given, formula=formula, only_if={"go": "yes"})


def switch(rule, node, low, high, **seen):
    """The number at which the rule changes its choice."""
    first = rule.choose({node: low, **seen})
    return optimize.bisect(
        lambda x: 1 if rule.choose({node: x, **seen}) == first else -1, low, high
    )


def test_the_pilot():
    net = dn.load("example:pilot")
    best = dn.solve(net)
    holds(best, 436.1575)
    assert switch(best.policy["later"], "price", 5, 15, invest="yes") == pytest.approx(
        10.0107, rel=5e-3
    )
    assert best.policy["later"].choose({"invest": "no", "price": 3}) == "n/a"
    holds(dn.voi(net, "price"), 227.3095)
    holds(dn.solve(net.replace(correlations=[])), 176.543)


def test_the_newsvendor():
    net = dn.load("example:newsvendor")
    best = dn.solve(net)
    holds(best, 293.3317)
    assert best.policy["order"].choose() == pytest.approx(95.8087, rel=1e-3)
    forecast = dn.voi(net, "forecast")
    holds(forecast, 47.4994)
    for seen in (60, 100, 151.5):
        expected = 100 + (seen - 100) * 9 / 13 - 2.32492
        assert forecast.policy["order"].choose({"forecast": seen}) == pytest.approx(
            expected, rel=5e-3
        )
    holds(dn.voi(net, "demand"), 106.6515)
    holds(dn.voi(net, dn.Test("demand", sd=40, repeats=4)), 47.4994)
    order = dn.solve(net, given={"forecast": 130}).policy["order"].choose()
    assert order == pytest.approx(100 + 30 * 9 / 13 - 2.32492, rel=1e-3)


@pytest.mark.corpus
def test_the_other_cases():
    capacity = dn.load(CASES / "capacity.yaml")
    assert dn.solve(capacity).policy["build"].choose() == "no"
    holds(dn.evaluate(capacity, {"build": "yes"}), -118.4169)
    assert dn.risk_profile(capacity, {"build": "yes"}).loss_chance() == close(0.534764, 2e-4)
    holds(dn.voi(capacity, "demand"), 42.7145)
    base = dn.solve(capacity, base_case=True)
    assert (base.value, base.exact, base.base_case) == (100, True, True)

    oil = dn.solve(dn.load(CASES / "oil-continuous.yaml"))
    holds(oil, 41.50676)
    assert switch(oil.policy["drill"], "reading", 0, 1, test="yes") == pytest.approx(
        0.293451, rel=5e-3
    )

    put = dn.solve(dn.load(CASES / "put.yaml"))
    holds(put, 4.4778)
    assert switch(put.policy["sell@25"], "price", 30, 40, right="held") == pytest.approx(
        34.5, rel=5e-3
    )

    settlement = dn.load(CASES / "settlement.yaml")
    assert (dn.solve(settlement).value, dn.voi(settlement, "court").value) == (
        close(4.6348),
        close(0.345),
    )


@pytest.mark.corpus
def test_the_faults_with_uncertain_parameters():
    holds(dn.solve(dn.load(FAULTS / "mean-for-distribution.yaml")), -28.3787)
    holds(dn.solve(dn.load(FAULTS / "load-and-resistance.yaml")), 27.7283, 5e-3)
    assert dn.psa(dn.load(FAULTS / "seen-in-bands.yaml")).evppi["a"].value < 0.002
    assert "if sign is" in dn.psa(dn.load(FAULTS / "policy-label.yaml")).strategy
    many = dn.psa(dn.load(FAULTS / "many-policies.yaml"), willingness_to_pay=[1000]).acceptability
    assert many.probabilities[0, many.strategies.index("treat: old")] == close(0.51, 0.02)
    assert many.evpi[0].value == close(190, 10)
    noise = dn.psa(dn.load(FAULTS / "reuse.yaml"), 100_000, of=["noise"]).evppi["noise"]
    assert noise.value <= noise.standard_error
    for name in ("two-files", "unequal-files"):
        with pytest.raises(dn.ModelError, match="Do the rows go together"):
            dn.psa(dn.load(FAULTS / f"{name}.yaml"))
    smooth = dn.smooth(dn.load(FAULTS / "flip.yaml"))
    assert [each.at for each in dn.sweep(smooth, "sens").switches] == [close(0.875893, 1e-5)]


@pytest.mark.parametrize("seed", [0, 1])
def test_psa_allows_for_a_catastrophe_that_its_draws_misjudge(seed):
    parameters = {"a": "uniform(0, 1)", "b": "normal(0, 1)"}
    net = dn.Network([GO, if_we_go("100 - (a > 0.9999) * 500000 + b")], parameters=parameters)
    evpi = dn.psa(net, seed=seed, of=[]).evpi
    assert evpi.value == close(49.99, 3 * evpi.standard_error)


@pytest.mark.slow
def test_psa_chooses_among_all_policies_when_they_are_too_many_to_list():
    coins = [dn.Chance(f"x{i}", [0, 1], table=[0.5, 0.5]) for i in range(12)]
    values = [
        dn.Value(f"v{i}", [f"x{i}"], formula=f"(2 * x{i} - 1) * b{i}", only_if={"go": "yes"})
        for i in range(12)
    ]
    go = dn.Decision("go", ["no", "yes"], [coin.name for coin in coins])
    net = dn.Network([*coins, go, *values], parameters={f"b{i}": "normal(0, 1)" for i in range(12)})
    assert dn.psa(net, 1000, of=["b0"]).evppi["b0"].value == close(NORMAL.pdf(0), 0.004)


def test_a_total_that_is_linear_in_each_parameter_stays_exact():
    parameters = {"p": {"value": 0.9, "distribution": "beta(1, 3)"}, "gain": "gamma(mean=8, sd=5)"}
    hit = dn.Chance("hit", ["yes", "no"], table=["p", "rest"])
    value = dn.Value("v", ["hit"], ["gain", -1], only_if={"go": "yes"})
    best = dn.solve(dn.Network([hit, GO, value], parameters=parameters))
    assert (best.value, best.exact) == (close(0.25 * 8 - 0.75), True)

    twice = dn.Value("v", ["hit"], ["8 * p", -1], only_if={"go": "yes"})
    holds(dn.solve(dn.Network([hit, GO, twice], parameters=parameters)), 8 * 0.1 - 0.75)
    linked = dn.Network(
        [GO, if_we_go("a * b")],
        parameters={"a": "normal(1, 2)", "b": "normal(1, 3)"},
        correlations=[["a", "b", 0.5]],
    )
    holds(dn.solve(linked), 1 + 0.5 * 6)
    assert np.corrcoef(*dn.psa(linked, of=[]).samples.values())[0, 1] == close(0.5, 0.03)


def coin(stages, **settings):
    """Betting on a coin whose bias is unknown: heads wins 1, and tails loses 1."""
    nodes = [
        dn.Chance("toss", ["heads", "tails"], table=["p", "rest"]),
        dn.Decision("bet", ["no", "yes"], ["toss@-1"]),
        dn.Value("v", ["toss"], [1, -1], only_if={"bet": "yes"}),
    ]
    return dn.Network(
        nodes, stages=stages, recall="perfect", parameters={"p": "uniform(0, 1)"}, **settings
    )


def best_with_a_coin(stages):
    """After n tosses each count of heads is as likely, and Laplace's rule gives the next."""
    return sum(
        max(2 * (heads + 1) / (n + 2) - 1, 0) / (n + 1)
        for n in range(stages)
        for heads in range(n + 1)
    )


def test_decisions_learn_about_a_parameter_from_what_they_see():
    holds(dn.solve(coin(4)), best_with_a_coin(4))
    long = dn.solve(coin(30))
    assert long.lower <= best_with_a_coin(30) <= long.upper <= 30 / 4 + 0.1


def test_a_policy_that_cannot_learn_still_uses_the_findings():
    given = {f"bet@{stage}": "no" for stage in range(3)}
    given |= {f"toss@{stage}": "heads" for stage in range(3)}
    net = coin(30)
    net = net.replace(dn.Value("v", ["toss"], [1, -2], only_if={"bet": "yes"}))
    # Before the findings a bet loses 1/2. By Laplace's rule, heads now has a chance of 4/5.
    assert dn.solve(net, given=given).value == close(27 * (4 / 5 - 2 / 5), 1e-3)


def in_each_stage(distribution, formula, **settings):
    nodes = [dn.Chance("x", distribution=distribution), GO, if_we_go(formula, ["x"])]
    return dn.Network(nodes, stages=3, recall="perfect", **settings)


@pytest.mark.parametrize(
    ("distribution", "formula", "settings", "truth"),
    [
        ("normal(0, 1)", "x^2", {}, 1),
        ("normal(0, 1)", "2 - 93 * (x > 2.3)", {}, 2 - 93 * NORMAL.sf(2.3)),
        ("normal(10, 2)", "x", {"risk_tolerance": 0.5}, 10 - 2**2 / (2 * 0.5)),
        ("exponential(mean=1)", "3 - x", {"risk_tolerance": 1.25}, 3 - 1.25 * math.log(5)),
        ("lognormal(0, 1)", "x^2", {}, math.exp(2)),
    ],
)
def test_the_interval_allows_for_the_grid_and_the_tails(distribution, formula, settings, truth):
    best = dn.solve(in_each_stage(distribution, formula, **settings))
    assert best.lower <= 3 * truth <= best.upper
    assert best.value == pytest.approx(3 * truth, rel=0.01)


def test_a_grid_reaches_a_rare_catastrophe():
    net = in_each_stage("normal(0, 1)", "2 - 5000000 * (x > 4.5)")
    assert dn.solve(net).policy["go@0"].choose() == "no"
    going = dn.evaluate(net, {"go": "yes"})
    assert going.lower <= 3 * (2 - 5e6 * NORMAL.sf(4.5)) <= going.upper


def test_the_interval_allows_for_a_tail_beyond_the_draws():
    nodes = [dn.Chance("x", distribution="exponential(mean=1)"), GO, if_we_go("3 - x", ["x"])]
    best = dn.solve(dn.Network(nodes, risk_tolerance=1.25))
    assert best.lower <= 3 - 1.25 * math.log(5) <= best.upper


def test_a_finding_is_evidence_about_a_parameter():
    given = {"bet@0": "no", "toss@0": "heads"}
    holds(dn.solve(coin(2), given=given), 1 / 3)


def test_an_uncertain_discount():
    net = dn.Network(
        [dn.Value("v", table=1)], stages=3, discount="d", parameters={"d": "uniform(0.5, 1)"}
    )
    holds(dn.solve(net), 1 + 0.75 + 7 / 12, 3e-3)


@pytest.mark.slow
def test_an_uncertain_parameter_beside_a_hidden_state():
    nodes = [
        dn.Chance("x", ["a", "b"], ["x@-1"], [[0.9, 0.1], [0.1, 0.9]], first=[0.5, 0.5]),
        dn.Chance("y", ["a", "b"], ["x"], [["q", "rest"], ["rest", "q"]]),
        dn.Decision("guess", ["a", "b"], ["y"]),
        dn.Value("v", ["x", "guess"], [[1, 0], [0, 1]]),
    ]
    # With readings this good the latest is always trusted, so each guess is right with chance q.
    net = dn.Network(nodes, stages=14, recall="perfect", parameters={"q": "uniform(0.94, 0.98)"})
    best = dn.solve(net)
    holds(best, 14 * 0.96)
    runs = dn.simulate(net, best.policy, 200)
    assert runs.mean == close(14 * 0.96, 4 * runs.standard_error)


def test_a_risk_tolerance_and_a_utility_curve():
    nodes = [GO, if_we_go("x")]
    net = dn.Network(nodes, parameters={"x": "normal(3, 2)"}, risk_tolerance=4)
    holds(dn.solve(net), 3 - 4 / 8)
    curved = dn.Network(nodes, parameters={"x": "uniform(1, 3)"}, utility="log(total + 1)")
    holds(dn.solve(curved), math.exp((4 * math.log(4) - 2 * math.log(2) - 2) / 2) - 1)


def test_limits_on_risk_see_the_spread_of_a_parameter():
    net = dn.Network([GO, if_we_go("x")], parameters={"x": "normal(1, 1)"})
    assert dn.solve(net, max_loss_chance=0.1).policy["go"].choose() == "no"
    assert dn.solve(net, max_loss_chance=0.2).policy["go"].choose() == "yes"


def test_a_stock_over_stages_with_a_numeric_order():
    nodes = [
        dn.Chance("demand", distribution="uniform(0, 10)"),
        dn.Chance(
            "left",
            given=["left@-1", "order@-1", "demand@-1"],
            first=0,
            formula="max(left@-1 + order@-1 - demand@-1, 0)",
        ),
        dn.Decision("order", given=["left"], range=[0, 10]),
        dn.Value(
            "cost",
            ["left", "order", "demand"],
            formula="max(left + order - demand, 0) + 3 * max(demand - left - order, 0)",
        ),
    ]
    # Ordering up to 7.5 is best in each stage, and can always be done.
    best = dn.solve(dn.Network(nodes, stages=3, goal="minimize", recall="perfect"))
    holds(best, 3 * 3.75, 0.01)
    assert best.policy["order@1"].choose({"left": 2}) == close(5.5, 0.5)


def test_counts_and_a_discrete_child_of_a_number():
    nodes = [
        dn.Chance("faults", distribution="poisson(2)"),
        dn.Chance("bad", ["no", "yes"], ["faults"], formula="yes if faults >= 4 else no"),
        dn.Decision("go", ["no", "yes"], ["faults"]),
        dn.Value("v", ["bad"], [1, -5], only_if={"go": "yes"}),
    ]
    best = dn.solve(dn.Network(nodes))
    holds(best, stats.poisson(2).cdf(3))
    assert [best.policy["go"].choose({"faults": n}) for n in (3, 4)] == ["yes", "no"]


def test_a_finding_of_a_correlated_node_moves_the_other():
    nodes = [dn.Chance(name, distribution="normal(0, 1)") for name in "ab"]
    net = dn.Network([*nodes, dn.Value("v", ["b"], formula="b")], correlations=[["a", "b", 0.6]])
    holds(dn.solve(net, given={"a": 2}), 1.2)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_linear_gaussian_models_against_their_closed_forms(seed):
    assert linear_gaussian(seed)["missed"] == 0


def test_rules_by_hand_and_saved(tmp_path):
    x = dn.Chance("x", distribution="normal(0, 1)")
    net = dn.Network([x, dn.Decision("go", ["no", "yes"], ["x"]), if_we_go("x", ["x"])])
    by_hand = {"go": {"given": ["x"], "table": {"below 1": "no", "else": "yes"}}}
    holds(dn.evaluate(net, by_hand), NORMAL.pdf(1))

    amount = dn.Decision("a", given=["x"], range=[-1, 1])
    guess = dn.Network(
        [x, amount, dn.Value("loss", ["x", "a"], formula="(x - a) ^ 2")], goal="minimize"
    )
    line = {"a": {"given": ["x"], "table": {0: 0, 1: 1}}}
    beyond = 2 * integrate.quad(lambda z: (z - 1) ** 2 * NORMAL.pdf(z), 1, np.inf)[0]
    holds(dn.evaluate(guess, line), beyond)
    best = dn.solve(guess)
    holds(best, beyond, 3e-3)

    for model, policy in ((net, dn.solve(net).policy), (guess, best.policy)):
        dn.save(policy, tmp_path / "policy.yaml")
        dn.save(model, tmp_path / "model.yaml")
        again = dn.evaluate(
            dn.load(tmp_path / "model.yaml"), dn.load_policy(tmp_path / "policy.yaml")
        )
        assert again == dn.evaluate(model, policy)
    assert pickle.loads(pickle.dumps(best)).policy["a"].choose({"x": 0.5}) == close(0.5, 0.02)
    assert "<svg" in best.draw().svg()

    with pytest.raises(dn.ModelError, match="overlaps"):
        dn.Policy({"go": {"given": ["x"], "table": {"below 1": "no", "above 0": "yes"}}}, net)
    with pytest.raises(dn.ModelError, match="no choice"):
        dn.evaluate(net, {"go": {"given": ["x"], "table": {"below 1": "no", "above 2": "yes"}}})


def test_simulated_histories_have_the_amount_that_was_chosen():
    net = dn.load("example:newsvendor")
    done = dn.simulate(net, dn.Policy({"order": 90}, net), runs=10)
    assert done.states["order"].tolist() == [90] * 10


def test_simulated_histories_have_numbers():
    net = dn.load("example:pilot")
    policy = {"invest": "yes", "later": "continue"}
    runs = dn.simulate(net, policy, 4000)
    states = runs.states
    assert states["margin"] == close((states["price"] - 6) * states["volume"])
    assert np.corrcoef(np.log(states["price"]), np.log(states["volume"]))[0, 1] == close(0.5, 0.05)
    assert runs.mean == close(dn.evaluate(net, policy), 4 * runs.standard_error)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "chance:\n  a: {distribution: 'normal(0, 1)'}\n  b: {distribution: 'normal(0, 1)'}\n"
            "  c: {distribution: 'normal(0, 1)'}\n"
            "correlations: [[a, b, 0.9], [b, c, 0.9], [a, c, -0.9]]",
            ["model.yaml:5", "a and c at -0.9"],
        ),
        (
            "chance:\n  a: {distribution: 'normal(p10=5, p90=2)'}",
            ["model.yaml:2", "'a'", "must rise"],
        ),
        (
            "chance:\n  a: {distribution: 'normal(1, 1)'}\n"
            "  b: {given: [a], distribution: 'normal(0, a)'}",
            ["model.yaml:3", "'b'", "with a = -", "sd must be above 0"],
        ),
        (
            "chance:\n  a: {distribution: 'normal(1, 1)'}\n"
            "values:\n  v: {given: [a], formula: log(a)}",
            ["model.yaml:4", "'v'", "with a = -", "no usable number"],
        ),
        (
            "parameters: {a: 'normal(1, 1)'}\nvalues:\n  v: {formula: log(a)}",
            ["model.yaml:3", "'v'", "with a = -", "no usable number"],
        ),
        ("chance:\n  a: {distribution: 'normel(0, 1)'}", ["model.yaml:2", "weibull", "'normal'"]),
        (
            "chance:\n  a: {distribution: 'normal(0, 1)', only_if: {d: yes}}\n"
            "decisions:\n  d: {options: [yes, no]}\nvalues:\n  v: {given: [a], formula: a}",
            ["model.yaml:6", "'v'", "does not exist"],
        ),
        (
            "chance:\n  a: {distribution: 'normal(0, 1)'}\n"
            "values:\n  v: {only_if: {a: 1}, formula: 1}",
            ["model.yaml:4", "'a' is a number"],
        ),
    ],
)
def test_a_fault_has_its_line_its_node_and_its_values(tmp_path, text, words):
    (tmp_path / "model.yaml").write_text(text, encoding="utf-8")
    done = command("solve", "model.yaml", cwd=tmp_path)
    assert done.returncode == 2
    assert [each for each in words if each not in done.stderr] == [], done.stderr


@pytest.mark.parametrize(
    "ask",
    [
        dn.condense,
        dn.smooth,
        dn.derivatives,
        dn.canonical_form,
        dn.to_pyagrum,
        dn.Network.in_numbers,
    ],
)
def test_what_needs_states_refuses_numbers_by_name(ask):
    with pytest.raises(dn.ModelError, match="hold numbers"):
        ask(dn.load("example:pilot"))


STAGED = {
    "counted at the end": {"counting": "end"},
    "by halves": {"counting": "half-cycle"},
    "with no end": {"stages": "infinite"},
    "of uncertain length": {"duration": {"given": ["act"], "table": [1, "1 + 4 * p"]}},
    "with an uncertain weight": {"criteria": {"cost": "-4 * p", "effect": 10}},
    "with an uncertain discount": {"discount": "1 - p"},
    "under a risk tolerance": {"stages": 3, "risk_tolerance": 40},
}


@pytest.mark.parametrize("name", STAGED)
def test_two_listed_draws_give_the_mean_of_their_own_models(name):
    ageing = "p" if name == "with no end" else "p * (1 + t / 10)"
    moves = {"ok": {"run": ["rest", ageing], "fix": "ok"}, "worn": {"run": "worn", "fix": "ok"}}
    nodes = [
        dn.Chance("state", ["ok", "worn"], ["state@-1", "act@-1"], moves, first=["1 - p", "p"]),
        dn.Decision("act", ["run", "fix"], ["state"]),
        dn.Value("output", ["state"], [1, f"2 * {ageing}"], criterion="effect"),
        dn.Value("repairs", ["act"], [0, 9], by_stage={1: [0, "20 * p"]}, criterion="cost"),
        dn.Value("scrap", ["state"], ["30 * p", 0], at=2, criterion="effect"),
    ]
    settings = {"stages": 15, "discount": 0.9, "criteria": {"cost": -1, "effect": 10}} | STAGED[
        name
    ]
    net = dn.Network(nodes, recall="perfect", parameters={"p": {"draws": [0.05, 0.35]}}, **settings)
    each = [net.with_parameters({"p": p}) for p in (0.05, 0.35)]

    def mean(totals):
        if net.risk_tolerance:
            return -40 * math.log(np.mean(np.exp(-np.array(totals) / 40)))
        return np.mean(totals)

    best = dn.solve(net)
    assert best.value == close(mean([dn.evaluate(one, best.policy) for one in each]), 0.01)
    told = mean([dn.solve(one).value for one in each])
    for one in each:
        policy = dn.solve(one).policy
        assert (
            mean([dn.evaluate(other, policy) for other in each]) <= best.upper + 1e-6 <= told + 0.1
        )
