"""Unit propagation over the hard clauses."""

import numpy as np

from lbmsolve.logic.indexed import Indexed
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.compile import inlined, kernel

UNSET = 2


def propagate(indexed: Indexed, hard: Bools, decisions: Array) -> Array:
    """Each variable's value, 0, 1 or UNSET, after making each decision (a code) that is still open.

    What the hard clauses force is set first and after each decision. A conflict does not stop
    it: the clause is left violated. No clause may repeat a literal.
    """
    value = np.full(len(indexed.occurrence_starts) // 2, UNSET, np.uint8)
    trail = np.empty(len(value), np.uint32)
    _propagate(indexed, np.diff(indexed.starts) * hard, decisions.astype(np.uint32), value, trail)
    return value


@inlined
def _enqueue(code: int, value: Array, trail: Array, length: int) -> int:
    if value[code >> 1] != UNSET:
        return length
    value[code >> 1] = 1 - (code & 1)
    trail[length] = code
    return length + 1


@kernel
def _propagate(
    indexed: Indexed, not_false: Array, decisions: Array, value: Array, trail: Array
) -> None:
    codes, starts, occurrences, occurrence_starts = indexed
    length = done = decided = 0
    for clause in range(len(not_false)):
        if not_false[clause] == 1:
            length = _enqueue(codes[starts[clause]], value, trail, length)
    while done < length or decided < len(decisions):
        if done == length:
            length = _enqueue(decisions[decided], value, trail, length)
            decided += 1
            continue
        falsified = trail[done] ^ 1
        done += 1
        for place in range(occurrence_starts[falsified], occurrence_starts[falsified + 1]):
            clause = occurrences[place]
            if not_false[clause] > 1:
                not_false[clause] -= 1
                if not_false[clause] == 1:
                    for entry in range(starts[clause], starts[clause + 1]):
                        length = _enqueue(codes[entry], value, trail, length)
