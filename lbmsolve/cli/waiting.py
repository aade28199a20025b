"""Waiting for `query` or `fit`, with a progress line, until the time limit or a signal."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from lbmsolve.cli.output import warn
from lbmsolve.cli.process import seconds_since_start
from lbmsolve.cli.progress import ProgressLine
from lbmsolve.cli.warm import finish_compiling_in_background
from lbmsolve.qbbn.limits import OutOfTimeError
from lbmsolve.solve.result import Snapshot
from lbmsolve.support.loading import LOADING

# How long the work gets, once time is up, to hand in what it has.
_GRACE = 0.35
_POLL = 0.02

T = TypeVar("T")


def in_time(
    work: Callable[[], T],
    stop: threading.Event,
    time_limit: float | None,
    patience: Callable[[], float],
    phase: Callable[[], str] = lambda: "working",
) -> T:
    """Work in another thread, since reading and compiling cannot be interrupted.

    `patience` gives the further seconds that the work may take after a signal.
    """
    limit = math.inf if time_limit is None else max(time_limit, 0)
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    progress = ProgressLine()
    while worker.is_alive() and not stop.is_set() and seconds_since_start() < limit:
        worker.join(_POLL)
        doing = "loading compiled code" if LOADING.running else phase()
        progress.show(Snapshot(seconds_since_start(), doing, 0, None, None))
    worker.join(_GRACE + max(min(patience(), limit - seconds_since_start()), 0.0))
    progress.erase()
    if not outcome.done():
        finish_compiling_in_background()
        if LOADING.running:
            warn("this run was spent compiling; 'lbmsolve warm' does that once and for all")
        raise OutOfTimeError
    return outcome.result()
