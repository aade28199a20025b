"""Answering one file, inside a worker process."""

import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module

from lbmsolve.batch.job import Answered, Job, Outcome
from lbmsolve.batch.worker import OVERRAN, Link, collect_garbage
from lbmsolve.qbbn.results import QueryResult
from lbmsolve.solve.api import run_command
from lbmsolve.solve.commands import COMMANDS
from lbmsolve.solve.result import Result, Status
from lbmsolve.solve.run import LEAST_READING
from lbmsolve.solve.settings import Callbacks, InputOptions, Settings
from lbmsolve.support.errors import InputError, LbmError
from lbmsolve.support.loading import LOADING
from lbmsolve.support.supervisor import Budget, OutOfTimeError, supervise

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
        self.job, self.budget = job, Budget.of(job.options.time_limit)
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
        def work(_: Budget) -> Outcome:
            try:
                return solve(self)
            except InputError as error:
                return str(error)
            except LbmError as error:
                return f"{self.job.path}: {error}"
            except MemoryError:
                return f"{self.job.path}: out of memory"

        def watch() -> None:
            if self._cancelled.is_set() or self.wants_restart:
                self.budget.stop.set()

        limit = Budget(self.budget.deadline)
        try:
            return supervise(work, limit, watch, lambda: _OVERRUN + self._loading_seconds)
        except OutOfTimeError:
            os._exit(OVERRAN)


def _query(attempt: _Attempt) -> Answered:
    from lbmsolve.qbbn.api import Network

    options, budget = attempt.job.options, attempt.budget
    attempt.is_timed = options.time_limit is not None
    result = Network.read(attempt.job.path).query(
        method=options.method,
        time_limit=options.time_limit,
        seed=options.seed,
        stop=budget.stop,
        started=budget.started,
    )
    return Answered("query", result)


def _solve(attempt: _Attempt) -> Answered:
    path, options, budget = attempt.job.path, attempt.job.options, attempt.budget
    settings = Settings(**options.solver_keywords(), started=budget.started)
    callbacks, warnings = Callbacks(stop=budget.stop), list[str]()

    def checkpoint() -> None:
        if budget.elapsed() > LEAST_READING:
            budget.check()

    with suppress(OutOfTimeError):
        command, problem = options.read(path, warnings.append, checkpoint)
        attempt.is_timed = math.isfinite(settings.seconds(COMMANDS[command].is_always_timed))
        result = run_command(command, problem, InputOptions(), settings, callbacks)
        return Answered(command, replace(result, warnings=tuple(warnings)))
    stopped = f"{budget.cut_short()} while reading"
    unknown = Result(Status.UNKNOWN, options.seed, budget.elapsed(), stopped)
    return Answered(options.likely_command(path), unknown)
