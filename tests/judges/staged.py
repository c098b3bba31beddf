"""Judges of models over time, from plain loops that share nothing with the product's unrolling."""

import itertools
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np

import decisionnet as dn
from judges.awkward import made_awkward, with_rare_events
from judges.rational import ROUNDING, amounts_met, check_answer, fractions, rows_of_one

from generators import random_probabilities

DISCOUNTS = [0.5, 0.9, 0.99, 0.9999, 1 - 1e-6, 1 - 1e-9]


def random_process(seed, *, hidden):
    """Return a state that an action moves, with awkward scales. It is seen, or else read."""
    rng = np.random.default_rng([seed, 7])
    states = ["a", "b", "c", "d"][: rng.integers(2, 4 if hidden else 5)]
    options = ["x", "y", "z"][: rng.integers(2, 4)]
    moves = random_probabilities(rng, [len(states), len(options), len(states)])
    if rng.random() < 0.5:
        moves = with_rare_events(rng, moves)
    for state in range(len(states)):
        if rng.random() < 0.2:
            moves[state] = np.eye(len(states))[state]
    output = np.round(rng.normal(0, 10, len(states)))
    bill = rng.normal(0, 10, [len(states), len(options)])
    if rng.random() < 0.2:
        moves[-1] = np.eye(len(states))[-1]
        output[-1] = bill[-1] = 0
    one_stage = dn.Network(
        [
            dn.Chance("s", states, ["before"], np.eye(len(states))),
            dn.Decision("before", states),
            dn.Decision("act", options),
            dn.Value("output", ["s"], output),
            dn.Value("bill", ["s", "act"], bill),
        ],
        recall="as-drawn",
        goal="minimize" if rng.random() < 0.25 else "maximize",
    )
    awkward, constants = made_awkward(one_stage, seed)
    start = random_probabilities(rng, [len(states)])
    nodes = [dn.Chance("s", states, ["s@-1", "act@-1"], moves, first=start)]
    if hidden:
        reading = with_rare_events(rng, random_probabilities(rng, [len(states), 2]))
        nodes.append(dn.Chance("o", ["low", "high"], ["s"], reading))
    nodes.append(dn.Decision("act", options, ["o" if hidden else "s"]))
    nodes += [awkward[name] for name in awkward.values]
    return nodes, {"recall": "perfect", "goal": one_stage.goal}, constants


class Flat:
    """Such a process as arrays of fractions. Rewards are over the state and the option."""

    def __init__(self, net, constants):
        self.start = rows_of_one(net["s"].first)
        self.moves = rows_of_one(net["s"].table)
        self.discount = Fraction(net.discount)
        if net.duration:
            # A stage that takes longer discounts all that follows it by more.
            factors = fractions(net.discount ** net.duration["table"]) / self.discount
            self.moves = self.moves * factors[:, None]
        shape = self.moves.shape[:2]
        self.parts = {}
        for name in net.values:
            table = net.sign * fractions(net[name].table)
            table = np.reshape(table, np.shape(table) + (1,) * (2 - np.ndim(table)))
            self.parts[name] = np.broadcast_to(table, shape)
        self.rewards = sum(self.parts.values())
        self.sizes = [
            amounts_met(part, net.sign * constants.get(name, 0))
            for name, part in self.parts.items()
            if net[name].given or net.duration
        ]

    def check(self, answer, net, optimum, visits):
        """`visits` has the discounted chance of each state and option under the answer's policy."""
        at_stake = 0
        for ways in self.sizes:
            plain, *others = [(visits * amounts).sum() for amounts in ways]
            at_stake += min(plain, max(others))
        in_all = sum((visits * abs(part)).sum() for part in self.parts.values())
        earned = (visits * self.rewards).sum()
        check_answer(
            answer,
            sign=net.sign,
            optimum=optimum,
            earned=earned,
            at_stake=at_stake,
            # With no end, what no decision influences is summed only to about nine digits.
            in_all=in_all * (10**5 if net.stages == "infinite" else 10),
            floor_only=True,
        )
        return earned, in_all

    def visits_for_ever(self, start, moves):
        """Solve visits = start + discount * visits @ moves by Gauss-Jordan elimination."""
        size = len(start)
        rows = np.eye(size, dtype=int).astype(object) - self.discount * moves.T
        rows = np.column_stack([rows, start])
        for column in range(size):
            rows[column] = rows[column] / rows[column, column]
            for other in set(range(size)) - {column}:
                rows[other] = rows[other] - rows[other, column] * rows[column]
        return rows[:, -1]

    def visits_under(self, start, rule):
        states = np.arange(len(start))
        visits = np.zeros(self.rewards.shape, dtype=object)
        visits[states, rule] = self.visits_for_ever(start, self.moves[states, rule])
        return visits

    def one_stage(self, chances, rule):
        """Return the chance of each state and option, and of each next state."""
        visits = np.zeros(self.rewards.shape, dtype=object)
        visits[np.arange(len(chances)), rule] = chances
        return visits, (visits[..., None] * self.moves).sum(axis=(0, 1))


