"""Noisy tables, tables from spreadsheets, and results as spreadsheets."""

import csv
import itertools
import math

import openpyxl
import pytest

import decisionnet as dn

from support import close, command


def fever(count, **noisy):
    causes = [dn.Chance(f"c{i}", ["no", "yes"], table=[0.9, 0.1]) for i in range(count)]
    effects = {cause.name: {"yes": (i + 1) / 50} for i, cause in enumerate(causes)}
    node = dn.Chance(
        "fever", ["yes", "no"], noisy={"off": "no", "leak": 0.01, "causes": effects} | noisy
    )
    return dn.Network([*causes, node]).with_decision(
        "treat", "fever", {"yes": [0, -1], "no": [-1, 0]}
    )


def test_a_noisy_or_of_forty_causes(tmp_path):
    calm = 0.99 * math.prod(1 - 0.1 * (i + 1) / 50 for i in range(40))
    dn.save(net := fever(40), tmp_path / "model.yaml")
    assert dn.solve(dn.load(tmp_path / "model.yaml")).value == close(-min(calm, 1 - calm))
    assert set(dn.voi_table(net)) == {"fever", *[f"c{i}" for i in range(40)]}


def test_noisy_max_is_the_strongest_effect():
    levels, rows = ["none", "mild", "bad"], [[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]]
    causes = [dn.Chance(f"c{i}", ["a", "b", "c"], table=[0.5, 0.3, 0.2]) for i in range(5)]
    noisy = {"off": "none", "causes": {c.name: {"b": rows[0], "c": rows[1]} for c in causes}}
    net = dn.Network([*causes, dn.Chance("x", levels, noisy=noisy)])
    one = [0.5 * (k == 0) + 0.3 * rows[0][k] + 0.2 * rows[1][k] for k in range(3)]
    expected = dict.fromkeys(levels, 0.0)
    for effects in itertools.product(range(3), repeat=5):
        expected[levels[max(effects)]] += math.prod(one[k] for k in effects)
    assert dn.evaluate(net, {}).probabilities["x"] == close(expected)


def test_a_cause_from_the_stage_before_starts_inactive():
    noisy = {"off": "no", "leak": 0.1, "causes": {"ill@-1": {"yes": 0.5}}}
    net = dn.Network([dn.Chance("ill", ["no", "yes"], noisy=noisy)], stages=2)
    assert dn.evaluate(net, {}).by_stage()["ill"][:, 1] == close([0.1, 1 - 0.9 * 0.95])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"off": None}, "'off' names"),
        ({"leak": 2}, "from 0 to 1"),
        ({"laek": 0}, "Did you mean 'leak'"),
        ({"causes": {"c0": {"yse": 1}}}, "Did you mean 'yes'"),
        ({"causes": {"c0": 0.5}}, "which states"),
    ],
)
def test_faults_in_a_noisy_node(change, message):
    with pytest.raises(dn.ModelError, match=message):
        fever(2, **change)


MODEL = """chance:
  oil: {states: [dry, wet], table: [0.5, 0.5]}
  result: {states: [poor, good], given: [oil], table_from: test.csv}
decisions:
  drill: {options: [yes, no], given: [result]}
values:
  payoff: {given: [drill, oil], table_from: %s}
"""
PAYOFF = "drill,oil,payoff\nyes,dry,-70.5\nyes,wet,1200\nno,dry,0\nno,wet,0\n"
TEST = "oil,poor,good\ndry,0.8,0.2\nwet,0.125,0.875\n"


def load(folder, payoff=PAYOFF, test=TEST, named="payoff.csv", **options):
    for name, text in {"payoff.csv": payoff, "test.csv": test, "model.yaml": MODEL % named}.items():
        (folder / name).write_text(text, encoding="utf-8")
    return dn.load(folder / "model.yaml", **options)


