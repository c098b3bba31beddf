"""Seeded problems with tests, a free order or constraints, and a judge that tries every tree.

The judge lists every world, and recurses over histories without merging any. It reads only the
description from which the network is built, and so shares nothing with the solvers.
"""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np

import decisionnet as dn


@dataclass
class Story:
    """Nodes in causal order. ``tests`` maps a name to its node, its price and its decision."""

    sizes: dict = field(default_factory=dict)
    parents: dict = field(default_factory=dict)
    tables: dict = field(default_factory=dict)
    decisions: list = field(default_factory=list)
    values: list = field(default_factory=list)
    tests: dict = field(default_factory=dict)
    forbidden: dict = field(default_factory=dict)
    budget: tuple | None = None
    is_free: bool = False
    tolerance: float | None = None

    def above(self, node):
        return {each for parent in self.parents[node] for each in {parent, *self.above(parent)}}

    def network(self, *, with_tests=True):
        def states(name):
            return [str(state) for state in range(self.sizes[name])]

        nodes = [dn.Value(f"v{k}", given, table) for k, (given, table) in enumerate(self.values)]
        for name, given in self.parents.items():
            if name in self.decisions:
                nodes.append(dn.Decision(name, states(name), given, self.forbidden.get(name)))
            else:
                nodes.append(dn.Chance(name, states(name), given, self.tables[name]))
        tests = {
            name: {"reveals": node, "cost": price, "before": before}
            for name, (node, price, before) in self.tests.items()
        }
        constraints = None
        if self.budget:
            terms, limit = self.budget
            constraints = {
                "cap": " + ".join(f"{w} * {n}" for n, w in terms.items()) + f" <= {limit}"
            }
        return dn.Network(
            nodes,
            recall="perfect",
            order="free" if self.is_free else self.decisions,
            tests=tests if with_tests and tests else None,
            constraints=constraints,
            risk_tolerance=self.tolerance,
        )


def random_story(seed, *, is_free=False, tests=3, budget=False, tolerance=None):
    rng = np.random.default_rng(seed)
    story = Story(is_free=is_free, tolerance=tolerance)

    def some(names, most):
        count = min(rng.integers(most + 1), len(names))
        return [str(name) for name in rng.choice(names, count, replace=False)] if count else []

    def add_chance(name, given, size=None):
        story.sizes[name] = size = size or int(rng.integers(2, 4))
        story.parents[name] = given
        rows = rng.dirichlet(np.full(size, 0.5), [story.sizes[each] for each in given])
        rows[rows < 0.05] = 0
        story.tables[name] = rows / rows.sum(axis=-1, keepdims=True)

    def add_decision(name, given, size=2):
        story.sizes[name] = size
        story.parents[name] = given
        story.decisions.append(name)

    add_chance("h", [])
    for k in range(2):
        add_chance(f"x{k}", ["h", *some([f"x{j}" for j in range(k)], 1)], 2)
    count = int(rng.integers(1, 3))
    results = []
    if is_free:
        # Tests that are written as decisions, whose first option shows nothing.
        for k in range(int(rng.integers(3))):
            add_decision(f"t{k}", some(story.decisions, 1) if rng.random() < 0.3 else [])
            add_chance(f"r{k}", [f"t{k}", str(rng.choice(["h", "x0"]))], 3)
            story.tables[f"r{k}"][0] = [0, 0, 1]
            story.values.append(([f"t{k}"], np.array([0, -rng.uniform(0, 1.5)])))
            results.append(f"r{k}")
        count = min(count, 3 - len(results))
    for k in range(count):
        known = [name for name in story.parents if name != "h"]
        is_last = k == count - 1
        add_decision(f"d{k}", list({*some(known, 1), *(results if is_last else [])}), 2 + is_last)
        story.parents[f"d{k}"].sort()
        if not is_last:
            add_chance(f"y{k}", ["h", f"d{k}"], 2)
        given = ["h", f"d{k}", *some([n for n in story.parents if n[0] in "xy"], 1)]
        story.values.append((given, rng.normal(0, 10, [story.sizes[n] for n in given])))
    last = story.decisions[-1]
    seen = [name for name in story.parents[last] if name not in story.decisions]
    if seen and rng.random() < 0.3:
        story.forbidden[last] = {"1": {seen[0]: "0"}}

    offered = [name for name in story.parents if name[0] in "hxy"]
    mains = [name for name in story.decisions if name[0] == "d"]
    for k, node in enumerate(rng.permutation(offered)[:tests].tolist()):
        later = [d for d in mains if d not in story.above(node)]
        story.tests[f"buy{k}"] = (node, float(rng.choice([0, 0.1, 0.5, 2])), str(rng.choice(later)))
    if budget:
        names = [*story.decisions, *story.tests, *seen[:1]]
        terms = {
            name: int(rng.integers(1, 4)) for name in {last: 0, **dict.fromkeys(some(names, 3))}
        }
        story.budget = (terms, int(rng.integers(1, 6)))
    return story


