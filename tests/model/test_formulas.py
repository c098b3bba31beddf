"""Parameters, formulas, and nodes that exist only in some situations."""

import math
import pickle

import numpy as np
import pytest

import decisionnet as dn

from support import close, command


def load(tmp_path, text):
    (tmp_path / "model.yaml").write_text(text, encoding="utf-8")
    return dn.load(tmp_path / "model.yaml")


def worked_out(formula, **parameters):
    nodes = [
        dn.Chance("x", ["low", "2", "high"], table=[1, 0, 0]),
        dn.Value("v", ["x"], formula=formula),
    ]
    return dn.Network(nodes, parameters=parameters)["v"].table.tolist()


def saved_and_opened(net, tmp_path):
    for ending in ("yaml", "json"):
        dn.save(net, tmp_path / f"again.{ending}")
        yield dn.load(tmp_path / f"again.{ending}")
    yield pickle.loads(pickle.dumps(net))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2 + 3 * a ^ 2", [14] * 3),
        ("=-a**2 + 50%", [-3.5] * 3),
        ("1 if x == low else x * a if x = 2 else 0", [1, 4, 0]),
        ("if(x in (low, 'high'), unit cost, 0)", [7, 0, 7]),
        ("(x != high) + (1 < a <= 2 and not a == 3)", [2, 2, 1]),
        ("max(a, 3, 1) \N{MINUS SIGN} `a-b` \N{MULTIPLICATION SIGN} цена", [-7] * 3),
        ("prob_to_rate(rate_to_prob(a)) + logit(expit(1)) + round(2.5) + mod(7, 4)", [9] * 3),
    ],
)
def test_arithmetic(formula, expected):
    names = {"a": 2, "unit cost": "a + 5", "a-b": 5, "цена": 2}
    assert worked_out(formula, **names) == close(expected)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("__import__('os')", "no function"),
        ("a.real", "cannot have '.'"),
        ("[a][0]", "not a formula"),
        ("(lambda: 1)()", "cannot have ':'"),
        ("9 ** 9 ** 9 ** 9", "no usable number"),
        ("1 / (a - 2)", "with a = 2, .* no usable number"),
        ("1 if sqrt(-a) > 0 else 0", "no usable number"),
        ("x * 2", "row x=low"),
        ("x == hihg", "'hihg' is not a state of 'x'. Did you mean 'high'"),
        ("x == 3", "'3' is not a state"),
        ("min(a, 1,500)", "one number or two"),
        ("aa + 1", "Did you mean 'a'"),
        ("t", "in a model with 'stages'"),
        ("-" * 150 + "a", "steps deep"),
        ("(" * 900 + "a" + ")" * 900, "not a formula"),
        ("a+" * 1500 + "a", "at most 2,000 characters"),
    ],
)
def test_a_formula_is_data_and_its_faults_are_named(formula, message):
    with pytest.raises(dn.ModelError, match=message):
        worked_out(formula, a=2)


