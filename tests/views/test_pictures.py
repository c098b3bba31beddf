"""Pictures, and how things display themselves in a notebook."""

import html
import io
import re
import subprocess
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import decisionnet as dn
from decisionnet.questions.policy_tree import policy_tree

from generators import AWKWARD, awkward_network, random_findings, random_network
from judge import Judge
from support import ROOT, close, command

DOCS = ROOT / "docs"


def texts(picture):
    root = ET.fromstring(picture.svg())
    assert not [each for each in root.iter() if each.tag.endswith("script")]
    return [each.text or "" for each in root.iter() if each.tag.endswith("}text")]


@pytest.mark.slow
def test_the_gallery_is_what_its_script_makes(tmp_path):
    subprocess.run([sys.executable, "-W", "error", DOCS / "make_gallery.py", tmp_path], check=True)
    assert (tmp_path / "gallery.md").read_bytes() == (DOCS / "gallery.md").read_bytes()
    made = {path.name for path in (tmp_path / "gallery").iterdir()}
    # The screenshot has a script of its own.
    assert made | {"workbench.png"} == {path.name for path in (DOCS / "gallery").iterdir()}


def test_the_wildcatters_tree():
    net = dn.load("example:oil")
    policy = dn.solve(net).policy
    tree = policy_tree(net, policy)
    assert (tree.choices, tree.total, tree.sees) == ([("test", "yes")], close(22.5), "result")
    assert [(b.states, b.chance, b.choices) for b in tree.branches] == [
        (("no structure",), close(0.41), [("drill", "no")]),
        (("open", "closed"), close(0.59), [("drill", "yes")]),
    ]
    assert policy_tree(net, policy, merge=False).branches[-1].total == close(77.5)


@pytest.mark.parametrize("stages", [200, "infinite"])
def test_the_tree_of_a_long_model_counts_the_stages_that_it_leaves_off(stages):
    nodes = [
        dn.Chance("x", ["low", "high"], table=[0.25, 0.75]),
        dn.Decision("d", ["rest", "work"], ["x"]),
        dn.Value("v", ["x", "d"], [[1, 0], [1, 5]]),
    ]
    net = dn.Network(nodes, stages=stages, discount=0.99, recall="perfect")
    later = 4 * (0.99 - (0 if stages == "infinite" else 0.99**stages)) / 0.01
    tree = policy_tree(net, dn.solve(net).policy, depth=1)
    assert [branch.total for branch in tree.branches] == close([1 + later, 5 + later])


@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
def test_every_branch_against_the_joint_table(recall):
    splits = 0
    for seed in range(120):
        net = random_network(
            seed, recall, chance=(2, 6), decisions=(1, 3), values=(1, 3), density=0.6
        )
        given = random_findings(net, seed) if seed % 3 == 0 else {}
        judge, policy = Judge(net, given), dn.solve(net, given=given).policy
        waiting = [(policy_tree(net, policy, depth=9), judge.follow(policy))]
        for branch, joint in waiting:
            assert branch.total == close((joint * judge.utility).sum() / joint.sum()), seed
            for decision, option in branch.choices:
                assert not (
                    joint * judge.spread(np.array(net[decision].options) != option, [decision])
                ).any()
            for each in branch.branches:
                there = joint * judge.spread(
                    np.isin(net[branch.sees].states, each.states), [branch.sees]
                )
                assert each.chance == close(there.sum() / joint.sum()), seed
                waiting.append((each, there))
        splits += len(waiting) > 1
    assert splits > 20


def awkward_results():
    net, staged = awkward_network(), awkward_network(stages=2)
    drawn = dn.psa(net, 200, studies=dn.Study(AWKWARD[5], 5))
    return [
        (net, {"tails": True, "removable": True}),
        (staged, {}),
        (dn.solve(net), {}),
        (dn.solve(staged), {"kind": "stages"}),
        (dn.voi_table(net), {}),
        (dn.voi_timing(net), {}),
        (dn.voi_order(net), {}),
        (dn.voi_curve(staged, AWKWARD[0], by="stage"), {}),
        (dn.risk_profile(net), {}),
        (dn.sensitivity(net), {}),
        (dn.sweep(net, AWKWARD[5]), {}),
        (dn.sweep(net, [AWKWARD[5], "k"], points=3), {}),
        (dn.cost_effectiveness(net), {}),
        *[(drawn, {"kind": kind}) for kind in ("bars", "studies", "plane", "acceptability")],
    ]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:No installed font")
def test_awkward_names_stay_text_in_every_picture():
    from PIL import Image

    seen = ""
    for subject, options in awkward_results():
        picture = subject.draw(**options)
        shown = "".join(texts(picture)).replace(" ", "")
        assert any(name.replace(" ", "") in shown for name in AWKWARD), (subject, options)
        assert "\x1b" not in shown
        assert Image.open(io.BytesIO(picture.png())).convert("L").getextrema()[0] < 100
        seen += shown
    assert all(name.replace(" ", "") in seen for name in AWKWARD)


