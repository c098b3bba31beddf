"""Values of information against "add the arcs and enumerate", on seeded random networks."""

import itertools
import math
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import decisionnet as dn

from generators import random_findings, random_network, random_policy, random_probabilities
from judge import Judge, canonical, descendants, optimum, told, upstream
from support import close

RECALLS = ["perfect", "as-drawn", None]


def gain(net, nodes, before, given=None):
    informed, base = optimum(net, given, told(net, nodes, before), 600), optimum(net, given)
    if informed is None or base is None:
        return None
    return base - informed if net.goal == "minimize" else informed - base


def networks(recall, count, chance=(2, 6), decisions=(1, 3)):
    for seed in range(count):
        try:
            yield seed, random_network(seed, recall, chance, decisions, values=(1, 3))
        except dn.ModelError:
            assert recall is None


def uninfluenced(net, before):
    later = [d for d in net.decisions if net.recall != "as-drawn" and upstream(net, d) & {*before}]
    return [name for name in net.chance if name not in descendants(net, [*before, *later])]


@pytest.mark.slow
@pytest.mark.parametrize("recall", RECALLS)
def test_the_table_before_every_decision_and_the_timing_table(recall):
    positive = 0
    for seed, net in networks(recall, 120):
        given = random_findings(net, seed) if seed % 3 == 0 else {}
        if not (decisions := [name for name in net.decisions if name not in given]):
            continue
        for decision in decisions:
            if not (names := uninfluenced(net, [decision])):
                continue
            table = dn.voi_table(net, decision, given=given, time_limit=0.05)
            timing = dn.voi_timing(net, names, given=given, time_limit=0.05)
            for name in names:
                if (expected := gain(net, [name], [decision], given)) is None:
                    continue
                assert dn.voi(net, name, decision, given=given).value == close(expected), seed
                for entry in (table[name], timing[name][decision]):
                    assert entry.lower - 1e-9 <= expected <= entry.upper + 1e-9, (seed, name)
                    assert entry.exact or recall != "perfect"
                positive += expected > 1e-6
    assert positive > 30


@pytest.mark.slow
@pytest.mark.parametrize("recall", RECALLS)
def test_sets_told_to_several_decisions_with_their_policies_and_reports(recall):
    positive = 0
    for seed, net in networks(recall, 200):
        before = net.decisions[seed % len(net.decisions) :][:2]
        nodes = uninfluenced(net, before)[: 1 + seed % 3]
        if not nodes or (expected := gain(net, nodes, before)) is None:
            continue
        result = dn.voi(net, nodes, before)
        judge = Judge(net, known=told(net, nodes, before))
        assert result.value == close(expected), seed
        assert judge.earns(result.policy) == close(result.baseline + judge.sign * expected), seed
        assert sum(report.probability for report in result.reports) == close(1)
        assert sum(r.probability * r.value for r in result.reports) == close(expected), seed
        assert all(result.value >= dn.voi(net, node, before).value - 1e-9 for node in nodes)
        assert 0 <= result.chance_of_change <= 1
        if len(net.decisions) == 1:
            assert (result.chance_of_change > 1e-12) == (expected > 1e-12), seed
        positive += expected > 1e-6
    assert positive > 20


def test_an_arc_that_was_removable_matters_once_more_is_known():
    coin = {"states": ["0", "1"], "table": [0.5, 0.5]}
    net = dn.Network(
        [
            dn.Chance("key", **coin),
            dn.Chance("secret", **coin),
            dn.Chance(
                "cipher",
                ["0", "1"],
                ["key", "secret"],
                {"0": [[1, 0], [0, 1]], "1": [[0, 1], [1, 0]]},
            ),
            dn.Decision("guess", ["0", "1"], ["key"]),
            dn.Value("right", ["guess", "secret"], np.eye(2)),
        ]
    )
    assert dn.analyze(net).removable_arcs == (("key", "guess"),)
    assert dn.voi(net, "cipher").value == dn.voi_table(net)["cipher"].value == close(0.5)


