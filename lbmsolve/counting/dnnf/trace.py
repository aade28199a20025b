"""One search's memory: the circuit so far and the cache, which grow up to a budget.

Past the budget the circuit is folded: the nodes that are still needed become leaves that hold
their values, and the cache keeps the half that was used last. Counting then goes on.
"""

import numpy as np

from lbmsolve.counting.dnnf import integers, passes
from lbmsolve.counting.dnnf import search as kernel
from lbmsolve.counting.dnnf.cdcl import WORK
from lbmsolve.counting.dnnf.clause_store import new_cdcl, padded, tidied
from lbmsolve.counting.dnnf.components import Components
from lbmsolve.counting.dnnf.formula import ALWAYS, HIDDEN, Formula
from lbmsolve.counting.dnnf.passes import Values, Wiring
from lbmsolve.counting.dnnf.search import (
    DEPTH,
    DIGEST,
    ENTRIES,
    FIRST_NODE,
    KEY_END,
    LAST_HIT,
    NODES,
    PENDING,
    POOL,
    ROWS,
    SLOT,
    STAGE,
    TRUE,
    Search,
)
from lbmsolve.support.arrays import Array, Bools, starts_of

_FIRST_ROOM = 1024  # nodes and cache entries
_BYTES_PER_NODE = 72  # with its values in a pass
_BYTES_PER_ENTRY = 28  # with its buckets
_MAX_KEY_WORDS = 2**31  # entries point to keys with 32 bits


