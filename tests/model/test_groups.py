"""Groups, against the same models written out by hand."""

import itertools
import math

import numpy as np
import pytest

import decisionnet as dn

from support import close

CHANCES = [0.5, 0.3, 0.2]
SIZES = ["0", "1", "2.5"]


def sized(formula, count=4, **settings):
    nodes = [
        dn.Chance("size", SIZES, table=CHANCES, each="box"),
        dn.Value("v", ["size"], formula=formula),
    ]
    return dn.Network(nodes, groups={"box": count}, **settings)


@pytest.mark.parametrize(
    ("formula", "function"),
    [
        ("count(size > 0)", lambda s: sum(x > 0 for x in s)),
        ("7 * (count(size == 1) >= 2)", lambda s: 7 * (s.count(1) >= 2)),
        (
            "(count(size > 0) == 1) + (3 > count(size > 0))",
            lambda s: (s.count(0) == 3) + (s.count(0) > 1),
        ),
        ("(count(size > 0) > 1) * count(size > 0)", lambda s: (4 - s.count(0)) * (s.count(0) < 3)),
        ("sum(0.1 * size) ^ 2", lambda s: (0.1 * sum(s)) ** 2),
        ("sum(box * size)", lambda s: sum(n * x for n, x in enumerate(s, 1))),
        ("any(size > 2) + 2 * ALL(size > 0)", lambda s: (max(s) > 2) + 2 * (min(s) > 0)),
        ("max(size) - min(size)", lambda s: max(s) - min(s)),
        ("min(2, max(size), count(size in [0, 1]))", lambda s: min(2, max(s), 4 - s.count(2.5))),
    ],
)
def test_a_formula_over_a_group_agrees_with_every_combination(formula, function):
    expected = sum(
        math.prod(CHANCES[n] for n in row) * function([float(SIZES[n]) for n in row])
        for row in itertools.product(range(3), repeat=4)
    )
    assert dn.solve(sized(formula)).value == close(expected)


def test_a_count_is_a_chain_that_stops_where_it_no_longer_matters():
    net = sized("count(size > 0) >= 3", 300)
    assert max(node.table.size for node in net.nodes) == 5 * 3 * 5
    assert dn.solve(net).value == close(1)


def test_a_threshold_that_is_a_parameter_can_change():
    net = sized("count(size > low) >= k", parameters={"k": 1, "low": 0})
    assert dn.solve(net.with_parameters({"k": 4, "low": 1})).value == close(0.2**4)
    assert dn.sweep(net, {"k": [1, 4]}).values[[0, -1]] == close([1 - 0.5**4, 0.5**4])


PLANT = """
recall: {recall}
groups: {{site: [north, south]}}
tables: {{worth: {{by: [site], rows: {{1: 10, 2: 6}}}}}}
chance:
  good: {{each: site, states: [yes, no], table: [0.5, 0.5]}}
  hint: {{each: site, states: [up, down], given: [good], table: [[0.8, 0.2], [0.3, 0.7]]}}
decisions:
  open: {{each: site, options: [no, yes], given: [hint], forbidden: {{yes: {{hint: down}}}}}}
values:
  sales: {{each: site, given: [open, good], table: {{no: 0, yes: [worth(site), -4]}}}}
  office: {{given: [open], formula: -1.5 * any(open == yes)}}
  pride: {{given: ["open[south]"], formula: "0.1 * (open[south] == yes)"}}
"""


def best_in_the_plant(most=2):
    total = 0.0
    for hints in itertools.product([0, 1], repeat=2):
        joint = np.array([[0.4, 0.1], [0.15, 0.35]])[:, list(hints)]
        gains = (np.array([10, 6]) * joint[0] - 4 * joint[1]) / joint.sum(axis=0) + [0, 0.1]
        plans = [p for p in itertools.product(*[range(2 - h) for h in hints]) if sum(p) <= most]
        total += joint.sum(axis=0).prod() * max(gains @ plan - 1.5 * any(plan) for plan in plans)
    return total


@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
@pytest.mark.parametrize("ending", ["yaml", "json"])
def test_copies_share_what_they_see_and_are_saved_as_written(tmp_path, recall, ending):
    (tmp_path / "plant.yaml").write_text(PLANT.format(recall=recall), encoding="utf-8")
    net = dn.load(tmp_path / "plant.yaml")
    assert net.families["open"] == ("open[north]", "open[south]")
    dn.save(net, saved := tmp_path / f"saved.{ending}")
    assert "open[north]" not in saved.read_text(encoding="utf-8")
    changed = net.replace(dn.Value("nothing", ["good[north]"], [0, 0]))
    dn.save(changed, written_out := tmp_path / f"changed.{ending}")
    for each in (net, dn.load(saved), dn.load(written_out)):
        assert dn.solve(each).value == close(best_in_the_plant())
    limited = net.replace(constraints={"staff": "count(open == yes) <= 1"})
    assert dn.solve(limited).value == close(best_in_the_plant(1))


