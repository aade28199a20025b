"""What propagation and a SAT solver can tell about a formula without changing its worlds.

These are the count-preserving techniques of Lagniez and Marquis (2014): failed literals,
equivalences, the backbone and vivification; and Padoa's test for defined variables (Lagniez, Lonca
and Marquis 2016). Each is a generator that yields the work of a slice, and returns a formula.
"""

from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any

import numpy as np

from lbmsolve.counting.dnnf.cdcl import (
    ASSIGNED,
    CLAUSES,
    DELETED,
    FULL,
    NO_CLAUSE,
    ORIGINAL,
    SATISFIED,
    UNDECIDED,
    WORK,
    Cdcl,
    assert_units,
    assign,
    decide,
    propagate,
    solve,
    store,
    undo,
)
from lbmsolve.counting.dnnf.clause_store import new_cdcl, tidied
from lbmsolve.counting.dnnf.formula import ALWAYS, DEFINED, HIDDEN, NEVER, Formula
from lbmsolve.support.arrays import Array, Bools, row_sums, starts_of
from lbmsolve.support.compile import borrowing_kernel, inlined

SLICE = 5_000_000  # work between two returns to Python
Simplifying = Generator[int, None, Formula]
_REFUTED = -1
_EITHER = 2  # in place of a sign: both have been seen


def _in_slices(
    cdcl: Cdcl, kernel: Callable[..., int], end: int, work: int, *arguments: Any
) -> Generator[int, None, Cdcl | None]:
    """Call a kernel that goes from a position towards `end`. None if it refutes the clauses."""
    position, limit = 0, cdcl.now[WORK] + work
    while True:
        before = int(cdcl.now[WORK])
        position = kernel(cdcl, position, min(before + SLICE, limit), *arguments)
        yield int(cdcl.now[WORK]) - before
        if position == _REFUTED:
            return None
        cdcl = tidied(cdcl)
        if position == end or cdcl.now[WORK] >= limit:
            return cdcl


def probed(formula: Formula, work: int, solver_work: int = 0) -> Simplifying:
    """Without the variables found to be fixed, or equal to another."""
    count = formula.variable_count
    cdcl: Cdcl | None = new_cdcl(count, formula.codes, formula.starts)
    occurring = np.flatnonzero(np.bincount(formula.codes >> 1)).astype(np.uint32)
    if cdcl and solver_work:
        signs = np.full(count, -1, np.int8)
        cdcl = yield from _in_slices(cdcl, _backbone, len(occurring), solver_work, occurring, signs)
    targets = 2 * np.arange(count)
    if cdcl:
        stamps, common = np.full(2 * count, -1), np.empty(count, np.int64)
        cdcl = yield from _in_slices(cdcl, _probe, count, work, targets, stamps, common)
    if cdcl is None:
        return formula.refuted()
    value = cdcl.value[::2]
    targets = np.where(value == 0, targets, np.where(value > 0, ALWAYS, NEVER))
    while True:
        further = np.append(targets, ALWAYS)[targets >> 1] ^ (targets & 1)
        if (further == targets).all():
            break
        targets = further
    return formula if (targets == 2 * np.arange(count)).all() else formula.substituted(targets)


@inlined
def _settle(cdcl: Cdcl) -> bool:
    """Propagate at level 0. Returns whether the clauses may still have a model."""
    return assert_units(cdcl, 0) == NO_CLAUSE and propagate(cdcl) == NO_CLAUSE


@borrowing_kernel
def _probe(cdcl: Cdcl, first: int, limit: int, targets: Array, stamps: Array, common: Array) -> int:
    """Try each variable both ways: what both imply is fixed, and what follows it is equal."""
    now, variable, unsettled = cdcl.now, first, True
    while True:
        if unsettled and not _settle(cdcl):
            return _REFUTED
        if variable == len(targets) or now[WORK] >= limit:
            return variable
        assigned, found = now[ASSIGNED], 0
        for code in range(2 * variable, 2 * variable + 2):
            if cdcl.value[code] or targets[variable] != 2 * variable:
                break
            decide(cdcl, code)
            if propagate(cdcl) != NO_CLAUSE:
                undo(cdcl, assigned, 0)
                common[0], found = code ^ 1, 1
                break
            for implied in cdcl.trail[assigned + 1 : now[ASSIGNED]]:
                if not code & 1:
                    stamps[implied] = variable
                elif stamps[implied] == variable:
                    common[found] = implied
                    found += 1
                elif stamps[implied ^ 1] == variable and targets[implied >> 1] == implied & ~1:
                    targets[implied >> 1] = code ^ (implied & 1)
            undo(cdcl, assigned, 0)
        for code in common[:found]:
            assign(cdcl, code, NO_CLAUSE)
        variable, unsettled = variable + 1, found > 0


