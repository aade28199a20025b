"""What every method of inference gives for one component, where P ∝ exp(-β · cost)."""

from typing import NamedTuple

from lbmsolve.support.arrays import Array, Bools

# Sums of log weights keep about 12 decimals up to here. Past it, costs must cancel as integers.
SAFE_LOG_WEIGHT = 1e3


class Posterior(NamedTuple):
    variables: list[int]
    marginals: Array
    best: Bools  # some worlds of lowest cost, one a row
    best_count: int
    # The log of the total weight, where each of `best` weighs 1.
    log_total: float


class NoWorldError(Exception):
    """It is proven that the hard factors cannot all hold."""
