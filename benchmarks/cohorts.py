"""Cohort models under many draws, against plain numpy that is written for one model alone."""

from dataclasses import replace

import numpy as np

import decisionnet as dn
from benchmarks.timing import duration, header, measure, row, target

DRAWS = 10_000
STAGES = 76
VARIANTS = ("constant rates", "life table", "time in state")
EVENTS = ("falling ill", "shock", "dying")


def sick_sicker(variant):
    net = dn.load("example:sick-sicker")
    if variant != "time in state":
        net = net.with_parameters({"worsening": "gamma(84, rate=800)"})
    if variant == "constant rates":
        net = net.replace(without=EVENTS).with_parameters({"death rate": "gamma(20, rate=10000)"})
    return net


def _product(variant, count):
    net = sick_sicker(variant)

    def run():
        # A network remembers how its stages are summed, so each run gets a new one.
        fresh = object.__new__(type(net))
        vars(fresh).update(vars(net))
        return dn.psa(fresh, count, of=[], time_limit=600).evpi.value

    return run


def _draws(rng, count):
    def lognormal(mean, sd, scores):
        variance = np.log1p((sd / mean) ** 2)
        return mean * np.exp(np.sqrt(variance) * scores - variance / 2)

    first, second = rng.standard_normal((2, count))
    return {
        "onset": rng.gamma(30, 1 / 200, count),
        "recovery": rng.gamma(60, 1 / 120, count),
        "worsening": rng.gamma(84, 1 / 800, count),
        "death rate": rng.gamma(20, 1 / 10000, count),
        "scale": lognormal(0.08, 0.02, first),
        "shape": lognormal(1.1, 0.05, 0.5 * first + np.sqrt(0.75) * second),
        "hazard sick": rng.lognormal(np.log(3), 0.01, count),
        "hazard sicker": rng.lognormal(np.log(10), 0.02, count),
        "hazard B": rng.lognormal(np.log(0.6), 0.02, count),
        "care healthy": rng.gamma(100, 20, count),
        "care sick": rng.gamma(177.8, 22.5, count),
        "care sicker": rng.gamma(225, 66.7, count),
        "price A": rng.gamma(73.5, 163.3, count),
        "price B": rng.gamma(86.2, 150.8, count),
        "onset cost": rng.gamma(25, 40, count),
        "death cost": rng.gamma(100, 20, count),
        "onset loss": rng.beta(11, 1088, count),
        "utility healthy": rng.beta(200, 3, count),
        "utility sick": rng.beta(130, 45, count),
        "utility sicker": rng.beta(230, 230, count),
        "utility A": rng.beta(300, 15, count),
    }


def _strategy(variant, drawn, rates, *, has_a, has_b):
    """Return one strategy's cost and QALYs in each draw."""
    count = len(drawn["onset"])
    is_timed = variant == "time in state"
    hazard = drawn["worsening"][None]
    if is_timed:
        hazard = np.diff((np.arange(STAGES)[:, None] * drawn["scale"]) ** drawn["shape"], axis=0)
    worsen = 1 - np.exp(-hazard * (drawn["hazard B"] if has_b else 1))
    onset = 1 - np.exp(-drawn["onset"])
    recover = 1 - np.exp(-drawn["recovery"])
    drugs = has_a * drawn["price A"] + has_b * drawn["price B"]
    care_sick = drawn["care sick"] + drugs
    care_sicker = drawn["care sicker"] + drugs
    utility_sick = drawn["utility A" if has_a else "utility sick"]

    healthy = np.ones(count)
    sick = np.zeros((STAGES if is_timed else 1, count))
    sicker, all_sick, cost, qalys, falling_ill, dying = np.zeros((6, count))
    for stage in range(STAGES):
        weight = (1 / 3 if stage in (0, 75) else 2 / 3 if stage % 2 else 4 / 3) / 1.03**stage
        cost += weight * (
            healthy * drawn["care healthy"] + all_sick * care_sick + sicker * care_sicker
        )
        qalys += weight * (
            healthy * drawn["utility healthy"]
            + all_sick * utility_sick
            + sicker * drawn["utility sicker"]
        )
        if variant != "constant rates":
            cost += weight * (falling_ill * drawn["onset cost"] + dying * drawn["death cost"])
            qalys -= weight * falling_ill * drawn["onset loss"]
        if stage == 0 or variant != "constant rates":
            rate = drawn["death rate"] if variant == "constant rates" else rates[stage]
            live = np.exp(-rate)
            live_sick = np.exp(-rate * drawn["hazard sick"])
            live_sicker = np.exp(-rate * drawn["hazard sicker"])
        alive = healthy + all_sick + sicker
        falling_ill = healthy * live * onset
        healthy = healthy * live - falling_ill + all_sick * live_sick * recover
        if is_timed:
            surviving = sick[:stage] * live_sick
            worse = surviving * worsen[:stage]
            sick[1 : stage + 1] = surviving * (1 - recover) - worse
            sick[0] = falling_ill
            all_sick = sick[: stage + 1].sum(axis=0)
            sicker = sicker * live_sicker + worse.sum(axis=0)
        else:
            worse = all_sick * live_sick * worsen[0]
            all_sick = all_sick * live_sick * (1 - recover) - worse + falling_ill
            sicker = sicker * live_sicker + worse
        dying = alive - healthy - all_sick - sicker
    return cost, qalys


