"""Which files a command may replace, and that every file of an earlier release still opens."""

import csv
import os

import pytest

import decisionnet as dn
from benchmarks.families import CORPUS

from support import close, command

RELEASED = CORPUS.parent / "released"
MINE = "# Written by hand.\n"
MODEL = """parameters:
  gain: {draws_from: draws.csv}
criteria: {cost: -1, effect: 10}
decisions:
  d: {options: [a, b]}
values:
  bill: {given: d, table_from: costs.csv, criterion: cost}
  health: {given: d, table: [0, gain], criterion: effect}
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "m.yaml").write_text(MODEL)
    (tmp_path / "costs.csv").write_text("d,value\na,1\nb,2\n")
    (tmp_path / "draws.csv").write_text("gain\n" + "\n".join(map(str, range(20))))
    return lambda line: command(*line.split(), cwd=tmp_path)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("convert m.yaml", "mine.yaml"),
        ("convert m.yaml", "mine.xdsl"),
        ("examples oil", "mine.yaml"),
        ("examples oil", "mine.json"),
        ("solve m.yaml --save-policy", "mine.yaml"),
        ("solve m.yaml --save-policy", "mine.csv"),
        ("solve m.yaml --save-policy", "mine.xlsx"),
    ],
)
def test_a_model_or_policy_replaces_a_file_only_by_force(run, tmp_path, line, name):
    (tmp_path / name).write_text(MINE)
    before = contents(tmp_path)
    refused = run(f"{line} {name}")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "--force" in refused.stderr
    assert contents(tmp_path) == before
    assert run(f"{line} {name} --force").returncode == 0
    assert contents(tmp_path)[name] != before[name]


def test_a_round_trip_keeps_the_source_and_a_policy_is_kept_too(run, tmp_path):
    assert run("examples hiv mine.yaml").returncode == 0
    assert run("convert mine.yaml mine.xdsl").returncode == 0
    (tmp_path / "policy.yaml").write_text("policy: {d: a}")
    before = contents(tmp_path)
    assert run("convert mine.xdsl mine.yaml").returncode == 2
    assert run("solve m.yaml --save-policy policy.yaml").returncode == 2
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["policy.csv", "policy.xlsx"])
@pytest.mark.parametrize("first", ["example:oil", "example:tiger"])
def test_a_policy_table_replaces_an_earlier_one(run, tmp_path, first, name):
    assert run(f"solve {first} --save-policy {name}").returncode == 0
    before = contents(tmp_path)[name]
    assert run(f"solve m.yaml --save-policy {name}").returncode == 0
    assert contents(tmp_path)[name] != before


@pytest.mark.parametrize(
    "line",
    [
        "report example:party -o out.html",
        "draw m.yaml -o out.dot",
        *[f"{name} m.yaml --save out.csv" for name in ("cea", "psa", "risk", "sensitivity", "voi")],
    ],
)
def test_a_page_picture_or_table_replaces_the_named_file(run, tmp_path, line):
    out = tmp_path / line.split()[-1]
    out.write_text(MINE)
    assert run(line).returncode == 0
    assert out.read_text(encoding="utf-8") != MINE


@pytest.mark.parametrize(
    "line",
    [
        *[f"{name} m.yaml --save costs.csv" for name in ("cea", "risk", "sensitivity", "voi")],
        "psa m.yaml --save draws.csv",
        "solve m.yaml --save-policy costs.csv --force",
        "solve m.yaml --save-policy m.yaml --force",
        "convert m.yaml ./m.yaml --force",
        "report m.yaml -o link.html",
    ],
)
def test_nothing_replaces_a_file_that_the_model_reads(run, tmp_path, line):
    (tmp_path / "link.html").symlink_to("m.yaml")
    before = contents(tmp_path)
    done = run(line)
    assert done.returncode == 2
    assert "the model is read from" in done.stderr
    assert contents(tmp_path) == before


def test_a_risk_profile_does_not_replace_the_policy_that_it_follows(run, tmp_path):
    assert run("solve m.yaml --save-policy plan.csv").returncode == 0
    before = contents(tmp_path)
    assert run("risk m.yaml plan.csv --save plan.csv").returncode == 2
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("report m.yaml", "m.html"),
        ("draw m.yaml", "m.svg"),
        ("draw m.yaml --policy", "m-policy.svg"),
        ("examples oil --force", "oil.yaml"),
        ("examples oil . --force", "oil.yaml"),
    ],
)
def test_a_name_that_was_not_given_replaces_nothing(run, tmp_path, line, name):
    (tmp_path / name).write_text(MINE)
    done = run(line)
    assert done.returncode == 2
    assert f"{name} is already there" in done.stderr
    assert (tmp_path / name).read_text() == MINE


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "out.yaml")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        dn.save(dn.load("example:party"), pipe)
        assert reader.read().startswith(b"format: 1")
    assert pipe.is_fifo()


@pytest.mark.corpus
def test_every_released_file_opens_and_has_its_value():
    opened = set()
    for index in RELEASED.glob("*/VALUES.tsv"):
        for row in csv.DictReader(index.read_text(encoding="utf-8").splitlines(), delimiter="\t"):
            model = index.with_name(row["model"])
            policy = index.with_name(row["policy"])
            net = dn.load(model)
            expected = float(row["policy_value"])
            value = dn.evaluate(net, dn.load_policy(policy, net), base_case=True)
            assert value == close(expected, 1e-9 * abs(expected)), policy.name
            opened |= {index, model, policy}
    assert len(opened) > 30
    assert opened == set(RELEASED.glob("*/*"))
