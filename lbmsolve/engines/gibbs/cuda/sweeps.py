"""The GPU's sweep. A thread updates one word: a variable in 32 chains.

A field is summed for several chains at once, in the lanes of a 32-bit integer: with lanes of b
bits, sum k of b holds the chains k, k + b, ... Sums wrap and borrow, but are right in the end.
"""

from typing import NamedTuple

import numpy as np
from numba import cuda

from lbmsolve.engines.gibbs.cuda.layout import (
    LONGS,
    PAIRS,
    PIECE,
    ROLE,
    TRIPLES,
    VARIABLE,
    WHOLE,
    Layout,
)
from lbmsolve.engines.gibbs.cuda.runtime import SIMULATED, gpu_kernel, on_gpu
from lbmsolve.engines.gibbs.cuda.words import ALL, U, Word, at, draw_for, split
from lbmsolve.engines.gibbs.fields import GROUP
from lbmsolve.support.arrays import Array

# The simulator would spend all its time on the table of thresholds.
NOISE = 128 if SIMULATED else 8192


class FlatFields(NamedTuple):
    """`Fields`, flat and 32 bits wide: a weight that wrapped would spill into the next lane."""

    bias: Array
    pair_words: Array
    pair_weights: Array
    triple_words: Array
    triple_weights: Array
    long_weights: Array


class Chains(NamedTuple):
    words: Array
    # Of the lanes' type, which chooses the kernel to compile. Its contents are not used.
    lane: Array
    noise: Array
    # Scratch: the sums of variables that are taken in parts, which are zero between sweeps.
    slots: Array
    # Scratch, by place in `Layout.members`: where that literal is its clause's witness.
    witnesses: Array
    variables: Word
    shift: Word


@on_gpu
def _word(chains: Chains, name: Word, column: Word) -> Word:
    """The word that `Fields` calls `name`: a variable's, or its negation."""
    negated = name >= chains.variables
    variable = U(name - chains.variables) if negated else name
    return U(chains.words[at(variable, chains.shift, column)] ^ (ALL if negated else U(0)))


