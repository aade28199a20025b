"""The chains that `gibbs` anneals: what it asks of them, and the 64 that a CPU core holds."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from lbmsolve.engines.gibbs.fields import Fields
from lbmsolve.engines.gibbs.lanes import LANES
from lbmsolve.engines.gibbs.sweeps import fewest_violated, new_chains, score, sweep
from lbmsolve.engines.weights import NO_COST_YET
from lbmsolve.logic.indexed import Indexed
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.random_bits import fresh_state

_CHAIN_BITS = np.uint64(1) << np.arange(LANES, dtype=np.uint64)


class Model(NamedTuple):
    """The terms by which chains are judged, with variables in sweep order.

    `hard` has an entry for each clause. The terms after those are couplings.
    """

    indexed: Indexed
    hard: Bools
    weights: Array


class Pace(NamedTuple):
    """How to divide work among these chains. No clock sets it, so that a run can be repeated."""

    # The sweeps that take as long as recombining with one chain.
    sweeps_per_donor: int = 36
    sweeps_per_score: int = 32
    scores_per_anneal: int = 200
    scores_per_selection: int = 4
    # An anneal's length, in sweeps, past which two are better than one.
    long_enough: int = 40_000
    enough_to_recombine: int = 8000
    most_sweeps_at_once: int = 2**62
    # Chain c lives on island c % islands, and is replaced only from there, so islands stay unlike.
    islands: int = 1
    # The sweeps that take as long as `merge_islands`, or 0 if these chains are too few to need it.
    sweeps_to_merge: int = 0


class Population(Protocol):
    count: int
    pace: Pace

    def randomise(self, rng: np.random.Generator) -> None: ...

    def sweep(self, temperatures: Array, rng: np.random.Generator) -> None:
        """At each temperature, offer every variable of every chain one flip."""

    def costs(self, mirrored: bool) -> Array:
        """Each chain's cost, or its negation's, or NO_COST_YET where that is infeasible."""

    def values(self, chain: int) -> Bools: ...

    def replace(self, replaced: Bools, offset: int) -> None:
        """Give each of these chains the values of the one `offset` places before it, in a ring."""

    def merge_islands(self, with_mirrors: bool) -> Iterator[int]:
        """Recombine each island into its first chain. Yields the work done, in sweeps."""

    def fewest_violated(self) -> int: ...


class LanePopulation:
    count, pace = LANES, Pace()

    def __init__(self, model: Model, fields: Fields, rng: np.random.Generator) -> None:
        self._model, self._fields = model, fields
        self._chains = new_chains(fields, rng)
        self._words = self._chains.words[: len(fields.bias)]

    def randomise(self, rng: np.random.Generator) -> None:
        self._words[:] = rng.integers(2**64, size=len(self._words), dtype=np.uint64)

    def sweep(self, temperatures: Array, rng: np.random.Generator) -> None:
        sweep(self._fields, self._chains, temperatures, fresh_state(rng))

    def costs(self, mirrored: bool) -> Array:
        costs = np.empty(LANES, np.uint64)
        infeasible = score(*self._model, ~self._words if mirrored else self._words, costs)
        costs[np.uint64(infeasible) & _CHAIN_BITS != 0] = NO_COST_YET
        return costs

    def values(self, chain: int) -> Bools:
        values: Bools = self._words & _CHAIN_BITS[chain] != 0
        return values

    def replace(self, replaced: Bools, offset: int) -> None:
        words = self._words
        words ^= (words ^ (words << offset | words >> LANES - offset)) & _CHAIN_BITS[replaced].sum()

    def merge_islands(self, with_mirrors: bool) -> Iterator[int]:
        return iter(())

    def fewest_violated(self) -> int:
        return fewest_violated(self._model.indexed, self._words)
