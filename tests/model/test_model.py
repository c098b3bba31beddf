"""Building networks and policies in Python."""

import numpy as np
import pytest

import decisionnet as dn

from support import close

OIL = dn.load("example:oil")
PARENT = dn.Chance("p", ["x", "y"], table=[0.5, 0.5])


def child(table, states=("a", "b")):
    return dn.Network([PARENT, dn.Chance("c", states, ["p"], table)])["c"].table


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([[30, 70], [100, 0]], [[0.3, 0.7], [1, 0]]),
        ({"x": [30, 70], "y": "a"}, [[0.3, 0.7], [1, 0]]),
        ({"x": ["30%", "rest"], "else": ["1/4", "3/4"]}, [[0.3, 0.7], [0.25, 0.75]]),
        ({"y": {"b": 0.1, "a": 0.9}, "x": {"b": 1, "else": 0}}, [[0, 1], [0.9, 0.1]]),
        ([0.3, 0.7], [[0.3, 0.7], [0.3, 0.7]]),
        (["b", "a"], [[0, 1], [1, 0]]),
        ("b", [[0, 1], [0, 1]]),
        (np.array([[0.49996, 0.49996], [1, 0]]), [[0.5, 0.5], [1, 0]]),
    ],
)
def test_ways_to_write_a_table(written, expected):
    np.testing.assert_allclose(child(written), expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ([[0.5, 0.5], [0.5, 0.499]], r"row p=y: the probabilities sum to 0\.999"),
        ([[0.5, 0.5], [50, 50]], "row p=y: the probabilities sum to 100, not 1"),
        ([[-0.5, 1.5], [1, 0]], "row p=x: a probability cannot be negative"),
        (np.array([[1, 0], [np.nan, 1]]), "row p=y: NaN"),
        (np.ones((3, 2)) / 2, r"shape \(2, 2\)"),
        ([[0, 0], [1, 0]], "row p=x: the probabilities are all zero, but this row can occur"),
        ([["rest", "rest"], [1, 0]], "only once"),
        ([[30, "rest"], [1, 0]], "30%"),
        ([["1/0", 1], [1, 0]], "divides by zero"),
    ],
)
def test_bad_tables(written, message):
    with pytest.raises(dn.ModelError, match=message):
        child(written)


def test_states_named_by_numbers_are_like_any_others():
    np.testing.assert_array_equal(child({"x": "1", "y": 0}, [0, 1]), [[0, 1], [1, 0]])
    np.testing.assert_array_equal(child(["2", "1"], [1, 2]), [[0, 1], [1, 0]])
    with pytest.raises(dn.ModelError, match="could be a row of probabilities, or a certain state"):
        child(["0", "1"], [0, 1])


def test_a_row_of_zeros_is_fine_where_the_parents_cannot_occur_together():
    table = {
        "yes": {"not tested": [0, 0], "else": "hi"},
        "no": {"not tested": "lo", "else": [0, 0]},
    }
    net = OIL.replace(dn.Chance("mood", ["hi", "lo"], ["test", "result"], table))
    assert dn.solve(net).value == close(22.5)


def test_all_faults_are_reported_at_once():
    with pytest.raises(dn.ModelError) as caught:
        dn.Network(
            [
                dn.Chance("a", ["x", "x"], table=[0.5, 0.5]),
                dn.Chance("b", ["x", "y"], table=[0.5, 0.6]),
                dn.Chance("c", ["x", "y"]),
                dn.Value("v", ["bb"], [1, 2]),
                dn.Decision("d", ["go"], ["v"]),
                dn.Decision("e", ["go"], ["f"]),
                dn.Decision("f", ["go"], ["e"]),
            ],
            goal="most",
        )
    assert sorted(str(fault.node) for fault in caught.value.faults) == ["None", *"abcdev"]


