"""One run, from reading to the result.

The calling thread does no long work of its own. It only waits and listens, so that it can end
the run on time in any phase.
"""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import numpy as np

from lbmsolve.formats.sources import Source, load_problem
from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.given import resolve_literals
from lbmsolve.logic.problem import Problem
from lbmsolve.logic.weights import Cost
from lbmsolve.solve.board import Board, Event, Finding
from lbmsolve.solve.devices import plan_for_device, require_device
from lbmsolve.solve.portfolio import Shares, plan_cores
from lbmsolve.solve.proving import running_linear, running_provers
from lbmsolve.solve.result import Result, Snapshot, Status
from lbmsolve.solve.settings import Settings
from lbmsolve.solve.task import Task
from lbmsolve.solve.tracing import TracingWorkshop, new_lows
from lbmsolve.solve.turns import Turn
from lbmsolve.solve.workers import Workers
from lbmsolve.solve.workshop import Workshop
from lbmsolve.support.loading import LOADING

_POLL = 0.02
# How long workers get, once told to stop, to hand in what they hold.
_GRACE = 0.15
# An optimisation reads for this long whatever the limit, as a file that is read may have an answer.
LEAST_READING = 0.25


class _AbandonedError(Exception):
    """Ends the reading of a file that nobody waits for any more."""


# Fills the board by the plan until the run is cut short, freezes it, and says why it stopped.
Search = Callable[["Run", Board, list[Shares]], str]


