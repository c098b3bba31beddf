"""Tests in any order: proofs, bounds beyond them, and diagnosis on Pathfinder."""

import statistics
import time
from functools import cache

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import Timing, duration, header, measure, row, target

PRICE = 0.5
CASES = 150


def graded(count):
    net = families.graded_tests(count)

    def job():
        best = dn.solve(net)
        return best.lower, best.upper, best.method

    return job


def any_order():
    header("graded tests", "method", "value", "bound", "time", "MB")
    timings = {}
    for count in (4, 7, 10, 12, 14, 15, 16, 17, 18, 22, 40):
        timing = timings[count] = measure(graded, count)
        if not isinstance(timing, Timing):
            row(count, timing, "", "", "", "")
            continue
        lower, upper, method = timing.answer
        bound = "" if lower == upper else f"{upper:.4f}"
        row(
            count,
            method,
            f"{lower:.8f}",
            bound,
            duration(timing.seconds),
            f"{timing.megabytes:.0f}",
        )
    seven = timings[7]
    fourteen = timings[14]
    target("7 tests, target 50 ms", duration(seven.seconds), seven.seconds <= 0.05)
    measured = f"{duration(fourteen.seconds)}, {fourteen.megabytes:.0f} MB"
    met = fourteen.seconds <= 10 and fourteen.megabytes <= 1000
    target("14 tests, target 10 s and 1 GB", measured, met)
    proven = [n for n, t in timings.items() if isinstance(t, Timing) and t.answer[0] == t.answer[1]]
    print(f"\nThe most that is proven in 60 s: {max(proven)} tests")


def diagnosis():
    """Follow both policies through the same cases.

    A case scores the expected total given its findings, which has the same mean as what it earns.
    """
    plain = families.naming("pathfinder.bif.gz", "Fault")
    findings = [name for name in plain.chance if name != "Fault"]
    costs = dict.fromkeys(findings, PRICE)
    seconds = []

    @cache
    def looking_ahead(found):
        started = time.perf_counter()
        step = dn.next_step(plain, dict(found), costs=costs)
        seconds.append(time.perf_counter() - started)
        return step.reveals.get(step.choice), step.values["stop"]

    @cache
    def best_alone(found):
        table = dn.voi_table(plain, given=dict(found))
        best = max((table[name] for name in findings if name in table), key=lambda each: each.value)
        return best.of[0] if best.value > PRICE else None, best.baseline - PRICE * len(found)

    def score(policy, case):
        found = frozenset()
        while (advice := policy(found))[0]:
            found |= {(advice[0], case[advice[0]])}
        return advice[1], len(found)

    runs = dn.simulate(plain, {"name": plain["name"].options[0]}, CASES, seed=1)
    cases = [runs.history(run) for run in range(CASES)]
    header(f"policy, on {CASES} cases", "mean total", "tests in a case")
    totals = {}
    for name, policy in (("next", looking_ahead), ("the test that is best alone", best_alone)):
        totals[name], tests = zip(*[score(policy, case) for case in cases], strict=True)
        row(name, with_error(totals[name]), f"{statistics.mean(tests):.1f}")
    gains = [own - other for own, other in zip(*totals.values(), strict=True)]
    target("Gain of next, target 0 or more", with_error(gains), statistics.mean(gains) >= 0)
    measured = f"{duration(max(seconds))}, and the median {duration(statistics.median(seconds))}"
    target(f"Slowest of {len(seconds)} steps, target 2 s", measured, max(seconds) < 2)
    best = dn.solve(plain.replace(tests={n: {"reveals": n, "cost": PRICE} for n in findings}))
    print(f"\nsolve: a whole tree that earns {best.lower:.2f}, and a bound of {best.upper:.2f}")


def with_error(numbers):
    error = statistics.stdev(numbers) / len(numbers) ** 0.5
    return f"{statistics.mean(numbers):.2f} ± {error:.2f}"
