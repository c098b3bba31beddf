"""Uncertain parameters and cost-effectiveness."""

import json
import math
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

import decisionnet as dn

from generators import random_network, with_parameters
from judge import Judge, every_joint
from support import close, cluster, command


def test_the_published_figures_for_two_unknowns():
    result = dn.psa(
        dn.load("example:two-unknowns"), 200_000, studies=dn.Study("benefit", [10, 100], 1)
    )
    found = [
        result.evpi,
        result.evppi["benefit"],
        result.evppi["harm"],
        *result.evsi["benefit"].values(),
    ]
    for each, expected in zip(
        found, [0.4798107, 0.0833155, 0.3955931, 0.0723251, 0.0821176], strict=True
    ):
        assert abs(each.value - expected) < 3 * each.standard_error < 0.01


def test_standard_errors_cover_the_closed_forms_as_often_as_they_should():
    net, study = dn.load("example:two-unknowns"), dn.Study("benefit", 10, 1)
    errors = []
    for seed in range(100):
        result = dn.psa(net, 3000, seed=seed, studies=study)
        found = [
            result.evpi,
            result.evppi["benefit"],
            result.evppi["harm"],
            result.evsi["benefit"][10],
        ]
        errors.append(
            [
                (e.value - x) / e.standard_error
                for e, x in zip(found, [0.4798107, 0.0833155, 0.3955931, 0.0723251], strict=True)
            ]
        )
    # Of 100, 95 are expected within two errors and 68 within one, give or take 2.2 and 4.7.
    assert ((np.abs(errors) < 2).sum(axis=0) >= 89).all()
    assert (np.abs((np.abs(errors) < 1).sum(axis=0) - 68) <= 14).all()


def one_choice(formula, **parameters):
    return dn.Network(
        [dn.Decision("d", ["no", "yes"]), dn.Value("v", ["d"], [0, formula])], parameters=parameters
    )


def test_a_binomial_study_against_its_closed_form():
    successes = np.arange(21)
    expected = stats.betabinom.pmf(successes, 20, 3, 5) @ np.maximum((3 + successes) / 28 - 0.45, 0)
    result = dn.psa(
        one_choice("p - 0.45", p="beta(3, 5)"),
        50_000,
        studies=dn.Study("p", 20),
        population=1000,
        years=2,
        population_discount="25%",
    )
    study = result.evsi["p"][20]
    assert abs(study.value - expected) < 3 * study.standard_error < 0.002
    assert study.population_value == close(1800 * study.value)


def test_a_group_whose_worth_is_all_in_the_interaction():
    net = one_choice("a * b + c - 0.1", a="normal(0, 1)", b="normal(0, 1)", c="normal(0, 1)")
    result = dn.psa(net, 20_000, groups={"both": ["a", "b"]})

    def given_a(a):
        return 2 * stats.norm.pdf(a) * (a * stats.norm.pdf(0.1 / a) - 0.1 * stats.norm.sf(0.1 / a))

    both = result.evppi["both"]
    assert abs(both.value - integrate.quad(given_a, 1e-9, 10)[0]) < 3 * both.standard_error
    assert result.evppi["a"].value < 0.005


def test_an_evppi_never_falls_when_a_parameter_is_added():
    net, names = dn.load("example:hiv"), ["care A", "from A", "CD", "care B", "from B"]
    for seed in range(3):
        values = [dn.psa(net, 500, seed=seed, of=[], groups={"g": names[:n]}) for n in range(1, 6)]
        ordered = [each.evppi["g"].value for each in values] + [values[0].evpi.value]
        assert ordered == sorted(ordered)


def test_the_baseline_is_the_best_across_the_draws_and_not_at_the_mean():
    net = one_choice("x ^ 2 - 0.5", x="normal(0, 1)")
    assert dn.solve(net, base_case=True).policy["d"].choose() == "no"
    assert dn.solve(net).policy["d"].choose() == "yes"
    result = dn.psa(net)
    assert (result.strategy, result.policy["d"].choose()) == ("yes", "yes")
    assert abs(result.baseline.value - 0.5) < 3 * result.baseline.standard_error


