"""Compiling every GPU kernel, by running it on a tiny problem."""

import numpy as np

from lbmsolve.engines.gibbs.cuda.engine import CudaGibbs
from lbmsolve.logic.clauses import Clauses
from lbmsolve.rbm.machine import Machine


def warm() -> None:
    rng, clauses = np.random.default_rng(0), Clauses.from_lists([[1, 2], [-1, 2]] * 4)
    # The sweep has a kernel for each width of lane, which is chosen by the range of the weights.
    for ratio in (1, 3, 10):
        engine = CudaGibbs(Machine(clauses.weighted([ratio**power for power in range(8)])))
        chains = engine.landscape(1).populate(rng)
        chains.randomise(rng)
        chains.sweep(np.ones(1, np.float32), rng)
        chains.replace(chains.costs(mirrored=False) > 0, 1)
        chains.values(0)
        list(chains.merge_islands(with_mirrors=False))
