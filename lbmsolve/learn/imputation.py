"""Missing cells are unknown. They are drawn from their distribution given the known ones.

That distribution is a Chow-Liu forest over the columns. A column's states are the patterns of its
propositions that training met.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbmsolve.learn.chow_liu import Node, draw_unknown, fit_forest
from lbmsolve.learn.features import Encoding, Rows, row_slices
from lbmsolve.support.arrays import Array, Bools

IMPUTATIONS = 64
MOST_SAMPLE_ROWS = 4096


class Distribution(NamedTuple):
    # For each column: its states by its propositions.
    patterns: list[Bools]
    forest: list[Node]


class Completions(NamedTuple):
    """The distinct completions of some rows. Each row's come together."""

    rows: Array
    bits: Array
    # Rows by draws: the completion that each gave.
    places: Array


class Imputer:
    """Given a sample of rows, it is fitted on first use, since most tables have no gaps."""

    def __init__(self, encoding: Encoding, source: Rows | Distribution) -> None:
        self._encoding, self._source, self._groups = encoding, source, encoding.values_by_column

    def __reduce__(self) -> tuple[Any, ...]:
        return Imputer, (self._encoding, self.distribution)  # Without the user's rows.

    @cached_property
    def distribution(self) -> Distribution:
        if isinstance(self._source, Distribution):
            return self._source
        truth, unknown = map(self._encoding.unpack, self._source)
        patterns = [_distinct(truth[:, own][~unknown[:, own].any(axis=1)]) for own in self._groups]
        states = self._states(patterns, truth, unknown)
        ordered = [self._encoding.column(name).is_ordered for name in self._encoding.by_column]
        sizes = np.array(list(map(len, patterns)))
        return Distribution(patterns, fit_forest(states, sizes, np.array(ordered)))

    def _states(self, patterns: list[Bools], truth: Bools, unknown: Bools) -> Array:
        """A value that training did not meet takes the nearest state."""
        states = np.empty((len(truth), len(patterns)), np.int32, "F")
        for column, (own, known) in enumerate(zip(self._groups, patterns, strict=True)):
            likeness = truth[:, own].astype(np.float32) @ known.T - known.sum(axis=1) / 2
            states[:, column] = np.where(unknown[:, own].any(axis=1), -1, likeness.argmax(axis=1))
        return states

    def completions(self, rows: Rows, count: int = IMPUTATIONS) -> Iterator[Completions]:
        """`count` draws for each of the rows that have gaps, some rows at a time."""
        incomplete, encoding = np.flatnonzero(rows.unknown.any(axis=1)), self._encoding
        for part in row_slices(len(incomplete), count * (len(encoding.names) + 64) // 2):
            patterns, forest = self.distribution
            truth, unknown = map(encoding.unpack, rows.at(incomplete[part]))
            states = self._states(patterns, truth, unknown)
            drawn = draw_unknown(forest, states, count)
            # Draws that are equal have equal hashes, and are scored once.
            hashes = np.zeros((len(truth), count), np.int64)
            for column, values in drawn.items():
                codes = np.random.default_rng(column).integers(2**63, size=len(patterns[column]))
                hashes[states[:, column] < 0] ^= codes[values]
            order = np.argsort(hashes, axis=1)
            is_new = np.diff(np.take_along_axis(hashes, order, axis=1), axis=1, prepend=-1) > 0
            owners, draws, places = np.nonzero(is_new)[0], order[is_new], np.empty_like(order)
            np.put_along_axis(places, order, is_new.cumsum().reshape(order.shape) - 1, axis=1)
            truth = truth[owners]
            for column, values in drawn.items():
                gaps = states[:, column] < 0
                filled = np.flatnonzero(gaps[owners])
                chosen = values[(gaps.cumsum() - 1)[owners[filled]], draws[filled]]
                truth[filled[:, None], self._groups[column]] = patterns[column][chosen]
            yield Completions(incomplete[part], encoding.packed(truth), places)

    def draws(self, rows: Rows, count: int, rng: np.random.Generator) -> list[Array]:
        """Up to `count` completed copies of the rows' bits: one if nothing is missing."""
        if not rows.unknown.any():
            return [rows.bits]
        copies = [rows.bits.copy() for _ in range(count)]
        for some, bits, places in self.completions(rows, max(count, 16)):
            for copy, chosen in zip(copies, rng.permuted(places, axis=1).T, strict=False):
                copy[some] = bits[chosen]
        return copies


def _distinct(rows: Bools) -> Bools:
    """In order, so that thresholds give ascending values. With no row, all is false."""
    if not rows.size:
        return np.zeros((1, rows.shape[1]), bool)
    # As bytes, rows sort many times as fast as with `axis=0`.
    found = np.unique(np.ascontiguousarray(rows).view(f"S{rows.shape[1]}"))
    return found.view(bool).reshape(-1, rows.shape[1])
