"""64 annealed chains a machine word, with the hidden layer minimised out.

Each sweep is a Metropolised Gibbs update of every variable (Liu, 1996). Anneals grow longer one
after another, and the last are fitted to the budget that is left. During an anneal, better
chains replace worse ones, as in population annealing. After it they are recombined.
"""

import threading
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lbmsolve.engines.fields import Fields, build_fields, fit_lanes
from lbmsolve.engines.lanes import LANES
from lbmsolve.engines.near_miss import fewest_violated
from lbmsolve.engines.protocol import Progress
from lbmsolve.engines.random_bits import fresh_state
from lbmsolve.engines.recombine import adopt_gains
from lbmsolve.engines.sweeps import new_chains, score, sweep
from lbmsolve.engines.weights import NO_COST_YET, guide_weights, narrow_weights
from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.indexed import index_clauses
from lbmsolve.rbm.machine import Machine
from lbmsolve.support.arrays import Array

# Lengths of anneals, in sweeps.
_FIRST_ANNEAL, _LONG_ENOUGH, _LONGEST_ANNEAL = 12, 40_000, 2**24
# Temperatures, as fractions of the spread of the fields over random assignments.
_HOT, _COLD = 0.32, 0.06
_ENOUGH_TO_RECOMBINE = 8000
_SWEEPS_PER_SCORE, _STEPS_PER_SCORE, _SCORES_PER_SELECTION = 32, 100_000, 4
_SWEEPS_PER_DONOR = 36
_FEWEST_TO_RECOMBINE = 16
_GAINS_TO_TELL = 3
_CHAIN_BITS = np.uint64(1) << np.arange(LANES, dtype=np.uint64)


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
    """Costs here are by `narrow_weights`, and variables are in sweep order."""

    def __init__(self, engine: Gibbs, rng: np.random.Generator) -> None:
        self._engine, self._rng = engine, rng
        self._size = len(engine.position)
        self._firmness = 1
        self._landscape = engine.landscape(self._firmness)
        self._chains = new_chains(self._landscape.fields, rng)
        self._best, self._best_cost = np.zeros(self._size, bool), NO_COST_YET
        self._length = _FIRST_ANNEAL
        # Whether chains have been seen to be good in different places, and so worth keeping apart.
        self._recombines_well = False
        self._slice, self._sweeps_left = 1, np.inf
        self._work = self._anneal_for_ever()

    def advance(self, steps: int, steps_left: float) -> Progress:
        before, done = self._best_cost, 0
        self._slice = max(1, steps // self._size)
        while done < self._slice and self._best_cost > 0:
            self._sweeps_left = max(1.0, steps_left / self._size - done)
            done += next(self._work)
        improved = self._best[self._engine.position] if self._best_cost < before else None
        return Progress(max(1, done) * self._size, improved)

    @property
    def _words(self) -> Array:
        return self._chains.words[: self._size]

    @property
    def violated_count(self) -> int:
        return fewest_violated(self._engine.indexed, self._words)

    def _anneal_for_ever(self) -> Iterator[int]:
        """Yields the work done, in sweeps, after each small piece."""
        while True:
            self._words[:] = self._rng.integers(2**64, size=self._size, dtype=np.uint64)
            costs, sweeps = yield from self._anneal()
            if costs.min() < NO_COST_YET:
                yield from self._recombine(costs, budget=sweeps // 2)
            elif self._engine.weights.any() and 2**self._firmness <= len(self._engine.hard):
                self._firmness += 1
                self._landscape = self._engine.landscape(self._firmness)
                self._chains = new_chains(self._landscape.fields, self._rng)
            self._length = min(2 * self._length, _LONGEST_ANNEAL)

    def _anneal(self) -> Generator[int, None, tuple[Array, int]]:
        fields, knots, temperatures = self._landscape
        # With no time for many more anneals, what is left goes to a few long ones.
        is_late = self._length > _FIRST_ANNEAL and self._sweeps_left < 16 * self._length
        enough = _ENOUGH_TO_RECOMBINE if self._recombines_well else _LONG_ENOUGH
        most = np.inf if self._recombines_well else 5
        pieces = int(np.clip(self._sweeps_left / enough, 1, most)) if is_late else 1
        length = self._sweeps_left / pieces if is_late else self._length
        interval = max(_SWEEPS_PER_SCORE, _STEPS_PER_SCORE // self._size, int(length / 200))
        reserve = min(
            self._sweeps_left / 5, (LANES if self._recombines_well else 6) * _SWEEPS_PER_DONOR
        )
        total, unscored, progress = 0, 0, 0.0
        recent: list[Array] = []
        while True:
            left = self._sweeps_left - reserve
            remaining = left if is_late and pieces == 1 else min(left, (1 - progress) * length)
            remaining = max(1, int(remaining))
            sweeps = min(self._slice, interval - unscored, remaining)
            fractions = progress + (1 - progress) * np.arange(1, sweeps + 1) / remaining
            schedule = np.interp(fractions, knots, temperatures).astype(np.float32)
            sweep(fields, self._chains, schedule, fresh_state(self._rng))
            total, unscored, progress = total + sweeps, unscored + sweeps, fractions[-1]
            if sweeps == remaining:
                costs = self._score(self._words)
                yield sweeps
                return costs, total
            if unscored == interval:
                unscored = 0
                recent.append(self._score(self._words))
                if len(recent) == _SCORES_PER_SELECTION:
                    self._select(np.array(recent))
                    recent = []
            yield sweeps

    def _score(self, words: Array) -> Array:
        """Each chain's cost, or NO_COST_YET if it is infeasible. The best is kept."""
        engine, costs = self._engine, np.empty(LANES, np.uint64)
        infeasible = np.uint64(score(engine.indexed, engine.hard, engine.weights, words, costs))
        costs[infeasible & _CHAIN_BITS != 0] = NO_COST_YET
        best = costs.argmin()
        if costs[best] < self._best_cost:
            self._best, self._best_cost = words & _CHAIN_BITS[best] != 0, int(costs[best])
        return costs

    def _select(self, recent: Array) -> None:
        """Each chain meets another, and is replaced by it if that one has been clearly better."""
        if self._recombines_well or (recent == NO_COST_YET).any():
            return
        lately = (recent - recent.min()).mean(axis=0)
        turn = int(self._rng.integers(1, LANES))
        replaced = _CHAIN_BITS[np.roll(lately, turn) < lately - lately.std()].sum()
        words = self._words
        words ^= (words ^ (words << turn | words >> LANES - turn)) & replaced

    def _recombine(self, costs: Array, budget: int) -> Iterator[int]:
        engine, words = self._engine, self._words
        chains = np.argsort(costs)[: min((costs < NO_COST_YET).sum(), budget // _SWEEPS_PER_DONOR)]
        if len(chains) == 0 or self._size < _FEWEST_TO_RECOMBINE:
            return
        # In MaxCut and its like, a chain's mirror image is as good a donor as the chain.
        sides = (True, False) if (self._score(~words) == costs).all() else (True,)
        child, cost = words & _CHAIN_BITS[chains[0]] != 0, int(costs[chains[0]])
        adopt = partial(adopt_gains, engine.indexed, engine.hard, engine.weights, child)
        earlier_best, gains, fruitless = self._best, 0, 0
        for chain in chains[1:]:
            saved = sum(adopt((words & _CHAIN_BITS[chain] != 0) == side) for side in sides)
            cost -= saved
            if cost < self._best_cost:
                self._best, self._best_cost = child.copy(), cost
            yield _SWEEPS_PER_DONOR
            gains, fruitless = (gains + 1, 0) if saved else (gains, fruitless + 1)
            if fruitless > 4 + 4 * gains:
                break
        # The earlier best comes last: adopted first, it would leave the chains little to add.
        cost -= sum(adopt(earlier_best == side) for side in sides)
        if cost <= self._best_cost:
            self._best, self._best_cost = child, cost
        yield _SWEEPS_PER_DONOR
        if len(chains) > _GAINS_TO_TELL:
            self._recombines_well = gains >= _GAINS_TO_TELL
