"""Taking the good parts of many chains into one (Möbius and others' partial transcription).

The variables in which a chain differs from the assignment fall into groups that share no term
that matters. Each group changes the cost on its own, so each is adopted if it does no harm. On a
large, loosely knit problem every chain is the best somewhere.
"""

import numpy as np

from lbmsolve.logic.indexed import Indexed
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.compile import kernel
from lbmsolve.support.random_bits import Word

_ONE = Word(1)
# A variable's state is its value, plus these bits.
_DIFFERS, _GROUPED = 2, 4
# What a literal does if its group is adopted: 1 << (its truth + its variable's _DIFFERS).
_STAYS_TRUE, _TURNS_TRUE, _TURNS_FALSE = 2, 4, 8


def adopt_gains(indexed: Indexed, hard: Bools, weights: Array, values: Bools, donor: Bools) -> int:
    """Move `values`, which satisfy the hard clauses, towards `donor`. Returns the cost saved."""
    state = values.view(np.uint8) + (values != donor).view(np.uint8) * np.uint8(_DIFFERS)
    group = np.empty(len(values) + 1, np.uint32)
    return int(_adopt(indexed, hard, weights, values, state, group, np.zeros(len(weights), bool)))


@kernel
def _adopt(
    indexed: Indexed,
    hard: Bools,
    weights: Array,
    values: Bools,
    state: Array,
    group: Array,
    met: Bools,
) -> Word:
    codes, starts, occurrences, occurrence_starts = indexed
    saved = Word(0)
    for seed in range(len(values)):
        if state[seed] & (_DIFFERS | _GROUPED) != _DIFFERS:
            continue
        state[seed] |= _GROUPED
        group[0], size, visited = seed, _ONE, Word(0)
        gain, loss, breaks_hard = Word(0), Word(0), False
        while visited < size:
            variable = Word(group[visited])
            visited += _ONE
            first_code = variable + variable
            for entry in range(
                occurrence_starts[first_code], occurrence_starts[first_code + Word(2)]
            ):
                clause = Word(occurrences[entry])
                if met[clause]:
                    continue
                met[clause] = True
                begin, end = Word(starts[clause]), Word(starts[clause + _ONE])
                if clause >= len(hard):  # A coupling changes if just one of its ends does.
                    other = Word(codes[begin] ^ codes[begin + _ONE]) >> _ONE ^ variable
                    if not state[other] & _DIFFERS:
                        signs = codes[begin] ^ codes[begin + _ONE]
                        differ = Word((state[variable] ^ state[other] ^ signs) & 1)
                        gain += weights[clause] * (_ONE - differ)
                        loss += weights[clause] * differ
                    elif not state[other] & _GROUPED:
                        group[size], size = other, size + _ONE
                        state[other] |= _GROUPED
                    continue
                seen = 0
                for place in range(begin, end):
                    other = Word(codes[place]) >> _ONE
                    seen |= 1 << ((state[other] ^ (codes[place] & 1)) & 3)
                if seen & _STAYS_TRUE:
                    continue
                for place in range(begin, end):
                    other = Word(codes[place]) >> _ONE
                    joins = state[other] & (_DIFFERS | _GROUPED) == _DIFFERS
                    group[size] = other
                    size += Word(joins)
                    state[other] |= _GROUPED * joins
                gain += weights[clause] * Word(seen & _TURNS_FALSE == 0)
                loss += weights[clause] * Word(seen & _TURNS_TRUE == 0)
                breaks_hard |= hard[clause] & (seen & _TURNS_TRUE == 0)
        if gain >= loss and not breaks_hard:
            saved += gain - loss
            for index in range(size):
                values[group[index]] = not values[group[index]]
    return saved
