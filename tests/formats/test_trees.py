"""SilverDecisions' trees and OpenMarkov's decision analysis networks."""

import csv
import json

import pytest

import decisionnet as dn

from support import CORPUS, SAMPLES, close


def published(folder, is_wanted):
    listing = CORPUS / folder / "VALUES.tsv"
    lines = listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []
    return [
        pytest.param(f"{folder}/{row['file']}", place, float(value), id=f"{row['file']}-{place}")
        for row in csv.DictReader(lines, delimiter="\t")
        if is_wanted(row["file"])
        for place, value in enumerate(row["value"].split())
    ]


PUBLISHED = [
    *published("openmarkov", lambda name: name.startswith("DAN") and ".v" not in name),
    *published("silverdecisions", lambda _: True),
]


@pytest.mark.corpus
def test_the_published_values_are_found():
    assert len(PUBLISHED) == 17


@pytest.mark.corpus
@pytest.mark.parametrize(("name", "place", "value"), PUBLISHED)
def test_each_published_value(name, place, value, tmp_path):
    net = dn.load(f"{CORPUS / name}#{place + 1}" if place else CORPUS / name)
    right = pytest.approx(value, rel=1e-8)
    best = dn.solve(net)
    assert (best.value, best.exact) == (right, True)
    dn.save(net, tmp_path / "own.yaml")
    assert dn.evaluate(dn.load(tmp_path / "own.yaml"), best.policy) == right
    assert dn.decision_tree(net, most=4).root.total == right


def test_a_decision_analysis_network_reveals_only_what_its_links_say():
    # Inspecting costs 1, and is right nine times in ten.
    best = dn.solve(dn.load(SAMPLES / "inspect.pgmx"))
    assert best.value == close(-1 + 0.6 * 0.9 * 20 - 0.4 * 0.1 * 30)


def test_a_revelation_by_a_state_that_does_not_exist_is_refused(tmp_path):
    text = (SAMPLES / "inspect.pgmx").read_text()
    wrong = text.replace(
        '<RevelationCondition><State name="yes"', '<RevelationCondition><State name="y"'
    )
    (tmp_path / "wrong.pgmx").write_text(wrong)
    with pytest.raises(dn.ModelError, match=r"wrong.pgmx:\d+: node 'inspect': .*no state 'y'"):
        dn.load(tmp_path / "wrong.pgmx")


def test_a_tree_keeps_its_parameters():
    net = dn.load(SAMPLES / "launch.json")
    assert dn.solve(net).value == close(-40 + 0.3 * 200 + 0.35 * 50 + 0.35 * 10)
    assert dn.solve(net.with_parameters({"hit": 0.1})).value == close(15)


def changed(folder, change):
    document = json.loads((SAMPLES / "launch.json").read_text())
    change(document)
    (folder / "tree.json").write_text(json.dumps(document, indent=1))
    return dn.load(folder / "tree.json")


def first_edge(document):
    return document["data"]["trees"][0]["childEdges"][0]


def test_both_payoffs_count_by_the_files_weight(tmp_path):
    def weigh(document):
        document["rule"] = "max-min"
        document["data"]["defaultCriterion1Weight"] = 2

    best = dn.solve(changed(tmp_path, weigh))
    assert best.value == close(2 * 41 - 12)


def test_a_random_draw_becomes_an_uncertain_parameter(tmp_path):
    code = "hit = random(0.2, 0.6)\nprize = 200"
    net = changed(tmp_path, lambda document: document["data"].update(code=code))
    assert dn.solve(net).value == close(-40 + 0.4 * 200 + 0.3 * 60, 1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: first_edge(d).update(payoff="evaluate(prize)"), r"tree.json:\d+: .*evaluate"),
        (lambda d: first_edge(d).update(payoff="prise"), "'prise'"),
        (lambda d: first_edge(d).update(childNode=[]), "expected a mapping"),
        (lambda d: d["data"].update(trees=[]), "no tree"),
        (lambda d: d["data"].update(code="f(x) = f(x)\nhit = f(1)"), "'f'"),
        (lambda d: d.update(rule="best"), "'best'"),
    ],
)
def test_a_wrong_tree_says_what_is_wrong(change, message, tmp_path):
    with pytest.raises(dn.ModelError, match=message):
        changed(tmp_path, change)
