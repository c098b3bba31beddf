"""Information together with an attitude to risk, and at a late stage."""

import math

import pytest
from scipy.optimize import brentq

import decisionnet as dn
from decisionnet.core.stages import StagedProblem

from generators import random_network
from support import close

# Going gains 3 or loses 1, evenly. Knowing which, one goes only to gain.
BET = [
    dn.Chance("x", ["good", "bad"], table=[0.5, 0.5]),
    dn.Decision("go", ["yes", "no"]),
    dn.Value("gain", ["go", "x"], [[3, -1], [0, 0]]),
]


def test_a_look_at_a_late_stage_does_not_write_out_the_earlier_ones(monkeypatch):
    net = dn.Network(BET, stages=1_000_000, recall="perfect")
    written = []
    layout = StagedProblem.layout
    monkeypatch.setattr(
        StagedProblem,
        "layout",
        lambda self, count, **k: written.append(count) or layout(self, count, **k),
    )
    assert dn.voi(net, "x@900000", "go@900000").value == close(0.5, 1e-6)
    assert max(written) < 10


def test_a_late_look_agrees_with_the_stages_written_out_and_still_has_its_reports():
    nodes = [
        dn.Chance(
            "wear",
            ["ok", "worn"],
            ["wear@-1", "act@-1"],
            [[[0.8, 0.2], [1, 0]], [[0, 1], [0.9, 0.1]]],
            first=[1, 0],
        ),
        dn.Decision("act", ["run", "fix"], ["wear@-1"]),
        dn.Value("gain", ["wear", "act"], [[5, 2], [-3, 1]]),
    ]
    net = dn.Network(nodes, stages=360, recall="perfect")
    late = dn.voi(net, "wear@340", "act@340")
    written_out = dn.voi(net.unroll(), "wear@340", "act@340")
    assert late.value == close(written_out.value) != 0
    assert [r.probability for r in late.reports] == close(
        [r.probability for r in written_out.reports]
    )


def test_a_standing_observation_on_a_curve_is_priced_at_break_even():
    net = dn.Network(BET, stages=2, recall="perfect", utility="sqrt(total + 10)")
    root = math.sqrt
    # Going twice is best without the information, whatever happened at the first stage.
    without = (root(16) + 2 * root(12) + root(8)) / 4
    price = brentq(lambda p: (root(16 - p) + 2 * root(13 - p) + root(10 - p)) / 4 - without, 0, 3)
    assert dn.voi(net, "x").value == close(price, 1e-7)


def test_control_on_a_curve_is_priced_at_break_even():
    net = dn.Network(BET, utility="sqrt(total + 10)")
    equivalent = ((math.sqrt(13) + 3) / 2) ** 2 - 10
    assert dn.value_of_control(net, "x").value == close(3 - equivalent, 1e-7)


def test_control_on_a_curve_can_be_worth_less_than_nothing():
    signal = dn.Chance("signal", ["good", "bad"], ["x"], [[1, 0], [0, 1]])
    net = dn.Network([*BET, signal], utility="sqrt(total + 10)").replace(
        dn.Decision("go", ["yes", "no"], ["signal"])
    )
    root = math.sqrt
    informed = (root(13) + root(10)) / 2
    price = brentq(lambda p: (root(13 - p) + root(9 - p)) / 2 - informed, -3, 0)
    assert dn.value_of_control(net, "signal").value == close(price, 1e-7)


@pytest.mark.parametrize("tolerance", [4, -4])
def test_sampled_information_under_a_risk_tolerance(tolerance):
    def equivalent(*totals):
        return -tolerance * math.log(sum(math.exp(-t / tolerance) for t in totals) / len(totals))

    found = dn.voi(dn.Network(BET, risk_tolerance=tolerance), "x", samples=20_000)
    assert 0 < found.standard_error < 0.01
    assert found.value == close(equivalent(3, 0) - equivalent(3, -1), 4 * found.standard_error)


@pytest.mark.slow
@pytest.mark.parametrize(
    "attitude", [{"risk_tolerance": 3}, {"utility": "-exp(-total / 9)"}], ids=str
)
def test_the_order_without_numbers_holds_under_an_attitude(attitude):
    pairs = 0
    for seed in range(60):
        net = random_network(
            seed, "perfect", chance=(5, 7), decisions=(1, 1), values=(1, 2), density=0.35
        ).replace(**attitude)
        order = dn.voi_order(net)
        worth = {
            name: dn.voi(net, name).value for name in net.chance if name not in order.influenced
        }
        assert all(worth[name] < 1e-7 for name in order.zero), seed
        assert all(worth[higher] >= worth[lower] - 1e-7 for higher, lower in order.pairs), seed
        pairs += len(order.pairs)
    assert pairs > 5
