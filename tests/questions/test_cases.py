"""Problems with published or closed-form answers, and traps that other tools fell into."""

import pickle
import tracemalloc

import numpy as np
import pytest

import decisionnet as dn
from benchmarks import families

from support import close

OIL = dn.load("example:oil")


def test_the_wildcatter():
    best = dn.solve(OIL)  # Raiffa 1968
    assert (best.value, best.exact, best.recall) == (close(22.5), True, "perfect")
    assert best.policy["test"].choose() == "yes"
    drill = best.policy["drill"]
    choices = [
        drill.choose({"test": "yes", "result": r, "moon": "full"}) for r in OIL["result"].states[:3]
    ]
    assert choices == ["no", "yes", "yes"]
    assert (drill.count_rows(), drill.count_rows(impossible=True)) == (4, 8)
    assert dn.solve(OIL, given={"test": "no"}).value == close(20)
    assert dn.solve(OIL, given={"test": "yes", "result": "closed"}).value == close(77.5)


def test_a_rows_values_are_totals_even_where_the_policy_never_goes():
    rows = {tuple(row.observed.values()): row for row in dn.solve(OIL).policy["drill"].rows()}
    assert rows["yes", "closed"].values == close({"yes": 77.5, "no": -10})
    assert rows["yes", "closed"].probability == close(0.24)
    assert rows["no", "not tested"].values == close({"yes": 20, "no": 0})
    assert rows["no", "not tested"].probability == 0


def test_information_in_the_wildcatter():
    assert dn.voi(OIL, "oil").value == close(32.5)
    assert dn.voi(OIL, "oil", before="drill").value == close(32.5)
    assert dn.voi(OIL, "oil", given={"test": "no"}).value == close(35)
    assert dn.voi_table(OIL, before="drill")["result"].value == 0


def test_drilling_with_two_unknowns():
    net = dn.load("example:drilling")  # SAS/OR DTREE manual
    assert dn.solve(net).value == close(140_000, 1e-6)
    table = dn.voi_table(net)
    assert [(name, entry.value) for name, entry in table.items()] == [
        ("deposit", close(155_000, 1e-6)),
        ("cost", close(10_000, 1e-6)),
    ]


def test_the_umbrella():
    net = dn.load("example:umbrella")  # Netica's manual
    assert dn.solve(net).value == close(77)
    assert dn.voi(net, "weather").value == close(91 - 77)
    assert dn.solve(net.replace(dn.Decision("umbrella", ["take", "leave"]))).value == close(70)
    gloomy = net["satisfaction"]
    best = dn.solve(net.replace(dn.Value(gloomy.name, gloomy.given, gloomy.table - 1000)))
    assert best.value == close(-923)
    assert [row.choice for row in best.policy["umbrella"].rows()] == ["leave", "leave", "take"]


def test_mars_or_venus():
    best = dn.solve(dn.load("example:space"))  # Xu 2003, appendix B
    assert (best.value, best.policy["target"].choose()) == (close(67), "Venus")


@pytest.mark.parametrize(
    ("months", "recall", "injection", "expected"),
    [
        (3, "as-drawn", 100, 726.8121),  # DecisionProgramming.jl
        (3, "as-drawn", 110, 720.855),
        (6, "as-drawn", 100, 673.7076003),
        (3, "perfect", 100, 729.225),
        (8, "perfect", 100, 663.27776),
        (10, "perfect", 100, 656.576346),
    ],
)
def test_pig_breeding(months, recall, injection, expected):
    best = dn.solve(families.pig(months, recall, injection))
    assert (best.value, best.exact) == (close(expected, 1e-5), True)


def test_never_treating_the_pig():
    net = families.pig(3, "as-drawn")
    result = dn.evaluate(net, dict.fromkeys(net.decisions, "no"))
    assert result == close(669.39)
    assert result.shares == close(
        {"injection0": 0, "injection1": 0, "injection2": 0, "sale": 669.39}
    )
    assert result.probabilities["health1"]["ill"] == close(0.1 * 0.9 + 0.9 * 0.2)


