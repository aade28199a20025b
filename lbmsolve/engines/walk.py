"""A focused walk for hard clauses alone (Balint and Schöning's probSAT).

Each step takes a random violated clause and flips one of its variables, with Boltzmann odds in
the number of clauses that the flip would break.
"""

from typing import NamedTuple

import numpy as np

from lbmsolve.engines.protocol import Progress
from lbmsolve.engines.random_bits import Word, below, fresh_state, next_state
from lbmsolve.logic.indexed import Indexed
from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import kernel

_MOST_BREAKS = 63
# Clause length to the factor by which each break lowers the odds, as published for probSAT.
_BREAK_FACTORS = {4: 2.85, 5: 3.7, 6: 5.1, 7: 5.4}
_ONE, _HALF_WORD, _LOW_HALF = Word(1), Word(32), Word(0xFFFFFFFF)


class _State(NamedTuple):
    value: Array
    # A clause's true literals: their number in the low half, their variables' XOR in the high.
    # So when there is just one, the high half names the variable whose flip breaks the clause.
    tally: Array
    breaks: Array
    violated: Array  # the first `violated_count` entries, in any order
    place: Array  # a violated clause's index in `violated`
    repaired: Array  # scratch, for the clauses that one flip satisfies
    running_odds: Array  # scratch, for one clause


class Walk:
    def __init__(self, indexed: Indexed, value: Array, rng: np.random.Generator) -> None:
        self._indexed, self._rng = indexed, rng
        lengths = np.diff(indexed.starts)
        self._odds = _odds_by_breaks(float(lengths.mean()))
        self._state = _State(
            value=value,
            tally=np.zeros(len(lengths), np.uint64),
            breaks=np.zeros(len(value), np.uint32),
            violated=np.empty(len(lengths) + 1, np.uint32),
            place=np.empty(len(lengths), np.uint32),
            repaired=np.empty(np.diff(indexed.holder_starts).max() + 1, np.uint32),
            running_odds=np.empty(lengths.max(), np.float32),
        )
        self.violated_count = _count(indexed, self._state)
        self._reported = False

    def advance(self, steps: int, steps_left: float) -> Progress:
        self.violated_count, flips = _flip(
            self._indexed,
            self._state,
            self._odds,
            self.violated_count,
            steps,
            fresh_state(self._rng),
        )
        if self.violated_count or self._reported:
            return Progress(steps, None)
        self._reported = True
        return Progress(max(flips, 1), self._state.value.astype(bool))


def _odds_by_breaks(mean_length: float) -> Array:
    breaks = np.arange(_MOST_BREAKS + 1)
    if mean_length < 3.5:
        odds = (0.9 + breaks) ** -2.06
    else:
        odds = (
            np.interp(mean_length, list(_BREAK_FACTORS), list(_BREAK_FACTORS.values())) ** -breaks
        )
    floored: Array = np.maximum(odds, 1e-30).astype(np.float32)
    return floored


@kernel
def _count(indexed: Indexed, state: _State) -> int:
    codes, starts = indexed.codes, indexed.starts
    violated_count = 0
    for clause in range(len(state.tally)):
        tally = Word(0)
        for entry in range(starts[clause], starts[clause + 1]):
            variable = Word(codes[entry]) >> _ONE
            true = Word(state.value[variable] != codes[entry] & 1)
            tally = (tally + true) ^ (true * variable << _HALF_WORD)
        state.tally[clause] = tally
        if tally == 0:
            state.violated[violated_count], state.place[clause] = clause, violated_count
            violated_count += 1
        elif tally & _LOW_HALF == _ONE:
            state.breaks[tally >> _HALF_WORD] += 1
    return violated_count


@kernel
def _flip(
    indexed: Indexed, state: _State, odds: Array, violated_count: int, steps: int, random: Word
) -> tuple[int, int]:
    """Returns the number of violated clauses and of flips.

    Mispredicted branches would be most of the cost, so the loops over a literal's clauses have
    none: they store every time, and count the store only if it was due.
    """
    codes, starts, holders, holder_starts = indexed
    value, tally, breaks, violated, place, repaired, running_odds = state
    count = Word(violated_count)
    for step in range(steps):
        if count == 0:
            return 0, step
        random = next_state(random)
        clause = Word(violated[below(random, count)])
        first = Word(starts[clause])
        length = Word(starts[clause + _ONE]) - first
        total = np.float32(0)
        for offset in range(length):
            total += odds[
                min(Word(breaks[Word(codes[first + offset]) >> _ONE]), Word(_MOST_BREAKS))
            ]
            running_odds[offset] = total
        draw = total * np.float32((random >> Word(12)) & Word(0xFFFFF)) * np.float32(2.0**-20)
        chosen = first
        for offset in range(length - _ONE):
            chosen += Word(running_odds[offset] <= draw)

        code = Word(codes[chosen])
        variable = code >> _ONE
        mark = variable << _HALF_WORD
        value[variable] ^= 1
        repaired_count = Word(0)
        for entry in range(holder_starts[code], holder_starts[code + _ONE]):
            holder = holders[entry]
            before = tally[holder]
            tally[holder] = (before + _ONE) ^ mark
            repaired[repaired_count] = holder
            repaired_count += Word(before == 0)
            critical = Word(before & _LOW_HALF == _ONE)
            breaks[(before >> _HALF_WORD) * critical] -= critical
        code ^= _ONE
        old_count = count
        for entry in range(holder_starts[code], holder_starts[code + _ONE]):
            holder = holders[entry]
            after = (tally[holder] - _ONE) ^ mark
            tally[holder] = after
            violated[count], place[holder] = holder, count
            count += Word(after == 0)
            critical = Word(after & _LOW_HALF == _ONE)
            breaks[(after >> _HALF_WORD) * critical] += critical
        breaks[variable] += repaired_count - (count - old_count)
        for index in range(repaired_count):
            count -= _ONE
            gap, last = place[repaired[index]], violated[count]
            violated[gap], place[last] = last, gap
    return np.intp(count).item(), steps