@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
def test_draws_against_enumeration_of_every_policy_in_every_draw(recall):
    checked = 0
    for seed in range(45):
        net = with_parameters(random_network(seed, recall, (1, 4), (0, 3), (1, 3)), seed)
        if every_joint(Judge(net), 200) is None:
            continue
        result = dn.psa(net, 10, seed=seed, of=[], max_memory=[None, 60_000][seed % 2])
        judges = [
            Judge(net.with_parameters({n: x[i] for n, x in result.samples.items()}))
            for i in range(10)
        ]
        gains = np.array(
            [[net.sign * (j * judge.utility).sum() for j in every_joint(judge)] for judge in judges]
        )
        assert result.shortlist is None
        assert net.sign * result.baseline.value == close(gains.mean(axis=0).max()), seed
        assert result.evpi.value == close(gains.max(axis=1).mean() - gains.mean(axis=0).max()), seed
        assert result.totals == close([judge.earns(result.policy) for judge in judges]), seed
        checked += 1
    assert checked > 25


@pytest.mark.parametrize("stages", [30, "infinite"])
def test_a_long_model_gets_each_draws_own_optimum_and_says_that_it_shortlists(stages):
    net = dn.Network(
        [
            dn.Chance(
                "s",
                ["ok", "worn"],
                ["s@-1", "fix@-1"],
                {"ok": ["rest", "wear"], "worn": ["ok", "worn"]},
                first="ok",
            ),
            dn.Decision("fix", ["yes", "no"], ["s"]),
            dn.Value("v", ["s", "fix"], formula="(s == ok) - price * (fix == yes)"),
        ],
        stages=stages,
        discount=0.7,
        parameters={"wear": "beta(2, 5)", "price": "uniform(0.5, 3)"},
    )
    result = dn.psa(net, 12)
    nets = [net.with_parameters({n: x[i] for n, x in result.samples.items()}) for i in range(12)]
    assert result.baseline.value + result.evpi.value == close(
        np.mean([dn.solve(n).value for n in nets])
    )
    assert result.totals == close([dn.evaluate(n, result.policy) for n in nets])
    assert "too many to try" in result.notes[0]


@pytest.mark.parametrize("example", ["hiv", "hip"])
def test_each_draw_equals_a_separate_solve(example):
    net = dn.load(f"example:{example}")
    result, (decision,) = dn.psa(net, 10, of=[]), net.decisions
    curves = result.acceptability
    for draw in range(3):
        one = net.with_parameters({name: each[draw] for name, each in result.samples.items()})
        for place, option in enumerate(curves.strategies):
            totals = list(dn.evaluate(one, {decision: option}).totals.values())
            assert [each[draw, place] for each in curves.samples] == close(totals, 1e-7)


@pytest.mark.parametrize(
    ("example", "expected", "icer"),
    [
        ("hiv", [(44663.4535637, 7.9912066), (50601.6513312, 8.9373889)], 6275.9556),
        ("hip", [(512.434658, 14.6531896), (610.311818, 14.69770986)], 2198.486665),
    ],
)
def test_the_published_health_models(example, expected, icer):
    table = dn.cost_effectiveness(dn.load(f"example:{example}"))
    assert [(s.cost, s.effect) for s in table.strategies] == [
        close(each, 1e-6) for each in expected
    ]
    assert table.strategies[1].icer == close(icer, 1e-5)
    assert [table.best_at(icer + step) for step in (-1, 1)] == list(table.strategies)


def strategies(points, **settings):
    costs, effects = zip(*points.values(), strict=True)
    nodes = [
        dn.Value("c", ["d"], costs, criterion="cost"),
        dn.Value("e", ["d"], effects, criterion="effect"),
    ]
    return dn.Network(
        [dn.Decision("d", list(points)), *nodes], criteria={"cost": -1, "effect": 10}, **settings
    )


def test_dominance_and_extended_dominance():
    points = {
        "a": (0, 0),
        "b": (100, 1),
        "c": (120, 3),
        "d": (130, 2),
        "e": (300, 4),
        "f": (300, 4),
    }
    table = dn.cost_effectiveness(strategies(points))
    assert [(s.name, s.status, s.against, s.icer) for s in table.strategies] == [
        ("a", "efficient", (), None),
        ("b", "extendedly dominated", ("a", "c"), None),
        ("c", "efficient", ("a",), 40),
        ("d", "dominated", ("c",), None),
        ("e", "efficient", ("c",), 180),
        ("f", "equal", ("e",), None),
    ]


def test_an_icer_table_with_ties():
    points = {"c": (164848.7, 6.52861), "a": (163765.1, 6.52861), "b": (163771.0, 6.48273)}
    table = dn.cost_effectiveness(strategies(points))
    assert [(s.status, s.icer) for s in table.strategies] == [
        ("efficient", None),
        ("dominated", None),
        ("dominated", None),
    ]
    assert table.best_at(1e9).name == "a"


