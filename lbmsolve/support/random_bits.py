"""Random numbers inside kernels: Knuth's 64-bit linear congruential generator.

Its low bits are weak, so draws come from the high ones.
"""

import numpy as np

from lbmsolve.support.compile import inlined

Word = np.uint64


def fresh_state(rng: np.random.Generator) -> Word:
    return rng.integers(2**64, dtype=np.uint64)


@inlined
def next_state(state: Word) -> Word:
    return state * Word(6364136223846793005) + Word(1442695040888963407)


@inlined
def below(state: Word, bound: int | Word) -> Word:
    """A number from 0 to `bound` - 1, from the top 32 bits."""
    return ((state >> Word(32)) * Word(bound)) >> Word(32)
