"""Intervals and exact samples for a product of tables that is too wide for the junction tree."""

import math
from collections.abc import Sequence

import numpy as np

from lbmsolve.counting.bounding_chains import TableChains
from lbmsolve.counting.intervals import Batch, Estimate, Goal, Proposal, narrow
from lbmsolve.counting.minibuckets import MiniBuckets, widening
from lbmsolve.counting.ordering import MAX_WIDTH
from lbmsolve.counting.tables import Table
from lbmsolve.support.arrays import Bools
from lbmsolve.support.supervisor import Budget


def estimate(
    tables: Sequence[Table],
    asked: Sequence[int],
    goal: Goal,
    rng: np.random.Generator,
    budget: Budget,
    widest: int = MAX_WIDTH,
) -> Estimate:
    """The arrays follow `asked`, each of which must be in some table."""

    def proposal(buckets: MiniBuckets) -> Proposal:
        rows = buckets.rows(asked)

        def draw(rng: np.random.Generator) -> Batch:
            values, logs = buckets.draw(buckets.batch, rng)
            return Batch.of(values[rows], logs)

        seconds = buckets.seconds_per_world + 2e-9 * len(rows)
        return Proposal(buckets.log_bound, draw, seconds, buckets.seconds_to_build)

    proposals = map(proposal, widening(tables, budget, widest))
    chains = TableChains(tables, asked) if asked else None
    return narrow(proposals, chains, len(asked), goal, rng, budget)


def sample(
    tables: Sequence[Table],
    shown: Sequence[int],
    count: int,
    rng: np.random.Generator,
    budget: Budget,
    widest: int = MAX_WIDTH,
) -> Bools:
    """Independent worlds exactly by weight, one a row: fewer than `count` if time runs out.

    A proposed world is kept with the probability of its weight over the bound.
    """
    kept, short = [np.zeros((0, len(shown)), bool)], count
    stages = widening(tables, budget, widest)
    best = latest = next(stages)
    rows, seconds = best.rows(shown), 0.0
    while short > 0 and best.log_bound > -math.inf:
        values, logs = best.draw(best.batch, rng)
        kept.append(values[:, -rng.exponential(size=len(logs)) < logs][rows].T.astype(bool))
        short -= len(kept[-1])
        seconds += len(logs) * best.seconds_per_world
        if budget.left() <= 0:
            break
        if short > 0 and seconds > latest.seconds_to_build:
            latest, seconds = next(stages, latest), 0.0
            best = min(best, latest, key=lambda buckets: buckets.log_bound)
            rows = best.rows(shown)
    return np.concatenate(kept)[:count]


def warm() -> None:
    """Compile every kernel."""
    rng = np.random.default_rng(0)
    triangle = [Table((node, (node + 1) % 3), np.eye(2)) for node in range(3)]
    sample(triangle, [0], 1, rng, Budget(), widest=2)
    TableChains(triangle, [0]).draw(1, 1, rng)
