"""Estimates under rare evidence, from annealed populations.

Runs that share nothing but the schedule give the error bar. They can all overlook the same
explanation, so `overlooked` gives a second opinion.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.sampling.flat import FlatNetwork
from lbmsolve.qbbn.sampling.overlooked import Estimate, amended
from lbmsolve.qbbn.sampling.population import Population
from lbmsolve.qbbn.sampling.wiring import Wiring, cause_odds, wire
from lbmsolve.support.arrays import Array
from lbmsolve.support.errors import TooHardError
from lbmsolve.support.statistics import student_quantile, wilson_half_widths
from lbmsolve.support.supervisor import Budget, OutOfTimeError

_RUNS_PER_SIZE = 16
_FEWEST_RUNS = _FEWEST_SWEEPS = 4
_SWEEPS_TO_FORGET = 30
# Work is counted in premises and causes.
_SMALL_WORK = 1500
_LARGE_WORK = 50_000
_FIRST_RUN_WORK = 1_000_000
_MAX_STATE_BYTES = 1 << 27
# Ranges that the starting log-odds are held to, tried in turn until the evidence is met.
_STARTS = ((-4.0, 4.0), (0.0, 0.0), (2.0, 2.0), (6.0, 6.0), (-4.0, -4.0))
_TELLING_DEVIATIONS = 3.0
# The rest of the time, and this many of the chains' last states, are for the second opinion.
_RUNS_SHARE = 0.85
_KEPT_STATES = 4096
_KEPT_WORK = 1 << 24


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


class _Tally:
    """Running sums over independent runs, each weighted by how many states it counted."""

    def __init__(self, asked: int) -> None:
        self.hits, self.squares, self.products = np.zeros((3, asked))
        self.counts: list[float] = []
        # Each run's log evidence, and the hits weighted by evidence, relative to the highest.
        self.logs: list[float] = []
        self.weighted, self.highest = np.zeros(asked), -math.inf
        self.chains, self.log_total = 0, -math.inf

    def add(self, hits: Array, size: int, sweeps: int, log_evidence: float) -> None:
        self.chains += size
        self.log_total = float(np.logaddexp(self.log_total, log_evidence + math.log(size)))
        if sweeps:
            self.counts.append(float(size * sweeps))
            self.hits += hits
            self.squares += hits**2
            self.products += hits * self.counts[-1]
            self.logs.append(log_evidence)
            before, self.highest = self.highest, max(self.highest, log_evidence)
            self.weighted *= math.exp(before - self.highest)
            self.weighted += hits * math.exp(log_evidence - self.highest)

    def _bias(self, counts: Array, means: Array, spread: Array) -> Array:
        """How far weighting the runs by their evidence moves the means, where that is no chance.

        Runs that miss an explanation pull a plain mean one way, but they also find less evidence.
        """
        weights = counts * np.exp(np.array(self.logs) - self.highest)
        shift = np.abs(self.weighted / weights.sum() - means)
        shares = counts / counts.sum()
        noise = spread * math.sqrt(((weights / weights.sum() - shares) ** 2 / shares).sum())
        # The more answers there are, the farther the luckiest of them strays.
        deviations = max(_TELLING_DEVIATIONS, math.sqrt(2 * math.log(10 * len(means) + 1)))
        return np.where(shift > deviations * noise, shift, 0.0)

    def summary(self) -> tuple[Array, Array, float]:
        counts = np.array(self.counts)
        total, squares = counts.sum(), counts @ counts
        means = self.hits / total
        errors = np.maximum(means, 1 - means)
        if len(counts) > 1:
            freedom = max(1, round(squares**2 / (counts**4).sum()) - 1)
            scatter = self.squares - 2 * means * self.products + means**2 * squares
            spread = np.sqrt(scatter.clip(0) * (freedom + 1) / freedom) / total
            # Runs that all missed a rare event agree, but have not shown that it cannot happen.
            unseen = (means % 1 == 0) * 3 / max(self.chains, total / _SWEEPS_TO_FORGET)
            floor = np.maximum(wilson_half_widths(means, total), unseen)
            bars = np.maximum(student_quantile(freedom) * spread, floor) + self._bias(
                counts, means, spread
            )
            errors = np.minimum(errors, bars)
        return means, errors, self.log_total - math.log(self.chains)


def estimate(
    flat: FlatNetwork, asked: Array, tolerance: float, rng: np.random.Generator, budget: Budget
) -> Estimate:
    wiring, cause_rules = wire(flat)
    odds = cause_odds(flat.on, flat.off, cause_rules)
    tally, work = _Tally(len(asked)), _work(wiring, odds)
    is_small = work < _LARGE_WORK
    own = budget.share(_RUNS_SHARE) if is_small else budget
    kept = np.zeros((0, len(odds)), bool)
    most_kept = min(_KEPT_STATES, _KEPT_WORK // (work + 1))
    try:
        for population, hits, sweeps in _runs(wiring, odds, rng, budget):
            states = population.chains.states
            log_evidence = population.log_evidence if sweeps else -math.inf
            tally.add(hits[asked].astype(float), len(states), sweeps, log_evidence)
            if sweeps:
                kept = np.concatenate([states[: most_kept // _RUNS_PER_SIZE], kept])[:most_kept]
            runs = len(tally.counts)
            if runs >= _FEWEST_RUNS and own.left() <= 0:
                break
            due = runs >= _RUNS_PER_SIZE and runs % 8 == 0
            if due and tally.summary()[1].max(initial=0) <= tolerance:
                break
    except OutOfTimeError:
        if not tally.counts:
            raise
    found = Estimate(*tally.summary())
    # In a large network, two estimates of the evidence are too rough to compare.
    if is_small:
        found = amended(found, flat, asked, kept, population.start, rng.spawn(1)[0], budget)
    # A log-linear proposition was given an even prior on top of its likelihood.
    even_priors = math.log(2) * int(np.count_nonzero(cause_rules < 0))
    return found._replace(log_evidence=found.log_evidence + even_priors)
