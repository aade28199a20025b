"""Metropolis steps that flip one cause and carry the change through the gates.

On a cycle, each true proposition remembers the rule that supports it. When that rule stops
holding, all that rested on it is withdrawn, and then whatever still has support is put back.
"""

import math
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.sampling.forward_kernels import uniform
from lbmsolve.qbbn.sampling.wiring import CAUSE, CERTAIN, CYCLIC, SEEN_FALSE, WEIGHTED, Wiring
from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import inlined, kernel

# The columns of a gate's counters.
_HOLDING, _CERTAIN, _SUPPORT, _QUEUED, _BROKEN = range(5)
_WITHDRAW, _SETTLE = 0, 1
_NODE_BITS = 30


class Target(NamedTuple):
    """The distribution to keep: the causes' priors, times likelihood^power, less penalties."""

    odds: Array
    power: float
    # For each observation that a state makes impossible.
    penalty: float


class Chains(NamedTuple):
    """A row for each chain."""

    states: Array
    # Values that gates must take in this chain alone, or -1. It may have no columns.
    required: Array
    log_likelihoods: Array
    broken: Array
    # The gates' values after the last step. It may have no columns.
    values: Array


@inlined
def _push(heap: Array, size: int, key: int) -> int:
    position = size
    while position and heap[(position - 1) >> 1] > key:
        heap[position] = heap[(position - 1) >> 1]
        position = (position - 1) >> 1
    heap[position] = key
    return size + 1


@inlined
def _drop_first(heap: Array, size: int) -> int:
    size -= 1
    key, position = heap[size], 0
    while 2 * position + 1 < size:
        child = 2 * position + 1
        if child + 1 < size and heap[child + 1] < heap[child]:
            child += 1
        if heap[child] >= key:
            break
        heap[position] = heap[child]
        position = child
    heap[position] = key
    return size


@inlined
def _enqueue(heap: Array, size: int, counters: Array, ranks: Array, gate: int, task: int) -> int:
    if counters[gate, _QUEUED] >> task & 1:
        return size
    counters[gate, _QUEUED] |= 1 << task
    return _push(heap, size, (2 * ranks[gate] + task) << _NODE_BITS | gate)


@inlined
def _log_likelihood(kind: int, total: float, certain: int, value: int) -> float:
    if kind == WEIGHTED:
        against = -total if value else total
        return -max(against, 0.0) - math.log1p(math.exp(-abs(against)))
    if kind == SEEN_FALSE:
        return -math.inf if certain else total
    return 0.0 if certain else math.log(-math.expm1(min(total, 0.0)))


