"""The propositions that stand for a table's columns: `smoker`, `"colour=red"`, `"age>=40"`."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lbmsolve.learn.categories import Categories
from lbmsolve.learn.cells import MISSING, OTHER, tidy
from lbmsolve.learn.columns import Column, Kind, Warn
from lbmsolve.learn.data import Data
from lbmsolve.logic.expression import Expression, evaluate
from lbmsolve.logic.names import quoted
from lbmsolve.support.arrays import Array, Bools
from lbmsolve.support.errors import LbmError

MAX_BITS = 2**34
COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
MISSING_TEXT = "?"

_CELLS_AT_A_TIME = 1 << 23


class Feature(NamedTuple):
    """`test` is "=", one of COMPARISONS, or empty for a column of truth values."""

    column: str
    test: str = ""
    value: str = ""

    @property
    def name(self) -> str:
        return self.column + self.test + self.value

    @property
    def is_category(self) -> bool:
        return self.test == "=" and self.value != MISSING_TEXT


class Definition(NamedTuple):
    name: str
    body: Expression


class Rows(NamedTuple):
    """Each row's propositions as bits, 64 to a word. Those of a missing cell are unknown."""

    bits: Array
    unknown: Array

    def at(self, chosen: Array | slice) -> "Rows":
        return Rows(self.bits[chosen], self.unknown[chosen])


