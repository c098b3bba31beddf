"""The definition of the optimum, kept slow and plain: the full joint table, and every policy.

It reads only the nodes' names, states and arrays, and shares no code with the solvers.
"""

import itertools
import math

import numpy as np

import decisionnet as dn


def descendants(net, names):
    found = set(names)
    while more := {n.name for n in net.nodes if found.intersection(n.given)} - found:
        found |= more
    return found


def knowledge(net, remember=None):
    """What each decision knows, with remembered arcs written out."""
    remember = net.recall != "as-drawn" if remember is None else remember
    known = {name: list(net[name].given) for name in net.decisions}
    if remember:
        for later, earlier in itertools.permutations(net.decisions, 2):
            if earlier in upstream(net, later):
                known[later] += [earlier, *net[earlier].given]
    return {name: list(dict.fromkeys(seen)) for name, seen in known.items()}


def upstream(net, decision):
    """The decisions before this one, by arcs and by `order`."""
    before = {node.name: set(node.given) for node in net.nodes}
    for earlier, later in itertools.pairwise(net.order):
        before[later].add(earlier)
    found = set(before[decision])
    while more := {parent for name in found for parent in before[name]} - found:
        found |= more
    return found.intersection(net.decisions)


class Judge:
    """All arrays have one axis for each chance node and decision."""

    def __init__(self, net, given=None, known=None):
        self.net, self.given = net, given or {}
        self.names = [node.name for node in net.nodes if not isinstance(node, dn.Value)]
        self.shape = [len(net[name].states) for name in self.names]
        self.known = knowledge(net) if known is None else known
        self.sign = -1 if net.goal == "minimize" else 1
        self.open = [name for name in net.decisions if name not in self.given]
        self.chance = np.ones(self.shape)
        for name in net.chance:
            self.chance = self.chance * self.spread(net[name].table, [*net[name].given, name])
        for name, finding in self.given.items():
            weights = finding
            if isinstance(finding, str):
                weights = [state == finding for state in net[name].states]
            self.chance = self.chance * self.spread(np.array(weights), [name])
        self.parts = {name: self.spread(net[name].table, net[name].given) for name in net.values}
        self.utility = sum(self.parts.values(), np.zeros(self.shape))

    def spread(self, table, over):
        places = [self.names.index(name) for name in over]
        shape = [size if i in places else 1 for i, size in enumerate(self.shape)]
        return np.transpose(table, np.argsort(places)).reshape(shape)

    def situations(self, names):
        states = [self.net[name].states for name in names]
        return [dict(zip(names, row, strict=True)) for row in itertools.product(*states)]

    def allowed(self, decision, situation):
        forbidden = self.net[decision].forbidden or {}
        return [
            option
            for option in self.net[decision].options
            if not any(
                all(situation[name] in states for name, states in case.items())
                for case in forbidden.get(option, ())
            )
        ]

    def rule_table(self, decision, choices):
        over = [*self.known[decision], decision]
        table = [[option == choice for option in self.net[decision].options] for choice in choices]
        sizes = [len(self.net[name].states) for name in over]
        return self.spread(np.reshape(table, sizes), over)

    def weights(self, choose):
        """The joint, not normalised for findings, when `choose(decision, situation)` decides."""
        joint = self.chance
        for name in self.open:
            choices = [choose(name, situation) for situation in self.situations(self.known[name])]
            joint = joint * self.rule_table(name, choices)
        return joint

    def chance_of_findings(self):
        return self.weights(lambda name, situation: self.allowed(name, situation)[0]).sum()

    def choice(self, policy, decision, situation):
        """What the policy chooses, or None if it has no allowed choice."""
        try:
            option = policy[decision].choose(situation)
        except dn.ModelError:
            return None
        return option if option in self.allowed(decision, situation) else None

    def allowed_table(self, decision):
        over = [*self.known[decision], decision]
        allowed = [[o in row for o in self.net[decision].options] for row in self.rows(decision)]
        return self.spread(np.reshape(allowed, [len(self.net[n].states) for n in over]), over)

    def follow(self, policy):
        """The distribution of everything under a policy."""
        joint = self.weights(lambda name, seen: self.choice(policy, name, seen))
        joint = joint / self.chance_of_findings()
        assert math.isclose(joint.sum(), 1), "the policy meets a row with no allowed choice"
        return joint

    def earns(self, policy):
        return float((self.follow(policy) * self.utility).sum())

    def count_policies(self):
        """Of all the decisions but the one with the most rules, which needs no enumeration."""
        return math.prod(sorted(self.count_rules(name) for name in self.open)[:-1])

    def count_rules(self, name):
        rows = math.prod(len(self.net[seen].states) for seen in self.known[name])
        return len(self.net[name].options) ** min(rows, 200)

    def optimum(self):
        total = self.chance_of_findings()
        weighted = self.sign * self.chance * self.utility / total
        if not self.open:
            return self.sign * float(weighted.sum())
        *others, last = sorted(self.open, key=self.count_rules)
        every_rule = [
            [self.rule_table(name, choices) for choices in itertools.product(*self.rows(name))]
            for name in others
        ]
        # With the other rules fixed, the total is a sum over the last decision's rows, so the
        # best of its rules takes the best option in each row.
        over = [*self.known[last], last]
        summed = tuple(i for i, name in enumerate(self.names) if name not in over)
        allowed = self.allowed_table(last)
        best = -math.inf
        for rules in itertools.product(*every_rule):
            rows = math.prod(rules, start=weighted).sum(axis=summed, keepdims=True)
            rows = np.where(allowed, rows, -np.inf)
            best = max(best, rows.max(axis=self.names.index(last)).sum())
        return self.sign * float(best)

    def rows(self, name):
        return [self.allowed(name, situation) for situation in self.situations(self.known[name])]

    def fold_back(self):
        """Under perfect recall only: sum and maximise in the reverse of the order of events."""
        events = []
        for name in sorted(self.open, key=lambda d: len(upstream(self.net, d))):
            events += [seen for seen in [*self.known[name], name] if seen not in events]
        table = self.sign * self.chance * self.utility / self.chance_of_findings()
        for name in [*[n for n in self.names if n not in events], *reversed(events)]:
            axis = self.names.index(name)
            if name in self.open:
                table = np.where(self.allowed_table(name), table, -np.inf)
                table = table.max(axis=axis, keepdims=True)
            else:
                table = table.sum(axis=axis, keepdims=True)
        return self.sign * table.item()


