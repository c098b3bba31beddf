"""What users of other tools ran into.

The ICER table with ties, and the EVPPI that fell as its set grew, are in test_uncertainty.py.
"""

import math

import pytest

import decisionnet as dn

from support import close, command

COIN = dn.Chance("coin", ["heads", "tails"], table=[0.5, 0.5])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (None, "no table"),
        ([-0.5, 1.5], "negative"),
        ([math.nan, 1], "NaN"),
        (["0 * log(0)", "rest"], "no usable number"),
    ],
)
def test_a_missing_negative_or_undefined_table_is_refused(table, message):
    with pytest.raises(dn.ModelError, match=message):
        dn.Network([dn.Chance("x", ["a", "b"], table=table), dn.Value("v", ["x"], [1, 2])])


def test_a_signal_that_cannot_occur_without_the_test():
    net = dn.load("example:oil")
    assert dn.solve(net, given={"test": "no"}).value == close(20)
    assert dn.solve(net).policy["drill"].count_rows() == 4


@pytest.mark.parametrize(
    "asked", [{}, {"method": "integer-program"}, {"worst_share": 1, "floor": 0}]
)
def test_a_losing_outcome_is_not_dropped(asked):
    net = dn.Network(
        [
            dn.Chance("c", ["win", "lose"], table=[0.8, 0.2]),
            dn.Decision("d", ["play", "pass"]),
            dn.Value("v", ["d", "c"], [[1, -4], [-1, -1]]),
        ]
    )
    assert dn.solve(net, **asked).value == close(0, 1e-12)


def test_a_constant_has_no_variance():
    net = dn.Network(
        [dn.Chance("x", list("abcdefg"), table=["1/7"] * 7), dn.Value("v", ["x"], 10_000)],
        parameters={"p": "beta(1, 1)"},
    )
    profile = dn.risk_profile(net)
    assert (profile.mean, profile.standard_deviation) == (10_000, 0)
    assert dn.psa(net, 100).baseline.standard_error == 0


@pytest.mark.parametrize("ending", ["yaml", "xdsl", "bifxml", "net"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_isolated_node_changes_nothing(tmp_path, ending):
    dn.save(dn.load("example:oil").replace(COIN), tmp_path / f"oil.{ending}")
    net = dn.load(tmp_path / f"oil.{ending}")
    assert (dn.solve(net).value, dn.voi(net, "coin").value) == (close(22.5), 0)


@pytest.mark.parametrize("states", [["two", "one", "zero"], ["2", "1", "0"], [2, 1, 0]])
def test_states_named_by_numbers_behave_like_words(states):
    net = dn.Network(
        [
            dn.Chance("x", states, table=[0.2, 0.3, 0.5]),
            dn.Value("a", ["x"], {states[0]: 10, "else": 0}),
            dn.Value("b", ["x"], formula=f"100 * (x == {states[2]})"),
        ]
    )
    assert (dn.solve(net).value, dn.solve(net, given={"x": states[0]}).value) == (close(52), 10)


def test_a_policys_numbers_are_totals_with_earlier_costs_and_say_so():
    rows = dn.solve(dn.load("example:oil")).policy["drill"].rows()
    (closed,) = [row for row in rows if row.observed["result"] == "closed"]
    assert closed.values == close({"yes": 77.5, "no": -10})
    assert "total if yes" in command("solve", "example:oil").stdout


def test_a_one_off_cost_is_whole_under_half_cycle_counting():
    net = dn.Network(
        [COIN, dn.Value("cost", table=4000, at="0")], stages=5, counting="half-cycle", discount=0.98
    )
    assert dn.solve(net).value == 4000


def test_a_yearly_rate_needs_no_rescaling_for_monthly_stages():
    net = dn.Network(
        [dn.Value("v", table=1, at="12")], stages=24, stage_length="1 month", discount_rate="6%"
    )
    assert dn.solve(net).value == close(1 / 1.06)


def test_a_spreadsheets_rows_are_matched_by_label(tmp_path):
    (tmp_path / "v.csv").write_text("x,value\nb,100\na,1\n")
    (tmp_path / "m.yaml").write_text(
        "chance: {x: {states: [a, b], table: [0.9, 0.1]}}\nvalues: "
        "{v: {given: [x], table_from: v.csv}}"
    )
    assert dn.solve(dn.load(tmp_path / "m.yaml")).value == close(10.9)
