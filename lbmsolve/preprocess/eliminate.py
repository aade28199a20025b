"""Fewer variables and hard clauses, by subsumption and resolution (Eén and Biere, 2005).

Only variables that no soft clause names are resolved away, so every cost stays as it is. This
merges equivalent literals, drops duplicates, and takes out many of an encoder's helper variables.

The work goes in rounds. Each indexes the clauses once, and leaves for the next round any variable
whose index has gone stale.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lbmsolve.logic.clauses import Clauses
from lbmsolve.logic.indexed import Indexed, Int, index_clauses
from lbmsolve.support.arrays import Array, Bools, starts_of
from lbmsolve.support.compile import borrowing_kernel, inlined

_ROUNDS = 16
_MOST_OCCURRENCES, _MOST_PAIRS, _LONGEST_RESOLVENT = 200, 400, 24
# Literals that one step of a round may visit, which keeps it to a fraction of a second.
_EFFORT = 20_000_000
# With more, another round is worth its time only if the last one took out many.
_MANY_CLAUSES = 500_000
_GONE = -1


class Removed(NamedTuple):
    """The clauses that went with each variable, in order, and its literal in each."""

    codes: Array
    starts: Array
    pivots: Array


class _Round(NamedTuple):
    indexed: Indexed
    sizes: Array  # by clause: how many of its literals are left, or _GONE
    changed: Bools  # by variable, since the index was made
    marks: Array  # by code
    is_gate: Bools  # by clause


class _Written(NamedTuple):
    codes: Array
    sizes: Array
    pivots: Array
    counts: Array  # of codes and of clauses


def eliminate(
    clauses: Clauses, is_wanted: Callable[[], bool] = lambda: True
) -> tuple[Clauses, Removed]:
    """Variables keep their numbers. No clause may name a variable twice."""
    soft, hard = clauses.select(~clauses.hard), clauses.select(clauses.hard)
    count = clauses.variable_count
    is_free, pending = np.ones(count, bool), np.ones(count, bool)
    is_free[np.abs(soft.literals) - 1] = False
    removed = _room(3 * len(hard.literals))
    for _ in range(_ROUNDS):
        indexed, sizes = index_clauses(hard), hard.lengths.astype(np.int32)
        marks, is_gate = np.zeros(2 * count, np.int8), np.zeros(len(hard), bool)
        this = _Round(indexed, sizes, np.zeros(count, bool), marks, is_gate)
        _subsume(this, pending)
        occurrences = np.diff(indexed.occurrence_starts).astype(np.int64)
        pairs = occurrences[::2] * occurrences[1::2]
        chosen = np.flatnonzero((pending | this.changed) & is_free & (pairs <= _MOST_PAIRS))
        added = _room(len(hard.literals) + _MOST_PAIRS * _LONGEST_RESOLVENT)
        _resolve_away(this, chosen[np.argsort(pairs[chosen], kind="stable")], added, removed)
        _keep_the_rest(this, kept := _room(len(hard.literals) + len(hard)))
        before = len(hard)
        hard, pending = _as_clauses(kept, count) + _as_clauses(added, count), this.changed
        is_too_slow = before > _MANY_CLAUSES and len(hard) > 0.95 * before
        if pending.sum() <= count // 200 or is_too_slow or not is_wanted():
            break
    length, number = removed.counts
    starts = starts_of(removed.sizes[:number])
    return hard + soft, Removed(removed.codes[:length], starts, removed.pivots[:number])


def _room(size: int) -> _Written:
    codes, sizes, pivots = (np.empty(size, np.int32) for _ in range(3))
    return _Written(codes, sizes, pivots, np.zeros(2, np.int64))


def _as_clauses(written: _Written, variable_count: int) -> Clauses:
    codes, sizes = written.codes[: written.counts[0]], written.sizes[: written.counts[1]]
    literals = ((codes >> 1) + 1) * (1 - 2 * (codes & 1))
    return Clauses.from_flat(literals, starts_of(sizes), variable_count)


@inlined
def _entries(this: _Round, clause: int) -> range:
    first = Int(this.indexed.starts[clause])
    return range(first, first + this.sizes[clause])


@inlined
def _occurrences(this: _Round, code: int) -> range:
    starts = this.indexed.occurrence_starts
    return range(Int(starts[code]), Int(starts[code + 1]))


@inlined
def _occurrence_count(this: _Round, variable: int) -> int:
    starts = this.indexed.occurrence_starts
    return Int(starts[2 * variable + 2]) - Int(starts[2 * variable])


@inlined
def _mark(this: _Round, clause: int, mark: int) -> None:
    for entry in _entries(this, clause):
        this.marks[this.indexed.codes[entry]] = mark


@inlined
def _write(this: _Round, clause: int, out: _Written, pivot: int) -> None:
    for entry in _entries(this, clause):
        out.codes[out.counts[0]] = this.indexed.codes[entry]
        out.counts[0] += 1
    out.sizes[out.counts[1]], out.pivots[out.counts[1]] = this.sizes[clause], pivot
    out.counts[1] += 1


@borrowing_kernel
def _keep_the_rest(this: _Round, kept: _Written) -> None:
    for clause in range(len(this.sizes)):
        if this.sizes[clause] != _GONE:
            _write(this, clause, kept, 0)


@borrowing_kernel
def _subsume(this: _Round, pending: Bools) -> None:
    """Drop each clause that holds another. Shorten one that does but for one opposite literal."""
    codes, starts, effort = this.indexed.codes, this.indexed.occurrence_starts, 0
    for clause in range(len(this.sizes)):
        size, rarest, is_pending = this.sizes[clause], -1, True
        for entry in _entries(this, clause):
            variable = Int(codes[entry]) >> 1
            is_pending &= pending[variable]
            if rarest < 0 or _occurrence_count(this, variable) < _occurrence_count(this, rarest):
                rarest = variable
        if rarest < 0 or not is_pending or _occurrence_count(this, rarest) > _MOST_OCCURRENCES:
            continue
        _mark(this, clause, 1)
        for occurrence in range(Int(starts[2 * rarest]), Int(starts[2 * rarest + 2])):
            other = Int(this.indexed.occurrences[occurrence])
            if other == clause or this.sizes[other] < size:
                continue
            shared, opposed, opposite = 0, 0, 0
            for entry in _entries(this, other):
                shared += this.marks[codes[entry]]
                if this.marks[Int(codes[entry]) ^ 1]:
                    opposed, opposite = opposed + 1, entry
            effort += this.sizes[other]
            if shared == size:
                this.sizes[other] = _GONE
            elif shared == size - 1 and opposed == 1:
                for entry in _entries(this, other):
                    this.changed[Int(codes[entry]) >> 1] = True
                this.sizes[other] -= 1
                codes[opposite] = codes[Int(this.indexed.starts[other]) + this.sizes[other]]
        _mark(this, clause, 0)
        if effort > _EFFORT:
            return


@inlined
def _mark_gate(this: _Round, output: int) -> bool:
    """Look for clauses that make `output` the AND of some literals: one long, the others pairs."""
    codes, occurrences, found = this.indexed.codes, this.indexed.occurrences, _GONE
    for mark in (1, 0):
        for occurrence in _occurrences(this, output ^ 1):
            pair = Int(occurrences[occurrence])
            if this.sizes[pair] == 2:
                first = Int(this.indexed.starts[pair])
                negated_input = Int(codes[first]) ^ Int(codes[first + 1]) ^ output
                this.is_gate[pair] = this.marks[negated_input] == 2
                this.marks[negated_input] = mark
        for occurrence in _occurrences(this, output):
            clause, inputs = Int(occurrences[occurrence]), 0
            for entry in _entries(this, clause):
                inputs += this.marks[codes[entry]]
            if found == _GONE and inputs > 0 and inputs == this.sizes[clause] - 1:
                found, this.is_gate[clause] = clause, True
                for entry in _entries(this, clause):
                    this.marks[codes[entry]] *= 2
    return found != _GONE


@inlined
def _add_resolvent(this: _Round, first: int, second: int, variable: int, out: _Written) -> int:
    """The first clause is marked. Returns the resolvent's size, or _GONE for a tautology."""
    codes, end = this.indexed.codes, out.counts[0]
    for clause in (second, first):
        for entry in _entries(this, clause):
            code = Int(codes[entry])
            if code >> 1 != variable:
                if this.marks[code ^ 1]:
                    return _GONE
                if clause == first or not this.marks[code]:
                    out.codes[end] = code
                    end += 1
    size: int = end - out.counts[0]
    out.sizes[out.counts[1]] = size
    out.counts[0], out.counts[1] = end, out.counts[1] + 1
    return size


