"""The solver and the evaluator against the judge, on seeded random networks."""

import numpy as np
import pytest

import decisionnet as dn

from generators import random_findings, random_network, random_policy
from judge import Judge, knowledge, optimum
from support import close

RECALLS = ["perfect", "as-drawn"]


@pytest.mark.parametrize("with_findings", [False, True])
@pytest.mark.parametrize("recall", RECALLS)
def test_the_optimum_is_the_judges_and_the_policy_earns_it(recall, with_findings):
    compared = 0
    for seed in range(400):
        net = random_network(seed, recall)
        given = random_findings(net, seed) if with_findings else None
        if (expected := optimum(net, given)) is None:
            continue
        best = dn.solve(net, given=given)
        assert best.value == close(expected), seed
        assert best.exact
        assert best.lower == best.value == best.upper
        assert Judge(net, given).earns(best.policy) == close(expected), seed
        assert dn.evaluate(net, best.policy, given=given) == close(expected), seed
        compared += 1
    assert compared > 380


def test_the_judges_two_methods_agree():
    judges = [Judge(random_network(seed, "perfect")) for seed in range(100)]
    small = [judge for judge in judges if judge.count_policies() <= 3000]
    assert len(small) > 50
    for judge in small:
        assert judge.fold_back() == close(judge.optimum())


def test_unstated_recall_is_accepted_only_when_both_readings_agree():
    accepted = refused = 0
    for seed in range(400):
        drawn = random_network(seed, "as-drawn")
        try:
            net = drawn.replace(recall=None)
        except dn.ModelError as error:
            refused += "recall: perfect" in str(error) and "recall: as-drawn" in str(error)
            continue
        readings = [optimum(net, known=knowledge(net, remember)) for remember in (True, False)]
        if None not in readings:
            accepted += 1
            assert [dn.solve(net).value] * 2 == close(readings), seed
    assert accepted > 200
    assert refused > 20


@pytest.mark.parametrize("recall", RECALLS)
def test_any_policy_is_evaluated_with_its_shares_and_probabilities(recall):
    for seed in range(150):
        net = random_network(seed, recall)
        given = random_findings(net, seed) if seed % 2 else None
        policy, judge = random_policy(net, seed), Judge(net, given)
        joint = judge.follow(policy)
        evaluation = dn.evaluate(net, policy, given=given)
        assert evaluation == close((joint * judge.utility).sum()), seed
        assert evaluation.shares == close({v: (joint * u).sum() for v, u in judge.parts.items()})
        for axis, name in enumerate(judge.names):
            margin = np.moveaxis(joint, axis, 0).reshape(joint.shape[axis], -1).sum(axis=1)
            assert list(evaluation.probabilities[name].values()) == close(margin), seed


@pytest.mark.parametrize("recall", RECALLS)
def test_rows_have_their_probability_and_each_options_total(recall):
    for seed in range(100):
        net = random_network(seed, recall)
        policy, judge = dn.solve(net).policy, Judge(net)
        joint = judge.follow(policy)
        anything = judge.chance * np.prod(np.broadcast_arrays(1, *allowed_tables(judge)), axis=0)
        for name, rule in policy.items():
            for row in rule.rows(impossible=True):
                inside = indicator(judge, row.observed)
                assert row.probability == close((joint * inside).sum()), seed
                assert row.possible == ((anything * inside).sum() > 0), seed
                for option, total in row.values.items() if row.probability else ():
                    weights = inside * judge.weights(deviating(policy, name, option))
                    assert total == close((weights * judge.utility).sum() / weights.sum()), seed
                    assert judge.sign * (total - row.values[row.choice]) <= 1e-9


def deviating(policy, decision, option):
    return lambda name, seen: option if name == decision else policy[name].choose(seen)


def indicator(judge, observed):
    inside = np.ones(judge.shape)
    for name, state in observed.items():
        inside = inside * judge.spread(np.array(judge.net[name].states) == state, [name])
    return inside


def allowed_tables(judge):
    for name in judge.open:
        rows = [judge.allowed(name, row) for row in judge.situations(judge.known[name])]
        yield sum(
            judge.rule_table(name, [option if option in row else None for row in rows])
            for option in judge.net[name].options
        )


def test_the_order_of_the_nodes_does_not_matter():
    for seed in range(50):
        net = random_network(seed, "perfect")
        backwards = dn.Network(net.nodes[::-1], **net.settings)
        assert dn.solve(backwards).value == close(dn.solve(net).value)
