"""Growth with length, large contractions, and start-up."""

import compileall
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import duration, header, measure, measure_in_turn, row, target
from decisionnet.tensor import plan_contraction


def long_chain(stages, recall):
    net = families.chain(10, stages, recall)
    dn.solve(dn.load("example:machine"))  # So that importing is not counted.
    tracemalloc.start()
    dn.solve(net)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return lambda: dn.solve(net) and peak


def length():
    header("chain of 10 states", "300 stages", "3,000 stages", "time", "memory")
    worst = 0
    for recall in ("perfect", "as-drawn"):
        short, long = (measure(long_chain, stages, recall) for stages in (300, 3000))
        growth = long.seconds / short.seconds, long.answer / short.answer
        row(recall, duration(short.seconds), duration(long.seconds), *[f"{g:.1f}x" for g in growth])
        worst = max(worst, *growth)
    target("Ten times the stages, target 12x", f"{worst:.1f}x", worst <= 12)


# Each has its axes' sizes, two tables' axes, the axes kept, and the bare call to compare with.
CONTRACTIONS = {
    "matrix product, 1200 cubed": ([1200] * 3, [(0, 1), (1, 2)], (0, 2), "matmul"),
    "64 products, 256 cubed": ([64, 256, 256, 256], [(0, 1, 2), (0, 2, 3)], (0, 1, 3), "matmul"),
    "one of 22 two-state axes summed": (
        [2] * 23,
        [tuple(range(22)), (3, 10, 22)],
        tuple(axis for axis in range(23) if axis != 10),
        "copy",
    ),
}


def contraction(name, bare):
    sizes, scopes, keep, call = CONTRACTIONS[name]
    rng = np.random.default_rng(0)
    tables = [rng.random([sizes[axis] for axis in scope]) for scope in scopes]
    if not bare:
        return lambda: plan_contraction(scopes, keep, sizes).result(tables).size
    return lambda: (np.matmul(*tables) if call == "matmul" else tables[0].copy()).size


def contractions():
    header("contraction", "planned and run", "bare call", "share of its speed")
    shares = []
    for name, (*_, call) in CONTRACTIONS.items():
        ours, bare = (measure(contraction, name, each).seconds for each in (False, True))
        row(name, duration(ours), f"{duration(bare)} ({call})", f"{bare / ours:.2f}")
        shares.append(bare / ours)
    target("The least share, target 0.5", f"{min(shares):.2f}", min(shares) >= 0.5)


def command(*arguments):
    return lambda: (
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True).returncode
    )


def startup():
    # Installing compiles a package, and a checkout may not have been.
    compileall.compile_dir(Path(dn.__file__).parent, quiet=1)
    importing = (command, "-c", "import numpy")
    solving = (command, "-m", "decisionnet", "solve", "example:oil")
    numpy, ours = (timing.seconds for timing in measure_in_turn(importing, solving, rounds=7))
    measured = f"{duration(ours)} against {duration(numpy)}, {ours / numpy:.1f}x"
    target("`solve example:oil` against importing numpy, target 3x", measured, ours <= 3 * numpy)
