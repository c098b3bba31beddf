"""Structure from the graph alone, against networkx and the definitions; and transformations."""

import itertools
from dataclasses import replace

import networkx as nx
import pytest

import decisionnet as dn
from benchmarks import families
from decisionnet.graph import bayes_ball

from generators import random_network, random_policy
from judge import Judge, knowledge, optimum
from support import close


def networks(count, **shape):
    for seed in range(count):
        recall = ["perfect", "as-drawn", "as-drawn", None][seed % 4]
        try:
            yield seed, random_network(seed, recall, **shape)
        except dn.ModelError:
            assert recall is None


def digraph(net):
    graph, known = nx.DiGraph(), knowledge(net)
    graph.add_nodes_from(net.names)
    graph.add_edges_from((p, n.name) for n in net.nodes for p in known.get(n.name, n.given))
    return graph


def test_separation_agrees_with_networkx():
    for seed in range(200):
        net = random_network(seed, "as-drawn", chance=(6, 9), values=(0, 0))
        graph, ours = digraph(net), net.graph
        target, *others = [net.names[(seed + 3 * i) % len(net.names)] for i in range(3)]
        known = set(others) - {target}
        reach = bayes_ball(
            ours.kinds, ours.parents, ours.children, [net.numbers[target]],
            {net.numbers[name] for name in known}.__contains__,
        )  # fmt: skip
        for name in set(net.names) - {target}:
            linked = not nx.is_d_separator(graph, {name}, {target}, known - {name})
            assert (net.numbers[name] in reach.observed | reach.connected) == linked, seed


def downstream(graph, decision):
    moral = nx.moral_graph(graph)
    moral.remove_nodes_from(list(graph.predecessors(decision)))
    return nx.node_connected_component(moral, decision)


def decomposable(graph, decisions):
    for decision in decisions:
        below, others = downstream(graph, decision), decisions - {decision}
        if below.isdisjoint({*others, *[p for d in others for p in graph.predecessors(d)]}):
            body = graph.copy()
            body.remove_nodes_from(below - {decision})
            return decomposable(body, others)
    return not decisions


def test_zhangs_properties_follow_his_definitions():
    seen = set()
    for seed, net in networks(600, decisions=(1, 4)):
        graph, analysis = digraph(net), dn.analyze(net)
        sets = {d: downstream(graph, d) for d in net.decisions}
        pairs = itertools.combinations(net.decisions, 2)
        expected = {
            "regular": all(nx.has_path(graph, a, b) or nx.has_path(graph, b, a) for a, b in pairs),
            "smooth": not any(
                graph.has_edge(y, p) for d in sets for y in sets[d] for p in graph.predecessors(d)
            ),
            "normal": all(nx.has_path(graph, d, v) for d in sets for v in sets[d] & {*net.values}),
            "stepwise_decomposable": decomposable(graph, set(net.decisions)),
        }
        assert {name: getattr(analysis, name) for name in expected} == expected, seed
        assert analysis.soluble or not analysis.stepwise_decomposable
        assert analysis.soluble == (not analysis.coupled) == (not analysis.untangling_arcs), seed
        seen |= expected.items()
    assert len(seen) == 8


def with_arcs(net, added=(), removed=()):
    decisions = [
        replace(
            net[d],
            given=[p for p in net[d].given if (p, d) not in removed]
            + [p for p, e in added if e == d],
        )
        for d in net.decisions
    ]
    return net.replace(*decisions)


def test_untangling_arcs_make_a_network_soluble():
    tried = 0
    for seed in range(300):
        net = random_network(seed, "as-drawn", decisions=(2, 4), values=(1, 3))
        if arcs := dn.analyze(net).untangling_arcs:
            assert dn.analyze(with_arcs(net, added=arcs)).soluble, seed
            tried += 1
    assert tried > 50


@pytest.mark.slow
def test_removing_what_is_removable_keeps_the_optimum():
    removed = 0
    for seed, net in networks(400, values=(1, 3)):
        analysis, pruned = dn.analyze(net), dn.prune(net)
        assert set(pruned.names) == set(net.names) - set(analysis.barren_nodes)
        if (expected := optimum(net)) is not None:
            assert optimum(with_arcs(net, removed=analysis.removable_arcs)) == close(expected), seed
            assert optimum(pruned) == close(expected), seed
            removed += len(analysis.removable_arcs)
        policy = random_policy(pruned, seed)
        idle = {d: dn.solve(net).policy[d] for d in net.decisions if d not in pruned}
        assert Judge(net).earns({**policy, **idle}) == close(Judge(pruned).earns(policy)), seed
    assert removed > 200


