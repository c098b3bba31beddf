"""Random cohort models, against a loop over every state and time in it."""

import itertools
import math
import pickle
import tracemalloc
from collections import defaultdict

import numpy as np
import pytest

import decisionnet as dn
from decisionnet.model.cohort import running
from decisionnet.model.cohort.folding import folded
from decisionnet.model.staged import checks

from support import close

COUNTINGS = ("start", "end", "half-cycle", "simpson")
ARMS = ("old", "new")
SEXES = ("f", "m")


def simpson(count):
    """The textbook weights of the time points, with the 3/8 rule on an odd count's last three."""
    if count == 1:
        return [0.5, 0.5]
    pairs = count - 3 * (count % 2)
    weights = np.zeros(count + 1)
    for first in range(0, pairs, 2):
        weights[first : first + 3] += np.array([1, 4, 1]) / 3
    if count % 2:
        weights[pairs:] += np.array([3, 9, 9, 3]) / 8
    return weights


class Case:
    """One random model, both as formulas and as Python functions."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.states = [f"s{number}" for number in range(rng.integers(2, 5))]
        self.stages = int(rng.integers(1, 9))
        self.counting = COUNTINGS[seed % 4]
        self.length = float(rng.choice([1, 0.25, 1 / 12]))
        self.rates = {"cost": float(rng.choice([0, 0.06])), "effect": 0.02}
        self.is_linear = bool(rng.integers(2))
        self.life = {(age, sex): rng.uniform(0, 0.3) for age in (40, 43, 55) for sex in SEXES}
        pairs = itertools.permutations(self.states, 2)
        self.moves = {pair: self.some_risk() for pair in pairs if rng.random() < 0.7}
        self.care = {state: self.some_amount() for state in self.states}
        self.utility = dict(zip(self.states, rng.random(4).tolist(), strict=False))
        self.sources = self.states[: rng.integers(1, len(self.states) + 1)]
        self.targets = self.states[-rng.integers(1, len(self.states) + 1) :]

    def mortality(self, age, sex):
        if self.is_linear:
            return np.interp(age, (40, 43, 55), [self.life[each, sex] for each in (40, 43, 55)])
        return self.life[max(each for each in (40, 43, 55) if each <= age), sex]

    def some_risk(self):
        def weibull(p, months):
            return (months / 9) ** p["shape"]

        return [
            ("0.1", lambda p, t, n, arm, sex: 0.1),
            (
                "a * (ratio if arm == new else 1)",
                lambda p, t, n, arm, sex: p["a"] * (p["ratio"] if arm == "new" else 1),
            ),
            ("life(40 + t, sex)", lambda p, t, n, arm, sex: self.mortality(40 + t, sex)),
            (
                "weibull_prob(spent - 1, spent, shape, 9, ratio)",
                lambda p, t, n, arm, sex: (
                    1 - math.exp(p["ratio"] * (weibull(p, n - 1) - weibull(p, n)))
                ),
            ),
            ("a if spent <= 2 else 0.02", lambda p, t, n, arm, sex: p["a"] if n <= 2 else 0.02),
            (
                "(1 - life(40 + t, sex)) * a / spent",
                lambda p, t, n, arm, sex: (1 - self.mortality(40 + t, sex)) * p["a"] / n,
            ),
            # The age at entry is outside the table for any time in state that cannot occur.
            (
                "rate_to_prob(life(40 + t - spent, sex) + a, 0.5)",
                lambda p, t, n, arm, sex: (
                    1 - math.exp(-(self.mortality(40 + t - n, sex) + p["a"]) / 2)
                ),
            ),
        ][self.rng.integers(7)]

    def some_amount(self):
        # Simpson's textbook weights are for amounts that are the same in every stage.
        kinds = 3 if self.counting == "simpson" else 5
        return [
            ("price", lambda p, t, n: p["price"]),
            (
                "price * (3 if time_in(h) == 1 else 1)",
                lambda p, t, n: p["price"] * (3 if n == 1 else 1),
            ),
            ("sqrt(time_in(h)) + price", lambda p, t, n: math.sqrt(n) + p["price"]),
            ("price + t", lambda p, t, n: p["price"] + t),
            ("(price + t) / time_in(h)", lambda p, t, n: (p["price"] + t) / n),
        ][self.rng.integers(kinds)]

    def network(self):
        table = {
            source: [
                "rest" if target == source else self.moves.get((source, target), [0])[0]
                for target in self.states
            ]
            for source in self.states
        }
        first = {"f": self.states[0], "m": [1 / len(self.states)] * len(self.states)}
        on = {"h": {"from": self.sources, "to": self.targets}}
        nodes = [
            dn.Decision("arm", ARMS, at="start"),
            dn.Chance("sex", SEXES, table=["share", "rest"], at="start"),
            dn.Chance("h", self.states, ["h@-1", "arm", "sex"], table, first=[first, first]),
            dn.Value("care", ["h"], {s: f for s, (f, _) in self.care.items()}, criterion="cost"),
            dn.Value("living", ["h"], self.utility, criterion="effect", per="year"),
            dn.Value("move", ["arm"], ["price * t", 7], criterion="cost", on=on),
            dn.Value("fee", ["arm"], [0, "price"], criterion="cost", at="start"),
            dn.Value("left", ["h"], self.utility, criterion="effect", at="end"),
        ]
        rows = [[*key, rate] for key, rate in self.life.items()]
        between = "linear" if self.is_linear else "below"
        return dn.Network(
            nodes,
            stages="years - 2",
            stage_length=self.length,
            counting=self.counting,
            criteria={
                "cost": {"weight": -1, "discount_rate": self.rates["cost"]},
                "effect": {"weight": 100, "discount_rate": self.rates["effect"]},
            },
            tables={"life": {"by": ["age", "sex"], "rows": rows, "between": between}},
            parameters={
                "years": self.stages + 2,
                "a": "uniform(0.05, 0.25)",
                "ratio": "uniform(0.5, 0.9)",
                "shape": "uniform(0.8, 1.5)",
                "price": "uniform(5, 15)",
                "share": "beta(5, 5)",
                "spent": "time_in(h@-1)",
            },
        )

    def trace(self, p, arm, sex):
        """Return each stage's mass by state and time in it, and the flows into each stage."""
        shares = (
            {self.states[0]: 1} if sex == "f" else dict.fromkeys(self.states, 1 / len(self.states))
        )
        masses = [{(state, 1): share for state, share in shares.items()}]
        flows = [{}]
        for t in range(1, self.stages + 1):
            masses.append(defaultdict(float))
            flows.append(defaultdict(float))
            for (source, spent), mass in masses[t - 1].items():
                masses[t][source, spent + 1] += mass
                for target in self.states:
                    if (source, target) in self.moves:
                        flow = mass * self.moves[source, target][1](p, t, spent, arm, sex)
                        masses[t][source, spent + 1] -= flow
                        masses[t][target, 1] += flow
                        flows[t][source, target] += flow
        return masses, flows

    def counted(self):
        """Return each reward's stage, the time of the states that it is taken on, and its share."""
        if self.counting == "simpson":
            return [(None, t, weight) for t, weight in enumerate(simpson(self.stages))]
        shares = {"start": [1, 0], "end": [0, 1], "half-cycle": [0.5, 0.5]}[self.counting]
        return [(t, t + late, shares[late]) for t in range(self.stages) for late in (0, 1)]

    def amounts(self, p, arm, *, discounted=True):
        """Return the total of each value node in each state."""
        cost, effect = ((1 + rate * discounted) ** -self.length for rate in self.rates.values())
        totals = defaultdict(float, {("fee", None): p["price"] * (arm == "new")})
        for sex, share in zip(SEXES, (p["share"], 1 - p["share"]), strict=True):
            masses, flows = self.trace(p, arm, sex)
            for stage, time, weight in self.counted():
                for (state, spent), mass in masses[time].items():
                    mass *= share * weight
                    totals["care", state] += (
                        mass * self.care[state][1](p, stage, spent) * cost**time
                    )
                    totals["living", state] += (
                        mass * self.utility[state] * self.length * effect**time
                    )
            for (state, _), mass in masses[-1].items():
                totals["left", state] += share * mass * self.utility[state] * effect**self.stages
            for t, own in enumerate(flows):
                for (source, target), flow in own.items():
                    if source in self.sources and target in self.targets:
                        amount = 7 if arm == "new" else p["price"] * t
                        totals["move", target] += share * flow * amount * cost**t
        return totals

    def totals(self, p, arm):
        amounts = self.amounts(p, arm)
        effect = sum(each for (node, _), each in amounts.items() if node in ("living", "left"))
        return [sum(amounts.values()) - effect, effect]