@pytest.mark.parametrize(
    ("forbidden", "message"),
    [
        ({"yes": {"test": "yes"}, "no": {"result": "open"}}, "test=yes, result=open: every"),
        ({"yes": {"oil": "dry"}}, "'oil', which this decision does not know"),
        ({"yse": {}}, "Did you mean 'yes'"),
        ({"yes": {"result": "opn"}}, "Did you mean 'open'"),
        (["yes"], "maps an option to a situation"),
    ],
)
def test_bad_forbidden_options(forbidden, message):
    with pytest.raises(dn.ModelError, match=message):
        OIL.replace(dn.Decision("drill", ["yes", "no"], ["test", "result"], forbidden))


def test_a_network_cannot_be_changed():
    table = np.array([0.5, 0.5])
    net = dn.Network([dn.Chance("c", ["a", "b"], table=table)])
    table[0] = 9
    assert net["c"].table[0] == 0.5
    with pytest.raises(ValueError, match="read-only"):
        net["c"].table[0] = 1
    with pytest.raises(AttributeError):
        net.recall = "perfect"


def test_a_sketch_is_valid_but_cannot_be_solved():
    net = dn.Network([dn.Chance("c", ["a", "b"]), dn.Value("v", ["c"])])
    with pytest.raises(dn.ModelError, match="node 'c': it has no table"):
        dn.solve(net)


def test_a_small_description_of_a_huge_table_is_refused():
    roots = [dn.Chance(f"r{i}", ["a", "b"], table="a") for i in range(40)]
    with pytest.raises(dn.ModelError, match="past the limit of 100,000,000"):
        dn.Network([*roots, dn.Value("v", [root.name for root in roots], 0)])


def test_a_policy_written_by_hand():
    drill = {"given": ["result"], "table": {"closed": "yes", "else": "no"}}
    assert dn.evaluate(OIL, {"test": "yes", "drill": drill}) == close(0.24 * 87.5 - 10)
    partial = {"table": {"no": {"not tested": "yes"}}}
    assert dn.evaluate(OIL, {"test": "no", "drill": partial}) == close(20)
    with pytest.raises(
        dn.ModelError, match="row test=yes, result=no structure: this row can occur"
    ):
        dn.evaluate(OIL, {"test": "yes", "drill": partial})


@pytest.mark.parametrize(
    ("drill", "message"),
    [
        ({"given": ["oil"], "table": "yes"}, "'oil', which this decision does not know"),
        ("maybe", "expected an option, found 'maybe'"),
        ({"given": ["reslt"], "table": "yes"}, "Did you mean 'result'"),
        (None, "a rule is an option"),
    ],
)
def test_bad_policies(drill, message):
    with pytest.raises(dn.ModelError, match=message):
        dn.evaluate(OIL, {"test": "yes", "drill": drill})


def test_a_policy_is_matched_to_a_network_by_name():
    flipped = OIL.replace(
        dn.Decision("test", ["no", "yes"]),
        dn.Value("test cost", ["test"], [0, -10]),
        dn.Chance("result", OIL["result"].states, ["test", "oil"], OIL["result"].table[::-1]),
    )
    assert dn.evaluate(flipped, dn.solve(OIL).policy) == close(22.5)


def test_choosing_needs_the_observations_that_matter():
    policy = dn.solve(OIL).policy
    with pytest.raises(dn.ModelError, match="also depends on 'result'"):
        policy["drill"].choose({"test": "yes"})
    with pytest.raises(KeyError, match="Did you mean 'drill'"):
        policy["dril"]


@pytest.mark.parametrize(
    "slip",
    [
        lambda: dn.solve("oil.yaml"),
        lambda: dn.analyze("oil.yaml"),
        lambda: dn.voi("oil.yaml", "oil"),
        lambda: dn.evaluate({"test": "no"}, OIL),
        lambda: dn.save("oil.yaml", OIL),
    ],
)
def test_arguments_in_the_wrong_place(slip):
    with pytest.raises(dn.ModelError, match="Network"):
        slip()


def test_a_first_stage_with_no_table_is_refused():
    node = dn.Chance("x", ["a", "b"], ["x@-1"], first="a")
    with pytest.raises(dn.ModelError, match="no table"):
        dn.Network([node], stages=3)
