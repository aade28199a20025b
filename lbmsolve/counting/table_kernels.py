"""Products and sums of large tables, whose many short axes make NumPy's loops slow.

A table's axes are the bits of an index, and a smaller table has those in its mask. The work goes
a block at a time, so that the low bits are looked up and the block stays in the cache.
"""

import numpy as np

from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import inlined, kernel

_BLOCK = 256


def _mask(shape: tuple[int, ...]) -> int:
    return sum(1 << bit for bit, length in enumerate(reversed(shape)) if length == 2)


def product(width: int, tables: list[Array]) -> Array:
    result = np.empty(1 << width) if tables else np.ones(1 << width)
    for number, table in enumerate(tables):
        _multiply(result, table.ravel(), _mask(table.shape[:-1]), number == 0)
    return result.reshape((2,) * width + (1,))


def sum_onto(table: Array, shape: tuple[int, ...]) -> Array:
    result = np.zeros((*shape, 1))
    _add(result.reshape(-1), table.reshape(-1), _mask(shape))
    return result


@inlined
def _packed(index: int, mask: int) -> int:
    """The bits of `index` that `mask` selects, moved together."""
    packed, bit = 0, 1
    while mask:
        if index & mask & -mask:
            packed |= bit
        mask &= mask - 1
        bit <<= 1
    return packed


@inlined
def _low_offsets(mask: int) -> Array:
    offsets = np.empty(_BLOCK, np.uint32)
    for index in range(_BLOCK):
        offsets[index] = _packed(index, mask & (_BLOCK - 1))
    return offsets


@kernel
def _multiply(large: Array, small: Array, mask: int, first: bool) -> None:
    offsets = _low_offsets(mask)
    for start in range(0, len(large), _BLOCK):
        block, source = large[start : start + _BLOCK], small[_packed(start, mask) :]
        if first:
            for i in range(_BLOCK):
                block[i] = source[offsets[i]]
        else:
            for i in range(_BLOCK):
                block[i] *= source[offsets[i]]


@kernel
def _add(small: Array, large: Array, mask: int) -> None:
    offsets = _low_offsets(mask)
    for start in range(0, len(large), _BLOCK):
        block, target = large[start : start + _BLOCK], small[_packed(start, mask) :]
        for i in range(_BLOCK):
            target[offsets[i]] += block[i]
