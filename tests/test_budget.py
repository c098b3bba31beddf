"""One deadline for each question.

The clock here is driven by the work done: every function call takes the same time. So these tests
depend on no machine's speed, and a loop that forgets to look at the clock runs past its limit.
"""

import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from contextlib import contextmanager, suppress

import numpy as np
import pytest

import decisionnet as dn
from benchmarks import families

from support import Silent, close

SECONDS_PER_CALL = 1e-5
DISTRIBUTIONS = {"p": "beta(2, 18)", "price": "uniform(5, 60)"}
RANGES = {"p": {"value": 0.1, "range": [0.01, 0.26]}, "price": {"value": 32.5, "range": [5, 60]}}


class Overrun(BaseException):
    """Nothing in the package may catch this."""


class WorkClock:
    def __init__(self, most, at=None):
        self.now = 0.0
        self.most = most
        self.at = at or {}

    def tick(self, *_):
        self.now += SECONDS_PER_CALL / 2
        for when in [when for when in self.at if self.now >= when] if self.at else ():
            self.at.pop(when)()
        if self.now > self.most:
            raise Overrun


@contextmanager
def work_clock(most, at=None):
    """Raise `Overrun` after `most` seconds of work. `at` maps times to things that happen then."""
    import scipy.interpolate
    import scipy.optimize
    import scipy.sparse.linalg
    import scipy.stats  # noqa: F401
    import threadpoolctl  # noqa: F401

    from decisionnet.questions.batches import _blas

    _blas()
    clock = WorkClock(most, at)
    real = time.monotonic
    time.monotonic = lambda: clock.now
    sys.setprofile(clock.tick)
    try:
        yield clock
    finally:
        sys.setprofile(None)
        time.monotonic = real


def wear(stages, *, hidden=False, uncertain=False, **settings):
    """A machine that wears out, with costs that drift so that no two stages are alike."""
    sees = ["alarm"] if hidden else ["state"]
    moves = {
        "ok": {"run": ["1 - p", "p"], "fix": "ok"},
        "worn": {"run": "worn", "fix": [0.9, 0.1]},
    }
    drift = "" if stages == "infinite" else " * (1 + mod(t, 7) / 10)"
    nodes = [
        dn.Chance("state", ["ok", "worn"], ["state@-1", "act@-1"], moves, first=[1, 0]),
        dn.Chance("alarm", ["off", "on"], ["state"], [[0.8, 0.2], [0.3, 0.7]]),
        dn.Decision("act", ["run", "fix"], sees),
        dn.Value("output", ["state"], [1, 0.2], criterion="effect"),
        dn.Value("repairs", ["act"], [0, f"price{drift}"], criterion="cost"),
    ]
    return dn.Network(
        nodes,
        stages=stages,
        discount=0.999,
        recall="perfect",
        criteria={"cost": -1, "effect": 10},
        parameters=DISTRIBUTIONS if uncertain else RANGES,
        **settings,
    )


def many_parameters(count):
    names = [f"p{i}" for i in range(count)]
    values = [dn.Value(f"v{name}", ["go"], [name, 0]) for name in names]
    parameters = dict.fromkeys(names, "normal(0, 1)")
    return dn.Network([dn.Decision("go", ["yes", "no"]), *values], parameters=parameters)