@pytest.mark.parametrize(
    ("text", "mean", "sd"),
    [
        ("normal(1, 2)", 1, 2),
        (
            "lognormal(log(2), 0.5)",
            2 * math.exp(0.125),
            2 * math.sqrt(math.exp(0.5) - math.exp(0.25)),
        ),
        ("lognormal(mean=3, sd=1)", 3, 1),
        ("beta(2, 6)", 0.25, math.sqrt(12 / 576)),
        ("beta(mean=30%, sd=0.1)", 0.3, 0.1),
        ("gamma(4, scale=3)", 12, 6),
        ("gamma(4, rate=2)", 2, 1),
        ("gamma(sd=2, mean=5)", 5, 2),
        ("uniform(1, 4)", 2.5, math.sqrt(0.75)),
        ("triangular(0, 1, 5)", 2, math.sqrt(21 / 18)),
    ],
)
def test_distributions(text, mean, sd):
    parameters = dn.Network([dn.Value("v", table="p")], parameters={"p": text}).parameters
    drawn = parameters.draw(100_000, 1)["p"]
    assert parameters["p"].value == close(mean)
    assert (drawn.mean(), drawn.std()) == close((mean, sd), 0.02 * sd)
    assert parameters["p"].range == close(tuple(np.quantile(drawn, [0.025, 0.975])), 0.06 * sd)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("gamma(2, 3)", "scale or a rate"),
        ("normal(1, -1)", "sd must be above 0"),
        ("beta(mean=0.5, sd=0.9)", "alpha and beta"),
        ("{distribution: normal(1, 2)}", "put quotes round"),
        ("{distribution: 'norml(1, 2)'}", "Did you mean 'normal'"),
        ("{value: 1, rang: [0, 2]}", "Did you mean 'range'"),
        ("{range: [0, 2]}", "give it a 'value'"),
        ("p + 1", "depends on itself"),
        ("1,5", "decimals with a point"),
    ],
)
def test_a_faulty_parameter_has_its_line(tmp_path, entry, message):
    with pytest.raises(dn.ModelError, match=f"model.yaml:3: parameter 'p': .*{message}"):
        load(tmp_path, f"values: {{v: {{table: p}}}}\nparameters:\n  p: {entry}\n")


def test_a_misspelt_name_in_a_parameter_that_nothing_uses_is_refused():
    with pytest.raises(dn.ModelError, match="Did you mean 'price'"):
        dn.Network([dn.Value("v", table=1)], parameters={"price": 1, "tax": "prise / 5"})


def test_a_row_of_probabilities_and_setting_one_part():
    net = dn.Network(
        [dn.Chance("x", ["a", "b", "c"], table="mix")], parameters={"mix": "dirichlet(1, 3, 6)"}
    )
    assert net["x"].table == close([0.1, 0.3, 0.6])
    assert net.with_parameters({"mix_1": 0.4})["x"].table == close([0.4, 0.2, 0.4])
    assert net.with_parameters({"mix": "0.5,0.5,0"})["x"].table == close([0.5, 0.5, 0])


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_joint_draws_from_a_file_stay_together_and_are_saved(tmp_path, separator):
    rows = [["id", "b", "A"], *[[n, n / 4, -n / 4] for n in range(20)]]
    text = "\r\n".join(separator.join(map(str, row)) for row in rows)
    (tmp_path / "draws.csv").write_text(
        text.replace(".", ",") if separator == ";" else text, "utf-8-sig"
    )
    net = load(
        tmp_path,
        "parameters: {a: {draws_from: draws.csv}, c: {draws_from: draws.csv, column: b}}\n"
        "values: {v: {table: a + c}}",
    )
    for each in (net, *saved_and_opened(net, tmp_path)):
        result = dn.psa(each)
        assert (each.parameters["c"].value, result.draws) == (close(19 / 8), 20)
        assert not result.totals.any()
        assert sorted(result.samples["c"] * 4) == list(range(20))


@pytest.mark.parametrize("example", ["hiv", "hip", "two-unknowns", "party"])
def test_formulas_survive_saving(tmp_path, example):
    net = dn.load(f"example:{example}")
    assert len(dn.examples()[example].read_text(encoding="utf-8").splitlines()) < 100
    changes = {name: p.value * 0.9 for name, p in net.parameters.items() if p.value and not p.row}
    expected = dn.solve(net.with_parameters(changes)).value
    assert not changes or expected != dn.solve(net).value
    for again in saved_and_opened(net, tmp_path):
        assert dn.solve(again.with_parameters(changes)).value == close(expected, 1e-8)


def test_set_overrides_from_the_command():
    done = command("solve", "example:two-unknowns", "--set", "harm=1/4")
    assert "Best expected total: 0.75" in done.stdout
    done = command("solve", "example:two-unknowns", "--set", "harn=1")
    assert (done.returncode, "Did you mean 'harm'" in done.stderr) == (2, True)


