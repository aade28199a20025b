"""The one supervisor: deadlines, stop events, and the grace that work gets after either.

Reading, grounding and compiling cannot be interrupted. So long work runs in a thread of its own,
and the caller only waits. The work checks its `Budget` when it can, and is abandoned if it
overruns. The command line turns signals into the same stop event.
"""

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from numbers import Real
from typing import Self, TypeVar
from weakref import WeakSet

from lbmsolve.support.errors import LbmError, UsageError

# Seconds between two looks at the clock and the stop event, for any thread that waits.
POLL = 0.02
# Seconds that work gets, once it is cut short, to hand in what it has.
GRACE = 0.35
INTERRUPTED, TIME_LIMIT_REACHED = "interrupted", "time limit reached"
# True during a fork whose child takes no lock and imports nothing, and so need not wait.
FORK_IS_SAFE = ContextVar("fork_is_safe", default=False)

T = TypeVar("T")


class OutOfTimeError(LbmError):
    def __init__(self, message: str = "stopped before there was an answer; allow more time"):
        super().__init__(message)


def check_time_limit(limit: object) -> None:
    if limit is not None and not (isinstance(limit, Real) and float(limit) >= 0):
        raise UsageError("the time limit must be 0 seconds or more")


@dataclass(frozen=True)
class Budget:
    """When work must end. Times are those of `time.monotonic`."""

    # Work ends here, with or without an answer.
    deadline: float = math.inf
    # Work is planned to end here, but goes on until there is some answer.
    goal: float = math.inf
    # Asks for the best answer so far.
    stop: threading.Event = field(default_factory=threading.Event)
    # Set, with `stop`, when nobody waits for the answer any more.
    abandoned: threading.Event = field(default_factory=threading.Event)
    started: float = field(default_factory=time.monotonic)

    @classmethod
    def of(
        cls, limit: float | None, stop: threading.Event | None = None, started: float | None = None
    ) -> Self:
        """For `limit` seconds from `started`, which by default is now."""
        started = time.monotonic() if started is None else started
        deadline = math.inf if limit is None else started + limit
        return cls(deadline, stop=stop or threading.Event(), started=started)

    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def to_deadline(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def left(self) -> float:
        """The seconds to plan for."""
        return 0.0 if self.stop.is_set() else min(self.goal, self.deadline) - time.monotonic()

    def seconds(self, fraction: float, at_least: float) -> float:
        """A part of the time left, or a little more if the deadline allows."""
        return min(max(fraction * self.left(), at_least), self.to_deadline())

    def share(self, fraction: float) -> Self:
        return replace(self, goal=time.monotonic() + fraction * self.left())

    def cut_short(self) -> str | None:
        """Why work must end now, if it must."""
        if self.stop.is_set():
            return INTERRUPTED
        return TIME_LIMIT_REACHED if time.monotonic() >= self.deadline else None

    def check(self) -> None:
        if self.cut_short():
            raise OutOfTimeError

    def check_abandoned(self) -> None:
        if self.abandoned.is_set():
            raise OutOfTimeError

    def poll_seconds(self) -> float:
        return min(POLL, self.to_deadline())


class _InnerStop(threading.Event):
    """Set with the caller's event, which stays as it is when we set this one."""

    def __init__(self, outer: threading.Event) -> None:
        super().__init__()
        self._outer = outer

    def is_set(self) -> bool:
        return super().is_set() or self._outer.is_set()


def supervise(
    work: Callable[[Budget], T],
    budget: Budget,
    watch: Callable[[], object] = lambda: None,
    grace: Callable[[], float] = lambda: GRACE,
    after_stop: float = 0.0,
    daemon: bool = False,
) -> T:
    """What `work` returns, or `OutOfTimeError`. The rest is as for `supervise_each`."""
    each = supervise_each(lambda own: [work(own)], budget, watch, grace, after_stop, daemon)
    if results := list(each):
        return results[0]
    raise OutOfTimeError


def supervise_each(
    work: Callable[[Budget], Iterable[T]],
    budget: Budget,
    watch: Callable[[], object] = lambda: None,
    grace: Callable[[], float] = lambda: GRACE,
    after_stop: float = 0.0,
    daemon: bool = False,
) -> Iterator[T]:
    """The work's items, until it ends, runs out of time, or overruns by `grace()` seconds.

    `watch` is called many times a second, in the caller's thread. After a stop, the work has
    `after_stop` more seconds, up to the deadline. `daemon` is only for work that may never end,
    such as reading a pipe: Python must not shut down under a thread that is compiling.
    """
    own = replace(budget, stop=_InnerStop(budget.stop), abandoned=threading.Event())
    # An item, the work's fault, or None at its end.
    messages: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(maxsize=4)

    def send(message: tuple[T] | BaseException | None) -> None:
        while not own.abandoned.is_set():
            with suppress(queue.Full):
                return messages.put(message, timeout=POLL)

    def run() -> None:
        try:
            with suppress(OutOfTimeError):
                for item in work(own):
                    send((item,))
            send(None)
        except BaseException as fault:
            send(fault)

    thread, cut_at, has_ended = threading.Thread(target=run, daemon=daemon), math.inf, False
    thread.start()
    try:
        while not has_ended:
            if budget.cut_short():
                cut_at = min(cut_at, time.monotonic() + min(after_stop, budget.to_deadline()))
            if own.abandoned.is_set() or time.monotonic() >= cut_at + grace():
                own.abandoned.set()  # Nothing more is sent, but what has been still counts.
                if messages.empty():
                    return
            watch()
            try:
                message = messages.get(timeout=budget.poll_seconds() or POLL)
            except queue.Empty:
                continue
            has_ended = not isinstance(message, tuple)
            if isinstance(message, BaseException):
                raise message
            yield from message or ()
    finally:
        own.abandoned.set()
        own.stop.set()
        if not (has_ended or daemon):
            awaited_before_fork().add(thread)


@cache
def awaited_before_fork() -> WeakSet[threading.Thread]:
    """A caller's fork must not copy a half-imported module, or the compiler's lock while held."""
    threads: WeakSet[threading.Thread] = WeakSet()

    def wait() -> None:
        if not FORK_IS_SAFE.get():
            for thread in list(threads):
                thread.join()

    # Later hooks run first, and ours must precede logging's, whose lock numba needs.
    import_module("logging")
    os.register_at_fork(before=wait)
    return threads
