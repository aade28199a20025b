"""One problem on every worker of a Dask cluster, each with a seed and an engine of its own.

Workers report their best assignments as they go. Each is checked here, so the answer is at hand
whenever the run must end, and a worker that dies takes nothing with it.
"""

import pickle
import queue
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from lbmsolve.batch.answering import seconds_allowed
from lbmsolve.batch.problems import SOLVERS, interpreted, usual_format
from lbmsolve.batch.scheduler import Cluster, LostTaskError, Scheduler
from lbmsolve.batch.share import Report, Share, search_share
from lbmsolve.formats.sources import Source, source_name
from lbmsolve.solve.board import Board
from lbmsolve.solve.portfolio import PROVER, Shares
from lbmsolve.solve.result import Result, Snapshot
from lbmsolve.solve.run import Run
from lbmsolve.solve.settings import Settings
from lbmsolve.support.errors import LbmError, UsageError

# Workers end this much before we do, so that their last and best reports arrive in time.
_LEAD, _LEAD_A_LITERAL = 0.1, 1e-7
_QUIET_SECONDS = 3.0
# A worker's address, and one of its threads.
_Place = tuple[str, int]


def solve_on_cluster(
    command: str, source: Source, /, *, scheduler: Scheduler, **keywords: Any
) -> Result:
    """`sat`, `maxsat` or `maxcut`, on a Dask scheduler's address or a `Client`.

    Keywords are `Settings` fields. `threads` is the most of the cluster's threads to use.
    """
    if command not in SOLVERS:
        raise UsageError(f"the command must be one of {', '.join(SOLVERS)}")
    if keywords.get("device", "cpu") != "cpu":
        raise UsageError("a cluster searches on its CPUs only")
    settings = Settings(**keywords)
    if settings.proof is not None:
        raise UsageError("a proof cannot be written from a cluster")
    settings = replace(settings, time_limit=seconds_allowed(command, settings))
    with closing(Cluster(scheduler)) as cluster:
        run = _SpreadRun(settings, command, cluster)
        found = run.solve(source, partial(interpreted, command, source_name(source)))
    if command != "maxcut":
        return found
    return replace(
        found, cut=found.cost, upper_bound=found.lower_bound, cost=None, lower_bound=None
    )


def _freeze(board: Board) -> None:
    try:
        board.freeze()
    except AssertionError:
        raise LbmError("a worker claimed a proof that a checked assignment contradicts") from None


class _Search(NamedTuple):
    name: str
    # It decides the engine and the seed. Number 0 has the prover, if any has.
    number: int
    future: Any


