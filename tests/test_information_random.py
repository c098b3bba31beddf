"""Perfect information against "add the arcs and enumerate"."""

import pytest

import decisionnet as dn

from generators import random_findings, random_network
from judge import optimum, told


def gain(net, nodes, before, given=None):
    informed, base = optimum(net, given, told(net, nodes, before), 600), optimum(net, given)
    if informed is None or base is None:
        return None
    return base - informed if net.goal == "minimize" else informed - base


def network(seed, recall):
    try:
        return random_network(seed, recall, decisions=(1, 3), values=(1, 3))
    except dn.ModelError:
        assert recall is None
        return None


@pytest.mark.parametrize("recall", ["perfect", "as-drawn", None])
def test_the_table_before_every_decision(recall):
    positive = 0
    for seed in range(150):
        if (net := network(seed, recall)) is None:
            continue
        given = random_findings(net, seed) if seed % 3 == 0 else {}
        for decision in set(net.decisions) - set(given):
            table = dn.voi_table(net, decision, given=given)
            for name, entry in table.items():
                if (expected := gain(net, [name], [decision], given)) is not None:
                    assert entry.value == pytest.approx(expected, abs=1e-9), (seed, name, decision)
                    alone = dn.voi(net, name, decision, given=given)
                    assert alone.value == pytest.approx(expected, abs=1e-9), (seed, name, decision)
                    positive += expected > 1e-6
    assert positive > 30