def test_a_rule_for_a_group_s_decision_is_for_each_copy(tmp_path):
    (tmp_path / "plant.yaml").write_text(PLANT.format(recall="perfect"), encoding="utf-8")
    rules = {"open": {"given": ["hint"], "table": {"up": "yes", "down": "no"}}}
    expected = 0.4 * 16 - 2 * 0.15 * 4 + 0.1 * 0.55 - 1.5 * (1 - 0.45**2)
    assert dn.evaluate(dn.load(tmp_path / "plant.yaml"), rules) == close(expected)


def test_a_count_can_be_of_an_earlier_stage():
    nodes = [
        dn.Chance("up", ["1", "0"], table=[0.25, 0.75], each="g"),
        dn.Value("v", ["up@-1"], formula="sum(up@-1)", first=0),
        dn.Value("w", ["up"], formula="10 * count(up == 1)", at="end"),
    ]
    assert dn.solve(dn.Network(nodes, stages=3, groups={"g": 4})).value == close(2 + 10)


def test_continuous_members_can_be_summed():
    nodes = [
        dn.Chance("x", distribution="normal(2, 1)", each="g"),
        dn.Value("v", ["x"], formula="sum(x) ^ 2"),
    ]
    best = dn.solve(dn.Network(nodes, groups={"g": 3}))
    assert best.lower <= 39 <= best.upper


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("{site: [north, south]}", "{site: 0}", 3, "from 1 to 1,000"),
        ("{site: [north, south]}", "{site: 5000}", 3, "from 1 to 1,000"),
        ("good: {each: site", "good: {each: sight", 6, "no group 'sight'"),
        ("[0.5, 0.5]", "[0.5, 0.6]", 6, "node 'good'.*sum to 1.1"),
        ("-1.5 * any(open == yes)", "-1.5", 12, "one 'open' for each site"),
        ("any(open == yes)", "any(open == oui)", 12, "node 'office'.*not a state"),
        ("any(open == yes)", "any(hint == up)", 12, "Add that to 'given'"),
        ("any(open == yes)", "sum(open)", 12, "not always a number"),
        ("any(open == yes)", "any(count(open == yes))", 12, "no count or sum inside"),
    ],
)
def test_a_fault_is_told_once_at_its_line(tmp_path, old, new, line, words):
    text = PLANT.format(recall="perfect").replace(old, new)
    (tmp_path / "plant.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(dn.ModelError, match=words) as caught:
        dn.load(tmp_path / "plant.yaml")
    assert [fault.line for fault in caught.value.faults] == [line]


def test_a_model_with_no_groups_keeps_these_names():
    nodes = [
        dn.Chance("count", ["1", "3"], table=[0.5, 0.5]),
        dn.Value("v", ["count"], formula="sum(count)"),
    ]
    tables = {"sum": {"by": ["n"], "rows": {1: 10, 3: 30}}}
    assert dn.solve(dn.Network(nodes, tables=tables)).value == close(20)


def test_a_count_of_a_bare_node_asks_for_its_state():
    nodes = [
        dn.Chance("seal", ["sound", "failed"], table=[0.5, 0.5], each="pump"),
        dn.Value("down", ["seal"], formula="count(seal)"),
    ]
    with pytest.raises(dn.ModelError, match=r"as in 'count\(seal == failed\)'"):
        dn.Network(nodes, groups={"pump": 3})


@pytest.mark.parametrize("recall", ["as-drawn", "perfect"])
@pytest.mark.parametrize("keys", [["guess"], ["guess[1]", "guess[2]"]])
def test_a_rule_with_no_given_goes_by_the_members_own_nodes(keys, recall):
    nodes = [
        dn.Chance("coin", ["heads", "tails"], table=[0.5, 0.5], each="player"),
        dn.Decision("guess", ["heads", "tails"], ["coin"], each="player"),
        dn.Value("prize", ["coin", "guess"], [[5, 0], [0, 5]], each="player"),
    ]
    net = dn.Network(nodes, groups={"player": 2}, recall=recall)
    rule = {"table": {"heads": "heads", "tails": "tails"}}
    assert dn.evaluate(net, dict.fromkeys(keys, rule)).value == close(10)


def test_a_finding_names_one_member():
    net = dn.Network([dn.Chance("coin", ["a", "b"], table=[0.5, 0.5], each="m")], groups={"m": 2})
    with pytest.raises(dn.ModelError, match=r"Name one, such as 'coin\[1\]'"):
        dn.solve(net, given={"coin": "a"})
