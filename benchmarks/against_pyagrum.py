"""Solving and the information table, side by side with pyAgrum."""

import math
import statistics

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import Timing, duration, header, measure, measure_in_turn, row, target

MAIN = {
    "chain 10 x 100": (families.chain, 10, 100),
    "chain 50 x 50": (families.chain, 50, 50),
    "chain 200 x 10": (families.chain, 200, 10),
    "ring 8": (families.ring, 8),
    "ring 10": (families.ring, 10),
    "pig 8": (families.pig, 8, "perfect"),
    "pig 10": (families.pig, 10, "perfect"),
}
RESEARCH = {
    "mdp4": (families.uai, "mdp4-10_3_5_10"),
    "pomdp3": (families.uai, "pomdp3-4_4_2_2_3"),
    "ID_from_BN_78": (families.uai, "ID_from_BN_78_w18d3"),
}
SMALL = {
    "oil": (families.oil,),
    "pig 3": (families.pig, 3, "perfect"),
    "jensen": (families.uai, "jensen"),
}
TABLES = {
    "diagnosis": (families.diagnosis,),
    "pathfinder": (families.naming, "pathfinder.bif.gz", "Fault"),
}


def ours(job, build, *arguments):
    net = build(*arguments)
    if job == "solve":
        return lambda: dn.solve(net).value
    return lambda: {name: entry.value for name, entry in dn.voi_table(net).items()}


def theirs(job, build, *arguments):
    from benchmarks import peer

    return getattr(peer, job)(build(*arguments))


def agree(first, second):
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(agree(first[k], second[k]) for k in first)
    return math.isclose(first, second, rel_tol=1e-6, abs_tol=1e-6)


def compare(job, models):
    """Print a table, and return the ratios of the rows where both gave the same answer."""
    header("model", "decisionnet", "pyAgrum", "ratio", "our peak MB", "pyAgrum's peak MB")
    ratios = []
    for name, model in models.items():
        if model[0] in (families.uai, families.naming) and not families.CORPUS.exists():
            row(name, "needs the corpus", "", "", "", "")
            continue
        mine, peer = measure_in_turn((ours, job, *model), (theirs, job, *model))
        if not isinstance(mine, Timing):
            raise SystemExit(f"{name}: decisionnet {mine}")
        if isinstance(peer, Timing) and not agree(mine.answer, peer.answer):
            peer = "gives another answer"
        if not isinstance(peer, Timing):
            row(name, duration(mine.seconds), peer, "left out", round(mine.megabytes), "")
            continue
        ratios.append(peer.seconds / mine.seconds)
        times = duration(mine.seconds), duration(peer.seconds), f"{float(f'{ratios[-1]:.3g}'):g}x"
        row(name, *times, round(mine.megabytes), round(peer.megabytes))
    return ratios


def solving():
    ratios = compare("solve", MAIN)
    mean = statistics.geometric_mean(ratios)
    target("Geometric mean, target 80x", f"{mean:.0f}x", mean >= 80)
    target("Slowest, target 25x", f"{min(ratios):.1f}x", min(ratios) >= 25)
    compare("solve", RESEARCH)


def small():
    slowest = 1 / min(compare("solve", SMALL))
    target("Our time over pyAgrum's at worst, target 1x", f"{slowest:.2f}x", slowest <= 1)


def corpus():
    """Every file with a reference value. A row is printed for the five closest races."""
    rows, left_out = [], []
    for file, entry in families.manifest().items():
        if not entry["meu"]:
            continue
        mine = measure(ours, "solve", families.from_corpus, file)
        peer = measure(theirs, "solve", families.from_corpus, file, seconds=30)
        if not isinstance(mine, Timing):
            left_out.append(f"{file} (decisionnet refuses it)")
        elif not agree(mine.answer, float(entry["meu"])):
            raise SystemExit(f"{file}: decisionnet gives {mine.answer}, and not {entry['meu']}")
        elif not isinstance(peer, Timing) or not agree(mine.answer, peer.answer):
            left_out.append(f"{file} ({peer if isinstance(peer, str) else 'another answer'})")
        else:
            rows.append((peer.seconds / mine.seconds, file, mine.seconds, peer.seconds))
    header("closest races", "decisionnet", "pyAgrum", "ratio")
    for ratio, file, *times in sorted(rows)[:5]:
        row(file, *map(duration, times), f"{ratio:.3g}x")
    ratios = [ratio for ratio, *_ in rows]
    print(
        f"\nOver {len(rows)} files, the geometric mean is {statistics.geometric_mean(ratios):.1f}x."
    )
    losses = f"{min(ratios):.2g}x, and {sum(ratio < 1 for ratio in ratios)} are losses"
    target("The worst, target 1x", losses, min(ratios) >= 1)
    print(f"\nLeft out, for pyAgrum unless it says otherwise: {', '.join(left_out)}.")


def information():
    slowest = min(compare("information_table", TABLES))
    target("Slowest information table, target 200x", f"{slowest:.0f}x", slowest >= 200)
