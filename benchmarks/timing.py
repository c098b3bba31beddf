"""Each measurement runs in a child process of its own, under a cap on time and memory."""

import gc
import multiprocessing
import re
import resource
import statistics
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from decisionnet.cache import forget_plans

TIME_CAP = 120
MEMORY_CAP = 12 * 10**9


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    answer: Any


def peak_megabytes():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 10**6
    # There a child's own count starts from its parent's peak.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def _measure(prepare, arguments, sender):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    try:
        job = prepare(*arguments)
        setup, job = job if isinstance(job, tuple) else (None, job)
        times = []
        while len(times) < 201 and (sum(times) < 1 or (len(times) < 3 and sum(times) < 20)):
            if setup:
                inputs = [setup()]
            else:
                forget_plans()
                inputs = []
            gc.collect()
            start = time.perf_counter()
            answer = job(*inputs)
            times.append(time.perf_counter() - start)
        sender.send(Timing(statistics.median(times), peak_megabytes(), answer))
    except Exception as error:
        sender.send(f"failed: {type(error).__name__}")


def measure(prepare, *arguments, seconds=TIME_CAP):
    """The median time of the job that `prepare` returns, or a few words on why there is none.

    No run has the plans of an earlier one. To keep them, `prepare` returns two functions: the first
    is not timed, and makes the input of the second.
    """
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_measure, args=(prepare, arguments, sender))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else f"over {seconds} s"
    except EOFError:
        return "crashed"
    finally:
        child.kill()
        child.join()


def measure_in_turn(*jobs, rounds=3):
    """Measure each job once in every round, and return each one's median.

    A job is the arguments of `measure`. A shared machine's speed drifts, and taking turns keeps
    that from favouring one of them.
    """
    found = [[measure(*job) for job in jobs] for _ in range(rounds)]
    return [_median(timings) for timings in zip(*found, strict=True)]


def _median(timings):
    failures = [timing for timing in timings if not isinstance(timing, Timing)]
    if failures:
        return failures[0]
    return sorted(timings, key=lambda timing: timing.seconds)[len(timings) // 2]


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def header(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def target(what, measured, met):
    print(f"\n{what}: {measured} ({'met' if met else 'MISSED'})", flush=True)
