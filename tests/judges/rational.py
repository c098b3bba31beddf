"""The definition of the optimum in exact arithmetic, for models with awkward scales.

Every float is a whole number over a power of two, so the joint table is held as Python integers
over one denominator. This reads only the nodes' names, states and arrays.
"""

import itertools
import math
from collections import defaultdict
from fractions import Fraction

import numpy as np

from judge import Judge, descendants

PROVEN = Fraction(1, 10**7)
"""A proven policy loses at most this share of the amounts that it expects to meet."""
ROUNDING = Fraction(1, 10**12)
LAST_DIGITS = Fraction(1, 10**14)

exactly = np.frompyfunc(Fraction, 1, 1)


def fractions(table):
    return np.array(exactly(np.asarray(table, dtype=float).astype(object)), dtype=object)


def rows_of_one(table):
    """Return probabilities as fractions. Each row's largest entry takes up its rounding."""
    exact = fractions(table)
    for row in exact.reshape(-1, exact.shape[-1]):
        row[np.argmax(row)] += 1 - row.sum()
    return exact


def over_one_denominator(exact):
    denominator = math.lcm(*[entry.denominator for entry in exact.flat])
    numerators = [entry.numerator * (denominator // entry.denominator) for entry in exact.flat]
    return np.array(numerators, dtype=object).reshape(exact.shape), denominator


def amounts_met(table, added):
    """Return the sizes that a value table's entries count for, in each way of measuring them.

    They are measured from zero, from a constant that was added to the table, and from its entry
    nearest zero, since a ruinous entry may leave no more than that for every policy to get.
    """
    nearest = min(table.flat, key=abs)
    return [np.array(abs(table - origin)) for origin in (0, Fraction(added), nearest)]


class Rational:
    """All arrays have one axis for each chance node and decision. Values are as maximised."""

    def __init__(self, net, given=None, known=None, constants=None):
        self.net = net
        self.plain = plain = Judge(net, given, known)
        self.constants = constants or {}
        self.chance = np.ones(plain.shape, dtype=object)
        for name in net.chance:
            table, _ = over_one_denominator(rows_of_one(net[name].table))
            self.chance = self.chance * plain.spread(table, [*net[name].given, name])
        for name, finding in plain.given.items():
            weights = finding
            if isinstance(finding, str):
                weights = [state == finding for state in net[name].states]
            table, _ = over_one_denominator(fractions(weights))
            self.chance = self.chance * plain.spread(table, [name])
        self.parts = {
            name: self._spread(plain.sign * fractions(net[name].table), name) for name in net.values
        }
        total = sum(self.parts.values(), fractions(np.zeros([1] * len(plain.shape))))
        self.utility, self.denominator = over_one_denominator(np.array(total, dtype=object))
        self.mass = self._joint(lambda name, seen: plain.allowed(name, seen)[0]).sum()

    def _spread(self, table, name):
        return self.plain.spread(np.array(table, dtype=object), self.net[name].given)

    def _joint(self, choose):
        followed = np.ones(self.plain.shape, dtype=bool)
        for name in self.plain.open:
            situations = self.plain.situations(self.plain.known[name])
            followed &= self.plain.rule_table(name, [choose(name, seen) for seen in situations])
        return np.where(followed, self.chance, 0)

    def follow(self, policy):
        """Return the joint weights under a policy, which must not meet a forbidden choice."""
        joint = self._joint(lambda name, seen: self.plain.choice(policy, name, seen))
        assert joint.sum() == self.mass, "the policy meets a row with no allowed choice"
        return joint

    def mean(self, joint, amounts):
        summed = tuple(axis for axis, size in enumerate(amounts.shape) if size == 1)
        return Fraction((joint.sum(axis=summed, keepdims=True) * amounts).sum()) / self.mass

    def earns(self, joint):
        return self.mean(joint, self.utility) / self.denominator

    def at_stake(self, joint):
        """Return the absolute amounts that a policy expects to meet, less what every one gets."""
        influenced = descendants(self.net, self.plain.open)
        size = 0
        for name in influenced.intersection(self.parts):
            added = self.plain.sign * self.constants.get(name, 0)
            plain, *others = [self.mean(joint, a) for a in amounts_met(self.parts[name], added)]
            size += min(plain, max(others))
        return size

    def in_all(self, joint):
        """Return the absolute amounts that a policy expects to meet, with all constants."""
        return sum(self.mean(joint, np.array(abs(part))) for part in self.parts.values())

    def totals(self, joint):
        """Return each total that can occur, in rising order, with its probability."""
        weights = defaultdict(int)
        met = joint != 0
        utility = np.broadcast_to(self.utility, joint.shape)
        for total, weight in zip(utility[met], joint[met], strict=True):
            weights[total] += weight
        return [
            (Fraction(total, self.denominator), Fraction(weight, self.mass))
            for total, weight in sorted(weights.items())
        ]

    def every_joint(self, most):
        """Return the joint weights under each policy, or None if there are over `most`."""
        plain = self.plain
        if math.prod(plain.count_rules(name) for name in plain.open) > most:
            return None
        rules = [
            [plain.rule_table(name, choices) for choices in itertools.product(*plain.rows(name))]
            for name in plain.open
        ]
        everywhere = np.ones(plain.shape, dtype=bool)
        return [
            np.where(math.prod(tables, start=everywhere), self.chance, 0)
            for tables in itertools.product(*rules)
        ]

    def optimum(self, most_policies=3000):
        """Return the optimum by enumeration, or None if there are too many policies."""
        if self.plain.count_policies() > most_policies:
            return None
        return Fraction(self._best_weighted(), self.mass * self.denominator)

    def _best_weighted(self):
        """Each decision's rules join a leading axis, and the last one takes each row's best."""
        plain = self.plain
        table = (self.chance * self.utility)[None]
        waiting = sorted(plain.open, key=plain.count_rules)
        while True:
            needed = {node for name in waiting for node in (*plain.known[name], name)}
            idle = [axis for axis, name in enumerate(plain.names, 1) if name not in needed]
            table = table.sum(axis=tuple(idle), keepdims=True)
            if len(waiting) < 2:
                break
            name = waiting.pop(0)
            rules = [plain.rule_table(name, each) for each in itertools.product(*plain.rows(name))]
            table = np.concatenate([np.where(rule, table, 0) for rule in rules])
        for name in waiting:
            below_all = -abs(table).max() - 1
            table = np.where(plain.allowed_table(name), table, below_all)
            table = table.max(axis=1 + plain.names.index(name))
        return table.reshape(len(table), -1).sum(axis=1).max()


def check_answer(answer, *, sign, optimum, earned, at_stake, in_all, floor_only=False):
    """Hold an answer to its claims. The figures are exact, and as maximised.

    With `floor_only`, an inexact answer's policy may earn more than its value says.
    """
    lower, upper = sorted(sign * Fraction(bound) for bound in (answer.lower, answer.upper))
    value = sign * Fraction(answer.value)
    rounding = ROUNDING * at_stake + LAST_DIGITS * (in_all + abs(optimum))
    proof = PROVEN * at_stake if answer.exact else 0
    claim = f"{answer.method} gave {answer.lower} to {answer.upper}, for {float(sign * optimum)}"
    assert lower - rounding - proof <= optimum <= upper + rounding + proof, claim
    assert value <= earned + rounding + proof, f"{claim}: the policy earns {float(sign * earned)}"
    if answer.exact or not floor_only:
        assert earned <= value + rounding + proof, f"{claim}: the policy earns {float(earned)}"
    if answer.exact:
        lost = optimum - earned
        assert answer.lower == answer.value == answer.upper, claim
        assert lost <= proof, f"{claim}: it loses {float(lost)} of {float(at_stake)}"
