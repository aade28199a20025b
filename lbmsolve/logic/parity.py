"""XOR constraints as clauses."""

from itertools import product

from lbmsolve.logic.clauses import Clauses

# A piece of k literals takes 2^(k-1) clauses.
_PIECE = 4


def encode_xors(xors: Clauses, variable_count: int) -> Clauses:
    """Hard clauses that hold when each row of `xors` has an odd number of true literals.

    A long row is cut into pieces, joined by helper variables numbered after `variable_count`.
    The row's own variables determine the helpers.
    """
    clauses: list[list[int]] = []
    for row in xors.rows():
        while len(row) > _PIECE:
            variable_count += 1
            clauses += _odd_parity([*row[1 - _PIECE :], -variable_count])
            row[1 - _PIECE :] = [variable_count]
        clauses += _odd_parity(row)
    return Clauses.from_lists(clauses, variable_count)


def _odd_parity(literals: list[int]) -> list[list[int]]:
    """One clause against each way of making an even number of the literals true."""
    return [
        [-literal if true else literal for literal, true in zip(literals, pattern, strict=True)]
        for pattern in product((False, True), repeat=len(literals))
        if sum(pattern) % 2 == 0
    ]