@dataclass(frozen=True, eq=False)
class Encoding:
    """Propositions are numbered from 1: the features, then names defined from earlier ones."""

    features: tuple[Feature, ...]
    # All but those of truth values.
    columns: tuple[Column, ...] = ()
    definitions: tuple[Definition, ...] = ()
    keep_case: bool = False

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features] + [name for name, _ in self.definitions]

    @cached_property
    def by_column(self) -> dict[str, list[int]]:
        """The indices of each column's features."""
        found: dict[str, list[int]] = {}
        for index, feature in enumerate(self.features):
            found.setdefault(feature.column, []).append(index)
        return found

    @cached_property
    def values_by_column(self) -> list[list[int]]:
        """The same, less the features that say a cell is missing."""
        gap = ("=", MISSING_TEXT)
        return [[i for i in own if self.features[i][1:] != gap] for own in self.by_column.values()]

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def column(self, name: str) -> Column:
        return self._columns.get(name) or Column(name)

    def categories(self, column: Column, values: list[str]) -> Categories:
        return Categories(values, self.keep_case, column.as_typed and column.kind == Kind.TEXT)

    def pack(self, data: Data, warn: Warn = lambda _: None) -> Rows:
        """Columns are matched by name."""
        count, width = len(data), len(self.names)
        if count * width > MAX_BITS:
            size = f"{count:,} rows of {width:,} propositions"
            raise LbmError(f"{size} are past the limit of {MAX_BITS:,} values")
        # Columns that are nothing but true or false may be thousands, so they are read together.
        places = {name: data.place(name) for name in self.by_column}
        least = least_truths(data).tolist()
        plain = {
            indices[0]: places[name]
            for name, indices in self.by_column.items()
            if len(indices) == 1 and not self.features[indices[0]].test and least[places[name]] >= 0
        }
        readers = [
            _ColumnReader(self, name, data, warn)
            for name, indices in self.by_column.items()
            if indices[0] not in plain
        ]
        bits, unknown = (np.zeros((count, -(-width // 64)), np.uint64) for _ in range(2))
        for rows in row_slices(count, width):
            truth, gaps = (np.zeros((rows.stop - rows.start, width), bool, "F") for _ in range(2))
            truth[:, list(plain)] = data.cells.truths[data.codes[rows][:, list(plain.values())]]
            for reader in readers:
                reader.read(rows, truth, gaps)
            bits[rows] = self.packed(truth)
            if gaps.any():
                unknown[rows] = _packed(gaps)
        return Rows(bits, unknown)

    def packed(self, truth: Bools) -> Array:
        """The definitions are worked out first, in place."""
        for index, definition in enumerate(self.definitions, len(self.features)):
            truth[:, index] = holds(definition.body, truth)
        return _packed(truth)

    def unpack(self, bits: Array) -> Bools:
        octets = bits.view(np.uint8)
        return np.unpackbits(octets, axis=1, count=len(self.names), bitorder="little").view(bool)

    def frequencies(self, bits: Array) -> Array:
        """The share of rows in which each proposition is true."""
        parts = [self.unpack(bits[rows]).sum(0) for rows in row_slices(len(bits), len(self.names))]
        return np.sum(parts, axis=0) / len(bits)  # type: ignore[no-any-return]

    def blend(self, truth: Bools, share: float, rng: np.random.Generator) -> Bools:
        """New rows, in which this share of the columns comes from another row."""
        names, columns = np.unique([f.column for f in self.features], return_inverse=True)
        swapped = (rng.random((len(truth), len(names)), np.float32) < share)[:, columns]
        blended, others = truth.copy(), rng.permutation(truth)
        np.copyto(blended[:, : len(columns)], others[:, : len(columns)], where=swapped)
        return self.unpack(self.packed(blended))


class _ColumnReader:
    def __init__(self, encoding: Encoding, name: str, data: Data, warn: Warn) -> None:
        self._column, self._data = encoding.column(name), data
        self._notation = self._column.check(data)
        self._features = {index: encoding.features[index] for index in encoding.by_column[name]}
        codes, kind = data.column(name), self._column.kind
        self._gaps, self._chosen = data.cells.truths[codes] == MISSING, None
        unfamiliar = data.cells.truths[codes] == OTHER if kind == Kind.TRUTH else None
        if kind == Kind.TEXT or self._column.as_typed:
            self._chosen = self._categories_of(encoding, codes)
            self._gaps &= self._chosen < 0
            unfamiliar = (self._chosen < 0) & ~self._gaps if kind == Kind.TEXT else None
        if unfamiliar is not None and unfamiliar.any():
            cell = data.cells.text(codes[unfamiliar.argmax()])[:40]
            warn(f"{quoted(name)} has values that training did not meet, such as '{cell}'")

    def _categories_of(self, encoding: Encoding, codes: Array) -> Array:
        """For each row, the index of its category's feature, or -1."""
        cells = self._data.cells
        indices = [index for index, feature in self._features.items() if feature.is_category]
        values = [self._features[index].value for index in indices]
        categories, taken = encoding.categories(self._column, values), set(values)

        def index_of(code: int) -> int:
            text = cells.text(code)
            text = doubled if (doubled := quotes_doubled(text)) in taken else tidy(text)
            found = categories.find(text, code >= len(cells.words))
            return -1 if found is None else indices[found]

        distinct, places = np.unique(codes, return_inverse=True)
        return np.array(list(map(index_of, distinct.tolist())), np.int32)[places]

    def read(self, rows: slice, truth: Bools, unknown: Bools) -> None:
        column, gaps = self._column, self._gaps[rows]
        if self._chosen is not None:
            chosen = self._chosen[rows]
            truth[chosen >= 0, chosen[chosen >= 0]] = True
        values = column.values(self._data, rows, self._notation)
        has_gaps = gaps.any()
        for index, (_, test, value) in self._features.items():
            if test == "=" and value == MISSING_TEXT:
                truth[:, index] = gaps
                continue
            if has_gaps:
                unknown[:, index] = gaps
            if not test:
                truth[:, index] = values > 0.5  # A count may have been only 0 or 1 in training.
            elif test != "=" or self._chosen is None:
                truth[:, index] = COMPARISONS.get(test, operator.eq)(values, column.value_of(value))


def quotes_doubled(text: str) -> str:
    """The name of a category such as 5", where `tidy` would give it that of 5'."""
    return tidy(text.replace('"', "''"))


def least_truths(data: Data) -> Array:
    """For each column: OTHER if it has such a cell, else MISSING if it has one, else 0 or 1."""
    least = np.ones(len(data.names), np.int8)
    for rows in row_slices(len(data), len(data.names)):
        least = np.minimum(least, data.cells.truths[data.codes[rows]].min(axis=0))
    return least


def _packed(truth: Bools) -> Array:
    octets = np.zeros((len(truth), -(-truth.shape[1] // 64) * 8), np.uint8)
    octets[:, : -(-truth.shape[1] // 8)] = np.packbits(truth, axis=1, bitorder="little")
    return octets.view(np.uint64)


def holds(expression: Expression, truth: Bools) -> Bools:
    """Its truth in each row of propositions."""
    found = evaluate(expression, lambda literal: truth[:, abs(literal) - 1] == (literal > 0))
    return np.broadcast_to(found, len(truth))


def row_slices(count: int, width: int) -> Iterator[slice]:
    step = _CELLS_AT_A_TIME // max(width, 1) + 1
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
