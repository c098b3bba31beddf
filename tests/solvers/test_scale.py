"""Plans that are over the memory limit: slices, and bounds."""

import itertools
import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import decisionnet as dn
from benchmarks import families
from decisionnet.budget import Budget
from decisionnet.model.compile.pipeline import Compiled, conditioned
from decisionnet.model.findings import read_findings
from decisionnet.questions.named_optimum import solution
from decisionnet.solvers.bounded.buckets import MiniBuckets, surely_earned
from decisionnet.solvers.bounded.search import bound
from decisionnet.tensor.slicing import SlicedPlan, plan_within

from generators import random_findings, random_network
from judge import Judge
from support import close, cluster, command


def test_sliced_contractions_against_einsum():
    sliced = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        sizes = rng.integers(2, 7, 8).tolist()
        scopes = [tuple(rng.choice(8, 3, replace=False).tolist()) for _ in range(8)]
        tables = [rng.random([sizes[axis] for axis in scope]) for scope in scopes]
        plan = plan_within(scopes, scopes[0][:1], sizes, 80)
        expected = np.einsum(
            *[part for pair in zip(tables, scopes, strict=True) for part in pair], scopes[0][:1]
        )
        assert plan.peak <= 80
        np.testing.assert_allclose(plan.result(tables), expected)
        sliced += isinstance(plan, SlicedPlan)
    assert sliced > 40


def wide_network(seed):
    """Small enough to enumerate, and wide enough to slice."""
    return random_network(
        seed, "perfect", chance=(8, 10), decisions=(1, 2), values=(2, 4), density=0.7
    )


def test_tiny_limits_give_the_same_value_sliced():
    sliced = 0
    for seed in range(80):
        net = wide_network(seed)
        judge = Judge(net)
        if judge.count_policies() > 100:
            continue
        expected, needed = judge.optimum(), dn.analyze(net).memory
        for share in (0.8, 0.5, 0.3):
            try:
                best = dn.solve(net, max_memory=share * needed, method="stepwise")
            except dn.LimitError:
                break
            assert (best.exact, best.value, judge.earns(best.policy)) == (
                True,
                close(expected),
                close(expected),
            ), seed
            sliced += best.method == "sliced"
    assert sliced > 50


@pytest.mark.slow
@pytest.mark.parametrize("recall", ["perfect", "as-drawn"])
def test_bounds_enclose_the_optimum_however_small_their_tables(recall):
    loose = 0
    for seed in range(120):
        net = random_network(
            seed, recall, chance=(3, 7), decisions=(0, 3), values=(1, 4), density=0.6
        )
        given = random_findings(net, seed) if seed % 3 == 0 else {}
        judge, budget, findings = Judge(net, given), Budget.start(), read_findings(net, given)
        if judge.count_policies() > 300:
            continue
        optimum, problem = net.sign * judge.optimum(), conditioned(net, findings, budget)
        for largest in (1, 6, 40):
            buckets = MiniBuckets(problem, largest, budget, rule_rows=largest)
            lower = surely_earned(problem, buckets.rules, largest, budget)
            found = bound(problem, budget)._replace(rules=buckets.rules)
            earned = net.sign * judge.earns(
                solution(Compiled(net, findings, problem), found, budget).policy
            )
            assert lower - 1e-9 <= earned <= optimum + 1e-9 <= buckets.upper + 2e-9, seed
            loose += buckets.upper > optimum + 1e-6
        best = solution(Compiled(net, findings, problem), bound(problem, budget), budget)
        assert best.lower - 1e-9 <= judge.optimum() <= best.upper + 1e-9, seed
        assert judge.earns(best.policy) == close(best.value), seed
    assert loose > 40


def test_any_tiny_limit_gives_true_bounds_or_a_refusal():
    methods = set()
    for seed in range(60):
        net = wide_network(seed)
        if (judge := Judge(net)).count_policies() > 100:
            continue
        expected = judge.optimum()
        for limit in (300, 1000, 3000):
            try:
                best = dn.solve(net, max_memory=limit)
            except dn.LimitError:
                continue
            assert best.lower - 1e-9 <= expected <= best.upper + 1e-9, seed
            assert net.sign * (judge.earns(best.policy) - best.value) >= -1e-9, seed
            methods.add(best.method)
    assert "sliced" in methods


@pytest.mark.parametrize(
    ("build", "limit"),
    [
        (lambda: families.pig(10, "perfect"), 8e6),
        (lambda: families.ring(14), 1.5e6),
        # This one is first tried by condensing.
        pytest.param(lambda: families.sysadmin(3), 3e7, marks=pytest.mark.corpus),
    ],
)
def test_measured_memory_stays_near_the_limit(build, limit):
    expected = dn.solve(net := build()).value
    tracemalloc.start()
    best = dn.solve(net, max_memory=limit)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (best.method, best.value) == ("sliced", close(expected))
    assert used < 1.3 * limit
    assert dn.analyze(net, max_memory=limit).method in ("sliced", "condensation")


