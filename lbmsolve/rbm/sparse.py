"""A machine's weights written out as SciPy sparse matrices, for engines that want them."""

from typing import Any, NamedTuple

import numpy as np

from lbmsolve.logic.terms import Terms
from lbmsolve.support.arrays import Array, positions_in_rows, starts_of
from lbmsolve.support.errors import LbmError

_MOST_ENTRIES = 2**27


class SparseWeights(NamedTuple):
    """E(x, h) = -h·min(Wx + b, ceiling) - x·Jx - a·x - offset, in floating point.

    With clauses only, that is just -h·(Wx + b).
    """

    matrix: Any  # W, a `csr_array` with a row for each hidden unit and a column for each variable
    hidden_bias: Array  # b
    ceiling: Array  # only the unit of a linear row can exceed it
    couplings: Any  # J, a symmetric `csr_array`
    visible_bias: Array  # a
    offset: float


def sparse_weights(terms: Terms, unit_weights: Array, epsilon: float) -> SparseWeights:
    from scipy.sparse import csr_array, diags_array

    clauses, rows, size = terms.clauses, terms.rows, terms.variable_count
    # A clause's unit is a row too: its own literal and the negations of the earlier ones all hold.
    lengths = positions_in_rows(clauses.starts) + 1
    if lengths.sum() > _MOST_ENTRIES:
        raise LbmError(f"the weight matrix would have over {_MOST_ENTRIES:,} entries")
    starts = starts_of(lengths)
    firsts = np.repeat(np.arange(len(lengths)) + 1 - lengths, lengths)
    literals = -clauses.literals[firsts + positions_in_rows(starts)]
    literals[starts[1:] - 1] *= -1
    factors = np.concatenate([np.ones(len(literals)), rows.coefficients.astype(float)])
    literals = np.concatenate([literals, rows.lists.literals])
    units = np.repeat(np.arange(len(unit_weights)), np.concatenate([lengths, rows.lists.lengths]))
    bounds = np.concatenate([lengths, rows.bounds.astype(float)])
    weights = unit_weights.astype(float)
    entries = factors * np.sign(literals), (units, np.abs(literals) - 1)
    constants = np.bincount(units, factors * (literals < 0), len(weights))
    # Literals p and q differ by p + q - 2pq, and a literal is its constant plus its sign times x.
    pairs, gains = terms.couplings.pairs, epsilon * terms.couplings.weights.astype(float)
    ends, agree = np.abs(pairs.T) - 1, np.sign(pairs).prod(axis=1)
    half = csr_array((-gains * agree, tuple(ends)), (size, size))
    return SparseWeights(
        matrix=diags_array(weights) @ csr_array(entries, (len(weights), size)),
        hidden_bias=weights * (constants - bounds + epsilon),
        ceiling=weights * epsilon,
        couplings=half + half.T,
        visible_bias=np.bincount(ends.ravel(), np.tile(gains * agree, 2), size).astype(float),
        offset=float(gains[agree < 0].sum()),
    )
