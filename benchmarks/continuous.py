"""Models with continuous quantities, against their known answers."""

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import duration, header, measure, row, target

CASES = families.CORPUS.parent / "cases"
# Each has its known optimum, and the seconds that it may take.
KNOWN = {
    "capacity": (0.0, 1),
    "pilot": (436.1575, 1),
    "newsvendor": (293.3317, 1),
    "oil-continuous": (41.50676, 1),
    "put": (4.4778, 3),
    "settlement": (4.6348, 1),
}


def solving(name):
    net = families.business_plan() if name is None else dn.load(CASES / f"{name}.yaml")

    def job():
        best = dn.solve(net)
        return best.value, best.lower, best.upper

    return job


def continuous():
    header("model", "known", "value", "99% interval", "time", "peak MB")
    met = []
    for name, (known, seconds) in KNOWN.items() if CASES.exists() else ():
        time, megabytes, (value, lower, upper) = measure(solving, name)
        row(
            name,
            known,
            f"{value:.6g}",
            f"{lower:.6g} to {upper:.6g}",
            duration(time),
            round(megabytes),
        )
        met.append(time <= seconds and abs(value - known) <= 1e-3 * abs(known))
    time, megabytes, (value, lower, upper) = measure(solving, None)
    plan = "30 inputs, 10 calculated nodes, 2 decisions"
    row(plan, "", f"{value:.6g}", f"{lower:.6g} to {upper:.6g}", duration(time), round(megabytes))
    target("Within 0.1% in 1 s, and the put in 3 s", f"{sum(met)} of {len(met)}", all(met))
    target("The plan, target 3 s and 1 GB", duration(time), time <= 3 and megabytes <= 1000)
