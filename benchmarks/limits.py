"""Whether commands keep their time limits, how soon Ctrl-C ends them, and what plans save."""

import compileall
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import duration, header, measure, row, target
from decisionnet.cache import forget_plans

MODELS = families.CORPUS.parent / "faults"
COMMAND = (sys.executable, "-m", "decisionnet")
ANSWERS = {0: "an answer", 3: "a refusal"}
LIMITED = {
    "sensitivity forty-stages.json": 2,
    "psa forty-stages.json": 2,
    "sensitivity many-stages.json": 2,
    "voi many-stages.json --timing": 2,
    "sensitivity many-parameters.json": 3,
    "solve many-stages.json --stages 100000": 2,
    "solve ../cases/five-parts.yaml": 10,
    "report example:hip -o {folder}/hip.html": 5,
    "solve {folder}/sysadmin.json": 5,
    "solve {folder}/sysadmin.json --json": 5,
}
# Each of these would run for much longer than it is given before Ctrl-C.
INTERRUPTED = [
    "ladder eight-hidden.json",
    "solve ../cases/five-parts.yaml",
    "voi many-stages.json --timing",
    "evaluate many-stages.json --stages 100000",
    "risk example:machine",
    "sensitivity many-parameters.json",
    "psa forty-stages.json",
    "psa forty-stages.json --workers 2",
    "cea forty-stages.json --stages 400",
    "report example:hip -o {folder}/hip.html",
    "simulate example:machine --runs 1000000 --until 500",
    "check many-stages.json --stages 100000",
    "convert example:machine {folder}/long.json --unroll --stages 30000",
    "draw example:machine --policy --stages 100000 -o {folder}/long.svg",
]
SECONDS_BEFORE_CTRL_C = 2
SMALL = {
    "oil": (families.oil,),
    "pig 3": (families.pig, 3, "perfect"),
    "pig 6": (families.pig, 6, "perfect"),
    "ring 4": (families.ring, 4),
    "follow-up, 12 stages": (dn.load, "example:follow-up"),
    "hiv, 20 stages": (dn.load, "example:hiv"),
}


def run(line, folder, *more, interrupt=False):
    """The exit status, and the seconds to it from the start or from Ctrl-C."""
    arguments = [*COMMAND, *line.format(folder=folder).split(), *more]
    start = time.perf_counter()
    silent = subprocess.DEVNULL
    with subprocess.Popen(arguments, cwd=MODELS, stdout=silent, stderr=silent) as child:
        if interrupt:
            time.sleep(SECONDS_BEFORE_CTRL_C)
            if child.poll() is not None:
                raise RuntimeError(f"`{line}` ended before Ctrl-C, so it shows nothing.")
            start = time.perf_counter()
            child.send_signal(signal.SIGINT)
        status = child.wait()
    return status, time.perf_counter() - start


def shown(line):
    return "`" + line.replace("{folder}/", "") + "`"


def risk_profile_in(seconds):
    net = dn.load("example:machine")

    def job():
        try:
            with warnings.catch_warnings(action="ignore"):
                dn.risk_profile(net, time_limit=seconds)
        except dn.LimitError:
            return 3
        return 0

    return job


def limits():
    if not MODELS.exists():
        print("The models are not there.")
        return
    compileall.compile_dir(Path(dn.__file__).parent, quiet=1)
    header("question", "limit", "time", "it ends with")
    overruns = []
    with tempfile.TemporaryDirectory() as folder:
        dn.save(families.sysadmin(10), Path(folder) / "sysadmin.json")
        for line, limit in LIMITED.items():
            status, seconds = run(line, folder, "--time-limit", str(limit))
            row(shown(line), f"{limit} s", duration(seconds), ANSWERS[status])
            overruns.append(seconds - limit)
    seconds, _, status = measure(risk_profile_in, 0.5)
    row("`dn.risk_profile` of example:machine", "0.5 s", duration(seconds), ANSWERS[status])
    worst = max(*overruns, seconds - 0.5)
    target("The longest overrun, target 1 s", duration(worst), worst <= 1)


def ctrl_c():
    if not MODELS.exists():
        print("The models are not there.")
        return
    compileall.compile_dir(Path(dn.__file__).parent, quiet=1)
    # A shell starts a background job with Ctrl-C ignored, and the commands would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    header("command", "from Ctrl-C to its end")
    waits = []
    with tempfile.TemporaryDirectory() as folder:
        for line in INTERRUPTED:
            _, seconds = run(line, folder, interrupt=True)
            row(shown(line), duration(seconds))
            waits.append(seconds)
    target("The longest wait, target 1 s", duration(max(waits)), max(waits) <= 1)


def solve_with_new_numbers(name, is_first):
    """Each solve is of a network that has just been built, and has never been solved."""
    build, *arguments = SMALL[name]
    net = build(*arguments)

    def fresh():
        if is_first:
            forget_plans()
        return families.with_values_scaled(net, 1 + time.perf_counter() % 1)

    return fresh, lambda scaled: dn.solve(scaled, base_case=True).value


def repeated():
    header("model", "first solve", "again, with new numbers", "ratio")
    ratios = []
    for name in SMALL:
        first = measure(solve_with_new_numbers, name, True).seconds
        again = measure(solve_with_new_numbers, name, False).seconds
        row(name, duration(first), duration(again), f"{first / again:.1f}x")
        ratios.append(first / again)
    target("The least ratio, target 3x", f"{min(ratios):.1f}x", min(ratios) >= 3)
