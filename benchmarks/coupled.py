"""Networks that cannot be solved one dense table at a time."""

import math

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import Timing, duration, header, measure, row, target

PROOF_SECONDS = 10


def pig(months, method):
    net = families.pig(months, "as-drawn")
    dn.solve(families.pig(3, "as-drawn"), method="integer-program")  # Loads HiGHS and scipy.

    def job():
        best = dn.solve(net, method=method, time_limit=PROOF_SECONDS, max_memory=8 * 10**9)
        return best.value, best.exact

    return job


def proofs():
    header("pig as drawn, decisions", "value", "proof", "plain enumeration")
    longest = 0
    for months in (3, 9, 12, 15, 60, 100, 200, 300, 400, 600):
        proof, plain = measure(pig, months, "integer-program"), measure(pig, months, "enumeration")
        if isinstance(plain, Timing) and not math.isclose(plain.answer[0], proof.answer[0]):
            raise SystemExit(f"The two methods disagree on {months} decisions.")
        value, exact = proof.answer
        proven = exact and proof.seconds <= PROOF_SECONDS
        listed = duration(plain.seconds) if isinstance(plain, Timing) else "over 8 GB"
        row(months, f"{value:.7f}", duration(proof.seconds) if proven else "not in time", listed)
        if not proven:
            break
        longest = months
    target("Longest pig proven in 10 s, aim 100", f"{longest} decisions", longest >= 100)


def optional_tests():
    net = families.optional_tests()
    return lambda: dn.solve(net).policy["repair"].size


def asymmetry():
    timing = measure(optional_tests)
    measured = f"{timing.answer:.2g} rows, {duration(timing.seconds)}, {timing.megabytes:.0f} MB"
    target("12 optional tests, target under 1 GB", measured, timing.megabytes < 1000)
