"""A trained machine's numbers, and the free energy that they give a row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lbmsolve.learn.features import Encoding, row_slices
from lbmsolve.support.arrays import Array, Bools


class Weights(NamedTuple):
    """A machine with no label has one class. The first `rule_count` units came from rules."""

    matrix: Array  # propositions by hidden units
    visible_bias: Array
    class_links: Array  # classes by hidden units: each unit's bias under that class
    class_bias: Array
    rule_count: int

    def scores_of_bits(self, encoding: Encoding, bits: Array) -> Array:
        slices = row_slices(len(bits), 4 * sum(self.matrix.shape))
        parts = [self.scores(encoding.unpack(bits[rows])) for rows in slices]
        return np.concatenate([np.zeros((0, len(self.class_bias))), *parts])

    def scores(self, truth: Bools) -> Array:
        """Minus the free energy of each row with each class."""
        rows = truth.astype(float)
        inputs = rows @ self.matrix
        found = np.stack([_softplus_sums(inputs + links) for links in self.class_links], 1)
        return found + self.class_bias + (rows @ self.visible_bias)[:, None]  # type: ignore[no-any-return]


def softplus(inputs: Array) -> Array:
    """Several times as fast as `np.logaddexp`."""
    return np.maximum(inputs, 0) + np.log1p(np.exp(-np.abs(inputs)))


def _softplus_sums(inputs: Array) -> Array:
    """By row, with one logarithm for a product of up to 1,000 factors, none of which is above 2."""
    factors = 1 + np.exp(-np.abs(inputs))
    products = np.multiply.reduceat(factors, np.arange(0, inputs.shape[1], 1000), axis=1)
    return np.maximum(inputs, 0).sum(axis=1) + np.log(products).sum(axis=1)  # type: ignore[no-any-return]


def sigmoid(inputs: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * inputs)


def log_probabilities(scores: Array) -> Array:
    lowered = scores - scores.max(axis=1, keepdims=True)
    return lowered - np.log(np.exp(lowered).sum(axis=1, keepdims=True))  # type: ignore[no-any-return]


class Epoch(NamedTuple):
    """The means over one pass, as the rows were met. There is no accuracy without a label."""

    share_done: float
    loss: float
    accuracy: float
    weights: Callable[[], Weights]
