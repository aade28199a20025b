"""Compiling the layer's own kernel, which needs no PyTorch."""

import numpy as np

from lbmsolve.formats.lbm import parse_lbm
from lbmsolve.learn.layer.linear import cheapest_world, counts_of


def warm() -> None:
    cheapest_world(counts_of(parse_lbm("a | b")), np.array([1.0, 2.0]), 0.0)