def coin():
    return dn.Network(
        [
            dn.Chance("C", ["1", "2"], table=[0.5, 0.5]),
            dn.Chance("C1", ["1", "2"], ["C"], np.eye(2)),
            dn.Decision("D", ["a", "b"]),
            dn.Value("U", ["D", "C"], [[10, 100], [21, 200]]),
        ]
    )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, 110.5),
        ({"C": "2"}, 200),
        ({"C": 2}, 200),
        ({"C1": [0.8, 0.2]}, 56.8),
        ({"C1": {"2": 1, "1": 4}}, 56.8),
        ({"D": "a"}, 55),
    ],
)
def test_findings(given, expected):
    assert dn.solve(coin(), given=given).value == close(expected)  # aGrUM's tests


def test_impossible_findings_are_named_and_the_others_are_not():
    net = coin().replace(dn.Chance("bystander", ["x", "y"], table=[0.5, 0.5]))
    with pytest.raises(dn.ModelError, match=r"cannot occur together: C=1, C1=2\.$"):
        dn.solve(net, given={"bystander": "x", "C": "1", "C1": "2"})
    with pytest.raises(dn.ModelError, match="test=no, result=open"):
        dn.solve(OIL, given={"test": "no", "result": "open"})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"result": "open"}, "depends on 'test', still to be decided"),
        ({"oyl": "dry"}, "Did you mean 'oil'"),
        ({"oil": "Dry"}, "Did you mean 'dry'"),
        ({"oil": [1, 2]}, "a likelihood for each of"),
        ({"oil": [0, 0, 0]}, "cannot all be zero"),
        ({"payoff": "1"}, "value node"),
        ({"test": [0.5, 0.5]}, "option that was chosen"),
    ],
)
def test_wrong_findings(given, message):
    with pytest.raises(dn.ModelError, match=message):
        dn.solve(OIL, given=given)


def test_thousands_of_findings_do_not_underflow():
    sensors = [dn.Chance(f"s{i}", ["1", "2"], ["C"], [[0.9, 0.1], [0.1, 0.9]]) for i in range(2001)]
    given = {f"s{i}": "1" if i < 1000 else "2" for i in range(2001)}
    assert dn.solve(coin().replace(*sensors), given=given).value == close(
        0.1 * 21 + 0.9 * 200, 1e-7
    )


def forgetting(recall):
    return dn.Network(
        [
            dn.Decision("D1", ["a", "b"]),
            dn.Chance("S", ["a", "b"], ["D1"], [[0.2, 0.8], [0.5, 0.5]]),
            dn.Decision("D2", ["a", "b"], ["S"]),
            dn.Value("U", ["D1", "D2"], [[-90, 40], [70, 20]]),
        ],
        recall=recall,
    )


def test_forgetting():
    assert dn.solve(forgetting("as-drawn")).value == close(70)
    with pytest.raises(dn.ModelError, match=r"'D1' -> 'D2'.*recall: perfect.*recall: as-drawn"):
        forgetting(None)


def test_unconnected_parts_add_up():
    nodes = []
    for part in "ab":
        nodes += [
            dn.Decision(f"d{part}", ["0", "1"]),
            dn.Chance(f"x{part}", ["0", "1"], [f"d{part}"], np.eye(2)),
            dn.Chance(f"y{part}", ["0", "1"], [f"x{part}"], np.eye(2)),
            dn.Value(f"v{part}", [f"y{part}"], [0, 10]),
        ]
    assert dn.solve(dn.Network(nodes)).value == close(20)
    with pytest.raises(dn.ModelError, match=r"'da' or 'db'.*order:"):
        dn.Network(nodes, recall="perfect")
    assert dn.Network(nodes, recall="perfect", order=["db", "da"]).decisions == ("db", "da")