def test_arcs_called_harmless_add_nothing():
    for seed in range(200):
        net = random_network(seed, "as-drawn", decisions=(2, 3), values=(1, 3))
        analysis, everything = dn.analyze(net), knowledge(net, remember=True)
        useful = {
            d: [p for p in seen if p in net[d].given or not analysis.is_harmless(p, d)]
            for d, seen in everything.items()
        }
        optima = [optimum(net, known=known) for known in (everything, useful)]
        assert None in optima or optima[0] == close(optima[1]), seed


def same_values(net, changed, seed):
    for trial in range(3):
        policy = random_policy(net, 10 * seed + trial)
        assert Judge(changed).earns(policy) == close(Judge(net).earns(policy)), seed


def test_reversing_an_arc_keeps_the_value_of_every_policy():
    reversals = refusals = 0
    for seed, net in networks(150):
        arcs = [(p, name) for name in net.chance for p in net[name].given if p in net.chance]
        for parent, child in arcs[:2]:
            try:
                changed = dn.reverse_arc(net, parent, child)
            except dn.ModelError as error:
                assert "another path leads" in str(error)  # noqa: PT017
                refusals += 1
                continue
            assert child in changed[parent].given
            same_values(net, changed, seed)
            reversals += 1
    assert reversals > 100
    assert refusals > 5


@pytest.mark.slow
def test_smoothing_keeps_the_value_of_every_policy():
    smoothed = 0
    for seed, net in networks(1500, decisions=(1, 3), values=(1, 2)):
        analysis = dn.analyze(net)
        if analysis.stepwise_decomposable and not analysis.smooth:
            changed = dn.smooth(net)
            assert dn.analyze(changed).smooth, seed
            same_values(net, changed, seed)
            smoothed += 1
    assert smoothed > 50


def test_fixing_a_decision_keeps_the_value_of_every_policy_that_follows_its_rule():
    for seed, net in networks(200, decisions=(1, 3)):
        policy, name = random_policy(net, seed), net.decisions[seed % len(net.decisions)]
        fixed = dn.fix_decision(net, name, policy[name])
        others = {decision: rule for decision, rule in policy.items() if decision != name}
        assert dn.evaluate(fixed, others) == close(Judge(net).earns(policy)), seed
    with pytest.raises(dn.ModelError, match="no allowed choice"):
        dn.fix_decision(dn.load("example:oil"), "drill", {"table": {"yes": "no"}})


def sketch(net):
    return net.replace(*[replace(net[name], table=None) for name in (*net.chance, *net.values)])


def test_a_sketch_is_analysed_like_the_whole_model():
    for _, net in networks(60):
        assert dn.analyze(sketch(net)) == dn.analyze(net)
        assert dn.analyze(net).method == dn.solve(net).method or not dn.analyze(net).soluble


def test_the_networks_of_the_thesis():
    oil = dn.analyze(dn.load("example:oil"))
    assert (oil.solution_order, oil.smooth) == (("drill", "test"), False)
    assert oil.requisite == {"test": (), "drill": ("test", "result")}
    departments = dn.analyze(dn.load("example:oil-and-gas"))
    assert (departments.regular, departments.stepwise_decomposable) == (False, True)
    assert departments.forgotten == {}
    assert dn.analyze(dn.load("example:agents")).coupled == (
        ("agent 1 reports", "agent 2 reports"),
    )
    agents = dn.analyze(dn.load("example:agents"))
    assert not agents.is_harmless("agent 1 sees", "agent 2 reports")
    assert not agents.is_harmless("agent 2 sees", "agent 1 reports")
    assert departments.is_harmless("gas market", "oil sale")
    pig = dn.analyze(families.pig(3, "as-drawn"))
    assert pig.coupled == (("treat0", "treat1", "treat2"),)
    assert pig.forgotten["treat1"] == ("test0", "treat0")


@pytest.mark.slow
@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
def test_a_long_chain(recall):
    analysis = dn.analyze(families.chain(2, 3000, recall))
    assert analysis.smooth
    assert analysis.normal
    assert analysis.stepwise_decomposable


def test_a_plan_over_the_limit_is_costed_anyway():
    analysis = dn.analyze(families.pig(20, "perfect"))
    assert not analysis.fits
    assert analysis.memory > 8 * 2**40