def rule_at(net, policy, stage):
    rule = policy[f"act@{stage}"]
    return [net["act"].options.index(rule.choose({"s": state})) for state in net["s"].states]


def endless_models(seed):
    """A seen state with no end, against every stationary rule, for discounts up to 1 - 1e-9."""
    nodes, settings, constants = random_process(seed, hidden=False)
    discount = DISCOUNTS[seed % len(DISCOUNTS)]
    if seed % 7 == 0 and not constants:
        options = next(node.options for node in nodes if node.name == "act")
        settings["duration"] = {"given": ["act"], "table": [1, 2, 3][: len(options)]}
    net = dn.Network(nodes, stages="infinite", discount=discount, **settings)
    flat = Flat(net, constants)
    states, options = flat.rewards.shape
    rules = itertools.product(range(options), repeat=states)
    optimum = max((flat.visits_under(flat.start, rule) * flat.rewards).sum() for rule in rules)
    tally = Counter(models=1)
    for time_limit in (5, 0):
        best = dn.solve(net, time_limit=time_limit)
        chances = flat.start
        visits = 0
        for stage in range(3):
            now, chances = flat.one_stage(chances, rule_at(net, best.policy, stage))
            visits = visits + flat.discount**stage * now
        later = flat.visits_under(chances, rule_at(net, best.policy, 3))
        earned, in_all = flat.check(best, net, optimum, visits + flat.discount**3 * later)
        tally["exact" if best.exact else "bounded"] += 1
        if time_limit:
            assert best.exact or discount > 0.9999, "it could have been proven"
            rounding = max(ROUNDING, 1e-14 / (1 - discount))
            assert abs(net.sign * dn.evaluate(net, best.policy) - earned) <= rounding * in_all
    if seed % 5 == 0:
        search = dn.solve(net, method="belief-search", time_limit=0.05)
        lower, upper = sorted(net.sign * Fraction(bound) for bound in (search.lower, search.upper))
        slack = Fraction(1, 10**7 if search.exact else 10**9) * in_all
        assert lower - slack <= optimum <= upper + slack, "the search's bounds are false"
        tally["exact" if search.exact else "bounded"] += 1
    return tally


