"""Models of normal quantities, whose values have closed forms that the intervals should hold."""

import math
from collections import Counter

import numpy as np
from scipy.stats import norm

import decisionnet as dn


def mean_above_zero(mean, sd):
    """The mean of max(X, 0) for a normal X."""
    return max(mean, 0) if sd < 1e-12 else mean * norm.cdf(mean / sd) + sd * norm.pdf(mean / sd)


def tallied(tally, lower, upper, truth):
    tally["intervals"] += 1
    tally["missed"] += not lower - 1e-9 <= truth <= upper + 1e-9


def linear_gaussian(seed):
    """A chain of normal nodes, of which a decision to go sees none, one or several."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 6))
    arcs = np.tril(rng.normal(size=(count, count)) * (rng.random((count, count)) < 0.6), -1).round(
        2
    )
    shifts = rng.normal(size=count).round(2)
    spreads = rng.uniform(0.3, 2, count).round(2)
    weights = rng.normal(size=count).round(2)
    names = [f"x{i}" for i in range(count)]
    nodes = []
    for i, name in enumerate(names):
        parents = np.flatnonzero(arcs[i])
        mean = " + ".join([str(shifts[i]), *[f"({arcs[i, j]}) * x{j}" for j in parents]])
        given = [names[j] for j in parents]
        nodes.append(dn.Chance(name, given=given, distribution=f"normal({mean}, {spreads[i]})"))
    asked, *others = rng.permutation(count).tolist()
    known = others[: rng.choice([0, 1, 2, 4], p=[0.5, 0.35, 0.07, 0.08])]
    total = " + ".join(f"({weight}) * {name}" for weight, name in zip(weights, names, strict=True))
    nodes += [
        dn.Decision("go", ["no", "yes"], [names[i] for i in known]),
        dn.Value("v", names, formula=total, only_if={"go": "yes"}),
    ]
    net = dn.Network(nodes)

    mixing = np.linalg.inv(np.eye(count) - arcs)
    covariance = mixing @ np.diag(spreads**2) @ mixing.T

    def optimum(seen):
        with_total = covariance[seen] @ weights
        explained = with_total @ np.linalg.solve(covariance[np.ix_(seen, seen)], with_total)
        return mean_above_zero(weights @ mixing @ shifts, math.sqrt(explained))

    tally = Counter(models=1)
    best = dn.solve(net)
    tallied(tally, best.lower, best.upper, optimum(known))
    worth = dn.voi(net, names[asked])
    tallied(tally, worth.lower, worth.upper, optimum([*known, asked]) - optimum(known))
    return tally


def newsvendor(seed):
    """An order for a normal demand, after up to two free forecasts and one that may be bought."""
    rng = np.random.default_rng(seed)
    cost = round(rng.uniform(1, 9), 1)
    spread, *noises = rng.uniform(5, 30, 2 + rng.integers(3)).round(1)

    def optimum(noises):
        left = (spread**-2 + sum(noise**-2 for noise in noises)) ** -0.5
        return 100 * (10 - cost) - 10 * left * norm.pdf(norm.ppf(cost / 10))

    fee = round((optimum(noises) - optimum(noises[1:])) * rng.uniform(0.5, 1.5), 2)
    names = [f"forecast{place}" for place in range(len(noises))]
    nodes = [
        dn.Chance("demand", distribution=f"normal(100, {spread})"),
        dn.Decision("buy", ["no", "yes"]),
        dn.Decision("order", given=names, range=[-100, 300]),
        dn.Value("fee", formula=-fee, only_if={"buy": "yes"}),
        dn.Value("v", ["order", "demand"], formula=f"10 * min(order, demand) - {cost} * order"),
    ]
    for name, noise in zip(names, noises, strict=True):
        only_if = {"buy": "yes"} if name == names[0] else None
        reading = f"normal(demand, {noise})"
        nodes.append(dn.Chance(name, given=["demand"], distribution=reading, only_if=only_if))

    tally = Counter(models=1)
    best = dn.solve(dn.Network(nodes, recall="perfect"))
    tallied(tally, best.lower, best.upper, max(optimum(noises) - fee, optimum(noises[1:])))
    return tally


def over_stages(seed):
    """A normal number in every stage, under a step, a kink, a square, an attitude or an order.

    It is new in each stage, or keeps a share of its last value. Its spread stays the same.
    """
    rng = np.random.default_rng(seed)
    stages = int(rng.integers(2, 7))
    mean = round(rng.uniform(-5, 20), 2)
    spread = round(rng.uniform(0.3, 4), 2)
    score = round(rng.uniform(-1, 4.5), 3)
    level = mean + score * spread
    kind = ["step", "kink", "square", "attitude", "order"][seed % 5]
    kept = float(rng.choice([0, 0, 0.01, 0.5, 0.9])) if kind in ("step", "kink", "square") else 0
    number = dn.Chance("x", distribution=f"normal({mean}, {spread})")
    if kept:
        later = f"normal({mean} + {kept} * (x@-1 - ({mean})), {spread * math.sqrt(1 - kept**2)})"
        number = dn.Chance("x", given=["x@-1"], first=number.distribution, distribution=later)
    decision = dn.Decision("go", ["no", "yes"], ["x"] if kind == "kink" else [])
    settings = {}
    if kind == "step":
        # Going is sometimes a little worse than not, and sometimes a little better.
        loss = round(rng.uniform(0.5, 1.1) / norm.sf(score), 2)
        formula = f"1 - {loss} * (x > {level})"
        truth = max(1 - loss * norm.sf(score), 0)
    elif kind == "kink":
        formula = f"x - ({level})"
        truth = mean_above_zero(mean - level, spread)
    elif kind == "square":
        formula = f"(x - ({level}))^2"
        truth = spread**2 * (1 + score**2)
    elif kind == "attitude":
        settings["risk_tolerance"] = tolerance = round(spread * rng.uniform(0.25, 3), 2)
        formula = "x"
        truth = max(mean - spread**2 / (2 * tolerance), 0)
    else:
        cost = round(rng.uniform(1, 9), 1)
        decision = dn.Decision("go", range=[-20, 40])
        formula = f"10 * min(go, x) - {cost} * go"
        truth = mean * (10 - cost) - 10 * spread * norm.pdf(norm.ppf(cost / 10))
    only_if = None if kind == "order" else {"go": "yes"}
    value = dn.Value("v", ["x"] if only_if else ["go", "x"], formula=formula, only_if=only_if)

    tally = Counter(models=1)
    net = dn.Network([number, decision, value], stages=stages, recall="perfect", **settings)
    best = dn.solve(net)
    tallied(tally, best.lower, best.upper, stages * truth)
    return tally


def parameter_estimates(seed):
    """Two standard errors of each of psa's figures, with steps, products and idle groups.

    The keys of the tally say how many of each kind there were, and how many missed the truth.
    """
    rng = np.random.default_rng(seed)
    mean = round(float(rng.choice([0, 0.1, 0.5, 1]) * rng.choice([-1, 1])), 2)
    first, second = rng.uniform(0.3, 1.5, 2).round(2)
    kind = ["sum", "step", "product"][seed % 3]
    formula = {
        "sum": f"{mean} + {first} * a + {second} * b",
        "step": f"{mean} + 4 * {first} * ((a > 1) - {norm.sf(1)}) + {second} * b",
        "product": f"{mean} + {first} * a * b",
    }[kind]
    idle = [f"z{i}" for i in range(4)]
    net = dn.Network(
        [dn.Decision("go", ["no", "yes"]), dn.Value("v", formula=formula, only_if={"go": "yes"})],
        parameters=dict.fromkeys(["a", "b", *idle], "normal(0, 1)"),
    )
    base = max(mean, 0)
    scores = np.linspace(-8, 8, 4001)
    chances = norm.pdf(scores) / norm.pdf(scores).sum()
    steps = [
        (mean + 4 * first * (1 - norm.sf(1)), norm.sf(1)),
        (mean - 4 * first * norm.sf(1), norm.cdf(1)),
    ]
    truths = {"idle": 0.0}
    if kind == "sum":
        truths |= {
            "evpi": mean_above_zero(mean, math.hypot(first, second)) - base,
            "a": mean_above_zero(mean, first) - base,
            "evsi": mean_above_zero(mean, first / math.sqrt(1 + 4 / 5)) - base,
        }
    elif kind == "step":
        truths |= {
            "evpi": sum(p * mean_above_zero(level, second) for level, p in steps) - base,
            "a": sum(p * max(level, 0) for level, p in steps) - base,
        }
    else:
        both = chances @ [mean_above_zero(mean, first * abs(z)) for z in scores] - base
        truths |= {"evpi": both, "a": 0.0, "both": both}

    groups = {"idle": idle} | ({"both": ["a", "b"]} if kind == "product" else {})
    studies = [dn.Study("a", [5], sd=2)] if kind == "sum" else []
    result = dn.psa(net, 2000, seed=seed, of=["a"], groups=groups, studies=studies)
    found = {"evpi": result.evpi, **result.evppi}
    found |= {"evsi": result.evsi["a"][5]} if studies else {}
    tally = Counter(models=1)
    for name, truth in truths.items():
        error = 1.96 * found[name].standard_error
        tally[kind, name] += 1
        tally[kind, name, "missed"] += abs(found[name].value - truth) > error + 1e-9
    return tally
