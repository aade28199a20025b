"""The compiler's search: decide a variable, propagate, split into components, and cache each.

The trace of that search is a decision-DNNF (Huang and Darwiche 2005). Branching mixes a tree
decomposition with occurrence counts and conflict activity (Korhonen and Järvisalo 2021).

A learned clause holds only for the whole formula, so it can cut models from one component when
another, still waiting, has none (Sang, Bacchus, Beame, Kautz and Pitassi 2004). That branch is then
bound to be refuted. Nodes and cache entries are kept as stacks, and a refuted branch pops all that
it made, so nothing wrong outlives it.
"""

from typing import NamedTuple

from lbmsolve.counting.dnnf.cdcl import (
    ASSIGNED,
    CONFLICTS,
    FULL,
    LEVEL,
    NO_CLAUSE,
    SATISFIED,
    UNDECIDED,
    UNITS,
    WORK,
    Cdcl,
    assert_learned,
    assert_units,
    decide,
    highest_level,
    learn,
    propagate,
    solve,
    undo,
)
from lbmsolve.counting.dnnf.components import (
    CLAUSE_LIST,
    STOP,
    VARIABLES,
    Components,
    split,
    write_key,
)
from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import borrowing_kernel, inlined

# Places in `Search.at`. The first five are the heights of stacks.
ROWS, POOL, PENDING, NODES, ENTRIES, DEPTH, IS_SPLIT, FIRST_NODE, TRUE = range(9)
CHECKS, LAST_ENTRIES, CLOCK = range(9, 12)
# Columns of `Search.frames`. The first five are those heights when the present branch began.
STAGE, DECISION, OLD_ASSIGNED, OLD_LEVEL, KNOWN_UNITS, OLD_PENDING, KEY, DIGEST = range(5, 13)
# Stages. When the first branch is refuted, what was learned takes the decision's place.
FIRST, SECOND, ONLY = range(3)
# Columns of `Search.entries`. Entry 0 is not used, and each key ends where the next begins.
KEY_END, HASH, NEXT, SLOT, LAST_HIT = range(5)
# Why the kernel returned.
PAUSED, NEEDS_ROOM, FINISHED, REFUTED = range(4)
NEVER = -1e300  # the priority of a variable that must not be decided

_ACTIVITY = 30.0  # what a part in the last conflict counts for, against one occurrence
_CHECKS = 2  # branches that the SAT solver checks for each conflict
_MAX_CHECKS = 50


class Search(NamedTuple):
    at: Array
    frames: Array  # one for each component being compiled
    pending: Array  # the slots of their branches so far
    starts: Array  # of the circuit: see `Wiring`
    slots: Array
    entries: Array
    keys: Array
    buckets: Array
    leaves: Array  # by variable, the slots for being true, false and free
    priorities: Array  # by variable
    first_signs: Array  # by variable, the low bit of the literal to try first


@inlined
def _has_room(search: Search, parts: Components) -> bool:
    at, variables, size = search.at, len(search.leaves), len(parts.scratch)
    return bool(
        at[POOL] + 2 * size <= len(parts.pool)
        and at[PENDING] + variables + 2 <= len(search.pending)
        and 2 * at[NODES] + 3 <= len(search.starts)
        and search.starts[2 * at[NODES]] + 2 * variables + 2 <= len(search.slots)
        and at[ENTRIES] < len(search.entries)
        and search.entries[at[ENTRIES] - 1, KEY_END] + 2 * size <= len(search.keys)
    )


@inlined
def _push(search: Search, slot: int) -> None:
    if slot != search.at[TRUE]:
        search.pending[search.at[PENDING]] = slot
        search.at[PENDING] += 1


@inlined
def _look_up(search: Search, key: Array, digest: int) -> int:
    entries = search.entries
    entry: int = search.buckets[digest & (len(search.buckets) - 1)] + 0
    while entry:
        start = entries[entry - 1, KEY_END] + 0
        if entries[entry, HASH] == digest and entries[entry, KEY_END] - start == len(key):
            for offset in range(len(key)):
                if search.keys[start + offset] != key[offset]:
                    break
            else:
                return entry
        entry = entries[entry, NEXT] + 0
    return 0


@inlined
def _link(search: Search, entry: int) -> None:
    bucket = search.entries[entry, HASH] & (len(search.buckets) - 1)
    search.entries[entry, NEXT], search.buckets[bucket] = search.buckets[bucket], entry


