"""The project's own YAML and JSON files: reading, writing, and bad input."""

import json
import tracemalloc

import numpy as np
import pytest

import decisionnet as dn

from generators import random_network
from support import close

OIL = dn.examples()["oil"].read_text(encoding="utf-8")


def load(tmp_path, content, name="model.yaml"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return dn.load(tmp_path / name)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "[0.3, 0.4, 0.3, 0]",
            "[0.3, 0.4, 0.4, 0]",
            "'result', row test=yes, oil=wet: the probabilities sum to 1.1",
        ),
        (
            "[0.3, 0.4, 0.3, 0]",
            "[-0.3, 1, 0.3, 0]",
            "row test=yes, oil=wet: a probability cannot be negative",
        ),
        (
            "[0.3, 0.4, 0.3, 0]",
            "[.nan, 0.4, 0.3, 0]",
            "row test=yes, oil=wet: expected a number, found '.nan'",
        ),
        ("wet: 50", "wet: NaN", "'payoff', row drill=yes, oil=wet: expected a number, found 'NaN'"),
        ("wet: 50", "wet: 1e999", "'1e999' is too large"),
        ("wet: 50, ", "", "row drill=yes: nothing is given for 'oil' = 'wet'"),
        ("wet: 50", "dry: 50", "node 'payoff': the key 'dry' is repeated"),
        ("wet: 50", "wett: 50", "'wett' is not a state of 'oil'. Did you mean 'wet'"),
        ("wet: 50", "wet: 50,5", "write decimals with a point"),
        ("wet: 50", 'wet: "50,5"', "write decimals with a point"),
        ("[0.5, 0.3, 0.2]", "[0,5, 0,3, 0,2]", "write decimals with a point"),
        ("[0.5, 0.3, 0.2]", "[0,5; 0,3; 0,2]", "write decimals with a point"),
        ("[drill, oil]", "[dril, oil]", "'dril', which is not a node. Did you mean 'drill'"),
        ("unit:", "units:", "unknown key 'units'. Did you mean 'unit'"),
        ("unit: k$", "format: 2", "has format 2"),
        ("unit: k$", "format: one", "version number"),
        ("recall: perfect", "recall: perfekt", "Did you mean 'perfect'"),
        ("    given: [test]", "\tgiven: [test]", "spaces, not tabs"),
        ("[dry, wet, soaking]", "dry, wet, soaking", "must be a list in brackets"),
    ],
)
def test_a_fault_has_its_file_line_node_and_row(tmp_path, old, new, message):
    line = OIL[: OIL.index(old)].count("\n") + 1
    with pytest.raises(dn.ModelError) as caught:
        load(tmp_path, OIL.replace(old, new))
    assert message in str(caught.value)
    assert str(caught.value).startswith(f"{tmp_path / 'model.yaml'}:{line}: ")


def test_a_missing_table_and_a_cycle(tmp_path):
    broken = OIL.replace("    table: [0.5, 0.3, 0.2]\n", "")
    with pytest.raises(dn.ModelError, match=r":7: node 'oil': it has no table"):
        load(tmp_path, broken)
    with pytest.raises(dn.ModelError, match="cycle: 'result' -> 'drill' -> 'test' -> 'result'"):
        load(
            tmp_path,
            OIL.replace("  test:\n", "  test:\n    given: [drill]\n").replace(
                "[test, result]", "[result]"
            ),
        )


