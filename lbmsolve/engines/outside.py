"""The checks around an engine from another package, so that its faults are never answers."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from numbers import Integral

import numpy as np

from lbmsolve.engines.protocol import Engine, EngineError, Progress, Search, TakesHints
from lbmsolve.logic.terms import Terms
from lbmsolve.rbm.machine import Machine
from lbmsolve.support.arrays import Bools


@contextmanager
def blaming(name: str, what: str = "failed") -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise EngineError(f"the engine {name} {what}: {type(error).__name__}: {error}") from error


class CheckedEngine:
    def __init__(self, machine: Machine, *, name: str, cls: type[Engine]) -> None:
        self._name, self._terms = name, machine.terms
        # A copy, since the arrays may be the very ones against which answers are checked.
        own = deepcopy(machine)
        with blaming(name):
            self._engine = cls(own)

    def start(self, rng: np.random.Generator) -> Search:
        with blaming(self._name):
            return _CheckedSearch(self._name, self._engine.start(rng), self._terms)


class _CheckedSearch:
    def __init__(self, name: str, search: Search, terms: Terms) -> None:
        self._name, self._search, self._terms = name, search, terms

    def hint(self, values: Bools) -> None:
        if isinstance(self._search, TakesHints):
            with blaming(self._name):
                self._search.hint(values.copy())

    def advance(self, steps: int, steps_left: float) -> Progress:
        with blaming(self._name):
            progress = self._search.advance(steps, steps_left)
            if not isinstance(progress, Progress):
                raise TypeError(f"advance must return a Progress, not {type(progress).__name__}")
            if not (isinstance(progress.steps, Integral) and progress.steps >= 1):
                raise ValueError(f"it must take at least 1 whole step, not {progress.steps!r}")
            values = None if progress.improved is None else self._checked(progress.improved)
            from_hint, is_over = bool(progress.from_hint), bool(progress.is_over)
        return Progress(int(progress.steps), values, from_hint, is_over=is_over)

    def _checked(self, improved: Bools) -> Bools:
        given, count = np.asarray(improved), self._terms.variable_count
        if given.shape != (count,) or not ((values := given.astype(bool)) == given).all():
            raise ValueError(f"an assignment must be {count} Booleans, one for each visible unit")
        if self._terms.cost(values) is None:
            raise ValueError("its assignment breaks a hard constraint")
        return values
