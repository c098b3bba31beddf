"""Rolled-back trees, against the figures in Raiffa's own and sums worked out here."""

import pytest

import decisionnet as dn

from support import close

OIL = dn.load("example:oil")


def test_the_oil_tree_is_raiffas():
    tested, untested = dn.decision_tree(OIL).root.branches
    assert [(each.total, each.is_rejected) for each in (tested, untested)] == [
        (close(22.5), False),
        (close(20), True),
    ]
    assert {each.label: each.chance for each in tested.branches} == close(
        {"no structure": 0.41, "open": 0.35, "closed": 0.24}
    )
    drilled = tested.branches[-1].branches[0]
    assert [each.chance for each in drilled.branches] == close([5 / 24, 9 / 24, 10 / 24])
    assert [(each.kind, each.total) for each in drilled.branches] == [
        ("end", close(total)) for total in (-80, 40, 190)
    ]


def test_findings_start_the_tree_where_they_leave_off():
    root = dn.decision_tree(OIL, given={"test": "yes", "result": "closed"}).root
    assert (root.name, root.total) == ("drill", close(77.5))


@pytest.mark.parametrize("name", ["pump", "toymaker", "oil"])
def test_a_folded_tree_is_small_and_still_rolls_back(name):
    net = dn.load(f"example:{name}")
    root = dn.decision_tree(net, most=8).root
    assert root.total == close(dn.solve(net).value)
    assert sum(not fork.branches for fork in root.walk()) <= 8
    assert any(fork.is_folded for fork in root.walk())
    best = max if net.goal == "maximize" else min
    for fork in (each for each in root.walk() if each.branches):
        if fork.kind == "chance":
            assert fork.total == close(sum(each.chance * each.total for each in fork.branches))
        else:
            assert fork.total == close(best(each.total for each in fork.branches))


def test_a_decision_that_forgets_has_no_tree():
    net = dn.Network(
        [
            dn.Chance("coin", ["heads", "tails"], table=[0.5, 0.5]),
            dn.Decision("look", ["a", "b"], ["coin"]),
            dn.Chance("die", ["low", "high"], ["look"], [[0.5, 0.5], [0.4, 0.6]]),
            dn.Decision("call", ["heads", "tails"], ["die"]),
            dn.Value("win", ["coin", "call"], [[1, 0], [0, 1]]),
        ],
        recall="as-drawn",
    )
    with pytest.raises(dn.ModelError, match="recall"):
        dn.decision_tree(net)
