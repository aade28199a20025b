"""One population of chains, annealed by sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

It starts from a prior in which no cause is rare. First a penalty drives out the states that the
evidence forbids; then the true priors and likelihoods are phased in. Reweighting gives each
explanation its share even where no chain could cross between them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.sampling.chain_kernels import Chains, Target, advance
from lbmsolve.qbbn.sampling.wiring import Wiring
from lbmsolve.support.arrays import Array
from lbmsolve.support.random_words import random_state
from lbmsolve.support.supervisor import Budget

_KEPT_PER_STAGE = 0.8
_MAX_PENALTY = 30.0
_RULES_PER_SLICE = 2_000_000


class Stage(NamedTuple):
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


class Population:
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
        states = rng.random((size, len(odds)), np.float32) < 1 / (1 + np.exp(-start.clip(-99)))
        none = np.zeros((size, 0), np.int8)
        self.chains = Chains(states, none, np.zeros(size), np.zeros(size, np.int64), none)
        self.random = random_state(rng)
        self.stage = Stage(0.0, 0.0)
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

    def log_weights(self, of_penalty: bool) -> Callable[[Stage], Array]:
        """For a stage that differs from this one in its penalty alone, or in its progress."""
        chains, now = self.chains, self.stage
        if of_penalty:
            return lambda stage: np.where(
                chains.broken, (now.penalty - stage.penalty) * np.maximum(chains.broken, 1), 0.0
            )
        gains = chains.log_likelihoods + np.einsum("ij,j", chains.states, self.odds - self.start)
        return lambda stage: (stage.progress - now.progress) * gains

    def enter(self, stage: Stage, sweeps: int) -> bool:
        """Reweigh, resample and move. Returns whether any chain survived."""
        logs = self.log_weights(stage.penalty != self.stage.penalty)(stage)
        if logs.max() == -math.inf:
            return False
        cumulative, size = np.cumsum(np.exp(logs - logs.max())), len(logs)
        self.log_evidence += float(logs.max() + math.log(cumulative[-1] / size))
        marks = (np.arange(size) + self.rng.random()) * (cumulative[-1] / size)
        chosen = np.searchsorted(cumulative, marks, "right").clip(max=cumulative.argmax())
        self.chains, self.stage = self.chains._replace(states=self.chains.states[chosen]), stage
        self.move(sweeps)
        return True

    def plan(self) -> list[Stage] | None:
        """Anneal in steps that each keep most of the population. None if it cannot be done."""
        stages: list[Stage] = []
        while self.stage != (math.inf, 1):
            penalty, progress = self.stage
            of_penalty = penalty < math.inf
            weights = self.log_weights(of_penalty)
            if not of_penalty:
                left = 1 - progress
                step = _largest(lambda x: weights(Stage(penalty, progress + x)), left)  # noqa: B023
                stage = Stage(penalty, 1.0 if step == left else progress + step)
            elif (self.chains.broken == 0).mean() >= _KEPT_PER_STAGE:
                stage = Stage(math.inf, progress)
            elif penalty > _MAX_PENALTY:
                return None
            else:
                step = _largest(lambda x: weights(Stage(penalty + x, progress)), 1.0)  # noqa: B023
                stage = Stage(penalty + step, progress)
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
