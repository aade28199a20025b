"""What the paper's four engines share: 32 chains on the machine, and anneals that can pause."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from lbmsolve.engines.gibbs.lanes import LANES
from lbmsolve.engines.gibbs.sweeps import fewest_violated, score
from lbmsolve.engines.paper.layers import (
    NOISE_BITS,
    Dynamics,
    Layers,
    Network,
    free_energies,
    run_steps,
    show_theta,
)
from lbmsolve.engines.protocol import Progress
from lbmsolve.engines.weights import NO_COST_YET, guide_weights, narrow_weights
from lbmsolve.logic.indexed import index_clauses
from lbmsolve.rbm.machine import Machine
from lbmsolve.support.arrays import Array
from lbmsolve.support.floats import WIDTH, aligned_zeros
from lbmsolve.support.random_bits import fresh_state

# Each item is the number of passes over the machine just made. The search may pause there.
Course = Iterator[int]
_FIRST_ANNEAL, _LONG_ENOUGH = 16, 512
# SciPy's optimisers keep θ within this, where sigmoid(θ) is all but 0 or 1.
BOUND = 5.0
# At these, a near miss adds less than a thousandth of what a true conjunction does.
_EPSILON, _CONFIDENCE = 0.5, 12.0
# A call to SciPy cannot pause, so it may visit only so many hidden units.
_UNITS_A_CALL = 2_000_000
# A hard clause starts at this many times the heaviest soft one, and grows while none is feasible.
_FIRMNESS, _FIRMING = 2.0, 1.5


class Schedule(NamedTuple):
    """Both pairs are (at the start, at the end). Gains are per unit of a typical field."""

    dynamics: Dynamics
    confidence: tuple[float, float]
    gain: tuple[float, float]


class LayerEngine:
    schedule: ClassVar[Schedule]
    # How many times the usual length its anneals have.
    stretch = 1

    def __init__(self, machine: Machine) -> None:
        self.clauses = machine.clauses
        self.indexed = index_clauses(self.clauses)
        self.costs = narrow_weights(self.clauses)
        self.guide = guide_weights(self.costs)

    def start(self, rng: np.random.Generator) -> "Ensemble":
        return Ensemble(self, rng)

    def course(self, ensemble: "Ensemble") -> Course:
        """The whole search, without end. By default, one anneal after another from random θ."""
        for length in ensemble.lengths():
            ensemble.scatter()
            yield from ensemble.anneal(self.stretch * length)


class Ensemble:
    def __init__(self, engine: LayerEngine, rng: np.random.Generator) -> None:
        self._engine, self.rng = engine, rng
        clauses = engine.clauses
        self.size = clauses.variable_count
        quantiles = (rng.permutation((1 << NOISE_BITS) + WIDTH) + 0.5) / ((1 << NOISE_BITS) + WIDTH)
        self.layers = Layers(
            theta=aligned_zeros(self.size, WIDTH),
            truth=aligned_zeros(2 * self.size, WIDTH),
            pull=aligned_zeros(2 * self.size, WIDTH),
            hidden=aligned_zeros(int(clauses.lengths.max()), WIDTH),
            noise=np.log(quantiles / (1 - quantiles)).astype(np.float32),
            words=np.zeros(self.size, np.uint64),
            scores=np.zeros(LANES, np.uint64),
            best=np.zeros(self.size, bool),
            best_cost=np.array([NO_COST_YET], np.uint64),
        )
        self.passes_a_call = max(2, _UNITS_A_CALL // len(clauses.literals))
        self._firmness = _FIRMNESS
        self._weigh()
        self._allowance, self._passes_left = 1, np.inf
        self._course = engine.course(self)

    def _weigh(self) -> None:
        clauses, guide = self._engine.clauses, self._engine.guide
        weights = np.where(clauses.hard, guide.max() * self._firmness or 1.0, guide)
        lengths = clauses.lengths.astype(float)
        typical_field = np.sqrt(np.square(weights) @ (lengths * 2 ** (1 - lengths)) / self.size)
        light = float(np.quantile(weights, 0.1))
        unit = max(typical_field, light)
        # Where weights are uneven, the light clauses settle only at a higher gain.
        self._chill = max(1.0, unit / (3 * light))
        steering = (weights / unit).astype(np.float32)
        self.network = Network(self._engine.indexed, clauses.hard, self._engine.costs, steering)

    def advance(self, steps: int, steps_left: float) -> Progress:
        wanted, before = max(1, steps // self.size), self.layers.best_cost[0]
        passes = 0
        while passes < wanted and self.layers.best_cost[0] == before:
            self._allowance, self._passes_left = wanted - passes, steps_left / self.size - passes
            passes += next(self._course)
        improved = self.layers.best.copy() if self.layers.best_cost[0] < before else None
        return Progress(passes * self.size, improved)

    @property
    def violated_count(self) -> int:
        return fewest_violated(self.network.indexed, self.layers.words)

    def lengths(self) -> Iterator[int]:
        """Passes for one anneal after another: ever longer, and then many of a good length."""
        length = _FIRST_ANNEAL
        while True:
            yield length
            length = min(2 * length, max(_LONG_ENOUGH, self.size**2 // 20))

    def place(self, theta: Array) -> None:
        """Set θ from a matrix with a column a chain, or one column for all."""
        self.layers.theta[:] = theta
        show_theta(self.layers)

    def scatter(self) -> None:
        self.place(self.rng.standard_normal((self.size, WIDTH), np.float32))

    def free_energies(self, epsilon: float, confidence: float) -> Array:
        energies = np.empty(WIDTH, np.float32)
        free_energies(self.network, self.layers, epsilon, confidence, energies)
        return energies

    def objective(self) -> Array:
        """Each chain's free energy, scaled so that a satisfied clause counts minus its weight."""
        return (self.free_energies(_EPSILON, _CONFIDENCE) / (_EPSILON * _CONFIDENCE)).astype(float)

    def run(self, fractions: Array) -> None:
        """One step at each of these points of the schedule, which runs from 0 to 1."""
        dynamics, confidence, (hot, cold) = self._engine.schedule
        first, last = np.array([[confidence[0], hot], [confidence[1], cold * self._chill]])
        rows = first * (last / first) ** fractions[:, None]
        run_steps(self.network, self.layers, dynamics, rows, fresh_state(self.rng))

    def anneal(self, length: int) -> Course:
        """Follow the schedule. The last anneal takes just the budget that is left."""
        takes_all = length > _FIRST_ANNEAL and self._passes_left < 3 * length
        begin = 0.0
        while length > 0:
            length = max(1, int(self._passes_left if takes_all else min(length, self._passes_left)))
            count = min(length, self._allowance)
            fractions = begin + (1 - begin) * np.arange(1, count + 1) / length
            self.run(fractions)
            begin, length = fractions[-1], length - count
            yield count
        self._firm_up_if_infeasible()

    def _firm_up_if_infeasible(self) -> None:
        indexed, hard, costs, _ = self.network
        if hard.any() and costs.any() and self._firmness <= len(hard):
            infeasible = int(score(indexed, hard, costs, self.layers.words, self.layers.scores))
            if infeasible.bit_count() == LANES:
                self._firmness *= _FIRMING
                self._weigh()