@borrowing_kernel
def _backbone(cdcl: Cdcl, first: int, limit: int, scope: Array, signs: Array) -> int:
    """Seek a model with the value that each variable has not had yet. With none, it is fixed."""
    now, place = cdcl.now, first
    while True:
        if not _settle(cdcl):
            return _REFUTED
        while place < len(scope) and (
            signs[scope[place]] == _EITHER or cdcl.value[2 * scope[place]]
        ):
            place += 1
        if place == len(scope) or now[WORK] >= limit or now[FULL]:
            return place
        assigned, sign = now[ASSIGNED], signs[scope[place]]
        if sign >= 0:
            decide(cdcl, 2 * scope[place] + 1 - sign)
        outcome = solve(cdcl, scope, limit)
        undo(cdcl, assigned, 0)
        if outcome == SATISFIED:
            now[WORK] += 2 * len(scope)
            for variable in scope:
                if signs[variable] < 0:
                    signs[variable] = cdcl.phase[variable]
                elif signs[variable] != cdcl.phase[variable]:
                    signs[variable] = _EITHER
                # Aim for new values, but only some: far from the last model the next is hard.
                if signs[variable] != _EITHER and (variable + place) % 4 == 0:
                    cdcl.phase[variable] ^= 1
        elif outcome != UNDECIDED:
            if sign < 0:
                return _REFUTED
            assign(cdcl, 2 * scope[place] + sign, NO_CLAUSE)


def vivified(formula: Formula, work: int) -> Simplifying:
    """Without the clauses and literals that propagation shows to be redundant."""
    cdcl = new_cdcl(formula.variable_count, formula.codes, formula.starts)
    order = np.argsort(-formula.lengths, kind="stable")
    # A literal that occurs often is likelier to imply the others.
    owners = np.repeat(np.arange(formula.clause_count), formula.lengths)
    rarity = -np.bincount(formula.codes)[formula.codes]
    places = np.argsort((owners << 32) + rarity, kind="stable")
    needed = np.ones(len(places), bool)
    arguments = order, formula.codes[places], needed
    if not (yield from _in_slices(cdcl, _vivify, len(order), work, *arguments)):
        return formula.refuted()
    keep = cdcl.glue[: formula.clause_count] != DELETED
    needed[places] = needed.copy()
    needed &= keep[owners]
    lengths = row_sums(needed, formula.starts)[keep]
    return replace(formula, codes=formula.codes[needed], starts=starts_of(lengths))


@borrowing_kernel
def _vivify(cdcl: Cdcl, first: int, limit: int, order: Array, codes: Array, needed: Bools) -> int:
    """Falsify a clause's literals in turn, and see what the other clauses make of the rest."""
    if not _settle(cdcl):
        return _REFUTED
    now, assigned = cdcl.now, cdcl.now[ASSIGNED]
    for place in range(first, len(order)):
        if now[WORK] >= limit:
            return place
        clause = order[place]
        cdcl.glue[clause], implied = DELETED, False
        for entry in range(cdcl.starts[clause], cdcl.starts[clause + 1]):
            code = codes[entry]
            if cdcl.value[code] < 0:
                needed[entry] = False
            elif cdcl.value[code] > 0:
                # At level 0 it may be this very clause that made the literal true.
                implied = cdcl.level[code >> 1] > 0
                break
            else:
                decide(cdcl, code ^ 1)
                implied = propagate(cdcl) != NO_CLAUSE
                if implied:
                    break
        undo(cdcl, assigned, 0)
        if not implied:
            cdcl.glue[clause] = ORIGINAL
    return len(order)


