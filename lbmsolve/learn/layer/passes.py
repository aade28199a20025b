"""Passes over a circuit for each row of a batch: best worlds, marginals and their derivatives.

A row gives each literal a log weight: first the positive literals, then the negative ones. Worlds
are ranked first by a whole-number penalty and only then by weight. A literal of weight -inf adds
to the penalty, so certainties that contradict the rules give way as little as they can, and no
sum is ever infinite.
"""

import math
from typing import NamedTuple

import numpy as np

from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.compile import inlined, kernel


class Wiring(NamedTuple):
    """A node is a choice of branches, and a branch a product of slots.

    The slots are the literals and then the nodes, children first. The root is last.
    """

    node_starts: Array
    branch_starts: Array
    slots: Array


class Prices(NamedTuple):
    branch_penalties: Array
    branch_logs: Array
    impossible_penalty: int


class _Pass(NamedTuple):
    penalties: Array  # by slot
    logs: Array  # by slot
    shares: Array  # by branch, of its node's weight
    best: Array  # by node, its heaviest branch


@inlined
def _new_pass(wiring: Wiring, literal_count: int) -> _Pass:
    nodes = len(wiring.node_starts) - 1
    return _Pass(
        np.empty(literal_count + nodes, np.int64),
        np.empty(literal_count + nodes, np.float64),
        np.empty(len(wiring.branch_starts) - 1, np.float64),
        np.empty(nodes, np.int64),
    )


@kernel
def _upward(wiring: Wiring, prices: Prices, row: Array, state: _Pass, summing: np.bool_) -> None:
    node_starts, branch_starts, slots = wiring
    penalties, logs, shares, best = state
    for literal in range(len(row)):
        impossible = row[literal] == -math.inf
        penalties[literal] = prices.impossible_penalty if impossible else 0
        logs[literal] = 0.0 if impossible else row[literal]
    for node in range(len(best)):
        first, end = node_starts[node], node_starts[node + 1]
        least, top, counted_from = 0, 0.0, first
        for branch in range(first, end):
            penalty, log = prices.branch_penalties[branch], prices.branch_logs[branch]
            for entry in range(branch_starts[branch], branch_starts[branch + 1]):
                penalty += penalties[slots[entry]]
                log += logs[slots[entry]]
            if branch == first or penalty < least:
                least, top, counted_from, best[node] = penalty, log, branch, branch
            elif penalty == least and log > top:
                top, best[node] = log, branch
            shares[branch] = log if penalty == least else -math.inf
        if end - first == 1:
            shares[first] = 1.0
        elif summing:
            total = 0.0
            for branch in range(first, end):
                shares[branch] = math.exp(shares[branch] - top) if branch >= counted_from else 0.0
                total += shares[branch]
            for branch in range(first, end):
                shares[branch] /= total
            top += math.log(total)
        penalties[len(row) + node], logs[len(row) + node] = least, top


@kernel
def best_worlds(wiring: Wiring, prices: Prices, rows: Array) -> Bools:
    literal_count = rows.shape[1]
    worlds = np.zeros((len(rows), literal_count // 2), np.bool_)
    state = _new_pass(wiring, literal_count)
    pending = np.empty(len(state.best), np.int64)
    for row in range(len(rows)):
        _upward(wiring, prices, rows[row], state, np.bool_(False))
        pending[0], waiting = len(state.best) - 1, 1
        while waiting:
            waiting -= 1
            branch = state.best[pending[waiting]]
            for entry in range(wiring.branch_starts[branch], wiring.branch_starts[branch + 1]):
                slot = wiring.slots[entry]
                if slot >= literal_count:
                    pending[waiting] = slot - literal_count
                    waiting += 1
                elif slot < literal_count // 2:
                    worlds[row, slot] = True
    return worlds


@kernel
def marginals(wiring: Wiring, prices: Prices, rows: Array) -> tuple[Array, Array, Array]:
    """Each row's literal probabilities, the log of its total weight, and its penalty."""
    literal_count = rows.shape[1]
    chances, totals = np.empty(rows.shape, np.float64), np.empty(len(rows), np.float64)
    penalties = np.empty(len(rows), np.int64)
    state = _new_pass(wiring, literal_count)
    reached = np.empty(len(state.logs), np.float64)
    for row in range(len(rows)):
        _upward(wiring, prices, rows[row], state, np.bool_(True))
        totals[row], penalties[row] = state.logs[-1], state.penalties[-1]
        reached[:] = 0.0
        reached[-1] = 1.0
        for node in range(len(state.best) - 1, -1, -1):
            for branch in range(wiring.node_starts[node], wiring.node_starts[node + 1]):
                chance = reached[literal_count + node] * state.shares[branch]
                for entry in range(wiring.branch_starts[branch], wiring.branch_starts[branch + 1]):
                    reached[wiring.slots[entry]] += chance
        for literal in range(literal_count):
            chances[row, literal] = reached[literal]
    return chances, totals, penalties


@kernel
def covariance_products(wiring: Wiring, prices: Prices, rows: Array, directions: Array) -> Array:
    """How the marginals change as each row moves in its direction. The Jacobian is symmetric."""
    node_starts, branch_starts, slots = wiring
    literal_count = rows.shape[1]
    products = np.empty(rows.shape, np.float64)
    state = _new_pass(wiring, literal_count)
    branch_means = np.empty(len(state.shares), np.float64)
    scratch = np.empty((3, len(state.logs)), np.float64)
    means, reached, change = scratch[0], scratch[1], scratch[2]
    for row in range(len(rows)):
        _upward(wiring, prices, rows[row], state, np.bool_(True))
        scratch[:] = 0.0
        for literal in range(literal_count):
            means[literal] = directions[row, literal]
        for node in range(len(state.best)):
            for branch in range(node_starts[node], node_starts[node + 1]):
                mean = 0.0
                for entry in range(branch_starts[branch], branch_starts[branch + 1]):
                    mean += means[slots[entry]]
                branch_means[branch] = mean
                means[literal_count + node] += state.shares[branch] * mean
        reached[-1] = 1.0
        for node in range(len(state.best) - 1, -1, -1):
            own = literal_count + node
            for branch in range(node_starts[node], node_starts[node + 1]):
                chance = reached[own] * state.shares[branch]
                shift = change[own] * state.shares[branch]
                shift += chance * (branch_means[branch] - means[own])
                for entry in range(branch_starts[branch], branch_starts[branch + 1]):
                    reached[slots[entry]] += chance
                    change[slots[entry]] += shift
        for literal in range(literal_count):
            products[row, literal] = change[literal]
    return products
