"""XOR constraints as clauses."""

from itertools import product

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.support.arrays import Array, starts_of

# A piece of k literals takes 2^(k-1) clauses.
_PIECE = 4


def encode_xors(xors: Clauses, variable_count: int) -> Clauses:
    """Hard clauses that hold when each row of `xors` has an odd number of true literals.

    In a long row, each three literals are replaced by a helper variable that equals their XOR,
    numbered after `variable_count`. So the row's own variables determine the helpers.
    """
    lengths, matrices = xors.lengths, []
    order = np.argsort(lengths, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        rows = xors.literals[xors.starts[alike, None] + np.arange(lengths[alike[0]])]
        while rows.shape[1] > _PIECE:
            replaced = rows.shape[1] - rows.shape[1] % (_PIECE - 1)
            pieces = rows[:, :replaced].reshape(-1, _PIECE - 1)
            helpers = variable_count + 1 + np.arange(len(pieces), dtype=np.int32)
            variable_count += len(helpers)
            matrices.append(_odd_parity(np.column_stack([pieces, -helpers])))
            rows = np.hstack([helpers.reshape(len(rows), -1), rows[:, replaced:]])
        matrices.append(_odd_parity(rows))
    literals = np.concatenate([matrix.ravel() for matrix in matrices])
    widths = np.concatenate([np.full(*matrix.shape) for matrix in matrices])
    return Clauses.from_flat(literals, starts_of(widths), variable_count)


def _odd_parity(rows: Array) -> Array:
    """For each row, one clause against each way of making an even number of its literals true."""
    width = rows.shape[1]
    patterns = [signs for signs in product((1, -1), repeat=width) if signs.count(-1) % 2 == 0]
    clauses: Array = rows[:, None, :] * np.array(patterns, np.int32)
    return clauses.reshape(len(rows) * len(patterns), width)
