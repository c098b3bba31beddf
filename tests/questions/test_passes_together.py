"""Corners in which two features, or a feature and a file, meet. Each has its closed form."""

import math

import numpy as np
import pytest

import decisionnet as dn

from support import close

COIN = {"states": ["no", "yes"], "table": [0.5, 0.5]}


def written(folder, text, **sheets):
    for name, content in sheets.items():
        (folder / f"{name}.csv").write_text(content)
    (folder / "m.yaml").write_text(text)
    return dn.load(folder / "m.yaml")


def test_the_parts_of_a_noisy_node_that_is_seen_are_not_seen():
    causes = [dn.Chance(f"c{n}", **COIN) for n in range(7)]
    noisy = {"off": "no", "causes": {each.name: {"yes": 0.5} for each in causes}}
    nodes = [
        *causes,
        dn.Chance("sign", ["no", "yes"], noisy=noisy, seen=True),
        dn.Decision("guess", ["no", "yes"]),
        dn.Value("right", ["guess", "c0"], np.eye(2)),
    ]
    # The best guess is the sign itself. The other six causes all stay silent with this chance.
    silent = 0.75**6
    assert dn.solve(dn.Network(nodes)).value == close(0.5 * silent + 0.5 * (1 - 0.5 * silent))


def test_a_constraint_holds_below_a_chain_with_more_paths_than_a_float_can_count():
    states = [str(n) for n in range(64)]
    chain = [dn.Chance("h0", states, table=np.full(64, 1 / 64))]
    chain += [
        dn.Chance(f"h{n}", states, [f"h{n - 1}"], np.full((64, 64), 1 / 64)) for n in range(1, 200)
    ]
    nodes = [
        *chain,
        dn.Decision("d", ["no", "yes"]),
        dn.Chance(
            "x", ["no", "yes"], ["d", "h199"], {"no": "no", "yes": {"0": "no", "else": [0.5, 0.5]}}
        ),
        dn.Decision("e", ["no", "yes"], ["x", "d"]),
        dn.Value("gain", ["d"], [0, 10]),
    ]
    net = dn.Network(nodes, constraints={"safe": "x + e <= 0"}, recall="perfect")
    assert dn.solve(net).value == 0


def flat(**settings):
    nodes = [
        dn.Chance("s", ["a", "b"], ["s@-1", "d@-1"], [0.5, 0.5], first="a"),
        dn.Decision("d", ["x", "y"], ["s"]),
        dn.Value("v", ["d"], [12, 6], per="year"),
    ]
    return dn.Network(nodes, stage_length="1 month", recall="perfect", **settings)


def test_a_rate_is_written_as_a_reward_for_one_stage_and_an_average_is_refused(tmp_path):
    dn.save(flat(stages=3), tmp_path / "m.mdp")
    assert dn.solve(dn.load(tmp_path / "m.mdp")).value == close(3)
    with pytest.raises(dn.ModelError, match="average"):
        dn.save(flat(horizon="average"), tmp_path / "m.mdp")


def test_a_horizon_in_time_goes_with_a_distribution():
    nodes = [
        dn.Chance("x", distribution="normal(2, 1)", at="start"),
        dn.Value("v", ["x"], formula="x"),
    ]
    assert dn.solve(dn.Network(nodes, horizon="3 years")).value == pytest.approx(6, abs=0.01)


def test_two_nodes_of_one_name_are_refused_beside_tests():
    nodes = [
        dn.Chance("c", **COIN),
        dn.Decision("d", ["x"]),
        dn.Value("u", table=1),
        dn.Value("u", table=2),
    ]
    with pytest.raises(dn.ModelError, match="another node has this name"):
        dn.Network(nodes, tests={"t": {"reveals": "c", "cost": 1}})


def test_cases_are_counted_from_the_column_with_the_very_name(tmp_path):
    nodes = [dn.Chance(name, ["no", "yes"]) for name in "Aa"]
    net = dn.Network(nodes, learn_from={"A": ["no"] * 8, "a": ["yes"] * 8})
    assert (net["A"].table[0], net["a"].table[0]) == (close(0.9), close(0.1))
    with pytest.raises(dn.ModelError, match="more than one column"):
        written(tmp_path, "chance: {A: {states: [no, yes], learn_from: c.csv}}", c="A,A\nno,yes\n")