def _plain(variant, count):
    rates = [rate for _, rate in dn.load("example:sick-sicker").tables["mortality"].rows]

    def run():
        drawn = _draws(np.random.default_rng(0), count)
        benefits = []
        for has_a, has_b in ((False, False), (True, False), (False, True), (True, True)):
            cost, qalys = _strategy(variant, drawn, rates, has_a=has_a, has_b=has_b)
            benefits.append(100_000 * qalys - cost)
        return np.max(benefits, axis=0).mean() - np.mean(benefits, axis=1).max()

    return run


def long_model(states=40, stages=720, timed=3):
    """Return a chain of ever worse states. In the first few, the time there matters."""
    names = [f"stage {number}" for number in range(1, states)]
    table = {"dead": "dead"}
    for place, name in enumerate(names):
        die = f"rate_to_prob(mortality(30 + (t - 1) / 12) * hazard ^ {place / states}, 1/12)"
        worsen = "by time" if place < timed else "steadily"
        row = {name: "rest", "dead": die, "else": 0}
        if place + 1 < len(names):
            row[names[place + 1]] = f"(1 - {die}) * {worsen}"
        if place:
            row[names[place - 1]] = f"(1 - {die}) * rate_to_prob(recovery, 1/12)"
        table[name] = row
    alive = range(len(names))
    nodes = [
        dn.Decision("arm", ["usual", "new"], at="start"),
        dn.Chance("health", [*names, "dead"], ["health@-1", "arm"], table, first=names[0]),
        dn.Value("care", ["health"], [*[f"care * {1 + n / 5}" for n in alive], 0], per="year"),
        dn.Value("drug", ["arm"], [0, "price"], only_if={"health": names[:10]}, per="year"),
        dn.Value("life", ["health"], [*[f"1 - loss * {n}" for n in alive], 0], per="year"),
    ]
    nodes[2:] = [replace(n, criterion="QALYs" if n.name == "life" else "cost") for n in nodes[2:]]
    return dn.Network(
        nodes,
        stages=stages,
        stage_length="1 month",
        discount_rate="3%",
        counting="half-cycle",
        criteria={"cost": -1, "QALYs": 50_000},
        tables=dn.load("example:sick-sicker").tables,
        parameters={
            "hazard": "lognormal(log(6), 0.1)",
            "recovery": "gamma(20, rate=200)",
            "shape": "lognormal(log(1.2), 0.05)",
            "scale": "lognormal(log(30), 0.1)",
            "effect": "lognormal(log(0.7), 0.15)",
            "care": "gamma(100, scale=10)",
            "price": "gamma(100, scale=20)",
            "loss": "beta(20, 980)",
            "ratio": "effect if arm == new else 1",
            "months": "time_in(health@-1)",
            "by time": "weibull_prob(months - 1, months, shape, scale, ratio)",
            "steadily": "rate_to_prob(ratio / scale)",
        },
    )


def _long(count):
    return lambda: dn.psa(long_model(), count, of=[], time_limit=600).evpi.value


def cohorts():
    header("Sick-Sicker, 10,000 draws", "psa", "plain numpy", "ratio", "EVPI", "numpy's EVPI")
    ratios = []
    for variant in VARIANTS:
        ours = measure(_product, variant, DRAWS)
        plain = measure(_plain, variant, DRAWS)
        ratios.append(ours.seconds / plain.seconds)
        times = (duration(ours.seconds), duration(plain.seconds), f"{ratios[-1]:.2f}")
        row(variant, *times, f"{ours.answer:.0f}", f"{plain.answer:.0f}")
    target("At most 1.5 times plain numpy", f"{max(ratios):.2f}", max(ratios) <= 1.5)
    target("The aim is half", f"{max(ratios):.2f}", max(ratios) <= 0.5)

    header("Large jobs", "time", "peak memory")
    long = measure(_long, DRAWS, seconds=600)
    row("40 states, 720 stages, 10,000 draws", duration(long.seconds), f"{long.megabytes:.0f} MB")
    million = measure(_product, "time in state", 1_000_000, seconds=600)
    row("Sick-Sicker, a million draws", duration(million.seconds), f"{million.megabytes:.0f} MB")
    target("40 states in 1 GB", f"{long.megabytes:.0f} MB", long.megabytes < 1000)
    target("A million draws in 2 GB", f"{million.megabytes:.0f} MB", million.megabytes < 2000)