def with_definitions(formula: Formula, work: int) -> Simplifying:
    """With the hidden variables that the others determine marked as defined.

    They are those on which two models cannot differ if they agree on the variables that count.
    """
    count, hidden = formula.variable_count, np.flatnonzero(formula.roles == HIDDEN)
    twins = np.arange(count)
    twins[hidden] = count + np.arange(len(hidden))
    copied = 2 * twins[formula.codes >> 1] + (formula.codes & 1)
    differs = row_sums(copied != formula.codes, formula.starts) > 0
    both = formula.with_clauses(
        np.ones(formula.clause_count, bool),
        copied[np.repeat(differs, formula.lengths)],
        formula.lengths[differs],
    )
    cdcl = new_cdcl(count + len(hidden), both.codes, both.starts)
    order = hidden[np.argsort(_distances(formula)[hidden], kind="stable")]
    verdicts, scope = np.zeros(count, np.int8), np.arange(count + len(hidden), dtype=np.uint32)
    if not (yield from _in_slices(cdcl, _padoa, len(order), work, order, twins, scope, verdicts)):
        return formula.refuted()
    return replace(formula, roles=np.where(verdicts > 0, DEFINED, formula.roles).astype(np.uint8))


def _distances(formula: Formula, most: int = 200) -> Array:
    """By variable, the round in which it is the only one of some clause not yet reached."""
    rounds = np.where(formula.roles == HIDDEN, most, 0)
    variables = formula.codes >> 1
    for turn in range(1, min(most, 2 + 10_000_000 // (len(variables) + 1))):
        unreached = rounds[variables] == most
        last = unreached & np.repeat(row_sums(unreached, formula.starts) == 1, formula.lengths)
        if not last.any():
            break
        rounds[variables[last]] = turn
    return rounds


@borrowing_kernel
def _padoa(
    cdcl: Cdcl, first: int, limit: int, order: Array, twins: Array, scope: Array, verdicts: Array
) -> int:
    now, place = cdcl.now, first
    while True:
        if not _settle(cdcl):
            return _REFUTED
        while place < len(order) and verdicts[order[place]]:
            place += 1
        if place == len(order) or now[WORK] >= limit or now[FULL]:
            return place
        variable, assigned = order[place], now[ASSIGNED]
        true, false = 2 * variable, 2 * twins[variable] + 1
        if cdcl.value[true] or cdcl.value[false]:
            verdicts[variable] = 1
            continue
        decide(cdcl, true)
        assign(cdcl, false, NO_CLAUSE)
        outcome = solve(cdcl, scope, limit)
        undo(cdcl, assigned, 0)
        if outcome == SATISFIED:
            for other in order[place:]:
                if cdcl.phase[other] != cdcl.phase[twins[other]]:
                    verdicts[other] = -1
        elif outcome != UNDECIDED:
            verdicts[variable] = 1
            for sign in range(2):
                start = cdcl.starts[now[CLAUSES]]
                cdcl.codes[start], cdcl.codes[start + 1] = true ^ sign, false ^ sign
                store(cdcl, start + 2, 1)


def find_model(formula: Formula, assumed: Array, first_signs: Array, work: int) -> Array | None:
    """By variable, the low bit of its code in a model with these literals, if one is found."""
    count = formula.variable_count
    both = formula.with_clauses(np.ones(formula.clause_count, bool), assumed, np.ones_like(assumed))
    cdcl, scope = new_cdcl(count, both.codes, both.starts), np.arange(count, dtype=np.uint32)
    cdcl.phase[:] = first_signs
    outcome = UNDECIDED
    while outcome == UNDECIDED and cdcl.now[WORK] < work:
        cdcl = tidied(cdcl)
        outcome = _solve_afresh(cdcl, scope, work)
    return (cdcl.value[::2] < 0).astype(int) if outcome == SATISFIED else None


@borrowing_kernel
def _solve_afresh(cdcl: Cdcl, scope: Array, limit: int) -> int:
    undo(cdcl, 0, 0)
    conflict = assert_units(cdcl, 0)
    return solve(cdcl, scope, limit) if conflict == NO_CLAUSE else conflict
