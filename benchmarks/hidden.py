"""Bounds on endless POMDPs after 5 s, beside those that SARSOP is recorded to reach in 10 s."""

import time

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import duration, header, measure, row, target

SECONDS = 5


def bounds(file):
    net = dn.load(families.CORPUS / "pomdp" / file)

    def job():
        started = time.perf_counter()
        best = dn.solve(net, time_limit=SECONDS)
        return best.lower, best.upper, time.perf_counter() - started

    return job


def beliefs():
    # A file's last row is its longest run.
    recorded = {r["file"]: r for r in families.pomdp_references() if "SARSOP" in r["solver"]}
    header("file", "lower", "upper", "gap", "time", "SARSOP's gap", "gap allowed", "")
    met, ratios = 0, {}
    for file, reference in recorded.items():
        lower, upper, seconds = measure(bounds, file).answer
        theirs = float(reference["upper"]) - float(reference["lower"])
        allowed = max(theirs, 1e-3 * abs(lower))
        met, ratios[file] = met + (upper - lower <= allowed), (upper - lower) / theirs
        gaps = [f"{upper - lower:.3g}", duration(seconds), f"{theirs:.3g}", f"{allowed:.3g}"]
        row(
            file,
            f"{lower:.6g}",
            f"{upper:.6g}",
            *gaps,
            "met" if upper - lower <= allowed else "lost",
        )
    target(
        "Files met, target three quarters",
        f"{met} of {len(recorded)}",
        4 * met >= 3 * len(recorded),
    )
    target(
        "TagAvoid's gap over SARSOP's, target 2x",
        f"{ratios['TagAvoid.pomdp']:.2f}x",
        ratios["TagAvoid.pomdp"] <= 2,
    )