def optimum(net, given=None, known=None, most_policies=3000):
    """The optimum by enumeration, or None if there are too many policies.

    Where recall is perfect, too many policies are folded back instead.
    """
    judge = Judge(net, given, known)
    if judge.count_policies() <= most_policies:
        return judge.optimum()
    return judge.fold_back() if net.recall == "perfect" else None


def told(net, nodes, before):
    """What each decision knows once `nodes` are told to those in `before`, and remembered."""
    known = knowledge(net)
    for name in net.decisions:
        remembers = net.recall != "as-drawn" and upstream(net, name).intersection(before)
        if name in before or remembers:
            known[name] = list(dict.fromkeys([*known[name], *nodes]))
    return known


def canonical(net, node, before):
    """A network with one explicit mapping variable for each influenced node.

    The variable is over every function from the node's influenced parents to its states, and the
    report is one node. Returns it with the report's name, or None if it is too large to list.
    """
    deciders = [d for d in net.decisions if d in before or upstream(net, d).intersection(before)]
    influenced = descendants(net, deciders if net.recall != "as-drawn" else before)
    chain, nodes = [], []

    def visit(name):
        if name in net.chance and name in influenced and name not in chain:
            for parent in net[name].given:
                visit(parent)
            chain.append(name)

    visit(node)
    inner = {name: [p for p in net[name].given if p in influenced] for name in chain}
    drivers = sorted({p for name in chain for p in inner[name]} - set(chain))

    def rows(names):
        return list(itertools.product(*[range(len(net[name].states)) for name in names]))

    counts = [len(net[name].states) ** len(rows(inner[name])) for name in chain]
    reports = len(net[node].states) ** len(rows(drivers))
    if math.prod(counts) * reports > 4096:
        return None
    functions = {}
    for name in chain:
        outer = [p for p in net[name].given if p not in influenced]
        order = [net[name].given.index(p) for p in inner[name]]
        table = np.moveaxis(net[name].table, order, range(len(order)))
        configurations = rows(inner[name])
        outcomes = rows([name] * len(configurations))
        functions[name] = [dict(zip(configurations, each, strict=True)) for each in outcomes]
        chances = [math.prod(table[c][..., f[c]] for c in f) for f in functions[name]]
        nodes.append(dn.Chance(f"map {name}", range(len(chances)), outer, np.stack(chances, -1)))
        certain = np.eye(len(net[name].states))[np.array(outcomes)]
        shape = [len(outcomes), *table.shape[: len(order)], len(net[name].states)]
        given = [f"map {name}", *inner[name]]
        nodes.append(dn.Chance(name, net[name].states, given, certain.reshape(shape)))

    def outcome(choice, options):
        states = dict(zip(drivers, options, strict=True))
        for name, index in zip(chain, choice, strict=True):
            states[name] = functions[name][index][tuple(states[p] for p in inner[name])]
        return states[node]

    said = [tuple(outcome(c, o) for o in rows(drivers)) for c in np.ndindex(*counts)]
    kinds = sorted(set(said))
    table = np.eye(len(kinds))[[kinds.index(each) for each in said]].reshape(*counts, -1)
    nodes.append(dn.Chance("report", range(len(kinds)), [f"map {name}" for name in chain], table))
    return net.replace(*nodes), "report"


def every_joint(judge, most=3000):
    """The distribution of everything under each policy in turn, or None if they are too many."""
    if math.prod(judge.count_rules(name) for name in judge.open) > most:
        return None
    rules = [
        [judge.rule_table(name, choices) for choices in itertools.product(*judge.rows(name))]
        for name in judge.open
    ]
    start = judge.chance / judge.chance_of_findings()
    return [math.prod(tables, start=start) for tables in itertools.product(*rules)]


def exponential_equivalent(judge, joint, tolerance):
    """In plain arithmetic, so the totals must not be large beside the tolerance."""
    gains = judge.sign * judge.utility
    return -judge.sign * tolerance * math.log((joint * np.exp(-gains / tolerance)).sum())


def mean_of_the_worst(judge, joint, share):
    left, total = share, 0.0
    for gain, chance in sorted(zip((judge.sign * judge.utility).flat, joint.flat, strict=True)):
        total, left = total + gain * min(chance, left), max(left - chance, 0)
    return judge.sign * total / share