@pytest.mark.slow
@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
def test_influenced_nodes_against_explicit_mapping_variables(recall):
    direct = chained = 0
    for seed, net in networks(recall, 220, chance=(2, 4), decisions=(1, 2)):
        before = net.decisions[seed % len(net.decisions)]
        free = uninfluenced(net, [before])
        for node in sorted(set(net.chance) - set(free)):
            explicit = canonical(net, node, [before])
            if explicit is None or math.prod(len(s) or 1 for s in explicit[0].states) > 200_000:
                continue
            if (expected := gain(explicit[0], [explicit[1]], [before])) is None:
                continue
            result = dn.voi(net, node, before)
            assert (result.value, result.dependence) == (close(expected), "independent"), seed
            lowest, highest = result.dependence_range
            assert lowest - 1e-7 <= expected <= highest + 1e-7, seed
            through = any(p in net.chance and p not in free for p in net[node].given)
            chained += through and expected > 1e-6
            direct += not through and expected > 1e-6
    assert direct > 25
    assert chained > 5


def coupling(rng, margins):
    """A joint with these margins, from one shared uniform number and shuffled states."""
    joint = np.zeros([len(margin) for margin in margins])
    orders = [rng.permutation(len(margin)) for margin in margins]
    ends = [np.cumsum(margin[order]) for margin, order in zip(margins, orders, strict=True)]
    for low, high in itertools.pairwise(sorted({0, *np.concatenate(ends)})):
        places = [min(np.searchsorted(end, (low + high) / 2), len(end) - 1) for end in ends]
        joint[tuple(order[p] for order, p in zip(orders, places, strict=True))] += high - low
    return joint


@pytest.mark.slow
def test_every_stated_joint_falls_in_the_dependence_range():
    moved = attained = 0
    for seed, net in networks("perfect", 150, chance=(2, 4), decisions=(1, 2)):
        rng, before = np.random.default_rng(seed), net.decisions[-1]
        free = uninfluenced(net, [before])
        for node in sorted(set(net.chance) - set(free)):
            result = dn.voi(net, node, before)
            source = next(
                n
                for n in net.names
                if n in net.chance and n not in free and node in descendants(net, [n])
            )
            given = net[source].given
            table = np.moveaxis(net[source].table, given.index(before), -2)
            values = []
            for _ in range(6):
                joints = [
                    coupling(rng, margins) for margins in table.reshape(-1, *table.shape[-2:])
                ]
                joint = np.reshape(joints, table.shape[:-2] + joints[0].shape)
                stated = dn.voi(net, node, before, joint={source: joint})
                assert stated.baseline == close(result.baseline)
                values.append(stated.value)
            lowest, highest = result.dependence_range
            assert lowest - 1e-7 <= min(values) <= max(values) <= highest + 1e-7, seed
            moved += max(values) - min(values) > 1e-6
            if result.range_is_tight and table.shape == (2, 2) and highest - lowest > 1e-6:
                # With two states and two options, a shared number gives only the two extremes.
                assert all(min(abs(v - lowest), abs(v - highest)) < 1e-7 for v in values), seed
                attained += 1
    assert moved > 15
    assert attained > 2


def test_the_canonical_form_keeps_the_value_of_every_policy():
    for seed, net in networks("perfect", 60, chance=(1, 4), decisions=(1, 2)):
        form, policy = dn.canonical_form(net), random_policy(net, seed)
        assert dn.evaluate(form, policy) == close(Judge(net).earns(policy)), seed
        for name in descendants(form, form.decisions).intersection(form.chance):
            assert set(np.unique(form[name].table)) <= {0, 1}


