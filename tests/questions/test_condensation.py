"""Condensation, and the rules that list only the rows that can occur."""

import math
import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import decisionnet as dn
from benchmarks import families

from generators import random_findings, random_network, random_policy
from judge import Judge, optimum
from support import close


def soluble_networks(count):
    for seed in range(count):
        net = random_network(seed, ["perfect", "as-drawn"][seed % 2])
        if dn.analyze(net).soluble:
            yield seed, net, random_findings(net, seed) if seed % 3 == 0 else {}


def test_it_keeps_the_value_of_random_policies():
    with ThreadPoolExecutor(2) as threads:
        for seed, net, given in soluble_networks(300):
            try:
                condensed = dn.condense(
                    net, given=given, executor=threads if seed % 5 == 0 else None
                )
            except dn.ModelError:
                assert given  # Findings can link decisions that were apart.
                continue
            observed = {
                name: dict.fromkeys([*section.given, *forbidding(net[name])])
                for name, section in condensed.sections.items()
            }
            if any(
                set(seen) - {*condensed.sections[d].given, *given} for d, seen in observed.items()
            ):
                continue
            policy = random_policy(net, seed, observed)
            assert condensed.evaluate(policy) == close(Judge(net, given).earns(policy)), seed


def forbidding(decision):
    return [
        name for cases in (decision.forbidden or {}).values() for case in cases for name in case
    ]


@pytest.mark.slow
def test_solving_by_it_gives_the_optimum_and_the_same_rows(monkeypatch):
    monkeypatch.setattr("decisionnet.solvers.sections._LARGEST_DENSE_RULE", 1)
    for seed, net, _ in soluble_networks(300):
        best, dense = dn.solve(net, method="condensation"), dn.solve(net)
        if (expected := optimum(net)) is not None:
            assert best.value == close(expected), seed
        listed, full = dn.evaluate(net, best.policy), dn.evaluate(net, dense.policy)
        assert Judge(net).earns(best.policy) == close(best.value) == close(listed), seed
        assert listed.shares == close(full.shares)
        for name, margin in full.probabilities.items():
            assert listed.probabilities[name] == close(margin), seed
        for name, rule in dense.policy.items():
            rows = {tuple(row.observed.values()): row for row in best.policy[name].rows()}
            assert len(rows) == rule.count_rows(), seed
            for row in rule.rows():
                mine = rows[tuple(row.observed.values())]
                assert (mine.choice, mine.probability) == (row.choice, close(row.probability)), seed
                assert mine.values == close(row.values), seed


def test_the_wildcatter_has_four_states_at_drill():
    condensed = dn.condense(dn.load("example:oil"))
    test, drill = condensed.sections["test"], condensed.sections["drill"]
    assert sorted(drill.states) == [
        ("no", "not tested"),
        ("yes", "closed"),
        ("yes", "no structure"),
        ("yes", "open"),
    ]
    closed = drill.states.index(("yes", "closed"))
    assert test.rewards.tolist() == [[-10, 0]]
    assert test.transitions["drill"][0, closed] == close(0.24)
    assert drill.rewards[closed] == close([87.5, 0])
    assert (condensed.start["test"].tolist(), condensed.constant) == ([1], 0)


def test_unordered_decisions_make_a_tree_and_sections_can_go_to_other_processes():
    net = dn.load("example:oil-and-gas")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        apart = dn.condense(net, executor=processes)
    for name, section in dn.condense(net).sections.items():
        assert apart.sections[name].states == section.states
        np.testing.assert_allclose(apart.sections[name].rewards, section.rewards)
    assert set(apart.sections["drill"].transitions) == {"oil sale", "gas sale"}


def best_use_of_tests(net, weights, first, left):
    """By plain recursion over the decision tree."""
    options = [100 * weights.max()]
    for t in range(first, 12) if left else ():
        outcomes = net[f"result{t}"].table[1].T[:2]
        onward = sum(best_use_of_tests(net, weights * each, t + 1, left - 1) for each in outcomes)
        options.append(onward + weights.sum() * net[f"price{t}"].table[1])
    return max(options)


def test_twelve_optional_tests_are_solved_in_little_memory(tmp_path):
    net = families.optional_tests()
    expected = best_use_of_tests(net, net["fault"].table, 0, 2)
    tracemalloc.start()
    best = dn.solve(net, max_memory=10**9)
    rows = list(best.policy["repair"].rows())
    dn.save(best.policy, tmp_path / "policy.yaml")
    earned = dn.evaluate(net, dn.load_policy(tmp_path / "policy.yaml"))
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (best.value, earned, best.exact) == (close(expected), close(expected), True)
    assert best.method == dn.analyze(net).method == "condensation"
    assert best.policy["repair"].size > 10**9
    assert len(rows) == 1 + 12 * 2 + math.comb(12, 2) * 4
    assert sum(row.probability * row.values[row.choice] for row in rows) == close(expected)
    assert used < 10**9
