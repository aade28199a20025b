"""Weighted terms as a Restricted Boltzmann Machine (Tran, Mota and Garcez, arXiv 2505.20313).

The clause l1 ∨ ... ∨ lk is the strict DNF l1, ¬l1 ∧ l2, ..., and each conjunction is a hidden unit
with weight +1 on its positive literals, -1 on its negative ones, and bias ε minus the number of
positive ones, all times the clause's weight. So there is one hidden unit for each literal, and the
literal list is all that needs storing: a unit's input is ε minus the number of its literals that
fail, which prefix sums give in time linear in the clause.

A linear row is one hidden unit, whose input is ε minus the row's shortfall. A coupling joins two
visible units, and lowers the energy by ε times its weight when its literals differ.
"""

from fractions import Fraction
from functools import cached_property

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.terms import Terms
from lbmsolve.rbm.sparse import SparseWeights, sparse_weights
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import UsageError


class Machine:
    """The minimum of E(x, h) over h is -ε times the weight that x satisfies."""

    def __init__(self, clauses: Terms | Clauses, epsilon: Fraction = Fraction(1, 2)) -> None:
        if not 0 < epsilon < 1:
            raise UsageError("epsilon must lie between 0 and 1")
        self.terms, self.epsilon = Terms.of(clauses), epsilon

    @property
    def clauses(self) -> Clauses:
        """All the terms as clauses. `terms` has each kind as it is."""
        return self.terms.as_clauses

    @property
    def visible_count(self) -> int:
        return self.terms.variable_count

    @property
    def hidden_count(self) -> int:
        return len(self.terms.clauses.literals) + len(self.terms.rows)

    @cached_property
    def unit_weights(self) -> Array:
        """The clauses' units, then the rows'. A hard term weighs the soft total plus 1."""
        clauses, rows = self.terms.clauses, self.terms.rows.lists
        weights = np.concatenate([clauses.weights.astype(object), rows.weights.astype(object)])
        weights[np.concatenate([clauses.hard, rows.hard])] = self.terms.soft_total + 1
        return np.repeat(weights, np.concatenate([clauses.lengths, np.ones(len(rows), int)]))

    def cost(self, visible: Bools) -> int | None:
        """The weight of the violated soft terms, exactly, or None if a hard one is violated."""
        return self.terms.cost(np.asarray(visible, bool))

    def sparse_weights(self) -> SparseWeights:
        """A clause of k literals takes k(k + 1)/2 entries."""
        return sparse_weights(self.terms, self.unit_weights, float(self.epsilon))

    def _shortfalls(self, visible: Array) -> Array:
        """For a clause's unit: its earlier literals that are true, plus 1 if its own is not."""
        clauses, rows = self.terms.clauses, self.terms.rows
        truth = _truth(visible, clauses.literals)
        running = np.concatenate([[0], np.cumsum(truth)])
        clause_begins = np.repeat(running[clauses.starts[:-1]], clauses.lengths)
        failed: Array = running[:-1] - clause_begins + 1 - truth
        if len(rows) == 0:
            return failed
        return np.append(
            failed, rows.shortfalls(_truth(visible, rows.lists.literals).astype(object))
        )

    def _differing(self, visible: Array) -> Array:
        one, other = _truth(visible, self.terms.couplings.pairs).T
        differing: Array = one + other - 2 * one * other
        return differing

    def energy(self, visible: Bools, hidden: Bools | None = None) -> Fraction:
        """E(x, h), exactly. Without `hidden`, its minimum over the hidden layer."""
        values = np.asarray(visible, np.int64)
        failed = self._shortfalls(values)
        active = failed == 0 if hidden is None else np.asarray(hidden, bool)
        weights = self.unit_weights[active]
        coupled = int(self.terms.couplings.weights[self._differing(values) == 1].sum())
        return int((weights * failed[active]).sum()) - self.epsilon * (int(weights.sum()) + coupled)

    def free_energy(self, visible: Array, confidence: float = 1.0) -> float:
        """F(x) = -log Σ exp(-confidence · E(x, h)) over all h, for x anywhere in [0, 1]."""
        values, epsilon = np.asarray(visible, np.float64), float(self.epsilon)
        failed = self._shortfalls(values).astype(np.float64, copy=False)
        inputs = self.unit_weights.astype(np.float64) * (epsilon - failed)
        coupled = self.terms.couplings.weights.astype(np.float64) @ self._differing(values)
        return -float(np.logaddexp(0, confidence * inputs).sum() + confidence * epsilon * coupled)


def _truth(visible: Array, literals: Array) -> Array:
    values = visible[np.abs(literals) - 1]
    truth: Array = np.where(literals > 0, values, 1 - values)
    return truth
