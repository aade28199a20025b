"""Weighted clauses as flat arrays: the kind of term that every engine and prover takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Self

import numpy as np

from lbmsolve.logic.weights import weight_array
from lbmsolve.support.arrays import Array, Bools, starts_of


def literal_truth(values: Bools) -> Bools:
    """A table that a signed literal indexes, negative ones from the end."""
    truth: Bools = np.concatenate([[False], values, values[::-1]])
    truth[len(values) + 1 :] ^= True  # In place, since every thread may be checking at once.
    return truth


def signed_literals(values: Bools, first: int = 1) -> Array:
    """An assignment as DIMACS literals: [True, False] is [1, -2]."""
    variables = np.arange(first, first + len(values), dtype=np.int32)
    return np.where(values, variables, -variables)


@dataclass(frozen=True, eq=False)
class Clauses:
    """Clause i is `literals[starts[i]:starts[i + 1]]`, in DIMACS's signed numbering.

    A clause may be empty, repeat a literal or be a tautology. An assignment is an array of
    Booleans in which variable v has index v - 1.
    """

    variable_count: int
    literals: Array  # int32
    starts: Array  # int64
    hard: Bools
    weights: Array  # made by `weight_array`; 0 for a hard clause

    @classmethod
    def from_flat(cls, literals: Array, starts: Array, variable_count: int = 0) -> Self:
        """Hard clauses over at least `variable_count` variables."""
        count = len(starts) - 1
        largest = max(int(literals.max(initial=variable_count)), -int(literals.min(initial=0)))
        narrow = literals.astype(np.int32, copy=False)
        return cls(largest, narrow, starts, np.ones(count, bool), np.zeros(count, np.uint64))

    @classmethod
    def from_lists(cls, rows: Sequence[Sequence[int]], variable_count: int = 0) -> Self:
        """Hard clauses from literals that are known to be valid."""
        starts = starts_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        return cls.from_flat(
            np.fromiter(chain.from_iterable(rows), np.int32), starts, variable_count
        )

    @classmethod
    def from_matrix(cls, rows: Array, variable_count: int = 0) -> Self:
        """Hard clauses of one length, one a row."""
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return cls.from_flat(rows.ravel(), starts, variable_count)

    def weighted(self, weights: Array | Sequence[int], hard: Bools | None = None) -> Self:
        """The same clauses with these weights: all soft, except those marked in `hard`."""
        marks = np.zeros(len(self), bool) if hard is None else hard
        return replace(self, hard=marks, weights=weight_array(weight_array(weights) * ~marks))

    def __len__(self) -> int:
        return len(self.hard)

    def __add__(self, other: "Clauses") -> "Clauses":
        return Clauses(
            max(self.variable_count, other.variable_count),
            np.concatenate([self.literals, other.literals]),
            np.concatenate([self.starts, other.starts[1:] + self.starts[-1]]),
            np.concatenate([self.hard, other.hard]),
            weight_array(np.concatenate([self.weights, other.weights])),
        )

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def is_sparse(self) -> bool:
        """Whether a table by variable would be much larger than the clauses themselves."""
        return self.variable_count > 1000 + 4 * len(self.literals)

    @cached_property
    def soft_total(self) -> int:
        return int(self.weights.sum())

    @cached_property
    def evenly_long(self) -> bool:
        """Whether the clauses have about one length, of 3 or more, as random ones do."""
        counts = np.bincount(np.minimum(self.lengths, 64), minlength=4)
        usual = int(counts.argmax())
        return usual >= 3 and bool(counts[usual] > 0.9 * len(self))

    @cached_property
    def _empty(self) -> Array:
        return np.flatnonzero(self.starts[1:] == self.starts[:-1])

    def select(self, keep: Bools) -> Self:
        if keep.all():
            return self
        return replace(
            self,
            literals=self.literals[np.repeat(keep, self.lengths)],
            starts=starts_of(self.lengths[keep]),
            hard=self.hard[keep],
            weights=weight_array(self.weights[keep]),
        )

    def compacted(self) -> tuple[Self, Array]:
        """The clauses over the variables that occur, and each such variable's old index."""
        if self.is_sparse:
            numbers, places = np.unique(np.abs(self.literals), return_inverse=True)
            literals = (places + 1).astype(np.int32) * np.sign(self.literals)
            return replace(self, variable_count=len(numbers), literals=literals), numbers.astype(
                int
            ) - 1
        occurs = np.zeros(self.variable_count + 1, bool)
        occurs[np.abs(self.literals)] = True
        used = np.flatnonzero(occurs[1:])
        if len(used) == self.variable_count:
            return self, used
        renumbered = np.cumsum(occurs, dtype=np.int32)[np.abs(self.literals)]
        literals = renumbered * np.sign(self.literals)
        return replace(self, variable_count=len(used), literals=literals), used

    def rows(self, batch: int = 1 << 16) -> Iterator[list[int]]:
        """Each clause as a list, without holding them all as Python objects at once."""
        for first in range(0, len(self), batch):
            starts = self.starts[first : first + batch + 1]
            literals = self.literals[starts[0] : starts[-1]].tolist()
            for begin, end in pairwise((starts - starts[0]).tolist()):
                yield literals[begin:end]

    def fold(self, operation: np.ufunc, truth: Bools) -> Bools:
        """Each clause's literals, looked up in `truth`, joined by OR or XOR."""
        entries = np.append(truth[self.literals], False)
        folded: Bools = operation.reduceat(entries, self.starts)[:-1]
        folded[self._empty] = False
        return folded

    def violated(self, truth: Bools) -> Array:
        """The indices of the clauses with no literal true in a `literal_truth` table."""
        return np.flatnonzero(~self.fold(np.logical_or, truth))

    def cost(self, values: Bools) -> int | None:
        """The weight of the violated soft clauses, or None if a hard clause is violated."""
        violated = self.violated(literal_truth(values))
        return None if self.hard[violated].any() else int(self.weights[violated].sum())
