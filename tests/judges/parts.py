"""Random models of a few parts, and what a policy earns in one, from every history in turn."""

import copy
import itertools
from collections import defaultdict

import numpy as np

import decisionnet as dn

from generators import random_probabilities

FEATURES = (
    "crew",
    "neighbour",
    "same stage",
    "weather",
    "load",
    "second look",
    "quality",
    "forbidden",
    "visit",
    "late",
    "salvage",
    "ageing",
    "seen",
    "slow repair",
    "own turn",
)
TWO = ["a", "b"]


def random_parts(seed, stages=3, features=None):
    """Return a model of two or three parts, which has a few of the features."""
    rng = np.random.default_rng([seed, 19])
    has = set(features or [FEATURES[seed % len(FEATURES)], *rng.choice(FEATURES, 2)])
    count = 3 if not has & {"second look", "quality", "weather"} and rng.random() < 0.5 else 2
    sizes = {"crew": count + 1}
    nodes = []

    def chance(name, given, **keys):
        rows = [sizes.get(parent.split("@")[0], 2) for parent in given]
        present = [size for size, parent in zip(rows, given, strict=True) if "@" not in parent]
        if len(present) < len(rows):
            keys["first"] = random_probabilities(rng, [*present, 2])
        table = random_probabilities(rng, [*rows, 2])
        if name.startswith("x") and "ageing" in has:
            keys["by_stage"] = {2: random_probabilities(rng, [*rows, 2])}
        nodes.append(dn.Chance(name, TWO, given, table, **keys))
        return table

    def value(name, given, scale, **keys):
        table = rng.normal(0, scale, [sizes.get(parent, 2) for parent in given])
        nodes.append(dn.Value(name, given, table, **keys))

    states = [f"x{part}" for part in range(count)]
    readings = states if "seen" in has else [f"y{part}" for part in range(count)]
    seen = list(readings)
    if "weather" in has:
        chance("weather", ["weather@-1"])
        seen += ["weather"] * (rng.random() < 0.5)
    if "load" in has:
        chance("load", states)
    actions = ["crew"] * count if "crew" in has else [f"d{part}" for part in range(count)]
    for part, (state, action) in enumerate(zip(states, actions, strict=True)):
        given = [f"{action}@-{1 + ('slow repair' in has and not part)}", f"{state}@-1"]
        given += [f"{states[part - 1]}@-1"] * ("neighbour" in has)
        given += [states[part - 1]] * ("same stage" in has and part > 0)
        given += ["weather"] * ("weather" in has) + ["load@-1"] * ("load" in has)
        if "quality" in has:
            chance(f"q{part}", [], at="start")
            given.append(f"q{part}")
        table = chance(state, given)
        if action == "crew":
            table[np.arange(count + 1) != part + 1] = table[0]
        if "seen" not in has:
            chance(readings[part], [state])
        value(f"earns{part}", [state], 5)
    order = []
    if "second look" in has:
        nodes.append(dn.Decision("look", TWO, seen))
        chance("z", ["look", "x0"])
        value("fee", ["look"], 0.3)
        order = ["look"]
        seen = ["z"]
    for place, action in enumerate(dict.fromkeys(actions)):
        sees = seen
        if "own turn" in has and "crew" not in has and "look" not in order:
            sees = [readings[place], *seen[count:]]
        forbidden = {"b": {order[-1]: "b"}} if "forbidden" in has and order else None
        options = [*TWO, "c", "d"][: sizes.get(action, 2)]
        nodes.append(dn.Decision(action, options, sees, forbidden))
        value(f"cost of {action}", [action], 1)
        order.append(action)
    value("together", states, 4)
    if "visit" in has and "crew" not in has:
        value("visit", actions, 2)
    if "salvage" in has and stages != "infinite":
        value("salvage", states, 6, at="end")
    settings = {"counting": "half-cycle"} if "late" in has else {}
    goal = ["maximize", "minimize"][seed % 2]
    return dn.Network(
        nodes, stages=stages, discount=0.8, recall="perfect", order=order, goal=goal, **settings
    )


def earned(net, policy):
    """Return a policy's expected total, by following an episode down every possible history."""
    plain = net.unroll()
    graph = plain.graph

    def worlds_after(worlds, names):
        """Extend each world, which is a chance and some states, by these nodes and their causes."""
        for name in names:
            if name in worlds[0][1]:
                continue
            node = plain[name]
            worlds = worlds_after(worlds, node.given)
            worlds = [
                (chance * p, states | {name: state})
                for chance, states in worlds
                for state, p in enumerate(node.table[tuple(states[n] for n in node.given)])
                if p
            ]
        return worlds

    def total(episode, worlds):
        if episode.decision is None:
            return sum(
                chance * plain[name].table[tuple(states[n] for n in plain[name].given)]
                for name in plain.values
                for chance, states in worlds_after(worlds, plain[name].given)
            )
        copies = {name: net.copy_name(name, episode.stage) for name in episode.sees}
        cases = defaultdict(list)
        for chance, states in worlds_after(worlds, copies.values()):
            cases[tuple(states[each] for each in copies.values())].append((chance, states))
        found = 0.0
        for case, own in cases.items():
            branch = copy.deepcopy(episode, {id(each): each for each in _unchanging(episode)})
            name = net.copy_name(episode.decision, episode.stage)
            option = branch.choose({n: TWO[s] for n, s in zip(copies, case, strict=True)})
            chosen = {name: plain[name].options.index(option)}
            found += total(branch, [(chance, states | chosen) for chance, states in own])
        return found

    assert graph.perfect_recall
    return total(dn.Episode(net, policy), [(1.0, {})])


def _unchanging(episode):
    runs = episode._tracker._runs
    plant = runs.plant
    return itertools.chain(
        [episode._net, episode._labels, plant, plant.timeline, plant.structure], runs.rules
    )
