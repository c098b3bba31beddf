"""Strategies, increments, subgroups, studies, draws made elsewhere and calibration."""

import json
import math

import numpy as np
import pytest
from scipy import stats

import decisionnet as dn

from generators import random_network
from support import close, command


def two_options(cost, effect, *nodes, price=10, **parameters):
    given = [node.name for node in nodes]
    return dn.Network(
        [
            *nodes,
            dn.Decision("d", ["old", "new"]),
            dn.Value("c", ["d", *given], [0, cost], criterion="cost"),
            dn.Value("e", ["d", *given], [0, effect], criterion="effect"),
        ],
        criteria={"cost": -1, "effect": price},
        parameters=parameters,
    )


def machine(**settings):
    nodes = [
        dn.Chance(
            "s",
            ["ok", "worn"],
            ["s@-1", "fix@-1"],
            {"ok": ["rest", "wear"], "worn": ["ok", "worn"]},
            first="ok",
        ),
        dn.Decision("fix", ["yes", "no"], ["s"]),
        dn.Value("bill", ["fix"], [3, 0], criterion="cost"),
        dn.Value("output", ["s", "fix"], [[0.9, 1], 0.2], criterion="effect"),
    ]
    strategies = {
        "never": {"fix": "no"},
        "when worn": {"fix": {"table": {"ok": "no", "worn": "yes"}}},
        "late": {
            "fix@0-1": "no",
            "fix": {"given": ["s@-1"], "table": {"ok": "no", "worn": "yes"}},
        },
    }
    criteria = {"cost": -1, "effect": 6}
    return dn.Network(
        nodes,
        recall="perfect",
        criteria=criteria,
        parameters={"wear": "beta(3, 7)"},
        strategies=strategies,
        **settings,
    )


@pytest.mark.parametrize(
    "settings",
    [{"stages": 7, "counting": each} for each in ("start", "end", "half-cycle", "simpson")]
    + [{"stages": "infinite", "discount": 0.6}],
    ids=str,
)
def test_named_strategies_earn_what_their_policies_do(settings, tmp_path):
    dn.save(machine(**settings), tmp_path / "m.yaml")
    net = dn.load(tmp_path / "m.yaml")
    table = dn.cost_effectiveness(net, base_case=True)
    assert {each.name for each in table.strategies} == set(net.strategies)
    for each in table.strategies:
        totals = dn.evaluate(net, each.policy, base_case=True).totals
        assert [each.cost, each.effect] == close(list(totals.values()))
    result = dn.psa(net, 10, of=[])
    one = net.with_parameters({"wear": result.samples["wear"][4]})
    for place, name in enumerate(result.acceptability.strategies):
        totals = dn.evaluate(one, net.strategies[name]).totals
        assert [each[4, place] for each in result.acceptability.samples] == close(
            list(totals.values())
        )
    assert set(result.policy) == set(net.strategies[result.strategy])


def test_any_policy_of_a_random_network_can_be_a_strategy():
    for seed in range(25):
        net = random_network(seed, "perfect", (2, 4), (1, 3), (2, 3))
        best = dn.solve(net)
        [total] = dn.breakdown(net.replace(strategies={"best": best.policy})).totals
        assert total.discounted == close(best.value), seed


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("{fix: maybe}", "m.yaml:3: strategy 'mine': node 'fix': expected an option"),
        ("{}", "m.yaml:3: strategy 'mine': it has no rule for 'fix'"),
    ],
)
def test_a_wrong_strategy_is_placed(rules, message, tmp_path):
    dn.save(machine(stages=3).replace(strategies=None), tmp_path / "m.yaml")
    text = (tmp_path / "m.yaml").read_text()
    (tmp_path / "m.yaml").write_text(f"\nstrategies:\n  mine: {rules}\n{text}")
    with pytest.raises(dn.ModelError, match=message):
        dn.load(tmp_path / "m.yaml")


def test_the_means_and_their_intervals_against_closed_forms():
    net = two_options("bill", "gain ^ 2", bill="normal(5, 2)", gain="normal(0, 1)")
    table = dn.cost_effectiveness(net, against="old", draws=40_000)
    assert (table.best_at(10).name, table.probabilistic.best_at(10).name) == ("old", "new")
    assert (table.increments[0].verdict, table.increments[0].icer) == ("dominated", None)
    [step] = table.probabilistic.increments
    assert abs(step.icer - 5) < 3 * step.icer_error
    assert step.icer_error == pytest.approx(math.sqrt((4 + 25 * 2) / 40_000), rel=0.1)
    assert step.cost_interval == close(stats.norm.interval(0.95, 5, 2), 0.1)
    assert step.effect_interval[1] == close(stats.chi2.ppf(0.975, 1), 0.15)


