"""The same jobs in pyAgrum."""

import numpy as np
import pyagrum as gum

import decisionnet as dn

gum.setNumberOfThreads(1)


def diagram(net):
    built = gum.InfluenceDiagram()
    for node in net.nodes:
        size = 1 if isinstance(node, dn.Value) else len(node.states)
        variable = gum.RangeVariable(plain(node.name), node.name, 0, size - 1)
        if isinstance(node, dn.Chance):
            built.addChanceNode(variable)
        elif isinstance(node, dn.Decision):
            built.addDecisionNode(variable)
        else:
            built.addUtilityNode(variable)
    for node in net.nodes:
        for parent in reversed(node.given):
            built.addArc(plain(parent), plain(node.name))
        if not isinstance(node, dn.Decision):
            criterion = net.criteria.get(getattr(node, "criterion", None), {})
            weight = net.sign * criterion.get("weight", 1) if isinstance(node, dn.Value) else 1
            table = built.cpt if isinstance(node, dn.Chance) else built.utility
            table(plain(node.name)).fillWith(np.ravel(weight * node.table).tolist())
    return built


def plain(name):
    return name.replace(" ", "_").replace("@", "_")


def optimum(built, order):
    engine = gum.ShaferShenoyLIMIDInference(built)
    if order:
        engine.addNoForgettingAssumption(order)
    engine.makeInference()
    return engine.MEU()["mean"]


def solve(net):
    net = net.unroll().with_recall_stated() if net.recall is None else net.unroll()
    built, order = diagram(net), [*map(plain, net.decisions)] if net.recall == "perfect" else []
    return lambda: net.sign * optimum(built, order)


def information_table(net):
    """Add each arc and solve again."""
    built, (decision,) = diagram(net), net.decisions

    def job():
        base, gains = optimum(built, []), {}
        for name in net.chance:
            built.addArc(name, decision)
            gains[name] = optimum(built, []) - base
            built.eraseArc(name, decision)
        return gains

    return job
