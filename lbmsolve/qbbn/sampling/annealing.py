"""Estimates under rare evidence, by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

A population starts from a prior in which no cause is rare. First a penalty drives out the states
that the evidence forbids; then the true priors and likelihoods are phased in. Reweighting gives
each explanation its share even where no chain could cross between them. Runs that share nothing
but the schedule give the error bar. They can all overlook an explanation that needs many causes at
once, so populations that start with nearly every cause on, or off, give a second opinion.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.gates import log_add
from lbmsolve.qbbn.limits import Budget, OutOfTimeError, TooHardError
from lbmsolve.qbbn.sampling.chain_kernels import Chains, Target, advance
from lbmsolve.qbbn.sampling.circuit import Circuit, random_state
from lbmsolve.qbbn.sampling.forward import half_widths
from lbmsolve.qbbn.sampling.wiring import Wiring, cause_odds, wire
from lbmsolve.support.arrays import Array

_RUNS_PER_SIZE = 16
_FEWEST_RUNS = _FEWEST_SWEEPS = 4
_SWEEPS_TO_FORGET = 30
# Student's t at 97.5%, for 1, 2, ... degrees of freedom.
_STUDENT = (12.71, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36)
_KEPT_PER_STAGE = 0.8
_MAX_PENALTY = 30.0
# Work is counted in premises and causes.
_SMALL_WORK = 1500
_LARGE_WORK = 50_000
_FIRST_RUN_WORK = 1_000_000
_RULES_PER_SLICE = 2_000_000
_MAX_STATE_BYTES = 1 << 27
# Ranges that the starting log-odds are held to, tried in turn until the evidence is met.
_STARTS = ((-4.0, 4.0), (0.0, 0.0), (2.0, 2.0), (6.0, 6.0), (-4.0, -4.0))
_LOPSIDED_STARTS = (6.0, -6.0)
# A smaller share of one population may be a single chain's luck.
_TELLING_SHARE = 0.1
_TELLING_DEVIATIONS = 3.0


class _Stage(NamedTuple):
    penalty: float
    # How far the priors and likelihoods have moved from the start to the truth.
    progress: float


def run_chains(
    wiring: Wiring,
    target: Target,
    chains: Chains,
    sweeps: int,
    hits: Array,
    random: Array,
    budget: Budget,
) -> None:
    """`advance`, in slices short enough to keep to the budget."""
    steps = max(1, _RULES_PER_SLICE // (len(wiring.heads) + len(wiring.bias)))
    rows = max(1, steps // (sweeps + 1))
    for first in range(0, len(chains.states), rows):
        part = Chains(*(column[first : first + rows] for column in chains))
        for done in range(0, max(sweeps, 1), steps):
            budget.check()
            advance(wiring, target, part, min(steps, sweeps - done), hits, random)


class _Population:
    def __init__(
        self,
        wiring: Wiring,
        odds: Array,
        start: Array,
        size: int,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        self.wiring, self.odds, self.start, self.rng, self.budget = wiring, odds, start, rng, budget
        states = rng.random((size, len(odds)), np.float32) < 1 / (1 + np.exp(-start))
        none = np.zeros((size, 0), np.int8)
        self.chains = Chains(states, none, np.zeros(size), np.zeros(size, np.int64), none)
        self.random = random_state(rng)
        self.stage = _Stage(0.0, 0.0)
        # The priors are carried unnormalised, so their two constants are settled here.
        self.log_evidence = float(np.logaddexp(0, start).sum() - np.logaddexp(0, odds).sum())
        self.move(0)

    def move(self, sweeps: int, hits: Array | None = None) -> None:
        penalty, progress = self.stage
        target = Target(self.start + progress * (self.odds - self.start), progress, penalty)
        hits = np.zeros(0, np.int64) if hits is None else hits
        run_chains(self.wiring, target, self.chains, sweeps, hits, self.random, self.budget)

    def count(self, sweeps: int) -> Array:
        """How often each gate is true, over the chains and these further sweeps."""
        hits = np.zeros(len(self.wiring.bias), np.int64)
        self.move(sweeps, hits)
        return hits

    def log_weights(self) -> Callable[[_Stage], Array]:
        chains, now = self.chains, self.stage
        if now.penalty < math.inf:
            return lambda stage: np.where(
                chains.broken, (now.penalty - stage.penalty) * np.maximum(chains.broken, 1), 0.0
            )
        gains = chains.log_likelihoods + np.einsum("ij,j", chains.states, self.odds - self.start)
        return lambda stage: (stage.progress - now.progress) * gains

    def enter(self, stage: _Stage, sweeps: int) -> bool:
        """Reweigh, resample and move. Returns whether any chain survived."""
        logs = self.log_weights()(stage)
        if logs.max() == -math.inf:
            return False
        cumulative, size = np.cumsum(np.exp(logs - logs.max())), len(logs)
        self.log_evidence += float(logs.max() + math.log(cumulative[-1] / size))
        marks = (np.arange(size) + self.rng.random()) * (cumulative[-1] / size)
        chosen = np.searchsorted(cumulative, marks, "right").clip(max=cumulative.argmax())
        self.chains, self.stage = self.chains._replace(states=self.chains.states[chosen]), stage
        self.move(sweeps)
        return True

    def plan(self) -> list[_Stage] | None:
        """Anneal in steps that each keep most of the population. None if it cannot be done."""
        stages: list[_Stage] = []
        while self.stage.progress < 1:
            weights, (penalty, progress) = self.log_weights(), self.stage
            if penalty == math.inf:
                left = 1 - progress
                step = _largest(lambda x: weights(_Stage(penalty, progress + x)), left)  # noqa: B023
                stage = _Stage(penalty, 1.0 if step == left else progress + step)
            elif (self.chains.broken == 0).mean() >= _KEPT_PER_STAGE:
                stage = _Stage(math.inf, 0.0)
            elif penalty > _MAX_PENALTY:
                return None
            else:
                step = _largest(lambda x: weights(_Stage(penalty + x, 0.0)), 1.0)  # noqa: B023
                stage = _Stage(penalty + step, 0.0)
            stages.append(stage)
            self.enter(stage, 2)
        return stages


def _largest(log_weights: Callable[[float], Array], step: float) -> float:
    while True:
        logs = log_weights(step)
        weights = np.exp(logs - logs.max())
        if weights.sum() ** 2 >= _KEPT_PER_STAGE * len(weights) * (weights @ weights):
            return step
        step *= 0.8


def _work(wiring: Wiring, odds: Array) -> int:
    return len(wiring.uses) + len(odds)


def _scout_count(work: int) -> int:
    return int(np.clip(100_000 // (work + 1), 24 if work < _LARGE_WORK else 10, 256))


def _runs(
    wiring: Wiring, odds: Array, rng: np.random.Generator, budget: Budget
) -> Iterator[tuple[Array, int, int, float]]:
    """Independent populations, growing in size: hits, chains, sweeps counted and log evidence."""
    work = _work(wiring, odds)
    size = _scout_count(work)
    for low, high in _STARTS[1:] + _STARTS[:1] if work <= _SMALL_WORK else _STARTS:
        start = odds.clip(low, high)
        scouts = _Population(wiring, odds, start, size, rng, budget)
        if stages := scouts.plan():
            break
    else:
        raise TooHardError("sampling found no world that agrees with the evidence")
    yield scouts.count(_FEWEST_SWEEPS), size, _FEWEST_SWEEPS, scouts.log_evidence
    size = int(np.clip(_FIRST_RUN_WORK // ((work + 1) * len(stages)), 4, 256))
    # Large networks afford few chains, so these run for longer.
    sweeps = len(stages) * (1 if size > 16 else 8) + _FEWEST_SWEEPS
    while True:
        for _ in range(_RUNS_PER_SIZE):
            population = _Population(wiring, odds, start, size, rng, budget)
            if all(population.enter(stage, 2) for stage in stages):
                yield population.count(sweeps), size, sweeps, population.log_evidence
            else:
                yield np.zeros(len(wiring.bias)), size, 0, -math.inf
        size = max(size, min(2 * size, _MAX_STATE_BYTES // (4 * len(odds) + 1)))


def _overlooked(
    wiring: Wiring,
    odds: Array,
    seen: Array,
    log_evidence: float,
    rng: np.random.Generator,
    budget: Budget,
) -> float:
    """The posterior share of worlds in which some gate has a value that no run has `seen`."""
    work, share = _work(wiring, odds), 0.0
    if seen.all() or work >= _LARGE_WORK:
        return share
    brief = replace(budget, deadline=time.monotonic() + budget.seconds(0.03, at_least=0.2))
    size = _scout_count(work)
    with suppress(OutOfTimeError):
        for start in _LOPSIDED_STARTS:
            scouts = _Population(wiring, odds, np.full(len(odds), start), size, rng, brief)
            if scouts.plan():
                true = scouts.count(_FEWEST_SWEEPS) / (size * _FEWEST_SWEEPS)
                unseen = np.stack([1 - true, true])[~seen].max()
                if unseen >= _TELLING_SHARE:
                    missed = scouts.log_evidence + math.log(unseen)
                    share = max(share, math.exp(missed - log_add(missed, log_evidence)))
    return share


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
            student = _STUDENT[freedom - 1] if freedom <= len(_STUDENT) else 1.96 + 2.8 / freedom
            # Runs that all missed a rare event agree, but have not shown that it cannot happen.
            unseen = (means % 1 == 0) * 3 / max(self.chains, total / _SWEEPS_TO_FORGET)
            floor = np.maximum(half_widths(means, total), unseen)
            bars = np.maximum(student * spread, floor) + self._bias(counts, means, spread)
            errors = np.minimum(errors, bars)
        return means, errors, self.log_total - math.log(self.chains)


def estimate(
    circuit: Circuit, asked: Array, tolerance: float, rng: np.random.Generator, budget: Budget
) -> tuple[Array, Array, float]:
    """Probabilities, half-widths and log evidence."""
    wiring, cause_rules = wire(circuit)
    odds = cause_odds(circuit.on, circuit.off, cause_rules)
    tally = _Tally(len(asked))
    # Whether each gate has been false, and whether it has been true.
    seen = np.zeros((2, len(wiring.bias)), bool)
    try:
        for hits, size, sweeps, log_evidence in _runs(wiring, odds, rng, budget):
            seen |= [hits < size * sweeps, hits > 0]
            tally.add(hits[asked].astype(float), size, sweeps, log_evidence)
            runs = len(tally.counts)
            if runs >= _FEWEST_RUNS and budget.left() <= 0:
                break
            due = runs >= _RUNS_PER_SIZE and runs % 8 == 0
            if due and tally.summary()[1].max(initial=0) <= tolerance:
                break
    except OutOfTimeError:
        if not tally.counts:
            raise
    means, errors, log_evidence = tally.summary()
    # The share is itself a rough estimate, so it counts twice.
    doubt = 2 * _overlooked(wiring, odds, seen, log_evidence, rng.spawn(1)[0], budget)
    errors = np.minimum(errors + doubt, np.maximum(means, 1 - means))
    # A log-linear proposition was given an even prior on top of its likelihood.
    return means, errors, log_evidence + math.log(2) * int(np.count_nonzero(cause_rules < 0))
