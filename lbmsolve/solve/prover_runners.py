"""How a prover's process gets its time slices, and what becomes of its messages."""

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
from lbmsolve.solve.engine_factory import EngineFactory
from lbmsolve.solve.proof import save_proof
from lbmsolve.solve.runners import News
from lbmsolve.solve.shared_state import SharedState
from lbmsolve.support.files import FilePath
from lbmsolve.support.loading import LOADING

if TYPE_CHECKING:
    from lbmsolve.preprocess.reduce import Reduction

PROVER_SLICE = 0.05
_PROVER, _LINEAR = "the prover", "the linear search"
# A prover starts again on simplified clauses if no more than this share of the variables is left.
_WORTH_STARTING_AGAIN = 0.9


def _stopped(name: str, reason: object) -> str:
    return f"{name} stopped ({reason}); the search goes on"


class ProverRunner:
    """The job works on the task's own clauses, or on `simplified` ones."""

    def __init__(
        self,
        job: Callable[[Send], None],
        shared: SharedState,
        proof: FilePath | None = None,
        simplified: "Reduction | None" = None,
        name: str = _PROVER,
    ) -> None:
        self._process, self._name = ProverProcess(job), name
        self._shared, self._proof, self._simplified = shared, proof, simplified
        self._was_paused = False
        self.spent = 0.0

    def run_slice(self, share: float) -> bool:
        shared, simplified, began = self._shared, self._simplified, time.monotonic()
        self._process.resume()
        while (left := began + PROVER_SLICE - time.monotonic()) > 0 and not shared.closing.is_set():
            message = self._process.receive(left)
            seconds = shared.search_seconds(less_loading=self._was_paused)
            if isinstance(message, ProofSteps) and self._proof is not None:
                message = save_proof(self._proof, message, self._process, shared)
            match message:
                case Model(values, by):
                    shared.offer(
                        simplified.restore(values) if simplified else values, (by,), seconds
                    )
                case LowerBound(cost):
                    shared.prove_bound(cost + (simplified.unavoidable_cost if simplified else 0))
                case Refuted(by):
                    shared.refute(by, seconds)
                case Exhausted():
                    return False
                case Failed(reason) if not shared.closing.is_set():
                    shared.events.put(_stopped(self._name, reason))
                    return False
        if share < 1:
            self._process.pause()
            self._was_paused = True
        self.spent += time.monotonic() - began
        return True

    def close(self) -> None:
        self._process.close()


class _HintedRunner:
    """A MaxSAT job, which is told of each best assignment."""

    def __init__(
        self,
        job: Callable[[Clauses, Hints, Send], None],
        shared: SharedState,
        simplified: "Reduction | None" = None,
        name: str = _PROVER,
    ) -> None:
        clauses = simplified.clauses if simplified else shared.task.clauses
        self._simplified, self._news = simplified, News(shared)
        self._hints = Hints(clauses.variable_count)
        self._pass_on_news()
        self._runner = ProverRunner(
            partial(job, clauses, self._hints), shared, None, simplified, name
        )

    def _pass_on_news(self) -> None:
        if (values := self._news.fresh()) is not None:
            self._hints.write(values[self._simplified.kept] if self._simplified else values)

    def run_slice(self, share: float) -> bool:
        self._pass_on_news()
        return self._runner.run_slice(share)

    def close(self) -> None:
        self._runner.close()


class OptimiserRunner:
    """The MaxSAT prover.

    It starts at once, so that an easy problem needs no compiled code, and again when the engines'
    simplified clauses are ready.
    """

    def __init__(self, shared: SharedState, factory: EngineFactory) -> None:
        from lbmsolve.provers.optimise import optimise

        self._shared, self._factory = shared, factory
        self._lock = threading.Lock()
        self._may_start_again = True
        self._start = partial(_HintedRunner, optimise, shared)
        self._prover = self._start()
        self.spent = 0.0

    def run_slice(self, share: float) -> bool:
        began = time.monotonic()
        with self._lock:
            if self._may_start_again and (simplified := self._factory.simplified):
                self._may_start_again = False
                limit = _WORTH_STARTING_AGAIN * self._shared.task.clauses.variable_count
                if 0 < simplified.clauses.variable_count < limit:
                    self._prover.close()
                    self._prover = self._start(simplified)
        going_on = self._prover.run_slice(share)
        self.spent += time.monotonic() - began
        return going_on

    def close(self) -> None:
        with self._lock:
            self._may_start_again = False
            self._prover.close()


class LinearRunner:
    """The search by linear programming, whose process starts at its first time slice.

    It reads the clauses as given, since simplifying them would break up their adders.
    """

    def __init__(self, shared: SharedState) -> None:
        self._shared, self._lock = shared, threading.Lock()
        self._search: _HintedRunner | None = None
        self._is_closed = False
        self.spent = self.spent_in_vain = 0.0

    def _start(self) -> None:
        try:
            with LOADING:
                from lbmsolve.provers.linear.search import search_linear

            with self._lock:
                if not self._is_closed:
                    self._search = _HintedRunner(search_linear, self._shared, name=_LINEAR)
        except (ImportError, OSError) as error:  # By now there may be an answer to lose.
            self._shared.events.put(_stopped(_LINEAR, error))

    def run_slice(self, share: float) -> bool:
        if self._search is None:
            self._start()
        if self._search is None:
            return False
        began, before = time.monotonic(), self._shared.best
        if not (going_on := self._search.run_slice(share)):
            self.close()
        seconds, best = time.monotonic() - began, self._shared.best
        has_gained = best is not None and best is not before and best.methods == (HIGHS,)
        self.spent += seconds
        self.spent_in_vain = 0.0 if has_gained else self.spent_in_vain + seconds
        return going_on

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._search:
                self._search.close()
