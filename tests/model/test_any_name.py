"""No meaning is read from a node's name."""

import pytest

import decisionnet as dn

from support import close

NAMES = [
    "(running costs)",
    "(running)",
    "(part 1 of x)",
    "(duration)",
    "(later stages) 0",
    "(readings)",
    "gain (at its end)",
    "gain (constant)",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_chance_node_can_have_any_name(name):
    nodes = [
        dn.Chance(name, ["low", "high"], table=[0.5, 0.5]),
        dn.Decision("go", ["yes", "no"]),
        dn.Value("gain", ["go", name], [[3, -1], [0, 0]]),
    ]
    assert dn.voi_table(dn.Network(nodes))[name].value == close(0.5)
    assert dn.voi_timing(dn.Network(nodes))[name]["go"].value == close(0.5)

    # Each stage lasts two units, so it leaves a quarter of what follows.
    timing = {"discount": 0.5, "duration": {"table": 2}, "recall": "perfect"}
    net = dn.Network(nodes, stages="infinite", **timing)
    assert dn.solve(net).value == close(1 / (1 - 0.25))
    assert dn.voi(net, name).value == close(0.5 / (1 - 0.25))
    assert dn.voi(net, f"{name}@1", "go@1").value == close(0.5 * 0.25)
    assert dn.voi(net, dn.Test(name, [[1, 0], [0, 1]], cost=3)).cost == close(3 / (1 - 0.25))
    assert set(dn.simulate(net, {"go": "yes"}, 50, stages=2).states[f"{name}@1"]) == {0, 1}
    assert dn.solve(dn.Network(nodes, stages=3, counting="end", recall="perfect")).value == close(3)


def test_the_parts_of_a_noisy_node_stay_out_of_the_table_after_saving(tmp_path):
    causes = [dn.Chance(f"c{i}", ["no", "yes"], table=[0.9, 0.1]) for i in range(8)]
    noisy = {"off": "no", "causes": {cause.name: {"yes": 0.5} for cause in causes}}
    net = dn.Network([*causes, dn.Chance("x", ["no", "yes"], noisy=noisy)])
    dn.save(net.with_decision("d", "x", {"act": [-1, 3], "wait": 0}), tmp_path / "noisy.yaml")
    loaded = dn.load(tmp_path / "noisy.yaml")
    assert len(loaded.chance) == 10
    assert set(dn.voi_table(loaded)) == {"x", *[cause.name for cause in causes]}
