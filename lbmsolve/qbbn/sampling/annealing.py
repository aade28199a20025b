"""Estimates under rare evidence, by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

A population starts from a prior in which no cause is rare. First a penalty drives out the states
that the evidence forbids; then the true priors and likelihoods are phased in. Reweighting gives
each explanation its share even where no chain could cross between them. Groups that share nothing
but the schedule give the error bar.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.limits import Budget, OutOfTimeError, TooHardError
from lbmsolve.qbbn.sampling.chain_kernels import Chains, Target, advance
from lbmsolve.qbbn.sampling.circuit import Circuit, random_state
from lbmsolve.qbbn.sampling.forward import half_widths
from lbmsolve.qbbn.sampling.wiring import Wiring, cause_odds, wire
from lbmsolve.support.arrays import Array

_GROUPS = 16
# Student's t at 97.5%, by degrees of freedom.
_STUDENT = (12.71, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.2, 2.18, 2.16, 2.14, 2.13)
_KEPT_PER_STAGE = 0.8
_MAX_PENALTY = 30.0
_FEW_CAUSES = 600
_RULES_PER_SLICE = 2_000_000
_MAX_STATE_BYTES = 1 << 27
# Ranges that the starting log-odds are held to, tried in turn until the evidence is met.
_STARTS = ((-4.0, 4.0), (0.0, 0.0), (2.0, 2.0), (6.0, 6.0), (-4.0, -4.0))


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


def _runs(
    circuit: Circuit, rng: np.random.Generator, budget: Budget
) -> Iterator[tuple[Array, int, int, float]]:
    """Independent populations, growing in size: hits, chains, sweeps counted and log evidence."""
    wiring, cause_rules = wire(circuit)
    odds = cause_odds(circuit.on, circuit.off, cause_rules)
    size = int(np.clip(60_000 // (len(odds) + 1), 8, 256))
    starts = _STARTS[1:] + _STARTS[:1] if len(odds) <= _FEW_CAUSES else _STARTS
    for low, high in starts:
        start = odds.clip(low, high)
        if stages := _Population(wiring, odds, start, max(size, 24), rng, budget).plan():
            break
    else:
        raise TooHardError("sampling found no world that agrees with the evidence")
    # Large networks afford few chains, so these run for longer.
    sweeps = len(stages) * (1 if len(odds) <= _FEW_CAUSES else 6) + 4
    while True:
        for _ in range(_GROUPS):
            population = _Population(wiring, odds, start, size, rng, budget)
            hits = np.zeros(len(circuit.bias), np.int64)
            if all(population.enter(stage, 2 if size > 16 else 1) for stage in stages):
                population.move(sweeps, hits)
                yield hits, size, sweeps, population.log_evidence
            else:
                yield hits, size, 0, -math.inf
        size = max(size, min(2 * size, _MAX_STATE_BYTES // (4 * len(odds) + 1)))


def estimate(
    circuit: Circuit, asked: Array, tolerance: float, rng: np.random.Generator, budget: Budget
) -> tuple[Array, Array, float]:
    """Probabilities, half-widths and log evidence."""
    hits, counts = np.zeros((_GROUPS, len(asked))), np.zeros(_GROUPS)
    log_total, chains = -math.inf, 0

    def summary() -> tuple[Array, Array, float]:
        filled = counts > 0
        means = hits.sum(axis=0) / counts.sum()
        errors = np.maximum(means, 1 - means)
        if (groups := int(filled.sum())) > 1:
            residuals = (hits[filled] - counts[filled, None] * means) / counts[filled].mean()
            spread = _STUDENT[groups - 2] * residuals.std(axis=0, ddof=1) / math.sqrt(groups)
            # Groups that all missed a rare event agree, but have not shown that it cannot happen.
            floor = np.maximum(half_widths(means, counts.sum()), (means % 1 == 0) * 3 / chains)
            errors = np.minimum(errors, np.maximum(spread, floor))
        return means, errors, log_total - math.log(chains)

    try:
        for number, (found, size, sweeps, log_evidence) in enumerate(_runs(circuit, rng, budget)):
            hits[number % _GROUPS] += found[asked]
            counts[number % _GROUPS] += size * sweeps
            log_total = float(np.logaddexp(log_total, log_evidence + math.log(size)))
            chains += size
            if np.count_nonzero(counts) >= _GROUPS // 4 and budget.left() <= 0:
                break
            ends_round = (number + 1) % _GROUPS == 0 and counts.all()
            if ends_round and summary()[1].max(initial=0) <= tolerance:
                break
    except OutOfTimeError:
        if not counts.any():
            raise
    return summary()
