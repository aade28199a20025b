"""Point estimates under rare evidence, from annealed populations.

Every run can miss the same explanation, so nothing here says how far off an estimate is.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.gates import log_add
from lbmsolve.qbbn.sampling.flat import FlatNetwork
from lbmsolve.qbbn.sampling.population import Population
from lbmsolve.qbbn.sampling.wiring import Wiring, cause_odds, wire
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import TooHardError
from lbmsolve.support.supervisor import Budget, OutOfTimeError

_RUNS_PER_SIZE = 16
_FEWEST_SWEEPS = 4
# Work is counted in premises and causes.
_SMALL_WORK = 1500
_LARGE_WORK = 50_000
_FIRST_RUN_WORK = 1_000_000
_MAX_STATE_BYTES = 1 << 27
# Ranges that the starting log-odds are held to, tried in turn until the evidence is met.
_STARTS = ((-4.0, 4.0), (0.0, 0.0), (2.0, 2.0), (6.0, 6.0), (-4.0, -4.0))
# The runs end once they have counted this many states for each 1 / tolerance².
_STATES = 4


class _Run(NamedTuple):
    population: Population
    hits: Array
    # 0 if no chain survived.
    sweeps: int


def _work(wiring: Wiring, odds: Array) -> int:
    return len(wiring.uses) + len(odds)


def _scout_count(work: int) -> int:
    return int(np.clip(100_000 // (work + 1), 24 if work < _LARGE_WORK else 10, 256))


def _runs(wiring: Wiring, odds: Array, rng: np.random.Generator, budget: Budget) -> Iterator[_Run]:
    """Independent populations, growing in size."""
    work = _work(wiring, odds)
    size = _scout_count(work)
    for low, high in _STARTS[1:] + _STARTS[:1] if work <= _SMALL_WORK else _STARTS:
        start = odds.clip(low, high)
        scouts = Population(wiring, odds, start, size, rng, budget)
        if stages := scouts.plan():
            break
    else:
        raise TooHardError("sampling found no world that agrees with the evidence")
    yield _Run(scouts, scouts.count(_FEWEST_SWEEPS), _FEWEST_SWEEPS)
    size = int(np.clip(_FIRST_RUN_WORK // ((work + 1) * len(stages)), 4, 256))
    # Large networks afford few chains, so these run for longer.
    sweeps = len(stages) * (1 if size > 16 else 8) + _FEWEST_SWEEPS
    while True:
        for _ in range(_RUNS_PER_SIZE):
            population = Population(wiring, odds, start, size, rng, budget)
            if all(population.enter(stage, 2) for stage in stages):
                yield _Run(population, population.count(sweeps), sweeps)
            else:
                yield _Run(population, np.zeros(len(wiring.bias)), 0)
        size = max(size, min(2 * size, _MAX_STATE_BYTES // (4 * len(odds) + 1)))


def estimate(
    flat: FlatNetwork, asked: Array, tolerance: float, rng: np.random.Generator, budget: Budget
) -> tuple[Array, float]:
    """The probabilities of the asked gates, and the log evidence."""
    wiring, cause_rules = wire(flat)
    odds = cause_odds(flat.on, flat.off, cause_rules)
    totals, states, runs, chains, log_total = np.zeros(len(asked)), 0, 0, 0, -math.inf
    try:
        for population, hits, sweeps in _runs(wiring, odds, rng, budget):
            size = len(population.chains.states)
            chains += size
            if sweeps:
                totals, states, runs = totals + hits[asked], states + size * sweeps, runs + 1
                log_total = log_add(log_total, population.log_evidence + math.log(size))
            enough = runs >= _RUNS_PER_SIZE and (states * tolerance**2 >= _STATES or not len(asked))
            if enough or budget.left() <= 0:
                break
    except OutOfTimeError:
        if not runs:
            raise
    # A log-linear proposition was given an even prior on top of its likelihood.
    even_priors = math.log(2) * int(np.count_nonzero(cause_rules < 0))
    return totals / states, log_total - math.log(chains) + even_priors
