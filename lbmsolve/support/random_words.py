"""Random numbers for kernels whose statistics must hold: SplitMix64, in an array of one word."""

import numpy as np

from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import inlined


def random_state(rng: np.random.Generator) -> Array:
    return rng.integers(0, 2**64, 1, np.uint64)


@inlined
def random_word(state: Array) -> np.uint64:
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    word: np.uint64 = state[0]
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def uniform(state: Array) -> float:
    return float(np.int64(random_word(state) >> np.uint64(11))) * 2.0**-53