def test_formulas_over_the_stage_follow_the_number_of_stages(tmp_path):
    net = load(
        tmp_path,
        """
        stages: 4
        parameters: {rise: 2}
        values:
          each: {formula: rise * t, by_stage: {1-2: 100 * t, 3: 7}}
          last: {formula: t / 1000, at: end}
        """,
    )
    for again in (net, *saved_and_opened(net, tmp_path)):
        assert dn.solve(again).value == close(307.004)
        assert dn.solve(again.replace(stages=6).with_parameters({"rise": 1})).value == close(
            316.006
        )
    with pytest.raises(dn.ModelError, match="'t' only in a model with an end"):
        net.replace(without="last", stages="infinite", discount=0.9)


def test_a_row_need_not_be_valid_in_a_stage_that_never_comes():
    def model(counting):
        nodes = [
            dn.Chance("x", ["a", "b"], table=["p / (3 - t)", "rest"]),
            dn.Value("v", ["x"], [1, 0]),
        ]
        return dn.Network(nodes, stages=3, counting=counting, parameters={"p": "uniform(0.5, 1)"})

    assert dn.solve(model("start")).value == close(0.75 * (1 / 3 + 1 / 2 + 1))
    result = dn.psa(model("start"), 20)
    assert result.totals == close(result.samples["p"] * (1 / 3 + 1 / 2 + 1))
    with pytest.raises(dn.ModelError, match="at stage 3"):
        model("end")


def test_a_formula_can_give_a_state(tmp_path):
    net = load(
        tmp_path,
        """
        parameters: {cap: 2}
        chance:
          a: {states: [0, 1, 2], table: [1/3, 1/3, 1/3]}
          more: {states: [1, 2, 3], given: [a], formula: "min(a + 1, cap)"}
          size: {states: [small, large], given: [a], formula: small if a < cap else large}
        """,
    )
    for again in (net, *saved_and_opened(net, tmp_path)):
        assert again["more"].table.argmax(axis=1).tolist() == [0, 1, 1]
        assert again.with_parameters({"cap": 1})["size"].table.argmax(axis=1).tolist() == [0, 1, 1]
    with pytest.raises(
        dn.ModelError, match="row a=0: with cap = 0, its formula must give just one"
    ):
        net.with_parameters({"cap": 0})


def test_noisy_causes_can_be_formulas():
    def model(p, q):
        causes = {"a": {"yes": [0.5, q, "rest"]}, "b": {"yes": ["rest", 0.1, p]}}
        coins = [dn.Chance(name, ["no", "yes"], table=[0.5, 0.5]) for name in "ab"]
        noisy = dn.Chance("c", ["no", "mild", "bad"], noisy={"off": "no", "causes": causes})
        return dn.Network([*coins, noisy], parameters={"p": 0.3})

    assert model("p", "p / 2")["c"].table == close(model(0.3, 0.15)["c"].table)


OIL = """
recall: perfect
parameters: {price: 10}
chance:
  oil: {states: [dry, wet, soaking], table: [0.5, 0.3, 0.2]}
  result:
    states: [none, open, closed]
    only_if: {test: yes}
    given: [oil]
    table: {dry: [0.6, 0.3, 0.1], wet: [0.3, 0.4, 0.3], soaking: [0.1, 0.4, 0.5]}
  mood:
    states: [glum, glad]
    only_if: {test: yes}
    given: [result]
    table: [glum, glum, glad]
decisions:
  test: {options: [yes, no]}
  drill: {options: [yes, no], given: [result]}
values:
  test cost: {only_if: {test: yes}, table: -price}
  payoff: {only_if: {drill: yes}, given: [oil], table: [-70, 50, 200]}
"""


def test_a_result_only_if_tested(tmp_path):
    net = load(tmp_path, OIL)
    for again in (net, *saved_and_opened(net, tmp_path)):
        assert dn.solve(again).value == close(22.5)
        assert dn.solve(again.with_parameters({"price": 20})).value == close(20)
        assert dn.voi(again, "oil").value == close(32.5)
        untested = dn.evaluate(again, {"test": "no", "drill": "yes"}).probabilities
        assert untested["mood"] == {"glum": 0, "glad": 0, "n/a": 1}


