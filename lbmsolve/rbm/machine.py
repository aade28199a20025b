"""Weighted clauses as a Restricted Boltzmann Machine (Tran, Mota and Garcez, arXiv 2505.20313).

The clause l1 ∨ ... ∨ lk is the strict DNF l1, ¬l1 ∧ l2, ..., and each conjunction is a hidden unit
with weight +1 on its positive literals, -1 on its negative ones, and bias ε minus the number of
positive ones, all times the clause's weight. So there is one hidden unit for each literal, and the
literal list is all that needs storing: a unit's input is ε minus the number of its literals that
fail, which prefix sums give in time linear in the clause.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import UsageError


@dataclass(frozen=True, eq=False)
class Machine:
    """E(x, h) = -h·(Wx + b). Its minimum over h is -ε times the weight that x satisfies."""

    clauses: Clauses
    epsilon: Fraction = Fraction(1, 2)

    def __post_init__(self) -> None:
        if not 0 < self.epsilon < 1:
            raise UsageError("epsilon must lie between 0 and 1")

    @property
    def visible_count(self) -> int:
        return self.clauses.variable_count

    @property
    def hidden_count(self) -> int:
        return len(self.clauses.literals)

    @cached_property
    def unit_weights(self) -> Array:
        """Each hidden unit's clause weight. A hard clause weighs the soft total plus 1."""
        weights = self.clauses.weights.astype(object)
        weights[self.clauses.hard] = self.clauses.soft_total + 1
        return np.repeat(weights, self.clauses.lengths)

    def _failed_literals(self, truth: Array) -> Array:
        """For each unit: its clause's earlier literals that are true, plus 1 if its own is not."""
        running = np.concatenate([[0], np.cumsum(truth)])
        clause_begins = np.repeat(running[self.clauses.starts[:-1]], self.clauses.lengths)
        failed: Array = running[:-1] - clause_begins + 1 - truth
        return failed

    def _truth(self, visible: Array) -> Array:
        values = visible[np.abs(self.clauses.literals) - 1]
        truth: Array = np.where(self.clauses.literals > 0, values, 1 - values)
        return truth

    def energy(self, visible: Bools, hidden: Bools | None = None) -> Fraction:
        """E(x, h), exactly. Without `hidden`, its minimum over the hidden layer."""
        failed = self._failed_literals(self._truth(np.asarray(visible, np.int64)))
        active = failed == 0 if hidden is None else np.asarray(hidden, bool)
        weights = self.unit_weights[active]
        return int((weights * failed[active]).sum()) - self.epsilon * int(weights.sum())

    def free_energy(self, visible: Array, confidence: float = 1.0) -> float:
        """F(x) = -Σ softplus(confidence · (Wx + b)), for x anywhere in [0, 1]."""
        failed = self._failed_literals(self._truth(np.asarray(visible, np.float64)))
        inputs = self.unit_weights.astype(np.float64) * (float(self.epsilon) - failed)
        return -float(np.logaddexp(0, confidence * inputs).sum())
