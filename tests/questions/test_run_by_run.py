"""Histories in which each run has its own draw of the parameters."""

import math

import numpy as np
import pytest

import decisionnet as dn

from support import close

STAGES = 6
DISCOUNT = 0.9


def illness(**settings):
    """The chance of staying ill falls with the time that one has been ill."""
    nodes = [
        dn.Decision("drug", ["no", "yes"], at="start"),
        dn.Chance(
            "x",
            ["ill", "well"],
            ["x@-1", "drug"],
            {"ill": ["p / time_in(x@-1) * (0.5 if drug == yes else 1)", "rest"], "well": "well"},
            first="ill",
        ),
        dn.Value("care", ["x"], ["fee * (1 + t)", 0]),
        dn.Value("pills", ["drug"], [0, "2 * fee"], at="start"),
        dn.Value("check", table="fee", on={"x": {"to": "well"}}),
    ]
    parameters = {"p": "beta(2, 3)", "fee": "uniform(10, 30)"}
    return dn.Network(
        nodes, stages=STAGES, discount=DISCOUNT, goal="minimize", parameters=parameters, **settings
    )


@pytest.mark.parametrize(("counting", "at_the_start"), [("start", 1), ("half-cycle", 0.5)])
def test_each_total_follows_from_the_runs_own_states_and_parameters(counting, at_the_start):
    runs = dn.simulate(illness(counting=counting), {"drug": "yes"}, 1500)
    fee = runs.states["fee"]
    ill = [runs.states[f"x@{stage}"] == 0 for stage in range(STAGES + 1)]
    expected = 2 * fee
    for stage in range(STAGES):
        care = fee * (1 + stage) * DISCOUNT**stage
        expected += care * at_the_start * ill[stage]
        expected += care * (1 - at_the_start) * DISCOUNT * ill[stage + 1]
        expected += fee * DISCOUNT ** (stage + 1) * (ill[stage] & ~ill[stage + 1])
    assert runs.totals.tolist() == close(expected.tolist())
    assert len(np.unique(fee)) == 1500


@pytest.mark.parametrize(("given", "factor"), [({}, 1), ({"drug": "yes"}, 0.5)])
def test_a_run_keeps_its_parameters_through_the_stages(given, factor):
    """Being ill at stage t has the chance E[p^t] / t!, where p is beta(2, 3)."""
    count = 40_000
    runs = dn.simulate(illness(), {"drug": "no"}, count, given=given)
    for stage in (1, 2, 3):
        moment = math.prod((2 + k) / (5 + k) for k in range(stage))
        chance = moment * factor**stage / math.factorial(stage)
        found = np.mean(runs.states[f"x@{stage}"] == 0)
        assert abs(found - chance) < 4 * math.sqrt(chance * (1 - chance) / count)


def test_the_risk_profile_has_the_spread_of_the_parameters():
    """The total is 5 fees, so it is uniform from 50 to 150."""
    nodes = [dn.Chance("x", ["a", "b"], table=[0.5, 0.5]), dn.Value("rent", table="fee")]
    profile = dn.risk_profile(dn.Network(nodes, stages=5, parameters={"fee": "uniform(10, 30)"}))
    assert abs(profile.mean - 100) < 4 * profile.standard_error
    assert abs(profile.loss_chance(75) - 0.25) < profile.probability_error


def test_a_draw_that_is_no_probability_is_refused_with_its_value():
    net = illness().with_parameters({"p": {"value": 0.5, "distribution": "uniform(0, 1.2)"}})
    with pytest.raises(dn.ModelError, match=r"'x'.*with p = 1\.\d+.*comes to -"):
        dn.simulate(net, {"drug": "no"})


def test_a_choice_that_only_some_draws_forbid_is_refused():
    nodes = [
        dn.Chance("x", ["usual", "odd"], table=["rest", "p"]),
        dn.Decision("d", ["go", "stop"], ["x"], {"go": {"x": "odd"}}),
        dn.Value("v", ["d"], [1, 0]),
    ]
    net = dn.Network(nodes, parameters={"p": {"value": 0, "distribution": "uniform(0, 0.5)"}})
    with pytest.raises(dn.ModelError, match="forbidden"):
        dn.simulate(net, {"d": "go"})


@pytest.mark.parametrize("base_case", [False, True])
@pytest.mark.parametrize(("counting", "at_the_start"), [("end", 0), ("half-cycle", 0.5)])
@pytest.mark.parametrize("stages", [1, STAGES - 1])
def test_a_run_that_is_cut_short_has_all_that_its_stages_earn(
    stages, counting, at_the_start, base_case
):
    net = illness(counting=counting)
    runs = dn.simulate(net, {"drug": "no"}, 200, stages=stages, base_case=base_case)
    fee = 20 if base_case else runs.states["fee"]
    ill = [runs.states[f"x@{stage}"] == 0 for stage in range(stages + 1)]
    expected = np.zeros(200)
    for stage in range(stages):
        care = fee * (1 + stage) * DISCOUNT**stage
        expected += care * at_the_start * ill[stage]
        expected += care * (1 - at_the_start) * DISCOUNT * ill[stage + 1]
        expected += fee * DISCOUNT ** (stage + 1) * (ill[stage] & ~ill[stage + 1])
    assert runs.totals.tolist() == close(expected.tolist())