@inlined
def _remember(search: Search, key: Array, digest: int, slot: int) -> None:
    entries, entry = search.entries, search.at[ENTRIES]
    search.at[ENTRIES] += 1
    start = entries[entry - 1, KEY_END] + 0
    for offset in range(len(key)):
        search.keys[start + offset] = key[offset]
    entries[entry, KEY_END], entries[entry, HASH] = start + len(key), digest
    entries[entry, SLOT], entries[entry, LAST_HIT] = slot, search.at[CLOCK]
    _link(search, entry)


@inlined
def _choose(search: Search, parts: Components, cdcl: Cdcl, variables: Array) -> int:
    chosen, best, scale = -1, NEVER / 2, _ACTIVITY / cdcl.increment[0]
    for variable in variables:
        score = search.priorities[variable] + parts.occurrences[variable]
        score += scale * cdcl.heap.scores[variable]
        if score > best:
            chosen, best = variable + 0, score
    return chosen


@inlined
def _begin_branch(search: Search, stage: int) -> None:
    at = search.at
    for height in range(5):
        search.frames[at[DEPTH], height] = at[height]
    search.frames[at[DEPTH], STAGE], at[IS_SPLIT] = stage, 0


@inlined
def _enter_branch(search: Search, parts: Components, cdcl: Cdcl, work_limit: int) -> int:
    """Propagate. Returns a conflict, UNDECIDED, or NO_CLAUSE if the branch is ready to split.

    The SAT solver refutes a branch far sooner than this search would, so while conflicts are
    common it checks each branch first, as d4 does (Lagniez and Marquis 2017).
    """
    at, now, frame = search.at, cdcl.now, search.frames[search.at[DEPTH]]
    known = search.frames[at[DEPTH] - 1, KNOWN_UNITS] if at[DEPTH] else 0
    outcome, frame[KNOWN_UNITS] = assert_units(cdcl, known), now[UNITS]
    if outcome == NO_CLAUSE:
        outcome = propagate(cdcl)
    if outcome != NO_CLAUSE or frame[STAGE] == FIRST or not at[CHECKS]:
        return outcome
    row, level, conflicts = parts.table[at[ROWS] - 1], now[LEVEL], now[CONFLICTS]
    outcome = solve(cdcl, parts.pool[row[VARIABLES] : row[CLAUSE_LIST]], work_limit)
    at[CHECKS] = min(at[CHECKS] - 1 + (now[CONFLICTS] - conflicts) * _CHECKS, _MAX_CHECKS)
    if outcome < 0 and now[LEVEL] > level:
        undo(cdcl, cdcl.level_starts[level] + 0, level)
    return NO_CLAUSE if outcome == SATISFIED else outcome


@inlined
def _split_branch(search: Search, parts: Components, cdcl: Cdcl) -> None:
    at, table = search.at, parts.table
    whole = at[ROWS] - 1
    at[ROWS], at[POOL] = split(parts, cdcl, whole, at[ROWS], at[POOL])
    for variable in parts.pool[table[whole, VARIABLES] : table[whole, CLAUSE_LIST]]:
        if not parts.occurrences[variable]:
            value = cdcl.value[2 * variable]
            _push(search, search.leaves[variable, 2 if value == 0 else 1 if value < 0 else 0] + 0)
    at[IS_SPLIT] = 1


@inlined
def _open_component(search: Search, parts: Components, cdcl: Cdcl, work_limit: int) -> int:
    """Find the top component in the cache, or begin on it. Returns a conflict, if there is one."""
    at, now, row = search.at, cdcl.now, search.at[ROWS] - 1
    key_end, digest = write_key(parts, row, at[POOL])
    key = parts.pool[at[POOL] : key_end]
    now[WORK] += 40 + parts.table[row, STOP] - parts.table[row, VARIABLES]
    entry = _look_up(search, key, digest)
    if entry:
        search.entries[entry, LAST_HIT] = at[CLOCK]
        _push(search, search.entries[entry, SLOT] + 0)
        at[ROWS] -= 1
        return NO_CLAUSE
    variables = parts.pool[parts.table[row, VARIABLES] : parts.table[row, CLAUSE_LIST]]
    variable, assigned, level = _choose(search, parts, cdcl, variables), now[ASSIGNED], now[LEVEL]
    if variable < 0:
        # Nothing here is counted, so one model is enough.
        outcome = solve(cdcl, variables, work_limit)
        if outcome >= 0:
            return outcome
        undo(cdcl, assigned, level)
        if outcome == SATISFIED:
            _remember(search, key, digest, at[TRUE])
            at[ROWS] -= 1
        return NO_CLAUSE
    at[DEPTH] += 1
    frame = search.frames[at[DEPTH]]
    # After a check the phases are a model, and a branch that follows it needs no check.
    sign = cdcl.phase[variable] if at[CHECKS] else search.first_signs[variable]
    frame[DECISION] = 2 * variable + sign
    frame[OLD_ASSIGNED], frame[OLD_LEVEL], frame[OLD_PENDING] = assigned, level, at[PENDING]
    frame[KEY], frame[DIGEST], at[POOL] = at[POOL], digest, key_end
    _begin_branch(search, FIRST)
    decide(cdcl, frame[DECISION])
    return NO_CLAUSE