def test_the_frontier_is_best_at_every_price():
    listed = set()
    for seed in range(30):
        net = random_network(seed, "perfect", (2, 5), (2, 3), (3, 4), density=0.6)
        nodes = [
            replace(net[n], criterion=["cost", "effect"][i % 2]) for i, n in enumerate(net.values)
        ]
        net = net.replace(*nodes, goal="maximize", criteria={"cost": -1, "effect": 1})
        table = dn.cost_effectiveness(net)
        listed.add(table.exhaustive)
        for price in (0, 0.3, 2, 50):
            best, judge = table.best_at(price), Judge(net)
            judge.utility = sum(
                judge.parts[n.name] * (-1 if n.criterion == "cost" else price) for n in nodes
            )
            if judge.count_policies() < 300:
                assert price * best.effect - best.cost == close(judge.optimum()), seed
            assert price * best.effect - best.cost == close(judge.earns(best.policy)), seed
    assert listed == {True, False}


def test_acceptability_against_its_closed_form():
    net = strategies(
        {"old": (0, 0), "new": ("price", "gain")},
        parameters={"price": "normal(10, 3)", "gain": "normal(1, 0.4)"},
    )
    curves = dn.psa(net, 20_000, willingness_to_pay=[5, 12, 30]).acceptability
    for price, chances, errors in zip(
        [5, 12, 30], curves.probabilities, curves.standard_errors, strict=True
    ):
        assert (
            abs(chances[1] - stats.norm.cdf((price - 10) / math.hypot(3, 0.4 * price)))
            < 3 * errors[1]
        )
    assert curves.best == ("old", "new", "new")


def figures(result):
    return result.evpi, result.evppi, result.baseline, result.totals.tolist()


@pytest.mark.slow
def test_the_numbers_do_not_depend_on_the_workers():
    net, heard = dn.load("example:hiv"), []
    with ThreadPoolExecutor(3) as pool:
        threaded = dn.psa(
            net, 25_000, of="CD", executor=pool, progress=lambda *done: heard.append(done)
        )
    assert figures(threaded) == figures(dn.psa(net, 25_000, of="CD"))
    assert len(heard) > 2
    assert heard[-1] == (25_000, 25_000)
    for asked in (
        ("psa", "example:hiv", "--of", "CD", "--draws", 25_000),
        ("sensitivity", "example:hiv", "--of", "CD"),
    ):
        assert json.loads(command(*asked, "--json", "--workers", 2).stdout) == json.loads(
            command(*asked, "--json").stdout
        )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_gives_the_serial_numbers_even_when_a_worker_dies():
    net, killed = dn.load("example:hiv"), []
    serial = dn.psa(net, 150_000, of=[])
    with cluster() as client:
        workers = client.run(os.getpid)

        def kill_one(done, total):
            if not killed and done < total / 2:
                killed.append(next(iter(workers.values())))
                os.kill(killed[0], signal.SIGKILL)

        executor = client.get_executor(pure=False)
        assert figures(
            dn.psa(net, 150_000, of=[], executor=executor, progress=kill_one)
        ) == figures(serial)
        assert killed[0] not in client.run(os.getpid).values()
        done = command(
            "psa",
            "example:hiv",
            "--draws",
            150_000,
            "--of",
            "CD",
            "--json",
            "--scheduler",
            client.cluster.scheduler_address,
        )
        assert json.loads(done.stdout)["evpi"]["value"] == serial.evpi.value


@pytest.mark.parametrize(
    ("settings", "asked", "message"),
    [
        ({"risk_tolerance": 5}, {}, "neutral to risk"),
        ({}, {"of": "harn"}, "Did you mean 'harm'"),
        ({}, {"studies": dn.Study("harm", 10)}, "needs the sd of one reading"),
        ({}, {"draws": 1}, "10 or more"),
        (
            {"parameters": {"benefit": 1, "harm": "lognormal(-2, 0.1)"}},
            {"studies": dn.Study("harm", 9)},
            "needs the sd",
        ),
        ({"parameters": {"benefit": 1, "harm": 2}}, {}, "no parameter is uncertain"),
    ],
)
def test_what_psa_refuses(settings, asked, message):
    with pytest.raises(dn.ModelError, match=message):
        dn.psa(dn.load("example:two-unknowns").replace(**settings), **asked)
