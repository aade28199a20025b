"""Training with no label, by contrastive divergence (Hinton, 2002).

Each step lowers the free energy of some rows, and raises it where a short Gibbs chain from them
ends.
"""

import math
from collections.abc import Iterator

import numpy as np

from lbmsolve.learn.features import Encoding
from lbmsolve.learn.options import Options
from lbmsolve.learn.rule_units import RuleUnits
from lbmsolve.learn.weights import Epoch, Weights, sigmoid, softplus
from lbmsolve.support.arrays import Array

_BATCH, _LEAST_STEPS = 128, 1500
_RATE, _RIDGE = 0.1, 1e-4
_MOMENTUM, _MEMORY = 0.9, 0.99


def train(
    encoding: Encoding, bits: Array, rules: RuleUnits, options: Options, rng: np.random.Generator
) -> Iterator[Epoch]:
    """The loss is each proposition's mean cross-entropy with its reconstruction."""
    count, width, rule_count = len(bits), len(encoding.names), len(rules.biases)
    means = ((encoding.frequencies(bits) * count + 0.5) / (count + 1)).astype(np.float32)
    spread = math.sqrt(max(1.0, means @ (1 - means)))
    free = rng.normal(0, 2 / spread, (width, options.free_units(count, 1)))
    # Visible units are centred. The last row holds the hidden biases, and the last column the
    # visible ones.
    values = np.zeros((width + 1, rule_count + free.shape[1] + 1), np.float32)
    matrix, hidden_bias, visible_bias = values[:-1, :-1], values[-1, :-1], values[:-1, -1]
    matrix[:] = np.hstack([rules.weights, free])
    hidden_bias[:rule_count] = rules.biases + means @ rules.weights
    visible_bias[:] = np.log(means / (1 - means)) - free.sum(axis=1) / 2
    anchors = matrix * (np.arange(matrix.shape[1]) < rule_count)

    def weights() -> Weights:
        wide = matrix.astype(float)
        links = (hidden_bias - means @ wide)[None]
        return Weights(wide, visible_bias.astype(float), links, np.zeros(1), rule_count)

    def drawn(inputs: Array) -> Array:
        return (rng.random(inputs.shape, np.float32) < sigmoid(inputs)).astype(np.float32)

    slopes, mean, square = np.zeros((3, *values.shape), np.float32)
    epochs = options.epochs or max(10, math.ceil(_LEAST_STEPS / math.ceil(count / _BATCH)))
    steps, chain_length = 0, 5 if width <= 100 else 1
    for epoch in range(epochs):
        rate = _RATE / spread**2 * min(spread, 2.0) * min(1.0, 2 * (1 - epoch / epochs))
        # A small table's rows are repeated, so that every step has a full batch of chains.
        order, loss = np.resize(rng.permutation(count), max(count, _BATCH // count * count)), 0.0
        for rows in np.array_split(order, math.ceil(len(order) / _BATCH)):
            seen = encoding.unpack(bits[rows]).astype(np.float32)
            real = seen - means
            inputs = real_inputs = real @ matrix + hidden_bias
            for link in range(chain_length):
                fields = drawn(inputs) @ matrix.T + visible_bias
                if link == 0:
                    loss += float((softplus(fields) - seen * fields).sum())
                dreamt = drawn(fields) - means
                inputs = dreamt @ matrix + hidden_bias
            firing, real_firing = sigmoid(inputs), sigmoid(real_inputs)
            slopes[:-1, :-1] = dreamt.T @ firing - real.T @ real_firing
            slopes[-1, :-1], slopes[:-1, -1] = (firing - real_firing).sum(0), (dreamt - real).sum(0)
            slopes /= len(rows)
            slopes[:-1, :-1] += options.penalty * _RIDGE * (matrix - anchors)
            steps += 1
            mean += (1 - _MOMENTUM) * (slopes - mean)
            square += (1 - _MEMORY) * (slopes * slopes - square)
            unbiased = math.sqrt(1 - _MEMORY**steps) / (1 - _MOMENTUM**steps)
            values -= rate * unbiased * mean / (np.sqrt(square) + 1e-4)
        yield Epoch((epoch + 1) / epochs, loss / (len(order) * width), math.nan, weights)
