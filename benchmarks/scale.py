"""Models that are larger than the memory allowed, or than any machine."""

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import duration, header, measure, row, target

SLICED = {
    "ID_from_BN_0_w28d6": (families.uai, "ID_from_BN_0_w28d6", [2000, 4]),
    "sysadmin, 3 stages": (families.sysadmin, 3, [1000, 30]),
    "sysadmin, 10 stages": (families.sysadmin, 10, [1000, 60]),
    "pig 13, perfect recall": (lambda months: families.pig(months, "perfect"), 13, [8000, 500]),
    "ring 20": (families.ring, 20, [8000, 50]),
}
PUBLISHED = {
    "uai/mdp9-32_3_8_3.uai": 22.29312149,
    "uai/ID_from_BN_0_w28d6.uai": 53.139311958,
    "uai/pomdp8-14_9_3_12_4_limid.uai": 39.48511553,
}


def _solving(name, megabytes):
    build, argument, _ = SLICED[name]
    net = build(argument)
    if megabytes is None:
        return lambda: dn.solve(dn.load("example:oil")).value
    return lambda: _figures(dn.solve(net, max_memory=megabytes * 10**6, time_limit=100))


def _figures(best):
    return best.method, best.lower, best.upper, best.sampled_value, best.standard_error


def slices():
    header(
        "model",
        "limit",
        "method",
        "value",
        "time",
        "peak, less the interpreter's",
        "share of the limit",
    )
    shares = []
    for name, (*_, limits) in SLICED.items():
        idle = measure(_solving, name, None).megabytes
        for limit in limits:
            seconds, megabytes, (method, lower, upper, *_) = measure(_solving, name, limit)
            shares.append((megabytes - idle) / limit)
            value = f"{lower:.8g}" if lower == upper else f"{lower:.6g} to {upper:.6g}"
            row(
                name,
                f"{limit} MB",
                method,
                value,
                duration(seconds),
                f"{megabytes - idle:.0f} MB",
                f"{shares[-1]:.2f}",
            )
    target("Peak over the limit, target 1.3x", f"{max(shares):.2f}x", max(shares) <= 1.3)


def _bounding(file):
    net = families.from_corpus(file)
    return lambda: _figures(dn.solve(net))


def hard():
    header(
        "file", "method", "lower", "upper", "published upper", "sampled value of the policy", "time"
    )
    met = True
    for file, entry in families.manifest().items():
        if "hard" in entry["features"].split(", "):
            seconds, _, (method, lower, upper, sampled, error) = measure(_bounding, file)
            estimate = "" if sampled is None else f"{sampled:.4f} ± {error:.4f}"
            row(
                file,
                method,
                f"{lower:.8g}",
                f"{upper:.8g}",
                PUBLISHED.get(file, ""),
                estimate,
                duration(seconds),
            )
            met &= seconds <= 60 and upper <= PUBLISHED.get(file, upper)
    target(
        "An interval within 60 s, no worse than the published bound",
        "all" if met else "not all",
        met,
    )
