"""The engine against one plain einsum."""

import tracemalloc

import numpy as np
import pytest

from decisionnet.tensor import SCENARIO, plan_contraction, plan_reverse
from decisionnet.tensor.kernels import MiddleProduct


def random_product(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 3, 4, 7], size=9, p=[0.05, 0.35, 0.3, 0.2, 0.1]).tolist()
    scopes = [
        tuple(rng.choice(9, rng.integers(0, 7), replace=False).tolist())
        for _ in range(rng.integers(1, 6))
    ]
    present = sorted(set().union(*scopes))
    keep = tuple(axis for axis in rng.permutation(present).tolist() if rng.random() < 0.35)
    return scopes, keep, sizes, [rng.random([sizes[axis] for axis in scope]) for scope in scopes]


def einsum(scopes, tables, keep):
    return np.einsum(*[x for pair in zip(tables, scopes, strict=True) for x in pair], keep)


def test_contraction():
    for seed in range(300):
        scopes, keep, sizes, tables = random_product(seed)
        result = plan_contraction(scopes, keep, sizes).run(tables)[0]
        np.testing.assert_allclose(result.aligned(keep), einsum(scopes, tables, keep), rtol=1e-10)


def test_the_product_that_spares_a_large_table_its_copy(monkeypatch):
    monkeypatch.setattr("decisionnet.tensor.plan.LARGE", 1)
    monkeypatch.setattr("decisionnet.tensor.kernels._LONG_ROW", 1)
    used = 0
    for seed in range(600):
        scopes, keep, sizes, tables = random_product(seed)
        plan = plan_contraction(scopes, keep, sizes)
        used += any(isinstance(kernel, MiddleProduct) for kernel, _ in plan.steps)
        np.testing.assert_allclose(plan.run(tables)[0].aligned(keep), einsum(scopes, tables, keep))
    assert used > 30


def test_the_reverse_pass_gives_every_joint_and_derivative():
    for seed in range(100):
        scopes, keep, sizes, tables = random_product(seed)
        others = sorted(set().union(*scopes) - set(keep))
        plan = plan_reverse(scopes, keep, sizes, joints=others, gradients=range(len(scopes)))
        _, *outputs = plan.run([*tables, np.ones(())])
        for axis in others:
            axes = (axis, *keep)
            np.testing.assert_allclose(outputs.pop(0).aligned(axes), einsum(scopes, tables, axes))
        for index, scope in enumerate(scopes):
            axes = tuple(dict.fromkeys((*scope, *keep)))
            ones = [np.ones_like(t) if i == index else t for i, t in enumerate(tables)]
            expected = einsum(scopes, ones, axes)
            found = np.broadcast_to(outputs.pop(0).aligned(axes), expected.shape)
            np.testing.assert_allclose(found, expected)


def test_a_batch_of_scenarios_equals_one_run_each():
    rng = np.random.default_rng(0)
    first, second, third = rng.random((500, 3)), rng.random((3, 4)), rng.random((500, 4, 2))
    scopes = [(SCENARIO, 0), (0, 1), (SCENARIO, 1, 2)]
    plan = plan_contraction(scopes, (SCENARIO, 2), [3, 4, 2, 500])
    found = plan.run([first, second, third])[0].aligned((SCENARIO, 2))
    np.testing.assert_allclose(found, [a @ second @ c for a, c in zip(first, third, strict=True)])


def test_a_chain_of_more_axes_than_einsum_has_labels():
    step = np.array([[0.9, 0.1], [0.3, 0.7]])
    plan = plan_contraction([(0,), *[(i, i + 1) for i in range(2000)]], (2000,), [2] * 2001)
    assert plan.result([np.array([1.0, 0.0]), *[step] * 2000]) == pytest.approx([0.75, 0.25])
    assert plan.operations < 20 * 2000


def test_the_planned_peak_covers_what_is_allocated():
    side, rng = 7, np.random.default_rng(0)
    scopes = [(i, i + 1) for i in range(side * side) if (i + 1) % side]
    scopes += [(i, i + side) for i in range(side * (side - 1))]
    plan = plan_contraction(scopes, (), [5] * side * side)
    tables = [rng.random((5, 5)) for _ in scopes]
    tracemalloc.start()
    plan.result(tables)
    used = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 1_000_000 < used <= 8 * plan.peak + 200_000
    assert 8 * plan.peak < 3 * used
