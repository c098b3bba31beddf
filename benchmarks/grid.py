"""Every command on every model, from its start to its exit, and the same questions from Python."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import decisionnet as dn
from benchmarks import families
from benchmarks.timing import duration, header, measure, row, target

CASES = families.CORPUS.parent / "cases"
QUESTIONS = {
    "check": dn.analyze,
    "solve": dn.solve,
    "voi": dn.voi_table,
    "next": dn.next_step,
    "evaluate": lambda net, **limit: dn.evaluate(net, dn.solve(net, **limit).policy, **limit),
    "risk": dn.risk_profile,
    "sensitivity": dn.sensitivity,
    "psa": dn.psa,
    "cea": dn.cost_effectiveness,
    "breakdown": dn.breakdown,
    "simulate": lambda net, **limit: dn.simulate(net, dn.solve(net, **limit).policy, **limit),
    "ladder": dn.ladder,
    "draw": lambda net, **_: net.draw().svg(),
    "report": dn.report,
}
OUTPUTS = {"draw": "out.svg", "report": "out.html"}
MOST_UNITS = 7
MOST_UNITS_FOR_A_REPORT = 15
# The put has its own target. These methods are anytime searches, which keep their time limit.
EXEMPT = "put.yaml"
SEARCHES = ("beliefs", "parts", "lookahead", "local-search")
SECONDS_FOR_A_SEARCH = 10
# The corpus has many more of those, and some other files that are hard by design.
SECONDS_FOR_A_PUBLIC_SEARCH = 2
SECONDS_FOR_A_PUBLIC_FILE = 5
REFUSED = 2
REFUSALS = ("failed: ModelError", "failed: NotOffered")


def is_wanted(name):
    """MODELS and COMMANDS in the environment narrow the grid, each by a list with commas."""
    wanted = os.environ.get("COMMANDS" if name in QUESTIONS else "MODELS")
    return not wanted or name in wanted.split(",")


def command_time(command, model, folder, limit=None):
    """Return the seconds that a command takes, or None if it does not apply to the model."""
    line = [sys.executable, "-m", "decisionnet", command, str(model)]
    line += ["-o", OUTPUTS[command]] if command in OUTPUTS else []
    line += ["--time-limit", str(limit)] if limit and command != "draw" else []
    start = time.perf_counter()
    done = subprocess.run(line, cwd=folder, capture_output=True, check=False)
    assert b"Traceback" not in done.stderr, line
    return None if done.returncode == REFUSED else time.perf_counter() - start


def smallest_solves(folder):
    return [command_time("solve", "example:oil", folder) for _ in range(2)]


def usual_models():
    models = {name: f"example:{name}" for name in dn.examples()}
    return models | {path.name: path for path in sorted(CASES.glob("*.yaml"))}


def is_searched(model):
    return dn.analyze(dn.load(model), time_limit=SECONDS_FOR_A_SEARCH).method in SEARCHES


def timed_rows(models, folder, limit_of):
    """Print a row for each model, and yield each cell's name, command and units.

    A shared machine's speed drifts, so the unit is timed before and after each row.
    """
    compileall.compile_dir(Path(dn.__file__).parent, quiet=1)
    smallest = smallest_solves(folder)
    commands = list(filter(is_wanted, QUESTIONS))
    header("model", *commands)
    for name, model in models.items():
        if is_wanted(name):
            limit = limit_of(model)
            times = {each: command_time(each, model, folder, limit) for each in commands}
            smallest += smallest_solves(folder)
            unit = statistics.median(smallest[-4:])
            cells = [f"{seconds / unit:.1f}" if seconds else "" for seconds in times.values()]
            is_a_search = limit in (SECONDS_FOR_A_SEARCH, SECONDS_FOR_A_PUBLIC_SEARCH)
            row(name + "*" * is_a_search, *cells)
            for command, seconds in times.items():
                if seconds:
                    yield name, command, seconds / unit, is_a_search
    usual = duration(statistics.median(smallest))
    print(f"\n`solve example:oil` is the unit. Its median time is {usual}.")


def judge(cells, what):
    for most, is_a_report in ((MOST_UNITS, False), (MOST_UNITS_FOR_A_REPORT, True)):
        own = [cell for cell in cells if (cell[1] == "report") == is_a_report]
        if own:
            name, command, units, _ = max(own, key=lambda cell: cell[2])
            over = sum(cell[2] > most for cell in own)
            found = f"{units:.1f}, `{command}` on {name}. {over} of {len(own)} are over"
            kind = "report" if is_a_report else "command"
            target(f"The slowest {kind} on {what}, target {most}", found, not over)


def grid():
    def limit_of(model):
        return SECONDS_FOR_A_SEARCH if is_searched(model) else None

    with tempfile.TemporaryDirectory() as folder:
        cells = list(timed_rows(usual_models(), folder, limit_of))
    judge([cell for cell in cells if not cell[3] and cell[0] != EXEMPT], "the examples and cases")


def asking(command, model, limit):
    net = dn.load(model)
    if command == "sensitivity" and not any(each.range for each in net.parameters.values()):
        question = dn.derivatives
    else:
        question = QUESTIONS[command]

    def job():
        with warnings.catch_warnings(action="ignore"):
            question(net, time_limit=limit)

    return job


def grid_in_python():
    commands = list(filter(is_wanted, QUESTIONS))
    header("model", *commands)
    for name, model in usual_models().items():
        if is_wanted(name) and not is_searched(model):
            timings = [measure(asking, command, model, None) for command in commands]
            row(name, *map(cell_of, timings))


def cell_of(timing):
    if isinstance(timing, str):
        return "" if timing in REFUSALS else timing
    return duration(timing.seconds)


def grid_of_the_corpus():
    def limit_of(model):
        return SECONDS_FOR_A_PUBLIC_SEARCH if is_searched(model) else SECONDS_FOR_A_PUBLIC_FILE

    models = {}
    for path in sorted(families.CORPUS.rglob("*.*")):
        try:
            net = dn.load(path)
        except dn.ModelError:
            continue
        if net.decisions and net.has_tables:
            models[path.relative_to(families.CORPUS).as_posix()] = path
    with tempfile.TemporaryDirectory() as folder:
        cells = list(timed_rows(models, folder, limit_of))
    judge([cell for cell in cells if not cell[3]], "the corpus")