def test_the_verdict_of_the_command_follows_the_means(tmp_path):
    dn.save(
        two_options("bill", "gain ^ 2", bill="normal(5, 2)", gain="normal(0, 1)"),
        tmp_path / "m.yaml",
    )
    assert "the best is: new\nThat follows the means" in command("cea", tmp_path / "m.yaml").stdout
    assert "the best is: old" in command("cea", tmp_path / "m.yaml", "--base-case").stdout


def test_subgroups_with_an_uncertain_share():
    risk = dn.Chance("risk", ["low", "high"], table=["rest", "share"])
    net = two_options(8, ["gain / 2", "gain * 2"], risk, share="beta(2, 6)", gain="normal(1, 0.5)")
    table = dn.cost_effectiveness(net, by="risk")
    assert {name: (own.share, own.increments[0].icer) for name, own in table.subgroups.items()} == {
        "low": (close(0.75), close(16)),
        "high": (close(0.25), close(4)),
    }
    assert table.increments[0].icer == close(8 / 0.875)
    assert list(dn.to_frame(table)["risk"]) == ["low", "low", "high", "high", "pooled", "pooled"]
    high = dn.psa(net, 20_000, by="risk", population=100, of=[]).subgroups["high"]
    expected = 10 * stats.norm.pdf(1.2) - 12 * stats.norm.sf(1.2)
    assert abs(high.evpi.value - expected) < 3 * high.evpi.standard_error
    assert (high.strategy, high.population) == ("new", close(25))


def test_the_tornado_ranks_by_what_moves_the_decision():
    parameters = {
        "shared": {"value": 0, "range": [-900, 900]},
        "bill": {"value": 5, "range": [2, 14]},
        "gain": {"value": 1, "range": [-0.1, 1.05]},
    }
    net = two_options("bill", "gain", **parameters)
    net = net.replace(dn.Value("both", table="shared", criterion="cost"))
    tornado = dn.sensitivity(net)
    assert {name: each.swing for name, each in tornado.lead.items()} == close(
        {"bill": 12, "gain": 11.5, "shared": 0}
    )
    assert list(tornado) == ["bill", "gain", "shared"]
    assert (tornado.value, tornado["shared"].swing) == close((5, 1800))

    icer = dn.sensitivity(net, compare=["new", "old"])
    assert (next(iter(icer)), icer["gain"].verdicts[0]) == ("gain", "dominated")
    assert icer["bill"].values == close(icer["bill"].points)
    assert [(each.at, each.value) for each in icer["bill"].switches] == [close((10, 10), 1e-6)]
    for outcome, expected in {
        "cost": [-2, -14],
        "effect": [-1, -1],
        "net-benefit": [-8, 4],
    }.items():
        found = dn.sweep(net, "bill", points=2, compare=["old", "new"], outcome=outcome)
        assert found.values.tolist() == close(expected)
    plane = dn.sweep(net, {"bill": None, "gain": (0, 2)}, points=2, compare=["new", "old"])
    assert plane.values[:, 1].tolist() == close([1, 7])
    assert np.isnan(plane.values[:, 0]).all()


def test_a_sweep_of_the_price_and_of_the_age_at_the_start():
    net = dn.load("example:hip")
    asked = {"points": 3, "compare": ["new", "standard"], "outcome": "net-benefit"}
    for name, span in {"willingness to pay": (0, 9000), "age": (50, 70)}.items():
        found = dn.sweep(net, {name: span}, **asked)
        tables = [
            dn.cost_effectiveness(
                net.with_parameters({name: at}), against="standard", base_case=True
            )
            for at in found.points
        ]
        expected = [
            (t.willingness_to_pay or 0) * t.increments[0].effect - t.increments[0].cost
            for t in tables
        ]
        assert found.values.tolist() == close(expected, 1e-7)


def test_expected_loss_and_the_frontier_against_closed_forms():
    net = two_options("bill", 1, bill="normal(10, 3)")
    curves = dn.psa(net, 50_000, willingness_to_pay=[7, 16], of=[]).acceptability
    for row, gain in enumerate([-3, 6]):
        regret = 3 * stats.norm.pdf(gain / 3) + gain * stats.norm.cdf(gain / 3)
        assert curves.expected_loss[row].tolist() == close([regret, regret - gain], 0.05)
        assert curves.frontier[row] == close(stats.norm.cdf(abs(gain) / 3), 0.01)


