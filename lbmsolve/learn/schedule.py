"""The one default configuration of discriminative training, scaled by the table's shape."""

import math

from lbmsolve.learn.kernels import Step
from lbmsolve.support.arrays import Array

_RIDGE, _LASSO, _SPARSITY = 0.05, 0.35, 0.02
# Labels are smoothed by this share, but by no more than this many rows' worth.
_SMOOTHING, _SMOOTHED_ROWS = 0.1, 200
_BATCH, _RATE = 128, 0.03
# The rate suits tables up to this spread of the rows, and this many steps times hidden units.
_USUAL_SPREAD, _USUAL_UNIT_STEPS = 5.5, 48_000
# Epochs are as many as fit this many additions; a unit's output costs about 15 for each class.
_FEWEST_EPOCHS, _MOST_EPOCHS, _WORK = 30, 150, 2.2e9
# The share of the epochs over which the penalties that zero weights set in. Any sooner, and they
# would erase the random start before a pattern with no linear trace, such as parity, shows.
_ONSET = 0.3


def spread_of(means: Array) -> float:
    """The usual distance of a row from the mean row."""
    return math.sqrt(max(1.0, means @ (1 - means)))


def schedule(
    count: int, class_count: int, units: int, means: Array, epochs: int | None, penalty: float
) -> list[Step]:
    """Each epoch's settings for `count` rows. `means` says how often each proposition is true."""
    spread, set_bits, units = spread_of(means), max(1.0, means.sum()), max(32, units)
    if epochs is None:
        affordable = int(_WORK / (count * units * (set_bits + 15 * class_count)))
        epochs = min(max(affordable, _FEWEST_EPOCHS), _MOST_EPOCHS)
    # A step updates every weight, so it should have about as many set bits to learn from.
    steps_each = max(2, math.ceil(count / max(_BATCH, 2 * len(means) / set_bits)))
    rate = _RATE * min(1.0, _USUAL_SPREAD / spread)
    rate *= min(1.0, math.sqrt(_USUAL_UNIT_STEPS / (epochs * steps_each * units)))
    # Chance correlations grow with the rows, and the penalties must keep up with them.
    penalty *= max(1.0, count * spread**2 / len(means) / 100) ** 0.7 / count
    steps = []
    for epoch in range(epochs):
        zeroing = penalty * min(1.0, (epoch + 1) / epochs / _ONSET) ** 2
        steps.append(
            Step(
                batch=math.ceil(count / steps_each),
                rate=rate * min(1.0, 2 * (1 - epoch / epochs)),
                ridge=penalty * _RIDGE,
                lasso=zeroing * _LASSO,
                sparsity=zeroing * _SPARSITY,
                smoothing=min(_SMOOTHING, _SMOOTHED_ROWS / count),
            )
        )
    return steps
