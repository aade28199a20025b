"""Forward sampling, keeping the worlds that agree with the evidence. They are independent."""

import math
from collections.abc import Iterator

import numpy as np

from lbmsolve.qbbn.sampling.flat import FlatNetwork, random_state
from lbmsolve.qbbn.sampling.forward_kernels import draw
from lbmsolve.support.arrays import Array
from lbmsolve.support.statistics import normal_quantile, wilson_half_widths
from lbmsolve.support.supervisor import Budget

_FEWEST_WORLDS = 10_000
_RULES_PER_BATCH = 300_000
# A chain's step costs about as much as this many forward worlds.
_WORLDS_PER_STEP = 70
# Work, in rules drawn for a word of worlds, that is cheap whatever share of them is kept.
_CHEAP_WORK = 1e8


def batches(flat: FlatNetwork, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """Words of worlds, a row at a time and a gate to a column, with each row's kept lanes."""
    rows = min(1024, 1 + _RULES_PER_BATCH // (len(flat.on) + len(flat.bias) + 1))
    chances, state = np.exp(np.minimum(flat.on, 0)), random_state(rng)
    while True:
        worlds, kept = np.zeros((rows, len(flat.bias)), np.uint64), np.empty(rows, np.uint64)
        draw(flat, chances, state, worlds, kept)
        yield worlds, kept


def estimate(
    flat: FlatNetwork, asked: Array, tolerance: float, rng: np.random.Generator, budget: Budget
) -> tuple[Array, Array, float] | None:
    """Probabilities, half-widths and log evidence; None if the evidence is too rare for this."""
    hits, kept_count, drawn = np.zeros(len(asked)), 0, 0
    needed = max((normal_quantile() / tolerance) ** 2 / 4, _FEWEST_WORLDS)
    for worlds, kept in batches(flat, rng):
        hits += np.bitwise_count(worlds[:, asked] & kept[:, None]).sum(axis=0)
        kept_count += int(np.bitwise_count(kept).sum())
        drawn += 64 * len(kept)
        # Even an optimistic guess at the share that is kept must be too low.
        share = (kept_count + 3) / drawn
        if share < 1 / _WORLDS_PER_STEP and needed / share / 64 * len(flat.on) > _CHEAP_WORK:
            return None
        if not kept_count:
            budget.check()
            continue
        errors = wilson_half_widths(hits / kept_count, kept_count)
        if budget.left() <= 0 or (kept_count > needed / 10 and errors.max(initial=0) <= tolerance):
            break
    return hits / kept_count, errors, math.log(kept_count / drawn)
