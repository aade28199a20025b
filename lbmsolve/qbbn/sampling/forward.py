"""Forward sampling: independent worlds, drawn from causes to effects."""

from collections.abc import Iterator

import numpy as np

from lbmsolve.qbbn.sampling.flat import FlatNetwork
from lbmsolve.qbbn.sampling.forward_kernels import draw
from lbmsolve.support.arrays import Array
from lbmsolve.support.random_words import random_state

_RULES_PER_BATCH = 300_000


def rows_per_batch(flat: FlatNetwork) -> int:
    return min(1024, 1 + _RULES_PER_BATCH // (len(flat.on) + len(flat.bias) + 1))


def fill(flat: FlatNetwork, worlds: Array, state: Array) -> Array:
    """Draw words of worlds, a gate to a column. Returns each row's lanes that fit the evidence."""
    kept = np.empty(len(worlds), np.uint64)
    draw(flat, np.exp(np.minimum(flat.on, 0)), state, worlds, kept)
    return kept


def batches(flat: FlatNetwork, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    state = random_state(rng)
    while True:
        worlds = np.zeros((rows_per_batch(flat), len(flat.bias)), np.uint64)
        yield worlds, fill(flat, worlds, state)