def test_earlier_is_at_least_later_and_a_test_at_most_perfect_information():
    for seed, net in networks("perfect", 80, chance=(2, 4)):
        for name, cells in dn.voi_timing(net).items():
            for earlier, later in itertools.pairwise(cells.values()):
                assert earlier.upper >= later.lower - 1e-9 >= -1e-9, (seed, name)
            likelihood = random_probabilities(
                np.random.default_rng(seed), [len(net[name].states), 2]
            )
            if not (first := cells[net.decisions[0]]).dependence:
                once, thrice = (dn.voi(net, dn.Test(name, likelihood, repeats=n)) for n in (1, 3))
                assert once.value <= thrice.value + 1e-9 <= first.value + 2e-9, (seed, name)


def test_repeated_readings_equal_that_many_separate_nodes():
    for seed, net in networks("perfect", 40, chance=(2, 4), decisions=(1, 2)):
        for name in uninfluenced(net, net.decisions[:1])[:1]:
            likelihood = random_probabilities(
                np.random.default_rng(seed), [len(net[name].states), 3]
            )
            readings = [dn.Chance(f"r{i}", ["a", "b", "c"], [name], likelihood) for i in range(3)]
            expected = gain(net.replace(*readings), ["r0", "r1", "r2"], net.decisions[:1])
            result = dn.voi(net, dn.Test(name, likelihood, repeats=3, cost=0.5))
            assert (result.value, result.net_value) == close((expected, expected - 1.5)), seed


def with_new_tables(net, seed):
    rng = np.random.default_rng(seed)
    chances = [
        replace(net[n], table=random_probabilities(rng, net[n].table.shape)) for n in net.chance
    ]
    values = [replace(net[n], table=rng.normal(size=net[n].table.shape)) for n in net.values]
    return net.replace(*chances, *values)


@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
def test_the_order_holds_for_random_tables_and_the_top_few_are_right(recall):
    pairs = skipped = 0
    for seed, drawn in networks(recall, 150, chance=(6, 9), decisions=(1, 2)):
        before = drawn.decisions[seed % len(drawn.decisions)]
        order, net = dn.voi_order(drawn, before), with_new_tables(drawn, seed)
        table = dn.voi_timing(net, uninfluenced(net, [before]) or net.chance[:1], before)
        worth = {name: cells[before] for name, cells in table.items()}
        assert all(worth[a].upper >= worth[b].lower - 1e-9 for a, b in order.pairs), seed
        assert all(worth[name].lower < 1e-9 for name in order.zero), seed
        pairs += len(order.pairs)
        if not order.influenced:
            top = dn.voi_table(net, before, top=2)
            best = sorted((entry.value for entry in worth.values()), reverse=True)[:2]
            assert [entry.value for entry in top.values()] == close(best), seed
            skipped += top.skipped
    assert pairs > 60
    assert skipped > 20


def test_with_one_decision_the_order_is_all_that_separation_gives():

    found = 0
    for seed in range(300):
        net = random_network(seed, "as-drawn", (9, 12), (1, 1), (1, 2), density=0.2)
        (decision,), order = net.decisions, dn.voi_order(net)
        graph = nx.DiGraph([(p, node.name) for node in net.nodes for p in node.given])
        graph.add_nodes_from(net.names)
        values, known = (
            descendants(net, [decision]) & {*net.values},
            {decision, *net[decision].given},
        )
        hidden = [name for name in uninfluenced(net, [decision]) if name not in known]
        useful = [b for b in hidden if values and not nx.is_d_separator(graph, {b}, values, known)]
        assert set(order.zero) == set(uninfluenced(net, [decision])) - set(useful), seed
        for a, b in itertools.permutations(useful, 2):
            expected = nx.is_d_separator(graph, {b}, values, known | {a})
            assert order.at_least(a, b) == expected, (seed, a, b)
            found += expected
    assert found > 200