@inlined
def _close_component(search: Search, parts: Components) -> None:
    """Make a node of the top frame's branches. An empty second branch stands for none."""
    at, frame = search.at, search.frames[search.at[DEPTH]]
    first, end = frame[OLD_PENDING], at[PENDING]
    slot = search.pending[first] + 0
    if end - first > 1:
        node, start = at[NODES], search.starts[2 * at[NODES]]
        for offset in range(end - first):
            search.slots[start + offset] = search.pending[first + offset]
        middle = frame[PENDING] if frame[STAGE] == SECOND else end
        search.starts[2 * node + 1] = start + middle - first
        search.starts[2 * node + 2] = start + end - first
        at[NODES] += 1
        slot = at[FIRST_NODE] + node
    _remember(search, parts.pool[frame[KEY] : frame[POOL]], frame[DIGEST], slot)
    at[ROWS], at[POOL], at[PENDING] = frame[ROWS] - 1, frame[KEY], first
    at[DEPTH] -= 1
    at[IS_SPLIT] = 1
    _push(search, slot)


@inlined
def _refute_branch(search: Search, cdcl: Cdcl, conflict: int, level: int) -> bool:
    """Drop the branch that decided `level`. Returns whether its component is finished."""
    at, frames, entries = search.at, search.frames, search.entries
    clause = learn(cdcl, conflict, level)
    if at[ENTRIES] == at[LAST_ENTRIES]:
        at[CHECKS] = min(at[CHECKS] + _CHECKS, _MAX_CHECKS)
    while frames[at[DEPTH], STAGE] == ONLY or frames[at[DEPTH], OLD_LEVEL] >= level:
        at[DEPTH] -= 1
    frame = frames[at[DEPTH]]
    for entry in range(at[ENTRIES] - 1, frame[ENTRIES] - 1, -1):
        search.buckets[entries[entry, HASH] & (len(search.buckets) - 1)] = entries[entry, NEXT]
    for height in range(5):
        at[height] = frame[height]
    at[LAST_ENTRIES] = at[ENTRIES]
    undo(cdcl, frame[OLD_ASSIGNED], frame[OLD_LEVEL])
    if frame[STAGE] == SECOND:
        return True
    frame[STAGE], at[IS_SPLIT] = ONLY, 0
    assert_learned(cdcl, clause)
    return False


@borrowing_kernel
def advance(search: Search, parts: Components, cdcl: Cdcl, work_limit: int) -> int:
    at, now = search.at, cdcl.now
    at[CLOCK] += 1
    while now[WORK] < work_limit:
        if now[FULL] or not _has_room(search, parts):
            return NEEDS_ROOM
        frame = search.frames[at[DEPTH]]
        conflict, finished = NO_CLAUSE, False
        if not at[IS_SPLIT]:
            conflict = _enter_branch(search, parts, cdcl, work_limit)
            if conflict == NO_CLAUSE:
                _split_branch(search, parts, cdcl)
        elif at[ROWS] > frame[ROWS]:
            conflict = _open_component(search, parts, cdcl, work_limit)
        elif at[DEPTH] == 0:
            return FINISHED
        else:
            if at[PENDING] == frame[PENDING]:
                search.pending[at[PENDING]] = at[TRUE]
                at[PENDING] += 1
            undo(cdcl, frame[OLD_ASSIGNED], frame[OLD_LEVEL])
            finished = frame[STAGE] != FIRST
            if not finished:
                at[POOL] = frame[POOL]
                _begin_branch(search, SECOND)
                decide(cdcl, frame[DECISION] ^ 1)
        if conflict not in (NO_CLAUSE, UNDECIDED):
            level = highest_level(cdcl, conflict)
            if level == 0:
                return REFUTED
            finished = _refute_branch(search, cdcl, conflict, level)
        if finished:
            _close_component(search, parts)
    return PAUSED


@borrowing_kernel
def rehash(search: Search) -> None:
    """Fill empty buckets. Each chain runs from its newest entry, so that entries can be popped."""
    for entry in range(1, search.at[ENTRIES]):
        _link(search, entry)