def test_faults_in_json_have_lines_too(tmp_path):
    document = {"chance": {"c": {"states": ["a", "b"], "table": [0.5, 0.6]}}}
    with pytest.raises(dn.ModelError, match=r"json:8: node 'c': the probabilities sum to 1\.1"):
        load(tmp_path, json.dumps(document, indent="\t"), "model.json")
    with pytest.raises(dn.ModelError, match=r"json:2: .*'name' is repeated"):
        load(tmp_path, '{"name": "a",\n"name": "b"}', "model.json")
    with pytest.raises(dn.ModelError, match=r"json:2: this is not valid JSON"):
        load(tmp_path, '{"name": "a",\n"unit" "b"}', "model.json")


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 60))
ENTITIES = '<!DOCTYPE BIF [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><BIF>&b;</BIF>'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.yaml", "", "empty"),
        ("m.yaml", "# nothing\n", "empty"),
        ("m.xdsl", "\n", "empty"),
        ("m.yaml", "name: x", "no nodes"),
        ("m.yaml", "just words", "a mapping"),
        ("m.yaml", OIL.encode("utf-16-le"), "Save the file as UTF-8"),
        ("m.yaml", "name: a\nunit: \x1b", ":2: YAML cannot hold the control character"),
        ("m.yaml", "\ufeff", "empty"),
        ("m.yaml", OIL + "---\n" + OIL, "second document"),
        ("m.yaml", "a: &a [*a]", "no &a comes before"),
        ("m.yaml", LAUGHS, "aliases expand"),
        ("m.xml", ENTITIES, "entities"),
        ("m.yaml", "[" * 100_000, "nested more than 100"),
        ("m.json", "[" * 100_000, "nested more than 100"),
        ("m.xml", "<a>" * 100_000, "nested more than 100"),
        ("m.txt", OIL, "End it with"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_files_that_are_refused_in_little_memory(tmp_path, name, content, message):
    tracemalloc.start()
    with pytest.raises(dn.ModelError, match=message):
        load(tmp_path, content, name)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert used < 10 * 10**6


def test_a_model_file_never_runs_code(tmp_path):
    marker = tmp_path / "ran"
    with pytest.raises(dn.ModelError):
        load(tmp_path, f"name: !!python/object/apply:os.mkdir ['{marker}']")
    assert not marker.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["oil.YAML", "oil.json"])
def test_encodings_line_ends_and_scripts(tmp_path, encoding, name):
    dn.save(dn.load("example:oil"), tmp_path / name)
    text = (tmp_path / name).read_text(encoding="utf-8").replace("soaking", "油田 نفط")
    net = load(tmp_path, text.replace("\n", "\r\n").encode(encoding), name)
    assert (dn.solve(net).value, net["oil"].states[2]) == (close(22.5), "油田 نفط")


AWKWARD = [
    "yes",
    "null",
    "1.10",
    "010",
    "off",
    "~",
    "else",
    "rest",
    "<<",
    "a: b",
    "#1",
    "=",
    "😀",
    " x",
]


@pytest.mark.parametrize("suffix", ["yaml", "json"])
def test_names_are_kept_exactly_as_typed(tmp_path, suffix):
    net = dn.Network(
        [
            dn.Chance("no", AWKWARD, table=np.full(len(AWKWARD), 1 / len(AWKWARD))),
            dn.Chance("<<", AWKWARD, ["no"], np.eye(len(AWKWARD))),
            dn.Decision("true", AWKWARD, ["<<"]),
            dn.Value("1e3", ["no", "true"], np.eye(len(AWKWARD))),
        ]
    )
    dn.save(net, tmp_path / f"m.{suffix}")
    again = dn.load(tmp_path / f"m.{suffix}")
    assert again["no"].states == tuple(AWKWARD)
    dn.save(dn.solve(again).policy, tmp_path / f"p.{suffix}")
    rule = dn.load_policy(tmp_path / f"p.{suffix}")["true"]
    assert [rule.choose({"<<": state}) for state in AWKWARD] == AWKWARD


def test_unquoted_words_and_numbers_are_not_retyped(tmp_path):
    net = load(tmp_path, "chance: {c: {states: [yes, null, 1.10, 010], table: 1.10}}")
    assert (net["c"].states, net["c"].table[2]) == (("yes", "null", "1.10", "010"), 1)
    text = '{"chance": {"c": {"states": [true, null, 1.10], "table": [0, 0, 1]}}}'
    assert load(tmp_path, text, "m.json")["c"].states == ("true", "null", "1.10")


def test_anchors_share_a_definition(tmp_path):
    text = "chance:\n  a: &coin {states: [h, t], table: [0.5, 0.5]}\n  b: {<<: *coin, table: h}"
    assert load(tmp_path, text)["b"].table.tolist() == [1, 0]


@pytest.mark.parametrize("suffix", ["yaml", "json"])
def test_models_and_policies_come_back_whole(tmp_path, suffix):
    path = tmp_path / f"saved.{suffix}"
    for seed in range(60):
        net = random_network(seed, ["perfect", "as-drawn"][seed % 2])
        dn.save(net, path)
        again = dn.load(path)
        assert again.settings == net.settings
        for node in net.nodes:
            np.testing.assert_equal(vars(again[node.name]), vars(node))
        best = dn.solve(net)
        dn.save(best.policy, path)
        assert dn.evaluate(again, dn.load_policy(path)) == close(best.value)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "m.yaml").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(dn.ModelError, match="No space left"):
        dn.save(dn.load("example:oil"), tmp_path / "m.yaml")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