def test_slices_of_the_options_keep_ties_and_forbidden_options():
    rng = np.random.default_rng(0)
    seen = [dn.Chance(f"x{i}", ["a", "b", "c"], table=[0.2, 0.3, 0.5]) for i in range(6)]
    names, options = [node.name for node in seen], [*"pqrstuv"]
    gains = rng.integers(0, 2, (6, 3, 7))
    net = dn.Network(
        [
            *seen,
            dn.Decision("d", options, names, {"p": {"x0": "a"}, "s": {"x1": "b"}}),
            *[dn.Value(f"v{x}", [x, "d"], gain) for x, gain in zip(names, gains, strict=True)],
        ]
    )
    best = dn.solve(net, max_memory=30_000, method="stepwise")
    assert best.method == "sliced"
    for row in itertools.product(range(3), repeat=6):
        totals = gains[range(6), row].sum(axis=0) - 99 * np.array(
            [row[0] == 0, 0, 0, row[1] == 1, 0, 0, 0]
        )
        states = {x: "abc"[state] for x, state in zip(names, row, strict=True)}
        assert best.policy["d"].choose(states) == options[totals.argmax()]


def test_more_memory_never_turns_a_sliced_plan_into_bounds():
    net = families.pig(8, "perfect")
    limits = range(400_000, 1_500_000, 50_000)
    assert {dn.analyze(net, max_memory=limit).method for limit in limits} == {"sliced"}


def test_slices_go_through_the_executor(tmp_path):
    class Counting(ThreadPoolExecutor):
        submitted = 0

        def submit(self, *arguments):
            self.submitted += 1
            return super().submit(*arguments)

    net = families.pig(8, "perfect")
    with Counting(2) as pool:
        assert dn.solve(net, max_memory=600_000, executor=pool).value == close(663.27776, 1e-6)
    assert pool.submitted > 8
    dn.save(net, tmp_path / "pig.yaml")
    done = command(
        "solve", tmp_path / "pig.yaml", "--max-memory", "600kB", "--workers", 2, "--json"
    )
    assert json.loads(done.stdout)["value"] == close(663.27776, 1e-6)


@pytest.mark.filterwarnings("ignore")
def test_a_dask_cluster_runs_one_sliced_solve():
    from distributed import get_task_stream

    with cluster() as client, get_task_stream() as stream:
        executor = client.get_executor(pure=False)
        best = dn.solve(families.pig(8, "perfect"), max_memory=600_000, executor=executor)
    assert (best.method, best.value) == ("sliced", close(663.27776, 1e-6))
    assert len(stream.data) > 8


def test_a_policy_that_remembers_little_when_the_rules_do_not_fit(tmp_path):
    net = families.pig(10, "perfect")
    best = dn.solve(net, max_memory=300_000)
    assert (best.method, best.exact) == ("limited-memory", False)
    assert best.lower == close(656.576346, 1e-6)
    assert best.lower < best.upper < 700
    best.draw(tmp_path / "policy.svg")
    assert "proven" in (tmp_path / "policy.svg").read_text(encoding="utf-8")
    assert dn.evaluate(net, best.policy) == close(best.value)


def test_information_in_a_model_that_is_too_large_gets_bounds():
    net = families.pig(8, "perfect")
    expected = dn.voi(net, "health3", "treat3").value
    for limit in (100_000, 600_000):
        found = dn.voi(net, "health3", "treat3", max_memory=limit)
        assert found.lower - 1e-9 <= expected <= found.upper + 1e-9 < 100


def test_a_stage_that_is_too_large_gets_bounds():
    best = dn.solve(families.staged_ring(40, 2), time_limit=1)
    assert best.method == "limited-memory"
    assert best.lower <= best.upper


@pytest.mark.slow
@pytest.mark.corpus
def test_a_value_that_can_only_be_sampled_is_kept_apart_from_the_proven_bound():
    best = dn.solve(families.uai("mdp9-32_3_8_3"), time_limit=3)
    assert best.value == best.lower < best.sampled_value < best.upper < 22.29312149
    assert 0 < best.standard_error < 0.05
    with pytest.raises(dn.LimitError, match="simulate"):
        dn.evaluate(families.uai("mdp9-32_3_8_3"), best.policy, time_limit=0, max_memory=1e7)


@pytest.mark.slow
@pytest.mark.corpus
def test_the_large_public_files():
    net = families.uai("ID_from_BN_0_w28d6")
    for method, limit in (("condensation", 2e9), ("stepwise", 4e6), (None, 2e9)):
        best = dn.solve(net, max_memory=limit, method=method)
        assert (best.exact, best.value) == (True, close(33.734113, 1e-6))
    drawn = dn.simulate(net, best.policy, 200_000, seed=1)
    assert drawn.mean == close(33.734113, 4 * drawn.standard_error)
    for net in (families.uai("sysadmin_inst_mdp_1_s10_t3"), families.sysadmin(3)):
        best = dn.solve(net, max_memory=3e7)
        assert (best.exact, best.value) == (True, close(27.35130017, 1e-7))


def test_a_question_about_the_best_policy_says_when_that_is_not_proven(tmp_path):
    dn.save(net := families.pig(12, "perfect"), tmp_path / "pig.yaml")
    with pytest.warns(UserWarning, match="best policy found. The optimum lies between"):
        dn.risk_profile(net, max_memory=300_000)
    for name in ("evaluate", "simulate"):
        done = command(name, tmp_path / "pig.yaml", "--max-memory", "300kB", "--time-limit", 5)
        assert (done.returncode, done.stderr[:36]) == (0, "note: This is for the best policy fo")


def test_a_policy_that_is_too_costly_to_value_is_refused_and_still_shown():
    net = families.ring(30, 8)
    best = dn.solve(net, time_limit=0, max_memory=1e7)
    assert best.sampled_value is not None
    assert next(best.policy["d0"].with_figures_if_possible().rows()).values is None
    with pytest.raises(dn.LimitError, match="simulate"):
        next(best.policy["d0"].rows())
