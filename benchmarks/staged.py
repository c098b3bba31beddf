"""Models over time: growth with the stages, and beside quantecon and pyAgrum."""

import math
import tracemalloc

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import Timing, duration, header, measure, row, target

FINITE_STAGES = 100
DISCOUNT = 0.95


def long_flat(stages):
    net = families.cycling(10, stages)
    dn.solve(dn.load("example:machine"))  # So that importing is not counted.
    tracemalloc.start()
    dn.solve(net)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return lambda: (len(dn.solve(net).policy), peak)


def stages():
    header(
        "stages of a 10-state model that never settles", "time", "rules kept", "peak of the solve"
    )
    short, long = (measure(long_flat, count) for count in (10_000, 100_000))
    for count, timed in ((10_000, short), (100_000, long)):
        row(
            f"{count:,}",
            duration(timed.seconds),
            timed.answer[0],
            f"{timed.answer[1] / 1000:.0f} kB",
        )
    growth = long.seconds / short.seconds
    target("Ten times the stages, target 12x", f"{growth:.1f}x", growth <= 12)


def flat_model(states, stages, kind):
    if kind == "never settles":
        return families.cycling(states, stages, DISCOUNT)
    return families.flat(states, stages, DISCOUNT, 5 if kind == "sparse" else None)


def flat_ours(*shape):
    net = flat_model(*shape)
    return lambda: dn.solve(net).value


def flat_theirs(method, states, stages, kind):
    import numpy as np
    from quantecon.markov import DiscreteDP, backward_induction
    from scipy.sparse import csr_matrix

    net = flat_model(states, stages, kind)
    rewards, moves, start = (
        np.array(each) for each in (net["v"].table, net["x"].table, net["x"].first)
    )
    model = DiscreteDP(rewards, moves, DISCOUNT)
    if kind == "sparse":
        pairs = np.indices(rewards.shape).reshape(2, -1)
        model = DiscreteDP(rewards.ravel(), csr_matrix(moves.reshape(-1, states)), DISCOUNT, *pairs)

    def job():
        if stages == "infinite":
            return start @ model.solve(method, epsilon=1e-9, max_iter=10**5).v
        return start @ backward_induction(model, stages)[0][0]

    job()  # Compiles its numba kernels.
    return job


def flat():
    header(
        "states, 4 options",
        "stages",
        "decisionnet",
        "quantecon",
        "ratio",
        "its modified policy iteration",
    )
    slowest = math.inf
    kinds = [(200, "dense"), (1000, "dense"), (3000, "dense"), (3000, "sparse")]
    for states, kind in [*kinds, (200, "never settles"), (1000, "never settles")]:
        for count in (FINITE_STAGES, "infinite"):
            shape = (states, count, kind)
            ours, theirs = measure(flat_ours, *shape), measure(flat_theirs, "pi", *shape)
            if not math.isclose(ours.answer, theirs.answer, rel_tol=1e-9):
                raise SystemExit(f"The answers differ for {shape}.")
            modified = (
                duration(measure(flat_theirs, "mpi", *shape).seconds) if count == "infinite" else ""
            )
            ratio = theirs.seconds / ours.seconds
            slowest = min(slowest, ratio)
            name = f"{states:,}, {kind}"
            row(
                name,
                count,
                duration(ours.seconds),
                duration(theirs.seconds),
                f"{ratio:.2f}x",
                modified,
            )
    target("Slowest against quantecon's default method, target 1x", f"{slowest:.2f}x", slowest >= 1)


def ring_job():
    net = families.staged_ring(16, 50)
    return lambda: dn.solve(net).value


def ring():
    timed = measure(ring_job)
    measured = f"{duration(timed.seconds)}, {timed.megabytes:.0f} MB"
    target("16 machines over 50 stages, target under 2 GB", measured, timed.megabytes < 2000)


def follow_up_job(recall):
    net = dn.load("example:follow-up")
    if recall is None:
        return lambda: dn.solve(net).value
    from benchmarks import peer

    return peer.solve(net.replace(recall=recall).unroll())


def follow_up():
    ours = measure(follow_up_job, None)
    header("follow-up, 12 stages", "time", "ratio")
    row("decisionnet", duration(ours.seconds), "")
    ratios = []
    for recall in ("perfect", "as-drawn"):
        theirs = measure(follow_up_job, recall)
        if isinstance(theirs, Timing) and not math.isclose(ours.answer, theirs.answer):
            theirs = "gives another answer"
        if isinstance(theirs, Timing):
            ratios.append(theirs.seconds / ours.seconds)
            row(f"pyAgrum unrolled, {recall}", duration(theirs.seconds), f"{ratios[-1]:.1f}x")
        else:
            row(f"pyAgrum unrolled, {recall}", theirs, "left out")
    if ratios:
        target(
            "Against pyAgrum's faster setting, target 15x", f"{min(ratios):.1f}x", min(ratios) >= 15
        )
