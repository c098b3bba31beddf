"""Random staged models, and a plain unrolling of them that shares no code with the product's."""

import numpy as np

import decisionnet as dn

from generators import random_probabilities


def random_template(seed, recall, stages=3, extras=True, seen=0.6):
    """Returns the nodes and the settings. Parents reach up to two stages back."""
    rng = np.random.default_rng(seed)
    kinds = [
        *rng.permutation(["c"] * int(rng.integers(1, 3)) + ["d"] * int(rng.choice([0, 1, 1, 1, 2])))
    ]
    names = [f"{kind}{index}" for index, kind in enumerate(kinds)]
    once, nodes = [], []
    if extras and rng.random() < 0.3:
        once = ["s"]
        chance = dn.Chance("s", ["a", "b"], table=random_probabilities(rng, [2]), at="start")
        nodes.append(chance if rng.random() < 0.5 else dn.Decision("s", ["a", "b"], at="start"))

    def parents(earlier, chance_now, chance_before):
        now = [name for name in [*earlier, *once] if rng.random() < chance_now]
        lags = rng.choice([1, 2], len(names), p=[0.85, 0.15])
        before = [
            f"{n}@-{lag}"
            for n, lag in zip(names, lags, strict=True)
            if rng.random() < chance_before
        ]
        return [str(name) for name in rng.permutation(now + before)[:3]]

    def tables(given, make):
        keys = {"table": make(len(given))}
        if any("@" in parent for parent in given):
            keys["first"] = make(sum("@" not in parent for parent in given))
        if extras and stages != 2 and rng.random() < 0.25:
            keys["by_stage"] = {2: make(len(given))}
        return keys

    for index, name in enumerate(names):
        if name[0] == "c":
            given = parents(names[:index], 0.5, 0.6)
            made = tables(given, lambda count: random_probabilities(rng, [2] * (count + 1)))
            nodes.append(dn.Chance(name, ["a", "b"], given, **made))
            continue
        given, keys = parents(names[:index], seen, seen / 2), {}
        if extras and given and rng.random() < 0.2:
            keys["forbidden"] = {"a": {given[0]: "b"}}
        elif extras and rng.random() < 0.2:
            keys |= {"at": [1], "otherwise": "b"}
        nodes.append(dn.Decision(name, ["a", "b"], given, **keys))
    settings = {"stages": stages, "recall": recall, "discount": rng.choice([0.6, 0.9])}
    criteria = [None, None]
    if extras and rng.random() < 0.3:
        criteria = ["p", "q"]
        settings["criteria"] = {"p": {"weight": -2}, "q": {"weight": 3, "discount": 0.5}}
    for index, criterion in enumerate(criteria):
        given = parents(names, 0.7, 0.15)
        made = tables(given, lambda count: rng.normal(0, 10, [2] * count))
        nodes.append(dn.Value(f"v{index}", given, criterion=criterion, **made))
    if extras and stages != "infinite" and rng.random() < 0.3:
        given = [f"{names[0]}@-1"]
        nodes.append(dn.Value("last", given, rng.normal(0, 10, 2), at="end", criterion=criteria[0]))
    if rng.random() < 0.2:
        settings["goal"] = "minimize"
    if recall == "perfect":
        settings["order"] = [name for name in names if name[0] == "d"]
    return nodes, settings


def written_out(nodes, settings, stages=None):
    stages = stages or settings["stages"]
    once = {node.name for node in nodes if node.at in ("start", "end")}
    plain, order = [], []

    def name_at(reference, stage):
        name, _, back = reference.partition("@")
        return name if name in once else f"{name}@{stage + int(back or 0)}"

    placed = [(node, 0) for node in nodes if node.at == "start"]
    placed += [(node, t) for t in range(stages) for node in nodes if node.name not in once]
    placed += [(node, stages) for node in nodes if node.at == "end"]
    for node, t in placed:
        name, given = name_at(node.name, t), [name_at(parent, t) for parent in node.given]
        exist = [parent for parent in given if "@-" not in parent]
        if isinstance(node, dn.Decision):
            cases = {
                o: {name_at(n, t): s for n, s in c.items()}
                for o, c in (node.forbidden or {}).items()
            }
            forbidden = {o: case for o, case in cases.items() if set(case) <= set(exist)}
            if node.otherwise and t not in node.at:
                forbidden = {option: {} for option in node.options if option != node.otherwise}
            plain.append(dn.Decision(name, node.options, exist, forbidden))
            order.append(name)
            continue
        table = (node.by_stage or {}).get(t, node.table)
        if exist != given:
            given, table = [name_at(p, t) for p in node.given if "@" not in p], node.first
        if isinstance(node, dn.Chance):
            plain.append(dn.Chance(name, node.states, given, table))
        else:
            criterion = settings.get("criteria", {}).get(node.criterion, {})
            weight = (
                criterion.get("weight", 1) * criterion.get("discount", settings["discount"]) ** t
            )
            plain.append(dn.Value(name, given, np.asarray(weight * table)))
    perfect = settings["recall"] == "perfect"
    goal = settings.get("goal", "maximize")
    return dn.Network(plain, recall=settings["recall"], order=order if perfect else (), goal=goal)