def test_what_depends_on_a_missing_node_must_say_what_happens_then(tmp_path):
    with pytest.raises(dn.ModelError, match="nothing is given for 'mood' = 'n/a'"):
        load(tmp_path, OIL + "  joy: {given: [mood], table: {glum: 0, glad: 1}}")
    with pytest.raises(dn.ModelError, match="'yse' is not a state of 'drill'"):
        load(tmp_path, OIL.replace("{drill: yes}", "{drill: yse}"))


def test_a_condition_on_the_stage_before(tmp_path):
    net = load(
        tmp_path,
        """
        stages: 3
        decisions: {test: {options: [yes, no]}}
        chance: {result: {states: [good, bad], only_if: {test@-1: yes}, table: [0.25, 0.75]}}
        values: {v: {only_if: {result: good}, table: 1}}
        """,
    )
    for again in (net, *saved_and_opened(net, tmp_path)):
        assert dn.solve(again).value == close(0.5)


def test_one_file_of_draws_is_joint_however_its_name_is_spelt(tmp_path):
    (tmp_path / "j.csv").write_text("a,b\n" + "".join(f"{i},{i}\n" for i in range(20)))
    net = load(
        tmp_path,
        "parameters: {a: {draws_from: j.csv}, b: {draws_from: ./j.csv}}\nvalues: "
        "{v: {table: a - b}}",
    )
    assert not dn.psa(net).totals.any()


def test_changes_to_a_model_keep_its_parameters_or_refuse(tmp_path):
    staged = dn.Network(
        [dn.Value("v", table="k")], stages=2, risk_tolerance="k", parameters={"k": 3}
    )
    changed = staged.unroll().with_parameters({"k": 5})
    assert (dn.solve(changed).value, changed.risk_tolerance) == (close(10), 5)
    assert not staged.in_numbers().parameters

    hip = dn.load("example:hip").replace(stages=6)
    changes = {name: 1.1 * each.value for name, each in hip.parameters.items() if each.uncertain}
    expected = dn.solve(hip.with_parameters(changes).in_numbers()).value
    assert dn.solve(hip.unroll().with_parameters(changes)).value == close(expected, 1e-6)

    discounted = staged.replace(discount="d", parameters={"k": 3, "d": "beta(9, 1)"})
    with pytest.raises(dn.ModelError, match="cannot keep 'd'"):
        discounted.unroll()
    done = command("convert", "example:hiv", tmp_path / "h.yaml", "--canonical")
    assert (done.returncode, "--base-case" in done.stderr) == (2, True)
    done = command("convert", "example:hiv", tmp_path / "h.yaml", "--unroll", "--base-case")
    assert "parameters are left out" in done.stdout


def test_control_cannot_make_a_node_vanish():
    net = dn.Network(
        [
            dn.Chance("days", [1, 5], table=[0.5, 0.5], only_if={"treat": "yes"}),
            dn.Decision("treat", ["yes", "no"]),
            dn.Value("gain", only_if={"treat": "yes"}, formula=100),
            dn.Value("stay", ["days"], formula="0 if days == n/a else -10 * days"),
        ]
    )
    assert dn.value_of_control(net, "days").value == close(20)


def test_a_distribution_can_use_parameters_that_are_certain():
    written = {"p": "beta(events, n - events)", "events": {"value": 2, "range": [1, 5]}, "n": 10}
    net = dn.Network([dn.Value("v", table="p")], parameters=written)
    assert dn.sweep(net, "events", points=5).values == close([0.1, 0.2, 0.3, 0.4, 0.5])
    with pytest.raises(dn.ModelError, match="only parameters that are not uncertain"):
        net.with_parameters({"n": "normal(10, 1)"})
