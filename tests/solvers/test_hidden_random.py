"""Solving over beliefs against the same models written out, on seeded random templates."""

import math
from dataclasses import replace

import numpy as np
import pytest
from staged_judge import random_template, written_out

import decisionnet as dn
from decisionnet.questions.ladder import RUNGS

from generators import random_probabilities
from support import close

METHODS = ["reachable-beliefs", "incremental-pruning", "belief-search"]


def templates(count, stages):
    for seed in range(count):
        nodes, settings = random_template(seed, "perfect", stages, seen=0.4)
        if any(isinstance(node, dn.Decision) for node in nodes):
            yield seed, dn.Network(nodes, **settings), written_out(nodes, settings)


def monitored(seed, stages, **settings):
    """A hidden state of three values, seen through noise."""
    rng = np.random.default_rng(seed)
    moves = 0.6 * np.eye(3)[:, None] + 0.4 * random_probabilities(rng, [3, 2, 3])
    nodes = [
        dn.Chance(
            "x", ["a", "b", "c"], ["x@-1", "d@-1"], moves, first=random_probabilities(rng, [3])
        ),
        dn.Chance("y", ["p", "q"], ["x"], random_probabilities(rng, [3, 2])),
        dn.Decision("d", ["u", "v"], ["y"]),
        dn.Value("r", ["x", "d"], rng.normal(0, 10, [3, 2])),
    ]
    goal = ["maximize", "minimize"][seed % 2]
    return dn.Network(
        nodes, **{"stages": stages, "discount": 0.8, "recall": "perfect", "goal": goal} | settings
    )


def encloses(answer, expected):
    slack = 1e-8 * max(abs(expected), 1)
    return answer.lower - slack <= expected <= answer.upper + slack


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_each_method_agrees_with_the_model_written_out(method):
    for seed, net, plain in templates(90, 4):
        expected, best = dn.solve(plain).value, dn.solve(net, method=method, gap=1e-10)
        assert (best.lower, best.upper) == pytest.approx(
            (expected, expected), rel=1e-7, abs=1e-7
        ), seed
        assert dn.evaluate(net, best.policy) == pytest.approx(expected, rel=1e-7, abs=1e-7), seed


@pytest.mark.parametrize(
    "change",
    [
        {"counting": "half-cycle"},
        {"counting": "end"},
        {"duration": {"given": ["x", "d"], "table": [[1, 2], [3, 1], [0.5, 1]]}},
    ],
)
def test_counting_and_durations(change):
    for seed in range(8):
        net = monitored(seed, 4, **change)
        expected = dn.solve(net.unroll()).value
        for method in METHODS:
            best = dn.solve(net, method=method, gap=1e-10)
            assert (best.value, dn.evaluate(net, best.policy)) == close((expected, expected)), seed
        runs = dn.simulate(net, best.policy, 2000)
        assert abs(runs.mean - expected) <= 4.5 * runs.standard_error, seed


def test_findings_are_the_story_so_far():
    story = {"y@0": "q", "d@0": "u", "y@1": "p"}
    for seed in range(8):
        net = monitored(seed, 5)
        for given in (story, {"x@0": [1, 2, 0.5]}):
            best = dn.solve(net, given=given, method="reachable-beliefs")
            assert best.value == close(dn.solve(net.unroll(), given=given).value), seed
            runs = dn.simulate(net, best.policy, 2000)
            assert abs(runs.mean - best.value) <= 4.5 * runs.standard_error, seed


@pytest.mark.parametrize("seconds", [0, 0.002, 0.02])
def test_bounds_hold_at_every_time_limit(seconds):
    for seed in range(12):
        net = monitored(seed, 6)
        best = dn.solve(net, method="belief-search", time_limit=seconds, gap=0)
        assert encloses(best, dn.solve(net.unroll()).value), seed
        assert net.sign * (dn.evaluate(net, best.policy) - best.value) >= -1e-9, seed


def test_endless_bounds_enclose_a_long_horizon():
    # With this discount, what comes after 9 stages is below a thousandth.
    for seed in range(10):
        endless = monitored(seed, "infinite", discount=0.3)
        short = dn.solve(endless.unroll(9)).value
        tail = 0.3**9 / 0.7 * np.abs(endless["r"].table).max()
        for seconds in (0, 5):
            best = dn.solve(endless, time_limit=seconds)
            assert best.lower - tail <= short <= best.upper + tail, seed
        assert best.upper - best.lower <= 1e-3 * abs(best.value), seed
        assert endless.sign * (dn.evaluate(endless, best.policy) - best.value) >= -1e-9, seed