ALWAYS_RUN = {"act": "run"}
JOBS = {
    "solve a long model": (lambda: wear(20_000), dn.solve),
    "solve under a risk tolerance": (lambda: wear(3000, risk_tolerance=50), dn.solve),
    "solve over beliefs": (lambda: wear(5000, hidden=True), dn.solve),
    "solve a wide model": (lambda: families.ring(26), dn.solve),
    "solve coupled decisions": (lambda: families.pig(200, "as-drawn"), dn.solve),
    "solve many tests": (lambda: families.graded_tests(60), dn.solve),
    "decision_tree": (
        lambda: families.graded_tests(8),
        lambda net, **limit: dn.decision_tree(net, most=5000, **limit),
    ),
    "analyze": (lambda: families.pig(400, "as-drawn"), dn.analyze),
    "condense": (lambda: wear(3000), dn.condense),
    "evaluate": (lambda: wear(20_000), lambda net, **limit: dn.evaluate(net, ALWAYS_RUN, **limit)),
    "simulate": (
        lambda: wear(60),
        lambda net, **limit: dn.simulate(net, ALWAYS_RUN, 10**6, **limit),
    ),
    "risk_profile": (lambda: wear("infinite"), dn.risk_profile),
    "derivatives": (
        lambda: wear(5000),
        lambda net, **limit: dn.derivatives(net, ALWAYS_RUN, **limit),
    ),
    "derivatives with a finding": (
        lambda: wear("infinite"),
        lambda net, **limit: dn.derivatives(net, given={"state@0": "ok"}, **limit),
    ),
    "simulate with uncertain parameters": (
        lambda: wear(300, uncertain=True),
        lambda net, **limit: dn.simulate(net, ALWAYS_RUN, 10**6, **limit),
    ),
    "sensitivity of a long model": (lambda: wear(400), dn.sensitivity),
    "sensitivity to many parameters": (lambda: many_parameters(60), dn.sensitivity),
    "sweep": (lambda: wear(400), lambda net, **limit: dn.sweep(net, ["p", "price"], **limit)),
    "psa": (lambda: wear(20, uncertain=True), dn.psa),
    "solve on draws": (lambda: wear(3000, uncertain=True), dn.solve),
    "solve on draws over beliefs": (lambda: wear(50, hidden=True, uncertain=True), dn.solve),
    "solve with numbers": (lambda: families.business_plan(30), dn.solve),
    "voi_table with numbers": (lambda: dn.load("example:pilot"), dn.voi_table),
    "risk_profile on draws": (lambda: wear(100, uncertain=True), dn.risk_profile),
    "psa of many parameters": (
        lambda: many_parameters(100),
        lambda net, **limit: dn.psa(net, 500, **limit),
    ),
    "cost_effectiveness": (lambda: wear(200), dn.cost_effectiveness),
    "voi": (lambda: wear(5000), lambda net, **limit: dn.voi(net, "alarm", lag=-1, **limit)),
    "voi_table": (lambda: wear(150), lambda net, **limit: dn.voi_table(net, "act@0", **limit)),
    "voi_timing": (lambda: wear(100), dn.voi_timing),
    "voi_curve": (
        lambda: wear(40, hidden=True),
        lambda net, **limit: dn.voi_curve(net, "state", **limit),
    ),
    "voi_order": (lambda: wear(300), dn.voi_order),
    "what_to_buy": (
        lambda: wear(30),
        lambda net, **limit: dn.what_to_buy(net, {f"state@{t}": 0.01 for t in range(9)}, **limit),
    ),
    "value_of_control": (
        lambda: wear(20_000),
        lambda net, **limit: dn.value_of_control(net, "state@0", **limit),
    ),
    "max_voi": (lambda: wear(20_000), lambda net, **limit: dn.max_voi(net, "state@0", **limit)),
    "ladder": (lambda: wear(500, hidden=True), dn.ladder),
    "inspection_bounds": (lambda: wear(500, hidden=True), dn.inspection_bounds),
    "report": (lambda: wear(100), dn.report),
}


@pytest.fixture(autouse=True)
def _without_pictures_or_notes(monkeypatch):
    for name in dn.__all__:
        getattr(dn, name)
    monkeypatch.setattr("decisionnet.present.report._why_no_pictures", lambda: "none are wanted.")
    warnings.simplefilter("ignore", UserWarning)


@pytest.mark.parametrize("name", JOBS)
def test_every_question_keeps_its_time_limit(name):
    build, ask = JOBS[name]
    net = build()
    with work_clock(most=3) as clock, suppress(dn.LimitError):
        ask(net, time_limit=2)
    # A job that was over well before its limit would show nothing.
    assert clock.now > 0.5


@pytest.mark.parametrize("name", JOBS)
def test_every_question_stops_when_it_is_cancelled(name):
    build, ask = JOBS[name]
    net = build()
    cancel = threading.Event()
    with work_clock(most=1.5, at={0.5: cancel.set}), suppress(dn.LimitError):
        ask(net, cancel=cancel)
    assert cancel.is_set()


def test_the_clock_catches_a_loop_that_does_not_look_at_it(monkeypatch):
    net = wear(20_000)
    monkeypatch.setattr("decisionnet.stopping.Watch.poll", lambda *_: float("inf"))
    cancel = threading.Event()
    with pytest.raises(Overrun), work_clock(most=1.5, at={0.5: cancel.set}):
        dn.solve(net, cancel=cancel)


