"""Compiling the layer's kernels, which needs no PyTorch."""

import numpy as np

from lbmsolve.formats.lbm import parse_lbm
from lbmsolve.learn.layer import passes
from lbmsolve.learn.layer.linear import cheapest_world, counts_of
from lbmsolve.learn.layer.search import Projector, weighing


def warm() -> None:
    search, logs = Projector(parse_lbm("a | b")), np.zeros((1, 4))
    assert search.circuit is not None
    wiring, prices = search.circuit.wiring, weighing(search.circuit, search.unit)
    passes.best_worlds(wiring, prices, logs)
    passes.marginals(wiring, prices, logs)
    passes.covariance_products(wiring, prices, logs, logs)
    cheapest_world(counts_of(search.rules), np.array([1.0, 2.0]), 0.0)