class Trace:
    def __init__(
        self,
        formula: Formula,
        shown: Bools,
        log_weights: Array | None,
        priorities: Array,
        memory: int,
    ) -> None:
        self.formula, self.memory, self.is_folded = formula, memory, False
        self.cdcl = new_cdcl(formula.variable_count, formula.codes, formula.starts)
        self.parts = _components(formula)
        count = formula.variable_count
        wiring, leaves, fixed = _first_nodes(formula, shown)
        self.is_weighted = log_weights is not None
        logs = np.zeros(wiring.leaf_count) if log_weights is None else log_weights.ravel()
        self._leaf_weights = passes.scaled(logs)
        self._leaf_counts = integers.Counts.ones(wiring.leaf_count)
        # The heavier branch goes first, so that bounds narrow sooner.
        stays = shown & (formula.images >= 0)
        finite = np.maximum(logs, -1e300)
        images, odds = formula.images[stays], (finite[::2] - finite[1::2])[stays]
        leaning = np.bincount(images >> 1, np.where(images & 1, -odds, odds), count)

        at = np.zeros(kernel.CLOCK + 1, np.int64)
        at[[ROWS, POOL, PENDING]] = 1, len(self.parts.pool), len(fixed)
        at[[NODES, ENTRIES]] = len(wiring.starts) // 2, 1
        at[FIRST_NODE] = at[TRUE] = wiring.leaf_count
        frames = np.zeros((count + 2, DIGEST + 1), np.int64)
        frames[0, :STAGE], frames[0, STAGE] = at[:STAGE], kernel.ONLY
        frames[0, PENDING] = 0
        self.search = Search(
            at,
            frames,
            fixed,
            wiring.starts,
            wiring.slots,
            np.zeros((1, LAST_HIT + 1), np.uint32),
            np.empty(0, np.uint32),
            np.zeros(1, np.uint32),
            leaves,
            np.where(formula.roles == HIDDEN, kernel.NEVER, priorities),
            (leaning <= 0).astype(np.uint8),
        )
        self._grow()

    @property
    def work(self) -> int:
        return int(self.cdcl.now[WORK])

    def advance(self, work: int) -> int:
        """Search on for about this much work. Returns PAUSED, FINISHED or REFUTED."""
        limit = self.work + work
        while True:
            outcome = kernel.advance(self.search, self.parts, self.cdcl, limit)
            if outcome in (kernel.FINISHED, kernel.REFUTED):
                self._grow()  # The root is still to be added.
                return outcome
            if self._bytes() > self.memory:
                self._fold()
            if outcome == kernel.PAUSED:
                return outcome
            self.cdcl = tidied(self.cdcl)
            self._grow()

    def wiring(self, rooted: bool = False) -> Wiring:
        """The nodes so far. Once the search has finished, a root may be added to them."""
        search, at = self.search, self.search.at
        starts = search.starts[: 2 * at[NODES] + 1]
        end = starts[-1]
        if rooted:
            search.slots[end : end + at[PENDING]] = search.pending[: at[PENDING]]
            end += at[PENDING]
            starts = np.append(starts, [end, end])
        return Wiring(int(at[FIRST_NODE]), starts, search.slots[:end])

    def values(self, wiring: Wiring) -> Values:
        values = passes.new_values(wiring)
        values.weights[: wiring.leaf_count] = self._leaf_weights
        passes.upward(wiring, values, True)
        return values

    def counts(self, wiring: Wiring) -> integers.Counts:
        return integers.count_all(wiring, self._leaf_counts, self.formula.variable_count)

    def _bytes(self) -> int:
        search, at = self.search, self.search.at
        key_words = int(search.entries[at[ENTRIES] - 1, KEY_END])
        if key_words > _MAX_KEY_WORDS:
            return self.memory + 1
        words = at[POOL] + at[PENDING] + search.starts[2 * at[NODES]] + key_words
        nodes = at[NODES] + self.is_folded * at[FIRST_NODE]
        return int(4 * words + _BYTES_PER_NODE * nodes + _BYTES_PER_ENTRY * at[ENTRIES])

    def _grow(self) -> None:
        search, at = self.search, self.search.at
        count, size = len(search.leaves), len(self.parts.scratch)

        def grown(array: Array, used: int, step: int) -> Array:
            if used + step <= len(array):
                return array
            return padded(array[:used], used + 2 * step + _FIRST_ROOM)

        self.parts = self.parts._replace(pool=grown(self.parts.pool, at[POOL], 2 * size))
        self.search = search._replace(
            pending=grown(search.pending, at[PENDING], count + 2),
            starts=grown(search.starts, 2 * at[NODES] + 1, 2),
            slots=grown(
                search.slots, search.starts[2 * at[NODES]], 2 * count + 2 + len(self.formula.images)
            ),
            entries=grown(search.entries, at[ENTRIES], 1),
            keys=grown(search.keys, int(search.entries[at[ENTRIES] - 1, KEY_END]), 2 * size),
        )
        if self.search.entries is not search.entries:
            self._rehash()

    def _rehash(self) -> None:
        buckets = np.zeros(1 << len(self.search.entries).bit_length(), np.uint32)
        self.search = self.search._replace(buckets=buckets)
        kernel.rehash(self.search)

    def _fold(self) -> None:
        search, at, wiring = self.search, self.search.at, self.wiring()
        entries = search.entries[: at[ENTRIES]]
        lengths = np.diff(entries[:, KEY_END], prepend=np.uint32(0))
        by_age = np.argsort(entries[:, LAST_HIT], kind="stable")[::-1]
        sizes = np.cumsum(4 * lengths[by_age].astype(int) + _BYTES_PER_NODE + _BYTES_PER_ENTRY)
        keep = np.zeros(len(entries), bool)
        keep[by_age[sizes < min(self.memory // 2 - 4 * at[POOL], _MAX_KEY_WORDS)]] = keep[0] = True
        keys = search.keys[: entries[-1, KEY_END]][np.repeat(keep, lengths)]
        entries = entries[keep]
        entries[:, KEY_END] = np.cumsum(lengths[keep])

        pending = search.pending[: at[PENDING]]
        needed = np.zeros(wiring.leaf_count + at[NODES], bool)
        for slots in entries[1:, SLOT], pending, search.leaves, at[TRUE]:
            needed[slots] = True
        self._leaf_weights = self.values(wiring).weights[needed]
        if not self.is_weighted:
            limbs, starts = self.counts(wiring)
            limbs = limbs[: starts[-1]][np.repeat(needed, np.diff(starts))]
            self._leaf_counts = integers.Counts(limbs, starts_of(np.diff(starts)[needed]))
        renumbered = np.cumsum(needed) - 1
        for slots in entries[1:, SLOT], pending, search.leaves, at[TRUE : TRUE + 1]:
            slots[...] = renumbered[slots]

        frames = search.frames[: at[DEPTH] + 1]
        frames[:, NODES], frames[:, ENTRIES] = 0, starts_of(keep)[frames[:, ENTRIES]]
        at[[NODES, ENTRIES, FIRST_NODE]] = 0, len(entries), needed.sum()
        search.entries[: len(entries)], search.keys[: len(keys)] = entries, keys
        self.is_folded = True
        self._rehash()
        if self._bytes() > 0.9 * self.memory:
            raise MemoryError("the search alone needs more memory than it was given")


def _components(formula: Formula) -> Components:
    """With the whole formula as the only one."""
    count = formula.variable_count
    binary = formula.starts[:-1][formula.lengths == 2]
    pairs = np.unique(
        (formula.codes[binary] >> 1).astype(int) << 32 | formula.codes[binary + 1] >> 1
    )
    long = np.flatnonzero(formula.lengths > 2)
    table = np.zeros((2 * count + 3, 3), np.int64)
    table[0] = 0, count, count + len(long)
    return Components(
        table,
        np.concatenate([np.arange(count), 2 * long]).astype(np.uint32),
        (pairs & 0xFFFFFFFF).astype(np.uint32),
        starts_of(np.bincount(pairs >> 32, minlength=count)),
        np.zeros(count, np.uint32),
        np.zeros(count, np.uint32),
        np.zeros(2 * (count + len(long)) + 4, np.uint32),
    )


def _first_nodes(formula: Formula, shown: Bools) -> tuple[Wiring, Array, Array]:
    """The nodes that tie the formula's variables to the caller's, which are the circuit's leaves.

    They are the empty product, a product for each literal that stands for several, and a sum for
    each variable left free. Also returns `Search.leaves`, and the literals that always hold.
    """
    count, true = formula.variable_count, 2 * len(shown)
    literals = np.flatnonzero(np.repeat(shown, 2))
    images = formula.images[literals >> 1] ^ (literals & 1)
    fixed = literals[images == ALWAYS]
    literals, images = literals[images >= 0], images[images >= 0]
    sizes = np.bincount(images, minlength=2 * count)
    slots = np.full(2 * count, true)
    slots[images] = literals
    merged = np.flatnonzero(sizes > 1)
    slots[merged] = true + 1 + np.arange(len(merged))
    members = literals[np.argsort(images, kind="stable")][np.repeat(sizes > 1, sizes)]
    counted = formula.roles != HIDDEN
    leaves = np.column_stack([slots.reshape(-1, 2), np.full(count, true)]).astype(np.uint32)
    leaves[counted, 2] = true + 1 + len(merged) + np.arange(counted.sum())
    products = np.column_stack([sizes[merged], np.zeros_like(merged)]).ravel()
    lengths = np.concatenate([[0, 0], products, np.ones(2 * counted.sum(), int)])
    entries = np.concatenate([members, leaves[counted, :2].ravel()]).astype(np.uint32)
    return Wiring(true, starts_of(lengths), entries), leaves, fixed.astype(np.uint32)