@inlined
def _add_resolvents(this: _Round, variable: int, most: int, out: _Written) -> bool:
    """False if they would be more than `most`, or too long."""
    occurrences, has_gate = this.indexed.occurrences, False
    for output in (2 * variable, 2 * variable + 1):
        has_gate = has_gate or _mark_gate(this, output)
    for positive in _occurrences(this, 2 * variable):
        first = Int(occurrences[positive])
        _mark(this, first, 1)
        for negative in _occurrences(this, 2 * variable + 1):
            second = Int(occurrences[negative])
            # Given a gate, the resolvents of its clauses with the others imply all the rest.
            is_needed = not has_gate or this.is_gate[first] != this.is_gate[second]
            if is_needed and most >= 0 and min(this.sizes[first], this.sizes[second]) != _GONE:
                size = _add_resolvent(this, first, second, variable, out)
                most = -1 if size > _LONGEST_RESOLVENT else most - (size != _GONE)
        _mark(this, first, 0)
    return most >= 0


@borrowing_kernel
def _resolve_away(this: _Round, chosen: Array, added: _Written, removed: _Written) -> None:
    occurrences, starts, effort = this.indexed.occurrences, this.indexed.occurrence_starts, 0
    for variable in chosen:
        if this.changed[variable] or effort > _EFFORT:
            continue
        own = range(Int(starts[2 * variable]), Int(starts[2 * variable + 2]))
        count, length = 0, 0
        for occurrence in own:
            if this.sizes[occurrences[occurrence]] != _GONE:
                count, length = count + 1, length + this.sizes[occurrences[occurrence]]
        codes_before, clauses_before = added.counts[0], added.counts[1]
        room = min(len(added.codes) - codes_before, len(added.sizes) - clauses_before)
        if room <= count * _LONGEST_RESOLVENT + length or removed.counts[0] + length > len(
            removed.codes
        ):
            continue
        effort += length * min(count, 20)
        is_worth_it = _add_resolvents(this, variable, count, added)
        if not is_worth_it:
            added.counts[0], added.counts[1] = codes_before, clauses_before
        for occurrence in own:
            clause = Int(occurrences[occurrence])
            this.is_gate[clause] = False
            if is_worth_it and this.sizes[clause] != _GONE:
                is_negative = occurrence >= starts[2 * variable + 1]
                _write(this, clause, removed, 2 * variable + is_negative)
                for entry in _entries(this, clause):
                    this.changed[Int(this.indexed.codes[entry]) >> 1] = True
                this.sizes[clause] = _GONE


@borrowing_kernel
def repair(removed: Removed, values: Bools) -> None:
    """Set the variables that were resolved away so that the clauses removed with them hold."""
    for clause in range(len(removed.pivots) - 1, -1, -1):
        holds = False
        for entry in range(removed.starts[clause], removed.starts[clause + 1]):
            holds |= values[removed.codes[entry] >> 1] != removed.codes[entry] & 1
        if not holds:
            values[removed.pivots[clause] >> 1] = not removed.pivots[clause] & 1
