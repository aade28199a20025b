"""How a prover's process takes its turns, and what becomes of its messages."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from lbmsolve.logic.clauses import Clauses
from lbmsolve.provers.bounds import Hints
from lbmsolve.provers.messages import (
    HIGHS,
    Exhausted,
    Failed,
    LowerBound,
    Model,
    ProofSteps,
    Refuted,
    Send,
)
from lbmsolve.provers.process import ProverProcess
from lbmsolve.solve.board import Board
from lbmsolve.solve.proof import save_proof
from lbmsolve.solve.turns import News
from lbmsolve.solve.workshop import Workshop
from lbmsolve.support.files import FilePath
from lbmsolve.support.loading import LOADING

if TYPE_CHECKING:
    from lbmsolve.preprocess.reduce import Smaller

PROVER_TURN = 0.05
_PROVER, _LINEAR = "the prover", "the linear search"
# A prover starts again on simplified clauses if no more than this share of the variables is left.
_WORTH_STARTING_AGAIN = 0.9


def _stopped(name: str, reason: object) -> str:
    return f"{name} stopped ({reason}); the search goes on"


class ProverTurn:
    """The job works on the task's own clauses, or on `simplified` ones."""

    def __init__(
        self,
        job: Callable[[Send], None],
        board: Board,
        proof: FilePath | None = None,
        simplified: "Smaller | None" = None,
        name: str = _PROVER,
    ) -> None:
        self._process, self._name = ProverProcess(job), name
        self._board, self._proof, self._simplified = board, proof, simplified
        self._was_paused = False
        self.spent = 0.0

    def take(self, share: float) -> bool:
        board, simplified, began = self._board, self._simplified, time.monotonic()
        self._process.resume()
        while (left := began + PROVER_TURN - time.monotonic()) > 0 and not board.closing.is_set():
            message = self._process.receive(left)
            seconds = board.search_seconds(less_loading=self._was_paused)
            if isinstance(message, ProofSteps) and self._proof is not None:
                message = save_proof(self._proof, message, self._process, board)
            match message:
                case Model(values, by):
                    board.offer(
                        simplified.restore(values) if simplified else values, (by,), seconds
                    )
                case LowerBound(cost):
                    board.prove_bound(cost + (simplified.unavoidable_cost if simplified else 0))
                case Refuted(by):
                    board.refute(by, seconds)
                case Exhausted():
                    return False
                case Failed(reason) if not board.closing.is_set():
                    board.events.put(_stopped(self._name, reason))
                    return False
        if share < 1:
            self._process.pause()
            self._was_paused = True
        self.spent += time.monotonic() - began
        return True

    def close(self) -> None:
        self._process.close()


class _HintedTurn:
    """A MaxSAT job, which is told of each best assignment."""

    def __init__(
        self,
        job: Callable[[Clauses, Hints, Send], None],
        board: Board,
        simplified: "Smaller | None" = None,
        name: str = _PROVER,
    ) -> None:
        clauses = simplified.clauses if simplified else board.task.clauses
        self._simplified, self._news = simplified, News(board)
        self._hints = Hints(clauses.variable_count)
        self._pass_on_news()
        self._turn = ProverTurn(partial(job, clauses, self._hints), board, None, simplified, name)

    def _pass_on_news(self) -> None:
        if (values := self._news.fresh()) is not None:
            self._hints.write(values[self._simplified.kept] if self._simplified else values)

    def take(self, share: float) -> bool:
        self._pass_on_news()
        return self._turn.take(share)

    def close(self) -> None:
        self._turn.close()


class OptimiserTurn:
    """The MaxSAT prover.

    It starts at once, so that an easy problem needs no compiled code, and again when the engines'
    simplified clauses are ready.
    """

    def __init__(self, board: Board, workshop: Workshop) -> None:
        from lbmsolve.provers.optimise import optimise

        self._board, self._workshop = board, workshop
        self._lock = threading.Lock()
        self._may_start_again = True
        self._start = partial(_HintedTurn, optimise, board)
        self._prover = self._start()
        self.spent = 0.0

    def take(self, share: float) -> bool:
        began = time.monotonic()
        with self._lock:
            if self._may_start_again and (simplified := self._workshop.simplified):
                self._may_start_again = False
                limit = _WORTH_STARTING_AGAIN * self._board.task.clauses.variable_count
                if 0 < simplified.clauses.variable_count < limit:
                    self._prover.close()
                    self._prover = self._start(simplified)
        going_on = self._prover.take(share)
        self.spent += time.monotonic() - began
        return going_on

    def close(self) -> None:
        with self._lock:
            self._may_start_again = False
            self._prover.close()


class LinearTurn:
    """The search by linear programming, whose process starts at its first turn.

    It reads the clauses as given, since simplifying them would break up their adders.
    """

    def __init__(self, board: Board) -> None:
        self._board, self._lock = board, threading.Lock()
        self._search: _HintedTurn | None = None
        self._is_closed = False
        self.spent = self.spent_in_vain = 0.0

    def _start(self) -> None:
        try:
            with LOADING:
                from lbmsolve.provers.linear.search import search_linear

            with self._lock:
                if not self._is_closed:
                    self._search = _HintedTurn(search_linear, self._board, name=_LINEAR)
        except (ImportError, OSError) as error:  # By now there may be an answer to lose.
            self._board.events.put(_stopped(_LINEAR, error))

    def take(self, share: float) -> bool:
        if self._search is None:
            self._start()
        if self._search is None:
            return False
        began, before = time.monotonic(), self._board.best
        if not (going_on := self._search.take(share)):
            self.close()
        seconds, best = time.monotonic() - began, self._board.best
        has_gained = best is not None and best is not before and best.methods == (HIGHS,)
        self.spent += seconds
        self.spent_in_vain = 0.0 if has_gained else self.spent_in_vain + seconds
        return going_on

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._search:
                self._search.close()