@pytest.mark.parametrize(
    "text",
    [
        PAYOFF,
        "\ufeffPayoffs, by oil\r\n\r\nOil ; "
        "DRILL;Amount\r\nWet;Yes;1200\r\n;;\r\ndry;no;0\r\ndry;yes;-70,5\r\nwet;no;0\r\n",
        "drill\twet\tdry\tnote\nno\t0\t0\tsafe\nyes\t1200\t-70.5\n",
        'oil,no,yes\ndry,0,-70.5\nwet,0,"1,200"\n',
        "oil,no,yes\ndry,0,(70.50)\nwet,0,1200\n",
        "sep=;\noil;no;yes\ndry;0;-70,5\nwet;0;1.200\n",
        "oil;no;yes\ndry;0;-70,5\nwet;0;1\u00a0200,00\n",
    ],
)
def test_csv_as_people_save_it(tmp_path, text):
    net = load(
        tmp_path,
        text,
        "result;oil;probability\ngood;dry;20%\npoor;dry;0,8\npoor;wet;0,125\ngood;wet;7/8\n",
    )
    assert net["payoff"].table.tolist() == [[-70.5, 1200], [0, 0]]
    assert net["result"].table.tolist() == [[0.8, 0.2], [0.125, 0.875]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "oil;no;yes\ndry;0;-70\nwet;0;1.200\n",
            "payoff.csv:3: node 'payoff': .*decimals or for thousands",
        ),
        (PAYOFF.replace("-70.5", "-70,5"), "payoff.csv:2: .*under no heading"),
        ("oil,no,yes,,\ndry,0,-70,5\nwet,0,1,200\n", ":2: .*under no heading"),
        (PAYOFF.replace("payoff", "cost,probability"), "unclear which column"),
        (PAYOFF.replace("no,dry", "yes,dry"), ":4: .*same labels"),
        (PAYOFF.replace("no,dry,0\n", ""), "no row for drill=no, oil=dry"),
        (PAYOFF.replace("yes,wet", "yes,wte"), ":3: .*Did you mean 'wet'"),
        (PAYOFF.replace("payoff", "low,high"), "unclear which column"),
        ("-70.5,1200\n0,0\n", "payoff.csv: node 'payoff': no row is a header"),
    ],
)
def test_an_unclear_sheet_gets_its_cause(tmp_path, text, message):
    with pytest.raises(dn.ModelError, match=message):
        load(tmp_path, text)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Payoffs")
    for row in (
        ["Our payoffs"],
        [],
        [None, "Drill", "Wet", "Dry"],
        [None, "no", 0, 0],
        [],
        [None, "YES", 1200, -70.5],
    ):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert load(tmp_path, named="book.xlsx#payoffs")["payoff"].table.tolist() == [
        [-70.5, 1200],
        [0, 0],
    ]
    with pytest.raises(dn.ModelError, match="say which sheet"):
        load(tmp_path, named="book.xlsx")
    (tmp_path / "book.xlsx").write_bytes((tmp_path / "book.xlsx").read_bytes()[:-50])
    with pytest.raises(dn.ModelError, match="cannot be opened"):
        load(tmp_path, named="book.xlsx#payoffs")


def test_a_model_stays_inside_its_folder(tmp_path):
    (inner := tmp_path / "inner").mkdir()
    (outside := tmp_path / "outside.csv").write_text(PAYOFF)
    (inner / "link.csv").symlink_to(outside)
    for named in ("../outside.csv", outside, "link.csv"):
        with pytest.raises(dn.ModelError, match=r"model\.yaml:7: .*outside the model's folder"):
            load(inner, named=named)
        assert load(inner, named=named, allow_outside=True)["payoff"].table[0, 1] == 1200


def test_results_go_out_with_text_as_text(tmp_path):
    nodes = [dn.Chance("=x", ["=1+1", "-1"], table=[0.25, 0.75])]
    net = dn.Network(nodes).with_decision("d", "=x", {"@a": [4, 0], "b": [0, 2]}, ["=x"])
    policy = dn.solve(net).policy
    rows = [["d", "=1+1", "@a", 4, 0.25], ["d", "-1", "b", 2, 0.75]]
    assert dn.to_frame(policy).to_numpy().tolist() == rows
    dn.save(policy, tmp_path / "policy.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "policy.xlsx").active
    assert [[cell.value for cell in row] for row in sheet][1:] == rows
    assert sheet["B2"].data_type == "s"
    dn.save(policy, tmp_path / "policy.csv")
    written = list(csv.reader((tmp_path / "policy.csv").read_text("utf-8-sig").splitlines()))
    assert [row[1:3] for row in written[1:]] == [["'=1+1", "'@a"], ["-1", "b"]]


def test_an_information_table_goes_out(tmp_path):
    arguments = ("voi", "example:oil", "--before", "drill", "--save", tmp_path / "worth.csv")
    assert [command(*arguments).returncode for _ in range(2)] == [0, 0]
    first = next(csv.DictReader((tmp_path / "worth.csv").read_text("utf-8-sig").splitlines()))
    assert (first["of"], first["before"], float(first["value"])) == ("oil", "drill", close(32.5))
    assert len(dn.to_frame(dn.voi_timing(dn.load("example:oil"), "oil"))) == 2
