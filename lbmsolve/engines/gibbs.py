"""64 annealed chains a machine word, with the hidden layer minimised out.

Each sweep is a Metropolised Gibbs update of every variable (Liu, 1996). Anneals grow longer one
after another, and the last is fitted to the budget that is left.
"""

import threading
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lbmsolve.engines.fields import Fields, build_fields, fit_lanes
from lbmsolve.engines.lanes import LANES
from lbmsolve.engines.protocol import Progress
from lbmsolve.engines.random_bits import fresh_state
from lbmsolve.engines.sweeps import new_chains, score, sweep
from lbmsolve.engines.weights import NO_COST_YET, guide_weights, narrow_weights
from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.indexed import index_clauses
from lbmsolve.rbm.machine import Machine
from lbmsolve.support.arrays import Array, Bools

_FIRST_ANNEAL = 12
# Temperatures, as fractions of the spread of the fields over random assignments.
_HOT, _COLD = 0.45, 0.08
_SWEEPS_PER_SCORE = 128


class _Landscape(NamedTuple):
    fields: Fields
    # The temperature is `temperatures[i]` when the fraction `knots[i]` of an anneal is done.
    knots: Array
    temperatures: Array


class Gibbs:
    def __init__(self, machine: Machine) -> None:
        clauses = machine.clauses
        self.position = _sweep_positions(clauses)
        literals = (self.position[np.abs(clauses.literals) - 1] + 1) * np.sign(clauses.literals)
        self.indexed = index_clauses(replace(clauses, literals=literals))
        self.hard, self.weights = clauses.hard, narrow_weights(clauses)
        self._lock = threading.Lock()
        self._latest: tuple[int, _Landscape] | None = None

    def start(self, rng: np.random.Generator) -> "_Annealer":
        return _Annealer(self, rng)

    def landscape(self, firmness: int) -> _Landscape:
        """The fields when a hard clause weighs 2^firmness times the heaviest soft one."""
        with self._lock:
            if self._latest is None or self._latest[0] != firmness:
                self._latest = firmness, self._build(firmness)
            return self._latest[1]

    def _build(self, firmness: int) -> _Landscape:
        weights = guide_weights(self.weights)
        weights[self.hard] = weights.max() * 2.0**firmness or 1.0
        lane_weights, lane_type = fit_lanes(self.indexed, weights)
        fields = build_fields(self.indexed, lane_weights, lane_type)
        lengths = np.diff(self.indexed.starts).astype(np.float32)
        variance = np.square(lane_weights, dtype=np.float64) @ (lengths * 2 ** (1 - lengths))
        lightest = float(np.quantile(lane_weights[:: len(weights) // 10_000 + 1], 0.1))
        spread = max(np.sqrt(variance / len(self.position)), lightest / 2)
        cold = _COLD * spread
        # Where weights are uneven, the light clauses freeze long after the heavy ones.
        frozen = min(cold, 0.3 * lightest)
        tail = min(0.5, 0.02 + 0.08 * np.log(cold / frozen))
        knots = np.concatenate([[0], np.linspace(0.99 - tail, 0.99, 8), [1]])
        temperatures = np.concatenate([[_HOT * spread], np.geomspace(cold, frozen, 8), [0]])
        return _Landscape(fields, knots, temperatures)


def _sweep_positions(clauses: Clauses) -> Array:
    """Where each variable comes in a sweep.

    Variables with as many terms go together, so that the processor can predict its loops, and
    neighbours by number go apart, so that an update seldom waits for the one before.
    """
    variables = np.abs(clauses.literals) - 1
    degree = np.bincount(variables, minlength=clauses.variable_count)
    order = np.argsort(degree * 3 + np.arange(len(degree)) % 3, kind="stable")
    position = np.empty(len(order), np.int32)
    position[order] = np.arange(len(order))
    return position


class _Annealer:
    def __init__(self, engine: Gibbs, rng: np.random.Generator) -> None:
        self._engine, self._rng = engine, rng
        self._size = len(engine.position)
        self._best_cost = NO_COST_YET
        self._firmness = 1
        self._length = _FIRST_ANNEAL
        self._landscape = engine.landscape(self._firmness)
        self._chains = new_chains(self._landscape.fields, rng)
        self._unscored = 0
        self._restart()

    def _restart(self) -> None:
        self._chains.words[: self._size] = self._rng.integers(
            2**64, size=self._size, dtype=np.uint64
        )
        self._done = 0.0
        self._was_feasible = False

    def advance(self, steps: int, steps_left: float) -> Progress:
        sweeps_left = max(1.0, steps_left / self._size)
        # With no time for several more anneals, all that is left goes to this one.
        is_last = sweeps_left < 16 * self._length and self._length > _FIRST_ANNEAL
        remaining = sweeps_left if is_last else min(sweeps_left, (1 - self._done) * self._length)
        remaining = max(1, int(remaining))
        sweeps = min(max(1, steps // self._size), remaining)
        fractions = self._done + (1 - self._done) * np.arange(1, sweeps + 1) / remaining
        fields, knots, temperatures = self._landscape
        schedule = np.interp(fractions, knots, temperatures).astype(np.float32)
        sweep(fields, self._chains, schedule, fresh_state(self._rng))
        self._done = float(fractions[-1])
        self._unscored += sweeps
        finished = sweeps == remaining
        improved = self._harvest() if finished or self._unscored >= _SWEEPS_PER_SCORE else None
        if finished:
            self._length *= 2
            if not self._was_feasible and self._engine.weights.any():
                self._firm_up()
            self._restart()
        return Progress(sweeps * self._size, improved)

    def _firm_up(self) -> None:
        if 2**self._firmness <= len(self._engine.hard):
            self._firmness += 1
            self._landscape = self._engine.landscape(self._firmness)
            self._chains = new_chains(self._landscape.fields, self._rng)

    def _harvest(self) -> Bools | None:
        engine, words = self._engine, self._chains.words
        self._unscored = 0
        costs = np.empty(LANES, np.uint64)
        infeasible = np.uint64(score(engine.indexed, engine.hard, engine.weights, words, costs))
        costs[(infeasible >> np.arange(LANES, dtype=np.uint64)) & 1 == 1] = NO_COST_YET
        chain = int(costs.argmin())
        self._was_feasible |= bool(costs[chain] != NO_COST_YET)
        if costs[chain] >= self._best_cost:
            return None
        self._best_cost = int(costs[chain])
        return (words[engine.position] >> chain & 1).astype(bool)
