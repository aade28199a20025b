"""What a problem encodes to: clauses, linear rows and quadratic terms.

Each engine and prover takes some of these kinds. `Terms.lowered` turns the rest into clauses.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from lbmsolve.logic.clauses import Clauses, literal_truth
from lbmsolve.logic.weights import weight_array
from lbmsolve.support.arrays import Array, Bools, starts_of

CLAUSES, ROWS, COUPLINGS = KINDS = "clauses", "rows", "couplings"
ONLY_CLAUSES = frozenset({CLAUSES})


@dataclass(frozen=True, eq=False)
class Rows:
    """Linear constraints Σ aᵢlᵢ ≥ b, in which a literal counts 1 if true and 0 if false.

    Coefficients and bounds are Python integers of any size and sign.
    """

    lists: Clauses  # each row's literals, and whether it is hard or else what failing it costs
    coefficients: Array  # one for each of `lists.literals`
    bounds: Array

    @classmethod
    def from_lists(cls, rows: Sequence[tuple[Sequence[tuple[int, int]], int]]) -> Self:
        """Hard rows, each as ([(coefficient, literal), ...], bound)."""
        return cls(
            Clauses.from_lists([[literal for _, literal in terms] for terms, _ in rows]),
            np.array([int(factor) for terms, _ in rows for factor, _ in terms], object),
            np.array([int(bound) for _, bound in rows], object),
        )

    def weighted(self, weights: Array | Sequence[int], hard: Bools | None = None) -> Self:
        return replace(self, lists=self.lists.weighted(weights, hard))

    def __len__(self) -> int:
        return len(self.bounds)

    def __iter__(self) -> Iterator[tuple[list[tuple[int, int]], int]]:
        terms = list(zip(self.coefficients.tolist(), self.lists.literals.tolist(), strict=True))
        for (begin, end), bound in zip(pairwise(self.lists.starts), self.bounds, strict=True):
            yield terms[begin:end], bound

    def shortfalls(self, truth: Array) -> Array:
        """How far each sum is below its bound, or 0, given the value of each of the literals."""
        running = np.concatenate([np.zeros(1, object), np.cumsum(self.coefficients * truth)])
        shortfalls: Array = np.maximum(self.bounds - np.diff(running[self.lists.starts]), 0)
        return shortfalls

    def select(self, keep: Bools) -> Self:
        entries = np.repeat(keep, self.lists.lengths)
        return type(self)(self.lists.select(keep), self.coefficients[entries], self.bounds[keep])

    def given(self, is_true: Bools, is_open: Bools) -> Self:
        """The rows over those of their literals that are open, with the others' values put in."""
        lists, bounds = self.lists, self.bounds.copy()
        owners = np.repeat(np.arange(len(self)), lists.lengths)
        np.subtract.at(bounds, owners[is_true], self.coefficients[is_true])
        starts = starts_of(is_open)[lists.starts]
        lists = replace(lists, literals=lists.literals[is_open], starts=starts)
        return type(self)(lists, self.coefficients[is_open], bounds)


@dataclass(frozen=True, eq=False)
class Couplings:
    """Quadratic terms in Ising form: each costs its weight when its two literals are equal.

    With soft unit clauses for the linear part, they can state any quadratic cost.
    """

    lists: Clauses  # two literals each, all soft

    @classmethod
    def from_pairs(cls, pairs: Array, weights: Array | Sequence[int]) -> Self:
        return cls(Clauses.from_matrix(np.reshape(pairs, (-1, 2))).weighted(weights))

    def __len__(self) -> int:
        return len(self.lists)

    @property
    def pairs(self) -> Array:
        return self.lists.literals.reshape(-1, 2)

    @property
    def weights(self) -> Array:
        return self.lists.weights