class Run:
    """`interpret` turns what was read into the problem to solve, or refuses it."""

    def __init__(self, settings: Settings, optimising: bool, usual_format: str = "wcnf") -> None:
        self.settings, self.optimising, self._usual_format = settings, optimising, usual_format
        self._started = time.monotonic() if settings.started is None else settings.started
        self.deadline = self._started + settings.seconds
        self._history: list[tuple[float, Cost]] = []
        self._near_misses: list[tuple[float, int]] = []
        self._notes: list[str] = []
        self._warnings: list[str] = []
        # The task as soon as it is read, without the clauses, which may take long to make.
        self._unencoded: Task | None = None

    def solve(
        self, source: Source, interpret: Callable[[Problem], Problem], search: Search | None = None
    ) -> Result:
        if prepared := self._read(source, interpret):
            board, plan = prepared
            stopped = self.cut_short() or (search or Run.search_here)(self, board, plan)
        elif task := self._unencoded:
            board = Board(task, self._target(task.problem), self.deadline)
            stopped = str(self.cut_short())
        else:
            return self._result(Status.UNKNOWN, f"{self.cut_short()} while reading")
        if self.optimising:
            board.guess(self.settings.seed)
        self.hear_news(board)
        return self._answer(board, stopped)

    def cut_short(self) -> str | None:
        if self.settings.stop.is_set():
            return "interrupted"
        return "time limit reached" if time.monotonic() >= self.deadline else None

    def patience(self) -> float:
        return max(0.0, min(_POLL, self.deadline - time.monotonic()))

    def _read(
        self, source: Source, interpret: Callable[[Problem], Problem]
    ) -> tuple[Board, list[Shares]] | None:
        settings, abandoned = self.settings, threading.Event()
        outcome: list[tuple[Board, list[Shares]] | BaseException] = []

        def checkpoint() -> None:
            if abandoned.is_set():
                raise _AbandonedError

        def read() -> None:
            try:
                require_device(settings.device)
                problem = load_problem(
                    source,
                    format=settings.format,
                    relaxed=settings.relaxed,
                    usual_format=self._usual_format,
                    weights=settings.weights,
                    warn=self._warnings.append,
                    checkpoint=checkpoint,
                )
                problem = interpret(problem)
                assumed = resolve_literals(problem, settings.assume)
                self._unencoded = Task(problem, np.array(assumed, np.int32), Clauses.from_lists([]))
                task = Task.of(problem, assumed)
                board = Board(task, self._target(task.problem), self.deadline)
                plan = plan_cores(task.clauses, settings.engine, settings.cores)
                outcome.append((board, plan_for_device(plan, settings)))
            except BaseException as error:
                outcome.append(error)

        def is_worth_waiting() -> bool:
            if not self.cut_short():
                return True
            is_quick = isinstance(source, Problem) or time.monotonic() < began + LEAST_READING
            return self.optimising and self._unencoded is None and is_quick

        began = time.monotonic()
        # A daemon, because a pipe may never end.
        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        try:
            while not outcome and is_worth_waiting():
                settings.listener.progressed(Snapshot(self._elapsed(), "reading", 0, None, None))
                reader.join(self.patience() or _POLL)
        finally:
            abandoned.set()
        for warning in self._warnings:
            settings.listener.warned(warning)
        if not outcome or isinstance(outcome[0], _AbandonedError):
            return None
        if isinstance(outcome[0], BaseException):
            raise outcome[0]
        return outcome[0]

    def _target(self, problem: Problem) -> int:
        if self.settings.target is None or not self.optimising:
            return -1
        return problem.units_at_most(Decimal(str(self.settings.target)))

    def search_here(
        self, board: Board, plan: list[Shares], watch: Callable[[Board], None] = lambda _: None
    ) -> str:
        """The usual `Search`, on this machine's cores. It calls `watch` many times a second."""
        settings = self.settings
        workshop = self._workshop(board)
        with (
            running_provers(board, workshop, plan, settings.proof) as provers,
            running_linear(board, plan) as linear,
        ):
            provers[:1] = [self._assisted(first, board) for first in provers[:1]]
            workers = Workers(board, workshop, provers, linear)
            try:
                workers.start(plan, settings.steps)
                while not (board.closing.is_set() or self.cut_short()) and workers.busy:
                    self._listen(board)
                    watch(board)
                stopped = self.cut_short() or ("steps used up" if settings.steps else "gave up")
            finally:
                workers.dismiss()
            if not board.is_settled:
                end = time.monotonic() + _GRACE
                workers.join(lambda: 0 if LOADING.running else end - time.monotonic())
            board.freeze()
        return stopped

    def _workshop(self, board: Board) -> Workshop:
        settings, may_refute = self.settings, self.settings.proof is None
        if self.optimising or not settings.trace:
            return Workshop(board, settings.seed, may_refute)
        workshop = TracingWorkshop(board, settings.seed, may_refute)
        workshop.near_misses = self._near_misses
        return workshop

    def _assisted(self, prover: Turn, board: Board) -> Turn:
        problem, clauses = board.task.problem, board.task.clauses
        has_helpers = problem.names is not None and clauses.variable_count > len(problem.names)
        if not has_helpers or self.settings.proof is not None:
            return prover
        from lbmsolve.solve.diagram_turn import ProverAndDiagram

        return ProverAndDiagram(prover, board)

    def _listen(self, board: Board) -> None:
        with suppress(queue.Empty):
            self.hear(board, board.events.get(timeout=self.patience()))
        phase = "loading compiled code" if LOADING.running else "searching"
        self.show_progress(board, phase, board.lower_bound)

    def show_progress(self, board: Board, phase: str, bound: int) -> None:
        snapshot = Snapshot(self._elapsed(), phase, board.steps, *self._bounds(board, bound))
        self.settings.listener.progressed(snapshot)

    def hear_news(self, board: Board) -> None:
        while not board.events.empty():
            self.hear(board, board.events.get())

    def hear(self, board: Board, event: Event) -> None:
        listener = self.settings.listener
        if isinstance(event, Finding) and self.optimising:
            cost = board.task.problem.shown(event.cost)
            self._history.append((event.seconds, cost))
            listener.improved(cost)
        elif isinstance(event, str):
            self._notes.append(event)
            listener.noted(event)
        elif isinstance(event, MemoryError):
            self.hear(board, "a thread ran out of memory; the others search on")
        elif isinstance(event, BaseException):
            raise event

    def _bounds(self, board: Board, bound: int) -> tuple[Cost | None, Cost | None]:
        """The best cost and the lower bound, in the user's numbers."""
        if not self.optimising:
            return None, None
        best, shown = board.best, board.task.problem.shown
        return shown(best.cost) if best else None, shown(bound)

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _result(self, status: Status, stopped: str) -> Result:
        return Result(
            status,
            self.settings.seed,
            self._elapsed(),
            stopped,
            history=tuple(self._history),
            notes=tuple(self._notes),
            warnings=tuple(self._warnings),
        )

    def _answer(self, board: Board, stopped: str) -> Result:
        finding = board.refutation or board.best
        if board.refutation:
            result = self._result(Status.UNSATISFIABLE, "proven")
        elif board.is_optimal:
            status = Status.OPTIMUM_FOUND if self.optimising else Status.SATISFIABLE
            result = self._result(status, "proven")
        elif board.best:
            result = self._result(
                Status.SATISFIABLE, "target reached" if board.is_settled else stopped
            )
        else:
            result = self._result(Status.UNKNOWN, stopped)
        bounds = self._bounds(board, board.lower_bound)
        cost, lower_bound = (None, None) if board.refutation else bounds
        problem, values, violated = board.task.problem, finding.values if finding else None, None
        if self.optimising and problem.names is not None and values is not None:
            violated = tuple(problem.violations(values, np.ones(len(values), bool))[0])
        return replace(
            result,
            values=values,
            names=problem.names,
            violated=violated,
            near_misses=() if self.optimising else new_lows(self._near_misses, board.best),
            cost=cost,
            lower_bound=lower_bound,
            found_by=finding.by if finding else None,
            search_seconds=finding.seconds if finding else None,
            searched_seconds=board.search_seconds(),
            steps=board.steps,
        )
