"""What one question may spend, in memory and in time.

A public function starts a ``Budget``, and everything that it calls works within that. The budget
has two times. At the *deadline*, searches stop and gather what they have: they ask
``should_stop``. At the *cut-off*, which comes a little later, any work that is still running is
dropped: kernels and planning loops call ``check``. The cut-off is within a tenth of the time limit
or one second, whichever is longer. Ctrl-C and a cancel event bring both times forward to now.
"""

from __future__ import annotations

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import cache
from importlib import import_module
from threading import Event
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar, cast

from decisionnet.errors import LimitError, ModelError, TimeLimitError, short_of_time
from decisionnet.stopping import Stop, Watch

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

DEFAULT_TIME_LIMIT = 60.0
BYTES_PER_ENTRY = 8
OPERATIONS_PER_SECOND = 10**9
"""A rough rate for plans, which decides only what is worth trying."""
ESTIMATE_ERROR = 8
"""An estimate at that rate may be off by this factor."""
GRACE = 1.0
"""The overrun that any time limit allows, in seconds."""

# Searches stop a little early, so that the answer is usually in by the limit itself.
_SHARE_FOR_WORK = 0.97
# The rest of the allowed overrun is for the step under way to end.
_SHARE_OF_GRACE = 0.65
_SECONDS_AFTER_A_STOP = 0.5
# A question that is asked inside another leaves it the rest of the overrun, for its printing.
_SHARE_OF_OVERTIME = 0.7
# Kernels call ``check`` so often that most calls should only read the clock.
_SECONDS_BETWEEN_LOOKS = 0.002
_SHARE_FOR_EXTRAS = 0.05
_SHARE_FOR_LISTING = 0.4
_ALWAYS_LISTED = 2000
_ALWAYS_LISTED_OF_EACH = 30
POLL_SECONDS = 0.02
"""How often to look at the clock while waiting for another thread or process."""

T = TypeVar("T")
R = TypeVar("R", bound="HasLimits")


_NO_ANSWER = {
    Stop.TIME_LIMIT: "The time ran out with no answer yet. Raise time_limit (--time-limit).",
    Stop.CANCEL: "The question was cancelled before there was any answer.",
    Stop.INTERRUPT: "Ctrl-C came before there was any answer.",
}


class OutOfTime(Exception):
    """The cut-off has passed. This is no ``LimitError``, since those lead to trying another way."""


class Limits(NamedTuple):
    """The limits that a question was given. A result keeps them for what it works out later."""

    max_memory: float
    time_limit: float

    def start(self) -> Budget:
        return Budget.start(max_memory=self.max_memory, time_limit=self.time_limit)


