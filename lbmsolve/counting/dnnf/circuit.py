"""A compiled set of worlds, and the questions that one linear pass over it answers.

A literal table has a row for each variable: the positive literal, then the negative one. Where a
method takes log weights, a stack of such tables gives a stack of answers.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbmsolve.counting.dnnf import integers, passes
from lbmsolve.counting.dnnf.passes import Batch, Values, Wiring
from lbmsolve.support.arrays import Array, Bools, starts_of


class Marginals(NamedTuple):
    probabilities: Array  # by literal; also the gradient of `log_count`
    log_count: Any
    cost: Any


@dataclass(frozen=True, eq=False)
class Circuit:
    """A smooth decision-DNNF whose root is its last node. With no node, it has no world."""

    wiring: Wiring

    @property
    def variable_count(self) -> int:
        return self.wiring.leaf_count // 2

    @property
    def size(self) -> int:
        return len(self.wiring.slots)

    @property
    def is_empty(self) -> bool:
        return len(self.wiring.starts) == 1

    def count(self) -> int:
        if self.is_empty:
            return 0
        leaves = integers.Counts.ones(self.wiring.leaf_count)
        counts = integers.count_all(self.wiring, leaves, self.variable_count)
        return counts.number(len(counts.starts) - 2)

    def log_count(self, log_weights: Array | None = None) -> Any:
        """The natural logarithm of the worlds' total weight."""
        table = self._table(log_weights)
        if self.is_empty:
            return np.full(table.shape[:-2], -math.inf)[()]
        batch, _ = self._evaluate(table, None, lines=0)
        return passes.logs_of(batch.totals).reshape(table.shape[:-2])[()]

    def marginals(self, log_weights: Array | None = None, costs: Array | None = None) -> Marginals:
        """Over the worlds of least cost. If all those weigh 0, over the ones with fewest zeros."""
        table = self._table(log_weights)
        batch, _ = self._evaluate(table, costs, lines=1)
        return Marginals(
            np.minimum(batch.results, 1.0).reshape(table.shape),
            passes.logs_of(batch.totals).reshape(table.shape[:-2])[()],
            batch.least_costs.reshape(table.shape[:-2])[()],
        )

    def covariance_products(
        self, log_weights: Array, directions: Array, costs: Array | None = None
    ) -> Array:
        """How the marginals change as the log weights move. The Jacobian is symmetric."""
        table = self._table(log_weights)
        batch, _ = self._evaluate(table, costs, lines=3, directions=directions)
        return batch.results.reshape(table.shape)

    def heaviest(self, log_weights: Array, costs: Array | None = None) -> Bools:
        """Among the worlds of least cost, one of greatest weight."""
        table = self._table(log_weights)
        batch, _ = self._evaluate(table, costs, lines=1, summing=False)
        return batch.results.reshape(table.shape)[..., 0] > 0.5

    def sample(
        self, count: int, rng: np.random.Generator, log_weights: Array | None = None
    ) -> Bools:
        """Independent worlds, each with a chance in proportion to its weight."""
        table = self._table(log_weights).reshape(self.variable_count, 2)
        batch, values = self._evaluate(table, None, lines=0)
        if batch.totals[0, passes.ZEROS]:
            raise ValueError("every world has weight zero")
        worlds = np.zeros((count, self.variable_count), bool)
        seeds = rng.integers(2**64, size=count, dtype=np.uint64)
        stack = np.empty(self._stack_size, np.int64)
        passes.draw(self.wiring, values.shares, seeds, stack, worlds)
        return worlds

    def worlds(self, count: int, start: int = 0) -> Bools:
        """Up to `count` worlds, from number `start` in a fixed order."""
        if start < 0:
            raise ValueError("worlds are numbered from 0")
        if self.is_empty:
            return np.zeros((0, self.variable_count), bool)
        counts, firsts = self._capped_counts
        worlds = np.zeros((max(0, min(count, int(counts[-1]) - start)), self.variable_count), bool)
        if len(worlds):
            stack = np.empty((self._stack_size, 2), np.int64)
            integers.unrank(self.wiring, counts, firsts, start, stack, worlds)
        return worlds

    def cheapest(self, costs: Array) -> tuple[int, "Circuit"]:
        """The least total of these whole-number literal costs, and the worlds that attain it."""
        self._require_a_world()
        leaf_count, starts, slots = self.wiring
        exact = [int(cost) for cost in np.asarray(costs, object).reshape(leaf_count)]
        fits = sum(map(abs, exact)) < 2**63
        totals = np.zeros(leaf_count + len(starts) // 2, np.int64 if fits else object)
        totals[:leaf_count] = exact
        is_least = np.zeros(len(starts) - 1, bool)
        # Sums past 64 bits take the same code, interpreted, on Python's integers.
        compiled: Any = integers.least_costs
        (compiled if fits else compiled.py_func)(self.wiring, totals, is_least)
        lengths = np.diff(starts)
        kept = (lengths * is_least).reshape(-1, 2)
        kept = np.where(is_least[::2, None], kept, kept[:, ::-1])
        wiring = Wiring(leaf_count, starts_of(kept.ravel()), slots[np.repeat(is_least, lengths)])
        return int(totals[-1]), Circuit(wiring)

    @cached_property
    def _capped_counts(self) -> tuple[Array, Array]:
        nodes = len(self.wiring.starts) // 2
        counts, firsts = np.ones(self.wiring.leaf_count + nodes, np.int64), np.ones(nodes, np.int64)
        integers.capped_counts(self.wiring, counts, firsts)
        return counts, firsts

    @property
    def _stack_size(self) -> int:
        # The nodes that wait during a walk are in distinct places of the circuit.
        return self.size + 1

    def _require_a_world(self) -> None:
        if self.is_empty:
            raise ValueError("the circuit has no world")

    def _table(self, log_weights: Array | None) -> Array:
        if log_weights is None:
            return np.zeros((self.variable_count, 2))
        return checked_log_weights(log_weights, self.variable_count)

    def _evaluate(
        self,
        table: Array,
        costs: Array | None,
        lines: int,
        directions: Array | None = None,
        summing: bool = True,
    ) -> tuple[Batch, Values]:
        """`lines` of scratch: 0 for totals alone, 1 for marginals, 3 for their derivatives."""
        self._require_a_world()
        shape = math.prod(table.shape[:-2]), self.wiring.leaf_count
        unused = np.empty((0, 0))

        def rows(given: Any, dtype: type) -> Array:
            return np.array(np.broadcast_to(given, table.shape), dtype, order="C").reshape(shape)

        batch = Batch(
            rows(table, float),
            np.empty((0, 0), np.int64) if costs is None else rows(costs, np.int64),
            unused if directions is None else rows(directions, float),
            np.empty(shape) if lines else unused,
            np.empty((shape[0], 3)),
            np.empty(shape[0], np.int64),
        )
        values = passes.new_values(self.wiring)
        passes.evaluate(self.wiring, values, batch, np.empty((lines, len(values.costs))), summing)
        return batch, values


def checked_log_weights(log_weights: Array, variable_count: int) -> Array:
    table = np.asarray(log_weights, float)
    if table.shape[-2:] != (variable_count, 2):
        raise ValueError(f"expected log weights of shape ({variable_count}, 2), not {table.shape}")
    if not (table < math.inf).all():
        raise ValueError("a log weight is NaN or infinitely large")
    return table
