"""Reduced ordered binary decision diagrams (Bryant 1986).

Nodes are rows of (level, low, high); 0 is false and 1 is true. A node's children come before it.
"""

from typing import NamedTuple

import numpy as np

from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import inlined, kernel

AND, OR, AND_NOT = 0, 1, 2
FULL = -1


class Store(NamedTuple):
    nodes: Array
    # Open addressing over `nodes`, with 0 for an empty slot.
    unique: Array
    # Rows of (first, second, operation, result), overwritten freely.
    memo: Array
    stack: Array
    # How many nodes there are, and how many steps have been taken.
    counts: Array


@inlined
def _hash(a: int, b: int, c: int, size: int) -> int:
    mixed = (a * 0x9E3779B1 + b * 0x85EBCA77C2B2AE + c * 0x27D4EB2F165667) * 0x2545F4914F6CDD1D
    return (mixed >> 32) & (size - 1)


@inlined
def _slot(nodes: Array, unique: Array, level: int, low: int, high: int) -> int:
    slot = _hash(level, low, high, len(unique))
    while True:
        node = unique[slot]
        if node == 0 or (
            nodes[node, 0] == level and nodes[node, 1] == low and nodes[node, 2] == high
        ):
            return slot
        slot = (slot + 1) & (len(unique) - 1)


@kernel
def index(store: Store) -> None:
    nodes, unique = store.nodes, store.unique
    for node in range(2, store.counts[0]):
        unique[_slot(nodes, unique, nodes[node, 0], nodes[node, 1], nodes[node, 2])] = node


@inlined
def _obvious(operation: int, a: int, b: int) -> int:
    if operation == AND:
        return a if a == 0 or b == 1 or a == b else (b if b == 0 or a == 1 else -1)
    if operation == OR:
        return a if a == 1 or b == 0 or a == b else (b if b == 1 or a == 0 else -1)
    return 0 if a == 0 or b == 1 or a == b else (a if b == 0 else -1)


@kernel
def combine(store: Store, operation: int, a: int, b: int, last_step: int) -> int:
    """The diagram of `a operation b`, or FULL if nodes or steps ran out first."""
    nodes, unique, memo, stack, counts = store
    depth = 0
    while True:
        result = _obvious(operation, a, b)
        if result < 0:
            entry = _hash(a, b, operation, len(memo))
            if memo[entry, 0] == a and memo[entry, 1] == b and memo[entry, 2] == operation:
                result = memo[entry, 3]
        if result < 0:
            counts[1] += 1
            if counts[1] > last_step:
                return FULL
            level = min(nodes[a, 0], nodes[b, 0])
            stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = a, b, level, -1
            depth += 1
            side = 1
        else:
            while depth > 0 and stack[depth - 1, 3] >= 0:
                depth -= 1
                a, b, level, low = (
                    stack[depth, 0],
                    stack[depth, 1],
                    stack[depth, 2],
                    stack[depth, 3],
                )
                if low != result:
                    slot = _slot(nodes, unique, level, low, result)
                    if unique[slot] == 0:
                        node = counts[0]
                        if node == len(nodes):
                            return FULL
                        nodes[node, 0], nodes[node, 1], nodes[node, 2] = level, low, result
                        unique[slot] = node
                        counts[0] += 1
                    result = unique[slot]
                entry = _hash(a, b, operation, len(memo))
                memo[entry, 0], memo[entry, 1] = a, b
                memo[entry, 2], memo[entry, 3] = operation, result
            if depth == 0:
                return result
            stack[depth - 1, 3] = result
            a, b, level = stack[depth - 1, 0], stack[depth - 1, 1], stack[depth - 1, 2]
            side = 2
        if nodes[a, 0] == level:
            a = nodes[a, side]
        if nodes[b, 0] == level:
            b = nodes[b, side]


@kernel
def log_probability(nodes: Array, chances: Array, root: int, known: Array, stack: Array) -> float:
    """`chances` has each level's log odds for and against. `known` starts as NaN."""
    depth = 1
    stack[0, 0] = root
    while depth > 0:
        node = stack[depth - 1, 0]
        level, low, high = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        if not np.isnan(known[node]):
            depth -= 1
        elif np.isnan(known[low]) or np.isnan(known[high]):
            stack[depth, 0] = low if np.isnan(known[low]) else high
            depth += 1
        else:
            known[node] = np.logaddexp(
                known[high] + chances[level, 0], known[low] + chances[level, 1]
            )
    return known[root]  # type: ignore[no-any-return]
