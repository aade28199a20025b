"""Climbing a likelihood to the nearest maximum."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize

from lbmsolve.qbbn.fitting.families import Families
from lbmsolve.support.arrays import Array

_SMALLEST_RATE = 1e-12
_LARGEST = 30.0
_MAX_ITERATIONS = 10_000
FULL_PRECISION = 1e-15

# Gives the log likelihood and its gradient.
Objective = Callable[[Array], tuple[float, Array]]


def closed_form(families: Families, is_weight: Array) -> tuple[Array, Array]:
    """Which parameters are always alone in their gate's sum, and for those the maximum: the
    observed frequency, as a rate or as log-odds.
    """
    design, counts = families.design, families.counts
    alone = (np.diff(design.indptr) == 1) & (design.sum(axis=1) == 1) & (families.offsets == 0)
    solved = design.T @ (counts.any(axis=1) & ~alone) == 0
    false, true = (design.T @ counts).T
    odds = np.maximum(true, 1e-100) / np.maximum(false, 1e-100)
    rates, weights = np.log1p(odds).clip(_SMALLEST_RATE), np.log(odds).clip(-_LARGEST)
    return solved, np.where(is_weight, weights, rates).clip(max=_LARGEST)


def em_step(families: Families, is_weight: Array, parameters: Array) -> Array:
    """Each probability becomes the share of its trials in which it is expected to have fired."""
    _, _, up = families.slopes(parameters)
    # P(fired | true) = P(fires) / P(true), and the slope `up` is the count × (1 / P(true) - 1).
    fired = -np.expm1(-np.abs(parameters)) * (families.design.T @ (up + families.counts[:, 1]))
    shares = (fired / np.maximum(families.trials(), 1e-100)).clip(1e-6, 1 - 1e-6)
    return np.where(is_weight, parameters, -np.log1p(-shares))


def climb(
    objective: Objective,
    start: Array,
    is_weight: Array,
    trials: Array,
    precision: float = FULL_PRECISION,
    fixed: Array | None = None,
) -> Array:
    """By L-BFGS, until a step gains less than `precision` of the log likelihood.

    A probability is the squared sine of an angle, scaled by the root of its trials. That makes the
    curvature about equal everywhere, and puts 0 and 1 within reach and yet easy to leave.
    """
    free = np.ones(len(start), bool) if fixed is None else ~fixed
    if not free.any():
        return start
    weighted, total = is_weight[free], float(trials[free].max()) + 1
    scales = np.sqrt((trials[free] + 1) / total) * np.where(weighted, 0.25, 2)

    def natural(point: Array) -> Array:
        parameters, plain = start.copy(), point / scales
        parameters[free] = np.where(weighted, plain, np.log1p(np.tan(plain) ** 2) + _SMALLEST_RATE)
        return parameters

    def cost(point: Array) -> tuple[float, Array]:
        value, gradient = objective(natural(point))
        slopes = np.where(weighted, 1, 2 * np.tan(point / scales)) / scales
        return -value / total, -gradient[free] * slopes / total

    angles = np.arctan(np.sqrt(np.expm1(np.abs(start[free]))))
    reach = np.where(weighted, _LARGEST * scales, np.inf)
    options = {"ftol": precision, "gtol": 1e-8 / total, "maxiter": _MAX_ITERATIONS, "maxcor": 30}
    found = minimize(
        cost,
        np.where(weighted, start[free], angles) * scales,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(-reach, reach),
        options=options,
    )
    return natural(found.x)


def maximum(families: Families, is_weight: Array, start: Array, objective: Objective) -> Array:
    """For known counts, whose likelihood `objective` is. It is concave, so there is one maximum."""
    solved, values = closed_form(families, is_weight)
    start = np.where(solved, values, start)
    return climb(objective, start, is_weight, families.trials(), fixed=solved)
