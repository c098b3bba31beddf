"""One planner: `analyze` describes the plan that `solve` runs, and plans are cached."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import decisionnet as dn
from benchmarks import families
from decisionnet.cache import forget_plans
from decisionnet.solvers.stepwise import Stepwise

from generators import random_network
from judge import Judge, every_joint, exponential_equivalent
from support import close

ATTITUDES = [{}, {"risk_tolerance": 7}, {"risk_tolerance": -20}, {"utility": "-exp(-total / 30)"}]


@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
@pytest.mark.parametrize("attitude", ATTITUDES, ids=str)
def test_analyze_and_solve_agree_on_the_method_and_on_fitting(recall, attitude):
    methods = Counter()
    for seed in range(25):
        net = random_network(
            seed, recall, chance=(3, 8), decisions=(1, 3), values=(1, 3), density=0.6
        )
        net = net.replace(**attitude)
        for memory in (None, 20_000, 2000):
            analysis = dn.analyze(net, max_memory=memory)
            try:
                best = dn.solve(net, max_memory=memory)
            except dn.LimitError:
                assert not analysis.fits, (seed, memory)
                continue
            assert best.method in (analysis.method, *analysis.fallbacks), (seed, memory)
            assert memory or best.method == analysis.method, seed
            assert analysis.fits == (analysis.method != "limited-memory"), (seed, memory)
            methods[best.method == analysis.method] += 1
    assert methods[True] > 10 * methods[False]


@pytest.mark.parametrize("name", sorted(set(dn.examples()) - {"bridge"}))
def test_they_agree_on_every_example(name):
    net = dn.load(f"example:{name}")
    analysis = dn.analyze(net)
    method = dn.solve(net).method
    assert analysis.fits
    assert method == analysis.method or (
        analysis.method == "beliefs" and method in analysis.fallbacks
    )


@pytest.mark.parametrize("name", ["oil", "machine", "follow-up"])
def test_new_numbers_in_the_same_structure_are_not_planned_again(name, monkeypatch):
    net = dn.load(f"example:{name}")
    values = [net[value] for value in net.values]
    doubled = net.replace(*[replace(node, table=np.asarray(2 * node.table)) for node in values])
    forget_plans()
    value = dn.solve(net).value
    monkeypatch.setattr(Stepwise, "plan_step", None)
    assert dn.solve(doubled).value == pytest.approx(2 * value)


@pytest.mark.slow
@pytest.mark.parametrize("tolerance", [4, -15])
def test_a_risk_tolerance_gets_slices_and_bounds(tolerance):
    methods = Counter()
    for seed in range(50):
        net = random_network(
            seed, "perfect", chance=(8, 10), decisions=(1, 2), values=(2, 4), density=0.7
        )
        net = net.replace(risk_tolerance=tolerance)
        judge = Judge(net)
        joints = every_joint(judge, most=300)
        if joints is None:
            continue
        every = [exponential_equivalent(judge, joint, tolerance) for joint in joints]
        expected = max(every, key=lambda value: net.sign * value)
        needed = dn.analyze(net).memory
        for share in (0.6, 0.2, 0.05):
            try:
                best = dn.solve(net, max_memory=share * needed)
            except dn.LimitError:
                continue
            assert best.lower - 1e-9 <= expected <= best.upper + 1e-9, seed
            earned = exponential_equivalent(judge, judge.follow(best.policy), tolerance)
            assert net.sign * (earned - best.value) >= -1e-9, seed
            methods[best.method] += 1
    assert methods["sliced"] > 20


def test_a_risk_tolerance_gets_bounds_where_the_rules_do_not_fit():
    net = families.pig(9, "perfect").replace(risk_tolerance=500)
    optimum = dn.solve(net).value
    best = dn.solve(net, max_memory=200_000)
    assert best.method == "limited-memory"
    assert 0.9 * optimum < best.lower <= optimum + 1e-9 <= best.upper < 1.2 * optimum
    assert dn.evaluate(net, best.policy) == close(best.value, 1e-6)