class _SpreadRun(Run):
    def __init__(self, settings: Settings, command: str, cluster: Cluster) -> None:
        super().__init__(settings, command != "sat", usual_format(command))
        self._cluster, self._problem = cluster, None
        self._searches: dict[_Place, _Search] = {}
        self._ended: set[str] = set()
        self._stopped = "gave up"
        # A report, or the search whose task is over.
        self._inbox: queue.SimpleQueue[Report | _Search] = queue.SimpleQueue()
        # Each search's steps. It is dropped from here, and no longer heard, if it is found wrong.
        self._steps: dict[str, int] = {}

    def _search(self, board: Board, plan: list[Shares]) -> str:
        asked = self._settings.engine
        alone = [name for name in plan[0] if name != PROVER]
        engines = list(dict.fromkeys([asked, *["rbm"] * (asked == "auto"), *alone]))
        complain_at = time.monotonic() + _QUIET_SECONDS
        try:
            while not (board.is_settled or self._cut_short() or self._all_ended()):
                if (threads := self._cluster.threads()) is not None:
                    self._staff(board, threads, engines)
                    if not threads and time.monotonic() > complain_at:
                        complain_at = float("inf")
                        self._hear(board, "the scheduler has no workers; waiting")
                self._listen(board)
        except LbmError as error:
            if board.best is None:
                raise
            self._hear(board, str(error))
            return "the cluster failed"
        finally:
            self._cluster.stop_listening()
            for search in self._searches.values():
                search.future.release()
            self._problem = None
            _freeze(board)
        if self._cluster.is_silent and not self._settings.stop.is_set():
            raise self._cluster.unreachable("no answer within the time limit")
        if not self._steps:
            self._hear(board, "no worker took part")
        return self._cut_short() or self._stopped

    def _all_ended(self) -> bool:
        names = {search.name for search in self._searches.values()}
        return bool(names) and names <= self._ended

    def _staff(self, board: Board, threads: dict[str, int], engines: list[str]) -> None:
        """Give a search to each thread that has none, as workers come and go."""
        if self._problem is None:
            self._cluster.listen(lambda message: self._inbox.put(Report(*message)))
            pickled = pickle.dumps(board.task.problem, pickle.HIGHEST_PROTOCOL)
            self._problem = self._cluster.submit(partial(bytes, pickled))
        searches = self._searches
        for place in [place for place in searches if place[0] not in threads]:
            self._hear(board, f"the worker at {place[0]} is gone; the search goes on")
            self._dismiss(place)
        if searches and all(search.number for search in searches.values()):
            self._dismiss(max(searches, key=lambda place: searches[place].number))
        if len(searches) >= (most := self._settings.threads or sum(threads.values())):
            return
        places = sorted((n, address) for address, size in threads.items() for n in range(size))
        free = [(address, n) for n, address in places if (address, n) not in searches]
        taken = {search.number for search in searches.values()}
        numbers = (number for number in count() if number not in taken)
        for place, number in zip(free[: most - len(searches)], numbers, strict=False):
            self._start(board, place, number, engines[number % len(engines)])

    def _dismiss(self, place: _Place) -> None:
        search = self._searches.pop(place)
        self._ended.add(search.name)
        search.future.release()

    def _start(self, board: Board, place: _Place, number: int, engine: str) -> None:
        settings = self._settings
        left = self._deadline - time.monotonic()
        lead = _LEAD + _LEAD_A_LITERAL * len(board.task.clauses.literals)
        keywords = {
            "engine": engine,
            "seed": (settings.seed + number) % (2**128 + 1),
            "time_limit": max(0.0, left - lead),
            "steps": settings.steps,
            "target": settings.target,
            "assume": board.task.assumed.tolist(),
        }
        share = Share(uuid4().hex, self._optimising, keywords, self._cluster.now())
        future = self._cluster.submit(partial(search_share, share), self._problem, worker=place[0])
        search = self._searches[place] = _Search(share.name, number, future)
        self._steps[share.name] = 0
        future.add_done_callback(lambda _: self._inbox.put(search))

    def _listen(self, board: Board) -> None:
        # The best first, so that the others need no check.
        for report in sorted(self._reports(), key=lambda report: int(report.cost)):
            self._take(board, report)
        while not board.events.empty():
            self._hear(board, board.events.get())
        phase = f"searching on {len(self._searches)} threads" if self._searches else "connecting"
        snapshot = Snapshot(self._elapsed(), phase, board.steps, *self._bounds(board))
        self._settings.listener.progressed(snapshot)

    def _reports(self) -> Iterator[Report]:
        messages: list[Report | _Search] = []
        with suppress(queue.Empty):
            messages.append(self._inbox.get(timeout=self._patience()))
        messages += [self._inbox.get() for _ in range(self._inbox.qsize())]
        for message in messages:
            if isinstance(message, Report):
                yield message
            elif message.name not in self._ended:
                self._ended.add(message.name)
                with suppress(LostTaskError):
                    yield self._cluster.result(message.future)

    def _take(self, board: Board, report: Report) -> None:
        if report.share not in self._steps:
            return
        board.count_steps(max(0, report.steps - self._steps[report.share]))
        self._steps[report.share] = max(report.steps, self._steps[report.share])
        for note in report.notes:
            self._hear(board, note)
        self._stopped = report.stopped or self._stopped
        if report.bits is not None and (board.best is None or int(report.cost) < board.best.cost):
            size = board.task.problem.variable_count
            values = np.unpackbits(np.frombuffer(report.bits, np.uint8), count=size).view(bool)
            try:
                board.offer(values, tuple(report.methods), board.search_seconds())
            except AssertionError:
                del self._steps[report.share]
                self._hear(board, "a worker's assignment failed its check; it is no longer heard")
                return
        if report.is_refuted:
            board.refute(report.methods[0], board.search_seconds())
        board.prove_bound(int(report.lower_bound))