def test_an_isolated_node_changes_nothing_and_is_worth_nothing():
    net = OIL.replace(dn.Chance("moon", ["new", "full"], table=[0.5, 0.5]))
    assert dn.solve(net).value == close(22.5)
    assert dn.voi(net, "moon").value == 0


@pytest.mark.parametrize("options", [["bet", "pass"], ["pass", "bet"]])
def test_a_tie_is_shown_and_the_first_option_wins(options):
    net = dn.Network(
        [
            dn.Chance("luck", ["win", "lose"], table=[0.8, "rest"]),
            dn.Decision("play", options),
            dn.Value("gain", ["play", "luck"], {"bet": [1, -4], "pass": 0}),
        ]
    )
    best = dn.solve(net)
    (row,) = best.policy["play"].rows()
    assert (best.value, row.choice, row.ties) == (close(0), options[0], (options[1],))


def test_a_huge_penalty_does_not_blur_small_differences():
    net = dn.Network([dn.Decision("d", ["a", "b", "c"]), dn.Value("v", ["d"], [0, 1e-9, -1e30])])
    assert dn.solve(net).policy["d"].choose() == "b"


def test_forbidden_options():
    net = OIL.replace(
        dn.Decision("drill", ["yes", "no"], ["test", "result"], {"yes": {"result": "open"}})
    )
    best = dn.solve(net)
    assert (best.value, best.policy["test"].choose()) == (close(20), "no")
    assert dn.solve(net, given={"test": "yes"}).value == close(0.24 * 87.5 - 10)
    with pytest.raises(dn.ModelError, match=r"result=open.*forbidden"):
        dn.evaluate(net, {"test": "yes", "drill": "yes"})
    assert dn.evaluate(net, {"test": "no", "drill": "yes"}) == close(20)
    with pytest.raises(dn.ModelError, match="give 'result' as well"):
        dn.solve(net, given={"drill": "yes"})


@pytest.mark.slow
@pytest.mark.parametrize("recall", ["perfect", "as-drawn", None])
def test_a_chain_of_3000_stages(recall):
    net = families.chain(5, 3000, recall)
    future = np.zeros(5)
    for t in reversed(range(3000)):
        onward = net[f"x{t + 1}"].table @ future if t < 2999 else 0
        future = (net[f"v{t}"].table + onward).max(axis=1)
    best = dn.solve(net)
    assert best.value == close(net["x0"].table @ future)
    assert all(rule.given == (f"x{name[1:]}",) for name, rule in best.policy.items())
    assert dn.evaluate(net, best.policy) == close(best.value)
    assert sum(row.probability for row in best.policy["d2999"].rows()) == close(1)


def test_one_decision_before_a_long_chain_of_rewards():
    stay = [0.999, 0.9995]
    nodes = [dn.Decision("d", ["a", "b"]), dn.Chance("x0", ["on", "off"], table="on")]
    for t in range(1, 3000):
        table = {"on": [[p, 1 - p] for p in stay], "off": "off"}
        nodes.append(dn.Chance(f"x{t}", ["on", "off"], [f"x{t - 1}", "d"], table))
        nodes.append(dn.Value(f"v{t}", [f"x{t}"], [1, 0]))
    expected = sum(stay[1] ** t for t in range(1, 3000))
    assert dn.solve(dn.Network(nodes)).value == close(expected)


def test_a_plan_over_the_memory_limit_is_refused_before_allocating():
    net = families.pig(12, "perfect")
    tracemalloc.start()
    with pytest.raises(dn.LimitError, match=r"needs .* MB of memory, and the limit is 1 MB"):
        dn.solve(net, max_memory=10**6, method="stepwise")
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 2 * 10**6


def test_results_and_errors_survive_pickling():
    best = pickle.loads(pickle.dumps(dn.solve(OIL)))
    assert best.policy["drill"].count_rows() == 4
    with pytest.raises(dn.ModelError) as caught:
        OIL.replace(dn.Value("test cost", ["test"], {"yes": "x", "no": 0}))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
