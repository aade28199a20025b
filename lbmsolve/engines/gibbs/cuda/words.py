"""How chains lie in a GPU's memory, and the kernels that fill, score, read and copy them.

A word holds one variable's value in 32 chains, and word w of variable v is `words[v << shift | w]`.
A variable's words lie side by side, so the threads of a warp read the same clauses, take the same
branches and load one line of memory.

numba widens every result to 64 bits, and each `U` tells it that 32 will do.
"""

from typing import Any

import numpy as np
from numba import cuda

from lbmsolve.engines.gibbs.cuda.runtime import gpu_kernel, on_gpu
from lbmsolve.support.arrays import Array

U: Any = np.uint32
Word = Any
CHAINS_A_WORD = 32
ALL = U(2**32 - 1)


@on_gpu
def draw_for(key: Word, number: Word) -> Word:
    """MurmurHash3's finaliser. Draws depend on what they are for, not on the thread that asks."""
    mixed = U(key + U(number * U(0x9E3779B9)))
    mixed = U(U(mixed ^ mixed >> U(16)) * U(0x85EBCA6B))
    mixed = U(U(mixed ^ mixed >> U(13)) * U(0xC2B2AE35))
    return U(mixed ^ mixed >> U(16))


@on_gpu
def at(row: Word, shift: Word, column: Word) -> Word:
    return U(U(row << shift) + column)


@on_gpu
def split(item: Word, shift: Word) -> tuple[Word, Word]:
    row = U(U(item) >> shift)
    return row, U(U(item) - U(row << shift))


@on_gpu
def value_in(words: Array, shift: Word, variable: Word, chain: Word) -> Word:
    return U(words[at(variable, shift, U(chain >> U(5)))] >> (chain & U(31)) & U(1))


@gpu_kernel(512)
def score(
    codes: Array,
    starts: Array,
    hard: Array,
    weights: Array,
    words: Array,
    shift: Word,
    mirror: Word,
    tallies: Array,
) -> None:
    """Add to row b of `tallies` the soft cost of bit b of each word, after xor with `mirror`.

    A last row gets the words of the chains that violate a hard clause.
    """
    shares = U(max(1, min(cuda.gridsize(1) >> shift, len(weights) // 16)))
    for item in range(cuda.grid(1), U(shares << shift), cuda.gridsize(1)):
        clause, column = split(item, shift)
        totals = cuda.local.array(CHAINS_A_WORD, np.uint64)
        for bit in range(CHAINS_A_WORD):
            totals[bit] = 0
        broken = U(0)
        while clause < len(weights):
            violating, entry, end = ALL, starts[clause], starts[clause + U(1)]
            if clause >= len(hard):  # A coupling is violated where its literals are equal.
                one, other, entry = codes[entry], codes[entry + U(1)], end
                differ = words[at(U(one >> U(1)), shift, column)]
                differ = U(differ ^ words[at(U(other >> U(1)), shift, column)])
                violating = U(differ if (one ^ other) & U(1) else ~differ)
            while entry < end and violating:
                code = codes[entry]
                word = U(words[at(U(code >> U(1)), shift, column)] ^ mirror)
                violating = U(violating & (word if code & U(1) else ~word))
                entry = U(entry + U(1))
            if clause < len(hard) and hard[clause]:
                broken = U(broken | violating)
            else:
                weight = weights[clause]
                for bit in range(CHAINS_A_WORD):
                    if violating & U(1 << bit):
                        totals[bit] += weight
            clause = U(clause + shares)
        for bit in range(CHAINS_A_WORD):
            cuda.atomic.add(tallies, at(U(bit), shift, column), totals[bit])
        cuda.atomic.or_(tallies, at(U(CHAINS_A_WORD), shift, column), np.uint64(broken))


@gpu_kernel(1024)
def randomise(words: Array, seed: Word) -> None:
    for item in range(cuda.grid(1), len(words), cuda.gridsize(1)):
        words[item] = draw_for(seed, U(item))


@gpu_kernel(1024)
def extract(words: Array, shift: Word, chain: Word, values: Array) -> None:
    for variable in range(cuda.grid(1), len(values), cuda.gridsize(1)):
        values[variable] = value_in(words, shift, U(variable), chain)


@gpu_kernel(1024)
def replace(words: Array, shift: Word, replaced: Array, offset: Word, new_words: Array) -> None:
    """Where a bit of `replaced` is set, take the chain `offset` places before, in a ring."""
    last = U(len(replaced) - 1)
    for item in range(cuda.grid(1), len(words), cuda.gridsize(1)):
        variable, column = split(item, shift)
        source = U(column - U(offset >> U(5)))
        high = words[at(variable, shift, U(source & last))]
        low = words[at(variable, shift, U(U(source - U(1)) & last))]
        both = np.uint64(high) << np.uint64(32) | np.uint64(low)
        moved = U(both >> np.uint64(U(32) - (offset & U(31))) & np.uint64(ALL))
        word = words[item]
        new_words[item] = U(word ^ (word ^ moved) & replaced[column])