@kernel
def advance(
    wiring: Wiring, target: Target, chains: Chains, sweeps: int, hits: Array, random: Array
) -> None:
    """Give each chain some sweeps over the causes, adding the gates' values to `hits` after each.

    One loop makes every change, since a call would have to pass all these arrays. A chain starts
    with every node false; the turns before 0 bring it to its state.
    """
    kinds, ranks, rule_starts, bias, observed, heads, positives, terms, use_starts, uses, causes = (
        wiring
    )
    gates, odds = len(bias), target.odds
    values, missing = np.empty(len(kinds), np.uint8), np.empty(len(heads), np.int32)
    counters, heap = np.empty((gates, 5), np.int32), np.empty(2 * gates + 1, np.int64)
    totals, scores = np.empty(gates), np.empty(gates)
    # A flip is proposed about as often as the prior has it, but a rare cause is still tried.
    offers, handicaps = np.empty(len(causes)), np.empty(len(causes))
    for i in range(len(causes)):
        offers[i] = min(max(1 / (1 + math.exp(-odds[i])), 0.15), 0.85)
        handicaps[i] = odds[i] - math.log(offers[i] / (1 - offers[i]))

    for chain in range(len(chains.states)):
        state, required = chains.states[chain], chains.required[chain]
        log_likelihood, broken, size = 0.0, 0, 0
        for node in range(len(kinds)):
            values[node] = 0
        for gate in range(gates):
            for column in range(5):
                counters[gate, column] = 0
            totals[gate], scores[gate] = bias[gate] if kinds[gate] == WEIGHTED else 0.0, 0.0
            for rule in range(rule_starts[gate], rule_starts[gate + 1]):
                missing[rule] = positives[rule]
                if not positives[rule]:
                    counters[gate, _HOLDING] += 1
                    if terms[rule] == -math.inf:
                        counters[gate, _CERTAIN] += 1
                    else:
                        totals[gate] += terms[rule]
            if kinds[gate] > CYCLIC or (kinds[gate] != CAUSE and counters[gate, _HOLDING]):
                size = _enqueue(heap, size, counters, ranks, gate, _SETTLE)
            if len(required):
                broken += required[gate] == 1

        for sweep in range(-1, sweeps):
            for i in range(-1 if sweep < 0 else 0, len(causes)):
                if sweep < 0:
                    if i >= 0 and not state[i]:
                        continue
                elif (uniform(random) < offers[i]) == state[i]:
                    continue
                old_likelihood, old_broken = log_likelihood, broken
                for undoing in range(2):
                    node = causes[i] if i >= 0 else -1
                    while node >= 0 or size:
                        if node >= 0:
                            value = values[node] = 1 - values[node]
                            if node < gates:
                                if len(required) and required[node] >= 0:
                                    broken += -1 if required[node] == value else 1
                                if kinds[node] == WEIGHTED:
                                    size = _enqueue(heap, size, counters, ranks, node, _SETTLE)
                            for use in range(use_starts[node], use_starts[node + 1]):
                                rule = max(uses[use], ~uses[use])
                                change = 1 if (uses[use] >= 0) == value else -1
                                missing[rule] -= change
                                if missing[rule] != (change < 0):
                                    continue
                                gate, task = np.int64(heads[rule]), _SETTLE
                                counters[gate, _HOLDING] += change
                                if kinds[gate] > CYCLIC:
                                    if terms[rule] == -math.inf:
                                        counters[gate, _CERTAIN] += change
                                    else:
                                        totals[gate] += change * terms[rule]
                                elif change > 0:
                                    if values[gate]:
                                        continue
                                elif kinds[gate] == CYCLIC:
                                    if not values[gate] or counters[gate, _SUPPORT] != rule:
                                        continue
                                    task = _WITHDRAW
                                elif counters[gate, _HOLDING]:
                                    continue
                                size = _enqueue(heap, size, counters, ranks, gate, task)
                            node = -1
                            continue
                        gate, task = heap[0] & ((1 << _NODE_BITS) - 1), heap[0] >> _NODE_BITS & 1
                        size = _drop_first(heap, size)
                        counters[gate, _QUEUED] ^= 1 << task
                        kind, holding = kinds[gate], counters[gate, _HOLDING] > 0
                        if kind == CERTAIN:
                            node = gate if holding != values[gate] else -1
                        elif task == _WITHDRAW:
                            node = gate
                            if holding:
                                size = _enqueue(heap, size, counters, ranks, gate, _SETTLE)
                        elif kind == CYCLIC:
                            if holding and not values[gate]:
                                node, rule = gate, rule_starts[gate]
                                while missing[rule]:
                                    rule += 1
                                counters[gate, _SUPPORT] = rule
                        else:
                            if kind != WEIGHTED and totals[gate] > -1e-6:
                                # Rounding left by earlier terms must not pass for a small chance.
                                totals[gate] = 0.0
                                for rule in range(
                                    rule_starts[gate], rule_starts[gate + 1] if holding else 0
                                ):
                                    if not missing[rule] and terms[rule] > -math.inf:
                                        totals[gate] += terms[rule]
                            outcome = values[gate] if observed[gate] < 0 else observed[gate]
                            score = _log_likelihood(
                                kind, totals[gate], counters[gate, _CERTAIN], outcome
                            )
                            is_broken = score == -math.inf
                            score = 0.0 if is_broken else score
                            log_likelihood += score - scores[gate]
                            broken += is_broken - counters[gate, _BROKEN]
                            scores[gate], counters[gate, _BROKEN] = score, is_broken
                    if sweep < 0 or undoing:
                        break
                    gain = target.power * (log_likelihood - old_likelihood)
                    gain += -handicaps[i] if state[i] else handicaps[i]
                    if broken != old_broken:
                        gain += target.penalty * (old_broken - broken)
                    if gain > -1e-12 or (gain > -40 and uniform(random) < math.exp(gain)):
                        state[i] = not state[i]
                        break
            if sweep >= 0:
                for gate in range(len(hits)):
                    hits[gate] += values[gate]
        chains.log_likelihoods[chain], chains.broken[chain] = log_likelihood, broken
        for gate in range(chains.values.shape[1]):
            chains.values[chain, gate] = values[gate]
