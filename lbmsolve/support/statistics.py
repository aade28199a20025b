"""Confidence sequences from independent samples whose weights lie in [0, 1].

To test a value, bet against it on every sample at odds that are fair if it is true. The capital is
then a martingale, so by Ville's inequality it ever reaches 1 / risk with probability at most risk,
whenever the sampling stops (Waudby-Smith and Ramdas 2024). An interval keeps the values whose bets
have not paid off. The capital is spread over a fixed list of stakes, and is bounded from below by
the sums of the weights and of their squares (Fan, Grama and Liu 2015), as in an empirical
Bernstein bound.
"""

import math

import numpy as np

from lbmsolve.support.arrays import Array

RISK = 0.05

# A bet on a proportion says that its log-odds are higher by one of these.
_SHIFTS = 8.0 * 0.5 ** np.arange(15)
_NEAREST = np.arange(-1, 2)[:, None]
_LOG_ODDS_RANGE = 48.0
_BISECTIONS = 21
# A bet on a mean risks one of these parts of the capital. The small ones get less of it.
_STAKES = 0.9 * 0.5 ** np.arange(40)
_LOG_SHARES = np.log(np.where(np.arange(40) < 14, 0.75 / 14, 0.25 / 26))


def _log_capital(gain: Array, sums: Array | float, squares: Array | float) -> Array:
    """A lower bound on Σ log(1 + gain · w), for a gain above -1 and weights in [0, 1]."""
    chord = np.log1p(gain)
    curvature = np.where(gain > 0, gain * gain / 2, gain - chord)
    bound: Array = np.maximum(sums * chord, gain * sums - curvature * squares)
    return bound


def least_proportion(hits: Array, misses: Array, risk: float) -> Array:
    """For each event, a lower bound on E[w · event] / E[w] that fails with at most that risk.

    `hits` has two rows: Σ w and Σ w² over the samples in which the event held. `misses` has those
    of the others. Samples may come from different proposals, each chosen before it is drawn from.
    """
    goal = math.log(len(_SHIFTS) / risk)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        high = np.nan_to_num(np.log(hits[0]) - np.log(misses[0]), nan=-700).clip(-700, 30)
        low = floor = high - _LOG_ODDS_RANGE
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            tested = 1 / (1 + np.exp(-middle))
            # Leaving out all but the most promising bets can only lower the capital.
            spread = (1 - tested) ** 2 * hits[1] + tested**2 * misses[1] + 1e-300
            ideal = np.rint(np.log2(_SHIFTS[0] * np.sqrt(spread / (2 * goal))))
            growth = np.expm1(_SHIFTS)[ideal.clip(1, len(_SHIFTS) - 2).astype(int) + _NEAREST]
            gain = growth / (1 + tested * growth)
            logs = _log_capital(gain * (1 - tested), *hits) + _log_capital(-gain * tested, *misses)
            # The true capital falls as the tested value rises, so all below are refuted too.
            refuted = np.exp(logs - goal).sum(axis=0) >= 1
            low, high = np.where(refuted, middle, low), np.where(refuted, high, middle)
        return np.where(low > floor, 1 / (1 + np.exp(-low)), 0.0)


def log_mean_interval(
    count: int, log_peak: float, total: float, squares: float, risk: float
) -> tuple[float, float]:
    """Bounds on log E[w], from `count` samples of one proposal.

    `total` and `squares` are the sums of w and w², with each w divided by the largest, whose log
    is `log_peak`. The mean may so lie far below the smallest float.
    """
    goals = -math.log(risk / 2) - _LOG_SHARES
    curvatures = -np.log1p(-_STAKES) - _STAKES

    def is_too_low(log_scaled: float) -> bool:
        # A sample multiplies the capital by 1 + stake · (w / mean - 1).
        ratio = math.exp(-log_scaled)
        deviations = squares * ratio**2 - 2 * total * ratio + count
        by_variance = _STAKES * (total * ratio - count) - curvatures * deviations
        by_chord = count * np.log1p(-_STAKES) + total * np.log1p(ratio * _STAKES / (1 - _STAKES))
        return bool((np.maximum(by_variance, by_chord) >= goals).any())

    def is_too_high(log_mean: float) -> bool:
        # A sample multiplies the capital by 1 + stake · (mean - w) / (1 - mean).
        mean, sums = math.exp(log_mean), total * math.exp(log_peak)
        stakes = _STAKES / -math.expm1(log_mean)
        deviations = max(0.0, squares * math.exp(2 * log_peak) - 2 * sums * mean + count * mean**2)
        by_variance = stakes * (count * mean - sums) - curvatures * deviations / (1 - mean) ** 2
        by_chord = (count - sums) * np.log1p(stakes * mean) + sums * np.log1p(-_STAKES)
        return bool((np.maximum(by_variance, by_chord) >= goals).any())

    log_scaled = math.log(total / count) if total else -math.inf
    low, high = -math.inf, 0.0
    step = _LOG_ODDS_RANGE
    for _ in range(_BISECTIONS + 4):
        if high - step > log_scaled + log_peak and is_too_high(high - step):
            high -= step
        tested = max(low, log_scaled - _LOG_ODDS_RANGE) + step
        if total and tested < log_scaled and is_too_low(tested):
            low = tested
        step /= 2
    return low + log_peak, high
