"""Finding models: the machine's chains, an engine, a prover and a diagram share the time."""

import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from importlib import import_module

import numpy as np

from lbmsolve.counting.diagram import NAME as DIAGRAM
from lbmsolve.counting.diagram import Diagram
from lbmsolve.engines.registry import PORTFOLIOS, load_engine
from lbmsolve.logic.factors import Factor, independent_flips
from lbmsolve.logic.problem import Problem
from lbmsolve.provers.messages import Failed, Model, Refuted
from lbmsolve.provers.process import ProverProcess
from lbmsolve.rbm.machine import Machine
from lbmsolve.solve.settings import Settings
from lbmsolve.solve.task import Task
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.loading import LOADING, working_time
from lbmsolve.support.scheduler import Scheduler
from lbmsolve.support.supervisor import (
    Budget,
    awaited_before_fork,
)

CHAINS = "tempering"
# The seconds of a time slice.
_SLICE = 0.01
# Seconds that the others each get first, so that an easy file never loads compiled code.
_HEAD_START = 0.15
# The first time slice of the diagram or the chains cannot pause, so it is charged in advance.
_SECONDS_A_FACTOR = 5e-6
# No pool holds this many models. Only the diagram can count them, so the chains then rest, and
# the prover's share falls to this.
_UNLISTABLE, _HOPELESS_SHARE = 1 << 25, 1 / 30
_Finder = Generator[Bools | None, None, None]


class Enumerator:
    """Worlds have a column for each variable of the hard `factors`, which is not every variable."""

    def __init__(
        self,
        problem: Problem,
        known: Sequence[int],
        factors: list[Factor],
        shown: set[int],
        settings: Settings,
    ) -> None:
        self._problem, self._known, self._factors = problem, known, factors
        self._settings, self._rng = settings, np.random.default_rng(settings.seed)
        self.diagram = Diagram(factors, shown)
        self.variables = np.array(self.diagram.variables, int)
        self.is_shown = np.isin(self.variables, list(shown))
        # The prover's name, once it has shown that there is nothing left to find.
        self.exhausted_by: str | None = None
        # With `count_only`: a number of models that the first one proves to exist.
        self.least_count = 0
        self._latest: Bools | None = None

    @property
    def is_unlistable(self) -> bool:
        return self.least_count >= _UNLISTABLE

    def time_slices(
        self, budget: Budget, count_only: bool = False
    ) -> Generator[tuple[str, Bools | None], None, None]:
        """Who had the slice, and any models, with repeats. It ends at a proof or the time limit.

        With `count_only`, it also ends if the models are too many to list and no diagram is coming.
        """
        share = 1.0
        if self._settings.with_prover:
            from lbmsolve.provers.listing import NAME

            finders = {DIAGRAM: self._build_diagram(), NAME: self._prover(NAME)}
            finders[CHAINS] = self._chains_once_loaded()
            seconds: Callable[[], float] = time.monotonic
            setting_up = len(self._factors) * _SECONDS_A_FACTOR
            due = Scheduler({DIAGRAM: setting_up, NAME: 0.0, CHAINS: setting_up + _HEAD_START})
        else:
            engine = "focused" if self._settings.engine in PORTFOLIOS else self._settings.engine
            finders = {CHAINS: self._chains(), engine: self._restarts(engine)}
            due, seconds = Scheduler({CHAINS: 0.0, engine: _HEAD_START}), working_time
        with ExitStack() as stack:
            for finder in finders.values():
                stack.enter_context(closing(finder))
            while finders and not (
                budget.cut_short() or self.exhausted_by or self.diagram.is_built
            ):
                if self.is_unlistable and DIAGRAM not in finders:
                    return
                name, began = due.pick(finders), seconds()
                try:
                    worlds = next(finders[name])
                except StopIteration:
                    del finders[name]
                    continue
                due.charge(name, seconds() - began, 1.0 if name == DIAGRAM else share)
                if worlds is not None and len(worlds):
                    if count_only and self._latest is None:
                        self.least_count = self._count_around(worlds[0])
                        if self.is_unlistable:
                            share = _HOPELESS_SHARE
                            del finders[CHAINS]
                    self._latest = worlds[-1]
                    yield name, worlds
                else:
                    yield name, None

    def _count_around(self, world: Bools) -> int:
        model = set(np.where(world, self.variables, -self.variables).tolist())
        flips = independent_flips(self._factors, model, self.variables[self.is_shown].tolist())
        return 1 << len(list(flips))

    def _build_diagram(self) -> _Finder:
        pause_at = time.monotonic() + _SLICE
        for _ in self.diagram.build():
            if time.monotonic() > pause_at:
                yield None
                pause_at = time.monotonic() + _SLICE

    def _chains_once_loaded(self) -> _Finder:
        """They load in another thread, so that the prover and the diagram go on meanwhile."""

        def load() -> None:
            with LOADING, suppress(Exception):  # `_chains` will meet the same fault.
                import_module("lbmsolve.reasoning.tempering").warm()

        # Not a daemon: the interpreter must not shut down under a thread that is compiling.
        loader = threading.Thread(target=load, daemon=False)
        loader.start()
        awaited_before_fork().add(loader)
        while loader.is_alive():
            loader.join(_SLICE)
            yield None
        yield from self._chains()

    def _chains(self) -> _Finder:
        with LOADING:
            from lbmsolve.reasoning.tempering import Tempering

        chains = Tempering(self._factors, 1.0, self._rng)
        while True:
            if self._latest is not None:
                chains.seed(self._latest.copy())
            yield chains.draw(every_level=True)[0]

    def _restarts(self, name: str) -> _Finder:
        with LOADING:
            from lbmsolve.preprocess.simplify import simplify

        clauses = Task.of(self._problem, self._known).clauses
        simplified = simplify(clauses.select(clauses.hard))
        if simplified is None or len(simplified.clauses) == 0:
            return
        engine = load_engine(name)(Machine(simplified.clauses))
        while True:
            search = engine.start(self._rng)
            while (found := search.advance(20_000, np.inf).improved) is None:
                yield None
            yield simplified.restore(found)[None, self.variables - 1]

    def _prover(self, name: str) -> _Finder:
        from lbmsolve.provers.listing import list_models

        clauses, count = Task.of(self._problem, self._known).clauses, self._problem.variable_count
        job = partial(list_models, clauses, self.variables[self.is_shown], count)
        with closing(ProverProcess(job)) as process:
            while True:
                process.resume()
                message = process.receive(_SLICE)
                if self._settings.cores == 1:
                    process.pause()
                match message:
                    case Model(worlds):
                        yield worlds[:, self.variables - 1]
                    case Refuted():
                        self.exhausted_by = name
                        return
                    case Failed():
                        return
                    case _:
                        yield None


class ModelPool:
    """Worlds that differ in the columns that are shown."""

    def __init__(self, is_shown: Bools) -> None:
        self._is_shown = is_shown
        self._keys: set[bytes] = set()

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def is_full(self) -> bool:
        return len(self) * (100 + len(self._is_shown) // 4) > 2**31

    def unseen(self, worlds: Bools, remember: bool = True) -> Bools:
        packed: Array = np.packbits(worlds[:, self._is_shown], axis=1)
        keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}") if packed.size else None
        listed = [b""] * len(worlds) if keys is None else keys.ravel().tolist()
        fresh = {key: row for row, key in enumerate(listed) if key not in self._keys}
        if remember:
            self._keys.update(fresh)
        return worlds[list(fresh.values())]