def base_values(net):
    return {name: each.value for name, each in net.parameters.items()}


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_the_stages_tables_against_a_plain_loop(first, tmp_path):
    for seed in range(first, first + 20):
        case = Case(seed)
        net = case.network()
        dn.save(net, tmp_path / "model.yaml")
        reloaded = dn.load(tmp_path / "model.yaml")
        assert "time_in(h)@-1" not in (tmp_path / "model.yaml").read_text()
        expected = {arm: case.totals(base_values(net), arm) for arm in ARMS}
        best = max(100 * effect - cost for cost, effect in expected.values())
        for each in (
            net,
            reloaded,
            net.unroll() if seed % 3 == 0 else pickle.loads(pickle.dumps(net)),
        ):
            assert dn.solve(each, base_case=True).value == close(best), seed
            found = dn.evaluate(each, {"arm": "old"}, base_case=True)
            assert list(found.totals.values()) == close(expected["old"]), seed


@pytest.mark.parametrize("most_entries", [10**7, 0], ids=["whole counters", "short counters"])
def test_each_draw_against_a_plain_loop(most_entries, monkeypatch):
    monkeypatch.setattr(checks, "_MOST_ENTRIES_WITH_COUNTERS", most_entries)
    if not most_entries:
        # Several chunks of draws and blocks of stages, which reuse each other's memory.
        monkeypatch.setattr(running, "_WIDEST_CHUNK", 4)
        monkeypatch.setattr(running, "_ENTRIES_IN_AN_ARRAY", 8)
    short = 0
    for seed in range(60):
        case = Case(seed)
        net = case.network()
        short += net.has_short_counters
        assert folded(net) is not net
        result = dn.psa(net, 10, of=[], seed=seed)
        costs, effects = result.acceptability.samples
        for draw, (place, arm) in itertools.product(
            (0, 9), enumerate(result.acceptability.strategies)
        ):
            point = {name: each[draw] for name, each in result.samples.items()}
            assert [costs[draw, place], effects[draw, place]] == close(case.totals(point, arm)), (
                seed
            )
    assert short > 50 if most_entries == 0 else short == 0


