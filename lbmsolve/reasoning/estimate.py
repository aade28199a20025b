"""Sampled probabilities, for factors that are past exact methods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lbmsolve.counting.exhaustive import Posterior
from lbmsolve.logic.factors import Factor, soft_costs
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.loading import LOADING, working_time
from lbmsolve.support.statistics import student_quantile
from lbmsolve.support.supervisor import Budget

# Error bars come from this many batch means, which are made from at most this many sums.
_BATCHES, _MOST_SLICES = 16, 512
# Sampling ends at this half-width, once this many chains have come from the hottest level.
_GOOD_ENOUGH, _ENOUGH_ARRIVALS = 0.003, 20
# The cheapest worlds that are kept, to be costed exactly.
_CANDIDATES = 256


class Estimate(NamedTuple):
    posterior: Posterior
    errors: Array  # 95% half-widths
    # Whether chains kept arriving from the hottest level. If not, the errors may be too small.
    mixed: bool


def estimate(
    factors: Sequence[Factor],
    inverse_temperature: float,
    start: Bools | None,
    seed: int,
    budget: Budget,
    seconds: float,
) -> Estimate | None:
    """None if no world that satisfies the hard factors was sampled in time."""
    with LOADING:
        from lbmsolve.reasoning.tempering import Tempering

    student = student_quantile(_BATCHES - 1)  # Now, since it loads SciPy.
    chains = Tempering(factors, inverse_temperature, np.random.default_rng(seed))
    if start is not None:
        chains.seed(start)
    lowest: dict[bytes, float] = {}
    # A row for each run of draws: how many worlds, and then in how many each variable is true.
    slices: list[Array] = []
    draws, draws_a_slice = 0, 1
    end = working_time() + seconds
    while working_time() < end and not budget.cut_short():
        worlds, costs = chains.draw()
        if len(worlds) == 0:
            continue
        lowest = _keep_lowest(lowest, worlds, costs)
        if draws % draws_a_slice == 0:
            slices.append(np.zeros(1 + len(chains.variables), np.int64))
        slices[-1] += np.append(len(worlds), worlds.sum(axis=0))
        draws += 1
        if draws == _MOST_SLICES * draws_a_slice:
            slices, draws_a_slice = list(np.add(slices[::2], slices[1::2])), 2 * draws_a_slice
        is_due = draws % 64 == 0 and chains.arrivals >= _ENOUGH_ARRIVALS
        if is_due and _batch_means(slices, student)[1].max() < _GOOD_ENOUGH:
            break
    if not slices:
        return None
    marginals, errors = _batch_means(slices, student)
    rows = [np.frombuffer(key, bool) for key in lowest]
    candidates = np.unique(rows if start is None else [*rows, start], axis=0)
    exact_costs = soft_costs(factors, chains.variables, candidates)
    best = candidates[exact_costs == exact_costs.min()]
    posterior = Posterior(chains.variables, marginals, best, len(best))
    return Estimate(posterior, errors, chains.arrivals >= _ENOUGH_ARRIVALS)


def _keep_lowest(lowest: dict[bytes, float], worlds: Bools, costs: Array) -> dict[bytes, float]:
    rows = np.flatnonzero(costs <= costs.min() * (1 + 1e-12))[:_CANDIDATES]
    lowest |= {worlds[row].tobytes(): costs[row] for row in rows}
    return dict(sorted(lowest.items(), key=lambda item: item[1])[:_CANDIDATES])


def _batch_means(slices: list[Array], student: float) -> tuple[Array, Array]:
    """The means and their errors, from all but the first quarter of the run."""
    settled = np.array(slices[len(slices) // 4 :])
    total = settled.sum(axis=0)
    means = total[1:] / total[0]
    if len(settled) < _BATCHES:
        return means, np.maximum(means, 1 - means)
    batches = np.array([part.sum(axis=0) for part in np.array_split(settled, _BATCHES)])
    deviations = (batches[:, 1:] - means * batches[:, :1]) / batches[:, 0].mean()
    standard_errors = deviations.std(axis=0, ddof=1) / np.sqrt(_BATCHES)
    # What never happened in n draws may still have a probability of 3 / n.
    return means, student * standard_errors + 3 / total[0]
