"""Look-up tables, survival curves, fitted coefficients, events and rates, and their faults."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import decisionnet as dn
from decisionnet.model.parameters.formula import parse

from support import close, command


def generalised_gamma(mu, sigma, q):
    return stats.gengamma(1 / q**2, q / sigma, scale=np.exp(mu) * (q**2) ** (sigma / q))


@pytest.mark.parametrize(
    ("family", "arguments", "reference"),
    [
        ("exponential", "0.3", stats.expon(scale=1 / 0.3)),
        ("weibull", "1.4, 6", stats.weibull_min(1.4, scale=6)),
        ("weibull_ph", "0.7, 0.2", stats.weibull_min(0.7, scale=0.2 ** (-1 / 0.7))),
        ("gompertz", "0.2, 0.05", stats.gompertz(0.05 / 0.2, scale=1 / 0.2)),
        ("gompertz", "0, 0.05", stats.expon(scale=20)),
        ("lognormal", "1, 0.6", stats.lognorm(0.6, scale=np.e)),
        ("loglogistic", "1.8, 4", stats.fisk(1.8, scale=4)),
        ("gamma", "2.5, 0.8", stats.gamma(2.5, scale=1 / 0.8)),
        ("gengamma", "1, 0.7, 0.5", generalised_gamma(1, 0.7, 0.5)),
        ("gengamma", "1, 0.7, -0.8", generalised_gamma(1, 0.7, -0.8)),
        ("gengamma", "1, 0.7, 1", stats.weibull_min(1 / 0.7, scale=np.e)),
        ("gengamma", "1, 0.7, 0", stats.lognorm(0.7, scale=np.e)),
    ],
)
def test_survival_against_scipy(family, arguments, reference):
    times = np.array([0, 1e-3, 0.5, 1, 4, 12, 25])

    def value(text):
        return parse(text).term({"x": times}).tolist()

    left = reference.sf(times)
    assert value(f"{family}_survival(x, {arguments})") == pytest.approx(left, rel=1e-9)
    assert value(f"{family}_survival(x, {arguments}, 0.6)") == pytest.approx(left**0.6, rel=1e-9)
    expected = 1 - (reference.sf(times + 0.25) / left) ** 1.5
    assert value(f"{family}_prob(x, x + 0.25, {arguments}, 1.5)") == close(expected.tolist())


def test_a_gompertz_with_a_negative_shape_levels_off_and_a_bad_argument_is_refused():
    assert parse("gompertz_survival(1e4, -0.1, 0.05)").term({}) == close(np.exp(-0.5))
    with pytest.raises(dn.ModelError, match="parameter 'p': its formula gives no number"):
        dn.Network([dn.Value("v", table="p")], parameters={"p": "weibull_survival(1, -2, 1)"})


def looked_up(table, formula):
    return dn.solve(dn.Network([dn.Value("v", formula=formula)], tables={"life": table})).value


def test_a_table_by_age():
    table = {"by": "age", "rows": {60: 1, 70: 3, 90: 11}}
    assert [looked_up(table, f"life({age})") for age in (60, 69.9, "0.7 / 0.01", 90)] == [
        1,
        1,
        3,
        11,
    ]
    assert looked_up(table | {"between": "linear"}, "life(65) + life(75)") == close(7)
    assert looked_up({"by": "age", "rows": {98: 1, 99: 2, 100: 3}}, "life(100.75)") == 3
    bands = {"by": "age", "rows": {"60-64": 1, "65-69": 2}}
    assert looked_up(bands, "life(69.9)") == 2
    assert looked_up({"by": "age", "rows": {"0-84": 1, "85+": 2}}, "life(110)") == 2
    frame = pd.DataFrame({"age": [1, 1, 3, 3], "dose": [0, 10, 0, 10], "life": [0, 1, 2, 7]})
    assert (
        looked_up({"by": ["age", "dose"], "from": frame, "between": "linear"}, "life(2, 5)") == 2.5
    )
    with pytest.raises(dn.ModelError, match="age 70 is outside the table 'life'"):
        looked_up(bands, "life(70)")


MODEL = """stages: 98 - age
tables:
  life: {from: life.csv, by: [age, sex]}
parameters:
  age: 95
  more: 0
chance:
  sex: {states: [female, male], table: [0.5, 0.5], at: start}
  h:
    states: [alive, dead]
    given: [h@-1, sex]
    first: alive
    table:
      alive: [rest, "life(age + t - 1 + more, sex)"]
      dead: dead
