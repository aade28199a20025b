"""Survey propagation (Mézard, Parisi and Zecchina).

A clause's survey to one of its literals is the chance that the clause needs it. We store 1 minus
that, the chance of silence, because it is the small silences that need the precision.
"""

from typing import NamedTuple

import numpy as np

from lbmsolve.logic.indexed import Indexed
from lbmsolve.support.arrays import Array
from lbmsolve.support.compile import kernel
from lbmsolve.support.random_bits import Word

# Edges updated together: few enough to seldom share a variable, enough to fill the vector units.
_BLOCK = 768
_QUIETEST, _TINY = 1e-12, 1e-200
_ONE = Word(1)


class Surveys(NamedTuple):
    codes: Array  # the clauses end to end, shortest first
    counts: Array  # the number of clauses of each length
    silence: Array  # for each of `codes`
    quiet: Array  # by code: the chance that no clause needs that literal
    scratch: Array


def random_surveys(indexed: Indexed, rng: np.random.Generator) -> Surveys:
    lengths, codes = np.diff(indexed.starts), indexed.codes
    if np.ptp(lengths):
        codes = codes[np.argsort(np.repeat(lengths, lengths), kind="stable")]
    surveys = Surveys(
        codes=codes,
        counts=np.bincount(lengths),
        silence=1 - rng.random(len(codes), np.float32) / 2,
        quiet=np.empty(len(indexed.occurrence_starts) - 1),
        scratch=np.empty((3, max(_BLOCK, lengths.max()))),
    )
    _multiply_silences(surveys)
    return surveys


def clamp(surveys: Surveys, true_codes: Array) -> None:
    """Make these literals certain until the next `leanings`. Clauses go on surveying them."""
    surveys.quiet[true_codes], surveys.quiet[true_codes ^ 1] = 0, 1e100


def leanings(surveys: Surveys) -> Array:
    """For each variable, clamped or not: the chance that it is needed true, less needed false."""
    _multiply_silences(surveys)
    positive, negative = surveys.quiet[0::2], surveys.quiet[1::2]
    lean: Array = (negative - positive) / (positive + negative - positive * negative + _TINY)
    return lean


@kernel
def _multiply_silences(surveys: Surveys) -> None:
    for code in range(len(surveys.quiet)):
        surveys.quiet[code] = 1.0
    for edge in range(len(surveys.codes)):
        surveys.quiet[surveys.codes[edge]] *= surveys.silence[edge]


@kernel
def update_surveys(surveys: Surveys) -> float:
    """Update every survey once, and return the mean change.

    Looking up, computing and storing are separate loops, so that the middle ones vectorise.
    """
    quiet, scratch = surveys.quiet, surveys.scratch
    same, opposite, trapped = scratch[0], scratch[1], scratch[2]
    first, change = 0, np.int64(0)
    for length in range(1, len(surveys.counts)):
        end = first + length * surveys.counts[length]
        while first < end:
            size = min(max(1, _BLOCK // length) * length, end - first)
            codes, silence = (
                surveys.codes[first : first + size],
                surveys.silence[first : first + size],
            )
            first += size
            for edge in range(size):
                same[edge], opposite[edge] = quiet[codes[edge]], quiet[Word(codes[edge]) ^ _ONE]
            for edge in range(size):
                # The chance that other clauses force this literal false.
                own, other = min(same[edge], np.float64(silence[edge])), min(opposite[edge], 1.0)
                either = own * (1 - other) + other * silence[edge]
                trapped[edge] = own * (1 - other) / (either + _TINY) + 1e-30
            for begin in range(Word(0), Word(size), Word(length)):
                product = 1.0
                for offset in range(Word(length)):
                    product *= trapped[begin + offset]
                for offset in range(Word(length)):
                    same[begin + offset] = product
            for edge in range(size):
                new = np.float32(max(1 - same[edge] / trapped[edge], _QUIETEST))
                same[edge] = np.float64(new) / silence[edge]
                change += np.int32(abs(new - silence[edge]) * np.float32(2**20))
                silence[edge] = new
            for edge in range(size):
                quiet[codes[edge]] *= same[edge]
    return float(change / 2**20 / len(surveys.codes))
