"""The step of `recombine.py` for thousands of pairs of chains at once.

A search from one variable does not suit a GPU, so here groups are found by union-find, with a
thread for each clause and pair. A group's root is its least variable whichever thread wins a race.
"""

from typing import NamedTuple

import numpy as np
from numba import cuda

from lbmsolve.engines.gibbs.cuda.runtime import gpu_kernel, on_gpu
from lbmsolve.engines.gibbs.cuda.words import U, Word, at, split, value_in
from lbmsolve.support.arrays import Array


class Pairs(NamedTuple):
    """Pair p of 2^shift: the child `first_child + p`, and as donor its xor with `twist`."""

    words: Array
    word_shift: Word
    shift: Word
    first_child: Word
    twist: Word
    mirrored: Word  # 1 to take the donors' negations


class Groups(NamedTuple):
    """Scratch, by `variable << shift | pair`. What adopting a group would gain is at its root."""

    parents: Array
    hard_gains: Array
    # Apart, because their difference may need 65 bits.
    gains: Array
    losses: Array


@on_gpu
def _values(pairs: Pairs, variable: Word, pair: Word) -> tuple[Word, Word]:
    chain = U(pairs.first_child + pair)
    child = value_in(pairs.words, pairs.word_shift, variable, chain)
    donor = value_in(pairs.words, pairs.word_shift, variable, U(chain ^ pairs.twist))
    return child, U(donor ^ pairs.mirrored)


@on_gpu
def _root(parents: Array, place: Word) -> Word:
    """Halves the path on the way. A stale parent is still an ancestor, so no lock is needed."""
    parent = parents[place]
    while parent != place:
        above = parents[parent]
        if above != parent:
            parents[place] = above
        place, parent = parent, above
    return place


@on_gpu
def _join(parents: Array, one: Word, other: Word) -> None:
    one, other = _root(parents, one), _root(parents, other)
    while one != other:
        low, high = min(one, other), max(one, other)
        found = cuda.atomic.cas(parents, high, high, low)
        one, other = low, (low if found == high else found)


@on_gpu
def _judge(
    codes: Array, begin: Word, end: Word, pairs: Pairs, pair: Word
) -> tuple[bool, int, Word]:
    """Whether a clause may change; 1 or -1 if adopting mends or breaks it; a differing place."""
    held, holds, place, entry = 0, 0, U(0), begin
    while entry < end:
        variable, sign = U(codes[entry] >> U(1)), U(codes[entry] & U(1))
        child, donor = _values(pairs, variable, pair)
        if child != donor:
            place = at(variable, pairs.shift, pair)
            held, holds = held | int(child != sign), holds | int(donor != sign)
        elif child != sign:
            return False, 0, place
        entry = U(entry + U(1))
    return held + holds > 0, holds - held, place


@on_gpu
def _judge_coupling(codes: Array, begin: Word, pairs: Pairs, pair: Word) -> tuple[bool, int, Word]:
    """As `_judge`. A coupling changes if just one of its ends does."""
    one, other = codes[begin], codes[begin + U(1)]
    child, donor = _values(pairs, U(one >> U(1)), pair)
    other_child, other_donor = _values(pairs, U(other >> U(1)), pair)
    held = int((child ^ other_child ^ one ^ other) & U(1))
    holds = int((donor ^ other_donor ^ one ^ other) & U(1))
    place = at(U((one if child != donor else other) >> U(1)), pairs.shift, pair)
    return child != donor or other_child != other_donor, holds - held, place


@gpu_kernel(1024)
def cross(
    codes: Array,
    starts: Array,
    hard: Array,
    weights: Array,
    pairs: Pairs,
    groups: Groups,
    size: int,
) -> None:
    """Each child takes those groups of its donor's `size` variables that do it no harm."""
    grid, first, stride = cuda.cg.this_grid(), cuda.grid(1), cuda.gridsize(1)
    parents, hard_gains, gains, losses = groups
    places, items = size << int(pairs.shift), len(weights) << int(pairs.shift)
    for place in range(first, places, stride):
        parents[place], hard_gains[place], gains[place], losses[place] = place, 0, 0, 0
    grid.sync()
    for joining in (True, False):
        for item in range(first, items, stride):
            clause, pair = split(item, pairs.shift)
            begin, end = starts[clause], starts[clause + U(1)]
            if clause < len(hard):
                may_change, change, member = _judge(codes, begin, end, pairs, pair)
            else:
                may_change, change, member = _judge_coupling(codes, begin, pairs, pair)
            if joining and may_change:
                for entry in range(begin, end):
                    variable = U(codes[entry] >> U(1))
                    child, donor = _values(pairs, variable, pair)
                    if child != donor and at(variable, pairs.shift, pair) != member:
                        _join(parents, member, at(variable, pairs.shift, pair))
            elif change and clause < len(hard) and hard[clause]:
                cuda.atomic.add(hard_gains, _root(parents, member), np.int32(change))
            elif change:
                tally = gains if change > 0 else losses
                cuda.atomic.add(tally, _root(parents, member), weights[clause])
        grid.sync()
    for place in range(first, places, stride):
        variable, pair = split(place, pairs.shift)
        child, donor = _values(pairs, variable, pair)
        if child != donor:
            root, chain = _root(parents, U(place)), U(pairs.first_child + pair)
            if hard_gains[root] > 0 or (hard_gains[root] == 0 and gains[root] >= losses[root]):
                word = at(variable, pairs.word_shift, U(chain >> U(5)))
                cuda.atomic.xor(pairs.words, word, U(U(1) << (chain & U(31))))