values:
  years: {given: [h], table: [1, 0]}
"""
LONG = "age,sex,qx\n" + "".join(
    f"{a},female,0.{a - 94}\n{a},male,0.{a - 93}\n" for a in range(95, 99)
)


def load(tmp_path, sheet, model=MODEL, name="life.csv", **options):
    (tmp_path / name).write_bytes(sheet if isinstance(sheet, bytes) else sheet.encode())
    (tmp_path / "m.yaml").write_text(model)
    return dn.load(tmp_path / "m.yaml", **options)


@pytest.mark.parametrize(
    "sheet",
    [
        LONG,
        "Life table 2020\n\n"
        + "\n".join([LONG.splitlines()[0].title(), *LONG.splitlines()[:0:-1]]),
        LONG.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-16"),
        "age\tMale\tFemale\n95\t20%\t10%\n96\t30%\t20%\n97+\t40%\t30%\n\t\t\n",
        'sex,age,qx\nfemale,95.0,0.1\n,96.0,"0.2"\n,97,0.3\nmale,95,2E-1\n,96,0.3\n,97,0.4\n',
        LONG.replace("\n", ",checked\n"),
    ],
    ids=["plain", "title, reversed", "German", "wide", "merged", "remarks"],
)
def test_life_tables_as_spreadsheets_save_them(sheet, tmp_path):
    net = load(tmp_path, sheet)
    assert dn.solve(net).value == close(1 + 0.85 + (0.9 * 0.8 + 0.8 * 0.7) / 2)
    dn.save(net, tmp_path / "saved.json")
    older = dn.load(tmp_path / "saved.json", parameters={"age": 96})
    assert (older.stages, dn.solve(older).value) == (2, close(1.75))


@pytest.mark.parametrize(
    ("sheet", "changes", "message"),
    [
        (
            LONG,
            {"more": 3},
            r"m.yaml:14: node 'h', row h@-1=alive, sex=female: .* at stage 2, "
            "age 99 is outside the table 'life', which runs from 95 to just under 99",
        ),
        ("age,sex,mx,qx\n95,male,0.1,0.1\n", {}, "with 'column'. Choose from 'mx', 'qx'"),
        (
            LONG + "96,Male,0.5\n",
            {},
            "life.csv:10: table 'life': an earlier row also has age 96, sex",
        ),
        (
            LONG.replace("96,male,0.3\n", ""),
            {},
            "life.csv: table 'life': there is no row for age 96, sex male",
        ),
        (LONG.replace("0.4", "n/a", 1), {}, "life.csv:7: column 'qx'"),
        (
            LONG.replace("97,male", "9 7,male"),
            {},
            "life.csv:7: table 'life': age is a number in most rows",
        ),
        (LONG.replace(",male", ",m"), {}, "m.yaml:14: .* has no row for sex 'male'"),
    ],
)
def test_faults_in_a_life_table_are_placed(sheet, changes, message, tmp_path):
    with pytest.raises(dn.ModelError, match=message):
        load(tmp_path, sheet, parameters=changes)


def test_a_draw_that_leaves_the_table_is_placed(tmp_path):
    load(tmp_path, LONG)
    done = command("psa", "m.yaml", "--set", "more=uniform(0, 3.5)", cwd=tmp_path)
    assert done.returncode == 2
    assert "m.yaml:14: node 'h'" in done.stderr
    assert "is outside the table 'life'" in done.stderr


FIT = """parameters:
  os:
    mean: {shape: 0.3, scale: 2, arm: -1}
    covariance: COVARIANCE
decisions:
  d: {options: [no, yes]}
values:
  v: {given: [d], table: [0, os shape * os scale]}
