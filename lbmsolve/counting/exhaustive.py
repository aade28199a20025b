"""Exact probabilities and best worlds, by going through every assignment of a few variables.

A small factor is a polynomial in its variables. The sum of them all is evaluated at 2^16 corners
at a time by Yates's algorithm, so the time hardly depends on the number of factors. Costs are
held in 32-bit limbs, which keeps any weights exact.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from lbmsolve.counting.posterior import NoWorldError, Posterior
from lbmsolve.logic.expression import count_true, evaluate
from lbmsolve.logic.factors import Factor, scope_of
from lbmsolve.support.arrays import Array, Bools

MOST_VARIABLES = 26
_BLOCK_BITS, _WIDEST_POLYNOMIAL, _LIMB_BITS = 16, 10, 32
# In values copied, which take about a nanosecond each.
_MOMENT = 20_000_000


class _Block(NamedTuple):
    least: int
    weight: float  # the sum of exp(-inverse_temperature · (cost - least))
    marginals: Array
    best: list[int]
    best_count: int


def seconds_needed(factors: Sequence[Factor]) -> float:
    """A rough guess."""
    wide = sum(10 + len(each.scope) for each in factors if len(each.scope) > _WIDEST_POLYNOMIAL)
    return 2.0 ** min(len(scope_of(factors)), 99) * (25 + wide / 5) * 1e-9


def exhaust(
    factors: Sequence[Factor],
    inverse_temperature: float,
    most_best: int,
    checkpoint: Callable[[], None],
) -> Posterior:
    """P ∝ exp(-β · cost) over the worlds that satisfy the hard factors."""
    variables = sorted(scope_of(factors))
    tables = _Tables(factors, variables)
    low_bits = min(len(variables), _BLOCK_BITS)
    blocks = []
    for first in range(0, 1 << len(variables), 1 << low_bits):
        checkpoint()
        layers = tables.block(first)
        if not layers[0].all():
            blocks.append(_summarise(layers, first, len(variables), inverse_temperature, most_best))
    if not blocks:
        raise NoWorldError
    least = min(block.least for block in blocks)
    weights = np.array(
        [block.weight * np.exp(inverse_temperature * (least - block.least)) for block in blocks]
    )
    marginals = (weights[:, None] * [block.marginals for block in blocks]).sum(0) / weights.sum()
    winners = [block for block in blocks if block.least == least]
    best = np.array([world for block in winners for world in block.best][:most_best])
    count = sum(block.best_count for block in winners)
    worlds, log_total = _bits(best, len(variables)), math.log(weights.sum())
    return Posterior(variables, marginals.clip(0, 1), worlds, count, log_total)


def few_models(factors: Sequence[Factor], variables: Sequence[int]) -> Bools | None:
    """Every model of some hard factors, one a row. None if that takes more than a moment.

    Assignments grow by one variable at a time, and those that break a factor are dropped.
    """
    row = {variable: place for place, variable in enumerate(variables, 1)}
    ending: list[list[Factor]] = [[] for _ in range(len(variables) + 1)]
    for each in factors:
        ending[max(map(row.__getitem__, each.scope), default=0)].append(each)
    values, work = np.zeros((0, 1), bool), 0

    def truth(literal: int) -> Bools:
        column: Bools = values[row[abs(literal)] - 1]
        return column if literal > 0 else ~column

    for place, complete in enumerate(ending):
        count = values.shape[1]
        work += 2 * count * place + sum(len(each.scope) for each in complete) * (1000 + count // 8)
        if work > _MOMENT:
            return None
        if place:
            values = np.vstack([np.tile(values, 2), np.repeat([False, True], count)])
        if complete:
            holds = reduce(np.logical_and, (evaluate(each.operands[0], truth) for each in complete))
            values = values.compress(np.broadcast_to(holds, values.shape[1]), axis=1)
    return values.T


def _bits(numbers: Array, count: int) -> Bools:
    return (numbers[:, None] >> np.arange(count) & 1).astype(bool)


def _yates(table: Array, operation: np.ufunc) -> Array:
    """Along the last axis: with `np.add`, each entry becomes the sum over its index's subsets."""
    layers, size = table.shape
    matrix = table.reshape(layers, 1 << size.bit_length() // 2, -1)
    for _ in range(2):  # Always between whole rows, where NumPy is quick.
        for bit in range(matrix.shape[1].bit_length() - 1):
            pairs = matrix.reshape(-1, 2, matrix.shape[2] << bit)
            operation(pairs[:, 1], pairs[:, 0], out=pairs[:, 1])
        matrix = matrix.transpose(0, 2, 1).copy()
    return matrix.reshape(layers, size)


class _Tables:
    """Layer 0 counts the hard factors that fail; the others are the cost's limbs, highest first."""

    def __init__(self, factors: Sequence[Factor], variables: list[int]) -> None:
        self._variables, self._low_bits = variables, min(len(variables), _BLOCK_BITS)
        largest = max((max(each.costs) for each in factors if each.costs), default=0)
        self._shifts = range(0, largest.bit_length(), _LIMB_BITS)[::-1]
        self._wide = [each for each in factors if len(each.scope) > _WIDEST_POLYNOMIAL]
        if self._wide:
            self._low_truth = _truth_of_corners(variables[: self._low_bits])
        bit_of = {variable: 1 << place for place, variable in enumerate(variables)}
        masks, terms = [np.zeros(0, int)], [np.zeros((1 + len(self._shifts), 0), np.int64)]
        for each in factors:
            if len(scope := list(each.scope)) <= _WIDEST_POLYNOMIAL:
                counts = count_true(each.operands, _truth_of_corners(scope).__getitem__)
                polynomial = _yates(self._layers(each).take(counts, axis=1), np.subtract)
                used = np.flatnonzero(polynomial.any(axis=0))
                masks.append(_bits(used, len(scope)) @ [bit_of[variable] for variable in scope])
                terms.append(polynomial[:, used])
        self._masks, self._terms = np.concatenate(masks), np.concatenate(terms, axis=1)

    def _layers(self, each: Factor) -> Array:
        if each.costs is None:
            return np.array([[1, 0]] + [[0, 0]] * len(self._shifts))
        limbs = [[(cost >> shift) % 2**_LIMB_BITS for cost in each.costs] for shift in self._shifts]
        return np.array([[0] * len(each.costs), *limbs])

    def block(self, first: int) -> Array:
        """The layers for the worlds numbered from `first`, whose bit i is variable i's value."""
        size = 1 << self._low_bits
        active = self._masks & ~first < size
        layers = np.zeros((len(self._terms), size), np.int64)
        for layer, terms in zip(layers, self._terms, strict=True):
            np.add.at(layer, self._masks[active] % size, terms[active])
        layers = _yates(layers, np.add)
        if self._wide:
            truth = dict(self._low_truth)
            for place, variable in list(enumerate(self._variables))[self._low_bits :]:
                truth[variable] = np.full(size, first >> place & 1, bool)
                truth[-variable] = ~truth[variable]
            for each in self._wide:
                counts = count_true(each.operands, truth.__getitem__)
                for layer, table in zip(layers, self._layers(each), strict=True):
                    if table.any():
                        layer += table.take(counts)
        return layers


def _truth_of_corners(variables: list[int]) -> dict[int, Bools]:
    columns = _bits(np.arange(1 << len(variables)), len(variables)).T.copy()
    truth = dict(zip(variables, columns, strict=True))
    return truth | {-variable: ~column for variable, column in truth.items()}


def _summarise(
    layers: Array, first: int, count: int, inverse_temperature: float, most_best: int
) -> _Block:
    allowed, limbs = layers[0] == 0, layers[1:]
    lowest = int(allowed.argmax())
    while True:
        # From the top limb down, floats are exact wherever the difference is small.
        excess = np.zeros(len(allowed))
        for limb in limbs:
            excess = excess * 2.0**_LIMB_BITS + (limb - limb[lowest])
        excess[~allowed] = np.inf
        if excess.min() == 0:
            break
        lowest = int(excess.argmin())
    least = sum(int(limb) << _LIMB_BITS * place for place, limb in enumerate(limbs[::-1, lowest]))
    weights = np.exp(-inverse_temperature * excess)
    marginals = _bits(np.array([first]), count)[0].astype(float)
    for bit in reversed(range(len(allowed).bit_length() - 1)):
        false, true = weights.reshape(2, -1)
        weights, true_weight = false + true, true.sum()
        marginals[bit] = true_weight / (true_weight + false.sum())
    ties = np.flatnonzero(excess == 0)
    return _Block(least, weights[0], marginals, (first + ties[:most_best]).tolist(), len(ties))