@dataclass(frozen=True, eq=False)
class Terms:
    """An assignment costs the weights of the soft terms that it violates, of all three kinds."""

    clauses: Clauses = field(default_factory=lambda: Clauses.from_lists([]))
    rows: Rows = field(default_factory=lambda: Rows.from_lists([]))
    couplings: Couplings = field(default_factory=lambda: Couplings(Clauses.from_lists([])))

    @classmethod
    def of(cls, terms: "Terms | Clauses") -> "Terms":
        return terms if isinstance(terms, Terms) else cls(terms)

    @property
    def _lists(self) -> tuple[Clauses, Clauses, Clauses]:
        return self.clauses, self.rows.lists, self.couplings.lists

    def __len__(self) -> int:
        return sum(map(len, self._lists))

    @property
    def kinds(self) -> frozenset[str]:
        return frozenset(kind for kind, lists in zip(KINDS, self._lists, strict=True) if len(lists))

    @property
    def variable_count(self) -> int:
        return max(lists.variable_count for lists in self._lists)

    @property
    def literal_count(self) -> int:
        """The size as clauses, about, in which a coupling has four literals."""
        return sum(len(lists.literals) for lists in self._lists) + 2 * len(self.couplings)

    @property
    def soft_total(self) -> int:
        return sum(lists.soft_total for lists in self._lists)

    def cost(self, values: Bools) -> int | None:
        """Exactly, or None if a hard term is violated."""
        truth, rows = literal_truth(values), self.rows.lists
        failing = self.rows.shortfalls(truth[rows.literals].astype(object)) > 0
        if (cost := self.clauses.cost(values)) is None or rows.hard[failing].any():
            return None
        equal = np.equal(*truth[self.couplings.pairs].T)
        return cost + int(rows.weights[failing].sum()) + int(self.couplings.weights[equal].sum())

    def compacted(self) -> tuple["Terms", Array]:
        """The terms over the variables that occur, and each such variable's old index."""
        if self.kinds <= {CLAUSES}:
            clauses, used = self.as_clauses.compacted()
            return Terms(clauses), used
        literals = np.concatenate([lists.literals for lists in self._lists])
        joined = Clauses.from_flat(literals, np.array([0, len(literals)]), self.variable_count)
        joined, used = joined.compacted()
        parts = np.split(joined.literals, np.cumsum([len(x.literals) for x in self._lists[:2]]))
        clauses, rows, pairs = (
            replace(lists, variable_count=len(used), literals=part)
            for lists, part in zip(self._lists, parts, strict=True)
        )
        return Terms(clauses, replace(self.rows, lists=rows), Couplings(pairs)), used

    def lowered(self, takes: Collection[str] = ()) -> "Terms":
        """With every kind that is not in `takes` turned into clauses, at the same costs.

        Rows may need helper variables. They come last, and unit propagation determines them.
        """
        terms, count = self, self.variable_count
        if len(self.couplings) and COUPLINGS not in takes:
            pairs, weights = self.couplings.pairs, np.repeat(self.couplings.weights, 2)
            both = Clauses.from_matrix(np.stack([pairs, -pairs], 1).reshape(-1, 2), count)
            terms = Terms(both.weighted(weight_array(weights)) + terms.clauses, terms.rows)
        if len(self.rows) and ROWS not in takes:
            terms = Terms(terms.clauses + _row_clauses(self.rows, count), couplings=terms.couplings)
        if terms.clauses.variable_count < count:
            terms = replace(terms, clauses=replace(terms.clauses, variable_count=count))
        return terms

    @cached_property
    def as_clauses(self) -> Clauses:
        return self.lowered().clauses


def _row_clauses(rows: Rows, variable_count: int) -> Clauses:
    from lbmsolve.logic.encoding import encode_row  # Late: CNF and WCNF files never need it.

    clauses: list[list[int]] = []
    weights: list[int | None] = []
    for row, is_hard, weight in zip(
        rows, rows.lists.hard, rows.lists.weights.tolist(), strict=True
    ):
        hard, soft, variable_count = encode_row(*row, bool(is_hard), variable_count)
        clauses += hard + soft
        weights += [None] * len(hard) + [weight] * len(soft)
    marks = np.array([weight is None for weight in weights], bool)
    return Clauses.from_lists(clauses, variable_count).weighted([w or 0 for w in weights], marks)
