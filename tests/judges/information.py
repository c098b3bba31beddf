"""Judges of what information is worth, of what to buy, and of arcs that are called harmless."""

import itertools
from collections import Counter
from fractions import Fraction

import numpy as np

import decisionnet as dn
from judges.awkward import made_awkward
from judges.rational import PROVEN, Rational

from generators import random_network
from judge import descendants, told


class Question:
    """A model, and the exact gain from telling a decision about some nodes."""

    def __init__(self, net, constants):
        self.net = net
        self.constants = constants
        self.reference = Rational(net, constants=constants)
        self.base = self.reference.optimum(most_policies=100)

    def gain(self, nodes, decision):
        informed = Rational(self.net, known=told(self.net, nodes, [decision]))
        optimum = informed.optimum(most_policies=100)
        return None if None in (optimum, self.base) else optimum - self.base

    def tolerance(self, gain):
        joint = self.reference.follow(dn.solve(self.net).policy)
        return PROVEN * (self.reference.at_stake(joint) + abs(gain))

    def knowable(self, decision):
        """Return the nodes that no decision which would hear of them influences."""
        known = told(self.net, ["news"], [decision])
        hearing = [name for name in known if "news" in known[name]]
        below = descendants(self.net, hearing)
        return [name for name in (*self.net.chance, *self.net.decisions) if name not in below]


def random_question(seed):
    recall = "perfect" if seed % 2 else "as-drawn"
    plain = random_network(
        [seed, 8], recall, chance=(2, 3), decisions=(1, 2), values=(1, 3), density=0.45
    )
    question = Question(*made_awkward(plain, seed))
    return question, str(np.random.default_rng(seed).choice(plain.decisions))


def check_figure(answer, gain, tolerance):
    claim = f"{answer.method} gave {answer.lower} to {answer.upper}, for {float(gain)}"
    assert Fraction(answer.lower) - tolerance <= gain <= Fraction(answer.upper) + tolerance, claim
    return Counter({"exact" if answer.exact else "bounded": 1})


def values_of_information(seed):
    """Each node that can be known, other decisions too, alone and in the table."""
    question, decision = random_question(seed)
    net = question.net
    gains = {name: question.gain([name], decision) for name in question.knowable(decision)}
    gains = {name: gain for name, gain in gains.items() if gain is not None}
    if not gains:
        return Counter()
    tally = Counter(models=1)
    table = dn.voi_table(net, decision)
    least = question.tolerance(0)
    for name, gain in gains.items():
        for answer in (dn.voi(net, name, decision), *[table[name] for _ in {name} & {*table}]):
            tally += check_figure(answer, gain, least + PROVEN * gain)
    return tally


def purchases(seed):
    """The best set to buy, at prices of about what the nodes are worth."""
    question, decision = random_question(seed)
    offer = [name for name in question.knowable(decision) if name in question.net.chance]
    sets = [each for size in range(len(offer) + 1) for each in itertools.combinations(offer, size)]
    gains = {each: question.gain(each, decision) for each in sets}
    if not offer or None in gains.values():
        return Counter()
    rng = np.random.default_rng(seed)
    prices = {name: float(max(gains.values()) or 1) * rng.random() ** 2 for name in offer}
    nets = {each: gain - sum(Fraction(prices[n]) for n in each) for each, gain in gains.items()}
    best = dn.what_to_buy(question.net, prices, before=decision)
    tolerance = question.tolerance(max(gains.values()))
    bought = tuple(name for name in offer if name in best.buy)
    assert nets[bought] >= Fraction(best.lower) - tolerance, "the set earns less than is claimed"
    return Counter(models=1) + check_figure(best, max(nets.values()), tolerance)


def harmless_arcs(seed):
    """No arc that is called harmless gains anything, even by signalling."""
    net = random_network(
        [seed, 4], "as-drawn", chance=(1, 2), decisions=(2, 3), values=(1, 2), density=0.4
    )
    question = Question(net, {})
    if question.base is None:
        return Counter()
    analysis = dn.analyze(net)
    for decision in net.decisions:
        for source in question.knowable(decision):
            if source not in net[decision].given and analysis.is_harmless(source, decision):
                assert not question.gain([source], decision), f"{source} -> {decision} gains"
    return Counter(models=1, exact=1)
