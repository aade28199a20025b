"""Compiling every kernel of the QBBN, by running them on tiny problems."""

import numpy as np

from lbmsolve.counting import table_kernels
from lbmsolve.qbbn.api import Network

_RING = """
0.01: a
0.5: d -> a
0.5: a -> b
0.5: b -> c
0.5: c -> d
0.1: c
query b
"""


def warm() -> None:
    ring = Network.parse(_RING)
    ring.query(method="exact")
    ring.query(method="sample", tolerance=0.5)
    ring.query(method="bp")
    rare = Network.parse("1e-9: a\n1e-9: b\na -> c\nb -> c\nobserve c\nquery a\nquery b")
    rare.query(method="sample", tolerance=0.5)
    table_kernels.sum_onto(table_kernels.product(10, [np.ones(1)]), (1,) * 10)