def test_a_study_of_a_dirichlet_row_against_enumeration():
    counts, amounts = np.array([2, 3, 1]), np.array([-4, 1, 5])
    net = dn.Network(
        [
            dn.Chance("x", ["a", "b", "c"], table="mix"),
            dn.Decision("d", ["no", "yes"]),
            dn.Value("v", ["d", "x"], [0, amounts.tolist()]),
        ],
        parameters={"mix": "dirichlet(2, 3, 1)"},
    )
    results = np.array([(a, b, 6 - a - b) for a in range(7) for b in range(7 - a)])
    gains = np.maximum((counts + results) @ amounts / 12, 0)
    expected = stats.dirichlet_multinomial.pmf(results, counts, 6) @ gains
    found = dn.psa(net, 30_000, studies=dn.Study("mix", 6), of=[]).evsi["mix"][6]
    assert abs(found.value - expected) < 3 * found.standard_error < 0.03


def test_two_arms_with_readings_against_their_closed_form():
    study = dn.Study(["benefit", "harm"], 4, sd={"benefit": 2, "harm": 4})
    net = two_options("harm", "benefit", price=1, benefit="normal(1, 1)", harm="normal(1, 2)")
    found = dn.psa(net, 30_000, studies=study, of=[]).evsi["benefit, harm"][4]
    expected = math.sqrt(1 / 2 + 4 / 2) * stats.norm.pdf(0)
    assert abs(found.value - expected) < 3 * found.standard_error < 0.05


