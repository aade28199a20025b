"""Uniform random k-SAT."""

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import UsageError
from lbmsolve.support.limits import MAX_TOKENS, MAX_VARIABLES

# Clauses a variable at which half of large formulas are satisfiable (Mertens, Mézard, Zecchina).
_THRESHOLDS = {1: 0.1, 2: 1.0, 3: 4.267, 4: 9.931, 5: 21.117, 6: 43.37, 7: 87.79}


def threshold_ratio(length: int) -> float:
    return _THRESHOLDS.get(length) or 2.0 ** min(length, 100) * float(np.log(2))


def random_ksat(
    variable_count: int, clause_count: int, length: int = 3, *, seed: int = 0, planted: bool = False
) -> Clauses:
    """Clauses of `length` different variables with random signs.

    If `planted`, only clauses that a hidden assignment satisfies are drawn.
    """
    if not 1 <= length <= variable_count <= MAX_VARIABLES:
        raise UsageError(f"the variables must number from the clause length to {MAX_VARIABLES:,}")
    if not 0 <= clause_count * (length + 1) <= MAX_TOKENS:
        raise UsageError(f"literals and clauses together are past the limit of {MAX_TOKENS:,}")
    rng = np.random.default_rng(seed)
    variables = _distinct_rows(rng, variable_count, clause_count, length)
    positive = rng.integers(2, size=variables.shape, dtype=bool)
    if planted:
        wanted = rng.integers(2, size=variable_count, dtype=bool)[variables]
        while len(violated := np.flatnonzero((positive != wanted).all(axis=1))):
            positive[violated] = rng.integers(2, size=(len(violated), length), dtype=bool)
    return Clauses.from_matrix(np.where(positive, variables + 1, ~variables), variable_count)


def _distinct_rows(rng: np.random.Generator, bound: int, count: int, length: int) -> Array:
    if length * length > bound:  # Most rows drawn freely would hold a repeat.
        rows = [rng.choice(bound, length, replace=False) for _ in range(count)]
        return np.array(rows, np.int32).reshape(count, length)
    drawn = np.empty((count, length), np.int32)
    redraw = np.arange(count)
    while len(redraw):
        drawn[redraw] = rng.integers(bound, size=(len(redraw), length), dtype=np.int32)
        redraw = redraw[(np.diff(np.sort(drawn[redraw]), axis=1) == 0).any(axis=1)]
    return drawn


def with_random_weights(clauses: Clauses, heaviest: int, *, seed: int = 0) -> Clauses:
    """The clauses, all soft, with weights drawn from 1 to `heaviest`."""
    rng = np.random.default_rng([seed, 1])
    return clauses.weighted(rng.integers(1, heaviest, len(clauses), np.uint64, endpoint=True))