def test_a_last_target_may_be_called_total(tmp_path):
    (tmp_path / "t.csv").write_text("name,outcome,count,of\nMen,x == yes,1,4\nTotal,x == yes,3,9\n")
    assert [each.of for each in dn.load_targets(tmp_path / "t.csv")] == [4, 9]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "tables: {r: {by: age, rows: {60-64: 1, 66-74: 2}}}\nvalues: {v: {formula: r(67)}}",
            "no row has age",
        ),
        (
            "values:\n  a: &a {table: 1}\n  b: &b {table: 2}\n  c:\n    <<: *a\n    <<: *b",
            "repeated",
        ),
        ("stages: 2\nduration: {given: [first], table: 1}\nvalues: {v: {table: 1}}", "'first'"),
    ],
)
def test_what_would_be_misread_is_refused(text, words, tmp_path):
    with pytest.raises(dn.ModelError, match=words):
        written(tmp_path, text)


def test_a_spreadsheet_may_be_over_a_parent_that_lists_its_missing_state(tmp_path):
    text = (
        "chance:\n  t: {states: [no, yes], table: [0.5, 0.5]}\n"
        "  r: {states: [p, q, n/a], only_if: {t: yes}, table: [0.5, 0.5]}\n"
        "values: {v: {given: r, table_from: v.csv}}"
    )
    assert dn.solve(written(tmp_path, text, v="r,value\np,4\nq,8\nn/a,2\n")).value == close(4)


def test_a_standing_test_is_paid_for_at_every_stage_beside_a_parameter():
    net = dn.load("example:toymaker").replace(parameters={"k": "uniform(0, 1)"})
    test = dn.Test("market", sensitivity=0.9, specificity=0.9, positive="good", cost=1)
    assert dn.voi(net, [test, "k"]).cost == close(math.fsum(0.9**stage for stage in range(4)))


def test_draws_are_printed_with_the_criteria_that_were_named():
    values = [dn.Value(name, ["d"], [0, "p"], criterion=name) for name in ("one", "two", "three")]
    criteria = {"one": {"weight": -1}, "two": {"weight": 2}, "three": {"weight": 3}}
    nodes = [dn.Decision("d", ["no", "yes"]), *values]
    net = dn.Network(nodes, criteria=criteria, parameters={"p": "uniform(0, 1)"})
    assert "three" in str(dn.psa(net, 200, cost="one", effect="three"))


def test_an_amount_that_depends_only_on_states_can_be_drawn():
    nodes = [
        dn.Chance("sign", **COIN),
        dn.Decision("amount", given=["sign"], range=[0, 10]),
        dn.Value("loss", ["sign", "amount"], ["-(amount - 2)^2", "-(amount - 7)^2"]),
    ]
    assert "amount" in dn.solve(dn.Network(nodes)).draw().svg()


def test_an_event_keeps_its_uncertain_amount_in_every_draw():
    nodes = [
        dn.Chance("kind", ["a", "b"], table=[0.5, 0.5], at="start"),
        dn.Chance("x", ["well", "ill"], ["x@-1"], [[0, 1], [0, 1]], first="well"),
        dn.Value("admission", table="fee", on={"x": {"to": "ill"}}),
    ]
    net = dn.Network(nodes, stages=2, parameters={"fee": "uniform(500, 1000)"})
    runs = dn.simulate(net, {}, 200, given={"kind": "a"})
    assert runs.totals.tolist() == close(runs.states["fee"].tolist())


def test_a_parameter_of_a_move_varies_beside_a_duration():
    """The second stage starts after 2 lengths, and earns 10 with the chance p."""
    nodes = [
        dn.Decision("go", ["yes", "no"], at="start"),
        dn.Chance("x", ["out", "in"], ["x@-1"], [["rest", "p"], [0, 1]], first="out"),
        dn.Value("gain", ["x", "go"], [[0, 0], [10, 0]]),
    ]
    duration = {"given": ["x"], "table": [2, 1]}
    parameters = {"p": "uniform(0.2, 0.6)"}
    net = dn.Network(nodes, stages=2, discount=0.9, duration=duration, parameters=parameters)
    found = dn.sweep(net, {"p": (0.2, 0.6)})
    assert list(found.values) == close([10 * 0.81 * p for p in found.points])
