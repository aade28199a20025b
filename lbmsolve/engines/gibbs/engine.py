"""Many annealed chains, a bit of a word each, with the hidden layer minimised out.

Each sweep is a Metropolised Gibbs update of every variable (Liu, 1996). Anneals grow longer one
after another, and the last are fitted to the budget that is left. During an anneal, better
chains replace worse ones, as in population annealing. After it they are recombined.
"""

import threading
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lbmsolve.engines.gibbs.fields import LaneType, build_fields, fit_lanes, per_violation
from lbmsolve.engines.gibbs.lanes import LANES
from lbmsolve.engines.gibbs.population import LanePopulation, Model, Population
from lbmsolve.engines.gibbs.recombine import adopt_gains
from lbmsolve.engines.protocol import Progress
from lbmsolve.engines.weights import NO_COST_YET, guide_weights, narrow_weights
from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.indexed import index_clauses
from lbmsolve.rbm.machine import Machine
from lbmsolve.support.arrays import Array

# Lengths of anneals, in sweeps.
_FIRST_ANNEAL, _LONGEST_ANNEAL = 12, 2**24
# Temperatures, as fractions of the spread of the fields over random assignments.
_HOT, _COLD = 0.32, 0.06
# The last temperature but 0, as a fraction of a light weight: the one at this quantile.
_FROZEN, _LIGHT_QUANTILE = 0.3, 0.1
_STEPS_PER_SCORE = 100_000
_FEWEST_TO_RECOMBINE = 16
_GAINS_TO_TELL, _LUCK_TO_TELL = 3, 2
# With room for this many more anneals, what is left is split into at most this many long ones.
_LATE, _MOST_LAST_ANNEALS = 16, 5
_FEW_DONORS = 6  # the chains to keep time for, until recombining has been seen to pay
Populate = Callable[[np.random.Generator], Population]


class _Landscape(NamedTuple):
    populate: Populate
    # The temperature is `temperatures[i]` when the fraction `knots[i]` of an anneal is done.
    knots: Array
    temperatures: Array


