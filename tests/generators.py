"""Seeded random networks, with the awkward cases that solvers get wrong."""

import dataclasses

import numpy as np

import decisionnet as dn

from judge import Judge, descendants, knowledge


def random_probabilities(rng, shape):
    table = rng.random(shape) ** 2
    if rng.random() < 0.4:
        table *= rng.random(shape) < 0.6
    table[..., 0] += table.sum(axis=-1) == 0
    return table / table.sum(axis=-1, keepdims=True)


def random_network(seed, recall, chance=(0, 6), decisions=(0, 3), values=(0, 3), density=None):
    """A small network with awkward features.

    Zeros in tables, negative utilities, unconnected parts, idle decisions, one-state nodes,
    forbidden options and both goals all turn up. So do networks with no decision or no value.
    """
    rng = np.random.default_rng(seed)

    def count(span):
        return int(
            rng.integers(span[0], span[1] + 1) if rng.random() < 0.3 else span[1] - rng.integers(2)
        )

    kinds = ["c"] * max(count(chance), chance[0]) + ["d"] * max(count(decisions), decisions[0])
    kinds = [*rng.permutation(kinds or ["c"]), *["v"] * max(count(values), values[0])]
    density = density or rng.choice([0.2, 0.35, 0.5])
    states, nodes = {}, []
    for index, kind in enumerate(kinds):
        name = f"{kind}{index}"
        given = [str(p) for p in rng.permutation([*states]) if rng.random() < density]
        given = given[: 2 if kind == "d" else 3]
        shape = [len(states[parent]) for parent in given]
        if kind == "v":
            table = rng.normal(0, 10, shape)
            nodes.append(dn.Value(name, given, np.round(table) if rng.random() < 0.3 else table))
            continue
        states[name] = ["a", "b", "c"][: rng.choice([1, 2, 3], p=[0.05, 0.75, 0.2])]
        if kind == "c":
            table = random_probabilities(rng, [*shape, len(states[name])])
            nodes.append(dn.Chance(name, states[name], given, table))
            continue
        forbidden = None
        if len(states[name]) > 1 and rng.random() < 0.25:
            situation = {parent: str(rng.choice(states[parent])) for parent in given[:1]}
            forbidden = {str(rng.choice(states[name])): situation}
        nodes.append(dn.Decision(name, states[name], given, forbidden))
    order = [node.name for node in nodes if isinstance(node, dn.Decision)]
    return dn.Network(
        [nodes[index] for index in rng.permutation(len(nodes))],
        recall=recall,
        order=order if recall == "perfect" else (),
        goal="minimize" if rng.random() < 0.25 else "maximize",
    )


def random_findings(net, seed):
    """Findings that can occur, on nodes that no open decision influences."""
    rng = np.random.default_rng(seed)
    free = [name for name in net.decisions if not net[name].forbidden]
    given = {name: str(rng.choice(net[name].options)) for name in free if rng.random() < 0.25}
    undecided = [name for name in net.decisions if name not in given]
    for name in net.chance:
        if name not in descendants(net, undecided) and rng.random() < 0.4:
            states = net[name].states
            soft = rng.random() < 0.4
            given[name] = rng.random(len(states)).tolist() if soft else str(rng.choice(states))
            if Judge(net, given).chance_of_findings() == 0:
                del given[name]
    return given


def random_policy(net, seed, observed=None):
    """Random allowed choices over `observed`, which by default is all that each decision knows."""
    rng = np.random.default_rng(seed)
    judge, rules = Judge(net), {}
    for name, given in (observed or knowledge(net)).items():
        choices = [rng.choice(judge.allowed(name, row)) for row in judge.situations(list(given))]
        shape = [len(net[seen].states) for seen in given]
        rules[name] = {"given": list(given), "table": np.reshape(choices, shape).tolist()}
    return dn.Policy(rules, net)


def with_parameters(net, seed):
    """The same shape, with `p` mixing two tables of each chance node and `q` tilting the values."""
    rng = np.random.default_rng(seed)
    nodes = []
    for node in (net[name] for name in (*net.chance, *net.values)):
        if isinstance(node, dn.Chance):
            other, form = random_probabilities(rng, node.table.shape), "(1 - p) * {!r} + p * {!r}"
        else:
            other, form = rng.normal(0, 10, node.table.shape), "{!r} + q * {!r}"
        pairs = zip(np.ravel(node.table).tolist(), np.ravel(other).tolist(), strict=True)
        cells = np.reshape([form.format(*pair) for pair in pairs], node.table.shape).tolist()
        nodes += [dataclasses.replace(node, table=cells)] * (rng.random() < 0.7)
    return net.replace(*nodes, parameters={"p": "uniform(0, 1)", "q": "uniform(-1, 1)"})


AWKWARD = ["<script>x()", "</script>", "\"q\" 'q'", "$a^$ $", "\\N\\n&lt;", "_цена 価格"]


def awkward_network(**settings):
    """Every name is one that markup, mathematics or a terminal could take for something else."""
    cause, sign, act, cost, gain, parameter = AWKWARD
    return dn.Network(
        [
            dn.Chance(cause, AWKWARD[:2], table=[parameter, "rest"]),
            dn.Chance(sign, AWKWARD[2:4], [cause], [[0.8, 0.2], [0.1, 0.9]]),
            dn.Decision(act, AWKWARD[4:], [sign]),
            dn.Value(cost, [act], ["k", 0], criterion=cost),
            dn.Value(gain, [act, cause], [[10, -4], 0], criterion=gain),
            dn.Value("\x1b[31m", table=0, criterion=gain),
        ],
        name="</title>" + cause,
        unit=cost,
        criteria={cost: {"weight": -1, "unit": cost}, gain: {"unit": sign}},
        parameters={parameter: "beta(2, 3)", "k": {"value": 1, "range": [0, 9]}},
        **settings,
    )
