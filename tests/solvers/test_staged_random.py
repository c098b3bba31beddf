"""Staged models against the same models written out by hand, on seeded random templates."""

import numpy as np
import pytest
from staged_judge import random_template, written_out

import decisionnet as dn

from judge import Judge, optimum, told
from support import close

RECALLS = ["perfect", "as-drawn"]


def models(recall, count, stages, **shape):
    for seed in range(count):
        nodes, settings = random_template(seed, recall, stages, **shape)
        yield seed, dn.Network(nodes, **settings), nodes, settings


@pytest.mark.slow
@pytest.mark.parametrize("recall", RECALLS)
def test_short_models_agree_with_enumeration(recall):
    by_stage = 0
    for seed, net, nodes, settings in models(recall, 200, 3):
        plain = written_out(nodes, settings)
        if (expected := optimum(plain, most_policies=300)) is None:
            continue
        best = dn.solve(net)
        assert (best.value, dn.solve(net.unroll()).value) == close((expected, expected)), seed
        assert Judge(plain).earns(best.policy) == close(expected), seed
        assert dn.evaluate(net, best.policy) == close(expected), seed
        by_stage += best.method == "staged"
    assert by_stage > 40


def stagewise(recall, count, stages):
    for seed, net, nodes, settings in models(recall, count, stages, seen=0.9):
        if dn.analyze(net).method in ("staged", "policy-iteration"):
            yield seed, net, nodes, settings


@pytest.mark.slow
@pytest.mark.parametrize("recall", RECALLS)
def test_long_models_agree_with_their_unrolling(recall):
    compared = 0
    for seed, net, nodes, settings in stagewise(recall, 200, 12):
        plain, best = written_out(nodes, settings), dn.solve(net)
        expected, result = dn.solve(plain).value, dn.evaluate(net, best.policy)
        followed = dn.evaluate(plain, best.policy)
        assert (best.value, result, followed) == close((expected,) * 3), seed
        for name, margin in followed.probabilities.items():
            assert result.probabilities[name] == close(margin), seed
        weighted = sum(net.criteria[name]["weight"] * total for name, total in best.totals.items())
        assert not net.criteria or weighted == close(expected), seed
        for name in [name for name in plain.decisions if name.endswith("@7")]:
            for mine, theirs in zip(
                best.policy[name].rows(), followed.policy[name].rows(), strict=True
            ):
                assert mine.probability == close(theirs.probability), seed
                assert not mine.probability or mine.values == close(theirs.values), seed
        compared += 1
    assert compared > 60


@pytest.mark.slow
@pytest.mark.parametrize("recall", RECALLS)
def test_endless_models_agree_with_very_long_ones(recall):
    compared = 0
    for seed, net, nodes, settings in stagewise(recall, 80, "infinite"):
        best = dn.solve(net)
        long = dn.solve(dn.Network(nodes, **settings | {"stages": 300}))
        assert best.exact, seed
        assert (best.value, dn.evaluate(net, best.policy)) == close((long.value,) * 2), seed
        hurried = dn.solve(net, time_limit=0)
        assert hurried.lower - 1e-9 <= long.value <= hurried.upper + 1e-9, seed
        assert net.sign * (dn.evaluate(net, hurried.policy) - hurried.value) >= -1e-9, seed
        compared += 1
    assert compared > 25


@pytest.mark.slow
def test_findings_in_a_long_model():
    for seed, net, nodes, settings in stagewise("perfect", 120, 12):
        plain = written_out(nodes, settings)
        history = dn.simulate(plain, dn.solve(plain).policy, runs=1, seed=seed).history(0)
        given = {name: state for name, state in history.items() if name[-2:] in ("s", "@0", "@1")}
        best = dn.solve(net, given=given)
        assert best.value == close(dn.solve(plain, given=given).value), seed
        assert dn.evaluate(net, best.policy) == close(best.value), seed


def gain(plain, known):
    informed, base = (
        optimum(plain, known=known, most_policies=300),
        optimum(plain, most_policies=300),
    )
    return None if None in (informed, base) else plain.sign * (informed - base)


@pytest.mark.slow
@pytest.mark.parametrize("recall", RECALLS)
def test_information_agrees_with_enumeration(recall):
    positive = 0
    for seed, net, nodes, settings in models(recall, 400, 3, seen=0.3):
        node, decision = (
            next((n for n in each if n != "s"), None) for each in (net.chance, net.decisions)
        )
        if decision is None:
            continue
        plain, lag = written_out(nodes, settings), 1 + seed % 2
        once = dn.voi(net, f"{node}@0", f"{decision}@1")
        if (expected := gain(plain, told(plain, [f"{node}@0"], [f"{decision}@1"]))) is not None:
            assert once.value == close(expected), seed
        known = {name: [] for name in plain.decisions}
        for t in range(lag, 3):
            for name, seen in told(plain, [f"{node}@{t - lag}"], [f"{decision}@{t}"]).items():
                known[name] = list(dict.fromkeys(known[name] + seen))
        if (expected := gain(plain, known)) is not None:
            assert dn.voi(net, node, decision, lag=lag).value == close(expected), seed
            positive += expected > 1e-6
    assert positive > 10


@pytest.mark.slow
def test_one_stages_information_in_a_long_model_is_that_of_its_unrolling():
    positive = 0
    for seed, net, nodes, settings in stagewise("perfect", 200, 12):
        plain = written_out(nodes, settings)
        for decision in [name for name in net.decisions if name != "s"][:1]:
            for node in net.chance:
                of = node if node == "s" else f"{node}@{3 + seed % 2}"
                expected = dn.voi(plain, of, f"{decision}@3").value
                assert dn.voi(net, of, f"{decision}@3").value == close(expected), seed
                positive += expected > 1e-6
    assert positive > 15


def test_simulated_totals_centre_on_the_value():
    errors = []
    for seed, net, _, _ in stagewise("perfect", 100, 6):
        best = dn.solve(net)
        runs = dn.simulate(net, best.policy, runs=500, seed=seed)
        if runs.standard_error > 1e-9:
            errors.append(abs(runs.mean - best.value) / runs.standard_error)
    assert len(errors) > 25
    assert 0.5 < np.mean(errors) < 1.1


@pytest.mark.parametrize("suffix", ["yaml", "json"])
def test_models_and_policies_come_back_whole(tmp_path, suffix):
    path = tmp_path / f"saved.{suffix}"
    for seed, net, _, _ in models("perfect", 60, 4):
        dn.save(net, path)
        again, best = dn.load(path), dn.solve(net)
        np.testing.assert_equal(again.settings, net.settings)
        for node in net.nodes:
            np.testing.assert_equal(vars(again[node.name]), vars(node))
        dn.save(best.policy, path)
        assert dn.evaluate(again, dn.load_policy(path, again)) == close(best.value), seed
