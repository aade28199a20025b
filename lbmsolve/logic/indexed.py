"""Clauses indexed both ways, for kernels.

Here variables count from 0 and a literal is a code: 2v for v and 2v + 1 for its negation. So
`code ^ 1` negates it, and it is true when `value[code >> 1] != code & 1`. Indices are unsigned,
which spares numba its test for negative ones.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import kernel

# For arithmetic on what such arrays hold: numba turns unsigned and signed together into a float.
Int = cast(Callable[[Any], int], np.int64)


class Indexed(NamedTuple):
    codes: Array  # clause c is codes[starts[c]:starts[c + 1]]
    starts: Array
    # Code l is in the clauses occurrences[occurrence_starts[l]:occurrence_starts[l + 1]].
    occurrences: Array
    occurrence_starts: Array


def codes_of(literals: Array) -> Array:
    codes: Array = (2 * np.abs(literals) - 2 + (literals < 0)).astype(np.uint32)
    return codes


def index_clauses(clauses: Clauses) -> Indexed:
    codes = codes_of(clauses.literals)
    occurrence_starts = np.zeros(2 * clauses.variable_count + 1, np.uint32)
    indexed = Indexed(
        codes, clauses.starts.astype(np.uint32), np.empty_like(codes), occurrence_starts
    )
    _fill_occurrences(indexed)
    return indexed


@kernel
def _fill_occurrences(indexed: Indexed) -> None:
    codes, starts, occurrences, cursor = indexed
    for code in codes:
        cursor[code] += 1
    for code in range(1, len(cursor)):
        cursor[code] += cursor[code - 1]
    # Each cursor runs back from the end of its list, and so comes to rest at the start.
    for clause in range(len(starts) - 2, -1, -1):
        for entry in range(starts[clause], starts[clause + 1]):
            cursor[codes[entry]] -= 1
            occurrences[cursor[codes[entry]]] = clause