def test_a_limit_too_short_for_any_answer_is_a_limit_error_on_time():
    net = wear(20_000)
    with work_clock(most=2), pytest.raises(dn.LimitError, match="time_limit"):
        dn.solve(net, time_limit=1)


def test_a_tornado_that_is_cut_short_has_its_finished_sweeps():
    net = many_parameters(60)
    with work_clock(most=3):
        tornado = dn.sensitivity(net, time_limit=2)
    assert tornado.stopped_because == "time_limit"
    assert tornado.unfinished
    assert {*tornado, *tornado.unfinished} == set(net.parameters)
    for sweep in tornado.values():
        assert sweep.values == close(np.maximum(sweep.points, 0))


def test_a_sweep_that_is_cut_short_still_spans_its_range():
    net = wear(400)
    with work_clock(most=6):
        sweep = dn.sweep(net, {"price": (5, 60)}, points=101, time_limit=5)
    assert (sweep.stopped_because, sweep.points[0], sweep.points[-1]) == ("time_limit", 5, 60)
    assert len(sweep.points) < 101
    middle = net.with_parameters({"price": float(sweep.points[1])})
    assert sweep.values[1] == close(dn.solve(middle.unroll()).value, 1e-6)


def test_draws_that_are_cut_short_are_fewer_and_have_a_wider_error():
    net = dn.load("example:two-unknowns")
    cancel = threading.Event()
    result = dn.psa(net, 10**6, of=[], cancel=cancel, progress=lambda *_: cancel.set())
    assert (result.stopped_because, len(result.totals)) == ("cancel", result.draws)
    assert result.draws < 10**6
    assert result.evpi.standard_error > 0.002
    assert result.evpi.value == close(0.4798107, 4 * result.evpi.standard_error)


def test_runs_that_are_cut_short_are_the_first_of_the_whole():
    net = wear(60)
    with work_clock(most=2):
        short = dn.simulate(net, ALWAYS_RUN, 10**6, time_limit=1)
    assert short.stopped_because == "time_limit"
    assert short.totals[:1000].tolist() == dn.simulate(net, ALWAYS_RUN, 1000).totals.tolist()


def test_an_answer_says_why_it_is_not_exact():
    pig = families.pig(10, "perfect")
    assert dn.solve(pig).stopped_because is None
    assert dn.solve(pig, max_memory=300_000).stopped_because == "max_memory"
    assert dn.solve(dn.load("example:tiger")).stopped_because == "gap"
    with work_clock(most=3):
        assert (
            dn.solve(dn.load("example:tiger"), gap=0, time_limit=1).stopped_because == "time_limit"
        )


@pytest.mark.usefixtures("_hearing_ctrl_c")
def test_ctrl_c_keeps_the_answer_so_far():
    def press(*_):
        time.sleep(0.03)
        if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            signal.raise_signal(signal.SIGINT)

    presses = iter([lambda: time.sleep(0.03), press])
    best = dn.solve(dn.load("example:tiger"), gap=0, progress=lambda *_: next(presses, int)())
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert best.stopped_because == "interrupt"
    assert best.lower <= 19.3714 <= best.upper


def test_an_executor_that_never_answers_does_not_outlast_the_limit():
    with pytest.raises(dn.LimitError, match="time_limit"):
        dn.psa(dn.load("example:two-unknowns"), time_limit=0.1, executor=Silent())


@pytest.mark.skipif(os.name != "posix", reason="it sends a POSIX signal")
def test_ctrl_c_ends_a_command_with_what_it_has():
    script = (
        "import signal, sys, threading\n"
        "from decisionnet.cli.main import main\n"
        "from decisionnet.solvers.belief.search import BeliefSearch\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "run = BeliefSearch.run\n"
        "def pressing(*arguments):\n"
        "    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()\n"
        "    return run(*arguments)\n"
        "BeliefSearch.run = pressing\n"
        "sys.argv[1:] = ['solve', 'example:bridge', '--stages', 'infinite', '--gap', '0']\n"
        "main()\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "This was stopped before it was finished." in done.stdout


@pytest.mark.parametrize("ask", [dn.ladder, dn.inspection_bounds])
def test_bounds_that_time_left_loose_say_so(ask):
    with work_clock(most=4):
        assert (
            ask(dn.load("example:bridge").replace(stages=40), time_limit=3).stopped_because
            == "time_limit"
        )
    assert ask(dn.load("example:tiger").replace(stages=2)).stopped_because is None
