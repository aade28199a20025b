"""Loading the kernels of `models` and `reason`."""

from functools import cache

import numpy as np

from lbmsolve.counting.tables import Table
from lbmsolve.support.loading import LOADING
from lbmsolve.support.supervisor import Budget


@cache
def load_samplers() -> None:
    """Call it before giving them their seconds, which loading would otherwise use up."""
    with LOADING:
        from lbmsolve.counting import estimation
        from lbmsolve.counting.bounding_chains import TableChains
        from lbmsolve.counting.intervals import Goal

        ring = [Table((place, (place + 1) % 4), np.eye(2)) for place in range(4)]
        rng = np.random.default_rng(0)
        estimation.estimate(ring, [0], Goal(1.0), rng, Budget(), widest=2)
        TableChains(ring, [0]).draw(1, 1, rng)


def warm() -> None:
    from lbmsolve.counting.dnnf import compiler
    from lbmsolve.reasoning import tempering

    compiler.warm()
    load_samplers()
    tempering.warm()
