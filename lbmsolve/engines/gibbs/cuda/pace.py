"""How many chains a GPU runs, and how it divides its time among them.

All of it follows from the problem and constants measured on an H100, and nothing from a clock or
the card at hand. So a seed gives the same answer on any card.
"""

import numpy as np

from lbmsolve.engines.gibbs.cuda.layout import THREADS, Layout, work_of
from lbmsolve.engines.gibbs.cuda.runtime import SIMULATED
from lbmsolve.engines.gibbs.cuda.words import CHAINS_A_WORD
from lbmsolve.engines.gibbs.fields import Fields
from lbmsolve.engines.gibbs.population import Pace
from lbmsolve.support.arrays import Array

# The work for each thread that makes a stage worth its barrier.
_WORK_A_STAGE = 64
_FEWEST_WORDS, _MOST_WORDS, _MOST_STORED_WORDS = 2, 2048, 2**26
# Seconds: a barrier; a unit of work on a word, in 8-bit lanes; a literal of the widest clause.
_BARRIER, _WORK, _WIDE_LITERAL = 4e-6, 1.7e-12, 1e-7
# Seconds a literal, to recombine two chains on the GPU and on the CPU; and to fetch a chain.
_CROSS, _ADOPT, _FETCH = 5e-11, 1e-8, 1e-4
_BETWEEN_SCORES, _LONGEST_LAUNCH = 0.005, 0.02
# How many donors a chain meets in each round of merging an island.
DONORS_A_ROUND = 4


def words_for(fields: Fields, colours: Array) -> int:
    """How many words of chains fill the GPU: a power of two. More would only shorten anneals."""
    if SIMULATED:
        return _FEWEST_WORDS
    work = work_of(fields).sum()
    wanted = THREADS * _WORK_A_STAGE * (int(colours[-1]) + 1) / work
    # The last term keeps a sweep's count of pieces times words within 32 bits.
    room = _MOST_STORED_WORDS / (len(colours) + len(fields.long_weights) + work / 512)
    return int(2 ** np.log2(np.clip(min(wanted, room), _FEWEST_WORDS, _MOST_WORDS)).round())


def pace_for(fields: Fields, layout: Layout, words: int, lane_bits: int, literals: int) -> Pace:
    sweep = _BARRIER * len(layout.stage_starts)
    sweep += _WORK * work_of(fields).sum() * words * lane_bits / 8
    sweep += _WIDE_LITERAL * np.diff(layout.wide_starts).max(initial=0)

    def sweeps_in(seconds: float) -> int:
        return int(seconds / sweep) + 1

    return Pace(
        sweeps_per_donor=sweeps_in(_FETCH + _ADOPT * literals),
        sweeps_per_score=max(sweeps_in(_BETWEEN_SCORES), 24),
        scores_per_anneal=1000,
        scores_per_selection=2,
        long_enough=1_000_000,
        enough_to_recombine=100_000,
        most_sweeps_at_once=12 if SIMULATED else sweeps_in(_LONGEST_LAUNCH),
        islands=8,
        sweeps_to_merge=sweeps_in(_CROSS * literals * CHAINS_A_WORD * words * DONORS_A_ROUND),
    )
