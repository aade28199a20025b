"""Answering one file, inside a worker process."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module

from lbmsolve.batch.job import Answered, Job, Outcome
from lbmsolve.batch.problems import likely_command, read_for_command
from lbmsolve.batch.worker import OVERRAN, Link, collect_garbage
from lbmsolve.qbbn.results import QueryResult
from lbmsolve.reasoning.background import Clock, OutOfTimeError
from lbmsolve.solve.api import run_command, seconds_allowed
from lbmsolve.solve.result import Result, Status
from lbmsolve.solve.run import LEAST_READING
from lbmsolve.solve.settings import Settings
from lbmsolve.support.errors import InputError, LbmError
from lbmsolve.support.loading import LOADING

_POLL = 0.02
# Past the limit by this long, work that cannot be interrupted is ended with its process.
_OVERRUN = 3.0
_warmed: set[str] = set()


def answer(job: Job, link: Link) -> Outcome:
    """If a run against the clock needs compiled code, that is loaded and the run begins again."""
    is_query = job.options.is_query(job.path)
    warmer = "lbmsolve.qbbn.warm" if is_query else "lbmsolve.solve.warm"
    solve = _query if is_query else _solve
    if warmer not in _warmed:
        attempt = _Attempt(job, link.stop, may_restart=True)
        outcome = attempt.run(solve)
        if not attempt.wants_restart or _is_final(outcome):
            return outcome
        with LOADING:
            import_module(warmer).warm()
        _warmed.add(warmer)
        collect_garbage()
    return _Attempt(job, link.stop, may_restart=False).run(solve)


def _is_final(outcome: Outcome) -> bool:
    if isinstance(outcome, str):
        return False
    if isinstance(result := outcome.result, QueryResult):
        return result.log_evidence_exact and all(each.exact for each in result.answers)
    return result.stopped in ("proven", "target reached")


class _Attempt:
    def __init__(self, job: Job, cancelled: threading.Event, may_restart: bool) -> None:
        self.job, self.stop = job, threading.Event()
        self._cancelled, self._may_restart = cancelled, may_restart
        self._loaded_before = LOADING.seconds()
        # Whether the clock bears on the answer, which for `maxcut` is known only after reading.
        self.is_timed = False

    @property
    def _loading_seconds(self) -> float:
        return LOADING.seconds() - self._loaded_before

    @property
    def wants_restart(self) -> bool:
        return self._may_restart and self.is_timed and self._loading_seconds > 0

    def run(self, solve: Callable[["_Attempt"], Answered]) -> Outcome:
        try:
            with self._watched():
                return solve(self)
        except InputError as error:
            return str(error)
        except LbmError as error:
            return f"{self.job.path}: {error}"
        except MemoryError:
            return f"{self.job.path}: out of memory"

    @contextmanager
    def _watched(self) -> Iterator[None]:
        over, limit = threading.Event(), self.job.options.time_limit
        latest = time.monotonic() + (math.inf if limit is None else limit) + _OVERRUN

        def watch() -> None:
            while not over.wait(_POLL):
                if self._cancelled.is_set() or self.wants_restart:
                    self.stop.set()
                if time.monotonic() - self._loading_seconds > latest:
                    os._exit(OVERRAN)

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()


def _query(attempt: _Attempt) -> Answered:
    from lbmsolve.qbbn.api import Network

    options, started = attempt.job.options, time.monotonic()
    attempt.is_timed = options.time_limit is not None
    result = Network.read(attempt.job.path).query(
        method=options.method,
        time_limit=options.time_limit,
        seed=options.seed,
        stop=attempt.stop,
        started=started,
    )
    return Answered("query", result)


def _solve(attempt: _Attempt) -> Answered:
    path, options = attempt.job.path, attempt.job.options
    settings = Settings(**options.solver_keywords(), stop=attempt.stop, started=time.monotonic())
    clock, warnings = Clock(settings), list[str]()

    def checkpoint() -> None:
        if time.monotonic() > clock.started + LEAST_READING:
            clock.checkpoint()

    with suppress(OutOfTimeError):
        command, problem = read_for_command(path, options, warnings.append, checkpoint)
        attempt.is_timed = math.isfinite(seconds_allowed(command, settings))
        result = run_command(command, problem, settings)
        return Answered(command, replace(result, warnings=tuple(warnings)))
    seconds, stopped = time.monotonic() - clock.started, f"{clock.cut_short} while reading"
    unknown = Result(Status.UNKNOWN, options.seed, seconds, stopped)
    return Answered(likely_command(path, options), unknown)