def test_awkward_names_stay_text_in_dot_mermaid_and_the_terminal(tmp_path):
    import pygraphviz

    net = awkward_network()
    drawn = ET.fromstring(pygraphviz.AGraph(net.draw().dot()).draw(format="svg", prog="dot"))
    labels = sorted(each.text for each in drawn.iter() if each.tag.endswith("}text"))
    assert labels == sorted(node.name.replace("\x1b", "\\x1b") for node in net)
    inside = [line.split('"')[1:-1] for line in net.draw().mermaid().splitlines() if '"' in line]
    assert sorted(html.unescape(text.replace("#", "&#")) for (text,) in inside) == labels
    dn.save(net, tmp_path / "net.yaml")
    printed = "".join(
        command(each, tmp_path / "net.yaml").stdout
        for each in ("solve", "voi", "risk", "sensitivity", "cea", "psa")
    )
    assert all(name in printed for name in AWKWARD)
    assert "\x1b" not in printed


def test_removable_arcs_tails_and_lagged_arcs():
    net = dn.load("example:oil").replace(
        dn.Chance("coin", ["h", "t"], table=[0.5, 0.5]),
        dn.Decision("test", ["yes", "no"], ["coin"]),
    )
    diagram = net.draw(removable=True, tails="drill").diagram
    names = [box.lines[0] for box in diagram.boxes]
    assert [(names[a.source], names[a.target]) for a in diagram.arrows if a.style == "dotted"] == [
        ("coin", "test")
    ]
    assert {box.lines[0] for box in diagram.boxes if box.outline} == {
        "oil",
        "result",
        "drill",
        "payoff",
    }
    assert [box.lines[0] for box in dn.load("example:pig").draw().diagram.boxes if box.faded] == [
        "health 1 month earlier",
        "treat 1 month earlier",
    ]


def test_a_large_model_is_summarised():
    chain = [
        dn.Chance(f"x{i}", ["a", "b"], [f"x{i - 1}"] * bool(i), [0.5, 0.5]) for i in range(3000)
    ]
    shown = texts(dn.Network([*chain, dn.Value("v", ["x2999"], [0, 1])]).draw())
    assert {"v", "x2999"} < set(shown)
    assert "2,941 more nodes" in " ".join(shown)


def test_everything_displays_itself_in_a_notebook():
    net, tiger = awkward_network(), dn.load("example:tiger").replace(stages=3)
    best, drawn = dn.solve(net), dn.psa(net, 50)
    subjects = [
        *[subject for subject, _ in awkward_results()],
        *(best.policy, best.policy[AWKWARD[2]], dn.evaluate(net, best.policy), net.parameters),
        *(dn.voi(net, AWKWARD[0]), dn.analyze(net), dn.condense(net), dn.derivatives(net)),
        *(
            dn.simulate(net, best.policy),
            dn.value_of_control(net, AWKWARD[0]),
            dn.max_voi(net, AWKWARD[0]),
        ),
        *(dn.what_to_buy(net, {AWKWARD[0]: 0}), drawn.evpi, drawn.acceptability, net.draw()),
        *(dn.ladder(tiger), dn.solve(tiger, method="reachable-beliefs")),
    ]
    for subject in subjects:
        shown = subject._repr_html_()
        if not isinstance(subject, dn.Network | dn.Picture | float):
            words = html.unescape(re.sub("<.*?>", " ", shown.rpartition("</svg>")[2]))
            printed = re.findall("[a-z]+", str(subject).partition("Not shown")[0])
            assert set(printed) <= {*re.findall("[a-z]+", words), "all"}, subject
            assert words.strip()
            assert not re.search("[a-z]_[a-z]", words), subject
        assert "<script" not in shown, subject


@pytest.mark.parametrize("missing", ["matplotlib", "pygraphviz"])
def test_without_the_extra_it_says_which_to_install(tmp_path, missing):
    (tmp_path / f"{missing}.py").write_text("raise ImportError")
    without = {"cwd": tmp_path, "PYTHONPATH": str(tmp_path)}
    done = command("draw", "example:oil", **without)
    assert (done.returncode, "decisionnet[pictures]" in done.stderr) == (2, True)
    assert "digraph" in command("draw", "example:oil", "--format", "dot", **without).stdout
    assert "decisionnet[pictures]" in command("report", "example:oil", **without).stdout
    assert "22.5" in (tmp_path / "oil.html").read_text(encoding="utf-8")


def test_without_the_extra_a_notebook_gets_tables(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    net = dn.load("example:oil")
    for subject in (net, dn.voi_table(net), dn.voi_order(net), dn.risk_profile(net)):
        assert "<table" in subject._repr_html_()
