"""Groups of decisions in a row, against enumeration."""

from types import SimpleNamespace

import numpy as np
import pytest

import decisionnet as dn
from decisionnet.budget import Budget
from decisionnet.solvers.coupled.in_turn import last_group
from decisionnet.solvers.planner import PLANNER
from decisionnet.solvers.plans import GroupsInTurn

from generators import random_probabilities
from support import CORPUS, close

TWO = ["a", "b"]


def in_a_row(seed, count=2, *, lacking=False, evidence=False):
    """Pairs of agents. Each pair knows the state that the pair before has led to."""
    rng = np.random.default_rng(seed)
    nodes = []

    def chance(name, *given):
        table = random_probabilities(rng, [2] * (len(given) + 1))
        nodes.append(dn.Chance(name, TWO, given, table))

    for n in range(count):
        chance(f"h{n}", *([f"s{n}"] if n and not evidence else []))
        chance(
            f"s{n}", *([f"a{n - 1}", f"b{n - 1}"] if n else []), *[f"h{n}"] * (evidence and not n)
        )
        chance(f"x{n}", f"h{n}")
        forbidden = {"a": {f"s{n}": "b"}} if seed % 3 == 0 else None
        nodes.append(dn.Decision(f"a{n}", TWO, [f"s{n}", f"x{n}"], forbidden))
        nodes.append(dn.Decision(f"b{n}", TWO, [] if lacking and n else [f"s{n}"]))
        given = [f"h{n}", f"s{n}", f"a{n}", f"b{n}"]
        nodes.append(dn.Value(f"v{n}", given, rng.normal(0, 5, [2] * 4)))
    return dn.Network(nodes, recall="as-drawn")


@pytest.fixture(autouse=True)
def _few_policies_are_very_few(monkeypatch):
    def has_few(group):
        return len(group.graph.decisions) <= 2

    monkeypatch.setattr("decisionnet.solvers.planner.has_few_policies", has_few)


@pytest.mark.parametrize("evidence", [False, True])
def test_the_split_agrees_with_enumeration(evidence):
    for seed in range(15):
        net = in_a_row(seed, evidence=evidence)
        best = dn.solve(net)
        expected = dn.solve(net, method="enumeration").value
        assert (best.method, best.exact) == ("groups-in-turn", True), seed
        assert (best.value, dn.evaluate(net, best.policy)) == close((expected, expected)), seed
    assert dn.analyze(net).method == "groups-in-turn"


def test_no_split_is_made_where_a_member_lacks_what_the_others_share():
    for seed in range(8):
        net = in_a_row(seed, lacking=True)
        best = dn.solve(net)
        assert best.method != "groups-in-turn", seed
        assert best.value == close(dn.solve(net, method="enumeration").value, 1e-7), seed


def test_what_each_search_leaves_unproven_is_added_up():
    def with_slack(problem, budget):
        return PLANNER.optimise_plain(problem, budget)._replace(slack=0.25)

    problem = in_a_row(1, 3).problem
    with Budget.start() as budget:
        planner = SimpleNamespace(optimise_plain=with_slack)
        best = GroupsInTurn(problem, last_group(problem), budget, planner).run(None)
    assert best.slack == 3 * 0.25


def test_many_groups_need_no_deep_recursion():
    net = in_a_row(1, 120)
    best = dn.solve(net)
    assert best.exact
    assert dn.evaluate(net, best.policy) == close(best.value, 1e-8)


@pytest.mark.corpus
def test_the_twenty_groups(monkeypatch):
    monkeypatch.undo()
    best = dn.solve(dn.load(CORPUS.parent / "faults" / "groups-in-a-row.yaml"))
    assert (round(best.value, 4), best.exact) == (240.5703, True)