def test_the_breakdown_and_the_trace_against_a_plain_loop(monkeypatch):
    monkeypatch.setattr(checks, "_MOST_ENTRIES_WITH_COUNTERS", 0)
    for seed in range(24):
        case = Case(seed)
        net = case.network()
        point = base_values(net)
        result = dn.breakdown(net, population=10)
        for key, arm in itertools.product(("discounted", "undiscounted"), ARMS):
            amounts = case.amounts(point, arm, discounted=key == "discounted")
            for each in (each for each in result.by_node if each.strategy == arm):
                expected = sum(own for (node, _), own in amounts.items() if node == each.part)
                assert getattr(each, key) == close(10 * expected), seed
            for each in (e for e in result.by_state if (e.strategy, e.criterion) == (arm, "cost")):
                state = each.part if each.part in case.states else None
                expected = sum(amounts[node, state] for node in ("care", "move", "fee"))
                assert getattr(each, key) == close(10 * expected), seed
            by_year = [getattr(each, key) for each in result.by_year if each.strategy == arm]
            assert sum(by_year) == close(10 * sum(amounts.values())), seed

        found = dn.evaluate(net, {"arm": "new"}, given={"sex": "m"}, base_case=True).by_stage()["h"]
        for row, masses in zip(found, case.trace(point, "new", "m")[0], strict=True):
            expected = [sum(m for (s, _), m in masses.items() if s == each) for each in case.states]
            assert row.tolist() == close(expected), seed


@pytest.mark.parametrize("seed", [3, 5, 10])
def test_the_sampled_optimum_against_the_loop_on_other_draws(seed):
    case = Case(seed)
    net = case.network()
    drawn = net.parameters.draw(400, 99)
    points = [{name: each[draw] for name, each in drawn.items()} for draw in range(400)]
    best = dn.solve(net)
    totals = np.array([case.totals(point, best.policy["arm"].choose()) for point in points]) @ [
        -1,
        100,
    ]
    assert abs(best.value - totals.mean()) < 4 * totals.std() / 20
    assert best.by_stage()["h"].sum(axis=1).tolist() == close([1] * (case.stages + 1))


def test_a_decision_in_every_stage_can_look_at_the_time_in_state():
    nodes = [
        dn.Chance(
            "h",
            ["ok", "broken"],
            ["h@-1", "fix@-1"],
            {"ok": {"no": ["rest", "0.2 * time_in(h@-1)"], "yes": "ok"}, "broken": "broken"},
            first="ok",
        ),
        dn.Decision("fix", ["no", "yes"], ["h"]),
        dn.Value("v", ["h", "fix"], formula="(h == ok) - 0.5 * (fix == yes)"),
    ]

    def worth(stage, spent):
        if stage == 4:
            return 0
        later = worth(stage + 1, spent + 1)
        return max(1 + (1 - 0.2 * spent) * later, 0.5 + later)

    net = dn.Network(nodes, stages=4, recall="perfect")
    assert dn.solve(net).value == close(worth(0, 1))
    told = net.replace(dn.Decision("fix", ["no", "yes"], ["h", "time_in(h)"]), recall="as-drawn")
    assert dn.solve(told).value == close(worth(0, 1))


def test_a_rule_over_many_nodes_takes_no_more_memory_than_its_rows():
    """The best call matches the majority of 15 coins, so it wins |heads - tails| on average."""
    coins = [f"c{place}" for place in range(15)]
    nodes = [dn.Chance(coin, ["heads", "tails"], table=[0.5, 0.5]) for coin in coins]
    nodes += [dn.Value(f"on {coin}", ["call", coin], [[1, -1], [-1, 1]]) for coin in coins]
    net = dn.Network([*nodes, dn.Decision("call", ["heads", "tails"], coins)])
    tracemalloc.start()
    [total] = dn.breakdown(net).totals
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total.discounted == close(15 * math.comb(14, 7) / 2**14)
    assert peak < 100_000_000
