"""A focused walk for hard clauses alone (Balint and Schöning's probSAT).

Each step takes a random violated clause and flips one of its variables, with Boltzmann odds in
the number of clauses that the flip would break.
"""

from typing import NamedTuple

import numpy as np

from lbmsolve.engines.protocol import Progress
from lbmsolve.logic.indexed import Indexed
from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import inlined, kernel
from lbmsolve.support.prefetch import prefetch
from lbmsolve.support.random_bits import Word, below, fresh_state, next_state

_MOST_BREAKS = 63
# Clause length to the factor by which each break lowers the odds, as published for probSAT.
_BREAK_FACTORS = {4: 2.85, 5: 3.7, 6: 5.1, 7: 5.4}
_ONE, _HALF_WORD, _LOW_HALF = Word(1), Word(32), Word(0xFFFFFFFF)
_MINUS_ONE = Word(2**64 - 1)
# With this many, it pays to find first the few clauses that are close to being violated.
_MANY_OCCURRENCES = Word(32)
_MANY_VIOLATED = Word(256)


class _State(NamedTuple):
    value: Array
    # A clause's true literals: their number in the low half, their variables' XOR in the high.
    # So when there is just one, the high half names the variable whose flip breaks the clause.
    tally: Array
    breaks: Array
    violated: Array  # the first `violated_count` entries, in any order
    place: Array  # a violated clause's index in `violated`
    repaired: Array  # scratch, for the clauses that one flip satisfies
    sifted: Array  # scratch, for the clauses whose breaks one flip changes
    running_odds: Array  # scratch, for one clause


class Walk:
    def __init__(self, indexed: Indexed, value: Array, rng: np.random.Generator) -> None:
        self._indexed, self._rng = indexed, rng
        lengths = np.diff(indexed.starts)
        most_occurrences = np.diff(indexed.occurrence_starts).max()
        self._odds = _odds_by_breaks(float(lengths.mean()))
        self._state = _State(
            value=value,
            tally=np.zeros(len(lengths), np.uint64),
            breaks=np.zeros(len(value), np.uint32),
            violated=np.empty(len(lengths) + 1, np.uint32),
            place=np.empty(len(lengths), np.uint32),
            repaired=np.empty(most_occurrences + 1, np.uint32),
            sifted=np.empty(most_occurrences + 1, np.uint32),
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


@inlined
def _sift(
    state: _State, occurrences: Array, begin: Word, end: Word, mark: Word, change: Word, few: Word
) -> Word:
    """Update the clauses with more than `few` true literals, and list the rest in `sifted`."""
    count = Word(0)
    for entry in range(begin, end):
        clause = occurrences[entry]
        before = state.tally[clause]
        is_close = before & _LOW_HALF <= few
        state.tally[clause] = before if is_close else (before + change) ^ mark
        state.sifted[count] = clause
        count += Word(is_close)
    return count


@inlined
def _add_true(state: _State, occurrences: Array, begin: Word, end: Word, mark: Word) -> Word:
    """Returns how many of the clauses were violated, and lists them in `repaired`."""
    count = Word(0)
    for entry in range(begin, end):
        clause = occurrences[entry]
        before = state.tally[clause]
        state.tally[clause] = (before + _ONE) ^ mark
        state.repaired[count] = clause
        count += Word(before == 0)
        critical = Word(before & _LOW_HALF == _ONE)
        state.breaks[(before >> _HALF_WORD) * critical] -= critical
    return count


@inlined
def _remove_true(
    state: _State, occurrences: Array, begin: Word, end: Word, mark: Word, violated_count: Word
) -> Word:
    for entry in range(begin, end):
        clause = occurrences[entry]
        after = (state.tally[clause] - _ONE) ^ mark
        state.tally[clause] = after
        state.violated[violated_count] = clause
        violated_count += Word(after == 0)
        critical = Word(after & _LOW_HALF == _ONE)
        state.breaks[(after >> _HALF_WORD) * critical] += critical
    return violated_count


@kernel
def _flip(
    indexed: Indexed, state: _State, odds: Array, violated_count: int, steps: int, random: Word
) -> tuple[int, int]:
    """Returns the number of violated clauses and of flips.

    Mispredicted branches would be most of the cost, so the loops over a literal's clauses have
    none: they store every time, and count the store only if it was due.
    """
    codes, starts, occurrences, occurrence_starts = indexed
    value, _, breaks, violated, place, repaired, sifted, running_odds = state
    count, upcoming = Word(violated_count), _MINUS_ONE
    for step in range(steps):
        if count == 0:
            return 0, step
        random = next_state(random)
        if upcoming >= count:
            upcoming = below(random, count)
        clause = Word(violated[upcoming])
        # Among many violated clauses the next can be drawn a step early, and fetched meanwhile.
        upcoming = below(next_state(random), count) if count > _MANY_VIOLATED else _MINUS_ONE
        if count > _MANY_VIOLATED:
            prefetch(codes, starts[violated[upcoming]])
            for entry in range(starts[clause], starts[clause + _ONE]):
                prefetch(occurrences, occurrence_starts[codes[entry]])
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
        begin, end = Word(occurrence_starts[code]), Word(occurrence_starts[code + _ONE])
        if end - begin < _MANY_OCCURRENCES:
            repaired_count = _add_true(state, occurrences, begin, end, mark)
        else:
            end = _sift(state, occurrences, begin, end, mark, _ONE, _ONE)
            repaired_count = _add_true(state, sifted, Word(0), end, mark)
        code ^= _ONE
        old_count = count
        begin, end = Word(occurrence_starts[code]), Word(occurrence_starts[code + _ONE])
        if end - begin < _MANY_OCCURRENCES:
            count = _remove_true(state, occurrences, begin, end, mark, count)
        else:
            end = _sift(state, occurrences, begin, end, mark, _MINUS_ONE, Word(2))
            count = _remove_true(state, sifted, Word(0), end, mark, count)
        for index in range(old_count, count):
            place[violated[index]] = index
        breaks[variable] += repaired_count - (count - old_count)
        for index in range(repaired_count):
            count -= _ONE
            gap, last = place[repaired[index]], violated[count]
            violated[gap], place[last] = last, gap
    return np.intp(count).item(), steps
