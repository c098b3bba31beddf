"""Distributions against scipy, conditions on decisions, and tables that are learnt from cases."""

import numpy as np
import pytest
from scipy import stats

import decisionnet as dn
from decisionnet.model.parameters.distributions import read_distribution

from support import close, command

SHARES = np.array([0.001, 0.1, 0.37, 0.5, 0.9, 0.999])


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("pert(1, 2, 6)", stats.beta(1.8, 4.2, 1, 5)),
        ("pert(min=1, mode=2, max=6)", stats.beta(1.8, 4.2, 1, 5)),
        ("triangular(1, 2, 6)", stats.triang(0.2, 1, 5)),
        ("weibull(1.5, 3)", stats.weibull_min(1.5, scale=3)),
        ("gumbel(2, 3)", stats.gumbel_r(2, 3)),
        ("exponential(rate=0.25)", stats.expon(scale=4)),
        ("student_t(5, 1, 2)", stats.t(5, 1, 2)),
        ("binomial(12, 0.3)", stats.binom(12, 0.3)),
        ("poisson(3.5)", stats.poisson(3.5)),
        ("gamma(2, rate=4)", stats.gamma(2, scale=0.25)),
        ("normal(1, 2, low=0, high=6)", stats.truncnorm(-0.5, 2.5, 1, 2)),
        ("exponential(mean=2, high=3)", stats.truncexpon(1.5, scale=2)),
    ],
)
def test_each_family_is_scipys(text, reference):
    found = read_distribution(text)
    values = reference.ppf(SHARES)
    assert found.quantile(stats.norm.ppf(SHARES)) == close(values, 1e-7)
    assert found.cdf(values) == close(reference.cdf(values), 1e-9)
    assert found.mean == close(reference.mean(), 1e-8)


@pytest.mark.parametrize(
    ("family", "stated"),
    [
        *[
            (name, {10: 2, 90: 7})
            for name in ("normal", "lognormal", "gamma", "weibull", "gumbel", "uniform")
        ],
        ("beta", {5: 0.1, 50: 0.3}),
        ("exponential", {50: 3}),
        *[(name, {10: 2, 50: 4, 90: 7}) for name in ("pert", "triangular", "percentiles")],
        ("percentiles", {2.5: -1, 25: 0, 75: 5, 99: 40}),
    ],
)
def test_a_distribution_has_the_percentiles_that_were_stated(family, stated):
    found = read_distribution(f"{family}({', '.join(f'p{p}={x}' for p, x in stated.items())})")
    assert 100 * found.cdf(np.array([*stated.values()])) == close([*stated], 1e-4)
    drawn = found.quantile(stats.norm.ppf((np.arange(200_000) + 0.5) / 200_000))
    assert found.mean == pytest.approx(drawn.mean(), rel=1e-3)


def test_a_truncated_count_keeps_its_ends():
    kept = stats.poisson(2).pmf([1, 2, 3])
    assert read_distribution("poisson(2, low=1, high=3)").mean == close(
        kept @ [1, 2, 3] / kept.sum()
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("normal(p10=1, p50=2, p90=9)", "percentiles"),
        ("normal(p50=2)", "2 percentiles"),
        ("exponential(2)", "a mean or a rate"),
        ("normal(0, 1, low=50)", "next to nothing"),
        ("student_t(2)", "df above 2"),
    ],
)
def test_what_is_no_distribution_says_why(text, words):
    with pytest.raises(dn.ModelError, match=words):
        dn.Network([dn.Value("v", table="x")], parameters={"x": text})


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("normal_cdf(3, 1, 2)", stats.norm.cdf(1)),
        ("normal_pdf(3, 1, 2)", stats.norm.pdf(1) / 2),
        ("normal_quantile(0.9, 1, 2)", stats.norm.ppf(0.9, 1, 2)),
        ("gamma_cdf(3, 2, 4)", stats.gamma.cdf(3, 2, scale=4)),
        ("gamma_quantile(0.3, 2, 4)", stats.gamma.ppf(0.3, 2, scale=4)),
        ("beta_cdf(0.3, 2, 4)", stats.beta.cdf(0.3, 2, 4)),
        ("beta_quantile(0.3, 2, 4)", stats.beta.ppf(0.3, 2, 4)),
        ("npv(10%, 110, 121)", 200),
    ],
)
def test_functions(formula, expected):
    assert dn.solve(dn.Network([dn.Value("v", formula=formula)])).value == close(expected)