"""
COVARIANCE = np.array([[0.04, -0.03, 0.01], [-0.03, 0.09, 0], [0.01, 0, 0.25]])


@pytest.mark.parametrize(
    ("written", "sheet"),
    [
        (f": {COVARIANCE.tolist()}", ""),
        (": [[0.04], [-0.03, 0.09], [0.01, 0, 0.25]]", ""),
        (
            "_from: v.csv",
            '"","arm","shape","scale"\n"scale",0,-0.03,0.09\n"shape",0.01,0.04,-0.03\n"arm",0.25,0.01,0\n',
        ),
        ("_from: v.csv", "scale;shape;arm\n0,09;-0,03;0\n-0,03;0,04;0,01\n0;0,01;0,25\n"),
    ],
)
def test_fitted_coefficients_have_their_covariance(written, sheet, tmp_path):
    dn.save(
        load(tmp_path, sheet, FIT.replace(": COVARIANCE", written), "v.csv"), tmp_path / "s.yaml"
    )
    net = dn.load(tmp_path / "s.yaml")
    result = dn.psa(net, 50_000)
    assert np.cov(list(result.samples.values())) == close(COVARIANCE, 0.005)
    assert list(result.evppi) == ["os"]
    assert dn.solve(net).value == close(0.3 * 2 - 0.03, 1e-3)
    assert dn.load(tmp_path / "m.yaml", parameters={"os arm": 0}).correlations == net.correlations


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (
            "[[1, 2, 0], [2, 1, 0], [0, 0, 1]]",
            "'shape' and 'scale' is too large .* correlation of 2",
        ),
        ("[[1, 0, 0], [0.5, 1, 0], [0, 0, 1]]", "'shape' and 'scale' differs above and below"),
        ("[[1], [0.9, 1], [-0.9, 0.9, 1]]", "not positive semi-definite"),
        ("[[1], [0, -1], [0, 0, 1]]", "the variance of 'scale' is -1"),
        ("[[1, 0], [0, 1]]", "a row for each of 'shape', 'scale', 'arm'"),
    ],
)
def test_a_covariance_that_is_not_valid(written, message, tmp_path):
    with pytest.raises(dn.ModelError, match=f"m.yaml:2: parameter 'os': .*{message}"):
        load(tmp_path, "", FIT.replace("COVARIANCE", written))


BY_STAGE = """stages: 4
chance:
  s: {states: [up, down], given: [s@-1], first: up, table_from: life.csv, stage_column: cycle}
values:
  u: {given: [s], table: [1, 0]}
"""
CYCLES = "cycle,s@-1,up,down\n1,up,0.9,0.1\n1,down,0,1\n2-3,up,0.5,0.5\n2-3,down,0,1\n"


def test_a_sheet_with_a_column_of_stages(tmp_path):
    assert dn.solve(load(tmp_path, CYCLES, BY_STAGE)).value == close(1 + 0.9 + 0.45 + 0.225)
    with pytest.raises(dn.ModelError, match=r"m.yaml:3: node 's': it has no table for stage 2"):
        load(tmp_path, CYCLES.replace("2-3", "3"), BY_STAGE)


def flipping(*values, **settings):
    flip = dn.Chance("s", ["a", "b"], ["s@-1"], [[0.5, 0.5], [1, 0]], first="a")
    return dn.Network([flip, *values], **{"stages": 3} | settings)


def test_events_and_rates_in_a_model_with_no_end():
    # The chance of being in a is 2/3 + (-1/2)^t / 3, and half of that moves into stage t + 1.
    in_a = 2 / 3 / (1 - 0.8) + 1 / 3 / (1 + 0.4)
    event = dn.Value("v", table=10, on={"s": {"to": "b"}})
    assert dn.solve(flipping(event, stages="infinite", discount=0.8)).value == close(4 * in_a)
    rate = dn.Value("v", ["s"], [24, 0], per="year")
    net = flipping(rate, stages="infinite", discount=0.8, stage_length="1 month")
    assert dn.solve(net).value == close(2 * in_a)
    assert parse("prob_to_rate(rate_to_prob(0.3, 1/12), 1/12)").term({}) == close(0.3)


@pytest.mark.parametrize(
    ("value", "settings", "message"),
    [
        ({"on": {"s": {"to": "c"}}}, {}, "'c' is not a state of 's'"),
        ({"on": {"s": {"from": "a", "to": "a"}}}, {}, "Staying put is no move"),
        ({"on": {"x": {"to": "a"}}}, {}, "'x' is not a node with states"),
        ({"on": {"s": {"to": "a"}}, "per": "year"}, {}, "takes no 'per'"),
        ({"per": "yaer"}, {}, "Did you mean 'year'"),
        ({"table": "time_in(s)"}, {}, "time_in needs a parent that has states"),
        (
            {"table": "time_in(s)", "given": "s"},
            {"stages": "infinite", "discount": 0.5},
            "needs a model with an end",
        ),
        (
            {},
            {"stages": "infinite", "discount": 0.5, "counting": "simpson"},
            "needs a model with an end",
        ),
    ],
)
def test_what_is_refused(value, settings, message):
    with pytest.raises(dn.ModelError, match=message):
        flipping(dn.Value("v", **{"table": 1} | value), **settings)