class Judge:
    def __init__(self, story):
        self.story = story
        chances = [name for name in story.parents if name not in story.decisions]
        every = itertools.product(*[range(story.sizes[name]) for name in chances])
        self.worlds = dict(zip(chances, np.array(list(every)).T, strict=True))

    def _weights(self, taken, known):
        story = self.story
        state = {**dict.fromkeys(story.decisions, 0), **taken, **self.worlds}
        weights = math.prod(
            table[(*[state[p] for p in story.parents[name]], state[name])]
            for name, table in story.tables.items()
        )
        return weights * math.prod(self.worlds[name] == each for name, each in known.items())

    def _can_be_taken(self, decision, taken):
        story = self.story
        earlier = story.decisions[: story.decisions.index(decision)]
        if story.is_free:
            waits = {decision, *[d for d in story.above(decision) if d in story.decisions]}
            needed = [node for node, _, before in story.tests.values() if before in waits]
            above = story.above(decision).union(*map(story.above, needed))
            earlier = [each for each in story.decisions if each in above]
        return decision not in taken and all(each in taken for each in earlier)

    def _visible(self, taken):
        story = self.story
        watchers = story.decisions
        if not story.is_free:
            watchers = [d for d in watchers if d in taken or self._can_be_taken(d, taken)]
        given = {p for d in watchers for p in story.parents[d] if p not in story.decisions}
        return sorted(node for node in given if self._has_turned_out(node, taken))

    def _has_turned_out(self, node, taken):
        return all(each in taken for each in self.story.above(node) if each in self.story.decisions)

    def _at_the_end(self, taken, known):
        """Return the chance of a history times its utility."""
        story = self.story
        weights = self._weights(taken, known)
        state = {**dict.fromkeys(story.tests, 0), **taken, **self.worlds}
        is_broken = np.zeros(len(weights), dtype=bool)
        for decision, cases in story.forbidden.items():
            for option, case in cases.items():
                [(node, each)] = case.items()
                is_broken |= (state[decision] == int(option)) & (state[node] == int(each))
        if story.budget:
            terms, limit = story.budget
            is_broken |= sum(weight * state[name] for name, weight in terms.items()) > limit
        if (weights * is_broken).any():
            return -math.inf
        totals = sum(table[tuple(state[n] for n in given)] for given, table in story.values)
        totals = totals - sum(story.tests[name][1] for name in story.tests if state[name])
        if story.tolerance:
            totals = -story.tolerance * np.exp(-totals / story.tolerance)
        return float(weights @ np.broadcast_to(totals, weights.shape))

    def _seeing(self, nodes, taken, known, onward):
        unknown = [node for node in nodes if node not in known]
        total = 0.0
        for states in itertools.product(*[range(self.story.sizes[node]) for node in unknown]):
            found = known | dict(zip(unknown, states, strict=True))
            if self._weights(taken, found).any():
                total += onward(taken, found)
        return total

    def moves(self, taken, known):
        """Return each move's worth, with the best that can follow it."""
        story = self.story
        worth = {}
        for decision in (d for d in story.decisions if self._can_be_taken(d, taken)):
            for option in range(story.sizes[decision]):
                later = taken | {decision: option}
                worth[decision, option] = self._seeing(
                    self._visible(later), later, known, self._best
                )
        for name, (node, _, before) in story.tests.items():
            if name not in taken and before not in taken and self._has_turned_out(node, taken):
                worth[name, 1] = self._seeing([node], taken | {name: 1}, known, self._best)
        return worth

    def _best(self, taken, known):
        if taken.keys() >= set(self.story.decisions):
            return self._at_the_end(taken, known)
        return max(self.moves(taken, known).values())

    def as_an_amount(self, worth, taken=None, known=None):
        mean = worth / self._weights(taken or {}, known or {}).sum()
        tolerance = self.story.tolerance
        if not tolerance or mean == -math.inf:
            return mean
        return -tolerance * math.log(-mean / tolerance)

    def optimum(self, taken=None, known=None):
        taken = taken or {}
        worth = self._seeing(self._visible(taken), taken, known or {}, self._best)
        return self.as_an_amount(worth, taken, known)

    def earned_by(self, steps):
        """Return what some steps earn. A test that is written as a decision may be left out."""

        def follow(number, taken, known):
            decision, option, sees, then = steps[number]
            if decision:
                taken = taken | {decision: 1 if option == "yes" else int(option)}

            def onward(taken, known):
                following = then.get(tuple(str(known[node]) for node in sees))
                if following:
                    return follow(following, taken, known)
                assert all(d in taken or d[0] == "t" for d in self.story.decisions)
                return self._at_the_end(dict.fromkeys(self.story.decisions, 0) | taken, known)

            return self._seeing(sees, taken, known, onward)

        return self.as_an_amount(follow(0, {}, {}))