def test_saved_draws_give_the_same_answers_however_a_spreadsheet_saves_them(tmp_path):
    asked = ("--wtp", 7000, "--of", "care A", "--json")
    own = json.loads(
        command(
            "psa", "example:hiv", "--draws", 500, "--save-draws", "d.csv", *asked, cwd=tmp_path
        ).stdout
    )
    lines = (tmp_path / "d.csv").read_text(encoding="utf-8-sig").splitlines()
    numbered = [
        f'"{place or ""}",{place or "run"},{"x" if place else "note"},{line}'
        for place, line in enumerate(lines)
    ]
    german = [line.replace(",", ";").replace(".", ",") for line in ["Ergebnisse", *lines]]
    (tmp_path / "r.csv").write_text("\n".join(numbered))
    (tmp_path / "de.csv").write_bytes("\r\n".join(german).encode("utf-16"))
    dn.save(dn.load_draws(tmp_path / "d.csv"), tmp_path / "book.xlsx")
    columns = (
        "--costs",
        "cost single,cost combination",
        "--effects",
        "effect single,effect combination",
    )
    for name in ("d.csv", "r.csv", "de.csv", "book.xlsx"):
        found = json.loads(command("psa", name, *columns, *asked, cwd=tmp_path).stdout)
        assert (found["strategy"], found["evpi"]) == (own["strategy"], close(own["evpi"], 1e-6))
        assert found["evppi"]["care A"] == close(own["evppi"]["care A"], 1e-5)
    draws = dn.load_draws(tmp_path / "r.csv")
    result = dn.psa_of_draws(draws, columns[1].split(","), columns[3].split(","), of=[])
    assert list(result.samples) == lines[0].split(",")[:-4]
    refused = command("psa", "d.csv", *columns, "--save", "d.csv", cwd=tmp_path)
    assert (
        refused.returncode,
        (tmp_path / "d.csv").read_text(encoding="utf-8-sig").splitlines(),
    ) == (2, lines)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--picture", "los=a.svg"], "Did you mean 'loss'"),
        (["--picture", "gain=a.svg"], "needs a study with --setup-cost"),
        (["--picture", "a.pdf"], "an .svg or .png"),
        (["--save-draws", "a.txt"], "--save-draws writes a .csv"),
        (["--trial", "p1,c_home=10"], "'c_home' needs the sd"),
        (["--trial", "p1,p2=10", "--setup-cost", "5"], "Give the population too"),
        (["--by", "health"], "at: start"),
    ],
)
def test_options_are_checked_before_any_draw(options, message, tmp_path):
    done = command("psa", "example:chemotherapy", "--draws", 10**12, *options, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def coin(**parameters):
    return dn.Network(
        [dn.Chance("toss", ["head", "tail"], table=["p", "rest"])], parameters=parameters
    )


def test_calibration_against_a_conjugate_posterior():
    targets = [
        dn.Target("toss == head", count=30, of=400),
        dn.Target("toss == tail", count=10, of=10),
    ]
    errors = []
    for seed in range(20):
        found = dn.calibrate(coin(p="beta(4, 2)"), targets, "p", draws=1000, seed=seed).parameters[
            "p"
        ]
        errors.append((found.mean - 34 / 416) / found.standard_error)
        assert found.interval == close(stats.beta.interval(0.95, 34, 382), 0.006)
    assert 0.5 < np.sqrt(np.mean(np.square(errors))) < 1.5


def test_calibration_on_a_curved_ridge_against_a_grid():
    net = coin(p="a * b", a={"value": 0.5, "range": [0, 1]}, b="beta(2, 3)")
    result = dn.calibrate(
        net, [dn.Target("toss == head", value=0.1, standard_error=0.005)], ["a", "b"]
    )
    a, b = np.meshgrid(*[(np.arange(1000) + 0.5) / 1000] * 2)
    weights = stats.beta.pdf(b, 2, 3) * stats.norm.pdf(a * b, 0.1, 0.005)
    for name, values in {"a": a, "b": b}.items():
        found = result.parameters[name]
        assert (
            abs(found.mean - np.average(values, weights=weights)) < 4 * found.standard_error < 0.04
        )
    assert (result.fits[0].mean, result.notes) == (close(0.1, 0.001), ())


def test_targets_can_be_of_different_arms_and_a_misfit_is_told():
    nodes = [
        dn.Decision("arm", ["old", "new"]),
        dn.Chance("ill", ["yes", "no"], ["arm"], [["p", "rest"], ["p / 2", "rest"]]),
    ]
    net = dn.Network(nodes, parameters={"p": "beta(1, 1)"})

    def fitted(in_the_new_arm):
        arms = {"old": 400, "new": in_the_new_arm}
        targets = [
            dn.Target("ill == yes", among=f"arm == {a}", count=n, of=1000) for a, n in arms.items()
        ]
        return dn.calibrate(net, targets, "p", draws=500)

    assert ([each.mean for each in fitted(200).fits], fitted(200).notes) == (
        close([0.4, 0.2], 0.005),
        (),
    )
    assert "The model misses" in fitted(400).notes[0]


def test_a_move_belongs_to_the_year_in_which_it_happens():
    nodes = [
        dn.Chance("h", ["well", "ill"], ["h@-1"], [[0.5, 0.5], [0, 1]], first="well"),
        dn.Value("onset", on={"h": {"to": "ill"}}, table=16),
        dn.Decision("arm", ["only"], at="start"),
    ]
    found = dn.breakdown(dn.Network(nodes, stages=4, stage_length="6 months")).by_year
    assert [(each.part, each.undiscounted) for each in found] == [(1, 8 + 4), (2, 2 + 1)]


@pytest.mark.parametrize(
    ("length", "stages", "expected"), [(0.4, 6, [107, 100, 45]), (2, 2, [107, 100, 100, 105])]
)
def test_a_stage_is_shared_among_the_years_that_it_covers(length, stages, expected):
    nodes = [
        dn.Decision("arm", ["only"], at="start"),
        dn.Value("rent", table=100, per="year"),
        dn.Value("fee", table=7, at=[0]),
        dn.Value("clearing", table=5, at="end"),
    ]
    found = dn.breakdown(dn.Network(nodes, stages=stages, stage_length=length)).by_year
    assert [each.undiscounted for each in found] == close(expected)


def test_a_dominant_strategy_has_no_tornado_of_its_icer():
    net = two_options("bill", 1, bill={"value": -4, "range": [-6, 2]})
    assert dn.sensitivity(net, compare=["new", "old"]).value == close(10 + 4)
    with pytest.raises(dn.ModelError, match="'new' is dominant in the base case"):
        dn.sensitivity(net, compare=["new", "old"], outcome="icer")
    frame = dn.to_frame(dn.sweep(net, "bill", points=2, compare=["new", "old"]))
    assert frame["verdict"].tolist() == ["dominant", "costs more, does more"]


def test_a_strategy_by_its_name_and_under_a_shorter_horizon(tmp_path):
    dn.save(machine(stages=7), tmp_path / "m.yaml")
    asked = ("evaluate", "m.yaml", "never", "--stages", 1, "--json")
    assert json.loads(command(*asked, cwd=tmp_path).stdout)["value"] == close(6)
    # The share that is worn at stage 1 is the parameter itself, whose prior is beta(3, 7).
    target = dn.Target("s == worn", 1, count=9, of=10)
    fitted = dn.calibrate(machine(stages=7), [target], "wear", strategy="never").parameters["wear"]
    assert abs(fitted.mean - 12 / 20) < 4 * fitted.standard_error


def test_slips_that_would_give_a_wrong_answer():
    with pytest.raises(dn.ModelError, match="write discount_rate"):
        dn.Network(
            [dn.Value("v", table=1, criterion="c")], stages=2, criteria={"c": {"discount": "4%"}}
        )
    draws = {name: np.arange(10.0) for name in ("cost a", "cost b", "qaly a", "qaly b")}
    with pytest.raises(dn.ModelError, match="in the same order"):
        dn.psa_of_draws(draws, ["cost a", "cost b"], ["qaly b", "qaly a"])