@pytest.mark.slow
@pytest.mark.parametrize("subtract_costs", [True, False])
@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
def test_the_best_purchase_against_trying_every_set(recall, subtract_costs):
    several = 0
    for seed, net in networks(recall, 100, chance=(5, 6), decisions=(1, 2)):
        rng, before = np.random.default_rng(seed), net.decisions[-1:]
        costs = {name: rng.random() / 10 for name in uninfluenced(net, before)}
        sets = [
            s
            for n in range(6)
            for s in itertools.combinations(costs, n)
            if sum(map(costs.get, s)) <= 0.15
        ]
        gains = [gain(net, list(each), before) for each in sets]
        if not costs or None in gains:
            continue
        best = max(
            g - subtract_costs * sum(map(costs.get, s)) for g, s in zip(gains, sets, strict=True)
        )
        found = dn.what_to_buy(net, costs, 0.15, before, subtract_costs=subtract_costs)
        assert (found.value, found.exact) == (close(best), True), seed
        assert found.gross_value == close(gain(net, list(found.buy), before))
        assert found.cost == close(sum(map(costs.get, found.buy)))
        hurried = dn.what_to_buy(
            net, costs, 0.15, before, subtract_costs=subtract_costs, time_limit=0
        )
        assert hurried.lower - 1e-9 <= best <= hurried.upper + 1e-9, seed
        several += len(found.buy) > 1
    assert several > 5


@pytest.mark.slow
def test_no_prior_passes_the_most_and_one_attains_it():
    positive = 0
    for seed, net in networks("perfect", 200, chance=(2, 4), decisions=(1, 2)):
        rng, before = np.random.default_rng(seed), net.decisions[seed % len(net.decisions) :][:1]
        for name in [name for name in net.chance if not net[name].given][:1]:
            most = dn.max_voi(net, name, before)
            priors = [[*most.prior.values()], *rng.dirichlet([0.5] * len(most.prior), 5)]
            gains = [gain(net.replace(replace(net[name], table=p)), [name], before) for p in priors]
            assert gains[0] == close(most.value, 1e-7), seed
            assert max(gains) <= most.upper + 1e-7, seed
            assert most.exact or before != net.decisions[:1], seed
            positive += most.value > 1e-6
    assert positive > 15


def test_control_against_enumeration():
    for seed, net in networks("perfect", 60, chance=(2, 4), decisions=(1, 2)):
        name, first = net.chance[0], net.decisions[0]
        seen = [p for p in net[first].given if p not in descendants(net, [name])]
        chosen = net.replace(
            dn.Decision(name, net[name].states, seen), order=[name, *net.decisions]
        )
        expected = Judge(net).sign * (optimum(chosen) - optimum(net))
        assert dn.value_of_control(net, name).value == close(expected), seed


@pytest.mark.slow
@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
def test_bounds_hold_when_memory_is_too_tight_for_an_entry(recall):
    loose = 0
    for seed, net in networks(recall, 80, chance=(4, 6), decisions=(1, 2)):
        exact = dn.voi_table(net, time_limit=0.05)
        try:
            table = dn.voi_table(net, max_memory=1000, time_limit=0.05)
        except dn.LimitError:
            continue
        for name, entry in table.items():
            assert entry.lower - 1e-9 <= exact[name].upper, (seed, name)
            assert exact[name].lower <= entry.upper + 1e-9, (seed, name)
            loose += not entry.exact
    assert loose > 20


@pytest.mark.slow
def test_sampled_values_lie_within_their_standard_errors():
    errors = []
    for seed, net in networks("perfect", 250, chance=(3, 5), decisions=(1, 2)):
        given = random_findings(net, seed) if seed % 3 == 0 else {}
        if set(net.decisions) <= set(given):
            continue
        exact = dn.voi(net, net.chance[:2], given=given).value
        sampled = dn.voi(net, net.chance[:2], given=given, samples=2000, seed=seed)
        assert sampled.lower <= sampled.value <= sampled.upper >= exact - 1e-9
        if exact > 1e-3 and sampled.standard_error > 1e-9:
            errors.append(abs(sampled.value - exact) / sampled.standard_error)
        else:
            assert sampled.value == close(exact, 0.02), seed
    assert len(errors) > 50
    assert np.mean(np.array(errors) < 2) > 0.88
    assert 0.5 < np.mean(errors) < 1.1  # A standard normal's is 0.8.
