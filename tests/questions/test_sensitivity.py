"""Sweeps, switch points and derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from staged_judge import random_template

import decisionnet as dn

from generators import random_findings, random_network, with_parameters
from judge import Judge
from support import close


@pytest.mark.slow
@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
def test_sweeps_against_enumeration(recall):
    switches = 0
    for seed in range(40):
        plain = random_network(seed, recall, chance=(1, 4), decisions=(1, 2), values=(1, 3))
        net = with_parameters(plain, seed)
        given = random_findings(net, seed) if seed % 3 == 0 else {}
        name = "pq"[seed % 2]

        def judge(at, net=net, name=name, given=given):
            return Judge(net.with_parameters({name: at}), given)

        sweep = dn.sweep(net, name, points=5, given=given)
        assert sweep.values == close([judge(x).optimum() for x in sweep.points]), seed
        assert (net.sign * sweep.earned).max(axis=0) == close(net.sign * sweep.values), seed
        for switch in sweep.switches:
            switches += 1
            before = net.with_parameters({name: switch.at - 1e-5})
            policy = dn.solve(before, given=given, base_case=True).policy
            here, beyond = judge(switch.at), judge(switch.at + 1e-3)
            assert (here.earns(policy), switch.value) == close((here.optimum(),) * 2, 1e-6), seed
            assert abs(beyond.earns(policy) - beyond.optimum()) > 1e-10, seed
    assert switches > 8


def ladder_of_options(**settings):
    options = [
        dn.Decision("d", ["a", "b", "c"]),
        dn.Value("v", ["d"], ["0", "x - 0.51", "2 * x - 1.03"]),
    ]
    return dn.Network(options, parameters={"x": {"value": 0, "range": [0, 1]}, "y": 1}, **settings)


@pytest.mark.parametrize("settings", [{}, {"risk_tolerance": 3}, {"utility": "total ^ 3"}])
def test_a_policy_that_is_best_only_between_two_points_is_found(settings):
    sweep = dn.sweep(ladder_of_options(**settings), "x", points=3)
    assert [(s.at, s.below, s.above) for s in sweep.switches] == [
        (close(0.51, 1e-7), "a", "b"),
        (close(0.52, 1e-7), "b", "c"),
    ]


def test_the_tornado_and_a_two_way_sweep():
    net = dn.load("example:two-unknowns")
    tornado = dn.sensitivity(net)
    assert list(tornado) == ["harm", "benefit"]
    assert tornado["harm"].swing == close(1 + 2 * 1.959964, 1e-5)
    assert [each.switches[0].at for each in tornado.values()] == close([1, 0], 1e-8)
    grid = dn.sweep(net, {"benefit": (0, 1), "harm": (0.05, 2.05)}, points=6)
    gains = grid.points[0][:, None] - grid.points[1]
    assert grid.values == close(np.maximum(gains, 0))
    assert (np.array(grid.policies)[grid.best] == np.where(gains > 0, "switch", "keep")).all()
    assert dn.sensitivity(ladder_of_options()).skipped == ("y",)


def test_the_switch_in_willingness_to_pay_is_the_published_icer():
    (switch,) = dn.sweep(dn.load("example:hip"), "willingness to pay").switches
    assert switch.at == close(2198.486665, 1e-3)


def test_a_sweep_over_the_discount_of_a_model_with_no_end():
    net = dn.Network(
        [
            dn.Decision("d", ["lump", "rent"], at="start"),
            dn.Value("now", ["d"], [10, 0], at="start"),
            dn.Value("yearly", ["d"], [0, 1]),
        ],
        stages="infinite",
        discount="factor",
        parameters={"factor": {"value": 0.8, "range": [0.5, 0.95]}},
    )
    sweep = dn.sweep(net, "factor", points=4)
    assert sweep.values == close(np.maximum(10, 1 / (1 - sweep.points)))
    assert sweep.switches[0].at == close(0.9, 1e-7)


def test_a_row_that_a_sweep_or_draw_makes_invalid_is_an_error():
    net = dn.Network(
        [
            dn.Chance("x", ["a", "b"], table=[0.5, 0.5]),
            dn.Chance("y", ["a", "b"], ["x"], [[0.5, 0.5], ["2 * p", "rest"]]),
            dn.Value("v", ["y"], [1, 0]),
        ],
        parameters={"p": "uniform(0.1, 0.6)"},
    )
    for ask in (dn.sensitivity, dn.psa, lambda net: dn.sweep(net, {"p": (0, 0.500001)})):
        with pytest.raises(dn.ModelError, match=r"node 'y', row x=b: with p = 0\.5\d*, the prob"):
            ask(net)


def test_a_row_of_zeros_that_a_sweep_would_reach_is_refused():
    net = dn.Network(
        [
            dn.Chance("x", ["a", "b"], table=["rest", "p"]),
            dn.Chance("y", ["a", "b"], ["x"], [[1, 0], [0, 0]]),
        ],
        parameters={"p": {"value": 0, "range": [0, 1]}},
    )
    with pytest.raises(dn.ModelError, match="row x=b: once the parameters vary"):
        dn.sensitivity(net)


def nudged(node, cell, step):
    table = np.array(node.table)
    if isinstance(node, dn.Chance):
        table[cell[:-1]] *= (1 - table[cell] - step) / (1 - table[cell])
    table[cell] = node.table[cell] + step
    return replace(node, table=table)


def check_against_finite_differences(net, policy, given, rng):
    slopes, checked = dn.derivatives(net, policy, given=given), 0
    for node in (net[name] for name in slopes):
        cell = tuple(rng.integers(size) for size in node.table.shape)
        if isinstance(node, dn.Value) or 1e-4 < node.table[cell] < 1 - 1e-4:
            up, down = (
                dn.evaluate(net.replace(nudged(node, cell, h)), policy, given=given)
                for h in (1e-6, -1e-6)
            )
            assert slopes[node.name][cell] == pytest.approx(
                (up - down) / 2e-6, rel=1e-4, abs=1e-5
            ), node.name
            checked += 1
    return checked


@pytest.mark.parametrize("tolerance", [None, 12])
def test_derivatives_against_finite_differences(tolerance):
    checked = 0
    for seed in range(50):
        net = random_network(seed, ["perfect", "as-drawn"][seed % 2]).replace(
            risk_tolerance=tolerance
        )
        given = random_findings(net, seed)
        policy = dn.solve(net, given=given).policy
        checked += check_against_finite_differences(net, policy, given, np.random.default_rng(seed))
    assert checked > 150


@pytest.mark.parametrize("stages", [5, "infinite"])
def test_derivatives_of_random_staged_models_against_finite_differences(stages):
    checked = 0
    for seed in range(25):
        nodes, settings = random_template(seed, "as-drawn", stages)
        # A nudge to `table` alone would not reach the stages that have tables of their own.
        nodes = [
            each if isinstance(each, dn.Decision) else replace(each, by_stage=None)
            for each in nodes
        ]
        net = dn.Network(nodes, **settings)
        policy = dict.fromkeys(net.decisions, "b")
        checked += check_against_finite_differences(net, policy, {}, np.random.default_rng(seed))
    assert checked > 50


def test_derivatives_with_a_discount_too_slight_to_write_the_stages_out():
    """With x in state up, the total is 1 / (1 - discount * stay)."""
    discount = 0.999999
    stay = 0.9
    nodes = [
        dn.Chance("x", ["up", "down"], ["x@-1"], [[stay, 1 - stay], [0, 1]], first="up"),
        dn.Value("gain", ["x"], [1, 0]),
        dn.Value("rent", table=1e12),
    ]
    slopes = dn.derivatives(dn.Network(nodes, stages="infinite", discount=discount), {})
    found = [slopes["x"][0, 0], slopes["gain"][0], slopes["rent"]]
    spell = 1 / (1 - discount * stay)
    assert found == pytest.approx([discount * spell**2, spell, 1 / (1 - discount)], rel=1e-9)


@pytest.mark.parametrize("example", ["pig", "toymaker", "follow-up", "machine"])
def test_derivatives_add_up_over_the_stages(example):
    net = dn.load(f"example:{example}")
    for seed in range(2):
        assert check_against_finite_differences(
            net, dn.solve(net).policy, {}, np.random.default_rng(seed)
        )


def test_a_policy_that_is_best_only_around_the_base_value_is_found():
    nodes = [dn.Decision("d", ["no", "yes"]), dn.Value("v", ["d"], [0, "(a - 1.01) * (1.02 - a)"])]
    net = dn.Network(nodes, parameters={"a": {"value": 1.015, "range": [0, 3]}})
    assert [switch.at for switch in dn.sweep(net, "a").switches] == close([1.01, 1.02], 1e-7)
