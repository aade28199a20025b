"""MaxCut as a problem: a vertex is a variable, and its value is its side."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.problem import Problem, Violation
from lbmsolve.logic.terms import Couplings, Terms
from lbmsolve.logic.weights import Cost, scaled_down, unscaled
from lbmsolve.support.arrays import Array, Bools


@dataclass(frozen=True, eq=False)
class Graph(Problem):
    """An edge costs its weight's magnitude when it is positive and uncut, or negative and cut.

    So the cut's weight, which is what the user sees, is the positive total less the cost.
    """

    vertex_count: int
    ends: Array  # one row an edge, vertices numbered from 1
    magnitudes: Array  # made by `weight_array`
    negative: Bools
    lines: Array
    decimals: int = 0
    has_weights: bool = True

    @property
    def variable_count(self) -> int:
        return self.vertex_count

    @cached_property
    def _positive_total(self) -> int:
        return int(self.magnitudes[~self.negative].sum())

    def shown(self, cost: int) -> Cost:
        return unscaled(self._positive_total - cost, self.decimals)

    def units_at_most(self, target: Decimal) -> int:
        return self._positive_total + scaled_down(target.copy_negate(), self.decimals)

    def encode(self) -> Terms:
        """A coupling for each edge. A loop is never cut, so its cost is that of an empty clause."""
        is_loop = self.ends[:, 0] == self.ends[:, 1]
        pairs = self.ends[~is_loop]
        pairs[self.negative[~is_loop], 1] *= -1
        never_cut = int(self.magnitudes[is_loop & ~self.negative].sum())
        loops = Clauses.from_lists([[]], self.vertex_count).weighted([never_cut])
        couplings = Couplings.from_pairs(pairs, self.magnitudes[~is_loop])
        return Terms(loops.select(loops.weights > 0), couplings=couplings)

    def cost(self, values: Bools) -> int:
        sides = values[self.ends - 1]
        return int(self.magnitudes[(sides[:, 0] != sides[:, 1]) == self.negative].sum())

    def violations(self, values: Bools, assigned: Bools) -> tuple[list[Violation], int]:
        """A cut is any choice of sides, so only a vertex without one is a fault."""
        unplaced = np.flatnonzero(~assigned[self.ends - 1].all(axis=1))
        found = [
            Violation(
                int(self.lines[edge]), "edge {} {} has an end with no side".format(*ends), None
            )
            for edge, ends in zip(unplaced, self.ends[unplaced].tolist(), strict=True)
        ]
        return found, self.cost(values)
