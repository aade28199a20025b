"""Proven bounds from a search that has not finished.

The search's stack is the top of a circuit with some parts still open. For the upper bound, an open
part allows every value of its inputs. For the lower bound it holds one model, or none. A node that
a learned clause cut short lies in a branch with no model, so it spoils neither bound.
"""

import math
from typing import NamedTuple

import numpy as np

from lbmsolve.counting.dnnf import passes
from lbmsolve.counting.dnnf.components import CLAUSE_LIST, VARIABLES
from lbmsolve.counting.dnnf.formula import INPUT
from lbmsolve.counting.dnnf.probing import find_model
from lbmsolve.counting.dnnf.search import (
    DECISION,
    DEPTH,
    FIRST,
    IS_SPLIT,
    OLD_PENDING,
    ONLY,
    PENDING,
    ROWS,
    SECOND,
    STAGE,
)
from lbmsolve.counting.dnnf.trace import Trace
from lbmsolve.support.arrays import Array

_ROUNDING = 1e-11  # allowed for, relative to a weight and to its logarithm
_MODEL_WORK = 5_000_000  # for each try at a model of the open parts


class _Product(NamedTuple):
    log: float
    slots: Array
    shares: Array  # by slot, of the product's weight: 1 unless the slot is one of two bounds


class _Level(NamedTuple):
    """A component is worth `other` plus `present` times the component of the next level."""

    other: _Product
    present: _Product


_NOTHING = _Product(-math.inf, np.zeros(0, int), np.zeros(0))


def widened(low: float, high: float) -> tuple[float, float]:
    return low - _ROUNDING * (1 + abs(low)), high + _ROUNDING * (1 + abs(high))


class Partial:
    def __init__(self, trace: Trace) -> None:
        self._trace, self._wiring = trace, trace.wiring()
        self._values = trace.values(self._wiring)
        self._logs = passes.logs_of(self._values.weights)
        self._frames = trace.search.frames[: trace.search.at[DEPTH] + 1]
        self._model, self._agreeing = self._find_model()
        depths = range(len(self._frames))
        self._lower = [self._level(depth, upper=False) for depth in depths]
        self._upper = [self._level(depth, upper=True) for depth in depths]

    def bounds(self) -> tuple[float, float]:
        low, high = _totals(self._lower)[0], _totals(self._upper)[0]
        return widened(low, high)

    def marginal_bounds(self) -> Array:
        """By leaf, a lower bound on its probability. Components of the whole are independent."""
        search, leaves = self._trace.search, self._wiring.leaf_count
        end = self._frames[1, OLD_PENDING] if len(self._frames) > 1 else search.at[PENDING]
        finished = _Level(_NOTHING, self._product(search.pending[:end]))
        exact, _ = self._masses([finished])
        if len(self._frames) == 1:
            return exact * (1 - _ROUNDING)
        (lower, low), (upper, high) = self._masses(self._lower[1:]), self._masses(self._upper[1:])
        low, high = widened(low, high)
        found = lower * math.exp(low - high)
        # The small term stands for whatever underflowed.
        against = upper[np.arange(leaves) ^ 1] + 1e-300
        bound: Array = np.maximum(exact, found / (found + against)) * (1 - _ROUNDING)
        return bound

    def _find_model(self) -> tuple[Array, int]:
        """A model, and how many frames' present branches it lies in."""
        frames, depth = self._frames, len(self._frames)
        while depth:
            decided = frames[:depth][frames[:depth, STAGE] != ONLY]
            codes = decided[:, DECISION] ^ (decided[:, STAGE] == SECOND)
            signs = find_model(
                self._trace.formula, codes, self._trace.search.first_signs, _MODEL_WORK
            )
            if signs is not None:
                return signs, depth
            depth = depth // 2 if depth > 4 else min(depth - 1, 1)
        return np.zeros(0, int), 0

    def _variables(self, first: int, end: int) -> Array:
        parts = self._trace.parts
        lists = [parts.pool[row[VARIABLES] : row[CLAUSE_LIST]] for row in parts.table[first:end]]
        return np.concatenate([parts.pool[:0], *lists])

    def _product(self, slots: Array) -> _Product:
        return _Product(float(self._logs[slots].sum()), slots, np.ones(len(slots)))

    def _with_open(self, slots: Array, variables: Array) -> _Product:
        """An upper bound on the product of these slots and any clauses over these variables."""
        leaves, is_input = self._trace.search.leaves, self._trace.formula.roles[variables] == INPUT
        known = self._product(np.concatenate([slots, leaves[variables[is_input], 2]]))
        either = leaves[variables[~is_input], :2]
        heavier = self._logs[either].max(axis=1, keepdims=True)
        return _Product(
            known.log + float(heavier.sum()),
            np.concatenate([known.slots, either.ravel()]),
            np.concatenate([known.shares, np.exp(self._logs[either] - heavier).ravel()]),
        )

    def _level(self, depth: int, upper: bool) -> _Level:
        search, frame = self._trace.search, self._frames[depth]
        is_top = depth == len(self._frames) - 1
        own = self._variables(frame[ROWS] - 1, frame[ROWS])
        other = _NOTHING
        if frame[STAGE] == SECOND:
            other = self._product(search.pending[frame[OLD_PENDING] : frame[PENDING]])
        elif frame[STAGE] == FIRST and upper:
            variable, sign = divmod(frame[DECISION], 2)
            other = self._with_open(search.leaves[variable, [1 - sign]], own[own != variable])

        end = search.at[PENDING] if is_top else self._frames[depth + 1, OLD_PENDING]
        slots = search.pending[frame[PENDING] : end]
        last_row = search.at[ROWS] if is_top else self._frames[depth + 1, ROWS] - 1
        waiting = self._variables(frame[ROWS], last_row)
        if is_top and not search.at[IS_SPLIT]:
            waiting = own
            if frame[STAGE] != ONLY:
                variable, sign = divmod(frame[DECISION] ^ (frame[STAGE] == SECOND), 2)
                slots, waiting = search.leaves[variable, [sign]], own[own != variable]
        if upper:
            return _Level(other, self._with_open(slots, waiting))
        if len(waiting) == 0:
            return _Level(other, self._product(slots))
        if depth >= self._agreeing:
            return _Level(other, _NOTHING)
        chosen = search.leaves[waiting, self._model[waiting]]
        return _Level(other, self._product(np.concatenate([slots, chosen])))

    def _masses(self, levels: list[_Level]) -> tuple[Array, float]:
        """By leaf, its part of the levels' total weight; and the log of that total."""
        totals, reached, above = _totals(levels), np.zeros(len(self._logs)), 0.0
        if totals[0] > -math.inf:
            for (other, present), below in zip(levels, totals[1:], strict=True):
                for product, rest in (other, 0.0), (present, below):
                    mass = math.exp(above + product.log + rest - totals[0])
                    np.add.at(reached, product.slots, mass * product.shares)
                above += present.log
            passes.downward(self._wiring, self._values.shares, reached)
        return reached[: self._wiring.leaf_count], totals[0]


def _totals(levels: list[_Level]) -> list[float]:
    """The log weight of each level's component, and then 0."""
    totals = [0.0]
    for other, present in reversed(levels):
        totals.append(float(np.logaddexp(other.log, present.log + totals[-1])))
    return totals[::-1]