class Budget:
    """The memory and time for one question, or a share of them.

    Attributes
    ----------
    limits
        Those of the whole question.
    max_memory, deadline
        This share's bytes, and the reading of the monotonic clock at which its searches stop.
    executor
        Runs slices and chunks, if there is one.
    """

    __slots__ = (
        "_advice",
        "_after_a_stop",
        "_cut_off",
        "_next_look",
        "_token",
        "_watch",
        "deadline",
        "executor",
        "limits",
        "max_memory",
    )

    limits: Limits
    max_memory: float
    deadline: float
    executor: Executor | None
    _advice: str
    _cut_off: float
    _after_a_stop: float
    _watch: Watch

    def __init__(self) -> None:
        self._next_look = -math.inf

    @classmethod
    def start(
        cls,
        *,
        max_memory: float | None = None,
        time_limit: float | None = None,
        cancel: Event | None = None,
        executor: Executor | None = None,
        advice: str = "",
    ) -> Budget:
        """Return the budget for a ``with`` block. It ends no later than any question around it.

        With no ``executor`` it has that question's. ``advice`` is added to the refusal if the
        time runs out with no answer.
        """
        if cancel is not None and not hasattr(cancel, "is_set"):
            raise ModelError(f"cancel must be a threading.Event, not {type(cancel).__name__}.")
        memory = _checked("max_memory", "bytes", max_memory, default_max_memory())
        seconds = _checked("time_limit", "seconds", time_limit, DEFAULT_TIME_LIMIT)
        now = time.monotonic()
        outer = _RUNNING.get()

        budget = cls()
        budget.limits = Limits(memory, seconds)
        budget.max_memory = memory
        budget.executor = executor
        budget._advice = advice
        budget.deadline = now + seconds * _SHARE_FOR_WORK
        budget._cut_off = now + seconds + _SHARE_OF_GRACE * max(GRACE, seconds / 10)
        budget._after_a_stop = _SECONDS_AFTER_A_STOP
        budget._watch = Watch(cancel, None if outer is None else outer._watch, now)
        if outer is not None:
            budget.executor = executor or outer.executor
            budget.deadline = min(budget.deadline, outer.deadline)
            budget._cut_off = min(budget._cut_off, outer._overtime_until(_SHARE_OF_OVERTIME))
            budget._after_a_stop = _SHARE_OF_OVERTIME * outer._after_a_stop
        return budget

    def __enter__(self) -> Budget:
        self._token = _RUNNING.set(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _RUNNING.reset(self._token)
        watch = self._watch
        reason = watch.reason
        failed_on_time = kind is not None and issubclass(kind, OutOfTime | TimeLimitError)
        watch.close()
        if kind is OutOfTime or (failed_on_time and reason):
            check()
            message = (
                _NO_ANSWER[reason] if reason else f"{_NO_ANSWER[Stop.TIME_LIMIT]} {self._advice}"
            )
            raise TimeLimitError(message.rstrip()) from None
        # Where no answer says that Ctrl-C cut it short, it is meant for the program around.
        if kind is None and watch.listening and reason is Stop.INTERRUPT and not watch.reported:
            raise KeyboardInterrupt

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has its own clock, so it is sent the seconds that are left."""
        to_cut_off = self._cut_off - time.monotonic()
        return _resumed, (self.limits, self.max_memory, self.seconds_left, to_cut_off)

    def share(
        self, fraction: float = 1.0, *, seconds: float = math.inf, max_memory: float = math.inf
    ) -> Budget:
        """Return a part with this fraction of the time that is left, and at most these amounts."""
        part = Budget()
        part.limits = self.limits
        part.executor = self.executor
        part.max_memory = min(max_memory, self.max_memory)
        part._cut_off = self._cut_off
        part._after_a_stop = self._after_a_stop
        part._watch = self._watch
        now = time.monotonic()
        allowed = fraction * (self.deadline - now) if fraction else 0.0
        part.deadline = min(now + allowed, now + seconds, self.deadline)
        return part

    @property
    def seconds_left(self) -> float:
        now = time.monotonic()
        if self._watch.poll(now) < math.inf:
            return 0.0
        return max(0.0, self.deadline - now)

    def should_stop(self) -> bool:
        """Return whether a search should stop now, and give what it has."""
        if self.seconds_left > 0:
            return False
        self._watch.limit_met = Stop.TIME_LIMIT
        return True

    @property
    def was_cut_short(self) -> bool:
        """Whether any part of the question has been stopped, or has run out of its time."""
        return self.should_stop() or self._watch.limit_met is Stop.TIME_LIMIT

    @property
    def ran_out(self) -> bool:
        """Whether over half of the question's time has gone, and some part of it was cut short."""
        return self.was_cut_short and self.seconds_left < self.limits.time_limit / 2

    def stopped_because(self, own_reason: Stop | None = None) -> str:
        """Return why an answer is not exact or complete, where its method may have a reason."""
        watch = self._watch
        watch.poll(time.monotonic())
        watch.reported = True
        return str(watch.reason or own_reason or watch.limit_met or Stop.PRECISION)

    def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """Do work under this budget, in a thread or process that does not have it yet."""
        token = _RUNNING.set(self)
        try:
            return work(*arguments)
        finally:
            _RUNNING.reset(token)

    def attempt(self, work: Callable[[], T], *, overtime: bool = False) -> T | None:
        """Return what the work gives, or None if it had to be dropped at the deadline.

        With ``overtime`` it may run a little longer, which lets a search gather its answer. Half
        of the overrun that is still allowed is always kept for the caller.
        """
        running = _RUNNING.get() or self
        part = self.share()
        part._cut_off = min(self.deadline, running._cut_off)
        part._after_a_stop = 0.0
        if overtime:
            grace = max(GRACE, self.limits.time_limit / 10)
            own_end = max(self.deadline, time.monotonic()) + grace / 2
            part._cut_off = min(own_end, running._overtime_until(0.5))
            part._after_a_stop = running._after_a_stop / 2
        with suppress(OutOfTime):
            return part.run(work)
        self._watch.limit_met = Stop.TIME_LIMIT
        return None

    def collect(self, items: Iterator[T]) -> list[T]:
        """Return the items that are made before the time is up. One under way may be dropped."""
        done = []

        def work() -> None:
            for item in items:
                done.append(item)
                if self.should_stop():
                    break

        self.attempt(work, overtime=True)
        return done

    def listener(self, progress: Callable[..., None] | None) -> Callable[..., None] | None:
        """Return a user's progress function, in which raising ``KeyboardInterrupt`` is Ctrl-C."""

        def report(*figures: float) -> None:
            assert progress is not None
            try:
                progress(*figures)
            except KeyboardInterrupt:
                self._watch.stop(Stop.INTERRUPT)

        return report if progress else None

    def _overtime_until(self, share: float) -> float:
        """Return the time at which this share of the overrun that is still allowed has gone."""
        begins = max(self.deadline, time.monotonic())
        if begins >= self._cut_off:
            return self._cut_off
        return begins + share * (self._cut_off - begins)

    @property
    def entries(self) -> float:
        """How many table entries fit in the memory."""
        return self.max_memory / BYTES_PER_ENTRY

    def fits(self, entries: int) -> bool:
        if entries * BYTES_PER_ENTRY <= self.max_memory:
            return True
        self._watch.limit_met = self._watch.limit_met or Stop.MAX_MEMORY
        return False

    def require(self, entries: int, job: str) -> None:
        """Refuse ``job`` if holding this many table entries at once is over the limit."""
        check()
        if not self.fits(entries):
            raise LimitError(
                f"{job} needs {format_bytes(entries * BYTES_PER_ENTRY)} of memory, and the limit "
                f"is {format_bytes(self.max_memory)}. Raise max_memory (--max-memory), or make "
                "the model smaller."
            )

    def has_time_for(self, effort: float) -> bool:
        if effort <= OPERATIONS_PER_SECOND * self.seconds_left:
            return True
        self._watch.limit_met = Stop.TIME_LIMIT
        return False

    def require_time(self, effort: float, job: str) -> None:
        if not self.has_time_for(effort):
            raise short_of_time(f"{job} would take too long.")


_RUNNING: ContextVar[Budget | None] = ContextVar("running", default=None)


def _resumed(limits: Limits, max_memory: float, seconds: float, to_cut_off: float) -> Budget:
    now = time.monotonic()
    budget = Budget()
    budget.limits = limits
    budget.max_memory = max_memory
    budget.executor = None
    budget.deadline = now + seconds
    budget._cut_off = now + to_cut_off
    budget._after_a_stop = _SECONDS_AFTER_A_STOP
    budget._watch = Watch(None, None, math.inf)
    return budget


def running_budget() -> Budget:
    """Return the budget that the present work runs under."""
    budget = _RUNNING.get()
    assert budget is not None, "no question has been started"
    return budget


def running_executor() -> Executor | None:
    budget = _RUNNING.get()
    return None if budget is None else budget.executor


def check() -> None:
    """Drop the present work if its cut-off has passed. Outside any question this does nothing."""
    budget = _RUNNING.get()
    if budget is None:
        return
    now = time.monotonic()
    if now < budget._next_look:
        return
    if now > budget._cut_off or now >= budget._watch.poll(now) + budget._after_a_stop:
        raise OutOfTime
    budget._next_look = now + _SECONDS_BETWEEN_LOOKS


def checked(items: Iterable[T]) -> Iterator[T]:
    """Go through the items of a long loop, with a look at the clock before each."""
    for item in items:
        check()
        yield item


def if_quick(work: Callable[[], T], *, patient: bool = False) -> T | None:
    """Return figures that only add to what is shown, or None if they are refused or slow.

    They get a small share of the time limit, or if ``patient`` all the time that is left.
    """
    outer = _RUNNING.get()
    seconds = DEFAULT_TIME_LIMIT if outer is None else outer.limits.time_limit
    if not patient:
        seconds = max(_SHARE_FOR_EXTRAS * seconds, GRACE)
    with Budget.start(time_limit=seconds) as budget, suppress(LimitError):
        return budget.attempt(work, overtime=True)
    return None


def while_time_allows(items: Iterable[T]) -> Iterator[T]:
    """Go through a listing, but stop while there is time to print it. A short one is whole.

    All of a question's listings share their time, since printing them comes on top of it.
    """
    budget = _RUNNING.get()
    if budget is None:
        yield from items
        return
    watch = budget._watch
    now = time.monotonic()
    watch.lists_until = min(watch.lists_until, now + _SHARE_FOR_LISTING * (budget._cut_off - now))
    for count, item in enumerate(items):
        watch.listed += 1
        if count >= _ALWAYS_LISTED_OF_EACH and watch.listed > _ALWAYS_LISTED:
            now = time.monotonic()
            if now > watch.lists_until or watch.poll(now) < math.inf:
                return
        yield item


def in_background(work: Callable[..., T], *arguments: Any, awaited_at_exit: bool = False) -> T:
    """Do one long step that cannot be split, in a thread that is left behind at the cut-off.

    Work in C++ must be ``awaited_at_exit``, since a thread that is ended within it aborts Python.
    """
    from concurrent.futures import Future

    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=not awaited_at_exit).start()
    return result_of(future)


