"""The machine and its engines, built once for a run by whichever thread needs them first."""

import threading
from typing import TYPE_CHECKING

import numpy as np

from lbmsolve.engines.protocol import Engine, Search, load_engine
from lbmsolve.rbm.machine import Machine
from lbmsolve.solve.shared_state import SharedState
from lbmsolve.support.arrays import Bools
from lbmsolve.support.loading import LOADING

if TYPE_CHECKING:
    from lbmsolve.preprocess.reduce import Reduction

_PROPAGATION, _ELIMINATION = "unit propagation", "variable elimination"


class EngineFactory:
    def __init__(self, shared: SharedState, seed: int, may_refute: bool) -> None:
        self._shared, self._seed, self._may_refute = shared, seed, may_refute
        self._lock = threading.Lock()
        self._prepared = False
        self.simplified: Reduction | None = None
        self._machine: Machine | None = None
        self._engines: dict[str, Engine] = {}

    def start(self, name: str, core: int) -> Search | None:
        """A new search, or None if there is nothing left for one to do."""
        with self._lock:
            if not self._prepared:
                self._prepared = True
                self._prepare()
            if self._machine is None or self._shared.closing.is_set():
                return None
            if name not in self._engines:
                self._engines[name] = load_engine(name)(self._machine)
        return self._engines[name].start(np.random.default_rng([self._seed, core]))

    def _prepare(self) -> None:
        with LOADING:
            from lbmsolve.preprocess.simplify import simplify

        shared = self._shared
        tidy = simplify(shared.task.clauses)
        simplified: Reduction | None = tidy
        method = _PROPAGATION
        if tidy and tidy.clauses.soft_total and tidy.clauses.hard.any():
            with LOADING:
                from lbmsolve.preprocess.reduce import reduce

            simplified = reduce(tidy, lambda: not shared.closing.is_set())
            method = _ELIMINATION
        if simplified is None:
            if self._may_refute:
                shared.refute(method, shared.search_seconds())
            return
        self.simplified = simplified
        shared.prove_bound(simplified.unavoidable_cost)
        if len(simplified.clauses):
            self._machine = Machine(simplified.clauses)
        else:
            self.offer(np.zeros(0, bool), (method,), shared.search_seconds())

    def offer(self, values: Bools, methods: tuple[str, ...], seconds: float) -> None:
        assert self.simplified is not None
        self._shared.offer(self.simplified.restore(values), methods, seconds)

    def for_engines(self, with_helpers: Bools) -> Bools:
        assert self.simplified is not None
        return with_helpers[self.simplified.kept]
