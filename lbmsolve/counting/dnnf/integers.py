"""Passes over a circuit in exact integers: counts of any size, least costs, and worlds by rank."""

from typing import NamedTuple

import numpy as np

from lbmsolve.counting.dnnf.clause_store import padded
from lbmsolve.counting.dnnf.passes import Wiring
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.compile import borrowing_kernel, inlined

# A limb has 31 bits, so that a product and two carries fit a signed word.
_BITS = 31
_MASK = (1 << _BITS) - 1
MAX_RANK = 1 << 62


class Counts(NamedTuple):
    """A number for each slot, as limbs from the lowest."""

    limbs: Array
    starts: Array

    @classmethod
    def ones(cls, count: int) -> "Counts":
        return cls(np.ones(count, np.uint32), np.arange(count + 1))

    def number(self, slot: int) -> int:
        limbs = self.limbs[self.starts[slot] : self.starts[slot + 1]]
        bits = (limbs[:, None] >> np.arange(_BITS, dtype=np.uint32)).astype(np.uint8) & 1
        return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def count_all(wiring: Wiring, leaves: Counts, variable_count: int) -> Counts:
    """Every slot's count, given the leaves'. None is above 2 ** `variable_count`."""
    nodes = len(wiring.starts) // 2
    scratch = np.empty((3, variable_count // _BITS + 4), np.uint32)
    limbs, starts, done = leaves.limbs, padded(leaves.starts, nodes), 0
    while done < nodes:
        limbs = padded(limbs, len(limbs) + 2 * (nodes - done) + scratch.size)
        done = _count(wiring, limbs, starts, scratch, done)
    return Counts(limbs, starts)


@inlined
def _multiply(number: Array, length: int, factor: Array, product: Array) -> int:
    for place in range(length):
        product[place] = 0
    for shift in range(len(factor)):
        carry = 0
        for place in range(length):
            carry += (number[place] + 0) * (factor[shift] + 0) + product[shift + place]
            product[shift + place] = carry & _MASK
            carry >>= _BITS
        product[shift + length] = carry
    length += len(factor)
    return length if product[length - 1] else length - 1


@borrowing_kernel
def _count(wiring: Wiring, limbs: Array, starts: Array, scratch: Array, first: int) -> int:
    """Count nodes from `first` on while there is room, and return the next."""
    for node in range(first, len(wiring.starts) // 2):
        start, total_length = starts[wiring.leaf_count + node], 0
        if start + scratch.shape[1] > len(limbs):
            return node
        for branch in range(2 * node, 2 * node + 2):
            factors = wiring.slots[wiring.starts[branch] : wiring.starts[branch + 1]]
            if branch & 1 and len(factors) == 0:
                break
            # Small factors are gathered in one limb first.
            scratch[0, 0], line, length, small = 1, 0, 1, 1
            for place in range(len(factors) + 1):
                factor = scratch[2, :1]
                if place < len(factors):
                    own = limbs[starts[factors[place]] : starts[factors[place] + 1]]
                    if len(own) > 1:
                        factor = own
                    elif small * own[0] <= _MASK:
                        small *= own[0]
                        continue
                    else:
                        scratch[2, 0], small = small, own[0] + 0
                else:
                    scratch[2, 0] = small
                length = _multiply(scratch[line], length, factor, scratch[1 - line])
                line = 1 - line
            carry, place = 0, 0
            while place < max(length, total_length) or carry:
                carry += scratch[line, place] if place < length else 0
                carry += limbs[start + place] if place < total_length else 0
                limbs[start + place] = carry & _MASK
                carry >>= _BITS
                place += 1
            total_length = place
        starts[wiring.leaf_count + node + 1] = start + total_length
    return len(wiring.starts) // 2


@borrowing_kernel
def least_costs(wiring: Wiring, costs: Array, is_least: Bools) -> None:
    """Fill in the nodes' costs, and mark the branches that attain them."""
    for branch in range(len(is_least)):
        own, cost = wiring.leaf_count + (branch >> 1), 0
        for slot in wiring.slots[wiring.starts[branch] : wiring.starts[branch + 1]]:
            cost += costs[slot]
        if branch & 1 == 0:
            costs[own], is_least[branch] = cost, True
        elif wiring.starts[branch + 1] > wiring.starts[branch] and cost <= costs[own]:
            is_least[branch - 1], is_least[branch] = cost == costs[own], True
            costs[own] = cost


@borrowing_kernel
def capped_counts(wiring: Wiring, counts: Array, firsts: Array) -> None:
    """The counts of nodes and of their first branches, up to MAX_RANK. `counts` starts as ones."""
    for branch in range(2 * len(firsts)):
        own, count = wiring.leaf_count + (branch >> 1), 1
        for slot in wiring.slots[wiring.starts[branch] : wiring.starts[branch + 1]]:
            if counts[slot] > 1:
                count = count * counts[slot] if count <= MAX_RANK // counts[slot] else MAX_RANK
        if branch & 1 == 0:
            counts[own] = firsts[branch >> 1] = count
        elif wiring.starts[branch + 1] > wiring.starts[branch]:
            counts[own] += min(count, MAX_RANK - counts[own])


@borrowing_kernel
def unrank(
    wiring: Wiring, counts: Array, firsts: Array, start: int, stack: Array, worlds: Bools
) -> None:
    """The worlds from rank `start` on. Within a branch a rank is a mixed-radix number."""
    for row in range(len(worlds)):
        stack[0, 0], stack[0, 1], waiting = len(firsts) - 1, start + row, 1
        while waiting:
            waiting -= 1
            branch, rank = 2 * stack[waiting, 0], stack[waiting, 1]
            if rank >= firsts[branch >> 1]:
                rank -= firsts[branch >> 1]
                branch += 1
            for slot in wiring.slots[wiring.starts[branch] : wiring.starts[branch + 1]]:
                if slot >= wiring.leaf_count:
                    stack[waiting, 0] = slot - wiring.leaf_count
                    stack[waiting, 1] = rank % counts[slot]
                    rank //= counts[slot]
                    waiting += 1
                elif not slot & 1:
                    worlds[row, slot >> 1] = True
