"""Local search that flips only variables of violated clauses, one chain a thread.

Hard clauses of about one length suit the simple `Walk`. Anything else gets `Weighting`, in tries
that start from unit propagation or the best assignment known, and take turns among a few tunings.
"""

from itertools import cycle

import numpy as np

from lbmsolve.engines.protocol import Progress, Search
from lbmsolve.engines.walk import Walk
from lbmsolve.engines.weighting import Tuning, Weighting
from lbmsolve.engines.weights import NO_COST_YET, narrow_weights
from lbmsolve.logic.clauses import literal_truth
from lbmsolve.logic.indexed import index_clauses
from lbmsolve.logic.propagate import propagate
from lbmsolve.rbm.machine import Machine
from lbmsolve.support.arrays import Array, Bools

TUNINGS = (
    Tuning(sample=50, hard_step=1.0, soft_step=0.1, soft_growth=1.001, noise=0.05),
    Tuning(sample=15, hard_step=0.1, soft_step=0.01, soft_growth=1.001, noise=0.15),
    Tuning(sample=50, hard_step=3.0, soft_step=0.01, soft_growth=1.0, noise=0.02),
    Tuning(sample=50, hard_step=0.1, soft_step=1.0, soft_growth=1.001, noise=0.05),
    Tuning(sample=50, hard_step=0.1, soft_step=0.001, soft_growth=1.0, noise=0.1),
)
_FIRST_PATIENCE = 20_000


class Focused:
    def __init__(self, machine: Machine) -> None:
        self.clauses = machine.clauses
        self.indexed = index_clauses(self.clauses)
        self.weights = narrow_weights(self.clauses)

    def start(self, rng: np.random.Generator) -> Search:
        if self.clauses.hard.all() and self.clauses.evenly_long:
            value = rng.integers(2, size=self.clauses.variable_count, dtype=np.uint8)
            return Walk(self.indexed, value, rng)
        return _Tries(self, rng)

    def first_assignment(self, rng: np.random.Generator) -> Array:
        """Soft units, roughly heaviest first, then random choices, each followed by propagation."""
        units = np.flatnonzero(self.clauses.lengths == 1)
        units = units[np.argsort(-(self.weights[units] * rng.uniform(0.5, 1, len(units))))]
        count = self.clauses.variable_count
        choices = 2 * rng.permutation(count) + rng.integers(2, size=count)
        decisions = np.concatenate([self.indexed.codes[self.indexed.starts[units]], choices])
        return propagate(self.indexed, self.clauses.hard, decisions)


class _Tries:
    def __init__(self, engine: Focused, rng: np.random.Generator) -> None:
        self._engine, self._rng = engine, rng
        self._tunings = cycle(TUNINGS)
        count = engine.clauses.variable_count
        self._patience = min(_FIRST_PATIENCE, 20 * count) + 4 * count
        self._best_cost = NO_COST_YET
        self._try: Weighting | None = None
        self._hint: Bools | None = None
        self._hint_cost = NO_COST_YET
        self._from_hint = False
        self.violated_count = 0

    def hint(self, values: Bools) -> None:
        self._hint = values
        self._hint_cost = int(
            self._engine.weights[self._engine.clauses.violated(literal_truth(values))].sum()
        )

    def _next_try(self) -> Weighting:
        engine = self._engine
        # Mostly from the best assignment known, and now and then afresh.
        self._from_hint = self._hint is not None and (
            not self._from_hint or self._rng.random() < 0.6
        )
        if self._hint is not None and self._from_hint:
            value = self._hint.astype(np.uint8)
        else:
            value = engine.first_assignment(self._rng)
        hard, tuning = engine.clauses.hard, next(self._tunings)
        return Weighting(engine.indexed, hard, engine.weights, value, tuning, self._rng)

    def advance(self, steps: int, steps_left: float) -> Progress:
        self._try = current = self._try or self._next_try()
        steps, improved, *_ = current.advance(steps, steps_left)
        self.violated_count = current.violated_count
        if current.best_cost >= self._best_cost:
            improved = None
        self._best_cost = min(self._best_cost, current.best_cost)
        is_behind = self._hint_cost < current.best_cost
        if current.steps_without_gain > self._patience:
            self._try, self._patience = None, self._patience * 5 // 4
        elif is_behind and current.steps_without_gain > self._patience // 4:
            self._try = None
        return Progress(steps, improved, self._from_hint)