def lawsuit():
    return dn.Network(
        [
            dn.Decision("first", ["accept", "demand"]),
            dn.Chance(
                "reply",
                ["pays", "refuses", "offers"],
                table=[0.2, 0.5, 0.3],
                only_if={"first": "demand"},
            ),
            dn.Decision("second", ["accept", "refuse"], only_if={"reply": "offers"}),
            dn.Value("early", formula=2, only_if={"first": "accept"}),
            dn.Value("paid", formula=5, only_if=[{"reply": "pays"}, {"second": "accept"}]),
            dn.Value("court", formula=4, only_if=[{"reply": "refuses"}, {"second": "refuse"}]),
        ]
    )


def test_a_decision_arises_only_where_its_condition_holds(tmp_path):
    dn.save(lawsuit(), tmp_path / "suit.yaml")
    for net in (lawsuit(), lawsuit().replace(name="Again"), dn.load(tmp_path / "suit.yaml")):
        best = dn.solve(net)
        assert best.value == close(0.2 * 5 + 0.5 * 4 + 0.3 * 5)
        assert best.policy["second"].choose({"reply": "pays"}) == "n/a"
        assert dn.evaluate(net, {"first": "demand", "second": "refuse"}) == close(0.2 * 5 + 0.8 * 4)
    assert "forbidden" not in (tmp_path / "suit.yaml").read_text(encoding="utf-8")
    shown = command("solve", tmp_path / "suit.yaml", "--given", "first=accept").stdout
    assert "second: does not arise" in shown


def test_a_condition_on_the_stage_before_fails_in_the_first():
    nodes = [
        dn.Chance("x", ["a", "b"], table=[0.25, 0.75]),
        dn.Decision("d", ["go", "stay"], only_if={"x@-1": "a"}),
        dn.Value("v", formula=1, only_if={"d": "go"}),
    ]
    assert dn.solve(dn.Network(nodes, stages=3, recall="perfect")).value == close(0.5)


CASES = "Sky;Ground\nsun;dry\nsun;dry\nSun;wet\nrain;wet\nrain;\n"
LEARNT = """
chance:
  sky: {states: [sun, rain]%s}
  ground: {states: [dry, wet], given: [sky]%s}
values:
  v: {given: [ground], table: [0, 1]}
"""


@pytest.mark.parametrize(
    "text",
    [
        "learn_from: cases.csv\nprior: 0.5" + LEARNT % ("", ""),
        "learn_from: {file: cases.csv, prior: 0.5}" + LEARNT % ("", ""),
        LEARNT % ((", learn_from: cases.csv, prior: 0.5",) * 2),
    ],
)
def test_tables_are_counted_from_cases(tmp_path, text):
    (tmp_path / "cases.csv").write_text(CASES, encoding="utf-8-sig")
    (tmp_path / "model.yaml").write_text(text, encoding="utf-8")
    dn.save(dn.load(tmp_path / "model.yaml"), tmp_path / "saved.yaml")
    net = dn.load(tmp_path / "saved.yaml")
    best = dn.solve(net)
    assert (best.value, best.exact) == (close(3.5 / 6 * 1.5 / 4 + 2.5 / 6 * 1.5 / 2), True)
    assert net.parameters["P(ground = wet | sun)"].distribution.arguments == (1.5, 2.5)


def test_cases_from_python_and_a_wrong_one():
    sky = dn.Chance("sky", ["sun", "rain"])
    net = dn.Network([sky], learn_from={"sky": ["sun", "sun", None]})
    assert net["sky"].table.tolist() == [0.75, 0.25]
    with pytest.raises(dn.ModelError, match="in case 2, 'snow' is not a state"):
        dn.Network([sky], learn_from={"sky": ["sun", "snow"]})
    with pytest.raises(dn.ModelError, match="there are no cases"):
        dn.Network([sky], learn_from={"sky": []})
    coast = dn.Chance("place", ["C\u00f4te", "hill"])
    net = dn.Network([coast], learn_from={"Place ": ["co\u0302te"]})
    assert net["place"].table == close([2 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("pert(1, 2, 6)", stats.beta(1.8, 4.2, 1, 5)),
        ("beta(0.05, 0.3)", stats.beta(0.05, 0.3)),
        ("beta(400, 3)", stats.beta(400, 3)),
        ("gamma(0.02, rate=4)", stats.gamma(0.02, scale=0.25)),
        ("gamma(3, scale=2)", stats.gamma(3, scale=2)),
        ("student_t(2.5, 1, 2)", stats.t(2.5, 1, 2)),
    ],
)
def test_many_quantiles_at_once_are_as_right_as_a_few(text, reference):
    scores = np.linspace(-5.5, 5.5, 3001)
    found = read_distribution(text).quantile(scores)
    assert found == pytest.approx(reference.ppf(stats.norm.cdf(scores)), rel=1e-6, abs=1e-300)