@pytest.mark.slow
@pytest.mark.parametrize("stages", [5, "infinite"])
def test_the_ladder_is_in_order(stages):
    for seed in range(6):
        net = monitored(seed, stages)
        rungs = dn.ladder(net, time_limit=10)
        value = {(rung.method, rung.bound): net.sign * rung.value for rung in rungs}
        below, above = ("lower", "upper")[:: net.sign]
        rising = [(name, below) for name in ("no-observations", "last-1", "last-2", "best")]
        rising += [
            (name, above) for name in ("fast-informed", "even-odd", "qmdp", "fully-observed")
        ]
        assert (np.diff([value[key] for key in rising]) >= -1e-7).all(), seed
        assert value["best", below] - 1e-7 <= value["grid", above] <= value["qmdp", above] + 1e-7, (
            seed
        )


@pytest.mark.slow
@pytest.mark.parametrize("stages", [5, "infinite"])
def test_each_rung_holds_on_its_own(stages):
    # Asked for together, the rungs are put in order whatever their figures.
    for seed in range(4):
        net = monitored(seed, stages)
        best = dn.solve(net)
        earned, most = sorted((net.sign * best.lower, net.sign * best.upper))
        alone = {name: net.sign * dn.ladder(net, name, time_limit=5)[0].value for name in RUNGS}
        assert max(alone[name] for name in RUNGS[:3]) <= most + 1e-7, seed
        assert (np.diff([earned, *[alone[name] for name in RUNGS[5:]]]) >= -1e-7).all(), seed
        assert earned - 1e-7 <= alone["grid"] <= alone["qmdp"] + 1e-7, seed


def test_the_rungs_are_the_models_that_they_name():
    for seed in range(6):
        net = monitored(seed, 4)

        def seeing(*given, recall="perfect", net=net):
            changed = net.replace(replace(net["d"], given=given), recall=recall)
            return dn.solve(changed.unroll()).value

        found = {rung.method: rung.value for rung in dn.ladder(net)}
        assert found["no-observations"] == close(seeing())
        assert found["last-1"] == close(seeing("y", recall="as-drawn"))
        assert found["last-2"] == close(seeing("y", "y@-1", recall="as-drawn"))
        assert found["fast-informed"] == close(seeing("y", "x@-1"))
        assert found["fully-observed"] == close(seeing("x"))
        plain = net.unroll()
        for name, told in {"even-odd": {1: 0, 2: 2}, "qmdp": {1: 1, 2: 2, 3: 3}}.items():
            wiser = [replace(plain[f"d@{t}"], given=[f"y@{t}", f"x@{s}"]) for t, s in told.items()]
            assert dn.ladder(net, name)[0].value == close(dn.solve(plain.replace(*wiser)).value)


def test_information_agrees_with_the_model_written_out(monkeypatch):
    monkeypatch.setattr("decisionnet.solvers.staged.spreading._FEW_STAGES", 0)
    noisy = [[0.8, 0.2], [0.5, 0.5], [0.1, 0.9]]
    for seed in range(6):
        net = monitored(seed, 5)
        plain, most = net.unroll(), dn.inspection_bounds(net)
        for stage, lag in ((0, 0), (2, 0), (1, 2), (4, 0)):
            node, told = f"x@{stage}", f"d@{stage + lag}"
            for asked in (node, dn.Test(node, noisy)):
                found = dn.voi(net, asked, told)
                assert found.method in METHODS
                assert encloses(found, dn.voi(plain, asked, told).value), seed
                assert found.upper - found.lower < 1e-6
                assert lag or found.value <= most[told] + 1e-7, seed
        sensor = dn.Chance("z", ["p", "q"], ["x"], noisy)
        told = net.replace(sensor, replace(net["d"], given=["y", "z@-1"])).unroll()
        expected = net.sign * (dn.solve(told).value - dn.solve(plain).value)
        assert encloses(dn.voi(net, dn.Test("x", noisy), lag=1), expected), seed


def test_an_episode_keeps_the_posterior_and_makes_best_choices():
    for seed in range(6):
        net = monitored(seed, 4)
        plain = net.unroll()
        for method in (None, "reachable-beliefs"):
            policy = dn.solve(net, method=method).policy
            episode, run = (
                dn.Episode(net, policy),
                dn.simulate(net, policy, 1, seed=seed).history(0),
            )
            for stage in range(4):
                known = episode.history | {f"y@{stage}": run[f"y@{stage}"]}
                assert episode.choose({"y": run[f"y@{stage}"]}) == run[f"d@{stage}"]
                best = dn.solve(plain, given=known)
                assert dn.solve(plain, given=episode.history).value == close(best.value)
                posterior = dn.evaluate(plain, best.policy).probabilities[f"x@{stage}"]
                assert episode.belief["x"] == close(posterior)
            assert episode.decision is None


def test_probabilities_by_stage_match_simulation():
    net = monitored(3, 6)
    policy = dn.solve(net, method="reachable-beliefs").policy
    course, runs = dn.evaluate(net, policy).by_stage(), dn.simulate(net, policy, 4000)
    for name in ("x", "d"):
        for stage in range(6):
            seen = (
                np.bincount(runs.states[f"{name}@{stage}"], minlength=course[name].shape[1]) / 4000
            )
            assert np.abs(seen - course[name][stage]).max() < 2.5 / math.sqrt(4000)