@on_gpu
def _lanes(chains: Chains) -> tuple[int, Word]:
    """A lane's bits, and the integer with 1 in every lane. Both are known when compiling."""
    bits = np.iinfo(chains.lane.dtype).bits
    return bits, U(0xFFFFFFFF // ((1 << bits) - 1))


@on_gpu
def _add_where(chains: Chains, sums: Array, word: Word, weight: Word) -> None:
    bits, ones = _lanes(chains)
    for k in range(bits):
        sums[k] = U(sums[k] + U(U(U(word >> U(k)) & ones) * weight))


@on_gpu
def _tabulate(chains: Chains, temperature: float, thresholds: Array) -> None:
    """The noise at this temperature, packed in lanes. Each lane meets every draw."""
    bits, _ = _lanes(chains)
    ceiling = np.float32(min((1 << bits - 1) - 1, 2**31 - 128))
    for entry in range(cuda.threadIdx.x, NOISE, cuda.blockDim.x):
        packed = U(0)
        for lane in range(32 // bits):
            draw = chains.noise[(entry + lane * (NOISE // 4 + 5)) & (NOISE - 1)]
            packed = U(packed | U(min(draw * temperature, ceiling)) << U(lane * bits))
        thresholds[entry] = packed
    cuda.syncthreads()


@on_gpu
def _choose_witnesses(layout: Layout, chains: Chains, key: Word) -> None:
    """For this sweep, each wide clause stands for one of its literals in each chain.

    That is its first true one from a random start, as the machine's hidden units have it, or else
    the start itself. The clause holds if its witness does, so no cold sweep raises the cost.
    """
    count = U(U(len(layout.wide_starts) - 1) << chains.shift)
    for item in range(cuda.grid(1), count, cuda.gridsize(1)):
        clause, column = split(item, chains.shift)
        begin, end = layout.wide_starts[clause], layout.wide_starts[clause + 1]
        # The same fraction in every clause, so that clauses tend to agree on whom to release.
        first = U(begin + U(np.uint64(draw_for(key, column)) * U(end - begin) >> np.uint64(32)))
        place, wanting = first, ALL
        for _ in range(end - begin):
            found = U(wanting & ~_word(chains, layout.members[place], column)) if wanting else U(0)
            chains.witnesses[at(place, chains.shift, column)] = found
            wanting = U(wanting ^ found)
            place = U(place + U(1)) if place + U(1) < end else begin
        chains.witnesses[at(first, chains.shift, column)] |= wanting


@on_gpu
def _where_long_clause_counts(layout: Layout, chains: Chains, term: Word, column: Word) -> Word:
    own, place, end = layout.spans[3 * term], layout.spans[3 * term + 1], layout.spans[3 * term + 2]
    if own < layout.wide_starts[len(layout.wide_starts) - 1]:
        return chains.witnesses[at(own, chains.shift, column)]
    word = ALL
    while place < end and word:
        if place != own:
            word = U(word & _word(chains, layout.members[place], column))
        place = U(place + U(1))
    return word


@on_gpu
def _sum_terms(
    terms: FlatFields, layout: Layout, chains: Chains, piece: Word, column: Word, sums: Array
) -> None:
    row = np.uint64(piece) * np.uint64(PIECE)
    term, end = layout.pieces[row + U(PAIRS)], layout.pieces[row + U(PAIRS + 1)]
    while term < end:
        for offset in range(GROUP):
            pair = np.uint64(term) + np.uint64(offset)
            word = chains.words[at(terms.pair_words[pair], chains.shift, column)]
            _add_where(chains, sums, word, terms.pair_weights[pair])
        term = U(term + U(GROUP))
    if len(terms.triple_weights):
        term, end = layout.pieces[row + U(TRIPLES)], layout.pieces[row + U(TRIPLES + 1)]
        while term < end:
            one = _word(chains, terms.triple_words[term + term], column)
            two = _word(chains, terms.triple_words[term + term + U(1)], column)
            _add_where(chains, sums, U(one & two), terms.triple_weights[term])
            term = U(term + U(1))
    if len(terms.long_weights):
        term, end = layout.pieces[row + U(LONGS)], layout.pieces[row + U(LONGS + 1)]
        while term < end:
            word = _where_long_clause_counts(layout, chains, term, column)
            _add_where(chains, sums, word, terms.long_weights[term])
            term = U(term + U(1))


@on_gpu
def _refusals(chains: Chains, sums: Array, word: Word, thresholds: Array, start: Word) -> Word:
    """The chains in which a flip raises the cost by more than their thresholds."""
    bits, ones = _lanes(chains)
    tops, refused = U(ones << U(bits - 1)), U(0)
    for k in range(bits):
        are_true = U(U(word >> U(k)) & ones)
        # A lane of `sums` holds half its range plus the field; one of `rise`, that less 1 plus
        # the rise. So its top bit says that the cost rises, and the rest by how much more than 1.
        rise = U(U(sums[k] ^ U(are_true * U((1 << bits) - 1))) - U(are_true ^ ones))
        threshold = thresholds[U(start + U(33 * k)) & U(NOISE - 1)]
        too_much = U(rise & U(U(rise | tops) - threshold) & tops)
        refused = U(refused | too_much >> U(bits - 1 - k))
    return refused


@on_gpu
def _do_piece(
    terms: FlatFields, layout: Layout, chains: Chains, item: Word, thresholds: Array, key: Word
) -> None:
    bits, ones = _lanes(chains)
    piece, column = split(item, chains.shift)
    row = np.uint64(piece) * np.uint64(PIECE)
    variable, role = layout.pieces[row + U(VARIABLE)], layout.pieces[row + U(ROLE)]
    is_part = role & U(1)
    own = at(variable, chains.shift, column)
    word = chains.words[own]
    sums = cuda.local.array(32, U)
    base = U(0) if is_part else U(U(terms.bias[variable] + U(1 << bits - 1)) * ones)
    for k in range(bits):
        sums[k] = base
    _sum_terms(terms, layout, chains, piece, column, sums)
    if role != WHOLE:
        slot = U(U(U(role - U(1)) >> U(1)) * U(bits))
        if is_part:
            for k in range(bits):
                cuda.atomic.add(chains.slots, at(U(slot + U(k)), chains.shift, column), sums[k])
            return
        for k in range(bits):
            place = at(U(slot + U(k)), chains.shift, column)
            sums[k] = U(sums[k] + chains.slots[place])
            chains.slots[place] = 0
    # The words of a warp take neighbouring thresholds, which lie in different banks.
    start = U(draw_for(key, U(own - U(column & U(31)))) + column)
    chains.words[own] = U(~word ^ _refusals(chains, sums, word, thresholds, start))


@gpu_kernel(1024)
def sweep(
    terms: FlatFields, layout: Layout, chains: Chains, temperatures: Array, seed: Word
) -> None:
    thresholds = cuda.shared.array(NOISE, U)
    grid = cuda.cg.this_grid()
    # Warps take turns by block, so that a small stage is spread over all the multiprocessors.
    warp = min(32, cuda.blockDim.x)
    thread = U(
        (cuda.threadIdx.x // warp * cuda.gridDim.x + cuda.blockIdx.x) * warp
        + cuda.threadIdx.x % warp
    )
    tabulated = np.float32(-1)
    for number in range(len(temperatures)):
        temperature, key = temperatures[number], draw_for(seed, U(number))
        if abs(temperature - tabulated) > np.float32(0.005) * temperature:
            tabulated = temperature
            _tabulate(chains, temperature, thresholds)
        if len(layout.wide_starts) > 1:
            _choose_witnesses(layout, chains, U(~key))
            grid.sync()
        end = U(0)
        for stage in range(1, len(layout.stage_starts)):
            item, end = U(end + thread), U(layout.stage_starts[stage] << chains.shift)
            while item < end:
                _do_piece(terms, layout, chains, item, thresholds, key)
                item = U(item + U(cuda.gridsize(1)))
            grid.sync()