def long_models(seed):
    """A seen state over some dozens of stages, against backward induction."""
    nodes, settings, constants = random_process(seed, hidden=False)
    stages = [3, 12, 30][seed % 3]
    net = dn.Network(nodes, stages=stages, discount=[1, 0.5, 0.9][seed // 3 % 3], **settings)
    flat = Flat(net, constants)
    values = 0 * flat.start
    for _ in range(stages):
        values = (flat.rewards + flat.discount * (flat.moves * values).sum(axis=2)).max(axis=1)
    best = dn.solve(net)
    chances = flat.start
    visits = 0
    for stage in range(stages):
        now, chances = flat.one_stage(chances, rule_at(net, best.policy, stage))
        visits = visits + flat.discount**stage * now
    earned, in_all = flat.check(best, net, (flat.start * values).sum(), visits)
    assert best.exact
    assert abs(net.sign * dn.evaluate(net, best.policy) - earned) <= ROUNDING * in_all
    return Counter(models=1, exact=1)


def hidden_states(seed):
    """A state that is only read, over three stages, by each method over beliefs."""
    nodes, settings, constants = random_process(seed, hidden=True)
    net = dn.Network(nodes, stages=3, discount=0.9, **settings)
    flat = Flat(net, constants)
    reading = rows_of_one(net["o"].table)
    options = net["act"].options

    def onward(chances, option):
        return flat.discount * (chances[:, None] * flat.moves[:, option]).sum(axis=0)

    def optimum(chances, stages):
        if not stages:
            return 0
        return sum(
            max(
                (seen * flat.rewards[:, option]).sum() + optimum(onward(seen, option), stages - 1)
                for option in range(len(options))
            )
            for seen in chances * reading.T
        )

    def visits(policy, chances, history):
        found = np.zeros(flat.rewards.shape, dtype=object)
        for result, seen in zip(net["o"].states, chances * reading.T, strict=True):
            if len(history) < 3 and seen.any():
                option = options.index(choice_after(policy, [*history, result]))
                found[:, option] += seen
                found += visits(policy, onward(seen, option), [*history, result])
        return found

    def choice_after(policy, results):
        if isinstance(policy, dn.Controller):
            step = policy.steps[0]
            for result in results:
                step = policy.steps[step.then[result,]]
            return step.option
        known = {}
        for stage, result in enumerate(results):
            known[f"o@{stage}"] = result
            known[f"act@{stage}"] = choice = policy[f"act@{stage}"].choose(known)
        return choice

    best = optimum(flat.start, 3)
    tally = Counter(models=1)
    for method in (None, "reachable-beliefs", "incremental-pruning", "belief-search"):
        with suppress(dn.LimitError):
            answer = dn.solve(net, method=method, time_limit=2)
            earned, in_all = flat.check(answer, net, best, visits(answer.policy, flat.start, []))
            assert abs(net.sign * dn.evaluate(net, answer.policy) - earned) <= ROUNDING * in_all
            tally["exact" if answer.exact else "bounded"] += 1
    return tally


def random_cohort(seed):
    """Return a cohort model whose value nodes look back up to two stages, under any counting."""
    rng = np.random.default_rng([seed, 2])
    countings = ["start", "end", "half-cycle"]
    states = ["a", "b"]
    nodes = [
        dn.Decision("care", states, at="start"),
        dn.Chance(
            "x",
            states,
            ["x@-1", "care"],
            random_probabilities(rng, [2, 2, 2]),
            first=random_probabilities(rng, [2, 2]),
        ),
        dn.Chance("y", states, ["x"], random_probabilities(rng, [2, 2])),
        dn.Decision("dose", states, forbidden={"a": {"y": "b"}, "b": {"y": "a"}}, given=["y"]),
        dn.Chance("z", states, ["dose"], random_probabilities(rng, [2, 2])),
    ]
    parents = ["care", "x", "x@-1", "x@-1", "x@-2", "y", "y@-1", "dose", "dose@-1", "z", "z@-1"]
    for name in ("u", "v"):
        given = list(dict.fromkeys(str(parent) for parent in rng.choice(parents, 3)))
        present = [parent for parent in given if "@" not in parent]
        node = dn.Value(name, given, np.round(rng.normal(0, 10, [2] * len(given))))
        if present != given:
            node = replace(node, first=np.round(rng.normal(0, 10, [2] * len(present))))
        if rng.random() < 0.3:
            node = replace(node, counting=str(rng.choice(countings)))
        nodes.append(node)
    stages = int(rng.integers(1, 6))
    return nodes, {"stages": stages, "counting": countings[seed % 3], "discount": 0.75}


def cohort_total(nodes, settings, care, *, rising=False):
    """Follow the cohort one stage at a time, keeping the states of the last four stages.

    If `rising`, each amount in a node's `table` is multiplied by one more than the stage.
    """
    by_name = {node.name: node for node in nodes}

    def reward(node, stage, history, *, at_the_end):
        """The history ends with this stage, or with the next if it is counted at the end."""
        rows = {}
        for parent in node.given:
            name, _, back = parent.partition("@")
            place = -1 + int(back or 0) - (at_the_end and name in ("dose", "z"))
            if name == "care":
                rows[parent] = care
            elif -place <= len(history):
                rows[parent] = history[place][("x", "y", "dose", "z").index(name)]
        if len(rows) < len(node.given):
            return node.first[tuple(row for parent, row in rows.items() if "@" not in parent)]
        return node.table[tuple(rows.values())] * (stage + 1 if rising else 1)

    histories = {(): 1.0}
    total = 0.0
    for stage in range(settings["stages"] + 1):
        longer = defaultdict(float)
        for history, chance in histories.items():
            row = by_name["x"].table[history[-1][0], care] if history else by_name["x"].first[care]
            for x, y, z in itertools.product(range(2), repeat=3):
                odds = row[x] * by_name["y"].table[x, y] * by_name["z"].table[y, z]
                longer[(*history[-2:], (x, y, y, z))] += chance * odds
        histories = longer
        for node in (by_name["u"], by_name["v"]):
            late = {"start": 0, "end": 1, "half-cycle": 0.5}[node.counting or settings["counting"]]
            for history, chance in histories.items():
                weight = chance * settings["discount"] ** stage
                if stage < settings["stages"] and late < 1:
                    total += weight * (1 - late) * reward(node, stage, history, at_the_end=False)
                if stage and late:
                    total += weight * late * reward(node, stage - 1, history, at_the_end=True)
    return total


def as_formulas(node, factor):
    cells = [f"{amount!r} * {factor}" for amount in np.ravel(node.table).tolist()]
    return replace(node, table=np.reshape(cells, node.table.shape).tolist())


def cohorts(seed):
    """Lagged value nodes under every counting, in each question that totals them."""
    nodes, settings = random_cohort(seed)
    rising = seed % 2 == 0
    totals = [cohort_total(nodes, settings, care, rising=rising) for care in range(2)]
    factor = "k * (t + 1)" if rising else "k"
    written = [as_formulas(node, factor) if isinstance(node, dn.Value) else node for node in nodes]
    net = dn.Network(written, recall="perfect", parameters={"k": 1}, **settings)
    policy = {"care": "b", "dose": {"given": ["y"], "table": ["a", "b"]}}
    found = [dn.solve(net).value, dn.solve(net.unroll()).value, dn.evaluate(net, policy)]
    expected = [max(totals), max(totals), totals[1]]
    if seed % 4 < 2:
        found.append(dn.risk_profile(net, policy).mean)
        found.append(dn.solve(net, method="reachable-beliefs").value)
        expected += [totals[1], max(totals)]
    else:
        found.append(dn.sweep(net, {"k": (0.5, 1)}, points=2).values[-1])
        found.append(dn.voi(net, "x@0", "dose@0").baseline)
        expected += [max(totals), max(totals)]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
    return Counter(models=1, exact=len(found))
