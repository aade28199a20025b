"""Quantiles and confidence intervals. SciPy is slow to import, so that waits until first use."""

from functools import cache
from statistics import NormalDist
from typing import Any

import numpy as np

from lbmsolve.support.arrays import Array
from lbmsolve.support.loading import LOADING

# The chance that an interval misses on one given side, for 95% confidence.
_TAIL = 0.025


@cache
def _special() -> Any:
    with LOADING:
        from scipy import special
    return special


def normal_quantile() -> float:
    """From the standard library, so that forward sampling need not wait for SciPy."""
    return NormalDist().inv_cdf(1 - _TAIL)


def student_quantile(degrees_of_freedom: int) -> float:
    return float(_special().stdtrit(degrees_of_freedom, 1 - _TAIL))


def wilson_half_widths(estimates: Array, count: float) -> Array:
    """The distance to the far end of Wilson's interval, which also holds near 0 and 1."""
    z = normal_quantile()
    spread = z * np.sqrt(estimates * (1 - estimates) / count + (z / count) ** 2 / 4)
    widths: Array = (spread + np.abs(0.5 - estimates) * z**2 / count) / (1 + z**2 / count)
    return widths


def clopper_pearson(hits: Array, count: int) -> tuple[Array, Array]:
    """The exact binomial interval."""
    quantile, misses = _special().betaincinv, count - hits
    low, high = quantile(hits, misses + 1, _TAIL), quantile(hits + 1, misses, 1 - _TAIL)
    return np.where(hits == 0, 0.0, low), np.where(misses == 0, 1.0, high)
