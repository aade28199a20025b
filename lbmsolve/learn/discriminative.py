"""Training on exact p(y|x): the starting weights, and the loop over the epochs."""

import math
from collections.abc import Iterator

import numpy as np

from lbmsolve.learn.features import Encoding
from lbmsolve.learn.kernels import Examples, State, descend
from lbmsolve.learn.options import Options
from lbmsolve.learn.rule_units import RuleUnits
from lbmsolve.learn.schedule import schedule, spread_of
from lbmsolve.learn.trust import trusted
from lbmsolve.learn.weights import Epoch, Weights, log_probabilities
from lbmsolve.support.arrays import Array
from lbmsolve.support.floats import WIDTH, aligned_zeros

# A free unit's first input under its own class, and how much lower it is under the others.
_FIRST_INPUT, _CLASS_GAP = -4.0, 4.0
_FIRST_SPREAD = 0.5
# A tolerant unit is always on, so without a firm hold it would learn first and starve the rest.
_LINEAR_HOLD = 10_000
# Weights touched in one call of the kernel, which cannot be interrupted.
_WORK_AT_A_TIME = 2e9


def train(
    encoding: Encoding,
    bits: Array,
    targets: Array,
    rules: RuleUnits,
    options: Options,
    rng: np.random.Generator,
) -> Iterator[Epoch]:
    count, class_count, means = len(bits), len(rules.favours), encoding.frequencies(bits)
    shares = (np.bincount(targets, minlength=class_count) + 0.5) / (count + class_count / 2)
    size = len(means), options.free_units(count, class_count)
    free = rng.normal(0, _FIRST_SPREAD / spread_of(means), size) * (means > 0)[:, None]
    rules = trusted(rules, encoding, bits, targets, rng)
    start = _starting_weights(rules, free, means)

    priors, penalty = shares[None], options.penalty
    if start.rule_count:
        logs = log_probabilities(start.scores_of_bits(encoding, bits))
        priors = np.exp(logs)
        # The less the rules leave unexplained, the less there is to learn beside them.
        left = 1 - logs[np.arange(count), targets].sum()
        penalty *= max(1.0, (1 - np.log(shares[targets]).sum()) / left)
    else:
        start = start._replace(class_bias=np.log(shares))
    state, examples = _state(start, means, rules.groups % 2), Examples(bits, targets, priors)

    steps = schedule(count, class_count, start.matrix.shape[1], means, options.epochs, penalty)
    taken = 0
    for number, step in enumerate(steps, 1):
        at_a_time = step.batch * math.ceil(_WORK_AT_A_TIME / (step.batch * len(state.values)))
        order, loss, right = rng.permutation(count), 0.0, 0
        for first in range(0, count, at_a_time):
            rows = order[first : first + at_a_time]
            more_loss, more_right = descend(state, examples, rows, step, taken)
            loss, right = loss + more_loss, right + more_right
            taken += math.ceil(len(rows) / step.batch)
        yield Epoch(
            number / len(steps), loss / count, right / count, lambda: _weights(state, start)
        )


def _starting_weights(rules: RuleUnits, free: Array, centres: Array) -> Weights:
    class_count = len(rules.favours)
    owns = np.arange(free.shape[1]) % class_count == np.arange(class_count)[:, None]
    free_links = _FIRST_INPUT - _CLASS_GAP * ~owns - centres @ free
    # Under a class that it does not favour, a rule's unit stays off even where it fits best.
    peaks = np.maximum(rules.weights, 0).sum(axis=0) + rules.biases
    rule_links = rules.biases - (np.maximum(peaks, 0) + 2 * _CLASS_GAP) * ~rules.favours
    return Weights(
        np.hstack([rules.weights, free]),
        np.zeros(len(free)),
        np.hstack([rule_links, free_links]),
        rules.constants.sum(axis=0),
        len(rules.biases),
    )


def _state(start: Weights, centres: Array, is_linear: Array) -> State:
    """Units that only pad a vector are so far off that they never learn."""
    (width, units), class_count = start.matrix.shape, len(start.class_bias)
    hidden = max(1, -(-units // WIDTH)) * WIDTH
    rows = np.zeros((width + class_count, hidden), np.float32)
    rows[:width, :units], rows[width:, units:] = start.matrix, -1e6
    rows[width:, :units] = start.class_links + centres @ start.matrix
    anchors = rows[:width] * (np.arange(hidden) < start.rule_count)
    holds = np.ones(hidden, np.float32)
    holds[np.flatnonzero(is_linear)] = _LINEAR_HOLD
    biases = np.pad(start.class_bias, (0, -class_count % WIDTH))
    values, slopes, means, squares = (aligned_zeros(rows.size + len(biases)) for _ in range(4))
    values[:] = np.concatenate([rows.ravel(), biases])
    centres = centres.astype(np.float32)
    shifts = -centres @ rows[:width]
    return State(
        values, slopes, means, squares, anchors.ravel(), holds, centres, shifts, class_count
    )


def _weights(state: State, start: Weights) -> Weights:
    (width, units), class_count = start.matrix.shape, state.class_count
    end = (width + class_count) * len(state.shifts)
    rows = state.values[:end].reshape(width + class_count, -1)[:, :units].astype(float)
    return start._replace(
        matrix=rows[:width],
        class_links=rows[width:] - state.centres @ rows[:width],
        class_bias=state.values[end : end + class_count].astype(float),
    )
