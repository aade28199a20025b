"""Splitting what is left of a formula into components, and naming each for the cache.

A component is a sorted list of variables and one of clauses with three literals or more. Its
variables and the clauses that have lost a literal determine it (Thurley 2006), so those are its
key. Learned clauses play no part.
"""

from typing import NamedTuple

import numpy as np

from lbmsolve.counting.dnnf.cdcl import WORK, Cdcl, variable_of
from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import inlined

# Columns of `Components.table`: where in the pool its variables and clauses start, and end.
VARIABLES, CLAUSE_LIST, STOP = range(3)


class Components(NamedTuple):
    table: Array  # a stack of those that are waiting or being compiled
    pool: Array  # a clause is entered as twice its number, plus 1 if it has lost a literal
    neighbours: Array  # by variable, the later ones with which it shares a binary clause
    neighbour_starts: Array
    occurrences: Array  # by variable, in the clauses of its component
    parents: Array  # a union-find forest, in which a root is its tree's first variable
    scratch: Array


@inlined
def _root(parents: Array, variable: int) -> int:
    while parents[variable] != variable:
        parents[variable] = parents[parents[variable]]
        variable = parents[variable] + 0
    return variable


@inlined
def _join(parents: Array, root: int, variable: int) -> int:
    if parents[variable] == root:
        return root
    other = _root(parents, variable)
    parents[max(root, other)] = parents[variable] = min(root, other)
    return min(root, other)


@inlined
def _connect(parts: Components, cdcl: Cdcl, whole: int) -> int:
    """Join the variables of each unsatisfied clause. The long ones are listed in `scratch`."""
    pool, parents, occurrences = parts.pool, parts.parents, parts.occurrences
    value, codes = cdcl.value, cdcl.codes
    variables = pool[parts.table[whole, VARIABLES] : parts.table[whole, CLAUSE_LIST]]
    clauses = pool[parts.table[whole, CLAUSE_LIST] : parts.table[whole, STOP]]
    listed, work = 0, 40 + 3 * len(variables) + 2 * len(clauses)
    for variable in variables:
        parents[variable], occurrences[variable] = variable, 0
    for variable in variables:
        if value[2 * variable] == 0:
            root, found = _root(parents, variable + 0), 0
            first, end = parts.neighbour_starts[variable], parts.neighbour_starts[variable + 1]
            for other in parts.neighbours[first:end]:
                if value[2 * other] == 0:
                    root = _join(parents, root, other + 0)
                    occurrences[other] += 1
                    found += 1
            occurrences[variable] += found
            work += (end - first) >> 1
    for entry in clauses:
        literals = codes[cdcl.starts[entry >> 1] : cdcl.starts[(entry >> 1) + 1]]
        shortened, root = 0, -1
        for code in literals:
            if value[code] > 0:
                break
            shortened |= value[code]
        else:
            for code in literals:
                if value[code] == 0:
                    occurrences[code >> 1] += 1
                    if root < 0:
                        root = _root(parents, variable_of(code))
                    else:
                        root = _join(parents, root, variable_of(code))
            parts.scratch[listed], parts.scratch[listed + 1] = entry | (shortened & 1), root
            listed += 2
            work += len(literals)
    cdcl.now[WORK] += work
    return listed


@inlined
def split(parts: Components, cdcl: Cdcl, whole: int, first: int, top: int) -> tuple[int, int]:
    """Stack the components of `whole` from row `first` and place `top`, and return both ends.

    The largest goes lowest, to be compiled last. Variables in none have no occurrences.
    """
    table, pool, parents, scratch = parts.table, parts.pool, parts.parents, parts.scratch
    listed = _connect(parts, cdcl, whole)
    variables = pool[table[whole, VARIABLES] : table[whole, CLAUSE_LIST]]
    end = first
    # A variable's parent comes before it, and by then holds the row of its component.
    for variable in variables:
        if parts.occurrences[variable]:
            if parents[variable] == variable:
                parents[variable] = end
                table[end, CLAUSE_LIST] = table[end, STOP] = 0
                end += 1
            else:
                parents[variable] = parents[parents[variable]]
            table[parents[variable], CLAUSE_LIST] += 1
    for place in range(0, listed, 2):
        table[parents[scratch[place + 1]], STOP] += 1
    largest, most = first, 0
    for row in range(first, end):
        variable_count, clause_count = table[row, CLAUSE_LIST], table[row, STOP]
        if variable_count > most:
            largest, most = row, variable_count
        table[row, VARIABLES] = table[row, CLAUSE_LIST] = top
        table[row, STOP] = top + variable_count
        top += variable_count + clause_count
    for variable in variables:
        if parts.occurrences[variable]:
            row = parents[variable]
            pool[table[row, CLAUSE_LIST]] = variable
            table[row, CLAUSE_LIST] += 1
    for place in range(0, listed, 2):
        row = parents[scratch[place + 1]]
        pool[table[row, STOP]] = scratch[place]
        table[row, STOP] += 1
    for column in range(3):
        table[first, column], table[largest, column] = table[largest, column], table[first, column]
    return end, top


@inlined
def _put(pool: Array, end: int, word: int, number: int) -> tuple[int, int]:
    """Append a number, 7 bits to a byte. `word` holds the unwritten bytes after a leading 1."""
    while True:
        word = word << 8 | (number & 127) | (128 if number > 127 else 0)
        if word >> 32:
            pool[end] = word & 0xFFFFFFFF
            end, word = end + 1, 1
        number >>= 7
        if number == 0:
            return end, word


@inlined
def write_key(parts: Components, row: int, top: int) -> tuple[int, int]:
    """Write a component's key into the pool at `top`. Returns where it ends, and its hash.

    The key is the lengths of the gaps and runs of its variables, a zero, and the gaps between its
    shortened clauses.
    """
    pool, table = parts.pool, parts.table
    end, word, run_start, expected = top, 1, -1, -1
    for variable in pool[table[row, VARIABLES] : table[row, CLAUSE_LIST]]:
        if variable != expected:
            if expected >= 0:
                end, word = _put(pool, end, word, expected - run_start)
            end, word = _put(pool, end, word, variable - expected)
            run_start = variable + 0
        expected = variable + 1
    end, word = _put(pool, end, word, expected - run_start)
    end, word = _put(pool, end, word, 0)
    previous = -1
    for entry in pool[table[row, CLAUSE_LIST] : table[row, STOP]]:
        if entry & 1:
            end, word = _put(pool, end, word, (entry >> 1) - previous)
            previous = (entry + 0) >> 1
    pool[end] = word
    digest = np.uint64(0)
    for each in pool[top : end + 1]:
        digest = (digest ^ np.uint64(each)) * np.uint64(0x9E3779B97F4A7C15)
        digest ^= digest >> np.uint64(29)
    return end + 1, np.int64(digest >> np.uint64(32))  # type: ignore[return-value]
