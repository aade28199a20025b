"""The kernels that move and score 64 chains at once."""

from typing import NamedTuple

import numpy as np

from lbmsolve.engines.gibbs.fields import GROUP, Fields
from lbmsolve.engines.gibbs.lanes import (
    LANES,
    add,
    add_where,
    at_most,
    negate_where,
    splat,
    store,
    zeros_like,
)
from lbmsolve.logic.indexed import Indexed
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.compile import inlined, kernel
from lbmsolve.support.random_bits import Word, next_state

_NOISE_BITS = 13
_ALL, _ONE = Word(2**64 - 1), Word(1)


class Chains(NamedTuple):
    words: Array  # as `Fields` describes
    # Exponential draws. Metropolis accepts a rise in cost of at most temperature × draw.
    noise: Array
    thresholds: Array  # scratch: the noise at the present temperature, in the lanes' type
    # Scratch for long clauses. Their other literals are all false where those already swept are
    # (`earlier`, by clause) and those still to come are (`later`, by term): time linear in length.
    earlier: Array
    later: Array


def exponential_draws(size: int, rng: np.random.Generator) -> Array:
    """Evenly spaced quantiles, so that no run is hotter or colder by the luck of its table."""
    draws: Array = -np.log((rng.permutation(size) + 0.5) / size).astype(np.float32)
    return draws


def new_chains(fields: Fields, rng: np.random.Generator) -> Chains:
    size = (1 << _NOISE_BITS) + LANES
    long_count = int(fields.long_entries[:, 0].max(initial=0)) + 1
    return Chains(
        words=np.empty(2 * len(fields.bias), np.uint64),
        noise=exponential_draws(size, rng),
        thresholds=np.empty(size, fields.bias.dtype),
        earlier=np.empty(long_count, np.uint64),
        later=np.empty(len(fields.long_weights), np.uint64),
    )


@inlined
def _prepare_long_clauses(fields: Fields, chains: Chains) -> None:
    earlier, later = chains.earlier, chains.later
    for clause in range(len(earlier)):
        earlier[clause] = _ALL
    for term in range(len(later) - 1, -1, -1):
        clause = fields.long_entries[term, 0]
        later[term] = earlier[clause]
        earlier[clause] &= chains.words[fields.long_entries[term, 1]]
    for clause in range(len(earlier)):
        earlier[clause] = _ALL


@kernel
def sweep(fields: Fields, chains: Chains, temperatures: Array, random: Word) -> None:
    """At each temperature, offer every variable of every chain one flip."""
    bias, starts, pair_words, pair_weights, triple_words, triple_weights, longs, long_weights = (
        fields
    )
    words, noise, thresholds, earlier, later = chains
    count = Word(len(bias))
    only_pairs = len(triple_weights) + len(long_weights) == 0
    ceiling = np.float32(min(np.iinfo(thresholds.dtype).max, 2**31 - 128))
    for variable in range(count):
        words[count + variable] = ~words[variable]
    tabulated = -1.0
    for temperature in temperatures:
        if abs(temperature - tabulated) > 0.005 * temperature:
            tabulated = temperature
            for index in range(len(noise)):
                thresholds[index] = np.int32(min(noise[index] * temperature, ceiling))
        _prepare_long_clauses(fields, chains)
        pair = Word(0)
        for variable in range(count):
            after = Word(variable) + _ONE
            field = splat(bias[variable])
            # Two sums, because each addition must wait for the one before.
            other = zeros_like(field)
            while pair < starts[after, 0]:
                for offset in range(0, GROUP, 2):
                    one, two = pair + Word(offset), pair + Word(offset + 1)
                    field = add_where(field, words[pair_words[one]], pair_weights[one])
                    other = add_where(other, words[pair_words[two]], pair_weights[two])
                pair += Word(GROUP)
            if not only_pairs:
                for term in range(starts[variable, 1], starts[after, 1]):
                    word = words[triple_words[term, 0]] & words[triple_words[term, 1]]
                    field, other = other, add_where(field, word, triple_weights[term])
                for term in range(starts[variable, 2], starts[after, 2]):
                    word = earlier[longs[term, 0]] & later[term]
                    field, other = other, add_where(field, word, long_weights[term])
            random = next_state(random)
            rise = negate_where(add(field, other), words[variable])
            words[variable] ^= at_most(rise, thresholds, random >> Word(64 - _NOISE_BITS))
            if not only_pairs:
                words[count + variable] = ~words[variable]
                for term in range(starts[variable, 2], starts[after, 2]):
                    earlier[longs[term, 0]] &= words[longs[term, 1]]


@inlined
def violating_chains(indexed: Indexed, words: Array, clause: int) -> Word:
    """The word of the chains in which a clause has no true literal."""
    satisfied = Word(0)
    for entry in range(indexed.starts[clause], indexed.starts[clause + 1]):
        code = Word(indexed.codes[entry])
        satisfied |= words[code >> _ONE] ^ (Word(0) - (code & _ONE))
    return ~satisfied


@kernel
def score(indexed: Indexed, hard: Bools, weights: Array, words: Array, costs: Array) -> Word:
    """Write each chain's soft cost, and return the word of those that violate a hard clause."""
    totals, infeasible = splat(Word(0)), Word(0)
    for clause in range(len(hard)):
        violating = violating_chains(indexed, words, clause)
        if hard[clause]:
            infeasible |= violating
        else:
            totals = add_where(totals, violating, weights[clause])
    for coupling in range(len(hard), len(weights)):
        first = Word(indexed.starts[coupling])
        one, other = Word(indexed.codes[first]), Word(indexed.codes[first + _ONE])
        equal = words[one >> _ONE] ^ words[other >> _ONE] ^ (((one ^ other) & _ONE) - _ONE)
        totals = add_where(totals, equal, weights[coupling])
    store(totals, costs, 0)
    return infeasible


def fewest_violated(indexed: Indexed, words: Array) -> int:
    """How far the best of the chains is from a model."""
    count, violated = len(indexed.starts) - 1, np.empty(LANES, np.uint64)
    score(indexed, np.zeros(count, bool), np.ones(count, np.uint64), words, violated)
    return int(violated.min())