class Gibbs:
    def __init__(self, machine: Machine) -> None:
        clauses, couplings = machine.terms.clauses, machine.terms.couplings.lists
        terms = clauses + couplings if len(couplings) else clauses
        # A coupling counts as two clauses, since it acts on both values of a variable.
        degree = np.bincount(np.abs(terms.literals) - 1, minlength=terms.variable_count)
        degree += np.bincount(np.abs(couplings.literals) - 1, minlength=terms.variable_count)
        self.position = np.empty(terms.variable_count, np.int32)
        self.position[self._sweep_order(terms, degree)] = np.arange(terms.variable_count)
        literals = (self.position[np.abs(terms.literals) - 1] + 1) * np.sign(terms.literals)
        indexed = index_clauses(replace(terms, literals=literals))
        self.model = Model(indexed, clauses.hard, narrow_weights(terms))
        self._lock = threading.Lock()
        self._latest: tuple[int, _Landscape] | None = None

    def start(self, rng: np.random.Generator) -> "_Annealer":
        return _Annealer(self, rng)

    def landscape(self, hardness: int) -> _Landscape:
        """The fields when a hard clause weighs 2^hardness times the heaviest soft one."""
        with self._lock:
            if self._latest is None or self._latest[0] != hardness:
                self._latest = hardness, self._build(hardness)
            return self._latest[1]

    def _build(self, hardness: int) -> _Landscape:
        indexed, hard, true_weights = self.model
        count = len(hard)
        weights = guide_weights(per_violation(true_weights, count))
        weights = np.concatenate([weights[:count], weights[count::2]])
        weights[:count][hard] = weights.max() * 2.0**hardness or 1.0
        lane_weights, lane_type = fit_lanes(indexed, weights, count)
        each = per_violation(lane_weights, count)
        lengths = per_violation(np.diff(indexed.starts).astype(np.float32), count)
        variance = np.square(each, dtype=np.float64) @ (lengths * 2 ** (1 - lengths))
        lightest = float(np.quantile(each[:: len(each) // 10_000 + 1], _LIGHT_QUANTILE))
        spread = max(np.sqrt(variance / len(self.position)), lightest / 2)
        cold = _COLD * spread
        # Where weights are uneven, the light clauses freeze long after the heavy ones.
        frozen = min(cold, _FROZEN * lightest)
        tail = min(0.5, 0.02 + 0.08 * np.log(cold / frozen))
        knots = np.concatenate([[0], np.linspace(0.99 - tail, 0.99, 8), [1]])
        temperatures = np.concatenate([[_HOT * spread], np.geomspace(cold, frozen, 8), [0]])
        return _Landscape(self._prepare(lane_weights, lane_type), knots, temperatures)

    # Another device overrides these two, and shares all the rest.

    def _sweep_order(self, terms: Clauses, degree: Array) -> Array:
        """The variables as a sweep meets them.

        Variables with as many terms go together, so that the processor can predict its loops, and
        neighbours by number go apart, so that an update seldom waits for the one before.
        """
        return np.argsort(degree * 3 + np.arange(len(degree)) % 3, kind="stable")

    def _prepare(self, lane_weights: Array, lane_type: LaneType) -> Populate:
        fields = build_fields(self.model.indexed, lane_weights, lane_type, len(self.model.hard))
        return partial(LanePopulation, self.model, fields)


class _Annealer:
    """Costs here are by `narrow_weights`, and variables are in sweep order."""

    def __init__(self, engine: Gibbs, rng: np.random.Generator) -> None:
        self._engine, self._rng = engine, rng
        self._size = len(engine.position)
        self._hardness = 1
        self._landscape = engine.landscape(self._hardness)
        self._chains = self._landscape.populate(rng)
        self._best, self._best_cost = np.zeros(self._size, bool), NO_COST_YET
        self._length = _FIRST_ANNEAL
        # Whether chains have been seen to be good in different places, and so worth keeping apart.
        self._recombines_well = False
        self._slice, self._sweeps_left = 1, np.inf
        self._work = self._anneal_for_ever()

    def advance(self, steps: int, steps_left: float) -> Progress:
        before, done = self._best_cost, 0
        self._slice = max(1, min(steps // self._size, self._chains.pace.most_sweeps_at_once))
        while done < self._slice and self._best_cost > 0:
            self._sweeps_left = max(1.0, steps_left / self._size - done)
            done += next(self._work)
        improved = self._best[self._engine.position] if self._best_cost < before else None
        return Progress(max(1, done) * self._size, improved)

    @property
    def violated_count(self) -> int:
        return self._chains.fewest_violated()

    def _anneal_for_ever(self) -> Iterator[int]:
        """Yields the work done, in sweeps, after each small piece."""
        weights = self._engine.model.weights
        while True:
            self._chains.randomise(self._rng)
            costs, sweeps = yield from self._anneal()
            if costs.min() < NO_COST_YET:
                yield from self._recombine(costs, budget=sweeps // 2)
            elif weights.any() and 2**self._hardness <= len(weights):
                self._hardness += 1
                self._landscape = self._engine.landscape(self._hardness)
                self._chains = self._landscape.populate(self._rng)
            self._length = min(2 * self._length, _LONGEST_ANNEAL)

    def _anneal(self) -> Generator[int, None, tuple[Array, int]]:
        (_, knots, temperatures), pace = self._landscape, self._chains.pace
        # With no time for many more anneals, what is left goes to a few long ones.
        is_late = self._length > _FIRST_ANNEAL and self._sweeps_left < _LATE * self._length
        enough = pace.enough_to_recombine if self._recombines_well else pace.long_enough
        most = np.inf if self._recombines_well else _MOST_LAST_ANNEALS
        pieces = int(np.clip(self._sweeps_left / enough, 1, most)) if is_late else 1
        length = self._sweeps_left / pieces if is_late else self._length
        interval = max(pace.sweeps_per_score, _STEPS_PER_SCORE // self._size)
        interval = max(interval, int(length / pace.scores_per_anneal))
        donors = LANES if self._recombines_well else _FEW_DONORS
        reserve = min(self._sweeps_left / 5, donors * pace.sweeps_per_donor + pace.sweeps_to_merge)
        total, unscored, progress = 0, 0, 0.0
        recent: list[Array] = []
        while True:
            left = self._sweeps_left - reserve
            remaining = left if is_late and pieces == 1 else min(left, (1 - progress) * length)
            remaining = max(1, int(remaining))
            sweeps = min(self._slice, interval - unscored, remaining)
            fractions = progress + (1 - progress) * np.arange(1, sweeps + 1) / remaining
            schedule = np.interp(fractions, knots, temperatures).astype(np.float32)
            self._chains.sweep(schedule, self._rng)
            total, unscored, progress = total + sweeps, unscored + sweeps, fractions[-1]
            if sweeps == remaining:
                costs = self._score()
                yield sweeps
                return costs, total
            if unscored == interval:
                unscored = 0
                recent.append(self._score())
                if len(recent) == pace.scores_per_selection:
                    self._select(np.array(recent))
                    recent = []
            yield sweeps

    def _score(self, mirrored: bool = False) -> Array:
        """Each chain's cost, or NO_COST_YET if it is infeasible. The best is kept."""
        costs = self._chains.costs(mirrored)
        best = int(costs.argmin())
        if costs[best] < self._best_cost:
            self._best, self._best_cost = self._chains.values(best) != mirrored, int(costs[best])
        return costs

    def _select(self, recent: Array) -> None:
        """Each chain meets another, and is replaced by it if that one has been clearly better."""
        if self._recombines_well or (recent == NO_COST_YET).any():
            return
        lately = (recent - recent.min()).mean(axis=0)
        islands = self._chains.pace.islands
        offset = islands * int(self._rng.integers(1, self._chains.count // islands))
        self._chains.replace(np.roll(lately, offset) < lately - lately.std(), offset)

    def _recombine(self, costs: Array, budget: int) -> Iterator[int]:
        values, pace = self._chains.values, self._chains.pace
        per_donor = pace.sweeps_per_donor
        if budget < per_donor or self._size < _FEWEST_TO_RECOMBINE:
            return
        # In MaxCut and its like, a chain's mirror image is as good a donor as the chain.
        sides = (True, False) if (self._score(mirrored=True) == costs).all() else (True,)
        merged_well = False
        if 0 < pace.sweeps_to_merge <= budget:
            yield from self._chains.merge_islands(with_mirrors=len(sides) > 1)
            unmerged = costs.reshape(-1, pace.islands).min(axis=0)
            costs = self._score()[: pace.islands]
            # Merged islands may be too good to gain from each other, so judge by the merging too.
            luck = (unmerged - unmerged.min()).std()
            merged_well = bool((unmerged - costs).mean() > _LUCK_TO_TELL * luck)
        chains = np.argsort(costs)[: min((costs < NO_COST_YET).sum(), budget // per_donor)]
        child, cost = values(chains[0]), int(costs[chains[0]])
        adopt = partial(adopt_gains, *self._engine.model, child)
        earlier_best, gains, fruitless = self._best, 0, 0
        for chain in chains[1:]:
            donor = values(chain)
            saved = sum(adopt(donor == side) for side in sides)
            cost -= saved
            if cost < self._best_cost:
                self._best, self._best_cost = child.copy(), cost
            yield per_donor
            gains, fruitless = (gains + 1, 0) if saved else (gains, fruitless + 1)
            if fruitless > 4 + 4 * gains:
                break
        # The earlier best comes last: adopted first, it would leave the chains little to add.
        cost -= sum(adopt(earlier_best == side) for side in sides)
        if cost <= self._best_cost:
            self._best, self._best_cost = child, cost
        yield per_donor
        if len(chains) > _GAINS_TO_TELL:
            self._recombines_well = gains >= _GAINS_TO_TELL or merged_well
