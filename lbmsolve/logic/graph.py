"""MaxCut as a problem: a vertex is a variable, and its value is its side."""

from dataclasses import dataclass

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.weights import weight_array
from lbmsolve.support.arrays import Array, Bools


@dataclass(frozen=True, eq=False)
class Graph:
    """An edge costs its weight's magnitude when it is positive and uncut, or negative and cut."""

    vertex_count: int
    ends: Array  # one row an edge, vertices numbered from 1
    magnitudes: Array  # made by `weight_array`
    negative: Bools

    def encode(self) -> Clauses:
        """Two clauses an edge, of which one fails if the edge costs, and else none."""
        first = np.stack([self.ends[:, 0], np.where(self.negative, -1, 1) * self.ends[:, 1]], 1)
        clauses = Clauses.from_matrix(
            np.stack([first, -first], 1).reshape(-1, 2), self.vertex_count
        )
        return clauses.weighted(weight_array(np.repeat(self.magnitudes, 2)))