def import_slowly(module: str) -> Any:
    """Return a library whose first import takes so long that it could outlast the cut-off."""
    if module in sys.modules:
        return import_module(module)
    return in_background(import_module, module)


def result_of(future: Future[T]) -> T:
    """Wait for work in another thread or process, but not past the cut-off."""
    while not future.done():
        check()
        with suppress(TimeoutError):
            future.exception(POLL_SECONDS)
    return future.result()


class HasLimits(Protocol):
    @property
    def limits(self) -> Limits: ...


class deferred(Generic[R, T]):
    """A property that is worked out when it is first read, under its owner's limits.

    The method takes the budget. Two threads may both work it out, and both then get one answer.
    """

    def __init__(self, method: Callable[[R, Budget], T]) -> None:
        self._method = method
        self.__doc__ = method.__doc__

    def __get__(self, owner: R, kind: type | None = None) -> T:
        if owner is None:
            return self
        with owner.limits.start() as budget:
            found = self._method(owner, budget)
        return cast(T, vars(owner).setdefault(self._method.__name__, found))


@cache
def default_max_memory() -> int:
    """Half of this machine's memory, or 4 GB where the system does not say."""
    if not hasattr(os, "sysconf"):
        return 4 * 10**9
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def format_bytes(count: float) -> str:
    """Write a number of bytes the way people say it, such as ``1.5 GB``."""
    if count >= 10**18:
        return f"about 10^{math.log10(count):.0f} bytes"
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


def _checked(name: str, unit: str, given: float | None, default: float) -> float:
    if given is None:
        return default
    if isinstance(given, str) or not given >= 0:
        raise ModelError(f"{name} must be a number of {unit}, 0 or more, not {given!r}.")
    return given
