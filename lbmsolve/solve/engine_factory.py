"""The machine and its engines, built once for a run by whichever thread needs them first."""

import threading
from typing import TYPE_CHECKING

import numpy as np

from lbmsolve.engines.protocol import Engine, Search
from lbmsolve.engines.registry import capabilities, load_engine
from lbmsolve.logic.clauses import Clauses, signed_literals
from lbmsolve.logic.terms import CLAUSES, ROWS
from lbmsolve.rbm.machine import Machine
from lbmsolve.solve.shared_state import SharedState
from lbmsolve.solve.tracing import NearMiss, Traced
from lbmsolve.support.arrays import Bools
from lbmsolve.support.loading import LOADING

if TYPE_CHECKING:
    from lbmsolve.preprocess.reduce import Reduction

_PROPAGATION, _ELIMINATION = "unit propagation", "variable elimination"


class EngineFactory:
    def __init__(
        self, shared: SharedState, seed: int, may_refute: bool, trace: list[NearMiss] | None = None
    ) -> None:
        self._shared, self._seed, self._may_refute = shared, seed, may_refute
        self._lock, self._trace = threading.Lock(), trace
        # By the kinds of term, other than clauses, that an engine takes and the task has.
        self._reductions: dict[frozenset[str], Reduction | None] = {}
        self._engines: dict[str, Engine] = {}
        self._kinds: dict[str, frozenset[str]] = {}

    @property
    def simplified(self) -> "Reduction | None":
        """The task as simplified clauses, once an engine has needed that."""
        return self._reductions.get(frozenset())

    def start(self, name: str, core: int) -> Search | None:
        """A new search, or None if there is nothing left for one to do."""
        with self._lock:
            present = self._shared.task.terms.kinds - {CLAUSES}
            self._kinds[name] = kinds = capabilities(name).takes & present
            if kinds not in self._reductions:
                self._prepare(name, kinds)
            reduction = self._reductions[kinds]
            if reduction is None or len(reduction.terms) == 0 or self._shared.closing.is_set():
                return None
            if name not in self._engines:
                self._engines[name] = load_engine(name)(Machine(reduction.terms))
        search = self._engines[name].start(np.random.default_rng([self._seed, core]))
        return search if self._trace is None else Traced(search, self._shared, self._trace)

    def _prepare(self, name: str, kinds: frozenset[str]) -> None:
        self._reductions[kinds] = None
        with LOADING:
            from lbmsolve.preprocess.simplify import simplify

        shared = self._shared
        tidy = simplify(shared.task.terms.lowered(kinds) if kinds else shared.task.clauses)
        simplified: Reduction | None = tidy
        method = _PROPAGATION
        if tidy and not kinds and tidy.clauses.soft_total and tidy.clauses.hard.any():
            with LOADING:
                from lbmsolve.preprocess.reduce import reduce

            simplified = reduce(tidy, lambda: not shared.closing.is_set())
            method = _ELIMINATION
        if simplified is None:
            if self._may_refute:
                shared.refute(method, shared.search_seconds())
            return
        self._reductions[kinds] = simplified
        shared.prove_bound(simplified.unavoidable_cost)
        if len(simplified.terms) == 0:
            self.offer(name, np.zeros(0, bool), (method,), shared.search_seconds())

    def _reduction(self, name: str) -> "Reduction":
        reduction = self._reductions[self._kinds[name]]
        assert reduction is not None
        return reduction

    def offer(self, name: str, values: Bools, methods: tuple[str, ...], seconds: float) -> None:
        values = self._reduction(name).restore(values)
        if ROWS in self._kinds[name]:
            values = self._with_row_helpers(values)
        self._shared.offer(values, methods, seconds)

    def _with_row_helpers(self, values: Bools) -> Bools:
        """An incumbent is a hint to all, including those who have the rows as clauses."""
        from lbmsolve.preprocess.simplify import simplify

        units = Clauses.from_matrix(signed_literals(values)[:, None])
        forced = simplify(self._shared.task.clauses + units)
        return values if forced is None else forced.forced

    def for_engine(self, name: str, with_helpers: Bools) -> Bools:
        return with_helpers[self._reduction(name).kept]
