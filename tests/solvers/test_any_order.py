"""Tests in any order, free order and constraints, against an enumeration of all strategy trees."""

import itertools
import math
from dataclasses import replace

import pytest
from judges.ordering import Judge, random_story

import decisionnet as dn
from decisionnet.errors import LimitError
from decisionnet.solvers.ordering import plans

from support import close

KINDS = {
    "tests": {},
    "free": {"is_free": True, "tests": 0},
    "both": {"is_free": True, "tests": 1},
    "averse": {"tolerance": 6.0},
    "seeking": {"is_free": True, "tests": 1, "tolerance": -15.0},
    "capped": {"tests": 2, "budget": True},
    "capped and free": {"is_free": True, "tests": 0, "budget": True},
    "capped in one order": {"tests": 0, "budget": True},
}


def refuse(*_):
    raise LimitError("This plan is left out.")


@pytest.mark.parametrize("kind", KINDS)
def test_the_optimum_is_that_of_all_trees_and_its_policy_earns_it(kind):
    solved = 0
    for seed in range(25):
        story = random_story(seed, **KINDS[kind])
        judge = Judge(story)
        if (optimum := judge.optimum()) == -math.inf:
            with pytest.raises(dn.ModelError, match="no policy can keep"):
                dn.solve(story.network())
            continue
        net = story.network()
        best = dn.solve(net)
        assert best.exact
        assert best.value == close(optimum), seed
        assert dn.evaluate(net, best.policy) == close(optimum), seed
        if isinstance(best.policy, dn.Controller):
            assert judge.earned_by(best.policy.steps) == close(optimum), seed
        solved += 1
    assert solved > 12


@pytest.mark.parametrize("kind", ["tests", "averse", "capped", "both"])
def test_a_search_holds_the_optimum_between_its_bounds_and_earns_its_value(kind, monkeypatch):
    monkeypatch.setattr(plans.EveryOrder, "run", refuse)
    methods = set()
    for seed in range(25):
        story = random_story(seed, **KINDS[kind])
        judge = Judge(story)
        if (optimum := judge.optimum()) == -math.inf:
            continue
        net = story.network()
        best = dn.solve(net)
        assert best.lower - 1e-9 <= optimum <= best.upper + 1e-9, seed
        assert dn.evaluate(net, best.policy) == close(best.value), seed
        if best.method == "lookahead" and len(story.decisions) == 1:
            assert best.value == close(optimum), seed
        methods.add(best.method)
    assert "lookahead" in methods


def test_with_no_search_at_all_the_bounds_still_hold(monkeypatch):
    monkeypatch.setattr(plans.EveryOrder, "run", refuse)
    monkeypatch.setattr(plans.LookingAhead, "run", refuse)
    for seed, kind in itertools.product(range(12), ["tests", "free", "averse"]):
        story = random_story(seed, **KINDS[kind])
        net = story.network()
        best = dn.solve(net)
        assert best.lower - 1e-9 <= Judge(story).optimum() <= best.upper + 1e-9
        assert dn.evaluate(net, best.policy) == close(best.value)


@pytest.mark.parametrize("searching", [False, True])
def test_next_gives_each_move_with_its_best_follow_ups(searching, monkeypatch):
    if searching:
        monkeypatch.setattr(plans.EveryOrder, "run", refuse)
    compared = 0
    for seed in range(30):
        story = random_story(seed, tolerance=8.0 if seed % 3 == 0 else None)
        judge = Judge(story)
        first = story.decisions[0]
        name, (node, _, _) = next(each for each in story.tests.items() if each[1][0][0] != "y")
        known = dict.fromkeys([node, *story.parents[first]], 0)
        taken = {
            n: int(test[0] not in story.parents[first])
            for n, test in story.tests.items()
            if test[0] in known
        }
        if not judge._weights({}, known).any():
            continue
        moves = {
            m: judge.as_an_amount(w, taken, known) for m, w in judge.moves(taken, known).items()
        }
        right = {test: total for (test, _), total in moves.items() if test in story.tests}
        right["stop"] = max(total for (each, _), total in moves.items() if each == first)
        step = dn.next_step(story.network(), dict.fromkeys(known, "0"))
        assert name not in step.values
        for move, (lower, upper) in step.bounds.items():
            assert lower - 1e-9 <= right[move] <= upper + 1e-9, seed
        if not searching:
            assert step.values == close(right), seed
            assert right[step.choice] == close(max(right.values()))
        compared += 1
    assert compared > 15


def test_no_fixed_set_or_fixed_order_does_better():
    for seed in range(15):
        story = random_story(seed)
        first = story.decisions[0]
        story.tests = {n: (x, p, first) for n, (x, p, _) in story.tests.items() if x[0] != "y"}
        plain = story.network(with_tests=False)
        best_set = dn.what_to_buy(plain, {node: price for node, price, _ in story.tests.values()})
        assert dn.solve(story.network()).value >= dn.solve(plain).value + best_set.value - 1e-9

        story = random_story(seed, is_free=True, tests=0)
        best = dn.solve(story.network()).value
        for order in itertools.permutations(story.decisions):
            if all(
                order.index(a) < order.index(d) for d in order for a in story.above(d) if a in order
            ):
                in_line = replace(story, is_free=False, decisions=list(order)).network()
                assert best >= dn.solve(in_line).value - 1e-9


@pytest.mark.parametrize("kind", ["tests", "both"])
def test_simulation_risk_and_the_tree_agree_with_the_optimum(kind):
    for seed in range(8):
        story = random_story(seed, **KINDS[kind])
        net = story.network()
        optimum = Judge(story).optimum()
        policy = dn.solve(net).policy
        runs = dn.simulate(net, policy, 4000, seed=seed)
        assert abs(runs.mean - optimum) <= 4.5 * runs.standard_error + 1e-9
        assert dn.risk_profile(net, policy).mean == close(optimum)
        for fork in dn.decision_tree(net, most=20).root.walk():
            if fork.kind == "chance" and fork.branches:
                assert fork.total == close(sum(b.chance * b.total for b in fork.branches))
            elif fork.branches:
                [chosen] = [branch for branch in fork.branches if not branch.is_rejected]
                assert fork.total == close(chosen.total)


@pytest.mark.parametrize("kind", ["tests", "free", "capped in one order"])
def test_information_is_worth_what_the_judge_gains_by_it(kind):
    for seed in range(12):
        story = random_story(seed, **KINDS[kind])
        if (without := Judge(story).optimum()) == -math.inf:
            continue
        table = dn.voi_table(story.network())
        for node in ("h", "x1"):
            first = table.before[0]
            told = story.parents | {first: sorted({*story.parents[first], node})}
            informed = Judge(replace(story, parents=told)).optimum()
            assert table[node].value == close(informed - without), seed
