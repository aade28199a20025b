"""`gibbs` with its chains on a GPU. The model, the anneals and the results are the CPU path's."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
from numba import cuda

from lbmsolve.engines.gibbs.cuda.crossing import Groups, Pairs, cross
from lbmsolve.engines.gibbs.cuda.layout import PIECE, ROLE, Layout, colour_variables, lay_out
from lbmsolve.engines.gibbs.cuda.pace import DONORS_A_ROUND, pace_for, words_for
from lbmsolve.engines.gibbs.cuda.runtime import allocating
from lbmsolve.engines.gibbs.cuda.sweeps import NOISE, Chains, FlatFields, sweep
from lbmsolve.engines.gibbs.cuda.words import (
    ALL,
    CHAINS_A_WORD,
    U,
    extract,
    randomise,
    replace,
    score,
)
from lbmsolve.engines.gibbs.engine import Gibbs, Populate
from lbmsolve.engines.gibbs.fields import Fields, LaneType, build_fields
from lbmsolve.engines.gibbs.population import Model
from lbmsolve.engines.gibbs.sweeps import exponential_draws
from lbmsolve.engines.weights import NO_COST_YET
from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.indexed import index_clauses
from lbmsolve.support.arrays import Array, Bools

# For one launch of `cross`: these bound its memory and its time.
_MOST_PAIRED_VARIABLES, _MOST_PAIRED_LITERALS = 2**22, 2**28


class CudaGibbs(Gibbs):
    def _sweep_order(self, terms: Clauses, degree: Array) -> Array:
        order, self._colours = colour_variables(index_clauses(terms), degree)
        return order

    def _prepare(self, lane_weights: Array, lane_type: LaneType) -> Populate:
        fields = build_fields(self.model.indexed, lane_weights, np.int32, len(self.model.hard))
        words = words_for(fields, self._colours)
        layout = lay_out(fields, self._colours, words)
        return partial(GpuPopulation, self.model, fields, lane_type, layout, words)


class GpuPopulation:
    @allocating()
    def __init__(
        self,
        model: Model,
        fields: Fields,
        lane_type: LaneType,
        layout: Layout,
        words: int,
        rng: np.random.Generator,
    ) -> None:
        (codes, starts, _, _), hard, weights = model
        variables, bits = len(fields.bias), np.iinfo(lane_type).bits
        self.count = CHAINS_A_WORD * words
        literals = len(codes) + 2 * (len(weights) - len(hard))  # A coupling counts as two clauses.
        self.pace = pace_for(fields, layout, words, bits, literals)
        self._clauses = tuple(map(cuda.to_device, (codes, starts, hard, weights)))
        flat = (getattr(fields, name).ravel().view(U) for name in FlatFields._fields)
        self._terms = FlatFields(*map(cuda.to_device, flat))
        self._layout = Layout(*map(cuda.to_device, layout))
        slots = int(layout.pieces[ROLE::PIECE].max()) // 2
        self._chains = Chains(
            words=cuda.device_array(variables * words, U),
            lane=cuda.device_array(1, lane_type),
            noise=cuda.to_device(exponential_draws(NOISE, rng)),
            slots=cuda.to_device(np.zeros(slots * bits * words, U)),
            witnesses=cuda.device_array(int(layout.wide_starts[-1]) * words, U),
            variables=U(variables),
            shift=U(words.bit_length() - 1),
        )
        self._spare_words = cuda.device_array(variables * words, U)
        self._values = cuda.device_array(variables, np.bool_)
        room = min(_MOST_PAIRED_VARIABLES // variables, _MOST_PAIRED_LITERALS // literals) or 1
        self._pairs_at_once = min(1 << room.bit_length() - 1, self.count // 2)
        places, kinds = variables * self._pairs_at_once, (U, np.int32, np.uint64, np.uint64)
        self._groups = Groups(*(cuda.device_array(places, kind) for kind in kinds))

    def randomise(self, rng: np.random.Generator) -> None:
        randomise(self._chains.words, rng.integers(2**32, dtype=U))

    def sweep(self, temperatures: Array, rng: np.random.Generator) -> None:
        seed = rng.integers(2**32, dtype=U)
        sweep(self._terms, self._layout, self._chains, cuda.to_device(temperatures), seed)
        # The caller fits its anneals to the time that this takes.
        cuda.synchronize()

    def costs(self, mirrored: bool) -> Array:
        return self._score(self._clauses, mirrored)

    def _score(self, clauses: tuple[Array, ...], mirrored: bool) -> Array:
        tallies = cuda.to_device(np.zeros(CHAINS_A_WORD + 1 << int(self._chains.shift), np.uint64))
        score(*clauses, self._chains.words, self._chains.shift, U(ALL * mirrored), tallies)
        rows = tallies.copy_to_host().reshape(CHAINS_A_WORD + 1, -1)
        costs: Array = rows[:-1].T.ravel()
        infeasible = np.unpackbits(rows[-1].astype(U).view(np.uint8), bitorder="little")
        costs[infeasible.view(bool)] = NO_COST_YET
        return costs

    def values(self, chain: int) -> Bools:
        extract(self._chains.words, self._chains.shift, U(chain), self._values)
        values: Bools = self._values.copy_to_host()
        return values

    def replace(self, replaced: Bools, offset: int) -> None:
        mask = cuda.to_device(np.packbits(replaced, bitorder="little").view(U))
        old, new = self._chains.words, self._spare_words
        replace(old, self._chains.shift, mask, U(offset), new)
        self._chains, self._spare_words = self._chains._replace(words=new), old

    def merge_islands(self, with_mirrors: bool) -> Iterator[int]:
        """In each round, the first half of the chains that are left adopts from the second."""
        half, islands = self.count, self.pace.islands
        while (half := half // 2) >= islands:
            batch = min(half, self._pairs_at_once)
            twists = range(half, 2 * half, islands)[:DONORS_A_ROUND]
            for child, twist in product(range(0, half, batch), twists):
                for mirrored in range(1 + with_mirrors):
                    numbers = map(U, (batch.bit_length() - 1, child, twist, mirrored))
                    pairs = Pairs(self._chains.words, self._chains.shift, *numbers)
                    cross(*self._clauses, pairs, self._groups, len(self._values))
                cuda.synchronize()
                yield self.pace.sweeps_to_merge * batch // (self.count * DONORS_A_ROUND) + 1

    def fewest_violated(self) -> int:
        codes, starts, hard, weights = self._clauses
        all_soft = map(
            cuda.to_device, (np.zeros(len(hard), bool), np.ones(len(weights), np.uint64))
        )
        return int(self._score((codes, starts, *all_soft), mirrored=False).min())
