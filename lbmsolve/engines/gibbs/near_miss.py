"""How far 64 chains are from a model."""

import numpy as np

from lbmsolve.engines.gibbs.lanes import LANES
from lbmsolve.engines.gibbs.sweeps import score
from lbmsolve.logic.indexed import Indexed
from lbmsolve.support.arrays import Array


def fewest_violated(indexed: Indexed, words: Array) -> int:
    count, violated = len(indexed.starts) - 1, np.empty(LANES, np.uint64)
    score(indexed, np.zeros(count, bool), np.ones(count, np.uint64), words, violated)
    return int(violated.min())
