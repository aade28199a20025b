"""Looking for the highest maximum of the likelihood, from many starts where there may be many."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lbmsolve.qbbn.fitting.expectation import Expectation
from lbmsolve.qbbn.fitting.families import Families, Parameters, stacked
from lbmsolve.qbbn.fitting.maximum import climb, em_step, maximum
from lbmsolve.qbbn.gates import Gates, size
from lbmsolve.support.arrays import Array
from lbmsolve.support.supervisor import Budget, OutOfTimeError

_EM_STEPS = 5
# A start is climbed only this far, unless it turns out to be the best.
_ROUGH_PRECISION = 1e-7
# Maxima whose log likelihoods are closer than this count as the same.
_SAME_HEIGHT = 0.05
# Starts go on until new maxima are expected from under this share of them.
_UNSEEN_SHARE = 0.02
_FEWEST_STARTS, _MOST_STARTS = 4, 60
# In entries of tables, so that a seed gives the same result on any machine.
_RESTART_WORK = 5e9
_SAMPLED_WORK = 2e8
# A parameter that reached 0 or 1 could never come back.
_OPEN_RATES = (1e-4, 6.0)
_OPEN_WEIGHTS = (-6.0, 6.0)

Progress = Callable[[str], object]


class Found(NamedTuple):
    parameters: Array
    log_likelihood: float | None
    # Counts, and a random point at which they tell which parameters the data speaks to.
    families: Families
    start: Array
    starts: int
    finished: bool


class _Climber:
    """Keeps the best point that any climb has seen."""

    def __init__(self, step: Expectation, is_weight: Array, progress: Progress) -> None:
        self.step, self.is_weight, self.progress = step, is_weight, progress
        self.best, self.height = np.zeros(0), -math.inf
        self.starts = self.calls = 0
        # The highest point of the current climb.
        self.reached = -math.inf

    def expect(self, parameters: Array) -> tuple[float, Families]:
        value, families = self.step.expect(parameters)
        self.calls += 1
        self.reached = max(self.reached, value)
        if value > self.height:
            self.best, self.height = parameters, value
        self.progress(f"start {self.starts}, best log likelihood {self.height:,.2f}")
        return value, families

    def objective(self, parameters: Array) -> tuple[float, Array]:
        value, families = self.expect(parameters)
        return value, families.gradient(parameters)[1]

    def climb_from(self, parameters: Array) -> float:
        self.reached = -math.inf
        for _ in range(_EM_STEPS):
            families = self.expect(parameters)[1]
            parameters = em_step(families, self.is_weight, parameters)
        # EM crawls near the top, but its expected counts also give the exact gradient.
        climb(self.objective, parameters, self.is_weight, families.trials(), _ROUGH_PRECISION)
        return self.reached

    def has_seen_enough(self, heights: list[float]) -> bool:
        """By the Bayesian estimate of the share of starts that lead to maxima not yet seen."""
        starts = len(heights)
        if starts < _FEWEST_STARTS:
            return False
        maxima = 1 + (np.diff(sorted(heights)) > _SAME_HEIGHT).sum()
        unseen = maxima * (maxima + 1) / (starts * (starts - 1))
        spent = starts >= _MOST_STARTS or self.calls * self.step.work > _RESTART_WORK
        return bool(spent or unseen < _UNSEEN_SHARE)


def exact_search(
    unknowns: Parameters, step: Expectation, rng: np.random.Generator, progress: Progress
) -> Found:
    is_weight, start = unknowns.is_weight, unknowns.start(rng)
    climber = _Climber(step, is_weight, progress)
    climber.starts = 1
    families = climber.expect(start)[1]
    try:
        if step.is_concave:
            found = maximum(families, is_weight, start, climber.objective)
        else:
            heights = [climber.climb_from(start)]
            while not climber.has_seen_enough(heights):
                climber.starts += 1
                point = unknowns.scattered(rng)
                if climber.starts > _FEWEST_STARTS and climber.starts % 2:
                    # A poor maximum often has most parts right, so keep some of the best so far.
                    kept = rng.random(len(point)) < 0.6
                    point = np.where(kept, _kept_open(is_weight, climber.best), point)
                heights.append(climber.climb_from(point))
            trials = climber.expect(climber.best)[1].trials()
            found = climb(climber.objective, climber.best, is_weight, trials)
        return Found(found, climber.expect(found)[0], families, start, climber.starts, True)
    except OutOfTimeError:
        if climber.best is start:
            raise
        return Found(climber.best, climber.height, families, start, climber.starts, False)


def _kept_open(is_weight: Array, parameters: Array) -> Array:
    return np.where(is_weight, parameters.clip(*_OPEN_WEIGHTS), parameters.clip(*_OPEN_RATES))


def sampled_search(
    unknowns: Parameters,
    gates: Gates,
    values: Array,
    rng: np.random.Generator,
    budget: Budget,
    progress: Progress,
) -> Found:
    from lbmsolve.qbbn.fitting.completion import Completion

    is_weight, start = unknowns.is_weight, unknowns.start(rng)
    progress("completing the worlds")
    chains, point = Completion(unknowns, gates, values, rng, budget), start
    # Setting up a step costs as much as this many more worlds.
    worlds = values.shape[1] + 200
    steps = int(np.clip(_SAMPLED_WORK / (3 * size(gates) * worlds), 40, 200))
    draws: list[Families] = []
    found = None

    def objective(parameters: Array) -> tuple[float, Array]:
        budget.check()
        return pooled.gradient(parameters)

    try:
        for number in range(1, steps + 1):
            progress(f"sampled EM, step {number} of {steps}")
            draws.append(chains.draw(point))
            # Early draws are forgotten quickly; those of the last third are pooled.
            del draws[: -max(2, number - steps * 2 // 3)]
            pooled = stacked(draws)
            best = maximum(pooled, is_weight, point, objective)
            found = Found(best, None, pooled, start, 1, number == steps)
            point = np.where(is_weight, best, _kept_open(is_weight, best))
    except OutOfTimeError:
        if found is None:
            raise
    assert found is not None
    return found
