"""Long work in a thread of its own, so that the caller can stop on time in any phase."""

import math
import queue
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from typing import TypeVar

from lbmsolve.formats.sources import Source, load_problem
from lbmsolve.logic.problem import Problem
from lbmsolve.solve.api import refuse_graph
from lbmsolve.solve.settings import Settings
from lbmsolve.support.errors import InputError
from lbmsolve.support.limits import MAX_SHOWN_VARIABLES
from lbmsolve.support.loading import LOADING

Item = TypeVar("Item")
_POLL = 0.02
# How long the work gets, once time is up, to hand in what it holds.
_GRACE = 0.3


class OutOfTimeError(Exception):
    """Ends work that has nothing to hand in."""


class Clock:
    def __init__(self, settings: Settings) -> None:
        self._stop, self.abandoned = settings.stop, threading.Event()
        self.started = time.monotonic() if settings.started is None else settings.started
        limit = math.inf if settings.time_limit is None else settings.time_limit
        self.deadline = self.started + limit
        self.begin_search()

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def cut_short(self) -> str | None:
        if self._stop.is_set() or self.abandoned.is_set():
            return "interrupted"
        return "time limit reached" if self.seconds_left <= 0 else None

    def checkpoint(self) -> None:
        if self.cut_short:
            raise OutOfTimeError

    def begin_search(self) -> None:
        self._search_began = time.monotonic() - LOADING.seconds()

    def search_seconds(self) -> float:
        """Since `begin_search`, less the loading of compiled code."""
        return max(0.0, time.monotonic() - LOADING.seconds() - self._search_began)


def read_formulas(source: Source, settings: Settings, clock: Clock, warnings: list[str]) -> Problem:
    problem = load_problem(
        source,
        format=settings.format,
        relaxed=settings.relaxed,
        usual_format="lbm",
        weights=settings.weights,
        warn=warnings.append,
        checkpoint=clock.checkpoint,
    )
    clock.begin_search()
    return refuse_graph(source, problem)


def require_showable(source: str, count: int, advice: str = "") -> None:
    if count > MAX_SHOWN_VARIABLES:
        problem = f"{count:,} variables are past this command's limit of {MAX_SHOWN_VARIABLES:,}"
        raise InputError(source, None, problem + advice)


def in_background(work: Generator[Item, None, None], clock: Clock) -> Iterator[Item]:
    """The work's items, until it ends or is left behind."""
    items: queue.Queue[tuple[Item] | BaseException | None] = queue.Queue(maxsize=4)

    def hand_over(message: tuple[Item] | BaseException | None) -> None:
        while not clock.abandoned.is_set():
            with suppress(queue.Full):
                return items.put(message, timeout=_POLL)

    def run() -> None:
        try:
            with closing(work), suppress(OutOfTimeError):
                for item in work:
                    hand_over((item,))
            hand_over(None)
        except BaseException as fault:
            hand_over(fault)

    # Not a daemon: the interpreter must not shut down under a thread that is compiling.
    threading.Thread(target=run, daemon=False).start()
    give_up_at = math.inf
    try:
        while time.monotonic() < give_up_at:
            if clock.cut_short:
                give_up_at = min(give_up_at, time.monotonic() + _GRACE)
            try:
                message = items.get(timeout=_POLL)
            except queue.Empty:
                continue
            if message is None:
                return
            if isinstance(message, BaseException):
                raise message
            yield message[0]
    finally:
        clock.abandoned.set()
